"""Which findings share a cause, and how they are counted."""

from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from harness.core.model import Signature
from harness.formats.gate import Finding, tally
from harness.gate.causes.grouping import groups_of
from tests.support.values import CASE

URL_QUOTE = "ImportError: cannot import name 'url_quote' from 'werkzeug.urls' (/{}/site-packages/urls.py)"
COPY_MODE = "ValueError: NoneType copy mode not allowed."


def broken(kind, name, reason="", *places, after="failed", **more):
    return Finding(kind=kind, name=name, before="passed", after=after, reason=reason, used_at=places, **more)


FLASK = [
    broken("import", "flask", URL_QUOTE.format("a"), "app.py:2"),
    broken("import", "flask.Flask", URL_QUOTE.format("a"), "app.py:2"),
    broken("test", "tests/test_app.py", f"cannot be collected: {URL_QUOTE.format('b')}", "app.py:2"),
    broken(
        "test",
        "tests/test_app.py::test_app",
        f"tests/test_app.py was not collected: cannot be collected: {URL_QUOTE.format('b')}",
        after="gone",
    ),
]
FLOAT = [
    broken("api", "numpy.float", "AttributeError: module 'numpy' has no attribute 'float'.", "sums.py:4"),
    broken("test", "t.py::test_sum", "AttributeError: module 'numpy' has no attribute 'float'", "sums.py:4"),
]
ASSERTIONS = [broken("test", f"t.py::test_{line}", "assert 1 == 2", f"t.py:{line}") for line in (7, 9)]


def names(findings, cases=()):
    return {frozenset(one.name for one in group.findings) for group in groups_of(findings, cases)}


@given(st.permutations([*FLASK, *FLOAT, *ASSERTIONS]))
def test_each_finding_has_one_cause_whatever_the_order(findings):
    wanted = [FLASK, FLOAT, ASSERTIONS[:1], ASSERTIONS[1:]]

    assert names(findings) == {frozenset(one.name for one in some) for some in wanted}


def test_a_cause_has_its_error_without_the_machines_path_and_each_place_once():
    (group,) = groups_of(FLASK, ())

    assert group.reason == "ImportError: cannot import name 'url_quote' from 'werkzeug.urls' (urls.py)"
    assert (group.places, group.missing) == (["app.py:2"], "werkzeug.urls.url_quote")


def test_what_dies_of_a_known_bug_goes_under_the_case_that_knows_it():
    signature = Signature((r"keras\Wsrc\W[\s\S]{0,600}?ValueError: NoneType copy mode",))
    case = replace(CASE, name="copy_mode", signature=signature)
    findings = [
        *(broken("case", name, f"exit 1: {COPY_MODE}", after="broken") for name in "abc"),
        broken("case", "copy_mode", COPY_MODE, "train.py:9: model.save(path)", after="reproduced"),
        broken("test", "t.py::test_save", COPY_MODE, "train.py:9"),
    ]

    (group,) = groups_of(findings, [case])

    assert (group.case, group.findings[0].name, group.places) == (case, "copy_mode", ["train.py:9"])


def test_a_tests_traceback_names_a_known_bug_that_was_not_run():
    case = replace(CASE, signature=Signature((r"keras\Wsrc\W[\s\S]{0,600}?ValueError: NoneType",)))
    theirs, others = (f"{folder}/variables.py:9: in f\nE   {COPY_MODE}" for folder in ("keras/src", "scipy"))

    assert groups_of([broken("test", "t.py::a", COPY_MODE, detail=theirs)], [case])[0].case == case
    assert groups_of([broken("test", "t.py::a", COPY_MODE, detail=others)], [case])[0].case is None


def test_two_names_of_one_line_and_what_is_accepted_stay_apart():
    gone = [
        broken("import", f"lib.{name}", f"ImportError: cannot import name '{name}' from 'lib'", "a.py:1")
        for name in "ab"
    ]
    accepted = FLOAT[0].model_copy(update={"accepted": "Dead code."})

    assert len(names(gone)) == len(names([accepted, FLOAT[1]])) == 2


@pytest.mark.parametrize(
    ("findings", "said"),
    [
        (FLASK, "1 test and 1 import"),
        (FLASK[2:3], "1 test file"),
        ([broken("import", f"lib.{name}", "", "a.py:1") for name in "ab"], "1 import"),
        ([broken("import", f"lib.{name}", "", f"{name}.py:1") for name in "ab"], "2 imports"),
    ],
)
def test_a_file_is_no_test_and_a_statement_is_one_import(findings, said):
    assert tally(findings) == said
