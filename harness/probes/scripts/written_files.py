"""The files that a program wrote: which are its results, and which file of one run goes with another's."""

import contextlib
import os
import shutil
import sqlite3
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from harness.guest.watch.events import WRITTEN, Leaves, Site
from harness.probes.scripts.file_contents import Reading, digest_of, is_text, leaves_of
from harness.probes.scripts.leaves import BYTES
from harness.probes.scripts.pages import visible_text, without_pictures
from harness.probes.scripts.recording import Execution, Recording, Writer, WrittenFile
from harness.probes.scripts.tolerance import Tolerance
from harness.system.view import View

# A text or an array that a library writes is read by others, and so is a result too. These are drawings.
_DRAWINGS = (".svg", ".eps", ".ps", ".pgf", ".pdf", ".dot", ".gv")
_TABLES = (".txt", ".csv", ".tsv", ".jsonl", ".npy", ".npz")
_PAGES = (".html", ".htm")
REMOVED = " (removed)"
_OF_TOOLS = ("__pycache__", ".git", ".pytest_cache")
_BESIDE_A_DATABASE = ("-wal", "-shm", "-journal")
_NATIVE = "a library"


def take_files(recording: Recording, written: Mapping[Path, Path], view: View, store: Path) -> None:
    """Add the program's files to the recording, and move those that have to be compared into the store.

    `written` has where the view keeps each file, by the path that it stands for.
    """
    writers = {view.original_path(Path(path)): writer for path, writer in recording.writers.items()}
    contents = {view.original_path(Path(path)): copy for path, copy in recording.passing.items()} | dict(
        written
    )
    made_by_libraries = []
    for path, content in contents.items():
        if content.is_symlink() or not content.is_file() or _is_a_by_product(path, contents):
            continue
        _finish_a_database(content)
        reached = view.path_below_roots(path)
        name = _name_of(reached or path, recording, view)
        writer = writers.get(path) or _unseen_writer(recording, path)
        is_named = not recording.names.isdisjoint((path.name, path.stem))
        file = WrittenFile(None, writer.place, writer.order)
        if writer.library == "logging" or (writer.library and not is_named and not reached):
            continue
        if writer.library and not (is_named and _is_for_readers(path, content, writer.library)):
            if _is_from_compared_values(recording, writer.library):
                recording.saves_objects = True
                made_by_libraries.append(content)
                if is_named:
                    recording.files[name] = file
                continue
            if not is_named:
                file = replace(
                    file, doubt=f"{writer.library} wrote it, from values that the gate did not see"
                )
        if path.suffix in _PAGES or writer.library is None:
            _remove_drawings(content, recording, writer.library)
        kept = store / digest_of(content)
        if not kept.exists():
            shutil.move(content, kept)
        recording.files[name] = replace(file, content=kept)
    if any(file.content for file in recording.files.values()):
        recording.compared_files = frozenset(map(digest_of, made_by_libraries))
    _take_removals(recording, contents.keys(), view)


def _take_removals(recording: Recording, written: Collection[Path], view: View) -> None:
    """Add an entry for each file of the team's that the program removed and did not write again."""
    for seen, place in recording.removed.items():
        path = view.original_path(Path(seen))
        reached = view.path_below_roots(path)
        if reached and path not in written and os.path.lexists(path):
            recording.files[_name_of(reached, recording, view) + REMOVED] = WrittenFile(None, place, 0)


def with_their_files(runs: Sequence[Recording], old_runs: int, rule: Tolerance) -> list[Recording]:
    """Return the recordings with a site for each file. Only files that differ between runs are read."""
    paired = _paired([run.files for run in runs], old_runs)
    reading = Reading(rule.rtol, rule.atol, frozenset().union(*(run.compared_files for run in runs)))
    completed = [
        replace(run, sites={**run.sites}, executions={**run.executions}, counts={**run.counts}, file_sites={})
        for run in runs
    ]
    for key in dict.fromkeys(key for files in paired for key in files):
        present = [files[key] for files in paired if key in files]
        name, last = present[-1]
        if last.doubt and len(present) < len(runs):
            # A library names its own files as it likes.
            continue
        parts = _parts_by_content({file.content for _, file in present}, reading)
        site = Site(WRITTEN, name, None, 0, 0, 0, labels=[name])
        for run, files in zip(completed, paired, strict=True):
            run.sites[site.key] = site
            run.file_sites[site.key] = last
            if key in files:
                run.executions[site.key] = [Execution({name: parts.get(files[key][1].content, {})})]
                run.counts[site.key] = 1
    return completed


