"""Replacing a user's own files: each at one stroke, and all of them or none."""

import contextlib
import errno
import glob
import os
import stat
import uuid
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from harness.core.errors import SetupError, shown
from harness.system.files import real_path

_DRAFT = ".repro-draft-"


@dataclass(frozen=True)
class FileChange:
    """A file's new content, and the content that it was worked out from, which is None for a new file."""

    path: Path
    before: bytes | None
    after: bytes


@dataclass(frozen=True)
class _Drafts:
    """Two complete files beside a change's `target`: `new` makes the change, and `old` takes it back."""

    change: FileChange
    target: Path
    new: Path
    old: Path


def replace_files(changes: Sequence[FileChange]) -> None:
    """Make all of the changes, or raise SetupError and make none. A symbolic link's target is changed.

    All that takes room on the disk is done first. What remains are renames, so a process that is killed
    leaves each file with its old or its new content.
    """
    planned = [_drafts_for(change) for change in changes]
    try:
        for drafts in planned:
            with _failures_named_after(drafts.change.path):
                _check_replaceable(drafts)
                _write_drafts(drafts)
        _rename_all(planned)
    finally:
        for drafts in planned:
            _remove_drafts_of(drafts.target)


def _drafts_for(change: FileChange) -> _Drafts:
    target = real_path(change.path)
    stem = f".{target.name}{_DRAFT}{uuid.uuid4().hex[:8]}"
    return _Drafts(change, target, target.with_name(f"{stem}-new"), target.with_name(f"{stem}-old"))


def _check_replaceable(drafts: _Drafts) -> None:
    change = drafts.change
    target = drafts.target
    content = target.read_bytes() if target.exists() else None
    if content != change.before:
        raise SetupError(f"{shown(change.path)} was edited after it was read")
    if content is None:
        return
    if os.statvfs(target).f_flag & os.ST_RDONLY:
        raise OSError(errno.EROFS, os.strerror(errno.EROFS))
    # A rename asks only for the folder's permission, and root would be given any.
    if not target.stat().st_mode & (stat.S_IWUSR | stat.S_IWGRP | stat.S_IWOTH):
        raise OSError(errno.EACCES, "it is read-only")
    if not os.access(target, os.W_OK):
        raise OSError(errno.EACCES, os.strerror(errno.EACCES))


def _write_drafts(drafts: _Drafts) -> None:
    _write_like(drafts.target, drafts.new, drafts.change.after)
    if drafts.change.before is not None:
        _write_like(drafts.target, drafts.old, drafts.change.before)
        status = drafts.target.stat()
        os.utime(drafts.old, ns=(status.st_atime_ns, status.st_mtime_ns))


def _write_like(model: Path, draft: Path, content: bytes) -> None:
    """Write a file with the owner and the permissions of the `model`, if there is one."""
    has_model = model.exists()
    # The file may hold a password that its own mode keeps from others.
    handle = os.open(draft, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600 if has_model else 0o666)
    with open(handle, "wb") as file:
        file.write(content)
        file.flush()
        # Some file systems report a full disk only now.
        os.fsync(handle)
    if has_model:
        _copy_permissions(model, draft)


def _copy_permissions(model: Path, draft: Path) -> None:
    status = model.stat()
    # Only root may give a file away, while a member of its group may still keep that.
    for owner in (status.st_uid, -1):
        with contextlib.suppress(OSError):
            os.chown(draft, owner, status.st_gid)
            break
    if hasattr(os, "listxattr"):
        # Access control lists are among these.
        with contextlib.suppress(OSError):
            for name in os.listxattr(model):
                os.setxattr(draft, name, os.getxattr(model, name))
    if draft.stat().st_mode != status.st_mode:
        draft.chmod(stat.S_IMODE(status.st_mode))


def _rename_all(planned: Sequence[_Drafts]) -> None:
    """Put each new draft in its target's place. If one fails, undo those before it."""
    begun = []
    try:
        for drafts in planned:
            with _failures_named_after(drafts.change.path):
                _check_replaceable(drafts)
                begun.append(drafts)
                drafts.new.replace(drafts.target)
    except BaseException:
        for drafts in begun:
            _undo(drafts)
        raise


def _undo(drafts: _Drafts) -> None:
    if drafts.new.exists():
        # Its rename did not happen.
        return
    if drafts.change.before is None:
        drafts.target.unlink()
    else:
        drafts.old.replace(drafts.target)


def _remove_drafts_of(target: Path) -> None:
    """Remove this process's drafts, and those that a killed one left."""
    with contextlib.suppress(OSError):
        for draft in target.parent.glob(f".{glob.escape(target.name)}{_DRAFT}*"):
            draft.unlink()


@contextlib.contextmanager
def _failures_named_after(path: Path) -> Iterator[None]:
    """Turn a failure into one that names the user's file, and not a draft."""
    try:
        yield
    except OSError as failure:
        raise SetupError(f"{shown(path)} cannot be written: {failure.strerror}") from None
