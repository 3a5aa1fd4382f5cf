"""The team's own modules, classes and functions, and the uses of libraries that each holds."""

import ast
import re
from collections.abc import Collection, Sequence
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from harness.analysis.guards import CATCH_ALL, IMPORT_ERRORS
from harness.analysis.names.conditions import Branches, Condition, all_hold
from harness.analysis.names.protection import Guard, Protection, stronger, weaker
from harness.analysis.names.value_operations import is_flag, joined
from harness.analysis.names.values import (
    Either,
    Imported,
    Instance,
    Known,
    LibraryValue,
    Measured,
    OpenField,
    Starred,
    Value,
)
from harness.analysis.source.reading import Unit
from harness.analysis.source.shelving import ShelvedNode
from harness.core.location import Location

# A function that is called through so many others is taken to be reached, and to be unprotected.
MOST_CALLERS = 200
_CONSTRUCTORS = ("__init__", "__new__", "__post_init__")
_POSTPONES_ANNOTATIONS = re.compile(r"^from __future__ import .*\bannotations\b", re.MULTILINE)


class Use(NamedTuple):
    """One dotted name or call in the code, which takes the last `steps` of the way to `value`."""

    value: LibraryValue
    steps: int
    unit: Unit
    line: int
    written: ast.expr | ShelvedNode
    guard: Guard
    # The function or module that runs it.
    owner: "Definition"

    @property
    def node(self) -> ast.expr:
        """Return the dotted name or the call. In a large source, that means parsing its function again."""
        if isinstance(self.written, ShelvedNode):
            return self.written.find()
        return self.written

    @property
    def location(self) -> Location:
        """Return the span of the dotted name, or of the whole call."""
        return self.unit.span(self.written, self.line)

    def protection_from(self, kinds: Collection[str], branches: Branches) -> Protection:
        """Return how well it is protected from a failure that can be caught under the names in `kinds`."""
        return stronger(self.guard.against(kinds, branches), self.owner.against(kinds, branches))

    def is_reached(self, branches: Branches) -> bool | None:
        """Return whether a side that takes these branches can get here, or None if that is not known."""
        return all_hold(branches.holds(self.guard.condition), self.owner.is_reached(branches))


class UntypedCall(NamedTuple):
    """A call of a method on a value of which nothing is known."""

    method: str
    unit: Unit
    line: int


class DeclaredField(NamedTuple):
    """An annotated name in a class, with the name under which a call gives it."""

    alias: str
    annotation: ast.expr
    # It is None for a field that has a default, or that has always been required.
    if_left_out: OpenField | None


class ImportSite(NamedTuple):
    """An import statement, or a call that imports."""

    guard: Guard
    # The function or module that runs it.
    owner: "Definition"

    def is_reached(self, branches: Branches) -> bool | None:
        """Return whether a side that takes these branches can get here, or None if that is not known."""
        return all_hold(branches.holds(self.guard.condition), self.owner.is_reached(branches))


class Demand(NamedTuple):
    """A statement at the top of a module, which raises `error` unless a check comes out as it wants."""

    is_met: Condition
    is_unmet: Condition
    error: str
    unit: Unit
    line: int
    # The test of its `if` or `assert`.
    test: ast.expr
    module: "Definition"

    @property
    def location(self) -> Location:
        """Return the span of its test."""
        return self.unit.span(self.test, self.line)

    def is_newly_unmet(self, before: Branches, after: Branches) -> bool:
        """Return whether the module ran on the old side, and ends here on the new one, whatever its input."""
        return not before.possibly(self.is_unmet) and self.ends_its_module(after)

    def ends_its_module(self, after: Branches) -> bool:
        """Return whether the module ends here on a side that takes these branches, whatever its input."""
        if after.possibly(self.is_met):
            return False
        bases = ["BaseException"] if self.error == "SystemExit" else CATCH_ALL
        return self.module.against([self.error, *bases], after) == "none"


