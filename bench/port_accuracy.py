"""Measures the gate on real ports of public projects: each commit against its parent, and again with a slip.

python -m bench.port_accuracy [--keep FOLDER] [--prepare-only] [--trial NAME] CLONES [PORT...]

CLONES is a folder with a clone of each project, under the port's name. One that is missing is cloned there.
"""

import datetime
import json
import shlex
import shutil
import subprocess
import sys
import tempfile
import time
import tomllib
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import click

CORPUS = Path(__file__).with_name("port_corpus")
COMMITTER = ("-c", "user.name=bench", "-c", "user.email=bench@example.invalid")
ROW = "{:<8} {:<12} {:<25} {:<13} {:<9} {:>7}  {}"


class Slip(NamedTuple):
    path: str
    line: int
    before: str
    after: str


class Trial(NamedTuple):
    name: str
    options: Sequence[str]
    verdict: str
    place: str | None = None
    has_slip: bool = False
    # The project's tests pass in spite of the slip, so a miss is shown but does not fail the benchmark.
    is_beyond_the_tests: bool = False


class Port(NamedTuple):
    name: str
    summary: str
    repository: str
    commit: str
    old_pins: Sequence[str]
    new_pins: Sequence[str]
    shared_pins: Sequence[str]
    old_date: datetime.date
    new_date: datetime.date
    driver: str
    slip: Slip
    trials: Sequence[Trial]
    # Folders of large files that no trial needs.
    left_out: Sequence[str] = ()


class Answer(NamedTuple):
    verdict: str
    # The first place of each cause.
    places: Sequence[str]
    seconds: float


def read_ports() -> list[Port]:
    ports = []
    for entry in tomllib.loads((CORPUS / "ports.toml").read_text())["ports"]:
        entry["slip"] = Slip(**entry["slip"])
        entry["trials"] = [Trial(**trial) for trial in entry["trials"]]
        ports.append(Port(**entry))
    return ports


def git(folder: Path, *arguments: str) -> str:
    completed = subprocess.run(["git", *COMMITTER, *arguments], cwd=folder, capture_output=True, text=True)
    if completed.returncode:
        sys.exit(f"git {shlex.join(arguments)} failed in {folder}:\n{completed.stderr}")
    return completed.stdout.strip()


def find_clone(port: Port, clones: Path) -> Path:
    """Return the project's clone, after making it if there is none."""
    if not (clones / port.name).exists():
        clones.mkdir(parents=True, exist_ok=True)
        git(clones, "clone", "--no-checkout", port.repository, port.name)
    return clones / port.name


def check_out(port: Port, clone: Path, team: Path) -> None:
    """Make a repository of the parent and the port, with both sides' pins and the driver untracked."""
    git(clone, "clone", "--shared", "--no-checkout", ".", str(team))
    git(team, "switch", "--orphan", "port-under-test")
    for revision in (f"{port.commit}^", port.commit):
        git(team, "read-tree", revision)
        for folder in port.left_out:
            git(team, "rm", "-r", "--cached", "--force", folder)
        git(team, "commit", "--no-verify", "--no-gpg-sign", f"--message=Take the files of {revision}")
    git(team, "reset", "--hard")
    (team / "old.txt").write_text("\n".join([*port.old_pins, *port.shared_pins, ""]))
    (team / "new.txt").write_text("\n".join([*port.new_pins, *port.shared_pins, ""]))
    (team / "matrix.yaml").write_text("catalog: false\nstacks: {}\n")
    shutil.copy(CORPUS / port.driver, team)


def plant(slip: Slip, team: Path) -> None:
    path = team / slip.path
    lines = path.read_bytes().splitlines(keepends=True)
    line = lines[slip.line - 1]
    if line.count(slip.before.encode()) != 1:
        sys.exit(f"{slip.path}:{slip.line} does not hold {slip.before!r} exactly once.")
    lines[slip.line - 1] = line.replace(slip.before.encode(), slip.after.encode())
    path.write_bytes(b"".join(lines))


def gate_arguments(port: Port, trial: Trial) -> list[str]:
    sides = "--from old.txt --to new.txt --from-source HEAD~1 --python 3.11"
    dates = [f"--from-date={port.old_date}", f"--to-date={port.new_date}"]
    return ["gate", "--matrix=matrix.yaml", "--out=.reports", *sides.split(), *dates, *trial.options]


