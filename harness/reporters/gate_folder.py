"""Which files in the --out folder are a gate's. Those are replaced, and the user's own never are."""

import contextlib
import os
import re
import shlex
import shutil
from collections.abc import Iterable, Sequence
from pathlib import Path

from harness.core.errors import UsageError
from harness.formats.bisect import BISECT_NAME
from harness.formats.gate import (
    CELLS_NAME,
    CONSTRAINTS_NAME,
    COPIES,
    GATE_NAME,
    PATCH_NAME,
    PINS_NAMES,
    WRITTEN_FOLDER,
    GateReport,
    is_written_folder,
)
from harness.formats.plan import PLAN_NAME
from harness.formats.results import LOGS, RESULTS_NAME
from harness.formats.stored import read_stored
from harness.formats.upgrade import STEPS_NAME, UPGRADE_NAME, UPGRADE_SUMMARY_NAME
from harness.project.default_out import harmful_reports
from harness.reporters.files import RENDERED_NAMES
from harness.reporters.ownership import may_replace, refuse_to_overwrite
from harness.reporters.report_folder import is_a_rerun, reruns_in
from harness.system.files import write_atomically

SETUP_LOG = f"{LOGS}/setup.log"
_ALWAYS_WRITTEN = (*RENDERED_NAMES, *PINS_NAMES.values(), GATE_NAME)
_SOMETIMES_WRITTEN = (PATCH_NAME, CONSTRAINTS_NAME, SETUP_LOG, UPGRADE_NAME, UPGRADE_SUMMARY_NAME, STEPS_NAME)
_OWN_LOG = re.compile(r".*-\d+@(from|edit|(unedited-)?(to|way-through|trial)(-\d+)?)(-again)*\.log")


def take_over(folder: Path, sides: Iterable[str | None]) -> None:
    """Remove what the last gate wrote. The pins that it saved stay if they are one of this gate's `sides`."""
    needed = {Path(side).resolve() for side in sides if side}
    for path in (*_without_a_mark(folder), *own_files(folder)):
        if path.resolve() not in needed and path.name not in (CELLS_NAME, STEPS_NAME):
            path.unlink(missing_ok=True)
    if is_written_folder(folder / WRITTEN_FOLDER):
        shutil.rmtree(folder / WRITTEN_FOLDER)
    refuse_to_overwrite(folder, [*_ALWAYS_WRITTEN, CELLS_NAME])


def own_files(folder: Path) -> list[Path]:
    """Return the files that a gate wrote. The logs of cases are not among them, and stay for --reuse."""
    logs = [path for path in (folder / LOGS).glob("*.log") if _OWN_LOG.fullmatch(path.name)]
    named = [folder / name for name in (*_SOMETIMES_WRITTEN, CELLS_NAME, *_ALWAYS_WRITTEN)]
    return [*(path for path in named if path.is_file() and may_replace(path)), *logs]


def paths_of_any_command(folder: Path) -> list[Path]:
    """Return the files and folders in --out that some command may make, replace or remove."""
    paths = [*own_files(folder), *_without_a_mark(folder)]
    paths += filter(may_replace, (folder / name for name in (RESULTS_NAME, PLAN_NAME, BISECT_NAME)))
    paths += [folder / COPIES, *(folder / COPIES).glob("*")]
    # A cell's log is in the folders of its case and its stack.
    logs = folder / LOGS
    paths += [logs, *logs.glob("*/"), *logs.glob("*/*/"), *logs.glob("*@*.log"), *logs.glob("*/*/*@*.log")]
    if is_written_folder(folder / WRITTEN_FOLDER):
        paths += [folder / WRITTEN_FOLDER, *(folder / WRITTEN_FOLDER).rglob("*")]
    return [path for path in paths if os.path.lexists(path)]


def hidden_from_the_team(folder: Path, roots: Sequence[Path], here: Path) -> list[Path]:
    """Return the reports that no side may see: those of --out, and earlier ones that would stop a build."""
    hidden = _reports_among(folder, roots, here)
    # A command from a page writes below the report that it was copied from.
    first_folder = folder.parent if is_a_rerun(folder) else folder
    for related in (first_folder, *reruns_in(first_folder)):
        if related != folder:
            hidden += _reports_among(related, roots, here)
    hidden = [path for path in hidden if set(path.parents).isdisjoint(hidden)]
    for root in {*roots, here, folder.parent}:
        earlier = harmful_reports(root)
        is_in_view = any(root.is_relative_to(top) for top in roots)
        if earlier and earlier != folder and is_in_view and _holds_only_reports(earlier):
            hidden.append(earlier)
    return hidden


def _reports_among(folder: Path, roots: Sequence[Path], here: Path) -> list[Path]:
    """Return the reports among the team's `roots`, or their whole folder if it has nothing else."""
    inside = any(root in folder.parents for root in roots)
    if inside and folder != here and _holds_only_reports(folder):
        return [folder]
    if not inside and folder not in roots:
        return []
    hidden = own_files(folder)
    if is_written_folder(folder / WRITTEN_FOLDER):
        hidden.append(folder / WRITTEN_FOLDER)
    return hidden


def _holds_only_reports(folder: Path) -> bool:
    unmarked = _without_a_mark(folder)

    def is_a_report(path: Path) -> bool:
        if path.name in (LOGS, COPIES) and path.is_dir():
            return all(
                "@" in entry.name or entry.is_dir() or path.name == COPIES or may_replace(entry)
                for entry in path.rglob("*")
            )
        if path.name == ".gitignore":
            # `repro init` writes one.
            return True
        if path in unmarked:
            return True
        if is_written_folder(path):
            return True
        if is_a_rerun(path) and path.is_dir():
            return _holds_only_reports(path)
        return os.path.isfile(path) and path.stat().st_size > 0 and may_replace(path)

    return all(map(is_a_report, folder.iterdir()))


def reserved(folder: Path) -> set[Path]:
    """Return the paths that a gate or an upgrade may write, whether or not they are there."""
    return {folder.resolve() / name for name in (*_ALWAYS_WRITTEN, *_SOMETIMES_WRITTEN, CELLS_NAME)}


def write_own(folder: Path, name: str, content: bytes) -> None:
    """Write one of the gate's files. Raises UsageError if the user has another of that name."""
    path = folder / name
    if path.is_file() and path.read_bytes() == content:
        return
    refuse_to_overwrite(folder, [name])
    write_atomically(path, content)


def _without_a_mark(folder: Path) -> list[Path]:
    """Return the last gate's files that bear no mark, and that only its report names.

    Those are the copies of the team's files, and an earlier release's patch.
    """
    with contextlib.suppress(UsageError):
        last = read_stored(folder / GATE_NAME, GateReport, "")
        words = [*(word for command in last.apply for word in shlex.split(command)), *last.problems]
        candidates = [folder / PATCH_NAME, folder / SETUP_LOG, *(folder / COPIES).glob("*")]
        return [
            path for path in candidates if any(word.endswith(str(path.relative_to(folder))) for word in words)
        ]
    return []
