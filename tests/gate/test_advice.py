"""A replacement is tried on both sides before it is printed."""

import shutil
import sys
import textwrap
from dataclasses import replace
from pathlib import Path

import pytest

from harness.comparison.finding import KnownBug
from harness.gate.advice.advising import with_checked_reasons, with_earlier_advice, with_tried_advice
from harness.gate.advice.offers import offers_in
from harness.gate.causes.grouping import groups_of
from harness.gate.causes.steps import replacing_steps
from harness.probes.api.probe import Api
from harness.probes.known_bugs.probe import CASE as KNOWN_BUG
from harness.probes.scripts.probe import SCRIPT
from harness.probes.tests.probe import TEST
from tests.support.api import PlainSide, comparison_of
from tests.support.workbench import broken_finding

FACTS = """
[api]
harmless = ["lib.Optimizer", "lib.LegacyOptimizer", "lib.Saver"]
computing = ["lib", "lib.tools"]
"""
SAME = "Tried: it gives the old value."


@pytest.fixture
def compared(tmp_path, monkeypatch):
    """Give a function that returns the comparison of both releases for a program that imports `lib`."""
    shutil.copytree(Path(__file__).parent / "libraries", tmp_path / "libraries")
    folder = tmp_path / "team"
    folder.mkdir()
    monkeypatch.chdir(folder)

    def comparison_for(program):
        (folder / "packages.toml").write_text(FACTS)
        (folder / "app.py").write_text(f"import lib\n{textwrap.dedent(program)}")
        sides = [
            PlainSide(sys.executable, tmp_path / "libraries" / name, tmp_path) for name in ("old", "new")
        ]
        return comparison_of(folder, *sides)

    return comparison_for


def advised(comparison, findings=None):
    """Return the one cause of the findings, or of those of the `api` probe, with its advice."""
    findings = findings or Api().compare(comparison).findings
    (group,) = groups_of(with_tried_advice(findings, comparison))
    return group


@pytest.mark.parametrize(
    ("line", "steps"),
    [
        ("lib.product(x, y)", [f"Use `lib.prod` instead of `lib.product`. {SAME}"]),
        ("lib.NINF", [f"Use `-lib.inf` instead of `lib.NINF`. {SAME}"]),
        ("lib.Inf", [f"Use `lib.inf` instead of `lib.Inf`. {SAME}"]),
        ("lib.clean(x)", [f"Use `lib.tools.clean` instead of `lib.clean`. {SAME}"]),
        ("lib.doubled(x)", [f"A guess, by its name: use `lib.double` instead of `lib.doubled`. {SAME}"]),
        (
            "lib.encode(1, sparse=False)",
            [f"A guess, by its name: use `sparse_output=` instead of `sparse=`. {SAME}"],
        ),
        (
            "lib.encode(1, strict=False)",
            ["Drop `strict=False`: it is the old default. Tried: the call works without it."],
        ),
        (
            "lib.parse('ab', skip_bad=False)",
            [
                "The library offers `on_bad=` for `skip_bad=`, but it needs other arguments: "
                "ValueError: False is no choice of on_bad"
            ],
        ),
        pytest.param(
            "lib.tools.scale(1, 3)",
            ["A hint, not tried: Use `by=` to give it by keyword."],
            id="another name for what fails",
        ),
        pytest.param("lib.lost()", [], id="the hint names what is not there"),
        pytest.param("lib.total(x, y)", [], id="a sibling module's function is another thing"),
        pytest.param("lib.encode(1, strict=True)", [], id="a keyword may matter though a sample is the same"),
        pytest.param("lib.Saver(period=2)", [], id="the old object kept the keyword"),
    ],
)
def test_only_what_works_on_the_new_side_is_advised(compared, line, steps):
    assert replacing_steps(advised(compared(line))) == steps


def test_a_keyword_that_was_ignored_is_no_mere_rename_and_a_class_that_raises_is_not_advised(compared):
    group = advised(compared("lib.Optimizer(lr=0.05)\nlib.Optimizer(lr=0.1)"))

    assert replacing_steps(group) == [
        "Drop `lr=`: the old side ignored it. Tried: the call works without it.",
        "Writing `rate=` instead changes what the code does: rate was 0.001, and becomes 0.05.",
    ]
    record = group.findings[0].as_record()
    outcomes = {tried.new: (tried.basis, tried.outcome) for tried in record.replacements}
    assert outcomes == {
        "": ("signature", "passes"),
        "rate=": ("library", "differs"),
        "lib.LegacyOptimizer": ("library", "fails"),
    }
    assert "Legacy" not in record.replacement


