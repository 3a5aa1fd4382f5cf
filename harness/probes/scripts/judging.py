"""Runs a program on both sides until it is clear whether the upgrade changes it."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from harness.comparison.error import Error
from harness.comparison.finding import NO_ERROR
from harness.comparison.going_on.search import GoingOn, go_on
from harness.comparison.setup_gaps import withheld_by_the_gate
from harness.comparison.values.outcome import ValueComparison
from harness.comparison.values.reason_lines import ReasonLine, curves_in, locations_in, values_in
from harness.comparison.values.recording import Stop
from harness.comparison.values.root_cause import DifferenceExplainer, ExplainedBreak
from harness.comparison.values.wording import Wording, describe_agreement, describe_uncompared
from harness.core.location import Location
from harness.core.text import counted, format_size
from harness.formats.gate import Category, Curve, Rerun, ValuePair
from harness.formats.places import place_text
from harness.probes.scripts.confirming import compare_until_settled
from harness.probes.scripts.running import ProgramRun
from harness.probes.scripts.sides import NotComparable, ProgramSides, SteadyingBreaksIt, WatchingBreaksIt
from harness.probes.scripts.stopped_values import compare_around_a_new_failure, compare_up_to_the_old_failure
from harness.probes.scripts.stops import (
    describe_crash_on_both_sides,
    describe_old_failure,
    ends_by_an_exception,
    find_new_stops,
    will_go_on,
)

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
    old_log: str | None = None
    values: list[ValuePair] = field(default_factory=list)
    curves: list[Curve] = field(default_factory=list)
    # What came of going on past its first failure, and the values that differ apart from that failure.
    going_on: GoingOn | None = None
    later_values: list[list[ReasonLine]] = field(default_factory=list)
    warned_at: list[Location] = field(default_factory=list)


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
    going_on = _go_on(sides, stops)
    if going_on:
        # Each later cell that breaks is then a finding of its own.
        settled = {failure.location for failure in going_on.breaks} | going_on.followers
        stops[1:] = [stop for stop in stops[1:] if settled.isdisjoint(stop.locations[:1])]
    comparison = _compare_values(sides, stops, going_on)
    wording = sides.wording()
    explainer = DifferenceExplainer(wording, comparison, sides.program_location)
    breaks = explainer.explain_breaks(stops)
    later_values = []
    if going_on and sides.may_step:
        later_values = [found.lines for found in breaks if not _has_a_failure(found)]
        breaks = list(filter(_has_a_failure, breaks))
    outcome = _decide(sides, stops, breaks, comparison, explainer)

    locations = locations_in(outcome.reason)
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
        old.finished.log,
        values_in(outcome.reason[:MOST_REASON_LINES]),
        curves_in(outcome.reason[:MOST_REASON_LINES]),
        going_on,
        later_values,
        wording.lines_that_newly_warn(),
    )


def _go_on(sides: ProgramSides, stops: Sequence[Stop]) -> GoingOn | None:
    """Return what lies beyond the first of the stops, if that is an exception and the program may go on."""
    if not will_go_on(sides, stops):
        return None
    return go_on(
        lambda stepping: sides.step_old(stepping).steps,
        lambda stepping: sides.step_new(stepping).steps,
        stops[0].locations[:1],
        sides.edit,
        may_step=sides.may_step,
    )


def _compare_values(sides: ProgramSides, stops: Sequence[Stop], going_on: GoingOn | None) -> ValueComparison:
    if stops and not sides.explains_failures:
        return ValueComparison()
    has_stopped_as_a_whole = any(stop.cell is None for stop in stops)
    if has_stopped_as_a_whole and not ends_by_an_exception(sides, stops):
        return ValueComparison()
    if has_stopped_as_a_whole or (going_on and sides.may_step):
        return compare_around_a_new_failure(sides, stops, going_on)
    if None in sides.run_old().failures:
        return compare_up_to_the_old_failure(sides)
    return compare_until_settled(sides)


def _has_a_failure(explained: ExplainedBreak) -> bool:
    return any(line.error for line in explained.lines)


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
    breaks = DifferenceExplainer(wording, ValueComparison(), sides.program_location).explain_breaks(stops)
    reason = [line for explained in breaks for line in explained.lines]
    lines = [line.text for line in reason[:MOST_REASON_LINES]]
    locations = locations_in(reason)
    return ProgramJudgement(
        "introduced", "passed", new.state, lines, new.finished.log, locations, error=_error_of(reason)
    )


def _decide(
    sides: ProgramSides,
    stops: Sequence[Stop],
    breaks: Sequence[ExplainedBreak],
    comparison: ValueComparison,
    explainer: DifferenceExplainer,
) -> _ProgramOutcome:
    """Return the outcome by the gravest thing that the runs show."""
    old = sides.run_old()
    new = sides.run_new()
    if breaks:
        after = new.state if stops and new.state != "passed" else "differs"
        lines = [line for explained in breaks for line in explained.lines]
        if None in old.failures:
            failure = sides.describe(old.failures[None])
            lines.append(ReasonLine(f"not compared to its end, as the old side fails later: {failure}"))
        return _ProgramOutcome("introduced", "passed", after, lines)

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


def _error_of(reason: Sequence[ReasonLine]) -> Error:
    # The first failure may come after the changed value that leads to it.
    error = next(filter(None, (line.error for line in reason[:2])), Error(reason[0].text, sort="differs"))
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
