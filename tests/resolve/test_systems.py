"""Which build of a framework each system gets. The real index is asked on that system's behalf."""

import sys
from pathlib import Path

import pytest

from harness.core import facts as facts_module
from harness.core.model import Need, Python, Runner
from harness.depfiles.listing import InstallChoice
from harness.depfiles.reading import read_side
from harness.project import fields
from harness.project.package_facts import read_facts
from harness.resolve.pins import parse_pins
from harness.resolve.request import Request
from harness.resolve.settings import read_settings
from harness.resolve.solver import solve
from harness.resolve.uv import Uv
from harness.sides.requirements import requirements_of

FACTS = read_facts(Path(__file__).parent)
CPU = Runner("cpu")
TARGETS = {
    "darwin-arm64": "aarch64-apple-darwin",
    "linux-aarch64": "aarch64-manylinux_2_28",
    "linux-x86_64": "x86_64-manylinux_2_28",
}


def tensorflow_on(system, request, tmp_path):
    """Return the distributions of TensorFlow that this system gets for the request."""
    preferred = "\n".join(f"{name}=={version}" for name, version in request.prefer.items())
    uv = Uv(tmp_path, read_settings(tmp_path, tmp_path))

    def compile_pins(requirements, constraints):
        options = [f"--python-platform={TARGETS[system]}", "--python-version=3.10"]
        files = {"--constraints": list(constraints)}
        output = ("answer.txt", preferred)
        return parse_pins(
            uv.compile_output(Path(sys.executable), list(requirements), None, files, options, output)
        )

    pins = solve(request, compile_pins)
    return {name for name in pins if FACTS.family(name).name == "tensorflow"}


@pytest.mark.slow
@pytest.mark.parametrize(
    ("system", "line", "installed"),
    [
        ("darwin-arm64", "tensorflow-macos==2.12.0", {"tensorflow-macos"}),
        ("darwin-arm64", "tensorflow==2.12.0", {"tensorflow-macos"}),
        ("darwin-arm64", "tensorflow==2.15.0", {"tensorflow", "tensorflow-macos"}),
        ("darwin-arm64", "tensorflow-cpu==2.15.0", {"tensorflow", "tensorflow-macos"}),
        ("darwin-arm64", "tensorflow==2.17.0", {"tensorflow"}),
        ("linux-aarch64", "tensorflow==2.15.1", {"tensorflow", "tensorflow-cpu-aws"}),
        ("linux-aarch64", "tensorflow-macos==2.15.0", {"tensorflow", "tensorflow-cpu-aws"}),
        ("linux-aarch64", "tensorflow-cpu==2.17.0", {"tensorflow"}),
        ("linux-x86_64", "tensorflow-cpu-aws==2.15.0", {"tensorflow-cpu"}),
    ],
)
def test_a_case_and_a_side_get_the_tensorflow_that_has_the_code(
    monkeypatch, tmp_path, system, line, installed
):
    monkeypatch.setattr(facts_module, "PLATFORM", system)
    (tmp_path / "requirements.txt").write_text(line)
    listing = read_side("requirements.txt", tmp_path, InstallChoice(), FACTS).listing
    required = requirements_of(listing, "3.10", (), FACTS, CPU)
    needs = (Need("tensorflow", line[line.index("=") :]),)

    for facts in (FACTS, required.facts):
        assert tensorflow_on(system, Request(Python("3.10"), facts, needs, None, CPU), tmp_path) == installed


@pytest.mark.slow
def test_an_old_tensorflow_macos_stays_when_something_else_is_upgraded(monkeypatch, tmp_path):
    monkeypatch.setattr(facts_module, "PLATFORM", "darwin-arm64")
    prefer = {"tensorflow": "2.12.0", "tensorflow-macos": "2.12.0"}
    request = Request(Python("3.10"), FACTS, (Need("tensorflow"),), None, CPU, prefer=prefer)

    assert tensorflow_on("darwin-arm64", request, tmp_path) == {"tensorflow-macos"}


@pytest.mark.parametrize(
    ("system", "foreign", "ray_wheel"),
    [
        ("darwin-arm64", ["tensorflow-cpu-aws", "pywin32"], "macosx_12_0_arm64.whl"),
        ("linux-aarch64", ["tensorflow-metal", "pyobjc-core", "pywin32"], "manylinux2014_aarch64.whl"),
    ],
)
def test_what_is_foreign_and_rays_nightly_wheel_follow_the_system(monkeypatch, system, foreign, ray_wheel):
    monkeypatch.setattr(facts_module, "PLATFORM", system)
    monkeypatch.setattr(fields, "PLATFORM", system)
    names = ["tensorflow-metal", "pyobjc-core", "tensorflow-cpu-aws", "pywin32", "numpy"]

    assert [name for name in names if FACTS.is_foreign(name)] == foreign
    assert bool(FACTS.libraries_for({"opencv-python": "4"})) == system.startswith("linux")
    _, wheel_url = fields.early_build("nightly", FACTS.family("ray"))
    assert wheel_url.endswith(f"{{python}}-{ray_wheel}")
