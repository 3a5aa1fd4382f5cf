"""The action's two steps. Only the first gets GitHub's token, and only the second runs the team's code."""

import itertools
import os
import shutil
import subprocess
import sys
import uuid
from collections.abc import Callable
from pathlib import Path

from harness.core.errors import ExitCode, UsageError
from harness.formats.gate import GATE_NAME, GateReport
from harness.formats.stored import read_stored
from harness.formats.upgrade import UPGRADE_NAME, UPGRADE_SUMMARY_NAME, UpgradeReport
from harness.reporters.interface import SUMMARY_NAME
from harness.system.git import checked_out_commit
from harness.workflows.action.base import base_of, refuse_an_unsafe_event
from harness.workflows.action.carrying import cache_keys, carry
from harness.workflows.action.checkout import Checkout, trust_the_checkout
from harness.workflows.action.inputs import ActionInputs, read_event, read_inputs


def prepare(here: Path, report_progress: Callable[[str], None], warn: Callable[[str], None]) -> None:
    """Work out the base commit and the keys of the cache, and set them as the step's outputs."""
    event = read_event()
    refuse_an_unsafe_event(event)
    inputs = read_inputs()
    trust_the_checkout(here, _temporary_folder())
    head = checked_out_commit(here)
    checkout = Checkout(here, head, warn) if head else None
    if checkout:
        checkout.complete_history()
    if inputs.task == "gate" and not inputs.has_option("--from"):
        if checkout is None:
            raise UsageError(
                f"{here} is in no git repository, so there is no old side. Use actions/checkout first. "
                "In a container, install git before that: without git, it only downloads the files."
            )
        base = base_of(event, checkout, inputs.base)
        report_progress(f"The old side is {inputs.file} in {base.commit[:12]}, {base.meaning}.")
        if not inputs.has_option("--from-source"):
            report_progress("Its code is that commit's, and the new side's is the checkout.")
            checkout.fetch_submodules_of(base.commit)
        _set_output("base", base.commit)

    keys = cache_keys(inputs, here)
    _set_output("key", keys.save_key)
    _set_output("restore-keys", "\n".join(keys.restore_keys))
    # A job may use the action more than once.
    shutil.rmtree(_carried_folder(), ignore_errors=True)


def run(here: Path) -> int:
    """Run the gate or the upgrade, and publish its answer. Return the step's exit code."""
    inputs = read_inputs()
    trust_the_checkout(here, _temporary_folder())
    out = _new_report_folder()
    _set_output("report", str(out))
    carry(_carried_folder(), out)
    program = Path(sys.executable).with_name("repro")
    code = subprocess.run([program, *_command_line(inputs, out)], cwd=here).returncode
    carry(out, _carried_folder())

    verdict = _read_verdict(inputs, out)
    if verdict is None:
        # The command has said why. Even after --help, no answer is no success.
        return code or ExitCode.USAGE
    if inputs.task == "warm-up":
        # It compares the file with itself, so its verdict means nothing.
        return ExitCode.OK
    summary = out / (UPGRADE_SUMMARY_NAME if inputs.task == "upgrade" else SUMMARY_NAME)
    with open(os.environ["GITHUB_STEP_SUMMARY"], "ab") as page:
        page.write(summary.read_bytes())
    _set_output("summary", str(summary))
    _set_output("verdict", verdict)
    if verdict == "none" and code == ExitCode.FAILED:
        # A week in which nothing can move is no failure.
        return ExitCode.OK
    return code


def _command_line(inputs: ActionInputs, out: Path) -> list[str]:
    """Return the arguments of `repro` for the action's task."""
    if inputs.task == "upgrade":
        command = ["upgrade", f"--from={inputs.file}", "--write"]
    elif inputs.task == "warm-up":
        command = ["gate", f"--from={inputs.file}", f"--to={inputs.file}", "--reuse"]
    elif inputs.has_option("--from"):
        command = ["gate", f"--to={inputs.file}", "--reuse"]
    else:
        command = ["gate", f"--from=git:{inputs.base}:{inputs.file}", f"--to={inputs.file}", "--reuse"]
    return [*command, f"--out={out}", *inputs.arguments]


def _read_verdict(inputs: ActionInputs, out: Path) -> str | None:
    """Return the verdict of the command's report, or None if it wrote none."""
    is_upgrade = inputs.task == "upgrade"
    path = out / (UPGRADE_NAME if is_upgrade else GATE_NAME)
    if not path.exists():
        return None
    if is_upgrade:
        return read_stored(path, UpgradeReport, "").verdict
    return read_stored(path, GateReport, "").verdict


def _new_report_folder() -> Path:
    """Make a folder that no earlier step of this job has used."""
    folder = _temporary_folder() / "repro-gate"
    numbers = itertools.count(2)
    while folder.exists():
        folder = folder.with_name(f"repro-gate-{next(numbers)}")
    folder.mkdir()
    return folder


def _carried_folder() -> Path:
    """Return the folder that action.yml restores from the cache, and saves to it."""
    return _temporary_folder() / "repro-carried"


def _temporary_folder() -> Path:
    return Path(os.environ["RUNNER_TEMP"])


def _set_output(name: str, value: str) -> None:
    line = f"{name}={value}\n"
    if "\n" in value:
        delimiter = uuid.uuid4().hex
        line = f"{name}<<{delimiter}\n{value}\n{delimiter}\n"
    with open(os.environ["GITHUB_OUTPUT"], "a", encoding="utf-8") as outputs:
        outputs.write(line)
