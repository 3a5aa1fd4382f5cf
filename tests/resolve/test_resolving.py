"""Real uv against an index of the test's own: dates, ranges, extras, constraints and flavours."""

import json

import pytest

from harness.core.facts import PLATFORM
from tests.support.projects import FAILS, PYTHON

SHOWS_FLAVOUR = "import tensorflow\nprint('flavour', tensorflow.NAME)\n" + FAILS
has_cpu_flavour = pytest.mark.skipif(PLATFORM != "linux-x86_64", reason="tensorflow-cpu is for x86-64 Linux")


def write_matrix(project, packages, as_of="2024-01-01", more=""):
    """Write a matrix with the one group of stacks `s`."""
    project.matrix(f"stacks:\n  s: {{python: {PYTHON}, as_of: {as_of}, packages: {{{packages}}}}}\n{more}")


def listed_stacks(project, *arguments, **variables):
    listing = project.repro("list", "--json", *arguments, **variables)
    return [cell["stack"] for cell in json.loads(listing.output)["cells"]]


@pytest.mark.slow
def test_a_date_ends_at_midnight_utc_whatever_the_time_zone(project, index):
    index.wheel("lib", "1.0", "2024-01-01T23:59:00Z")
    index.wheel("lib", "2.0", "2024-01-02T00:01:00Z")
    write_matrix(project, "lib: latest")
    project.case("one")

    for zone in ("Asia/Tokyo", "America/Anchorage"):
        assert project.repro("run", "--stack", "s", TZ=zone).cell()["packages"] == {"lib": "1.0"}


def test_a_range_leaves_out_yanked_early_and_late_releases(project, index):
    for version in ("0.9", "1.0", "1.0.1", "1.2", "1.10", "1.11rc1", "2.0"):
        index.wheel("lib", version)
    index.wheel("lib", "1.2.1", yanked=True)
    index.wheel("lib", "1.10.1", "2024-01-02")
    project.case("one")

    write_matrix(project, 'lib: {range: ">=1,<2", each: minor}')
    assert listed_stacks(project, "--stack", "s") == ["s-lib1.0.1", "s-lib1.2", "s-lib1.10"]
    write_matrix(project, 'lib: {range: ">=1,<1.3", each: release}')
    assert listed_stacks(project, "--stack", "s") == ["s-lib1.0", "s-lib1.0.1", "s-lib1.2"]
    write_matrix(project, 'lib: {range: ">=3", each: release}')
    empty = project.repro("list")
    assert empty.code == 2
    assert "matrix.yaml:2: stacks.s: there is no release of lib>=3" in empty.output


def test_an_index_without_upload_times_cannot_serve_a_date(project, index):
    index.wheel("lib", "1.0", day=None)
    write_matrix(project, 'lib: {range: "*", each: minor}')
    project.case("dated", dependencies=["lib"], date="2024-01-01")
    project.case("plain")

    run = project.repro("run")

    assert run.code == 3
    assert "cannot serve a date" in run.cell(case="dated", stack="reported", outcome="error")["reason"]
    assert "cannot serve a date" in run.cell(case="plain", stack="s", outcome="error")["reason"]
    assert run.cell(case="plain", stack="reported")["status"] == "pass"


def test_on_a_stack_a_cases_dependencies_keep_extras_and_lose_versions(project, index):
    for version in ("1.0", "2.0"):
        index.wheel("lib", version, requires=["addon; extra == 'more'"])
        index.wheel("helper", version)
        index.wheel("addon", version)
    write_matrix(project, "lib: 2.0")
    dependencies = ["lib[more]==1.0", "helper==1.0", "absent; sys_platform == 'win32'"]
    project.case("through_extra", dependencies=dependencies, applies='{ addon = "*" }')
    project.case("own_dependency", dependencies=dependencies, applies='{ helper = "*" }')

    run = project.repro("run", "--stack", "s")

    assert run.cell(case="through_extra")["packages"] == {"lib": "2.0", "helper": "2.0", "addon": "2.0"}
    skipped = run.cell(case="own_dependency", status="skip")
    assert skipped["reason"] == "needs helper, and the stack has no helper"


