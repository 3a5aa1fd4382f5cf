"""Every outcome, status and exit code, each caused for real."""

import shlex
import subprocess

import junitparser
import pytest

from tests.support.projects import PYTHON

HANGS = "import time; print(\"KeyError: 'the bug'\"); time.sleep(60)"
HOARDS = "import time; print(\"KeyError: 'the bug'\"); data = b'x' * 2**28; time.sleep(60)"
CRASHES = "import os, signal; os.kill(os.getpid(), signal.SIGSEGV)"
WORKAROUND = '[tool.repro.workarounds.avoid]\nsummary = "Avoid it."\nargs = ["--avoid"]\n'
AVOIDABLE = "import sys\nif '--avoid' not in sys.argv:\n    raise KeyError('the bug')"
ONE_STACK = f"stacks: {{plain: {{python: {PYTHON}}}}}"


def test_each_way_of_ending_gets_its_outcome(project, backend):
    cases = {
        "bug": ("reproduced", "raise KeyError('the bug')", {}),
        "passes": ("clean", "print(\"KeyError: 'the bug'\")", {}),
        "other_error": ("broken", "raise ValueError('another')", {}),
        "only_quoted": ("broken", "missing(\"KeyError: 'the bug'\")", {}),
        "only_in_notes": ("broken", "raise SystemExit(1)", {"signature": "'only_in_notes'"}),
        "crash": ("broken", CRASHES, {}),
        "claimed_crash": ("reproduced", CRASHES, {"signature": '{ signal = "SIGSEGV" }'}),
        "other_signal": ("broken", CRASHES, {"signature": '{ signal = "SIGABRT" }'}),
        "imitated_crash": ("broken", "raise SystemExit(139)", {"signature": '{ signal = "SIGSEGV" }'}),
        "own_sigterm": ("broken", "import os, time; os.kill(os.getpid(), 15); time.sleep(5)", {}),
        "second_of_list": ("reproduced", "1 / 0", {"signature": "[{ timeout = true }, 'ZeroDivision']"}),
        "untestable": ("error", "print(\"KeyError: 'the bug'\"); raise SystemExit(77)", {}),
        "hang": ("broken", HANGS, {"timeout": 1}),
        "claimed_hang": ("reproduced", HANGS, {"timeout": 1, "signature": "{ timeout = true }"}),
        "hoard": ("error", HOARDS, {"memory": '"64M"'}),
        "claimed_hoard": ("reproduced", HOARDS, {"memory": '"64M"', "signature": "{ out_of_memory = true }"}),
        "full_disk": ("error", "import os; os.write(os.open('/dev/full', os.O_WRONLY), b'x')", {}),
        "reads_input": ("broken", "input()", {}),
    }
    for name, (_, body, header) in cases.items():
        project.case(name, body, **header)

    run = project.repro("run", "--backend", backend)

    assert run.outcomes() == {name: outcome for name, (outcome, _, _) in cases.items()}
    assert run.code == 1
    assert run.cell(case="bug")["reason"] == "KeyError: 'the bug'"
    assert run.cell(case="passes")["reason"] == "no longer reproduces: fixed, or the script misses it"
    assert run.cell(case="other_error")["reason"] == "exit 1: ValueError: another"
    assert run.cell(case="crash")["reason"] == "killed by SIGSEGV"
    statuses = {cell["outcome"]: cell["status"] for cell in run.cells}
    assert statuses == {"reproduced": "pass", "clean": "fail", "broken": "fail", "error": "error"}


def test_a_passing_run_stores_the_documented_fields(project):
    project.case("one", AVOIDABLE, tables=WORKAROUND, simulated='"Only a nightly had it."')

    run = project.repro("run")

    assert run.code == 0
    assert run.results["format"] == 1
    assert run.results["run_id"]
    assert run.results["plan_digest"]
    bug = run.cell(variant="bug", case="one", stack="reported", runner="cpu", backend="local", reused=False)
    assert bug["outcome"] == "reproduced"
    assert bug["expected"] == "reproduced"
    assert bug["status"] == "pass"
    assert bug["python"].startswith(PYTHON + ".")
    assert bug["packages"] == {}
    assert bug["seconds"] > 0
    assert "KeyError: 'the bug'" in run.log(variant="bug")
    assert run.cell(variant="avoid", outcome="clean", expected="clean", status="pass")
    assert bug["simulated"]
    assert "one (simulated)  ✓ BUG" in run.output
    assert "simulated" in (run.out / "junit.xml").read_text()


def test_junit_keeps_failure_error_and_skip_apart(project):
    project.matrix(ONE_STACK)
    project.case("fine", applies='{ python = "<3" }')
    project.case(
        "hostile", r"import os; os.write(2, b'<a>&\x00\x07\xff\x1b[31m [red]x'); raise SystemExit(1)"
    )
    project.case("untestable", "raise SystemExit(77)")

    run = project.repro("run")

    report = junitparser.JUnitXml.fromfile(str(run.out / "junit.xml"))
    kinds = {}
    for suite in report:
        for test in suite:
            kinds[suite.name, test.classname] = [type(result) for result in test.result]
    assert kinds["reported", "fine"] == []
    assert kinds["plain", "fine"] == [junitparser.Skipped]
    assert kinds["plain", "hostile"] == [junitparser.Failure]
    assert kinds["plain", "untestable"] == [junitparser.Error]
    assert report.tests == 6
    assert report.failures == 2
    assert report.errors == 2
    assert report.skipped == 1
    assert "[red]x" in run.output
    assert "\x1b" not in run.output


