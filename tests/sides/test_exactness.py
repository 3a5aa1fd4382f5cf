"""`repro upgrade --write`: the team's own tool then installs just what was proved."""

import pytest

from tests.support.own_tools import PROJECT
from tests.support.projects import PYTHON, contents, pasted

pytestmark = pytest.mark.slow

SHOW = "import app, deep, loose; print('HOLDS', app.VERSION, deep.VERSION, loose.VERSION)"
LISTED = f'{PROJECT}dependencies = [\n    "app==1",  # ours\n    "loose>=1",\n]\n'


def tool_of(kind, url):
    """The project's file and its text, the command that locks, and the one that installs."""
    if kind == "uv.lock":
        return "pyproject.toml", LISTED, "uv lock", "uv sync --locked"
    if kind == "poetry.lock":
        more = f'[tool.poetry]\npackage-mode = false\nsource = [{{name = "mirror", url = "{url}"}}]\n'
        return "pyproject.toml", LISTED + more, "uv venv -q && poetry lock", "poetry install"
    if kind == "pdm.lock":
        more = f'[tool.pdm]\ndistribution = false\nsource = [{{name = "pypi", url = "{url}"}}]\n'
        return "pyproject.toml", LISTED + more, "uv venv -q && pdm lock", "pdm lock --check && pdm sync"
    if kind == "Pipfile.lock":
        source = f'[[source]]\nname = "mirror"\nurl = "{url}"\nverify_ssl = false\n'
        packages = '[packages]\n# ours\napp = "==1"\nloose = ">=1"\n'
        text = f'{source}{packages}[requires]\npython_version = "{PYTHON}"\n'
        return "Pipfile", text, "pipenv lock", "pipenv install --deploy"
    if kind == "pyproject.toml":
        return kind, LISTED, "true", "uv venv -q && uv pip install -r pyproject.toml"
    compiled = "uv pip compile -q --generate-hashes requirements.in -o requirements.txt"
    install = "uv venv -q && uv pip install --require-hashes -r requirements.txt"
    return "requirements.in", "app==1\nloose>=1\n", compiled, install


def published(index, later):
    for name, requires in (("app", ["deep"]), ("deep", []), ("loose", [])):
        for version in ("2", "3") if later else ("1",):
            needs = ["deep>=2"] if later and requires else requires
            code = "" if version == "3" and name != "app" else "NEEDED = 1"
            code += "\nfrom deep import NEEDED" * (name == "app")
            index.wheel(name, version, f"202{version}-01-01", needs, code=code)


@pytest.mark.parametrize(
    "kind", ["uv.lock", "poetry.lock", "pdm.lock", "Pipfile.lock", "pyproject.toml", "requirements.txt"]
)
def test_installing_from_the_written_file_gives_the_pins_that_were_proved(
    project, index, private, tools, kind
):
    name, text, lock, install = tool_of(kind, index.url)
    project.write(name, text)
    project.write("main.py", "import app\nfrom loose import NEEDED\n")
    published(index, later=False)
    assert pasted(project, lock, path=[tools]).returncode == 0
    published(index, later=True)
    # The tools keep the index's pages.
    pasted(project, "rm -rf ../poetry ../pipenv ../pdm ../pip")

    done = pasted(project, f"repro upgrade --from {kind} --python {PYTHON} --write", path=[tools])

    assert done.returncode == 0
    holds = pasted(project, f'{install} && .venv/bin/python -c "{SHOW}"', path=[tools])
    assert "HOLDS 3 2 2" in holds.stdout
    written = (project.root / name).read_text()
    assert "# ours" in written or kind == "requirements.txt"
    if kind in ("uv.lock", "poetry.lock", "pdm.lock"):
        assert ("loose>=1" in written, "deep" in written) == (True, False)


def test_a_tool_that_fails_leaves_the_files_as_they_were(project, index, tmp_path):
    project.write("pyproject.toml", LISTED)
    published(index, later=False)
    pasted(project, "uv lock")
    published(index, later=True)
    project.write("main.py", "import app")
    fake = project.write(
        "../bin/uv", "#!/bin/sh\necho spoiled >> pyproject.toml\necho 'error: no luck'\nexit 1\n"
    )
    fake.chmod(0o755)
    before = contents(project.root)

    done = pasted(project, "repro upgrade --write", path=[fake.parent])

    assert (done.returncode, "Nothing was changed" in done.stdout, "no luck" in done.stdout) == (
        3,
        True,
        True,
    )
    assert before.items() <= contents(project.root).items()
