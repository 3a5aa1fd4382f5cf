"""Keeping a command from changing this machine's files, as well as the system allows."""

import os
import tempfile
from collections.abc import Collection, Sequence
from dataclasses import replace
from pathlib import Path

from harness.core.errors import SetupError
from harness.system.copied_view import copied_view
from harness.system.launch import Command, launch
from harness.system.overlaid_view import overlaid_view
from harness.system.view import View


def isolation_refusal() -> str | None:
    """Try to isolate a command. Return why this system cannot, or None if it can."""
    with tempfile.TemporaryDirectory(prefix="repro-") as folder:
        trial = Command(["/bin/sh", "-c", ":"], Path("/"), {}, isolate=True, read_only=[Path(folder)])
        try:
            launch(trial, _discard)
        except SetupError as failure:
            return str(failure).removeprefix("cannot start /bin/sh: ")
    return None


class Confinement:
    """The means by which this system keeps a command from writing to its files.

    With isolation these are mounts, and without it Landlock. `protects` says whether a trial of them worked.
    """

    def __init__(self, *, isolates: bool) -> None:
        self._trial = Command(["/bin/sh", "-c", ":"], Path("/"), {}, isolate=isolates)
        self.protects = _succeeds(replace(self._trial, writable=[]))

    def view(self, folder: Path, roots: Sequence[Path], left_out: Collection[Path]) -> View:
        """Make a view of overlays where the system has them, and a copy elsewhere."""
        view = self._try_overlays(folder / "overlaid", roots)
        if view and _succeeds(self.confine(self._trial, [], view)):
            return view
        return copied_view(folder / "copied", roots, left_out, protected=self.protects)

    def confine(self, command: Command, writable: Sequence[Path], view: View | None) -> Command:
        """Return the command, able to write only to these folders and to the view.

        Without a view, other writes go to a temporary view in the first of the folders, or are refused.
        """
        if view:
            command = replace(command, folder=view.job_path(command.folder))
            writable = [*writable, view.folder]
        else:
            view = self._try_overlays(writable[0] / "view", [])
        if not self.protects:
            return command
        command = replace(command, writable=[folder.resolve() for folder in writable])
        if view and view.overlaid:
            work = Path(tempfile.mkdtemp(prefix="work-", dir=view.folder))
            return replace(command, mounts=view.mounts, mount_work=work)
        return command

    def _try_overlays(self, folder: Path, roots: Sequence[Path]) -> View | None:
        if not self.protects or not self._trial.isolate:
            return None
        try:
            folder.mkdir()
            # Without extended attributes, an overlay mounts and then fails to replace a folder.
            os.setxattr(folder, "user.repro", b"")
            return overlaid_view(folder, roots)
        except OSError:
            return None


def _succeeds(trial: Command) -> bool:
    try:
        return launch(trial, _discard).code == 0
    except SetupError:
        return False


def _discard(output: bytes) -> None:
    pass
