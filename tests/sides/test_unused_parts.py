"""`repro upgrade --write` leaves alone the extras and groups that it never installed."""

import tomllib

import pytest

from tests.support.own_tools import PROJECT
from tests.support.projects import PYTHON, run_pasted

pytestmark = pytest.mark.slow

CONFLICT = '[tool.uv]\nconflicts = [[{extra = "current"}, {extra = "legacy"}]]\n'


@pytest.fixture
def team(project, index):
    for name in ("lib", "other"):
        for version in ("1", "2"):
            index.wheel(name, version)
    project.write("app.py", "import lib")
    return project


def publish_and_upgrade(team, index, *options, tools=()):
    """Publish newer releases, run `repro upgrade --write` and return what it printed."""
    for name, version in [("lib", "1.5"), ("lib", "3"), ("other", "3")]:
        index.wheel(name, version)
    # The tools keep the index's pages.
    run_pasted(team, "rm -rf ../poetry ../pipenv ../pdm ../pip")
    completed = run_pasted(team, f"repro upgrade --python {PYTHON} --write {' '.join(options)}", path=tools)
    assert completed.returncode == 0
    return completed.stdout


@pytest.mark.parametrize(("current", "legacy"), [("lib==2", "lib==1"), ("lib>=2", "lib<2"), ("lib", "lib<2")])
def test_a_conflicting_extra_keeps_its_requirement_and_its_locked_version(team, index, current, legacy):
    extras = f'[project.optional-dependencies]\ncurrent = ["{current}"]\nlegacy = ["{legacy}"]\n'
    path = team.write("pyproject.toml", PROJECT + extras + CONFLICT)
    run_pasted(team, "uv lock")

    publish_and_upgrade(team, index, "--extra current")

    written = tomllib.loads(path.read_text())["project"]["optional-dependencies"]
    assert written == {"current": [current.replace("==2", "==3")], "legacy": [legacy]}
    for extra, pin in [("current", "lib==3"), ("legacy", "lib==1")]:
        assert (
            run_pasted(team, f"uv export --locked --no-hashes --extra {extra}").stdout.count(f"{pin}\n") == 1
        )


@pytest.mark.parametrize("file", ["uv.lock", "requirements.txt", "poetry.lock"])
def test_an_extra_that_is_locked_with_the_rest_holds_its_package(team, index, private, tools, file):
    text = f'{PROJECT}dependencies = ["lib==2", "other==2"]\n'
    text += '[project.optional-dependencies]\ndev = ["other==2"]\n'
    text += '[dependency-groups]\ndev = [{include-group = "inner"}]\ninner = ["lib==2"]\n'
    command = "uv lock && uv export -o requirements.txt --no-hashes"
    if file == "poetry.lock":
        text = text.partition("[dependency-groups]")[0]
        text += f'[tool.poetry]\npackage-mode = false\nsource = [{{name = "mirror", url = "{index.url}"}}]\n'
        command = "poetry lock"
    else:
        # Or `uv add` would write the index of UV_DEFAULT_INDEX there.
        text += f'[[tool.uv.index]]\nurl = "{index.url}"\ndefault = true\n'
    path = team.write("pyproject.toml", text)
    assert run_pasted(team, command, path=[tools]).returncode == 0

    output = publish_and_upgrade(team, index, f"--from {file}", tools=[tools])

    written = path.read_text().replace("lib (==3)", "lib==3")
    assert tomllib.loads(written) == tomllib.loads(text.replace("lib==2", "lib==3"))
    assert "the extra dev, which is not installed, asks for other==2" in " ".join(output.split())


def test_poetrys_optional_group_keeps_its_requirement(team, index, private, tools):
    text = f'{PROJECT}dependencies = ["lib==2"]\n[tool.poetry]\npackage-mode = false\n'
    text += f'source = [{{name = "mirror", url = "{index.url}"}}]\n'
    text += '[tool.poetry.group.docs]\noptional = true\n[tool.poetry.group.docs.dependencies]\nlib = ">=1"\n'
    path = team.write("pyproject.toml", text)
    assert run_pasted(team, "poetry lock", path=[tools]).returncode == 0

    publish_and_upgrade(team, index, tools=[tools])

    assert path.read_text().replace("lib (==3)", "lib==3") == text.replace("lib==2", "lib==3")


@pytest.mark.parametrize("tool", ["pdm", "pipenv"])
def test_pdm_and_pipenv_leave_what_they_did_not_install(team, index, private, tools, tool):
    source = f'source = [{{name = "pypi", url = "{index.url}", verify_ssl = false}}]\n'
    if tool == "pdm":
        text = f'{PROJECT}dependencies = ["lib==2"]\n[project.optional-dependencies]\nlegacy = ["lib==1"]\n'
        path = team.write("pyproject.toml", f"{text}[tool.pdm]\ndistribution = false\n{source}")
    else:
        packages = '[packages]\nlib = {version = "==2", index = "pypi"}\nother = "==2"\n'
        packages += '[dev-packages]\nlib = ">=1"\nother = "==2"\n'
        path = team.write("Pipfile", source + packages)
    assert run_pasted(team, f"uv venv -q && {tool} lock", path=[tools]).returncode == 0
    before = path.read_text()

    publish_and_upgrade(team, index, tools=[tools])

    assert tomllib.loads(path.read_text()) == tomllib.loads(before.replace("==2", "==3", 1))


@pytest.mark.parametrize(
    ("name", "text"),
    [
        (
            "pyproject.toml",
            PROJECT + 'optional-dependencies = {legacy = ["lib[x]==2"], current = ["lib==NOW"]}',
        ),
        (
            "setup.py",
            'from setuptools import setup\nsetup(name="own", extras_require={\n"legacy": [\n"lib==2",\n],\n'
            '"current": ["lib==NOW"]})',
        ),
        ("setup.cfg", "[options.extras_require]\nlegacy =\n    lib==2\ncurrent =\n    lib==NOW\n"),
    ],
)
def test_a_patch_passes_over_the_same_pin_in_another_extra(team, index, name, text):
    path = team.write(name, text.replace("NOW", "2"))

    publish_and_upgrade(team, index, f"--from {name} --extra current --no-run")

    assert path.read_text() == text.replace("NOW", "3")


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("pyproject.toml", PROJECT + 'dependencies = ["lib==2"]\noptional-dependencies = {gpu = ["lib==2"]}'),
        (
            "setup.py",
            "from setuptools import setup\n"
            'setup(install_requires=["lib==2"], extras_require={"gpu": ["lib==2"]})',
        ),
    ],
)
def test_without_a_lock_an_unused_extra_holds_its_package_too(team, index, name, text):
    path = team.write(name, text)
    index.wheel("lib", "3")
    options = f"--from {name} --python {PYTHON} --no-run"

    upgrade = run_pasted(team, f"repro upgrade --write {options}")
    gate = run_pasted(team, f"repro gate --upgrade lib==3 {options}")

    assert upgrade.returncode == 1
    assert path.read_text() == text
    assert "the extra gpu, which is not installed, asks for lib==2" in " ".join(upgrade.stdout.split())
    assert "lib==2 in the extra gpu, which is not installed, is left alone" in " ".join(gate.stdout.split())
