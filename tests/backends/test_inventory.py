"""What counts as a change to an environment, and which installed files their RECORD confirms."""

import base64
import hashlib
import os
import shutil

import pytest

from harness.backends.local import inventory as inventory_module
from harness.backends.local.inventory import Inventory, is_unchanged
from harness.backends.local.records import unconfirmed_files
from harness.system.digests import LARGE, file_digest

PACKAGES = "lib/python3.11/site-packages"
MODULE = f"{PACKAGES}/lib/deep/part.py"
HEADER = f"{PACKAGES}/lib/include/part.h"
LIBRARY = f"{PACKAGES}/lib/native.so"


def write(path, content=b""):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content)


def edit_keeping_size_and_time(path):
    """Change the first byte, and keep the size and the modification time."""
    before = path.stat()
    # A kernel's clock for files may tick only every few milliseconds.
    while path.stat().st_ctime_ns == before.st_ctime_ns:
        with path.open("r+b") as file:
            file.write(b"#")
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))


def inventory_of(folder):
    inventory = Inventory(folder)
    inventory.update()
    return inventory


@pytest.fixture
def folder(tmp_path, monkeypatch):
    """Give an environment's folder, with the inventory of the build "first"."""
    monkeypatch.setenv("REPRO_CACHE_DIR", str(tmp_path / "cache"))
    folder = tmp_path / "environment"
    for name in (MODULE, HEADER, "bin/tool", "../python"):
        write(folder / name, b"VALUE = 1")
    write(folder / LIBRARY, bytes(LARGE))
    (folder / "bin/python").symlink_to(tmp_path / "python")
    inventory_of(folder).save("first")
    return folder


HARMLESS = {
    "a module's time": lambda folder: os.utime(folder / MODULE, (1, 1)),
    "a large file's time": lambda folder: os.utime(folder / LIBRARY, (1, 1)),
    "the interpreter's time": lambda folder: os.utime(folder / "bin/python", (1, 1)),
    "the same bytes again": lambda folder: write(folder / MODULE, b"VALUE = 1"),
    "another link": lambda folder: os.link(folder / MODULE, folder.parent / "elsewhere"),
    "bytecode at the top": lambda folder: write(folder / PACKAGES / "__pycache__/six.pyc"),
    "bytecode further down": lambda folder: write(folder / PACKAGES / "lib/deep/__pycache__/part.pyc"),
}
HARMFUL = {
    "an edit": lambda folder: write(folder / MODULE, b"VALUE = 22"),
    "an edit of a large file": lambda folder: write(folder / LIBRARY, b"1" * LARGE),
    "an edit of a program": lambda folder: write(folder / "bin/tool", b"VALUE = 22"),
    "a deleted module": lambda folder: (folder / MODULE).unlink(),
    "a deleted interpreter": lambda folder: (folder.parent / "python").unlink(),
    "an added module": lambda folder: write(folder / PACKAGES / "sitecustomize.py"),
    "an added folder": lambda folder: (folder / PACKAGES / "namespace").mkdir(),
}


@pytest.mark.parametrize("thorough", [False, True])
@pytest.mark.parametrize("change", [*HARMLESS, *HARMFUL])
def test_only_other_content_is_a_change(folder, change, thorough):
    (HARMLESS | HARMFUL)[change](folder)

    is_harmless = change in HARMLESS
    assert is_unchanged(folder, "first", thorough=thorough) == is_harmless
    # The first check may have stored new stamps.
    assert is_unchanged(folder, "first", thorough=thorough) == is_harmless


@pytest.mark.parametrize(("name", "edit"), [(MODULE, edit_keeping_size_and_time), (HEADER, write)])
def test_a_thorough_check_finds_an_edit_with_the_old_size_and_time_or_in_a_header(folder, name, edit):
    edit(folder / name)

    assert not is_unchanged(folder, "first", thorough=True)


def test_an_environment_that_was_built_anew_is_not_the_one_that_a_job_started_in(folder):
    inventory_of(folder).save("second")

    assert not is_unchanged(folder, "first", thorough=False)


def test_an_edit_while_the_build_finishes_does_not_become_part_of_it(folder):
    inventory = inventory_of(folder)
    write(folder / MODULE, b"VALUE = 22")
    inventory.add_new_files()
    inventory.save("second")

    assert not is_unchanged(folder, "second", thorough=False)


def test_only_a_file_with_a_new_stamp_is_read_and_only_once(folder, monkeypatch):
    paths_read = []

    def recording_digest(path, stamp):
        paths_read.append(path)
        return file_digest(path, stamp)

    monkeypatch.setattr(inventory_module, "file_digest", recording_digest)
    os.utime(folder / MODULE, (1, 1))
    os.link(folder / LIBRARY, folder.parent / "elsewhere")

    assert all(is_unchanged(folder, "first", thorough=thorough) for thorough in (False, True, False, True))
    assert paths_read == [str(folder / MODULE)]


def test_a_file_that_two_new_environments_share_is_read_once(folder, monkeypatch):
    linked = folder.with_name("linked")
    shutil.copytree(folder, linked, copy_function=os.link, symlinks=True)
    already_read = {}
    first = Inventory(folder, already_read)
    first.update()
    write(linked / MODULE, b"VALUE = 22")
    monkeypatch.setattr(inventory_module, "file_digest", lambda path, stamp: "read again")

    second = Inventory(linked, already_read)
    second.update()

    assert second.digests == {**first.digests, MODULE: "read again"}


def test_the_next_run_finds_an_edit_that_a_shared_reading_missed(folder):
    already_read = {}
    Inventory(folder, already_read).update()
    edit_keeping_size_and_time(folder / MODULE)
    second = Inventory(folder, already_read)
    second.update()
    second.save("second")

    assert not is_unchanged(folder, "second", thorough=True)


def test_a_large_archive_that_is_rebuilt_with_its_old_size_and_time_has_a_new_digest(folder):
    before = file_digest(folder / LIBRARY)
    edit_keeping_size_and_time(folder / LIBRARY)

    assert before != file_digest(folder / LIBRARY) == hashlib.sha256(b"#" + bytes(LARGE - 1)).hexdigest()


def record_hash(content):
    return "sha256=" + base64.urlsafe_b64encode(hashlib.sha256(content).digest()).decode().rstrip("=")


def test_a_record_confirms_only_the_files_that_have_its_hashes(folder):
    right_hash = record_hash(b"VALUE = 1")
    records = {
        "sound": (
            f"lib/deep/part.py,{right_hash},9\n../../../bin/tool,{right_hash},9\nsound-1.dist-info/RECORD,,"
        ),
        "overwritten": f"lib/deep/part.py,{record_hash(b'its own')},7\nlib/__pycache__/part.pyc,,",
        "Edited_One": f"lib/include/part.h,{record_hash(b'as released')},11",
        "deleted": f"gone.py,{right_hash},9",
        "hashless": "lib/native.so,,",
    }
    for name, text in records.items():
        write(folder / PACKAGES / f"{name}-1.dist-info/RECORD", text.encode())

    unconfirmed = unconfirmed_files(inventory_of(folder))

    assert {name: list(files) for name, files in unconfirmed.items()} == {
        "edited-one": [HEADER],
        "deleted": [f"{PACKAGES}/gone.py"],
        "hashless": [LIBRARY],
    }
