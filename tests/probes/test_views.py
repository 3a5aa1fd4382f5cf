"""The team's code runs as it does for the team: installed, with its tools, and each side in a clean view."""

import os
import subprocess
import sys

import pytest

from harness.system.copied_view import COPIED_BYTES
from tests.support.projects import PYTHON, WITHOUT_NAMESPACES, file_texts, run_pasted

pytestmark = pytest.mark.slow

UPGRADE = ["--upgrade", "markupsafe==2.1.5", "--python", PYTHON]
GATE = ["gate", "--from", "requirements.txt", *UPGRADE]
# The name is computed, so only running this shows that it breaks.
BREAKS = "import markupsafe; getattr(markupsafe, 'soft' + '_unicode')('x')"
PROJECT = """
[build-system]
requires = ["setuptools"]
build-backend = "setuptools.build_meta"
[project]
name = "shop"
version = "1.0"
[project.scripts]
shop = "shop.cli:main"
[project.entry-points.pytest11]
shop = "shop.plugin"
"""


@pytest.fixture
def team(project):
    project.write("requirements.txt", "markupsafe==2.0.1\n")
    return project


def teams_files(team):
    return {name: text for name, text in file_texts(team.root).items() if not name.startswith("reports")}


@pytest.mark.parametrize("line", ["-e .", ""])
def test_the_project_is_installed_with_its_metadata_scripts_and_entry_points(team, backend, line):
    team.write("requirements.txt", f"markupsafe==2.0.1\n{line}\n")
    team.write("pyproject.toml", PROJECT)
    team.write("src/shop/__init__.py", "from importlib.metadata import version\nV = version('shop')")
    team.write("src/shop/cli.py", f"def main(): {BREAKS}")
    team.write("src/shop/plugin.py", "import pytest\n@pytest.fixture\ndef basket(): return 3")
    team.write(
        "tests/test_a.py",
        """
        import subprocess, sys
        def test_script(): subprocess.run(["shop"], check=True)
        def test_plugin(basket): assert basket == 3
        def test_bare_python():
            subprocess.run([sys.executable, "-I", "-c", "import shop"], env={}, check=True)
        """,
    )
    before = teams_files(team)

    run = team.repro(*GATE, "--tests", "tests", "--backend", backend)

    assert run.finding_names("introduced") == ["tests/test_a.py::test_script"]
    assert run.finding_names("unknown") == []
    assert run.finding_names("remaining") == []
    assert teams_files(team) == before


def test_a_project_that_no_longer_installs_blocks(team):
    team.write("requirements.txt", "-e .\nidna==3.4\n")
    team.write("pyproject.toml", '[project]\nname = "shop"\nversion = "1"\n')
    team.write(
        "setup.py",
        "import sys, setuptools\nassert sys.version_info < (3, 11)\nsetuptools.setup(py_modules=[])",
    )

    run = team.repro(
        "gate",
        "--from",
        "requirements.txt",
        "--python",
        "3.10",
        "--to-python",
        "3.11",
        "--check",
        "python -V",
    )

    assert run.code == 1
    assert run.finding_names("introduced") == ["pip install -e ."]


def test_src_does_not_hide_real_packages_or_pythons_own(team):
    for name in ("src/__init__.py", "src/markupsafe/__init__.py", "tests/__init__.py"):
        team.write(name, "")
    team.write("src/types.py", "Id = int")
    team.write("src/markupsafe/pages.py", f"def page(): {BREAKS}")
    team.write("tests/test_a.py", "from src.markupsafe.pages import page\ndef test_page(): page()")

    assert team.repro(*GATE, "--tests", "tests").finding_names("introduced") == ["tests/test_a.py::test_page"]


@pytest.mark.parametrize("data", ["data.txt", "api/data.txt"])
def test_a_service_in_a_subfolder_is_gated_from_the_root_and_its_bisect_command_works(team, data):
    team.write("api/requirements.txt", "markupsafe==2.0.1\n")
    team.write("api/pytest.ini", "[pytest]")
    team.write("api/data.txt", "")
    team.write("api/shop/__init__.py", f"def page(): {BREAKS}")
    team.write("api/tests/test_a.py", f"from shop import page\ndef test_page(): open({data!r}), page()")
    team.write("web/requirements.txt", "markupsafe==2.0.1\n")
    team.write("web/app.py", "from markupsafe import soft_unicode")

    run = team.repro("gate", "--from", "api/requirements.txt", *UPGRADE, "--tests", "api/tests")

    assert run.finding_names("introduced") == ["tests/test_a.py::test_page"]
    assert run.finding_names("unknown") == []
    assert "2.1.0 (2022-02-18) is bad" in run_pasted(team, run.gate["introduced"][0]["bisect"]).stdout


def test_the_users_tools_are_found_but_not_the_users_own_python(team, tmp_path):
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", team.root / ".venv"], check=True)
    tools = {
        tmp_path / "bin/tool": "#!/bin/sh",
        team.root / ".venv/bin/lint": f"#!{team.root}/.venv/bin/python",
    }
    for path, text in tools.items():
        path.parent.mkdir(exist_ok=True)
        path.write_text(text)
        path.chmod(0o755)
    team.write("use.py", BREAKS)
    checks = [
        "tool && python use.py",
        ".venv/bin/python use.py",
        ". .venv/bin/activate; python use.py",
        "lint",
    ]
    path = os.pathsep.join([*(str(tool.parent) for tool in tools), team.variables["PATH"]])

    run = team.repro(*GATE, *(f"--check={check}" for check in checks), PATH=path)

    assert run.finding_names("introduced") == checks[:3]
    assert run.finding_names("unknown") == ["lint"]
    assert (team.root / ".venv/bin/lint").exists()


