"""Finds out whether a program raises, exits, crashes or hangs on the new side alone."""

from collections.abc import Sequence

from harness.comparison.going_on.statement_pairs import StatementPairs
from harness.comparison.going_on.stepping import SAVING, Stepping
from harness.comparison.reruns import Flaky, flakiness
from harness.comparison.setup_gaps import missing, withheld_by_the_gate
from harness.comparison.values.recording import CrashKey, Stop
from harness.probes.scripts.running import ProgramRun
from harness.probes.scripts.sides import NotComparable, ProgramSides, WatchingBreaksIt

# A check of a random result fails now and then, and so is run again more often.
RERUNS_OF_A_CHECK = 3
_ERRORS_OF_A_CHECK = ("Assert", "SystemExit")


def find_new_stops(sides: ProgramSides) -> list[Stop]:
    """Return the stops that only the new side has, once reruns of both sides have confirmed them.

    Raises NotComparable or WatchingBreaksIt.
    """
    _check_old_side(sides)
    old = sides.run_old()
    new = sides.run_new()
    failures = [stop for stop in new.failures.values() if _is_new(sides, stop)]
    if failures and (not old.timed_out or _failed_where_the_old_side_ran(old, new, sides.timeout)):
        _confirm_failures(sides, failures)
        return [*failures, *_find_new_hang(sides)]
    return _find_new_hang(sides) or _find_new_crashes(sides)


def describe_crash_on_both_sides(sides: ProgramSides) -> str | None:
    """Return why there is no answer, if a thread or a process dies of an exception on the old side too."""
    for key, crash in sides.run_old().recording.crashes.items():
        if crash.is_fatal and key in sides.run_new().recording.crashes:
            failure = sides.describe(crash.as_stop())
            return f"a thread or a process of it fails on both sides, so its work was not compared: {failure}"
    return None


def describe_old_failure(sides: ProgramSides) -> str:
    """Return the first failure of the old side in words, with its remedy if one is known."""
    failure = sides.describe(sides.run_old().first_failure)
    remedy = withheld_by_the_gate(failure, has_network=sides.has_network)
    if not remedy:
        remedy = missing(failure, (), has_network=sides.has_network)
    if remedy:
        return f"on the old side: {failure} ({remedy})"
    return f"on the old side: {failure}"


def will_go_on(sides: ProgramSides, stops: Sequence[Stop]) -> bool:
    """Return whether the program is looked into past the first of these stops, which takes an exception."""
    if not sides.goes_on or not ends_by_an_exception(sides, stops):
        return False
    return bool(stops[0].locations) and not stops[0].message.startswith("SystemExit")


def ends_by_an_exception(sides: ProgramSides, stops: Sequence[Stop]) -> bool:
    """Return false for a worker that dies, and where each further run would take all of the time limit."""
    if not stops or sides.run_old().timed_out or sides.run_new().timed_out:
        return False
    return stops[0] in sides.run_new().recording.stops


def _has_passed(run: ProgramRun) -> bool:
    return run.state == "passed" and not run.finished.error


def _check_old_side(sides: ProgramSides) -> None:
    """Raise if the old side fails only at times, or only when it is watched."""
    old = sides.run_old()
    failed_cells = set(old.failures)
    if not failed_cells:
        return
    if not failed_cells.issubset(sides.run_old(as_written=True).failures):
        if failed_cells.issubset(sides.run_old(attempt=1).failures):
            raise WatchingBreaksIt
        failure = sides.describe(old.first_failure)
        reason = f"flaky: on the old side it failed, and passed its rerun ({failure})"
        raise NotComparable("failed", "unrun", reason, old)


def _is_new(sides: ProgramSides, stop: Stop) -> bool:
    """Return whether the old side got past the place of this failure of the new side."""
    old = sides.run_old()
    if old.failures.keys().isdisjoint([stop.cell, None]):
        return True
    old_failures = [(other.locations, other.message) for other in old.failures.values()]
    if not stop.locations or (stop.locations, stop.message) in old_failures:
        return False
    # In a loop, the line may have passed in a round before the one in which it fails.
    old_steps = sides.step_old(SAVING).steps
    new_steps = sides.step_new(Stepping()).steps
    old_of = StatementPairs(old_steps.began, sides.edit).old_of
    failing = [
        statement for statement in new_steps.statements_on(stop.locations[0]) if statement in new_steps.raised
    ]
    return bool(failing) and all(
        statement in old_of and old_steps.has_got_through(old_of[statement], max(new_steps.raised[statement]))
        for statement in failing
    )


