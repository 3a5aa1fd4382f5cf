"""Runs a program as Python would, and watches it."""

from __future__ import annotations

import builtins
import importlib.util
import os
import sys
import traceback
from importlib.machinery import ModuleSpec, SourceFileLoader
from pathlib import Path
from types import ModuleType
from typing import Sequence

from .. import lines_run
from .events import LIVE, WATCH
from .loading import CompiledFile, Watcher
from .process import Process, use_up_process_ids


def main(job_folder: Path) -> None:
    """Run the program that the job's order names."""
    lines_run.stop_tracing_statements()
    _WatchedProgram(job_folder).run()


class _WatchedProgram:
    def __init__(self, job_folder: Path) -> None:
        self._job_folder = job_folder
        self._process = Process(job_folder, os.path.realpath("."), is_main=True)
        self._order = self._process.order
        self._events = self._process.events
        self._watcher = Watcher(self._process)
        self._module = ModuleType("__main__")
        self._namespace = vars(self._module)
        # The module that the program replaces is still running, so it has to stay alive.
        self._starting_module = sys.modules["__main__"]

    def run(self) -> None:
        if self._order["cells"]:
            # It has to be imported before the team's folder is on the path.
            from .notebook import NotebookRun
        self._prepare()
        end_sites: Sequence[int] = ()
        # A child that the program forks comes back through this function too.
        first_pid = os.getpid()
        try:
            if self._order["cells"]:
                notebook = NotebookRun(self._watcher, self._order, self._namespace, self._handle_failure)
                end_sites = notebook.run(self._job_folder / "tmp")
            else:
                code, end_sites = self._load_script()
                exec(code, self._namespace)
        except SystemExit as exit_request:
            if exit_request.code not in (None, 0) and os.getpid() == first_pid:
                self._report_failure(exit_request, None)
            raise
        except BaseException as failure:
            end_sites = ()
            self._handle_failure(failure, None)
            sys.exit(1)
        finally:
            if os.getpid() == first_pid:
                self._watcher.recorder.record_final_values(end_sites, self._namespace)
                self._watcher.recorder.library_calls.finish()

    def _prepare(self) -> None:
        """Make this process look as if Python had been started on the program, and start listening."""
        arguments = self._order["arguments"]
        possible_file_names = [os.path.basename(argument).rpartition("=")[2] for argument in arguments]
        self._events.write("start", job=os.path.realpath(self._job_folder))
        self._events.write("code", sites={}, names=possible_file_names)
        if self._process.may_write_to_environment:
            self._process.prepare_other_processes()
        use_up_process_ids(self._order["shift"])

        recorder = self._watcher.recorder
        vars(builtins).update({WATCH: recorder, LIVE: recorder.live})
        self._namespace["__builtins__"] = builtins
        if sys.version_info[:2] < (3, 14):
            self._namespace["__annotations__"] = {}
        sys.modules["__main__"] = self._module
        sys.meta_path.insert(0, self._watcher)
        sys.argv = [self._order["path"], *arguments]

        self._process.listen()
        recorder.listen_to_warnings()

    def _load_script(self) -> CompiledFile:
        """Compile the program, and set what `python FILE` or `python -m MODULE` would set."""
        path = self._order["path"]
        spec = None
        if self._order["is_module"]:
            sys.path.insert(0, os.getcwd())
            spec = _find_main_module(path)
            path = str(spec.origin)
            self._namespace["__package__"] = spec.parent
            sys.argv[0] = path
        else:
            sys.path.insert(0, os.path.dirname(os.path.realpath(path)))

        path = os.path.abspath(path)
        self._namespace.update(__file__=path, __spec__=spec, __loader__=SourceFileLoader("__main__", path))
        if sys.version_info[:2] < (3, 15):
            self._namespace["__cached__"] = None
        if spec and not self._watcher.own_code.is_own(path):
            return CompiledFile(spec.loader.get_code(spec.name))  # type: ignore[union-attr]
        return self._watcher.compile_file(path, is_program=True)

    def _handle_failure(self, failure: BaseException, cell: int | None) -> None:
        """Report an uncaught exception, and print its traceback without the watcher's own frames."""
        self._report_failure(failure, cell)
        watcher_folder = str(self._job_folder / "in")
        frames = failure.__traceback__
        while frames and frames.tb_frame.f_code.co_filename.startswith(watcher_folder):
            frames = frames.tb_next
        sys.excepthook(type(failure), failure.with_traceback(frames), frames)

    def _report_failure(self, failure: BaseException, cell: int | None) -> None:
        """Report the failure with the team's lines that led to it, the innermost first."""
        # That module imports multiprocessing, which has to wait until the process is listened to.
        from .workers import describe_failure

        lines = [(frame.f_code.co_filename, line) for frame, line in traceback.walk_tb(failure.__traceback__)]
        if isinstance(failure, SyntaxError):
            lines.append((failure.filename or "", failure.lineno or 1))
        sites = [self._watcher.own_code.site_at(filename, line) for filename, line in reversed(lines)]
        places = list(dict.fromkeys(site.place for site in sites if site))
        self._events.write("failure", cell=cell, message=describe_failure(failure), places=places)


def _find_main_module(name: str) -> ModuleSpec:
    """Find the module that `python -m` runs for this name."""
    spec = importlib.util.find_spec(name)
    if spec and spec.submodule_search_locations is not None:
        spec = importlib.util.find_spec(f"{name}.__main__")
    if not spec or not spec.origin:
        raise ModuleNotFoundError(f"No module named {name!r}")
    return spec
