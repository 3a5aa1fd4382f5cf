"""A team's own package is never mistaken for a stranger's of the same name, wherever the team keeps it."""

import json
import sys

import pytest

from tests.support.own_tools import PROJECT, installed_by_gate, installed_by_tool, uv_project
from tests.support.projects import ONE_ENGINE, PYTHON, run_pasted

pytestmark = pytest.mark.slow

PIP_INSTALL = f"{sys.executable} -m venv .venv && .venv/bin/pip install -r"


def url_with_credentials(private, variable="SECRET"):
    return private.url.replace("//", f"//me:${{{variable}}}@")


def hash_of(index, name):
    return "sha256:" + index.projects[name][0]["hashes"]["sha256"]


def save_wheels(project, private):
    """Copy the private index's files into the project's folder `my wheels`."""
    (project.root / "my wheels").mkdir()
    for name, content in private.files.items():
        (project.root / "my wheels" / name).write_bytes(content)


def test_a_date_does_not_pass_over_an_index_without_upload_times(project, index, private):
    private.wheel("included", "5", day=None, code="WHOSE = 'private'")
    project.write(
        "requirements.txt", f"-i {index.url}\n--extra-index-url {url_with_credentials(private)}\nincluded"
    )

    _, old, _ = installed_by_gate(
        project, "--upgrade", "base", "--python", PYTHON, "--from-date", "2021-01-01"
    )

    assert old == installed_by_tool(project, f"{PIP_INSTALL} requirements.txt") == {"included": "5 private"}


def test_a_files_own_index_goes_before_this_machines(project, index, private):
    project.variables["UV_INDEX"] = index.url
    project.write("requirements.txt", f"-i {url_with_credentials(private)}\nacme==1")

    _, old, new = installed_by_gate(project, "--upgrade", "acme", "--python", PYTHON)

    assert (old["acme"], new["acme"]) == ("1 private", "2 private")


@pytest.mark.parametrize("name", ["requirements.txt", "Pipfile.lock"])
def test_a_hash_decides_between_two_indexes(project, index, private, name):
    hashes = {"acme": hash_of(private, "acme"), "base": hash_of(index, "base")}
    lines = [f"{package}==1 --hash={digest}" for package, digest in hashes.items()]
    lock = {
        "_meta": {
            "sources": [{"name": "a", "url": index.url}, {"name": "b", "url": url_with_credentials(private)}]
        },
        "default": {package: {"version": "==1", "hashes": [digest]} for package, digest in hashes.items()},
    }
    requirements_text = "\n".join(
        [f"-i {url_with_credentials(private)}", f"--extra-index-url {index.url}", *lines]
    )
    project.write(name, json.dumps(lock) if name == "Pipfile.lock" else requirements_text)

    _, old, new = installed_by_gate(project, "--upgrade", "acme", "--python", PYTHON)

    assert old == {"acme": "1 private", "base": "1 public"}
    assert new["acme"] == "2 private"


def test_a_pylock_does_not_tell_where_the_next_release_is(project, index, private):
    private.credentials = None
    project.write("r.in", "acme==1")
    run_pasted(project, f"uv pip compile r.in -o pylock.toml --index {private.url}")
    gate = ["--upgrade", "acme", "--python", PYTHON]

    run = project.repro("gate", *gate)
    assert run.code == 2
    assert "Name its index in UV_INDEX" in run.output

    project.variables["UV_INDEX"] = private.url
    _, _, new = installed_by_gate(project, *gate)
    assert new["acme"] == "2 private"


def test_a_poetry_lock_says_where_each_package_is_from(project, index, private):
    private.wheel("base", "1", code="WHOSE = 'private'")
    project.write(
        "pyproject.toml",
        f'[tool.poetry]\nsource = [{{name = "private", url = "{private.url}"}}]\n'
        f'dependencies = {{python = "~{PYTHON}", acme = "*", base = "*"}}',
    )
    source = f'{{type = "legacy", url = "{private.url}", reference = "private"}}'
    project.write(
        "poetry.lock",
        f'[[package]]\nname = "acme"\nversion = "1"\nsource = {source}\n'
        f'[[package]]\nname = "base"\nversion = "1"\n'
        f'[metadata]\ncontent-hash = ""\npython-versions = "~{PYTHON}"',
    )

    _, _, new = installed_by_gate(project, "--upgrade", "acme")

    assert new == {"acme": "2 private", "base": "1 public"}


