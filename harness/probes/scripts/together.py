"""Running a program again on both sides at once, where its first runs have shown that there is room."""

from harness.probes.scripts.running import ProgramRun, ProgramRuns, RunMode
from harness.system.threads import in_parallel

# Beside the other side, a run may take twice as long, and hold more than it did at first.
TIME_FACTOR = 4
MEMORY_FACTOR = 2


def run_at_once(old: ProgramRuns, new: ProgramRuns, old_mode: RunMode, new_mode: RunMode) -> None:
    """Make these two runs ahead. One that the other may have spoiled is dropped, to be made alone."""
    if old.has_run(old_mode) or new.has_run(new_mode) or not _have_room(old, new):
        return

    def run_in_company(order: tuple[ProgramRuns, RunMode]) -> None:
        runs, mode = order
        if _has_a_new_fault(runs.run(mode, alone=False), runs.first_run):
            runs.forget(mode)

    in_parallel(run_in_company, [(old, old_mode), (new, new_mode)], 2)


def _have_room(old: ProgramRuns, new: ProgramRuns) -> bool:
    session = new.side.session
    if not session.may_run_both_sides_at_once():
        return False
    endings = [old.first_run.finished.ending, new.first_run.finished.ending]
    # A side that has only failed early may need as much as the other once it goes on.
    seconds = max(ending.seconds for ending in endings)
    memory = len(endings) * max(ending.peak_memory for ending in endings)
    has_the_time = TIME_FACTOR * seconds < session.settings.timeout
    return has_the_time and MEMORY_FACTOR * memory < session.backend.capacity.memory


def _has_a_new_fault(run: ProgramRun, first: ProgramRun) -> bool:
    """Return whether a run went wrong in a way in which the first, which ran alone, did not."""
    if run.finished.error or run.timed_out or run.recording.crashes.keys() - first.recording.crashes.keys():
        return True
    return any(
        cell not in first.failures or stop.locations != first.failures[cell].locations
        for cell, stop in run.failures.items()
    )
