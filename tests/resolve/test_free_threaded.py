"""A free-threaded Python never stands in for the usual one, nor the usual one for it."""

import json

import pytest

from harness.core.activity import Activity
from harness.core.errors import UsageError
from harness.core.facts import Facts
from harness.core.model import Python
from harness.depfiles.listing import InstallChoice
from harness.depfiles.origin import Origin
from harness.depfiles.python_hints import pinned_python
from harness.depfiles.reading import read_side
from harness.guest.inspection import REPORT_MARK, describe_interpreter
from harness.project.loading import load_project
from harness.resolve.resolver import Resolver
from harness.sides.python import UnresolvedSide
from tests.support.projects import PYTHON, ROOT

REFUSAL = "free-threaded Python, and environments are built on the usual build alone"


def write_fake_python(path, version, *, free_threaded, distributions=()):
    """Write a program that answers an inspection as that Python would."""
    answer = describe_interpreter() | {
        "executable": str(path),
        "version": version,
        "free_threaded": free_threaded,
    }
    answer |= {"lacks": [], "distributions": distributions}
    path.parent.mkdir(parents=True)
    path.write_text(f"#!/bin/sh\necho '{REPORT_MARK}{json.dumps(answer)}'\n")
    path.chmod(0o755)
    return path


@pytest.fixture
def interpreters(tmp_path, monkeypatch):
    for variable, folder in [("PATH", "bin"), ("PYENV_ROOT", "pyenv"), ("UV_PYTHON_INSTALL_DIR", "uv")]:
        monkeypatch.setenv(variable, str(tmp_path / folder))
    monkeypatch.setenv("REPRO_CACHE_DIR", str(tmp_path / "cache"))
    return Resolver(load_project(here=ROOT), Activity()).interpreters


@pytest.mark.parametrize("folder", ["pyenv/versions/{}", "uv/cpython-{}-linux"])
def test_the_newest_usual_build_is_taken_whatever_its_folder_is_called(interpreters, tmp_path, folder):
    write_fake_python(tmp_path / "bin/python3.29", "3.29.30", free_threaded=True)
    builds = {
        "3.29.11t": ("3.29.11", True),
        "3.29.12": ("3.29.12", True),
        "3.29.0rc1": ("3.29.0rc1", False),
        "3.29.13-dev": ("3.29.13+", False),
        "3.29.9": ("3.29.9", False),
        "3.29.10": ("3.29.10", False),
    }
    for name, (version, free_threaded) in builds.items():
        write_fake_python(
            tmp_path / folder.format(name) / "bin/python3.29", version, free_threaded=free_threaded
        )

    python = interpreters.find(Python("3.29"))

    assert python.version == "3.29.10"
    assert python.free_threaded is False
    assert interpreters.find(Python("3.29", "==3.29.12")) is None


@pytest.mark.parametrize(
    ("text", "minor"),
    [
        ("3.13t", "3.13t"),
        ("3.13.1t\r\n", "3.13t"),
        ("3.14.0rc1t", "3.14t"),
        ("3.13t-dev", "3.13t"),
        ("cpython-3.13.1+freethreaded-linux-x86_64-gnu", "3.13t"),
        ("3.13.1", "3.13"),
        ("3.13-tools", "3.13"),
        ("3.12\n3.13t", "3.12"),
    ],
)
def test_each_spelling_in_python_version(tmp_path, text, minor):
    (tmp_path / ".python-version").write_text(text)

    assert pinned_python(Origin(), tmp_path / "requirements.txt", tmp_path) == minor


@pytest.mark.parametrize(
    ("name", "text", "options"),
    [
        (".python-version", "3.13t", []),
        (".github/workflows/ci.yml", "python-version: '3.13t'", []),
        ("env.yml", "dependencies: [python=3.13, python-freethreading, lib=1]", ["--from=env.yml"]),
        ("env.yml", "dependencies: [python=3.13.1=h1_1_cp313t, lib=1]", ["--from=env.yml"]),
        ("unused", "", ["--python=3.13t"]),
        ("unused", "", ["--from=env:threads"]),
    ],
)
def test_a_team_that_asks_for_one_is_told_so(project, index, name, text, options):
    index.wheel("lib", "1")
    project.write("requirements.txt", "lib==1")
    project.write(name, text)
    installed = [{"name": "lib", "version": "1", "requires": []}]
    write_fake_python(
        project.root / "threads/bin/python", "3.13.1", free_threaded=True, distributions=installed
    )

    run = project.repro("gate", "--upgrade=lib", *options)

    assert run.code == 2
    assert REFUSAL in run.output


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "text", "options"),
    [
        (".python-version", "3.13t", [f"--python={PYTHON}"]),
        (".github/workflows/ci.yml", f"python-version: ['{PYTHON}', '3.14t']", []),
    ],
)
def test_a_team_that_also_names_a_usual_one_gets_that(project, index, name, text, options):
    index.wheel("lib", "1")
    index.wheel("lib", "2")
    project.write("requirements.txt", "lib==1")
    project.write("app.py", "import lib")
    project.write(name, text)

    run = project.repro("gate", "--upgrade=lib", *options)

    assert run.code == 0
    assert run.gate["to"]["python"] == PYTHON


NO_GIL_JOB = "jobs:\n  nogil:\n    steps:\n    - with:\n        python-version: 3.13t\n"
CI = ".github/workflows/ci.yml"


@pytest.mark.parametrize(
    ("files", "refused"),
    [
        ({CI: NO_GIL_JOB + "  test:\n    steps:\n    - with:\n        python-version: '3.x'"}, False),
        ({CI: NO_GIL_JOB + "  test:\n    steps:\n    - run: uv run pytest"}, False),
        ({CI: "python-version:\n- 3.x\n- 3.13t"}, False),
        ({CI: "python-version: ['3.6', 3.13t]"}, False),
        ({CI: NO_GIL_JOB, "Dockerfile": "FROM python:slim"}, False),
        ({CI: NO_GIL_JOB, ".github/workflows/test.yml": "jobs: {test: {container: 'python:3'}}"}, False),
        ({CI: NO_GIL_JOB + "  site:\n    steps:\n    - run: npm test"}, True),
        ({CI: "env:\n  PYTHON_VERSION: 3.13t\njobs:\n  test:\n    steps:\n    - run: pytest"}, True),
    ],
)
def test_a_workflow_is_refused_only_where_it_is_the_teams_one_python(project, files, refused):
    project.write("requirements.txt", "lib==1")
    for name, text in files.items():
        project.write(name, text)
    declared = read_side("requirements.txt", project.root, InstallChoice(), Facts())
    side = UnresolvedSide(declared, None, None, None)

    if refused:
        with pytest.raises(UsageError, match=REFUSAL):
            side.named()
    else:
        assert side.named() is None


@pytest.mark.slow
def test_an_optional_free_threaded_job_does_not_stop_the_gate(project, index):
    index.wheel("lib", "1")
    index.wheel("lib", "2")
    project.write("requirements.txt", "lib==1")
    project.write("app.py", "import lib")
    project.write(CI, NO_GIL_JOB + "  test:\n    steps:\n    - with:\n        python-version: '3.x'")

    assert project.repro("gate", "--upgrade=lib").code == 0
