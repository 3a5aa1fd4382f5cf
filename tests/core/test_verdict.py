"""Properties of verdicts: above all, what may never look green."""

from dataclasses import replace
from typing import get_args

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from harness.core.conditions import Clause
from harness.core.evidence import Ending, Evidence
from harness.core.model import Cell, Runner, Signature
from harness.core.verdict import Judgement, Outcome, Status, combine_repeats, exit_code, judge, status_of
from tests.support.values import CASE

endings = st.builds(
    Ending, st.sampled_from([0, 1, 2, 77, 139, -6, -9, -11]), st.sampled_from([None, "time", "memory"])
)
signatures = st.builds(
    Signature, st.just(("the bug",)), st.sampled_from([(), (6,), (9, 11)]), st.booleans(), st.booleans()
)
evidences = st.builds(
    Evidence,
    st.sampled_from([None, "the bug"]),
    st.none(),
    st.sampled_from([None, "No space left on device"]),
)
outcomes = st.sampled_from(["reproduced", "clean", "broken", "error"])


def cell_with(signature, gpus=0):
    case = replace(CASE, signature=signature)
    return Cell(case, case.variants[0], case.reported, Runner("any", gpus))


@settings(max_examples=600)
@given(endings, signatures, evidences)
def test_an_outcome_needs_its_own_evidence(ending, signature, evidence):
    outcome = judge(cell_with(signature), ending, evidence).outcome

    ended_itself = ending.limit is None
    fits_signature = (
        (ending.limit == "time" and signature.timeout)
        or (ending.limit == "memory" and signature.out_of_memory)
        or (ended_itself and -ending.code in signature.signals)
        or (ended_itself and ending.code not in (0, 77) and evidence.match is not None)
    )
    assert (outcome == "clean") == (ended_itself and ending.code == 0)
    assert (outcome == "reproduced") == (fits_signature and not evidence.full_disk)
    if outcome not in ("clean", "reproduced"):
        is_not_the_scripts_fault = (
            evidence.full_disk or ending.limit == "memory" or (ended_itself and ending.code == 77)
        )
        assert outcome == ("error" if is_not_the_scripts_fault else "broken")


@given(st.lists(outcomes, min_size=1, max_size=5))
def test_repeats_give_a_verdict_only_when_all_agree(repeats):
    outcome = combine_repeats([Judgement(repeat, "") for repeat in repeats]).outcome

    if len(set(repeats)) == 1:
        assert outcome == repeats[0]
    elif len(set(repeats) - {"error"}) > 1:
        assert outcome == "flaky"
    else:
        assert outcome == "error"


def test_only_agreement_passes():
    statuses = {
        outcome: (status_of(outcome, "reproduced"), status_of(outcome, "clean"))
        for outcome in get_args(Outcome)
    }

    assert statuses == {
        "reproduced": ("pass", "fail"),
        "clean": ("fail", "pass"),
        "broken": ("fail", "fail"),
        "flaky": ("fail", "fail"),
        "error": ("error", "error"),
        "skipped": ("skip", "skip"),
    }


@given(st.lists(st.sampled_from(get_args(Status)), max_size=5), st.lists(st.just("--stack x"), max_size=1))
def test_exit_zero_needs_a_pass_and_nothing_in_doubt(statuses, problems):
    code = exit_code(statuses, problems)

    assert (code == 0) == (set(statuses) - {"skip"} == {"pass"} and not problems)
    assert (code == 1) == ("fail" in statuses)
    assert code in (0, 1, 3)


@pytest.mark.parametrize(
    ("name", "wanted", "version", "holds"),
    [
        ("python", "==3.12", "3.12.1", True),
        ("python", "<=3.12", "3.12.1", True),
        ("python", ">3.12", "3.12.1", False),
        ("python", "!=3.12", "3.12.1", False),
        ("python", ">=3.12.2", "3.12.1", False),
        ("python", "==3.1", "3.10.4", False),
        ("lib", ">=3.5", "3.5.0rc1", True),
        ("lib", "<3.5", "3.5.0.dev1", False),
        ("lib", "==3.5", "3.5.1", False),
        ("lib", "==2.13.0", "2.13.0+cpu", True),
        ("lib", "", "not-a-version", True),
        ("lib", "!=1", None, False),
        ("runner", "gpu", "cpu", False),
    ],
)
def test_a_clause_holds_where_the_version_fits(name, wanted, version, holds):
    present = {name: version} if version else {}

    assert Clause(name, wanted).holds(present) == holds
