"""The gate's table, and the sentence that sums it up."""

import pytest

from harness.comparison.rules import Observation, case_category, own_category
from harness.formats.gate import Cause, Finding, GateReport
from harness.gate.verdict import concluded
from harness.reporters.gate_items import cause_items

AFTER = ("clean", "reproduced", "broken", "flaky", "error", "skipped")
CASES = {
    "clean": "unchanged introduced introduced unknown unknown no_longer_tested",
    "reproduced": "fixed remaining introduced unknown unknown no_longer_tested",
    "broken": "fixed introduced unknown unknown unknown no_longer_tested",
    "flaky": "unknown unknown unknown unknown unknown no_longer_tested",
    "error": "unknown unknown unknown unknown unknown no_longer_tested",
    "skipped": "unchanged introduced introduced unknown unknown None",
}
STATES = ("passed", "failed", "skipped", "gone", "error")
OWN = {
    "passed": "unchanged introduced introduced introduced unknown",
    "failed": "fixed remaining no_longer_tested no_longer_tested unknown",
    "skipped": "None unknown skipped None unknown",
    "gone": "None unknown None None unknown",
    "error": "unknown unknown unknown unknown unknown",
}


def outcome(accepted=None, problems=(), **piles):
    lists = {
        pile: [
            Finding(kind=kind, name=name, before="", after="")
            for kind, name in (one.split(" ", 1) for one in names)
        ]
        for pile, names in piles.items()
    }
    sides = {"from": {"side": "a"}, "to": {"side": "b"}}
    return concluded(
        GateReport.model_validate({"format": 1, "problems": problems, **sides, **lists}), accepted or {}
    )


def test_every_pair_of_outcomes_has_its_list():
    assert {
        before: " ".join(str(case_category(before, after)) for after in AFTER) for before in CASES
    } == CASES
    piles = {
        before: [own_category(Observation(before), Observation(after)) for after in STATES] for before in OWN
    }
    assert {before: " ".join(map(str, row)) for before, row in piles.items()} == OWN


def test_what_cannot_be_collected_blocks_on_the_new_side_alone():
    uncollected = Observation("failed", hides=True)

    assert own_category(Observation("gone"), uncollected) == "introduced"
    assert {own_category(uncollected, Observation(state)) for state in STATES} == {"unknown"}


@pytest.mark.parametrize(
    ("given", "sentence"),
    [
        (
            {"introduced": ["case a", "test f.py::t", "test f.py::u"], "unknown": ["case b"]},
            "Blocked: the upgrade brings in 1 known bug (a) and breaks 2 tests.",
        ),
        (
            {"unknown": ["model m"], "unchanged": ["test t"]},
            "Inconclusive: nothing blocks, but there is no answer for 1 model.",
        ),
        (
            {"remaining": ["check c"], "no_longer_tested": ["case a"]},
            "Inconclusive: nothing was compared, as no known bug applies and nothing of yours passed.",
        ),
        (
            {"unchanged": ["case a"], "problems": ["No test passed on the old side. Why."]},
            "Inconclusive: no test passed on the old side.",
        ),
        (
            {"fixed": ["case a"], "unchanged": ["test f.py::t"]},
            "Allowed: nothing blocks among the 1 known bug and 1 test compared; it fixes 1 known bug.",
        ),
        (
            {"unrelated": ["case a"], "unchanged": ["import b"]},
            "Allowed: nothing blocks among the 1 known bug and 1 import compared; it brings in 1 known bug "
            "unrelated to your code; none of your code was run (no test, model or check, and no script).",
        ),
    ],
)
def test_the_sentence_claims_what_was_compared(given, sentence):
    found = outcome(**given)

    assert (found.verdict, found.sentence) == (sentence.split(":")[0].lower(), sentence)


def test_a_case_that_fails_with_another_error_is_not_said_to_bring_its_bug():
    a, b, c = (
        Finding(kind="case", name=name, before="clean", after=after)
        for name, after in zip("abc", ("reproduced", "broken", "broken"), strict=True)
    )
    causes = [
        Cause(reason="Oops", blame=[], proved=True, used_at=[], findings=[name], kinds=["case"], next=[])
        for name in "ab"
    ]
    found = outcome().model_copy(update={"introduced": [a, b], "unrelated": [c], "causes": causes})

    assert concluded(found, {}).sentence.startswith(
        "Blocked: the upgrade brings in 1 known bug (a) and gives another error in the script of "
        "1 known bug (b); it gives another error in the script of 1 known bug unrelated to your code"
    )
    assert [item.lines[0][1] for item in cause_items(found)] == [
        "The upgrade brings in 1 known bug",
        "The upgrade gives another error in the script of 1 known bug",
    ]


def test_an_acceptance_covers_what_it_names_and_no_more():
    introduced = ["test t.py::a[1]", "test t.py::ab", "import lib.part", "import library"]

    found = outcome({"t.py::a": "Known.", "lib": "Unused.", "gone": "Old."}, introduced=introduced)

    assert [one.accepted for one in found.introduced] == ["Known.", None, "Unused.", None]
    assert found.notes == ["Accepted, but not found. You can stop accepting: gone"]
    assert outcome({"*": "All."}, introduced=introduced, unknown=["case a"]).verdict == "allowed"