class DefinitionReference(NamedTuple):
    """A place that names a function, a class or a module of the team's."""

    guard: Guard
    # The definition that holds the place.
    owner: "Definition"
    # Whether the place calls or imports it, and does not only hand it on.
    runs_it: bool


class Definition(Known):
    """A module, class or function of the team's. `parent` is the definition that it stands in."""

    def __init__(self, parent: "Definition | None") -> None:
        self.parent = parent
        self.key = id(self)
        # By the sites of their nodes.
        self.references: dict[int, DefinitionReference] = {}
        self.uses: list[Use] = []
        # The places that only name what was imported from a library, without a step from there.
        self.mentions: list[Use] = []
        self.untyped: list[UntypedCall] = []

    def is_reached(self, branches: Branches, depth: int = 0) -> bool | None:
        """Return whether the side can get to the definition and to a place that names it."""
        if self in branches.reached or depth > MOST_CALLERS:
            return branches.reached.get(self, True)
        # This is the answer for those that it calls, and that call it in turn.
        branches.reached[self] = True
        is_named = self._is_named_on(branches, depth)
        if self.parent:
            is_defined = self.parent.is_reached(branches, depth + 1)
        else:
            is_defined = True
        branches.reached[self] = all_hold(is_named, is_defined)
        return branches.reached[self]

    def _is_named_on(self, branches: Branches, depth: int) -> bool | None:
        references = self._references_from_outside
        if not references:
            # What nothing names, anything may call.
            return True
        result: bool | None = False
        for guard, owner, _ in references:
            is_reached = all_hold(branches.holds(guard.condition), owner.is_reached(branches, depth + 1))
            if is_reached:
                return True
            if is_reached is None:
                result = None
        return result

    def against(self, kinds: Collection[str], branches: Branches) -> Protection:
        """Return how well its code is protected, from outside, from a failure of these kinds."""
        return self._protection(frozenset(kinds), branches, set(), 0)

    def import_errors_caught(self, branches: Branches) -> frozenset[str]:
        """Return the names of the failures of an import that every caller deals with."""
        if self.against(IMPORT_ERRORS | CATCH_ALL, branches) != "guarded":
            return frozenset()
        if self.against({"ImportError", *CATCH_ALL}, branches) != "guarded":
            return frozenset(["ModuleNotFoundError"])
        return IMPORT_ERRORS

    def _protection(
        self, kinds: frozenset[str], branches: Branches, visited: set[object], depth: int
    ) -> Protection:
        if (self, kinds) in visited or depth > MOST_CALLERS:
            return "none"
        visited.add((self, kinds))
        protection = self._protection_by_callers(kinds, branches, visited, depth)
        if self.parent:
            by_parent = self.parent._protection(self._kinds_for_parent(kinds), branches, visited, depth + 1)
            protection = stronger(protection, by_parent)
        # What is unprotected stays visited, so that no way is followed twice.
        if protection != "none":
            visited.discard((self, kinds))
        return protection

    def _protection_by_callers(
        self, kinds: frozenset[str], branches: Branches, visited: set[object], depth: int
    ) -> Protection:
        """Return the protection of the least protected place that names it."""
        references = self._references_from_outside
        if not references:
            return "none"
        weakest: Protection = "guarded"
        for guard, owner, runs_it in references:
            # What is only handed on may run at any time, so a handler for one error is not meant for it.
            catchable = kinds if runs_it else kinds & CATCH_ALL
            protection = guard.against(catchable, branches, in_a_callee=True)
            if protection != "guarded":
                protection = stronger(protection, owner._protection(catchable, branches, visited, depth + 1))
            weakest = weaker(weakest, protection)
            if weakest == "none":
                break
        return weakest

    def _kinds_for_parent(self, kinds: frozenset[str]) -> frozenset[str]:
        """Return the kinds under which the handlers around the parent may catch a failure in this code."""
        if isinstance(self.parent, Module):
            # A function runs when it is called, and by then the `try` around the import is over.
            return frozenset()
        if isinstance(self.parent, Class) and not self._is_a_constructor():
            # A method may run long after the call that made its instance.
            return kinds & CATCH_ALL
        return kinds

    def _is_a_constructor(self) -> bool:
        return isinstance(self, Function) and self.node.name in _CONSTRUCTORS

    @cached_property
    def _references_from_outside(self) -> list[DefinitionReference]:
        """Return the places in other definitions that name it. It is asked only once all code is read."""
        return [reference for reference in self.references.values() if reference.owner is not self]


