"""Counts the tests that pass under unittest or pytest, since both exit 0 where every test is skipped.

It is a plugin of pytest. For unittest, the view's start-up file calls `start`.
PYTEST_DONT_REWRITE, since it is imported before pytest starts.
"""

from __future__ import annotations

import os
import sys
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from types import ModuleType
from typing import Any

# The name under which a view installs this file.
MODULE = "_repro_tests_passed"
# A file in the environment's folder. It exists once a suite has started, and has a byte for each pass.
COUNT_FILE = "tests-passed"


def start() -> None:
    """Have unittest count its passes, should it be imported."""
    sys.meta_path.insert(0, _UnittestFinder())


def pytest_sessionstart() -> None:
    _add_passes(0)


def pytest_runtest_logreport(report: Any) -> None:
    if report.when == "call" and report.passed and "PYTEST_XDIST_WORKER" not in os.environ:
        _add_passes(1)


def _add_passes(count: int) -> None:
    descriptor = os.open(os.path.join(sys.prefix, COUNT_FILE), os.O_WRONLY | os.O_CREAT | os.O_APPEND, 0o644)
    os.write(descriptor, b"." * count)
    os.close(descriptor)


class _UnittestFinder:
    """Waits for unittest to be imported, which would slow every Python's start if it were done ahead."""

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> ModuleSpec | None:
        if name != "unittest.result":
            return None
        spec = PathFinder.find_spec(name, path)
        if spec and spec.origin:
            spec.loader = _CountingLoader(name, spec.origin)
        return spec


class _CountingLoader(SourceFileLoader):
    def exec_module(self, module: ModuleType) -> None:
        super().exec_module(module)
        # Both are empty in this class, and every runner's own class calls them.
        module.TestResult.startTestRun = lambda result: _add_passes(0)
        module.TestResult.addSuccess = lambda result, test: _add_passes(1)
