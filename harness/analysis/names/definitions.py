"""The team's own modules, classes and functions, and the uses of libraries that each holds."""

import ast
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Literal, NamedTuple

from harness.analysis.names.conditions import ALWAYS, Branches, Condition, all_of, both
from harness.analysis.names.values import (
    Constant,
    Either,
    Imported,
    Instance,
    Known,
    Library,
    Measured,
    Starred,
    Value,
    joined,
)
from harness.analysis.source.reading import Unit

BROAD = frozenset({"Exception", "BaseException"})
# `swallowed` is inside a handler for every exception, which may hide the failure or may deal with it.
Protection = Literal["none", "swallowed", "guarded"]
_STRENGTH: tuple[Protection, ...] = ("none", "swallowed", "guarded")
# A function that is called through so many others is taken to be unprotected.
MOST_CALLERS = 200


@dataclass(frozen=True, slots=True)
class Guard:
    """Code that runs only under a `condition`. The team deals with what is `caught`."""

    condition: Condition = ALWAYS
    caught: frozenset[str] = frozenset()
    swallowed: bool = False

    def only_if(self, condition: Condition) -> "Guard":
        if condition is ALWAYS:
            return self
        return Guard(all_of(self.condition, condition), self.caught, self.swallowed)

    def against(self, kinds: Collection[str], branches: Branches) -> Protection:
        if not branches.surely(self.condition) or not self.caught.isdisjoint(kinds):
            return "guarded"
        return "swallowed" if self.swallowed and kinds else "none"

    def for_callee(self) -> "Guard":
        """`except Exception` around one call says nothing about the lines of the function."""
        return (
            self
            if self.caught.isdisjoint(BROAD)
            else replace(self, caught=self.caught - BROAD, swallowed=True)
        )


class Use(NamedTuple):
    """One dotted name or call in the code, which takes the last `steps` of the way to `value`."""

    value: Library
    steps: int
    unit: Unit
    line: int
    guard: Guard
    owner: "Definition"

    def against(self, kinds: Collection[str], branches: Branches) -> Protection:
        """`kinds` are the names under which its failure can be caught."""
        found = (self.guard.against(kinds, branches), self.owner.against(kinds, branches, set()))
        return max(found, key=_STRENGTH.index)

    def is_reached(self, branches: Branches) -> bool | None:
        """Return whether a side that takes these branches can get here, or None if that is not known."""
        return both(branches.holds(self.guard.condition), self.owner.is_reached(branches))


class ImportSite(NamedTuple):
    """An import statement, or a call that imports."""

    guard: Guard
    owner: "Definition"

    def is_reached(self, branches: Branches) -> bool | None:
        """Return whether a side that takes these branches can get here, or None if that is not known."""
        return both(branches.holds(self.guard.condition), self.owner.is_reached(branches))


class Demand(NamedTuple):
    """A statement at the top of a module, which raises `error` unless a check comes out as it wants."""

    is_met: Condition
    is_unmet: Condition
    error: str
    unit: Unit
    line: int
    module: "Definition"

    def is_newly_unmet(self, before: Branches, after: Branches) -> bool:
        """Return whether the module ran on the old side, and ends here on the new one, whatever its input."""
        if before.possibly(self.is_unmet) or after.possibly(self.is_met):
            return False
        kinds = [self.error, "BaseException"] if self.error == "SystemExit" else [self.error, *BROAD]
        return self.module.against(kinds, after, set()) == "none"


class Definition(Known):
    """`references` are the places that name it, each with its guard and the definition that holds it."""

    def __init__(self, parent: "Definition | None") -> None:
        self.parent, self.key = parent, id(self)
        self.references: dict[int, tuple[Guard, Definition]] = {}
        self.uses: list[Use] = []
        # Calls of methods on values of which nothing is known.
        self.untyped = 0

    def is_reached(self, branches: Branches, depth: int = 0) -> bool | None:
        """Return whether the side can get to a place that names it. What nothing names, anything may call."""
        if self in branches.reached or depth > MOST_CALLERS:
            return branches.reached.get(self, True)
        # For those that it calls, and that call it in turn.
        branches.reached[self] = True
        ways: set[bool | None] = set()
        for guard, owner in self.references.values():
            if owner is not self and True not in ways:
                ways.add(both(branches.holds(guard.condition), owner.is_reached(branches, depth + 1)))
        named = True if True in ways or not ways else None
        if ways == {False}:
            named = False
        around = self.parent.is_reached(branches, depth + 1) if self.parent else True
        branches.reached[self] = both(named, around)
        return branches.reached[self]

    def against(
        self, kinds: Collection[str], branches: Branches, visited: set["Definition"], depth: int = 0
    ) -> Protection:
        """As good as that of the least protected place that names it."""
        if self in visited or depth > MOST_CALLERS:
            return "none"
        visited.add(self)
        least: Protection = "guarded"
        others = [(guard, owner) for guard, owner in self.references.values() if owner is not self]
        for guard, owner in others:
            found = guard.for_callee().against(kinds, branches)
            if found != "guarded":
                found = max(found, owner.against(kinds, branches, visited, depth + 1), key=_STRENGTH.index)
            if (least := min(least, found, key=_STRENGTH.index)) == "none":
                break
        around = self.parent.against(kinds, branches, visited, depth + 1) if self.parent else "none"
        result = max(least if others else "none", around, key=_STRENGTH.index)
        # What is unprotected stays visited, so that no way is followed twice.
        if result != "none":
            visited.discard(self)
        return result


