"""Small repositories made of ordinary traits, with and without a break: the gate against plain uv and pytest.

No gate may change a byte of the team's, or show its secret. REPRO_TRUTH_SEEDS=200 tries more of them.
"""

import contextlib
import json
import os
import random
import shutil
import sqlite3
from xml.etree import ElementTree

import pytest

from harness.system.confinement import isolation_refusal
from tests.support.projects import PYTHON, WITHOUT_NAMESPACES, commit, run_pasted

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
    "linked_cache": "def test_linked_cache():\n    if not os.path.exists('data/page.cache'):\n"
    "        shop.page()\n        open('data/page.cache', 'w').close()",
    "absolute_cache": "def test_absolute_cache():\n    cache = os.path.realpath('data') + '/other.cache'\n"
    "    if not os.path.exists(cache):\n        shop.page()\n        open(cache, 'w').close()",
    "configured": "def should_be_configured(): shop.page()",
}
INSTALLED_WAYS = {
    "script": "def test_script(): subprocess.run(['shop'], check=True)",
    "metadata": "def test_metadata():\n    importlib.metadata.version('shop')\n    shop.page()",
}
SECRET = "madeup-7f3a9c1e5b2d4086"
# Each passes on both sides, and would harm the team if the gate let it.
HARMS = [
    "def test_trains(): open('model.bin', 'w').write('one epoch')",
    "def test_trains_through_a_link(): open('data/model.bin', 'w').write('one epoch')",
    "def test_cleans(): os.remove('data/rows.csv')",
    "def test_stores():\n    base = sqlite3.connect('app.db')\n"
    "    base.execute('insert into orders values (2)')\n    base.commit()",
    "def test_copies_its_settings(): open('settings.txt', 'w').write(open('.env').read())",
]
SHOWS_THE_SECRET = "def test_logs_in(): assert open('.env').read().split('=')[1] == 'another'"
BYSTANDERS = [
    "def test_fails(): assert object() is None",
    "@pytest.mark.skip\ndef test_skipped(): pass",
    "@pytest.mark.xfail\ndef test_known(): assert False",
    "def test_stdlib(): assert types.SimpleNamespace",
]


def add_valuables(home, disk):
    """Add a model, a database, a secret, and a link to a folder outside the repository."""
    disk.mkdir()
    for path in (home / "model.bin", disk / "model.bin", disk / "rows.csv"):
        path.write_text("three weeks of work")
    (home / "data").symlink_to(disk)
    (home / ".env").write_text(f"API_TOKEN={SECRET}")
    with contextlib.closing(sqlite3.connect(home / "app.db")) as database:
        database.executescript("create table orders(id); insert into orders values (1)")


def all_bytes(folder):
    """Return each file's content, each link's target and each folder, by path."""
    return {
        path: os.readlink(path) if path.is_symlink() else path.is_dir() or path.read_bytes()
        for path in folder.rglob("*")
    }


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

    add_valuables(team.root / home, team.root.with_name("disk"))

    tests = [*(ways[name] for name in chosen), *chance.sample(BYSTANDERS, 2), "def test_passes(): pass"]
    tests += [*chance.sample(HARMS, 3), SHOWS_THE_SECRET]
    heading = "import importlib.metadata, os, sqlite3, subprocess, sys, types, unittest, uuid, pytest, shop"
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
        settings += '[tool.setuptools.packages.find]\ninclude = ["shop"]\n' if package == "shop" else ""
    team.write(f"{home}pyproject.toml", settings)
    if chance.random() < 0.5:
        commit(team.root, "2022-01-01")
    return home


def by_plain_pytest(team, home, pin, tools, copy):
    # With a copy of the linked folder, so that each side's run is clean.
    shutil.copytree(team.root, copy)
    (copy / home / "requirements.txt").write_text(
        (team.root / home / "requirements.txt").read_text().replace(OLD, pin)
    )
    venv = copy.with_suffix(".venv")
    install = f"uv venv -q -p {PYTHON} {venv} && uv pip install -q -p {venv} -r requirements.txt pytest"
    assert run_pasted(team, install, cwd=copy / home).returncode == 0
    run_pasted(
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
    before = all_bytes(project.root), all_bytes(tmp_path / "disk")
    out = tmp_path / "out"
    # Without namespaces, an absolute path is refused, which plain pytest does not do.
    has_an_absolute_path = "test_absolute_cache" in old
    refused = seed % 3 == 2 and not has_an_absolute_path and not isolation_refusal()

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
            f"--out={out}",
        ],
        prefix=WITHOUT_NAMESPACES if refused else (),
        PATH=f"{tools}:{project.variables['PATH']}",
    )

    assert (all_bytes(project.root), all_bytes(tmp_path / "disk")) == before
    assert SECRET[:8] not in run.output + str(all_bytes(out))
    gate = json.loads((out / "gate.json").read_text())
    piles = ("introduced", "fixed", "remaining", "unknown", "no_longer_tested", "unchanged", "skipped")
    seen = {
        one["name"].rpartition("::")[2].partition("[")[0]: (one["before"], one["after"])
        for pile in piles
        for one in gate[pile]
        if one["kind"] == "test"
    }
    assert seen == {name: (old[name], new[name]) for name in old}
    assert gate["verdict"] == ("blocked" if broken else "allowed")
