"""`repro new`, with real environments."""

import re
import signal
import subprocess
import sys

import pytest
from hypothesis import given
from hypothesis import strategies as st
from uv import find_uv_bin

from harness.core.facts import Facts
from harness.core.text import printable
from harness.project.case import read_case
from harness.workflows.authoring.signature import propose_signature
from tests.support.projects import PYTHON, run_pasted, wait_until


@pytest.fixture
def activate(project, index, tmp_path):
    """Return a function that installs packages into a new virtual environment, and activates that."""

    def install(*packages):
        folder = tmp_path / "venv"
        uv = [find_uv_bin(), "--quiet"]
        subprocess.run([*uv, "venv", f"--python={sys.executable}", folder], check=True)
        project.variables["VIRTUAL_ENV"] = str(folder)
        if packages:
            subprocess.run([*uv, "pip", "install", *packages], check=True, env=project.variables)

    return install


def written_case(project, name="mine"):
    return read_case(project.root / f"repros/{name}.py", Facts())[0]


def test_a_blank_case_runs_and_is_never_overwritten(project):
    assert project.repro("new", "mine").code == 0
    assert project.repro("run", "mine").outcomes("variant") == {"bug": "reproduced", "floor": "clean"}
    before = project.case("mine").read_text()

    assert project.repro("new", "mine").code == 2
    assert (project.root / "repros/mine.py").read_text() == before


def test_outside_a_project_it_starts_one(project, tmp_path):
    (tmp_path / "empty").mkdir()

    assert project.repro("new", "mine", cwd=tmp_path / "empty").code == 0

    listing = project.repro("list", cwd=tmp_path / "empty").output
    assert listing.split()[4:8] == ["mine", "bug", "reported", "cpu"]


@pytest.mark.parametrize("name", ["../escape", "_hidden", "two words"])
def test_a_name_that_is_no_case_is_refused(project, name):
    assert project.repro("new", name).code == 2
    assert not list(project.root.rglob("*.py"))


def test_a_script_is_adopted_with_the_versions_that_make_it_fail(project, index, activate):
    fails = "import part\ndef fit():\n  if part.VERSION == '1': raise ValueError(f'cannot fit (n=32) {fit}')"
    index.wheel("some-lib", "1", "2021-03-01", ["part", "steady"], module="lib", code=fails)
    index.wheel("part", "1")
    index.wheel("part", "2", "2021-01-01")
    index.wheel("steady", "1")
    index.wheel("steady", "2", "2022-01-01")
    index.wheel("unrelated", "1", "2023-01-01")
    activate("some-lib", "part==1", "steady==1", "unrelated")
    script = project.write("train.py", "#!/usr/bin/env python\n# Mine.\nimport json, lib\nlib.fit()\n")

    run = project.repro("new", "mine", "--from", script)

    case = written_case(project)
    assert run.code == 0
    assert list(map(str, case.reported.packages)) == ["part==1", "some-lib==1"]
    assert case.reported.as_of == "2021-03-01T23:59:59Z"
    assert case.signature.patterns == (r"ValueError: cannot fit \(n=[\d.]+\) <function fit at 0x[0-9a-f]+>",)
    assert case.script.decode().endswith("# ///\n\n# Mine.\nimport json, lib\nlib.fit()\n")
    assert project.repro("run").cell(status="pass")["packages"] == {
        "part": "1",
        "some-lib": "1",
        "steady": "1",
    }


@pytest.mark.parametrize(
    ("body", "options", "line"),
    [
        ("raise OSError('bad /home/me/a.h5')", [], 'title = "OSError: bad a.h5"'),
        ("import os; os.abort()", [], 'signature = { signal = "SIGABRT" }'),
        ("import time; time.sleep(600)", ["--timeout", "1"], "signature = { timeout = true }"),
        ("print('so far so good'); assert 0", ["--signature", "so far"], "signature = 'so far'"),
        ("# /// script\n# dependencies = ['x']\n# ///\nexit('no good')", [], "signature = 'no good'"),
        (
            "raise OSError('''\"a\" \\'\\'\\' # /// \\x07''')",
            [],
            'signature = "OSError: \\"a\\" \'\'\' # /// .+"',
        ),
    ],
)
@pytest.mark.slow
def test_each_kind_of_failure_gets_its_signature(project, activate, body, options, line):
    activate()

    run = project.repro("new", "mine", "--from", project.write("train.py", body), *options)

    assert run.code == 0
    assert f"# {line}\n" in written_case(project).script.decode()


