"""`evaluate` and `try_candidate`, with probes whose results the tests decide."""

from dataclasses import dataclass, field, replace
from itertools import permutations

import pytest

from harness.comparison.comparison import Comparison
from harness.comparison.evaluation import Evaluation
from harness.core.errors import SetupError
from harness.formats.kinds import Kind, Kinds
from harness.gate.candidates import Gate, Wanted, try_candidate
from harness.gate.evaluate import evaluate
from harness.probes.interface import Probe
from tests.support.workbench import FakeSide, FakeWorkbench, ScriptedProbe

QUICK = Kind("quick", "quick one", cost=1, rank=1)
SLOW = Kind("slow", "slow one", cost=2, rank=2)


def by_side(**states):
    """Return a function from a side to its state.

    A rerun gives the same unless it is named, as `new_again`.
    """

    def state_on(side):
        first_run = states[side.name.removesuffix(" again")]
        return states.get(side.name.replace(" ", "_"), first_run)

    return state_on


WORKS = by_side(old="passed", new="passed")
BREAKS = by_side(old="passed", new="failed")


@pytest.fixture
def comparison():
    return Comparison(FakeWorkbench(), FakeSide("old"), FakeSide("new"))


def categories(evaluation):
    return {finding.name: finding.category for finding in evaluation.findings}


def gate_of(comparison, *probes):
    return Gate(comparison.workbench, comparison.old, probes, Kinds(probe.kind for probe in probes))


@pytest.mark.parametrize(
    ("states", "category"),
    [
        ({"old": "passed", "new": "passed"}, "unchanged"),
        ({"old": "passed", "new": "failed"}, "introduced"),
        ({"old": "failed", "new": "passed"}, "fixed"),
        ({"old": "failed", "new": "failed"}, "remaining"),
        ({"old": "passed", "new": "error"}, "unknown"),
        ({"old": "passed", "new": "failed", "new_again": "passed"}, "unknown"),
        ({"old": "passed", "new": "failed", "old_again": "failed"}, "unknown"),
        ({"old": "passed", "new": "failed", "old_again": "error"}, "unknown"),
    ],
)
def test_a_probe_that_only_observes_gets_the_comparison_and_the_reruns(comparison, states, category):
    (finding,) = evaluate(comparison, [ScriptedProbe({"it": by_side(**states)})]).findings

    assert (finding.category, finding.kind.name, finding.name) == (category, "thing", "it")


def test_only_new_failures_are_run_again(comparison):
    probe = ScriptedProbe({"fine": WORKS, "breaks": BREAKS})

    evaluate(comparison, [probe])

    assert probe.runs == [("old", None), ("new", None), ("old again", {"breaks"}), ("new again", {"breaks"})]


def test_the_old_side_is_observed_once_for_any_number_of_candidates(comparison):
    probe = ScriptedProbe({"it": by_side(old="failed", new="failed", newer="passed")})

    first = evaluate(comparison, [probe])
    second = evaluate(replace(comparison, new=FakeSide("newer")), [probe])

    assert [categories(first), categories(second)] == [{"it": "remaining"}, {"it": "fixed"}]
    assert [side for side, _ in probe.runs] == ["old", "new", "newer"]


def test_one_probe_serves_two_gates_with_other_old_sides(comparison):
    probe = ScriptedProbe({"it": by_side(old="passed", older="failed", new="failed")})

    first = evaluate(comparison, [probe])
    second = evaluate(replace(comparison, old=FakeSide("older")), [probe])

    assert [categories(first), categories(second)] == [{"it": "introduced"}, {"it": "remaining"}]


@pytest.mark.parametrize(("in_folder", "runs"), [(True, 4), (False, 2)])
def test_a_rerun_in_the_folder_first_repeats_the_probes_whose_files_it_may_need(comparison, in_folder, runs):
    writing = ScriptedProbe({"writes": WORKS}, QUICK, in_folder)
    reading = ScriptedProbe({"reads": BREAKS}, SLOW, in_folder)

    evaluate(comparison, [reading, writing])

    assert len(writing.runs) == runs


@dataclass(eq=False)
class FollowUp(Probe):
    """A probe that notes the names of the findings that it is shown."""

    kind = QUICK
    follows_up = True
    shown: list = field(default_factory=list)

    def compare(self, comparison):
        self.shown.append(set(categories(comparison.evidence)))
        return Evaluation()


def test_the_order_of_the_probes_changes_nothing_that_they_find_or_are_shown():
    follow_up = FollowUp()
    probes = [
        ScriptedProbe({"a": BREAKS}, QUICK),
        ScriptedProbe({"b": WORKS}, QUICK, in_folder=True),
        ScriptedProbe({"c": BREAKS}, SLOW, in_folder=True),
        follow_up,
    ]

    for order in permutations(probes):
        evaluation = evaluate(Comparison(FakeWorkbench(), FakeSide("old"), FakeSide("new")), order)

        assert categories(evaluation) == {"a": "introduced", "b": "unchanged", "c": "introduced"}
    assert follow_up.shown == [{"a", "b", "c"}] * 24


def test_a_gate_that_stops_has_been_told_what_was_found_until_then(comparison):
    def cannot_run(side):
        raise SetupError("No room.")

    parts = []

    with pytest.raises(SetupError):
        evaluate(comparison, [ScriptedProbe({"a": BREAKS}), ScriptedProbe({"b": cannot_run})], parts.append)

    assert list(map(categories, parts)) == [{"a": "introduced"}]


def test_a_candidate_is_tried_for_the_wanted_findings_alone_and_only_once(comparison):
    quick = ScriptedProbe({"first": BREAKS, "second": BREAKS}, QUICK)
    slow = ScriptedProbe({"third": BREAKS}, SLOW)

    attempt = try_candidate(gate_of(comparison, quick, slow), comparison.new, Wanted("quick", ["second"]))

    assert categories(attempt.evaluation) == {"second": "introduced"}
    assert (quick.runs, slow.runs) == ([("old", None), ("new", ["second"])], [])
    assert comparison.workbench.discarded == ["new"]


@pytest.mark.parametrize(("kind", "quick_runs", "slow_runs"), [("quick", 2, 0), ("slow", 2, 2)])
def test_a_try_in_the_folder_has_the_probes_that_run_before_it(comparison, kind, quick_runs, slow_runs):
    quick = ScriptedProbe({"it": WORKS}, QUICK, in_folder=True)
    slow = ScriptedProbe({"it": WORKS}, SLOW, in_folder=True)

    try_candidate(gate_of(comparison, slow, quick), comparison.new, Wanted(kind, ["it"]))

    assert (len(quick.runs), len(slow.runs)) == (quick_runs, slow_runs)


def test_nothing_passes_on_a_candidate_that_cannot_be_built(comparison):
    gate = gate_of(comparison, ScriptedProbe({"it": WORKS}, QUICK))
    wanted = Wanted("quick", ["it"])

    unbuilt = try_candidate(gate, FakeSide("new", can_be_built=False), wanted)
    built = try_candidate(gate, FakeSide("new"), wanted)

    assert (unbuilt.is_unbuilt, unbuilt.passing(["it"])) == (True, set())
    assert (built.is_unbuilt, built.passing(["it"])) == (False, {"it"})
