"""Whether a program raises, exits or hangs on the new side alone."""

import re
from collections.abc import Collection

from harness.comparison.reruns import Flaky, flakiness
from harness.comparison.setup_gaps import missing, withheld_by_the_gate
from harness.probes.scripts.recording import Crash, Raised
from harness.probes.scripts.running import Run
from harness.probes.scripts.sides import NEW, OLD, NotComparable, ProgramSides, WatchingBreaksIt

# A check of a random result fails now and then, and so is run again more often.
RERUNS_OF_A_CHECK = 3


def new_stops(sides: ProgramSides) -> list[Raised]:
    """Each is confirmed on both sides. Raises NoAnswer or WatchingBreaksIt."""
    _check_the_old_side(sides)
    old, new = sides.run(OLD), sides.run(NEW)
    failures = {cell: one for cell, one in new.failures.items() if cell not in old.failures}
    if failures and (not old.timed_out or _failed_where_the_old_ran(old, new, sides.timeout)):
        _confirm(sides, failures)
        return [*failures.values(), *_hang(sides)]
    return _hang(sides) or _crashes(sides)


def crash_on_both_sides(sides: ProgramSides) -> str | None:
    """Return why there is no answer, if a thread or a process dies of an exception on the old side too."""
    for crash in sides.run(OLD).recording.crashes.values():
        if crash.is_fatal and crash.places[-1] in sides.run(NEW).recording.crashes:
            said = sides.first_of({None: _as_a_stop(crash)})
            return f"a thread or a process of it fails on both sides, so its work was not compared: {said}"
    return None


def _crashes(sides: ProgramSides) -> list[Raised]:
    """Return the threads, processes and tasks that fail on the new side alone, and do so again."""
    old, new = sides.run(OLD), sides.run(NEW)
    crashes = {
        place: crash for place, crash in new.recording.crashes.items() if place not in old.recording.crashes
    }
    if not crashes or old.timed_out:
        return []
    # An exception tells more than the exit code that follows from it.
    fatal = [crash for crash in crashes.values() if crash.is_fatal]
    stops = list(map(_as_a_stop, fatal or list(crashes.values())[:1]))
    said = sides.first_of({None: stops[0]})
    doubt = withheld_by_the_gate(stops[0].said, has_network=sides.network)

    def crashes_of_rerun(side: int, rerun: int) -> Collection[str]:
        return sides.run(side, 0, rerun, plainly=True).recording.crashes.keys()

    doubt = (
        doubt
        or flakiness(
            new_fails_again=lambda rerun: not crashes.keys().isdisjoint(crashes_of_rerun(NEW, rerun)),
            old_passes_again=lambda rerun: not crashes.keys() <= set(crashes_of_rerun(OLD, rerun)),
        )
        or ""
    )
    if doubt:
        raise NotComparable("passed", "failed", f"{doubt} ({said})", new)
    return stops


def _as_a_stop(crash: Crash) -> Raised:
    return Raised(None, crash.said, crash.places, 0)


def old_failure(sides: ProgramSides) -> str:
    said = sides.first_of(sides.run(OLD).failures)
    remedy = withheld_by_the_gate(said, has_network=sides.network) or missing(
        said, (), has_network=sides.network
    )
    return f"on the old side: {said}" + f" ({remedy})" * bool(remedy)


def _check_the_old_side(sides: ProgramSides) -> None:
    """A notebook goes on past a cell that fails."""
    old = sides.run(OLD)
    if old.failures and old.failures.keys() - sides.run(OLD, plainly=True).failures.keys():
        if old.failures.keys() <= sides.run(OLD, attempt=1).failures.keys():
            raise WatchingBreaksIt
        reason = f"flaky: on the old side it failed, and passed its rerun ({sides.first_of(old.failures)})"
        raise NotComparable("failed", "unrun", reason, old)
    if None in old.failures:
        raise NotComparable("failed", "unrun", old_failure(sides), old)


def _confirm(sides: ProgramSides, failures: dict[int | None, Raised]) -> None:
    old, new, cells = sides.run(OLD), sides.run(NEW), failures.keys()

    def no_answer(doubt: str) -> NotComparable:
        return NotComparable("passed", "failed", f"{doubt} ({sides.first_of(failures)})", new)

    if doubt := withheld_by_the_gate(next(iter(failures.values())).said, has_network=sides.network):
        raise no_answer(doubt)
    is_a_check = any(re.match("Assert|SystemExit", one.said) for one in failures.values())

    def new_fails_again(rerun: int) -> bool:
        if cells <= sides.run(NEW, 0, rerun, plainly=True).failures.keys():
            return True
        if sides.inside_functions and cells <= sides.run(NEW, 0, rerun).failures.keys():
            raise WatchingBreaksIt
        return False

    def old_passes_again(rerun: int) -> bool:
        return old.timed_out or cells.isdisjoint(sides.run(OLD, 0, rerun, plainly=True).failures)

    reruns = RERUNS_OF_A_CHECK if is_a_check and new.recording.draws else 1
    if flaky := flakiness(new_fails_again, old_passes_again, reruns):
        raise no_answer(flaky)


def _failed_where_the_old_ran(old: Run, new: Run, timeout: float) -> bool:
    """In the statement where the old side was stopped, it must have been at work for much longer."""
    first, stopped = next(iter(new.failures.values())), old.recording.reached[-1:]
    if not stopped or not set(new.recording.reached[: first.reached]) <= set(old.recording.reached):
        return False
    return stopped[0] not in new.recording.reached[: first.reached] or new.seconds < timeout / 2


def _hang(sides: ProgramSides) -> list[Raised]:
    old, new, half = sides.run(OLD), sides.run(NEW), sides.timeout / 2
    if not new.timed_out or old.seconds >= half:
        return []
    flaky = flakiness(
        new_fails_again=lambda rerun: sides.run(NEW, 0, rerun, plainly=True).timed_out,
        old_passes_again=lambda rerun: sides.run(OLD, 0, rerun, plainly=True).seconds < half,
    )
    if flaky is Flaky.ON_THE_NEW_SIDE and sides.inside_functions:
        raise WatchingBreaksIt
    if flaky:
        return []
    said = f"it still runs after {sides.timeout:g} s; the old side ended in {old.seconds:.1f} s"
    return [new.stopped(said)]
