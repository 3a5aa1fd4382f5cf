"""A private index, and the real tools to run beside the gate."""

import json
import re
import subprocess
import sys

import pytest
from uv import find_uv_bin

from tests.support.local_index import LocalIndex
from tests.support.projects import PYTHON, contents, pasted

NAMES = ("acme", "top", "base", "tool", "included")
SHOW = """
import importlib, importlib.util, json
found = {name: importlib.import_module(name) for name in NAMES if importlib.util.find_spec(name)}
print("HOLDS", json.dumps({name: f"{one.VERSION} {one.WHOSE}" for name, one in found.items()}))
""".replace("NAMES", repr(NAMES))
PROJECT = f'[project]\nname = "own"\nversion = "1"\nrequires-python = "=={PYTHON}.*"\n'
# PDM fails with hishel 2, though it does not say so.
TOOLS = ("poetry==2.5.3", "pipenv==2026.14.2", "pdm==2.29.4", "hishel<2")
PASSWORD = "FAKE/p@ss:word"


@pytest.fixture(scope="session")
def tools(tmp_path_factory):
    folder = tmp_path_factory.mktemp("tools")
    subprocess.run([find_uv_bin(), "venv", "--quiet", "--python", sys.executable, folder], check=True)
    subprocess.run([find_uv_bin(), "pip", "install", "-q", "-p", folder, *TOOLS], check=True)
    (folder / "own").mkdir()
    for name in ("poetry", "pipenv", "pdm"):
        (folder / "own" / name).symlink_to(folder / "bin" / name)
    return folder / "own"


@pytest.fixture
def private(project, index, tmp_path):
    """`acme` is the team's own. A stranger has published the same versions and a later one under its name."""
    served = LocalIndex()
    served.credentials = f"me:{PASSWORD}"
    for version in "12":
        served.wheel("acme", version, requires=["base"], code="WHOSE = 'private'")
    for name, versions in {"acme": "129", "base": "1", "tool": "1", "included": "1"}.items():
        for version in versions:
            index.wheel(name, version, code="WHOSE = 'public'")
    served.wheel("tool", "9", code="WHOSE = 'private'")
    index.wheel("top", "1", requires=["acme"], code="WHOSE = 'public'")
    project.write("show.py", SHOW)
    own = {
        "POETRY_CACHE_DIR": "poetry",
        "PIPENV_CACHE_DIR": "pipenv",
        "PDM_CACHE_DIR": "pdm",
        "PIP_CACHE_DIR": "pip",
    }
    project.variables |= {name: str(tmp_path / folder) for name, folder in own.items()}
    project.variables |= dict.fromkeys(["POETRY_VIRTUALENVS_IN_PROJECT", "PIPENV_VENV_IN_PROJECT"], "1")
    project.variables |= {
        "POETRY_KEYRING_ENABLED": "false",
        "PDM_CHECK_UPDATE": "0",
        "PIP_CONFIG_FILE": "/dev/null",
    }
    for prefix in ("UV_INDEX_PRIVATE", "POETRY_HTTP_BASIC_PRIVATE"):
        project.variables |= {f"{prefix}_USERNAME": "me", f"{prefix}_PASSWORD": PASSWORD}
    project.variables |= {"SECRET": "FAKE%2Fp%40ss%3Aword", "UNQUOTED": PASSWORD}
    yield served
    served.close()


def holds(text):
    return json.loads(re.search(r"HOLDS (.*)", text)[1])


def by_the_tool(project, command, tools=None):
    # Bytecode would outlive an upgrade to a file of the same size that was unpacked in the same second.
    done = pasted(project, f"{command} && .venv/bin/python -B show.py", path=filter(None, [tools]))
    assert done.returncode == 0
    return holds(done.stdout)


def by_the_gate(project, *arguments):
    run = project.repro("gate", *arguments, "--check", "python show.py")
    assert (run.code, "FAKE" in run.output + str(contents(run.out))) == (0, False)
    return run, *(holds(next(run.out.glob(f"logs/check*@{side}.log")).read_text()) for side in ("from", "to"))


def uv_project(private, dependencies='"acme", "top", "tool"', more=""):
    index = f'[[tool.uv.index]]\nname = "private"\nurl = "{private.url}"\nexplicit = true\n'
    source = '[tool.uv.sources]\nacme = {index = "private"}\n'
    return f"{PROJECT}dependencies = [{dependencies}]\n{more}\n{index}{source}"