def test_affected_is_judged_on_what_is_installed(project, index):
    index.wheel("lib", "1.0", requires=["inner"])
    index.wheel("inner", "3.0rc1")
    write_matrix(project, "lib: 1.0")
    project.case("pre_release", affected='{ inner = ">=3" }')
    project.case("absent", "pass", affected='{ other = "!=1" }')
    project.case("either", affected=f'[{{ runner = "gpu" }}, {{ python = "=={PYTHON}", runner = "cpu" }}]')

    run = project.repro("run", "--stack", "s")

    expected = {cell["case"]: cell["expected"] for cell in run.cells}
    assert expected == {"pre_release": "reproduced", "absent": "clean", "either": "reproduced"}


def test_constraints_add_and_bound_packages_where_they_hold(project, index):
    for version in ("1.0", "2.0"):
        index.wheel("lib", version, requires=["inner"])
        index.wheel("inner", version)
    index.wheel("forgotten", "1.0")
    write_matrix(project, "lib: [1.0, 2.0]")
    project.case("one", constraints='[{ when = { lib = "<2" }, require = ["inner<2"] }]')
    project.write("packages.toml", '[[constraints]]\nwhen = { inner = "<2" }\nrequire = ["forgotten"]')

    run = project.repro("run", "--stack", "s")

    assert run.cell(stack="s-lib1.0")["packages"] == {"lib": "1.0", "inner": "1.0", "forgotten": "1.0"}
    assert run.cell(stack="s-lib2.0")["packages"] == {"lib": "2.0", "inner": "2.0"}


@pytest.fixture
def flavours(index):
    """Add TensorFlow's three flavours to the index, and packages that require one of them."""
    for version in ("2.0", "2.16", "2.17"):
        for name in ("tensorflow", "tensorflow-cpu", "tensorflow-gpu"):
            index.wheel(name, version, module="tensorflow", requires=["cuda; extra == 'and-cuda'"])
        index.wheel("companion", version, requires=[f"tensorflow=={version}"])
    index.wheel("cuda", "1.0")
    index.wheel("protobuf", "3.20")
    index.wheel("picky", "1.0", requires=["tensorflow-gpu<2.17"])


@has_cpu_flavour
def test_the_runner_picks_one_flavour_and_bounds_on_others_hold(project, flavours):
    cases = {
        "matching": (["tensorflow-cpu==2.16", "companion"], "tensorflow-cpu", "2.16"),
        "bounded": (["tensorflow", "picky"], "tensorflow-cpu", "2.16"),
        "open": (["TensorFlow[and-cuda]"], "tensorflow-cpu", "2.17"),
        "old": (["tensorflow-macos<2.1"], "tensorflow", "2.0"),
    }
    for name, (dependencies, _, _) in cases.items():
        project.case(name, SHOWS_FLAVOUR, dependencies=dependencies)
    project.case("clash", dependencies=["tensorflow==2.17", "picky"])

    run = project.repro("run")

    for name, (_, flavour, version) in cases.items():
        assert f"flavour {flavour}\n" in run.log(case=name)
        packages = run.cell(case=name)["packages"]
        assert packages.pop("tensorflow") == version
        assert set(packages) <= {"companion", "picky", "protobuf"}
    assert run.cell(case="matching")["packages"]["companion"] == "2.16"
    assert run.cell(case="clash")["outcome"] == "error"


@has_cpu_flavour
def test_a_gpu_runner_locks_the_gpu_flavour(project, flavours):
    write_matrix(project, "tensorflow-cpu: [2.0, 2.17]", more="runners: {gpu: {gpus: 1}}")
    project.case("one")

    assert project.repro("lock").code == 0

    def pins(name):
        lines = (project.root / "images" / name / "requirements.txt").read_text().splitlines()
        return [line for line in lines if not line.startswith("#")]

    assert pins("s-tensorflow2.0-gpu") == ["protobuf==3.20", "tensorflow-gpu==2.0"]
    assert pins("s-tensorflow2.17-gpu") == ["cuda==1.0", "tensorflow==2.17"]


