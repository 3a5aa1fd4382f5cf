"""The --out folder while a command writes to it: never with the last answer, unless the usage was bad."""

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
    missing = [path for path in (folder, *folder.parents) if not os.path.lexists(path)]
    with contextlib.ExitStack() as held:
        with writable(folder):
            folder.mkdir(parents=True, exist_ok=True)
            _claim(folder, held)
            backup = _back_up(folder, held)
        _tell_of_harmful_reports(folder, activity)
        try:
            yield
        except UsageError:
            backup.restore(_own_paths(folder))
            for path in missing:
                with contextlib.suppress(OSError):
                    path.rmdir()
            raise


def read_earlier(folder: Path) -> list[CellResult]:
    """The last run's cells, with what it had carried over for those that it did not reach."""
    last = folder / RESULTS_NAME if (folder / RESULTS_NAME).exists() else folder / WITHHELD_NAME
    latest, carried = (
        by_key(read_results(path).cells) if path.exists() else {} for path in (last, folder / CARRIED_NAME)
    )
    return [result if result.finished else carried.get(key, result) for key, result in latest.items()]


class RunReports:
    """Writes the reports of a run from its `store`, at the start, now and then, and at the end."""

    def __init__(self, folder: Path, unstarted: Results, reusable: Sequence[CellResult]) -> None:
        self.store = ResultStore(folder, unstarted.cells, reusable)
        self._folder, self._run = folder, unstarted
        self._saved, self._next_save, self._under_way = 0, 0.0, time.monotonic() + 1
        with writable(folder):
            self._replace_last_run([result for result in reusable if result.key in self.store.cells])

    def save_when_due(self) -> None:
        """A failure is left to the last save to report, since the disk may have room again by then."""
        if self._saved < self.store.recorded and time.monotonic() >= self._next_save:
            with contextlib.suppress(OSError):
                self._save()
        if time.monotonic() > self._under_way:
            prepare_page()

    def close(self, problems: Sequence[str]) -> Results:
        self._run = self._run.model_copy(update={"problems": list(problems)})
        results = self._save(final=True)
        if all(result.finished for result in results.cells):
            (self._folder / CARRIED_NAME).unlink(missing_ok=True)
        return results

    def _save(self, final: bool = False) -> Results:
        started, self._saved = time.monotonic(), self.store.recorded
        results = self._run.model_copy(update={"cells": self.store.results()})
        write_reports(self._folder, results, final)
        # However large the run, saving takes at most a tenth of its time.
        self._next_save = time.monotonic() + 9 * (time.monotonic() - started)
        return results

    def _replace_last_run(self, kept: list[CellResult]) -> None:
        outdated = logged_in(self._folder)
        if kept:
            write_atomically(self._folder / CARRIED_NAME, Results(format=1, cells=kept).model_dump_json())
        else:
            (self._folder / CARRIED_NAME).unlink(missing_ok=True)
        self._save()
        remove_logs(self._folder, outdated.difference(result.key for result in kept))


@contextlib.contextmanager
def last_reports_withheld(folder: Path) -> Iterator[None]:
    """Take the last reports away for a run's slow start, in which it may be killed."""
    with writable(folder):
        for name in RENDERED_NAMES:
            (folder / name).unlink(missing_ok=True)
        if (folder / RESULTS_NAME).exists():
            (folder / RESULTS_NAME).replace(folder / WITHHELD_NAME)
    yield
    (folder / WITHHELD_NAME).unlink(missing_ok=True)


def _claim(folder: Path, held: contextlib.ExitStack) -> None:
    handle = os.open(folder, os.O_RDONLY)
    held.callback(os.close, handle)
    try:
        fcntl.flock(handle, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        raise UsageError(
            "is being written by another run. Wait for it, or choose another --out.", folder
        ) from None
    except OSError:
        # A network file system may not lock folders.
        pass


def _back_up(folder: Path, held: contextlib.ExitStack) -> Backup:
    """Copy the last reports to a file without a name, on whichever of two disks has room for them."""

    def stored_in(place: Path | None) -> Backup:
        with contextlib.ExitStack() as attempt:
            backup = Backup(_own_paths(folder), attempt.enter_context(tempfile.TemporaryFile(dir=place)))
            held.enter_context(attempt.pop_all())
            return backup

    try:
        return stored_in(None)
    except OSError:
        return stored_in(folder)


def _own_paths(folder: Path) -> set[Path]:
    hidden = [folder / CARRIED_NAME, folder / WITHHELD_NAME]
    return {*paths_of_any_command(folder), *filter(os.path.lexists, hidden)}


def _tell_of_harmful_reports(folder: Path, activity: Activity) -> None:
    if folder.name == HIDDEN_NAME and (earlier := harmful_reports(folder.parent)):
        activity.notice(
            f"{shown(earlier)}/ has earlier reports, and setuptools takes it for a package of your project. "
            f"Move it away: the reports now go into {shown(folder)}/."
        )


@contextlib.contextmanager
def writable(folder: Path) -> Iterator[None]:
    try:
        yield
    except OSError as failure:
        raise UsageError(
            f"cannot hold the results: {failure.strerror}. Choose another --out.", folder
        ) from None


def logged_in(folder: Path) -> set[CellKey]:
    with contextlib.suppress(UsageError):
        return {result.key for result in read_earlier(folder)}
    return set()
