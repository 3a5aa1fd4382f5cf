"""A whole gate of a small Keras project, beside tox-uv running only its tests on the same two sides.

python -m bench.gate_speed [ROUNDS]
"""

import json
import shutil
import statistics
import sys
import tempfile
from pathlib import Path

from bench.measuring import REPRO, TOX, index_for_tox, measure, scratch_folder, set_aside
from harness.backends.local.manifest import read_manifest

PROJECT = Path(__file__).with_name("keras_project")
SIDES = {"old": "2.15.1", "new": "2.17.0"}
GATE = "gate --from requirements.txt --python 3.11 --to-date 2024-12-01 --tests tests --jobs 2"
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


class GateWork:
    def __init__(self, folder: Path) -> None:
        self.folder, self._cache, self._team = folder, folder / "cache", folder / "team"
        shutil.copytree(PROJECT, self._team)
        # This fills uv's cache, and gives tox the gate's own pins and interpreter.
        self.gate()
        for environment in self._cache.glob("*/environments/*"):
            pins = manifest.versions if (manifest := read_manifest(environment)) else {}
            for side in SIDES:
                if "pytest" in pins and pins["tensorflow-cpu"] == SIDES[side]:
                    (folder / f"{side}.txt").write_text("".join(f"{name}=={pins[name]}\n" for name in pins))
                    python = (environment / "bin/python").resolve()
                    (folder / "tox.ini").write_text(TOX_INI.format(python=python, folder=folder))

    def round(self) -> dict[str, float]:
        set_aside(self.folder, self._cache, self.folder / ".tox")
        taken = {"gate first": self.gate(), "gate again": self.gate()}
        taken |= {"gate tox first": self.tox(), "gate tox second": self.tox()}
        return taken | {"gate another": self.gate("tabulate==0.9.0")}

    def gate(self, *more: str) -> float:
        """Each has a new --out."""
        out = Path(tempfile.mkdtemp(prefix="out-", dir=self.folder))
        command = [REPRO, *GATE.split(), f"--out={out}", "--upgrade", f"tensorflow=={SIDES['new']}", *more]
        done = measure(*command, folder=self._team, variables={"REPRO_CACHE_DIR": str(self._cache)})
        if not any(one["kind"] == "test" for one in json.loads((out / "gate.json").read_text())["unchanged"]):
            raise SystemExit(f"{done.output}\nThe gate ran no test.")
        return done.seconds

    def tox(self) -> float:
        command = (TOX, "run-parallel", "--parallel", "2", "--parallel-no-spinner")
        return measure(*command, folder=self.folder, variables=index_for_tox()).seconds


def gate_rows(median: dict[str, float]) -> dict[str, str]:
    def beside(own: str, peer: str) -> str:
        return f"{median[own]:.1f} s, {median[own] / median[peer]:.2f} times tox-uv's {median[peer]:.1f} s"

    return {
        "A gate's first run": beside("gate first", "gate tox first"),
        "The gate again, with a new --out": beside("gate again", "gate tox second"),
        "The gate with one more package": beside("gate another", "gate tox second"),
    }


def main(count: int) -> None:
    with scratch_folder() as scratch:
        work = GateWork(Path(scratch))
        rounds = [work.round() for _ in range(count)]
    print(*rounds, sep="\n")
    median = {name: statistics.median(one[name] for one in rounds) for name in rounds[0]}
    for name, figure in gate_rows(median).items():
        print(f"{name:40}{figure}")


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 3)
