"""The --out folder during a run: always complete, and never the last run's."""

import contextlib
import fcntl
import os
import time
from collections.abc import Iterator, Sequence
from pathlib import Path

from harness.core.errors import UsageError
from harness.core.model import CellKey
from harness.execution.job_log import remove_logs
from harness.execution.store import ResultStore
from harness.formats.results import RESULTS_NAME, CellResult, Results, by_key, read_results
from harness.reporters.files import REPORT_NAMES, write_reports
from harness.reporters.interface import PAGE_NAME
from harness.reporters.page import prepare_page
from harness.system.files import write_atomically

# Holds the results that a run may take over until it ends, so that a second interruption loses none.
CARRIED_NAME = ".reusable.json"
_claimed: set[Path] = set()


def read_earlier(folder: Path) -> list[CellResult]:
    """The last run's cells, with what it had carried over for those that it did not reach."""
    last = folder / RESULTS_NAME if (folder / RESULTS_NAME).exists() else _aside(folder / RESULTS_NAME)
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
            folder.mkdir(parents=True, exist_ok=True)
            claim(folder)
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
        with replacing_reports(self._folder):
            self._save()
        remove_logs(self._folder, outdated.difference(result.key for result in kept))


@contextlib.contextmanager
def last_reports_withheld(folder: Path) -> Iterator[None]:
    """For a run's slow start, in which it may be killed. Bad usage starts no run, so it puts them back."""
    paths = [folder / name for name in REPORT_NAMES if os.path.exists(folder / name)]
    with writable(folder):
        for path in paths:
            path.replace(_aside(path))
    try:
        yield
    except UsageError:
        for path in paths:
            _aside(path).replace(path)
        raise
    for name in REPORT_NAMES:
        _aside(folder / name).unlink(missing_ok=True)


def _aside(report: Path) -> Path:
    return report.with_name(f".last-{report.name}")


def claim(folder: Path) -> None:
    """Keeps other commands out of the folder, for as long as this process lives."""
    if folder.is_dir() and folder not in _claimed:
        with writable(folder):
            handle = os.open(folder, os.O_RDONLY)
        try:
            fcntl.flock(handle, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise UsageError(
                "is being written by another run. Wait for it, or choose another --out.", folder
            ) from None
        except OSError:
            # A network file system may not lock folders.
            pass
        _claimed.add(folder)


@contextlib.contextmanager
def replacing_reports(folder: Path) -> Iterator[None]:
    """Whether or not the new reports get written, none of the old ones stays."""
    try:
        (folder / PAGE_NAME).unlink(missing_ok=True)
        yield
    except OSError:
        for name in REPORT_NAMES:
            (folder / name).unlink(missing_ok=True)
        raise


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
