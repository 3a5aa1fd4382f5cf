"""How `repro upgrade` turns a set's findings into faults, and its result into a verdict."""

from dataclasses import replace

import pytest

from harness.comparison.finding import LibraryName
from harness.core.errors import SetupError
from harness.formats.upgrade import UpgradeReport
from harness.probes.api.findings import API
from harness.probes.shared_kinds import IMPORT
from harness.probes.tests.probe import TEST
from harness.workflows.upgrade.faults import faults_of, unbuilt
from harness.workflows.upgrade.verdict import concluded
from tests.support.fake_upgrade import FakeUpgrade
from tests.support.workbench import broken_finding

OLD = "lib==1 lib-extra==1 base==1 steady==1"
NEW = "lib==2 lib-extra==1 base==2 steady==1"
LOST = "AttributeError: module 'lib' has no attribute 'Inf'"
USE = broken_finding(API, "lib.Inf", LOST, "score.py:3", library_name=LibraryName("lib.Inf", False))


def faults(broken=(), unknown=(), new=NEW, **options):
    return faults_of(FakeUpgrade(OLD, new, **options).comparison, broken, unknown)


def test_a_fault_has_the_quickest_findings_of_its_cause_and_the_release_that_owns_it():
    (fault,) = faults([broken_finding(TEST, "t.py::test", LOST, "score.py:3"), USE])

    assert (fault.kind, fault.findings, fault.cause.findings) == (
        "api",
        {"lib.Inf"},
        ["lib.Inf", "t.py::test"],
    )
    assert (fault.owner, fault.evident, fault.doubt, fault.cause.proved) == ("lib", "lib", False, True)
    assert fault.cause.next == ["To go on all the same: --accept cause-of:lib.Inf"]


def test_a_name_that_one_package_lacks_for_another_is_evident_but_no_fault_of_the_release_alone():
    error = "ImportError: cannot import name 'quote' from 'base'"

    (fault,) = faults([broken_finding(IMPORT, "steady", error, library_name=LibraryName("steady", True))])

    assert (fault.owner, fault.evident) == (None, "base")
    assert (fault.suspects, fault.mentions) == (["base"], {"base", "steady"})


def test_what_the_release_refuses_by_itself_is_its_fault_whatever_the_exception():
    call = broken_finding(API, "lib.f", "ValueError: no such mode", library_name=LibraryName("lib.f", False))

    (fault,) = faults([call])

    assert (fault.owner, fault.evident) == ("lib", "lib")


def test_python_can_be_blamed_but_not_held():
    (fault,) = faults([broken_finding(TEST, "t.py::test", "assert 1 == 2")], new=OLD, new_python="3.12")

    assert ([blame.package for blame in fault.cause.blame], fault.evident) == (["python"], None)


def test_a_finding_without_an_answer_is_a_doubt_that_blames_nobody():
    (fault,) = faults(unknown=[USE])

    assert (fault.doubt, fault.owner, fault.evident, fault.cause.blame) == (True, None, None, [])


def test_what_is_accepted_is_no_fault():
    assert faults([USE], [USE], accept={"lib.Inf": "Dead code."}) == []


def test_two_releases_have_the_same_error_whatever_their_versions_and_addresses():
    messages = ["lib 2.0.1 refuses <A at 0x7f01>", "lib 2.10 refuses <A at 0x55ab>", "lib 2.10 needs more"]
    findings = [broken_finding(TEST, "t.py::test", f"ValueError: {message}") for message in messages]

    first, same, different = (faults([finding])[0].error for finding in findings)

    assert first == same != different


def test_rewording_a_findings_reason_changes_no_fault():
    assert faults([replace(USE, reason="ValueError: base is unhappy")]) == faults([USE])


@pytest.mark.parametrize(
    ("failure", "owner", "suspects"),
    [
        (SetupError("Failed to build `lib-extra==1`"), "lib-extra", ["lib-extra"]),
        (SetupError("cannot install it", "Failed to download and build `Lib==2`"), "lib", []),
        (SetupError("Failed to build `a-build-tool==1` for base"), None, ["base"]),
        (SetupError("No space left on device"), None, []),
    ],
)
def test_a_set_that_cannot_be_built_is_a_doubt_unless_one_of_its_packages_failed(failure, owner, suspects):
    fault = unbuilt(FakeUpgrade(OLD, NEW).pair.new, failure)

    assert (fault.owner, fault.evident, fault.suspects) == (owner, owner, suspects)
    assert fault.doubt == (owner is None)


def test_the_fault_of_a_build_has_no_password():
    failure = SetupError("cannot fetch https://kim:madeup-password@example.org/lib.whl")

    assert "madeup" not in unbuilt(FakeUpgrade(OLD, NEW).pair.new, failure).cause.reason


def moved(*names):
    return [{"name": name, "before": "1", "after": "2"} for name in names]


PROVED = {"covered": "Allowed."}
HELD = [{"package": "base", "version": "1", "next": "2", "newest": "3"}]
CAUSES = [{"reason": "Oops", "blame": [], "proved": False, "used_at": [], "findings": [], "next": []}]
STOPPED = "The budget ended."
ALLOWS = "The gate allows the result."


@pytest.mark.parametrize(
    ("fields", "verdict", "sentence"),
    [
        ({**PROVED, "moves": moved("lib", "base", "deep")}, "newest", f"Upgraded 2 of 2 packages. {ALLOWS}"),
        (PROVED, "newest", f"Already at their newest: 2 packages. {ALLOWS}"),
        (
            {**PROVED, "moves": moved("lib"), "held": HELD, "stopped": STOPPED},
            "partial",
            f"Upgraded 1 of 2 packages. {ALLOWS} {STOPPED}",
        ),
        (
            {**PROVED, "moves": moved("python"), "held": HELD},
            "partial",
            f"Upgraded 0 of 2 packages, on Python 3.12. {ALLOWS}",
        ),
        (
            {**PROVED, "moves": moved("lib"), "unproved": ["lib"]},
            "inconclusive",
            "Inconclusive: reading finds no break in these versions, but no call into lib ran.",
        ),
        ({"held": HELD}, "none", "Nothing can move: 1 package held."),
        ({"causes": CAUSES}, "none", "No set of versions works on the new side."),
        (
            {"causes": CAUSES, "stopped": STOPPED},
            "inconclusive",
            f"Inconclusive: no set of versions was proved yet. {STOPPED}",
        ),
        (
            {"causes": CAUSES, "stopped": STOPPED, "problems": ["No room."]},
            "inconclusive",
            "Inconclusive: no set of versions could be judged.",
        ),
    ],
)
def test_the_verdict_claims_only_what_a_gate_proved(fields, verdict, sentence):
    sides = {"from": {"side": "old"}, "to": {"side": "new", "python": "3.12"}}

    report = concluded(
        UpgradeReport.model_validate({"format": 1, "asked": ["lib", "base"], **sides, **fields})
    )

    assert (report.verdict, report.sentence) == (verdict, sentence)
