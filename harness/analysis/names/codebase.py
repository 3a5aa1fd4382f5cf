"""All of a team's code while it is read: what one module or function learns from another."""

import re
from collections.abc import Callable, Collection
from pathlib import Path
from types import NoneType

from harness.analysis.imports.order import ImportGraph
from harness.analysis.names.conditions import Condition
from harness.analysis.names.definitions import (
    Class,
    Definition,
    Demand,
    Function,
    ImportSite,
    Module,
    OwnInstance,
    Slot,
    unbound,
)
from harness.analysis.names.value_operations import as_a_flag
from harness.analysis.names.values import (
    VERSION,
    Arguments,
    Assignment,
    Attribute,
    Constant,
    Imported,
    KnownCollection,
    LibraryValue,
    Starred,
    Value,
)
from harness.analysis.source.reading import Unit

# Modules and functions are read inside one another as they are needed, up to this depth.
MOST_NESTED = 12
_DECLARES_SHARED_NAMES = re.compile(r"\b(?:global|nonlocal) +(\w+(?: *, *\w+)*) *(?:#.*)?$", re.MULTILINE)
_VERSION_NAME = re.compile(
    r"__version\w*|(?:get_|is_\w+_)?version(?:_info|_tuple)?|(?:\w+_)?VERSION\w*|PY\d+|TYPE_CHECKING"
)
_ABOUT_THE_INSTALLATION = re.compile(
    r"sys\.(?:platform|hexversion)|os\.name|platform\.\w+|inspect\.(?:signature|get\w*argspec)"
    r"|importlib[._]metadata\.\w+|pkg_resources\.get_distribution|importlib\.util\.find_spec|pkgutil\.find_loader"
)


class Codebase:
    """What the readers of all modules and functions share.

    `read_body` walks one module or function. `read_uses` in reading.py explains the other arguments.
    """

    def __init__(
        self,
        graph: ImportGraph,
        installed: Collection[str],
        wanted: Collection[str],
        read_body: Callable[["Codebase", Module | Function], None],
        *,
        standard: bool,
    ) -> None:
        self._graph = graph
        self._installed = installed
        self._wants_standard = standard
        self._read_body = read_body
        self._wanted_packages = {name.partition(".")[0] for name in wanted}
        self.wanted_attributes = {name.removeprefix(".") for name in wanted if name.startswith(".")}
        self.assigned: set[Assignment] = set()
        self.modules: dict[Path, Module] = {}
        self.unread_functions: list[Function] = []
        self.imports: dict[Module, dict[Imported, Condition]] = {}
        self.demands: list[Demand] = []
        # These two are keyed by the sites of the nodes, which for an import is its identity.
        self.definitions: dict[int, Function | Class] = {}
        self.import_sites: dict[int, ImportSite] = {}
        self._libraries: dict[tuple[str, str], Imported] = {}
        self._changed_slots: set[Slot] = set()
        self._started_modules: set[Module] = set()
        self._depth = 0

    def is_wanted(self, value: LibraryValue) -> bool:
        """Return whether the uses of this value are to be recorded."""
        return self._wants_standard or not value.is_standard or value.package in self._wanted_packages

    def library(self, module: str, name: str = "") -> Imported:
        """Return the value of a library's module, or of a name that is imported from it."""
        if (module, name) not in self._libraries:
            imported = Imported(module, name)
            imported.is_version = _is_named_like_a_version(imported, name)
            self._libraries[module, name] = imported
        return self._libraries[module, name]

    def library_attribute(self, base: LibraryValue, name: str) -> Attribute:
        """Return the value of `base.name`, marked if it tells versions."""
        if name in base.attributes:
            return base.attributes[name]
        attribute = base.attribute(name)
        if attribute.names and _is_named_like_a_version(attribute, name):
            attribute.is_version = True
        return attribute

    def own_module_path(self, importer: Module, level: int, dotted: str) -> Path | None:
        """Return the path, without a suffix, at which an import finds a module of the team's."""
        parts = dotted.split(".") if dotted else []
        home = self._graph.own_modules.home_of(importer.units[0].path, level, parts)
        if home is None:
            return None
        if not home.is_certain and parts[0].replace("_", "-").lower() in self._installed:
            return None
        return home.folder.joinpath(*parts)

    def module_at(self, stem: Path) -> Module:
        """Return the module at a path without a suffix. A folder without an __init__.py has no code."""
        return self.module_of(self._graph.own_modules.file_at(stem) or stem)

    def module_of(self, file: Path) -> Module:
        """Return the module of a file, which is the same object each time."""
        if file not in self.modules:
            units = self._graph.files.get(file, [])
            path = file.parent if file.name == "__init__.py" else file
            self.modules[file] = Module(path, units, _shared_names(units))
        return self.modules[file]

    def read(self, definition: Module | Function) -> None:
        """Read a module or a function, unless it has been read or is being read."""
        if self._depth > MOST_NESTED:
            return
        if isinstance(definition, Function):
            if definition.is_read:
                return
            definition.is_read = True
        else:
            if definition in self._started_modules:
                return
            self._started_modules.add(definition)
        self._depth += 1
        try:
            self._read_body(self, definition)
        finally:
            self._depth -= 1

    def own_attribute(
        self, holder: Module | Class | OwnInstance, name: str, reader: Definition
    ) -> tuple[bool, Value]:
        """Return True and an attribute's value, or False and the library's object that it comes from."""
        if isinstance(holder, Module):
            return True, self._module_attribute(holder, name, reader)
        if isinstance(holder, Class):
            return True, _class_attribute(holder, name)
        return self._instance_attribute(holder.own_class, name, reader)

    def take(self, slot: Slot, reader: Definition) -> Value:
        """Return a slot's value, and note who took it, so that they are read again if it changes."""
        value = slot.value()
        if isinstance(reader, Function):
            slot.taken[reader] = value
        return value

    def store(self, slot: Slot, site: int, value: Value) -> None:
        """Put a value into a slot, in place of what the same site put there before."""
        slot.stored[site] = value
        if slot.taken:
            self._changed_slots.add(slot)

    def call(
        self,
        callee: Value,
        arguments: Arguments,
        site: int,
        *,
        needs_result: bool = True,
        is_behind_a_check: bool = False,
    ) -> Value:
        """Pass the arguments to a function of the team's, and return its result."""
        function = unbound(callee)
        if not isinstance(function, Function):
            return None
        if function.is_plain:
            given = _given_parameters(function, arguments, is_bound=callee is not function)
            for name, slot in function.parameters.items():
                value = given.get(name)
                # As in `run(legacy=True)`, which hands the outcome of the check on.
                if is_behind_a_check and isinstance(value, Constant) and isinstance(value.value, bool):
                    value = as_a_flag(value)
                self.store(slot, site, value)
        if needs_result and not function.is_read:
            self.read(function)
            # It has to be read again, since its module's later names were not there yet.
            if not function.module.is_finished:
                function.is_read = False
        return function.result

    def outdated_functions(self) -> list[Function]:
        """Return the functions that took a value from a slot of which more is known by now."""
        outdated: set[Function] = set()
        for slot in self._changed_slots:
            now = slot.value()
            is_worth_knowing = now is VERSION or not isinstance(now, (Constant, NoneType))
            if is_worth_knowing or any(slot.taken.values()):
                outdated.update(reader for reader, taken in slot.taken.items() if _is_outdated(taken, now))
        self._changed_slots = set()
        return sorted(outdated, key=_position_in_the_code)

    def _module_attribute(self, module: Module, name: str, reader: Definition) -> Value:
        self.read(module)
        if name in module.rebound:
            return self.take(module.rebound[name], reader)
        if name in module.scope.history:
            return module.scope.value_at_any_time(name)
        if self._graph.own_modules.has_module(module.path / name):
            return self.module_at(module.path / name)
        if module.star_imports:
            return Starred(list(module.star_imports), name)
        return None

    def _instance_attribute(self, own_class: Class, name: str, reader: Definition) -> tuple[bool, Value]:
        defining = own_class.class_defining(name)
        member = defining.members[name] if defining else None
        if isinstance(member, Function):
            if member.decorators & {"property", "cached_property"}:
                return True, self.call(member.bound, Arguments([], {}), site=0)
            if "staticmethod" in member.decorators:
                return True, member
            return True, member.bound
        if initializer := own_class.initializer():
            self.read(initializer)
        slot = own_class.slots.setdefault(name, Slot())
        value = self.take(slot, reader)
        if slot.stored or defining:
            return True, value
        return False, own_class.inherited()


