"""Times gates in which nothing differs, with and without the comparison of what the tests are given.

python -m bench.suite_speed [ROUNDS [SUITE...]]
"""

import re
import shutil
import sys
import tempfile
from collections.abc import Callable, Sequence
from pathlib import Path

from bench.gate_speed import PROJECT as KERAS_PROJECT
from bench.measuring import ROOT, measure, medians, print_rows, scratch_folder

GATE = ["gate", "--from=requirements.txt", "--python=3.11", "--to-date=2024-12-01", "--tests=tests"]
RUN_THE_GATE = "import runpy; runpy.run_module('harness', run_name='__main__')"
# The gate has no option for this.
WITHOUT_WATCHING = (
    "from harness.probes.tests.probe import Suite; Suite._command_for = lambda suite, _: suite.command; "
)
_TIME_OF_PYTEST = re.compile(r" passed.* in ([\d.]+)s")
MODULE = """
from datetime import datetime
import numpy as np
import pandas as pd

def _clip(value):
    return min(max(value, -2.0), 2.0)

def standardise(rows):
    return (rows - rows.mean(axis=0)) / rows.std(axis=0)

def clipped(rows):
    return [_clip(value) for value in rows.ravel().tolist()]

def jitter(rows):
    return rows + np.random.default_rng().normal(size=rows.shape)

def summary(rows):
    frame = pd.DataFrame(rows, columns=list("abcd")).assign(group=np.arange(len(rows)) % 5)
    return frame.groupby("group").mean()

def timed(rows):
    return {"total": rows.sum(), "at": datetime.now()}
"""
TESTS = """
import numpy as np
import pytest
import {module}

@pytest.mark.parametrize("count", [10, 50, 100, 500, 2000])
@pytest.mark.parametrize("function", {functions})
def test_it_gives_something(function, count):
    assert len(getattr({module}, function)(np.random.rand(count, 4)))
"""
UNSEEDED = ["standardise", "clipped", "jitter", "summary"]


def write_numpy_suite(folder: Path, module_count: int, functions: Sequence[str]) -> str:
    """Write five tests for each function of each module, all with unseeded inputs, and return the upgrade."""
    (folder / "tests").mkdir(parents=True)
    (folder / "requirements.txt").write_text("numpy==2.0.2\npandas==2.2.3\n")
    for number in range(module_count):
        module = f"features_{number}"
        (folder / f"{module}.py").write_text(MODULE)
        (folder / f"tests/test_{module}.py").write_text(TESTS.format(module=module, functions=functions))
    return "numpy==2.1.3"


def write_keras_suite(folder: Path) -> str:
    shutil.copytree(KERAS_PROJECT, folder)
    return "tensorflow==2.17.0"


SUITES: dict[str, Callable[[Path], str]] = {
    "small": lambda folder: write_numpy_suite(folder, 1, UNSEEDED),
    "large": lambda folder: write_numpy_suite(folder, 100, UNSEEDED),
    "clocks": lambda folder: write_numpy_suite(folder, 20, [*UNSEEDED, "timed"]),
    "keras": write_keras_suite,
}


def time_gate(team: Path, upgrade: str, name: str, preparation: str = "") -> dict[str, float]:
    """Return the seconds of a gate, and those that pytest counted in all of its runs."""
    out = Path(tempfile.mkdtemp(prefix="out-", dir=team.parent))
    command = [
        sys.executable,
        "-c",
        preparation + RUN_THE_GATE,
        *GATE,
        f"--upgrade={upgrade}",
        f"--out={out}",
    ]
    seconds = measure(*command, folder=team, variables={"PYTHONPATH": str(ROOT)}).seconds
    logs = [log.read_text() for log in out.glob("logs/your-tests-*")]
    in_pytest = sum(float(found) for log in logs for found in _TIME_OF_PYTEST.findall(log))
    return {f"{name} gate": seconds, f"{name} pytest": in_pytest, f"{name} runs": len(logs)}


def measure_suite(team: Path, upgrade: str, round_count: int) -> str:
    """Return the figures for one suite, in words."""
    # This builds the environments.
    time_gate(team, upgrade, "first")
    rounds = [
        time_gate(team, upgrade, "plain", WITHOUT_WATCHING) | time_gate(team, upgrade, "watched")
        for _ in range(round_count)
    ]
    print(*rounds, sep="\n", flush=True)
    median = medians(rounds)
    parts = []
    for what in ("gate", "pytest"):
        plain = median[f"plain {what}"]
        watched = median[f"watched {what}"]
        parts.append(f"{what} {plain:.1f} s to {watched:.1f} s ({watched / plain:.2f} times)")
    return f"{'; '.join(parts)}; {median['watched runs']:.0f} runs of pytest"


def main(round_count: int, names: Sequence[str]) -> None:
    with scratch_folder() as scratch:
        for name in names:
            team = Path(scratch, name, "team")
            upgrade = SUITES[name](team)
            print_rows({f"The suite {name}": measure_suite(team, upgrade, round_count)})


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 3, sys.argv[2:] or list(SUITES))
