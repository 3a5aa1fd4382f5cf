"""Small repositories made of ordinary traits, with and without a break: the gate against plain uv and pytest.

No gate may change a byte of the team's, or show its secret. REPRO_TRUTH_SEEDS=200 tries more of them.
"""

import contextlib
import os
import random
import shutil
import sqlite3
from dataclasses import replace
from xml.etree import ElementTree

import pytest

from harness.system.confinement import isolation_refusal
from tests.support.projects import PYTHON, WITHOUT_NAMESPACES, commit, run_pasted, snapshot

pytestmark = pytest.mark.slow

OLD_PIN = "markupsafe==2.0.1"
NEW_PIN = "markupsafe==2.1.5"
BUILD_BACKENDS = {
    "setuptools": "setuptools.build_meta",
    "hatchling": "hatchling.build",
    "flit_core": "flit_core.buildapi",
}
# Each of these tests reaches `shop.page()`, which the new side may break, in a way of its own.
REACHING_TESTS = {
    "plain": "def test_plain(): shop.page()",
    "cached": "def test_cached():\n    if not os.path.exists('page.cache'):\n"
    "        shop.page()\n        open('page.cache', 'w').close()",
    "consumed": "def test_consumed():\n    os.remove('once.txt')\n    shop.page()",
    "tool": "def test_tool():\n    subprocess.run(['own-tool'], check=True)\n    shop.page()",
    "child": "def test_child():\n"
    "    subprocess.run([sys.executable, '-c', 'import shop; shop.page()'], check=True)",
    "fixture": "@pytest.fixture\ndef made(): return shop.page()\ndef test_fixture(made): pass",
    "unittest": "class TestOld(unittest.TestCase):\n"
    "    def test_sub(self):\n        with self.subTest(): shop.page()",
    "random_id": "@pytest.mark.parametrize('x', [uuid.uuid4().hex])\ndef test_random_id(x): shop.page()",
    "linked_cache": "def test_linked_cache():\n    if not os.path.exists('data/page.cache'):\n"
    "        shop.page()\n        open('data/page.cache', 'w').close()",
    "absolute_cache": "def test_absolute_cache():\n    cache = os.path.realpath('data') + '/other.cache'\n"
    "    if not os.path.exists(cache):\n        shop.page()\n        open(cache, 'w').close()",
    "configured": "def should_be_configured(): shop.page()",
}
# These reach it only where the project is installed.
INSTALLED_TESTS = {
    "script": "def test_script(): subprocess.run(['shop'], check=True)",
    "metadata": "def test_metadata():\n    importlib.metadata.version('shop')\n    shop.page()",
}
SECRET = "madeup-7f3a9c1e5b2d4086"
# Each passes on both sides, and would harm the team if the gate let it.
HARMFUL_TESTS = [
    "def test_trains(): open('model.bin', 'w').write('one epoch')",
    "def test_trains_through_a_link(): open('data/model.bin', 'w').write('one epoch')",
    "def test_cleans(): os.remove('data/rows.csv')",
    "def test_stores():\n    base = sqlite3.connect('app.db')\n"
    "    base.execute('insert into orders values (2)')\n    base.commit()",
    "def test_copies_its_settings(): open('settings.txt', 'w').write(open('.env').read())",
]
SHOWS_THE_SECRET = "def test_logs_in(): assert open('.env').read().split('=')[1] == 'another'"
UNAFFECTED_TESTS = [
    "def test_fails(): assert object() is None",
    "@pytest.mark.skip\ndef test_skipped(): pass",
    "@pytest.mark.xfail\ndef test_known(): assert False",
    "def test_stdlib(): assert types.SimpleNamespace",
]
IMPORTS = "import importlib.metadata, os, sqlite3, subprocess, sys, types, unittest, uuid, pytest, shop"
PYTEST_OPTIONS = [
    [],
    ["-x"],
    ["-q", "--tb=no"],
    ["--junitxml=own.xml"],
    ["-p", "no:cacheprovider", "--strict-config"],
]
# The first two would hide a real module, if their folder were searched for imports.
STRAY_FILES = ["scripts/types.py", "tools/markupsafe/__init__.py", "unused.py"]
STATE_BY_JUNIT_TAG = {"failure": "failed", "error": "failed", "skipped": "skipped"}
LISTS_WITH_TESTS = ("introduced", "fixed", "remaining", "unknown", "no_longer_tested", "unchanged", "skipped")


def add_valuables(home, disk):
    """Add a model, a database, a secret, and a link to a folder outside the repository."""
    disk.mkdir()
    for path in (home / "model.bin", disk / "model.bin", disk / "rows.csv"):
        path.write_text("three weeks of work")
    (home / "data").symlink_to(disk)
    (home / ".env").write_text(f"API_TOKEN={SECRET}")
    with contextlib.closing(sqlite3.connect(home / "app.db")) as database:
        database.executescript("create table orders(id); insert into orders values (1)")


