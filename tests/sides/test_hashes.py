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
from tests.support.projects import PYTHON, run_pasted

WHEEL = "lib-1-py3-none-any.whl"
WINDOWS_WHEEL = "lib-1-cp311-cp311-win_amd64.whl"
SOURCE_ARCHIVE = "lib-1.tar.gz"
WRONG_HASH = "sha256:" + "0" * 64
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
        if kind == "uv.lock":
            file["hash"] = value
        else:
            algorithm, digest = value.split(":")
            file["hashes"] = {algorithm: digest}
        if name == SOURCE_ARCHIVE:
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
def resolve_lock(project, index, inside_project):
    """Publish lib and other, and return a function that resolves both sides from a file of some kind.

    The function takes the file's text, or the hashes from which `lock_text` makes it.
    """
    index.wheel("lib", "1")
    index.wheel("lib", "1", tag="cp311-cp311-win_amd64")
    index.source("lib", "1", "")
    index.wheel("lib", "2")
    index.wheel("other", "1")

    def resolve(kind, content, upgrade="other", **options):
        text = content if isinstance(content, str) else lock_text(kind, index, content)
        project.write(kind, text)
        defaults = {"old": kind, "upgrade": (Need(upgrade),), "python": Python(PYTHON)}
        question = Question(**defaults | options)
        return resolve_pair(question, load_project(here=project.root), Runner("cpu"), Activity())

    return resolve


@pytest.mark.slow
@pytest.mark.parametrize("kind", KINDS)
def test_the_hash_of_the_file_for_this_system_decides(resolve_lock, index, kind):
    right_hash = true_hash(index, WHEEL)

    pair = resolve_lock(kind, {WHEEL: right_hash, WINDOWS_WHEEL: WRONG_HASH})
    assert pair.old.resolution.hashes() == pair.new.resolution.hashes() == {"lib": (right_hash,)}

    with pytest.raises(SetupError, match=f"{kind}.*Your installer would refuse it. There is .*{right_hash}"):
        resolve_lock(kind, {WHEEL: WRONG_HASH, WINDOWS_WHEEL: true_hash(index, WINDOWS_WHEEL)})


@pytest.mark.parametrize("kind", ["uv.lock", "poetry.lock"])
def test_only_uv_does_not_fall_back_on_a_source_archive_with_the_right_hash(resolve_lock, index, kind):
    hashes = {WHEEL: WRONG_HASH, SOURCE_ARCHIVE: true_hash(index, SOURCE_ARCHIVE)}
    if kind == "uv.lock":
        with pytest.raises(SetupError, match=f"{WHEEL} does not have the hash that uv.lock gives it"):
            resolve_lock(kind, hashes)
    else:
        assert resolve_lock(kind, hashes).old.resolution.hashes() == {"lib": (hashes[SOURCE_ARCHIVE],)}


def test_a_lock_without_a_file_for_this_system_is_refused(resolve_lock, index):
    with pytest.raises(SetupError, match=f"uv.lock has no file of lib==1 for Python {PYTHON} on this system"):
        resolve_lock("uv.lock", {WINDOWS_WHEEL: true_hash(index, WINDOWS_WHEEL)})


@pytest.mark.parametrize(
    ("kind", "mark", "key"), [("poetry.lock", "content-hash", "lib"), ("pdm.lock", "content_hash", "lib 1")]
)
def test_an_older_lock_has_its_hashes_at_its_end(resolve_lock, kind, mark, key):
    metadata = {mark: "", "files": {key: [{"file": WHEEL, "hash": WRONG_HASH}]}}

    with pytest.raises(SetupError, match="would refuse it"):
        resolve_lock(
            kind, tomli_w.dumps({"package": [{"name": "lib", "version": "1"}], "metadata": metadata})
        )


def test_a_hash_in_another_algorithm_than_the_indexs_is_checked_against_the_bytes(resolve_lock, index):
    right_hash = true_hash(index, WHEEL, "sha512")
    assert resolve_lock("requirements.txt", {WHEEL: right_hash}).old.resolution.hashes() == {
        "lib": (right_hash,)
    }

    for wrong in ("sha512:" + "0" * 128, "sha256:00"):
        with pytest.raises(SetupError, match="would refuse it"):
            resolve_lock("requirements.txt", {WHEEL: wrong})


def test_a_hash_in_the_url_of_a_local_wheel_counts(project, resolve_lock, index):
    (project.root / WHEEL).write_bytes(index.files[WHEEL])
    line = f"lib @ {(project.root / WHEEL).as_uri()}#"
    assert resolve_lock("r.txt", line + true_hash(index, WHEEL).replace(":", "=")).new.versions["lib"] == "1"

    with pytest.raises(SetupError, match="would refuse it"):
        resolve_lock("r.txt", line + WRONG_HASH.replace(":", "="))


