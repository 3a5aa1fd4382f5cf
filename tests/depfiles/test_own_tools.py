"""Each side holds what the team's own tool installs, from the same index: the real tools beside the gate."""

import sys
from typing import NamedTuple

import pytest

from tests.support.local_index import LocalIndex
from tests.support.own_tools import PROJECT, installed_by_gate, installed_by_tool, uv_project
from tests.support.projects import ONE_ENGINE, PYTHON, run_pasted

pytestmark = pytest.mark.slow


class ToolProject(NamedTuple):
    """A project for one tool, the command that locks and installs acme 1, and the one that installs again."""

    file_name: str
    text: str
    install: str
    reinstall: str


def with_password_variable(private):
    return private.url.replace("//", "//me:${UNQUOTED}@")


def project_for_uv(public, private):
    return ToolProject("pyproject.toml", uv_project(private), "uv sync -P acme==1", "uv sync --frozen")


def project_for_poetry(public, private):
    text = f"""
        [tool.poetry]
        package-mode = false
        source = [
            {{name = "mirror", url = "{public.url}"}},
            {{name = "private", url = "{private.url}", priority = "explicit"}},
        ]
        [tool.poetry.dependencies]
        python = "~{PYTHON}"
        acme = {{version = "1", source = "private"}}
        top = "*"
        [tool.poetry.group.dev]
        include-groups = ["more"]
        dependencies = {{tool = "*"}}
        [tool.poetry.group.more]
        optional = true
        dependencies = {{included = "*"}}
    """
    return ToolProject("pyproject.toml", text, "uv venv -q && poetry install", "poetry install")


def project_for_pipenv(public, private):
    text = f"""
        source = [
            {{name = "mirror", url = "{public.url}", verify_ssl = false}},
            {{name = "private", url = "{with_password_variable(private)}", verify_ssl = false}},
        ]
        [packages]
        acme = {{version = "==1", index = "private"}}
        top = "*"
        tool = "*"
        [requires]
        python_version = "{PYTHON}"
    """
    return ToolProject("Pipfile", text, "pipenv install", "pipenv sync")


def project_for_pdm(public, private):
    text = f"""{PROJECT}dependencies = ["acme==1", "top"]
        [dependency-groups]
        lint = ["included"]
        [tool.pdm]
        distribution = false
        source = [
            {{name = "pypi", url = "{public.url}"}},
            {{name = "private", url = "{with_password_variable(private)}", include_packages = ["acme"]}},
        ]
    """
    return ToolProject("pyproject.toml", text, "uv venv -q && pdm install", "pdm sync")


PROJECTS_BY_LOCK = {
    "uv.lock": project_for_uv,
    "poetry.lock": project_for_poetry,
    "Pipfile.lock": project_for_pipenv,
    "pdm.lock": project_for_pdm,
}


@pytest.mark.parametrize("lock_name", PROJECTS_BY_LOCK)
def test_a_private_package_comes_from_its_own_index_on_both_sides_and_by_the_advice(
    project, index, private, tools, lock_name
):
    tool_project = PROJECTS_BY_LOCK[lock_name](index, private)
    project.write(tool_project.file_name, tool_project.text)
    installed_by_the_tool = installed_by_tool(project, tool_project.install, tools)
    index.requests.clear()

    run, old, new = installed_by_gate(project, "--upgrade", "acme")

    assert not [path for path in index.requests if "acme" in path]
    assert run.gate["from"]["side"] == lock_name
    assert old == installed_by_the_tool
    assert new["acme"] == "2 private"
    assert new == installed_by_tool(project, " && ".join([*run.gate["apply"], tool_project.reinstall]), tools)


def test_workarounds_additions_bisection_and_the_pins_keep_the_source(project, index, private):
    private.wheel("acme", "3", requires=["base"], code="WHOSE = 'private'\nBROKEN = True")
    project.write("pyproject.toml", uv_project(private, '"acme==1", "top"'))
    workaround = '[tool.repro.workarounds.back]\nsummary = "Go back."\ndependencies = ["acme<3"]'
    body = (
        "import acme, tool\nassert acme.WHOSE == 'private'\nif acme.VERSION == '3': raise KeyError('the bug')"
    )
    project.case("own", body, dependencies=["acme==3", "tool"], tables=workaround)

    run = project.repro("gate", "--upgrade", "acme==3", "--strict")

    (bug,) = run.gate["introduced"]
    assert bug["after"] == "reproduced"
    assert bug["workarounds"][0]["proved"] is True
    assert "acme 2 (2020-01-01) is good, 3" in run_pasted(project, bug["bisect"]).stdout
    assert not [path for path in index.requests if "acme" in path]
    assert "\nacme @ http" in (run.out / "new-pins.txt").read_text()


def test_a_source_holds_for_a_package_that_only_another_one_needs(project, private):
    project.write(
        "pyproject.toml", uv_project(private, '"top", "tool==1"', 'optional-dependencies = {x = ["acme"]}')
    )

    _, old, _ = installed_by_gate(project, "--upgrade", "included")

    assert old["acme"] == "2 private"
    assert old == installed_by_tool(project, "uv sync")


