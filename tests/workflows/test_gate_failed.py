"""--failed runs only what blocked, and never allows an upgrade on a part of the gate."""

import pytest

from tests.support.projects import PYTHON, commit, run_pasted

GATE = ["gate", "--from", "requirements.txt", "--upgrade", "lib==2", "--python", PYTHON]
TESTS = """
    import app

    def test_other():
        print("the other test ran")

    def test_price(tmp_path):
        assert app.price() == 1, tmp_path
"""
slow = pytest.mark.slow


@pytest.fixture
def team(project, index):
    index.wheel("lib", "1", code="def old(): pass\ndef one(): return 1\ndef two(): return 2")
    index.wheel("lib", "2", code="def one(): return 10\ndef two(): return 2")
    project.write("requirements.txt", "lib==1\n")
    project.write(".gitignore", "reports\n")
    return project


def block(team, files, *options):
    for name, text in files.items():
        team.write(name, text)
    commit(team.root, "2021-01-01")
    finished = team.repro(*GATE, *options)
    assert finished.code == 1
    return finished


def sides_that_ran(finished):
    """Return the side of each job, other than those that set up a folder."""
    logs = [
        log.stem for log in (finished.out / "logs").glob("*.log") if not log.name.startswith("setting-up")
    ]
    return sorted(log.partition("@")[2] for log in logs)


def test_it_asks_the_new_side_until_all_is_mended_and_then_runs_the_whole_gate(team):
    blocked = block(team, {"a.py": "import lib\nlib.old()\n", "b.py": "from lib import old\n"}, "--no-run")
    assert "--failed" not in blocked.gate["again"]
    assert blocked.gate["recheck"] in blocked.output

    team.write("a.py", "import lib\n")
    partly = team.repro(*GATE, "--no-run", "--failed")
    assert (partly.code, partly.gate["partial"]) == (1, True)
    assert [finding["used_at"] for finding in partly.gate["introduced"]] == [["b.py:1"]]
    assert set(sides_that_ran(partly)) == {"to"}
    assert "--failed" not in partly.gate["again"]

    team.write("b.py", "from lib import one\n")
    mended = team.repro(*GATE, "--no-run", "--failed")
    assert (mended.code, mended.gate["partial"], mended.gate["problems"]) == (0, False, [])


@slow
def test_what_a_mend_breaks_elsewhere_is_found_by_the_whole_gate(team):
    blocked = block(team, {"a.py": "import lib\nlib.old()\n", "b.py": ""})
    team.write("a.py", "import lib\n")
    team.write("b.py", "import lib\nlib.slip()\n")

    again = run_pasted(team, blocked.gate["recheck"])

    assert again.returncode == 1
    assert (blocked.finding_names("introduced"), blocked.gate["partial"]) == (["lib.slip"], False)


@slow
@pytest.mark.parametrize(
    ("change", "why"),
    [
        (lambda team: (team.root / "reports/gate.json").unlink(), "There is no earlier report"),
        (lambda team: team.write("reports/gate.json", '{"format": 1}'), "The last report cannot be read"),
        (lambda team: ["--strict"], "The last report is of other options"),
        (lambda team: ["--accept", "lib.old"], "Nothing in the last report blocks"),
        (lambda team: ["--accept", "cause-of:lib.old"], "Only a whole gate can tell"),
        (lambda team: (team.write("b.py", ""), commit(team.root, "2021-01-02")), "of another old side"),
    ],
)
def test_without_blockers_to_go_by_it_says_why_and_runs_the_whole_gate(team, change, why):
    block(team, {"a.py": "import lib\nlib.old()\n"}, "--no-run")
    options = change(team)

    finished = team.repro(*GATE, "--no-run", "--failed", *(options if isinstance(options, list) else []))

    assert why in finished.output
    assert not finished.gate["partial"]
    assert finished.finding_names("introduced") == ["lib.old"]


