"""Tests that an edit deletes, skips, weakens, renames or ports, in whole gates."""

import pytest

from tests.support.projects import commit
from tests.support.suite_team import GATE, GATE_WITH_TESTS, write_suite_team

pytestmark = pytest.mark.slow

# It stands for a library that renames `old_name`.
LIBRARY = """
    from own import NEW
    globals()["new_name" if NEW else "old_name"] = list
"""
CODE = "def half(n):\n    return n / 2\n\ndef third(n):\n    return n / 3\n"
SLIP = CODE.replace("n / 2", "n // 2")
HEAD = "import pytest, shop\nfrom tests_library import *\n"


@pytest.fixture
def team(project):
    write_suite_team(project)
    project.write(".gitignore", "reports\n")
    project.write("tests_library.py", LIBRARY)
    project.write("shop.py", CODE)
    project.write("tests/test_other.py", "def test_other(): pass\n")
    return project


def edit_tests(team, versions):
    """Commit the first text of each file of tests, and then write its second. None deletes it."""
    for name, (old, _) in versions.items():
        team.write(f"tests/test_{name}.py", HEAD + old)
    commit(team.root, "2024-01-01")
    for name, (_, new) in versions.items():
        if new is None:
            (team.root / f"tests/test_{name}.py").unlink()
        else:
            team.write(f"tests/test_{name}.py", HEAD + new)


def files_in(run, list_name):
    names = run.finding_names(list_name)
    return {name.partition(".py")[0].removeprefix("tests/test_") for name in names if "::" in name}


def test_no_edit_of_a_test_hides_a_slip(team):
    exact = "def test_half():\n    assert shop.half(3) == pytest.approx(1.5, abs=0.01)\n"
    versions = {
        "deleted": (exact, None),
        "skipped": (exact, f"@pytest.mark.skip\n{exact}"),
        "xfailed": (exact, f"@pytest.mark.xfail\n{exact}"),
        "dropped": (exact, "def test_half():\n    shop.half(3)\n"),
        "widened": (exact, exact.replace("0.01", "1")),
        "expects_another": (exact, exact.replace("1.5", "1")),
        "other_input": (exact, exact.replace("(3)", "(4)").replace("1.5", "2")),
    }
    edit_tests(team, versions)
    team.write("shop.py", SLIP)

    run = team.repro(*GATE_WITH_TESTS)

    assert (run.code, files_in(run, "introduced")) == (1, set(versions))


@pytest.mark.parametrize(
    ("file", "text"),
    [
        ("tests/conftest.py", "collect_ignore = ['test_half.py']\n"),
        ("pytest.ini", "[pytest]\naddopts = -k 'not half'\n"),
    ],
)
def test_nor_does_a_new_conftest_or_a_setting(team, file, text):
    team.write("tests/test_half.py", f"{HEAD}def test_half(): assert not NEW\n")
    commit(team.root, "2024-01-01")
    team.write(file, text)

    run = team.repro(*GATE_WITH_TESTS)

    assert (run.code, run.finding_names("introduced")) == (1, ["tests/test_half.py::test_half"])


def test_a_test_that_is_renamed_or_ported_is_no_finding(team):
    plain = "def test_half():\n    assert shop.half(3) == 1.5\n"
    to_port = "def test_third():\n    (n,) = old_name([6])\n    assert shop.third(n) > 1\n"
    ported = to_port.replace("old_name", "new_name")
    with_parameters = "@pytest.mark.parametrize('n', [3, 5])\ndef test_all(n): assert shop.half(n) == n / 2\n"
    edit_tests(
        team,
        {
            "renamed": (plain, plain.replace("test_half", "test_one_half")),
            "into_a_class": (plain, "class TestShop:\n    def test_half(self): assert shop.half(3) == 1.5\n"),
            "with_parameters": (plain, with_parameters),
            "other_input": (plain, plain.replace("(3) == 1.5", "(5) == 2.5")),
            "ported": (to_port, ported),
            "ported_and_renamed": (to_port, ported.replace("test_third", "test_a_third")),
            "ported_with_other_input": (to_port, ported.replace("[6]", "[9]")),
            "ported_with_parameters": (
                "def test_each():\n    assert shop.half(*old_name([7])) == 3.5\n    assert shop.half(9)\n",
                "@pytest.mark.parametrize('n', [7, 9])\ndef test_each(n): assert shop.half(n) == n / 2\n",
            ),
            "moved": (to_port.replace("test_third", "test_moved"), None),
        },
    )
    team.write("tests/test_untracked.py", HEAD + ported.replace("test_third", "test_moved"))

    run = team.repro(*GATE_WITH_TESTS)

    assert run.code == 0
    assert any("other inputs" in note and "ported_with_other_input" in note for note in run.gate["notes"])


