"""Tests of `plan`, `run --plan --shard` and `report`, as a CI server or a Slurm array calls them."""

import json
import shutil
import subprocess

import pytest

from harness.core.facts import PLATFORM
from tests.support.projects import FAILS, ONE_ENGINE, PYTHON, REPRO, ROOT, FinishedCommand

MATRIX = f"""
stacks:
  old: {{python: {PYTHON}, packages: {{lib: 1.0}}}}
  new: {{python: {PYTHON}, packages: {{lib: latest}}}}
"""
AVOID = '[tool.repro.workarounds.avoid]\nsummary = "Add extra."\ndependencies = ["extra"]\nargs = ["avoid"]'
BODY = f"import lib, sys\nif lib.VERSION >= '2' and not sys.argv[1:]: {FAILS}"


@pytest.fixture
def make_plan(project, index):
    """Write a project with one case, and give a function that plans it and returns plan.json."""
    for name, version in [("lib", "1.0"), ("lib", "2.0"), ("extra", "1.0")]:
        index.wheel(name, version)
    project.matrix(MATRIX)
    project.case("one", BODY, dependencies=["lib==2.0"], affected='{ lib = "==2.0" }', tables=AVOID)

    def plan(*arguments):
        assert project.repro("plan", "--out", "plan", *arguments).code == 0
        return json.loads((project.root / "plan/plan.json").read_text())

    return plan


def run_shard(project, shard, *arguments, out=None):
    out = out or f"shards/{shard[0]}"
    run = project.repro("run", "--plan", "plan/plan.json", "--shard", shard, "--out", out, *arguments)
    return FinishedCommand(run.code, run.output, project.root / out)


def merge_reports(project, *folders):
    return project.repro("report", *folders, "--plan", "plan/plan.json")


@pytest.mark.slow
def test_a_release_during_the_night_cannot_split_a_run(project, make_plan, index):
    plan = make_plan("--shards", "2")
    index.wheel("lib", "3.0")

    assert [run_shard(project, shard).code for shard in ("1/2", "2/2")] == [0, 0]
    merged = merge_reports(project, "shards/1", "shards/2")

    assert [(cell["stack"], cell["variant"], cell["shard"]) for cell in plan["cells"]] == [
        (stack, variant, 2 if stack == "old" else 1)
        for stack in ("reported", "old", "new")
        for variant in ("bug", "avoid")
    ]
    assert merged.code == 0
    assert merged.results["plan_digest"] == plan["digest"]
    assert merged.cell(stack="new", variant="bug")["packages"] == {"lib": "2.0"}
    assert merged.cell(stack="new", variant="avoid")["status"] == "pass"
    assert merged.cell(stack="old", variant="avoid")["reason"] == "the bug is not expected here"
    shutil.rmtree(project.root / "shards")
    assert "KeyError: 'the bug'" in merged.log(stack="new", variant="bug")
    again = project.repro("run", "one", "--stack", "new", "--plan", "reports/plan.json", "--out", "again")
    assert again.code == 0


@pytest.mark.slow
def test_shards_that_are_missing_doubled_foreign_or_cut_off_are_named(project, make_plan):
    make_plan("--shards", "2")
    run_shard(project, "2/2", out="yesterday")
    make_plan("--shards", "2")
    run_shard(project, "1/2")
    whole = run_shard(project, "2/2").out
    cut = shutil.copytree(whole, project.root / "cut") / "results.json"
    cut.write_text(cut.read_text()[:-200])
    shutil.copytree(whole, project.root / "copy")
    faults = {
        "Shard 2 (cpu) is missing: no result for 2 of its 2 cells.": ["shards/1"],
        "Doubled: shards/2 and copy hold the same 2 cells": ["shards", "copy"],
        "yesterday is from another plan": ["shards", "yesterday"],
        "is damaged or cut off": ["shards/1", "cut"],
        "nowhere/results.json: cannot be read": ["nowhere"],
    }

    for message, folders in faults.items():
        run = merge_reports(project, *folders)

        assert run.code == 3
        assert message in run.output
        for name in ("summary.md", "junit.xml", "index.html"):
            assert message.split(":")[0] in (run.out / name).read_text()
    assert merge_reports(project, "shards").code == 0


