"""What a cause tells the team beside its blame: the steps, the quoted lines and the known bug."""

import json
from dataclasses import replace

import pytest

from harness.comparison.finding import KnownBug, LibraryName
from harness.core.conditions import Clause
from harness.core.model import Need
from harness.core.use_rules import UseRule
from harness.formats.gate import Workaround
from harness.formats.places import place_text
from harness.formats.replacements import Replacement
from harness.formats.results import Move
from harness.gate.causes.blaming import Blame
from harness.gate.causes.explaining import quoted_lines
from harness.gate.causes.grouping import FindingGroup, groups_with_known_bugs
from harness.gate.causes.holding import Holding
from harness.gate.causes.steps import next_steps
from harness.probes.api.findings import API
from harness.probes.known_bugs.probe import CASE as KNOWN_BUG
from harness.probes.registry import AllSettings
from harness.probes.tests.probe import TEST
from harness.system.secrecy import Secret, Secrets
from tests.support.fake_upgrade import FakeUpgrade
from tests.support.values import CASE
from tests.support.workbench import broken_finding

LIB = Move(name="lib", before="1", after="2")
A_TEST = broken_finding(TEST, "t.py::test")


def steps_for(blame, findings=(A_TEST,), holding=None, **settings):
    return next_steps(FindingGroup(findings), blame, AllSettings(**settings), holding)


def test_the_steps_go_from_mending_the_code_to_accepting_the_failure():
    workarounds = [
        Workaround(name="legacy", summary="Set LEGACY=1.", proved=True, reason=""),
        Workaround(name="useless", summary="Hope.", proved=False, reason=""),
    ]
    findings = [
        broken_finding(KNOWN_BUG, "lost", known_bug=KnownBug("A bug", None, workarounds)),
        broken_finding(API, "lib.Inf", replacement="Use `inf`."),
        broken_finding(API, "lib.Infinity", replacement="Use `inf`."),
    ]
    holding = Holding({"lib": "1"}, options=["--hold", "lib"])

    assert steps_for(Blame([LIB], proved=True, mended_by=Need("web", "==3")), findings, holding) == [
        "Use `inf`.",
        "Use the workaround legacy: Set LEGACY=1.",
        "Upgrade web too, which mends it: --upgrade web==3",
        "Hold lib at 1: --hold lib",
        "To go on all the same: --accept cause-of:lost",
    ]


def test_a_new_side_from_a_file_is_advised_no_option_that_it_would_refuse():
    blame = Blame([LIB], proved=True, mended_by=Need("web", "==3"))

    assert steps_for(blame, holding=Holding({"lib": "1"}), to="new.txt")[:2] == [
        "Upgrade web too, which mends it: pin web==3",
        "Stay on lib 1",
    ]


@pytest.mark.parametrize(
    ("names", "step"),
    [
        (["t.py::a[1]", "t.py::a"], "t.py::a"),
        (["t.py::a[x y]"], "'t.py::a[x y]'"),
        (["t.py::a", "u.py::b", "u.py"], "cause-of:t.py::a"),
        ("abcdefghi", "cause-of:a"),
    ],
)
def test_the_last_step_has_one_acceptance_that_covers_the_cause(names, step):
    findings = [broken_finding(TEST, name) for name in names]

    assert steps_for(Blame(), findings) == [f"To go on all the same: --accept {step}"]


def quotes(folder, *places, secrets=()):
    """Return the code that a cause at these places quotes, by place."""
    upgrade = FakeUpgrade("lib==1", "lib==2", folder=folder)
    upgrade.workbench.session.secrets = Secrets(list(map(Secret, secrets)))
    group = FindingGroup([broken_finding(API, "lib.old", "", *places)])
    return {place_text(location): line for location, line in quoted_lines(group, upgrade.comparison).items()}


