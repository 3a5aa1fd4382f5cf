"""uv.lock, and the requirements.txt and pylock.toml that uv exports from it."""

import re
import subprocess
import sys
import textwrap

import pytest
from uv import find_uv_bin

from tests.support.projects import PYTHON


@pytest.mark.parametrize(
    ("choice", "options"),
    [
        ({}, []),
        ({"extras": ("plot",), "groups": ("docs",)}, ["--extra=plot", "--group=docs"]),
        ({"package": "member"}, ["--package=member"]),
    ],
    ids=["root", "extra", "member"],
)
def test_a_workspaces_lock_and_its_exports_give_what_uv_would_install(project, index, read, choice, options):
    index.wheel("lib", "1.0", requires=["win; sys_platform == 'win32'", "speed; extra == 'fast'"])
    for name, version in [
        ("win", "1"),
        ("speed", "1"),
        ("split", "1"),
        ("split", "2"),
        ("plots", "1"),
        ("tool", "1"),
        ("sphinx", "1"),
    ]:
        index.wheel(name, version)
    header = '[project]\nversion = "1"\nrequires-python = ">=3.9"\n'
    project.write("member/pyproject.toml", header + 'name = "member"\ndependencies = ["lib"]')
    body = """
        name = "root"
        dependencies = ["member", "lib[fast]>=1",
            "split<2; python_version < '3.10'", "split>=2; python_version >= '3.10'"]
        optional-dependencies = {plot = ["plots"]}
        [dependency-groups]
        dev = ["tool"]
        docs = ["sphinx"]
        [tool.uv]
        workspace = {members = ["member"]}
        sources = {member = {workspace = true}}
    """
    project.write("pyproject.toml", header + textwrap.dedent(body))

    def uv(*arguments):
        return subprocess.run(
            [find_uv_bin(), *arguments, f"--python={sys.executable}"],
            env=project.variables,
            check=True,
            capture_output=True,
            text=True,
        )

    uv("export", *options, "-o", "exported.txt")
    uv("export", *options, "-o", "pylock.toml")
    dry_run = uv("sync", "--dry-run", "--no-install-workspace", *options)
    installed = dict(re.findall(r"\+ (\S+)==(\S+)", dry_run.stderr))

    assert "lib" in installed
    assert read("uv.lock", PYTHON, **choice).required.pins == installed
    assert read("exported.txt", PYTHON).required.pins == installed
    assert read("pylock.toml", PYTHON).required.pins == installed
    assert read("pyproject.toml", PYTHON, **choice).required.roots == installed.keys() - {"speed"}