def test_where_the_old_version_cannot_run_the_values_and_the_assertions_decide(team):
    weak = "def test_half():\n    (n,) = old_name([3])\n    assert shop.half(n) > 0\n"
    unwatched = "def test_list():\n    assert len(old_name([3, 4])) == 2\n"
    edit_tests(
        team,
        {
            "weak": (weak, weak.replace("old_name", "new_name")),
            "dropped": (unwatched, "def test_list():\n    new_name([3, 4])\n"),
            "loosened": (unwatched, unwatched.replace("old_name", "new_name").replace("== 2", "> 0")),
            "deleted": (unwatched, ""),
        },
    )
    team.write("shop.py", SLIP)
    team.write("tests/test_added.py", "def test_added(): assert False\n")

    run = team.repro(*GATE_WITH_TESTS)

    assert files_in(run, "introduced") == {"weak"}
    assert files_in(run, "unknown") == {"dropped", "loosened", "deleted", "added"}


@pytest.mark.parametrize("options", [[], ["--tests=tests/test_old.py"], ["--tests=tests/test_new.py"]])
def test_a_path_that_one_side_lacks_is_found_under_its_other_name(team, options, isolation):
    weak = f"{HEAD}def test_half(): assert shop.half(3) > 0\n"
    team.write("tests/test_old.py", weak)
    commit(team.root, "2024-01-01")
    (team.root / "tests/test_old.py").rename(team.root / "tests/test_new.py")
    team.write("shop.py", SLIP)
    commit(team.root, "2024-01-02")

    run = team.repro(*GATE, "--from-source=HEAD~", *options)

    assert (run.code, run.gate["unknown"]) == (1, [])
    assert [cause["used_at"][0] for cause in run.gate["causes"]] == ["shop.py:2"]


def test_the_default_tests_include_those_that_only_the_old_side_has(team, isolation):
    team.write("test_half.py", f"{HEAD}def test_half(): assert shop.half(3) == 1.5\n")
    commit(team.root, "2024-01-01")
    (team.root / "test_half.py").unlink()
    team.write("shop.py", SLIP)

    assert team.repro(*GATE).finding_names("introduced") == ["test_half.py::test_half"]


def test_an_added_test_is_run_on_the_old_code_too(team):
    commit(team.root, "2024-01-01")
    team.write("tests/test_added.py", f"{HEAD}def test_half(): assert shop.half(3) > 0\n")
    commit(team.root, "2024-01-02")
    command = [*GATE, "--from-source=HEAD~", "--tests=tests/test_added.py"]
    assert team.repro(*command).code == 0

    team.write("shop.py", SLIP)

    assert team.repro(*command).finding_names("introduced") == ["tests/test_added.py::test_half"]


def test_code_that_is_already_ported_is_allowed_if_all_its_tests_pass(team):
    team.write("tests/test_ported.py", "from tests_library import new_name\ndef test_a(): assert new_name\n")

    run = team.repro(*GATE, "--tests=tests/test_ported.py")

    assert (run.code, run.finding_names("fixed")) == (0, ["tests/test_ported.py::test_a"])
    assert any("--from-source" in note for note in run.gate["notes"])
