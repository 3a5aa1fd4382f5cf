"""Measures the `script` probe on script_corpus/: false alarms, breaks found, and what watching costs.

python -m bench.script_accuracy [--rounds N] [sound] [broken] [cost] [GROUP...]
"""

import json
import re
import shutil
import statistics
import subprocess
import sys
import tempfile
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import click

from bench.api_accuracy import DAY

CORPUS = Path(__file__).with_name("script_corpus")
MARK = "# differs"
LEAST_BLOCKED, SLOWEST = 0.9, 1.3
_ENDING = re.compile(r"after ([\d.]+) s; its processes held up to (.*)")


def gate(folder: Path, options: Sequence[str]) -> tuple[dict[str, Any], dict[str, str]]:
    """Of a copy of the folder, between its group's two sides. Gives gate.json, and the logs by name."""
    with tempfile.TemporaryDirectory() as scratch:
        team = Path(shutil.copytree(folder, Path(scratch, "team")))
        for name in ("old.txt", "new.txt"):
            shutil.copy(folder.with_name(name), team)
        (team / "matrix.yaml").write_text("catalog: false\nstacks: {}\n")
        sides = f"--from old.txt --to new.txt --from-date {DAY} --to-date {DAY} --python 3.11"
        command = [sys.executable, "-m", "harness", "gate", "--matrix=matrix.yaml", *sides.split(), *options]
        done = subprocess.run(command, cwd=team, capture_output=True, text=True)
        if done.returncode not in (0, 1, 3):
            sys.exit(done.stdout + done.stderr)
        logs = {path.name: path.read_text(errors="replace") for path in team.glob("reports/logs/*")}
        return json.loads((team / "reports/gate.json").read_text()), logs


def programs_in(folder: Path) -> list[Path]:
    return sorted(path for path in folder.glob("[!_]*") if path.suffix in (".py", ".ipynb"))


def judged(folder: Path) -> dict[str, tuple[str, dict[str, Any]]]:
    """Each program's list in gate.json, and its finding."""
    report, _ = gate(folder, [f"--script={path.name}" for path in programs_in(folder)])
    if report["problems"]:
        sys.exit("\n".join(report["problems"]))
    lists = ("introduced", "unknown", "changed", "unchanged")
    return {one["name"]: (name, one) for name in lists for one in report[name] if one["kind"] == "script"}


def marked_place(path: Path) -> str:
    if path.suffix == ".py":
        return f"{path.name}:{path.read_text().partition(MARK)[0].count(chr(10)) + 1}"
    cells = ["".join(one["source"]) for one in json.loads(path.read_text())["cells"]]
    number, cell = next((number, cell) for number, cell in enumerate(cells, 1) if MARK in cell)
    return f"{path.name}, cell {number}, line {cell.partition(MARK)[0].count(chr(10)) + 1}"


def measure(folder: Path, counts: Counter[str]) -> None:
    for name, (category, finding) in judged(folder).items():
        if folder.name == "sound":
            is_right = category in ("unchanged", "changed")
            counts.update(["sound", *["allowed"] * is_right])
        else:
            is_right = category == "introduced" and finding["used_at"][:1] == [marked_place(folder / name)]
            counts.update(["broken", *["blocked"] * (category == "introduced"), *["at its line"] * is_right])
        print(f"{'ok   ' if is_right else 'WRONG'} {name}, {category}: {finding['reason']}", flush=True)


def cost(path: Path, rounds: int) -> float:
    """On the old side, as a script and as a check, which is not watched. Each gate gives one pair of runs."""
    seconds: dict[str, list[float]] = {"script": [], "check": []}
    held = {}
    for _ in range(rounds):
        _, logs = gate(path.parent, [f"--script={path.name}", f"--check=python {path.name}"])
        for kind, some in seconds.items():
            names = [name for name in logs if name.startswith(kind) and name.endswith("@from.log")]
            taken, held[kind] = _ENDING.findall(logs[min(names, key=lambda name: (len(name), name))])[-1]
            some.append(float(taken))
    watched, plain = map(statistics.median, seconds.values())
    print(
        f"{path.name}: {watched:.1f} s and {held['script']} watched, {plain:.1f} s and {held['check']} plain"
    )
    return watched / plain


@click.command()
@click.option("--rounds", default=5)
@click.argument("words", nargs=-1)
def main(rounds: int, words: Sequence[str]) -> None:
    parts = [one for one in ("broken", "sound", "cost") if one in words] or ["broken", "sound", "cost"]
    groups = sorted(CORPUS.iterdir())
    counts, ratios = Counter[str](), list[float]()
    for group in [one for one in groups if one.name in words] or groups:
        for folder in (group / part for part in parts if (group / part).is_dir()):
            if folder.name == "cost":
                ratios += [cost(path, rounds) for path in programs_in(folder)]
                continue
            for _ in range(rounds if folder.name == "sound" else 1):
                measure(folder, counts)
    print(f"Sound programs were allowed {counts['allowed']} times of {counts['sound']}.")
    print(
        f"Of {counts['broken']} breaks, {counts['blocked']} blocked, {counts['at its line']} at their lines."
    )
    if ratios:
        print(f"Watched, a program took at most {max(ratios):.2f} times as long.")
    too_few = counts["blocked"] < LEAST_BLOCKED * counts["broken"]
    sys.exit(counts["allowed"] < counts["sound"] or too_few or max(ratios, default=0) > SLOWEST)


if __name__ == "__main__":
    main()