def _class_attribute(own_class: Class, name: str) -> Value:
    defining = own_class.class_defining(name)
    member = defining.members[name] if defining else None
    if isinstance(member, Function) and "classmethod" in member.decorators:
        return member.bound
    return member


def _given_parameters(function: Function, arguments: Arguments, *, is_bound: bool) -> dict[str, Value]:
    """Return the value of each parameter that a call is known to give, or to leave at its default."""
    names = function.positional_names()
    if is_bound:
        names = names[1:]
    given = dict(zip(names, arguments.positional, strict=False)) | arguments.keywords
    if arguments.has_more:
        return given
    return function.defaults | given


def _shared_names(units: list[Unit]) -> frozenset[str]:
    """Return the names that the code declares as `global` or `nonlocal`."""
    declarations: list[str] = []
    for unit in units:
        if "global " in unit.text or "nonlocal " in unit.text:
            declarations += _DECLARES_SHARED_NAMES.findall(unit.text)
    return frozenset(re.findall(r"\w+", " ".join(declarations)))


def _position_in_the_code(function: Function) -> tuple[Path, int, int]:
    return function.unit.path, function.unit.cell or 0, function.node.lineno


def _is_named_like_a_version(value: LibraryValue, name: str) -> bool:
    return bool(_VERSION_NAME.fullmatch(name) or _ABOUT_THE_INSTALLATION.fullmatch(value.names[0]))


def _is_outdated(taken: Value, now: Value) -> bool:
    """Return whether a function would learn anything from the value that a slot has now."""
    if taken is not None:
        return now is None or taken.key != now.key
    if isinstance(now, KnownCollection):
        return now.kind == "dict"
    return not (isinstance(now, LibraryValue) and now.is_standard)
