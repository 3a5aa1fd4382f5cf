"""Runs the speed benchmarks, and prints their medians: `python -m bench [ROUNDS [PART...]]`."""

import sys
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple, Protocol

from bench.blocked_speed import BlockedBenchmark, blocked_rows
from bench.command_speed import CommandBenchmark, command_rows
from bench.gate_speed import GateBenchmark, gate_rows
from bench.measuring import medians, print_rows, scratch_folder
from bench.reading_speed import ReadingBenchmark, reading_rows
from bench.scale import measure_scale
from bench.speed import MatrixBenchmark, TenCasesBenchmark, ten_cases_rows
from bench.upgrade_speed import UpgradeBenchmark, upgrade_rows
from bench.watch_speed import WatchBenchmark, watch_rows


class Benchmark(Protocol):
    def run_round(self) -> dict[str, float]: ...


class BenchmarkPart(NamedTuple):
    """A benchmark that is set up in a folder, and the function that words its medians."""

    set_up: Callable[[Path], Benchmark]
    rows: Callable[[dict[str, float]], dict[str, str]]


class RunBenchmark:
    """Times `repro run` of two cases, and `repro list` of many cells."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._matrix = MatrixBenchmark(folder / "speed")

    def run_round(self) -> dict[str, float]:
        figures = self._matrix.run_round() | measure_scale(self._folder / "scale")
        if len(self._matrix.failure_sets) != 1:
            listings = [sorted(failures) for failures in self._matrix.failure_sets]
            raise SystemExit(f"They did not see the same failures: {listings}")
        return figures


def matrix_rows(median: dict[str, float]) -> dict[str, str]:
    """Return the lines of the table for `repro run` and `repro list`, by their headings."""
    floor = median["floor"]

    def beside_floor(name: str) -> str:
        return f"{median[name]:.1f} s, {median[name] / floor:.2f} times the floor"

    time_growth = median["list 10000"] / median["list 1000"]
    memory_growth = median["list 10000 MB"] / median["list 1000 MB"]
    return {
        "The floor": f"{floor:.1f} s",
        "First run": f"{median['first']:.1f} s; tox-uv {median['tox first']:.1f} s, "
        f"{median['tox first'] / median['first']:.2f} times as long",
        "New environments, after another stack": beside_floor("after others"),
        "Second run, with no index": f"{beside_floor('second')}; tox-uv {median['tox second']:.1f} s",
        "--reuse": beside_floor("reuse"),
        "Four environments on disk": f"{median['disk']:.2f} times one",
        "Listing 1,000 cells": f"{median['list 1000']:.2f} s; tox {median['tox list']:.2f} s",
        "Listing 10,000": f"{time_growth:.1f} times the time, {memory_growth:.1f} times the memory",
        "A cell that prints 300 MB": f"{median['noisy MB']:.0f} MB at most, and the signature is found",
    }


PARTS = {
    "run": BenchmarkPart(RunBenchmark, matrix_rows),
    "ten-cases": BenchmarkPart(TenCasesBenchmark, ten_cases_rows),
    "gate": BenchmarkPart(GateBenchmark, gate_rows),
    "blocked": BenchmarkPart(BlockedBenchmark, blocked_rows),
    "reading": BenchmarkPart(ReadingBenchmark, reading_rows),
    "upgrade": BenchmarkPart(UpgradeBenchmark, upgrade_rows),
    "watch": BenchmarkPart(WatchBenchmark, watch_rows),
    "commands": BenchmarkPart(CommandBenchmark, command_rows),
}


def main(round_count: int, names: Sequence[str]) -> None:
    if unknown := [name for name in names if name not in PARTS]:
        raise SystemExit(f"There is no benchmark {', '.join(unknown)}. There are: {', '.join(PARTS)}")
    for name in names:
        with scratch_folder() as scratch:
            benchmark = PARTS[name].set_up(Path(scratch, name))
            rounds = [benchmark.run_round() for _ in range(round_count)]
        print(f"\n{name}, medians of {round_count}:")
        print_rows(PARTS[name].rows(medians(rounds)))
        sys.stdout.flush()


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 1, sys.argv[2:] or list(PARTS))
