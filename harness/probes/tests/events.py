"""Reading what the recorder wrote of one run of pytest. It runs nothing."""

import json
import re
from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace

from harness.comparison.error import printed_error
from harness.comparison.observation import Failure, Observation
from harness.core.cache_paths import without_cache_paths
from harness.core.text import shortened
from harness.core.tracebacks import with_own_frames
from harness.system.output import last_error

LONGEST_DETAIL = 3000
_WORST_FIRST = ("failed", "skipped", "passed")
# What differs between two runs of the same failure: paths, addresses, numbers, and how NumPy prints one.
_VOLATILE = re.compile(r"(?<![\w.])/[^\s'\"]+|(?:np\.\w+\()?-?\b[\da-fx-]*\d[\w.+-]*\)?|\d+|\)")


@dataclass(frozen=True)
class PytestEvent:
    """One line of guest/pytest_recorder.py, which explains the fields."""

    event: str
    name: str = ""
    outcome: str = "passed"
    when: str = ""
    message: str = ""
    text: str = ""
    text_start: str = ""
    stderr: str = ""
    kind: str = ""
    # The team's last line in the traceback, with its file from the folder in which pytest started.
    raised_in: str = ""
    raised_at: int | None = None
    causes: str = ""
    position: int = 0
    line: int | None = None
    root: str = "."
    count: int = 0

    @property
    def is_expected_to_fail(self) -> bool:
        return self.text.startswith("expected to fail")

    def evidence(self) -> str:
        """Return its messages without the source that pytest quotes."""
        lines = self.text.splitlines()
        if self.outcome != "skipped":
            lines = [line for line in lines if line.startswith("E ")]
        evidence = "\n".join([self.message, self.causes, *lines])
        # What the test printed counts only where a command failed.
        if re.search("returncode|exit status", evidence):
            return "\n".join([evidence, *self.stderr.splitlines()[-3:]])
        return evidence


@dataclass
class PytestRun:
    """One run of pytest, as far as it got."""

    started: bool = False
    # The folder where the ids start, from the one in which pytest did.
    root: str = "."
    # The test in which it ended, if it did in one.
    running: str = ""
    collected: int = 0
    # Beyond the `failures` of tests, pytest counts those that a plugin declares.
    counted_by_pytest: int = 0
    failures: Counter[str] = field(default_factory=Counter)
    results: dict[str, PytestEvent] = field(default_factory=dict)

    @property
    def not_run(self) -> int:
        tests = [event for event in self.results.values() if event.event == "test"]
        return self.collected - len(tests)

    def add(self, event: PytestEvent) -> None:
        if event.event == "start":
            self.started = True
            self.root = event.root
        elif event.event == "collected":
            self.collected = event.count
        elif event.event == "finish":
            self.counted_by_pytest = event.count
        elif event.event == "running":
            self.running = event.name
        elif event.outcome in _WORST_FIRST:
            # A failure in teardown, or of a subtest, is an event of its own.
            if event.outcome == "failed":
                self.failures[event.name] += 1
            earlier = self.results.get(event.name, event)
            self.results[event.name] = min(
                earlier, event, key=lambda result: _WORST_FIRST.index(result.outcome)
            )


def read_pytest_run(lines: Iterable[str]) -> PytestRun:
    """Return the run that these lines record, with its results in the order of the tests."""
    run = PytestRun()
    for line in lines:
        # A crash may cut the last one off.
        if line.endswith("\n"):
            run.add(PytestEvent(**json.loads(line)))
    in_order = sorted(run.results.values(), key=lambda event: event.position)
    run.results = {event.name: event for event in in_order}
    return run


def observation_of(event: PytestEvent, failures: int, log: str, masked: Callable[[str], str]) -> Observation:
    """Return the observation of a test.

    `event` is the first of its `failures`, of which subtests give more.
    """
    if event.outcome == "passed":
        return Observation("passed", log=log)
    if event.outcome == "skipped":
        why = shortened(masked(event.text.removeprefix("Skipped: ")))
        reason = shortened(f"skipped: {why}")
        return Observation("skipped", reason, log=log, error=printed_error(why, otherwise=reason))

    lines = masked(event.text).splitlines()
    error_lines = [line[1:].strip() for line in lines if line.startswith("E ")]
    traceback = with_own_frames(masked(event.text_start + event.text), LONGEST_DETAIL)
    if event.event == "module":
        message = last_error(error_lines or lines) or "failed"
        error = printed_error(message, traceback)
        return Observation("failed", f"cannot be collected: {message}", log=log, error=error, hides=True)

    message = masked(event.message) or last_error(error_lines or lines) or "failed"
    if event.when == "call":
        reason = message
    else:
        reason = f'failed on {event.when} with "{message}"'
    error = printed_error(shortened(message), traceback)
    if not error.says_why and any(error_lines):
        # pytest's own first line has the values of a check that failed.
        error = replace(error, text=without_cache_paths(next(filter(None, error_lines))))
    failure = _failure(event, failures, message, masked)
    return Observation("failed", shortened(reason), log=log, error=error, failure=failure)


def lasting_words(message: str) -> str:
    """Return a message without what differs from run to run."""
    return _VOLATILE.sub("", message)


def _failure(event: PytestEvent, failures: int, message: str, masked: Callable[[str], str]) -> Failure:
    first_line = message.splitlines()[0] if message.strip() else ""
    # Where a command failed, its own error tells two failures of the test apart.
    if "Error" in event.stderr:
        cause = last_error(masked(event.evidence()).splitlines())
    else:
        cause = ""
    place = f"{event.raised_in}:{event.raised_at}"
    return Failure(kind=f"{failures} {event.kind}", place=place, words=lasting_words(f"{first_line} {cause}"))