@slow
def test_a_run_that_stops_early_keeps_what_is_still_to_be_checked(team):
    block(team, {"a.py": "import lib\nlib.old()\n"})

    stopped = team.repro(*[word.replace("lib==2", "lib==9") for word in GATE], "--failed")
    assert (stopped.code, stopped.finding_names("waiting")) == (3, ["lib.old"])

    again = team.repro(*GATE, "--failed")
    assert (again.code, again.gate["partial"], again.gate["waiting"]) == (1, True, [])


@slow
def test_a_script_that_stopped_runs_once_on_the_new_side(team):
    files = {"a.py": "import lib\nprint(1 / (lib.one() - 10))\n", "b.py": "import lib\nprint(lib.two())\n"}
    options = ["--script", "a.py", "--script", "b.py"]
    block(team, files, *options)
    team.write("a.py", "import lib\n\nprint([1][lib.one()])\n")

    again = team.repro(*GATE, *options, "--failed")

    assert (again.code, sides_that_ran(again)) == (1, ["to"])
    assert again.gate["causes"][0]["used_at"] == ["a.py:3"]


@slow
def test_values_that_still_differ_need_one_run_of_each_side_and_noise_never_blocks(team):
    script = "import os, time, lib\nprint(os.urandom(8).hex())\nprint(time.time())\nprint(lib.one() * {})\n"
    block(team, {"a.py": script.format(1.5)}, "--script", "a.py")

    for factor in (0.5, 0.25):
        team.write("a.py", "# A line more.\n" + script.format(factor))
        again = team.repro(*GATE, "--script", "a.py", "--failed")
        assert (again.code, sides_that_ran(again)) == (1, ["from", "to"])
        assert again.gate["causes"][0]["used_at"] == ["a.py:5"]

    team.write("a.py", script.format(0.15))
    assert team.repro(*GATE, "--script", "a.py", "--failed").code == 0


@slow
def test_a_check_runs_after_those_that_write_files_and_without_the_others(team):
    writes = 'python -c \'import lib; open("one", "w").write(str(lib.one()))\''
    options = ["--check", writes, "--check", "python -c pass", "--check", "grep -x 1 one"]
    block(team, {"a.py": ""}, *options)

    again = team.repro(*GATE, *options, "--failed")

    assert (again.finding_names("introduced"), sides_that_ran(again)) == (["grep -x 1 one"], ["to", "to"])


@pytest.fixture
def suite(project):
    """Give a team with real packages, since its tests need pytest. It returns the gate's arguments."""
    project.write("requirements.txt", "markupsafe==2.0.1\n")
    project.write(".gitignore", "reports\n")
    project.write("app.py", "import markupsafe\ndef price(): return int(markupsafe.__version__[2]) + 1\n")
    return [
        "gate",
        "--upgrade",
        "markupsafe==2.1.5",
        "--python",
        PYTHON,
        "--tests",
        "test_app.py",
        "--",
        "-s",
    ]


@slow
def test_only_the_test_that_blocked_runs_and_a_renamed_one_leads_to_the_whole_gate(project, suite):
    project.write("test_app.py", TESTS)
    commit(project.root, "2022-01-01")
    assert project.repro(*suite).code == 1
    failed = [suite[0], "--failed", *suite[1:]]

    for _ in range(2):
        again = project.repro(*failed)
        assert (again.finding_names("introduced"), sides_that_ran(again)) == (
            ["test_app.py::test_price"],
            ["to"],
        )
        assert "the other test ran" not in (again.out / again.gate["introduced"][0]["log"]).read_text()

    project.write("test_app.py", TESTS.replace("test_price", "test_cost"))
    renamed = project.repro(*failed)
    assert renamed.code != 0
    assert not renamed.gate["partial"]


@slow
def test_a_mended_test_that_needs_the_one_before_it_does_not_block(project, suite):
    tests = (
        "import app\nseen = []\ndef test_a(): seen.append(1)\ndef test_b(): assert app.price() == seen[0]\n"
    )
    project.write("test_app.py", tests)
    commit(project.root, "2022-01-01")
    assert project.repro(*suite).code == 1
    project.write("app.py", "import markupsafe\ndef price(): return len(markupsafe.escape('a'))\n")

    assert project.repro(suite[0], "--failed", *suite[1:]).code == 0
