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
from typing import Any, NamedTuple

import click

from bench.api_accuracy import RESOLVE_DAY

CORPUS = Path(__file__).with_name("script_corpus")
PARTS = ("broken", "sound", "cost")
# In a broken program, this comment is on the line that the gate should name.
MARK = "# differs"
MIN_SHARE_BLOCKED = 0.9
MAX_SLOWDOWN = 1.3
_LOG_ENDING = re.compile(r"after ([\d.]+) s; its processes held up to (.*)")


class GateOutput(NamedTuple):
    report: dict[str, Any]
    logs_by_name: dict[str, str]


class ScriptFinding(NamedTuple):
    # The list of gate.json that has it, such as `introduced`.
    category: str
    finding: dict[str, Any]


class RunCost(NamedTuple):
    seconds: float
    memory: str


def run_gate(folder: Path, options: Sequence[str]) -> GateOutput:
    """Run the gate on a copy of the folder, between its group's two sides."""
    with tempfile.TemporaryDirectory() as scratch:
        team = Path(shutil.copytree(folder, Path(scratch, "team")))
        for name in ("old.txt", "new.txt"):
            shutil.copy(folder.with_name(name), team)
        (team / "matrix.yaml").write_text("catalog: false\nstacks: {}\n")
        sides = f"--from old.txt --to new.txt --from-date {RESOLVE_DAY} --to-date {RESOLVE_DAY} --python 3.11"
        command = [sys.executable, "-m", "harness", "gate", "--matrix=matrix.yaml", *sides.split(), *options]
        completed = subprocess.run(command, cwd=team, capture_output=True, text=True)
        if completed.returncode not in (0, 1, 3):
            sys.exit(completed.stdout + completed.stderr)
        logs = {path.name: path.read_text(errors="replace") for path in team.glob("reports/logs/*")}
        return GateOutput(json.loads((team / "reports/gate.json").read_text()), logs)


def programs_in(folder: Path) -> list[Path]:
    return sorted(path for path in folder.glob("[!_]*") if path.suffix in (".py", ".ipynb"))


def script_findings(folder: Path) -> dict[str, ScriptFinding]:
    """Return what the gate says of each program in the folder, by the program's name."""
    report = run_gate(folder, [f"--script={path.name}" for path in programs_in(folder)]).report
    if report["problems"]:
        sys.exit("\n".join(report["problems"]))
    findings = {}
    for category in ("introduced", "unknown", "changed", "unchanged"):
        for finding in report[category]:
            if finding["kind"] == "script":
                findings[finding["name"]] = ScriptFinding(category, finding)
    return findings


def marked_place(path: Path) -> str:
    """Return the place of the mark in a script or a notebook, as the gate would write it."""
    if path.suffix == ".py":
        return f"{path.name}:{marked_line(path.read_text())}"
    cells = ["".join(cell["source"]) for cell in json.loads(path.read_text())["cells"]]
    number, source = next((number, source) for number, source in enumerate(cells, 1) if MARK in source)
    return f"{path.name}, cell {number}, line {marked_line(source)}"


def marked_line(source: str) -> int:
    before_the_mark = source.partition(MARK)[0]
    return before_the_mark.count("\n") + 1


def count_answers(folder: Path, counts: Counter[str]) -> None:
    """Gate a folder of sound or broken programs, print each answer, and add it to `counts`."""
    for name, (category, finding) in script_findings(folder).items():
        if folder.name == "sound":
            counts["sound"] += 1
            is_right = category in ("unchanged", "changed")
            if is_right:
                counts["allowed"] += 1
        else:
            counts["broken"] += 1
            is_blocked = category == "introduced"
            is_right = is_blocked and finding["used_at"][:1] == [marked_place(folder / name)]
            if is_blocked:
                counts["blocked"] += 1
            if is_right:
                counts["at its line"] += 1
        print(f"{'ok   ' if is_right else 'WRONG'} {name}, {category}: {finding['reason']}", flush=True)


def slowdown(path: Path, rounds: int) -> float:
    """Return how many times as long a program takes on the old side when it is watched.

    Each gate gives one pair of runs: as a script, and as a check, which is not watched.
    """
    watched = []
    plain = []
    for _ in range(rounds):
        logs = run_gate(path.parent, [f"--script={path.name}", f"--check=python {path.name}"]).logs_by_name
        watched.append(first_run_cost(logs, "script"))
        plain.append(first_run_cost(logs, "check"))
    watched_seconds = statistics.median(cost.seconds for cost in watched)
    plain_seconds = statistics.median(cost.seconds for cost in plain)
    print(
        f"{path.name}: {watched_seconds:.1f} s and {watched[-1].memory} watched, "
        f"{plain_seconds:.1f} s and {plain[-1].memory} plain"
    )
    return watched_seconds / plain_seconds


def first_run_cost(logs: dict[str, str], kind: str) -> RunCost:
    """Read the cost of a probe's first run on the old side from the end of its log."""
    names = [name for name in logs if name.startswith(kind) and name.endswith("@from.log")]
    first = min(names, key=lambda name: (len(name), name))
    seconds, memory = _LOG_ENDING.findall(logs[first])[-1]
    return RunCost(float(seconds), memory)


def chosen_folders(words: Sequence[str]) -> list[Path]:
    """Return the folders of the groups and parts that the words name. Naming none of either takes all."""
    all_groups = sorted(CORPUS.iterdir())
    named_groups = [group for group in all_groups if group.name in words]
    named_parts = [part for part in PARTS if part in words]
    folders = []
    for group in named_groups or all_groups:
        folders += [group / part for part in named_parts or PARTS]
    return list(filter(Path.is_dir, folders))


@click.command()
@click.option("--rounds", default=5)
@click.argument("words", nargs=-1)
def main(rounds: int, words: Sequence[str]) -> None:
    counts = Counter[str]()
    slowdowns = []
    for folder in chosen_folders(words):
        if folder.name == "cost":
            slowdowns += [slowdown(path, rounds) for path in programs_in(folder)]
        elif folder.name == "sound":
            for _ in range(rounds):
                count_answers(folder, counts)
        else:
            count_answers(folder, counts)
    print(f"Sound programs were allowed {counts['allowed']} times of {counts['sound']}.")
    print(
        f"Of {counts['broken']} breaks, {counts['blocked']} blocked, {counts['at its line']} at their lines."
    )
    if slowdowns:
        print(f"Watched, a program took at most {max(slowdowns):.2f} times as long.")
    has_false_alarm = counts["allowed"] < counts["sound"]
    blocked_too_few = counts["blocked"] < MIN_SHARE_BLOCKED * counts["broken"]
    if has_false_alarm or blocked_too_few or max(slowdowns, default=0) > MAX_SLOWDOWN:
        sys.exit(1)


if __name__ == "__main__":
    main()
