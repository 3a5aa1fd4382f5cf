"""Does what its order says: runs a program as Python would, or summarises the files that one wrote."""

from __future__ import annotations

import atexit
import builtins
import importlib.util
import json
import os
import shutil
import sys
import sysconfig
import traceback
from importlib.machinery import SourceFileLoader
from pathlib import Path
from types import ModuleType
from typing import Any

from .. import lines_run
from . import elsewhere
from .events import LIVE, ORDER, WATCH, Events
from .files import content_of
from .loading import Watcher, summariser_for
from .notebook import run_notebook


def main(root: Path) -> None:
    order, events = json.loads((root / "in" / ORDER).read_text()), Events(root / "out")
    lines_run.stop_tracing()
    if "files" in order:
        _summarise_files(order, root, events)
    else:
        _Program(order, root, events).run()


def _summarise_files(order: dict[str, Any], root: Path, events: Events) -> None:
    summariser = summariser_for(order, root)
    summariser.volatile_keys.update(order["volatile_keys"])
    for name in order["files"]:
        try:
            events.write(
                "file",
                name=summariser.masks.masked_name(name),
                leaves=summariser.summary(content_of(Path(name))),
            )
        except Exception:
            traceback.print_exc()
            events.write("skipped", what=f"{name}, which cannot be read as its suffix says")


class _Program:
    def __init__(self, order: dict[str, Any], root: Path, events: Events) -> None:
        self._order, self._root, self._events = order, root, events
        self._watcher, self._module = Watcher(order, root, events), ModuleType("__main__")

    def run(self) -> None:
        order, recorder, names = self._order, self._watcher.recorder, vars(self._module)
        self._prepare_other_processes()
        vars(builtins).update({WATCH: recorder, LIVE: recorder.live})
        names.update(__builtins__=builtins, __annotations__={})
        # The module that is replaced is still running.
        self._starter, sys.modules["__main__"] = sys.modules["__main__"], self._module
        sys.meta_path.insert(0, self._watcher)
        sys.argv = [order["path"], *order["arguments"]]
        recorder.listen()
        if order["shift"]:
            recorder.note_who_writes()
        atexit.register(recorder.flush)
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
        names.update(__file__=path, __cached__=None, __spec__=spec, __loader__=loader)
        if spec and not self._watcher.is_own(path):
            return spec.loader.get_code(spec.name), []  # type: ignore[union-attr]
        return self._watcher.file(path, is_program=True)

    def _prepare_other_processes(self) -> None:
        packages, name = Path(sysconfig.get_path("purelib")), "_repro_elsewhere"
        shutil.copyfile(elsewhere.__file__, packages / f"{name}.py")
        (packages / f"~{name}.pth").write_text(f"import {name}; {name}.stand_in({WATCH!r}, {LIVE!r})\n")
        os.register_at_fork(after_in_child=elsewhere.note_a_process)

    def _failed(self, failure: BaseException, cell: int | None) -> None:
        self._tell(failure, cell)
        frames = failure.__traceback__
        while frames and frames.tb_frame.f_code.co_filename.startswith(str(self._root / "in")):
            frames = frames.tb_next
        sys.excepthook(type(failure), failure.with_traceback(frames), frames)

    def _tell(self, failure: BaseException, cell: int | None) -> None:
        """With the team's lines that led to it, the innermost first."""
        frames = [(one.f_code.co_filename, line) for one, line in traceback.walk_tb(failure.__traceback__)]
        if isinstance(failure, SyntaxError):
            frames.append((failure.filename or "", failure.lineno or 1))
        sites = filter(None, (self._watcher.site_at(*one) for one in reversed(frames)))
        said = "".join(traceback.format_exception_only(type(failure), failure)[-1:])
        self._events.write(
            "failure",
            cell=cell,
            said=said[:4000],
            places=list(dict.fromkeys(one.place for one in sites)),
        )
