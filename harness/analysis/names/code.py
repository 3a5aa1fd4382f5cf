"""All of a team's code while it is read: what one module or function learns from another."""

import re
from collections.abc import Callable, Collection
from pathlib import Path
from types import NoneType

from harness.analysis.imports.order import ImportGraph
from harness.analysis.names.conditions import Condition
from harness.analysis.names.definitions import (
    Bound,
    Class,
    Definition,
    Demand,
    Function,
    ImportSite,
    Module,
    OwnInstance,
    Slot,
)
from harness.analysis.names.values import (
    VERSION,
    Arguments,
    Assignment,
    Attribute,
    Constant,
    Imported,
    Library,
    Starred,
    Value,
    as_a_flag,
)
from harness.analysis.names.values import Collection as CollectionValue

# Modules and functions are read inside one another as they are needed, up to this depth.
MOST_NESTED = 12
_REBOUND = re.compile(r"\b(?:global|nonlocal) +(\w+(?: *, *\w+)*) *(?:#.*)?$", re.MULTILINE)
_VERSION_NAME = re.compile(
    r"__version\w*|(?:get_|is_\w+_)?version(?:_info|_tuple)?|(?:\w+_)?VERSION\w*|PY\d+|TYPE_CHECKING"
)
_ABOUT_THE_INSTALLATION = re.compile(
    r"sys\.(?:platform|hexversion)|os\.name|platform\.\w+|inspect\.(?:signature|get\w*argspec)"
    r"|importlib[._]metadata\.\w+|pkg_resources\.get_distribution|importlib\.util\.find_spec|pkgutil\.find_loader"
)


