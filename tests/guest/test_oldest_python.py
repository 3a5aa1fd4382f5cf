"""The scripts of guest/ on the oldest Python that an environment may have."""

import pickle
import subprocess
import sys
import types

import pytest

from harness import guest
from harness.core.activity import Activity
from harness.core.model import Python
from harness.core.pythons import MINORS
from harness.project.loading import load_project
from harness.resolve.resolver import Resolver
from harness.system import fork_server
from tests.support.projects import ROOT, WITHOUT_NAMESPACES
from tests.support.watching import notebook

OLDEST = MINORS[0]
COMPILE_EACH_FILE = """
import sys
for path in sys.argv[1:]:
    with open(path, "rb") as file:
        compile(file.read(), path, "exec", dont_inherit=True)
print("%d.%d" % sys.version_info[:2], len(sys.argv[1:]))
"""
LIBRARY_BY_VERSION = {
    "1": "def total(row): return sum(row)\ndef scale(value, by=2): return value * by\ndef gone(): pass",
    "2": "def total(row): return sum(row) % 256\ndef scale(value): return value * 2",
}
EXPORT = """
    import json, logging, multiprocessing, pathlib, subprocess, sys, threading
    import lib

    def work(row):
        return lib.total(row)

    if __name__ == "__main__":
        logging.warning("starting")
        thread = threading.Thread(target=work, args=([1],))
        thread.start()
        thread.join()
        subprocess.run([sys.executable, "-c", "print('a child')"], check=True)
        with multiprocessing.Pool(1) as pool:
            totals = pool.map(work, [[200, 100]])
        pathlib.Path("totals.json").write_text(json.dumps({"totals": totals}))
"""
# Python's own `open` is no library, so how often it reads is no result.
STEADY = """
    import lib

    for _ in range(int(lib.VERSION)):
        open(__file__)
    print(lib.total([1, 2]))
"""
SUITE = """
    import unittest
    import lib

    class Totals(unittest.TestCase):
        def test_small(self):
            self.assertEqual(lib.total([1, 2]), 3)

        def test_large(self):
            self.assertEqual(lib.total([200, 100]), 300)
"""
ESTIMATOR = """
    import six

    class Doubler:
        n_features_in_ = 2

        def fit(self): pass

        def predict(self, rows):
            return rows.sum(axis=1) * (2 if six.__version__ == "1.15.0" else 3)
"""


def test_every_script_compiles(shared_cache, monkeypatch):
    monkeypatch.setenv("REPRO_CACHE_DIR", str(shared_cache))
    interpreters = Resolver(load_project(here=ROOT), Activity()).interpreters
    python = interpreters.provide(Python(OLDEST)).executable
    scripts = [*sorted(guest.PACKAGE.rglob("*.py")), fork_server.SCRIPT]

    completed = subprocess.run(
        [python, "-I", "-c", COMPILE_EACH_FILE, *scripts], capture_output=True, text=True
    )

    assert guest.PYTEST_RECORDER in scripts
    assert (completed.stderr, completed.stdout.split()) == ("", [OLDEST, str(len(scripts))])


def introduced_findings(run):
    return {(finding["kind"], finding["name"]) for finding in run.gate["introduced"]}


@pytest.mark.slow
@pytest.mark.parametrize("prefix", [[], WITHOUT_NAMESPACES], ids=["isolated", "namespaces refused"])
def test_a_gate_reads_and_runs_the_teams_code(project, index, isolation, prefix):
    for version, code in LIBRARY_BY_VERSION.items():
        index.wheel("lib", version, code=code)
    project.write("requirements.txt", "lib==1")
    project.write("app.py", "from lib import gone")
    project.write("prices.py", "import lib\ndef tripled():\n    return lib.scale(1, by=3)")
    project.write("export.py", EXPORT)
    project.write("steady.py", STEADY)
    project.write("report.ipynb", notebook("import lib\n%time row = 1", "lib.total([200, 100])"))
    project.write("sums.py", SUITE)
    scripts = ["export.py", "steady.py", "report.ipynb"]
    checks = ["python -m unittest sums.Totals.test_small", "python -m unittest sums.Totals.test_large"]
    options = [f"--script={script}" for script in scripts]
    options += [f"--check={check}" for check in checks]

    run = project.repro("gate", "--upgrade=lib==2", f"--python={OLDEST}", *options, prefix=prefix)

    assert (run.code, run.finding_names("unknown"), run.gate["problems"]) == (1, [], [])
    assert introduced_findings(run) == {
        ("import", "lib.gone"),
        ("api", "lib.scale"),
        ("script", "export.py"),
        ("script", "report.ipynb"),
        ("check", checks[1]),
    }


@pytest.mark.slow
def test_a_gate_runs_tests_and_compares_a_model(project, monkeypatch):
    project.write("requirements.txt", "six==1.15.0\nnumpy")
    project.write("doubler.py", ESTIMATOR)
    # A stand-in for the class, so that this process can pickle an instance of it.
    module = types.ModuleType("doubler")
    module.Doubler = type("Doubler", (), {"__module__": "doubler"})
    monkeypatch.setitem(sys.modules, "doubler", module)
    (project.root / "model.pkl").write_bytes(pickle.dumps(module.Doubler(), protocol=2))
    project.write(
        "tests/test_a.py",
        "import six\ndef test_same(): assert six.PY3\ndef test_moved(): assert six.__version__ == '1.15.0'",
    )
    options = ["--tests=tests", "--model=model.pkl", "--model-import=doubler", "--from-date=2026-01-01"]

    run = project.repro("gate", "--upgrade=six==1.16.0", f"--python={OLDEST}", *options)

    assert (run.code, run.finding_names("unknown"), run.gate["problems"]) == (1, [], [])
    assert introduced_findings(run) == {("test", "tests/test_a.py::test_moved"), ("model", "model.pkl")}
