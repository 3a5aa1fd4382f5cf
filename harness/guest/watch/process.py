"""What is watched in every Python process of a program: the first, and each that it starts."""

from __future__ import annotations

import atexit
import builtins
import json
import os
import sys
import sysconfig
from collections import defaultdict
from pathlib import Path
from typing import Any

from .blocks import Blocks
from .callers import OwnCode
from .events import LIVE, ORDER, WATCH, Events
from .gauges import Gauges
from .outputs import Outputs
from .summaries import Summariser
from .texts import Masks
from .writes import Writes

START_UP_FILE = "~_repro_watch.pth"


class Process:
    """`root` is the job's folder, and `start` the folder in which the program began."""

    def __init__(self, root: Path, start: str, is_main: bool) -> None:
        self.order: dict[str, Any] = json.loads((root / "in" / ORDER).read_bytes())
        self.events = Events(root / "out")
        self._root = root
        self._start = start
        self._is_main = is_main
        roots = [os.path.realpath(os.path.join(start, folder)) for folder in self.order["roots"]]
        self.own = OwnCode(roots, start)
        blocks = Blocks(self.order["rtol"], self.order["atol"], root / "out")
        self.summariser = Summariser(Masks(_own_texts(root, start)), blocks)
        self.outputs = Outputs(self.own, self.events, self.summariser, is_main)
        self.writes = Writes(self.own, self.events, root / "out", roots)
        steady = self.order["steady"]
        self.gauges = Gauges(self.own, self.events, **steady) if steady else None

    def listen(self) -> None:
        # Registered before multiprocessing is imported, so that it runs after that has joined its workers.
        atexit.register(self._finish)
        from .workers import Workers

        self.workers = Workers(self.own, self.events, self._root / "out", self.outputs.flush)
        self.workers.listen()
        self.outputs.listen(self._root / "out")
        self.writes.listen()
        os.register_at_fork(after_in_child=self._forked)
        if self.gauges:
            self.gauges.install()

    def prepare_other_processes(self) -> None:
        """Have each Python that is started from now on call `join`."""
        inputs = str(self._root / "in")
        line = (
            f"import sys; sys.path.append({inputs!a}); import {__name__} as process; sys.path.pop(); "
            f"process.join({str(self._root)!a}, {self._start!a})\n"
        )
        Path(sysconfig.get_path("purelib"), START_UP_FILE).write_bytes(line.encode())

    def _forked(self) -> None:
        self.outputs.forget_batches()
        self.events.write("process")

    def _finish(self) -> None:
        self.outputs.flush()
        self.workers.finish()
        self.writes.keep_passing_files()


def join(root: str, start: str) -> None:
    """Watch a Python that the program started. Its code is not rewritten, unless it is sent a function."""
    if hasattr(builtins, WATCH):
        # Python reads a virtual environment's start-up files twice.
        return
    vars(builtins).update({WATCH: _NoRecorder(), LIVE: defaultdict(bool)})
    process = Process(Path(root), start, is_main=False)
    process.listen()
    process.events.write("process")
    show = sys.excepthook

    def crashed(kind: Any, failure: BaseException, frames: Any) -> None:
        process.workers.crashed(failure, "python -c" if sys.argv[0] == "-c" else None)
        show(kind, failure, frames)

    sys.excepthook = crashed


class _NoRecorder:
    def shown(self, number: int, position: int, value: object) -> object:
        return value

    def printed(self, number: int, result: object) -> object:
        return result

    def function_ends(self, numbers: object) -> None:
        pass


def _own_texts(root: Path, start: str) -> dict[str, str]:
    """Return the texts that are this run's or this side's own, each with what stands in for it."""
    packages = sysconfig.get_path("purelib")
    real_packages = {os.path.dirname(os.path.realpath(entry)) for entry in Path(packages).glob("*.dist-info")}
    folders = [str(root), sys.prefix, packages, os.path.dirname(os.__file__), *real_packages]
    return {**dict.fromkeys([*folders, sys.version], "…"), start: "."}
