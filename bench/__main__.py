"""python -m bench [ROUNDS]"""

import statistics
import sys
from pathlib import Path

from bench.gate_speed import GateWork, gate_rows
from bench.measuring import scratch_folder
from bench.scale import scale
from bench.speed import Work


def main(count: int) -> None:
    with scratch_folder() as scratch:
        work, rounds = Work(Path(scratch, "speed")), []
        gate = GateWork(Path(scratch, "gate"))
        for number in range(1, count + 1):
            rounds.append(work.round() | gate.round() | scale(Path(scratch, "scale")))
            print(
                f"round {number}:",
                ", ".join(f"{name} {value:.2f}" for name, value in rounds[-1].items()),
                flush=True,
            )
    if len(work.seen) != 1:
        raise SystemExit(f"They did not see the same failures: {[sorted(one) for one in work.seen]}")
    print(
        "All saw the same failures:",
        ", ".join(f"{name} on {keras}" for name, keras in sorted(work.seen.pop())),
    )

    median = {name: statistics.median(one[name] for one in rounds) for name in rounds[0]}
    floor = median["floor"]

    def beside_floor(name: str) -> str:
        return f"{median[name]:.1f} s, {median[name] / floor:.2f} times the floor"

    growth = [median[f"list 10000{unit}"] / median[f"list 1000{unit}"] for unit in ("", " MB")]
    rows = {
        "The floor": f"{floor:.1f} s",
        "First run": f"{median['first']:.1f} s; tox-uv {median['tox first']:.1f} s, "
        f"{median['tox first'] / median['first']:.2f} times as long",
        "New environments, after another stack": beside_floor("after others"),
        "Second run, with no index": f"{beside_floor('second')}; tox-uv {median['tox second']:.1f} s",
        "--reuse": beside_floor("reuse"),
        "Four environments on disk": f"{median['disk']:.2f} times one",
        "Listing 1,000 cells": f"{median['list 1000']:.2f} s; tox {median['tox list']:.2f} s",
        "Listing 10,000": f"{growth[0]:.1f} times the time, {growth[1]:.1f} times the memory",
        "A cell that prints 300 MB": f"{median['noisy MB']:.0f} MB at most, and the signature is found",
    }
    rows |= gate_rows(median)
    print(f"\nMedians of {count}:")
    for name, figure in rows.items():
        print(f"{name:40}{figure}")


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 3)
