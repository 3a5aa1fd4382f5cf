"""This repository's own project, and its quickest case on the real packages."""

import re
import subprocess
from collections import defaultdict
from typing import NamedTuple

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

CATALOG = load_project(here=ROOT)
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


class StackVersions(NamedTuple):
    run_on: list
    kept_off: list


@pytest.fixture(scope="module")
def locked_versions():
    """Return the versions that each case's bug is run on, and those that its `applies` keeps it off."""
    resolver = Resolver(CATALOG, Activity(), locked_only=True)
    stacks = resolver.stacks(group for group in CATALOG.groups if group.as_of)
    versions = defaultdict(lambda: StackVersions(run_on=[], kept_off=[]))
    for cell in cells_of(CASES, stacks, CATALOG.runners, Selection(runners=("cpu",), variants=("bug",))):
        resolved = resolver.resolve(cell)
        if isinstance(resolved, Skip):
            pins = {need.name: need.pin for need in cell.stack.packages if need.pin}
            versions[cell.case.name].kept_off.append(pins)
        else:
            versions[cell.case.name].run_on.append(resolved.condition_values)
    return versions


@pytest.mark.skipif(PLATFORM != "linux-x86_64", reason="the committed locks are for x86-64 Linux")
@pytest.mark.parametrize("case", CASES, ids=lambda case: case.name)
def test_each_edge_of_affected_has_a_stack_on_both_sides(case, locked_versions):
    run_on, kept_off = locked_versions[case.name]
    unaffected = [present for present in run_on if not any_holds(case.affected, present)]
    # Beyond some edges lies another bug, which `applies` leaves to its own case.
    if any("!=" in clause.wanted for clause in case.applies):
        unaffected += kept_off

    assert any_holds(case.affected, run_on[0]), "the reported stack is affected"
    for condition in case.affected:
        assert any(all_hold(condition, present) for present in run_on)
        for clause in set(condition) - set(case.applies):
            edges = [Clause(clause.name, bound) for bound in clause.wanted.split(",") if bound]
            for edge in edges:
                assert any(edge.name in present and not edge.holds(present) for present in unaffected), str(
                    edge
                )


def test_only_a_bug_that_strikes_on_import_has_no_uses():
    without_a_rule = {case.name for case in CASES if not case.use_rule}

    assert without_a_rule == {
        "jinja_soft_unicode",
        "numpy2_import",
        "numpy26_import",
        "protobuf4_descriptors",
    }


def test_each_rule_has_examples_on_both_sides_and_agrees_with_them(project):
    for case in CASES:
        if case.use_rule:
            assert {bool(example.expected) for example in case.examples} == {True, False}, case.name

    run = project.repro("check", cwd=ROOT)

    assert run.code == 0
    assert run.output.endswith("examples checked, 0 wrong.\n")


@pytest.mark.parametrize(
    ("variables", "arguments"),
    [
        (["CASE=one"], "run 'one' --stack 'reported'"),
        (["CASE=one", "STACK=tf* x", "RUNNER=gpu"], "run 'one' --runner 'gpu' --stack 'tf*' --stack 'x'"),
        (["CASE=it's", "BACKEND=current"], "run 'it'\\''s' --backend 'current'"),
    ],
)
def test_make_passes_its_variables_on_as_text(variables, arguments):
    dry_run = subprocess.run(
        ["make", "-n", "-s", "repro", *variables], cwd=ROOT, capture_output=True, text=True
    )

    assert " ".join(dry_run.stdout.split()).endswith(f".venv/bin/repro {arguments}")
