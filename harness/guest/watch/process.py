"""Sets up what is watched in every Python process of a program: the first, and each that it starts."""

from __future__ import annotations

import atexit
import builtins
import json
import os
import sys
import sysconfig
import threading
from collections import defaultdict
from pathlib import Path
from typing import Any

from .blocks import BlockSummariser
from .callers import OwnCode
from .events import EVENTS_FILE, LIVE, ORDER_FILE, WATCH, EventWriter, Place
from .outputs import Outputs
from .step_events import STEPPER
from .summaries import Summariser
from .texts import Masks
from .writes import Writes

START_UP_FILE = "~_repro_watch.pth"
# A run's processes get ids that are this much higher for each shift of its seeds.
PROCESS_IDS_PER_SHIFT = 50


class Process:
    """The listeners of one process. `start_folder` is the folder in which the program began."""

    def __init__(
        self, job_folder: Path, start_folder: str, *, is_main: bool, events_file: str = EVENTS_FILE
    ) -> None:
        self._job_folder = job_folder
        self._output_folder = job_folder / "out"
        self._start_folder = start_folder
        self.order: dict[str, Any] = json.loads((job_folder / "in" / ORDER_FILE).read_bytes())
        # A gate's job has a view of its own. Any other job must not write into its environment.
        self.may_write_to_environment = not self.order.get("environment_is_shared")
        self.events = EventWriter(self._output_folder / events_file)

        roots = [os.path.realpath(os.path.join(start_folder, folder)) for folder in self.order["roots"]]
        self.own_code = OwnCode(roots, start_folder)
        blocks = BlockSummariser(self.order["rtol"], self.order["atol"], self._output_folder)
        self.summariser = Summariser(Masks(_texts_to_mask(job_folder, start_folder)), blocks)
        self.outputs = Outputs(self.own_code, self.events, self.summariser, is_main=is_main)
        self.writes = Writes(self.own_code, self.events, self._output_folder, roots)
        self.gauges = None
        # Most runs need neither of these two, and each would pay for importing them.
        if self.order["steady"]:
            from .gauges import Gauges

            self.gauges = Gauges(self.own_code, self.events, **self.order["steady"])
        self.stepper = None
        if self.order.get("stepping"):
            from .stepping import IdleStepper, Stepper

            if is_main:
                self.stepper = Stepper(job_folder, self.order["stepping"], self.own_code)
            vars(builtins)[STEPPER] = self.stepper or IdleStepper()

    def listen(self) -> None:
        """Start listening to workers, prints, logs and written files."""
        # Registered before multiprocessing is imported, so that it runs after that has joined its workers.
        atexit.register(self._finish)
        from .workers import Workers

        self.workers = Workers(self.own_code, self.events, self._output_folder, self.outputs.batches.flush)
        self.workers.listen()
        self.outputs.listen(self._output_folder)
        self.writes.listen()
        os.register_at_fork(after_in_child=self._after_fork)
        if self.gauges:
            self.gauges.install()

    def prepare_other_processes(self) -> None:
        """Have each Python that is started from now on call `watch_child`."""
        input_folder = str(self._job_folder / "in")
        line = (
            f"import sys; sys.path.append({input_folder!a}); import {__name__} as process; sys.path.pop(); "
            f"process.watch_child({str(self._job_folder)!a}, {self._start_folder!a})\n"
        )
        Path(sysconfig.get_path("purelib"), START_UP_FILE).write_bytes(line.encode())

    def _after_fork(self) -> None:
        self.events.write("process")

    def _finish(self) -> None:
        self.outputs.batches.finish()
        self.workers.finish()
        self.writes.copy_out_temporary_files()


def use_up_process_ids(shift: int) -> None:
    """Have the next processes get other ids. In isolation they would get the same ones in every run."""
    for _ in range(PROCESS_IDS_PER_SHIFT * shift):
        thread = threading.Thread()
        thread.start()
        thread.join()


def watch_child(job_folder: str, start_folder: str) -> None:
    """Watch a Python that the program started. Its code is not rewritten, unless it is sent a function."""
    if hasattr(builtins, WATCH):
        # Python reads a virtual environment's start-up files twice.
        return
    vars(builtins).update({WATCH: _IdleRecorder(), LIVE: defaultdict(bool)})
    process = Process(Path(job_folder), start_folder, is_main=False)
    process.listen()
    process.events.write("process")
    real_excepthook = sys.excepthook

    def excepthook(failure_class: Any, failure: BaseException, frames: Any) -> None:
        started_at = Place("python -c") if sys.argv[0] == "-c" else None
        process.workers.report_crash(failure, started_at)
        real_excepthook(failure_class, failure, frames)

    sys.excepthook = excepthook


class _IdleRecorder:
    """The recorder of a child, in which no site is live. It has the methods that are called all the same."""

    def function_for_print(self, site_number: int, function: object) -> object:
        return function

    def note_printed_value(self, site_number: int, position: int, value: object) -> object:
        return value

    def record_print(self, site_number: int, result: object) -> object:
        return result

    def record_function_end(self, site_numbers: object) -> None:
        pass


def _texts_to_mask(job_folder: Path, start_folder: str) -> dict[str, str]:
    """Return the texts that are this run's or this side's own, each with what stands in for it."""
    packages = sysconfig.get_path("purelib")
    # In a view, the packages are links to another folder.
    real_packages = {os.path.dirname(os.path.realpath(entry)) for entry in Path(packages).glob("*.dist-info")}
    folders = [str(job_folder), sys.prefix, packages, os.path.dirname(os.__file__), *real_packages]
    stand_ins = dict.fromkeys([*folders, sys.version], "…")
    stand_ins[start_folder] = "."
    return stand_ins