def _parts_by_content(contents: set[Path | None], reading: Reading) -> dict[Path | None, Leaves]:
    """Read one file's content of each run. If one can only be compared by its bytes, so are all."""
    files = [content for content in contents if content]
    if None in contents:
        return {}
    as_bytes: dict[Path | None, Leaves] = {file: {"": [BYTES, file.name]} for file in files}
    if len(files) == 1:
        return as_bytes
    read: dict[Path | None, Leaves] = {file: leaves_of(file, reading) for file in files}
    return as_bytes if any(read[file] == as_bytes[file] for file in files) else read


def _paired(
    runs: Sequence[Mapping[str, WrittenFile]], old_runs: int
) -> list[dict[object, tuple[str, WrittenFile]]]:
    """Key each file by its name. One whose name changes from run to run goes by the line that wrote it."""
    lasting = {
        name
        for side in (runs[:old_runs], runs[old_runs:])
        for name in side[0]
        if all(name in run for run in side)
    }
    paired = []
    for files in runs:
        keyed: dict[object, tuple[str, WrittenFile]] = {}
        earlier = Counter[object]()
        for name, file in sorted(files.items(), key=lambda pair: (pair[1].order, pair[0])):
            key = name if name in lasting else (file.place, earlier[file.place])
            earlier[file.place] += name not in lasting
            keyed[key] = (name, file)
        paired.append(keyed)
    return paired


def _name_of(path: Path, recording: Recording, view: View) -> str:
    """Return a name for the file that is the same in every run."""
    if any(path.is_relative_to(root) for root in view.roots):
        return os.path.relpath(path)
    for name, folder in (("$TMPDIR", Path(recording.job_folder, "tmp")), ("~", view.folder / "home")):
        if path.is_relative_to(folder):
            return f"{name}/{path.relative_to(folder)}"
    return str(path)


def _unseen_writer(recording: Recording, path: Path) -> Writer:
    """Return who wrote a file that no Python opened: another program, or else a library's compiled code."""
    was_handed_over = not recording.handed_names.isdisjoint(path.parts[1:])
    if recording.programs and not was_handed_over:
        return Writer(next(iter(recording.programs)), None, 0)
    return Writer(None, _NATIVE, 0)


def _is_for_readers(path: Path, content: Path, library: str) -> bool:
    """Return whether a library's file is a table or a text, and not a drawing or a saved object."""
    if not set(path.suffixes).isdisjoint(_TABLES):
        return True
    # Compiled code that writes another text is saving a model.
    if library == _NATIVE or path.suffix in _DRAWINGS:
        return False
    with content.open("rb") as file:
        start = file.read(8192)
    return is_text(start) and "\N{REPLACEMENT CHARACTER}" not in start.decode(errors="replace")[:-1]


def _remove_drawings(content: Path, recording: Recording, library: str | None) -> None:
    """Take out of the view's file what libraries drew into it from values that were compared."""
    if _is_from_compared_values(recording, library or _NATIVE):
        rest = visible_text(content) if library else without_pictures(content)
        if rest is not None:
            recording.saves_objects = True
            content.unlink()
            content.write_bytes(rest)


def _is_from_compared_values(recording: Recording, library: str) -> bool:
    """Return whether this library, or one that uses it, was handed data, and all of that was recorded."""
    takers = {taker for taker, used in recording.takers.items() if library in (*used, _NATIVE)}
    return bool(takers) and takers.isdisjoint(recording.stopped.values())


def _is_a_by_product(path: Path, files: Mapping[Path, Path]) -> bool:
    is_a_journal = any(
        path.name.endswith(suffix) and path.with_name(path.name.removesuffix(suffix) or "-") in files
        for suffix in _BESIDE_A_DATABASE
    )
    return is_a_journal or not set(path.parts).isdisjoint(_OF_TOOLS)


def _finish_a_database(content: Path) -> None:
    """Bring the rows that are still in a database's write-ahead log into its file."""
    if content.with_name(f"{content.name}-wal").is_file():
        with contextlib.suppress(sqlite3.Error), contextlib.closing(sqlite3.connect(content)) as database:
            database.execute("pragma wal_checkpoint(truncate)")
