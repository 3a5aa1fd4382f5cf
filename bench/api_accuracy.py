"""Measures the `api` probe against the truth: each line of api_corpus/, run on both sides with plain uv.

python -m bench.api_accuracy [NAME...]

A line that starts with `... ` goes on with the one before it. A line is broken if it raises only on the new
side, or if it assigns another `result` there.
"""

import json
import os
import re
import subprocess
import sys
import tempfile
from collections import Counter
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from uv import find_uv_bin

from harness.system.launch import Command, launch

CORPUS = Path(__file__).with_name("api_corpus")
# The packages' own dependencies are those of this day.
RESOLVE_DAY = "2026-06-01"
# The share of the breaks that the probe has to find.
MIN_SHARE_FOUND = 0.98
# The section of breaks that depend on values, which the probe does not claim to find.
OTHER = "other"
RUN_EACH_LINE = """
import json, sys, warnings
warnings.simplefilter("ignore")
start, lines = json.load(open(sys.argv[1]))
outcomes = []
for line in lines:
    names = {}
    exec(start, names)
    try:
        exec(line, names)
        outcomes.append([None, repr(names.get("result"))])
    except BaseException as failure:
        outcomes.append([f"{type(failure).__name__}: {failure}", None])
json.dump(outcomes, open(sys.argv[2], "w"))
"""


class CorpusLine(NamedTuple):
    section: str
    code: str


class LineOutcome(NamedTuple):
    """The error of a line that fails, or else the text of its `result`."""

    error: str | None
    result: str | None


@dataclass(frozen=True)
class Upgrade:
    """One file of the corpus: two sets of pins, and lines that each run by themselves after `start`."""

    python: str
    old: list[str]
    new: list[str]
    start: list[str]
    lines: list[CorpusLine]


def read_upgrade(path: Path) -> Upgrade:
    heading, *parts = re.split(r"(?m)^\[(\w+)\]\n", path.read_text())
    keys = dict(line.split(": ") for line in heading.strip().split("\n"))
    sections = {name: text.strip().split("\n") for name, text in zip(parts[::2], parts[1::2], strict=True)}
    start = sections.pop("start")
    lines = []
    for section, section_lines in sections.items():
        lines += [CorpusLine(section, code) for code in _joined(section_lines)]
    return Upgrade(keys["python"], keys["old"].split(), keys["new"].split(), start, lines)


def _joined(lines: list[str]) -> list[str]:
    pieces = re.split(r"\n(?!\.\.\. )", "\n".join(lines))
    return [piece.replace("\n... ", "\n") for piece in pieces]


def outcomes_on(pins: list[str], upgrade: Upgrade, folder: Path) -> list[LineOutcome]:
    """Install the pins, and return each line's outcome.

    The lines run isolated, since Ray contacts outside addresses otherwise.
    """
    uv = find_uv_bin()
    python = folder / "bin/python"
    subprocess.run([uv, "venv", "-q", "--python", upgrade.python, folder], check=True)
    subprocess.run(
        [uv, "pip", "install", "-q", "--python", python, "--exclude-newer", RESOLVE_DAY, *pins], check=True
    )
    (folder / "lines.json").write_text(
        json.dumps(["\n".join(upgrade.start), [line.code for line in upgrade.lines]])
    )
    arguments = [str(python), "-c", RUN_EACH_LINE, "lines.json", "outcomes.json"]
    printed: list[bytes] = []
    ending = launch(Command(arguments, folder, dict(os.environ), isolate=True), printed.append)
    if ending.code:
        sys.exit(b"".join(printed).decode())
    return [LineOutcome(*outcome) for outcome in json.loads((folder / "outcomes.json").read_text())]


def blocked_lines(upgrade: Upgrade, folder: Path) -> set[int]:
    """Run the gate, and return the indexes in `lines` of the lines that it blocks."""
    folder.mkdir()
    source_lines = [*upgrade.start, *(line.code for line in upgrade.lines)]
    (folder / "uses.py").write_text("\n".join(source_lines) + "\n")
    (folder / "matrix.yaml").write_text("catalog: false\nstacks: {}\n")
    for name, pins in (("old", upgrade.old), ("new", upgrade.new)):
        (folder / f"{name}.txt").write_text("\n".join(pins) + "\n")
    dates = f"--from-date {RESOLVE_DAY} --to-date {RESOLVE_DAY}"
    options = f"--from old.txt --to new.txt {dates} --python {upgrade.python}"
    gate = [sys.executable, "-m", "harness", "gate", "--matrix", "matrix.yaml", *options.split()]
    completed = subprocess.run(gate, cwd=folder, capture_output=True, text=True)
    if completed.returncode not in (0, 1):
        sys.exit(completed.stdout + completed.stderr)
    findings = json.loads((folder / "reports/gate.json").read_text())["introduced"]
    index_by_line = [index for index, line in enumerate(upgrade.lines) for _ in line.code.split("\n")]
    indexes = set()
    for finding in findings:
        if finding["kind"] == "api":
            for place in finding["used_at"]:
                line_number = int(place.split(":")[1])
                if line_number <= len(upgrade.start):
                    sys.exit(f"The gate blocks a line of [start]: {finding['reason']}")
                indexes.add(index_by_line[line_number - len(upgrade.start) - 1])
    return indexes


def truth_of(line: CorpusLine, old: LineOutcome, new: LineOutcome) -> str:
    """Return what running a line on both sides showed it to be."""
    if old.error:
        return "failing before"
    if old == new:
        return "sound"
    return OTHER if line.section == OTHER else "broken"


def measure(path: Path) -> Counter[str]:
    """Count the lines of a file by their truth and the gate's answer, and print those that are wrong."""
    upgrade = read_upgrade(path)
    with tempfile.TemporaryDirectory() as scratch:
        old = outcomes_on(upgrade.old, upgrade, Path(scratch, "old"))
        new = outcomes_on(upgrade.new, upgrade, Path(scratch, "new"))
        blocked = blocked_lines(upgrade, Path(scratch, "team"))
    counts = Counter[str]()
    for index, line in enumerate(upgrade.lines):
        truth = truth_of(line, old[index], new[index])
        is_blocked = index in blocked
        counts[truth] += 1
        if is_blocked:
            counts[f"{truth}, blocked"] += 1
        is_missed = truth == "broken" and not is_blocked
        is_false_alarm = truth == "sound" and is_blocked
        if truth == "failing before" or is_missed or is_false_alarm:
            answer = "blocked" if is_blocked else "not blocked"
            error = old[index].error or new[index].error or f"{old[index].result} → {new[index].result}"
            print(f"  {truth}, {answer}: {line.code}")
            print(f"      {error[:150]}")
    return counts


def summary(counts: Counter[str]) -> str:
    return (
        f"found {counts['broken, blocked']} of {counts['broken']} breaks, "
        f"{counts['sound, blocked']} false alarms on {counts['sound']} sound lines, "
        f"and {counts['other, blocked']} of {counts[OTHER]} breaks that depend on values"
    )


def main() -> None:
    total = Counter[str]()
    named_files = [CORPUS / f"{name}.txt" for name in sys.argv[1:]]
    for path in named_files or sorted(CORPUS.glob("*.txt")):
        counts = measure(path)
        total += counts
        print(f"{path.stem}: {summary(counts)}", flush=True)
    print(f"In all: {summary(total)}")
    found_too_few = total["broken, blocked"] < MIN_SHARE_FOUND * total["broken"]
    if total["sound, blocked"] or total["failing before"] or found_too_few:
        sys.exit(1)


if __name__ == "__main__":
    main()
