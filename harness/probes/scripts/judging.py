"""Runs a program on both sides until it is clear whether the upgrade changes it."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from harness.comparison.error import Error
from harness.comparison.finding import NO_ERROR
from harness.comparison.setup_gaps import withheld_by_the_gate
from harness.comparison.values.differences import ValueComparison
from harness.comparison.values.recording import Stop
from harness.comparison.values.root_cause import DifferenceExplainer, ReasonLine
from harness.comparison.values.wording import Wording, describe_agreement, describe_uncompared
from harness.core.location import Location
from harness.core.text import counted, format_size
from harness.formats.gate import Category, Rerun
from harness.formats.places import place_text
from harness.probes.scripts.confirming import compare_until_settled
from harness.probes.scripts.running import ProgramRun
from harness.probes.scripts.sides import NotComparable, ProgramSides, SteadyingBreaksIt, WatchingBreaksIt
from harness.probes.scripts.stops import describe_crash_on_both_sides, describe_old_failure, find_new_stops

MOST_REASON_LINES = 12
NO_RESULT_PAIRS = (
    "none of the old code's results could be found in the new code, so nothing shows that they agree"
)
# Twice the time or the memory counts only if it is also this much more.
SPARE_SECONDS = 1
SPARE_MEMORY = 100 * 2**20


@dataclass
class ProgramJudgement:
    """The verdict on one program. `before` and `after` are its states on the two sides."""

    category: Category
    before: str
    after: str
    # The lines of its reason.
    lines: list[str]
    log: str
    # The team's code that the reason is about, at most once for each line.
    locations: list[Location] = field(default_factory=list)
    # What could not be watched, in words.
    left_out: list[str] = field(default_factory=list)
    error: Error = NO_ERROR
    rerun: Rerun = field(default_factory=Rerun)


class _ProgramOutcome(NamedTuple):
    category: Category
    before: str
    after: str
    reason: list[ReasonLine]


def judge_program(sides: ProgramSides) -> ProgramJudgement:
    """Return the verdict on a program. If a way of watching it breaks it, start again without that."""
    try:
        return _judge(sides)
    except WatchingBreaksIt:
        judgement = judge_program(replace(sides, watches_functions=False))
        judgement.left_out.append("the values inside its functions, since it fails when they are watched")
        return judgement
    except SteadyingBreaksIt:
        return judge_program(replace(sides, has_steady_gauges=False))
    except NotComparable as doubt:
        return ProgramJudgement("unknown", doubt.before, doubt.after, [doubt.reason], doubt.log)


def _judge(sides: ProgramSides) -> ProgramJudgement:
    stops = find_new_stops(sides)
    old = sides.run_old()
    new = sides.run_new()
    # For a script that stops, that says it all. A notebook goes on, and may have other breaks.
    has_stopped_as_a_whole = any(stop.cell is None for stop in stops)
    comparison = ValueComparison() if has_stopped_as_a_whole else compare_until_settled(sides)
    wording = Wording(old.recording, new.recording, sides.secrets, sides.has_read_a_secret)
    outcome = _decide(sides, stops, comparison, wording)

    locations = _locations_of(outcome.reason)
    lines = [line.text for line in outcome.reason[:MOST_REASON_LINES]]
    if len(outcome.reason) > MOST_REASON_LINES:
        lines.append(f"{len(outcome.reason) - MOST_REASON_LINES} more")
    lines += wording.describe_warnings_elsewhere(locations)
    explaining_run = old if old.failures and outcome.category == "unknown" else new
    return ProgramJudgement(
        outcome.category,
        outcome.before,
        outcome.after,
        lines,
        explaining_run.finished.log,
        locations,
        list(new.recording.left_out),
        _error_of(outcome.reason),
        Rerun(
            needs_old_side=outcome.after == "differs" or bool(old.failures) or old.timed_out,
            # A short secret could be found by trying which text has its digest.
            values=[] if sides.has_read_a_secret() else list(comparison.digests),
        ),
    )


def judge_again(sides: ProgramSides, earlier: Rerun) -> ProgramJudgement:
    """Return the verdict on a program that blocked before, with the fewest runs that show it still does."""
    if earlier.needs_old_side:
        return judge_program(replace(sides, confirmed_digests=earlier.values))
    try:
        new = sides.run_new(as_written=True)
    except NotComparable as doubt:
        return ProgramJudgement("unknown", doubt.before, doubt.after, [doubt.reason], doubt.log)
    stops = list(new.failures.values())
    if new.timed_out:
        stops.append(new.stop_at_last_statement(f"it still runs after {sides.timeout:g} s"))
    if not stops or withheld_by_the_gate(stops[0].message, has_network=sides.has_network):
        return ProgramJudgement("unknown", "passed", new.state, ["it was not compared"], new.finished.log)
    wording = Wording(new.recording, new.recording, sides.secrets, sides.has_read_a_secret)
    reason = DifferenceExplainer(wording, ValueComparison(), sides.program_location).explain_breaks(stops)
    lines = [line.text for line in reason[:MOST_REASON_LINES]]
    locations = _locations_of(reason)
    return ProgramJudgement(
        "introduced", "passed", new.state, lines, new.finished.log, locations, error=_error_of(reason)
    )


def _decide(
    sides: ProgramSides, stops: Sequence[Stop], comparison: ValueComparison, wording: Wording
) -> _ProgramOutcome:
    """Return the outcome by the gravest thing that the runs show."""
    old = sides.run_old()
    new = sides.run_new()
    explainer = DifferenceExplainer(wording, comparison, sides.program_location)
    breaks = explainer.explain_breaks(stops)
    if breaks:
        after = new.state if stops and new.state != "passed" else "differs"
        return _ProgramOutcome("introduced", "passed", after, breaks)

    obstacle = _describe_obstacle(sides, comparison)
    if obstacle:
        return _ProgramOutcome("unknown", old.state, new.state, [ReasonLine(obstacle)])
    doubts = explainer.explain_doubts()
    if doubts:
        return _ProgramOutcome("unknown", "passed", "differs", doubts)

    uncompared = [
        ReasonLine(sides.secrets.masked(text)) for text in describe_uncompared(comparison.uncompared)
    ]
    if comparison.pairs_no_result:
        return _ProgramOutcome("unknown", "passed", "passed", [ReasonLine(NO_RESULT_PAIRS), *uncompared])

    changes = [ReasonLine(text) for text in _describe_higher_costs(sides)]
    changes += explainer.explain_changes()
    category: Category = "changed" if changes else "unchanged"
    return _ProgramOutcome(
        category, "passed", "passed", [ReasonLine(describe_agreement(comparison)), *uncompared, *changes]
    )


def _locations_of(reason: Sequence[ReasonLine]) -> list[Location]:
    """Return the first location that the reason has on each line of code."""
    by_line: dict[Location, Location] = {}
    for line in reason:
        for location in filter(None, [line.location, *line.further_locations]):
            by_line.setdefault(location.whole_line(), location)
    return list(by_line.values())


def _error_of(reason: Sequence[ReasonLine]) -> Error:
    error = reason[0].error
    if error is None:
        error = Error(reason[0].text, sort="differs")
    # A known bug may be the error of a later cell.
    printed = "\n".join(line.error.printed for line in reason if line.error)
    return replace(error, printed=printed)


def _describe_obstacle(sides: ProgramSides, comparison: ValueComparison) -> str | None:
    """Return what kept a part of the program from being compared, or None if nothing did."""
    old = sides.run_old()
    new = sides.run_new()
    if old.failures:
        return describe_old_failure(sides)
    if old.state == "passed" and new.state == "passed":
        return describe_crash_on_both_sides(sides)
    return (
        f"stopped after {sides.timeout:g} s: the old side {_describe_ending(sides, old)}, and the new side "
        f"{_describe_ending(sides, new)}. Nothing differs among the "
        f"{counted(comparison.value_count, 'value')} up to there. Raise --timeout, or give it less to do"
    )


def _describe_ending(sides: ProgramSides, run: ProgramRun) -> str:
    if run.failures:
        return f"failed ({sides.describe(run.first_failure)})"
    if not run.timed_out:
        return "ended"
    location = run.recording.last_location()
    if location is None:
        return "got to no line of yours"
    return f"got to {place_text(location)}"


def _describe_higher_costs(sides: ProgramSides) -> list[str]:
    """Return a line each for the time and the memory, if the new side needs much more in two runs."""
    in_first_runs = _higher_costs(sides.run_old(), sides.run_new())
    if not in_first_runs:
        return []
    # The first run of a side may fill a cache, and that of the new side is traced.
    in_second_runs = _higher_costs(sides.run_old(shift=1), sides.run_new(shift=1))
    return [text for resource, text in in_second_runs.items() if resource in in_first_runs]


def _higher_costs(old: ProgramRun, new: ProgramRun) -> dict[str, str]:
    """Return each resource of which the new run needed much more, with the words that say so."""
    costs = {}
    if new.seconds > max(2 * old.seconds, old.seconds + SPARE_SECONDS):
        costs["time"] = f"it took {old.seconds:.1f} s, and now takes {new.seconds:.1f} s"
    old_memory = old.finished.ending.peak_memory
    new_memory = new.finished.ending.peak_memory
    if new_memory > max(2 * old_memory, old_memory + SPARE_MEMORY):
        costs["memory"] = f"it held {format_size(old_memory)}, and now holds {format_size(new_memory)}"
    return costs
