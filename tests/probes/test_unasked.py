"""What a gate runs unasked, and that it allows nothing of which no call ran."""

import pytest

from harness.analysis.source.reading import read_source
from harness.comparison.layout import Layout
from harness.comparison.own_tests import own_tests
from tests.support.projects import PYTHON, WITHOUT_NAMESPACES, run_pasted

GATE_UPGRADE = ["gate", "--python", PYTHON, "--upgrade"]
WORKS = "def total(row): return sum(row)"
BROKEN = "def total(row): 1 / 0"
SUITE_SKIPPED_ON_3 = """
import unittest, lib
@unittest.skipIf(lib.VERSION == "3.0", "not there")
class Totals(unittest.TestCase):
    def test_total(self): self.assertEqual(lib.total([1, 2]), 3)
"""


@pytest.fixture
def team(project, index):
    """Give a project that calls `lib.total`, which fails in 2.0 alone, and only when it runs."""
    for version, code in {"1.0": WORKS, "1.0.1": WORKS, "2.0": BROKEN, "3.0": WORKS}.items():
        index.wheel("lib", version, code=code)
    project.write("requirements.txt", "lib==1.0")
    project.write("report.py", "import lib\ntotal = lib.total([1, 2])")
    return project


@pytest.mark.slow
def test_calls_that_never_ran_leave_no_answer_and_the_printed_command_settles_it(team):
    run = team.repro(*GATE_UPGRADE, "lib==2.0")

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
    assert team.repro(*GATE_UPGRADE, "lib==1.0.1").code == 0


@pytest.mark.slow
def test_a_check_that_runs_none_of_the_calls_settles_nothing_until_that_is_accepted(team):
    assert team.repro(*GATE_UPGRADE, "lib==2.0", "--check=python -V").code == 3
    assert team.repro(*GATE_UPGRADE, "lib==2.0", "--check=python -V", "--accept=unrun-calls").code == 0


@pytest.mark.slow
def test_no_run_only_reads_and_says_so(team):
    team.write("tests/test_report.py", "def test_report(): import report")
    team.write("pyproject.toml", '[tool.repro.gate]\ntests = "tests"')

    run = team.repro(*GATE_UPGRADE, "lib==2.0", "--no-run")

    assert (run.code, run.finding_names("unchanged")) == (0, ["lib"])
    assert "your code was only read" in run.gate["sentence"]
    assert team.repro(*GATE_UPGRADE, "lib==2.0", "--no-run", "--script=report.py").code == 2


@pytest.mark.slow
def test_no_run_is_a_key_that_an_option_overrides(team):
    team.write("pyproject.toml", "[tool.repro.gate]\nno-run = true")

    assert team.repro(*GATE_UPGRADE, "lib==2.0").code == 0
    assert team.repro(*GATE_UPGRADE, "lib==2.0", "--run").code == 3
    assert team.repro(*GATE_UPGRADE, "lib==2.0", "--script=report.py").code == 1


@pytest.mark.slow
def test_a_bare_gate_runs_the_repositorys_tests_only_where_it_can_isolate_them(project, isolation):
    project.write("requirements.txt", "markupsafe==2.0.1")
    project.write(
        "tests/test_a.py",
        "import markupsafe as m\ndef test_a(): getattr(m, 'soft_' + 'unicode')(m.escape(''))",
    )

    run = project.repro(*GATE_UPGRADE, "markupsafe==2.1.5")

    assert (run.code, run.finding_names("introduced")) == (1, ["tests/test_a.py::test_a"])

    run = project.repro(*GATE_UPGRADE, "markupsafe==2.1.5", prefix=WITHOUT_NAMESPACES)

    assert run.code == 3
    assert run.gate["settle"].endswith("--tests=tests")


@pytest.mark.parametrize(
    ("files", "test_paths"),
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
def test_which_tests_are_the_repositorys(project, files, test_paths):
    for name, text in files.items():
        project.write(name, text)

    assert own_tests(read_source(project.root, ()), Layout(project.root, project.root)) == test_paths


def check_options(commands):
    return [f"--check={command}" for command in commands]


@pytest.mark.slow
def test_a_check_whose_suite_passes_no_test_or_fewer_compared_nothing(team):
    team.write("tests/test_totals.py", SUITE_SKIPPED_ON_3)
    team.write(
        "tests/test_other.py",
        """
        import unittest
        class Other(unittest.TestCase):
            def test(self): pass
        """,
    )
    selections = ["-p test_other.py", "-p test_totals.py", "-p none.py", ""]
    checks = [f"python -m unittest discover -s tests {selection} 2>/dev/null" for selection in selections]

    run = team.repro(*GATE_UPGRADE, "lib==3.0", *check_options(checks), "--accept=unrun-calls")

    assert (run.code, run.finding_names("unknown")) == (3, checks[1:])
    assert "it passed 2 tests on the old side, and only 1 now" in run.gate["unknown"][2]["reason"]


@pytest.mark.slow
def test_a_check_whose_pytest_passes_no_test_compared_nothing(project):
    project.write("requirements.txt", "markupsafe==2.0.1")
    project.write("test_a.py", "import pytest\ndef test_a(): pytest.skip()\ndef test_b(): pass")
    only_skips = "pytest -W error test_a.py::test_a"
    passes_a_test = "pytest -W error"

    run = project.repro(*GATE_UPGRADE, "markupsafe==2.1.5", *check_options([only_skips, passes_a_test]))

    assert (run.finding_names("unknown"), run.finding_names("unchanged")) == ([only_skips], [passes_a_test])


@pytest.mark.slow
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

    run = team.repro(*GATE_UPGRADE, "lib==3.0", "--check=python report.py")

    assert run.finding_names("unchanged")[-1] == "python report.py"


@pytest.mark.slow
@pytest.mark.parametrize(
    ("code", "misses_the_call", "makes_the_call"),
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
def test_a_call_that_is_only_defined_or_mocked_did_not_run(team, code, misses_the_call, makes_the_call):
    team.write("report.py", f"import lib\nclass Empty(type):\n    def __iter__(cls): yield 0\n{code}")

    def exit_code(line, option):
        team.write("use.py", f"import report\nfrom unittest import mock\n{line}")
        return team.repro(*GATE_UPGRADE, "lib==3.0", option).code

    assert exit_code(misses_the_call, "--check=python use.py") == 3
    assert exit_code(makes_the_call, "--check=python use.py") == 0
    assert exit_code(makes_the_call, "--script=use.py") == 0
