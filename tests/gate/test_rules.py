"""The gate's table, and the sentence that sums it up."""

import pytest

from harness.comparison.observation import Observation
from harness.comparison.reruns import Flaky, flakiness
from harness.comparison.rules import case_category, own_category
from harness.formats.gate import Cause, FindingRecord, GateReport
from harness.gate.verdict import concluded
from harness.probes.registry import KINDS
from harness.reporters.gate_asides import asides
from harness.reporters.gate_items import cause_items

# Each table has a row for each state of the old side. Its words are the lists for the new side's states.
OUTCOMES = ("clean", "reproduced", "broken", "flaky", "error", "skipped")
LISTS_OF_A_CASE = {
    "clean": "unchanged introduced introduced unknown unknown no_longer_tested",
    "reproduced": "fixed remaining introduced unknown unknown no_longer_tested",
    "broken": "fixed introduced unknown unknown unknown no_longer_tested",
    "flaky": "unknown unknown unknown unknown unknown no_longer_tested",
    "error": "unknown unknown unknown unknown unknown no_longer_tested",
    "skipped": "unchanged introduced introduced unknown unknown None",
}
STATES = ("passed", "failed", "skipped", "gone", "error")
LISTS_OF_A_TEST = {
    "passed": "unchanged introduced introduced introduced unknown",
    "failed": "fixed remaining no_longer_tested no_longer_tested unknown",
    "skipped": "None unknown skipped None unknown",
    "gone": "None unknown None None unknown",
    "error": "unknown unknown unknown unknown unknown",
}


def report_with(accepted=None, problems=(), **lists):
    """Return a concluded report. Each list has findings that are given as a kind and a name."""
    report = {"format": 1, "problems": problems, "from": {"side": "a"}, "to": {"side": "b"}}
    for category, findings in lists.items():
        kinds_and_names = [finding.split(" ", 1) for finding in findings]
        report[category] = [
            {"kind": kind, "name": name, "before": "", "after": ""} for kind, name in kinds_and_names
        ]
    return concluded(GateReport.model_validate(report), accepted or {}, KINDS)


@pytest.mark.parametrize("before", LISTS_OF_A_CASE)
def test_every_pair_of_a_cases_outcomes_has_its_list(before):
    categories = [case_category(before, after) for after in OUTCOMES]

    assert " ".join(map(str, categories)) == LISTS_OF_A_CASE[before]


@pytest.mark.parametrize("before", LISTS_OF_A_TEST)
def test_every_pair_of_states_has_its_list(before):
    categories = [own_category(Observation(before), Observation(after)) for after in STATES]

    assert " ".join(map(str, categories)) == LISTS_OF_A_TEST[before]


def test_what_cannot_be_collected_blocks_on_the_new_side_alone():
    uncollected = Observation("failed", hides=True)

    assert own_category(Observation("gone"), uncollected) == "introduced"
    assert {own_category(uncollected, Observation(state)) for state in STATES} == {"unknown"}


@pytest.mark.parametrize(
    ("new_passes_at", "old_fails_at", "flaky"),
    [(0, 0, None), (3, 0, Flaky.ON_THE_NEW_SIDE), (3, 2, Flaky.ON_THE_OLD_SIDE), (4, 4, None)],
)
def test_a_failure_stands_only_if_every_rerun_of_both_sides_agrees(new_passes_at, old_fails_at, flaky):
    result = flakiness(
        new_fails_again=lambda rerun: rerun != new_passes_at,
        old_passes_again=lambda rerun: rerun != old_fails_at,
        reruns=3,
    )

    assert result is flaky


@pytest.mark.parametrize(
    ("lists", "lines"),
    [
        (
            {"introduced": ["case a", "test f.py::t", "test f.py::u"], "unknown": ["case b"]},
            ["Blocked: the upgrade brings in 1 known bug and breaks 2 tests."],
        ),
        (
            {"introduced": ["import a"], "unrelated": ["case a", "case b"]},
            [
                "Blocked: the upgrade breaks 1 import.",
                "It brings in 2 known bugs unrelated to your code.",
                "None of your code was run.",
            ],
        ),
        (
            {"unknown": ["model m"], "unchanged": ["test t"]},
            ["Inconclusive: nothing blocks, but there is no answer for 1 model."],
        ),
        (
            {"remaining": ["check c"], "no_longer_tested": ["case a"]},
            [
                "Inconclusive: nothing was compared, as no known bug applies and nothing of yours passed.",
                "1 check fails on both sides.",
            ],
        ),
        (
            {"unchanged": ["case a"], "problems": ["No test passed on the old side. Why."]},
            ["Inconclusive: no test passed on the old side."],
        ),
        (
            {"fixed": ["case a"], "unchanged": ["test f.py::t"]},
            ["Allowed: nothing blocks among the 1 known bug and 1 test compared.", "It fixes 1 known bug."],
        ),
        (
            {"unrelated": ["case a"], "unchanged": ["import b"]},
            [
                "Allowed: nothing blocks, but none of your code was run.",
                "It brings in 1 known bug unrelated to your code.",
            ],
        ),
    ],
)
def test_the_verdict_is_one_sentence_that_claims_what_was_compared(lists, lines):
    report = report_with(**lists)

    assert report.verdict == lines[0].split(":")[0].lower()
    assert [report.sentence, *asides(report, KINDS)] == lines


def test_a_case_that_fails_with_another_error_is_not_said_to_bring_its_bug():
    reproduced = FindingRecord(kind="case", name="a", before="clean", after="reproduced")
    broken = FindingRecord(kind="case", name="b", before="clean", after="broken")
    unrelated = FindingRecord(kind="case", name="c", before="clean", after="broken")
    causes = [
        Cause(reason="Oops", blame=[], proved=True, used_at=[], findings=[name], kinds=["case"], next=[])
        for name in "ab"
    ]
    findings = {"introduced": [reproduced, broken], "unrelated": [unrelated], "causes": causes}

    report = concluded(report_with().model_copy(update=findings), {}, KINDS)

    assert report.sentence == (
        "Blocked: the upgrade brings in 1 known bug and gives another error in the script of 1 known bug."
    )
    first_aside = asides(report, KINDS)[0]
    assert first_aside == "It gives another error in the script of 1 known bug unrelated to your code."
    assert [item.lines[0][1] for item in cause_items(report, KINDS)] == [
        "The upgrade brings in 1 known bug",
        "The upgrade gives another error in the script of 1 known bug",
    ]


def test_an_acceptance_covers_what_it_names_and_no_more():
    introduced = ["test t.py::a[1]", "test t.py::ab", "import lib.part", "import library"]

    report = report_with({"t.py::a": "Known.", "lib": "Unused.", "gone": "Old."}, introduced=introduced)

    assert [finding.accepted for finding in report.introduced] == ["Known.", None, "Unused.", None]
    assert report.notes == ["Accepted, but not found. You can stop accepting: gone"]
    assert report_with({"*": "All."}, introduced=introduced, unknown=["case a"]).verdict == "allowed"
