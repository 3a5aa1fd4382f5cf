"""What a probe offers. Most only say how to `observe` a side, and get the comparison and the reruns."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import ClassVar, Self

from harness.comparison.baseline import Baseline
from harness.comparison.prepared_side import PreparedSide
from harness.comparison.rules import Observation
from harness.comparison.settings import Settings
from harness.core.model import Need
from harness.formats.gate import Category, Finding, UnrunCall, UseCounts
from harness.sides.side import Side

Observations = Mapping[str, Observation]
Preparer = Callable[[Side], PreparedSide]


@dataclass(frozen=True)
class Compared:
    """`bisection` are the arguments that name it to `repro bisect`, if that can run it."""

    category: Category
    finding: Finding
    bisection: Sequence[str] = ()


@dataclass
class Evaluation:
    """`problems` rule out `allowed`, whatever the findings are. GateReport explains the others."""

    compared: list[Compared] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    not_applicable: list[str] = field(default_factory=list)
    not_met: list[str] = field(default_factory=list)
    uses: UseCounts | None = None
    not_run: list[UnrunCall] = field(default_factory=list)
    untried: list[str] = field(default_factory=list)
    unproved: list[str] = field(default_factory=list)
    unexercised: list[str] = field(default_factory=list)
    suggested: list[str] = field(default_factory=list)
    # It is told what each probe has found, as soon as that is confirmed.
    on_found: Callable[[Sequence[Compared]], None] = lambda _: None


class Probe:
    """`kind` is that of its findings, and `settings_class` has its options.

    The probes that run `in_folder` share one view of the team's folder, in their order, so that each finds
    what those before it wrote. One that only `supports` the others runs where any of them does.
    """

    kind: ClassVar[str]
    settings_class: ClassVar[type[Settings]] = Settings
    in_folder: ClassVar[bool] = False
    supports: ClassVar[bool] = False
    # What the old side first gave. It is observed once, for any number of new sides.
    on_baseline: Observations | None = None

    @classmethod
    def for_gate(cls, baseline: Baseline) -> Self:
        raise NotImplementedError

    def has_work(self) -> bool:
        return True

    def pytest(self) -> Need | None:
        """The pytest that it runs, if any."""
        return None

    def observe(
        self, side: PreparedSide, old: Observations | None, only: Collection[str] | None
    ) -> Observations:
        """`old` is what the old side first gave. With `only`, the other names may be left out."""
        raise NotImplementedError

    def run_together(self, old: PreparedSide, new: PreparedSide) -> None:
        """May run the gate's own two sides ahead, beside other probes, and keep the results for later."""

    def was_disturbed(self, old: PreparedSide, new: PreparedSide, compared: Sequence[Compared]) -> str | None:
        """A note, if what it found came of running both sides at once. It is then observed again."""
        return None

    def check_baseline(self, baseline: Baseline, old: PreparedSide, found: Evaluation) -> None:
        """Adds what `on_baseline` leaves in doubt. Raises SetupError if there is nothing to compare with."""

    def not_looked_at(self, baseline: Baseline, found: Evaluation) -> list[str]:
        """Notes for the report, once all is compared. It is asked whether or not it had work."""
        return []

    def bisection(self, side: PreparedSide, address: str) -> list[str]:
        """The arguments that make `repro bisect` run the observation with this address."""
        return []


class ComparingProbe(Probe):
    """One that runs both sides and compares them by itself."""

    def compare(
        self, candidate: Side, prepare: Preparer, only: Collection[str] | None, found: Evaluation
    ) -> None:
        raise NotImplementedError
