"""No write of the team's code leaves its side's view, with namespaces, with Landlock, or in containers."""

import os
import socket
import subprocess
import sys
from pathlib import Path

import pytest

from harness.comparison import written_copies
from harness.comparison.written_copies import WrittenFiles
from harness.system import copied_view as copying
from harness.system.confinement import Confinement
from harness.system.copied_view import COPIED_BYTES, copied_view
from harness.system.overlaid_view import overlaid_view
from harness.system.secrecy import Secret, Secrets
from tests.support.projects import ONE_ENGINE, PYTHON, WITHOUT_NAMESPACES, file_texts, without_landlock

GATE = ["gate", "--upgrade", "lib==2", "--python", PYTHON]


@pytest.fixture
def team(project, index):
    index.wheel("lib", "1", code="def features(): return 42")
    # Only a run shows this break. Reading would find a function that does nothing but raise.
    index.wheel("lib", "2", code="def features(): return 42 // 0")
    project.write("requirements.txt", "lib==1")
    return project


@pytest.fixture
def disk(team, tmp_path):
    """Give a folder outside the repository, to which the repository's `data` leads."""
    (tmp_path / "disk").mkdir()
    (tmp_path / "disk/model.bin").write_text("production")
    (team.root / "data").symlink_to(tmp_path / "disk")
    return tmp_path / "disk"


def script_that_caches_in(folder):
    return f"""
        import os, lib
        open("data/model.bin", "w").write("one epoch")
        if not os.path.exists("{folder}/cache"):
            features = lib.features()
            open("{folder}/cache", "w").write(str(features))
        """


def check_that_a_linked_folder_is_private(team, disk, *options, prefix=()):
    team.write("prepare.py", script_that_caches_in("data"))

    run = team.repro(*GATE, "--check", "python prepare.py", *options, prefix=prefix)

    assert run.code == 1
    assert run.finding_names("introduced") == ["python prepare.py"]
    assert file_texts(disk) == {"model.bin": "production"}
    assert run.gate["written"] == ["data/model.bin"]
    assert file_texts(run.out / "written/data") == {"model.bin": "one epoch"}


@pytest.mark.slow
def test_a_linked_folder_is_unchanged_and_shares_no_cache(team, disk, prefix):
    check_that_a_linked_folder_is_private(team, disk, prefix=prefix)


@ONE_ENGINE
def test_a_linked_folder_is_unchanged_in_containers_too(team, disk, own_images):
    check_that_a_linked_folder_is_private(team, disk, "--backend", "docker")


@pytest.mark.slow
def test_a_linked_folder_is_unchanged_even_where_nothing_protects_a_file(team, disk, isolation):
    check_that_a_linked_folder_is_private(team, disk, prefix=[*WITHOUT_NAMESPACES, *without_landlock()])


@pytest.mark.slow
@pytest.mark.parametrize("parent", ["/tmp", "/var/tmp", "/dev/shm"])
def test_an_absolute_path_is_private_or_else_refused(team, disk, prefix, parent, tmp_path):
    folder = f"{parent}/repro-test-{os.getpid()}-{tmp_path.name}"
    team.write(
        "prepare.py",
        script_that_caches_in(folder).replace(
            "        if not", f"        os.makedirs({folder!r})\n        if not"
        ),
    )

    run = team.repro(*GATE, "--script", "prepare.py", prefix=prefix)

    assert not os.path.exists(folder)
    if prefix == WITHOUT_NAMESPACES:
        assert run.gate["verdict"] == "inconclusive"
        assert folder in run.gate["unknown"][0]["reason"]
    else:
        assert run.gate["verdict"] == "blocked"
        assert not run.gate["unknown"]


@pytest.mark.slow
def test_an_import_that_writes_changes_nothing_and_does_not_block(project, index, disk, prefix):
    index.wheel("eager", "1")
    index.wheel("eager", "2", code=f"open({str(disk / 'model.bin')!r}, 'w').close()")
    project.write("requirements.txt", "eager==1")
    project.write("job.py", "import eager")

    run = project.repro("gate", "--upgrade", "eager==2", "--python", PYTHON, "--no-run", prefix=prefix)

    assert file_texts(disk) == {"model.bin": "production"}
    assert run.gate["verdict"] == ("inconclusive" if prefix == WITHOUT_NAMESPACES else "allowed")


@pytest.mark.slow
def test_a_program_other_than_python_changes_nothing_either(team, disk, prefix):
    check = f"echo more >> {disk}/model.bin; rm {disk}/model.bin; touch {disk}/new; python -V"

    team.repro(*GATE, "--check", check, prefix=prefix)

    assert file_texts(disk) == {"model.bin": "production"}


@pytest.mark.slow
def test_a_file_too_large_to_copy_is_copied_when_python_writes_it(team, isolation):
    with (team.root / "model.bin").open("wb") as file:
        file.truncate(COPIED_BYTES + 1)
    team.write("train.py", "import lib\nopen('model.bin', 'w').write(lib.VERSION * 2)")

    run = team.repro(*GATE, "--script", "train.py", prefix=WITHOUT_NAMESPACES)

    assert "model.bin had '11', and now has '22'" in run.output
    assert (team.root / "model.bin").stat().st_size == COPIED_BYTES + 1


