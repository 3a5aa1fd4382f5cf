"""Runs programs under the real watcher in a bare Python, and judges them in this process.

A program has three more builtins. `NEW` says whether this is the new side, and `RUN` counts a side's runs
from 0. `n` is 100 on the old side, and -7 on the new one.
"""

import json
import os
import subprocess
import sys
import tempfile
import textwrap
import time
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path, PurePath

from harness import guest
from harness.comparison.going_on.stepping import read_steps
from harness.comparison.prepared_side import Finished
from harness.comparison.values.event_reading import read_recording
from harness.comparison.values.tolerance import Tolerance, VersionChange
from harness.comparison.values.written_files import collect_files
from harness.core.evidence import Ending
from harness.core.location import Location
from harness.guest.view_setup import remove_path
from harness.guest.watch.events import ORDER_FILE
from harness.guest.watch.process import START_UP_FILE
from harness.guest.watch_start import GUEST_PACKAGE_NAME
from harness.probes.scripts.judging import judge_program
from harness.probes.scripts.program import read_program
from harness.probes.scripts.running import ProgramRun
from harness.probes.scripts.sides import ProgramSides
from harness.sides.source_tree import SourceTree
from harness.system.secrecy import Secret, Secrets
from harness.system.view import View

# Its store has no files. A judged program gets one of its own.
TOLERANCE = Tolerance(
    rtol=1e-4,
    atol=1e-5,
    store=Path(os.devnull),
    version_changes=[VersionChange("tensorflow", "2.15.1", "2.17.0"), VersionChange("lib", "1.0", "2.0")],
)
EPOCH = time.time()
# A library for the programs. `save` writes in a form that changes with the side.
LIBRARY = """
import logging, time
class Figure:
    def __init__(self, data): self._data = data
    def __repr__(self): return "<Figure 2>" if NEW else "<Old figure>"
    def save(self, path): save(self._data, path)
class Status:
    def __repr__(self): return "FAILED" if NEW else "OK"
def draw(data): return Figure(data)
def send(*values): pass
def save(data, path):
    with open(path, "wb") as file: file.write(b"\\0%d %r" % (NEW, data))
def export(path="export.bin"): save(None, path)
def render(rows, path):
    with open(path, "w") as file:
        file.write(f"<script>draw({NEW})</script><p>total {len(rows) if NEW else sum(rows)}</p>")
def chatter():
    print("epoch", NEW); logging.getLogger("lib").warning("level %s", NEW)
def timed():
    start = time.time(); time.sleep(0.01 + NEW * 0.12)
    return {"took": time.time() - start, "about": round(time.time() - start, 1)}
def repeat(function):
    for _ in range(3 - NEW): function()
def crash():
    if NEW: raise RuntimeError("broken")
"""


def bare_python(folder):
    """Make an environment with only LIBRARY and the three builtins, and return its Python."""
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", folder], check=True)
    (packages,) = folder.glob("lib/*/site-packages")
    builtins = [
        "NEW=os.environ['SIDE'] == 'new'",
        "RUN=int(os.environ['RUN'])",
        "n=-7 if os.environ['SIDE'] == 'new' else 100",
    ]
    (packages / "side.pth").write_text(f"import builtins, os; vars(builtins).update({', '.join(builtins)})\n")
    (packages / "lib.py").write_text(LIBRARY)
    return folder / "bin/python"


def notebook(*sources, tags=None):
    """Return a notebook with these code cells. `tags` has the tags of cells by their numbers, from 1."""
    tags = tags or {}
    cells = [
        {"cell_type": "code", "metadata": {"tags": tags.get(number, [])}, "source": textwrap.dedent(source)}
        for number, source in enumerate(sources, 1)
    ]
    return json.dumps({"cells": cells, "metadata": {}, "nbformat": 4, "nbformat_minor": 4})


