"""Tests of plans for machines that differ from each other, in their memory and their platform."""

import json
import re
import sys

import pytest

from harness.core.facts import PLATFORM
from tests.support.projects import FAILS

MEGABYTE = 2**20
ON_X86 = pytest.mark.skipif(PLATFORM != "linux-x86_64", reason="the other machine is an imitated arm64")
ARM = "import platform; platform.machine = lambda: 'aarch64'"


def imitated_machine(change):
    """Return the prefix of a command whose Python sees the machine as this code changes it."""
    start = "import runpy, sys; del sys.argv[0]; runpy.run_path(sys.argv[0], run_name='__main__')"
    return [sys.executable, "-c", f"{change}\n{start}"]


def with_free_memory(megabytes):
    free = f"real._replace(available={megabytes * MEGABYTE})"
    return imitated_machine(
        f"import psutil; real = psutil.virtual_memory(); psutil.virtual_memory = lambda: {free}"
    )


def plan_in(project, folder):
    return json.loads((project.root / folder / "plan.json").read_text())


def run_and_report(project, **options):
    project.repro("run", "--plan", "plan", "--out", "shard", **options)
    return project.repro("report", "shard", "--plan", "plan")


def test_a_cell_that_its_runner_cannot_hold_is_not_run_and_not_green(project):
    project.matrix("stacks: {}\nrunners: {cpu: {memory: 7G}}")
    project.case("small")
    project.case("large", memory='"7G"')
    project.case("leak", memory='"4G"', signature="{ out_of_memory = true }")

    planning = project.repro("plan", "--out", "plan")
    report = run_and_report(project)

    reason = "not run: its script needs 7.0 GB of memory, and runner cpu has room for 6.5 GB"
    assert reason in " ".join(planning.output.split())
    assert report.code == 3
    assert report.outcomes() == {"small": "reproduced", "large": "error", "leak": "error"}
    assert report.cell(case="large")["reason"] == reason
    assert "needs 8.0 GB" in report.cell(case="leak")["reason"]


@pytest.mark.parametrize(
    ("big_runner", "status"), [("{memory: 9G}", "skip"), ("{memory: 9G, gpus: 1}", "error")]
)
def test_a_large_cell_is_left_to_a_runner_of_the_same_kind(project, big_runner, status):
    project.matrix(f"stacks: {{}}\nrunners: {{cpu: {{memory: 1G}}, big: {big_runner}}}")
    project.case("large", memory='"600M"')
    project.repro("plan", "--out", "plan")

    cell = run_and_report(project).cell(runner="cpu")

    assert cell["status"] == status
    assert cell["reason"].endswith("; runner big has it") == (status == "skip")


@pytest.mark.slow
def test_a_build_that_does_not_fit_is_not_started(project, index):
    index.wheel("compiled", "1.0")
    project.write("packages.toml", '[[recipes.compiled]]\nmemory = "3G"')
    project.case("builds", dependencies=["compiled"])
    project.case("small")
    reason = "not run: compiling its packages needs 3.0 GB of memory, and runner cpu has room for 1.5 GB"

    project.repro("plan", "--here", "--out", "measured", prefix=with_free_memory(2048))
    project.repro("plan", "--out", "plan", prefix=with_free_memory(2048))
    report = run_and_report(project, prefix=with_free_memory(2048))

    assert [cell["error"] for cell in plan_in(project, "measured")["cells"]] == [reason, None]
    assert [cell["error"] for cell in plan_in(project, "plan")["cells"]] == [None, None]
    assert report.cell(case="builds")["reason"] == reason
    assert report.cell(case="small")["status"] == "pass"


@pytest.mark.slow
def test_a_shard_with_less_memory_than_planned_goes_on_with_what_fits(project):
    project.matrix("stacks: {}\nrunners: {cpu: {memory: 16G}}")
    project.case("small")
    project.case("large", memory='"2G"')
    # It is within twice its `memory`, so only the machine's size stops it.
    grows = f"import time\nheld = b'x' * {500 * MEGABYTE}\ntime.sleep(1)\n{FAILS}"
    project.case("grows", grows, memory='"300M"')
    project.repro("plan", "--out", "plan")

    report = run_and_report(project, prefix=with_free_memory(900))

    assert report.code == 3
    assert report.outcomes() == {"small": "reproduced", "large": "error", "grows": "error"}
    assert "needs 2.0 GB of memory, and runner cpu has room for 388 MB" in report.cell(case="large")["reason"]
    assert "outgrew the 388 MB" in report.cell(case="grows")["reason"]
    assert project.repro("run", prefix=with_free_memory(900)).code == 0


@pytest.mark.slow
def test_planned_scripts_share_a_machine_only_if_all_their_limits_fit(project):
    body = f"import time\nprint('from', time.time())\ntime.sleep(1)\nprint('until', time.time())\n{FAILS}"
    for name in ("first", "second"):
        project.case(name, body, memory='"300M"')
    project.repro("plan", "--out", "plan")

    run = project.repro("run", "--plan", "plan", "--jobs", "2", prefix=with_free_memory(1400))

    events = []
    for name in ("first", "second"):
        for event, moment in re.findall(r"(?m)^(from|until) (\S+)", run.log(case=name)):
            events.append((float(moment), event))
    assert [event for _, event in sorted(events)] == ["from", "until", "from", "until"]


