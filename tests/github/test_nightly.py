"""The nightly workflow's own steps, over a small real project."""

import base64
import json
import shutil
import sys

import pytest
import yaml

from harness.core.facts import PLATFORM
from tests.support.actions import GitHub
from tests.support.private_git import served_over_http, served_over_ssh
from tests.support.projects import PYTHON, ROOT, commit, needs_tool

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
CASE_HEADER = {
    "dependencies": ["jinja2==2.11.3", "markupsafe==2.1.1"],
    "signature": '"soft_unicode"',
    "affected": '{ markupsafe = ">=2.1.1" }',
}
PASSWORD = 'FAKE/p@ss: "w\\ord" $HOME #'
SMALL_ARM_MACHINE = """
import platform, psutil
platform.machine = lambda: "aarch64"
real = psutil.virtual_memory()
psutil.virtual_memory = lambda: real._replace(available=2**30)
"""


class Repository(GitHub):
    """A repository with secrets, whose arm64 machines have 1 GB of memory."""

    def __init__(self, folder, checkout, variables):
        super().__init__(folder, checkout, variables)
        self.secrets = {}

    def context(self, inputs):
        return super().context(inputs) | {"secrets": self.secrets}

    def job(self, name, labels):
        job = super().job(name, labels)
        if "ubuntu-24.04-arm" in labels:
            (job.folder / "sitecustomize.py").write_text(SMALL_ARM_MACHINE)
            job.variables["PYTHONPATH"] = str(job.folder)
        return job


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
    project.case("soft_unicode", "import jinja2", **CASE_HEADER)
    variables = project.variables | {"UV_PYTHON": sys.executable}
    repository = Repository(tmp_path / "github", project.root, variables)
    yield repository
    repository.close()


def report_of(github, name="nightly-report"):
    return json.loads((github.artifacts[github.run_id, name] / "results.json").read_text())


def shard_of(github, stack):
    """Return the shard that has this stack, or None while there is no plan."""
    plan = github.artifacts.get((github.run_id, "plan"))
    if not plan:
        return None
    cells = json.loads((plan / "plan.json").read_text())["cells"]
    return next((cell["shard"] for cell in cells if cell["stack"] == stack), None)