@pytest.mark.slow
def test_what_nothing_can_protect_is_withheld_and_leaves_no_answer(team, isolation):
    with (team.root / "huge.bin").open("wb") as file:
        file.truncate(2**36)
    check = "python -V; echo gone > huge.bin"

    run = team.repro(*GATE, "--check", check, prefix=[*WITHOUT_NAMESPACES, *without_landlock()])

    assert run.code == 3
    assert run.finding_names("unknown") == ["withheld-files"]
    assert "huge.bin" in run.output
    assert (team.root / "huge.bin").stat().st_size == 2**36


@pytest.mark.slow
def test_a_servers_socket_is_reached_only_with_the_network(team, isolation, tmp_path_factory):
    path = str(tmp_path_factory.mktemp("s") / "socket")
    with socket.socket(socket.AF_UNIX) as server:
        server.bind(path)
        server.listen()
        check = f"python -c 'import socket; socket.socket(socket.AF_UNIX).connect(\"{path}\")'"

        assert "which --network lets it reach" in team.repro(*GATE, "--check", check).output
        assert team.repro(*GATE, "--check", check, "--network").code == 0


@pytest.mark.slow
def test_a_home_with_a_disk_mounted_in_it_still_takes_writes(team, isolation, tmp_path):
    home = tmp_path / "home"
    (home / "disk").mkdir(parents=True)
    (home / "settings").write_text("mine")
    mounting = ["unshare", "--user", "--map-root-user", "--mount", "sh", "-c"]
    mounting += [f'mount -t tmpfs tmpfs {home}/disk && exec "$@"', "sh"]
    check = "grep mine ~/settings && mkdir ~/cache && python -V"

    run = team.repro(*GATE, "--check", check, prefix=mounting, HOME=str(home))

    assert run.code == 0
    assert not (home / "cache").exists()


def test_a_copy_links_nothing_unless_the_originals_are_protected(tmp_path, monkeypatch):
    monkeypatch.setattr(copying, "COPIED_BYTES", 5)
    monkeypatch.setattr(copying, "COPIED_BYTES_UNPROTECTED", 5)
    root = tmp_path / "root"
    large = tmp_path / "disk/large"
    root.mkdir()
    large.parent.mkdir()
    large.write_text("more than five")
    (root / "data").symlink_to(large.parent)

    linking = copied_view(tmp_path / "views/a", [root], (), protected=True)
    withholding = copied_view(tmp_path / "views/b", [root], (), protected=False)

    assert linking.stored_path(root / "data/large").resolve() == large
    assert linking.stored_path(root / "data").resolve() == linking.stored_path(large.parent)
    assert withholding.withheld == [large]
    assert os.listdir(withholding.stored_path(root / "data")) == []


def test_the_tests_way_to_switch_landlock_off_works(isolation):
    code = f"from {Confinement.__module__} import Confinement; print(Confinement(isolates=False).protects)"

    assert subprocess.check_output([*without_landlock(), sys.executable, "-c", code]) == b"False\n"


def test_written_files_are_kept_up_to_the_limit_and_without_secrets(tmp_path, monkeypatch):
    monkeypatch.setattr(written_copies, "MOST_BYTES", 30)
    files = {"small": "a", "large": "b" * 40, "settings": "key=made-up-secret"}
    for name, text in files.items():
        (tmp_path / name).write_text(text)
    written_files = WrittenFiles(tmp_path / "out", Secrets([Secret("made-up-secret")]))

    written_files.keep({Path(name): tmp_path / name for name in files})

    assert sorted(os.listdir(tmp_path / "out/written")) == [".gitignore", "small"]
    assert [note.rpartition(" ")[2] for note in written_files.notes()] == ["settings", "large"]


def test_a_written_folder_of_the_teams_own_and_an_earlier_releases_originals_are_left_alone(team):
    team.write("reports/written/essay.txt", "mine")
    team.write(".repro-written/replaced/model.bin", "the only original")
    team.write(".repro-written/record.json", '{"format": 1, "files": {"model.bin": ""}}')
    before = file_texts(team.root)

    run = team.repro(*GATE, "--check", "python -V > essay.txt")

    assert run.code == 0
    assert run.gate["written"] == []
    assert file_texts(run.out / "written") == {"essay.txt": "mine"}
    assert before.items() <= file_texts(team.root).items()


def test_a_folder_of_another_group_gets_a_copy_since_an_overlay_would_refuse_its_writes(
    tmp_path, monkeypatch
):
    root = tmp_path / "team"
    root.mkdir()
    owner = root.stat()
    monkeypatch.setattr(os, "geteuid", lambda: owner.st_uid or 1000)
    monkeypatch.setattr(os, "getegid", lambda: owner.st_gid + 1)

    assert overlaid_view(tmp_path / "view", [root]) is None
