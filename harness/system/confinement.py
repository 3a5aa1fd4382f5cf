"""Keeping a command from changing this machine's files, as well as the system allows."""

import contextlib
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
    """Return why this system cannot isolate a command, found by trying."""
    with tempfile.TemporaryDirectory(prefix="repro-") as folder:
        trial = Command(["/bin/sh", "-c", ":"], Path("/"), {}, isolate=True, read_only=[Path(folder)])
        try:
            launch(trial, lambda _: None)
        except SetupError as failure:
            return str(failure).removeprefix("cannot start /bin/sh: ")
    return None


class Confinement:
    """With isolation, mounts protect the files. Without, Landlock does. Each is found by trying it."""

    def __init__(self, isolates: bool) -> None:
        self._trial = Command(["/bin/sh", "-c", ":"], Path("/"), {}, isolates)
        self.protects = _starts(replace(self._trial, writable=[]))

    def view(self, folder: Path, roots: Sequence[Path], left_out: Collection[Path]) -> View:
        """Make a view of overlays where the system has them, and a copy elsewhere."""
        view = self._overlaid(folder / "overlaid", roots)
        if view and _starts(self.applied(self._trial, [], view)):
            return view
        return copied_view(folder / "copied", roots, left_out, self.protects)

    def applied(self, command: Command, writable: Sequence[Path], view: View | None) -> Command:
        """Return the command, able to write only to these folders and to the view.

        Without a view, other writes go to a passing one in the first of the folders, or are refused.
        """
        if view:
            command = replace(command, folder=view.seen(command.folder))
            writable = [*writable, view.folder]
        else:
            view = self._overlaid(writable[0] / "view", [])
        if not self.protects:
            return command
        command = replace(command, writable=[folder.resolve() for folder in writable])
        if view and view.overlaid:
            work = Path(tempfile.mkdtemp(prefix="work-", dir=view.folder))
            return replace(command, mounts=view.mounts, mount_work=work)
        return command

    def _overlaid(self, folder: Path, roots: Sequence[Path]) -> View | None:
        if self.protects and self._trial.isolate:
            with contextlib.suppress(OSError):
                folder.mkdir()
                # Without these, an overlay mounts and then fails to replace a folder.
                os.setxattr(folder, "user.repro", b"")
                return overlaid_view(folder, roots)
        return None


def _starts(trial: Command) -> bool:
    try:
        return launch(trial, len).code == 0
    except SetupError:
        return False
