"""This repository's own project, and its quickest case on the real packages."""

import re
import subprocess
from collections import defaultdict

import pytest

from harness.core.activity import Activity
from harness.core.conditions import Clause, all_hold, any_holds
from harness.core.facts import PLATFORM
from harness.core.model import Skip
from harness.core.selection import Selection
from harness.project.cells import cells_of
from harness.project.loading import load_project
from harness.resolve.resolver import Resolver
from tests.support.projects import ROOT

CATALOG = load_project(ROOT / "matrix.yaml")
CASES = CATALOG.cases


def test_the_jinja_bug_is_on_one_side_of_its_boundary(project):
    project.matrix(
        """
        catalog: true
        stacks:
          mine:
            python: 3.9
            as_of: 2022-02-19
            packages:
              jinja2: 2.11.3
              markupsafe: {range: ">=2", each: minor}
        """
    )

    run = project.repro("run", "jinja_soft_unicode")

    assert run.code == 0
    assert {(cell["stack"], cell["variant"]): cell["outcome"] for cell in run.cells} == {
        ("reported", "bug"): "reproduced",
        ("reported", "pin-markupsafe"): "clean",
        ("mine-markupsafe2.0.1", "bug"): "clean",
        ("mine-markupsafe2.0.1", "pin-markupsafe"): "skipped",
        ("mine-markupsafe2.1.0", "bug"): "reproduced",
        ("mine-markupsafe2.1.0", "pin-markupsafe"): "clean",
    }
    pins = run.cell(stack="mine-markupsafe2.1.0", variant="pin-markupsafe")["packages"]
    assert pins == {"jinja2": "2.11.3", "markupsafe": "2.0.1"}


def test_outside_a_project_the_catalog_is_used_and_left_alone(project, tmp_path):
    run = project.repro("run", "jinja_soft_unicode", "--stack", "reported", cwd=tmp_path)

    assert run.code == 0
    assert (tmp_path / "reports/results.json").exists()
    assert project.repro("lock", cwd=tmp_path).code == 2


@pytest.mark.skipif(PLATFORM != "linux-x86_64", reason="the committed locks are for x86-64 Linux")
@pytest.mark.parametrize("command", ["lock", "render"])
@pytest.mark.slow
def test_the_committed_images_folder_is_current(project, command):
    assert project.repro(command, "--check", cwd=ROOT).code == 0


@pytest.mark.parametrize("case", CASES, ids=lambda case: case.name)
def test_a_case_links_its_report_and_cannot_print_its_own_signature(case):
    code = case.script.decode().split("# ///\n")[1]

    # No report of these was known when they were found here.
    assert case.name in ("numpy26_import", "variable_copy_mode") or case.source.startswith("https://")
    assert "assert" in code
    assert "harness" not in code
    assert not any(re.search(pattern, code) for pattern in case.signature.patterns)


@pytest.fixture(scope="module")
def locked_versions():
    """What each case's bug is run on, and what its `applies` keeps it off."""
    resolver = Resolver(CATALOG, Activity(), locked_only=True)
    stacks = resolver.stacks(group for group in CATALOG.groups if group.as_of)
    run, kept_off = defaultdict(list), defaultdict(list)
    for cell in cells_of(CASES, stacks, CATALOG.runners, Selection(runners=("cpu",), variants=("bug",))):
        resolved = resolver.resolve(cell)
        if isinstance(resolved, Skip):
            kept_off[cell.case.name].append({need.name: need.pin for need in cell.stack.packages if need.pin})
        else:
            run[cell.case.name].append(resolved.present)
    return run, kept_off


@pytest.mark.skipif(PLATFORM != "linux-x86_64", reason="the committed locks are for x86-64 Linux")
@pytest.mark.parametrize("case", CASES, ids=lambda case: case.name)
def test_each_edge_of_affected_has_a_stack_on_both_sides(case, locked_versions):
    run, kept_off = (versions[case.name] for versions in locked_versions)
    clean = [present for present in run if not any_holds(case.affected, present)]

    assert any_holds(case.affected, run[0]), "the reported stack is affected"
    for condition in case.affected:
        assert any(all_hold(condition, present) for present in run)
        for clause in set(condition) - set(case.applies):
            # Beyond some edges lies another bug, which `applies` leaves to its own case.
            beyond = clean + kept_off * any("!=" in one.wanted for one in case.applies)
            for edge in (Clause(clause.name, bound) for bound in clause.wanted.split(",") if bound):
                assert any(edge.name in one and not edge.holds(one) for one in beyond), str(edge)


def test_only_a_bug_that_strikes_on_import_has_no_uses():
    without = {case.name for case in CASES if not case.use_rule}

    assert without == {"jinja_soft_unicode", "numpy2_import", "numpy26_import", "protobuf4_descriptors"}


def test_each_rule_has_examples_on_both_sides_and_agrees_with_them(project):
    for case in (case for case in CASES if case.use_rule):
        assert {bool(one.expected) for one in case.examples} == {True, False}, case.name

    run = project.repro("check", cwd=ROOT)

    assert (run.code, run.output.endswith("examples checked, 0 wrong.\n")) == (0, True)


@pytest.mark.parametrize(
    ("variables", "arguments"),
    [
        (["CASE=one"], "run 'one' --stack 'reported'"),
        (["CASE=one", "STACK=tf* x", "RUNNER=gpu"], "run 'one' --runner 'gpu' --stack 'tf*' --stack 'x'"),
        (["CASE=it's", "BACKEND=current"], "run 'it'\\''s' --backend 'current'"),
    ],
)
def test_make_passes_its_variables_on_as_text(variables, arguments):
    printed = subprocess.run(
        ["make", "-n", "-s", "repro", *variables], cwd=ROOT, capture_output=True, text=True
    )

    assert " ".join(printed.stdout.split()).endswith(f".venv/bin/repro {arguments}")