@pytest.mark.parametrize(
    ("body", "code", "cause"),
    [
        ("pass", 3, "does not fail here"),
        ("assert False", 3, "Give its check a message"),
        ("exit(4)", 3, "without saying how"),
        ("import helper", 2, "needs helper.py, and a case runs alone"),
        ("open('data.csv')", 2, "needs data.csv"),
        ("import pathlib; (pathlib.Path(__file__).parent / 'data.csv').read_text()", 2, "needs data.csv"),
        ("import os; open(os.path.abspath('my data.csv'))", 2, "needs my data.csv"),
        ("try: open('data.csv')\nexcept OSError: raise KeyError('no settings')", 2, "needs data.csv"),
        ("raise ValueError('File not found: filepath=data.csv. Please')", 2, "needs data.csv"),
        (
            "import argparse as a; p = a.ArgumentParser(); p.add_argument('x'); p.parse_args()",
            2,
            "wants arguments",
        ),
        ("raise OSError(101, 'Network is unreachable')", 2, "needs the network"),
        ("import tensorflow", 2, "imports tensorflow, which"),
        ("def broken(", 2, "does not compile"),
    ],
)
@pytest.mark.slow
def test_a_failure_that_is_no_bug_makes_no_case(project, activate, body, code, cause):
    activate()
    project.write("helper.py", "")
    project.write("data.csv", "")
    project.write("my data.csv", "")

    run = project.repro("new", "mine", "--from", project.write("train.py", body))

    assert run.code == code
    assert cause in run.output
    assert not list(project.root.glob("repros/*"))


def test_a_package_that_is_imported_without_being_required_is_pinned_too(project, index, activate):
    index.wheel("lib", "1", code="import engine")
    index.wheel("engine", "1")
    activate("lib", "engine")

    run = project.repro("new", "mine", "--from", project.write("train.py", "import lib\nraise KeyError('x')"))

    assert run.code == 0
    assert list(map(str, written_case(project).reported.packages)) == ["engine==1", "lib==1"]


@pytest.mark.slow
def test_of_a_large_environment_only_what_the_bug_needs_is_pinned(project, index, activate):
    code = """
import warnings, noisy, part, wrapper
warnings.warn_explicit("old", UserWarning, noisy.__file__, 1)
try:
    import plots, speedups
except ImportError:
    pass
try:
    import speedups
except ImportError:
    speedups = None
def check():
    if part.VERSION == "1" and speedups:
        raise KeyError("the bug")
def fit():
    wrapper.call(check)
"""
    needs = ["noisy", "part", "wrapper", "plots; extra == 'plots'", "tables; extra == 'tables'"]
    index.wheel("lib", "1", "2021-03-01", needs, code=code)
    for version, day in [("1", "2020-01-01"), ("2", "2021-01-01")]:
        index.wheel("wrapper", version, day, code="def call(function): function()")
        index.wheel("noisy", version, day)
        index.wheel("part", version, day)
    for name in ("plots", "tables", "speedups"):
        index.wheel(name, "1")
    for name in ("store", "queue"):
        index.wheel(f"cloud-{name}", "1", files={f"cloud/{name}/__init__.py": "NAME = 1"})
    activate(
        "lib[plots,tables]", "noisy==1", "part==1", "wrapper==1", "speedups", "cloud-store", "cloud-queue"
    )
    script = project.write("train.py", "import lib\nfrom cloud import store\nlib.fit()")

    run = project.repro("new", "mine", "--from", script)

    case = written_case(project)
    assert run.code == 0
    assert list(map(str, case.reported.packages)) == ["cloud-store==1", "lib==1", "part==1", "speedups==1"]
    assert list(map(str, case.affected[0])) == ["lib==1", "part==1"]
    assert project.repro("run").outcomes() == {"mine": "reproduced"}
    search = re.search("for GOOD: (.*)", run.output)[1].replace("GOOD", "2")
    assert run_pasted(project, search).returncode == 0
    assert list(map(str, written_case(project).affected[0])) == ["lib==1", "part>=1,<2"]


