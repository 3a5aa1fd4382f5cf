"""Times a whole gate of a small Keras project, beside tox-uv running only its tests on the same two sides.

make bench PARTS=gate
"""

import json
import shutil
import tempfile
from pathlib import Path

from bench.measuring import REPRO, TOX, index_for_tox, measure, set_aside
from harness.backends.local.manifest import read_manifest

PROJECT = Path(__file__).with_name("keras_project")
SIDES = {"old": "2.15.1", "new": "2.17.0"}
GATE = "gate --from requirements.txt --python 3.11 --to-date 2024-12-01 --tests tests --jobs 2"
BLOCKING = "tests/test_blocking.py"
# Keras 3 refuses this name of a file, which only a run can show.
BLOCKING_TEST = """\
import tensorflow as tf

def test_weights(tmp_path):
    model = tf.keras.Sequential([tf.keras.Input((2,)), tf.keras.layers.Dense(1)])
    model.save_weights(str(tmp_path / "weights.h5"))
"""
TOX_INI = """\
[tox]
env_list = old, new
[testenv]
base_python = {python}
skip_install = true
deps = -r {folder}/{{env_name}}.txt
change_dir = {folder}/team
commands = python -m pytest -p no:cacheprovider tests
"""


class GateBenchmark:
    """A copy of the Keras project, set up for both the gate and tox."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._cache = folder / "cache"
        self._team = folder / "team"
        shutil.copytree(PROJECT, self._team)
        # This fills uv's cache, and gives tox the gate's own pins and interpreter.
        self.time_gate()
        self._write_tox_files()

    def run_round(self) -> dict[str, float]:
        """Return the seconds of each kind of run, starting without any environment."""
        set_aside(self.folder, self._cache, self.folder / ".tox")
        return {
            "gate first": self.time_gate(),
            "gate again": self.time_gate(),
            "gate tox first": self.time_tox(),
            "gate tox second": self.time_tox(),
            "gate another": self.time_gate("tabulate==0.9.0"),
            **self.time_the_quick_loop(),
        }

    def time_the_quick_loop(self) -> dict[str, float]:
        """Return the seconds of a gate that one test blocks, of --failed, and of pytest on that test."""
        out = Path(tempfile.mkdtemp(prefix="out-", dir=self.folder))
        command = [REPRO, *GATE.split(), f"--out={out}", "--upgrade", f"tensorflow=={SIDES['new']}"]
        pytest = [
            str(self.folder / ".tox/new/bin/python"),
            "-m",
            "pytest",
            "-p",
            "no:cacheprovider",
            BLOCKING,
        ]
        commands = {"gate blocked": command, "gate failed": [*command, "--failed"], "gate one test": pytest}
        variables = {"REPRO_CACHE_DIR": str(self._cache)}
        (self._team / BLOCKING).write_text(BLOCKING_TEST)
        seconds = {
            name: measure(*words, folder=self._team, variables=variables, exits=(1,)).seconds
            for name, words in commands.items()
        }
        (self._team / BLOCKING).unlink()
        return seconds

    def time_gate(self, *more_upgrades: str) -> float:
        """Return the seconds that a gate takes, with a new --out each time."""
        out = Path(tempfile.mkdtemp(prefix="out-", dir=self.folder))
        upgrades = [f"tensorflow=={SIDES['new']}", *more_upgrades]
        command = [REPRO, *GATE.split(), f"--out={out}", "--upgrade", *upgrades]
        measurement = measure(*command, folder=self._team, variables={"REPRO_CACHE_DIR": str(self._cache)})
        report = json.loads((out / "gate.json").read_text())
        if not any(finding["kind"] == "test" for finding in report["unchanged"]):
            raise SystemExit(f"{measurement.output}\nThe gate ran no test.")
        return measurement.seconds

    def time_tox(self) -> float:
        command = (TOX, "run-parallel", "--parallel", "2", "--parallel-no-spinner")
        return measure(*command, folder=self.folder, variables=index_for_tox()).seconds

    def _write_tox_files(self) -> None:
        for environment in self._cache.glob("*/environments/*"):
            manifest = read_manifest(environment)
            if not manifest or "pytest" not in manifest.versions:
                continue
            for side, tensorflow in SIDES.items():
                if manifest.versions["tensorflow-cpu"] == tensorflow:
                    pins = "".join(f"{name}=={version}\n" for name, version in manifest.versions.items())
                    (self.folder / f"{side}.txt").write_text(pins)
                    python = (environment / "bin/python").resolve()
                    (self.folder / "tox.ini").write_text(TOX_INI.format(python=python, folder=self.folder))


def gate_rows(median: dict[str, float]) -> dict[str, str]:
    """Return the lines of the table for the gate, by their headings."""

    def beside_tox(gate: str, tox: str) -> str:
        return f"{median[gate]:.1f} s, {median[gate] / median[tox]:.2f} times tox-uv's {median[tox]:.1f} s"

    return {
        "A gate's first run": beside_tox("gate first", "gate tox first"),
        "The gate again, with a new --out": beside_tox("gate again", "gate tox second"),
        "The gate with one more package": beside_tox("gate another", "gate tox second"),
        "--failed, for one test": (
            f"{median['gate failed']:.1f} s; pytest on that test {median['gate one test']:.1f} s, "
            f"and the blocked gate {median['gate blocked']:.1f} s"
        ),
    }
