"""A port as a team gates it: the old code on the old packages, against the new code on the new."""

import pytest

from tests.support.projects import PYTHON, commit, file_texts, snapshot
from tests.support.repositories import git

pytestmark = pytest.mark.slow

GATE = ["gate", "--python", PYTHON, "--from", "requirements.txt", "--upgrade", "lib==2"]
PRICES = "import lib\n\ndef gross(net):\n    taxed = {}\n    return round(taxed, 2)\n"
OLD = PRICES.format("lib.scale(net, 1.2)")
RIGHT = "import math\n" + PRICES.format("lib.times(net, by=1.2)")
WRONG = RIGHT.replace("1.2", "1.02")
PROJECT = """
[build-system]
requires = []
build-backend = "backend"
backend-path = ["."]
[project]
name = "shop"
version = "1"
"""
# A build that turns the project's source into a module, as a compiler would.
BACKEND = """
import pathlib, zipfile
def build_editable(wheel_directory, config_settings=None, metadata_directory=None):
    name = "shop-1-py3-none-any.whl"
    with zipfile.ZipFile(f"{wheel_directory}/{name}", "w") as wheel:
        wheel.writestr("built.py", "RATE = " + pathlib.Path("rate.in").read_text())
        wheel.writestr("shop-1.dist-info/METADATA", "Metadata-Version: 2.1\\nName: shop\\nVersion: 1\\n")
        wheel.writestr("shop-1.dist-info/WHEEL", "Wheel-Version: 1.0\\nRoot-Is-Purelib: true\\n")
        wheel.writestr("shop-1.dist-info/RECORD", "")
    return name
"""


@pytest.fixture
def team(project, index):
    """Give a committed project on `lib` 1. In version 2, `scale` is `times`, and `drift` differs."""
    index.wheel("lib", "1", code="scale = lambda x, y: x * y\ndrift = 1\nsteady = 5")
    index.wheel("lib", "2", code="times = lambda x, by: x * by\ndrift = 2\nsteady = 5")
    project.write("requirements.txt", "lib==1\n")
    project.write(".gitignore", "reports\n.reports\n")
    project.write("prices.py", OLD)
    project.write("main.py", "from prices import gross\nprint(gross(10))\n")
    commit(project.root, "2020-06-01")
    return project


def outside_the_reports(team):
    return {name: entry for name, entry in snapshot(team.root).items() if not name.startswith("reports")}


def test_the_command_that_was_blocked_tells_a_right_port_from_a_wrong_one(team, backend):
    command = [*GATE, "--script=main.py", f"--backend={backend}"]
    assert team.repro(*command).code == 1

    team.write("prices.py", WRONG)
    before = outside_the_reports(team)
    wrong = team.repro(*command)

    (cause,) = wrong.gate["causes"]
    assert (wrong.code, cause["used_at"][0]) == (1, "prices.py:5")
    assert cause["old_code"] == {"prices.py:5": "taxed = lib.scale(net, 1.2)"}
    assert (cause["edit"], cause["may_be_edit"], cause["proved"]) == (False, True, False)
    assert "was  taxed = lib.scale(net, 1.2)" in wrong.output
    assert outside_the_reports(team) == before

    team.write("prices.py", RIGHT)
    right = team.repro(*command)

    assert right.code == 0
    assert (right.gate["from"]["source"], right.gate["to"]["source"]) == ("HEAD", ".")
    assert right.gate["edited"] == ["prices.py"]


@pytest.mark.parametrize(("port", "code"), [(RIGHT, 0), (WRONG, 1)])
def test_a_branch_is_compared_with_where_it_started(team, port, code):
    git(team.root, "branch", "--move", "main")
    git(team.root, "switch", "--create", "port")
    git(team.root, "mv", "prices.py", "tariffs.py")
    git(team.root, "mv", "main.py", "run.py")
    team.write("tariffs.py", port)
    team.write("run.py", "from tariffs import gross\nprint(gross(10))\n")
    team.write("requirements.txt", "lib==2\n")
    commit(team.root, "2020-07-01")

    run = team.repro("gate", "--python", PYTHON, "--script=run.py")

    assert (run.code, run.gate["from"]["source"]) == (code, "main")


def test_both_sources_may_be_commits_whatever_the_folder_has(team):
    team.write("prices.py", WRONG)
    team.write("requirements.txt", "lib==2\n")
    commit(team.root, "2020-07-01")
    team.write("prices.py", RIGHT)
    sides = ["--from=git:HEAD~1:requirements.txt", "--to=git:HEAD:requirements.txt"]

    run = team.repro("gate", "--python", PYTHON, *sides, "--script=main.py")

    assert run.gate["causes"][0]["code"]["prices.py:5"] == "taxed = lib.times(net, by=1.02)"


def test_a_program_that_comes_with_the_port_runs_on_the_old_code_too(team):
    team.write("prices.py", WRONG)
    team.write("smoke.py", "from prices import gross\nprint(gross(3))\n")
    git(team.root, "add", "smoke.py")

    assert team.repro(*GATE, "--script=smoke.py").gate["causes"][0]["used_at"][0] == "prices.py:5"


