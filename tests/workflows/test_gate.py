"""`repro gate` as a team runs it: known bugs, imports, checks, relevance and settings."""

import json
import os
import re
import shutil
import signal
import subprocess
from dataclasses import replace
from xml.etree import ElementTree

import pytest

from tests.support.projects import FAILS, PYTHON, ROOT, commit, snapshot, wait_until
from tests.support.values import HOSTILE_TEXT

GATE = ["gate", "--python", PYTHON]
TO_LIB_2 = ["--from", "requirements.txt", "--upgrade", "lib==2"]
UPGRADE = [*GATE, *TO_LIB_2]
WORKAROUNDS = """
[tool.repro.workarounds.stay]
summary = "Stay on 1."
dependencies = ["lib<2"]
[tool.repro.workarounds.legacy]
summary = "Add legacy and set LEGACY=1."
dependencies = ["legacy"]
env = { LEGACY = "1" }
[tool.repro.workarounds.useless]
summary = "Hope."
"""
LIB_2 = "import os\nif os.environ.get('LEGACY'):\n    import legacy\n    old_way = 1"


@pytest.fixture
def team(project, index):
    """Give a project on `lib` 1. Version 2 has lost `old_way`, which `legacy` brings back."""
    index.wheel("lib", "1", code="old_way = 1")
    index.wheel("lib", "2", code=LIB_2)
    index.wheel("legacy", "1")
    project.write("requirements.txt", "lib==1\n")
    project.case(
        "lost",
        f"import lib\nif not hasattr(lib, 'old_way'): {FAILS}",
        dependencies=["lib==2"],
        tables=WORKAROUNDS,
        applies='{ lib = "*" }',
        affected='{ lib = ">=2" }',
        uses="['\\bold_way\\b']",
        source='"https://example.org/1"',
    )
    project.case("elsewhere", applies='{ absent = "*" }')
    project.case("imitated", simulated='"It is."')
    return project


def run_in(folder, project, *arguments):
    """Run `repro` in another folder than the project's, and return it with the reports that it left there."""
    return replace(project.repro(*arguments, cwd=folder), out=folder / "reports")


@pytest.mark.slow
def test_markupsafe_blocks_beside_jinja_2_and_going_back_is_a_fix(project, tmp_path):
    old = tmp_path / "old.txt"
    old.write_bytes("Jinja2==2.11.3\r\nMarkupSafe==2.0.1\r\n".encode("utf-16"))
    new = tmp_path / "new.txt"
    new.write_text("jinja2==2.11.3\nmarkupsafe==2.1.0\n")
    empty = tmp_path / "empty"
    empty.mkdir()

    blocked = run_in(empty, project, "gate", "--from", old, "--to", new)

    assert (blocked.code, blocked.gate["verdict"]) == (1, "blocked")
    assert blocked.finding_names("introduced") == ["jinja_soft_unicode"]
    assert blocked.gate["from"]["packages"] == {"jinja2": "2.11.3", "markupsafe": "2.0.1"}
    assert (blocked.gate["from"]["python"], blocked.gate["to"]["python"]) == ("3.10", "3.10")
    assert "→ Use the workaround pin-markupsafe" in blocked.output

    fixed = run_in(empty, project, "gate", "--from", new, "--to", old)

    assert (fixed.code, fixed.finding_names("introduced")) == (0, [])
    assert fixed.finding_names("fixed") == ["jinja_soft_unicode"]


