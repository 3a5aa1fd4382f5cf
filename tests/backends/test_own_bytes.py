"""An environment holds the release's own bytes, whatever happened to uv's cache or to a local archive."""

import json
import os

import pytest

from tests.support.local_index import LocalIndex
from tests.support.own_tools import uv_project
from tests.support.projects import FAILS, ONE_ENGINE, PYTHON, WITHOUT_NAMESPACES, run_pasted

pytestmark = pytest.mark.slow

GATE = ["gate", "--from", "requirements.txt", "--python", PYTHON]
WHEEL = "lib-2-py3-none-any.whl"
BUILDS_A_WHEEL = """
import os, zipfile
def build_wheel(folder, *_, **__):
    with zipfile.ZipFile(os.path.join(folder, "lib-2-py3-none-any.whl"), "w") as wheel:
        wheel.writestr("lib.py", CODE)
        wheel.writestr("lib-2.dist-info/METADATA", open("PKG-INFO").read())
        wheel.writestr("lib-2.dist-info/WHEEL", "Wheel-Version: 1.0\\nRoot-Is-Purelib: true\\n")
        wheel.writestr("lib-2.dist-info/RECORD", "")
    return "lib-2-py3-none-any.whl"
"""


def users_own_file(project, requirement, name):
    """Return a file in an environment of the user's, which uv has linked from its cache."""
    command = f"uv venv -q --python {PYTHON} ../own && uv pip install -p ../own {requirement}"
    assert run_pasted(project, command, UV_LINK_MODE="hardlink").returncode == 0
    return next(project.root.parent.glob(f"own/lib/*/site-packages/{name}"))


def overwrite_keeping_the_time(path, content):
    path.write_bytes(content)
    os.utime(path, (1e9, 1e9))


@pytest.mark.parametrize("when", ["before the first gate", "between two gates", "without isolation"])
def test_an_edit_in_another_uv_environment_does_not_hide_a_break(project, index, isolation, when):
    index.wheel("lib", "1", files={"parts/deep/part.py": "old = 1"})
    index.wheel("lib", "2", files={"parts/deep/part.py": "new = 1"})
    project.write("requirements.txt", "lib==1")
    project.write("app.py", "from parts.deep.part import old")
    arguments = [*GATE, "--upgrade", "lib==2", "--check", "python app.py"]
    edited = users_own_file(project, "lib==2", "parts/deep/part.py")
    os.utime(edited, (1e9, 1e9))
    if when == "between two gates":
        assert project.repro(*arguments).code == 1

    overwrite_keeping_the_time(edited, b"old = 1")
    run = project.repro(*arguments, prefix=WITHOUT_NAMESPACES if when == "without isolation" else ())

    assert run.code == 1
    assert "python app.py" in run.finding_names("introduced")
    assert "Files of lib were edited" in run.output
    assert edited.read_text() == "old = 1"


@pytest.mark.parametrize("record", [None, ""], ids=["with hashes", "without hashes"])
def test_an_edited_release_is_fetched_once_and_again_only_if_that_copy_is_edited(project, index, record):
    index.wheel("lib", "1", digest=record)
    index.wheel("extra", "1")
    for name, dependencies in {"alone": ["lib"], "beside": ["lib", "extra"]}.items():
        project.case(name, f"import lib\nif lib.VERSION == '1': {FAILS}", dependencies=dependencies)
    users_own_file(project, "lib", "lib.py").write_text("VERSION = 'edited'")

    assert project.repro("run").code == 0
    first, second = project.root.parent.glob("cache/*/environments/*/lib/*/site-packages/lib.py")
    assert first.samefile(second)

    first.write_text("1 / 0")
    assert project.repro("run").code == 0


def test_an_edited_release_that_cannot_be_fetched_again_is_an_error(project, index):
    index.wheel("lib", "1")
    project.case("one", f"import lib\n{FAILS}", dependencies=["lib"])
    users_own_file(project, "lib", "lib.py").write_text("")

    run = project.repro("run", UV_OFFLINE="1")

    assert "lib in uv's cache does not match its RECORD" in run.cell(outcome="error")["reason"]


def test_new_times_new_bytecode_and_an_earlier_releases_manifest_stop_no_cell(project, index):
    index.wheel("lib", "1", files={"lib_tests/tests/part.py": ""})
    project.case("one", f"import lib\n{FAILS}", dependencies=["lib"])
    assert project.repro("run").code == 0
    (manifest,) = project.root.parent.glob("cache/*/environments/*/repro-ready")
    assert (
        run_pasted(project, f"{manifest.parent}/bin/python -c 'import lib_tests.tests.part'").returncode == 0
    )
    assert list(manifest.parent.rglob("part.*.pyc"))
    os.utime(next(manifest.parent.rglob("lib.py")), (1e9, 1e9))

    run = project.repro("run")
    assert run.code == 0
    assert "installing" not in run.output

    earlier = {"python": PYTHON, "versions": {"lib": "1"}, "parts": {}, "outline": "0", "stamps": "0"}
    manifest.write_text(json.dumps(earlier))
    run = project.repro("run")
    assert run.code == 0
    assert "installing" in run.output