class Slot:
    """A parameter or an attribute, with what each place puts into it and what each function last took."""

    __slots__ = ("stored", "taken")

    def __init__(self) -> None:
        self.stored: dict[int, Value] = {}
        self.taken: dict[Function, Value] = {}

    def value(self) -> Value:
        return joined(self.stored.values()) if self.stored else None


class Parameter(Slot):
    """A slot that tells versions only if no caller is free to pass what it likes."""

    __slots__ = ()

    def value(self) -> Value:
        given = list(self.stored.values())
        if None in given:
            return None
        flags = [value for value in given if isinstance(value, Constant) and value.is_a_flag]
        return None if 0 < len(flags) < len(given) else super().value()


class Scope:
    """`names` are as they stand at the statement that is being read, and `ever` is all that each has held."""

    __slots__ = ("_settled", "ever", "is_class", "names", "parent")

    def __init__(self, parent: "Scope | None", is_class: bool = False) -> None:
        self.parent, self.is_class = parent, is_class
        self.names: dict[str, Value] = {}
        self.ever: dict[str, list[Value]] = {}
        self._settled: dict[str, tuple[int, Value]] = {}

    def find(self, name: str) -> tuple[bool, Value]:
        """Return whether the code here finds this name bound, and its value."""
        scope: Scope | None = self
        is_current = True
        while scope:
            if name in (scope.names if is_current else scope.ever):
                return True, scope.names[name] if is_current else scope.settled(name)
            is_current = is_current and scope.is_class
            scope = scope.parent
        return False, None

    def settled(self, name: str) -> Value:
        """For a function, which may be called at any time."""
        current = self.names.get(name)
        # A flag or an import that a check has chosen is used once the choice is made.
        if isinstance(current, Measured) or (isinstance(current, Either) and current.conditions):
            return current
        held = self.ever[name]
        if self._settled.get(name, (0,))[0] != len(held):
            self._settled[name] = (len(held), joined(held))
        return self._settled[name][1]


class Module(Definition):
    """`location` is its path without a suffix. Functions assign to the names that are `rebound`.

    Of such a name it is only known whether it tells versions, which its slot then holds.
    """

    def __init__(self, location: Path, units: list[Unit], rebound: frozenset[str]) -> None:
        super().__init__(None)
        self.location = location
        self.units = units
        self.rebound = {name: Slot() for name in rebound}
        self.scope = Scope(None)
        self.stars: list[Imported] = []
        self.starred: dict[str, Starred] = {}
        self.finished = False

    @cached_property
    def is_a_program(self) -> bool:
        """Whether it also runs by itself, however the imports of it are guarded."""
        return any("__main__" in unit.text for unit in self.units)


class Function(Definition):
    """One that is `plain` has no decorator that could change its arguments or its result."""

    def __init__(
        self, node: ast.FunctionDef | ast.AsyncFunctionDef, module: Module, unit: Unit, parent: Definition
    ) -> None:
        super().__init__(parent)
        self.node, self.module, self.unit = node, module, unit
        self.scope, self.guard = module.scope, Guard()
        self.plain, self.decorators = True, frozenset[str]()
        self.annotated: dict[str, Value] = {}
        self.defaults: dict[str, Value] = {}
        self.parameters: dict[str, Slot] = {}
        self.result: Value = None
        self.is_read = False
        self.bound = Bound(self)

    @property
    def takes_arguments(self) -> bool:
        """Whether it has a parameter other than the `self` of a method."""
        is_a_method = isinstance(self.parent, Class) and "staticmethod" not in self.decorators
        return len(parameters_of(self.node.args)) > (1 if is_a_method else 0)


class Bound(Known):
    """A method that has its `self`."""

    def __init__(self, function: Function) -> None:
        self.function, self.key = function, id(self)


class Lambda(Known):
    def __init__(self, node: ast.Lambda) -> None:
        self.node, self.key = node, id(node)


class Class(Definition):
    """A class shares the `slots` of its instances with its first base, as their methods share `self`."""

    def __init__(self, parent: Definition) -> None:
        super().__init__(parent)
        self.members: dict[str, Value] = {}
        self.bases: list[Value] = []
        self.slots: dict[str, Slot] = {}
        self.decorated = False
        self.instance = OwnInstance(self)

    def lineage(self) -> list["Class"]:
        found: list[Class] = [self]
        for one in found:
            found += [base for base in one.bases if isinstance(base, Class) and base not in found]
        return found

    def defining(self, name: str, above: bool = False) -> "Class | None":
        return next((one for one in self.lineage()[above:] if name in one.members), None)

    def inherited(self) -> Value:
        """An instance of its bases that are a library's, if all of its bases are known."""
        bases = [base for one in self.lineage() for base in one.bases if not isinstance(base, Class)]
        if not bases or self.defining("__getattr__"):
            return None
        return joined([Instance(base) if isinstance(base, Library) else None for base in bases])


class OwnInstance(Known):
    def __init__(self, of: Class) -> None:
        self.of, self.key = of, id(self)


def parameters_of(arguments: ast.arguments) -> Sequence[ast.arg]:
    starred = filter(None, [arguments.vararg, arguments.kwarg])
    return [*arguments.posonlyargs, *arguments.args, *arguments.kwonlyargs, *starred]