def test_like_pipenv_the_gate_takes_a_local_wheel_whatever_its_locked_hash(project, resolve_lock, index):
    (project.root / WHEEL).write_bytes(index.files[WHEEL])
    lock = {"_meta": {}, "default": {"lib": {"file": f"./{WHEEL}", "hashes": [WRONG_HASH]}}}

    assert resolve_lock("Pipfile.lock", json.dumps(lock)).old.versions["lib"] == "1"


def test_hashes_say_nothing_of_what_moves_is_added_or_is_for_another_python(resolve_lock, index):
    right_hash = true_hash(index, WHEEL)

    pair = resolve_lock("uv.lock", {WHEEL: right_hash}, upgrade="lib")

    assert pair.new.versions == {"lib": "2"}
    assert pair.new.resolution.hashes() == {}
    added = with_added(pair.pinner, pair.old.resolution, [Need("other")])
    assert added.hashes() == {"lib": (right_hash,)}
    assert replace(added, request=replace(added.request, python=Python("3.7"))).hashes() == {}


def test_hashes_say_nothing_of_the_flavour_that_replaces_another_systems(resolve_lock, index):
    for name in ("tensorflow", "tensorflow-cpu"):
        index.wheel(name, "2.17.0")

    old = resolve_lock("r.txt", f"tensorflow-macos==2.17.0 --hash={WRONG_HASH}").old

    assert old.versions["tensorflow"] == "2.17.0"
    assert old.resolution.hashes() == {}


def test_this_machines_own_build_does_not_replace_the_locked_file(project, resolve_lock, index, monkeypatch):
    index.wheel("lib", "1+own", day=None)
    index.projects["lib"].pop()
    (project.root / "wheels").mkdir()
    (project.root / "wheels/lib-1+own-py3-none-any.whl").write_bytes(
        index.files["lib-1+own-py3-none-any.whl"]
    )
    monkeypatch.setenv("UV_FIND_LINKS", str(project.root / "wheels"))

    pair = resolve_lock("poetry.lock", {WHEEL: true_hash(index, WHEEL)})

    assert pair.old.versions["lib"] == pair.new.versions["lib"] == "1"


def test_the_python_that_is_assumed_is_one_that_the_hashes_have_wheels_for(resolve_lock, index):
    platform_tag = sysconfig.get_platform().replace("-", "_")
    tags = [f"cp3{minor}-cp3{minor}-{platform_tag}" for minor in (PYTHON[2:], int(PYTHON[2:]) + 1)]
    for tag in tags:
        index.wheel("native", "1", tag=tag)
    line = f"native==1 --hash={true_hash(index, f'native-1-{tags[0]}.whl')}"

    assert resolve_lock("r.txt", line, python=None).old.python == PYTHON


def upload_again(index, code):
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

    def verdict(locked_hash):
        index.projects["lib"].append(old_wheel)
        project.write("uv.lock", lock_text("uv.lock", index, {WHEEL: locked_hash}))
        side_options = ["--from", "old.txt", "--to", "uv.lock", "--python", PYTHON]
        run = project.repro("gate", *side_options, "--check", "python app.py")
        return run.gate["verdict"]

    assert verdict(upload_again(index, "run = 1")) == "allowed"
    assert verdict(WRONG_HASH) == "inconclusive"
    assert verdict(upload_again(index, "ran = 1")) == "blocked"


@pytest.mark.slow
def test_the_very_bytes_are_checked_and_not_only_what_the_url_claims(project, index):
    index.wheel("lib", "1")
    index.wheel("other", "1")
    url = index.url.replace("simple", f"files/{WHEEL}")
    project.write("requirements.txt", f"lib @ {url}#{WRONG_HASH.replace(':', '=')}")

    run = project.repro("gate", "--upgrade", "other", "--python", PYTHON)

    assert run.code == 3
    assert "Hash mismatch" in run.output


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
    assert run_pasted(project, f"uv venv -q --python {PYTHON} && {tool} lock", path=[tools]).returncode == 0
    lock = project.root / kind
    lock.write_text(lock.read_text().replace(true_hash(index, "base-1-py3-none-any.whl"), WRONG_HASH))

    by_the_tool = run_pasted(project, f"{tool} sync", path=[tools])
    run = project.repro("gate", "--from", kind, "--upgrade", "tool", "--python", PYTHON)

    assert by_the_tool.returncode != 0
    assert run.code == 3
    assert f"has one of the hashes at {kind}" in run.output
