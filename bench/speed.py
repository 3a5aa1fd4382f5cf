"""Times `repro run` beside tox, two at a time, with downloads cached."""

import itertools
import json
import os
import shutil
import subprocess
import time
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any, NamedTuple

from bench.measuring import (
    REPRO,
    ROOT,
    TOX,
    disk_use,
    index_for_tox,
    measure,
    set_aside,
)
from harness.backends.local.manifest import read_manifest

SCRIPTS = ("loss_dict_order", "sequential_reload")
KERAS = ("3.3.3", "3.4.0", "3.5.0", "3.7.0")
# The catalog's first ten cases that apply to these releases, need nothing but them, and start no workers.
TEN_SCRIPTS = (
    *(
        "activity_penalty_scale",
        "batch_loss_accumulates",
        "checkpoint_weights_suffix",
        "compiled_metrics_loss",
    ),
    *("dict_extra_key", "dict_inputs_swapped", "estimator_removed", "export_dict_wrapper"),
    *("h5_conv_groups", "h5_fit_after_load"),
)
# With two, tox keeps both cores busy too.
TEN_SCRIPTS_KERAS = ("3.5.0", "3.7.0")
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


class BuiltEnvironment(NamedTuple):
    folder: Path
    versions: dict[str, str]


class MatrixBenchmark:
    """One small matrix, set up for both the harness and tox."""

    def __init__(
        self, folder: Path, scripts: Sequence[str] = SCRIPTS, releases: Sequence[str] = KERAS
    ) -> None:
        self.folder = folder
        self._scripts = scripts
        self._releases = releases
        self._cache = folder / "cache"
        # The failures of every timed run. They did the same work only if all are equal.
        self.failure_sets: set[Failures] = set()
        (folder / "repros").mkdir(parents=True)
        for name in scripts:
            shutil.copy(ROOT / f"repros/{name}.py", folder / "repros")
        work_stack = STACK % f"[{', '.join(releases)}]"
        other_stack = STACK % "3.6.0"
        (folder / "matrix.yaml").write_text(f"stacks:\n  work: {work_stack}\n  other: {other_stack}\n")
        self._time_repro("lock")
        # This fills uv's cache, and gives tox the harness's own pins and interpreter.
        self.time_harness()
        self._write_tox_files()

    def run_round(self) -> dict[str, float]:
        """Return the seconds of each kind of run, and the disk use of four environments over that of one."""
        figures = {}
        set_aside(self.folder, self._cache, self.folder / ".tox")
        # This also brings TensorFlow's files into memory, which neither tool should be timed for.
        self._time_repro("run", "--stack", "other", "--variant", "bug")
        figures["after others"] = self.time_harness()

        set_aside(self.folder, self._cache)
        figures["first"] = self.time_harness()
        # Naming another index would not do: packages from another place make another environment.
        figures["second"] = self.time_harness(UV_OFFLINE="1", HTTPS_PROXY="http://127.0.0.1:9")
        figures["reuse"] = self.time_harness("--reuse")
        figures["tox first"] = self.time_tox()
        figures["tox second"] = self.time_tox()
        figures["floor"] = self.time_floor()
        environments = [self._environment_with(keras).folder for keras in self._releases]
        figures["disk"] = disk_use(*environments) / disk_use(environments[-1])
        return figures

    def time_first_runs(self) -> tuple[float, float]:
        """Return the seconds of the harness and of tox, each without any environment of its own."""
        set_aside(self.folder, self._cache, self.folder / ".tox")
        seconds = (self.time_harness(), self.time_tox())
        if len(self.failure_sets) != 1:
            raise SystemExit(f"They did not see the same failures: {list(map(sorted, self.failure_sets))}")
        return seconds

    def time_harness(self, *options: str, **variables: str) -> float:
        arguments = ["run", "--stack", "work", "--variant", "bug", "--jobs", "2", *options]
        seconds = self._time_repro(*arguments, **variables)
        failed = [cell for cell in self._cells() if cell["outcome"] != "clean"]
        self.failure_sets.add(frozenset((cell["case"], cell["packages"]["keras"]) for cell in failed))
        return seconds

    def time_tox(self) -> float:
        command = [TOX, "run-parallel", "--parallel", "2", "--parallel-no-spinner"]
        command += ["--result-json", "tox.json"]
        seconds = measure(*command, folder=self.folder, variables=index_for_tox(), exits=(1, 255)).seconds
        environments = json.loads((self.folder / "tox.json").read_text())["testenvs"]
        failures = set()
        for keras in self._releases:
            for script, result in zip(self._scripts, environments[_tox_name(keras)]["test"], strict=True):
                if result["retcode"]:
                    failures.add((script, keras))
        self.failure_sets.add(frozenset(failures))
        return seconds

    def time_floor(self) -> float:
        """Time the bare scripts, in the environments that tox has just used twice."""

        def fails(cell: tuple[str, str]) -> bool:
            script, keras = cell
            command = [f"{self.folder}/.tox/{_tox_name(keras)}/bin/python", f"repros/{script}.py"]
            return subprocess.run(command, cwd=self.folder, capture_output=True).returncode != 0

        os.sync()
        cells = list(itertools.product(self._scripts, self._releases))
        started = time.monotonic()
        with ThreadPoolExecutor(2) as pool:
            has_failed = list(pool.map(fails, cells))
        self.failure_sets.add(frozenset(itertools.compress(cells, has_failed)))
        return time.monotonic() - started

    def _write_tox_files(self) -> None:
        for cell in self._cells():
            keras = cell["packages"]["keras"]
            pins = [f"{name}=={version}" for name, version in self._environment_with(keras).versions.items()]
            (self.folder / f"{_tox_name(keras)}.txt").write_text("\n".join(pins))
        python = (self._environment_with(self._releases[0]).folder / "bin/python").resolve()
        settings = TOX_INI.format(names=", ".join(map(_tox_name, self._releases)), python=python)
        commands = "".join(f"    python repros/{name}.py\n" for name in self._scripts)
        (self.folder / "tox.ini").write_text(settings + commands)

    def _time_repro(self, *arguments: str, **variables: str) -> float:
        variables["REPRO_CACHE_DIR"] = str(self._cache)
        return measure(REPRO, *arguments, folder=self.folder, variables=variables).seconds

    def _cells(self) -> list[dict[str, Any]]:
        return list(json.loads((self.folder / "reports/results.json").read_text())["cells"])

    def _environment_with(self, keras: str) -> BuiltEnvironment:
        for folder in self._cache.glob("*/environments/*"):
            manifest = read_manifest(folder)
            if manifest and manifest.versions["keras"] == keras:
                return BuiltEnvironment(folder, manifest.versions)
        raise SystemExit(f"The harness built no environment with Keras {keras}.")


class TenCasesBenchmark:
    """Ten cases on each of two stacks."""

    def __init__(self, folder: Path) -> None:
        self._matrix = MatrixBenchmark(folder, TEN_SCRIPTS, TEN_SCRIPTS_KERAS)

    def run_round(self) -> dict[str, float]:
        harness, tox = self._matrix.time_first_runs()
        return {"ten first": harness, "ten tox first": tox}


def ten_cases_rows(median: dict[str, float]) -> dict[str, str]:
    """Return the line of the table for ten cases, by its heading."""
    return {"First run, ten cases on a stack": _beside_tox(median["ten first"], median["ten tox first"])}


def _beside_tox(harness: float, tox: float) -> str:
    return f"{harness:.1f} s; tox-uv {tox:.1f} s, {tox / harness:.2f} times as long"


def _tox_name(keras: str) -> str:
    """Return an environment's name without dots, since tox would read a version in it as a Python's."""
    return "keras_" + keras.replace(".", "_")
