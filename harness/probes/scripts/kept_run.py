"""The old side's first run of a program, kept for the next gate while nothing that it can read has changed.

Compiled code may read a file outside the team's folders without the gate's knowing. So a kept run serves only
while the new side fails: `probe.py` has it made again before a program can pass.
"""

import contextlib
import io
import os
import time
import zipfile
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from pydantic import BaseModel, ValidationError

from harness.backends.base import Job
from harness.comparison.prepared_side import Finished, PreparedSide
from harness.comparison.tree_state import file_stamp, tree_state
from harness.core.errors import SetupError
from harness.core.evidence import Ending
from harness.core.text import digest
from harness.execution.job_cache import KEPT_NOTE, job_digest
from harness.guest.files_read import MOST_FILES, NOTES_FILE
from harness.system.cache import cache_folder
from harness.system.files import write_atomically

LIFETIME_SECONDS = 12 * 3600
LARGEST_RUN = 2**24
_SUMMARY = "summary.json"


class KeptRunSummary(BaseModel, frozen=True, defer_build=True):
    """All of a kept run but its `outputs` and `written` files, which its archive has by their numbers."""

    key: str
    ending: Ending
    log: str
    # The stamp of each file outside the team's folders that it opened, or tried to.
    read: dict[str, list[int] | None]
    outputs: list[str]
    written: list[str]


@dataclass(frozen=True)
class KeptRun:
    """The place in the cache for a run of the program `name`. `key` is a digest of all that it needs."""

    side: PreparedSide
    name: str
    key: str

    def replay(self) -> Finished | None:
        """Put what the kept run has left into the side's view and return it, or None if it does not hold."""
        if self.side.session.settings.fresh:
            return None
        with contextlib.suppress(OSError, KeyError, zipfile.BadZipFile, ValidationError):
            if time.time() - self._path.stat().st_mtime > LIFETIME_SECONDS:
                return None
            with zipfile.ZipFile(self._path) as archive:
                summary = KeptRunSummary.model_validate_json(archive.read(_SUMMARY))
                count = len(summary.outputs) + len(summary.written)
                contents = [archive.read(str(number)) for number in range(count)]
            is_unchanged = all(file_stamp(path) == stamp for path, stamp in summary.read.items())
            if summary.key == self.key and is_unchanged:
                return self._restored(summary, contents)
        return None

    def keep(self, finished: Finished) -> None:
        """Keep a run that has just ended well, unless it is large or may hold a secret."""
        session = self.side.session
        if not finished.succeeded or session.secrets_read.any_was_read:
            return
        with contextlib.suppress(OSError, ValueError):
            outputs = {
                str(path.relative_to(finished.outputs)): path
                for path in finished.outputs.rglob("*")
                if path.is_file()
            }
            written = {str(path): copy for path, copy in self.side.workspace().written().items()}
            files = [*outputs.values(), *written.values()]
            read = self._files_read()
            if read is None or any(map(Path.is_symlink, files)):
                return
            if sum(file.stat().st_size for file in files) > LARGEST_RUN:
                return
            summary = KeptRunSummary(
                key=self.key,
                ending=finished.ending,
                log=(session.folder / finished.log).read_text("utf-8", "replace"),
                read=read,
                outputs=list(outputs),
                written=list(written),
            )
            contents = {str(number): file.read_bytes() for number, file in enumerate(files)}
            self._write({_SUMMARY: summary.model_dump_json().encode(), **contents})

    def _write(self, contents: Mapping[str, bytes]) -> None:
        packed = io.BytesIO()
        with zipfile.ZipFile(packed, "w") as archive:
            for name, content in contents.items():
                text = content.decode(errors="replace")
                if self.side.masked(text) != text:
                    return
                archive.writestr(name, content)
        write_atomically(self._path, packed.getvalue())
        self._path.chmod(0o600)

    def _restored(self, summary: KeptRunSummary, contents: list[bytes]) -> Finished:
        log = self.side.write_log(f"script {self.name}", f"{KEPT_NOTE}\n{summary.log}")
        outputs = self.side.session.scratch / Path(log).stem
        view = self.side.workspace().view
        places = [outputs / name for name in summary.outputs]
        places += [view.stored_path(Path(path)) for path in summary.written]
        for place, content in zip(places, contents, strict=True):
            place.parent.mkdir(parents=True, exist_ok=True)
            place.write_bytes(content)
        return Finished(summary.ending, log, outputs)

    def _files_read(self) -> dict[str, list[int] | None] | None:
        """Return the stamps of what its Pythons opened outside the roots, or None if not all were noted."""
        view = self.side.workspace().view
        entries = map(os.fsdecode, (view.folder / NOTES_FILE).read_bytes().split(b"\0"))
        paths = {Path(entry) for entry in entries if entry.startswith("/")}
        if len(paths) >= MOST_FILES - 1:
            return None
        # A link in a root may lead outside. The gate's own folders are gone by the next gate.
        real_paths = {Path(os.path.realpath(path)) for path in paths}
        known = {*view.roots, self.side.session.scratch.resolve()}
        return {str(path): file_stamp(path) for path in real_paths if known.isdisjoint(path.parents)}

    @property
    def _path(self) -> Path:
        return cache_folder("results") / f"{digest(str(self.side.layout.here), self.name)}.zip"


def place_for(side: PreparedSide, job: Job, name: str) -> KeptRun | None:
    """Return the place for a run that is about to start, or None if it may read what the gate cannot see."""
    session = side.session
    if session.settings.network or session.runner.gpus or not session.backend.isolates():
        return None
    state = tree_state(side.layout, session.workspaces.reports_of(side.layout))
    try:
        if state is None or not side.workspace().view.overlaid:
            return None
    except SetupError:
        # The run itself meets the same failure, and reports it.
        return None
    projects = list(map(str, side.projects))
    dependency_files = {str(path): content.hex() for path, content in side.dependency_files.items()}
    key = digest(job_digest(job), side.environment().identity(), projects, dependency_files, state)
    return KeptRun(side, name, key)
