"""A job's files into its container and out of it, as the tar streams that the engine takes."""

import io
import json
import os
import tarfile
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path, PurePosixPath
from typing import IO

from harness import guest
from harness.backends.base import FOLDERS, Job
from harness.backends.docker.dockerfile import USER_ID
from harness.guest.container_supervisor import CHANGES_ARCHIVE
from harness.guest.view_setup import remove_path
from harness.system.view import View

KERNELS = "kernels"


@contextmanager
def pack_job(job: Job, root: str, mounted_at: str | None = None) -> Iterator[IO[bytes]]:
    """Give a tar stream that has the job's folders, script, inputs and view below `root`.

    The data that the view links to is copied, unless this machine's files are `mounted_at` a folder.
    """
    root = root.strip("/")
    copies = {f"{root}/in/{name}": source for name, source in job.inputs.items() if isinstance(source, Path)}
    with tempfile.SpooledTemporaryFile(2**24) as stream:
        with tarfile.open(fileobj=stream, mode="w") as archive:
            _add_job_files(archive, job, root)
            if job.view:
                copies |= _add_view(archive, job.view, f"{root}/view", mounted_at)
            archive.dereference = True
            for name, source in copies.items():
                archive.add(source, name, filter=_owned_by_the_job)
        stream.seek(0)
        yield stream


def _add_job_files(archive: tarfile.TarFile, job: Job, root: str) -> None:
    """Add the job's folders, its supervisor, its script, and the inputs that are given as bytes."""
    folders = ["", *FOLDERS]
    if job.gpus:
        # This makes the volume that is mounted there the script's own.
        folders.append(KERNELS)
    for name in folders:
        entry = _new_entry(root, name)
        entry.type = tarfile.DIRTYPE
        archive.addfile(entry)

    files = {"supervisor.py": guest.CONTAINER_SUPERVISOR.read_bytes(), f"script/{job.name}.py": job.script}
    files |= {f"in/{name}": source for name, source in job.inputs.items() if isinstance(source, bytes)}
    for name, content in files.items():
        entry = _new_entry(root, name)
        entry.size = len(content)
        archive.addfile(entry, io.BytesIO(content))


def _new_entry(root: str, name: str) -> tarfile.TarInfo:
    entry = tarfile.TarInfo(f"{root}/{name}".strip("/"))
    entry.mode = 0o755
    return _owned_by_the_job(entry)


def _add_view(archive: tarfile.TarFile, view: View, name: str, mounted_at: str | None) -> dict[str, Path]:
    """Add a view's folder, and return the linked files that still have to be copied, by their names."""
    linked = {str(path) for path in view.linked if os.path.exists(path)}
    copies = {}

    def redirect_link(entry: tarfile.TarInfo) -> tarfile.TarInfo | None:
        if entry.issym() and entry.linkname in linked:
            if not mounted_at:
                copies[entry.name] = Path(entry.linkname)
                return None
            entry.linkname = mounted_at + os.path.realpath(entry.linkname)
        return _owned_by_the_job(entry)

    archive.add(view.folder, name, filter=redirect_link)
    return copies


def unpack_files(chunks: Iterable[bytes]) -> Iterator[tuple[str, bytes]]:
    """Yield the name, without its folders, and the content of each plain file in a tar stream."""
    with tarfile.open(fileobj=io.BytesIO(b"".join(chunks))) as archive:
        for entry in archive:
            if not entry.isfile():
                continue
            content = archive.extractfile(entry)
            if content:
                yield PurePosixPath(entry.name).name, content.read()


def take_changes(view: View, chunks: Iterable[bytes]) -> None:
    """Bring the view up to date with what the supervisor found changed in the container."""
    with tempfile.SpooledTemporaryFile(2**24) as stream:
        stream.writelines(chunks)
        stream.seek(0)
        with (
            tarfile.open(fileobj=stream) as outer,
            tarfile.open(fileobj=outer.extractfile(CHANGES_ARCHIVE)) as changes,
        ):
            for name in json.loads(changes.pax_headers["outdated"]):
                path = view.folder / name
                if path.parent.resolve().is_relative_to(view.folder.resolve()) and path.name != "..":
                    remove_path(str(path))
            changes.extractall(view.folder, filter=_owned_by_this_user)


def _owned_by_this_user(entry: tarfile.TarInfo, destination: str) -> tarfile.TarInfo:
    # Unlike the "data" filter, this one takes the links to the image's packages.
    return tarfile.tar_filter(entry, destination).replace(uid=os.getuid(), gid=os.getgid())


def _owned_by_the_job(entry: tarfile.TarInfo) -> tarfile.TarInfo:
    entry.uid = USER_ID
    entry.gid = USER_ID
    entry.uname = ""
    entry.gname = ""
    return entry
