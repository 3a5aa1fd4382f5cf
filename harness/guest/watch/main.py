"""Runs a program as Python would, and watches it."""

from __future__ import annotations

import builtins
import importlib.util
import os
import sys
import traceback
from importlib.machinery import SourceFileLoader
from pathlib import Path
from types import ModuleType
from typing import Any

from .. import lines_run
from .events import LIVE, WATCH
from .gauges import use_up_process_ids
from .loading import Watcher
from .notebook import run_notebook
from .process import Process

# A run's processes get ids that are this much higher for each shift of its seeds.
PROCESS_IDS_A_SHIFT = 50


def main(root: Path) -> None:
    lines_run.leave_statements_to_others()
    _Program(root).run()


class _Program:
    def __init__(self, root: Path) -> None:
        self._root, self._process = root, Process(root, os.path.realpath("."), is_main=True)
        self._order, self._events = self._process.order, self._process.events
        self._watcher, self._module = Watcher(self._process), ModuleType("__main__")

    def run(self) -> None:
        order, recorder, names = self._order, self._watcher.recorder, vars(self._module)
        self._events.write("start", job=os.path.realpath(self._root))
        self._events.write(
            "code", sites={}, names=[os.path.basename(word).rpartition("=")[2] for word in order["arguments"]]
        )
        self._process.prepare_other_processes()
        use_up_process_ids(PROCESS_IDS_A_SHIFT * order["shift"])
        vars(builtins).update({WATCH: recorder, LIVE: recorder.live})
        names.update(__builtins__=builtins)
        if sys.version_info[:2] < (3, 14):
            names.update(__annotations__={})
        # The module that is replaced is still running.
        self._starter, sys.modules["__main__"] = sys.modules["__main__"], self._module
        sys.meta_path.insert(0, self._watcher)
        sys.argv = [order["path"], *order["arguments"]]
        self._process.listen()
        recorder.listen_to_warnings()
        ends: list[int] = []
        process = os.getpid()
        try:
            if order["cells"]:
                ends = run_notebook(self._watcher, order, names, self._root / "tmp", self._failed)
            else:
                code, ends = self._code(names)
                exec(code, names)
        except SystemExit as request:
            if request.code not in (None, 0) and os.getpid() == process:
                self._tell(request, None)
            raise
        except BaseException as failure:
            ends = []
            self._failed(failure, None)
            sys.exit(1)
        finally:
            if os.getpid() == process:
                recorder.left(ends, names)
                recorder.handing.finish()

    def _code(self, names: dict[str, Any]) -> tuple[Any, list[int]]:
        path, spec = self._order["path"], None
        if self._order["is_module"]:
            sys.path.insert(0, os.getcwd())
            spec = importlib.util.find_spec(path)
            if spec and spec.submodule_search_locations is not None:
                spec = importlib.util.find_spec(f"{path}.__main__")
            if not spec or not spec.origin:
                raise ModuleNotFoundError(f"No module named {path!r}")
            names["__package__"] = spec.parent
            sys.argv[0] = path = spec.origin
        else:
            sys.path.insert(0, os.path.dirname(os.path.realpath(path)))
        path = os.path.abspath(path)
        loader = SourceFileLoader("__main__", path)
        names.update(__file__=path, __spec__=spec, __loader__=loader)
        if sys.version_info[:2] < (3, 15):
            names.update(__cached__=None)
        if spec and not self._watcher.own.is_own(path):
            return spec.loader.get_code(spec.name), []  # type: ignore[union-attr]
        return self._watcher.file(path, is_program=True)

    def _failed(self, failure: BaseException, cell: int | None) -> None:
        self._tell(failure, cell)
        frames = failure.__traceback__
        while frames and frames.tb_frame.f_code.co_filename.startswith(str(self._root / "in")):
            frames = frames.tb_next
        sys.excepthook(type(failure), failure.with_traceback(frames), frames)

    def _tell(self, failure: BaseException, cell: int | None) -> None:
        """With the team's lines that led to it, the innermost first."""
        # That module imports multiprocessing, which has to wait until the process is listened to.
        from .workers import last_line

        frames = [(one.f_code.co_filename, line) for one, line in traceback.walk_tb(failure.__traceback__)]
        if isinstance(failure, SyntaxError):
            frames.append((failure.filename or "", failure.lineno or 1))
        sites = filter(None, (self._watcher.own.site_at(*one) for one in reversed(frames)))
        self._events.write(
            "failure",
            cell=cell,
            said=last_line(failure),
            places=list(dict.fromkeys(one.place for one in sites)),
        )
