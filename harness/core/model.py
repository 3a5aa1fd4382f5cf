"""The values that users' files become, and the cells made of them."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path

from packaging.specifiers import SpecifierSet

from harness.core.case_indexes import CaseIndexes
from harness.core.conditions import Condition, Present, all_hold
from harness.core.early_builds import WORD_BY_SPECIFIER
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
        """Whether it asks for a wheel by URL, the newest nightly build or the newest pre-release."""
        return bool(self.url) or self.specifier in WORD_BY_SPECIFIER

    @property
    def as_typed(self) -> str:
        """The requirement as a user types it, such as `keras@nightly`."""
        if self.specifier in WORD_BY_SPECIFIER:
            return f"{self.name}@{WORD_BY_SPECIFIER[self.specifier]}"
        return str(self)

    @property
    def pin(self) -> str | None:
        """The one version that it allows, or None if it allows several."""
        bounds = list(SpecifierSet(self.specifier))
        if len(bounds) == 1 and bounds[0].operator == "==" and not bounds[0].version.endswith("*"):
            return bounds[0].version
        return None

    def __str__(self) -> str:
        text = self.name
        if self.extras:
            text += f"[{','.join(self.extras)}]"
        if self.url:
            text += f" @ {self.url}"
        else:
            text += self.specifier
        if self.url and self.marker:
            # Without a space, the semicolon would be a part of the URL.
            text += " "
        if self.marker:
            text += f"; {self.marker}"
        return text


@dataclass(frozen=True)
class Python:
    """A minor version such as 3.11, and any bounds on its patch."""

    minor: str
    specifier: str = ""

    @property
    def conda_spec(self) -> str:
        if self.specifier:
            return f"python {self.minor}.*,{self.specifier}"
        return f"python={self.minor}"

    def __str__(self) -> str:
        if self.specifier:
            return f"{self.minor} ({self.specifier})"
        return self.minor


@dataclass(frozen=True)
class Stack:
    """A Python, package versions and a date, on which cases run.

    `as_of` is a UTC timestamp. A group that could not be expanded is one stack with a `problem`. `cases` are
    the names or globs of the cases that it is for; with none, it is for all.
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
    """The versions that a stack group gives for one package, or for Python.

    A choice is a specifier, or `@` and the URL of a wheel. An axis that `multiplies` was given as a list or a
    range, and shows in the stacks' names.
    """

    name: str
    extras: tuple[str, ...]
    choices: tuple[str, ...] | Range
    multiplies: bool

    def need(self, choice: str) -> Need:
        """Return the requirement that one of the choices stands for."""
        specifier, _, url = choice.partition("@")
        return Need(self.name, specifier, self.extras, url=url)


@dataclass(frozen=True)
class StackGroup:
    """An entry under `stacks` in matrix.yaml, before its axes are multiplied out into stacks."""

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
    """A kind of hardware on which cells run.

    A machine that lacks a `planned` runner's GPUs gives errors, not skips. `memory` is what is free on the
    runner's machines, where that is known.
    """

    name: str
    gpus: int = 0
    labels: tuple[str, ...] = ()
    planned: bool = False
    memory: int | None = None


@dataclass(frozen=True)
class Signature:
    """The symptoms of a bug. Any one of them shows it."""

    patterns: tuple[str, ...] = ()
    signals: tuple[int, ...] = ()
    timeout: bool = False
    out_of_memory: bool = False


@dataclass(frozen=True)
class Constraint:
    """Requirements that are added to an environment in which a condition holds."""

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
    """One bug: its script, and what the script's header says."""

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

    def for_stack(self, stack: Stack) -> "Case":
        """Return the case as it applies on this stack. See `for_packages`."""
        if not self.without:
            return self
        return self.for_packages({need.name: need.pin or "" for need in stack.packages})

    def for_packages(self, present: Present) -> "Case":
        """Return the case without each optional package that is absent or unfit, and that it can spare.

        A version in `present` may be "", which means that it is not known.
        """
        for name, alternatives in self.without.items():
            if self._can_use(name, present):
                continue
            if alternative := _first_about_present_packages(alternatives, present):
                return self._without_package(name, alternative).for_packages(present)
        return self

    def _can_use(self, name: str, present: Present) -> bool:
        """Return whether the package is present, at a version that fits the case or is not known."""
        if name not in present:
            return False
        own_clauses = tuple(clause for clause in self.applies if clause.name == name)
        return not present[name] or all_hold(own_clauses, present)

    def _without_package(self, name: str, alternative: Condition) -> "Case":
        """Return the case with all that it says of a package removed, and the alternative required."""
        packages = tuple(need for need in self.reported.packages if need.name != name)
        still_optional = dict(self.without)
        del still_optional[name]
        return replace(
            self,
            applies=(*_without_clauses_on(name, self.applies), *alternative),
            affected=tuple(_without_clauses_on(name, condition) for condition in self.affected),
            reported=replace(self.reported, packages=packages),
            without=still_optional,
        )


def _first_about_present_packages(conditions: tuple[Condition, ...], present: Present) -> Condition | None:
    for condition in conditions:
        if all(clause.name in present for clause in condition):
            return condition
    return None


def _without_clauses_on(name: str, condition: Condition) -> Condition:
    return tuple(clause for clause in condition if clause.name != name)


# The names of a cell's case, variant, stack and runner.
CellKey = tuple[str, str, str, str]


@dataclass(frozen=True)
class Cell:
    """One variant of one case, on one stack and one runner.

    Only a plan's cell knows its `build_memory`, which is what compiling its packages needs.
    """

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
        """The seconds for which its script may run."""
        if self.runner.gpus:
            return self.case.timeout + GPU_EXTRA_SECONDS
        return self.case.timeout

    @property
    def memory(self) -> int:
        """The bytes that are set aside for its script."""
        if self.runner.gpus:
            return self.case.memory + GPU_EXTRA_MEMORY
        return self.case.memory

    @property
    def bug(self) -> "Cell":
        """The cell that runs the same case without a workaround, on the same stack and runner."""
        return Cell(self.case, self.case.variants[0], self.stack, self.runner)


def cell_label(key: CellKey) -> str:
    """Return a cell's name for messages, such as `some_case + some-workaround on latest (gpu)`."""
    case, variant, stack, runner = key
    text = case
    if variant != BUG:
        text += f" + {variant}"
    text += f" on {stack}"
    if runner != "cpu":
        text += f" ({runner})"
    return text


@dataclass(frozen=True)
class Skip:
    """The decision not to run a cell, with its reason."""

    reason: str
