"""`repro upgrade --write`: the team's own tool then installs just what was proved."""

from typing import NamedTuple

import pytest

from tests.support.own_tools import PROJECT
from tests.support.projects import PYTHON, file_texts, run_pasted

pytestmark = pytest.mark.slow

APP_CODE = "NEEDED = 1\nfrom deep import NEEDED"
PRINT_VERSIONS = "import app, deep, loose; print('HOLDS', app.VERSION, deep.VERSION, loose.VERSION)"
PYPROJECT = f'{PROJECT}dependencies = [\n    "app==1",  # ours\n    "loose>=1",\n]\n'


class ToolSetup(NamedTuple):
    """A project's file with its text, and the commands with which the team's tool locks and installs it."""

    file: str
    text: str
    lock: str
    install: str


def setup_for(kind, url):
    """Return the setup that gives this kind of dependency file, with the index at this URL."""
    if kind == "uv.lock":
        return ToolSetup("pyproject.toml", PYPROJECT, "uv lock", "uv sync --locked")
    if kind == "poetry.lock":
        table = f'[tool.poetry]\npackage-mode = false\nsource = [{{name = "mirror", url = "{url}"}}]\n'
        return ToolSetup("pyproject.toml", PYPROJECT + table, "uv venv -q && poetry lock", "poetry install")
    if kind == "pdm.lock":
        table = f'[tool.pdm]\ndistribution = false\nsource = [{{name = "pypi", url = "{url}"}}]\n'
        return ToolSetup(
            "pyproject.toml", PYPROJECT + table, "uv venv -q && pdm lock", "pdm lock --check && pdm sync"
        )
    if kind == "Pipfile.lock":
        source = f'[[source]]\nname = "mirror"\nurl = "{url}"\nverify_ssl = false\n'
        packages = '[packages]\n# ours\napp = "==1"\nloose = ">=1"\n'
        text = f'{source}{packages}[requires]\npython_version = "{PYTHON}"\n'
        return ToolSetup("Pipfile", text, "pipenv lock", "pipenv install --deploy")
    if kind == "pyproject.toml":
        return ToolSetup(kind, PYPROJECT, "true", "uv venv -q && uv pip install -r pyproject.toml")
    lock = "uv pip compile -q --generate-hashes requirements.in -o requirements.txt"
    install = "uv venv -q && uv pip install --require-hashes -r requirements.txt"
    return ToolSetup("requirements.in", "app==1\nloose>=1\n", lock, install)


def publish_first_releases(index):
    index.wheel("app", "1", "2021-01-01", ["deep"], code=APP_CODE)
    index.wheel("deep", "1", "2021-01-01", code="NEEDED = 1")
    index.wheel("loose", "1", "2021-01-01", code="NEEDED = 1")


def publish_later_releases(index):
    """Publish versions 2 and 3 of each package. Version 3 of deep and of loose drops the name in use."""
    index.wheel("app", "2", "2022-01-01", ["deep>=2"], code=APP_CODE)
    index.wheel("app", "3", "2023-01-01", ["deep>=2"], code=APP_CODE)
    for name in ("deep", "loose"):
        index.wheel(name, "2", "2022-01-01", code="NEEDED = 1")
        index.wheel(name, "3", "2023-01-01", code="")


@pytest.mark.parametrize(
    "kind", ["uv.lock", "poetry.lock", "pdm.lock", "Pipfile.lock", "pyproject.toml", "requirements.txt"]
)
def test_installing_from_the_written_file_gives_the_pins_that_were_proved(
    project, index, private, tools, kind
):
    setup = setup_for(kind, index.url)
    project.write(setup.file, setup.text)
    project.write("main.py", "import app\nfrom loose import NEEDED\n")
    publish_first_releases(index)
    assert run_pasted(project, setup.lock, path=[tools]).returncode == 0
    publish_later_releases(index)
    # The tools keep the index's pages.
    run_pasted(project, "rm -rf ../poetry ../pipenv ../pdm ../pip")

    upgrade = run_pasted(project, f"repro upgrade --from {kind} --python {PYTHON} --write", path=[tools])

    assert upgrade.returncode == 0
    installation = run_pasted(
        project, f'{setup.install} && .venv/bin/python -c "{PRINT_VERSIONS}"', path=[tools]
    )
    assert "HOLDS 3 2 2" in installation.stdout
    written = (project.root / setup.file).read_text()
    assert "# ours" in written or kind == "requirements.txt"
    if kind in ("uv.lock", "poetry.lock", "pdm.lock"):
        assert "loose>=1" in written
        assert "deep" not in written


def test_a_tool_that_fails_leaves_the_files_as_they_were(project, index, tmp_path):
    project.write("pyproject.toml", PYPROJECT)
    publish_first_releases(index)
    run_pasted(project, "uv lock")
    publish_later_releases(index)
    project.write("main.py", "import app")
    failing_uv = project.write(
        "../bin/uv", "#!/bin/sh\necho spoiled >> pyproject.toml\necho 'error: no luck'\nexit 1\n"
    )
    failing_uv.chmod(0o755)
    before = file_texts(project.root)

    upgrade = run_pasted(project, "repro upgrade --write", path=[failing_uv.parent])

    assert upgrade.returncode == 3
    assert "Nothing was changed" in upgrade.stdout
    assert "no luck" in upgrade.stdout
    assert before.items() <= file_texts(project.root).items()
