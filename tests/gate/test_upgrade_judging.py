"""How `repro upgrade` judges a set of versions, and says why each package stops short."""

from dataclasses import replace

import pytest

from harness.core.conditions import Clause
from harness.core.errors import SetupError
from harness.core.model import Need
from harness.probes.shared_kinds import CHECK, IMPORT
from harness.search.newest.search import NewestSetSearch
from harness.search.newest.world import NoAnswer
from harness.workflows.upgrade.holds import held_packages, newest_beyond_the_bounds
from tests.support.fake_upgrade import FakeSearch
from tests.support.values import CASE
from tests.support.workbench import ScriptedProbe, fails_if, fails_with

RELEASES = {f"lib=={number}": [] for number in range(1, 7)} | {"fine==1": [], "fine==2": []}
LOST = "AttributeError: module 'lib' has no attribute 'Inf'"
WRONG = "ValueError: wrong total"
SOUND = fails_with()


@pytest.fixture
def search_with(tmp_path):
    """Give a function that makes a search from `lib` 1 and `fine` 1, with these probes and options."""

    def make(*probes, releases=(), **options):
        all_releases = RELEASES | dict(releases)
        return FakeSearch(tmp_path, "lib==1 fine==1", *probes, releases=all_releases, **options)

    return make


def imports(**results):
    return ScriptedProbe(results, IMPORT)


def checks(**results):
    return ScriptedProbe(results, CHECK)


def quick_tries(probe):
    """Return the names that each quick try asked this probe for."""
    return [set(only) for side, only in probe.runs if side.startswith("trial")]


def findings_of(faults):
    return [set(fault.findings) for fault in faults]


def test_a_whole_gate_is_run_once_and_answers_every_later_question(search_with):
    search = search_with(imports(a=fails_with("lib==6", message=LOST)), checks(total=SOUND))

    faults = search.judge("lib==6")

    assert findings_of(faults) == [{"a"}]
    assert search.judge("lib==6") == search.judge("lib==6", only=faults) == faults
    assert (search.judge("lib==5"), search.judge("lib==5", only=faults)) == ([], [])
    assert search.world.evaluations == 2
    assert [search.world.report(versions).verdict for versions in search.world.gated] == [
        "blocked",
        "allowed",
    ]


def test_a_quick_try_looks_for_the_quickest_kind_first_and_stops_at_a_fault(search_with):
    quick = imports(a=fails_with("lib==6", "lib==5", message=LOST), b=SOUND)
    slow = checks(total=fails_with("lib==6", "lib==5", "lib==4", message=WRONG))
    search = search_with(slow, quick)
    faults = search.judge("lib==6")

    assert findings_of(search.judge("lib==5", only=faults)) == [{"a"}]
    assert (quick_tries(quick), quick_tries(slow)) == ([{"a"}], [])
    assert findings_of(search.judge("lib==4", only=faults)) == [{"total"}]
    assert (quick_tries(quick), quick_tries(slow)) == ([{"a"}, {"a"}], [{"total"}])


def test_a_quick_try_asks_only_for_what_is_not_yet_known_of_the_set(search_with):
    probe = checks(a=fails_with("lib==6"), b=fails_with("lib==6", "lib==5"), c=fails_with("lib==6"))
    search = search_with(probe)
    first, second, third = search.judge("lib==6")

    search.judge("lib==5", only=[first, second])
    search.judge("lib==5", only=[first, second])
    remaining = search.judge("lib==5", only=[first, second, third])

    assert (quick_tries(probe), findings_of(remaining)) == ([{"a", "b"}, {"c"}], [{"b"}])


def test_a_set_that_passes_its_quick_try_still_needs_a_whole_gate_and_one_that_fails_needs_none(search_with):
    search = search_with(checks(a=fails_with("lib==6", "lib==5"), b=fails_with("lib==4")))
    faults = search.judge("lib==6")

    assert search.judge("lib==4", only=faults) == []
    assert findings_of(search.judge("lib==4")) == [{"b"}]
    assert search.judge("lib==5", only=faults) == search.judge("lib==5") != []
    assert [versions["lib"] for versions in search.world.gated] == ["6", "4"]


def test_a_set_that_cannot_be_built_has_that_fault_and_is_not_tried_again(search_with):
    search = search_with(checks(total=fails_with("lib==6")), unbuildable=["lib==5"])
    faults = search.judge("lib==6")

    (unbuilt,) = search.judge("lib==5", only=faults)

    assert (unbuilt.kind, unbuilt.owner) == ("build", "lib")
    assert search.judge("lib==5", only=faults) == search.judge("lib==5") == [unbuilt]
    assert search.world.evaluations == 2


def test_looking_for_the_fault_of_a_build_builds_the_set_once_and_runs_nothing(search_with):
    probe = checks(total=SOUND)
    search = search_with(probe, unbuildable=["lib==6", "lib==5"])
    faults = search.judge("lib==6")

    assert [fault.kind for fault in search.judge("lib==5", only=faults)] == ["build"]
    assert search.judge("lib==4", only=faults) == search.judge("lib==4", only=faults) == []
    assert (search.world.evaluations, probe.runs) == (3, [])


def test_an_old_side_that_cannot_be_built_ends_the_search(search_with):
    search = search_with(checks(total=SOUND), unbuildable=["fine==1"])

    with pytest.raises(SetupError, match="fine==1"):
        search.judge("lib==6")


def test_a_probe_that_cannot_run_ends_the_search_and_is_no_fault_of_the_set(search_with):
    def cannot_run(side):
        raise SetupError("No room.")

    with pytest.raises(SetupError, match="No room"):
        search_with(checks(total=cannot_run)).judge("lib==6")


