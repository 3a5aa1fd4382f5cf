"""Two scripts on four releases of Keras, two at a time, with downloads cached."""

import itertools
import json
import os
import shutil
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

from bench.measuring import REPRO, ROOT, TOX, disk_use, index_for_tox, measure, set_aside
from harness.backends.local.manifest import read_manifest

SCRIPTS = ("loss_dict_order", "sequential_reload")
KERAS = ("3.3.3", "3.4.0", "3.5.0", "3.7.0")
STACK = "{python: 3.11, as_of: 2024-12-01, packages: {tensorflow: 2.17.0, keras: %s}}"
TOX_INI = """\
[tox]
env_list = {names}
[testenv]
base_python = {python}
skip_install = true
ignore_errors = true
deps = -r {{env_name}}.txt
commands =
"""

# Each script that failed, with its Keras.
Failures = frozenset[tuple[str, str]]


class Work:
    def __init__(self, folder: Path) -> None:
        self.folder, self._cache = folder, folder / "cache"
        self.seen: set[Failures] = set()
        (folder / "repros").mkdir(parents=True)
        for name in SCRIPTS:
            shutil.copy(ROOT / f"repros/{name}.py", folder / "repros")
        stacks = f"stacks:\n  work: {STACK % ('[' + ', '.join(KERAS) + ']')}\n  other: {STACK % '3.6.0'}\n"
        (folder / "matrix.yaml").write_text(stacks)
        self._repro("lock")
        # This fills uv's cache, and gives tox the harness's own pins and interpreter.
        self.harness()
        for cell in self._cells():
            pins = [f"{name}=={pin}" for name, pin in self._manifest(cell["packages"]["keras"])[1].items()]
            (folder / f"{_tox_name(cell['packages']['keras'])}.txt").write_text("\n".join(pins))
        python = (self._manifest(KERAS[0])[0] / "bin/python").resolve()
        commands = "".join(f"    python repros/{name}.py\n" for name in SCRIPTS)
        (folder / "tox.ini").write_text(
            TOX_INI.format(names=", ".join(map(_tox_name, KERAS)), python=python) + commands
        )

    def round(self) -> dict[str, float]:
        taken = {}
        set_aside(self.folder, self._cache, self.folder / ".tox")
        # This also brings TensorFlow's files into memory, which neither tool should be timed for.
        self._repro("run", "--stack", "other", "--variant", "bug")
        taken["after others"] = self.harness()

        set_aside(self.folder, self._cache)
        taken["first"] = self.harness()
        # Naming another index would not do: packages from another place make another environment.
        taken["second"] = self.harness(UV_OFFLINE="1", HTTPS_PROXY="http://127.0.0.1:9")
        taken["reuse"] = self.harness("--reuse")
        taken["tox first"], taken["tox second"], taken["floor"] = self.tox(), self.tox(), self.floor()
        environments = [self._manifest(version)[0] for version in KERAS]
        taken["disk"] = disk_use(*environments) / disk_use(environments[-1])
        return taken

    def harness(self, *options: str, **variables: str) -> float:
        seconds = self._repro(
            "run", "--stack", "work", "--variant", "bug", "--jobs", "2", *options, **variables
        )
        failed = [cell for cell in self._cells() if cell["outcome"] != "clean"]
        self.seen.add(frozenset((cell["case"], cell["packages"]["keras"]) for cell in failed))
        return seconds

    def tox(self) -> float:
        command = (
            TOX,
            "run-parallel",
            "--parallel",
            "2",
            "--parallel-no-spinner",
            "--result-json",
            "tox.json",
        )
        seconds = measure(*command, folder=self.folder, variables=index_for_tox(), exits=(1, 255)).seconds
        environments = json.loads((self.folder / "tox.json").read_text())["testenvs"]
        self.seen.add(
            frozenset(
                (name, version)
                for version in KERAS
                for name, test in zip(SCRIPTS, environments[_tox_name(version)]["test"], strict=True)
                if test["retcode"]
            )
        )
        return seconds

    def floor(self) -> float:
        """The bare scripts, in the environments that tox has just used twice."""

        def fails(cell: tuple[str, str]) -> bool:
            command = [f"{self.folder}/.tox/{_tox_name(cell[1])}/bin/python", f"repros/{cell[0]}.py"]
            return subprocess.run(command, cwd=self.folder, capture_output=True).returncode != 0

        os.sync()
        cells, started = list(itertools.product(SCRIPTS, KERAS)), time.monotonic()
        with ThreadPoolExecutor(2) as pool:
            self.seen.add(frozenset(itertools.compress(cells, list(pool.map(fails, cells)))))
        return time.monotonic() - started

    def _repro(self, *arguments: str, **variables: str) -> float:
        variables["REPRO_CACHE_DIR"] = str(self._cache)
        return measure(REPRO, *arguments, folder=self.folder, variables=variables).seconds

    def _cells(self) -> list[dict[str, Any]]:
        return list(json.loads((self.folder / "reports/results.json").read_text())["cells"])

    def _manifest(self, keras: str) -> tuple[Path, dict[str, str]]:
        found = {folder: read_manifest(folder) for folder in self._cache.glob("*/environments/*")}
        return next(
            (folder, one.versions) for folder, one in found.items() if one and one.versions["keras"] == keras
        )


def _tox_name(keras: str) -> str:
    """tox would read a version in a name as that of a Python."""
    return "keras_" + keras.replace(".", "_")
