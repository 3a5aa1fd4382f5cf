"""The --out folder of a gate: without the last gate's answer, and with all of the user's own files."""

import contextlib
import os
import re
import shlex
import shutil
from collections.abc import Iterable, Sequence
from pathlib import Path

from harness.core.errors import UsageError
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
from harness.formats.results import LOGS
from harness.formats.stored import read_stored
from harness.formats.upgrade import STEPS_NAME, UPGRADE_NAME, UPGRADE_SUMMARY_NAME
from harness.reporters.files import RENDERED_NAMES
from harness.reporters.ownership import is_ours, refuse_to_overwrite
from harness.system.files import write_atomically

SETUP_LOG = f"{LOGS}/setup.log"
_ALWAYS = (*RENDERED_NAMES, *PINS_NAMES.values(), GATE_NAME)
_SOMETIMES = (PATCH_NAME, CONSTRAINTS_NAME, SETUP_LOG, UPGRADE_NAME, UPGRADE_SUMMARY_NAME, STEPS_NAME)
_OWN_LOG = re.compile(r".*-\d+@(from|(to|way-through|trial)(-\d+)?)(-again)?\.log")


def take_over(folder: Path, sides: Iterable[str | None]) -> None:
    """Removes what the last gate wrote. The pins that it saved may be one of this gate's sides."""
    kept = {Path(side).resolve() for side in sides if side}
    # Otherwise the reports there are a run's, which bad usage must not cost.
    of_a_gate = (folder / GATE_NAME).exists()
    for path in (*_without_a_mark(folder), *own_files(folder)) if of_a_gate else ():
        if path.resolve() not in kept and path.name not in (CELLS_NAME, STEPS_NAME):
            path.unlink(missing_ok=True)
    if is_written_folder(folder / WRITTEN_FOLDER):
        shutil.rmtree(folder / WRITTEN_FOLDER)
    refuse_to_overwrite(folder, [*_ALWAYS, CELLS_NAME])


def own_files(folder: Path) -> list[Path]:
    """The logs of cases are not among them, and stay for --reuse."""
    logs = [path for path in (folder / LOGS).glob("*.log") if _OWN_LOG.fullmatch(path.name)]
    named = [folder / name for name in (*_SOMETIMES, CELLS_NAME, *_ALWAYS)]
    return [*logs, *(path for path in named if path.is_file() and is_ours(path))]


def hidden_from_the_team(folder: Path, roots: Sequence[Path]) -> list[Path]:
    """The reports among the team's `roots`, or their whole folder if it has nothing else."""
    inside = any(root in folder.parents for root in roots)
    if inside and folder != Path.cwd() and _holds_only_reports(folder):
        return [folder]
    if not inside and folder not in roots:
        return []
    hidden = own_files(folder)
    if is_written_folder(folder / WRITTEN_FOLDER):
        hidden.append(folder / WRITTEN_FOLDER)
    return hidden


def _holds_only_reports(folder: Path) -> bool:
    def is_a_report(path: Path) -> bool:
        if path.name in (LOGS, COPIES) and path.is_dir():
            return all(
                "@" in one.name or one.is_dir() or path.name == COPIES or is_ours(one)
                for one in path.rglob("*")
            )
        return is_written_folder(path) or (os.path.isfile(path) and path.stat().st_size > 0 and is_ours(path))

    return all(map(is_a_report, folder.iterdir()))


def reserved(folder: Path) -> set[Path]:
    return {folder.resolve() / name for name in (*_ALWAYS, *_SOMETIMES, CELLS_NAME)}


def write_own(folder: Path, name: str, content: bytes) -> None:
    if not ((folder / name).is_file() and (folder / name).read_bytes() == content):
        refuse_to_overwrite(folder, [name])
        write_atomically(folder / name, content)


def _without_a_mark(folder: Path) -> list[Path]:
    """A copy of a team's file has none, nor has an earlier release's patch. The last report names them."""
    with contextlib.suppress(UsageError):
        last = read_stored(folder / GATE_NAME, GateReport, "")
        words = [*(word for command in last.apply for word in shlex.split(command)), *last.problems]
        candidates = [folder / PATCH_NAME, folder / SETUP_LOG, *(folder / COPIES).glob("*")]
        return [
            path for path in candidates if any(word.endswith(str(path.relative_to(folder))) for word in words)
        ]
    return []
