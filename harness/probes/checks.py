"""The `check` probe: any command of the team's."""

import os
import re
import shlex
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Annotated, Self

from harness.backends.user_tools import is_python_program
from harness.comparison.comparison import Comparison
from harness.comparison.evaluation import Evaluation
from harness.comparison.observation import NOT_REACHED, Observation, Observations
from harness.comparison.prepared_side import Finished, PreparedSide
from harness.comparison.settings import Option, Settings, Texts
from harness.comparison.setup_gaps import missing, withheld_by_the_gate
from harness.core.model import Need
from harness.core.text import counted
from harness.formats.gate import WITHOUT_PYTHON, FindingRecord, Rerun
from harness.probes.observing import ObservingProbe
from harness.probes.shared_kinds import CHECK
from harness.sides.additions import PYTEST_COMMAND, pytest_needed

_UP_TO_DATE = re.compile(r"nothing to be done|up.to.date|no work to do", re.IGNORECASE)
_MISSING_FILE = re.compile(r"no such file|not ?found|does not exist|no data", re.IGNORECASE)
_WORD = re.compile(r"[\w~./-]+")


class CheckSettings(Settings):
    check: Annotated[Texts, Option("COMMAND", "A shell command that has to keep working.")] = []


@dataclass(frozen=True)
class Checks(ObservingProbe):
    """Runs the `commands` in their order, in the `folder` that the team runs them in."""

    commands: Sequence[str]
    folder: Path
    kind = CHECK
    subject = "your checks"
    settings_class = CheckSettings
    in_folder = True

    @classmethod
    def for_gate(cls, comparison: Comparison) -> Self | None:
        commands = comparison.session.settings.of(CheckSettings).check
        if commands:
            return cls(commands, comparison.new.source.folder)
        return None

    def pytest(self) -> Need | None:
        if any(map(PYTEST_COMMAND.search, self.commands)):
            return pytest_needed([str(self.folder)])
        return None

    def bisection(self, side: PreparedSide, address: str) -> list[str]:
        return [f"--check={address}", *side.project_options()]

    def recheck(self, comparison: Comparison, earlier: Sequence[FindingRecord]) -> Evaluation:
        """Run the commands that blocked, after those whose files they may need."""
        side = self.prepared(comparison, comparison.new)
        reruns = {record.name: record.rerun or Rerun() for record in earlier}
        wanted = [command for command in self.commands if side.masked(command) in reruns]
        addresses = [reruns[side.masked(command)].address for command in wanted]
        needed = [
            command
            for command in self.commands
            if command in wanted
            or any(address is None or _in_a_shell(command) in address for address in addresses)
        ]
        observations = {}
        for name, observation in replace(self, commands=needed).observe(side, comparison, None).items():
            is_as_before = (
                name in reruns and observation.error and observation.error.text == reruns[name].error
            )
            # Any other may miss a file that the team's tests write, which do not run here.
            if is_as_before or not _MISSING_FILE.search(observation.reason):
                observations[name] = observation
        return self.still_failing(comparison, observations)

    def across_the_edit(
        self, comparison: Comparison, name: str, old: Observations, new: Observations
    ) -> tuple[Observation, Observation]:
        """Judge a command by the new side alone, if the old side fails for lack of a file that it names."""
        before, after = super().across_the_edit(comparison, name, old, new)
        for word in _WORD.findall(name):
            for file in (word, f"{word.replace('.', '/')}.py"):
                path = Path(os.path.normpath(self.folder / file[:255]))
                is_added = comparison.new.source.is_file(path) and not comparison.old.source.is_file(path)
                if is_added and before.state == "failed":
                    return NOT_REACHED, after
        return before, after

    def observe(self, side: PreparedSide, comparison: Comparison, old: Observations | None) -> Observations:
        """Run them all, whatever is wanted, since one may need what an earlier one wrote."""
        old_observations = old or {}
        observations = {}
        writing_commands: list[str] = []
        for command in self.commands:
            name = side.masked(command)
            finished, written = _run(side, command)
            if finished.succeeded:
                observation = _passed(side, command, finished, written, old_observations.get(name))
            else:
                observation = _failed(finished, has_network=side.session.settings.network)
            # To bisect it, those whose files it may need go first.
            earlier = list(map(_in_a_shell, writing_commands))
            observations[name] = replace(observation, address="; ".join([*earlier, command]))
            if written:
                writing_commands.append(command)
        return observations


