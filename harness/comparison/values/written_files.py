"""Decides which of the files that a program wrote are its results, and keeps those in the store."""

import contextlib
import os
import shutil
import sqlite3
from collections.abc import Collection, Mapping
from dataclasses import replace
from pathlib import Path

from harness.comparison.values.file_contents import digest_of, first_bytes_of, is_text
from harness.comparison.values.pages import visible_text, without_pictures
from harness.comparison.values.recording import Recording, Writer, WrittenFile
from harness.system.view import View

# A file that the program removed is listed under its name with this at the end.
REMOVED_MARK = " (removed)"
# A text or an array that a library writes is read by others, and so is a result too. A drawing is not.
_TABLE_SUFFIXES = (".txt", ".csv", ".tsv", ".jsonl", ".npy", ".npz")
_DRAWING_SUFFIXES = (".svg", ".eps", ".ps", ".pgf", ".pdf", ".dot", ".gv")
_PAGE_SUFFIXES = (".html", ".htm")
_FOLDERS_OF_TOOLS = ("__pycache__", ".git", ".pytest_cache")
_JOURNAL_ENDINGS = ("-wal", "-shm", "-journal")
# It stands for the name of a library whose compiled code wrote a file, which no Python saw.
_UNKNOWN_LIBRARY = "a library"


def collect_files(
    recording: Recording, written: Mapping[Path, Path], view: View, *, store: Path, here: Path
) -> None:
    """Add the program's files to the recording, and move those that have to be compared into the store.

    `written` has where the view keeps each file, by the path that it stands for. The team's files are named
    from `here`.
    """
    _ResultFileCollector(recording, view, store, here).collect(written)