def run_gate(arguments: Sequence[str], team: Path) -> Answer:
    """Run the gate and keep what it prints. If it gives no verdict, its last line stands for the place."""
    started = time.monotonic()
    command = [sys.executable, "-m", "harness", *arguments]
    completed = subprocess.run(command, cwd=team, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
    seconds = time.monotonic() - started
    (team / "gate.log").write_text(completed.stdout)
    report_path = team / ".reports/gate.json"
    if completed.returncode not in (0, 1, 3) or not report_path.exists():
        return Answer("error", completed.stdout.strip().splitlines()[-1:], seconds)
    report = json.loads(report_path.read_text())
    places = [cause["used_at"][0] for cause in report["causes"] if cause["used_at"]]
    return Answer(report["verdict"], places, seconds)


def grade(trial: Trial, answer: Answer) -> str:
    if answer.verdict == trial.verdict:
        return "ok" if trial.place is None or trial.place in answer.places else "PLACE"
    if trial.is_beyond_the_tests and answer.verdict == "allowed":
        return "untested"
    return "WRONG"


def run_trial(port: Port, trial: Trial, team: Path) -> str:
    """Gate the folder, print the trial's row, and return its grade."""
    answer = run_gate(gate_arguments(port, trial), team)
    trial_grade = grade(trial, answer)
    places = ", ".join(answer.places)
    if trial_grade == "PLACE":
        places += f" (expected {trial.place})"
    seconds = f"{answer.seconds:.0f}"
    print(
        ROW.format(trial_grade, port.name, trial.name, answer.verdict, trial.verdict, seconds, places),
        flush=True,
    )
    return trial_grade


def prepare(port: Port, trial: Trial, clones: Path, scratch: Path) -> Path:
    """Return a new folder in `scratch` that is ready for the trial."""
    team = scratch / port.name / "-".join(trial.name.replace(",", "").split())
    if team.exists():
        sys.exit(f"{team} exists already.")
    check_out(port, find_clone(port, clones), team)
    if trial.has_slip:
        plant(port.slip, team)
    return team


def chosen_trials(port_names: Sequence[str], trial_names: Sequence[str]) -> list[tuple[Port, Trial]]:
    """Return the named trials of the named ports. Naming none of either takes all."""
    trials = [(port, trial) for port in read_ports() for trial in port.trials]
    known_names = {port.name for port, _ in trials} | {trial.name for _, trial in trials}
    if unknown_names := sorted({*port_names, *trial_names} - known_names):
        raise click.UsageError(f"The corpus has no {', '.join(unknown_names)}.")
    if port_names:
        trials = [(port, trial) for port, trial in trials if port.name in port_names]
    if trial_names:
        trials = [(port, trial) for port, trial in trials if trial.name in trial_names]
    if not trials:
        raise click.UsageError("Those ports have no such trial.")
    return trials


@click.command()
@click.option(
    "--keep", type=click.Path(path_type=Path, resolve_path=True), help="Leave the trials' folders here."
)
@click.option("--prepare-only", is_flag=True, help="Print each gate's command, and run none. Needs --keep.")
@click.option(
    "--trial", "trial_names", multiple=True, help="Run only the trials of this name, such as `slip`."
)
@click.argument("clones", type=click.Path(path_type=Path, resolve_path=True))
@click.argument("port_names", nargs=-1)
def main(
    *,
    keep: Path | None,
    prepare_only: bool,
    trial_names: Sequence[str],
    clones: Path,
    port_names: Sequence[str],
) -> None:
    trials = chosen_trials(port_names, trial_names)
    if prepare_only:
        if keep is None:
            raise click.UsageError("--prepare-only needs --keep.")
        for port, trial in trials:
            team = prepare(port, trial, clones, keep)
            print(f"cd {shlex.quote(str(team))} && repro {shlex.join(gate_arguments(port, trial))}")
        return
    print(ROW.format("", "port", "trial", "verdict", "expected", "seconds", "place named"))
    grades = []
    with tempfile.TemporaryDirectory() as scratch:
        for port, trial in trials:
            grades.append(run_trial(port, trial, prepare(port, trial, clones, keep or Path(scratch))))
    print(f"Of {len(grades)} trials, {grades.count('ok')} were right.")
    print(
        f"{grades.count('PLACE')} blocked at another place, and {grades.count('WRONG')} had a wrong verdict."
    )
    print(f"{grades.count('untested')} slips were allowed because the project's tests pass with them.")
    if "WRONG" in grades:
        sys.exit(1)


if __name__ == "__main__":
    main()
