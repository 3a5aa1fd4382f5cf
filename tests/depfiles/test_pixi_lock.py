"""pixi.lock gives a side the versions that pixi would install."""

import json
import os
import shutil
import textwrap

import pytest

from harness.core.errors import SetupError, UsageError
from harness.depfiles.pixi_lock import conda_platform
from harness.project.package_facts import read_facts
from harness.resolve.interpreters import install_from_conda_forge
from harness.workflows.authoring.environments import origins_in_the_repository
from tests.support.projects import PYTHON, commit, run_pasted

THIS_PLATFORM = conda_platform()
CHANNEL = "https://example.org/channel/noarch"
MANIFEST = """
    [TABLEworkspace]
    channels = []
    [TABLEdependencies]
    lib = ">=1"
    ripgrep = "*"
    [TABLEpypi-dependencies]
    web = "*"
    [TABLEfeature.testing.dependencies]
    pytest = "*"
    [TABLEenvironments]
    test = ["testing"]
"""
CONDA_RECORDS = {
    "python-3.10.4-h1_0_cpython": {},
    "lib-1.10-py310h1_0": {"depends": ["python >=3.10", "msgpack-python", "deep-python", "libfoo"]},
    "msgpack-python-1.0.0-py310h1_0": {"depends": ["python"]},
    "deep-python-2-h1_0": {"purls": ["pkg:pypi/deep?source=hash-mapping"]},
    "libfoo-3-h1_0": {},
    "ripgrep-14.1.0-h1_0": {},
    "pytest-8.0.0-pyh1_0": {"depends": ["python"]},
}
PYPI_RECORDS = {
    "https://example.org/web-4-py3-none-any.whl": {
        "name": "web",
        "version": "4",
        "sha256": "00",
        "requires_dist": ["own", "more ; extra == 'more'"],
    },
    "git+https://example.org/own.git?branch=main#abc": {"name": "own", "version": "0"},
}


def lock_text(version):
    """Return a lock as that version of the format has it. JSON is YAML."""
    records = [("conda", f"{CHANNEL}/{file}.conda", fields) for file, fields in CONDA_RECORDS.items()]
    records += [("pypi", url, fields) for url, fields in PYPI_RECORDS.items()]
    platform = "renamed" if version == 7 else THIS_PLATFORM
    everything = [{kind: url} for kind, url, _ in records]
    without_pytest = [reference for reference in everything if "pytest" not in str(reference)]
    if version > 5:
        packages = [{kind: url, **fields} for kind, url, fields in records]
    else:
        packages = [{"kind": kind, "url": url, **fields} for kind, url, fields in records]
    lock = {
        "version": version,
        "platforms": [{"name": platform, "subdir": THIS_PLATFORM}],
        "environments": {
            "default": {
                "packages": {platform: without_pytest, "win-64": []},
                "indexes": ["https://example.org/simple"],
            },
            "test": {"packages": {platform: everything}},
        },
        "packages": packages,
    }
    return json.dumps(lock, indent=1)


@pytest.mark.parametrize("version", [5, 6, 7])
@pytest.mark.parametrize(("manifest", "table"), [("pixi.toml", ""), ("pyproject.toml", "tool.pixi.")])
def test_the_lock_counts_whichever_file_is_named(project, read, version, manifest, table):
    project.write(manifest, MANIFEST.replace("TABLE", table))
    (project.root / "pixi.lock").write_bytes(lock_text(version).replace("\n", "\r\n").encode("utf-8-sig"))
    commit(project.root, "2024-01-01")

    for side in (manifest, "pixi.lock", "git:HEAD:pixi.lock"):
        reading = read(side)

        assert reading.lines == ["deep==2", "lib==1.10", "msgpack==1.0.0", "own", "web==4"]
        assert reading.required.roots == {"lib", "web"}
        assert reading.required.urls == ("own @ git+https://example.org/own.git@abc",)
        assert reading.listing.python == "==3.10"
        assert reading.listing.left_out == {"ripgrep": "14.1.0"}
    for group in ("test", "testing"):
        assert "pytest==8.0.0" in read("pixi.lock", groups=(group,)).lines


