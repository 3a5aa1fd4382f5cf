"""Which package a cause is laid to, and which trials it takes to prove that."""

from dataclasses import replace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from harness.gate.causes.explaining import CauseFinder, unblamed_causes
from harness.probes.shared_kinds import CHECK, IMPORT
from harness.probes.tests.probe import TEST
from tests.support.fake_upgrade import FakeUpgrade
from tests.support.workbench import ScriptedProbe, fails_if, fails_with

OLD = "a==1 b==1 c==1 d==1 e==1 f==1 g==1 h==1"
NEW = OLD.replace("1", "2")
LOST_QUOTE = "ImportError: cannot import name 'quote' from 'base'"
GATE_AGAIN = "repro gate"


def checks(**results):
    return ScriptedProbe(results, CHECK)


def causes(upgrade, broken=None, *, with_trials=True):
    """Return the causes of what the upgrade breaks, or of the findings that are given."""
    broken = broken or upgrade.evaluate().findings_in("introduced")
    finder = CauseFinder(upgrade.gate, upgrade.pair, broken, upgrade.moves, lambda _: [GATE_AGAIN])
    return list(finder.with_trials()) if with_trials else finder.at_sight()


def blamed(cause):
    return [blame.package for blame in cause.blame]


def trials_of(probe):
    """Return the name of the side of each run that the probe made for a trial."""
    return [side for side, _ in probe.runs if side.startswith("trial")]


@pytest.mark.parametrize("culprit", "abcdefgh")
def test_a_package_that_no_error_names_is_proved_by_a_few_holds(culprit):
    probe = checks(total=fails_with(f"{culprit}==2"))

    (cause,) = causes(FakeUpgrade(OLD, NEW, probe))

    assert [blame.model_dump() for blame in cause.blame] == [
        {"package": culprit, "before": "1", "after": "2"}
    ]
    assert cause.proved
    assert (cause.next[0], cause.next[-1]) == (f"Hold {culprit} at 1: --hold {culprit}", GATE_AGAIN)
    assert len(trials_of(probe)) <= 6


def test_the_package_that_the_error_names_is_tried_first():
    probe = checks(total=fails_with("g==2", message="ValueError: g is unhappy"))

    (cause,) = causes(FakeUpgrade(OLD, NEW, probe))

    assert (blamed(cause), cause.proved, len(trials_of(probe))) == (["g"], True, 1)


def test_an_evident_package_takes_no_trial():
    upgrade = FakeUpgrade(OLD, NEW, checks(total=fails_with("g==2", message="No module named 'g.old'")))

    (cause,) = causes(upgrade)

    assert (blamed(cause), cause.proved, upgrade.further_sides()) == (["g"], True, [])


def test_two_packages_that_each_break_it_are_both_blamed():
    (cause,) = causes(FakeUpgrade(OLD, NEW, checks(total=fails_with("c==2", "f==2"))))

    assert (sorted(blamed(cause)), cause.proved) == (["c", "f"], True)


def test_a_hold_that_mends_only_by_taking_another_package_back_is_not_blamed():
    probe = checks(total=fails_with("top==2", message="ValueError: deep is unhappy"))
    upgrade = FakeUpgrade("top==1 deep==1", "top==2 deep==2", probe, releases={"top==2": ["deep>=2"]})

    (cause,) = causes(upgrade)

    assert (blamed(cause), cause.proved) == (["top"], True)


def test_a_package_that_is_new_is_not_blamed_for_the_one_that_brought_it():
    probe = checks(total=fails_with("fresh==1", message="ValueError: fresh is unhappy"))
    upgrade = FakeUpgrade("top==1", "top==2 fresh==1", probe, releases={"top==2": ["fresh"]})

    (cause,) = causes(upgrade)

    assert (blamed(cause), cause.proved) == (["top"], True)


def test_a_hold_that_cannot_be_built_or_has_no_answer_proves_nothing():
    def total(side):
        if side.name.startswith("trial"):
            return "error"
        return fails_with("a==2")(side)

    without_an_answer = FakeUpgrade("a==1 b==1", "a==2 b==2", checks(total=total))
    unbuilt = FakeUpgrade(
        "a==1 b==1",
        "a==2 b==2 glue==2",
        checks(total=fails_with("a==2")),
        releases={"a==1": ["glue<2"], "glue==1": []},
        unbuildable=["glue==1"],
    )

    assert [cause.proved for cause in causes(without_an_answer)] == [False]
    assert [cause.proved for cause in causes(unbuilt)] == [False]


def test_where_no_hold_mends_it_the_three_likeliest_are_named_and_none_is_to_be_held():
    on_every_new_side = fails_if(lambda side: not side.name.startswith("from"), "ValueError: g is unhappy")

    (cause,) = causes(FakeUpgrade(OLD, NEW, checks(total=on_every_new_side), indirect=["a"]))

    assert (blamed(cause), cause.proved) == (["g", "b", "c"], False)
    assert cause.next == ["To go on all the same: --accept total", GATE_AGAIN]


def test_where_no_hold_mends_it_a_python_that_moved_is_the_likeliest():
    probe = checks(total=fails_if(lambda side: side.python == "3.12", "ValueError: g is unhappy"))

    (cause,) = causes(FakeUpgrade(OLD, NEW, probe, new_python="3.12"))

    assert (blamed(cause), cause.proved) == (["python", "g", "a"], False)


