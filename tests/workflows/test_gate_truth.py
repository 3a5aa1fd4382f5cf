"""Small repositories made of ordinary traits, with and without a break: the gate against plain uv and pytest.

REPRO_TRUTH_SEEDS=200 tries more of them.
"""

import os
import random
import shutil
from xml.etree import ElementTree

import pytest

from tests.support.projects import PYTHON, commit, pasted

pytestmark = pytest.mark.slow

OLD, NEW = "markupsafe==2.0.1", "markupsafe==2.1.5"
BACKENDS = {
    "setuptools": "setuptools.build_meta",
    "hatchling": "hatchling.build",
    "flit_core": "flit_core.buildapi",
}
# Each is a test that reaches `shop.page()`, which the new side may break, in a way of its own.
WAYS = {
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
    "configured": "def should_be_configured(): shop.page()",
}
INSTALLED_WAYS = {
    "script": "def test_script(): subprocess.run(['shop'], check=True)",
    "metadata": "def test_metadata():\n    importlib.metadata.version('shop')\n    shop.page()",
}
BYSTANDERS = [
    "def test_fails(): assert object() is None",
    "@pytest.mark.skip\ndef test_skipped(): pass",
    "@pytest.mark.xfail\ndef test_known(): assert False",
    "def test_stdlib(): assert types.SimpleNamespace",
]


def make_repository(team, chance, broken):
    """Returns the folder of its dependency file."""
    (team.root / "repros").rmdir()
    home = chance.choice(["", "", "services/api/"])
    backend = chance.choice([None, *BACKENDS])
    package = "src/shop" if backend and chance.random() < 0.5 else "shop"
    ways = WAYS | (INSTALLED_WAYS if backend else {})
    chosen = chance.sample(sorted(ways), 4)
    call = "soft_unicode" if broken else "escape"
    team.write(
        f"{home}{package}/__init__.py",
        f'"""A shop."""\nimport markupsafe\ndef page():\n    markupsafe.{call}("x")',
    )
    team.write(f"{home}requirements.txt", f"{OLD}\n{'-e .' * bool(backend)}\n")
    team.write(f"{home}once.txt", "")
    team.write(
        f"{home}{chance.choice(['scripts/types.py', 'tools/markupsafe/__init__.py', 'unused.py'])}", ""
    )

    tests = [*(ways[name] for name in chosen), *chance.sample(BYSTANDERS, 2), "def test_passes(): pass"]
    heading = "import importlib.metadata, os, subprocess, sys, types, unittest, uuid, pytest, shop"
    team.write(f"{home}tests/test_shop.py", "\n".join([heading, *tests]))
    team.write(
        home + (chance.choice(["tests/__init__.py", "tests/conftest.py"]) if backend else "conftest.py"),
        "",
    )
    table = chance.choice(["tool.pytest", "tool.pytest.ini_options"])
    options = chance.choice(
        [[], ["-x"], ["-q", "--tb=no"], ["--junitxml=own.xml"], ["-p", "no:cacheprovider", "--strict-config"]]
    )
    settings = f'[{table}]\npython_functions = ["test_*", "should_*"]\naddopts = {options}\n'
    if backend:
        settings += f'[build-system]\nrequires = ["{backend}"]\nbuild-backend = "{BACKENDS[backend]}"\n'
        settings += '[project]\nname = "shop"\nversion = "1"\ndescription = "A shop."\n'
        settings += 'scripts = {shop = "shop:page"}\n'
    team.write(f"{home}pyproject.toml", settings)
    if chance.random() < 0.5:
        commit(team.root, "2022-01-01")
    return home


def by_plain_pytest(team, home, pin, tools, copy):
    shutil.copytree(team.root, copy)
    (copy / home / "requirements.txt").write_text(
        (team.root / home / "requirements.txt").read_text().replace(OLD, pin)
    )
    venv = copy.with_suffix(".venv")
    install = f"uv venv -q -p {PYTHON} {venv} && uv pip install -q -p {venv} -r requirements.txt pytest"
    assert pasted(team, install, cwd=copy / home).returncode == 0
    pasted(
        team,
        f"pytest tests --maxfail=0 --junitxml={venv}/plain.xml",
        cwd=copy / home,
        path=[venv / "bin", tools],
    )
    states = {"failure": "failed", "error": "failed", "skipped": "skipped"}
    return {
        test.get("name").partition("[")[0]: next(
            (states[one.tag] for one in test if one.tag in states), "passed"
        )
        for test in ElementTree.parse(venv / "plain.xml").iter("testcase")
    }


@pytest.mark.parametrize("seed", range(int(os.environ.get("REPRO_TRUTH_SEEDS", "6"))))
def test_each_side_of_the_gate_agrees_with_plain_pytest(project, tmp_path, seed):
    broken, tools = seed % 2, tmp_path / "tools"
    home = make_repository(project, random.Random(seed), broken)
    tools.mkdir()
    shutil.copy(shutil.which("true"), tools / "own-tool")
    old, new = (
        by_plain_pytest(project, home, pin, tools, tmp_path / name) for name, pin in [("a", OLD), ("b", NEW)]
    )
    assert (old != new) == broken

    run = project.repro(
        *[
            "gate",
            "--from",
            f"{home}requirements.txt",
            "--upgrade",
            NEW,
            "--python",
            PYTHON,
            "--tests",
            f"{home}tests",
        ],
        PATH=f"{tools}:{project.variables['PATH']}",
    )

    piles = ("introduced", "fixed", "remaining", "unknown", "no_longer_tested", "unchanged", "skipped")
    seen = {
        one["name"].rpartition("::")[2].partition("[")[0]: (one["before"], one["after"])
        for pile in piles
        for one in run.gate[pile]
        if one["kind"] == "test"
    }
    assert seen == {name: (old[name], new[name]) for name in old}
    assert run.gate["verdict"] == ("blocked" if broken else "allowed")
