"""Pairs the written files of several runs, and makes a site of each, to be compared as any other value."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from harness.comparison.values.file_contents import FileReadingRules, read_leaves, unread_leaves
from harness.comparison.values.recording import Execution, Recording, WrittenFile
from harness.comparison.values.tolerance import Tolerance
from harness.core.location import Location
from harness.guest.watch.events import WRITTEN, Leaves, Site


class _NamedFile(NamedTuple):
    name: str
    file: WrittenFile


# What a file goes by in every run: its name, or else its writing line and its position among that line's.
_FileKey = str | tuple[Location | None, int]


def with_file_sites(
    old: Sequence[Recording], new: Sequence[Recording], tolerance: Tolerance
) -> tuple[list[Recording], list[Recording]]:
    """Return copies of each side's recordings, with a site for each file. Only files that differ are read."""
    runs = [_copy_of(run) for run in (*old, *new)]
    lasting_names = _names_in_every_run(old) | _names_in_every_run(new)
    files_by_run = [_key_files(run.files, lasting_names) for run in runs]
    library_file_digests = frozenset(digest for run in runs for digest in run.library_file_digests)
    rules = FileReadingRules(tolerance.rtol, tolerance.atol, library_file_digests)

    for key in dict.fromkeys(key for files in files_by_run for key in files):
        _add_file_site(runs, [files.get(key) for files in files_by_run], rules)
    return runs[: len(old)], runs[len(old) :]


def _copy_of(run: Recording) -> Recording:
    return replace(
        run, sites=dict(run.sites), executions=dict(run.executions), counts=dict(run.counts), files_by_site={}
    )


def _names_in_every_run(runs: Sequence[Recording]) -> set[str]:
    return {name for name in runs[0].files if all(name in run.files for run in runs)}


def _key_files(files: Mapping[str, WrittenFile], lasting_names: set[str]) -> dict[_FileKey, _NamedFile]:
    """Key each file by its name. One whose name changes from run to run goes by the line that wrote it."""
    keyed_files: dict[_FileKey, _NamedFile] = {}
    counts_by_line: Counter[Location | None] = Counter()
    for name in sorted(files, key=lambda name: (files[name].order, name)):
        file = files[name]
        if name in lasting_names:
            keyed_files[name] = _NamedFile(name, file)
        else:
            keyed_files[file.location, counts_by_line[file.location]] = _NamedFile(name, file)
            counts_by_line[file.location] += 1
    return keyed_files


def _add_file_site(
    runs: Sequence[Recording], file_of_each_run: Sequence[_NamedFile | None], rules: FileReadingRules
) -> None:
    """Add one file's site to every run, with an execution in each run that wrote the file."""
    versions = [named for named in file_of_each_run if named is not None]
    name, last_file = versions[-1]
    if last_file.doubt and len(versions) < len(runs):
        # A library names its own files as it likes.
        return
    leaves_by_content = _read_versions({named.file.content for named in versions}, rules)
    site = Site(WRITTEN, name, cell=None, line=0, column=0, last_line=0, labels=[name])
    for run, named in zip(runs, file_of_each_run, strict=True):
        run.sites[site.key] = site
        run.files_by_site[site.key] = last_file
        if named is not None:
            leaves = leaves_by_content.get(named.file.content, {})
            run.executions[site.key] = [Execution({name: leaves})]
            run.counts[site.key] = 1


def _read_versions(contents: set[Path | None], rules: FileReadingRules) -> dict[Path | None, Leaves]:
    """Read each content that one file has in some run. If one can be compared only as bytes, so are all."""
    if None in contents:
        # In some run, the file counts as compared.
        return {}
    paths = [path for path in contents if path]
    as_bytes: dict[Path | None, Leaves] = {path: unread_leaves(path) for path in paths}
    if len(paths) == 1:
        return as_bytes
    as_parts: dict[Path | None, Leaves] = {path: read_leaves(path, rules) for path in paths}
    if any(as_parts[path] == as_bytes[path] for path in paths):
        return as_bytes
    return as_parts
