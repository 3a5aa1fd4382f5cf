"""The files that a program wrote: which are its results, and which file of one run goes with another's."""

import contextlib
import os
import shutil
import sqlite3
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from harness.guest.watch.events import WRITTEN, Leaves, Site
from harness.probes.scripts.file_contents import digest_of, leaves_of
from harness.probes.scripts.leaves import BYTES
from harness.probes.scripts.recording import Execution, Recording, Writer, WrittenFile
from harness.probes.scripts.tolerance import Tolerance
from harness.system.view import View

# What a library writes into one of these is read by others, so its form is a result too.
_TABLES = (".txt", ".md", ".csv", ".tsv", ".jsonl", ".npy", ".npz", ".out", ".dat")
_OF_TOOLS = ("__pycache__", ".git", ".pytest_cache")
_BESIDE_A_DATABASE = ("-wal", "-shm", "-journal")
_NATIVE = "a library"


def take_files(recording: Recording, written: Mapping[Path, Path], view: View, store: Path) -> None:
    """Add the program's files to the recording, and move those that have to be compared into the store.

    `written` has where the view keeps each file, by the path that it stands for.
    """
    writers = {view.original(Path(path)): writer for path, writer in recording.writers.items()}
    contents = {view.original(Path(path)): copy for path, copy in recording.passing.items()} | dict(written)
    for path, content in contents.items():
        if content.is_symlink() or not content.is_file() or _is_a_by_product(path, contents):
            continue
        _finish_a_database(content)
        reached = view.through_the_roots(path)
        name = _name_of(reached or path, recording, view)
        writer = writers.get(path) or _unseen_writer(recording, path)
        is_named = not recording.names.isdisjoint((path.name, path.stem))
        file = WrittenFile(None, writer.place, writer.order)
        if writer.library == "logging" or (writer.library and not is_named and not reached):
            continue
        if writer.library and not (is_named and _is_a_table(path, writer.library)):
            if _is_from_compared_values(recording, writer.library):
                recording.saves_objects = True
                if is_named:
                    recording.files[name] = file
                continue
            if not is_named:
                file = replace(
                    file, doubt=f"{writer.library} wrote it, from values that the gate did not see"
                )
        kept = store / digest_of(content)
        if not kept.exists():
            shutil.move(content, kept)
        recording.files[name] = replace(file, content=kept)


def with_their_files(runs: Sequence[Recording], old_runs: int, rule: Tolerance) -> list[Recording]:
    """Return the recordings with a site for each file. Only files that differ between runs are read."""
    paired = _paired([run.files for run in runs], old_runs)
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
        contents = {file.content for _, file in present}
        site = Site(WRITTEN, name, None, 0, 0, 0, labels=[name])
        for run, files in zip(completed, paired, strict=True):
            run.sites[site.key] = site
            run.file_sites[site.key] = last
            if key in files:
                content = files[key][1].content
                leaves: Leaves = {}
                if content and None not in contents:
                    leaves = (
                        leaves_of(content, rule.rtol, rule.atol)
                        if len(contents) > 1
                        else {"": [BYTES, content.name]}
                    )
                run.executions[site.key] = [Execution({name: leaves})]
                run.counts[site.key] = 1
    return completed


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


def _is_a_table(path: Path, library: str) -> bool:
    # Compiled code that writes JSON is saving a model.
    return not set(path.suffixes).isdisjoint(_TABLES) or (path.suffix == ".json" and library != _NATIVE)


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