def test_an_extra_that_the_script_does_not_need_is_never_fetched(project, index, activate):
    index.wheel("lib", "1", requires=["huge; extra == 'all'"])
    index.wheel("huge", "1")
    activate("lib[all]")
    index.requests.clear()

    run = project.repro("new", "mine", "--from", project.write("train.py", "import lib\nraise KeyError('x')"))

    assert (run.code, list(map(str, written_case(project).reported.packages))) == (0, ["lib==1"])
    assert [path for path in index.requests if "huge" in path] == []


def test_a_failure_that_only_the_active_environment_has_is_said_to_be_so(project, index, activate, tmp_path):
    index.wheel("lib", "1")
    activate("--link-mode=copy", "lib")
    next(tmp_path.glob("venv/lib/*/site-packages/lib.py")).write_text("raise KeyError('patched')")

    run = project.repro("new", "mine", "--from", project.write("train.py", "import lib"))

    assert run.code == 3
    assert "In a new environment of its pins it is clean" in run.output


FRAME = 'Traceback (most recent call last):\n  File "x.py", line 1, in f\n'


@pytest.mark.parametrize(
    ("output", "pattern"),
    [
        (f"{FRAME}a.b.BadThing: no luck\n", "BadThing: no luck"),
        (
            f"{FRAME}ValueError: the cause\n\nThe above exception was the direct cause of the following "
            f"exception:\n\n{FRAME}TrainingFailedError: it failed\n",
            "ValueError: the cause",
        ),
        (
            f"{FRAME}KeyError: 'x'\n\nDuring handling of it:\n\n{FRAME}TypeError: the last\n",
            "TypeError: the last",
        ),
        (f"{FRAME}AssertionError: \nNot equal to tolerance\n", r"AssertionError:\s+Not equal to tolerance"),
        (f"{FRAME}OSError: no redis://me:hunter2@cache", r"OSError: no redis://\S+@cache"),
        (f"{FRAME}OSError: cannot read /tmp/a1/b.h5 as float32\n", r"OSError: cannot read \S+ as float32"),
    ],
)
def test_the_proposal_is_the_error_that_tells(output, pattern):
    assert propose_signature(output.splitlines()).pattern == pattern


@given(st.text(min_size=1, max_size=300))
def test_a_proposal_matches_the_failure_that_it_was_made_from(message):
    output = printable(f"{FRAME}ValueError: {message}")

    if proposed := propose_signature(output.split("\n")):
        assert re.search(proposed.pattern, output)


TRAIN = """\
import front

UNUSED = "orders"


def load():
    return [3, 1, 2]


def main():
    rows = load()
    rows.sort()
    print("loaded", len(rows), front.VERSION)
    total = front.total(rows)
    print(f"twice: {2 * total}")


main()
"""


@pytest.fixture
def publish_releases(project, index):
    """Return a function that publishes `front`, and `back` with the given code from its third release on.

    The script imports only `front`.
    """

    def publish(broken):
        index.wheel(
            "front", "1.0", requires=["back"], code="import back\ndef total(rows):\n    return back.add(rows)"
        )
        for number in range(1, 6):
            statement = "return sum(rows)" if number < 3 else broken
            code = f"def add(rows):\n    {statement}"
            index.wheel("back", f"{number}.0", f"2020-0{number}-01", code=code)
        project.write("train.py", TRAIN)
        project.write("old.txt", "front==1.0\nback==1.0")

    return publish