def test_pips_own_setuptools_is_there(team):
    run = team.repro(*GATE[:-1], "3.11", "--check", "python -c 'import pkg_resources'")

    assert run.code == 0


def test_the_users_home_is_seen_and_left_as_it_was(team, isolation, tmp_path):
    (tmp_path / "home").mkdir()
    (tmp_path / "home/settings").write_text("mine")
    check = "grep mine ~/settings && test ! -e ~/cache && echo other | tee ~/cache > ~/settings"
    uv_cache = subprocess.check_output(
        [os.path.join(os.path.dirname(sys.executable), "uv"), "cache", "dir"], text=True
    )

    run = team.repro(*GATE, "--check", check, HOME=str(tmp_path / "home"), UV_CACHE_DIR=uv_cache.strip())

    assert run.code == 0
    assert (tmp_path / "home/settings").read_text() == "mine"
    assert not (tmp_path / "home/cache").exists()


def check_that_views_start_clean(team, *options, prefix=()):
    team.write("build.py", f"import os\nos.mkdir('site'); open('site/a.html', 'w').close()\n{BREAKS}")
    team.write("count.txt", "mine\n")
    team.write("doomed.txt", "")
    checks = [
        "test -e site || python build.py",
        "echo more >> count.txt && test $(wc -l < count.txt) = 2 && rm doomed.txt",
        "test -e site/a.html",
    ]
    before = teams_files(team)

    for _ in range(2):
        run = team.repro(*GATE, *options, *(f"--check={check}" for check in checks), prefix=prefix)

        assert run.finding_names("introduced") == checks[:1]
        assert run.finding_names("unknown") == []
        assert run.gate["written"] == ["count.txt", "site/a.html"]
        assert (run.out / "written/count.txt").read_text() == "mine\nmore\n"
        assert teams_files(team) == before


def test_each_side_rerun_and_later_gate_starts_clean_and_the_new_sides_files_are_kept(team, prefix):
    check_that_views_start_clean(team, prefix=prefix)


@pytest.mark.parametrize(
    "backend", [pytest.param("docker", marks=pytest.mark.xdist_group("engine"))], indirect=True
)
def test_each_side_starts_clean_in_containers_too(team, backend):
    check_that_views_start_clean(team, "--backend", backend)


def add_large_data(team):
    """Add a sparse file that is too large to copy, and return a check that reads it."""
    (team.root / "data").mkdir()
    with (team.root / "data/huge.bin").open("wb") as file:
        file.write(b"start")
        file.truncate(100 * COPIED_BYTES)
    return "head -c 5 data/huge.bin | grep start"


def test_data_is_not_copied(team, prefix):
    # No file of more than 10 MB can be written.
    limited = [*prefix, "prlimit", f"--fsize={10 * 2**20}"]

    assert team.repro(*GATE, "--check", add_large_data(team), prefix=limited).code == 0


def test_data_is_not_copied_into_a_container(team, backend):
    limited = ["prlimit", f"--fsize={100 * 2**20}"]

    assert team.repro(*GATE, "--backend", backend, "--check", add_large_data(team), prefix=limited).code == 0


@pytest.mark.parametrize(
    "write", ["echo >> data/huge.bin", "echo other 1<> data/huge.bin"], ids=["appending", "in place"]
)
def test_writing_to_data_that_has_no_copy_gives_no_answer_and_leaves_the_data(team, isolation, write):
    add_large_data(team)
    data = team.root / "data/huge.bin"
    modified_before = data.stat().st_mtime_ns

    run = team.repro(*GATE, "--check", write, prefix=WITHOUT_NAMESPACES)

    assert run.code == 3
    assert "data/huge.bin: Permission denied" in run.output
    assert data.stat().st_size == 100 * COPIED_BYTES
    assert data.stat().st_mtime_ns == modified_before
    with data.open("rb") as file:
        assert file.read(6) == b"start\0"


def test_a_check_that_passes_without_testing_the_side_gives_no_answer(team, tmp_path):
    team.write("Makefile", "site.html:\n\tpython build.py\n")
    team.write("site.html", "built by hand")
    (tmp_path / "bin").mkdir()
    (tmp_path / "bin/docs").write_text(f"#!{sys.executable}")
    (tmp_path / "bin/docs").chmod(0o755)
    checks = ["make", "python -m venv --without-pip own && own/bin/python -V", "docs build", "pip list"]

    run = team.repro(
        *GATE, *(f"--check={check}" for check in checks), PATH=f"{tmp_path}/bin:{team.variables['PATH']}"
    )

    assert run.code == 3
    assert run.finding_names("unknown") == checks
    assert run.gate["written"] == []


def test_the_new_side_has_the_dependency_file_as_the_upgrade_leaves_it(team):
    (team.root / "repros").rmdir()
    team.write("shop/__init__.py", "")
    call = "setup(name='shop', install_requires=open('requirements.txt').read())"
    team.write("setup.py", f"from setuptools import setup\n{call}")

    run = team.repro(
        *GATE[:-1], "3.11", "--check", "python -c 'import pkg_resources as p; p.require(\"shop\")'"
    )

    assert run.code == 0
    assert (team.root / "requirements.txt").read_text() == "markupsafe==2.0.1\n"


def test_a_check_is_bisected_after_those_that_wrote(team):
    checks = ["--check", "echo made > out.txt", "--check", f'grep made out.txt && python -c "{BREAKS}"']

    run = team.repro(*GATE, *checks)

    assert run_pasted(team, run.gate["introduced"][0]["bisect"]).returncode == 0
