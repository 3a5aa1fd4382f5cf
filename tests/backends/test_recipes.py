"""A package that a real compiler builds against another, as Horovod is built against TensorFlow."""

import json

import pytest

from tests.support.projects import FAILS, ONE_ENGINE, PYTHON

pytestmark = pytest.mark.slow

BUILD_BACKEND = """
import os, subprocess, zipfile

def build_wheel(folder, config_settings=None, metadata_directory=None):
    import engine, tool
    assert os.environ["HOSTILE"] == open(os.environ["CPATH"] + "/hostile.txt").read()
    with open("native.c", "w") as source:
        source.write('#include <shim.h>\\nconst char *against(void) { return PREFIX "%s"; }' % engine.VERSION)
    subprocess.run(["cc", "-shared", "-fPIC", "native.c", "-o", "native.bin"], check=True)
    name = "native-1.0-py3-none-any.whl"
    with zipfile.ZipFile(os.path.join(folder, name), "w") as wheel:
        wheel.write("native.bin")
        wheel.write("PKG-INFO", "native-1.0.dist-info/METADATA")
        wheel.writestr("native-1.0.dist-info/WHEEL", "Wheel-Version: 1.0\\nRoot-Is-Purelib: true\\n")
        wheel.writestr("native-1.0.dist-info/RECORD", "")
    return name
"""
# A value that breaks any shell or template which does not quote it.
HOSTILE = json.dumps('\'; exit 1 # $(false) `false` "$HOME" {{ 1 }} \\')
SCRIPT = f"""
import ctypes, engine, os
against = ctypes.CDLL(os.path.join(os.path.dirname(engine.__file__), "native.bin")).against
against.restype = ctypes.c_char_p
assert against().decode() == "built for " + engine.VERSION
{FAILS}
"""


def write_recipe(project, header):
    project.write(
        "packages.toml",
        f"""
        [recipes.native]
        against = ["engine"]
        requires = ["tool"]
        memory = "64M"
        env = {{ CPATH = "{{files}}", HOSTILE = {HOSTILE} }}
        files = {{ "shim.h" = '{header}', "hostile.txt" = {HOSTILE} }}
        """,
    )


@pytest.fixture(autouse=True)
def packages(project, index):
    index.source("native", "1.0", BUILD_BACKEND)
    index.wheel("tool", "1.0")
    for version in ("1.0", "2.0"):
        index.wheel("engine", version)
        index.wheel("other", version)
    packages = "{native: 1.0, engine: [1.0, 2.0], other: [1.0, 2.0]}"
    project.matrix(f"stacks: {{s: {{python: {PYTHON}, packages: {packages}}}}}")
    project.case("one", SCRIPT)


def test_it_is_built_once_for_each_version_that_it_links_against(project):
    write_recipe(project, '#define PREFIX "built for "')

    run = project.repro("run", "--stack", "s")

    assert run.code == 0
    assert len(run.cells) == 4
    assert run.output.count("building native 1.0 against engine") == 2
    assert "tool" not in run.cells[0]["packages"]
    project.case("two", SCRIPT, dependencies=["tool"])
    second_run = project.repro("run", "two", "--stack", "s")
    assert second_run.code == 0
    assert "building" not in second_run.output


def test_a_failed_build_is_an_error_in_the_compilers_words_and_is_not_cached(project):
    write_recipe(project, "#error no such header")

    run = project.repro("run", "--stack", "s-engine1.0-other1.0")

    assert run.code == 3
    assert "error: #error no such header" in run.cell(outcome="error")["reason"]
    assert "CalledProcessError" in run.log()
    write_recipe(project, '#define PREFIX "built for "')
    assert project.repro("run", "--stack", "s-engine1.0-other1.0").code == 0


@ONE_ENGINE
def test_an_image_builds_it_by_the_same_recipe(project, own_images):
    arguments = ["run", "--stack", "s-engine2.0-other1.0", "--backend", "docker"]
    write_recipe(project, "#error no such header")
    failed = project.repro(*arguments)
    assert failed.code == 3
    assert "error: #error no such header" in failed.cell(outcome="error")["reason"]
    assert "CalledProcessError" in failed.log()

    write_recipe(project, '#define PREFIX "built for "')
    run = project.repro(*arguments)

    assert run.cell(status="pass")["packages"] == {"engine": "2.0", "native": "1.0", "other": "1.0"}
