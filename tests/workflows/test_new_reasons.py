"""`repro new` keeps the reason for which a script fails, also where that is not its last line."""

import re

import pytest

from harness.workflows.authoring.same_failure import differing_errors
from harness.workflows.authoring.signature import propose_signature
from tests.workflows.test_new import activate, written_case  # noqa: F401

BUG = "ValueError: the known bug"
EXIT_STATUS = "subprocess.CalledProcessError: Command '['x']' returned non-zero exit status 1."
CHILD = "[sys.executable, '-c', 'import app; app.f()']"


def traceback(error, file="<string>"):
    return ["Traceback (most recent call last):", f'  File "{file}", line 1, in <module>', error]


@pytest.mark.parametrize(
    ("lines", "pattern"),
    [
        (traceback(BUG) + traceback(EXIT_STATUS), BUG),
        (traceback(BUG) + traceback(EXIT_STATUS) + traceback(EXIT_STATUS), BUG),
        (traceback(BUG) + traceback("OSError: a worker failed"), rf"{BUG}[\s\S]*?OSError: a worker failed"),
        (traceback(BUG) + traceback("AssertionError"), BUG),
        (traceback("OSError: logged", "/site-packages/lib.py") + traceback(BUG), BUG),
        (
            [f" {line}" for line in traceback("ExceptionGroup: tasks") + traceback(BUG)] + ["+---"],
            rf"ExceptionGroup: tasks[\s\S]*?{BUG}",
        ),
        (
            traceback(f"CalledProcessError: Command '{'long ' * 40}' died with <Signals.SIGSEGV: 11>."),
            r"CalledProcessError: .* died with <Signals\.SIGSEGV",
        ),
    ],
)
def test_the_signature_names_the_real_error(lines, pattern):
    assert propose_signature(lines).pattern == pattern
    assert re.search(pattern, "\n".join(lines))


def test_an_exit_status_is_never_proposed():
    assert propose_signature(["starting", *traceback(EXIT_STATUS)]) is None


def test_every_error_counts():
    original = traceback(BUG) + traceback(EXIT_STATUS)
    on_its_pins = ["/venv/bin/python: No module named app", *traceback(EXIT_STATUS)]

    differences = differing_errors(original, on_its_pins, lambda: original)

    assert differences == ["only there: No module named app", f"not there: {BUG}"]


def test_what_differs_from_run_to_run_does_not_count():
    first, second, third = (traceback(f"KeyError: 'job-{name}'") + traceback(BUG) for name in "abc")

    assert differing_errors(first, third, lambda: second) == []


@pytest.fixture
def buggy_app(index, activate):  # noqa: F811
    index.wheel("lib", "1", code="def f(): raise ValueError('the known bug')")
    index.wheel("app", "1", requires=["lib"], code="from lib import f\nif __name__ == '__main__': f()")
    activate("app")


@pytest.mark.slow
@pytest.mark.usefixtures("buggy_app")
@pytest.mark.parametrize(
    ("call", "options"),
    [
        (f"subprocess.run({CHILD}, check=True)", []),
        (f"subprocess.run({CHILD}, check=True)", ["--signature=CalledProcessError"]),
        ("assert not subprocess.call([sys.executable, '-m', 'app']), 'the child failed'", []),
    ],
)
def test_a_bug_in_a_subprocess_keeps_its_packages(project, call, options):
    script = project.write("train.py", f"import subprocess, sys\n{call}")

    run = project.repro("new", "mine", "--from", script, *options)

    case = written_case(project)
    assert (run.code, list(map(str, case.reported.packages))) == (0, ["app==1", "lib==1"])
    expected_error = "CalledProcessError" if options else BUG
    assert case.signature.patterns[0].startswith(expected_error)
    assert project.repro("run").outcomes() == {"mine": "reproduced"}


@pytest.mark.slow
@pytest.mark.usefixtures("buggy_app")
@pytest.mark.parametrize("options", [[], ["--signature=CalledProcessError"]])
def test_a_subprocess_whose_error_is_hidden_makes_no_case(project, options):
    body = f"import subprocess, sys\nsubprocess.run({CHILD}, check=True, capture_output=True)"

    run = project.repro("new", "mine", "--from", project.write("train.py", body), *options)

    assert run.code == 3
    assert "says only that a subprocess failed" in run.output
    assert not list(project.root.glob("repros/*"))