@pytest.mark.slow
def test_shards_without_a_plan_cover_each_cell_once(project, make_plan):
    for number in (1, 2):
        assert project.repro("run", "--shard", f"{number}/2", "--out", f"shards/{number}").code == 0

    whole = project.repro("report", "shards")
    assert (whole.code, len(whole.cells)) == (0, 6)
    part = project.repro("report", "shards/2")
    assert part.code == 3
    assert "Shard 1/2 is missing." in part.output
    into_a_shard = project.repro("report", "shards/1", "shards/2", "--out", "shards/1")
    assert into_a_shard.code == 2
    assert "would replace" in into_a_shard.output


def test_what_could_not_be_resolved_is_an_error_of_its_shard(project, make_plan):
    project.matrix(MATRIX + f"  absent: {{python: {PYTHON}, packages: {{lib: 9.0}}}}\n")
    make_plan("--shards", "8")

    assert run_shard(project, "8/8").code == 3
    assert project.repro("run", "--plan", "plan").code == 3
    merged = merge_reports(project, "reports")

    assert merged.code == 3
    assert "lib==9.0" in merged.cell(stack="absent", variant="bug")["reason"]
    assert merged.cell(stack="old", variant="bug")["status"] == "pass"


def test_a_plan_is_refused_where_it_does_not_fit(project, make_plan):
    make_plan("--shards", "2")
    path = project.root / "plan/plan.json"
    text = path.read_text()
    refusals = {"has 2 shards, not 3": run_shard(project, "1/3"), "count from 1": run_shard(project, "0/2")}
    path.write_text(text.replace('"lib": "2.0"', '"lib": "1.0"'))
    refusals["was changed after it was written"] = run_shard(project, "1/2")
    path.write_text(text.replace("\n", "\r\n"), encoding="utf-8-sig")
    project.case("one", "pass")
    refusals["the case one has changed"] = run_shard(project, "1/2")

    for message, run in refusals.items():
        assert run.code == 2
        assert message in run.output


def test_earlier_durations_balance_the_shards(project):
    for name in ("a", "b", "c", "d"):
        project.case(name)
    results = project.repro("run").results
    results["cells"][2]["seconds"] = 500
    project.write("last/results.json", json.dumps(results))

    project.repro("plan", "--shards", "2", "--baseline", "last")

    plan = json.loads((project.root / "reports/plan.json").read_text())
    assert {cell["case"]: cell["shard"] for cell in plan["cells"]} == {"a": 2, "b": 2, "c": 1, "d": 2}


@pytest.mark.slow
def test_ten_thousand_cells_fit_one_matrix_of_github(project):
    project.matrix(
        "stacks:\n"
        + "".join(f"  s{number}: {{python: {PYTHON}, as_of: 2024-01-01}}\n" for number in range(99))
    )
    for number in range(100):
        project.case(f"case{number}")

    printed = subprocess.check_output(
        [REPRO, "plan", "--format", "github", "--shards", "1000"], cwd=project.root, env=project.variables
    )

    assert [job["shard"] for job in json.loads(printed)["include"]] == [
        f"{number}/256" for number in range(1, 257)
    ]
    assert len(json.loads((project.root / "reports/plan.json").read_text())["cells"]) == 10_000


def test_a_shard_has_one_runner(project):
    project.matrix("stacks: {}\nrunners: {cpu: {}, gpu: {gpus: 1}}")
    project.case("one")

    run = project.repro("plan", "--shards", "1")

    assert run.code == 2
    assert "a shard has one runner" in run.output


@ONE_ENGINE
@pytest.mark.slow
def test_containers_take_the_plans_pins(project, own_images, make_plan, index):
    make_plan("--stack", "new")
    index.wheel("lib", "3.0")

    run = run_shard(project, "1/1", "--backend", "docker", "--variant", "bug")

    assert (run.code, run.cell()["packages"]) == (0, {"lib": "2.0"})


@pytest.mark.skipif(PLATFORM != "linux-x86_64", reason="the stored plan is for x86-64 Linux")
def test_the_plan_and_locks_of_an_earlier_release_still_run(project):
    shutil.copytree(ROOT / "tests/stored/planned-project", project.root, dirs_exist_ok=True)

    assert project.repro("lock", "--check").code == 0
    assert project.repro("run", "--plan", "plan", "--out", "shard").code == 0
    merged = project.repro("report", "shard", "--plan", "plan")
    assert [cell["status"] for cell in merged.cells] == ["pass", "pass", "pass", "skip"]