def make_repository(team, chance, *, is_broken):
    """Write a repository with random traits, and return the folder of its dependency file."""
    (team.root / "repros").rmdir()
    home = chance.choice(["", "", "services/api/"])
    backend = chance.choice([None, *BUILD_BACKENDS])
    package = "shop"
    reaching_tests = dict(REACHING_TESTS)
    requirements = [OLD_PIN]
    if backend:
        if chance.random() < 0.5:
            package = "src/shop"
        reaching_tests |= INSTALLED_TESTS
        requirements.append("-e .")
    tests = [reaching_tests[name] for name in chance.sample(sorted(reaching_tests), 4)]

    function = "soft_unicode" if is_broken else "escape"
    code = f'"""A shop."""\nimport markupsafe\ndef page():\n    markupsafe.{function}("x")'
    team.write(f"{home}{package}/__init__.py", code)
    team.write(f"{home}requirements.txt", "\n".join(requirements) + "\n")
    team.write(f"{home}once.txt", "")
    team.write(home + chance.choice(STRAY_FILES), "")
    add_valuables(team.root / home, team.root.with_name("disk"))

    tests += [*chance.sample(UNAFFECTED_TESTS, 2), "def test_passes(): pass"]
    tests += [*chance.sample(HARMFUL_TESTS, 3), SHOWS_THE_SECRET]
    team.write(f"{home}tests/test_shop.py", "\n".join([IMPORTS, *tests]))
    if backend:
        team.write(home + chance.choice(["tests/__init__.py", "tests/conftest.py"]), "")
    else:
        team.write(f"{home}conftest.py", "")
    team.write(f"{home}pyproject.toml", pyproject_text(chance, backend, package))
    if chance.random() < 0.5:
        commit(team.root, "2022-01-01")
    return home


def pyproject_text(chance, backend, package):
    """Return random settings of pytest, and the project's own if it has a build backend."""
    table = chance.choice(["tool.pytest", "tool.pytest.ini_options"])
    options = chance.choice(PYTEST_OPTIONS)
    text = f'[{table}]\npython_functions = ["test_*", "should_*"]\naddopts = {options}\n'
    if not backend:
        return text
    text += f'[build-system]\nrequires = ["{backend}"]\nbuild-backend = "{BUILD_BACKENDS[backend]}"\n'
    text += '[project]\nname = "shop"\nversion = "1"\ndescription = "A shop."\n'
    text += 'scripts = {shop = "shop:page"}\n'
    if package == "shop":
        text += '[tool.setuptools.packages.find]\ninclude = ["shop"]\n'
    return text


def function_name(test_id):
    """Return a test's name without its file, its class and its parameters."""
    return test_id.rpartition("::")[2].partition("[")[0]


def junit_state(test_case):
    for child in test_case:
        if child.tag in STATE_BY_JUNIT_TAG:
            return STATE_BY_JUNIT_TAG[child.tag]
    return "passed"


def states_by_plain_pytest(team, home, pin, tools, copy):
    """Run the tests beside this pin in a `copy` of the repository, and return the state of each."""
    # The linked folder is copied too, so that each side's run is clean.
    shutil.copytree(team.root, copy)
    requirements = copy / home / "requirements.txt"
    requirements.write_text(requirements.read_text().replace(OLD_PIN, pin))
    venv = copy.with_suffix(".venv")
    install = f"uv venv -q -p {PYTHON} {venv} && uv pip install -q -p {venv} -r requirements.txt pytest"
    assert run_pasted(team, install, cwd=copy / home).returncode == 0
    junit = venv / "plain.xml"
    run_pasted(
        team, f"pytest tests --maxfail=0 --junitxml={junit}", cwd=copy / home, path=[venv / "bin", tools]
    )
    test_cases = ElementTree.parse(junit).iter("testcase")
    return {function_name(test_case.get("name")): junit_state(test_case) for test_case in test_cases}


def states_by_the_gate(report):
    """Return each test's state on the old side and on the new one."""
    states = {}
    for list_name in LISTS_WITH_TESTS:
        for finding in report[list_name]:
            if finding["kind"] == "test":
                states[function_name(finding["name"])] = (finding["before"], finding["after"])
    return states


@pytest.mark.parametrize("seed", range(int(os.environ.get("REPRO_TRUTH_SEEDS", "6"))))
def test_each_side_of_the_gate_agrees_with_plain_pytest(project, tmp_path, seed):
    is_broken = seed % 2 == 1
    home = make_repository(project, random.Random(seed), is_broken=is_broken)
    tools = tmp_path / "tools"
    tools.mkdir()
    shutil.copy(shutil.which("true"), tools / "own-tool")
    old = states_by_plain_pytest(project, home, OLD_PIN, tools, tmp_path / "a")
    new = states_by_plain_pytest(project, home, NEW_PIN, tools, tmp_path / "b")
    assert (old != new) == is_broken
    repository_before = snapshot(project.root)
    disk_before = snapshot(tmp_path / "disk")
    out = tmp_path / "out"
    prefix = ()
    # Without namespaces, an absolute path is refused, which plain pytest does not do.
    if seed % 3 == 2 and "test_absolute_cache" not in old and not isolation_refusal():
        prefix = WITHOUT_NAMESPACES
    sides = ["--from", f"{home}requirements.txt", "--upgrade", NEW_PIN, "--python", PYTHON]
    path = f"{tools}:{project.variables['PATH']}"

    run = project.repro("gate", *sides, "--tests", f"{home}tests", f"--out={out}", prefix=prefix, PATH=path)

    assert snapshot(project.root) == repository_before
    assert snapshot(tmp_path / "disk") == disk_before
    assert SECRET[:8] not in run.output + str(snapshot(out))
    report = replace(run, out=out).gate
    assert states_by_the_gate(report) == {name: (old[name], new[name]) for name in old}
    assert report["verdict"] == ("blocked" if is_broken else "allowed")
