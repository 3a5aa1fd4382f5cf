"""The team's own modules, classes and functions, and the uses of libraries that each holds."""

import ast
from collections.abc import Collection
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal, NamedTuple

from harness.core.markers import EVERY_PYTHON, Pythons
from harness.probes.names.values import Imported, Instance, Known, Library, Starred, Value, joined
from harness.probes.source.reading import Unit

BROAD = frozenset({"Exception", "BaseException"})
# `swallowed` is inside a handler for every exception, which may hide the failure or may deal with it.
Protection = Literal["none", "swallowed", "guarded"]
_STRENGTH: tuple[Protection, ...] = ("none", "swallowed", "guarded")


@dataclass(frozen=True, slots=True)
class Guard:
    """Code that runs only with some `versions` or `pythons`. The team deals with what is `caught`."""

    versions: bool = False
    pythons: Pythons = EVERY_PYTHON
    caught: frozenset[str] = frozenset()
    swallowed: bool = False

    def against(self, kinds: Collection[str], python: str) -> Protection:
        if self.versions or (python and python not in self.pythons) or not self.caught.isdisjoint(kinds):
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

    def against(self, kinds: Collection[str], python: str) -> Protection:
        """`kinds` are the names under which its failure can be caught."""
        found = (self.guard.against(kinds, python), self.owner.against(kinds, python, set()))
        return max(found, key=_STRENGTH.index)


class Definition(Known):
    """`references` are the places that name it, each with its guard and the definition that holds it."""

    def __init__(self, parent: "Definition | None") -> None:
        self.parent, self.key = parent, id(self)
        self.references: dict[int, tuple[Guard, Definition]] = {}
        self.uses: list[Use] = []
        # Calls of methods on values of which nothing is known.
        self.untyped = 0

    def against(self, kinds: Collection[str], python: str, visited: set["Definition"]) -> Protection:
        """As good as that of the least protected place that names it."""
        if self in visited:
            return "none"
        visited.add(self)
        least: Protection = "guarded"
        others = [(guard, owner) for guard, owner in self.references.values() if owner is not self]
        for guard, owner in others:
            found = guard.for_callee().against(kinds, python)
            if found != "guarded":
                found = max(found, owner.against(kinds, python, visited), key=_STRENGTH.index)
            if (least := min(least, found, key=_STRENGTH.index)) == "none":
                break
        around = self.parent.against(kinds, python, visited) if self.parent else "none"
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


class Scope:
    """`names` are as they stand at the statement that is being read, and `ever` is all that each has held."""

    __slots__ = ("_settled", "ever", "is_class", "names", "parent")

    def __init__(self, parent: "Scope | None", is_class: bool = False) -> None:
        self.parent, self.is_class = parent, is_class
        self.names: dict[str, Value] = {}
        self.ever: dict[str, list[Value]] = {}
        self._settled: dict[str, tuple[int, Value]] = {}

    def settled(self, name: str) -> Value:
        """For a function, which may be called at any time."""
        held = self.ever[name]
        if self._settled.get(name, (0,))[0] != len(held):
            self._settled[name] = (len(held), joined(held))
        return self._settled[name][1]


class Module(Definition):
    """`location` is its path without a suffix. Functions assign to the names that are `rebound`."""

    def __init__(self, location: Path, units: list[Unit], rebound: frozenset[str]) -> None:
        super().__init__(None)
        self.location, self.units, self.rebound = location, units, rebound
        self.scope = Scope(None)
        self.stars: list[Imported] = []
        self.starred: dict[str, Starred] = {}
        self.finished = False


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