def _in_a_shell(command: str) -> str:
    return f"bash -c {shlex.quote(command)}"


def _run(side: PreparedSide, command: str) -> tuple[Finished, list[Path]]:
    """Run a command, and return it with the files that it wrote in the team's folder."""
    stamps_before = {}
    if workspace := side.used_workspace():
        stamps_before = dict(workspace.view.stamps())
        # Asking resets what the earlier jobs left.
        workspace.started_python()
        workspace.tests_passed()
    for word in _WORD.findall(command):
        # The shell does not say which files it reads.
        path = side.layout.here / os.path.expanduser(word[:255])
        side.session.secrets_read.learn_file(Path(os.path.normpath(path)))
    finished = side.execute(side.job_in_folder("shell", command), f"check {command}")
    if finished.error:
        return finished, []
    view = side.workspace().view
    changed = [path for path, stamp in view.stamps().items() if stamps_before.get(path) != stamp]
    return finished, list(filter(view.path_below_roots, changed))


def _failed(finished: Finished, *, has_network: bool) -> Observation:
    """Return the observation of a command that failed, with the doubt to show if it fails on both sides."""
    failure = finished.failure()
    if finished.error:
        return failure
    if withheld := withheld_by_the_gate(failure.reason, has_network=has_network):
        return replace(failure, doubt=withheld, withheld=True)
    if lack := missing(failure.reason, (), has_network=has_network):
        return replace(failure, doubt=lack)
    if finished.ending.limit == "time":
        remedy = "raise --timeout"
    else:
        remedy = "fix it, or --accept it"
    return replace(failure, doubt=f"it fails on both sides, so it compared nothing; {remedy}")


def _passed(
    side: PreparedSide, command: str, finished: Finished, written: Sequence[Path], old: Observation | None
) -> Observation:
    """Return the observation of a command that exited 0, with a doubt if that shows nothing."""
    workspace = side.workspace()
    started_python = workspace.started_python()
    tests_passed = workspace.tests_passed()
    doubt = _doubt_about_tests(tests_passed, old)
    if not doubt and any(map(_is_of_an_environment, written)):
        doubt = "it uses an environment of its own, not the side's; name the command that it runs there"
    if not doubt and not started_python:
        doubt = _doubt_without_python(command, finished)
    reason = "exited 0" if started_python else WITHOUT_PYTHON
    return Observation("passed", reason, log=finished.log, doubt=doubt, tests_passed=tests_passed)


def _doubt_about_tests(tests_passed: int | None, old: Observation | None) -> str:
    if tests_passed == 0:
        return "it ran no test, or none of its tests passed, so it compared nothing"
    passed_now = tests_passed or 0
    if old and old.tests_passed and passed_now < old.tests_passed:
        return (
            f"it passed {counted(old.tests_passed, 'test')} on the old side, and only {passed_now} now; "
            "--tests says which are skipped or gone"
        )
    return ""


def _doubt_without_python(command: str, finished: Finished) -> str:
    if _UP_TO_DATE.search(finished.last_error or ""):
        return "it found nothing to do; have it start afresh, as make -B does"
    for word in re.findall(r"[\w./-]+", command):
        if is_python_program(word):
            return f"{word} runs on another Python than the side's; add it with --with"
    return ""


def _is_of_an_environment(path: Path) -> bool:
    return path.name == "pyvenv.cfg" or ".tox" in path.parts or ".nox" in path.parts
