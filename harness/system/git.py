"""Calls git. A refusal is an error with git's own reason, and is never taken for an answer."""

import os
import subprocess
from collections.abc import Mapping
from pathlib import Path

from harness.core.errors import SetupError
from harness.core.text import shortened
from harness.system.files import real_path
from harness.system.secrecy import redacted

# The exit code with which `rev-parse --verify --quiet` and `merge-base` say "there is none".
_NONE_FOUND = 1


class GitError(SetupError):
    """Raised when git refuses or fails, or is not installed."""


def git(folder: Path, *arguments: str, variables: Mapping[str, str] = {}, given: bytes = b"") -> bytes:
    """Run git in a folder with the `given` input, and return its output. Raise GitError if it fails."""
    return _output_of(_run(folder, arguments, variables, given), folder)


def is_in_a_repository(folder: Path) -> bool:
    """Return whether the folder is in a repository. Raise GitError if it is in one that git cannot read."""
    try:
        git(folder, "rev-parse", "--git-dir")
    except GitError:
        if _has_git_data(folder):
            raise
        return False
    return True


def object_named(folder: Path, name: str) -> str | None:
    """Return the ID of an object such as `HEAD:./file`, or None if the repository has no such object."""
    # Older versions of git lack --end-of-options, and no object's name starts with a dash.
    if name.startswith("-") or "\0" in name:
        return None
    return _id_if_any(folder, "rev-parse", "--verify", "--quiet", name)


def commit_named(folder: Path, revision: str) -> str | None:
    """Return the ID of a commit, or None if the repository lacks it."""
    return object_named(folder, f"{revision}^{{commit}}")


def checked_out_commit(folder: Path) -> str | None:
    """Return the ID of HEAD, or None outside a repository and before its first commit."""
    if not is_in_a_repository(folder):
        return None
    return commit_named(folder, "HEAD")


def merge_base(folder: Path, first: str, second: str) -> str | None:
    """Return the commit at which two histories part, or None if they share none."""
    return _id_if_any(folder, "merge-base", first, second)


def is_shallow(folder: Path) -> bool:
    return git(folder, "rev-parse", "--is-shallow-repository").strip() == b"true"


def _id_if_any(folder: Path, *arguments: str) -> str | None:
    """Return the ID that a git command prints, or None if git says that there is none."""
    completed = _run(folder, arguments, {})
    if completed.returncode == _NONE_FOUND:
        return None
    return _output_of(completed, folder).decode().strip()


def _run(
    folder: Path, arguments: tuple[str, ...], variables: Mapping[str, str], given: bytes = b""
) -> subprocess.CompletedProcess[bytes]:
    try:
        return subprocess.run(
            ["git", *arguments],
            cwd=folder,
            env={**os.environ, **variables},
            input=given,
            capture_output=True,
        )
    except OSError as failure:
        raise GitError(
            f"git is needed to read the repository at {folder}, and cannot be started: {failure.strerror}. "
            "Install git."
        ) from None


def _output_of(completed: subprocess.CompletedProcess[bytes], folder: Path) -> bytes:
    if completed.returncode == 0:
        return completed.stdout
    message = redacted(completed.stderr.decode(errors="replace"))
    lines = [shortened(line.removeprefix("fatal: "), 600) for line in message.splitlines() if line.strip()]
    reason = "\n".join(lines[:10]) or f"exit code {completed.returncode}"
    raise GitError(f"git failed in {folder}: {reason}")


def _has_git_data(folder: Path) -> bool:
    """Return whether there is a `.git` with content in any of the folders in which git looks for one."""
    start = real_path(folder)
    if not os.path.isdir(start):
        return False
    ceilings = os.environ.get("GIT_CEILING_DIRECTORIES", "").split(os.pathsep)
    ceiling_folders = {real_path(Path(ceiling)) for ceiling in ceilings if ceiling} - {start}
    for candidate in (start, *start.parents):
        if candidate in ceiling_folders or candidate.stat().st_dev != start.stat().st_dev:
            return False
        if _has_content(candidate / ".git"):
            return True
    return False


def _has_content(path: Path) -> bool:
    if not os.path.isdir(path):
        # uv puts an empty file of this name into its cache, to end git's search.
        return os.path.isfile(path) and path.stat().st_size > 0
    try:
        return bool(os.listdir(path))
    except PermissionError:
        return True