@pytest.mark.parametrize("side", ["uv.lock", "pyproject.toml"])
@pytest.mark.parametrize("extra", ["cpu", "cuda"])
def test_conflicting_extras_each_get_their_own_indexs_build(project, index, private, side, extra):
    build_indexes = {name: LocalIndex() for name in ("cpu", "cuda")}
    text = PROJECT + 'optional-dependencies = {cpu = ["acme<2"], cuda = ["acme<2"]}\n[tool.uv]\n'
    text += 'conflicts = [[{extra = "cpu"}, {extra = "cuda"}]]\n'
    text += 'sources.acme = [{index = "cpu", extra = "cpu"}, {index = "cuda", extra = "cuda"}]\n'
    for name, build_index in build_indexes.items():
        build_index.fault = "forbidding"
        for version in "12":
            build_index.wheel("acme", f"{version}+{name}", day=None, code=f"WHOSE = {name!r}")
        text += f'[[tool.uv.index]]\nname = "{name}"\nurl = "{build_index.url}"\nexplicit = true\n'
    project.write("pyproject.toml", text)
    installed_by_the_tool = installed_by_tool(project, f"uv sync --extra {extra}")

    _, old, new = installed_by_gate(
        project, "--from", side, "--extra", extra, "--upgrade", "acme>=2", "--from-date", "2021-01-01"
    )

    assert old == installed_by_the_tool
    assert new == {"acme": f"2+{extra} {extra}"}
    for build_index in build_indexes.values():
        build_index.close()


def test_pips_extra_index_may_forbid_stumble_and_have_no_upload_times(project, index, private):
    extra = LocalIndex()
    extra.fault = "forbidding"
    index.fault = "down once"
    extra.wheel("acme", "9+cpu", day=None, code="WHOSE = 'extra'")
    index.wheel("tool", "2", "2022-01-01", code="WHOSE = 'public'")
    project.write("requirements.txt", f"-i {index.url} --extra-index-url {extra.url}\ntop==1\ntool==1")

    run, old, new = installed_by_gate(project, "--upgrade", "tool==2", "--python", PYTHON)

    install = f"{sys.executable} -m venv .venv && .venv/bin/pip install -r requirements.txt"
    assert old == installed_by_tool(project, install)
    assert new["acme"] == "9+cpu extra"
    assert [move["name"] for move in run.gate["moves"]] == ["tool"]
    extra.close()


def test_a_pylocks_files_are_installed_also_where_no_index_lists_them(project, index, private):
    private.credentials = None
    project.write("r.in", "acme==1\ntool==1")
    compile_command = (
        f"uv pip compile r.in -o pylock.toml --index {private.url} --index-strategy unsafe-first-match"
    )
    installed_by_the_tool = installed_by_tool(
        project, f"{compile_command} && uv venv && uv pip install -r pylock.toml"
    )

    _, old, _ = installed_by_gate(project, "--upgrade", "included", "--python", PYTHON)

    assert old == installed_by_the_tool
    assert installed_by_the_tool["acme"] == "1 private"


@ONE_ENGINE
def test_an_image_gets_credentials_sources_and_urls_and_keeps_no_secret(project, own_images, index, private):
    index.credentials = "me:FAKEmirror"
    project.variables["UV_DEFAULT_INDEX"] = index.url.replace("//", "//me:FAKEmirror@")
    (project.root / "included-1-py3-none-any.whl").write_bytes(index.files["included-1-py3-none-any.whl"])
    wheel_url = private.url.replace("//", "//me:${SECRET}@").replace(
        "simple", "files/tool-9-py3-none-any.whl"
    )
    project.write("pyproject.toml", uv_project(private, ""))
    project.write("r.txt", f"acme==1\ntool @ {wheel_url}\n./included-1-py3-none-any.whl")

    _, old, _ = installed_by_gate(
        project, "--from", "r.txt", "--upgrade", "acme==2", "--python", PYTHON, "--backend", "docker"
    )

    assert old == {"acme": "1 private", "base": "1 public", "tool": "9 private", "included": "1 public"}
    count_secrets = (
        f"set -o pipefail; docker save $(docker images -q {own_images}) | grep -ac -e FAKEmirror -e FAKE%2F"
    )
    assert run_pasted(project, count_secrets).stdout == "0\n"


def test_poetry_asks_a_supplemental_source_only_where_no_primary_one_fits(project, index, private, tools):
    private.fault = "forbidding"
    private.wheel("base", "5", code="WHOSE = 'private'")
    sources = f'{{name = "mirror", url = "{index.url}"}}, '
    sources += f'{{name = "private", url = "{private.url}", priority = "supplemental"}}'
    text = f"[tool.poetry]\npackage-mode = false\nsource = [{sources}]\n"
    text += f'[tool.poetry.dependencies]\npython = "~{PYTHON}"\n'
    project.write("pyproject.toml", text + 'base = "*"\ntool = ">1"\n')
    installed_by_the_tool = installed_by_tool(project, "uv venv -q && poetry install", tools)

    for side in ("pyproject.toml", "poetry.lock"):
        _, old, _ = installed_by_gate(project, "--from", side, "--upgrade", "included")

        assert old == installed_by_the_tool == {"base": "1 public", "tool": "9 private"}


def test_a_workspace_without_a_project_of_its_own(project, private):
    index_and_source = uv_project(private).partition("]\n\n")[2]
    project.write(
        "pyproject.toml",
        f'[dependency-groups]\ndev = ["tool"]\n[tool.uv.workspace]\nmembers = ["api"]\n{index_and_source}',
    )
    project.write("api/pyproject.toml", PROJECT + 'dependencies = ["acme"]')
    installed_by_the_tool = installed_by_tool(project, "uv sync -P acme==1")

    _, old, new = installed_by_gate(project, "--upgrade", "acme")
    assert old == installed_by_the_tool
    assert new == installed_by_the_tool | {"acme": "2 private"}
    _, old_of_the_member, _ = installed_by_gate(
        project, "--from", "api/pyproject.toml", "--upgrade", "included"
    )
    assert old_of_the_member["acme"] == "2 private"