@ON_X86
@pytest.mark.slow
def test_each_platform_gets_its_own_pins_whatever_was_locked_and_no_other_runs_them(project, index):
    for name in ("tensorflow", "tensorflow-cpu"):
        index.wheel(name, "2.17.0", module="tensorflow")
    project.matrix("stacks: {}\nrunners: {cpu: {}, arm: {labels: ubuntu-24.04-arm}}")
    project.case("flavour", dependencies=["tensorflow==2.17.0"], date="2024-01-01")
    assert project.repro("lock").code == 0
    project.repro("plan", "--runner", "cpu", "--here", "--out", "plans/cpu")
    project.repro("plan", "--runner", "arm", "--here", "--out", "plans/arm", prefix=imitated_machine(ARM))

    joining = project.repro("plan", "--join", "plans", "--format", "github", "--out", "plan")
    wrong_platform = project.repro("run", "--plan", "plan", "--shard", "1/2", "--out", "astray")
    project.repro(
        "run", "--plan", "plan", "--shard", "1/2", "--out", "shards/1", prefix=imitated_machine(ARM)
    )
    project.repro("run", "--plan", "plan", "--shard", "2/2", "--out", "shards/2")

    jobs = json.loads(joining.output.splitlines()[-1])["include"]
    assert [job["labels"] for job in jobs] == [["ubuntu-24.04-arm"], ["ubuntu-latest"]]
    assert {cell["runner"]: list(cell["pins"]) for cell in plan_in(project, "plan")["cells"]} == {
        "arm": ["tensorflow"],
        "cpu": ["tensorflow-cpu"],
    }
    assert wrong_platform.code == 2
    assert "has pins for linux-aarch64 in the cells of runner arm" in " ".join(wrong_platform.output.split())
    report = project.repro("report", "shards", "--plan", "plan")
    assert (report.code, report.outcomes("runner")) == (0, {"arm": "reproduced", "cpu": "reproduced"})


@ON_X86
@pytest.mark.slow
def test_a_plan_from_another_platform_is_refused(project):
    project.case("any")
    project.repro("plan", "--out", "plan")

    run = project.repro("run", "--plan", "plan", prefix=imitated_machine(ARM))

    assert run.code == 2
    assert "has pins for linux-x86_64" in " ".join(run.output.split())


@pytest.fixture
def three_runners(project):
    project.matrix("stacks: {}\nrunners: {cpu: {memory: 1G}, big: {memory: 9G}, gpu: {}}")
    project.case("small")
    project.case("large", memory='"600M"')
    project.repro("plan", "--runner", "cpu", "--here", "--out", "plans/cpu")


@pytest.mark.slow
def test_joined_plans_pass_large_cells_on_and_name_a_runner_that_sent_none(project, three_runners):
    join = ["plan", "--join", "plans", "--runner", "cpu", "--runner", "big", "--out", "plan"]
    project.repro(*join)
    alone = run_and_report(project)

    assert alone.code == 3
    assert alone.results["problems"] == ["The plan of runner big is missing: no result for its 2 cells."]
    assert [cell["status"] for cell in alone.cells if cell["case"] == "large"] == ["error", "error", "skip"]

    project.repro("plan", "--runner", "big", "--here", "--out", "plans/big")
    project.repro(*join)
    both = run_and_report(project)

    assert both.code == 0
    assert both.cell(case="large", runner="big")["status"] == "pass"
    assert both.cell(case="large", runner="cpu")["status"] == "skip"
    assert not both.cell(case="large", runner="gpu")["requested"]


@pytest.mark.slow
def test_plans_that_do_not_belong_together_are_not_joined(project, three_runners):
    def refusal(*options):
        run = project.repro("plan", "--join", "plans", "--out", "plan", *options)
        assert run.code == 2
        return " ".join(run.output.split())

    assert "is for runner cpu, which was not asked for" in refusal("--runner", "big")
    assert "Did you mean 'big'?" in refusal("--runner", "bug")
    assert "takes the plans as they are" in refusal("--shards", "2")
    assert "--out lies among the plans" in refusal("--out", "plans/cpu")
    project.repro("plan", "--runner", "cpu", "--out", "plans/second")
    assert "are both for runner cpu" in refusal()
    project.repro("plan", "small", "--runner", "big", "--out", "plans/second")
    assert "differ in what they select" in refusal()
    project.case("small", "pass")
    project.repro("plan", "--runner", "big", "--out", "plans/second")
    assert "differ in the case small" in refusal()
    assert not (project.root / "plan").exists()
    assert project.repro("plan", "--join", "nowhere").code == 3


def test_only_runners_with_cells_are_listed_and_here_is_one_of_them(project):
    project.matrix("stacks: {}\nrunners: {idle: {}, cpu: {}, gpu: {}}")
    project.case("any", runners='["cpu", "gpu"]')

    listed = json.loads(project.repro("plan", "--list-runners").output)
    ambiguous = project.repro("plan", "--here")

    assert listed["include"] == [
        {"runner": "cpu", "labels": ["ubuntu-latest"], "gpus": 0},
        {"runner": "gpu", "labels": ["self-hosted", "gpu"], "gpus": 1},
    ]
    assert ambiguous.code == 2
    assert "--here is for one runner" in ambiguous.output
