"""A pytest plugin that writes a line of JSON for each event, so that a crash loses none of those before it.

It leaves the team's own reports, such as --junitxml, alone.
"""

from __future__ import annotations

import importlib
import os
import re
import sys
import traceback
from json import dumps, loads
from pathlib import Path
from typing import Any, Generator

# The variable that names the file to write.
EVENTS = "REPRO_TEST_EVENTS"
# The variable with the id of the one test, class or file to run.
ONLY_TEST_VARIABLE = "REPRO_ONLY_TEST"
# The job's input with the ids of the only tests to run, and the variable that says that it is there.
SELECTION_FILE = "selection.json"
SELECTION_VARIABLE = "REPRO_SELECTS_TESTS"
# If the code under test is to be watched, this variable has the way to the team's folder from pytest's.
WATCH_VARIABLE = "REPRO_WATCHES_FROM"
# The variable with the job's folder.
JOB_VARIABLE = "REPRO_TEST_JOB"
_WATCHING_PLUGIN = "_repro_guest.watch.suite"
_LONGEST_TEXT = 6000
_LONGEST_START = 20_000
# A frame as pytest prints it, or as Python does in the text of an error.
_TRACEBACK_LINE = re.compile(r'(?m)^(?:(\S.*?\.py):(\d+): in |E +File "(.+)", line (\d+))')


def pytest_load_initial_conftests(early_config: Any, args: list[str]) -> None:
    """Start the watcher before a conftest.py can import the team's code."""
    if WATCH_VARIABLE not in os.environ:
        return
    job_folder = Path(os.environ[JOB_VARIABLE])
    sys.path.append(str(job_folder / "in"))
    plugin = importlib.import_module(_WATCHING_PLUGIN)
    sys.path.remove(str(job_folder / "in"))
    plugin.start_watching(job_folder, os.path.realpath(os.environ[WATCH_VARIABLE]), early_config)
    if SELECTION_VARIABLE in os.environ and early_config.pluginmanager.hasplugin("xdist"):
        # A temporary path names its worker, and it is chance which worker gets a test.
        args.append("-n0")


def pytest_configure(config: Any) -> None:
    # The harness imports this module too, and need not have pytest.
    import pytest

    pytest.hookimpl(hookwrapper=True)(PytestRecorder.pytest_runtest_makereport)
    pytest.hookimpl(optionalhook=True)(PytestRecorder.pytest_xdist_node_collection_finished)
    config.pluginmanager.register(PytestRecorder(config), "repro-recorder")
    if SELECTION_VARIABLE in os.environ:
        pytest.hookimpl(trylast=True)(_Selection.pytest_collection_modifyitems)
        has_path_objects = int(pytest.__version__.partition(".")[0]) >= 7
        selection_class = _SelectionFromPytest7 if has_path_objects else _SelectionBeforePytest7
        config.pluginmanager.register(selection_class(config), "repro-selection")


class _Selection:
    """The hooks that keep a run to some tests. An id also stands for all that it holds, as a file's does."""

    def __init__(self, config: Any) -> None:
        self._root = str(getattr(config, "rootpath", None) or config.rootdir)
        self._ids = set(loads(Path(os.environ[JOB_VARIABLE], "in", SELECTION_FILE).read_bytes()))
        self._files = {test_id.partition("::")[0] for test_id in self._ids}

    def pytest_collection_modifyitems(self, items: list[Any]) -> None:
        items[:] = list(filter(self._is_wanted, items))

    def _is_wanted(self, item: Any) -> bool:
        without_parameters = item.nodeid[: -len(item.name)] + item.name.partition("[")[0]
        return not self._ids.isdisjoint([without_parameters, *(node.nodeid for node in item.listchain())])

    def _ignores(self, path: str) -> bool | None:
        """Return true for a file without a wanted test, which saves its imports. None leaves it to pytest."""
        is_a_module = path.endswith(".py") and os.path.basename(path) != "__init__.py"
        if is_a_module and os.path.relpath(path, self._root) not in self._files:
            return True
        return None


class _SelectionFromPytest7(_Selection):
    def pytest_ignore_collect(self, collection_path: Any) -> bool | None:
        return self._ignores(str(collection_path))


class _SelectionBeforePytest7(_Selection):
    def pytest_ignore_collect(self, path: Any) -> bool | None:
        return self._ignores(str(path))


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
            texts = {"text": text, "text_start": start_of_the_text(report)}
            self._write(event="module", name=report.nodeid, outcome=report.outcome, **texts, **place)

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
            details["text_start"] = start_of_the_text(report)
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
    return str(report.longrepr)[-_LONGEST_TEXT:]


def start_of_the_text(report: Any) -> str:
    """Return what `text_of` cuts off a long failure, which is where the team's own frames are."""
    if not report.failed:
        return ""
    start = str(report.longrepr)[:-_LONGEST_TEXT]
    if len(start) <= 2 * _LONGEST_START:
        return start
    # Only whole lines are kept, since half of a secret would not be masked.
    first_lines = start[:_LONGEST_START].rpartition("\n")[0]
    last_lines = start[-_LONGEST_START:].partition("\n")[2]
    return f"{first_lines}\n{last_lines}"