def test_a_bug_that_the_code_uses_blocks_with_its_place_and_a_way_through(team, browse):
    team.write("app/train.py", "import os\nimport helper\nfrom lib import old_way\n")
    team.write("app/helper.py", "raise SystemExit('never run')")
    check = "python -c 'import lib; lib.old_way'"

    run = team.repro(*UPGRADE, "--check", check)

    assert (run.code, run.finding_names("introduced")) == (1, ["lib.old_way", check, "lost"])
    bug = run.gate["introduced"][2]
    assert bug["used_at"] == ["app/train.py:3: from lib import old_way"]
    proved = {workaround["name"]: workaround["proved"] for workaround in bug["workarounds"]}
    assert proved == {"stay": True, "legacy": True, "useless": False}
    sentence = "Blocked: the upgrade brings in 1 known bug and breaks 1 import and 1 check."
    assert run.gate["sentence"] == sentence
    _, below_the_verdict = run.output.split(f"\n\n{sentence}\n")
    assert below_the_verdict.startswith("It passes with legacy.\n\n")
    assert re.search(r"\blost\b", below_the_verdict)
    assert (run.gate["not_applicable"], run.gate["notes"]) == (["elsewhere"], [])
    assert (team.root / "requirements.txt").read_text() == "lib==1\n"
    assert "[upstream report](https://example.org/1)" in (run.out / "summary.md").read_text()
    assert ElementTree.parse(run.out / "junit.xml").getroot().get("failures") == "4"
    headings = browse(run.out / "index.html").locator("h2").all_inner_texts()
    assert headings[:2] == ["Broken by this upgrade", "The upgrade with workarounds"]


@pytest.mark.slow
def test_what_a_case_needs_on_top_is_not_blamed_on_the_new_side(team, index):
    index.wheel("lib", "3", "2023-01-01")
    index.wheel("helper", "1", code="import lib\nassert lib.VERSION == '1'")
    index.wheel("helper", "2", "2022-01-01")
    team.case("lost", "import helper", dependencies=["lib", "helper"], applies='{ lib = "*" }')

    run = team.repro(*GATE, "--from", "requirements.txt", "--upgrade", "lib==3")

    assert (run.code, run.gate["unchanged"][0]["added"]) == (0, {"helper": "2"})


@pytest.mark.slow
def test_a_way_through_that_breaks_something_else_does_not_pass(team):
    check = 'test -z "$LEGACY"'

    run = team.repro(*UPGRADE, "--check", check)

    assert "It still fails with legacy." in run.output.splitlines()
    assert [finding["name"] for finding in run.gate["way_through"]["failing"]] == [check]


@pytest.mark.slow
def test_a_bug_that_only_other_peoples_code_uses_is_unrelated_unless_strict(team):
    team.write("app.py", "import lib\ntry:\n    from lib import gone\nexcept ImportError:\n    pass")
    team.write(".gitignore", "/vendor/\n*.h5\nbad\\")
    for name in ("vendor/x.py", "any-name/lib/x.py", ".ipynb_checkpoints/x.py"):
        team.write(name, "from lib import old_way")
    team.write("any-name/pyvenv.cfg", "")
    team.write("saved/model.h5", "")

    run = team.repro(*UPGRADE)

    assert (run.code, run.finding_names("unrelated")) == (0, ["lost"])
    assert run.finding_names("unchanged") == ["lib"]
    assert "It should bring in 1 known bug unrelated to your code." in run.output.splitlines()
    assert run.gate["notes"] == ["1 model in the project, not compared without --model: saved/model.h5"]

    strict = team.repro(*UPGRADE, "--strict")

    assert (strict.code, strict.finding_names("introduced")) == (1, ["lost"])
    assert "lost on from: clean (reused)" in team.repro(*UPGRADE, "--strict", "--reuse").output


@pytest.mark.slow
def test_imports_of_notebooks_that_crash_or_vanish(team, index):
    index.wheel("lib", "3", code="old_way = 1")
    index.wheel("lib", "0.5", code="old_way = 1", requires=["dropped"])
    index.wheel("dropped", "1")
    index.wheel("neighbour", "1", code="import lib, os\nif lib.VERSION == '3': os.abort()")
    team.write("requirements.txt", "lib==0.5\nneighbour==1\n")
    cells = [
        {"cell_type": "markdown", "source": "import prose"},
        {"cell_type": "code", "source": "%matplotlib inline\nimport neighbour, absent"},
        {"cell_type": "code", "source": "x?\nimport dropped"},
    ]
    team.write("n.ipynb", json.dumps({"cells": cells}))

    run = team.repro(*GATE, "--from", "requirements.txt", "--upgrade", "lib==3")

    assert [
        (finding["name"], finding["reason"], finding["used_at"]) for finding in run.gate["introduced"]
    ] == [
        ("neighbour", "killed by SIGABRT", ["n.ipynb, cell 2, line 2"]),
        ("dropped", "it is not installed", ["n.ipynb, cell 3, line 2"]),
    ]
    assert run.gate["notes"] == ["Your code imports what neither side has: absent"]


