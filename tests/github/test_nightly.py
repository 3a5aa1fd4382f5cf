"""The nightly workflow's own steps, over a small real project."""

import json
import shutil
import sys

import pytest
import yaml

from tests.support.actions import GitHub
from tests.support.projects import PYTHON, ROOT, needs_tool

pytestmark = pytest.mark.workflows
NIGHTLY = ROOT / ".github/workflows/nightly.yml"
MATRIX = f"""
stacks:
  day:
    python: {PYTHON}
    as_of: DATE
    packages: {{jinja2: 2.11.3}}
runners:
  cpu: {{labels: [ubuntu-latest]}}
  gpu: {{gpus: 1, labels: [self-hosted, gpu]}}
"""
SCRIPT = {
    "dependencies": ["jinja2==2.11.3", "markupsafe==2.1.1"],
    "signature": '"soft_unicode"',
    "affected": '{ markupsafe = ">=2.1.1" }',
}


@pytest.fixture
def github(project, tmp_path, isolation):
    needs_tool("curl")
    needs_tool("jq")
    shutil.copytree(ROOT / "harness", project.root / "harness", ignore=shutil.ignore_patterns("__pycache__"))
    shutil.copytree(ROOT / ".github", project.root / ".github")
    for name in ("pyproject.toml", "README.md", "pytest_repro.py"):
        shutil.copy(ROOT / name, project.root)
    project.write("images/.keep", "")
    project.matrix(MATRIX.replace("DATE", "2022-02-16"))
    project.case("soft_unicode", "import jinja2", **SCRIPT)
    variables = project.variables | {"UV_PYTHON": sys.executable}
    served = GitHub(tmp_path / "github", project.root, variables)
    yield served
    served.close()


def report_of(github, name="nightly-report"):
    return json.loads((github.artifacts[github.run_id, name] / "results.json").read_text())


def shard_of(github, stack):
    plan = github.artifacts.get((github.run_id, "plan"))
    cells = json.loads((plan / "plan.json").read_text())["cells"] if plan else []
    return next((cell["shard"] for cell in cells if cell["stack"] == stack), None)


def test_the_second_night_says_what_changed_and_which_shard_died(project, github):
    first = github.run(NIGHTLY, variables={"REPRO_SHARDS": "2"})

    assert {name: job.failed for name, job in first.items()} == dict.fromkeys(
        ["plan", "cpu 1/2", "cpu 2/2", "report"], False
    )
    assert first["cpu 1/2"].labels == ["ubuntu-latest"]
    assert first["report"].summary.startswith(
        "# All as expected\n\n2 passed, 0 failed, 0 errors, 0 skipped, 2 not requested."
    )
    assert "There is no baseline" in first["report"].summary
    assert "Left out runner gpu (2 cells)" in first["report"].summary

    # MarkupSafe 2.1.0 has come out. Newer artifacts of a fork and of a branch are no baseline.
    project.matrix(MATRIX.replace("DATE", "2022-02-19"))
    github.run_id += 5
    github.foreign_artifacts = [{"id": 103, "head_repository_id": 2}, {"id": 104, "head_branch": "other"}]

    second = github.run(
        NIGHTLY,
        variables={"REPRO_SHARDS": "2"},
        lost=lambda job: job == f"cpu {shard_of(github, 'reported')}/2",
    )
    dying = shard_of(github, "reported")

    summary, results = second["report"].summary, report_of(github)
    assert second["report"].failed
    assert "clean → reproduced, expected clean" in summary
    assert "`markupsafe 2.0.1 → 2.1.0`" in summary
    assert f"Shard {dying} (cpu) is missing" in summary
    assert [cell["history"] for cell in results["cells"]] == ["B", "C", "n", "n"]
    assert github.caches == {}
    files = {path.name for path in github.artifacts[github.run_id, "nightly-report"].rglob("*")}
    assert {"index.html", "junit.xml", "summary.md", "plan.json", "bug@cpu.log"} <= files


def test_a_filtered_run_with_gpu_jobs_on_machines_without_one(project, github):
    project.case("other", "pass")
    project.matrix("stacks: {}\n" + MATRIX[MATRIX.index("runners") :])
    github.variables["CUDA_VISIBLE_DEVICES"] = ""

    jobs = github.run(NIGHTLY, {"cases": " soft_* "}, {"REPRO_GPU": "true"})

    assert jobs["gpu 2/2"].labels == ["self-hosted", "gpu"]
    assert "sudo" not in jobs["gpu 2/2"].output
    assert jobs["report"].failed
    cells = report_of(github, "filtered-report")["cells"]
    assert [(cell["case"], cell["status"]) for cell in cells] == [
        ("soft_unicode", "pass"),
        ("soft_unicode", "error"),
    ]
    assert "the planned runner gpu is absent" in jobs["report"].summary
    assert (github.run_id, "nightly-report") not in github.artifacts


def test_a_filter_is_text_and_a_failed_plan_is_no_green_night(github):
    jobs = github.run(NIGHTLY, {"cases": '--out=x"; touch owned; $(touch owned) `touch owned`'})

    assert {name: job.failed for name, job in jobs.items()} == {"plan": True, "report": True}
    assert "no case '--out=x\";'" in jobs["plan"].output
    assert not list(github.folder.rglob("owned"))
    assert jobs["report"].summary.startswith("# Inconclusive")
    assert not github.artifacts


@pytest.mark.parametrize("name", ["nightly.yml", "ci.yml"])
def test_no_job_may_write(name):
    workflow = yaml.safe_load(NIGHTLY.with_name(name).read_text())

    assert workflow["permissions"] == {}
    assert {right for job in workflow["jobs"].values() for right in job["permissions"].values()} == {"read"}
