"""--reuse, --failed and the --out folder."""

import json
import signal

import pytest

from tests.support.projects import FAILS, wait_until


def reused_cases(run):
    return {cell["case"] for cell in run.cells if cell["reused"]}


@pytest.mark.slow
def test_only_unchanged_verdicts_are_reused(project):
    project.case("same")
    project.case("edited")
    project.case("failing", "pass")
    project.case("untestable", "raise SystemExit(77)")
    project.repro("run")
    project.case("edited", FAILS + "  # edited")

    run = project.repro("run", "--reuse")

    assert reused_cases(run) == {"same", "failing"}
    assert run.code == 1
    assert "the bug" in run.log(case="same")
    assert reused_cases(project.repro("run", "--reuse", "--repeat", "2")) == set()
    assert reused_cases(project.repro("run")) == set()


@pytest.mark.slow
def test_a_changed_environment_is_not_reused(project, index):
    index.wheel("lib", "1.0")
    project.case("one", dependencies=["lib"])
    project.repro("run")
    assert reused_cases(project.repro("run", "--reuse")) == {"one"}
    index.wheel("lib", "2.0")

    assert project.repro("run", "--reuse").cell(reused=False)["packages"] == {"lib": "2.0"}


def test_failed_reruns_what_did_not_pass_within_the_last_selection(project, tmp_path):
    switch = tmp_path / "switch"
    project.case("fine")
    project.case("mended", f"open({str(switch)!r})\n{FAILS}")
    project.case("unselected", "pass")
    assert project.repro("run", "fine", "mended").code == 1
    switch.touch()

    run = project.repro("run", "--failed")

    assert run.code == 0
    assert run.outcomes() == {"fine": "reproduced", "mended": "reproduced"}
    assert reused_cases(run) == {"fine"}


def test_failed_needs_an_earlier_run(project):
    project.case("one")

    run = project.repro("run", "--failed")

    assert run.code == 2
    assert "holds no results" in run.output


def test_stopping_a_reusing_run_early_loses_nothing(project, index):
    index.wheel("lib", "1.0")
    project.case("one", dependencies=["lib"])
    first = project.repro("run")
    run_id = first.results["run_id"]
    index.paused.set()
    process = project.start("run", "--reuse")
    wait_until(lambda: first.results["run_id"] != run_id)
    process.send_signal(signal.SIGKILL)
    assert project.finish(process).cell()["reason"] == "not run"
    index.paused.clear()

    run = project.repro("run", "--reuse")

    assert reused_cases(run) == {"one"}
    assert "the bug" in run.log()


def test_the_last_runs_logs_go_and_other_files_stay(project):
    project.case("one")
    project.case("two")
    project.repro("run")
    users_log = project.write("reports/logs/one/mine.log", "mine")

    run = project.repro("run", "two")

    assert sorted(run.out.rglob("*.log")) == [users_log, run.out / run.cell()["log"]]


def test_results_that_cannot_be_trusted_are_refused(project):
    project.case("one")
    project.write("reports/results.json", '{"format": 1, "cells": [')
    damaged = project.repro("run", "--reuse")
    project.write("reports/results.json", json.dumps({"format": 2}))
    newer = project.repro("run", "--reuse")

    assert damaged.code == 2
    assert newer.code == 2
    assert "results.json:1: is damaged" in damaged.output
    assert "newer than this program" in newer.output
    assert project.repro("run").code == 0
