"""Starts something of the team's with its view's own Python activated.

in_view.py shell COMMAND
in_view.py pytest ARGUMENT...
in_view.py script NAME ARGUMENT...    a script among its inputs
"""

from __future__ import annotations

import os
import sys
from pathlib import Path

# The variable with the view's folder.
VIEW_VARIABLE = "REPRO_VIEW"
# The name under which a view installs pytest_recorder.py, and the output that this writes.
RECORDER_MODULE = "_repro_recorder"
EVENTS_NAME = "tests.jsonl"
JOB_FOLDER = Path(__file__).parent.parent


def note_frameworks(view: Path) -> None:
    """On a GPU runner, have the view's Pythons note their frameworks, whatever PYTHONPATH they are given."""
    noting = JOB_FOLDER / "in/noting"
    if (noting / "_repro_frameworks.py").exists():
        (packages,) = view.glob("venv/lib/python*/site-packages")
        (packages / "~repro-frameworks.pth").write_text(
            f"import sys; sys.path.append({str(noting)!a}); import _repro_frameworks; sys.path.pop()\n"
        )


def activate(view: Path) -> None:
    """Set the variables that have every tool use the view's own environment and home."""
    environment = str(view / "venv")
    os.environ.update(
        HOME=os.path.realpath(view / "home"),
        # Its usual folder is /dev/shm, which both sides share where there is no isolation.
        JOBLIB_TEMP_FOLDER=os.environ["TMPDIR"],
        PATH=os.pathsep.join([f"{environment}/bin", os.environ["PATH"]]),
        VIRTUAL_ENV=environment,
        # Or `uv run` would use the project's own environment, which is the same on both sides.
        UV_PROJECT_ENVIRONMENT=environment,
        UV_NO_SYNC="1",
    )


def exec_shell(arguments: list[str]) -> None:
    plugins = os.environ.get("PYTEST_PLUGINS", "")
    os.environ["PYTEST_PLUGINS"] = f"{plugins},_repro_tests_passed".strip(",")
    os.execvp("bash", ["bash", "-o", "pipefail", "-c", *arguments])


def exec_pytest(view: Path, arguments: list[str]) -> None:
    os.environ["REPRO_TEST_EVENTS"] = str(JOB_FOLDER / "out" / EVENTS_NAME)
    os.environ["REPRO_TEST_JOB"] = str(JOB_FOLDER)
    options = ["-p", RECORDER_MODULE, "--continue-on-collection-errors"]
    # A project's own -x would hide every test after the first failure, and its --lf those that passed.
    options += ["--maxfail=0", "-o", f"cache_dir={JOB_FOLDER}/tmp/cache"]
    # Not `python -m pytest`, which puts this folder before the installed packages.
    exec_python(view, view / "venv/bin/pytest", [*options, *arguments])


def exec_python(view: Path, script: Path, arguments: list[str]) -> None:
    python = str(view / "venv/bin/python")
    os.execv(python, [python, str(script), *arguments])


def main(kind: str, arguments: list[str]) -> None:
    view = Path(os.environ.pop(VIEW_VARIABLE))
    # write_guard.py reads this, and lets the job write in its own folder.
    (view / "job-folder").write_bytes(os.fsencode(JOB_FOLDER))
    note_frameworks(view)
    activate(view)
    if kind == "shell":
        exec_shell(arguments)
    elif kind == "script":
        exec_python(view, JOB_FOLDER / "in" / arguments[0], arguments[1:])
    else:
        exec_pytest(view, arguments)


if __name__ == "__main__":
    main(sys.argv[1], sys.argv[2:])
