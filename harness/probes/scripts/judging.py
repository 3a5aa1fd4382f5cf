"""Runs a program on both sides until it is clear whether the upgrade changes it."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from itertools import count

from harness.comparison.error import Error
from harness.comparison.finding import NO_ERROR
from harness.core.text import counted, format_size
from harness.formats.gate import Category
from harness.probes.scripts.differences import CUT, Comparison, compare
from harness.probes.scripts.root_cause import Line, Teller
from harness.probes.scripts.running import SLOW_SHIFT, Run
from harness.probes.scripts.sides import (
    NEW,
    OLD,
    NotComparable,
    ProgramSides,
    SteadyingBreaksIt,
    WatchingBreaksIt,
)
from harness.probes.scripts.stops import crash_on_both_sides, new_stops, old_failure
from harness.probes.scripts.wording import Wording, agreement

MOST_LINES, MOST_LOST_RUNS = 12, 3
# Twice the time or the memory counts only beyond these.
SPARE_SECONDS, SPARE_MEMORY = 1, 100 * 2**20


@dataclass
class ProgramJudgement:
    """`lines` make its reason, and `left_out` is what could not be watched."""

    category: Category
    before: str
    after: str
    lines: list[str]
    log: str
    places: list[str] = field(default_factory=list)
    left_out: list[str] = field(default_factory=list)
    error: Error = NO_ERROR


def judge(sides: ProgramSides) -> ProgramJudgement:
    try:
        return _judgement(sides)
    except WatchingBreaksIt:
        found = judge(replace(sides, inside_functions=False))
        found.left_out.append("the values inside its functions, since it fails when they are watched")
        return found
    except SteadyingBreaksIt:
        return judge(replace(sides, steady=False))
    except NotComparable as doubt:
        return ProgramJudgement("unknown", doubt.before, doubt.after, [doubt.reason], doubt.log)


def _judgement(sides: ProgramSides) -> ProgramJudgement:
    stops, old, new = new_stops(sides), sides.run(OLD), sides.run(NEW)
    words = Wording(old.recording, new.recording, sides.secrets, sides.has_read_a_secret)
    # A script that stops is told by that. A notebook goes on, and may have other breaks.
    comparison = Comparison() if any(one.cell is None for one in stops) else _confirmed(sides)
    teller = Teller(words, comparison, sides.program)
    told, before, after = teller.breaks(stops), old.state, new.state
    category: Category = "introduced"
    if told:
        before, after = "passed", after if stops and after != "passed" else "differs"
    elif (before, after) != ("passed", "passed"):
        category, told = (
            "unknown",
            [Line("", old_failure(sides) if old.failures else _how_far(sides, comparison))],
        )
    elif crash := crash_on_both_sides(sides):
        category, told = "unknown", [Line("", crash)]
    elif doubts := teller.doubts():
        category, after, told = "unknown", "differs", doubts
    else:
        told = [*(Line("", one) for one in _costs(sides)), *teller.changes()]
        category = "changed" if told else "unchanged"
        told.insert(0, Line("", agreement(comparison)))
    places = list(dict.fromkeys(one.place for one in told if one.place))
    more = [f"{len(told) - MOST_LINES} more"] if told[MOST_LINES:] else []
    lines = [*(one.text for one in told[:MOST_LINES]), *more, *words.other_warnings(places)]
    log = (old if old.failures and category == "unknown" else new).done.log
    # A known bug may be the error of a later cell.
    printed = "\n".join(line.error.printed for line in told if line.error)
    error = replace(told[0].error or Error(told[0].text, sort="differs"), printed=printed)
    return ProgramJudgement(category, before, after, lines, log, places, list(new.recording.left_out), error)


def _confirmed(sides: ProgramSides) -> Comparison:
    """Compare the sides, with as many further runs as their differences need.

    Each further run has other seeds. The old side goes first, since it alone often settles it.
    """
    runs, shifts, lost = ([sides.run(OLD)], [sides.run(NEW)]), (count(1), count(1)), 0
    whole = all(some[0].state == "passed" for some in runs)
    skipped = 0
    while True:
        old, new = ([run.recording for run in some[skipped:]] for some in runs)
        needs = 1
        if new:
            found = compare(old, new, sides.tolerance, whole)
            needs = _runs_needed(found, is_cut=old[0].is_cut or new[0].is_cut)
            if len(new) >= needs and (not found.differences or len(runs[OLD]) > 1):
                return found
        side = NEW if len(old) > len(new) else OLD
        shift = next(shifts[side])
        run = sides.run(side, shift)
        if _ends_like(run, runs[side][0]):
            runs[side].append(run)
            if needs and not skipped and len(runs[side]) == 2 and side == OLD and run.recording.reads_a_gauge:
                # The first runs had the real clock, which would blur every value that is made from it.
                skipped = 1
        elif not needs:
            return replace(found, differences=[])
        elif (
            sides.steady
            and shift != SLOW_SHIFT
            and _ends_like(replace(sides, steady=False).run(side, shift), runs[side][0])
        ):
            raise SteadyingBreaksIt
        elif (lost := lost + 1) > MOST_LOST_RUNS:
            how = sides.first_of(run.failures) if run.failures else "it was stopped at --timeout"
            reason = (
                f"its values differ, and the runs with other seeds that would confirm it do not end ({how})"
            )
            raise NotComparable(runs[OLD][0].state, "differs", reason, run)


def _runs_needed(found: Comparison, is_cut: bool) -> int:
    """Return how many runs of each side settle a difference that blocks, or else one that leaves a doubt."""
    blocking = [difference.needs for difference in found.differences if difference.blocks]
    doubtful = [difference.needs for difference in found.differences if difference.is_in_a_result]
    needs = min(blocking or doubtful, default=0)
    return max(needs, CUT) if blocking and is_cut else needs


def _ends_like(run: Run, first: Run) -> bool:
    """Return whether a run is of use, which it is not if it ends otherwise than its side's first."""
    same_crashes = run.recording.crashes.keys() <= first.recording.crashes.keys()
    return run.failures.keys() == first.failures.keys() and run.timed_out <= first.timed_out and same_crashes


def _costs(sides: ProgramSides) -> list[str]:
    """The first run of a side may fill a cache, and that of the new side is traced."""

    def beyond(shift: int) -> Sequence[str]:
        old, new = (sides.run(side, shift).done.ending for side in (OLD, NEW))
        time = f"it took {old.seconds:.1f} s, and now takes {new.seconds:.1f} s"
        memory = f"it held {format_size(old.peak_memory)}, and now holds {format_size(new.peak_memory)}"
        return [
            time * (new.seconds > max(2 * old.seconds, old.seconds + SPARE_SECONDS)),
            memory * (new.peak_memory > max(2 * old.peak_memory, old.peak_memory + SPARE_MEMORY)),
        ]

    first = beyond(0)
    return [again for one, again in zip(first, beyond(1), strict=True) if one and again] if any(first) else []


def _how_far(sides: ProgramSides, comparison: Comparison) -> str:
    def end(run: Run) -> str:
        if run.failures:
            return f"failed ({sides.first_of(run.failures)})"
        return f"got to {run.recording.last_place() or 'no line of yours'}" if run.timed_out else "ended"

    return (
        f"stopped after {sides.timeout:g} s: the old side {end(sides.run(OLD))}, and the new side "
        f"{end(sides.run(NEW))}. Nothing differs among the {counted(comparison.values, 'value')} "
        "up to there. Raise --timeout, or give it less to do"
    )
