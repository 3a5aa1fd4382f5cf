"""Measures the `api` probe against the truth: each line of api_corpus/, run on both sides with plain uv.

python -m bench.api_accuracy [NAME...]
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

from uv import find_uv_bin

from harness.system.launch import Command, launch

CORPUS = Path(__file__).with_name("api_corpus")
# The packages' own dependencies are those of this day.
DAY = "2026-06-01"
# Breaks that depend on values, which the probe does not claim to find.
OTHER = "other"
RUN_EACH_LINE = """
import json, sys, warnings
warnings.simplefilter("ignore")
start, lines = json.load(open(sys.argv[1]))
errors = []
for line in lines:
    names = {}
    exec(start, names)
    try:
        exec(line, names)
        errors.append(None)
    except BaseException as failure:
        errors.append(f"{type(failure).__name__}: {failure}")
json.dump(errors, open(sys.argv[2], "w"))
"""


@dataclass(frozen=True)
class Upgrade:
    """Each of the `lines` has its section, and runs by itself after `start`."""

    python: str
    old: list[str]
    new: list[str]
    start: list[str]
    lines: list[tuple[str, str]]


def read_upgrade(path: Path) -> Upgrade:
    heading, *parts = re.split(r"(?m)^\[(\w+)\]\n", path.read_text())
    keys = dict(line.split(": ") for line in heading.strip().split("\n"))
    sections = {name: text.strip().split("\n") for name, text in zip(parts[::2], parts[1::2], strict=True)}
    start = sections.pop("start")
    lines = [(name, line) for name, some in sections.items() for line in some]
    return Upgrade(keys["python"], keys["old"].split(), keys["new"].split(), start, lines)


def errors_on(pins: list[str], upgrade: Upgrade, folder: Path) -> list[str | None]:
    """The lines run isolated, since Ray contacts outside addresses otherwise."""
    uv, python = find_uv_bin(), folder / "bin/python"
    subprocess.run([uv, "venv", "-q", "--python", upgrade.python, folder], check=True)
    subprocess.run(
        [uv, "pip", "install", "-q", "--python", python, "--exclude-newer", DAY, *pins], check=True
    )
    (folder / "lines.json").write_text(
        json.dumps(["\n".join(upgrade.start), [line for _, line in upgrade.lines]])
    )
    arguments, printed = [str(python), "-c", RUN_EACH_LINE, "lines.json", "errors.json"], list[bytes]()
    if launch(Command(arguments, folder, dict(os.environ), isolate=True), printed.append).code:
        sys.exit(b"".join(printed).decode())
    return list(json.loads((folder / "errors.json").read_text()))


def blocked_lines(upgrade: Upgrade, folder: Path) -> set[int]:
    """By their positions in `lines`."""
    folder.mkdir()
    (folder / "uses.py").write_text("\n".join([*upgrade.start, *(line for _, line in upgrade.lines)]) + "\n")
    (folder / "matrix.yaml").write_text("catalog: false\nstacks: {}\n")
    for name, pins in (("old", upgrade.old), ("new", upgrade.new)):
        (folder / f"{name}.txt").write_text("\n".join(pins) + "\n")
    options = f"--from old.txt --to new.txt --from-date {DAY} --to-date {DAY} --python {upgrade.python}"
    gate = [sys.executable, "-m", "harness", "gate", "--matrix", "matrix.yaml", *options.split()]
    done = subprocess.run(gate, cwd=folder, capture_output=True, text=True)
    if done.returncode not in (0, 1):
        sys.exit(done.stdout + done.stderr)
    findings = json.loads((folder / "reports/gate.json").read_text())["introduced"]
    places = [place for one in findings if one["kind"] == "api" for place in one["used_at"]]
    return {int(place.split(":")[1]) - len(upgrade.start) - 1 for place in places}


def measure(path: Path) -> Counter[str]:
    upgrade, counts = read_upgrade(path), Counter[str]()
    with tempfile.TemporaryDirectory() as scratch:
        old = errors_on(upgrade.old, upgrade, Path(scratch, "old"))
        new = errors_on(upgrade.new, upgrade, Path(scratch, "new"))
        blocked = blocked_lines(upgrade, Path(scratch, "team"))
    for at, (section, line) in enumerate(upgrade.lines):
        truth = (
            "failing before"
            if old[at]
            else "sound"
            if not new[at]
            else OTHER
            if section == OTHER
            else "broken"
        )
        counts.update([truth, *[f"{truth}, blocked"] * (at in blocked)])
        if truth == "failing before" or (truth != OTHER and (truth == "broken") != (at in blocked)):
            print(f"  {truth}, {'' if at in blocked else 'not '}blocked: {line}")
            print(f"      {(old[at] or new[at] or '')[:150]}")
    return counts


def summary(counts: Counter[str]) -> str:
    return (
        f"found {counts['broken, blocked']} of {counts['broken']} breaks, "
        f"{counts['sound, blocked']} false alarms on {counts['sound']} sound lines, "
        f"and {counts['other, blocked']} of {counts[OTHER]} breaks that depend on values"
    )


def main() -> None:
    total = Counter[str]()
    for path in [CORPUS / f"{name}.txt" for name in sys.argv[1:]] or sorted(CORPUS.glob("*.txt")):
        total += (counts := measure(path))
        print(f"{path.stem}: {summary(counts)}", flush=True)
    print(f"In all: {summary(total)}")
    sys.exit(
        bool(
            total["sound, blocked"]
            or total["failing before"]
            or total["broken, blocked"] < 0.95 * total["broken"]
        )
    )


if __name__ == "__main__":
    main()
