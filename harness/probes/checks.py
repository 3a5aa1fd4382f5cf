"""The `check` probe: any command of the team's."""

import os
import re
import shlex
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Annotated, Self

from harness.backends.user_tools import is_python_program
from harness.comparison.baseline import Baseline
from harness.comparison.missing import missing, withheld_by_the_gate
from harness.comparison.prepared_side import PreparedSide
from harness.comparison.rules import Observation
from harness.comparison.settings import Option, Settings, Texts
from harness.core.model import Need
from harness.core.text import counted
from harness.formats.gate import WITHOUT_PYTHON
from harness.probes.interface import Observations, Probe
from harness.sides.additions import PYTEST_COMMAND, pytest_needed

_UP_TO_DATE = re.compile(r"nothing to be done|up.to.date|no work to do", re.IGNORECASE)


class CheckSettings(Settings):
    check: Annotated[Texts, Option("COMMAND", "A shell command that has to keep working.")] = []


@dataclass
class Checks(Probe):
    commands: Sequence[str]
    kind = "check"
    settings_class = CheckSettings
    in_folder = True

    @classmethod
    def for_gate(cls, baseline: Baseline) -> Self:
        return cls(baseline.session.settings.of(CheckSettings).check)

    def has_work(self) -> bool:
        return bool(self.commands)

    def pytest(self) -> Need | None:
        return pytest_needed(["."]) if any(map(PYTEST_COMMAND.search, self.commands)) else None

    def bisection(self, side: PreparedSide, address: str) -> list[str]:
        return [f"--check={address}", *side.project_options()]

    def observe(
        self, side: PreparedSide, old: Observations | None, only: Collection[str] | None
    ) -> Observations:
        """A rerun is of them all, since one may need what an earlier one wrote."""
        seen, writers = {}, list[str]()
        for command in self.commands:
            name = side.masked(command)
            one, wrote = _run(side, command, old.get(name) if old else None)
            # To bisect it, those whose files it may need go first.
            whole = "; ".join([*(f"bash -c {shlex.quote(earlier)}" for earlier in writers), command])
            seen[name] = replace(one, address=whole)
            writers += [command] * wrote
        return seen


def _run(side: PreparedSide, command: str, old: Observation | None) -> tuple[Observation, bool]:
    """With whether it wrote to the team's folder."""
    before = workspace.view.stamps() if (workspace := side.used_workspace()) else {}
    if workspace:
        workspace.started_python()
        workspace.tests_passed()
    for word in re.findall(r"[\w~./-]+", command):
        # The shell does not say which files it reads.
        side.session.secrets_read.learn_file(Path(os.path.abspath(os.path.expanduser(word[:255]))))
    done = side.execute(side.job_in_folder("shell", command), f"check {command}")
    if done.error:
        return done.failure(), False
    workspace = side.workspace()
    written = [path for path, stamp in workspace.view.stamps().items() if before.get(path) != stamp]
    written = list(filter(workspace.view.through_the_roots, written))
    if done.ending.code or done.ending.limit:
        failed = done.failure()
        withheld = withheld_by_the_gate(failed.reason, side.session.settings.network)
        remedy = "raise --timeout" if done.ending.limit == "time" else "fix it, or --accept it"
        doubt = withheld or missing(failed.reason, (), side.session.settings.network)
        doubt = doubt or f"it fails on both sides, so it compared nothing; {remedy}"
        return replace(failed, doubt=doubt, withheld=bool(withheld)), bool(written)

    started, doubt = workspace.started_python(), ""
    if any(path.name == "pyvenv.cfg" or {".tox", ".nox"} & {*path.parts} for path in written):
        doubt = "it uses an environment of its own, not the side's; name the command that it runs there"
    elif not started and _UP_TO_DATE.search(done.last_error or ""):
        doubt = "it found nothing to do; have it start afresh, as make -B does"
    elif not started and (foreign := list(filter(is_python_program, re.findall(r"[\w./-]+", command)))):
        doubt = f"{foreign[0]} runs on another Python than the side's; add it with --with"
    passed = workspace.tests_passed()
    if passed == 0:
        doubt = "it ran no test, or none of its tests passed, so it compared nothing"
    elif old and old.tests_passed and (passed or 0) < old.tests_passed:
        doubt = (
            f"it passed {counted(old.tests_passed, 'test')} on the old side, and only {passed or 0} now; "
            "--tests says which are skipped or gone"
        )
    reason = "exited 0" if started else WITHOUT_PYTHON
    return Observation("passed", reason, done.log, doubt=doubt, tests_passed=passed), bool(written)