class Slot:
    """A parameter or an attribute, with what each place puts into it and what each function last took."""

    __slots__ = ("stored", "taken")

    def __init__(self) -> None:
        # By the site of the node that stores it.
        self.stored: dict[int, Value] = {}
        self.taken: dict[Function, Value] = {}

    def value(self) -> Value:
        """Return what is known of it, whichever place stored it."""
        if self.stored:
            return joined(self.stored.values())
        return None


class Parameter(Slot):
    """A slot that tells versions only if no caller is free to pass what it likes."""

    __slots__ = ()

    def value(self) -> Value:
        arguments = list(self.stored.values())
        if None in arguments:
            return None
        flags = list(filter(is_flag, arguments))
        if 0 < len(flags) < len(arguments):
            return None
        return super().value()


class Scope:
    """The names of a module, a class or a function."""

    __slots__ = ("_joined", "history", "is_class", "names", "parent")

    def __init__(self, parent: "Scope | None", *, is_class: bool = False) -> None:
        self.parent = parent
        self.is_class = is_class
        # What each name holds at the statement that is being read.
        self.names: dict[str, Value] = {}
        # All that each name has held.
        self.history: dict[str, list[Value]] = {}
        # For each name, the length of its history when that was last joined, and the result.
        self._joined: dict[str, tuple[int, Value]] = {}

    def find(self, name: str) -> tuple[bool, Value]:
        """Return whether the code here finds this name bound, and its value."""
        scope: Scope | None = self
        # The body of a class runs at once, and so sees the names around it as they are now.
        runs_now = True
        while scope:
            if runs_now and name in scope.names:
                return True, scope.names[name]
            if not runs_now and name in scope.history:
                return True, scope.value_at_any_time(name)
            runs_now = runs_now and scope.is_class
            scope = scope.parent
        return False, None

    def value_at_any_time(self, name: str) -> Value:
        """Return what a name holds for a function, which may be called at any time."""
        current = self.names.get(name)
        # A flag or an import that a check has chosen is used once the choice is made.
        if isinstance(current, Measured) or (isinstance(current, Either) and current.conditions):
            return current
        history = self.history[name]
        length, value = self._joined.get(name, (0, None))
        if length != len(history):
            value = joined(history)
            self._joined[name] = (len(history), value)
        return value


class Module(Definition):
    """A file of the team's, or a folder of them."""

    def __init__(self, path: Path, units: list[Unit], rebound: frozenset[str]) -> None:
        super().__init__(None)
        # Of a package, this is the folder.
        self.path = path
        self.units = units
        # The names that functions assign to. Of each, its slot only knows whether it tells versions.
        self.rebound = {name: Slot() for name in rebound}
        self.scope = Scope(None)
        # The libraries' modules from which it imports `*`, and the names that it has taken from them.
        self.star_imports: list[Imported] = []
        self.starred_names: dict[str, Starred] = {}
        self.is_finished = False

    @cached_property
    def is_a_program(self) -> bool:
        """Return whether it also runs by itself, however the imports of it are guarded."""
        return any("__main__" in unit.text for unit in self.units)

    @cached_property
    def postpones_annotations(self) -> bool:
        return any(_POSTPONES_ANNOTATIONS.search(unit.text, 0, 10_000) for unit in self.units)


