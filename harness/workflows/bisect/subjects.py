"""What a search runs in each environment: a case, or something of the team's that the gate found."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Protocol

from harness.analysis.source.reading import Source
from harness.comparison.prepared_side import PreparedSide
from harness.comparison.rules import GONE, Observation
from harness.core.conditions import Present
from harness.core.markers import in_force
from harness.core.model import Case, Cell, Constraint, Need, Stack, Variant
from harness.core.text import digest
from harness.core.verdict import combine, why_not_applicable
from harness.execution.job_log import note
from harness.execution.placement import Placement
from harness.formats.bisect import Seen
from harness.formats.results import LOGS
from harness.probes.interface import Observations, Probe
from harness.resolve.resolution import Resolution
from harness.system.output import examine

_KIND = re.compile(
    r"\b\w*(?:Error|Exception)\b|\bSIG[A-Z]+|time limit|timed out|outputs differ|not installed"
)


class Subject(Protocol):
    """`needs` go on top of an environment that it did not ask for itself."""

    @property
    def name(self) -> str: ...

    @property
    def constraints(self) -> tuple[Constraint, ...]: ...

    def needs(self, python: str, present: Present) -> Sequence[Need]: ...

    def digest(self) -> str | None:
        """Changes when an earlier run of it no longer counts. None where none ever does."""

    def objection(self, resolution: Resolution) -> str | None:
        """Why it makes no sense to run it there."""

    def run(self, side: PreparedSide) -> Seen: ...

    def is_good(self, seen: Seen, good_end: Seen) -> bool: ...

    def is_bad(self, seen: Seen, bad_end: Seen) -> bool: ...


def fails_alike(seen: Seen, end: Seen) -> bool:
    """Without a signature, the same exception or signal has to do."""
    kinds = [found[0] if (found := _KIND.search(one.reason)) else None for one in (seen, end)]
    return seen.outcome == end.outcome and kinds[0] == kinds[1]


@dataclass(frozen=True)
class Script:
    """With `broken`, the bad end's own failure is searched for, in place of the signature."""

    case: Case
    variant: Variant
    repeats: int
    broken: bool = False

    @property
    def name(self) -> str:
        return self.case.name + (f" + {self.variant.name}" if self.variant != self.case.variants[0] else "")

    @property
    def constraints(self) -> tuple[Constraint, ...]:
        return self.case.constraints

    def needs(self, python: str, present: Present) -> Sequence[Need]:
        wanted = in_force((*self.case.beside(present).reported.packages, *self.variant.dependencies), python)
        return [replace(need, specifier="") for need in wanted]

    def digest(self) -> str:
        return digest(
            self.case.script.decode(), self.case.signature.patterns, self.variant.name, self.repeats
        )

    def objection(self, resolution: Resolution) -> str | None:
        reason = why_not_applicable(self.case.beside(resolution.present), resolution.present)
        return reason and f"outside `applies`: it {reason}"

    def run(self, side: PreparedSide) -> Seen:
        session, python = side.session, side.resolution.request.python
        stack = Stack(side.words, "", python, env=tuple(side.variables.items()))
        resolved = replace(side.resolution, named=[need.name for need in self.case.reported.packages])
        environment, name = (
            replace(side, resolution=resolved).environment(),
            f"{LOGS}/{self.case.name}-0@{side.label}.log",
        )
        placement = Placement(
            Cell(self.case, self.variant, stack, session.runner), environment, session.gpus()
        )
        (session.folder / LOGS).mkdir(parents=True, exist_ok=True)
        with environment.ready(), (session.folder / name).open("w+b") as log:
            note(
                log, " ".join([f"Python {python}", *(f"{one}=={pin}" for one, pin in resolved.pins.items())])
            )
            judgement = combine(
                [placement.attempt(session.jobs, session.facts, log).judgement for _ in range(self.repeats)]
            )
        return Seen(outcome=judgement.outcome, reason=side.masked(judgement.reason), log=name)

    def is_good(self, seen: Seen, good_end: Seen) -> bool:
        return seen.outcome == ("reproduced" if self.broken and good_end.outcome == "reproduced" else "clean")

    def is_bad(self, seen: Seen, bad_end: Seen) -> bool:
        if self.broken:
            return seen.outcome == "broken" and fails_alike(seen, bad_end)
        return seen.outcome == "reproduced"


@dataclass
class Own:
    """A test, import, script, model or check. The first run is of the good end, to compare values with."""

    probe: Probe
    name: str
    source: Source
    signature: str | None = None
    constraints: tuple[Constraint, ...] = ()
    _first: Observations | None = field(default=None, init=False)

    def needs(self, python: str, present: Present) -> Sequence[Need]:
        return [Need("pytest")] if self.probe.kind == "test" else []

    def digest(self) -> str | None:
        if self.probe.kind in ("model", "script"):
            return None
        return digest(
            repr(self.probe.kind), self.name, self.signature, [unit.text for unit in self.source.units]
        )

    def objection(self, resolution: Resolution) -> str | None:
        return None

    def run(self, side: PreparedSide) -> Seen:
        expected = self._first or ({self.name: Observation("passed")} if self.probe.kind == "test" else None)
        seen = self.probe.observe(side, expected, None)
        side.discard_workspace()
        self._first = self._first or (seen if self.probe.kind in ("model", "script", "import") else None)
        # A test's id may stand for a class, a file, or all of its parameters.
        below = [one for name, one in seen.items() if name.startswith((f"{self.name}::", f"{self.name}["))]
        ranked = sorted(
            below, key=lambda one: ("error", "failed", "passed", "skipped", "gone").index(one.state)
        )
        one = ranked[0] if ranked else seen.get(self.name, GONE)
        outcome: str = one.state
        if self.signature and one.state in ("failed", "gone") and one.log:
            with (side.session.folder / one.log).open("rb") as log:
                outcome = "reproduced" if examine(log, [self.signature]).match else outcome
        return Seen(outcome=outcome, reason=one.reason, log=one.log)

    def is_good(self, seen: Seen, good_end: Seen) -> bool:
        return seen.outcome == "passed"

    def is_bad(self, seen: Seen, bad_end: Seen) -> bool:
        if self.signature:
            return seen.outcome == "reproduced"
        return seen.outcome in ("failed", "gone", "skipped") and fails_alike(seen, bad_end)
