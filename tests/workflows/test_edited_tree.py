"""`repro upgrade` and `repro bisect` on a tree with edits, and the searches that a gate then suggests."""

import json

import pytest

from tests.support.projects import PYTHON, commit, run_pasted

pytestmark = pytest.mark.slow

UPGRADE = ["upgrade", "--python", PYTHON, "--script", "app.py"]
GATE = ["gate", "--upgrade", "lib==4", "--python", PYTHON, "--script", "app.py"]


@pytest.fixture
def team(project, index):
    """Give a project whose library has `old` only in release 1, `new` from 2, and another `kept` in 4."""
    releases = [("old", 1), ("new", 1), ("new", 1), ("new", 2)]
    for number, (name, kept) in enumerate(releases, 1):
        code = f"def {name}(): return 5\ndef kept(): return {kept}"
        index.wheel("lib", str(number), f"202{number}-01-01", code=code)
    project.write("requirements.txt", "lib==1\n")
    project.write(".gitignore", "reports\n")
    return project


def edit(team, committed, edited):
    team.write("app.py", f"import lib\n{committed}\n")
    commit(team.root, "2021-06-01")
    team.write("app.py", f"import lib\n{edited}\n")


def test_a_port_that_needs_newer_packages_goes_as_far_as_it_works(team):
    edit(team, "print(lib.old(), lib.kept())", "print(lib.new(), lib.kept())")

    run = team.repro(*UPGRADE)

    report = run.upgrade
    assert (run.code, report["verdict"], report["to"]["packages"]["lib"]) == (0, "partial", "3")
    assert (report["from"]["source"], report["to"]["source"], report["edited"]) == ("HEAD", ".", ["app.py"])
    assert "had the code of HEAD" in run.output
    assert "had the code of HEAD" in (run.out / "upgrade.md").read_text()


def test_a_break_of_the_edit_holds_no_package_back_and_can_be_accepted(team):
    edit(team, "print(len(lib.NAME))", "print(len(lib.NAME) + 1)")

    run = team.repro(*UPGRADE)

    assert (run.code, run.upgrade["held"], run.upgrade["evaluations"]) == (1, [], 1)
    assert [(cause["edit"], cause["used_at"]) for cause in run.upgrade["causes"]] == [(True, ["app.py:2"])]
    assert "your edit is to blame" in run.output
    assert "--accept app.py" in run.output
    assert team.repro(*UPGRADE, "--accept", "app.py").upgrade["verdict"] == "newest"


def test_answers_for_one_old_source_do_not_serve_another(team):
    edit(team, "print(lib.old())", "print(lib.new())")
    assert team.repro(*UPGRADE).upgrade["verdict"] == "newest"
    edit(team, "print(lib.old() + 1)", "print(lib.new())")

    run = team.repro(*UPGRADE, "--write")

    assert (run.code, (team.root / "requirements.txt").read_text()) == (1, "lib==1\n")


def test_the_suggested_bisection_works_where_the_edit_runs_on_the_old_packages(team):
    edit(team, "print(lib.kept())", "value = lib.kept()\nprint(value)")
    blocked = team.repro(*GATE)
    assert "--reduce" in blocked.output

    search = run_pasted(team, blocked.gate["introduced"][0]["bisect"])

    assert "lib 3 (2023-01-01) is good, 4 (2024-01-01) is bad" in search.stdout
    assert "Every run had the code of this folder." in search.stdout


def test_no_search_is_suggested_where_the_edit_needs_the_new_packages(team):
    edit(team, "print(lib.old(), lib.kept())", "print(lib.new(), lib.kept())")

    blocked = team.repro(*GATE)

    assert [finding["bisect"] for finding in blocked.gate["introduced"]] == [None]
    assert "--reduce" not in blocked.output


def test_a_bisection_can_run_the_committed_code(team):
    edit(team, "lib.old()", "lib.new()")
    ends = ["--package", "lib", "--good", "1", "--bad", "4", "--from", "requirements.txt", "--python", PYTHON]

    run = team.repro("bisect", "--check", "python app.py", *ends, "--from-source", "HEAD")

    record = json.loads((run.out / "bisect.json").read_text())
    assert (record["culprits"][0]["bad"], record["source"]) == ("2", "HEAD")
    assert "Every run had the code of HEAD" in run.output