def test_an_unexpected_bug_fails_and_its_rerun_command_works(project):
    project.matrix(ONE_STACK)
    project.case("one", affected='{ python = "<3" }')

    run = project.repro("run")

    assert run.code == 1
    assert run.cell(stack="plain", outcome="reproduced", expected="clean", status="fail")
    assert "✓ BUG     ✗ BUG" in run.output
    assert "log:   reports/logs/one/plain/bug@cpu.log" in run.output
    command = run.output.split("rerun: ")[1].splitlines()[0]
    assert subprocess.run(shlex.split(command), cwd=project.root, env=project.variables).returncode == 1
    assert run.outcomes("stack") == {"plain": "reproduced"}


def test_a_workaround_proves_nothing_where_the_bug_is_absent(project):
    project.case("gone", "pass", tables=WORKAROUND)

    run = project.repro("run", "--variant", "avoid")

    assert run.cell(variant="bug", outcome="clean", status="fail")
    assert "proves nothing" in run.cell(variant="avoid", outcome="clean", status="error")["reason"]
    assert "✓" not in run.output.replace("✓ as expected", "")


def test_a_workaround_runs_only_where_it_and_its_bug_belong(project):
    project.matrix(ONE_STACK)
    tables = """
        [tool.repro.workarounds.variable]
        summary = "Set it."
        env = { AVOID = "a b; $HOME" }
        [tool.repro.workarounds.ancient]
        summary = "Go back."
        applies = { python = "<3" }
    """
    body = "import os\nif os.environ.get('AVOID') != 'a b; $HOME':\n    raise KeyError('the bug')"
    project.case("one", body, tables=tables, affected="[]")

    run = project.repro("run")

    assert run.cell(stack="reported", variant="variable")["status"] == "pass"
    assert "needs python<3" in run.cell(stack="reported", variant="ancient", status="skip")["reason"]
    skipped = run.cell(stack="plain", variant="variable", status="skip")
    assert skipped["reason"] == "the bug is not expected here"


def test_repeats_that_disagree_are_flaky(project, tmp_path):
    mark = str(tmp_path / "ran")
    project.case(
        "once", f"import os\nif not os.path.exists({mark!r}):\n    os.mkdir({mark!r}); {{}}['the bug']"
    )
    project.case("steady")

    run = project.repro("run", "--repeat", "3")

    assert run.code == 1
    assert run.outcomes() == {"once": "flaky", "steady": "reproduced"}
    assert run.cell(case="once")["reason"] == "repeats disagreed: 2 clean, 1 reproduced"


def test_an_earlier_repeat_is_no_evidence_for_a_later_one(project, tmp_path):
    mark = str(tmp_path / "ran")
    project.case("one", f"import os\nos.mkdir({mark!r})\nraise KeyError('the bug')")

    run = project.repro("run", "--repeat", "2")

    assert run.cell()["reason"] == "repeats disagreed: 1 broken, 1 reproduced"


@pytest.mark.slow
def test_a_time_out_beside_other_cells_is_tried_again_alone(project, tmp_path):
    started = str(tmp_path / "started")
    over = str(tmp_path / "over")
    waits = "import os, time\nwhile not os.path.exists({!r}):\n    time.sleep(0.05)\n"
    starved = (
        f"import os, time\nif not os.path.exists({over!r}):\n    os.mkdir({started!r}); time.sleep(60)\n"
    )
    project.case("starved", starved + "raise KeyError('the bug')", timeout=2, memory='"64M"')
    busy = waits.format(started) + f"time.sleep(0.5); os.mkdir({over!r})\n"
    project.case("busy", busy + "raise KeyError('the bug')", memory='"64M"')

    run = project.repro("run", "--jobs", "2")

    assert run.code == 0
    assert "stopped at its time limit" in run.log(case="starved")
    assert "again, alone" in run.output


@pytest.mark.parametrize(
    ("arguments", "code", "message"),
    [
        ([], 0, "Skipped runner gpu (2 cells): needs 1 GPU, and the machine has none"),
        (["--runner", "gpu"], 3, "No script ran"),
        (["--runner", "gpu", "--runner", "cpu"], 3, "Nothing ran for --runner gpu"),
        (["--stack", "plain", "--stack", "reported"], 3, "Nothing ran for --stack plain"),
    ],
)
def test_what_was_asked_for_and_ran_nothing_is_inconclusive(project, arguments, code, message):
    project.matrix(ONE_STACK + "\nrunners: {cpu: {}, gpu: {gpus: 1}}")
    project.case("one", applies='{ python = "<3" }')

    run = project.repro("run", *arguments, CUDA_VISIBLE_DEVICES="")

    assert run.code == code
    assert message in run.output


def test_a_case_for_a_runner_that_the_matrix_lacks_is_pointed_out(project):
    project.case("one", runners='["gpu"]')

    run = project.repro("run")

    assert run.code == 3
    assert "one has no cells: matrix.yaml has no runner gpu" in run.output


def test_a_project_without_cases_is_inconclusive(project):
    assert project.repro("run").code == 3


def test_an_error_without_a_failure_is_inconclusive(project):
    project.case("fine")
    project.case("untestable", "raise SystemExit(77)")

    assert project.repro("run").code == 3
