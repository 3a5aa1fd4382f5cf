"""The parts of the supervisor that need no namespace."""

import os

from harness.system import supervisor


def test_a_folder_that_goes_while_its_mount_is_prepared_stops_no_job(tmp_path, monkeypatch):
    going = tmp_path / "going"
    layer = tmp_path / "layer"
    for folder in (going, layer):
        folder.mkdir()
    make_folder = os.mkdir
    tried = []

    def make_folder_as_the_other_goes(path):
        going.rmdir()
        make_folder(path)

    def refuse_to_mount(source, target, *arguments, **options):
        tried.append(target)
        raise FileNotFoundError(target)

    monkeypatch.setattr(os, "mkdir", make_folder_as_the_other_goes)
    monkeypatch.setattr(supervisor, "mount", refuse_to_mount)
    mounts = [(str(target), str(layer), True, False) for target in (tmp_path / "gone", going)]

    supervisor.apply_mounts(
        {"mounts": mounts, "mount_work": str(tmp_path), "read_only": [], "writable": [], "sockets": []}
    )

    assert tried == [str(going)]
