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
from harness.guest.container_supervisor import CHANGES
from harness.guest.view_setup import remove
from harness.system.view import View

KERNELS = "kernels"


@contextmanager
def packed(job: Job, root: str, mounted_at: str | None = None) -> Iterator[IO[bytes]]:
    """The data that its view links to is copied, unless this machine's files are `mounted_at` a folder."""
    root = root.strip("/")
    entries: dict[str, bytes | None] = dict.fromkeys(["", *FOLDERS])
    if job.gpus:
        # This makes the volume that is mounted there the script's own.
        entries[KERNELS] = None
    entries |= {"supervisor.py": guest.CONTAINER_SUPERVISOR.read_bytes(), f"script/{job.name}.py": job.script}
    entries |= {f"in/{name}": source for name, source in job.inputs.items() if isinstance(source, bytes)}
    copies = {f"{root}/in/{name}": source for name, source in job.inputs.items() if isinstance(source, Path)}
    linked = {str(path) for path in job.view.linked if os.path.exists(path)} if job.view else set()

    def of_the_view(entry: tarfile.TarInfo) -> tarfile.TarInfo | None:
        if entry.issym() and entry.linkname in linked:
            if not mounted_at:
                copies[entry.name] = Path(entry.linkname)
                return None
            entry.linkname = mounted_at + os.path.realpath(entry.linkname)
        return _owned(entry)

    with tempfile.SpooledTemporaryFile(2**24) as stream:
        with tarfile.open(fileobj=stream, mode="w") as archive:
            for name, content in entries.items():
                entry = tarfile.TarInfo(f"{root}/{name}".strip("/"))
                entry.type = tarfile.DIRTYPE if content is None else tarfile.REGTYPE
                entry.mode, entry.size = 0o755, len(content or b"")
                archive.addfile(_owned(entry), io.BytesIO(content or b""))
            if job.view:
                archive.add(job.view.folder, f"{root}/view", filter=of_the_view)
            archive.dereference = True
            for name, source in copies.items():
                archive.add(source, name, filter=_owned)
        stream.seek(0)
        yield stream


def unpacked(chunks: Iterable[bytes]) -> Iterator[tuple[str, bytes]]:
    """Each plain file, under its own name alone."""
    with tarfile.open(fileobj=io.BytesIO(b"".join(chunks))) as archive:
        for entry in archive:
            if entry.isfile() and (content := archive.extractfile(entry)):
                yield PurePosixPath(entry.name).name, content.read()


def take_changes(view: View, chunks: Iterable[bytes]) -> None:
    """Brings the view up to date with what the supervisor found changed in the container."""
    with tempfile.SpooledTemporaryFile(2**24) as stream:
        stream.writelines(chunks)
        stream.seek(0)
        with (
            tarfile.open(fileobj=stream) as outer,
            tarfile.open(fileobj=outer.extractfile(CHANGES)) as changes,
        ):
            for name in json.loads(changes.pax_headers["outdated"]):
                path = view.folder / name
                if path.parent.resolve().is_relative_to(view.folder.resolve()) and path.name != "..":
                    remove(str(path))
            # Unlike "data", this takes the links to the image's packages.
            changes.extractall(
                view.folder,
                filter=lambda entry, to: tarfile.tar_filter(entry, to).replace(
                    uid=os.getuid(), gid=os.getgid()
                ),
            )


def _owned(entry: tarfile.TarInfo) -> tarfile.TarInfo:
    entry.uid, entry.gid, entry.uname, entry.gname = USER_ID, USER_ID, "", ""
    return entry
