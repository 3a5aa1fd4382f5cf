"""A pytest plugin that writes a line of JSON for each event, so that a crash loses none of those before it.

It leaves the team's own reports, such as --junitxml, alone.
"""

from __future__ import annotations

import os
import re
import traceback
from json import dumps
from typing import Any, Generator

# Variables: the file to write, and the id of the one test, class or file to run.
EVENTS, ONLY = "REPRO_TEST_EVENTS", "REPRO_ONLY_TEST"


def pytest_configure(config: Any) -> None:
    import pytest

    pytest.hookimpl(hookwrapper=True)(PytestRecorder.pytest_runtest_makereport)
    pytest.hookimpl(optionalhook=True)(PytestRecorder.pytest_xdist_node_collection_finished)
    config.pluginmanager.register(PytestRecorder(config), "repro-recorder")


class PytestRecorder:
    def __init__(self, config: Any) -> None:
        # Under xdist the workers' reports all pass through the first process. A test's own pytest gets none.
        path = os.environ.pop(EVENTS, os.devnull)
        self._file = open(path, "w", buffering=1, encoding="utf-8")  # noqa: SIM115
        self._root, self._start = str(getattr(config, "rootpath", None) or config.rootdir), os.getcwd()
        self._only, self._positions = os.environ.get(ONLY), {}  # type: Any, dict[str, int]
        self._write(event="start", root=os.path.relpath(self._root))

    def pytest_itemcollected(self, item: Any) -> None:
        self._positions[item.nodeid] = len(self._positions)

    def pytest_collection_modifyitems(self, items: list[Any]) -> None:
        """Named on pytest's command line, a test whose module fails to import would be a usage error."""
        if self._only:
            file, mark, rest = self._only.partition("::")
            only = os.path.relpath(file, self._root) + mark + rest
            items[:] = [item for item in items if f"{item.nodeid}[".startswith((f"{only}::", f"{only}["))]

    def pytest_collection_finish(self, session: Any) -> None:
        self._write(event="collected", count=len({item.nodeid for item in session.items}))

    def pytest_xdist_node_collection_finished(self, ids: list[str]) -> None:
        self._write(event="collected", count=len(set(ids)))

    def pytest_collectreport(self, report: Any) -> None:
        if not report.passed:
            self._write(
                event="module",
                name=report.nodeid,
                outcome=report.outcome,
                text=text_of(report),
                place=self._place_in(text_of(report)),
            )

    def pytest_runtest_logstart(self, nodeid: str) -> None:
        self._write(event="running", name=nodeid)

    def pytest_runtest_logfinish(self) -> None:
        self._write(event="running", name="")

    def pytest_runtest_makereport(self, item: Any, call: Any) -> Generator[None, Any, None]:
        made = yield
        report = made.get_result()
        # xdist carries a report's attributes along.
        report.repro = {"position": self._positions.get(item.nodeid, 0), "line": (item.location[1] or 0) + 1}
        if call.excinfo:
            report.repro.update(self._about(call.excinfo.value))

    def pytest_runtest_logreport(self, report: Any) -> None:
        # A skipped subtest does not make its test a skipped one.
        part = hasattr(report, "context")
        if report.failed or (not part and (report.skipped or (report.passed and report.when == "call"))):
            told = {} if report.passed else {"text": text_of(report), "stderr": report.capstderr[-1000:]}
            crash = (
                getattr(getattr(report.longrepr, "reprcrash", None), "message", "") if report.failed else ""
            )
            about = getattr(report, "repro", {})
            self._write(
                event="test",
                name=report.nodeid,
                outcome=report.outcome,
                when=report.when,
                message=crash[:2000],
                **told,
                **about,
            )

    def pytest_sessionfinish(self, session: Any) -> None:
        self._write(event="finish", count=session.testsfailed)

    def _about(self, failure: BaseException) -> dict[str, str]:
        """Its type, the last line of the team's that it passed, and what it and its causes say."""
        frames = traceback.extract_tb(failure.__traceback__)
        own = [one for one in frames if is_the_teams(one.filename)]
        causes, cause = [], failure  # type: list[str], BaseException | None
        while cause is not None and len(causes) < 5:
            causes.append("".join(traceback.format_exception_only(type(cause), cause))[:2000])
            causes += [str(cause.stderr)[-1000:]] if getattr(cause, "stderr", None) else []  # type: ignore[attr-defined]
            cause = cause.__cause__ or (None if cause.__suppress_context__ else cause.__context__)
        place = f"{os.path.relpath(own[-1].filename, self._start)}:{own[-1].lineno}" if own else ""
        return {"kind": type(failure).__name__, "place": place, "causes": "\n".join(causes)}

    def _place_in(self, text: str) -> str:
        """The last line of the team's in a traceback, which is all that is left of a failure to collect."""
        found = re.findall(r'(?m)^(?:(\S.*?\.py):(\d+): in |E +File "(.+)", line (\d+))', text)
        places = [(file or other, line or number) for file, line, other, number in found]
        own = [(file, line) for file, line in places if is_the_teams(os.path.abspath(file))]
        return f"{os.path.relpath(own[-1][0], self._start)}:{own[-1][1]}" if own else ""

    def _write(self, **event: object) -> None:
        self._file.write(dumps(event) + "\n")


def is_the_teams(file: str) -> bool:
    """AutoGraph runs copies of the team's functions, from files of its own."""
    library, is_a_copy = os.path.dirname(os.__file__), os.path.basename(file).startswith("__autograph_")
    return (
        "-packages" not in file
        and not file.startswith((library, "<"))
        and not is_a_copy
        and os.path.isfile(file)
    )


def text_of(report: Any) -> str:
    """Why it was skipped, or the end of its failure."""
    if hasattr(report, "wasxfail"):
        return f"expected to fail: {report.wasxfail}"
    if isinstance(report.longrepr, (tuple, list)):
        return str(report.longrepr[2])
    return str(report.longrepr)[-6000:]
