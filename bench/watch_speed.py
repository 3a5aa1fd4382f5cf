"""Measures the CPU time of programs that print or write much, watched by a gate and beside plain Python.

python -m bench.watch_speed [ROUNDS [PROGRAM...]]
"""

import json
import re
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from bench.measuring import measure, medians, print_rows, scratch_folder
from harness.backends.local.manifest import read_manifest

REQUIREMENTS = "six==1.15.0\nnumpy==2.0.2\npandas==2.2.3\n"
GATE = (
    "gate --from requirements.txt --python 3.11 --to-date 2024-12-01 --upgrade six==1.16.0 --script main.py"
)
RUN_THE_GATE = (
    "import atexit, runpy, time; atexit.register(lambda: print('\\nCPU seconds:', time.process_time())); "
    "runpy.run_module('harness', run_name='__main__')"
)
# It goes on a program's first line. The watcher sees neither that clock nor that descriptor.
REPORT_CPU = (
    "import atexit, os, six, time; atexit.register(lambda: os.write(os.dup(2), "
    "b'\\nCPU seconds: %f\\n' % time.clock_gettime(time.CLOCK_PROCESS_CPUTIME_ID)))"
)
_CPU_SECONDS = re.compile(r"CPU seconds: ([\d.]+)")
IS_NEW = "(six.__version__ == '1.16.0')"
# What each kind of upgrade puts in the place of a program's CHANGE.
CHANGES = {"agree": "0", "differ": f"(step == 99_990) * {IS_NEW} * 5000", "round": f"{IS_NEW} * 1e-9"}
PROGRAMS = {
    "empty": "",
    "print": """
for step in range(100_000):
    print(step, step / 7 + CHANGE)
""",
    "f-string": """
for step in range(100_000):
    print(f"step {step} of {'ab'[step % 2]}: loss {step / 7 + CHANGE:.4f}")
""",
    "stdout.write": """
import sys
for step in range(100_000):
    sys.stdout.write("%d %f\\n" % (step, step / 7 + CHANGE))
""",
    "logging": """
import logging
logging.basicConfig(level=logging.INFO)
for step in range(100_000):
    logging.info("step %d: loss %f", step, step / 7 + CHANGE)
""",
    "csv-to-stdout": """
import csv, sys
writer = csv.writer(sys.stdout)
for step in range(100_000):
    writer.writerow([step, step / 7 + CHANGE])
""",
    "calls": """
def advance(total, step):
    half = step / 2
    return total + half
total = 0
for step in range(3_000_000):
    total = advance(total, step)
print(total)
""",
    "csv.writer": """
import csv
with open("table.csv", "w", newline="") as file:
    writer = csv.writer(file)
    for step in range(450_000):
        writer.writerow([step, f"item{step % 1000}", step / 7 + CHANGE, step / 13, step % 9])
""",
    "file.write": """
with open("table.csv", "w") as file:
    for step in range(550_000):
        file.write(f"{step},{step / 7 + CHANGE},{step / 13}\\n")
""",
    "json-lines": """
import json
with open("rows.jsonl", "w") as file:
    for step in range(350_000):
        file.write(json.dumps({"step": step, "name": f"item{step}", "loss": step / 7 + CHANGE}) + "\\n")
""",
    "savetxt": """
import numpy
step = numpy.arange(320_000)
numpy.savetxt("table.csv", numpy.stack([step, step / 7 + CHANGE, step / 13], axis=1), delimiter=",")
""",
    "to_csv": """
import numpy, pandas
step = numpy.arange(400_000)
words = {"name": [f"item {number}" for number in step], "kind": ["small", "large"] * 200_000}
pandas.DataFrame({**words, "loss": step / 7 + CHANGE, "rate": step / 13}).to_csv("table.csv")
""",
    "list": """
rows = [(step, f"item {step}", step / 7 + CHANGE) for step in range(300_000)]
""",
}
# These are the ones that `make bench` measures.
MAIN_PROGRAMS = ("print", "print:differ", "csv.writer", "csv.writer:differ")


