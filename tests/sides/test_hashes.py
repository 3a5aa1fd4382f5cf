"""A side is refused where its own tool would refuse a package's file for its hash, and nowhere else."""

import hashlib
import json
import sysconfig
from dataclasses import replace

import pytest
import tomli_w

from harness.core.activity import Activity
from harness.core.errors import SetupError
from harness.core.model import Need, Python, Runner
from harness.project.loading import load_project
from harness.sides.pair import Question, resolve_pair
from harness.sides.side import with_added
from tests.support.own_tools import PROJECT
from tests.support.projects import PYTHON, pasted

WHEEL = "lib-1-py3-none-any.whl"
FOREIGN = "lib-1-cp311-cp311-win_amd64.whl"
SOURCE = "lib-1.tar.gz"
WRONG = "sha256:" + "0" * 64
KINDS = ["uv.lock", "pylock.toml", "poetry.lock", "pdm.lock", "Pipfile.lock", "requirements.txt"]


def lock_text(kind, index, hashes):
    """Return a file of this kind that pins lib 1. `hashes` are under the names of its files."""
    package = {"name": "lib", "version": "1"}
    if kind == "requirements.txt":
        return " ".join(["lib==1", *(f"--hash={value}" for value in hashes.values())])
    if kind == "Pipfile.lock":
        return json.dumps({"_meta": {}, "default": {"lib": {"version": "==1", "hashes": [*hashes.values()]}}})
    if kind in ("poetry.lock", "pdm.lock"):
        package["files"] = [{"file": name, "hash": value} for name, value in hashes.items()]
        metadata = {"content-hash" if kind == "poetry.lock" else "content_hash": ""}
        return tomli_w.dumps({"package": [package], "metadata": metadata})
    for name, value in hashes.items():
        file = {"url": index.url.replace("simple", f"files/{name}")}
        file |= {"hash": value} if kind == "uv.lock" else {"hashes": dict([value.split(":")])}
        if name == SOURCE:
            package["sdist"] = file
        else:
            package.setdefault("wheels", []).append(file)
    if kind == "pylock.toml":
        return tomli_w.dumps({"lock-version": "1.0", "created-by": "test", "packages": [package]})
    own = {"name": "own", "version": "1", "source": {"virtual": "."}, "dependencies": [{"name": "lib"}]}
    packages = [package | {"source": {"registry": index.url}}, own]
    return tomli_w.dumps({"version": 1, "requires-python": ">=3.8", "package": packages})


def true_hash(index, name, algorithm="sha256"):
    return f"{algorithm}:{hashlib.new(algorithm, index.files[name]).hexdigest()}"


@pytest.fixture
def sides(project, index, monkeypatch):
    monkeypatch.chdir(project.root)
    for name in ("UV_DEFAULT_INDEX", "UV_CACHE_DIR", "REPRO_CACHE_DIR"):
        monkeypatch.setenv(name, project.variables[name])
    index.wheel("lib", "1")
    index.wheel("lib", "1", tag="cp311-cp311-win_amd64")
    index.source("lib", "1", "")
    index.wheel("lib", "2")
    index.wheel("other", "1")

    def resolve(kind, hashes, upgrade="other", **options):
        project.write(kind, hashes if isinstance(hashes, str) else lock_text(kind, index, hashes))
        question = Question(**{"old": kind, "upgrade": (Need(upgrade),), "python": Python(PYTHON)} | options)
        return resolve_pair(question, load_project(), Runner("cpu"), Activity())

    return resolve


@pytest.mark.parametrize("kind", KINDS)
def test_the_hash_of_the_file_for_this_system_decides(sides, index, kind):
    true = true_hash(index, WHEEL)

    pair = sides(kind, {WHEEL: true, FOREIGN: WRONG})
    assert pair.old.resolution.hashes() == pair.new.resolution.hashes() == {"lib": (true,)}

    with pytest.raises(SetupError, match=f"{kind}.*Your installer would refuse it. There is .*{true}"):
        sides(kind, {WHEEL: WRONG, FOREIGN: true_hash(index, FOREIGN)})