def _failed_where_the_old_side_ran(old: ProgramRun, new: ProgramRun, timeout: float) -> bool:
    """Return whether the old side got past the new side's first failure before it timed out."""
    reached_by_old = old.recording.reached_sites
    reached_by_new = set(new.recording.reached_sites[: new.first_failure.reached_count])
    if not reached_by_old or not reached_by_new.issubset(reached_by_old):
        return False
    if reached_by_old[-1] not in reached_by_new:
        return True
    # In the statement where the old side was stopped, it must have been at work for much longer.
    return new.seconds < timeout / 2


def _confirm_failures(sides: ProgramSides, failures: list[Stop]) -> None:
    """Rerun both sides, and raise unless the failures stand."""
    old = sides.run_old()
    failed_cells = {stop.cell for stop in failures}

    def old_stepping(rerun: int) -> Stepping | None:
        # Going on needs that run anyway, so it serves as the old side's first rerun.
        return SAVING if rerun == 1 and will_go_on(sides, failures) else None

    def new_fails_again(rerun: int) -> bool:
        sides.start_both_reruns(rerun, old_stepping(rerun))
        if failed_cells.issubset(sides.run_new(attempt=rerun, as_written=True).failures):
            return True
        if sides.watches_functions and failed_cells.issubset(sides.run_new(attempt=rerun).failures):
            raise WatchingBreaksIt
        return False

    def old_passes_again(rerun: int) -> bool:
        if old.timed_out:
            return True
        stepping = old_stepping(rerun)
        if stepping and _has_passed(sides.step_old(stepping)):
            return True
        again = sides.run_old(attempt=rerun, as_written=True).failures
        # Where it fails too, but later, it has to fail at the same line as before.
        return all(
            cell in old.failures and again[cell].locations == old.failures[cell].locations
            for cell in failed_cells.intersection(again)
        )

    _refuse_if_withheld(sides, failures[0])
    reruns = 1
    is_a_check = any(stop.message.startswith(_ERRORS_OF_A_CHECK) for stop in failures)
    if is_a_check and sides.run_new().recording.may_depend_on_chance:
        reruns = RERUNS_OF_A_CHECK
    flaky = flakiness(new_fails_again, old_passes_again, reruns)
    if flaky:
        raise _no_answer(sides, flaky, failures[0])


def _find_new_hang(sides: ProgramSides) -> list[Stop]:
    """Return a stop if the new side reaches the time limit, of which the old side needs under half."""
    old = sides.run_old()
    new = sides.run_new()
    half_the_limit = sides.timeout / 2
    if not new.timed_out or old.seconds >= half_the_limit or None in old.failures:
        return []
    flaky = flakiness(
        new_fails_again=lambda rerun: sides.run_new(attempt=rerun, as_written=True).timed_out,
        old_passes_again=lambda rerun: sides.run_old(attempt=rerun, as_written=True).seconds < half_the_limit,
    )
    if flaky is Flaky.ON_THE_NEW_SIDE and sides.watches_functions:
        raise WatchingBreaksIt
    if flaky:
        return []
    message = f"it still runs after {sides.timeout:g} s; the old side ended in {old.seconds:.1f} s"
    return [new.stop_at_last_statement(message)]


def _find_new_crashes(sides: ProgramSides) -> list[Stop]:
    """Return the threads, processes and tasks that fail on the new side alone, and do so again."""
    old = sides.run_old()
    new_crashes = sides.run_new().recording.crashes
    crashes = {key: crash for key, crash in new_crashes.items() if key not in old.recording.crashes}
    if not crashes or old.timed_out or None in old.failures:
        return []
    # An exception tells more than the exit code that follows from it.
    stops = [crash.as_stop() for crash in crashes.values() if crash.is_fatal]
    if not stops:
        first_crash = next(iter(crashes.values()))
        stops = [first_crash.as_stop()]

    _refuse_if_withheld(sides, stops[0])
    flaky = _flakiness_of_crashes(sides, set(crashes))
    if flaky:
        raise _no_answer(sides, flaky, stops[0])
    return stops


def _flakiness_of_crashes(sides: ProgramSides, keys: set[CrashKey]) -> Flaky | None:
    def new_fails_again(rerun: int) -> bool:
        return not keys.isdisjoint(sides.run_new(attempt=rerun, as_written=True).recording.crashes)

    def old_passes_again(rerun: int) -> bool:
        return not keys.issubset(sides.run_old(attempt=rerun, as_written=True).recording.crashes)

    return flakiness(new_fails_again, old_passes_again)


def _refuse_if_withheld(sides: ProgramSides, stop: Stop) -> None:
    """Raise NotComparable if the new side stops for lack of what the gate withholds, such as the network."""
    doubt = withheld_by_the_gate(stop.message, has_network=sides.has_network)
    if doubt:
        raise _no_answer(sides, doubt, stop)


def _no_answer(sides: ProgramSides, doubt: str, stop: Stop) -> NotComparable:
    return NotComparable("passed", "failed", f"{doubt} ({sides.describe(stop)})", sides.run_new())
