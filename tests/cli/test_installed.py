"""Tests of the wheel, installed in a new environment outside the checkout."""

import subprocess
import sys

import pytest
from uv import find_uv_bin

from tests.support.projects import ROOT, FinishedCommand

pytestmark = pytest.mark.slow


def modification_times(folder):
    paths = (path for path in folder.rglob("*") if path.is_file() and "__pycache__" not in path.parts)
    return {path: path.stat().st_mtime_ns for path in paths}


def test_the_wheel_runs_gates_and_diagnoses_and_writes_nothing_into_itself(project, tmp_path):
    uv = [find_uv_bin(), "--quiet"]
    venv = tmp_path / "venv"
    team = tmp_path / "team"
    # This builds the wheel from the sdist, so that has to be whole too.
    subprocess.run([*uv, "build", f"--python={sys.executable}", "--out-dir", tmp_path, ROOT], check=True)
    subprocess.run([*uv, "venv", f"--python={sys.executable}", venv], check=True)
    subprocess.run([*uv, "pip", "install", f"--python={venv}", *tmp_path.glob("*.whl")], check=True)
    project.write(team / "requirements.txt", "jinja2==2.11.3\nmarkupsafe==2.0.1\n")
    (package,) = venv.glob("lib/*/site-packages/harness")
    before = modification_times(package)

    def repro(*arguments):
        command = [venv / "bin/repro", *arguments]
        completed = subprocess.run(command, cwd=team, env=project.variables, capture_output=True, text=True)
        print(completed.stdout, completed.stderr)
        return FinishedCommand(completed.returncode, completed.stdout + completed.stderr, team / "reports")

    run = repro("run", "jinja_soft_unicode", "--stack", "jinja", "--matrix", package / "catalog/matrix.yaml")
    assert run.code == 0
    assert "No lock matches" not in run.output
    assert "jinja_soft_unicode" in (run.out / "index.html").read_text()
    log = run.out / next(cell["log"] for cell in run.cells if cell["outcome"] == "reproduced")
    assert repro("diagnose", log).output.startswith("jinja_soft_unicode: ")
    gate = repro("gate", "--from", "requirements.txt", "--upgrade", "markupsafe==2.1.0", "--python", "3.9")
    assert (gate.code, gate.finding_names("introduced")) == (1, ["jinja_soft_unicode"])
    assert repro("lock").code == 2
    assert [repro(command).code for command in ("init", "render")] == [0, 0]
    assert list(team.glob("images/*/Dockerfile"))
    assert modification_times(package) == before
