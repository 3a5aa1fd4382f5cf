"""What a gate runs unasked, and that it allows nothing of which no call ran."""

from pathlib import Path

import pytest

from harness.analysis.source.reading import read_source
from harness.comparison.layout import Layout
from harness.comparison.own_tests import own_tests
from tests.support.projects import PYTHON, WITHOUT_NAMESPACES, run_pasted

GATE = ["gate", "--python", PYTHON, "--upgrade"]
WORKS = "def total(row): return sum(row)"
SUITE = """
import unittest, lib
@unittest.skipIf(lib.VERSION == "3.0", "not there")
class Totals(unittest.TestCase):
    def test_total(self): self.assertEqual(lib.total([1, 2]), 3)
"""


@pytest.fixture
def team(project, index):
    for version, code in {"1.0": WORKS, "1.0.1": WORKS, "2.0": "def total(row): 1 / 0", "3.0": WORKS}.items():
        index.wheel("lib", version, code=code)
    project.write("requirements.txt", "lib==1.0")
    project.write("report.py", "import lib\ntotal = lib.total([1, 2])")
    return project


def test_calls_that_never_ran_leave_no_answer_and_the_printed_command_settles_it(team):
    run = team.repro(*GATE, "lib==2.0")

    assert (run.code, run.gate["unproved"], run.gate["unexercised"]) == (3, ["lib"], ["lib"])
    assert run.gate["sentence"] == "Inconclusive: your code calls into lib, and none of those calls ran."
    assert "--script=report.py" in run.gate["settle"]
    assert run.gate["settle"] in run.output
    assert run_pasted(team, run.gate["settle"]).returncode == 1


@pytest.mark.slow
def test_an_upgrade_says_what_nothing_exercised_and_writes_nothing_unproved(team, index):
    for version in ("1.0", "2.0"):
        index.wheel("driver", version)
    team.write("requirements.txt", "lib==1.0\ndriver==1.0\n")

    run = team.repro("upgrade", "--python", PYTHON, "--write")

    assert (run.code, run.upgrade["verdict"], run.upgrade["written"]) == (3, "inconclusive", [])
    assert (run.upgrade["unproved"], run.upgrade["unexercised"]) == (["lib"], ["driver", "lib"])
    assert (team.root / "requirements.txt").read_text() == "lib==1.0\ndriver==1.0\n"

    settled = run_pasted(team, run.upgrade["settle"])

    assert (settled.returncode, run.upgrade["unexercised"]) == (0, ["driver"])
    assert "Moved, and exercised by none of your code\n  driver" in settled.stdout
    assert (team.root / "requirements.txt").read_text() == "lib==3.0\ndriver==2.0\n"


def test_a_patch_release_needs_no_run(team):
    assert team.repro(*GATE, "lib==1.0.1").code == 0


def test_a_check_that_runs_none_of_the_calls_settles_nothing_until_that_is_accepted(team):
    assert team.repro(*GATE, "lib==2.0", "--check=python -V").code == 3
    assert team.repro(*GATE, "lib==2.0", "--check=python -V", "--accept=unrun-calls").code == 0


def test_no_run_only_reads_and_says_so(team):
    team.write("tests/test_report.py", "def test_report(): import report")
    team.write("pyproject.toml", '[tool.repro.gate]\ntests = "tests"')

    run = team.repro(*GATE, "lib==2.0", "--no-run")

    assert (run.code, run.finding_names("unchanged")) == (0, ["lib"])
    assert "your code was only read" in run.gate["sentence"]
    assert team.repro(*GATE, "lib==2.0", "--no-run", "--script=report.py").code == 2


def test_no_run_is_a_key_that_an_option_overrides(team):
    team.write("pyproject.toml", "[tool.repro.gate]\nno-run = true")

    assert team.repro(*GATE, "lib==2.0").code == 0
    assert team.repro(*GATE, "lib==2.0", "--run").code == 3
    assert team.repro(*GATE, "lib==2.0", "--script=report.py").code == 1


