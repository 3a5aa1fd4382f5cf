"""A pytest plugin that writes a line of JSON for each event, so that a crash loses none of those before it.

It leaves the team's own reports, such as --junitxml, alone.
"""

from __future__ import annotations

import os
import re
import traceback
from json import dumps
from typing import Any, Generator

# The variable that names the file to write.
EVENTS = "REPRO_TEST_EVENTS"
# The variable with the id of the one test, class or file to run.
ONLY_TEST_VARIABLE = "REPRO_ONLY_TEST"
# A frame as pytest prints it, or as Python does in the text of an error.
_TRACEBACK_LINE = re.compile(r'(?m)^(?:(\S.*?\.py):(\d+): in |E +File "(.+)", line (\d+))')


def pytest_configure(config: Any) -> None:
    # The harness imports this module too, and need not have pytest.
    import pytest

    pytest.hookimpl(hookwrapper=True)(PytestRecorder.pytest_runtest_makereport)
    pytest.hookimpl(optionalhook=True)(PytestRecorder.pytest_xdist_node_collection_finished)
    config.pluginmanager.register(PytestRecorder(config), "repro-recorder")


class PytestRecorder:
    """The plugin's hooks."""

    def __init__(self, config: Any) -> None:
        # Under xdist the workers' reports all pass through the first process. A test's own pytest gets none.
        path = os.environ.pop(EVENTS, os.devnull)
        self._file = open(path, "w", buffering=1, encoding="utf-8")  # noqa: SIM115
        self._root = str(getattr(config, "rootpath", None) or config.rootdir)
        self._start_folder = os.getcwd()
        self._only = os.environ.get(ONLY_TEST_VARIABLE)
        # The position of each test in the order of collection.
        self._positions: dict[str, int] = {}
        self._write(event="start", root=os.path.relpath(self._root))

    def pytest_itemcollected(self, item: Any) -> None:
        self._positions[item.nodeid] = len(self._positions)

    def pytest_collection_modifyitems(self, items: list[Any]) -> None:
        """Keep only the tests that ONLY names.

        Named on pytest's command line, a test whose module fails to import would be a usage error.
        """
        if self._only:
            file, separator, rest = self._only.partition("::")
            only = os.path.relpath(file, self._root) + separator + rest
            items[:] = [item for item in items if f"{item.nodeid}[".startswith((f"{only}::", f"{only}["))]

    def pytest_collection_finish(self, session: Any) -> None:
        self._write(event="collected", count=len({item.nodeid for item in session.items}))

    def pytest_xdist_node_collection_finished(self, ids: list[str]) -> None:
        self._write(event="collected", count=len(set(ids)))

    def pytest_collectreport(self, report: Any) -> None:
        if not report.passed:
            text = text_of(report)
            place = self._last_own_place_in(text)
            self._write(event="module", name=report.nodeid, outcome=report.outcome, text=text, **place)

    def pytest_runtest_logstart(self, nodeid: str) -> None:
        self._write(event="running", name=nodeid)

    def pytest_runtest_logfinish(self) -> None:
        self._write(event="running", name="")

    def pytest_runtest_makereport(self, item: Any, call: Any) -> Generator[None, Any, None]:
        hook_result = yield
        report = hook_result.get_result()
        line_from_zero = item.location[1] or 0
        # xdist carries a report's attributes along.
        report.repro = {"position": self._positions.get(item.nodeid, 0), "line": line_from_zero + 1}
        if call.excinfo:
            report.repro.update(self._describe_failure(call.excinfo.value))

    def pytest_runtest_logreport(self, report: Any) -> None:
        if not decides_the_outcome(report):
            return
        details = {"message": ""}
        if report.failed:
            crash = getattr(report.longrepr, "reprcrash", None)
            details["message"] = getattr(crash, "message", "")[:2000]
        if not report.passed:
            details["text"] = text_of(report)
            details["stderr"] = report.capstderr[-1000:]
        details.update(getattr(report, "repro", {}))
        self._write(event="test", name=report.nodeid, outcome=report.outcome, when=report.when, **details)

    def pytest_sessionfinish(self, session: Any) -> None:
        self._write(event="finish", count=session.testsfailed)

    def _describe_failure(self, failure: BaseException) -> dict[str, object]:
        """Return its type, the last line of the team's that it passed, and what it and its causes say."""
        place: dict[str, object] = {}
        for frame in traceback.extract_tb(failure.__traceback__):
            if is_the_teams(frame.filename):
                place = self._place(frame.filename, frame.lineno)
        return {"kind": type(failure).__name__, "causes": describe_causes(failure), **place}

    def _last_own_place_in(self, text: str) -> dict[str, object]:
        """Return the team's last line in a traceback, which is all that is left of a failure to collect."""
        for pytest_file, pytest_line, python_file, python_line in reversed(_TRACEBACK_LINE.findall(text)):
            file = pytest_file or python_file
            if is_the_teams(os.path.abspath(file)):
                return self._place(file, int(pytest_line or python_line))
        return {}

    def _place(self, file: str, line: int | None) -> dict[str, object]:
        return {"raised_in": os.path.relpath(file, self._start_folder), "raised_at": line}

    def _write(self, **event: object) -> None:
        self._file.write(dumps(event) + "\n")


def decides_the_outcome(report: Any) -> bool:
    """Return whether this report of a test's setup, call or teardown says how the test went."""
    if report.failed:
        return True
    if hasattr(report, "context"):
        # It is of a subtest. One that is skipped does not make its test a skipped one.
        return False
    return bool(report.skipped or (report.passed and report.when == "call"))


def describe_causes(failure: BaseException) -> str:
    """Return what the failure and its first causes say, with the error output of a failed command."""
    texts: list[str] = []
    cause: BaseException | None = failure
    while cause is not None and len(texts) < 5:
        texts.append("".join(traceback.format_exception_only(type(cause), cause))[:2000])
        stderr = getattr(cause, "stderr", None)
        if stderr:
            texts.append(str(stderr)[-1000:])
        context = None if cause.__suppress_context__ else cause.__context__
        cause = cause.__cause__ or context
    return "\n".join(texts)


def is_the_teams(file: str) -> bool:
    """Return whether a traceback's file holds the team's own code."""
    standard_library = os.path.dirname(os.__file__)
    # AutoGraph runs copies of the team's functions, from files of its own.
    is_a_copy = os.path.basename(file).startswith("__autograph_")
    return (
        "-packages" not in file
        and not file.startswith((standard_library, "<"))
        and not is_a_copy
        and os.path.isfile(file)
    )


def text_of(report: Any) -> str:
    """Return why a test was skipped, or the end of its failure."""
    if hasattr(report, "wasxfail"):
        return f"expected to fail: {report.wasxfail}"
    if isinstance(report.longrepr, (tuple, list)):
        # A skip has its file, its line and its reason.
        return str(report.longrepr[2])
    return str(report.longrepr)[-6000:]
