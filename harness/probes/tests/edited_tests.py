"""Decides what a test still shows once it has been edited, skipped or deleted. It runs nothing.

The old version of each such test has been run against the new code, on the new packages. If it passes, the
edit of the test has hidden nothing. If one of its checks fails, the edit has.
"""

import json
import os
import re
from collections import Counter
from collections.abc import Collection, Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

from harness.analysis.edits.edit import SourceEdit
from harness.comparison.observation import Observation, Observations
from harness.core.location import Location
from harness.guest.watch.events import FORM, LAYOUT, NUMBER, RETURNED_LABEL, STATISTIC, SUMS, Leaves
from harness.guest.watch.suite_files import is_part_of_a_suite
from harness.probes.tests.expectations import EditOfATest, SuiteCode, edit_of_a_test, is_a_check
from harness.probes.tests.ids import function_of, paired_with_the_old, without_parameters
from harness.probes.tests.recordings import Exchange
from harness.probes.tests.running import SuiteRun

# The exceptions with which Python and pytest report a check that failed.
_FAILED_CHECKS = ("AssertionError", "Failed")
# A mock checks how the code calls a library, which is what a port changes.
_COMPLAINT_OF_A_MOCK = re.compile(
    r"expected call not found|Expected call:|to (have been|be) called|Calls not found"
)
_CANNOT_RUN = "its old version cannot run on the new side"


def successors_of(old: SuiteRun, new: SuiteRun, edit: SourceEdit) -> dict[str, str]:
    """Return the new name of each test that the edit has renamed, or moved to another class or file."""
    if not edit:
        return {}
    by_place = {_place_of(name, new): name for name in new.ids}
    successors = {}
    for name in old.ids:
        file, function, parameters = _place_of(name, old)
        if name in new.ids or not function:
            continue
        if scope := edit.new_scope(file, function):
            file = scope.path
            function = scope.name
        if successor := by_place.get((file, function, parameters)):
            successors[name] = successor
    return successors


def _place_of(name: str, run: SuiteRun) -> tuple[Path, str, str]:
    """Return a test's file, its function and its parameters."""
    return run.file_of_test(name), function_of(name), name.removeprefix(without_parameters(name))


