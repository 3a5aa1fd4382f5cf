"""A case of a private package never gets a stranger's package of that name."""

import shutil
import subprocess
import sys

import pytest
from uv import find_uv_bin

from harness.backends.docker.private import private_packages
from harness.core.activity import Activity
from harness.core.errors import UsageError
from harness.core.facts import Facts
from harness.core.model import Cell
from harness.project.case import read_case
from harness.project.loading import load_project
from harness.resolve.resolver import Resolver
from tests.support.local_index import LocalIndex
from tests.support.projects import PYTHON, file_texts, run_pasted

NEW = ["new", "mine", "--from", "train.py"]
SIDES = ["--reduce", "--good", "good.txt", "--bad", "bad.txt"]
ON_THIS_PYTHON = f"# Compiled with Python {PYTHON}"
PRIVATE = ("shoplib", "helper")


@pytest.fixture
def own_index(project, index):
    """Yield the team's index, without upload times. shoplib breaks in 3, and a stranger has both names."""
    served = LocalIndex()
    served.wheel("helper", "1", day=None)
    for version in "1234":
        code = "def fit(): pass" if version < "3" else "def fit(): raise KeyError('the bug')"
        served.wheel("shoplib", version, day=None, requires=["helper"], code=f"import helper\n{code}")
    for name in PRIVATE:
        for version in "12349":
            index.wheel(name, version, code="raise SystemExit('a stranger')")
    index.wheel("plain", "1", "2021-01-01")
    index.wheel("plain", "2", "2022-01-01")
    (project.root / "wheels").mkdir()
    for name, content in served.files.items():
        (project.root / "wheels" / name).write_bytes(content)
    project.write("train.py", "import shoplib\nshoplib.fit()\n")
    yield served
    served.close()


def write_sides(project, *lines):
    for name, version in (("good.txt", 1), ("bad.txt", 4)):
        project.write(name, "\n".join([ON_THIS_PYTHON, *lines, f"shoplib=={version}", "helper==1"]))


def requests_for_private_packages(index):
    return [path for path in index.requests if any(name in path for name in PRIVATE)]


def check_later_commands(project, index, **options):
    """Check that the written case serves every other command, without a request for a stranger's package."""
    for command in ("lock", "run", "plan --out plan", "run --plan plan --shard 1/1"):
        assert project.repro(*command.split(), **options).code == 0
    bisection = project.repro("bisect", "mine", "--package=shoplib", "--good=1", "--bad=4", **options)
    assert "shoplib 2 is good, 3 is bad" in bisection.output
    assert requests_for_private_packages(index) == []


@pytest.mark.slow
def test_the_gates_command_works_to_the_end_with_a_folder_and_no_index(project, index, own_index, tmp_path):
    write_sides(project, "--no-index", "--find-links wheels")
    gate = project.repro("gate", "--from=good.txt", "--to=bad.txt", f"--python={PYTHON}", "--script=train.py")
    (offer,) = [step for step in gate.gate["causes"][0]["next"] if "--reduce" in step]

    new = run_pasted(project, offer.partition(": ")[2].replace("train_breaks", "mine"))

    assert new.returncode == 0
    assert "shoplib 2 is good, 3 is bad" in new.stdout
    assert "KeyError: 'the bug'" in run_pasted(project, "uv run repros/mine.py").stderr
    project.matrix(
        f"stacks:\n  edge: {{python: {PYTHON}, packages: {{shoplib: ['2', '3']}}}}\n"
        f"  other: {{python: {PYTHON}, packages: {{plain: '1'}}}}"
    )
    # The nightly has its checkout elsewhere.
    checkout = shutil.move(project.root, tmp_path / "checkout")
    check_later_commands(project, index, cwd=checkout)


@pytest.mark.slow
def test_an_index_with_a_password_and_without_dates_beside_public_packages(project, index, own_index):
    own_index.credentials = "me:FAKEpassword"
    address = own_index.url.replace("//", "//me:FAKEpassword@")
    write_sides(project, f"--extra-index-url {address}", "# Index strategy: first-index", "plain==1")
    project.write("train.py", "import plain, shoplib\nplain.VERSION and shoplib.fit()\n")

    new = project.repro(*NEW, *SIDES, "--budget", "0.0001")

    assert new.code == 0
    assert "shoplib 2 is good, 3 is bad" in new.output
    assert "set UV_INDEX_127_0_0_1_USERNAME and UV_INDEX_127_0_0_1_PASSWORD" in new.output
    assert project.repro("run").cell()["outcome"] == "error"
    check_later_commands(
        project, index, UV_INDEX_127_0_0_1_USERNAME="me", UV_INDEX_127_0_0_1_PASSWORD="FAKEpassword"
    )
    project.repro("render", UV_INDEX_127_0_0_1_USERNAME="me", UV_INDEX_127_0_0_1_PASSWORD="FAKEpassword")
    written = file_texts(project.root / "repros") | file_texts(project.root / "images")
    assert sorted(written) == ["mine-reported/requirements.txt", "mine.py"]
    assert "FAKE" not in new.output + str(written)


