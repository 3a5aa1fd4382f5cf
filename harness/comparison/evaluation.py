"""What comes of comparing two sides, by one probe or by all of them together."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from harness.comparison.finding import Finding
from harness.comparison.going_on.later_break import LaterBreak
from harness.comparison.going_on.stepping import SeenClass
from harness.comparison.observation import Observation
from harness.formats.gate import Category, UnrunCall, UseCounts


@dataclass(frozen=True)
class Exercised:
    """What of the team's own was put to work on the new side."""

    # A line of each traced statement that ran, after the name of its script or cell.
    lines: frozenset[tuple[str, int]] = frozenset()
    # The last names of library functions that were called on the team's behalf, such as `load_model`.
    functions: frozenset[str] = frozenset()
    # The saved models that gave the same answers on both sides.
    models: frozenset[Path] = frozenset()
    test_suite: bool = False

    def __or__(self, other: "Exercised") -> "Exercised":
        return Exercised(
            self.lines | other.lines,
            self.functions | other.functions,
            self.models | other.models,
            self.test_suite or other.test_suite,
        )


@dataclass(frozen=True)
class Coverage:
    """What nothing ran. Each field is the one of the same name in GateReport."""

    not_run: Sequence[UnrunCall] = ()
    untried: Sequence[str] = ()
    unproved: Sequence[str] = ()
    unexercised: Sequence[str] = ()
    suggested: Sequence[str] = ()


@dataclass(frozen=True)
class Evaluation:
    """The findings of a comparison, and all else that its report says."""

    findings: Sequence[Finding] = ()
    # Any of these rules out `allowed`, whatever the findings are.
    problems: Sequence[str] = ()
    notes: Sequence[str] = ()
    exercised: Exercised = field(default_factory=Exercised)
    # What the new side gave under each name, also where that makes no finding. A bisection goes by these.
    observed: Mapping[str, Observation] = field(default_factory=dict)
    # What scripts and tests met after their first failures. One probe makes findings of them all.
    later_breaks: Sequence[LaterBreak] = ()
    # The classes that the old side's run has shown on lines that the new side's did not get through.
    seen_classes: Sequence[SeenClass] = ()
    # Each of the others is the field of the same name in GateReport.
    left_out: Sequence[str] = ()
    not_applicable: Sequence[str] = ()
    not_met: Sequence[str] = ()
    uses: UseCounts | None = None
    coverage: Coverage | None = None

    def findings_in(self, *categories: Category) -> list[Finding]:
        return [finding for finding in self.findings if finding.category in categories]


def merged(evaluations: Iterable[Evaluation]) -> Evaluation:
    """Return one evaluation with all that these hold, in their order."""
    total = Evaluation()
    for part in evaluations:
        total = Evaluation(
            findings=[*total.findings, *part.findings],
            problems=[*total.problems, *part.problems],
            notes=[*total.notes, *part.notes],
            exercised=total.exercised | part.exercised,
            observed={**total.observed, **part.observed},
            later_breaks=[*total.later_breaks, *part.later_breaks],
            seen_classes=[*total.seen_classes, *part.seen_classes],
            left_out=[*total.left_out, *part.left_out],
            not_applicable=[*total.not_applicable, *part.not_applicable],
            not_met=[*total.not_met, *part.not_met],
            uses=total.uses or part.uses,
            coverage=total.coverage or part.coverage,
        )
    return total
