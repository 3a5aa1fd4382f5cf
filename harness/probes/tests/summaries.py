"""Reading how many tests passed from the last lines that unittest and pytest print."""

import re
from pathlib import Path

from harness.core.text import uncoloured

_UNITTEST_RAN = re.compile(r"Ran (\d+) tests? in [\d.]+s")
_UNITTEST_OK = re.compile(r"(?:OK|NO TESTS RAN)(?: \((.*)\))?")
_PYTEST = re.compile(r"=* ?(\d+ [\w, ]+|no tests ran) in [\d.]+s(?: \([\d:]+\))? ?=*")
_OF_PYTEST = re.compile(r"passed|skipped|xfailed|deselected|no tests ran")


def tests_passed(log: Path) -> int | None:
    """Return the number of tests that passed in all suites of a log, or None if it shows no suite."""
    passed: list[int] = []
    ran = None
    with log.open(encoding="utf-8", errors="replace") as lines:
        for line in (uncoloured(line).strip() for line in lines if len(line) < 300):
            if found := _UNITTEST_RAN.fullmatch(line):
                ran = int(found[1])
            elif ran is not None and (found := _UNITTEST_OK.fullmatch(line)):
                # A class or a module that is skipped as a whole counts as skipped, and not as run.
                others = sum(map(int, re.findall(r"\d+", found[1] or "")))
                passed.append(max(ran - others, 0))
                ran = None
            elif (found := _PYTEST.fullmatch(line)) and _OF_PYTEST.search(found[1]):
                passed.append(sum(map(int, re.findall(r"(\d+) passed", found[1]))))
    return sum(passed) if passed else None