@pytest.mark.parametrize("kind", ["uv.lock", "poetry.lock"])
def test_only_uv_does_not_fall_back_on_a_source_archive_with_the_right_hash(sides, index, kind):
    hashes = {WHEEL: WRONG, SOURCE: true_hash(index, SOURCE)}
    if kind == "uv.lock":
        with pytest.raises(SetupError, match=f"{WHEEL} does not have the hash that uv.lock gives it"):
            sides(kind, hashes)
    else:
        assert sides(kind, hashes).old.resolution.hashes() == {"lib": (hashes[SOURCE],)}


def test_a_lock_without_a_file_for_this_system_is_refused(sides, index):
    with pytest.raises(SetupError, match=f"uv.lock has no file of lib==1 for Python {PYTHON} on this system"):
        sides("uv.lock", {FOREIGN: true_hash(index, FOREIGN)})


@pytest.mark.parametrize("kind", ["poetry.lock", "pdm.lock"])
def test_an_older_lock_has_its_hashes_at_its_end(sides, kind):
    mark, key = ("content-hash", "lib") if kind == "poetry.lock" else ("content_hash", "lib 1")
    metadata = {mark: "", "files": {key: [{"file": WHEEL, "hash": WRONG}]}}

    with pytest.raises(SetupError, match="would refuse it"):
        sides(kind, tomli_w.dumps({"package": [{"name": "lib", "version": "1"}], "metadata": metadata}))


def test_a_hash_in_another_algorithm_than_the_indexs_is_checked_against_the_bytes(sides, index):
    true = true_hash(index, WHEEL, "sha512")
    assert sides("requirements.txt", {WHEEL: true}).old.resolution.hashes() == {"lib": (true,)}

    for wrong in ("sha512:" + "0" * 128, "sha256:00"):
        with pytest.raises(SetupError, match="would refuse it"):
            sides("requirements.txt", {WHEEL: wrong})


def test_a_hash_in_the_url_of_a_local_wheel_counts(project, sides, index):
    (project.root / WHEEL).write_bytes(index.files[WHEEL])
    line = f"lib @ {(project.root / WHEEL).as_uri()}#"
    assert sides("r.txt", line + true_hash(index, WHEEL).replace(":", "=")).new.versions["lib"] == "1"

    with pytest.raises(SetupError, match="would refuse it"):
        sides("r.txt", line + WRONG.replace(":", "="))


def test_like_pipenv_the_gate_takes_a_local_wheel_whatever_its_locked_hash(project, sides, index):
    (project.root / WHEEL).write_bytes(index.files[WHEEL])
    lock = {"_meta": {}, "default": {"lib": {"file": f"./{WHEEL}", "hashes": [WRONG]}}}

    assert sides("Pipfile.lock", json.dumps(lock)).old.versions["lib"] == "1"


def test_hashes_say_nothing_of_what_moves_is_added_or_is_for_another_python(sides, index):
    true = true_hash(index, WHEEL)

    pair = sides("uv.lock", {WHEEL: true}, upgrade="lib")

    assert (pair.new.versions, pair.new.resolution.hashes()) == ({"lib": "2"}, {})
    added = with_added(pair.pinner, pair.old.resolution, [Need("other")])
    assert added.hashes() == {"lib": (true,)}
    assert replace(added, request=replace(added.request, python=Python("3.7"))).hashes() == {}


def test_hashes_say_nothing_of_the_flavour_that_replaces_another_systems(sides, index):
    for name in ("tensorflow", "tensorflow-cpu"):
        index.wheel(name, "2.17.0")

    old = sides("r.txt", f"tensorflow-macos==2.17.0 --hash={WRONG}").old

    assert (old.versions["tensorflow"], old.resolution.hashes()) == ("2.17.0", {})