def test_at_sight_no_trial_starts_and_only_what_is_evident_is_proved():
    probe = checks(
        evident=fails_with("g==2", message="No module named 'g.old'"),
        likely=fails_with("f==2", message="ValueError: f is unhappy"),
    )
    upgrade = FakeUpgrade(OLD, NEW, probe)

    evident, likely = causes(upgrade, with_trials=False)

    assert (blamed(evident), evident.proved) == (["g"], True)
    assert (blamed(likely), likely.proved) == (["f", "a", "b"], False)
    assert upgrade.further_sides() == []


def test_an_accepted_cause_gets_no_trial_and_no_steps():
    upgrade = FakeUpgrade(OLD, NEW, checks(total=fails_with("g==2")), accept={"total": "Known."})

    (cause,) = causes(upgrade)

    assert (cause.accepted, cause.proved, cause.next, upgrade.further_sides()) == ("Known.", False, [], [])


def test_one_run_of_a_trial_serves_every_cause():
    probe = checks(first=fails_with("b==2"), second=fails_with("a==2"), third=fails_with("b==2"))

    first, second, third = causes(FakeUpgrade(OLD, NEW, probe))

    assert (blamed(first), blamed(second), blamed(third)) == (["b"], ["a"], ["b"])
    assert trials_of(probe) == ["trial-1", "trial-2"]


def test_a_trial_runs_only_the_quickest_probe_that_showed_the_cause():
    result = fails_with("a==2", message="ValueError: too large")
    slow = ScriptedProbe({"t.py::test": result}, TEST)
    quick = ScriptedProbe({"app": result}, IMPORT)

    (cause,) = causes(FakeUpgrade(OLD, NEW, slow, quick))

    assert (cause.findings, cause.kinds) == (["app", "t.py::test"], ["import", "test"])
    assert (trials_of(quick), trials_of(slow)) == (["trial-1"], [])


def upgrade_of_base(library, mended_in, **options):
    """Return an upgrade that breaks a library which stays behind at 1, and whose newest release is 3."""

    def is_broken(side):
        return side.versions["base"] == "2" and side.versions[library] < mended_in

    probe = checks(start=fails_if(is_broken, f"{LOST_QUOTE} in {library}"))
    releases = {f"{library}==2": ["base"], f"{library}==3": ["base"], "base==3": []}
    old = f"{library}==1 base==1"
    new = f"{library}==1 base==2"
    return FakeUpgrade(old, new, probe, releases=releases, upgrade=["base==2"], **options)


def test_a_library_that_stayed_behind_is_offered_in_its_newest_release_if_that_mends_it():
    upgrade = upgrade_of_base("web", mended_in="2")

    (cause,) = causes(upgrade)

    assert cause.next[:2] == ["Upgrade web too, which mends it: --upgrade web==3", "Stay on base 1"]
    assert [side.versions for side in upgrade.further_sides()] == [{"web": "3", "base": "2"}]


@pytest.mark.parametrize(
    "upgrade",
    [
        pytest.param(upgrade_of_base("web", mended_in="4"), id="no release mends it"),
        pytest.param(upgrade_of_base("web", mended_in="2", indirect=["web"]), id="indirect"),
        pytest.param(upgrade_of_base("web", mended_in="2", hold=["web"]), id="the team holds it"),
        pytest.param(upgrade_of_base("pytest", mended_in="2"), id="pytest is in every traceback"),
    ],
)
def test_otherwise_no_newer_release_is_offered_and_the_blame_stands(upgrade):
    (cause,) = causes(upgrade)

    assert (blamed(cause), cause.proved, cause.next[0]) == (["base"], True, "Stay on base 1")


def test_a_newer_release_is_not_offered_if_it_would_undo_the_upgrade():
    probe = checks(start=fails_with("base==2", message=f"{LOST_QUOTE} in web"))
    upgrade = FakeUpgrade("web==1 base==1", "web==1 base==2", probe, releases={"web==2": ["base<2"]})

    (cause,) = causes(upgrade)

    assert cause.next[0] == "Hold base at 1: --hold base"


MISLEADING_REASONS = ["", "No module named 'b'", "ValueError: c is unhappy (a.py:1)", "site-packages/d/x.py"]


@settings(max_examples=20)
@given(st.sampled_from(MISLEADING_REASONS) | st.text(), st.booleans())
def test_rewording_a_findings_reason_changes_no_blame(wording, with_trials):
    probe = checks(
        evident=fails_with("g==2", message="No module named 'g.old'"),
        likely=fails_with("f==2", message="ValueError: f is unhappy"),
        silent=fails_with("e==2"),
    )
    upgrade = FakeUpgrade(OLD, NEW, probe)
    broken = upgrade.evaluate().findings_in("introduced")
    reworded = [replace(finding, reason=wording) for finding in broken]

    assert causes(upgrade, reworded, with_trials=with_trials) == causes(
        upgrade, broken, with_trials=with_trials
    )


def test_a_gate_that_stopped_has_its_causes_without_blame():
    upgrade = FakeUpgrade("a==1", "a==2", checks(first=fails_with("a==2"), second=fails_with("a==2")))

    unblamed = unblamed_causes(upgrade.evaluate().findings_in("introduced"), {"first": "Known."})

    assert [(cause.findings, cause.accepted) for cause in unblamed] == [
        (["second"], None),
        (["first"], "Known."),
    ]
    assert not any(cause.blame or cause.proved or cause.next for cause in unblamed)
