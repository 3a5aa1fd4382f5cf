"""Programs run by the real watcher in a bare Python, and judged in this process. `NEW` tells the side.

`n` is 100 on the old side, and -7 on the new one.
"""

import json
import os
import subprocess
import sys
import tempfile
import textwrap
import time
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path

from harness import guest
from harness.comparison.prepared_side import Finished
from harness.core.evidence import Ending
from harness.guest.view_setup import remove
from harness.guest.watch.events import ORDER
from harness.guest.watch.process import START_UP_FILE
from harness.guest.watch_start import PACKAGE
from harness.probes.scripts.judging import judge
from harness.probes.scripts.program import program_of
from harness.probes.scripts.recording import read_recording
from harness.probes.scripts.running import Run
from harness.probes.scripts.sides import ProgramSides
from harness.probes.scripts.tolerance import Tolerance, VersionChange
from harness.probes.scripts.written_files import take_files
from harness.system.secrecy import Secret, Secrets
from harness.system.view import View

TOLERANCE = Tolerance(
    1e-4, 1e-5, [VersionChange("tensorflow", "2.15.1", "2.17.0"), VersionChange("lib", "1.0", "2.0")]
)
EPOCH = time.time()
# A library for the programs. `save` and `load` write in a form that changes with the side.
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
def crash():
    if NEW: raise RuntimeError("broken")
"""


def bare_python(folder):
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", folder], check=True)
    (packages,) = folder.glob("lib/*/site-packages")
    names = "NEW=os.environ['SIDE'] == 'new', RUN=int(os.environ['RUN'])"
    names += ", n=-7 if os.environ['SIDE'] == 'new' else 100"
    (packages / "side.pth").write_text(f"import builtins, os; vars(builtins).update({names})\n")
    (packages / "lib.py").write_text(LIBRARY)
    return folder / "bin/python"


def notebook(*cells, tags=None):
    made = [
        {"cell_type": "code", "metadata": {"tags": (tags or {}).get(at, [])}, "source": textwrap.dedent(one)}
        for at, one in enumerate(cells, 1)
    ]
    return json.dumps({"cells": made, "metadata": {}, "nbformat": 4, "nbformat_minor": 4})


@dataclass
class BareSide:
    python: Path
    name: str
    typed: str
    timeout: float
    store: Path
    made: dict = field(default_factory=dict)
    printed: list = field(default_factory=list)

    def run(self, manner):
        if manner not in self.made:
            with tempfile.TemporaryDirectory() as root:
                self.made[manner] = self._run(Path(root), manner)
        return self.made[manner]

    def _run(self, root, manner):
        for name in ("in", "out", "tmp"):
            (root / name).mkdir()
        (root / "in" / PACKAGE).symlink_to(guest.PACKAGE)
        (start := root / "in/start.py").write_bytes(guest.WATCH_START.read_bytes())
        order = {
            "roots": ["."],
            "wanted": {},
            "more_seconds": 30,
            "rtol": TOLERANCE.rtol,
            "atol": TOLERANCE.atol,
        }
        (root / "in" / ORDER).write_text(
            json.dumps(asdict(program_of(self.typed)) | manner.order(EPOCH) | order)
        )
        variables = {"SIDE": self.name, "RUN": str(len(self.made)), "PYTHONHASHSEED": str(manner.shift + 1)}
        variables |= {
            "TMPDIR": str(root / "tmp"),
            "PATH": f"{self.python.parent}:{os.defpath}",
            "PYTHONPYCACHEPREFIX": str(self.python.parent),
        }
        before, started = set(Path.cwd().rglob("*")), time.monotonic()
        try:
            done = subprocess.run(
                [self.python, start], env=variables, timeout=self.timeout, stdout=subprocess.PIPE, text=True
            )
            self.printed.append(done.stdout)
            ending = Ending(done.returncode, None, time.monotonic() - started)
        except subprocess.TimeoutExpired:
            ending = Ending(-9, "time", self.timeout)
        for start_up_file in self.python.parent.parent.glob(f"lib/*/site-packages/{START_UP_FILE}"):
            start_up_file.unlink()
        recording = read_recording(root / "out", self.store)
        written = sorted(set(Path.cwd().rglob("*")) - before)
        take_files(recording, {path: path for path in written}, View(root, [Path.cwd()]), self.store)
        for path in written:
            remove(path)
        return Run(Finished(ending, "log", root), recording)


@dataclass
class Watched:
    """It works in this process's folder."""

    python: Path

    def judge(self, text, name="main.py", typed=None, timeout=60, secrets=()):
        self.write(name, text)
        with tempfile.TemporaryDirectory() as folder:
            store = Path(folder)
            self.old, self.new = (
                BareSide(self.python, side, typed or name, timeout, store) for side in ("old", "new")
            )
            tolerance = replace(TOLERANCE, store=store)
            known = Secrets(map(Secret, secrets))
            found = judge(
                ProgramSides((self.old, self.new), tolerance, timeout, False, known, known.has_any, name)
            )
        print(*found.lines, sep="\n")
        return found

    def write(self, name, text):
        Path(name).parent.mkdir(exist_ok=True)
        Path(name).write_text(textwrap.dedent(text).lstrip("\n"))
