"""Which sets of workarounds a blocked gate tries, in which order, and which one it reports."""

from dataclasses import replace
from functools import partial

import pytest

from harness.core.model import Need, Variant
from harness.formats.gate import UNRUN, FindingRecord, GateReport, Workaround
from harness.gate.way_through import cases_with_a_way, way_through
from harness.probes.known_bugs.probe import CASE as KNOWN_BUG
from harness.probes.shared_kinds import CHECK
from tests.support.fake_upgrade import FakeUpgrade
from tests.support.values import CASE
from tests.support.workbench import ScriptedProbe, fails_if

LEGACY = Variant("legacy", dependencies=(Need("legacy"),), env={"LEGACY": "1"})


def setting(variable, value="1"):
    """Return a workaround that sets one variable, and has its name."""
    return Variant(variable, env={variable: value})


def case(name, *workarounds):
    """Return a case with these workarounds. A text stands for one that sets the variable of that name."""
    variants = [setting(entry) if isinstance(entry, str) else entry for entry in workarounds]
    return replace(CASE, name=name, variants=(*CASE.variants, *variants))


def unless_set(*variables):
    """Return a result that fails beside `lib` 2, unless all of these variables are set."""
    return fails_if(lambda side: "lib==2" in side.pins and not side.variables.keys() >= set(variables))


def if_set(variable):
    return fails_if(lambda side: variable in side.variables)


NEVER_MENDED = unless_set("no workaround sets this")


def record_of(bug, *, proved=True, after="reproduced"):
    """Return the finding of a case that came in, with all of its workarounds."""
    workarounds = [
        Workaround(name=variant.name, summary="", proved=proved, reason="") for variant in bug.variants[1:]
    ]
    return FindingRecord(kind="case", name=bug.name, before="clean", after=after, workarounds=workarounds)


def report_with(introduced, unrelated=()):
    sides = {"from": {"side": "old"}, "to": {"side": "new"}}
    return GateReport.model_validate({"format": 1, "introduced": introduced, "unrelated": unrelated, **sides})


class BlockedUpgrade(FakeUpgrade):
    """An upgrade of `lib` to 2, with these results for its known bugs and its checks."""

    def __init__(self, cases, bugs, checks=(), **options):
        self.cases = cases
        self.checks = ScriptedProbe(dict(checks) or {"sound": lambda _: "passed"}, CHECK)
        probes = [ScriptedProbe(bugs, KNOWN_BUG), self.checks]
        options = {"upgrade": ["lib==2"]} | options
        super().__init__("lib==1 base==1", "lib==2 base==1", *probes, cases=cases, **options)

    def find_a_way(self, report=None):
        """Return the way through. Without a report, every case blocks and has its workarounds proved."""
        report = report or report_with(list(map(record_of, self.cases)))
        return way_through(self.gate, self.pair, report, self.settings)

    def sets_tried(self):
        """Return the variables of each side that was tried, as one word for each."""
        return ["".join(side.variables) for side in self.further_sides()]

    def whole_gates(self):
        """Return the sides on which the checks ran, without their reruns."""
        return [side for side, only in self.checks.runs if side != "from" and only is None]


def test_the_workaround_that_mends_most_bugs_is_tried_first_and_ends_the_search():
    cases = [case("first", "B", "A"), case("second", "A")]
    upgrade = BlockedUpgrade(cases, {"first": unless_set("A"), "second": unless_set("A")})

    way = upgrade.find_a_way()

    assert (way.workarounds, way.env, way.passes, way.verdict) == (["A"], {"A": "1"}, True, "allowed")
    assert upgrade.sets_tried() == ["A"]


def test_a_bug_that_blocks_counts_for_more_than_those_that_are_unrelated():
    unrelated = [case("first", "C"), case("second", "B"), case("third", "B")]
    blocking = case("blocking", "A")
    upgrade = BlockedUpgrade([*unrelated, blocking], {"blocking": NEVER_MENDED})

    upgrade.find_a_way(report_with([record_of(blocking)], list(map(record_of, unrelated))))

    assert upgrade.sets_tried()[:3] == ["A", "B", "C"]


def test_workarounds_are_combined_only_after_each_alone_and_only_then_gated_wholly():
    cases = [case("first", "A"), case("second", "B", "C")]
    upgrade = BlockedUpgrade(cases, {"first": unless_set("A"), "second": unless_set("C")})

    way = upgrade.find_a_way()

    assert (way.workarounds, way.passes) == (["A", "C"], True)
    assert upgrade.sets_tried() == ["A", "B", "C", "AB", "AC"]
    assert upgrade.whole_gates() == ["way-through-5"]


def test_after_six_sets_all_that_agree_are_tried_together():
    contradicting = Variant("not-A", env={"A": "0"})
    upgrade = BlockedUpgrade([case("bug", *"ABCDEF", contradicting)], {"bug": unless_set("A", "F")})

    way = upgrade.find_a_way()

    assert upgrade.sets_tried() == [*"ABCDEF", "ABCDEF"]
    assert (way.workarounds, way.passes) == (list("ABCDEF"), True)


def test_workarounds_that_contradict_each_other_are_never_tried_together():
    upgrade = BlockedUpgrade([case("bug", "A", Variant("not-A", env={"A": "0"}))], {"bug": NEVER_MENDED})

    upgrade.find_a_way()

    assert [side.variables for side in upgrade.further_sides()] == [{"A": "1"}, {"A": "0"}]


