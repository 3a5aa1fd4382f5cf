"""The tests that run only on the new side: those that an edit adds, and those of code already ported."""

from dataclasses import replace

from harness.analysis.edits.edit import SourceEdit
from harness.comparison.evaluation import Evaluation
from harness.comparison.finding import Finding
from harness.comparison.observation import GONE, Observation, Observations
from harness.formats.gate import WHOLE
from harness.formats.kinds import Kind
from harness.probes.tests.ids import absent
from harness.probes.tests.running import SuiteRun
from harness.probes.tests.together import failures
from harness.sides.sources import CODE_SUFFIXES
from harness.system.source_files import tracked_below

ALREADY_PORTED = (
    "Some of your tests can be collected only on the new side, where they pass, so nothing of them was "
    "compared with the old code. --from-source REV|DIR would run that."
)
ONLY_NEW_TESTS = "The old code has none of these tests. They pass on the new side."


def without_uncommitted_failures(run: SuiteRun, edit: SourceEdit) -> SuiteRun:
    """Return the old side's run without the failures of test files that git does not know of yet.

    Both sides have such a file, but it was written for the new code.
    """
    failing = failures(run.observations) - {WHOLE}
    if not failing or not edit or edit.old_tree.commit is None:
        return run
    committed = tracked_below(edit.old_tree.folder).union(edit.old_tree.replaced)
    uncommitted = {
        name
        for name in failing
        if run.file_of_test(name).is_file() and run.file_of_test(name) not in committed
    }
    observations = {name: seen for name, seen in run.observations.items() if name not in uncommitted}
    ids = {name: test_id for name, test_id in run.ids.items() if name not in uncommitted}
    return replace(run, observations=observations, ids=ids)


def runs_only_on_the_new_side(old: Observations, new: Observations, edit: SourceEdit) -> bool:
    """Return whether the tests all pass on the new side, and the old side had no way to run them."""
    if failures(new) or not _passing_tests(new):
        return False
    if _is_already_ported(old, new, edit):
        return True
    return bool(edit) and not any(seen.counts for seen in old.values())


def with_tests_that_need_the_new_side(
    evaluation: Evaluation, old: Observations, edit: SourceEdit, kind: Kind
) -> Evaluation:
    """Return the evaluation with a finding for each test that passes, and that the old side could not run."""
    new = evaluation.observed
    if not runs_only_on_the_new_side(old, new, edit):
        return evaluation
    passing = [name for name in _passing_tests(new) if name not in old]
    if not _is_already_ported(old, new, edit):
        added = [Finding(kind, name, "unchanged", "gone", "passed", log=new[name].log) for name in passing]
        return replace(
            evaluation, findings=[*evaluation.findings, *added], notes=[*evaluation.notes, ONLY_NEW_TESTS]
        )
    uncollected = _uncollected(old)
    findings = [finding for finding in evaluation.findings if finding.name not in uncollected]
    for name in passing:
        reason = f"on the old side: {absent(name, old).reason}"
        findings.append(Finding(kind, name, "fixed", "failed", "passed", reason, log=new[name].log))
    return replace(evaluation, findings=findings, notes=[*evaluation.notes, ALREADY_PORTED])


def _is_already_ported(old: Observations, new: Observations, edit: SourceEdit) -> bool:
    """Return whether both sides have the same code, and what the old side cannot collect now passes."""
    uncollected = _uncollected(old)
    if not uncollected or any(file.suffix in CODE_SUFFIXES for file in edit.files):
        return False
    newly_run = [name for name in _passing_tests(new) if name not in old]
    return all(
        _is_an_exception(failure)
        and any(absent(name, {holder: failure}).reason != GONE.reason for name in newly_run)
        for holder, failure in uncollected.items()
    )


def _uncollected(observations: Observations) -> dict[str, Observation]:
    return {name: seen for name, seen in observations.items() if seen.state == "failed" and seen.hides}


def _is_an_exception(failure: Observation) -> bool:
    """Return false for a crash, a limit, and a failure that the gate's own isolation may have caused."""
    return failure.error is not None and failure.error.sort.endswith("Error") and not failure.withheld


def _passing_tests(observations: Observations) -> list[str]:
    return [name for name, seen in observations.items() if seen.state == "passed" and seen.counts]
