"""What a search runs in each environment: a case, or something of the team's that the gate found."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Protocol

from harness.analysis.source.reading import Source
from harness.comparison.observation import GONE, Observation, Observations
from harness.comparison.workbench import Workbench
from harness.core.conditions import Present
from harness.core.markers import needs_in_force
from harness.core.model import Case, Cell, Constraint, Need, Stack, Variant
from harness.core.text import digest
from harness.core.verdict import combine_repeats, why_not_applicable
from harness.execution.job_log import write_note
from harness.execution.placement import Placement
from harness.formats.bisect import SubjectResult
from harness.formats.kinds import Kinds
from harness.formats.results import LOGS
from harness.gate.candidates import Gate, Wanted, try_candidate
from harness.probes.interface import Probe
from harness.resolve.resolution import Resolution
from harness.sides.side import Side
from harness.system.output import examine_output

# A run that is resumed has only its stored reason, so the sort of its failure is read from that.
_SORT_OF_FAILURE = re.compile(
    r"\b\w*(?:Error|Exception)\b|\bSIG[A-Z]+|time limit|timed out|outputs differ|not installed"
)
_WORST_FIRST = ("error", "failed", "passed", "skipped", "gone")


class Subject(Protocol):
    """What a search runs, and how it tells a good run from a bad one."""

    @property
    def name(self) -> str: ...

    @property
    def constraints(self) -> tuple[Constraint, ...]: ...

    def needs(self, python: str, present: Present) -> Sequence[Need]:
        """Return what goes on top of an environment that it did not ask for itself."""

    def digest(self) -> str | None:
        """Return what changes when an earlier run of it no longer counts, or None if none ever does."""

    def objection(self, resolution: Resolution) -> str | None:
        """Return why it makes no sense to run it there, if so."""

    def run(self, workbench: Workbench, side: Side) -> SubjectResult: ...

    def is_good(self, seen: SubjectResult, good_end: SubjectResult) -> bool: ...

    def is_bad(self, seen: SubjectResult, bad_end: SubjectResult) -> bool: ...


def fails_alike(seen: SubjectResult, end: SubjectResult) -> bool:
    """Return whether two runs have the same exception or signal, which has to do without a signature."""
    sorts = _SORT_OF_FAILURE.findall(seen.reason)[:1]
    return seen.outcome == end.outcome and sorts == _SORT_OF_FAILURE.findall(end.reason)[:1]


@dataclass(frozen=True)
class CaseSubject:
    """A case's bug or one of its workarounds."""

    case: Case
    variant: Variant
    repeats: int
    # Whether the bad end's own failure is searched for, in place of the signature.
    broken: bool = False

    @property
    def name(self) -> str:
        if self.variant == self.case.variants[0]:
            return self.case.name
        return f"{self.case.name} + {self.variant.name}"

    @property
    def constraints(self) -> tuple[Constraint, ...]:
        return self.case.constraints

    def needs(self, python: str, present: Present) -> Sequence[Need]:
        wanted = needs_in_force(
            (*self.case.for_packages(present).reported.packages, *self.variant.dependencies), python
        )
        return [replace(need, specifier="") for need in wanted]

    def digest(self) -> str:
        return digest(
            self.case.script.decode(), self.case.signature.patterns, self.variant.name, self.repeats
        )

    def objection(self, resolution: Resolution) -> str | None:
        reason = why_not_applicable(
            self.case.for_packages(resolution.condition_values), resolution.condition_values
        )
        return f"outside `applies`: it {reason}" if reason else None

    def run(self, workbench: Workbench, side: Side) -> SubjectResult:
        """Run it as a cell of the matrix does. It has a signature to go by, and so needs no other side."""
        session = workbench.session
        python = side.resolution.request.python
        cell = Cell(self.case, self.variant, Stack(side.words, "", python, env=side.env), session.runner)
        resolution = replace(side.resolution, named=[need.name for need in self.case.reported.packages])
        environment = session.backend.environment_for(resolution, resolution.pins)
        placement = Placement(cell, environment, session.gpus())
        log_name = f"{LOGS}/{self.case.name}-0@{side.name}.log"
        (session.folder / LOGS).mkdir(parents=True, exist_ok=True)
        with environment.ready(), (session.folder / log_name).open("w+b") as log:
            pins = [f"{name}=={version}" for name, version in resolution.pins.items()]
            write_note(log, " ".join([f"Python {python}", *pins]))
            attempts = [placement.attempt(session.jobs, session.facts, log) for _ in range(self.repeats)]
        judgement = combine_repeats([attempt.judgement for attempt in attempts])
        return SubjectResult(
            outcome=judgement.outcome, reason=session.secrets.masked(judgement.reason), log=log_name
        )

    def is_good(self, seen: SubjectResult, good_end: SubjectResult) -> bool:
        if self.broken and good_end.outcome == "reproduced":
            return seen.outcome == "reproduced"
        return seen.outcome == "clean"

    def is_bad(self, seen: SubjectResult, bad_end: SubjectResult) -> bool:
        if self.broken:
            return seen.outcome == "broken" and fails_alike(seen, bad_end)
        return seen.outcome == "reproduced"


@dataclass
class OwnSubject:
    """A test, import, script, model or check, as the gate's own probe runs it."""

    probe: Probe
    name: str
    source: Source
    signature: str | None = None
    # What it needs in every environment.
    tools: Sequence[Need] = ()
    # Whether it is judged by the values that the good end gave, which no stored run has.
    compares_values: bool = False
    constraints: tuple[Constraint, ...] = ()
    # The side of its first run, which is the good end. All others are compared with it.
    _first_side: Side | None = field(default=None, init=False)

    def needs(self, python: str, present: Present) -> Sequence[Need]:
        return self.tools

    def digest(self) -> str | None:
        if self.compares_values:
            return None
        texts = [unit.text for unit in self.source.units]
        return digest(repr(self.probe.kind.name), self.name, self.signature, texts)

    def objection(self, resolution: Resolution) -> str | None:
        return None

    def run(self, workbench: Workbench, side: Side) -> SubjectResult:
        kind = self.probe.kind
        gate = Gate(workbench, self._first_side or side, [self.probe], Kinds([kind]))
        attempt = try_candidate(gate, side, Wanted(kind.name, [self.name]))
        if attempt.failure:
            raise attempt.failure
        self._first_side = gate.old
        observation = self._worst_of(attempt.evaluation.observed)
        outcome: str = observation.state
        if self.signature and observation.state in ("failed", "gone") and observation.log:
            with (workbench.session.folder / observation.log).open("rb") as log:
                if examine_output(log, [self.signature]).match:
                    outcome = "reproduced"
        return SubjectResult(outcome=outcome, reason=observation.reason, log=observation.log)

    def is_good(self, seen: SubjectResult, good_end: SubjectResult) -> bool:
        return seen.outcome == "passed"

    def is_bad(self, seen: SubjectResult, bad_end: SubjectResult) -> bool:
        if self.signature:
            return seen.outcome == "reproduced"
        return seen.outcome in ("failed", "gone", "skipped") and fails_alike(seen, bad_end)

    def _worst_of(self, observations: Observations) -> Observation:
        """Return its observation. A test's id may stand for a class, a file, or all of its parameters."""
        starts = (f"{self.name}::", f"{self.name}[")
        parts = [observation for name, observation in observations.items() if name.startswith(starts)]
        if parts:
            return min(parts, key=lambda observation: _WORST_FIRST.index(observation.state))
        return observations.get(self.name, GONE)
