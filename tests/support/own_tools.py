"""A private index, and the real tools to run beside the gate."""

import json
import re
import subprocess
import sys

import pytest
from uv import find_uv_bin

from tests.support.local_index import LocalIndex
from tests.support.projects import PYTHON, file_texts, run_pasted

NAMES = ("acme", "top", "base", "tool", "included")
# A program that prints the version and the index of each of those packages that is installed.
SHOW = """
import importlib, importlib.util, json
modules = {name: importlib.import_module(name) for name in NAMES if importlib.util.find_spec(name)}
print("HOLDS", json.dumps({name: f"{module.VERSION} {module.WHOSE}" for name, module in modules.items()}))
""".replace("NAMES", repr(NAMES))
PROJECT = f'[project]\nname = "own"\nversion = "1"\nrequires-python = "=={PYTHON}.*"\n'
# PDM fails with hishel 2, though it does not say so.
TOOLS = ("poetry==2.5.3", "pipenv==2026.14.2", "pdm==2.29.4", "hishel<2")
PASSWORD = "FAKE/p@ss:word"


@pytest.fixture(scope="session")
def tools(tmp_path_factory):
    """Install Poetry, Pipenv and PDM, and return a folder that has their commands alone."""
    folder = tmp_path_factory.mktemp("tools")
    subprocess.run([find_uv_bin(), "venv", "--quiet", "--python", sys.executable, folder], check=True)
    subprocess.run([find_uv_bin(), "pip", "install", "-q", "-p", folder, *TOOLS], check=True)
    (folder / "own").mkdir()
    for name in ("poetry", "pipenv", "pdm"):
        (folder / "own" / name).symlink_to(folder / "bin" / name)
    return folder / "own"


@pytest.fixture
def private(project, index, tmp_path):
    """Yield a private index with the team's `acme`.

    On the public index, a stranger has published the same versions and a later one under that name.
    """
    private_index = LocalIndex()
    private_index.credentials = f"me:{PASSWORD}"
    for version in "12":
        private_index.wheel("acme", version, requires=["base"], code="WHOSE = 'private'")
    for name, versions in {"acme": "129", "base": "1", "tool": "1", "included": "1"}.items():
        for version in versions:
            index.wheel(name, version, code="WHOSE = 'public'")
    private_index.wheel("tool", "9", code="WHOSE = 'private'")
    index.wheel("top", "1", requires=["acme"], code="WHOSE = 'public'")
    project.write("show.py", SHOW)
    cache_folders = {
        "POETRY_CACHE_DIR": "poetry",
        "PIPENV_CACHE_DIR": "pipenv",
        "PDM_CACHE_DIR": "pdm",
        "PIP_CACHE_DIR": "pip",
    }
    project.variables |= {name: str(tmp_path / folder) for name, folder in cache_folders.items()}
    project.variables |= dict.fromkeys(["POETRY_VIRTUALENVS_IN_PROJECT", "PIPENV_VENV_IN_PROJECT"], "1")
    project.variables |= {
        "POETRY_KEYRING_ENABLED": "false",
        "PDM_CHECK_UPDATE": "0",
        "PIP_CONFIG_FILE": "/dev/null",
    }
    for prefix in ("UV_INDEX_PRIVATE", "POETRY_HTTP_BASIC_PRIVATE"):
        project.variables |= {f"{prefix}_USERNAME": "me", f"{prefix}_PASSWORD": PASSWORD}
    project.variables |= {"SECRET": "FAKE%2Fp%40ss%3Aword", "UNQUOTED": PASSWORD}
    yield private_index
    private_index.close()


def parse_shown_packages(text):
    return json.loads(re.search(r"HOLDS (.*)", text)[1])


def installed_by_tool(project, command, tools=None):
    """Run a tool's command, and return the packages that the project's environment then holds."""
    # Bytecode would outlive an upgrade to a file of the same size that was unpacked in the same second.
    completed = run_pasted(project, f"{command} && .venv/bin/python -B show.py", path=filter(None, [tools]))
    assert completed.returncode == 0
    return parse_shown_packages(completed.stdout)


def installed_by_gate(project, *arguments):
    """Run a gate that has to pass and show no secret. Return the run, and the packages of each side."""
    run = project.repro("gate", *arguments, "--check", "python show.py")
    assert run.code == 0
    assert "FAKE" not in run.output + str(file_texts(run.out))

    def packages_of(side):
        log = next(run.out.glob(f"logs/check*@{side}.log"))
        return parse_shown_packages(log.read_text())

    return run, packages_of("from"), packages_of("to")


def uv_project(private, dependencies='"acme", "top", "tool"', more=""):
    """Return a pyproject.toml in which uv takes `acme` from the private index."""
    index = f'[[tool.uv.index]]\nname = "private"\nurl = "{private.url}"\nexplicit = true\n'
    source = '[tool.uv.sources]\nacme = {index = "private"}\n'
    return f"{PROJECT}dependencies = [{dependencies}]\n{more}\n{index}{source}"
