"""Programs run by the real watcher in a bare Python, and judged in this process. `NEW` tells the side."""

import json
import os
import subprocess
import sys
import tempfile
import textwrap
import time
from dataclasses import asdict, dataclass, field
from pathlib import Path

from harness import guest
from harness.core.evidence import Ending
from harness.guest.watch.events import EVENTS, ORDER
from harness.guest.watch_start import PACKAGE
from harness.probes.prepared_side import Finished
from harness.probes.scripts.judging import judge
from harness.probes.scripts.leaves import Tolerance
from harness.probes.scripts.program import program_of
from harness.probes.scripts.recording import Recording
from harness.probes.scripts.running import Run
from harness.probes.scripts.sides import Sides

TOLERANCE = Tolerance(1e-4, 1e-5)


def bare_python(folder):
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", folder], check=True)
    (packages,) = folder.glob("lib/*/site-packages")
    names = "NEW=os.environ['SIDE'] == 'new', RUN=int(os.environ['RUN'])"
    (packages / "side.pth").write_text(f"import builtins, os; vars(builtins).update({names})\n")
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
    made: dict = field(default_factory=dict)
    printed: list = field(default_factory=list)

    def run(self, shift, inside_functions, attempt=0):
        if (key := (shift, inside_functions, attempt)) not in self.made:
            with tempfile.TemporaryDirectory() as root:
                self.made[key] = self._run(Path(root), shift, inside_functions)
        return self.made[key]

    def _run(self, root, shift, inside_functions):
        for name in ("in", "out", "tmp"):
            (root / name).mkdir()
        (root / "in" / PACKAGE).symlink_to(guest.PACKAGE)
        (start := root / "in/start.py").write_bytes(guest.WATCH_START.read_bytes())
        order = {"roots": ["."], "wanted": {}, "inside_functions": inside_functions, "shift": shift}
        order["more_seconds"] = 30
        (root / "in" / ORDER).write_text(
            json.dumps(asdict(program_of(self.typed)) | asdict(TOLERANCE) | order)
        )
        variables = {"SIDE": self.name, "RUN": str(len(self.made)), "PYTHONHASHSEED": str(shift + 1)}
        variables |= {
            "TMPDIR": str(root / "tmp"),
            "PATH": os.defpath,
            "PYTHONPYCACHEPREFIX": str(self.python.parent),
        }
        started, recording = time.monotonic(), Recording()
        try:
            done = subprocess.run(
                [self.python, start], env=variables, timeout=self.timeout, stdout=subprocess.PIPE, text=True
            )
            self.printed.append(done.stdout)
            ending = Ending(done.returncode, None, time.monotonic() - started)
        except subprocess.TimeoutExpired:
            ending = Ending(-9, "time", self.timeout)
        with (root / "out" / EVENTS).open() as lines:
            recording.read(lines)
        return Run(Finished(ending, "log", root), recording)


@dataclass
class Watched:
    """It works in this process's folder."""

    python: Path

    def judge(self, text, name="main.py", typed=None, timeout=60):
        self.write(name, text)
        self.old, self.new = (BareSide(self.python, side, typed or name, timeout) for side in ("old", "new"))
        found = judge(Sides((self.old, self.new), TOLERANCE, timeout, False, str, name))
        print(*found.lines, sep="\n")
        return found

    def write(self, name, text):
        Path(name).parent.mkdir(exist_ok=True)
        Path(name).write_text(textwrap.dedent(text).lstrip("\n"))