@pytest.mark.slow
def test_a_bare_gate_takes_its_settings_and_acceptances_from_pyproject(team):
    commit(team.root, "2021-01-01")
    team.write("requirements.txt", "lib==2\n")
    settings = f"""
        [tool.repro.gate]
        from = "git:HEAD:requirements.txt"
        to = "requirements.txt"
        python = "{PYTHON}"
        accept = {{ lost = {json.dumps(HOSTILE_TEXT)}, gone = "It was." }}
    """
    team.write("pyproject.toml", settings)

    run = team.repro("gate")

    assert (run.code, run.gate["introduced"][0]["accepted"]) == (0, HOSTILE_TEXT)
    assert "stop accepting: gone" in run.output
    # The text's one command to a CI log is escaped with a backslash.
    assert re.findall(r"(?m)^ *(\\?)::error", run.output) == ["\\"]
    for name in ("summary.md", "index.html"):
        assert not re.search('<script>(?!"use strict")', (run.out / name).read_text())

    last_reports = snapshot(run.out)
    team.write("pyproject.toml", settings + "stirct = true")
    refused = team.repro("gate")

    assert refused.code == 2
    assert "pyproject.toml:6: unknown key 'stirct'. Did you mean 'strict'?" in refused.output
    assert snapshot(run.out) == last_reports


@pytest.mark.slow
def test_nothing_compared_an_unusable_old_side_and_a_missing_gpu_are_inconclusive(team, index):
    index.wheel("ray", "1", code="raise TypeError('Descriptors cannot be created')")
    index.wheel("plain", "1")
    index.wheel("plain", "2")
    team.write("plain.txt", "plain==1")
    team.write("broken.txt", "plain==1\nray==1")
    team.matrix("stacks: {}\nrunners: {cpu: {}, gpu: {gpus: 99}}")
    arguments_by_reason = {
        "nothing was compared": ["--from", "plain.txt", "--upgrade", "plain==2"],
        "the old side cannot import ray 1": ["--from", "broken.txt", "--upgrade", "plain==2"],
        "there is no answer for 2 known bugs": [*TO_LIB_2, "--runner", "gpu"],
    }

    for reason, arguments in arguments_by_reason.items():
        run = team.repro(*GATE, *arguments)

        assert (run.code, run.gate["verdict"]) == (3, "inconclusive")
        assert reason in run.gate["sentence"]


@pytest.mark.slow
def test_a_gate_that_is_killed_leaves_no_earlier_answer(team):
    allowed = team.repro(*UPGRADE, "--accept", "lost")
    assert allowed.code == 0
    process = team.start(*UPGRADE, "--check", "sleep 60")
    wait_until(lambda: any(allowed.out.glob("logs/check*.log")))

    process.send_signal(signal.SIGKILL)

    assert team.finish(process).gate["sentence"] == "Inconclusive: the gate did not finish."


@pytest.mark.slow
def test_a_wheel_by_path_or_url_is_installed_as_it_is(team, index):
    index.wheel("own", "1", requires=["legacy"])
    (team.root / "own-1-py3-none-any.whl").write_bytes(index.files["own-1-py3-none-any.whl"])
    index.wheel("far", "1")
    # The index still serves their files, but no longer lists them.
    del index.projects["own"], index.projects["far"]
    address = index.url.replace("simple", "files/far-1-py3-none-any.whl").replace("//", "//user:secret@")
    team.write("requirements.txt", f"lib==1\n./own-1-py3-none-any.whl\nfar @ {address}\n")

    run = team.repro(*UPGRADE, "--accept", "lost", "--check", "python -c 'import own, far, legacy'")

    assert (run.code, len(run.finding_names("unchanged"))) == (0, 1)
    assert not [path for path in run.out.rglob("*.*") if path.is_file() and "secret" in path.read_text()]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ([*GATE, "--from", "requirements.txt"], "there is no new side"),
        ([*UPGRADE, "--to", "requirements.txt"], "Give one of them"),
        ([*UPGRADE, "--tests", "absent"], "--tests absent: there is no such file"),
        ([*UPGRADE, "--backend", "current"], "--backend: Input should be 'local' or 'docker'"),
        # This shows only after the old side is resolved, when the gate has written reports of its own.
        ([*UPGRADE, "--hold", "absent"], "--hold absent: the old side has no such package"),
    ],
)
def test_bad_usage_exits_2_and_keeps_the_last_reports(team, arguments, message):
    reports = shutil.copytree(ROOT / "tests/stored/gate-first-release", team.root / "reports")
    last_reports = snapshot(reports)
    assert "gate.json" in last_reports

    run = team.repro(*arguments)

    assert run.code == 2
    assert message in run.output
    assert snapshot(run.out) == last_reports