def test_pdms_globs_hold_for_what_another_package_needs(project, index, private, tools):
    sources = f'{{name = "pypi", url = "{index.url}"}}, '
    private_url = url_with_credentials(private, "UNQUOTED")
    sources += f'{{name = "private", url = "{private_url}", include_packages = ["ac*"]}}'
    project.write(
        "pyproject.toml",
        f'{PROJECT}dependencies = ["top"]\n[tool.pdm]\ndistribution = false\nsource = [{sources}]',
    )

    _, old, _ = installed_by_gate(project, "--upgrade", "included")

    assert old["acme"] == "2 private"
    assert old == installed_by_tool(project, "uv venv -q && pdm install", tools)


@pytest.mark.parametrize(
    ("dependencies", "settings", "condition"),
    [
        ('"acme"', 'optional-dependencies.all = []\n[tool.poetry]\npackages = [{include = "own"}]', ""),
        ("", 'optional-dependencies = {gpu = ["acme"], all = ["own[gpu]"]}', ', extra = "gpu"'),
    ],
    ids=["beside Poetry's build settings", "for an extra that another brings"],
)
def test_uvs_source_holds(project, private, dependencies, settings, condition):
    project.write(
        "pyproject.toml",
        uv_project(private, dependencies, settings).replace('"private"}', f'"private"{condition}}}'),
    )

    _, old, _ = installed_by_gate(project, "--extra", "all", "--upgrade", "included")

    assert old["acme"] == "2 private"
    assert old == installed_by_tool(project, "uv sync --extra all")


@pytest.mark.parametrize(
    "settings",
    [
        'find-links = ["my wheels"]',
        'index = [{name = "own", url = "my wheels", format = "flat", explicit = true}]\n'
        'sources.acme = {index = "own"}',
    ],
)
def test_a_uv_lock_with_a_folder_of_wheels(project, index, private, settings):
    save_wheels(project, private)
    del index.projects["acme"]
    project.write("pyproject.toml", f'{PROJECT}dependencies = ["acme"]\n[tool.uv]\n{settings}')
    before = installed_by_tool(project, "uv sync -P acme==1")

    _, old, new = installed_by_gate(project, "--upgrade", "acme")

    assert old == before
    assert (old["acme"], new["acme"]) == ("1 private", "2 private")


def test_a_uv_lock_without_hashes_is_read_without_fetching_its_files(project, private):
    private.wheel("acme", "1", requires=["base"], tag="cp311-cp311-win_amd64")
    for file in private.projects["acme"]:
        file["hashes"] = {}
    project.write("pyproject.toml", uv_project(private))
    before = installed_by_tool(project, "uv sync -P acme==1")
    private.requests.clear()

    _, old, _ = installed_by_gate(project, "--upgrade", "acme")

    assert old == before
    assert not [path for path in private.requests if "win_amd64" in path]


def test_pip_installs_the_saved_pins_and_a_users_name_hides_no_package(project, index, private):
    private.credentials = "included:FAKEpassword"
    project.variables |= {
        "UV_INDEX_PRIVATE_USERNAME": "included",
        "UV_INDEX_PRIVATE_PASSWORD": "FAKEpassword",
    }
    project.write("pyproject.toml", uv_project(private, '"acme==1", "included"'))

    run, _, new = installed_by_gate(project, "--upgrade", "acme==2")

    assert "included" in run.gate["to"]["packages"]
    assert new == installed_by_tool(project, f"{PIP_INSTALL} reports/new-pins.txt --no-deps -i {index.url}")


@ONE_ENGINE
def test_an_image_gets_the_wheels_of_a_folder(project, own_images, index, private):
    save_wheels(project, private)
    index.projects["acme"].clear()
    project.write("r.txt", "-f my wheels\nacme==1")

    _, old, new = installed_by_gate(
        project, "--from", "r.txt", "--upgrade", "acme==2", "--python", PYTHON, "--backend", "docker"
    )

    assert old == {"acme": "1 private", "base": "1 public"}
    assert new["acme"] == "2 private"


@pytest.mark.parametrize("place", ["an index", "a folder"])
def test_a_package_with_a_source_stays_while_another_is_upgraded(project, private, place):
    text = uv_project(private)
    if place == "a folder":
        save_wheels(project, private)
        text = text.replace(f'"{private.url}"', '"my wheels"\nformat = "flat"')
    project.write("pyproject.toml", text)
    installed_by_tool(project, "uv sync -P acme==1")

    _, old, new = installed_by_gate(project, "--upgrade", "included")

    assert old["acme"] == new["acme"] == "1 private"
