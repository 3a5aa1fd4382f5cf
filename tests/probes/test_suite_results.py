"""What the team's functions give to its tests is compared, in whole gates."""

import pytest

from tests.support.projects import commit
from tests.support.suite_team import GATE_WITH_TESTS, write_suite_team

pytestmark = pytest.mark.slow

PRICES = """
    import idna

    def rate():
        return 1.2 if idna.__version__ == "3.4" else 1.02

    def gross(net):
        taxed = net * rate()
        return [taxed, net]

    def double(net):
        return 2 * net
"""


@pytest.fixture
def team(project):
    return write_suite_team(project)


def test_a_silent_change_under_a_weak_test_blocks_where_the_sides_part(team, backend):
    team.write("prices.py", PRICES)
    team.write(
        "tests/test_prices.py",
        """
        import prices
        def test_gross(): assert len(prices.gross(10)) == 2
        def test_double(): assert prices.double(10)
        """,
    )

    run = team.repro(*GATE_WITH_TESTS, "--backend", backend)

    (cause,) = run.gate["causes"]
    assert (run.code, cause["findings"]) == (1, ["tests/test_prices.py::test_gross"])
    assert cause["reason"].startswith("prices.py:4  the result of rate was 1.2, and is now 1.02")
    assert [move["package"] for move in cause["blame"]] == ["idna"]
    assert team.repro(*GATE_WITH_TESTS, "--accept", "tests/test_prices.py").code == 0


def test_a_suite_whose_values_agree_runs_once_on_each_side_though_they_are_random(team):
    team.write(
        "draws.py",
        """
        import random, tempfile, uuid
        def draw(folder):
            return random.random(), str(uuid.uuid4()), tempfile.mkdtemp(), folder, list({*"abcd"})
        """,
    )
    team.write("tests/test_draws.py", "import draws\ndef test_draw(tmp_path): assert draws.draw(tmp_path)\n")

    run = team.repro(*GATE_WITH_TESTS)

    assert run.code == 0
    assert len(list(run.out.glob("logs/your-tests-*"))) == 2
    assert "No difference was found in 1 value that your functions gave to your tests." in run.gate["notes"]


@pytest.mark.parametrize(("requirement", "options"), [("pytest==4.6.11", []), ("pytest-xdist", ["-n", "2"])])
def test_an_old_pytest_and_xdist_find_the_same(team, requirement, options):
    team.write("prices.py", PRICES)
    team.write(
        "tests/test_prices.py",
        """
        import prices, pytest
        @pytest.fixture(scope="module")
        def amounts(): return prices.gross(10)
        def test_a(amounts): assert len(amounts) == 2
        def test_b(amounts): assert amounts
        def test_c(): assert prices.double(10)
        """,
    )

    run = team.repro(*GATE_WITH_TESTS, "--python", "3.9", "--with", requirement, "--", *options)

    assert run.finding_names("introduced") == ["tests/test_prices.py::test_a", "tests/test_prices.py::test_b"]


@pytest.mark.parametrize("jobs", [1, 2])
def test_a_test_that_fails_only_when_it_is_watched_has_its_own_outcome(team, jobs):
    team.write("prices.py", PRICES)
    team.write(
        "tests/test_prices.py",
        """
        import prices
        from own import NEW
        def is_plain(): return "record_result" not in prices.double.__code__.co_names
        def test_on_both_sides(): assert is_plain()
        def test_on_the_new_side(): assert is_plain() or not NEW
        """,
    )

    run = team.repro(*GATE_WITH_TESTS, "--jobs", jobs)

    assert (run.code, run.gate["remaining"], run.gate["fixed"]) == (0, [], [])


def test_a_slip_in_a_port_is_named_at_its_edited_line_though_the_test_was_renamed(team):
    team.write("sums.py", "def mean(numbers):\n    count = len(numbers)\n    return sum(numbers) / count\n")
    team.write("tests/test_sums.py", "import sums\ndef test_mean():\n    assert sums.mean([1, 2]) > 0\n")
    commit(team.root, "2024-01-01")
    team.write("sums.py", "import math\ndef mean(xs):\n    count = len(xs) - 1\n    return sum(xs) / count\n")
    team.write("tests/test_sums.py", "import sums\ndef test_average():\n    assert sums.mean([1, 2]) > 0\n")

    run = team.repro(*GATE_WITH_TESTS)

    (cause,) = run.gate["causes"]
    assert (run.code, cause["used_at"][0], cause["edit"]) == (1, "sums.py:3", True)


def test_failed_looks_again_at_a_tests_values_in_one_run_of_each_side(team):
    team.write("prices.py", PRICES)
    team.write("tests/test_prices.py", "import prices\ndef test_gross(): assert prices.gross(10)\n")
    commit(team.root, "2024-01-01")
    assert team.repro(*GATE_WITH_TESTS).code == 1

    run = team.repro(*GATE_WITH_TESTS, "--failed")

    assert (run.code, len(list(run.out.glob("logs/your-tests-*")))) == (1, 2)

    team.write("prices.py", PRICES.replace("1.02", "1.2"))

    assert team.repro(*GATE_WITH_TESTS, "--failed").code == 0
