"""What the recorder wrote of one run of pytest, to an observation of each test. Pure."""

import json
import os
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field, replace

from harness.comparison.rules import Failure, Observation
from harness.core.text import shortened
from harness.system.output import last_error

LONGEST_DETAIL = 3000
_WORST_FIRST = ("failed", "skipped", "passed")
# What differs between two runs of the same failure: paths, addresses, numbers, and how NumPy prints one.
_VOLATILE = re.compile(r"(?<![\w.])/[^\s'\"]+|(?:np\.\w+\()?-?\b[\da-fx-]*\d[\w.+-]*\)?|\d+|\)")
_CHANGING_PART = re.compile(r"\[.*|[\da-f_-]*\d[\da-f_-]*", re.DOTALL)


@dataclass(frozen=True)
class PytestEvent:
    event: str
    name: str = ""
    outcome: str = "passed"
    when: str = ""
    message: str = ""
    text: str = ""
    stderr: str = ""
    kind: str = ""
    place: str = ""
    causes: str = ""
    position: int = 0
    line: int | None = None
    root: str = "."
    count: int = 0

    def evidence(self) -> str:
        """Without the source that pytest quotes. What it printed counts only where a command failed."""
        marked = [
            line for line in self.text.splitlines() if line.startswith("E ") or self.outcome == "skipped"
        ]
        said = "\n".join([self.message, self.causes, *marked])
        return (
            "\n".join([said, *self.stderr.splitlines()[-3:]])
            if re.search("returncode|exit status", said)
            else said
        )


@dataclass
class PytestRun:
    """`root` is where the ids start, from where pytest did. `running` is the test in which it ended."""

    started: bool = False
    root: str = "."
    running: str = ""
    collected: int = 0
    # Beyond the `failures` of tests, pytest counts those that a plugin declares.
    counted_by_pytest: int = 0
    failures: Counter[str] = field(default_factory=Counter)
    results: dict[str, PytestEvent] = field(default_factory=dict)

    @property
    def not_run(self) -> int:
        return self.collected - sum(one.event == "test" for one in self.results.values())


def read_session(lines: Iterable[str]) -> PytestRun:
    session = PytestRun()
    for line in lines:
        # A crash may cut the last one off.
        if not line.endswith("\n"):
            break
        one = PytestEvent(**json.loads(line))
        if one.event == "start":
            session.started, session.root = True, one.root
        elif one.event == "collected":
            session.collected = one.count
        elif one.event == "finish":
            session.counted_by_pytest = one.count
        elif one.event == "running":
            session.running = one.name
        elif one.outcome in _WORST_FIRST:
            # A failure in teardown, or of a subtest, is an event of its own.
            session.failures.update([one.name] * (one.outcome == "failed"))
            both = [session.results.get(one.name, one), one]
            session.results[one.name] = min(both, key=lambda event: _WORST_FIRST.index(event.outcome))
    session.results = dict(sorted(session.results.items(), key=lambda pair: pair[1].position))
    return session


def observation_of(event: PytestEvent, failures: int, log: str, masked: Callable[[str], str]) -> Observation:
    """`event` is the first of a test's `failures`, of which it has more with subtests."""
    if event.outcome == "passed":
        return Observation("passed", log=log)
    if event.outcome == "skipped":
        return Observation(
            "skipped", shortened(masked(f"skipped: {event.text.removeprefix('Skipped: ')}")), log
        )
    lines = masked(event.text).splitlines()
    marked = [line[1:].strip() for line in lines if line.startswith("E ")]
    detail = "\n".join(lines)[-LONGEST_DETAIL:]
    if event.event == "module":
        reason = f"cannot be collected: {last_error(marked or lines)}"
        return Observation("failed", reason, log, hides=True, detail=detail)
    said = masked(event.message) or last_error(marked or lines) or "failed"
    reason = said if event.when == "call" else f'failed on {event.when} with "{said}"'
    cause = last_error(masked(event.evidence()).splitlines()) if "Error" in event.stderr else ""
    words = lasting_words(f"{said.splitlines()[0] if said.strip() else ''} {cause}")
    failure = Failure(f"{failures} {event.kind}", event.place, words)
    return Observation("failed", shortened(reason), log, failure=failure, detail=detail)


def lasting_words(message: str) -> str:
    return _VOLATILE.sub("", message)


def without_parameters(name: str) -> str:
    file, mark, test = name.partition("::")
    return file + mark + test.partition("[")[0]


def under_old_names(
    seen: Mapping[str, Observation], old: Mapping[str, Observation]
) -> dict[str, Observation]:
    """A test whose id holds a version or a random value is the one that was collected in its place."""

    def lasting(name: str) -> tuple[str, str]:
        file, _, test = name.partition("::")
        return file, _CHANGING_PART.sub("", test)

    vanished = defaultdict[tuple[str, str], list[str]](list)
    for name in reversed([name for name in old if name not in seen and "::" in name]):
        vanished[lasting(name)].append(name)
    renamed = {}
    for name, one in seen.items():
        if name not in old and (earlier := vanished.get(lasting(name))):
            renamed[earlier.pop()] = replace(one, address=None)
        else:
            renamed[name] = one
    return renamed


def from_here(name: str, root: str) -> str:
    """An id as it is typed in this folder. `root` is where pytest's own start."""
    file, mark, test = name.partition("::")
    return os.path.relpath(os.path.join(root, file)) + mark + test
