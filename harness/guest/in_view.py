"""Starts something of the team's with its view's own Python activated.

in_view.py shell COMMAND
in_view.py pytest ARGUMENT...
in_view.py script NAME ARGUMENT...    a script among its inputs
"""

from __future__ import annotations

import os
import sys
from pathlib import Path

VIEW, EVENTS_NAME, RECORDER = "REPRO_VIEW", "tests.jsonl", "_repro_recorder"
ROOT = Path(__file__).parent.parent


def note_frameworks(view: Path) -> None:
    """On a GPU runner, have the view's Pythons note their frameworks, whatever PYTHONPATH they are given."""
    noting = ROOT / "in/noting"
    if (noting / "_repro_frameworks.py").exists():
        (packages,) = view.glob("venv/lib/python*/site-packages")
        (packages / "~repro-frameworks.pth").write_text(
            f"import sys; sys.path.append({str(noting)!a}); import _repro_frameworks; sys.path.pop()\n"
        )


def main(kind: str, arguments: list[str]) -> None:
    view = Path(os.environ.pop(VIEW))
    environment, python = str(view / "venv"), str(view / "venv/bin/python")
    (view / "job-folder").write_bytes(os.fsencode(ROOT))
    note_frameworks(view)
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
    if kind == "shell":
        os.environ["PYTEST_PLUGINS"] = f"{os.environ.get('PYTEST_PLUGINS', '')},_repro_tests_passed".strip(
            ","
        )
        os.execvp("bash", ["bash", "-o", "pipefail", "-c", *arguments])
    if kind == "script":
        os.execv(python, [python, str(ROOT / "in" / arguments[0]), *arguments[1:]])
    os.environ["REPRO_TEST_EVENTS"] = str(ROOT / "out" / EVENTS_NAME)
    # A project's own -x would hide every test after the first failure, and its --lf those that passed.
    ours = [
        "-p",
        RECORDER,
        "--continue-on-collection-errors",
        "--maxfail=0",
        "-o",
        f"cache_dir={ROOT}/tmp/cache",
    ]
    # Not `python -m pytest`, which puts this folder before the installed packages.
    os.execv(python, [python, f"{environment}/bin/pytest", *ours, *arguments])


if __name__ == "__main__":
    main(sys.argv[1], sys.argv[2:])
