"""The values that users' files become, and the cells made of them."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path

from packaging.specifiers import SpecifierSet

from harness.core.case_indexes import CaseIndexes
from harness.core.conditions import Condition, Present, all_hold
from harness.core.early_builds import WORDS
from harness.core.use_rules import Example, UseRule

BUG = "bug"
REPORTED = "reported"
CURRENT = "current"
# What a cell on a GPU runner gets beyond its case's limits. Each of its processes loads CUDA's libraries and
# starts the card, and compiles and tunes what it computes.
GPU_EXTRA_SECONDS = 300
GPU_EXTRA_MEMORY = 4 * 2**30


@dataclass(frozen=True, order=True)
class Need:
    """A requirement on one package, under the name of its family. A `url` is a wheel's.

    `hardware` are the extras that it was typed with and that choose hardware. `extras` leaves them out.
    """

    name: str
    specifier: str = ""
    extras: tuple[str, ...] = ()
    marker: str = ""
    url: str = ""
    hardware: tuple[str, ...] = field(default=(), compare=False)

    @property
    def is_early(self) -> bool:
        """Whether it asks for whatever is newest of what is not released yet."""
        return bool(self.url) or self.specifier in WORDS

    @property
    def words(self) -> str:
        return f"{self.name}@{WORDS[self.specifier]}" if self.specifier in WORDS else str(self)

    @property
    def pin(self) -> str | None:
        bounds = list(SpecifierSet(self.specifier))
        exact = len(bounds) == 1 and bounds[0].operator == "==" and not bounds[0].version.endswith("*")
        return bounds[0].version if exact else None

    def __str__(self) -> str:
        extras = f"[{','.join(self.extras)}]" if self.extras else ""
        version = f" @ {self.url}" + " " * bool(self.marker) if self.url else self.specifier
        return self.name + extras + version + (f"; {self.marker}" if self.marker else "")


@dataclass(frozen=True)
class Python:
    """A minor version such as 3.11, and any bounds on its patch."""

    minor: str
    specifier: str = ""

    @property
    def conda_spec(self) -> str:
        return f"python {self.minor}.*,{self.specifier}" if self.specifier else f"python={self.minor}"

    def __str__(self) -> str:
        return f"{self.minor} ({self.specifier})" if self.specifier else self.minor


@dataclass(frozen=True)
class Stack:
    """`as_of` is a UTC timestamp. A group that could not be expanded is one stack with a `problem`.

    `cases` are the names or globs of those that it is for; with none, it is for all.
    """

    name: str
    group: str
    python: Python
    packages: tuple[Need, ...] = ()
    as_of: str | None = None
    problem: str | None = None
    env: tuple[tuple[str, str], ...] = ()
    cases: tuple[str, ...] = ()
    early_warning: bool = False


@dataclass(frozen=True)
class Range:
    """The releases of a package within a specifier: all of them, or the newest of each minor."""

    name: str
    specifier: str
    each: str
    as_of: str | None

    def __str__(self) -> str:
        return f"{self.name}{self.specifier}, each {self.each}, as of {self.as_of or 'today'}"


@dataclass(frozen=True)
class Axis:
    """What a stack group says of one package. One that `multiplies` shows in the stacks' names.

    A choice is a specifier, or `@` and the URL of a wheel.
    """

    name: str
    extras: tuple[str, ...]
    choices: tuple[str, ...] | Range
    multiplies: bool

    def need(self, choice: str) -> Need:
        specifier, _, url = choice.partition("@")
        return Need(self.name, specifier, self.extras, url=url)


@dataclass(frozen=True)
class StackGroup:
    name: str
    python: Axis
    packages: tuple[Axis, ...]
    as_of: str | None = None
    exclude: tuple[Condition, ...] = ()
    path: Path | None = None
    line: int | None = None
    cases: tuple[str, ...] = ()
    early_warning: bool | None = None


@dataclass(frozen=True)
class Runner:
    """A machine that lacks a `planned` runner's GPUs gives errors, not skips.

    `memory` is what is free on its machines, where that is known.
    """

    name: str
    gpus: int = 0
    labels: tuple[str, ...] = ()
    planned: bool = False
    memory: int | None = None


@dataclass(frozen=True)
class Signature:
    """Any one of these shows the bug."""

    patterns: tuple[str, ...] = ()
    signals: tuple[int, ...] = ()
    timeout: bool = False
    out_of_memory: bool = False


@dataclass(frozen=True)
class Constraint:
    when: Condition
    require: tuple[Need, ...]


@dataclass(frozen=True)
class Variant:
    """The script as it is, or a workaround."""

    name: str
    summary: str = ""
    dependencies: tuple[Need, ...] = ()
    env: Mapping[str, str] = field(default_factory=dict)
    args: tuple[str, ...] = ()
    applies: Condition = ()


@dataclass(frozen=True)
class Case:
    name: str
    script: bytes
    title: str
    signature: Signature
    applies: Condition
    affected: tuple[Condition, ...]
    reported: Stack
    variants: tuple[Variant, ...]
    timeout: float
    memory: int
    cpus: float
    source: str | None = None
    simulated: str | None = None
    runners: tuple[str, ...] | None = None
    constraints: tuple[Constraint, ...] = ()
    # The header's `uses`, as a list of patterns or as a rule.
    uses: tuple[str, ...] = ()
    use_rule: UseRule | None = None
    to_check: str = ""
    examples: tuple[Example, ...] = ()
    # Packages that it can do without, each with the conditions under which it can.
    without: Mapping[str, tuple[Condition, ...]] = field(default_factory=dict)
    indexes: CaseIndexes | None = None

    def on(self, stack: Stack) -> "Case":
        return self.beside({need.name: need.pin or "" for need in stack.packages}) if self.without else self

    def beside(self, present: Present) -> "Case":
        """Without the packages that it does without among these, whose versions may be "" for unknown."""
        for name, conditions in self.without.items():
            own = [clause for clause in self.applies if clause.name == name]
            if name in present and (not present[name] or all_hold(tuple(own), present)):
                continue
            if instead := next(
                (one for one in conditions if all(clause.name in present for clause in one)), None
            ):
                return replace(
                    self,
                    applies=(*(clause for clause in self.applies if clause.name != name), *instead),
                    affected=tuple(
                        tuple(clause for clause in one if clause.name != name) for one in self.affected
                    ),
                    reported=replace(
                        self.reported,
                        packages=tuple(one for one in self.reported.packages if one.name != name),
                    ),
                    without={other: some for other, some in self.without.items() if other != name},
                ).beside(present)
        return self


CellKey = tuple[str, str, str, str]


@dataclass(frozen=True)
class Cell:
    """Only a plan's cell knows its `build_memory`, which is what compiling its packages needs."""

    case: Case
    variant: Variant
    stack: Stack
    runner: Runner
    build_memory: int = 0

    @property
    def key(self) -> CellKey:
        return (self.case.name, self.variant.name, self.stack.name, self.runner.name)

    @property
    def is_workaround(self) -> bool:
        return self.variant.name != BUG

    @property
    def timeout(self) -> float:
        """Return the seconds for which its script may run."""
        return self.case.timeout + GPU_EXTRA_SECONDS if self.runner.gpus else self.case.timeout

    @property
    def memory(self) -> int:
        """Return the bytes that are set aside for its script."""
        return self.case.memory + GPU_EXTRA_MEMORY if self.runner.gpus else self.case.memory

    @property
    def bug(self) -> "Cell":
        return Cell(self.case, self.case.variants[0], self.stack, self.runner)


def label(key: CellKey) -> str:
    case, variant, stack, runner = key
    workaround = "" if variant == BUG else f" + {variant}"
    return f"{case}{workaround} on {stack}" + ("" if runner == "cpu" else f" ({runner})")


@dataclass(frozen=True)
class Skip:
    reason: str
