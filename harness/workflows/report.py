"""The work of `repro report`: merging the results and logs of several runs into one report."""

import shutil
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from harness.core.activity import Activity
from harness.core.errors import NewerFormat, UsageError
from harness.core.garbage_collection import never_collected
from harness.core.paths import path_from
from harness.execution.job_log import remove_logs
from harness.formats.changes import compare_with_baseline
from harness.formats.merge import Merged, merge
from harness.formats.plan import PLAN_NAME, plan_path, read_plan
from harness.formats.results import RESULTS_NAME, CellResult, Results, log_name, log_path, read_results
from harness.reporters.files import REPORT_NAMES, write_reports
from harness.reporters.interface import PAGE_NAME
from harness.reporters.ownership import refuse_to_overwrite
from harness.system.files import decode, write_atomically
from harness.workflows.out_folder import earlier_cell_keys, write_errors_as_bad_usage, writing_to


@dataclass
class _ResultFolders:
    """The results that were read. Each folder goes by the name that messages use for it."""

    parts: list[tuple[str, Results]] = field(default_factory=list)
    folders: dict[str, Path] = field(default_factory=dict)
    # A message for each folder that could not be read.
    unreadable: list[str] = field(default_factory=list)


def merge_reports(
    folders: Sequence[Path],
    plan_file: Path | None,
    baseline: Path | None,
    out: Path,
    here: Path,
    activity: Activity,
) -> Results:
    """Merge the results in `folders`, compare them with the baseline, and write the reports to `out`.

    `out` is absolute. The other paths are as they were typed in the folder `here`.
    """
    if plan_file:
        plan_file = here / plan_file
    plan = read_plan(plan_file) if plan_file else None
    with never_collected():
        stored = _read_folders(folders, out, here)
    if not stored.parts and plan is None:
        raise UsageError(f"there are no results to report. {' '.join(stored.unreadable)}")

    earlier = None
    problems = list(stored.unreadable)
    if baseline:
        path = here / baseline
        if not path.is_file():
            path /= RESULTS_NAME
        if path.exists():
            with never_collected():
                earlier = _read_baseline(path, problems)
        else:
            activity.notice(f"there is no baseline in {baseline}, so nothing is compared.")
    merged = merge(stored.parts, problems, plan)
    _check_nothing_is_lost(stored, merged, out)
    if earlier and earlier.run_id and earlier.run_id == merged.results.run_id:
        activity.notice("the baseline is a report of this same run.")

    names_written = list(REPORT_NAMES)
    if plan_file:
        names_written.append(PLAN_NAME)
    refuse_to_overwrite(out, names_written)
    outdated = earlier_cell_keys(out)
    with writing_to(out, activity), write_errors_as_bad_usage(out):
        # It is written last, and must not stand beside newer results if this is killed.
        (out / PAGE_NAME).unlink(missing_ok=True)
        results = _copy_logs(merged, stored, out)
        if earlier:
            results = compare_with_baseline(results, earlier)
        if plan_file:
            write_atomically(out / PLAN_NAME, decode(plan_path(plan_file).read_bytes(), plan_file))
        write_reports(out, results)
        remove_logs(out, outdated.difference(cell.key for cell in results.cells if cell.log))

    return results


def _read_folders(sources: Sequence[Path], out: Path, here: Path) -> _ResultFolders:
    stored = _ResultFolders()
    paths = []
    for source in sources:
        paths += _result_files(here / source, out)
    for path in paths:
        name = path_from(here, path.parent)
        stored.folders[name] = path.parent
        try:
            stored.parts.append((name, read_results(path, "It was left out.")))
        except NewerFormat:
            raise
        except UsageError as failure:
            stored.unreadable.append(str(failure))
    return stored


def _copy_logs(merged: Merged, stored: _ResultFolders, out: Path) -> Results:
    """Copy each cell's log into `out`. In the results, a cell whose log did not come along has none."""

    def with_copied_log(cell: CellResult) -> CellResult:
        source = log_path(stored.folders[merged.origins[cell.key]], cell) if cell.log else None
        if source is None:
            return cell.model_copy(update={"log": None})
        target = out / log_name(cell.key)
        if not (target.exists() and source.resolve() == target.resolve()):
            target.parent.mkdir(parents=True, exist_ok=True)
            target.unlink(missing_ok=True)
            shutil.copyfile(source, target)
        return cell.model_copy(update={"log": log_name(cell.key)})

    return merged.results.model_copy(update={"cells": list(map(with_copied_log, merged.results.cells))})


def _result_files(source: Path, out: Path) -> list[Path]:
    """Return the results files in a source.

    That is one such file, a run's folder, or a folder of such folders, as CI servers download them.
    """
    if source.is_file():
        return [source]
    in_subfolders = [
        path for path in sorted(source.glob(f"*/{RESULTS_NAME}")) if path.parent.resolve() != out.resolve()
    ]
    if in_subfolders and not (source / RESULTS_NAME).exists():
        return in_subfolders
    return [source / RESULTS_NAME]


def _read_baseline(path: Path, problems: list[str]) -> Results | None:
    """Return the baseline, or add to `problems` if it is damaged.

    That must not cost tonight's report, which is the next night's baseline.
    """
    try:
        return read_results(path, "Nothing was compared with this baseline.")
    except NewerFormat:
        raise
    except UsageError as failure:
        problems.append(str(failure))
        return None


def _check_nothing_is_lost(stored: _ResultFolders, merged: Merged, out: Path) -> None:
    """Refuse to write over one of the inputs, unless that is the only one and a whole run.

    If shards were merged into one shard's folder, the others would look doubled the next time.
    """
    is_among_inputs = any(folder.resolve() == out.resolve() for folder in stored.folders.values())
    has_partial_run = any(run.shard and run.shard[1] > 1 for _, run in stored.parts)
    is_one_whole_run = len(stored.folders) == 1 and merged.origins and not has_partial_run
    if is_among_inputs and (out / RESULTS_NAME).exists() and not is_one_whole_run:
        raise UsageError("holds results that the report would replace. Choose another --out.", out)
