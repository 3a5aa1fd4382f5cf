"""Looks after the --out folder while a command writes to it.

The last answer never stays there, where it could pass for the new one, unless the usage was bad.
"""

import contextlib
import fcntl
import os
import tempfile
import time
from collections.abc import Iterator, Sequence
from pathlib import Path

from harness.core.activity import Activity
from harness.core.errors import UsageError, shown
from harness.core.model import CellKey
from harness.execution.job_log import remove_logs
from harness.execution.store import ResultStore
from harness.formats.results import RESULTS_NAME, CellResult, Results, by_key, read_results
from harness.project.default_out import HIDDEN_NAME, harmful_reports
from harness.reporters.files import RENDERED_NAMES, write_reports
from harness.reporters.gate_folder import paths_of_any_command
from harness.reporters.page import prepare_page
from harness.system.backup import Backup
from harness.system.files import write_atomically

# Holds the results that a run may take over until it ends, so that a second interruption loses none.
CARRIED_NAME = ".reusable.json"
# Holds the last results during a run's start, so that a run that is killed there can still be gone on from.
WITHHELD_NAME = f".last-{RESULTS_NAME}"


@contextlib.contextmanager
def writing_to(folder: Path, activity: Activity) -> Iterator[None]:
    """Make the folder and keep other commands out of it. On bad usage, leave it as it was.

    Some bad input shows only after minutes of work. By then a command has removed the last reports, since
    they must not stand if it is killed. So they are put back from a copy.
    """
    new_folders = [path for path in (folder, *folder.parents) if not os.path.lexists(path)]
    with contextlib.ExitStack() as cleanup:
        with write_errors_as_bad_usage(folder):
            folder.mkdir(parents=True, exist_ok=True)
            _lock_folder(folder, cleanup)
            backup = _back_up(folder, cleanup)
        _warn_of_harmful_reports(folder, activity)
        try:
            yield
        except UsageError:
            backup.restore(_own_paths(folder))
            for path in new_folders:
                with contextlib.suppress(OSError):
                    path.rmdir()
            raise


def read_earlier(folder: Path) -> list[CellResult]:
    """Return the last run's cells, with what it had carried over for those that it did not reach."""
    last_path = folder / RESULTS_NAME
    if not last_path.exists():
        last_path = folder / WITHHELD_NAME
    latest = _read_cells(last_path)
    carried = _read_cells(folder / CARRIED_NAME)
    return [result if result.finished else carried.get(key, result) for key, result in latest.items()]


def _read_cells(path: Path) -> dict[CellKey, CellResult]:
    if not path.exists():
        return {}
    return by_key(read_results(path).cells)


class RunReports:
    """Writes the reports of a run from its `store`, at the start, now and then, and at the end."""

    def __init__(self, folder: Path, unstarted: Results, reusable: Sequence[CellResult]) -> None:
        self.store = ResultStore(folder, unstarted.cells, reusable)
        self._folder = folder
        self._results = unstarted
        self._saved_count = 0
        self._next_save_time = 0.0
        # Once the run is under way, compiling the page no longer delays its start.
        self._page_preparation_time = time.monotonic() + 1
        with write_errors_as_bad_usage(folder):
            self._replace_last_run([result for result in reusable if result.key in self.store.cells])

    def save_when_due(self) -> None:
        """Save the reports if there are new results and it is time to.

        A failure is left to the last save to report, since the disk may have room again by then.
        """
        if self._saved_count < self.store.recorded and time.monotonic() >= self._next_save_time:
            with contextlib.suppress(OSError):
                self._save()
        if time.monotonic() > self._page_preparation_time:
            prepare_page()

    def close(self, problems: Sequence[str]) -> Results:
        """Write the final reports, and return the run's results."""
        self._results = self._results.model_copy(update={"problems": list(problems)})
        results = self._save(final=True)
        if all(result.finished for result in results.cells):
            (self._folder / CARRIED_NAME).unlink(missing_ok=True)
        return results

    def _save(self, *, final: bool = False) -> Results:
        started = time.monotonic()
        self._saved_count = self.store.recorded
        results = self._results.model_copy(update={"cells": self.store.results()})
        write_reports(self._folder, results, final=final)
        # However large the run, saving takes at most a tenth of its time.
        self._next_save_time = time.monotonic() + 9 * (time.monotonic() - started)
        return results

    def _replace_last_run(self, reusable_cells: list[CellResult]) -> None:
        outdated = earlier_cell_keys(self._folder)
        if reusable_cells:
            carried = Results(format=1, cells=reusable_cells)
            write_atomically(self._folder / CARRIED_NAME, carried.model_dump_json())
        else:
            (self._folder / CARRIED_NAME).unlink(missing_ok=True)
        self._save()
        remove_logs(self._folder, outdated.difference(result.key for result in reusable_cells))


@contextlib.contextmanager
def last_reports_withheld(folder: Path) -> Iterator[None]:
    """Take the last reports away for a run's slow start, in which it may be killed."""
    with write_errors_as_bad_usage(folder):
        for name in RENDERED_NAMES:
            (folder / name).unlink(missing_ok=True)
        if (folder / RESULTS_NAME).exists():
            (folder / RESULTS_NAME).replace(folder / WITHHELD_NAME)
    yield
    (folder / WITHHELD_NAME).unlink(missing_ok=True)


def _lock_folder(folder: Path, cleanup: contextlib.ExitStack) -> None:
    handle = os.open(folder, os.O_RDONLY)
    cleanup.callback(os.close, handle)
    try:
        fcntl.flock(handle, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        raise UsageError(
            "is being written by another run. Wait for it, or choose another --out.", folder
        ) from None
    except OSError:
        # A network file system may not lock folders.
        pass


def _back_up(folder: Path, cleanup: contextlib.ExitStack) -> Backup:
    """Copy the last reports to a file without a name, on whichever of two disks has room for them."""

    def back_up_in(temporary_folder: Path | None) -> Backup:
        with contextlib.ExitStack() as attempt:
            storage = attempt.enter_context(tempfile.TemporaryFile(dir=temporary_folder))
            backup = Backup(_own_paths(folder), storage)
            cleanup.enter_context(attempt.pop_all())
            return backup

    try:
        return back_up_in(None)
    except OSError:
        return back_up_in(folder)


def _own_paths(folder: Path) -> set[Path]:
    """Return the paths in the folder that any command of this program wrote."""
    hidden = [folder / CARRIED_NAME, folder / WITHHELD_NAME]
    return {*paths_of_any_command(folder), *filter(os.path.lexists, hidden)}


def _warn_of_harmful_reports(folder: Path, activity: Activity) -> None:
    if folder.name == HIDDEN_NAME and (earlier := harmful_reports(folder.parent)):
        activity.notice(
            f"{shown(earlier)}/ has earlier reports, and setuptools takes it for a package of your project. "
            f"Move it away: the reports now go into {shown(folder)}/."
        )


@contextlib.contextmanager
def write_errors_as_bad_usage(folder: Path) -> Iterator[None]:
    """Turn an OSError in the block into a UsageError that says the folder cannot hold the results."""
    try:
        yield
    except OSError as failure:
        raise UsageError(
            f"cannot hold the results: {failure.strerror}. Choose another --out.", folder
        ) from None


def earlier_cell_keys(folder: Path) -> set[CellKey]:
    """Return the last run's cells, whose logs the folder may hold."""
    with contextlib.suppress(UsageError):
        return {result.key for result in read_earlier(folder)}
    return set()