def test_a_hint_that_gives_another_value_is_taken_out_of_the_quoted_error(compared):
    group = advised(compared("lib.half(x)"))

    assert group.reason == group.findings[0].reason == "AttributeError: module 'lib' has no attribute 'half'."
    assert replacing_steps(group) == [
        "The library offers `lib.floor_half` for `lib.half`, but it gives another value: "
        "given a number, the result was 0.25, and becomes 0; it agrees for a whole number."
    ]


def test_a_password_in_a_call_is_in_no_step(compared):
    group = advised(compared("lib.log_in(password='made-up-password')"))

    assert replacing_steps(group)
    assert "made-up" not in str([tried.model_dump() for tried in group.findings[0].replacements])


def test_a_function_that_may_do_more_than_compute_is_not_called(compared, tmp_path):
    group = advised(compared("lib.jobs.launch('x')"))

    assert replacing_steps(group) == [
        "Use `lib.jobs.start` instead of `lib.jobs.launch`. The new side has it, but it was not run."
    ]
    assert not list(tmp_path.rglob("was-called"))


def test_the_hint_in_a_tests_error_is_tried_too(compared):
    error = "ValueError: This is no longer supported. Use `lib.LegacyOptimizer` instead."

    group = advised(compared("run()"), [broken_finding(TEST, "t.py::a", error, "app.py:2")])

    assert group.reason == "ValueError: This is no longer supported."
    assert replacing_steps(group) == [
        "Do not use `lib.LegacyOptimizer`, which the error suggests: "
        "ImportError: There are no legacy optimizers."
    ]


def test_a_scripts_error_leads_to_the_name_on_its_line_and_loses_pythons_own_guess(compared):
    error = "AttributeError: module 'lib' has no attribute 'product'. Did you mean: 'parse'?"

    group = advised(compared("lib.product(x, y)"), [broken_finding(SCRIPT, "app.py", error, "app.py:2")])

    assert group.reason == "AttributeError: module 'lib' has no attribute 'product'"
    assert replacing_steps(group) == [f"Use `lib.prod` instead of `lib.product`. {SAME}"]


def test_a_method_that_reading_could_not_type_is_found_by_the_class_in_the_error(compared):
    error = "AttributeError: 'Saver' object has no attribute 'store'"
    script = broken_finding(SCRIPT, "app.py", error, "app.py:2")

    group = advised(compared("saver.store(1)"), [script])

    assert replacing_steps(group) == [
        "Use `saver.save` instead of `saver.store`. The new side has it, but it was not run."
    ]


def test_until_it_is_tried_a_hint_says_that_it_was_not(compared):
    comparison = compared("lib.NINF")
    findings = Api().compare(comparison).findings
    processes = comparison.new.processes

    (group,) = groups_of(with_earlier_advice(findings, earlier=[]))

    assert replacing_steps(group) == ["A hint, not tried: Use `-lib.inf` instead."]
    assert comparison.new.processes == processes


def test_a_recheck_keeps_what_the_last_gate_has_tried(compared):
    comparison = compared("lib.half(x)")
    findings = Api().compare(comparison).findings
    tried = advised(comparison, findings)

    (again,) = groups_of(with_earlier_advice(findings, [tried.findings[0].as_record()]))

    assert (again.reason, replacing_steps(again)) == (tried.reason, replacing_steps(tried))


def test_a_warnings_hint_is_marked_as_not_tried_and_gives_way_to_a_known_bugs_workaround():
    lines = [
        f"a.py:{line}  the new side warns: It is deprecated. Instead, use `other()`." for line in (1, 14)
    ]
    script = replace(broken_finding(SCRIPT, "a.py", after="differs"), reason="\n".join(lines))
    bug = broken_finding(
        KNOWN_BUG, "bug", "", "a.py:14", after="reproduced", known_bug=KnownBug("A bug", None)
    )

    assert with_checked_reasons([script, bug])[0].reason.split("\n") == [
        f"{lines[0]} [this hint was not tried]",
        "a.py:14  the new side warns: It is deprecated.",
    ]


@pytest.mark.parametrize(
    ("hint", "offers"),
    [
        (
            "`a` is deprecated, please use `b` or use the legacy one, e.g.,lib.old.B.",
            [("b", None), ("lib.old.B", None)],
        ),
        ("Use .items instead.", [("items", None)]),
        ("Use prod instead", [("prod", None)]),
        ("Use :func:`~lib.metrics.root_error` instead.", [("lib.metrics.root_error", None)]),
        ("Use `loss='log_loss'`, which is equivalent.", [("loss", "'log_loss'")]),
        ("'sparse' was renamed to 'sparse_output' in version 1.2.", [("sparse_output", None)]),
        ("Use `0.0` instead.", [("", "0.0")]),
        ("Use `(x - x.mean()).abs()` instead.", []),
        ("Use a list of numbers instead.", []),
    ],
)
def test_a_hint_offers_the_names_and_values_after_its_verb(hint, offers):
    assert [(offer.name, offer.value) for offer in offers_in(hint)] == offers