class Code:
    """`installed` are the names of the old side's packages. Uses of Python's own modules count if `standard`.

    `wanted` names add uses: `pickle.load` those of its module, and `.fit` that attribute of unknown values.
    """

    def __init__(
        self,
        graph: ImportGraph,
        installed: Collection[str],
        standard: bool,
        wanted: Collection[str],
        read: Callable[["Code", Module | Function], None],
    ) -> None:
        self._graph, self._installed, self._standard, self._read = graph, installed, standard, read
        self.wanted_attributes = {name[1:] for name in wanted if name.startswith(".")}
        self._wanted_packages = {name.partition(".")[0] for name in wanted}
        self.assigned: set[Assignment] = set()
        self.modules: dict[Path, Module] = {}
        self.definitions: dict[int, Function | Class] = {}
        self.unread: list[Function] = []
        self.imports: dict[Module, dict[Imported, Condition]] = {}
        # By the identity of its node.
        self.import_sites: dict[int, ImportSite] = {}
        self.demands: list[Demand] = []
        self._libraries: dict[tuple[str, str], Imported] = {}
        self._changed: set[Slot] = set()
        self._started: set[Module] = set()
        self._depth = 0

    def is_wanted(self, value: Library) -> bool:
        return self._standard or not value.is_standard or value.package in self._wanted_packages

    def library(self, module: str, name: str = "") -> Imported:
        if (module, name) not in self._libraries:
            self._libraries[module, name] = found = Imported(module, name)
            found.is_version = _tells_versions(found, name)
        return self._libraries[module, name]

    def library_attribute(self, base: Library, name: str) -> Attribute:
        is_new = name not in base.attributes
        found = base.attribute(name)
        found.is_version |= is_new and bool(found.names) and _tells_versions(found, name)
        return found

    def own_location(self, importer: Module, level: int, dotted: str) -> Path | None:
        """Where an import finds a module of the team's, without a suffix."""
        parts = dotted.split(".") if dotted else []
        folder, certain = self._graph.folder_with(importer.units[0].path, level, parts)
        if folder is None or (not certain and parts[0].replace("_", "-").lower() in self._installed):
            return None
        return folder.joinpath(*parts)

    def module_at(self, location: Path) -> Module:
        """A folder without an __init__.py is a module without code."""
        return self.module_of(self._graph.file_at(location) or location)

    def module_of(self, path: Path) -> Module:
        if path not in self.modules:
            units = self._graph.files.get(path, [])
            declared = (
                names
                for unit in units
                if "global " in unit.text or "nonlocal " in unit.text
                for names in _REBOUND.findall(unit.text)
            )
            location = path.parent if path.name == "__init__.py" else path
            self.modules[path] = Module(location, units, frozenset(re.findall(r"\w+", " ".join(declared))))
        return self.modules[path]

    def read(self, what: Module | Function) -> None:
        """Unless it has been, or is being read."""
        if (
            what.is_read if isinstance(what, Function) else what in self._started
        ) or self._depth > MOST_NESTED:
            return
        if isinstance(what, Function):
            what.is_read = True
        else:
            self._started.add(what)
        self._depth += 1
        try:
            self._read(self, what)
        finally:
            self._depth -= 1

    def own_attribute(
        self, of: Module | Class | OwnInstance, name: str, reader: Definition
    ) -> tuple[bool, Value]:
        """True and its value, or False and the library's object from which it is inherited."""
        if isinstance(of, Module):
            value = self._module_attribute(of, name)
            return True, self.take(of.rebound[name], reader) if name in of.rebound else value
        own = of if isinstance(of, Class) else of.of
        defining = own.defining(name)
        member = defining.members[name] if defining else None
        if isinstance(of, Class):
            return True, member.bound if isinstance(
                member, Function
            ) and "classmethod" in member.decorators else member
        if isinstance(member, Function):
            if member.decorators & {"property", "cached_property"}:
                self.call(member.bound, Arguments([], {}), 0, reader)
                return True, member.result
            return True, member if "staticmethod" in member.decorators else member.bound
        if (initializer := own.defining("__init__")) and isinstance(
            initializer.members["__init__"], Function
        ):
            self.read(initializer.members["__init__"])
        slot = own.slots.get(name) or own.slots.setdefault(name, Slot())
        value = self.take(slot, reader)
        return (True, value) if slot.stored or defining else (False, own.inherited())

    def take(self, slot: Slot, reader: Definition) -> Value:
        value = slot.value()
        if isinstance(reader, Function):
            slot.taken[reader] = value
        return value

    def store(self, slot: Slot, site: int, value: Value) -> None:
        slot.stored[site] = value
        if slot.taken:
            self._changed.add(slot)

    def call(
        self,
        callee: Value,
        arguments: Arguments,
        site: int,
        caller: Definition | None,
        is_behind_a_check: bool = False,
    ) -> Value:
        """Passes the arguments on. The result is worked out only for a `caller`."""
        function = callee.function if isinstance(callee, Bound) else callee
        if not isinstance(function, Function):
            return None
        if function.plain:
            declared = function.node.args
            names = [one.arg for one in (*declared.posonlyargs, *declared.args)][callee is not function :]
            given = dict(zip(names, arguments.positional, strict=False)) | arguments.keywords
            defaults = {} if arguments.more_positional or arguments.more_keywords else function.defaults
            for name, slot in function.parameters.items():
                value = given[name] if name in given else defaults.get(name)
                # As in `run(legacy=True)`, which hands the outcome of the check on.
                if is_behind_a_check and isinstance(value, Constant) and isinstance(value.value, bool):
                    value = as_a_flag(value)
                self.store(slot, site, value)
        if caller and not function.is_read:
            self.read(function)
            # Its module's later names were not there yet.
            if not function.module.finished:
                function.is_read = False
        return function.result

    def outdated(self) -> list[Function]:
        """Those that took a value from a parameter or an attribute of which more is known by now."""
        found = []
        for slot in self._changed:
            now = slot.value()
            if now is VERSION or not isinstance(now, (Constant, NoneType)) or any(slot.taken.values()):
                found += [reader for reader, taken in slot.taken.items() if _differs(taken, now)]
        self._changed = set()
        return sorted(set(found), key=lambda one: (one.unit.path, one.unit.cell or 0, one.node.lineno))

    def _module_attribute(self, module: Module, name: str) -> Value:
        self.read(module)
        if name in module.scope.ever:
            return module.scope.settled(name)
        if self._graph.has_module(module.location / name):
            return self.module_at(module.location / name)
        return Starred(list(module.stars), name) if module.stars else None


def _tells_versions(value: Library, name: str) -> bool:
    return bool(_VERSION_NAME.fullmatch(name) or _ABOUT_THE_INSTALLATION.fullmatch(value.names[0]))


def _differs(taken: Value, now: Value) -> bool:
    if taken is None:
        of_no_use = isinstance(now, CollectionValue) and now.kind != "dict"
        return not of_no_use and not (isinstance(now, Library) and now.is_standard)
    return now is None or taken.key != now.key