@pytest.mark.slow
def test_a_bare_gate_runs_the_repositorys_tests_only_where_it_can_isolate_them(project, isolation):
    project.write("requirements.txt", "markupsafe==2.0.1")
    project.write(
        "tests/test_a.py",
        "import markupsafe as m\ndef test_a(): getattr(m, 'soft_' + 'unicode')(m.escape(''))",
    )

    run = project.repro(*GATE, "markupsafe==2.1.5")

    assert (run.code, run.finding_names("introduced")) == (1, ["tests/test_a.py::test_a"])

    run = project.repro(*GATE, "markupsafe==2.1.5", prefix=WITHOUT_NAMESPACES)

    assert (run.code, run.gate["settle"].endswith("--tests=tests")) == (3, True)


@pytest.mark.parametrize(
    ("files", "found"),
    [
        (
            {"tests/unit/test_a.py": "def test_a(): pass", "b_test.py": "def test_b(): pass"},
            ["b_test.py", "tests"],
        ),
        ({"test_model.py": "evaluate(load_model())"}, []),
        (
            {"pytest.ini": "[pytest]\ntestpaths = checks", "checks/a.py": "", "test_x.py": "def test(): 1"},
            ["checks"],
        ),
        ({"pyproject.toml": '[tool.pytest.ini_options]\ntestpaths = ["a*"]', "app/a.py": ""}, ["app"]),
    ],
)
def test_which_tests_are_the_repositorys(project, monkeypatch, files, found):
    monkeypatch.chdir(project.root)
    for name, text in files.items():
        project.write(name, text)

    assert own_tests(read_source(Path.cwd(), ()), Layout(Path.cwd(), Path.cwd())) == found


@pytest.mark.slow
def test_a_check_whose_suite_passes_no_test_or_fewer_compared_nothing(team):
    team.write("tests/test_totals.py", SUITE)
    team.write(
        "tests/test_other.py", "import unittest\nclass T(unittest.TestCase):\n    def test(self): pass"
    )
    names = ["-p test_other.py", "-p test_totals.py", "-p none.py", ""]
    checks = [f"python -m unittest discover -s tests {name} 2>/dev/null".strip() for name in names]

    run = team.repro(*GATE, "lib==3.0", *(f"--check={check}" for check in checks), "--accept=unrun-calls")

    assert (run.code, run.finding_names("unknown")) == (3, checks[1:])
    assert "it passed 2 tests on the old side, and only 1 now" in run.gate["unknown"][2]["reason"]


@pytest.mark.slow
def test_so_it_is_with_pytest(project):
    project.write("requirements.txt", "markupsafe==2.0.1")
    project.write("test_a.py", "import pytest\ndef test_a(): pytest.skip()\ndef test_b(): pass")
    checks = ["pytest -W error test_a.py::test_a", "pytest -W error"]

    run = project.repro(*GATE, "markupsafe==2.1.5", *(f"--check={check}" for check in checks))

    assert (run.finding_names("unknown"), run.finding_names("unchanged")) == (checks[:1], checks[1:])


def test_both_sides_are_traced_alike_and_only_where_a_call_is_waited_for(team):
    team.write(
        "report.py",
        """
        import sys, lib
        def busy():
            return sys._getframe().f_trace
        def never():
            lib.total([])
        assert sys.gettrace() and busy() is None
        lib.total([1])
        """,
    )

    assert (
        team.repro(*GATE, "lib==3.0", "--check=python report.py").finding_names("unchanged")[-1]
        == "python report.py"
    )


@pytest.mark.slow
@pytest.mark.parametrize(
    ("code", "not_run", "run"),
    [
        ("TOTALS = {'a': lambda: lib.total([1])}", "pass", "report.TOTALS['a']()"),
        ("def total(): return lib.total([1])", "pass", "report.total()"),
        (
            "def total():\n    return lib.total(\n        [1])",
            "with mock.patch('report.lib'): report.total()",
            "report.total()",
        ),
        ("def make():\n    @lib.total\n    class Row(metaclass=Empty): pass", "pass", "report.make()"),
    ],
    ids=["lambda", "one line", "mock", "decorator"],
)
def test_a_call_that_is_only_defined_or_mocked_did_not_run(team, code, not_run, run):
    team.write("report.py", f"import lib\nclass Empty(type):\n    def __iter__(cls): yield 0\n{code}")
    codes = []
    for line, option in [
        (not_run, "--check=python use.py"),
        (run, "--check=python use.py"),
        (run, "--script=use.py"),
    ]:
        team.write("use.py", f"import report\nfrom unittest import mock\n{line}")
        codes.append(team.repro(*GATE, "lib==3.0", option).code)

    assert codes == [3, 0, 0]
