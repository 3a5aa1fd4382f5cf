"""What holds for every format: a side in git, an installed environment, and a bad file."""

import re
import sys

import pytest

from harness.core.errors import UsageError
from tests.support.projects import PYTHON, commit


def test_a_side_in_git_has_its_own_includes_python_and_date(project, read):
    project.write("app/r.txt", "-r base.txt")
    project.write("app/base.txt", "a==1")
    project.write(".python-version", "3.9.18\n")
    commit(project.root, "2021-03-04")
    project.write("app/base.txt", "a==2")
    project.write(".python-version", "3.12\n")
    commit(project.root, "2022-01-01")

    reading = read("git:HEAD~1:app/r.txt")

    assert reading.lines == ["a==1"]
    assert reading.declared.local_python == "3.9"
    assert reading.declared.last_commit_time == "2021-03-04T12:00:00Z"
    for side, message in [
        ("git:nope:app/r.txt", "no commit 'nope'"),
        ("git:HEAD:r.txt", "is not in commit"),
        ("git:--output=x:r.txt", "no commit"),
    ]:
        with pytest.raises(UsageError, match=message):
            read(side)


def test_an_installed_environment(read):
    reading = read(f"env:{sys.prefix}")

    assert reading.listing.python == f"=={PYTHON}"
    assert reading.required.pins["pytest"] == pytest.__version__


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("r.txt", "a==1\npip install b\n", "r.txt:2: 'pip install b' is not a requirement"),
        ("r.txt", "a==1\nA==2\n", "r.txt:2: a is pinned to 2 here, and to 1 at r.txt:1"),
        ("r.txt", "-r absent.txt\n", "r.txt:1: there is no file 'absent.txt'"),
        ("r.txt", "\n", "r.txt: is empty"),
        ("r.txt", "- numpy\n", "r.txt:1: '- numpy' is not a requirement"),
        ("r.txt", "# nothing\n", "r.txt: names no Python package"),
        ("other.toml", "[tool.other.dependencies]\na = '1'", "other.toml: names no Python package"),
        ("r.txt", "--user\n", "r.txt:1: --user is not an option"),
        ("r.txt", "<<<<<<< HEAD\n", "r.txt:1: '<<<<<<< HEAD' is not a requirement"),
        ("uv.lock", "version = 1\n[[package]]\nversion = '1'\n", "it lacks 'name'"),
        ("Pipfile.lock", '{"_meta": {', "Pipfile.lock:1: not valid JSON"),
        ("environment.yml", "name: x\n", "has no list of `dependencies`"),
        (
            "pyproject.toml",
            "[project]\ndependencies = [\n'a',\n'b c']",
            "pyproject.toml:4: project.dependencies: 'b c' is not",
        ),
    ],
)
def test_a_bad_file_is_refused_with_its_line(project, read, name, text, message):
    project.write(name, text)

    with pytest.raises(UsageError, match=re.escape(message)):
        read(name)