def test_one_change_under_two_names_is_tried_once():
    cases = [case("first", "A"), case("second", Variant("the-same", env={"A": "1"}))]
    upgrade = BlockedUpgrade(cases, {"first": NEVER_MENDED, "second": NEVER_MENDED})

    assert upgrade.find_a_way().workarounds == ["A"]
    assert upgrade.sets_tried() == ["A"]


@pytest.mark.parametrize("new_side", [{"upgrade": ["lib==2"]}, {"upgrade": [], "to": "new.txt"}])
@pytest.mark.parametrize(
    "workaround",
    [
        Variant("changes-code", env={"A": "1"}, args=("--other-way",)),
        Variant("changes-nothing"),
        Variant("undoes-the-upgrade", dependencies=(Need("lib", "<2"),)),
        Variant("does-not-resolve", dependencies=(Need("absent"),)),
    ],
    ids=lambda workaround: workaround.name,
)
def test_what_is_no_way_to_make_this_upgrade_is_not_tried(workaround, new_side):
    upgrade = BlockedUpgrade([case("bug", workaround)], {"bug": NEVER_MENDED}, **new_side)

    assert (upgrade.find_a_way(), upgrade.further_sides()) == (None, [])


def test_a_workaround_that_failed_on_the_new_side_is_not_tried():
    bug = case("bug", "A")
    upgrade = BlockedUpgrade([bug], {"bug": unless_set("A")})

    assert upgrade.find_a_way(report_with([record_of(bug, proved=False)])) is None


def test_of_the_bugs_that_were_not_run_only_the_commonest_workaround_is_tried():
    cases = [case("first", "A", "B"), case("second", "B")]
    upgrade = BlockedUpgrade(cases, {}, {"own": NEVER_MENDED})
    not_run = [record_of(bug, proved=False, after=UNRUN) for bug in cases]

    upgrade.find_a_way(report_with([], unrelated=not_run))

    assert upgrade.sets_tried() == ["B"]


def test_a_workarounds_package_is_added_at_an_exact_version():
    releases = {"legacy==1": [], "legacy==2": []}
    upgrade = BlockedUpgrade([case("bug", LEGACY)], {"bug": unless_set("LEGACY")}, releases=releases)

    way = upgrade.find_a_way()

    assert (way.passes, way.add, way.env) == (True, ["legacy==2"], {"LEGACY": "1"})
    assert [move.model_dump() for move in way.moves] == [{"name": "legacy", "before": None, "after": "2"}]


def test_a_workaround_that_moves_a_held_package_is_not_tried():
    newer_base = Variant("newer-base", dependencies=(Need("base", ">=2"),))
    upgrade = partial(
        BlockedUpgrade, [case("bug", newer_base)], {"bug": NEVER_MENDED}, releases={"base==2": []}
    )

    assert upgrade().find_a_way().add == ["base==2"]
    assert upgrade(hold=["base"]).find_a_way() is None


def test_a_set_that_breaks_something_else_does_not_pass_unless_that_is_accepted():
    upgrade = partial(BlockedUpgrade, [case("bug", "A")], {"bug": unless_set("A")}, {"own": if_set("A")})

    way = upgrade().find_a_way()

    assert (way.passes, way.verdict, [finding.name for finding in way.failing]) == (False, "blocked", ["own"])
    assert upgrade(accept={"own": "Known."}).find_a_way().passes


def test_a_set_without_an_answer_ends_the_search_and_does_not_pass():
    def own(side):
        return "error" if "A" in side.variables else "passed"

    upgrade = BlockedUpgrade([case("bug", "A", "B")], {"bug": unless_set("A")}, {"own": own})

    way = upgrade.find_a_way()

    assert (way.passes, way.verdict, upgrade.sets_tried()) == (False, "inconclusive", ["A"])
    assert [finding.name for finding in way.failing] == ["own"]


def test_a_set_that_cannot_be_built_does_not_pass():
    options = {"releases": {"legacy==1": []}, "unbuildable": ["legacy==1"]}

    way = BlockedUpgrade([case("bug", LEGACY)], {"bug": unless_set("LEGACY")}, **options).find_a_way()

    assert (way.passes, way.verdict) == (False, "inconclusive")


def test_the_nearest_miss_is_the_smallest_set_that_leaves_fewest_bugs_and_alone_gets_a_whole_gate():
    cases = [case("first", "A", "B"), case("second")]
    upgrade = BlockedUpgrade(cases, {"first": unless_set("B"), "second": NEVER_MENDED})

    way = upgrade.find_a_way()

    assert (way.workarounds, [finding.name for finding in way.failing]) == (["B"], ["second"])
    assert (upgrade.sets_tried(), upgrade.whole_gates()) == (["A", "B", "AB"], ["way-through-2"])


def test_among_sets_that_leave_no_bug_the_nearest_breaks_least_and_is_not_gated_twice():
    bug = fails_if(lambda side: "lib==2" in side.pins and not side.variables)
    upgrade = BlockedUpgrade([case("bug", "A", "B")], {"bug": bug}, {"x": if_set("A"), "y": NEVER_MENDED})

    way = upgrade.find_a_way()

    assert (way.workarounds, [finding.name for finding in way.failing]) == (["B"], ["y"])
    assert upgrade.whole_gates() == ["way-through-1", "way-through-2", "way-through-3"]


def test_a_case_has_a_way_if_it_came_in_with_a_proved_workaround_that_changes_no_code():
    usable = case("usable", "A")
    unproved = case("unproved", "A")
    in_the_code = case("in_the_code", Variant("rewrite", args=("--other-way",)))
    report = report_with([record_of(usable), record_of(unproved, proved=False), record_of(in_the_code)])

    assert cases_with_a_way([usable, unproved, in_the_code, case("absent", "A")], report) == [usable]