def test_without_its_manifest_a_lock_asks_for_what_nothing_else_needs(project, read):
    project.write("pixi.lock", lock_text(6))

    assert read("pixi.lock").required.roots == {"lib", "web"}


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (lock_text(6).replace(THIS_PLATFORM, "osx-32"), f"has no packages for {THIS_PLATFORM}"),
        (lock_text(99), "versions 4 to 7"),
        ("version: 6\n<<<<<<< HEAD\n: [", "is not valid YAML"),
        (lock_text(6).rpartition('"packages"')[0] + '"packages": []}', "is not as its tool writes it"),
    ],
)
def test_a_lock_that_cannot_serve_is_refused_with_the_cause(project, read, text, cause):
    project.write("pixi.toml", MANIFEST.replace("TABLE", ""))
    project.write("pixi.lock", text)

    with pytest.raises(UsageError, match=f"pixi.lock.*{cause}"):
        read("pixi.toml")


@pytest.mark.parametrize("side", ["pixi.toml", "pixi.lock", "git:HEAD:pixi.toml"])
@pytest.mark.parametrize(
    ("before", "after", "cause"),
    [
        ('lib = ">=1"', 'lib = ">=2"', "lib is locked at 1.10, which does not fit lib >=2"),
        ('lib = ">=1"', 'lib = {version = "*", build = "cuda*"}', "lib is locked at 1.10"),
        ('lib = ">=1"', 'lib = "*"\npython = "3.11.*"', "python is locked at 3.10.4"),
        ('lib = ">=1"', 'lib = "*"\nadded = "*"', "added is not locked"),
        ("channels = []", 'channels = ["other"]', "the channels differ in other"),
        ("channels = []", 'pypi-options.index-url = "https://example.org/other"', "names an index"),
        ('lib = ">=1"', "", "nothing needs lib any more"),
        ('ripgrep = "*"', '[constraints]\nmsgpack-python = ">=2"', "msgpack-python is locked at 1.0.0"),
        ('web = "*"', 'web = "<4"', "web is locked at 4, which does not fit web<4"),
        ('web = "*"', 'web = "*"\nadded = "*"', "added is not locked"),
        ('web = "*"', "", "nothing needs web any more"),
        ('web = "*"', 'web = {extras = ["more"]}', "more is not locked"),
        ('web = "*"', 'web = "*"\nown = {git = "https://example.org/own.git", tag = "v2"}', "another source"),
    ],
)
def test_a_lock_that_pixi_would_write_anew_is_no_side(project, read, side, before, after, cause):
    project.write("pixi.toml", textwrap.dedent(MANIFEST).replace("TABLE", "").replace(before, after))
    project.write("pixi.lock", lock_text(6))
    commit(project.root, "2024-01-01")

    with pytest.raises(SetupError, match=f"pixi would lock again.*{cause}"):
        read(side)


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ('lib = ">=1"', 'lib = "1.10.*|2.*"\nmsgpack-python = "*"'),
        ('web = "*"', 'web = ">=3"\ndeep = "==2"'),
        ('web = "*"', 'web = "*"\nown = {git = "https://example.org/own", branch = "main"}'),
        ('pytest = "*"', 'pytest = ">=9"'),
        ('lib = ">=1"', 'lib = ">=1"\ngpu = {version = "*", when = "__cuda>=12"}'),
        ('lib = ">=1"', '[target.unix.pypi-dependencies]\nlib = ">=1"\n[target.win.dependencies]'),
    ],
)
def test_an_edit_that_the_lock_still_fits_changes_no_pin(project, read, before, after):
    project.write("pixi.toml", textwrap.dedent(MANIFEST).replace("TABLE", "").replace(before, after))
    project.write("pixi.lock", lock_text(6))

    assert read("pixi.toml").required.pins == {"deep": "2", "lib": "1.10", "msgpack": "1.0.0", "web": "4"}


