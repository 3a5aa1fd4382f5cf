"""What is kept of a long failure of a real pytest."""

import os
import subprocess
import sys

from harness.guest import pytest_recorder
from harness.probes.tests.events import LONGEST_DETAIL, observation_of, read_pytest_run


def test_the_teams_frames_outlast_a_deep_library_and_are_masked(tmp_path):
    library = tmp_path / "site-packages"
    library.mkdir()
    (library / "deep.py").write_text(
        "".join(f"def f{depth}():\n    f{depth + 1}()\n" for depth in range(200))
    )
    (tmp_path / "sums.py").write_text("import deep\ndef total():\n    deep.f0()  # hunter2\n")
    (tmp_path / "test_call.py").write_text("import sums\ndef test_it():\n    sums.total()\n")
    (tmp_path / "test_import.py").write_text("import sums\nsums.total()\n")
    variables = {
        pytest_recorder.EVENTS: str(tmp_path / "events"),
        "PYTHONPATH": os.pathsep.join([str(library), *sys.path]),
        "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1",
    }
    command = [
        sys.executable,
        "-m",
        "pytest",
        "-p",
        pytest_recorder.__name__,
        "--continue-on-collection-errors",
    ]
    subprocess.run(command, cwd=tmp_path, env=variables, capture_output=True)

    run = read_pytest_run((tmp_path / "events").read_text().splitlines(keepends=True))

    for name, place in (
        ("test_call.py::test_it", "test_call.py:3:"),
        ("test_import.py", "test_import.py:2:"),
    ):
        observation = observation_of(run.results[name], 1, "log", lambda text: text.replace("hunter2", "***"))
        own_frames, _, end = observation.error.traceback.partition("\n…\n")
        assert own_frames.startswith(place)
        assert own_frames.endswith("\n    sums.total()\nsums.py:3: in total\n    deep.f0()  # ***")
        assert "NameError" in end
        assert len(end) <= LONGEST_DETAIL