class GateCost(NamedTuple):
    # The CPU seconds of the gate's own process, and the median of those of its watched runs.
    own_seconds: float
    run_seconds: float


class WatchBenchmark:
    """A folder in which each program is gated in turn. A program is named as `print` or `print:differ`."""

    def __init__(self, folder: Path, programs: Sequence[str] = MAIN_PROGRAMS) -> None:
        self._folder = folder
        self._programs = programs
        self._team = folder / "team"
        self._team.mkdir(parents=True)
        (self._team / "requirements.txt").write_text(REQUIREMENTS)
        # This builds the environments.
        self._write_program("empty")
        self._gate("empty")

    def run_round(self) -> dict[str, float]:
        """Return the CPU seconds of each program: plain, watched, and those of the gate itself."""
        figures = {}
        for name in self._programs:
            self._write_program(name)
            cost = self._gate(name)
            figures[f"{name} gate"] = cost.own_seconds
            figures[f"{name} watched"] = cost.run_seconds
            figures[f"{name} plain"] = self._run_plain({"PYTHONUNBUFFERED": "1"})
            figures[f"{name} buffered"] = self._run_plain({})
        return figures

    def _write_program(self, name: str) -> None:
        program, _, change = name.partition(":")
        source = PROGRAMS[program].replace("CHANGE", CHANGES[change or "agree"])
        (self._team / "main.py").write_text(REPORT_CPU + source)

    def _gate(self, name: str) -> GateCost:
        """Gate the program, and stop unless the verdict is the right one."""
        out = Path(tempfile.mkdtemp(prefix="out-", dir=self._folder))
        must_block = name.endswith(":differ")
        output = measure(
            *(sys.executable, "-c", RUN_THE_GATE, *GATE.split(), f"--out={out}"),
            folder=self._team,
            variables={"REPRO_CACHE_DIR": str(self._folder / "cache")},
            exits=(1,) if must_block else (0,),
        ).output
        if must_block:
            (finding,) = json.loads((out / "gate.json").read_text())["introduced"]
            print(f"{name} is blocked at {finding['used_at']}: {finding['reason']}", flush=True)
        runs = [_cpu_seconds_in(log.read_text()) for log in out.glob("logs/script-*")]
        return GateCost(_cpu_seconds_in(output), statistics.median(runs))

    def _run_plain(self, variables: dict[str, str]) -> float:
        """Return the CPU seconds of the program in the old side's Python, with its output in a file."""
        with tempfile.TemporaryDirectory(dir=self._folder) as folder:
            log = Path(folder, "log")
            with log.open("wb") as file:
                command = [self._old_python(), self._team / "main.py"]
                subprocess.run(command, cwd=folder, env=variables, stdout=file, stderr=file, check=True)
            return _cpu_seconds_in(log.read_text())

    def _old_python(self) -> Path:
        for environment in self._folder.glob("cache/*/environments/*"):
            manifest = read_manifest(environment)
            if manifest and manifest.versions.get("six") == "1.15.0":
                return environment / "bin/python"
        raise SystemExit("The gate built no environment for the old side.")


def _cpu_seconds_in(output: str) -> float:
    return float(_CPU_SECONDS.findall(output)[-1])


def watch_rows(median: dict[str, float], programs: Sequence[str] = MAIN_PROGRAMS) -> dict[str, str]:
    """Return the lines of the table for watched programs, by their headings."""
    rows = {}
    for name in programs:
        watched = median[f"{name} watched"]
        plain = median[f"{name} plain"]
        rows[f"Watching {name}"] = (
            f"{watched:.2f} CPU s a run, {watched / plain:.1f} times the plain {plain:.2f} s "
            f"({median[f'{name} buffered']:.2f} s buffered); the gate itself {median[f'{name} gate']:.1f} s"
        )
    return rows


def main(round_count: int, programs: Sequence[str]) -> None:
    with scratch_folder() as scratch:
        benchmark = WatchBenchmark(Path(scratch), programs)
        rounds = [benchmark.run_round() for _ in range(round_count)]
    print_rows(watch_rows(medians(rounds), programs))


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 3, sys.argv[2:] or list(PROGRAMS))