@pytest.mark.slow
@pytest.mark.parametrize(
    ("conda_name", "build", "is_applied"),
    [("python-helper", "pyh1_0", True), ("unlike", "pyh1_0", False), ("llvmhelper", "py311h1_0", False)],
)
def test_an_indirect_package_that_moves_is_tested_or_named(project, index, conda_name, build, is_applied):
    def lock_with(version):
        files = {
            f"python-{PYTHON}.0-h1_0": [],
            f"{conda_name}-{version}-{build}": ["python"],
            f"lib-{version}-pyh1_0": [conda_name],
        }
        records = [{"conda": f"{CHANNEL}/{file}.conda", "depends": needs} for file, needs in files.items()]
        environments = {"default": {"packages": {THIS_PLATFORM: records}}}
        return json.dumps({"version": 6, "environments": environments, "packages": records})

    for version in "123":
        index.wheel("lib", version, requires=["helper"])
        index.wheel("helper", version)
    project.write("app.py", "import lib")
    project.write("old/pixi.lock", lock_with("1"))
    project.write("new/pixi.lock", lock_with("2"))

    run = project.repro("gate", "--from=old/pixi.lock", "--to=new/pixi.lock", "--no-run")

    if is_applied:
        versions = [run.gate[side]["packages"]["helper"] for side in ("from", "to")]
        assert run.code == 0
        assert versions == ["1", "2"]
    else:
        assert run.code == 3
        assert conda_name in run.gate["sentence"]


def publish(channel, releases):
    """Write a conda channel's index. pixi needs no more than that to lock."""
    packages = {
        f"{name}-{version}-py_0.tar.bz2": {
            "name": name,
            "version": version,
            "build": "py_0",
            "build_number": 0,
            "subdir": "noarch",
            "depends": needs,
        }
        for name, version, needs in releases
    }
    for subdir, listed in (("noarch", packages), (THIS_PLATFORM, {})):
        (channel / subdir).mkdir(parents=True, exist_ok=True)
        index = {"info": {"subdir": subdir}, "packages": listed, "packages.conda": {}}
        (channel / subdir / "repodata.json").write_text(json.dumps(index))


@pytest.mark.slow
def test_pixi_locks_what_was_proved_and_the_gate_reads_it_back(project, index, tmp_path):
    if not shutil.which("pixi"):
        install_from_conda_forge("pixi", tmp_path / "pixi", ["pixi"], tmp_path)
    project.variables["PATH"] += f"{os.pathsep}{tmp_path}/pixi/bin"
    project.variables |= {"PIXI_CACHE_DIR": str(tmp_path / "pixi-cache"), "PIXI_HOME": str(tmp_path / "home")}
    other_releases = [
        ("python", f"{PYTHON}.0", []),
        ("helper", "1", ["python"]),
        ("condas-own", "1", ["python"]),
    ]
    needs = ["python", "helper", "condas-own"]
    publish(tmp_path / "channel", [*other_releases, ("lib", "1", needs)])
    for version, code in [("1", ""), ("2", ""), ("3", "raise ImportError")]:
        index.wheel("lib", version, code=code)
    index.wheel("helper", "1")
    workspace = (
        f'name = "own"\nchannels = ["{(tmp_path / "channel").as_uri()}"]\nplatforms = ["{THIS_PLATFORM}"]'
    )
    text = f'[workspace]\n{workspace}\nconda-pypi-map = {{}}\n[dependencies]\nlib = ">=1"\n'
    manifest = project.write("pixi.toml", text)
    project.write("app.py", "import lib")
    assert run_pasted(project, "pixi lock").returncode == 0
    commit(project.root, "2024-01-01")
    publish(tmp_path / "channel", [*other_releases, *(("lib", version, needs) for version in "123")])
    shutil.rmtree(tmp_path / "pixi-cache", ignore_errors=True)

    assert project.repro("upgrade", "--write").code == 0
    run = project.repro("gate")

    assert manifest.read_text() == text
    assert run_pasted(project, "pixi lock --check").returncode == 0
    assert run.gate["from"]["packages"] == {"lib": "1", "helper": "1"}
    assert run.code == 0
    assert run.gate["to"]["packages"] == {"lib": "2", "helper": "1"}


def test_a_stale_lock_is_not_passed_over_where_private_packages_are_looked_for(project):
    project.write("pixi.toml", MANIFEST.replace("TABLE", "").replace('lib = ">=1"', 'lib = ">=2"'))
    project.write("pixi.lock", lock_text(6))

    with pytest.raises(SetupError, match="Run `pixi lock`"):
        origins_in_the_repository({"web": "4"}, read_facts(project.root), project.root)
