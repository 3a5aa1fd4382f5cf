"""The reports go into reports/, unless setuptools would take that for a package."""

import json
import shutil
import subprocess
import sys

import pytest
from uv import find_uv_bin

from harness.project.default_out import default_out
from tests.support.projects import PYTHON, ROOT, run_pasted

PROJECT = '[project]\nname = "shop"\nversion = "1"\n'
BUILT = f'[build-system]\nrequires = ["setuptools"]\nbuild-backend = "setuptools.build_meta"\n{PROJECT}'
PACKAGE = {"shop/__init__.py": ""}
SETUP_CFG = "[metadata]\nname = shop\n[options]\n"


def setup_py(arguments=""):
    return {"setup.py": f"from setuptools import *\nsetup(name='shop', {arguments})\n"}


def pyproject(tables=""):
    return {"pyproject.toml": BUILT + tables}


# Each layout has whether a reports/ folder harms it, and its files. setuptools itself is asked about these.
LAYOUTS = {
    "a package": (True, pyproject() | PACKAGE | {"tests/a.py": "", "docs/a.md": "", "_old/a.py": ""}),
    "a package, with no build-system": (True, {"pyproject.toml": PROJECT} | PACKAGE),
    "a package without __init__.py": (True, pyproject() | {"shop/a.py": "", "my-data/a.csv": ""}),
    "a module": (True, pyproject() | {"app.py": "", "conftest.py": ""}),
    "a module, with no build-system": (True, {"pyproject.toml": PROJECT, "shop.py": ""}),
    "no code": (True, pyproject()),
    "two packages, which do not build": (False, pyproject() | PACKAGE | {"data/a.csv": ""}),
    "two modules, which do not build": (False, pyproject() | {"a.py": "", "b.py": ""}),
    "src": (False, pyproject() | {"src/shop/__init__.py": ""}),
    "listed packages": (False, pyproject('[tool.setuptools]\npackages = ["shop"]') | PACKAGE),
    "no modules": (False, pyproject("[tool.setuptools]\npy-modules = []") | PACKAGE),
    "another root": (False, pyproject('[tool.setuptools]\npackage-dir = {"" = "lib"}') | {"lib/a.py": ""}),
    "this root": (True, pyproject('[tool.setuptools]\npackage-dir = {"" = "."}') | PACKAGE),
    "a named folder": (False, pyproject('[tool.setuptools]\npackage-dir = {shop = "shop"}') | PACKAGE),
    "find all": (True, pyproject("[tool.setuptools.packages.find]") | PACKAGE),
    "find some": (False, pyproject('[tool.setuptools.packages.find]\ninclude = ["shop*"]') | PACKAGE),
    "find others": (False, pyproject('[tool.setuptools.packages.find]\nexclude = ["rep*"]') | PACKAGE),
    "find no namespaces": (False, pyproject("[tool.setuptools.packages.find]\nnamespaces = false") | PACKAGE),
    "setup.py": (True, setup_py() | PACKAGE),
    "setup.py finds": (False, setup_py("packages=find_packages()") | PACKAGE),
    "setup.py lists": (False, setup_py("**{'py_modules': ['a']}") | {"a.py": ""}),
    "setup.py finds namespaces": (True, setup_py("packages=find_namespace_packages()") | PACKAGE),
    "setup.py finds below": (False, setup_py("packages=find_namespace_packages('shop')") | PACKAGE),
    "setup.py has extensions": (False, setup_py("ext_modules=[Extension('a', ['a.c'])]") | PACKAGE),
    "setup.cfg finds": (False, setup_py() | {"setup.cfg": SETUP_CFG + "packages = find:"} | PACKAGE),
    "setup.cfg finds namespaces": (
        True,
        setup_py() | {"setup.cfg": SETUP_CFG + "packages = find_namespace:"},
    ),
}
# These are not for setuptools alone to judge.
OTHER_LAYOUTS = {
    "no project": (False, {"requirements.txt": "lib"} | PACKAGE),
    "only settings": (False, {"pyproject.toml": "[tool.repro.gate]"} | PACKAGE),
    "a broken file": (False, {"pyproject.toml": "[project"} | PACKAGE),
    "an application": (False, {"pyproject.toml": PROJECT, "main.py": ""}),
    "no package": (False, {"pyproject.toml": PROJECT + "[tool.uv]\npackage = false"} | PACKAGE),
    "another backend": (False, {"pyproject.toml": BUILT.replace("setuptools", "hatchling")} | PACKAGE),
    "earlier reports": (True, pyproject() | PACKAGE | {"reports/gate.json": '{"format": 1}'}),
    "cases beside it": (True, pyproject() | PACKAGE | {"matrix.yaml": "", "repros/a.py": ""}),
    "only cases": (True, {"pyproject.toml": PROJECT, "matrix.yaml": "", "repros/a.py": ""}),
    "the team's package": (True, setup_py("packages=['reports']") | {"reports/__init__.py": ""}),
    "the team's namespace": (True, pyproject() | {"reports/monthly.py": ""}),
}
DISCOVERY_SCRIPT = """
import json, os, sys
from distutils.core import run_setup
import setuptools

def discovered(folder):
    os.chdir(folder)
    if not os.path.exists("setup.py"):
        open("setup.py", "w").write("import setuptools; setuptools.setup()")
    try:
        distribution = run_setup("setup.py", [], stop_after="config")
        distribution.set_defaults()
    except setuptools.errors.PackageDiscoveryError:
        return None
    return sorted([*(distribution.packages or ()), *(distribution.py_modules or ())])

answers = {}
for folder in sys.argv[1:]:
    answers[folder] = [discovered(folder)]
    for name in (".reports", "reports"):
        os.makedirs(f"{name}/logs")
        answers[folder].append(discovered(folder))
print(json.dumps(answers))
"""


