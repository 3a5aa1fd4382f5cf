"""Which findings share a cause, and how they are counted."""

from dataclasses import replace
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from harness.comparison.finding import LibraryName
from harness.core.location import Location
from harness.core.model import Signature
from harness.formats.places import place_text, read_place
from harness.gate.causes.grouping import groups_of
from harness.probes.api.findings import API
from harness.probes.known_bugs.probe import CASE as KNOWN_BUG
from harness.probes.registry import KINDS
from harness.probes.scripts.probe import SCRIPT
from harness.probes.shared_kinds import IMPORT
from harness.probes.tests.probe import TEST
from tests.support.values import CASE
from tests.support.workbench import broken_finding

URL_QUOTE = "ImportError: cannot import name 'url_quote' from 'werkzeug.urls' (/{}/site-packages/urls.py)"
COPY_MODE = "ValueError: NoneType copy mode not allowed."


FLASK = [
    broken_finding(IMPORT, "flask", URL_QUOTE.format("a"), "app.py:2"),
    broken_finding(IMPORT, "flask.Flask", URL_QUOTE.format("a"), "app.py:2"),
    broken_finding(TEST, "tests/test_app.py", URL_QUOTE.format("b"), "app.py:2"),
    broken_finding(TEST, "tests/test_app.py::test_app", URL_QUOTE.format("b"), after="gone"),
]
FLOAT = [
    broken_finding(
        API, "numpy.float", "AttributeError: module 'numpy' has no attribute 'float'.", "sums.py:4"
    ),
    broken_finding(
        TEST, "t.py::test_sum", "AttributeError: module 'numpy' has no attribute 'float'", "sums.py:4"
    ),
]
ASSERTIONS = [broken_finding(TEST, f"t.py::test_{line}", "assert 1 == 2", f"t.py:{line}") for line in (7, 9)]


def names_by_cause(findings, **options):
    return {frozenset(finding.name for finding in group.findings) for group in groups_of(findings, **options)}


@given(st.permutations([*FLASK, *FLOAT, *ASSERTIONS]), st.text())
def test_each_finding_has_one_cause_whatever_the_order_and_the_wording(findings, wording):
    reworded = [replace(finding, reason=wording) for finding in findings]
    causes = [FLASK, FLOAT, ASSERTIONS[:1], ASSERTIONS[1:]]

    assert names_by_cause(reworded) == {frozenset(finding.name for finding in cause) for cause in causes}


def test_a_cause_has_its_error_without_the_machines_path_and_each_place_once():
    (group,) = groups_of(FLASK)

    assert group.reason == "ImportError: cannot import name 'url_quote' from 'werkzeug.urls' (urls.py)"
    assert (group.locations, group.missing) == ([Location(Path("app.py"), 2)], "werkzeug.urls.url_quote")
    assert "site-packages" not in FLASK[0].as_record().reason


def test_a_call_and_a_test_that_fail_on_one_line_go_together_whatever_the_columns():
    call = broken_finding(API, "lib.f", "TypeError: got an unexpected keyword argument 'a'")
    call = replace(call, locations=[Location(Path("a.py"), 3, column=4, end_column=9)])
    test = broken_finding(TEST, "t.py::t", "TypeError: f() takes no keywords", "a.py:3")

    (group,) = groups_of([call, test])

    assert list(map(place_text, group.locations)) == ["a.py:3"]


def test_what_dies_of_a_known_bug_goes_under_the_case_that_knows_it():
    signature = Signature((r"keras\Wsrc\W[\s\S]{0,600}?ValueError: NoneType copy mode",))
    case = replace(CASE, name="copy_mode", signature=signature)
    findings = [
        *(broken_finding(KNOWN_BUG, name, f"exit 1: {COPY_MODE}", after="broken") for name in "abc"),
        broken_finding(KNOWN_BUG, "copy_mode", COPY_MODE, "train.py:9", after="reproduced"),
        broken_finding(TEST, "t.py::test_save", COPY_MODE, "train.py:9"),
    ]

    (group,) = groups_of(findings, [case])

    assert (group.case, group.findings[0].name) == (case, "copy_mode")
    assert group.locations == [Location(Path("train.py"), 9)]


def test_a_cause_quotes_the_teams_path_and_not_that_of_the_known_bugs_script():
    case = replace(CASE, name="suffix", signature=Signature(("ValueError: Bad suffix",)))
    findings = [
        broken_finding(KNOWN_BUG, "suffix", "ValueError: Bad suffix: path=/tmp/job/a.h5", after="reproduced"),
        broken_finding(TEST, "t.py::test_save", "ValueError: Bad suffix: path=net.h5", "train.py:9"),
    ]

    (group,) = groups_of(findings, [case])

    assert group.reason == "ValueError: Bad suffix: path=net.h5"


