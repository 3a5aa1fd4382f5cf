"""Runs the speed benchmarks, and prints their medians: `python -m bench [ROUNDS]`."""

import sys
from pathlib import Path

from bench.gate_speed import GateBenchmark, gate_rows
from bench.measuring import medians, print_rows, scratch_folder
from bench.scale import measure_scale
from bench.speed import MatrixBenchmark


def main(round_count: int) -> None:
    rounds = []
    with scratch_folder() as scratch:
        matrix = MatrixBenchmark(Path(scratch, "speed"))
        gate = GateBenchmark(Path(scratch, "gate"))
        for number in range(1, round_count + 1):
            figures = matrix.run_round() | gate.run_round() | measure_scale(Path(scratch, "scale"))
            rounds.append(figures)
            listing = ", ".join(f"{name} {value:.2f}" for name, value in figures.items())
            print(f"round {number}: {listing}", flush=True)
    if len(matrix.failure_sets) != 1:
        listings = [sorted(failures) for failures in matrix.failure_sets]
        raise SystemExit(f"They did not see the same failures: {listings}")
    failures = ", ".join(f"{script} on {keras}" for script, keras in sorted(matrix.failure_sets.pop()))
    print(f"All saw the same failures: {failures}")

    median = medians(rounds)
    print(f"\nMedians of {round_count}:")
    print_rows(matrix_rows(median) | gate_rows(median))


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


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 3)