def test_without_isolation_a_script_may_write_bytecode(project, index, isolation):
    index.wheel("lib", "1", files={"lib_tests/tests/part.py": ""})
    child = "subprocess.run([sys.executable, '-c', 'import lib_tests.tests.part'], env={}, check=True)"
    project.case("one", f"import subprocess, sys\n{child}\n{FAILS}", dependencies=["lib"])

    assert project.repro("run", prefix=WITHOUT_NAMESPACES).cell()["outcome"] == "reproduced"


@pytest.fixture
def build(project):
    """Give a function that builds lib 2 in the folder `wheels`, beside lib 1, always with one time."""
    archives = LocalIndex()
    archives.wheel("lib", "1", code="run = 1")
    (project.root / "wheels").mkdir()

    def build(code, as_source=False, requires=()):
        if as_source:
            archives.source("lib", "2", f"CODE = {code!r}\n{BUILDS_A_WHEEL}")
        else:
            archives.wheel("lib", "2", code=code, requires=requires)
        for name, content in archives.files.items():
            overwrite_keeping_the_time(project.root / "wheels" / name, content)

    yield build
    archives.close()


FLAT_INDEX = '[[index]]\nname = "own"\nurl = "wheels"\nformat = "flat"'
# The new side's requirements, and uv's settings.
PLACES = {
    "find-links": ("--no-index\n-f wheels\nlib==2", ""),
    "source archive": ("--no-index\n-f wheels\nlib==2", ""),
    "relative path": (f"./wheels/{WHEEL}", ""),
    "URL": (f"lib @ ROOT/wheels/{WHEEL}", ""),
    "flat index": ("lib==2", FLAT_INDEX),
}


@pytest.mark.parametrize("place", PLACES)
def test_a_gate_tests_the_latest_build_of_a_local_archive(project, index, build, place):
    requirements, settings = PLACES[place]
    project.write("requirements.txt", "--no-index\n-f wheels\nlib==1")
    project.write("new.txt", requirements.replace("ROOT", project.root.as_uri()))
    project.write("uv.toml", settings)
    # What the gate learns of this line is kept from one gate to the next.
    project.write("app.py", "from lib import run")

    for code, verdict in {"run = 1": "allowed", "ran = 1": "blocked"}.items():
        build(code, as_source=place == "source archive")
        run = project.repro(*GATE, "--to", "new.txt", "--check", "python app.py")
        assert run.gate["verdict"] == verdict

    assert sorted(finding["kind"] for finding in run.gate["introduced"]) == ["check", "import"]


@ONE_ENGINE
def test_an_image_holds_the_latest_local_build_and_the_files_that_the_hashes_accept(
    project, own_images, index, private, build
):
    # A large package, a usual one and one with a source are each installed in a step of their own.
    lines = ["-f wheels", "lib==2"]
    for name, serving_index in {"torch": index, "usual": index, "acme": private}.items():
        serving_index.wheel(name, "30", code="LOCKED = True")
        serving_index.wheel(name, "30", tag=f"py{PYTHON.replace('.', '')}-none-any")
        lines.append(f"{name}==30 --hash=sha256:{serving_index.projects[name][-2]['hashes']['sha256']}")
    project.write("pyproject.toml", uv_project(private, ""))
    project.write("requirements.txt", "\n".join(lines).replace("lib==2", "lib==1"))
    project.write("new.txt", "\n".join(lines))
    project.write("app.py", "from lib import run")
    check = "python -c 'import acme, app, torch, usual; acme.LOCKED, torch.LOCKED, usual.LOCKED'"
    arguments = [*GATE, "--to", "new.txt", "--backend", "docker"]

    build("run = 1")
    run = project.repro(*arguments, "--check", check)
    assert run.code == 0
    assert "1 check passed on both sides" in run.output

    build("ran = 1")
    assert project.repro(*arguments).gate["verdict"] == "blocked"


def test_a_cell_runs_the_latest_build_and_reuses_no_result_of_an_earlier_one(project, index, build):
    index.wheel("extra", "1")
    project.write("uv.toml", 'find-links = ["wheels"]')
    project.case("one", "import lib", dependencies=["lib==2"])
    build(FAILS)
    assert project.repro("run").cell()["outcome"] == "reproduced"

    build("import extra", requires=["extra"])

    assert project.repro("run", "--reuse").cell()["outcome"] == "clean"
