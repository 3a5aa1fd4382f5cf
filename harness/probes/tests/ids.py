"""The ids of tests, and which test of the new side is which of the old. It runs nothing."""

import os
import re
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

from harness.comparison.observation import GONE, Observation, Observations
from harness.formats.gate import WHOLE

_CHANGING_PART = re.compile(r"\[.*|[\da-f_-]*\d[\da-f_-]*", re.DOTALL)


def file_of(test_id: str) -> str:
    return test_id.partition("::")[0]


def without_parameters(test_id: str) -> str:
    file, separator, test = test_id.partition("::")
    return file + separator + test.partition("[")[0]


def rebased(test_id: str, old_start: Path, new_start: Path) -> str:
    """Return an id that starts in one folder, as it is typed in another."""
    file, separator, test = test_id.partition("::")
    return os.path.relpath(old_start / file, new_start) + separator + test


def function_of(test_id: str) -> str:
    """Return the dotted name of a test's function in its file, such as `TestModel.test_fit`."""
    return without_parameters(test_id).partition("::")[2].replace("::", ".")


def paired_with_the_old(
    new: Observations, old: Observations, successors: Mapping[str, str] = {}
) -> dict[str, Observation]:
    """Return the new side's observations under the old side's ids, with one for each test that is absent.

    `successors` has the new id of each test that an edit has renamed or moved.
    """
    moved = set(successors.values()).difference(old)
    unmoved = {test_id: observation for test_id, observation in new.items() if test_id not in moved}
    unmoved |= {old_id: new[new_id] for old_id, new_id in successors.items()}
    renamed = _under_old_ids(unmoved, old)
    return {test_id: renamed.get(test_id) or absent(test_id, renamed) for test_id in old} | renamed


def absent(test_id: str, observations: Observations) -> Observation:
    """Return the observation of a test that did not run, with the failure that kept it from running."""
    if test_id == WHOLE:
        return replace(GONE, counts=False)
    whole = observations.get(WHOLE)
    if whole and (whole.hides or whole.state == "error"):
        return _hidden_by(whole, "pytest did not finish")
    file = file_of(test_id)
    classes = [test_id[: separator.start()] for separator in re.finditer("::", test_id)]
    for holder in (file, *map(str, Path(file).parents), *classes):
        if holder in observations:
            return _hidden_by(observations[holder], f"{holder} was not collected")
    return replace(GONE, log=next((observation.log for observation in observations.values()), None))


def with_lasting_addresses(observations: Observations) -> dict[str, Observation]:
    """Return the old side's observations, each addressed by all of its parameters if none of those fails.

    That address serves for a test that the new side does not have under the same id.
    """
    failing = {without_parameters(name) for name, result in observations.items() if result.state == "failed"}
    addresses = {}
    for test_id, observation in observations.items():
        if observation.address:
            addresses[without_parameters(test_id)] = without_parameters(observation.address)
    addressed = dict(observations)
    for test_id, observation in observations.items():
        if without_parameters(test_id) not in failing:
            addressed[test_id] = replace(observation, address=addresses.get(without_parameters(test_id)))
    return addressed


def _hidden_by(failure: Observation, what_happened: str) -> Observation:
    """Return the observation of a test that this failure kept from running."""
    hidden = replace(failure, reason=f"{what_happened}: {failure.reason}", hides=False, address=None)
    if failure.state == "error":
        return hidden
    return replace(hidden, state="gone")


def _under_old_ids(new: Observations, old: Observations) -> dict[str, Observation]:
    """Give a test whose id holds a version or a random value the id that the old side had in its place."""
    vanished = defaultdict[tuple[str, str], list[str]](list)
    for test_id in reversed([test_id for test_id in old if test_id not in new and "::" in test_id]):
        vanished[_lasting_part(test_id)].append(test_id)
    renamed = {}
    for test_id, observation in new.items():
        old_ids = None if test_id in old else vanished.get(_lasting_part(test_id))
        if old_ids:
            renamed[old_ids.pop()] = replace(observation, address=None)
        else:
            renamed[test_id] = observation
    return renamed


def _lasting_part(test_id: str) -> tuple[str, str]:
    file, _, test = test_id.partition("::")
    return file, _CHANGING_PART.sub("", test)