@pytest.mark.slow
@pytest.mark.parametrize("good", [[], ["--good", "old.txt"]])
def test_a_failure_shrinks_and_an_indirect_package_is_blamed(project, publish_releases, activate, good):
    publish_releases("raise KeyError('no such axis')")
    activate("front")

    run = project.repro("new", "mine", "--from", "train.py", "--reduce", *good)

    text = (project.root / "repros/mine.py").read_text()
    assert run.code == 0
    assert len(text.partition("# ///\n")[2].splitlines()) == 2
    assert '# affected = { back = ">=3.0" }' in text
    assert "This script works with back 2.0, and fails with back 3.0." in run.output
    assert "own strings" in run.output
    issue = run.output.partition("For an upstream issue")[2].partition("Next:")[0]
    assert str(project.root.parent) not in issue


@pytest.mark.slow
def test_the_gates_command_turns_a_silent_change_into_an_assertion(project, publish_releases):
    publish_releases("return sum(rows) + 0.5")
    gate = project.repro(
        "gate", "--from=old.txt", f"--python={PYTHON}", "--upgrade=back", "--script=train.py"
    )
    (offer,) = [step for step in gate.gate["causes"][0]["next"] if "--reduce" in step]

    assert run_pasted(project, offer.partition(": ")[2]).returncode == 0

    body = (project.root / "repros/train_breaks.py").read_text().partition("# ///\n")[2]
    assert len(body.splitlines()) <= 3
    assert body.splitlines()[-1].startswith("assert ")
    project.matrix(f"stacks:\n  edge: {{python: {PYTHON}, packages: {{front: '1.0', back: ['2.0', '3.0']}}}}")
    run = project.repro("run", "--stack", "edge")
    assert (run.code, list(run.outcomes("stack").values())) == (0, ["clean", "reproduced"])


@pytest.mark.slow
@pytest.mark.parametrize(
    ("broken", "good", "cause"),
    [
        ("return sum(rows)", "back==1.0", "no value that two runs"),
        ("1 / 0", "back==4.0", "fails on the good side too"),
    ],
)
def test_nothing_is_reduced_where_the_sides_agree(project, publish_releases, activate, broken, good, cause):
    publish_releases(broken)
    activate("front")
    project.write("old.txt", f"front==1.0\n{good}")

    run = project.repro("new", "mine", "--from", "train.py", "--reduce", "--good", "old.txt")

    assert (run.code, list((project.root / "repros").iterdir())) == (3, [])
    assert cause in run.output


@pytest.mark.slow
def test_an_interrupted_reduction_leaves_its_best_case(project, publish_releases, activate):
    publish_releases("import time; time.sleep(0.5); raise KeyError('no such axis')")
    activate("front")
    path = project.root / "repros/mine.py"
    process = project.start("new", "mine", "--from", "train.py", "--reduce")
    wait_until(lambda: "UNUSED" not in path.read_text())

    process.send_signal(signal.SIGINT)

    assert project.finish(process).code == 130
    assert project.repro("run", "mine").outcomes() == {"mine": "reproduced"}


@pytest.mark.slow
def test_data_takes_the_place_of_the_code_that_made_it(project, publish_releases, activate):
    publish_releases("raise KeyError('no such axis') if rows[0]['price'] == 14 else SystemExit(1)")
    activate("front")
    steps = [
        f"rows = [dict(row, price=row['price'] + 1) for row in rows if row['price'] < {n + 900}]"
        for n in range(14)
    ]
    start = ["import front", "rows = [{'price': number} for number in range(50)]"]
    project.write("train.py", "\n".join([*start, *steps, "front.total(rows)"]))

    project.repro("new", "mine", "--from", "train.py", "--reduce")

    body = (project.root / "repros/mine.py").read_text().partition("# ///\n")[2]
    assert body.splitlines() == ["import front", "front.total([{'price': 14}])"]


@pytest.mark.slow
def test_a_spent_budget_still_gives_the_case_and_its_culprit(project, publish_releases, activate):
    publish_releases("raise KeyError('no such axis')")
    activate("front")

    run = project.repro("new", "mine", "--from", "train.py", "--reduce", "--budget", "0.0001")

    assert run.code == 0
    assert "The budget is spent" in run.output
    assert "Found: back" in run.output
