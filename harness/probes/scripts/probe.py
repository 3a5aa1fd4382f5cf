"""Compares each program that `--script` names."""

import contextlib
import itertools
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path, PurePath
from typing import Annotated, Self

from harness.comparison.comparison import Comparison
from harness.comparison.evaluation import Evaluation, Exercised, merged
from harness.comparison.finding import Finding, accepting_pattern
from harness.comparison.going_on.later_break import LookAgain, may_step_over, notes_on
from harness.comparison.observation import Observation, State
from harness.comparison.prepared_side import PreparedSide
from harness.comparison.settings import Option, Texts, Tolerances
from harness.comparison.values.tolerance import Tolerance
from harness.comparison.values.versions import version_changes
from harness.core.location import Location
from harness.formats.gate import Category, FindingRecord, Rerun
from harness.formats.kinds import Kind
from harness.probes.interface import Probe
from harness.probes.scripts.further_breaks import FurtherBreaks
from harness.probes.scripts.judging import judge_again, judge_program
from harness.probes.scripts.old_program import as_the_old_side_names_it, with_the_program
from harness.probes.scripts.program import read_program
from harness.probes.scripts.running import ProgramRuns
from harness.probes.scripts.sides import NotComparable, ProgramSides
from harness.probes.scripts.together import run_at_once
from harness.sides.side import Side
from harness.sides.source_tree import SourceTree
from harness.sides.tool_copy import dependency_files

SCRIPT = Kind(
    "script",
    "script",
    cost=70,
    rank=50,
    separators=(" ",),
    reason_is_an_account=True,
    merges_in_reports=False,
    unchanged_as="reasons",
)
# On the workbench: the finding of each program whose failure was stepped over, with a way to look for it.
_FIRST_FAILURES = "the first failures"
KEPT_RUN = "The first run of {name} on the old side is kept from the last gate. --fresh runs it again."
_STATES: dict[Category, State] = {"introduced": "failed", "unknown": "error"}


class ScriptSettings(Tolerances):
    script: Annotated[
        Texts,
        Option('"PATH [ARGUMENTS]"', "A .py file, a notebook or -m MODULE, whose values are compared."),
    ] = []

    def validate_together(self, here: Path) -> None:
        super().validate_together(here)
        for typed in self.script:
            read_program(typed, SourceTree(here))


@dataclass(frozen=True)
class Scripts(Probe):
    """Watches the `programs`, which are as they were typed, on both sides."""

    programs: Sequence[str]
    kind = SCRIPT
    subject = "your scripts"
    settings_class = ScriptSettings

    @classmethod
    def for_gate(cls, comparison: Comparison) -> Self | None:
        programs = comparison.session.settings.of(ScriptSettings).script
        return cls(list(dict.fromkeys(programs))) if programs else None

    def compare(self, comparison: Comparison) -> Evaluation:
        old_side = comparison.prepared(comparison.old)
        new_side = comparison.prepared(comparison.new)
        evaluations = [Evaluation(notes=[*old_side.notes, *new_side.notes])]
        for typed in self.programs:
            if comparison.wants(new_side.masked(typed)):
                evaluations.append(_compare_program(comparison, typed))
        return merged(evaluations)

    def recheck(self, comparison: Comparison, earlier: Sequence[FindingRecord]) -> Evaluation:
        masked = comparison.session.secrets.masked
        reruns = {record.name: record.rerun for record in earlier}
        blocked = [typed for typed in self.programs if masked(typed) in reruns]
        return merged(_compare_program(comparison, typed, reruns[masked(typed)]) for typed in blocked)


