"""Runs only the tests that blocked, on the new side, for --failed."""

import re
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path

from harness.comparison.observation import Observation, Observations
from harness.formats.gate import FindingRecord
from harness.probes.tests.events import lasting_words
from harness.probes.tests.ids import file_of, without_parameters
from harness.sides.source_tree import SourceTree


def addresses_of(earlier: Sequence[FindingRecord], tree: SourceTree) -> dict[str, FindingRecord]:
    """Return the findings by what names them to pytest. That would refuse a test which is no longer there."""
    by_address = {}
    for record in earlier:
        address = record.rerun.address if record.rerun else None
        if address is None:
            continue
        path = tree.folder / Path(file_of(address))
        names = without_parameters(address).split("::")[1:]
        text = tree.read(path).decode(errors="replace")
        is_defined = all(re.search(rf"\b{re.escape(name)}\b", text) for name in names)
        if is_defined and (tree.is_file(path) or tree.is_folder(path)):
            by_address[address] = record
    return by_address


def failing_again(
    earlier: dict[str, FindingRecord], run: Callable[[Sequence[str]], Observations]
) -> dict[str, Observation]:
    """Return the failures of these tests, by the names of their findings. `run` gives addresses to pytest."""
    failures = _failures_among(run(list(earlier)), earlier)
    sure = {name: failure for name, failure in failures.items() if _is_sure(failure, earlier)}
    if sure or not failures:
        return sure
    # A test that fails in a new way may only lack what the tests before it leave behind.
    files = dict.fromkeys(file_of(failure.address or "") for failure in failures.values())
    return _failures_among(run(list(files)), earlier)


def _failures_among(observations: Observations, earlier: dict[str, FindingRecord]) -> dict[str, Observation]:
    failures = {}
    for observation in observations.values():
        if observation.state != "failed" or not observation.address:
            continue
        for address, record in earlier.items():
            is_its_parameter = observation.address.startswith(f"{address}[")
            if is_its_parameter or _is_within(address, observation.address):
                # A file that cannot be imported stands for its tests, which are what has to run next time.
                failures[record.name] = replace(observation, address=address)
    return failures


def _is_within(address: str, holder: str) -> bool:
    """Return whether a test is the holder, or is in that class, file or folder."""
    return address == holder or address.startswith((f"{holder}::", f"{holder}/"))


def _is_sure(failure: Observation, earlier: dict[str, FindingRecord]) -> bool:
    """Return whether a test's failure cannot come from its being run alone."""
    error = failure.error
    if error is None or failure.hides or error.missing or error.is_about_a_name:
        return True
    rerun = earlier[failure.address or ""].rerun
    return rerun is not None and lasting_words(error.text) == lasting_words(rerun.error)