@pytest.mark.parametrize(("folder", "is_the_known_bug"), [("keras/src", True), ("scipy", False)])
def test_a_tests_traceback_names_a_known_bug_that_was_not_run(folder, is_the_known_bug):
    case = replace(CASE, signature=Signature((r"keras\Wsrc\W[\s\S]{0,600}?ValueError: NoneType",)))
    test = broken_finding(
        TEST, "t.py::a", COPY_MODE, traceback=f"{folder}/variables.py:9: in f\nE   {COPY_MODE}"
    )

    (group,) = groups_of([test], [case])

    assert (group.case == case) == is_the_known_bug


def test_two_names_of_one_line_and_what_is_accepted_stay_apart():
    gone = [
        broken_finding(
            IMPORT, f"lib.{name}", f"ImportError: cannot import name '{name}' from 'lib'", "a.py:1"
        )
        for name in "ab"
    ]
    partly_accepted = groups_of(FLOAT, accepted={"numpy": "Dead code."})

    assert len(groups_of(gone)) == 2
    assert [group.accepted for group in partly_accepted] == [None, "Dead code."]


def asking_for(name, error, place, kind=API):
    return broken_finding(
        kind, name, error, place, library_name=LibraryName(name, is_imported=kind == IMPORT)
    )


@pytest.mark.parametrize(
    "findings",
    [
        [
            asking_for("lib.NaN", "ImportError: cannot import name 'NaN' from 'lib'", "a.py:1", IMPORT),
            asking_for("lib.NaN", "AttributeError: `NaN` was removed.", "b.py:2"),
        ],
        [
            asking_for("lib.old", "AttributeError: module 'lib' has no attribute 'old'", "a.py:1"),
            asking_for("top.lib.old", "AttributeError: module 'lib._top' has no attribute 'old'", "b.py:2"),
        ],
        [
            asking_for("lib.Adam", "ValueError: Argument(s) not recognized: {'lr': 0.05}", "a.py:1"),
            asking_for("lib.SGD", "ValueError: Argument(s) not recognized: {'lr': 1}", "b.py:2"),
        ],
    ],
    ids=["imported and read", "two spellings", "a keyword with two values"],
)
def test_one_change_of_a_library_is_one_cause(findings):
    assert len(groups_of(findings, aliases={"top.lib": "lib"})) == 1


def test_two_changes_on_one_line_are_two_causes_and_a_test_goes_with_the_one_that_it_met():
    calls = [asking_for(f"lib.{name}", f"AttributeError: `{name}` was removed.", "a.py:1") for name in "ab"]
    test = broken_finding(TEST, "t.py::t", "AttributeError: `b` was removed.", "a.py:1")

    assert names_by_cause([*calls, test]) == {frozenset(["lib.a"]), frozenset(["lib.b", "t.py::t"])}


@pytest.mark.parametrize(
    ("place", "possible", "causes"),
    [("a.py:3", None, 1), ("a.py:1", None, 1), ("a.py:4", None, 2), ("a.py:3", "?", 2)],
)
def test_a_bug_of_wrong_results_is_the_cause_of_values_that_part_or_warn_at_its_line(place, possible, causes):
    bug = broken_finding(
        KNOWN_BUG, "bug", "AssertionError: wrong", place, after="reproduced", possible=possible
    )
    script = broken_finding(
        SCRIPT, "a.py", "", "a.py:3", "a.py:9", after="differs", warned_at=[read_place("a.py:1")]
    )

    groups = groups_of([script, bug])

    assert (len(groups), groups[0].findings[0]) == (causes, script)


@pytest.mark.parametrize(
    ("findings", "words"),
    [
        (FLASK, "1 import and 1 test"),
        (FLASK[2:3], "1 test file"),
        ([broken_finding(IMPORT, f"lib.{name}", "", "a.py:1") for name in "ab"], "1 import"),
        ([broken_finding(IMPORT, f"lib.{name}", "", f"{name}.py:1") for name in "ab"], "2 imports"),
        (
            [
                broken_finding(API, "lib.f", "", "a.py:1", "a.py:2"),
                broken_finding(API, "lib.g", "", "a.py:2"),
            ],
            "2 lines of your code",
        ),
    ],
)
def test_a_file_is_no_test_and_a_statement_is_one_import(findings, words):
    assert KINDS.tally(finding.as_record() for finding in findings) == words


@pytest.mark.parametrize(
    "location",
    [Location(Path("a: b.py"), 3), Location(Path("n, cell 1.ipynb"), 4, cell=2), Location(Path("pip.conf"))],
)
def test_a_stored_place_reads_back_as_its_location(location):
    assert read_place(place_text(location)) == location