def test_the_second_night_says_what_changed_and_which_shard_died(project, github):
    first = github.run(NIGHTLY, variables={"REPRO_SHARDS": "2"})

    assert {name: job.failed for name, job in first.items()} == dict.fromkeys(
        ["runners", "plan cpu", "join", "cpu 1/2", "cpu 2/2", "report"], False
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
    lost_shard = shard_of(github, "reported")

    summary = second["report"].summary
    results = report_of(github)
    assert second["report"].failed
    assert "clean → reproduced, expected clean" in summary
    assert "`markupsafe 2.0.1 → 2.1.0`" in summary
    assert f"Shard {lost_shard} (cpu) is missing" in summary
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


@pytest.mark.skipif(PLATFORM != "linux-x86_64", reason="the other machine is an imitated arm64")
def test_each_runner_is_planned_for_its_own_machine_and_one_that_is_lost_costs_no_other(project, github):
    project.matrix(
        "stacks: {}\nrunners: {x86: {}, arm: {labels: ubuntu-24.04-arm}, off: {labels: self-hosted}}"
    )
    project.case("soft_unicode", dependencies=["six==1.16.0; platform_machine == 'aarch64'"])
    project.case("large", memory='"1G"')

    jobs = github.run(NIGHTLY, variables={"REPRO_SHARDS": "1"}, lost=lambda job: job == "plan off")

    cells = {(cell["case"], cell["runner"]): cell for cell in report_of(github)["cells"]}
    assert {key: cell["status"] for key, cell in cells.items()} == {
        ("soft_unicode", "x86"): "pass",
        ("soft_unicode", "arm"): "pass",
        ("soft_unicode", "off"): "error",
        ("large", "x86"): "pass",
        ("large", "arm"): "error",
        ("large", "off"): "error",
    }
    assert cells["soft_unicode", "arm"]["packages"] == {"six": "1.16.0"}
    assert cells["soft_unicode", "x86"]["packages"] == {}
    assert jobs["report"].failed
    assert "runner arm has room for 512 MB" in jobs["report"].summary
    assert "The plan of runner off is missing" in jobs["report"].summary


def test_a_filter_is_text_and_a_failed_plan_is_no_green_night(github):
    jobs = github.run(NIGHTLY, {"cases": '--out=x"; touch owned; $(touch owned) `touch owned`'})

    assert {name: job.failed for name, job in jobs.items()} == {"runners": True, "report": True}
    assert "no case '--out=x\";'" in jobs["runners"].output
    assert not list(github.folder.rglob("owned"))
    assert jobs["report"].summary.startswith("# Inconclusive")
    assert not github.artifacts


@pytest.fixture
def private_copy(tmp_path):
    """Return a git repository that stands in for the harness, and that needs no index to be built."""
    folder = tmp_path / "harness"
    folder.mkdir()
    (folder / "pyproject.toml").write_text(
        '[project]\nname = "repro-matrix"\nversion = "1"\nscripts = { repro = "repro_matrix:main" }\n'
        '[build-system]\nrequires = ["uv_build"]\nbuild-backend = "uv_build"\n'
    )
    (folder / "src/repro_matrix").mkdir(parents=True)
    (folder / "src/repro_matrix/__init__.py").write_text("def main(): print('the private copy')")
    commit(folder, "2024-01-01")
    return folder


@pytest.fixture(params=["git over http", "git over ssh", "index", "wheel"])
def private_source(request, private_copy, index):
    """Yield what the workflow installs, the secret that it needs, and the repository's variables."""
    entry_points = {
        "repro_matrix-1.dist-info/entry_points.txt": "[console_scripts]\nrepro = repro_matrix:main"
    }
    index.wheel("repro-matrix", "1", code="def main(): print('the private copy')", files=entry_points)
    index.credentials = f"me:{PASSWORD}"
    if request.param == "git over http":
        with served_over_http(private_copy, f"x-access-token:{PASSWORD}") as address:
            yield address, PASSWORD, {}
    elif request.param == "git over ssh":
        needs_tool("ssh")
        with served_over_ssh(private_copy) as (address, key, known_host):
            yield address, key.strip().replace("\n", "\r\n"), {"REPRO_HARNESS_KNOWN_HOSTS": known_host}
    elif request.param == "index":
        yield "repro-matrix==1", PASSWORD, {"REPRO_HARNESS_USER": "me", "REPRO_HARNESS_INDEX": index.url}
    else:
        address = index.url.replace("/simple", "/files/repro_matrix-1-py3-none-any.whl")
        yield address, PASSWORD + "\n", {"REPRO_HARNESS_USER": "me"}


def test_a_private_harness_is_installed_and_its_secret_is_left_nowhere(project, private_source, tmp_path):
    harness, secret, variables = private_source
    install_steps = yaml.safe_load(NIGHTLY.read_text())["jobs"]["shard"]["steps"][:3]
    home = tmp_path / "home"
    home.mkdir()
    (home / ".gitconfig").write_text("[credential]\nhelper = store\n")
    machine = project.variables | {"HOME": str(home), "UV_PYTHON": sys.executable, "HARNESS": harness}
    machine["UV_DEFAULT_INDEX"] = home.as_uri()
    github = Repository(tmp_path / "git hub", project.root, machine)

    def run_install_steps(name, secrets):
        job = github.job(name, ["self-hosted"])
        github.secrets = secrets
        github.steps(job, [*install_steps, {"run": "repro; env"}], github.context({}) | {"vars": variables})
        return job

    without_secret = run_install_steps("without", {})
    job = run_install_steps("with", {"REPRO_HARNESS_SECRET": secret})
    github.close()

    assert without_secret.failed
    assert "needs the secret REPRO_HARNESS_SECRET" in without_secret.output
    assert not job.failed
    assert "the private copy" in job.output
    traces = ["FAKE", "PRIVATE KEY", base64.b64encode(f"me:{PASSWORD}".encode()).decode()]
    files = [path for path in tmp_path.rglob("*") if path.is_file() and not path.is_symlink()]
    texts = [job.output, *(file.read_text("latin-1") for file in files)]
    assert [trace for trace in traces for text in texts if trace in text] == []


def test_only_the_step_that_installs_the_harness_has_a_secret():
    workflow = yaml.safe_load(NIGHTLY.read_text())

    for job in workflow["jobs"].values():
        job["steps"] = [step for step in job["steps"] if step.get("name") != "Install the harness"]

    assert "secrets" not in json.dumps(workflow["jobs"] | workflow["env"])


@pytest.mark.parametrize("name", ["nightly.yml", "ci.yml"])
def test_no_job_may_write(name):
    workflow = yaml.safe_load(NIGHTLY.with_name(name).read_text())

    assert workflow["permissions"] == {}
    assert {right for job in workflow["jobs"].values() for right in job["permissions"].values()} == {"read"}