def test_two_frameworks_gpu_builds_agree_on_their_cuda(project, flavours, index):
    index.wheel("tensorflow", "2.18", requires=["cuda==1.0; extra == 'and-cuda'"])
    index.wheel("cuda", "2.0")
    for jax, cuda in (("0.4.28", "1.0"), ("0.5.0", "2.0")):
        index.wheel("jax", jax, requires=[f"cuda=={cuda}; extra == 'cuda12'"])
    project.matrix("stacks: {}\nrunners: {gpu: {}}")
    project.case("one", dependencies=["tensorflow==2.18", "jax[cpu]"], date="2024-01-01")

    assert project.repro("lock").code == 0

    lock = (project.root / "images/one-reported-gpu/requirements.txt").read_text()
    assert lock.endswith("\ncuda==1.0\njax==0.4.28\ntensorflow==2.18\n")


def test_a_failed_resolution_is_an_error_in_the_resolvers_words(project, index):
    index.wheel("lib", "1.0", requires=["inner>=2"])
    index.wheel("inner", "1.0")
    project.case("impossible", dependencies=["lib"])
    project.case("other")

    run = project.repro("run")

    assert run.code == 3
    assert "on inner>=2" in run.cell(case="impossible", outcome="error")["reason"]
    assert "No solution found" in run.log(case="impossible")
    assert "log:   reports/logs/impossible/reported/bug@cpu.log" in run.output
    assert run.cell(case="other")["status"] == "pass"


def test_the_users_opinions_on_versions_do_not_reach_uv(project, index):
    index.wheel("lib", "1.0")
    index.wheel("lib", "2.0", "2023-01-01")
    project.case("one", dependencies=["lib"])
    project.write("uv.toml", "[pip]\ngenerate-hashes = true\nemit-index-url = true\nresolution = 'lowest'")
    override = project.write("override.txt", "lib==1.0")

    run = project.repro("run", UV_EXCLUDE_NEWER="2021-01-01", UV_OVERRIDE=str(override))

    assert run.cell()["packages"] == {"lib": "2.0"}


@pytest.mark.parametrize("place", ["PIP_INDEX_URL", "pip.conf", "uv.toml", "pyproject.toml"])
@pytest.mark.slow
def test_the_users_index_is_followed_and_its_password_stays_secret(project, index, place):
    index.wheel("private-lib", "1.0")
    index.credentials = "me:hunter2"
    url = index.url.replace("//", "//me:hunter2@")
    del project.variables["UV_DEFAULT_INDEX"]
    texts = {
        "pip.conf": f"[global]\nindex-url = {url}",
        "uv.toml": f"[[index]]\nurl = '{url}'\ndefault = true",
        "pyproject.toml": f"[tool.uv]\nindex-url = '{url}'",
    }
    if place in texts:
        project.write(place, texts[place])
    project.variables |= {"PIP_CONFIG_FILE": str(project.root / "pip.conf"), "UV_NO_SYSTEM_CONFIG": "1"}
    project.variables["PIP_INDEX_URL"] = url if place == "PIP_INDEX_URL" else ""
    write_matrix(project, 'private-lib: {range: "*", each: release}')
    project.case("one", dependencies=["private-lib==9"])

    run = project.repro("run")

    assert run.outcomes("stack") == {"reported": "error", "s-private-lib1.0": "reproduced"}
    written = [path.read_text() for path in run.out.rglob("*") if path.is_file()]
    assert "hunter2" not in "".join([run.output, *written])


@pytest.mark.slow
def test_a_cached_environment_that_lost_a_package_is_rebuilt(project, index):
    index.wheel("lib", "1.0")
    project.case("one", f"import lib\n{FAILS}", dependencies=["lib"])
    assert "installing" in project.repro("run").output
    assert "installing" not in project.repro("run").output
    (metadata,) = project.root.parent.glob(
        "cache/*/environments/*/lib/*/site-packages/lib-1.0.dist-info/METADATA"
    )
    metadata.unlink()

    run = project.repro("run")

    assert run.code == 0
    assert "installing" in run.output


def test_an_exact_version_outranks_a_common_constraint(project, index):
    for name, version in [("lib", "1"), ("part", "1"), ("part", "2")]:
        index.wheel(name, version)
    project.write("packages.toml", '[[constraints]]\nwhen = { lib = "*" }\nrequire = ["part<2"]')
    project.case("exact", dependencies=["lib", "part==2"])
    project.case("open", dependencies=["lib", "part"])

    run = project.repro("run")

    assert {cell["case"]: cell["packages"]["part"] for cell in run.cells} == {"exact": "2", "open": "1"}