def test_make_passes_its_variables_as_text():
    printed = subprocess.check_output(
        ["make", "--dry-run", "--old-file=.venv/bin/repro", "gate", "FROM=a b$x.txt", "UPGRADE=lib>=2"],
        cwd=ROOT,
        text=True,
    )

    assert "gate --from 'a b$x.txt' --upgrade 'lib>=2'" in " ".join(printed.split())


def test_ctrl_c_does_not_wait_for_a_silent_index(team, index):
    index.paused.set()
    process = team.start(*UPGRADE)
    wait_until(lambda: index.requests)

    process.send_signal(signal.SIGINT)

    try:
        assert process.wait(5) == 130
    finally:
        index.paused.clear()
        team.finish(process)


@pytest.mark.slow
def test_odd_file_names_and_other_peoples_folders_do_not_stop_it(team, tmp_path):
    app = tmp_path / "home/work/app"
    for folder in (app, tmp_path / "home/repros"):
        folder.mkdir(parents=True)
    (tmp_path / "home/repros/bug.py").write_text((team.root / "repros/lost.py").read_text())
    (tmp_path / "home/work/matrix.yaml").write_text("os: [linux]")
    (app / "requirements.txt").write_text("lib==1")
    (app / os.fsdecode(b"caf\xe9.py")).write_text("from lib import old_way")
    (app / "self").symlink_to("self")

    run = run_in(app, team, *UPGRADE, "--check", "touch $'\\xe9'")

    assert (run.code, run.gate["introduced"][0]["used_at"]) == (1, ["caf\\xe9.py:1"])
    assert run.gate["written"] == ["\\xe9"]


@pytest.mark.slow
def test_an_upgrade_that_moves_nothing_is_inconclusive_with_the_reason(team, index):
    index.wheel("holder", "1", requires=["lib<2"])
    team.write("app.py", "import lib")
    reason_by_requirements = {
        "lib==1\nholder==1": "could not move lib from 1, though 2 is out. .*holder depend on lib<2",
        "lib<2\nlegacy==1": "Your file asks for lib<2",
        "lib==2": "the old side has lib 2 already",
        "lib": "which was only assumed for the old side",
    }

    for requirements, reason in reason_by_requirements.items():
        team.write("requirements.txt", requirements)
        run = team.repro(*GATE, "--from", "requirements.txt", "--upgrade", "lib")

        assert run.code == 3
        assert re.search(reason, run.gate["problems"][0])


@pytest.mark.slow
@pytest.mark.parametrize(
    ("old", "new", "options", "code"),
    [
        ("lib==2\nlegacy==1", "legacy==1\nLib == 2  # same", [], 0),
        ("lib", "lib>=2", [], 3),
        ("lib", "lib", [], 3),
        ("lib", "lib>=2\nlegacy", [], 3),
        ("lib==2\nnative==1", "lib==2\nnative==2", ["--without", "native"], 3),
    ],
)
def test_sides_that_are_equal_only_by_assumption_are_inconclusive(team, old, new, options, code):
    team.write("app.py", "import lib")
    old_file = team.write("a.txt", old)
    new_file = team.write("b.txt", new)

    run = team.repro(*GATE, "--from", old_file, "--to", new_file, *options)

    assert run.code == code
    assert ("only by assumption" in run.gate["sentence"]) == (code == 3)