@dataclass(frozen=True)
class EditedSuite:
    """The runs of a suite whose `files` were edited."""

    edit: SourceEdit
    files: Collection[Path]
    old: SuiteRun
    new: SuiteRun
    # The old version of the affected tests, on the new code and the new packages.
    old_version: SuiteRun

    def judged(self, names: Iterable[str], new: Observations) -> dict[str, Observation]:
        """Return what these tests show. `new` is what the new side gave, under the old side's names."""
        in_old_version = paired_with_the_old(self.old_version.observations, self.old.observations)
        return {name: self._judge(name, new[name], in_old_version[name]) for name in names}

    def edit_of(self, name: str) -> EditOfATest:
        """Return what the edit has done to one of the old side's tests."""
        successor = self._successors.get(name, name)
        old_code, new_code = self._code_of_each_side
        return edit_of_a_test(
            old_code.statements_of(self.old.file_of_test(name), function_of(name)),
            new_code.statements_of(self.new.file_of_test(successor), function_of(successor)),
        )

    def _judge(self, name: str, now: Observation, old_version: Observation) -> Observation:
        if old_version.state == "passed":
            return now if now.state == "passed" else replace(old_version, address=None)
        if old_version.state == "error":
            return old_version
        if fails_a_check(old_version):
            return self._hidden_failure(name, now, old_version)
        if now.state != "passed":
            if old_version.state == "skipped" or old_version.error is None:
                # It is the packages or the project's settings that keep it from running.
                return now
            return self._judge_lost_test(name, now, old_version)
        doubt = self._doubt_about_a_port(name, old_version)
        if not doubt:
            return now
        locations = self._edited_lines_of(name)
        return replace(now, doubt=doubt, reason=old_version.reason, log=old_version.log, locations=locations)

    def _judge_lost_test(self, name: str, now: Observation, old_version: Observation) -> Observation:
        """Return what a test shows that no longer runs, and whose old version stops before its checks."""
        if now.state == "gone" and self._are_values_found_again(name, self._rewritten_tests):
            return Observation("passed", log=now.log)
        if self._fails_in_the_code(old_version) and not self._was_replaced(name):
            return self._hidden_failure(name, now, old_version)
        doubt = f"{_fate_of(now)}, and {_CANNOT_RUN}"
        return replace(now, doubt=doubt, withheld=True, reason=old_version.reason, log=old_version.log)

    def _doubt_about_a_port(self, name: str, old_version: Observation) -> str:
        """Return why a test that passes shows less than it did, given that its old version cannot run."""
        edit = self.edit_of(name)
        successor = self._successors.get(name, name)
        if successor not in self.new.ids and self._are_values_found_again(name, self._rewritten_tests):
            # It has other parameters now, so one assertion may do the work of several.
            return ""
        if edit.drops_a_check:
            return f"it has lost an assertion, and {_CANNOT_RUN}"
        if self._are_values_found_again(name, [successor]):
            return ""
        if edit.changes_a_check:
            return f"it expects something else than it did, and {_CANNOT_RUN}"
        if edit.changes_inputs and self._fails_in_the_code(old_version):
            return "its inputs were edited, and with the old ones your new code fails"
        return ""

    def _fails_in_the_code(self, observation: Observation) -> bool:
        """Return whether the team's last line in a failure is in the code under test, and not in a test."""
        if observation.state != "failed" or not observation.locations:
            return False
        file = Path(os.path.normpath(self.edit.new_tree.folder / observation.locations[0].path))
        return file not in self.files and not is_part_of_a_suite(observation.locations[0].path)

    def _was_replaced(self, name: str) -> bool:
        """Return whether the test's function has new parameters, one of which may be the port of this one."""
        return without_parameters(name) in map(without_parameters, self._rewritten_tests)

    def _are_values_found_again(self, name: str, new_tests: Iterable[str]) -> bool:
        """Return whether these tests got every value that an old test got, and those say all about it."""
        values = self.old.values.get(name)
        if values is None or values.is_incomplete or not all(map(_is_read_in_full, values.results)):
            return False
        wanted = Counter(_digest_of(result) for result in values.results if result.shows_something)
        found = Counter(
            _digest_of(result)
            for test in new_tests
            if test in self.new.values
            for result in self.new.values[test].results
        )
        return bool(wanted) and not wanted - found

    def _hidden_failure(self, name: str, now: Observation, old_version: Observation) -> Observation:
        """Return the failure of a test's old version, which the edit of the test would have hidden."""
        reason = f"{_fate_of(now)}, and its old version fails on the new side: {old_version.reason}"
        error = old_version.error
        if error and not error.says_why:
            error = replace(error, text=reason)
        locations = list(old_version.locations)
        if not self._fails_in_the_code(old_version):
            # Those are lines of the old version.
            locations = list(filter(None, map(self.edit.new_location, locations)))
        locations = list(dict.fromkeys([*locations, *self._edited_lines_of(name)]))
        return replace(old_version, reason=reason, error=error, locations=locations, address=None)

    def _edited_lines_of(self, name: str) -> list[Location]:
        """Return the lines of the test's new version at which a check was edited, or else anything."""
        scope = self.edit.new_scope(self.old.file_of_test(name), function_of(name))
        changes = [change for change in self.edit.changes if change.anchor.scope is scope]
        checks = [change for change in changes if is_a_check(change.either)]
        return [change.location for change in checks or changes]

    @cached_property
    def _successors(self) -> dict[str, str]:
        return successors_of(self.old, self.new, self.edit)

    @cached_property
    def _rewritten_tests(self) -> list[str]:
        """The tests that pass, and that the old side does not have. They may stand for lost ones."""
        taken = set(self._successors.values())
        passing = filter(self.new.has_passed, self.new.ids)
        return [name for name in passing if not self.old.has_passed(name) and name not in taken]

    @cached_property
    def _code_of_each_side(self) -> tuple[SuiteCode, SuiteCode]:
        with_tests = {run.file_of_test(name) for run in (self.old, self.new) for name in run.ids}
        helpers = [file for file in self.files if file not in with_tests]
        return SuiteCode(self.edit.old_tree, helpers), SuiteCode(self.edit.new_tree, helpers)


def fails_a_check(observation: Observation) -> bool:
    """Return whether a test got as far as one of its checks of a result, and failed that."""
    if observation.state != "failed" or observation.failure is None:
        return False
    is_about_a_mock = bool(_COMPLAINT_OF_A_MOCK.search(observation.reason))
    return observation.failure.kind.split()[-1] in _FAILED_CHECKS and not is_about_a_mock


def _fate_of(now: Observation) -> str:
    if now.state == "passed":
        return "it passes only as it was edited"
    return "it is now skipped" if now.state == "skipped" else "it is no longer run"


def _is_read_in_full(result: Exchange) -> bool:
    """Return false for an object of which the gate reads nothing, or only the shapes, as of a model."""
    leaves = result.values.get(RETURNED_LABEL, {})
    is_a_model = any(kind == LAYOUT and "weights" in content for kind, content in leaves.values())
    return bool(leaves) and not is_a_model


def _digest_of(result: Exchange) -> str:
    """Return a text that is the same for results that differ only in their types and their last digits."""
    return json.dumps([_rounded(leaves) for leaves in result.values.values()])


def _rounded(leaves: Leaves) -> dict[str, object]:
    rounded: dict[str, object] = {}
    for path, (kind, content) in leaves.items():
        if kind in (NUMBER, STATISTIC) and content is not None:
            rounded[path] = f"{content:.6g}" if isinstance(content, float) else str(content)
        elif kind not in (FORM, SUMS):
            rounded[path] = content
    return rounded