@pytest.mark.slow
@pytest.mark.parametrize("kind", ["default index", "sources", "wheels by path", "active environment"])
def test_other_ways_to_name_a_private_package(project, index, own_index, tmp_path, kind):
    side = ["--bad", "bad.txt"]
    if kind == "default index":
        own_index.credentials = "me:FAKEpassword"
        project.variables["TOKEN"] = "FAKEpassword"
        write_sides(project, "--index-url " + own_index.url.replace("//", "//me:${TOKEN}@"))
    elif kind == "wheels by path":
        wheels = [f"./wheels/{release}-py3-none-any.whl" for release in ("shoplib-4", "helper-1")]
        project.write("bad.txt", "\n".join([ON_THIS_PYTHON, *wheels]))
    elif kind == "sources":
        write_sides(project)
        named = f'[[tool.uv.index]]\nname = "own"\nurl = "{own_index.url}"\nexplicit = true\n'
        sources = '[tool.uv.sources]\nshoplib = {index = "own"}\nhelper = {index = "own"}\n'
        project.write("pyproject.toml", named + sources)
    else:
        side = []
        requirements = project.write("requirements.txt", f"--index-url {own_index.url}\nshoplib\n")
        project.variables["VIRTUAL_ENV"] = str(tmp_path / "venv")
        uv = [find_uv_bin(), "--quiet"]
        subprocess.run([*uv, "venv", f"--python={sys.executable}", tmp_path / "venv"], check=True)
        install = [*uv, "pip", "install", "-r", requirements, f"--default-index={own_index.url}"]
        subprocess.run(install, check=True, env=project.variables)

    new = project.repro(*NEW, *side)

    assert new.code == 0
    assert project.repro("run").outcomes() == {"mine": "reproduced"}
    assert requests_for_private_packages(index) == []
    assert "FAKE" not in (project.root / "repros/mine.py").read_text()


@pytest.mark.slow
def test_a_secret_in_an_address_is_refused_before_anything_is_written(project, own_index):
    write_sides(project, "--index-url " + own_index.url.replace("/simple", "/FAKE0123456789token/simple"))

    new = project.repro(*NEW, "--bad", "bad.txt")

    assert new.code == 2
    assert "write that part as ${NAME}" in new.output
    assert "FAKE" not in new.output
    assert list(project.root.glob("repros/*")) == []


FROM_A_FOLDER = '[tool.uv]\nno-index = true\nfind-links = ["../wheels"]'


@pytest.mark.slow
def test_a_side_that_lacks_the_cases_package_gets_it_from_the_cases_folder(project, index, own_index):
    body = "import plain, shoplib\nif plain.VERSION == '2': shoplib.fit()"
    keys = {"applies": '{ plain = "*" }', "affected": '{ plain = ">=2" }'}
    project.case(
        "mine", body, dependencies=["plain==2", "shoplib==4", "helper==1"], tables=FROM_A_FOLDER, **keys
    )
    project.write("requirements.txt", "plain==1\n")

    gate = project.repro("gate", "--upgrade=plain==2", f"--python={PYTHON}", "--strict")
    bisection = project.repro(
        "bisect", "mine", "--good-lock=reports/old-pins.txt", "--bad-lock=reports/new-pins.txt"
    )

    assert "mine" in gate.finding_names("introduced")
    assert bisection.code == 0
    assert requests_for_private_packages(index) == []


def test_an_image_gets_the_files_of_the_cases_folder(project, own_index):
    project.case("mine", dependencies=["shoplib==4"], tables=FROM_A_FOLDER)
    loaded = load_project(project.root / "matrix.yaml", here=project.root)
    resolver = Resolver(loaded, Activity())
    (case,) = loaded.cases
    resolved = resolver.resolve(Cell(case, case.variants[0], case.reported, loaded.runner(None)))

    apart = private_packages(resolver.with_files(resolved), resolved.request.indexes)

    assert apart.names == set(PRIVATE)
    assert {path.parent for path in apart.files.values()} == {project.root / "wheels"}


@pytest.mark.parametrize(
    ("table", "message"),
    [
        ('find-links = ["https://me:FAKE@example.org/wheels"]', "Write its credentials as"),
        ('sources = { lib = { index = "typo" } }', "no index 'typo' for lib"),
        ('index = [{ name = "a", url = "../wheels", format = "flat" }]', "has to be explicit"),
    ],
)
def test_a_header_that_would_mislead_is_refused(project, table, message):
    path = project.case("mine", tables=f"[tool.uv]\n{table}")

    with pytest.raises(UsageError, match=message) as refusal:
        read_case(path, Facts())

    assert "FAKE" not in str(refusal.value)
