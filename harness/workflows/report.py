"""`repro report`: one report from the results and logs that several runs left in their folders."""

import shutil
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from harness.core.activity import Activity
from harness.core.errors import NewerFormat, UsageError, shown
from harness.execution.job_log import remove_logs
from harness.formats.changes import compared
from harness.formats.merge import Merged, merge
from harness.formats.plan import PLAN_NAME, plan_path, read_plan
from harness.formats.results import RESULTS_NAME, CellResult, Results, log_name, log_path, read_results
from harness.reporters.files import REPORT_NAMES, write_reports
from harness.reporters.interface import PAGE_NAME
from harness.reporters.ownership import refuse_to_overwrite
from harness.system.files import decode, write_atomically
from harness.workflows.out_folder import logged_in, writable, writing_to


@dataclass
class _ResultFolders:
    """`parts` and `folders` go by the name that messages use. `unreadable` tells of the others."""

    parts: list[tuple[str, Results]] = field(default_factory=list)
    folders: dict[str, Path] = field(default_factory=dict)
    unreadable: list[str] = field(default_factory=list)


def report(
    folders: Sequence[Path], plan_file: Path | None, baseline: Path | None, folder: Path, activity: Activity
) -> Results:
    plan = read_plan(plan_file) if plan_file else None
    stored = _read_folders(folders, folder)
    if not stored.parts and plan is None:
        raise UsageError(f"there are no results to report. {' '.join(stored.unreadable)}")

    earlier, problems = None, list(stored.unreadable)
    if baseline:
        path = baseline if baseline.is_file() else baseline / RESULTS_NAME
        if path.exists():
            earlier = _read_baseline(path, problems)
        else:
            activity.notice(f"there is no baseline in {baseline}, so nothing is compared.")
    merged = merge(stored.parts, problems, plan)
    _check_nothing_is_lost(stored, merged, folder)
    if earlier and earlier.run_id and earlier.run_id == merged.results.run_id:
        activity.notice("the baseline is a report of this same run.")

    refuse_to_overwrite(folder, [*REPORT_NAMES, *[PLAN_NAME] * bool(plan_file)])
    outdated = logged_in(folder)
    with writing_to(folder, activity), writable(folder):
        # It is written last, and must not stand beside newer results if this is killed.
        (folder / PAGE_NAME).unlink(missing_ok=True)
        results = _with_logs(merged, stored, folder)
        results = compared(results, earlier) if earlier else results
        if plan_file:
            write_atomically(folder / PLAN_NAME, decode(plan_path(plan_file).read_bytes(), plan_file))
        write_reports(folder, results)
        remove_logs(folder, outdated.difference(cell.key for cell in results.cells if cell.log))

    return results


def _read_folders(given: Sequence[Path], out: Path) -> _ResultFolders:
    stored = _ResultFolders()
    for path in (path for one in given for path in _result_files(one.absolute(), out)):
        stored.folders[shown(path.parent)] = path.parent
        try:
            stored.parts.append((shown(path.parent), read_results(path, "It was left out.")))
        except NewerFormat:
            raise
        except UsageError as failure:
            stored.unreadable.append(str(failure))
    return stored


def _with_logs(merged: Merged, stored: _ResultFolders, out: Path) -> Results:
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
    below = [
        path for path in sorted(given.glob(f"*/{RESULTS_NAME}")) if path.parent.resolve() != out.resolve()
    ]
    return below if below and not (given / RESULTS_NAME).exists() else [given / RESULTS_NAME]


def _read_baseline(path: Path, problems: list[str]) -> Results | None:
    """A damaged baseline must not cost tonight's report, which is the next night's baseline."""
    try:
        return read_results(path, "Nothing was compared with this baseline.")
    except NewerFormat:
        raise
    except UsageError as failure:
        problems.append(str(failure))
        return None


def _check_nothing_is_lost(stored: _ResultFolders, merged: Merged, out: Path) -> None:
    """One run may be reported in place. Merged into a shard's folder, the rest would next look doubled."""
    inside = [name for name, folder in stored.folders.items() if folder.resolve() == out.resolve()]
    whole = (
        len(stored.folders) == 1
        and merged.origins
        and not any(run.shard and run.shard[1] > 1 for _, run in stored.parts)
    )
    if inside and (out / RESULTS_NAME).exists() and not whole:
        raise UsageError("holds results that the report would replace. Choose another --out.", out)