def test_each_side_builds_the_project_from_its_own_source(team, backend):
    files = {"pyproject.toml": PROJECT, "backend.py": BACKEND, "rate.in": "1.5", "prices.py": "import lib"}
    for name, text in {**files, "main.py": "import built, lib\nprint(built.RATE + lib.steady)\n"}.items():
        team.write(name, text)
    commit(team.root, "2020-07-01")
    team.write("rate.in", "2.5")

    run = team.repro(*GATE, "--script=main.py", f"--backend={backend}", "--out=.reports")

    assert "6.5, and is now 7.5" in run.output
    assert "the edit breaks 1 script" in run.output


def test_a_change_on_purpose_is_the_edits_and_one_acceptance_takes_it(team):
    steady = PRICES.format("net * lib.steady")
    team.write("prices.py", steady)
    team.write("other.py", "import prices\ntotal = prices.gross(1) + 1\nprint(total)\n")
    commit(team.root, "2020-07-01")
    team.write("prices.py", steady.replace("net * ", "2 * net * "))
    command = [*GATE, "--script=main.py", "--script=other.py"]

    (cause,) = team.repro(*command).gate["causes"]

    assert (cause["edit"], cause["blame"], cause["used_at"][0]) == (True, [], "prices.py:4")
    assert cause["next"][0] == "If the edit is meant to change this: --accept cause-of:main.py"
    accepted = team.repro(*command, "--accept=cause-of:main.py")
    assert (accepted.code, accepted.gate["causes"][0]["findings"]) == (0, ["main.py", "other.py"])
    assert team.repro(*command, "--accept=main.py").code == 1


@pytest.mark.parametrize(
    ("edited", "is_blamed"), [("net * lib.drift + 0", True), ("net * lib.drift + 1", False)]
)
def test_a_package_is_to_blame_unless_the_edit_changes_the_value_too(team, edited, is_blamed):
    team.write("prices.py", PRICES.format("net * lib.drift"))
    commit(team.root, "2020-07-01")
    team.write("prices.py", PRICES.format(edited))

    (cause,) = team.repro(*GATE, "--script=main.py").gate["causes"]

    assert (cause["edit"], cause["may_be_edit"], cause["proved"]) == (False, not is_blamed, is_blamed)
    assert [blamed["package"] for blamed in cause["blame"]] == ["lib"]


@pytest.mark.parametrize("program", ["run.py", "-m shop.run"])
def test_a_program_that_was_moved_without_git_is_compared_with_what_it_was(team, program):
    (team.root / "prices.py").unlink()
    team.write(
        "main.py", "import lib\nrows = [1, 2]\ntotal = sum(rows) * lib.steady\nprint('total', total)\n"
    )
    commit(team.root, "2020-07-01")
    text = (team.root / "main.py").read_text()
    (team.root / "main.py").unlink()
    path = "run.py" if program == "run.py" else "shop/run.py"
    team.write(path, text.replace("sum", "max"))

    assert team.repro(*GATE, f"--script={program}").gate["causes"][0]["used_at"][0] == f"{path}:3"


def test_accepting_one_edit_does_not_take_another_in_the_same_file(team):
    team.write("prices.py", "import lib\nRATE = 1.5\nFEE = lib.steady\n")
    team.write("main.py", "import prices\nprint(prices.RATE)\n")
    team.write("other.py", "import prices\nprint(prices.FEE)\n")
    commit(team.root, "2020-07-01")
    team.write("prices.py", "import lib\nRATE = 2.5\nFEE = -lib.steady\n")

    run = team.repro(*GATE, "--script=main.py", "--script=other.py", "--accept=cause-of:main.py")

    assert (run.code, run.gate["causes"][0]["findings"]) == (1, ["other.py"])


def test_a_slip_behind_a_version_check_is_not_laid_at_the_package(team):
    team.write(
        "prices.py", PRICES.format("lib.times(net, by=1.02) if lib.drift == 2 else lib.scale(net, 1.2)")
    )

    (cause,) = team.repro(*GATE, "--script=main.py").gate["causes"]

    assert (cause["may_be_edit"], cause["proved"]) == (True, False)


def test_a_password_that_the_edit_takes_out_is_not_quoted(team):
    team.write("prices.py", PRICES.format("net * lib.steady * len(dict(password='made-up-for-this'))"))
    commit(team.root, "2020-07-01")
    team.write("prices.py", PRICES.format("net * lib.steady * 2"))

    run = team.repro(*GATE, "--script=main.py")

    assert "password='****'" in run.output
    assert not any("made-up-for-this" in text for text in file_texts(run.out).values())


def test_the_folder_as_the_old_source_runs_the_edited_code_on_both_sides(team):
    team.write("prices.py", RIGHT)

    run = team.repro(*GATE, "--script=main.py", "--from-source=.")

    assert (run.code, run.gate["edited"]) == (3, [])
