"""The step that holds the blamed packages back is one that resolves."""

import pytest

from harness.gate.causes.blaming import Blame
from harness.gate.causes.grouping import FindingGroup
from harness.gate.causes.holding import holding_for
from harness.gate.causes.steps import next_steps
from harness.gate.causes.trials import Trials
from harness.probes.tests.probe import TEST
from tests.support.fake_upgrade import FakeUpgrade
from tests.support.workbench import broken_finding

TOP_NEEDS_IT = {"top==3": ["deep>=2"]}
TOP_HAS_A_RELEASE_BETWEEN = {"top==3": ["deep>=2"], "top==2": ["deep"]}
CONFLICT = "(the new top cannot be installed beside deep 1)"


def steps_that_hold(upgrade, *blamed):
    blame = Blame([move for move in upgrade.moves if move.name in blamed], proved=True)
    holding = holding_for(blame, Trials(upgrade.gate, upgrade.pair, []))
    return next_steps(FindingGroup([broken_finding(TEST, "t.py::a")]), blame, upgrade.settings, holding)[:-1]


@pytest.mark.parametrize(
    ("releases", "settings", "step"),
    [
        ({}, {"upgrade": ["top==3"]}, "Hold deep at 1: --hold deep"),
        (TOP_NEEDS_IT, {"upgrade": ["top==3"]}, f"Stay on top 1 and deep 1 {CONFLICT}"),
        # This hold resolves, but then nothing is upgraded.
        (TOP_NEEDS_IT, {"upgrade": ["top"]}, f"Stay on top 1 and deep 1 {CONFLICT}"),
        (TOP_NEEDS_IT, {"to": "new.txt"}, f"Stay on top 1 and deep 1 {CONFLICT}"),
        (TOP_NEEDS_IT, {"upgrade": ["top==3", "deep==2"]}, f"Stay on top 1 and deep 1 {CONFLICT}"),
        (
            TOP_HAS_A_RELEASE_BETWEEN,
            {"upgrade": ["top"]},
            "Hold deep at 1, which leaves top at 2: --hold deep",
        ),
        (
            TOP_HAS_A_RELEASE_BETWEEN,
            {"upgrade": ["top==3"]},
            "Hold deep at 1, which leaves top at 2: --hold deep --upgrade top==2",
        ),
        (TOP_HAS_A_RELEASE_BETWEEN, {"to": "new.txt"}, f"Stay on deep 1, with top 2 {CONFLICT}"),
    ],
)
def test_what_needs_the_newer_package_goes_back_as_far_as_it_must(releases, settings, step):
    upgrade = FakeUpgrade("top==1 deep==1", "top==3 deep==2", releases=releases, **settings)

    assert steps_that_hold(upgrade, "deep") == [step]


@pytest.mark.parametrize(
    ("blamed", "asked_for", "steps"),
    [
        (["lib", "base"], ["other"], ["Hold base at 3 and lib at 1: --hold base --hold lib"]),
        (["lib", "base"], ["base"], ["Stay on base 3 and lib 1"]),
        (["python"], [], ["Stay on python 3.11"]),
        (["added", "lib"], [], ["Hold lib at 1: --hold lib"]),
        (["added"], [], []),
    ],
)
def test_hold_is_advised_only_where_the_gate_would_take_it(blamed, asked_for, steps):
    old = "lib==1 base==3 other==1"
    new = "lib==2 base==4 other==2 added==1"
    upgrade = FakeUpgrade(old, new, new_python="3.12", upgrade=asked_for)

    assert steps_that_hold(upgrade, *blamed) == steps