class _ResultFileCollector:
    """Collects the files of one run. A file has a `path` that it stands for, and a `copy` with its bytes."""

    def __init__(self, recording: Recording, view: View, store: Path, here: Path) -> None:
        self._recording = recording
        self._view = view
        self._store = store
        self._here = here
        self._writers = {self._original(job_path): writer for job_path, writer in recording.writers.items()}
        # The files that libraries made from values which were compared.
        self._library_files: list[Path] = []

    def collect(self, written: Mapping[Path, Path]) -> None:
        recording = self._recording
        copies = {self._original(job_path): copy for job_path, copy in recording.temporary_files.items()}
        copies.update(written)
        for path, copy in copies.items():
            if copy.is_file() and not copy.is_symlink() and not _is_a_by_product(path, copies):
                _merge_write_ahead_log(copy)
                self._collect_file(path, copy)
        if any(file.content for file in recording.files.values()):
            # One of the results may be a copy of a library's file, or an archive with one.
            recording.library_file_digests = frozenset(map(digest_of, self._library_files))
        self._collect_removals(copies.keys())

    def _collect_file(self, path: Path, copy: Path) -> None:
        recording = self._recording
        writer = self._writers.get(path) or self._guess_writer(path)
        library = writer.library
        path_below_roots = self._view.path_below_roots(path)
        is_named_by_the_team = path.name in recording.file_names or path.stem in recording.file_names
        if library == "logging":
            # What the team's code logs was recorded as it did so.
            return
        if library and not is_named_by_the_team and not path_below_roots:
            # It is the library's own affair, such as its cache.
            return

        name = self._name_of(path_below_roots or path)
        file = WrittenFile(None, writer.location, writer.order)
        if library and not (is_named_by_the_team and _is_for_readers(path, copy, library)):
            if self._got_only_compared_values(library):
                recording.saves_objects = True
                self._library_files.append(copy)
                if is_named_by_the_team:
                    recording.files[name] = file
                return
            if not is_named_by_the_team:
                file = replace(file, doubt=f"{library} wrote it, from values that the gate did not see")
        if path.suffix in _PAGE_SUFFIXES or library is None:
            self._remove_drawings(copy, library)
        recording.files[name] = replace(file, content=self._move_to_store(copy))

    def _collect_removals(self, written_paths: Collection[Path]) -> None:
        """Add an entry for each file of the team's that the program removed and did not write again."""
        for job_path, location in self._recording.removals.items():
            path = self._original(job_path)
            path_below_roots = self._view.path_below_roots(path)
            if path_below_roots and path not in written_paths and os.path.lexists(path):
                name = self._name_of(path_below_roots) + REMOVED_MARK
                self._recording.files[name] = WrittenFile(None, location, order=0)

    def _original(self, job_path: str) -> Path:
        return self._view.original_path(Path(job_path))

    def _name_of(self, path: Path) -> str:
        """Return a name for the file that is the same in every run."""
        if any(path.is_relative_to(root) for root in self._view.roots):
            return os.path.relpath(path, self._here)
        folders_of_the_run = {
            "$TMPDIR": Path(self._recording.job_folder, "tmp"),
            "~": self._view.folder / "home",
        }
        for name, folder in folders_of_the_run.items():
            if path.is_relative_to(folder):
                return f"{name}/{path.relative_to(folder)}"
        return str(path)

    def _guess_writer(self, path: Path) -> Writer:
        """Return who wrote a file that no Python opened: another program, or a library's compiled code."""
        recording = self._recording
        was_handed_to_a_library = not recording.handed_file_names.isdisjoint(path.parts[1:])
        if recording.child_outputs and not was_handed_to_a_library:
            first_starting_line = next(iter(recording.child_outputs))
            return Writer(first_starting_line, library=None, order=0)
        return Writer(None, _UNKNOWN_LIBRARY, order=0)

    def _got_only_compared_values(self, library: str) -> bool:
        """Return whether this library, or one that uses it, got data, and all of that was recorded."""
        receivers = set()
        for receiver, used_packages in self._recording.libraries_with_data.items():
            if library == _UNKNOWN_LIBRARY or library in used_packages:
                receivers.add(receiver)
        return bool(receivers) and receivers.isdisjoint(self._recording.abandoned_calls.values())

    def _remove_drawings(self, copy: Path, library: str | None) -> None:
        """Take out of the view's file what libraries drew into it from values that were compared."""
        if not self._got_only_compared_values(library or _UNKNOWN_LIBRARY):
            return
        remaining_content = visible_text(copy) if library else without_pictures(copy)
        if remaining_content is not None:
            self._recording.saves_objects = True
            copy.unlink()
            copy.write_bytes(remaining_content)

    def _move_to_store(self, copy: Path) -> Path:
        stored = self._store / digest_of(copy)
        if not stored.exists():
            shutil.move(copy, stored)
        return stored


def _is_for_readers(path: Path, copy: Path, library: str) -> bool:
    """Return whether a library's file is a table or a text, and not a drawing or a saved object."""
    if any(suffix in _TABLE_SUFFIXES for suffix in path.suffixes):
        return True
    # Compiled code that writes another text is saving a model.
    if library == _UNKNOWN_LIBRARY or path.suffix in _DRAWING_SUFFIXES:
        return False
    first_bytes = first_bytes_of(copy)
    # The last character may have been cut in two.
    is_utf8 = "\N{REPLACEMENT CHARACTER}" not in first_bytes.decode(errors="replace")[:-1]
    return is_text(first_bytes) and is_utf8


def _is_a_by_product(path: Path, written_paths: Collection[Path]) -> bool:
    """Return whether a file is a tool's own, or the journal of a database that was written too."""
    if any(part in _FOLDERS_OF_TOOLS for part in path.parts):
        return True
    for ending in _JOURNAL_ENDINGS:
        if path.name.endswith(ending) and path.parent / path.name.removesuffix(ending) in written_paths:
            return True
    return False


def _merge_write_ahead_log(copy: Path) -> None:
    """Bring the rows that are still in a database's write-ahead log into its file."""
    if copy.with_name(f"{copy.name}-wal").is_file():
        with contextlib.suppress(sqlite3.Error), contextlib.closing(sqlite3.connect(copy)) as database:
            database.execute("pragma wal_checkpoint(truncate)")