def write_files(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)
    return folder


@pytest.mark.parametrize("name", LAYOUTS | OTHER_LAYOUTS)
def test_the_name_changes_only_where_it_does_harm(tmp_path, name):
    does_harm, files = (LAYOUTS | OTHER_LAYOUTS)[name]

    assert default_out(write_files(tmp_path, files)).name == (".reports" if does_harm else "reports")


@pytest.mark.slow
def test_setuptools_agrees(tmp_path):
    folders = {name: str(write_files(tmp_path / name, files)) for name, (_, files) in LAYOUTS.items()}
    with_setuptools = [
        find_uv_bin(),
        "run",
        "--no-project",
        f"--python={sys.executable}",
        "--with=setuptools",
    ]

    printed = subprocess.check_output(
        [*with_setuptools, "python", "-c", DISCOVERY_SCRIPT, *folders.values()], cwd=tmp_path
    )

    answers = json.loads(printed.splitlines()[-1])
    for name, (does_harm, _) in LAYOUTS.items():
        before, with_hidden, with_usual = answers[folders[name]]
        assert with_hidden == before, name
        assert (before is not None and with_usual != before) == does_harm, name


def test_init_and_the_commands_after_it_agree_on_the_folder(project, tmp_path):
    root = write_files(tmp_path / "flat", pyproject() | PACKAGE)

    init_run = project.repro("init", cwd=root)
    (root / "matrix.yaml").write_text("stacks: {}")
    (root / "repros/example.py").write_text(project.case("plain").read_text())

    assert "setuptools takes repros/ and images/ for packages" in init_run.output
    assert (root / ".reports/.gitignore").read_text() == "*\n"
    for command in ("run", "run --failed", "plan", "report .reports"):
        run = project.repro(*command.split(), cwd=root)
        assert run.code == 0
        assert ".reports/" in run.output
    assert not (root / "reports").exists()


@pytest.mark.slow
def test_a_gate_works_beside_earlier_reports_and_leaves_the_project_installable(project, tmp_path):
    dynamic = 'dynamic = ["dependencies"]\n[tool.setuptools.dynamic]\ndependencies = {file = ["deps.in"]}'
    files = pyproject(dynamic) | {"deps.in": "six==1.15.0", "shop/__init__.py": "import six"}
    root = write_files(tmp_path / "flat", files)
    shutil.copytree(ROOT / "tests/stored/gate-first-release", root / "reports")
    gate = ["gate", "--python", PYTHON, "--upgrade", "six==1.16.0"]

    run = project.repro(*gate, "--check", "cd / && python -c 'import shop'", cwd=root)

    assert run.code == 0
    assert "reports/ has earlier reports, and setuptools takes it for a package" in run.output
    assert "Report: .reports/index.html" in run.output
    assert "could not be installed" not in run.output
    assert project.repro(*gate, "--out", tmp_path / "out", cwd=root).code == 0
    assert "to be .reports/ in your repository" in (tmp_path / "out/summary.md").read_text()
    shutil.rmtree(root / "reports")
    assert run_pasted(project, "uv venv -q && uv pip install .", cwd=root).returncode == 0
