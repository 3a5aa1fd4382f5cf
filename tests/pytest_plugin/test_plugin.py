"""Tests of the plugin in a real pytest, with and without --repro."""

import re
import subprocess
import sys

import pytest
from junitparser import JUnitXml

from tests.support.projects import FAILS, PYTHON

pytestmark = pytest.mark.slow

WORKAROUND = '[tool.repro.workarounds.fix]\nsummary = "Fix it."\nargs = ["--fix"]'


def run_pytest(project, *arguments):
    """Run pytest in the project. The result's `outcomes` has the outcome of each test, by its id."""
    command = [sys.executable, "-m", "pytest", "-v", *arguments]
    completed = subprocess.run(
        command, cwd=project.root, env=project.variables, capture_output=True, text=True
    )
    print(completed.stdout, completed.stderr)
    completed.outcomes = dict(re.findall(r"(?m)^(\S+::\S+) (?:<- \S+ )?([A-Z]+)", completed.stdout))
    return completed


@pytest.fixture
def mixed_project(project):
    """Give a project with an ordinary test, and with cells of every status."""
    project.write("pytest.ini", "[pytest]")
    project.write("tests/test_mine.py", "def test_mine(): pass")
    project.matrix(f"stacks: {{other: {{python: {PYTHON}, cases: a_known}}}}")
    project.case("a_known", f"import sys\nif not sys.argv[1:]: {FAILS}", tables=WORKAROUND, affected="[]")
    project.case("b_broken", "print('in the log')\nraise TypeError('another')")
    project.case("c_untestable", "exit(77)")
    return project


def test_it_is_off_unless_asked_for(mixed_project):
    mixed_project.write("harness.py", "raise SystemExit('a module of the team was imported')")

    assert run_pytest(mixed_project).outcomes == {"tests/test_mine.py::test_mine": "PASSED"}
    assert run_pytest(mixed_project, "--repro-stack", "other").returncode == pytest.ExitCode.USAGE_ERROR


@pytest.mark.parametrize("settings", ["", "testpaths = tests"])
def test_each_status_is_pytests_own_and_junit_and_lf_follow(mixed_project, settings):
    mixed_project.write("pytest.ini", f"[pytest]\n{settings}")

    run = run_pytest(mixed_project, "--repro", "--junitxml=junit.xml")

    assert run.outcomes == {
        "repros/a_known.py::bug[reported-cpu]": "PASSED",
        "repros/a_known.py::fix[reported-cpu]": "PASSED",
        "repros/a_known.py::bug[other-cpu]": "FAILED",
        "repros/a_known.py::fix[other-cpu]": "SKIPPED",
        "repros/b_broken.py::bug[reported-cpu]": "FAILED",
        "repros/c_untestable.py::bug[reported-cpu]": "ERROR",
        "tests/test_mine.py::test_mine": "PASSED",
    }
    assert "broken, expected reproduced: exit 1: TypeError: another" in run.stdout
    assert "in the log" in run.stdout
    (suite,) = JUnitXml.fromfile(str(mixed_project.root / "junit.xml"))
    assert (suite.tests, suite.failures, suite.errors, suite.skipped) == (7, 2, 1, 1)
    not_passed = {name: outcome for name, outcome in run.outcomes.items() if outcome in ("FAILED", "ERROR")}
    assert run_pytest(mixed_project, "--repro", "--lf").outcomes == not_passed


def test_k_and_x_choose_and_stop(mixed_project):
    chosen = run_pytest(mixed_project, "--repro", "-k", "fix and reported")
    stopped = run_pytest(mixed_project, "--repro", "-x")

    assert (chosen.returncode, chosen.outcomes) == (0, {"repros/a_known.py::fix[reported-cpu]": "PASSED"})
    assert list(stopped.outcomes.values()) == ["PASSED", "PASSED", "FAILED"]
    ignoring = run_pytest(mixed_project, "--repro", "--ignore-glob=repros/*")
    assert list(ignoring.outcomes) == ["tests/test_mine.py::test_mine"]


def test_a_workaround_alone_does_not_pass_without_its_bug(project):
    project.case("gone", "pass", tables=WORKAROUND)

    run = run_pytest(project, "--repro", "repros/gone.py::fix[reported-cpu]")

    assert list(run.outcomes.values()) == ["ERROR"]
    assert "proves nothing" in run.stdout


def test_a_script_is_never_imported_into_pytest(project):
    project.case("test_one", f"import sys\nassert 'pytest' not in sys.modules\n{FAILS}")

    assert run_pytest(project, "--repro", "--doctest-modules", "repros/test_one.py").returncode == 0


@pytest.mark.parametrize("options", [[], ["-n", "1"]], ids=["plain", "xdist"])
def test_a_runner_that_ran_nothing_is_no_success(project, options):
    project.matrix("stacks: {}\nrunners: {cpu: {}, gpu: {gpus: 99}}")
    project.case("one")

    skipped = run_pytest(project, "--repro", "-k", "gpu", *options)
    named = run_pytest(project, "--repro", "--repro-runner=cpu", "--repro-runner=gpu", *options)

    assert (skipped.returncode, named.returncode) == (5, 5)
    own_test = project.write("test_mine.py", "def test_mine(): pass")
    assert run_pytest(project, "--repro", "--repro-stack=reported", own_test, *options).returncode == 5
    assert "Every cell was skipped." in skipped.stdout
    assert "Nothing ran for --repro-runner gpu." in named.stdout


def test_the_catalog_is_collected_and_a_bad_file_is_bad_usage(project):
    project.matrix("catalog: true\nstacks: {}")
    assert list(run_pytest(project, "--repro", "-k", "jinja and bug").outcomes.values()) == ["PASSED"]

    project.case("typo", titel='"x"')
    refused = run_pytest(project, "--repro")

    assert refused.returncode == pytest.ExitCode.USAGE_ERROR
    assert "repros/typo.py:10: unknown key 'titel'" in refused.stderr


@pytest.mark.parametrize("arguments", [["tests"], ["-k", "mine"], ["tests", "-n", "1"], ["tests", "--co"]])
def test_a_run_that_collects_no_cell_fails(mixed_project, arguments):
    run = run_pytest(mixed_project, "--repro", *arguments)

    assert run.returncode == 5
    assert "No cell was collected" in run.stdout