def test_a_gate_that_compares_nothing_ends_the_search(search_with):
    with pytest.raises(NoAnswer, match="nothing was compared") as raised:
        search_with(checks(total=lambda _: "failed")).judge("lib==6")

    assert raised.value.report.verdict == "inconclusive"


class Troubled(ScriptedProbe):
    """A probe that reports a problem beside `lib` 5."""

    def completed(self, comparison, evaluation, old):
        if comparison.new.versions["lib"] == "5":
            return replace(evaluation, problems=["No pytest."])
        return evaluation


@pytest.mark.parametrize("is_quick", [True, False])
def test_a_problem_ends_the_search_even_beside_a_fault(search_with, is_quick):
    search = search_with(Troubled({"total": fails_with("lib==6", "lib==5")}, CHECK))
    faults = search.judge("lib==6")

    with pytest.raises(NoAnswer) as raised:
        search.judge("lib==5", only=faults if is_quick else None)

    assert raised.value.reason == "No pytest."


@pytest.mark.parametrize(("affected", "expected"), [(">=3", ["3", "6"]), (">=1", [])])
def test_a_known_bug_is_expected_where_the_catalog_has_it_and_the_old_side_does_not(
    search_with, affected, expected
):
    case = replace(CASE, affected=((Clause("lib", affected),),))
    search = search_with(checks(total=fails_with("lib==6", message="KeyError: the bug")), cases=[case])
    (fault,) = search.judge("lib==6")

    def expected_in(fault):
        return [number for number in "236" if search.world.expects(search.resolve(f"lib=={number}"), fault)]

    assert expected_in(fault) == expected
    assert expected_in(fault.model_copy(update={"doubt": True})) == []


def holds_after_a_search(search):
    """Run the whole search, and return the packages that stop short, by name."""
    newest_set = NewestSetSearch(search.world)
    newest_set.run()
    beyond = newest_beyond_the_bounds(newest_set, search.candidates)
    held = held_packages(newest_set, search.candidates, newest_set.base, beyond)
    return {package.package: package for package in held}


def blame_of(cause):
    return [(blame.package, blame.before, blame.after) for blame in cause.blame]


def test_a_hold_has_the_cause_of_the_next_release_and_each_later_cause_once(search_with):
    def total(side):
        errors = {"2": LOST, "4": LOST, "5": WRONG, "6": WRONG}
        return errors.get(side.versions["lib"], "passed")

    held = holds_after_a_search(search_with(checks(total=total)))

    assert list(held) == ["lib"]
    hold = held["lib"]
    assert (hold.version, hold.next, hold.newest, hold.requirement, hold.untried) == ("3", "4", "6", None, [])
    assert [(cause.reason, blame_of(cause), cause.proved) for cause in hold.causes] == [
        (LOST, [("lib", "3", "4")], True)
    ]
    assert [(cause.reason, blame_of(cause)) for cause in hold.later] == [(WRONG, [("lib", "3", "5")])]


def test_a_release_without_an_answer_is_held_but_not_proved_to_fail(search_with):
    def total(side):
        return "error" if "lib==6" in side.pins else "passed"

    (cause,) = holds_after_a_search(search_with(checks(total=total)))["lib"].causes

    assert (blame_of(cause), cause.proved) == ([("lib", "5", "6")], False)


def test_a_cause_that_is_evidently_another_packages_keeps_its_blame(tmp_path):
    probe = checks(total=fails_with("lib==2", message=LOST))
    releases = {"top==1": ["lib"], "top==2": ["lib>=2"], "lib==2": []}
    search = FakeSearch(tmp_path, "top==1 lib==1", probe, releases=releases, indirect=["lib"])

    held = holds_after_a_search(search)

    assert list(map(blame_of, held["top"].causes)) == [[("lib", "1", "2")]]


@pytest.mark.parametrize(
    ("options", "requirement"),
    [
        ({"hold": ["fine"]}, "--hold fine"),
        ({"named": [Need("fine", "<2"), Need("lib")]}, "you ask for fine<2"),
        ({"releases": {"fine==2": ["absent"]}}, "cannot resolve it"),
    ],
)
def test_a_package_without_a_cause_has_its_requirement_and_comes_last(search_with, options, requirement):
    held = holds_after_a_search(search_with(checks(total=fails_with("lib==6", message=LOST)), **options))

    assert list(held) == ["lib", "fine"]
    assert (held["fine"].causes, held["fine"].requirement) == ([], requirement)


def test_the_newest_release_that_works_beyond_the_teams_bound_is_named(search_with):
    probe = checks(total=fails_if(lambda side: side.versions["lib"] > "4"))

    hold = holds_after_a_search(search_with(probe, named=[Need("lib", "<3")]))["lib"]

    assert (hold.version, hold.next, hold.beyond_bound) == ("2", "3", "4")


def test_a_search_that_stopped_says_which_releases_it_did_not_reach(search_with):
    def total(side):
        if side.versions["lib"] not in ("1", "6"):
            raise KeyboardInterrupt
        return fails_with("lib==6", message=LOST)(side)

    search = search_with(checks(total=total))
    newest_set = NewestSetSearch(search.world)
    with pytest.raises(KeyboardInterrupt):
        newest_set.run()

    (hold,) = held_packages(newest_set, search.candidates, newest_set.proved, {})

    assert (hold.version, hold.untried) == ("1", ["2", "3", "4", "5", "6"])