def test_this_machines_own_build_does_not_replace_the_locked_file(project, sides, index, monkeypatch):
    index.wheel("lib", "1+own", day=None)
    index.projects["lib"].pop()
    (project.root / "wheels").mkdir()
    (project.root / "wheels/lib-1+own-py3-none-any.whl").write_bytes(
        index.files["lib-1+own-py3-none-any.whl"]
    )
    monkeypatch.setenv("UV_FIND_LINKS", str(project.root / "wheels"))

    pair = sides("poetry.lock", {WHEEL: true_hash(index, WHEEL)})

    assert pair.old.versions["lib"] == pair.new.versions["lib"] == "1"


def test_the_python_that_is_assumed_is_one_that_the_hashes_have_wheels_for(sides, index):
    here = sysconfig.get_platform().replace("-", "_")
    tags = [f"cp3{minor}-cp3{minor}-{here}" for minor in (PYTHON[2:], int(PYTHON[2:]) + 1)]
    for tag in tags:
        index.wheel("native", "1", tag=tag)
    line = f"native==1 --hash={true_hash(index, f'native-1-{tags[0]}.whl')}"

    assert sides("r.txt", line, python=None).old.python == PYTHON


def uploaded_again(index, code):
    """Replace the index's lib 1, and return the hash of the new file."""
    index.projects["lib"] = []
    index.wheel("lib", "1", code=code)
    return true_hash(index, WHEEL)


@pytest.mark.slow
def test_no_earlier_gates_environment_stands_in_for_the_locked_file(project, index):
    index.wheel("lib", "0", code="run = 1")
    project.write("old.txt", "lib==0")
    project.write("app.py", "from lib import run")
    old_wheel = index.projects["lib"][0]

    def verdict(value):
        index.projects["lib"].append(old_wheel)
        project.write("uv.lock", lock_text("uv.lock", index, {WHEEL: value}))
        sides = ["--from", "old.txt", "--to", "uv.lock", "--python", PYTHON]
        run = project.repro("gate", *sides, "--check", "python app.py")
        return run.gate["verdict"]

    assert verdict(uploaded_again(index, "run = 1")) == "allowed"
    assert verdict(WRONG) == "inconclusive"
    assert verdict(uploaded_again(index, "ran = 1")) == "blocked"


@pytest.mark.slow
def test_the_very_bytes_are_checked_and_not_only_what_the_url_claims(project, index):
    index.wheel("lib", "1")
    index.wheel("other", "1")
    url = index.url.replace("simple", f"files/{WHEEL}")
    project.write("requirements.txt", f"lib @ {url}#{WRONG.replace(':', '=')}")

    run = project.repro("gate", "--upgrade", "other", "--python", PYTHON)

    assert (run.code, "Hash mismatch" in run.output) == (3, True)


@pytest.mark.parametrize("kind", ["poetry.lock", "pdm.lock", "Pipfile.lock"])
def test_the_gate_agrees_with_the_locks_own_tool(project, index, private, tools, kind):
    source = f'{{name = "mirror", url = "{index.url}", verify_ssl = false}}'
    files = {
        "poetry.lock": f'{PROJECT}dependencies = ["base"]\n[tool.poetry]\npackage-mode = false\n'
        f'source = [{{name = "mirror", url = "{index.url}"}}]',
        "pdm.lock": f'{PROJECT}dependencies = ["base"]\n[tool.pdm]\ndistribution = false\n'
        f"source = [{source.replace('mirror', 'pypi')}]",
        "Pipfile.lock": f'source = [{source}]\n[packages]\nbase = "*"',
    }
    tool = {"poetry.lock": "poetry", "pdm.lock": "pdm", "Pipfile.lock": "pipenv"}[kind]
    project.write("Pipfile" if tool == "pipenv" else "pyproject.toml", files[kind])
    assert pasted(project, f"uv venv -q --python {PYTHON} && {tool} lock", path=[tools]).returncode == 0
    lock = project.root / kind
    lock.write_text(lock.read_text().replace(true_hash(index, "base-1-py3-none-any.whl"), WRONG))

    by_the_tool = pasted(project, f"{tool} sync", path=[tools])
    run = project.repro("gate", "--from", kind, "--upgrade", "tool", "--python", PYTHON)

    assert by_the_tool.returncode != 0
    assert (run.code, f"has one of the hashes at {kind}" in run.output) == (3, True)
