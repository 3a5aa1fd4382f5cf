"""`evaluate`, with probes that say what a test tells them to."""

from dataclasses import dataclass, field, replace
from types import SimpleNamespace

import pytest

from harness.comparison.rules import Observation
from harness.gate.evaluation import evaluate
from harness.probes.interface import Probe


@dataclass(frozen=True)
class FakeSide:
    name: str
    notes: tuple = ()

    def again(self):
        return replace(self, name=f"{self.name} again")

    def discard_workspace(self):
        pass


OLD, NEW = FakeSide("old"), FakeSide("new")
BASELINE = SimpleNamespace(pair=SimpleNamespace(old=OLD, new=None), prepared=lambda side, in_folder: side)


@dataclass
class Told(Probe):
    """`states` has, for each name, its state on each side. A rerun gives the same unless it is named."""

    states: dict
    in_folder: bool = False
    runs: list = field(default_factory=list)
    kind = "told"

    def observe(self, side, old, only):
        self.runs.append((side.name, only))
        return {
            name: Observation(states.get(side.name) or states[side.name.split()[0]], f"on {side.name}")
            for name, states in self.states.items()
        }


def categories(found):
    return {one.finding.name: one.category for one in found.compared}


@pytest.mark.parametrize(
    ("states", "category"),
    [
        ({"old": "passed", "new": "passed"}, "unchanged"),
        ({"old": "passed", "new": "failed"}, "introduced"),
        ({"old": "failed", "new": "passed"}, "fixed"),
        ({"old": "failed", "new": "failed"}, "remaining"),
        ({"old": "passed", "new": "error"}, "unknown"),
        ({"old": "passed", "new": "failed", "new again": "passed"}, "unknown"),
        ({"old": "passed", "new": "failed", "old again": "failed"}, "unknown"),
    ],
)
def test_a_probe_that_only_observes_gets_the_comparison_and_the_reruns(states, category):
    (found,) = evaluate(BASELINE, NEW, [Told({"it": states})]).compared

    assert (found.category, found.finding.kind, found.finding.name) == (category, "told", "it")


def test_only_new_failures_are_run_again():
    probe = Told({"fine": {"old": "passed", "new": "passed"}, "breaks": {"old": "passed", "new": "failed"}})

    evaluate(BASELINE, NEW, [probe])

    assert probe.runs == [("old", None), ("new", None), ("old again", {"breaks"}), ("new again", {"breaks"})]


def test_the_old_side_is_observed_once_for_any_number_of_candidates():
    probe = Told({"it": {"old": "failed", "new": "failed", "newer": "passed"}})

    found = [categories(evaluate(BASELINE, side, [probe])) for side in (NEW, FakeSide("newer"))]

    assert found == [{"it": "remaining"}, {"it": "fixed"}]
    assert [side for side, _ in probe.runs] == ["old", "new", "newer"]


def test_a_search_can_ask_for_some_findings_alone():
    breaks = {"old": "passed", "new": "failed"}

    found = evaluate(BASELINE, NEW, [Told({"one": breaks, "other": breaks})], only=["other"])

    assert categories(found) == {"other": "introduced"}


@pytest.mark.parametrize(("in_folder", "runs"), [(True, 4), (False, 2)])
def test_a_rerun_in_the_folder_first_repeats_the_probes_whose_files_it_may_need(in_folder, runs):
    first = Told({"writes": {"old": "passed", "new": "passed"}}, in_folder)
    second = Told({"reads": {"old": "passed", "new": "failed"}}, in_folder)

    evaluate(BASELINE, NEW, [first, second])

    assert len(first.runs) == runs