def test_each_place_quotes_its_own_line_of_a_script_or_a_cell(tmp_path):
    (tmp_path / "a.py").write_text("import lib\n\nif lib:\n\tlib.old()\t# why\n")
    cells = [{"cell_type": "code", "source": source} for source in ("import lib\nlib.f()", "x = 1\nlib.old")]
    (tmp_path / "n.ipynb").write_text(json.dumps({"cells": cells}))

    assert quotes(tmp_path, "a.py:4", "n.ipynb, cell 1, line 2", "n.ipynb, cell 2, line 2") == {
        "a.py:4": "lib.old()   # why",
        "n.ipynb, cell 1, line 2": "lib.f()",
        "n.ipynb, cell 2, line 2": "lib.old",
    }
    assert quotes(tmp_path, "a.py", "a.py:2", "a.py:99", "requirements.txt:1") == {}


def test_a_quoted_line_is_short_and_has_no_secret_or_control_character(tmp_path):
    lines = ["import lib", f"lib.old('{'x' * 100}', 'madeup-password')", "lib.old  # \x1b[31m" + "x" * 200]
    (tmp_path / "a.py").write_text("\n".join(lines))

    with_a_secret, long_line = quotes(tmp_path, "a.py:2", "a.py:3", secrets=["madeup-password"]).values()

    assert with_a_secret.endswith("', '****')")
    assert (len(long_line), long_line[-4:]) == (120, "x...")
    assert "\x1b" not in long_line


def test_only_the_first_fifty_places_are_quoted(tmp_path):
    (tmp_path / "a.py").write_text("import lib\n" * 60)
    places = [f"a.py:{line}" for line in range(1, 61)]

    assert list(quotes(tmp_path, *places)) == places[:50]


@pytest.mark.parametrize(
    ("affected", "simulated", "is_named"),
    [(">=2", None, True), (">=3", None, False), (">=2", "It is.", False)],
)
def test_an_error_is_laid_to_a_known_bug_only_where_the_catalog_expects_it(affected, simulated, is_named):
    case = replace(CASE, affected=((Clause("lib", affected),),), simulated=simulated)
    upgrade = FakeUpgrade("lib==1", "lib==2", cases=[case])

    (group,) = groups_with_known_bugs(
        [broken_finding(TEST, "t.py::a", "KeyError: the bug")], upgrade.comparison
    )

    assert (group.case == case) == is_named


def test_a_call_is_not_laid_to_a_known_bug_that_the_code_cannot_meet():
    case = replace(CASE, affected=((Clause("lib", ">=2"),),), uses=("load_model",))
    upgrade = FakeUpgrade("lib==1", "lib==2", cases=[case])
    call = broken_finding(
        API, "lib.f", "KeyError: the bug", library_name=LibraryName("lib.f", is_imported=False)
    )

    (group,) = groups_with_known_bugs([call], upgrade.comparison)

    assert group.case is None


@pytest.mark.parametrize(
    ("affected", "keyword", "is_named"), [("<2", "lr", True), ("<1", "lr", False), ("<2", "decay", False)]
)
def test_a_keyword_that_was_ignored_is_linked_to_the_old_sides_bug_about_it(affected, keyword, is_named):
    rule = UseRule(names=["lib.optimizers.*"], arguments={"lr": UseRule()})
    case = replace(CASE, affected=((Clause("lib", affected),),), use_rule=rule)
    upgrade = FakeUpgrade("lib==1", "lib==2", cases=[case])
    name = "lib.optimizers.Adam"
    dropping = Replacement(name=name, keyword=keyword, basis="signature", outcome="passes", was_ignored=True)
    call = broken_finding(API, name, "ValueError: refused", replacements=[dropping])

    (group,) = groups_with_known_bugs([call], upgrade.comparison)

    assert (group.case == case) == is_named


def test_a_known_bug_that_was_reproduced_goes_before_one_that_is_only_expected():
    expected = replace(CASE, name="expected")
    reproduced = replace(CASE, name="reproduced", affected=())
    upgrade = FakeUpgrade("lib==1", "lib==2", cases=[expected, reproduced])
    findings = [
        broken_finding(TEST, "t.py::a", "KeyError: the bug"),
        broken_finding(KNOWN_BUG, "reproduced", "ValueError: the bug, in other words", after="reproduced"),
    ]

    (group,) = groups_with_known_bugs(findings, upgrade.comparison)

    assert group.case == reproduced
