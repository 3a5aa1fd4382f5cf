"""The first layer of the reader: its state, looking names up, and recording the uses of libraries."""

import ast
import builtins
from typing import cast

from harness.analysis.names.check_writer import CheckWriter
from harness.analysis.names.codebase import Codebase
from harness.analysis.names.conditions import ALWAYS, NEVER
from harness.analysis.names.definitions import (
    Bound,
    Class,
    Definition,
    DefinitionReference,
    Function,
    ImportSite,
    Module,
    OwnInstance,
    Scope,
    Use,
    unbound,
)
from harness.analysis.names.protection import Guard
from harness.analysis.names.value_operations import is_flag, is_version, tells_versions
from harness.analysis.names.values import VERSION, Imported, KnownCollection, LibraryValue, Starred, Value
from harness.analysis.source.reading import Unit, columns_on
from harness.analysis.source.shelving import ShelvedNode, is_shelved, position_of

BUILT_INS = frozenset(dir(builtins))
_READ_ONLY_METHODS = frozenset({"get", "items", "keys", "values", "copy", "index", "count"})
_OWN_CALLABLES = frozenset({Function, Bound, Class})
_UNKNOWN_OBJECT = LibraryValue("", (), "unknown")


class NameReader:
    """Reads the names in the body of one module, class or function, which is the `owner`."""

    def __init__(
        self, codebase: Codebase, module: Module, owner: Definition, scope: Scope, unit: Unit
    ) -> None:
        self.codebase = codebase
        self.module = module
        self.owner = owner
        self.scope = scope
        self.unit = unit
        # The guard of the current block.
        self.guard = Guard()
        # The condition under which the code has not left the current block early.
        self.still_running = ALWAYS
        # The function or module that runs this code. The body of a class runs where the class is defined.
        self.run_by = owner
        while isinstance(self.run_by, Class) and self.run_by.parent:
            self.run_by = self.run_by.parent
        # The function whose body is being read, if that is dropped afterwards.
        self._shelved_function: ast.AST | None = None
        if isinstance(self.run_by, Function) and is_shelved(self.run_by.node):
            self._shelved_function = self.run_by.node

    def site(self, node: ast.expr | ast.stmt) -> int:
        """Return a number that only this node has, and that it has each time that its function is read."""
        if self._shelved_function is None:
            return id(node)
        return hash((id(self._shelved_function), position_of(node)))

    def value(self, node: ast.expr) -> Value:
        """Read an expression, and return what it is known to be."""
        raise NotImplementedError

    def unrecorded_value(self, node: ast.expr) -> Value:
        """Return the value of an expression without recording its uses, as it may never be evaluated."""
        count = len(self.owner.uses)
        value = self.value(node)
        del self.owner.uses[count:]
        return value

    def current_guard(self) -> Guard:
        """Return the guard of the statement that is being read."""
        return self.guard.only_if(self.still_running)

    def check_writer(self) -> CheckWriter:
        return CheckWriter(self.codebase, self.module, self.owner, self.scope)

    def bind(self, name: str, value: Value) -> None:
        """Give a name of the current scope a value."""
        scope = self.scope
        shared_slot = self.module.rebound.get(name)
        if shared_slot and scope.parent is None:
            # A function may assign to a shared name at any time, so its value is not known.
            scope.names[name] = None
        else:
            scope.names[name] = value
        if self.guard.condition is NEVER:
            return
        history = scope.history.setdefault(name, [])
        if not shared_slot:
            history.append(value)
            return
        history.append(None)
        if tells_versions(value) or is_flag(value):
            self.codebase.store(shared_slot, 0, VERSION)

    def record_import_site(self, node: ast.AST) -> None:
        self.codebase.import_sites[id(node)] = ImportSite(self.current_guard(), self.run_by)

    def record_use(self, value: Value, steps: int, node: ast.expr, line: int | None) -> None:
        """Record that the node takes the last `steps` of the way to a library's value, if it takes any."""
        if steps and isinstance(value, LibraryValue) and self.codebase.is_wanted(value):
            guard = self.current_guard()
            if guard.condition is not NEVER:
                self.owner.uses.append(self._use(value, steps, node, line or 1, guard))

    def _use(self, value: LibraryValue, steps: int, node: ast.expr, line: int, guard: Guard) -> Use:
        if self._shelved_function is None:
            return Use(value, steps, self.unit, line, node, guard, self.run_by)
        shelved = ShelvedNode(self._shelved_function, position_of(node), *columns_on(line, node))
        return Use(value, steps, self.unit, line, shelved, guard, self.run_by)

    def record_reference(self, value: Value, node: ast.expr, *, runs_it: bool = False) -> None:
        """Record that the node names a function or a class of the team's, if it does."""
        named = unbound(value)
        if isinstance(named, (Function, Class)):
            named.references[self.site(node)] = DefinitionReference(self.current_guard(), self.owner, runs_it)

    def read_name(self, node: ast.Name | ast.Attribute) -> Value:
        value, steps = self.follow_name(node)
        if steps:
            self.record_use(value, steps, node, node.end_lineno)
        else:
            self.record_mention(value, node)
        return value

    def record_mention(self, value: Value, node: ast.expr | ast.alias) -> None:
        """Record that the node names what was imported from a library, if it does."""
        if isinstance(value, Imported) and hasattr(node, "lineno"):
            named = cast(ast.expr, node)
            self.owner.mentions.append(self._use(value, 0, named, node.lineno, self.current_guard()))

    def follow_name(self, node: ast.expr) -> tuple[Value, int]:
        """Return the value of a dotted name, and the number of its last steps that are not recorded yet."""
        if type(node) is ast.Name:
            return self._look_up(node)
        if type(node) is not ast.Attribute:
            return self.value(node), 0
        base, steps = self.follow_name(node.value)
        name = node.attr
        # Each line of a chain is a use of its own.
        if steps and (node.value.end_lineno != node.end_lineno or is_version(base)):
            self.record_use(base, steps, node.value, node.value.end_lineno)
            steps = 0
        if is_version(base) or (base is None and name in ("__version__", "version_info")):
            return VERSION, 0
        if isinstance(base, (Module, Class, OwnInstance)):
            is_own, base = self.codebase.own_attribute(base, name, self.owner)
            if is_own:
                self.record_reference(base, node)
                return base, 0
        if isinstance(base, LibraryValue):
            return self.codebase.library_attribute(base, name), steps + 1
        if base is None and name in self.codebase.wanted_attributes:
            return self.codebase.library_attribute(_UNKNOWN_OBJECT, name), steps + 1
        if isinstance(base, KnownCollection) and name not in _READ_ONLY_METHODS:
            base.exact = False
        return None, 0

    def _look_up(self, node: ast.Name) -> tuple[Value, int]:
        """Return a name's value, with one step if `import *` brought it, as the name itself may be gone."""
        name = node.id
        module = self.module
        is_bound, value = self.scope.find(name)
        if value is None and name in module.rebound:
            return self.codebase.take(module.rebound[name], self.owner), 0
        if is_bound:
            if type(value) in _OWN_CALLABLES:
                self.record_reference(value, node)
            return value, 0
        if not module.star_imports or name in BUILT_INS or name.startswith("_"):
            return None, 0
        if name not in module.starred_names:
            module.starred_names[name] = Starred(list(module.star_imports), name)
        return module.starred_names[name], 1
