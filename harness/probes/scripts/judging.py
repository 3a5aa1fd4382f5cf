"""Runs a program on both sides until it is clear whether the upgrade changes it."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from itertools import count

from harness.core.text import counted, gigabytes
from harness.formats.gate import Category
from harness.probes.scripts.differences import CUT, Comparison, compare
from harness.probes.scripts.running import Run
from harness.probes.scripts.sides import NEW, OLD, NoAnswer, Sides, WatchingBreaksIt
from harness.probes.scripts.stops import new_stops, old_failure
from harness.probes.scripts.telling import Line, Teller
from harness.probes.scripts.wording import Wording, agreement

MOST_LINES, MOST_LOST_RUNS = 12, 3
# Twice the time or the memory counts only beyond these.
SPARE_SECONDS, SPARE_MEMORY = 1, 100 * 2**20


@dataclass
class Judgement:
    """`lines` make its reason, and `left_out` is what could not be watched."""

    category: Category
    before: str
    after: str
    lines: list[str]
    log: str
    places: list[str] = field(default_factory=list)
    left_out: list[str] = field(default_factory=list)


def judge(sides: Sides) -> Judgement:
    try:
        return _judgement(sides)
    except WatchingBreaksIt:
        found = judge(replace(sides, inside_functions=False))
        found.left_out.append("the values inside its functions, since it fails when they are watched")
        return found
    except NoAnswer as doubt:
        return Judgement("unknown", doubt.before, doubt.after, [doubt.reason], doubt.log)


def _judgement(sides: Sides) -> Judgement:
    stops, old, new = new_stops(sides), sides.run(OLD), sides.run(NEW)
    words = Wording(old.recording, new.recording, sides.masked)
    # A script that stops is told by that. A notebook goes on, and may have other breaks.
    comparison = Comparison() if any(one.cell is None for one in stops) else _confirmed(sides)
    teller = Teller(words, comparison, sides.program)
    told, before, after = teller.breaks(stops), old.state, new.state
    category: Category = "introduced"
    if told:
        before, after = "passed", after if stops else "differs"
    elif (before, after) != ("passed", "passed"):
        category, told = (
            "unknown",
            [Line("", old_failure(sides) if old.failures else _how_far(sides, comparison))],
        )
    else:
        told = [*(Line("", one) for one in _costs(sides)), *teller.changes()]
        category = "changed" if told else "unchanged"
        told.insert(0, Line("", agreement(comparison)))
    places = list(dict.fromkeys(one.place for one in told if one.place))
    more = [f"{len(told) - MOST_LINES} more"] if told[MOST_LINES:] else []
    lines = [*(one.text for one in told[:MOST_LINES]), *more, *words.other_warnings(places)]
    log = (old if old.failures and category == "unknown" else new).done.log
    return Judgement(category, before, after, lines, log, places, list(new.recording.left_out))


def _confirmed(sides: Sides) -> Comparison:
    """Each further run has other seeds. The old side goes first, since it alone often settles it.

    A run that ends otherwise than its side's first is of no use.
    """
    runs, shifts, lost = ([sides.run(OLD)], [sides.run(NEW)]), (count(1), count(1)), 0
    whole = all(some[0].state == "passed" for some in runs)
    while True:
        old, new = ([one.recording for one in some] for some in runs)
        found = compare(old, new, sides.tolerance, whole)
        needs = min((one.needs for one in found.differences if one.blocks), default=0)
        needs = max(needs, CUT) if needs and (old[0].is_cut or new[0].is_cut) else needs
        if len(new) >= needs and (not found.differences or len(old) > 1):
            return found
        side = NEW if len(old) > len(new) else OLD
        first, run = runs[side][0], sides.run(side, next(shifts[side]))
        if run.failures.keys() == first.failures.keys() and run.timed_out <= first.timed_out:
            runs[side].append(run)
        elif not needs:
            return replace(found, differences=[])
        elif (lost := lost + 1) > MOST_LOST_RUNS:
            how = sides.first_of(run.failures) if run.failures else "it was stopped at --timeout"
            reason = (
                f"its values differ, and the runs with other seeds that would confirm it do not end ({how})"
            )
            raise NoAnswer(runs[OLD][0].state, "differs", reason, run)


def _costs(sides: Sides) -> list[str]:
    """The first run of a side may fill a cache, and that of the new side is traced."""

    def beyond(shift: int) -> Sequence[str]:
        old, new = (sides.run(side, shift).done.ending for side in (OLD, NEW))
        time = f"it took {old.seconds:.1f} s, and now takes {new.seconds:.1f} s"
        memory = f"it held {gigabytes(old.peak_memory)}, and now holds {gigabytes(new.peak_memory)}"
        return [
            time * (new.seconds > max(2 * old.seconds, old.seconds + SPARE_SECONDS)),
            memory * (new.peak_memory > max(2 * old.peak_memory, old.peak_memory + SPARE_MEMORY)),
        ]

    first = beyond(0)
    return [again for one, again in zip(first, beyond(1), strict=True) if one and again] if any(first) else []


def _how_far(sides: Sides, comparison: Comparison) -> str:
    def end(run: Run) -> str:
        if run.failures:
            return f"failed ({sides.first_of(run.failures)})"
        return f"got to {run.recording.last_place() or 'no line of yours'}" if run.timed_out else "ended"

    return (
        f"stopped after {sides.timeout:g} s: the old side {end(sides.run(OLD))}, and the new side "
        f"{end(sides.run(NEW))}. Nothing differs among the {counted(comparison.values, 'value')} "
        "up to there. Raise --timeout, or give it less to do"
    )