@dataclass
class BareSide:
    """One side of a comparison, which runs the program in `folder` with no isolation."""

    python: Path
    folder: Path
    name: str
    # The program as a user would type it after --script.
    command: str
    timeout: float
    store: Path
    # The runs that were made, by their modes.
    runs: dict = field(default_factory=dict)
    # The standard output of each run that ended in time.
    printed: list = field(default_factory=list)

    def run(self, mode):
        if mode not in self.runs:
            with tempfile.TemporaryDirectory() as job_folder:
                self.runs[mode] = self._run(Path(job_folder), mode)
        return self.runs[mode]

    def _run(self, job_folder, mode):
        self._write_inputs(job_folder, mode)
        paths_before = set(self.folder.rglob("*"))
        ending = self._execute(job_folder, mode)
        for start_up_file in self.python.parent.parent.glob(f"lib/*/site-packages/{START_UP_FILE}"):
            start_up_file.unlink()

        recording = read_recording(job_folder / "out", self.store)
        written = sorted(set(self.folder.rglob("*")) - paths_before)
        view = View(job_folder, [self.folder])
        collect_files(recording, {path: path for path in written}, view, store=self.store, here=self.folder)
        for path in written:
            remove_path(path)
        finished = Finished(ending, "log", job_folder / "out")
        return ProgramRun(finished, recording, read_steps(finished, self.store))

    def _write_inputs(self, job_folder, mode):
        for name in ("in", "out", "tmp"):
            (job_folder / name).mkdir()
        (job_folder / "in" / GUEST_PACKAGE_NAME).symlink_to(guest.PACKAGE)
        self._share_bytecode(job_folder / "in" / GUEST_PACKAGE_NAME)
        (job_folder / "in/start.py").write_bytes(guest.WATCH_START.read_bytes())
        order = {
            **asdict(read_program(self.command, SourceTree(self.folder))),
            **mode.for_the_recorder(EPOCH),
            "roots": ["."],
            "wanted": {},
            "more_seconds": 30,
            "rtol": TOLERANCE.rtol,
            "atol": TOLERANCE.atol,
        }
        (job_folder / "in" / ORDER_FILE).write_text(json.dumps(order))
        for name, file in mode.inputs().items():
            (job_folder / "in" / name).symlink_to(file)

    def _share_bytecode(self, package):
        """Give each run the recorder's bytecode from the last, since compiling it takes most of a run."""
        prefix = self.python.parent
        shared = prefix / "bytecode-of-the-recorder"
        shared.mkdir(exist_ok=True)
        own = prefix / package.parent.resolve().relative_to("/") / package.name
        own.parent.mkdir(parents=True)
        own.symlink_to(shared)

    def _execute(self, job_folder, mode):
        variables = {
            "SIDE": self.name,
            "RUN": str(len(self.runs)),
            "PYTHONHASHSEED": mode.hash_seed,
            "TMPDIR": str(job_folder / "tmp"),
            "PATH": f"{self.python.parent}:{os.defpath}",
            "PYTHONPYCACHEPREFIX": str(self.python.parent),
        }
        command = [self.python, job_folder / "in/start.py"]
        start_time = time.monotonic()
        try:
            completed = subprocess.run(
                command,
                cwd=self.folder,
                env=variables,
                timeout=self.timeout,
                stdout=subprocess.PIPE,
                text=True,
            )
        except subprocess.TimeoutExpired:
            return Ending(-9, "time", self.timeout)
        self.printed.append(completed.stdout)
        return Ending(completed.returncode, None, time.monotonic() - start_time)


@dataclass
class ProgramJudge:
    """Writes programs into `folder`, and judges them. `old` and `new` are the last one's sides."""

    python: Path
    folder: Path

    def judge(self, source, name="main.py", typed=None, timeout=60, secrets=(), *, goes_on=False):
        """Write the program, and compare its runs on both sides. `typed` is its command, if not its name."""
        self.write(name, source)
        command = typed or name
        known_secrets = Secrets(map(Secret, secrets))
        with tempfile.TemporaryDirectory() as store_folder:
            store = Path(store_folder)
            self.old = BareSide(self.python, self.folder, "old", command, timeout, store)
            self.new = BareSide(self.python, self.folder, "new", command, timeout, store)
            sides = ProgramSides(
                old_runner=self.old,
                new_runner=self.new,
                tolerance=replace(TOLERANCE, store=store),
                timeout=timeout,
                has_network=False,
                secrets=known_secrets,
                has_read_a_secret=known_secrets.has_any,
                program_location=Location(PurePath(name)),
                goes_on=goes_on,
            )
            judgement = judge_program(sides)
        # pytest shows this if the test fails.
        print(*judgement.lines, sep="\n")
        return judgement

    def write(self, name, text):
        path = self.folder / name
        path.parent.mkdir(exist_ok=True)
        path.write_text(textwrap.dedent(text).lstrip("\n"))
