"""Times the gate of a Keras script that breaks, beside uv installing both sides and running it on each.

make bench PARTS=blocked
"""

import json
import shutil
import tempfile
from pathlib import Path

from bench.gate_speed import SIDES
from bench.measuring import REPRO, UV, index_for_tox, measure, set_aside
from harness.backends.local.manifest import read_manifest

PROJECT = Path(__file__).with_name("broken_project")
GATE = "gate --from requirements.txt --python 3.11 --to-date 2024-12-01 --script main.py --jobs 2"


class BlockedBenchmark:
    """A project of one script, set up for both the gate and plain uv."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._cache = folder / "cache"
        self._team = folder / "team"
        shutil.copytree(PROJECT, self._team)
        # This fills uv's cache, and gives uv the gate's own pins and interpreter.
        self._time_gate()
        environment = next(filter(read_manifest, self._cache.glob("*/environments/*")))
        self._python = (environment / "bin/python").resolve()

    def run_round(self) -> dict[str, float]:
        """Return the seconds of the gate and of uv, both starting without any environment."""
        set_aside(self.folder, self._cache)
        figures = self._time_gate()
        figures["blocked uv"] = self._time_uv("old", exit_code=0) + self._time_uv("new", exit_code=1)
        return figures

    def _time_gate(self) -> dict[str, float]:
        command = [
            REPRO,
            *GATE.split(),
            f"--out={self.folder / 'out'}",
            f"--upgrade=tensorflow=={SIDES['new']}",
        ]
        variables = {"REPRO_CACHE_DIR": str(self._cache)}
        measurement = measure(*command, folder=self._team, variables=variables, exits=(1,))
        report = json.loads((self.folder / "out/gate.json").read_text())
        blamed = {
            blame["package"] for cause in report["causes"] if cause["proved"] for blame in cause["blame"]
        }
        if blamed != {"keras"}:
            raise SystemExit(f"{measurement.output}\nThe gate did not prove that Keras is to blame.")
        return {
            "blocked whole": measurement.seconds,
            "blocked verdict": measurement.seconds_until("Blocked:"),
        }

    def _time_uv(self, side: str, exit_code: int) -> float:
        environment = tempfile.mkdtemp(prefix="venv-", dir=self.folder)
        python = f"{environment}/bin/python"
        pins = self.folder / f"out/{side}-pins.txt"
        commands = [
            [UV, "venv", "--python", str(self._python), environment],
            [UV, "pip", "install", "--python", python, "--requirement", str(pins)],
        ]
        installing = [
            measure(*command, folder=self.folder, variables=index_for_tox()) for command in commands
        ]
        running = measure(python, "main.py", folder=self._team, exits=(exit_code,))
        return sum(step.seconds for step in (*installing, running))


def blocked_rows(median: dict[str, float]) -> dict[str, str]:
    """Return the lines of the table for the script that breaks, by their headings."""
    peer = median["blocked uv"]

    def beside_uv(name: str) -> str:
        return f"{median[name]:.1f} s, {median[name] / peer:.2f} times uv's {peer:.1f} s"

    return {
        "A script that breaks: the verdict": beside_uv("blocked verdict"),
        "A script that breaks: the whole answer": beside_uv("blocked whole"),
    }