def _compare_program(comparison: Comparison, typed: str, earlier: Rerun | None = None) -> Evaluation:
    firsts: dict[str, tuple[Finding, LookAgain]] = comparison.workbench.once(_FIRST_FAILURES, dict)
    if comparison.only is not None and typed in firsts:
        # Each of its breaks may be another package's, so a search asks about the first alone, in one run.
        first, look_again = firsts[typed]
        return Evaluation([replace(first, category=look_again(comparison.new))])
    sides, old_runs, new_runs = _sides_of(comparison, typed)
    if old_runs.keeps_first_run:
        _check_the_kept_run(sides, old_runs)
    judgement = judge_again(sides, earlier) if earlier else judge_program(sides)
    side = new_runs.side
    name = side.masked(typed)
    is_a_plain_script = Path(name).suffix == ".py" and (side.layout.here / name).is_file()
    finding = Finding(
        SCRIPT,
        name,
        judgement.category,
        judgement.before,
        judgement.after,
        reason="\n".join(judgement.lines),
        error=judgement.error,
        locations=judgement.locations,
        log=judgement.log,
        old_log=judgement.old_log,
        values=judgement.values,
        curves=judgement.curves,
        warned_at=judgement.warned_at,
        rerun=judgement.rerun,
        bisection=[
            f"--script={typed}",
            *side.session.settings.unusual("rtol", "atol"),
            *side.project_options(),
        ],
        script=name if is_a_plain_script else None,
    )
    fails_as_before = (judgement.category, judgement.before, judgement.after) == (
        "unknown",
        "failed",
        "failed",
    )
    if comparison.only is not None and fails_as_before:
        # A search asks whether the break is gone, and what is left is the old side's own failure.
        finding = replace(finding, category="remaining")
    notes = []
    if old_runs.has_a_kept_run:
        notes.append(KEPT_RUN.format(name=name))
    if judgement.left_out:
        notes.append(f"Not watched in {name}: {'; '.join(dict.fromkeys(judgement.left_out))}")
    observation = Observation(_STATES.get(judgement.category, "passed"), judgement.lines[0], judgement.log)
    exercised = Exercised(lines=frozenset(new_runs.lines_run))
    later_breaks = []
    seen_classes = []
    if judgement.going_on:
        seen_classes = judgement.going_on.classes_on_unpassed_lines()
        sides_with = partial(_sides_with, comparison, typed)
        further = FurtherBreaks(judgement.going_on, sides_with, comparison.old, comparison.new)
        later_breaks = further.later_breaks(judgement.later_values, sides.wording())
        notes += notes_on(judgement.going_on, name)
        # A trial of an edit has to compare the values too, as the edit may change them on any packages.
        if (later_breaks or not comparison.edit) and (at_the_first := further.look_again_at_the_first()):
            firsts[typed] = (finding, at_the_first)
    return Evaluation(
        [finding],
        notes=notes,
        exercised=exercised,
        observed={name: observation},
        later_breaks=later_breaks,
        seen_classes=seen_classes,
    )


def _check_the_kept_run(sides: ProgramSides, old_runs: ProgramRuns) -> None:
    """Run the old side after all, unless the new one fails. So no program passes by a kept run.

    A failure is confirmed by a further run of the old side in any case.
    """
    with contextlib.suppress(NotComparable):
        old = sides.run_old()
        if old_runs.has_a_kept_run and (old.failures or not sides.run_new().failures):
            old_runs.replace_the_kept_run()


def _sides_with(comparison: Comparison, typed: str, side: Side) -> ProgramSides:
    """Return the program on the old side and on another new one, whose runs are kept for a search."""
    searching = replace(comparison, new=side, only=(), keeps_written_files=False)
    return comparison.workbench.once((ProgramSides, typed, side.key), lambda: _sides_of(searching, typed)[0])


def _sides_of(comparison: Comparison, typed: str) -> tuple[ProgramSides, ProgramRuns, ProgramRuns]:
    """Return a program on both sides, with its runs on each. The old side keeps its own."""
    session = comparison.session
    settings = session.settings.of(ScriptSettings)
    store = session.scratch / "results-of-scripts"
    store.mkdir(exist_ok=True)
    rewritten_files = [file.name for file in dependency_files(comparison.old.declared)]
    old_side = comparison.prepared(comparison.old)
    new_side = replace(comparison.prepared(comparison.new), traced=comparison.statements_to_trace())

    edit = comparison.edit

    def runs_on(side: PreparedSide, as_named: str) -> ProgramRuns:
        side = with_the_program(side, as_named)
        program = read_program(as_named, side.layout.tree)
        return ProgramRuns(side, program, typed, store, rewritten_files=rewritten_files)

    old_command = old_side.results.get(("command", typed), lambda: as_the_old_side_names_it(typed, edit))
    old_runs: ProgramRuns = old_side.results.get(
        (ProgramRuns, typed),
        lambda: replace(runs_on(old_side, old_command), keeps_first_run=comparison.names_later_breaks),
    )
    new_runs = runs_on(new_side, typed if edit else old_command)
    new_runs = replace(new_runs, epoch=old_runs.epoch, keeps_files=comparison.keeps_written_files)
    if edit and old_runs.side is not old_side:
        edit = replace(edit, old_tree=old_runs.side.layout.tree)
    comparison_counter = old_side.results.get(("rounds", typed), itertools.count)
    is_accepted = accepting_pattern(SCRIPT, new_side.masked(typed), settings.accept) is not None
    sides = ProgramSides(
        old_runner=old_runs,
        new_runner=new_runs,
        tolerance=Tolerance(settings.rtol, settings.atol, store, version_changes(old_side, new_side)),
        timeout=settings.timeout,
        has_network=settings.network,
        secrets=session.secrets,
        has_read_a_secret=lambda: session.secrets_read.any_was_read,
        program_location=Location(PurePath(new_runs.program.path)),
        edit=edit,
        earlier_comparisons=next(comparison_counter),
        goes_on=comparison.names_later_breaks and not is_accepted,
        may_step=may_step_over(session),
        explains_failures=comparison.names_later_breaks,
        run_ahead=partial(run_at_once, old_runs, new_runs),
    )
    return sides, old_runs, new_runs
