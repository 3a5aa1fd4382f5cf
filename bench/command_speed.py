"""Times the commands that build no environment, in the catalog and in a large project.

python -m bench.command_speed [ROUNDS [NAME...]]
"""

import resource
import shutil
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from bench.measuring import REPRO, ROOT, measure, medians, print_rows, scratch_folder
from harness.formats.results import RESULTS_NAME, CaseSummary, CellResult, Results, log_name

CATALOG = ("matrix.yaml", "repros", "images", "docs")
# The large project has this many copies of each of the catalog's cases.
COPIES_OF_A_CASE = 10
LOG = "Epoch 1/2\n25/25 - 0s - loss: 0.6931\n" * 40 + "ValueError: the bug\n"
COMPLETION = {"_REPRO_COMPLETE": "bash_complete", "COMP_WORDS": "repro run h5", "COMP_CWORD": "2"}


class TimedCommand(NamedTuple):
    arguments: str
    # It is "small" or "large".
    project: str = "small"
    variables: Mapping[str, str] = {}


COMMANDS = {
    "--help": TimedCommand("--help"),
    "gate --help": TimedCommand("gate --help"),
    "completing a command": TimedCommand("", "small", {**COMPLETION, "COMP_CWORD": "1"}),
    "completing a case": TimedCommand("", "small", COMPLETION),
    "list": TimedCommand("list"),
    "list, large": TimedCommand("list", "large"),
    "show": TimedCommand("show h5_mse_loss"),
    "show --markdown, large": TimedCommand("show --markdown", "large"),
    "check": TimedCommand("check"),
    "check, large": TimedCommand("check", "large"),
    "diagnose": TimedCommand("diagnose ../small.log"),
    "diagnose 20 MB": TimedCommand("diagnose ../large.log"),
    "new": TimedCommand("new a_new_case"),
    "lock --check": TimedCommand("lock --check"),
    "render --check": TimedCommand("render --check"),
    "init": TimedCommand("init ../new-project"),
    "doctor": TimedCommand("doctor"),
    "clean": TimedCommand("clean"),
    "report of 100 cells": TimedCommand("report ../cells-100 --out ../out"),
    "report of 10,000 cells": TimedCommand("report ../cells-10000 --baseline ../cells-10000 --out ../out"),
}


class CommandBenchmark:
    """The inputs of all commands, in one folder."""

    def __init__(self, folder: Path, names: Sequence[str] = tuple(COMMANDS)) -> None:
        self._folder = folder
        self._names = names
        for project in ("small", "large"):
            _copy_the_catalog(folder / project)
        for case in list((folder / "large/repros").glob("*.py")):
            for number in range(1, COPIES_OF_A_CASE):
                shutil.copyfile(case, case.with_stem(f"{case.stem}_{number}"))
        (folder / "small.log").write_text(LOG)
        (folder / "large.log").write_text(LOG * (20 * 10**6 // len(LOG)))
        _write_results(folder / "cells-100", case_count=10, stack_count=10)
        _write_results(folder / "cells-10000", case_count=100, stack_count=100)

    def run_round(self) -> dict[str, float]:
        """Return the CPU seconds of each command."""
        figures = {name: self._cpu_seconds(COMMANDS[name]) for name in self._names}
        (self._folder / "small/repros/a_new_case.py").unlink(missing_ok=True)
        for made in ("new-project", "out"):
            shutil.rmtree(self._folder / made, ignore_errors=True)
        return figures

    def _cpu_seconds(self, command: TimedCommand) -> float:
        variables = {**command.variables, "REPRO_CACHE_DIR": str(self._folder / "cache")}
        before = _cpu_seconds_of_children()
        words = command.arguments.split()
        # With 1, a command has done its work and found something.
        measure(REPRO, *words, folder=self._folder / command.project, variables=variables, exits=(0, 1))
        return _cpu_seconds_of_children() - before


def _cpu_seconds_of_children() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def _copy_the_catalog(folder: Path) -> None:
    folder.mkdir(parents=True)
    for name in CATALOG:
        copy = shutil.copytree if (ROOT / name).is_dir() else shutil.copyfile
        copy(ROOT / name, folder / name)


def _write_results(folder: Path, case_count: int, stack_count: int) -> None:
    """Write a run in which each cell has a log, and one in fifty is not as expected."""
    cases = {f"case_{number}": CaseSummary(title=f"Bug {number}") for number in range(case_count)}
    cells: list[CellResult] = []
    for case in cases:
        for release in range(stack_count):
            stack = f"keras-3.{release}"
            is_expected = len(cells) % 50 != 7
            cell = CellResult(
                case=case,
                variant="bug",
                stack=stack,
                runner="cpu",
                backend="local",
                outcome="reproduced",
                expected="reproduced" if is_expected else "clean",
                status="pass" if is_expected else "fail",
                reason="ValueError: the bug",
                python="3.11.7",
                packages={"keras": f"3.{release}", **{f"package-{number}": "1.0" for number in range(40)}},
                log=log_name((case, "bug", stack, "cpu")),
            )
            cells.append(cell)
            log = folder / log_name(cell.key)
            log.parent.mkdir(parents=True)
            log.write_text(LOG)
    results = Results(format=1, started="2025-01-01T00:00:00Z", cases=cases, cells=cells)
    (folder / RESULTS_NAME).write_text(results.model_dump_json())


def command_rows(median: dict[str, float], names: Sequence[str] = tuple(COMMANDS)) -> dict[str, str]:
    """Return the lines of the table for the commands, by their headings."""
    return {f"repro {name}": f"{median[name]:.2f} CPU s" for name in names}


def main(round_count: int, names: Sequence[str]) -> None:
    with scratch_folder() as scratch:
        benchmark = CommandBenchmark(Path(scratch), names)
        rounds = [benchmark.run_round() for _ in range(round_count)]
    print_rows(command_rows(medians(rounds), names))


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 3, sys.argv[2:] or list(COMMANDS))
