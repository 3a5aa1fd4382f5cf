"""Compares each program that `--script` names."""

from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Annotated, Self

from harness.comparison.baseline import Baseline
from harness.comparison.prepared_side import PreparedSide
from harness.comparison.rules import Observation, State
from harness.comparison.settings import Option, Texts, Tolerances
from harness.core.conditions import PYTHON
from harness.formats.gate import Category, Finding
from harness.probes.interface import Compared, ComparingProbe, Evaluation, Observations, Preparer
from harness.probes.scripts.judging import ProgramJudgement, judge
from harness.probes.scripts.program import program_of
from harness.probes.scripts.running import ProgramRuns
from harness.probes.scripts.sides import ProgramSides
from harness.probes.scripts.tolerance import Tolerance, VersionChange
from harness.sides.side import Side
from harness.sides.tool_copy import dependency_files

_STATES: dict[Category, State] = {"introduced": "failed", "unknown": "error"}


class ScriptSettings(Tolerances):
    script: Annotated[
        Texts,
        Option('"PATH [ARGUMENTS]"', "A .py file, a notebook or -m MODULE, whose values are compared."),
    ] = []

    def validate_together(self) -> None:
        super().validate_together()
        for typed in self.script:
            program_of(typed)


@dataclass
class Scripts(ComparingProbe):
    """A bisection has no `baseline`."""

    typed: Sequence[str]
    baseline: Baseline | None = None
    _old: dict[str, ProgramRuns] = field(default_factory=dict)
    _rounds: Counter[str] = field(default_factory=Counter)
    kind = "script"
    settings_class = ScriptSettings

    @classmethod
    def for_gate(cls, baseline: Baseline) -> Self:
        typed = baseline.session.settings.of(ScriptSettings).script
        return cls(list(dict.fromkeys(typed)), baseline)

    def has_work(self) -> bool:
        return bool(self.typed)

    def compare(
        self, candidate: Side, prepare: Preparer, only: Collection[str] | None, found: Evaluation
    ) -> None:
        assert self.baseline
        old, new = prepare(self.baseline.pair.old), prepare(candidate)
        new = replace(new, traced=self.baseline.moved_calls.statements)
        found.notes += [*old.notes, *new.notes]
        for typed in self.typed:
            name = new.masked(typed)
            if only is not None and name not in only:
                continue
            judged, runs = self._judged(typed, old, new)
            self.baseline.run_by_scripts.setdefault(candidate.name, set()).update(runs.lines_run)
            finding = Finding(
                kind=self.kind,
                name=name,
                before=judged.before,
                after=judged.after,
                reason="\n".join(judged.lines),
                log=judged.log,
                used_at=judged.places,
            )
            found.compared.append(Compared(judged.category, finding, self.bisection(new, typed)))
            if judged.left_out:
                found.notes.append(f"Not watched in {name}: {'; '.join(dict.fromkeys(judged.left_out))}")

    def bisection(self, side: PreparedSide, address: str) -> list[str]:
        return [
            f"--script={address}",
            *side.session.settings.unusual("rtol", "atol"),
            *side.project_options(),
        ]

    def observe(
        self, side: PreparedSide, old: Observations | None, only: Collection[str] | None
    ) -> Observations:
        """The first side that it is given is the one that all are compared with, itself included."""
        seen = {}
        for typed in self.typed:
            judged, _ = self._judged(typed, side, side)
            state = _STATES.get(judged.category, "passed")
            seen[side.masked(typed)] = Observation(state, judged.lines[0], judged.log)
        return seen

    def _judged(
        self, typed: str, old: PreparedSide, new: PreparedSide
    ) -> tuple[ProgramJudgement, ProgramRuns]:
        session, program = new.session, program_of(typed)
        settings, store = session.settings.of(ScriptSettings), session.scratch / "results-of-scripts"
        store.mkdir(exist_ok=True)
        files = dependency_files(self.baseline.pair.old.declared) if self.baseline else []
        runs = partial(
            ProgramRuns, program=program, name=typed, store=store, rewritten=[file.name for file in files]
        )
        old_runs = self._old.setdefault(typed, runs(old))
        new_runs = runs(new, epoch=old_runs.epoch, keeps_files=new.label == "to")
        sides = ProgramSides(
            (old_runs, new_runs),
            Tolerance(settings.rtol, settings.atol, _version_changes(old_runs.side, new), store),
            settings.timeout,
            settings.network,
            session.secrets,
            lambda: session.secrets_read.any_was_read,
            program.path,
            self._rounds[typed],
        )
        self._rounds[typed] += 1
        return judge(sides), new_runs


def _version_changes(old: PreparedSide, new: PreparedSide) -> list[VersionChange]:
    """Return the versions that a program may print, also without a build's label, and Python's in short."""
    before, after = old.installed_versions(), new.installed_versions()
    changes = []
    for name in sorted(before.keys() & after.keys()):
        if before[name] != after[name]:
            changes.append(VersionChange(name, before[name], after[name]))
            changes.append(VersionChange(name, before[name].partition("+")[0], after[name].partition("+")[0]))
    changes.append(
        VersionChange(PYTHON, old.resolution.request.python.minor, new.resolution.request.python.minor)
    )
    return changes