class Function(Definition):
    """A function or a method of the team's."""

    def __init__(
        self, node: ast.FunctionDef | ast.AsyncFunctionDef, module: Module, unit: Unit, parent: Definition
    ) -> None:
        super().__init__(parent)
        self.node = node
        self.module = module
        self.unit = unit
        # The scope and the guard in which it is defined.
        self.scope = module.scope
        self.guard = Guard()
        self.decorators: frozenset[str] = frozenset()
        # Whether it has no decorator that could change its arguments or its result.
        self.is_plain = True
        # What the annotations say of each parameter, and of "return".
        self.annotated: dict[str, Value] = {}
        self.defaults: dict[str, Value] = {}
        self.parameters: dict[str, Slot] = {}
        self.result: Value = None
        self.is_read = False
        self.bound = Bound(self)

    @property
    def takes_self(self) -> bool:
        """Return whether its first parameter is an instance or a class."""
        return isinstance(self.parent, Class) and "staticmethod" not in self.decorators

    @property
    def takes_arguments(self) -> bool:
        """Return whether it has a parameter other than the `self` of a method."""
        count = len(parameters_of(self.node.args))
        if self.takes_self:
            return count > 1
        return count > 0

    def positional_names(self) -> list[str]:
        """Return the names of the parameters that can be given by position."""
        return [parameter.arg for parameter in (*self.node.args.posonlyargs, *self.node.args.args)]


class Bound(Known):
    """A method that has its `self`."""

    def __init__(self, function: Function) -> None:
        self.function = function
        self.key = id(self)


class Lambda(Known):
    """A lambda, of which only the code is known."""

    def __init__(self, node: ast.Lambda, site: int) -> None:
        self.node = node
        self.key = site


class Class(Definition):
    """A class of the team's."""

    def __init__(self, parent: Definition) -> None:
        super().__init__(parent)
        self.members: dict[str, Value] = {}
        self.bases: list[Value] = []
        # The attributes of its instances. It shares them with its first base, as their methods share `self`.
        self.slots: dict[str, Slot] = {}
        # Whether it has a decorator or a metaclass, which may change how it is called.
        self.is_decorated = False
        self.fields: dict[str, DeclaredField] = {}
        self.fills_itself = False
        self.instance = OwnInstance(self)

    def lineage(self) -> list["Class"]:
        """Return this class, and then all of the team's classes that it inherits from."""
        classes: list[Class] = [self]
        for heir in classes:
            classes += [base for base in heir.bases if isinstance(base, Class) and base not in classes]
        return classes

    def class_defining(self, name: str, *, only_bases: bool = False) -> "Class | None":
        """Return the first class in its lineage that has a member of this name."""
        classes = self.lineage()
        if only_bases:
            classes = classes[1:]
        return next((candidate for candidate in classes if name in candidate.members), None)

    def initializer(self) -> Function | None:
        """Return its `__init__`, if that is a function of the team's."""
        defining = self.class_defining("__init__")
        if defining is None:
            return None
        member = defining.members["__init__"]
        if isinstance(member, Function):
            return member
        return None

    def inherited(self) -> Value:
        """Return an instance of its bases that are a library's, if all of its bases are known."""
        bases = [base for heir in self.lineage() for base in heir.bases if not isinstance(base, Class)]
        if not bases or self.class_defining("__getattr__"):
            return None
        instances: list[Value] = []
        for base in bases:
            if isinstance(base, LibraryValue):
                instances.append(Instance(base))
            else:
                instances.append(None)
        return joined(instances)


class OwnInstance(Known):
    """An instance of one of the team's classes."""

    def __init__(self, own_class: Class) -> None:
        self.own_class = own_class
        self.key = id(self)


def unbound(value: Value) -> Value:
    """Return the function of a bound method, and any other value as it is."""
    if isinstance(value, Bound):
        return value.function
    return value


def parameters_of(arguments: ast.arguments) -> Sequence[ast.arg]:
    """Return all of a function's parameters, with those that have stars last."""
    starred = filter(None, [arguments.vararg, arguments.kwarg])
    return [*arguments.posonlyargs, *arguments.args, *arguments.kwonlyargs, *starred]
