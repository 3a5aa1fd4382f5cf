"""A team whose programs can be both read and run, so that the reading can be held against the truth."""

import json
import os
import subprocess
import sys
import textwrap

from tests.support.api import PlainSide, ask, broken_imports

COMMON = """
import os
ALWAYS = True
verbose = False
def kept(): ...
def remove(path): os.remove(path)
def set_verbose(): globals()["verbose"] = True
def get_version(): return __version__
def is_new(): return HAS_NEW
class Frame: ...
"""
OLD = '__version__ = "1.9.0"\nHAS_NEW, LEVEL = False, 1\ndef gone(): ...\ndef run(old=1): ...' + COMMON
NEW = '__version__ = "1.10.0"\nHAS_NEW, LEVEL = True, 2\ndef added(): ...\ndef run(new=1): ...' + COMMON
START = """\
import importlib.metadata, importlib.util, inspect, os, re, sys
import lib
from packaging import version
from packaging.version import Version
"""
COMPAT = """
import lib
from packaging.version import Version
IS_NEW = Version(lib.__version__) >= Version("1.10")
if IS_NEW:
    MODE = "new"
else:
    MODE = "old"
try:
    from lib import added
    HAS_ADDED = True
except ImportError:
    added = None
    HAS_ADDED = False
def is_new():
    if IS_NEW:
        return True
    return False
def at_least(wanted):
    found = tuple(int(part) for part in lib.__version__.split(".")[:2])
    return found >= wanted
class Settings:
    def __init__(self):
        self.is_new = hasattr(lib, "added")
"""
RUN_EACH = """
import json, runpy, sys, traceback
failures = {}
for name in sys.argv[1:]:
    try:
        runpy.run_path(name)
    except BaseException as failure:
        if isinstance(failure, SystemExit) and not failure.code:
            continue
        frames = traceback.extract_tb(sys.exc_info()[2])
        own = [frame for frame in frames if "team" in frame.filename or frame.filename == name]
        failures[name] = f"{own[-1].filename.rpartition('/')[2]}:{own[-1].lineno}"
print(json.dumps(failures))
"""


class BranchingTeam:
    """A folder of programs, and two sides with a release of `lib` each."""

    def __init__(self, root):
        self.folder = root / "team"
        self.folder.mkdir()
        self.sides = []
        for name, code, number in (("old", OLD, "1.9.0"), ("new", NEW, "1.10.0")):
            (root / name / "lib.dist-info").mkdir(parents=True)
            (root / name / "lib.dist-info/METADATA").write_text(f"Name: lib\nVersion: {number}\n")
            (root / name / "lib.py").write_text(code)
            self.sides.append(PlainSide(sys.executable, root / name, root))
        (root / "new/extra.py").write_text("def run(new=1): ...")
        (self.folder / "compat.py").write_text(COMPAT)
        self.programs = []

    def write(self, *programs):
        """Write each program to a file of its own, after the usual imports."""
        for program in programs:
            self.programs.append(f"p{len(self.programs)}.py")
            (self.folder / self.programs[-1]).write_text(START + textwrap.dedent(program) + "\n")

    def reported_lines(self):
        """Return the lines that the gate calls broken."""
        findings = ask(self.folder, *self.sides).findings
        assert {finding.category for finding in findings} <= {"introduced"}
        uses = {place for finding in findings for place in finding.as_record().used_at}
        return sorted(uses.union(broken_imports(self.folder, *self.sides)[0]))

    def failing_lines(self):
        """Return the lines at which the programs fail on the new side. None may fail on the old one."""
        failures = []
        for side in self.sides:
            variables = os.environ | {"PYTHONPATH": str(side.libraries), "PYTHONDONTWRITEBYTECODE": "1"}
            command = [sys.executable, "-c", RUN_EACH, *self.programs]
            failures.append(json.loads(subprocess.check_output(command, env=variables)))
        assert failures[0] == {}
        return sorted(failures[1].values())
