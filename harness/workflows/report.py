"""Collecting the results and logs that several runs left in their folders."""

import shutil
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from harness.core.errors import NewerFormat, UsageError, shown
from harness.formats.merge import Merged
from harness.formats.results import FILE_NAME, CellResult, Results, log_name, log_path, read_results


@dataclass
class ResultFolders:
    """`parts` and `folders` go by the name that messages use. `unreadable` tells of the others."""

    parts: list[tuple[str, Results]] = field(default_factory=list)
    folders: dict[str, Path] = field(default_factory=dict)
    unreadable: list[str] = field(default_factory=list)


def read_folders(given: Sequence[Path], out: Path) -> ResultFolders:
    stored = ResultFolders()
    for path in (path for one in given for path in _result_files(one.absolute(), out)):
        stored.folders[shown(path.parent)] = path.parent
        try:
            stored.parts.append((shown(path.parent), read_results(path, "It was left out.")))
        except NewerFormat:
            raise
        except UsageError as failure:
            stored.unreadable.append(str(failure))
    return stored


def with_logs(merged: Merged, stored: ResultFolders, out: Path) -> Results:
    """Copies each cell's log into `out`. A cell whose log did not come along has none."""

    def copied(cell: CellResult) -> CellResult:
        source = log_path(stored.folders[merged.origins[cell.key]], cell) if cell.log else None
        if source is None:
            return cell.model_copy(update={"log": None})
        target = out / log_name(cell.key)
        if source != target.resolve():
            target.parent.mkdir(parents=True, exist_ok=True)
            target.unlink(missing_ok=True)
            shutil.copyfile(source, target)
        return cell.model_copy(update={"log": log_name(cell.key)})

    return merged.results.model_copy(update={"cells": list(map(copied, merged.results.cells))})


def _result_files(given: Path, out: Path) -> list[Path]:
    """A results file, a run's folder, or a folder of such folders, as CI servers download them."""
    if given.is_file():
        return [given]
    below = [path for path in sorted(given.glob(f"*/{FILE_NAME}")) if path.parent.resolve() != out.resolve()]
    return below if below and not (given / FILE_NAME).exists() else [given / FILE_NAME]
