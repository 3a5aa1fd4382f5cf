"""The two sides of a gate, resolved by real uv against an index of the test's own."""

import subprocess
import sysconfig

import pytest

from harness.core.activity import Activity
from harness.core.dates import moment
from harness.core.errors import SetupError
from harness.core.model import Need, Python, Runner
from harness.depfiles.listing import Choice
from harness.project.fields import needs, requirement
from harness.project.loading import load_project
from harness.sides.applying import application
from harness.sides.pair import Question, resolve_pair
from harness.sides.side import with_added
from tests.support.projects import PYTHON, commit

HERE = sysconfig.get_platform().replace("-", "_")


@pytest.fixture
def sides(project, index, monkeypatch):
    monkeypatch.chdir(project.root)
    for name in ("UV_DEFAULT_INDEX", "UV_CACHE_DIR", "REPRO_CACHE_DIR"):
        monkeypatch.setenv(name, project.variables[name])
    for version, day in [
        ("1", "2021-01-01"),
        ("1.5", "2021-06-01"),
        ("2", "2022-01-01"),
        ("2.5", "2023-01-01"),
    ]:
        index.wheel("base", version, day)
        index.wheel("other", version, day)
    index.wheel("frame", "1", "2021-02-01", requires=["base<2"])
    index.wheel("frame", "2", "2022-02-01", requires=["base>=2"])

    def resolve(text=None, *upgrade, **options):
        if text is not None:
            project.write("r.txt", text)
        found = load_project()
        specs = needs(map(requirement, upgrade), found.facts)
        question = Question(**{"old": "r.txt", "upgrade": specs, "python": Python(PYTHON)} | options)
        return resolve_pair(question, found, Runner("cpu"), Activity())

    return resolve


def test_what_is_open_is_filled_in_as_of_the_newest_pin_the_last_commit_or_a_date(project, sides):
    text = "frame==1\nother\n"
    by_pin = sides(text).old
    commit(project.root, "2021-07-01")

    assert by_pin.versions == {"frame": "1", "base": "1", "other": "1"}
    assert "Not pinned, and filled in as of 2021-02-01: 2 packages, among them other 1." in by_pin.notes
    assert sides().old.versions == {"frame": "1", "base": "1.5", "other": "1.5"}
    assert sides(from_date=moment("2024-01-01")).old.versions == {"frame": "1", "base": "1.5", "other": "2.5"}
    # A pin holds though it is younger than the date.
    assert sides(from_date=moment("2021-01-15")).old.versions == {"frame": "1", "base": "1", "other": "1"}


def test_pins_hold_against_each_other_and_what_is_open_still_fits_them(sides, index):
    index.wheel("plots", "1", "2021-01-01", requires=["base<3"])
    index.wheel("plots", "2", "2021-02-01", requires=["base>=2.5"])

    pair = sides("frame==1\nbase==2\nplots\nother==1\n", "other==2")

    assert pair.old.versions == {"frame": "1", "base": "2", "plots": "1", "other": "1"}
    assert any("requirements conflict" in note and "base<2" in note for note in pair.old.notes)
    assert pair.new.versions == pair.old.versions | {"other": "2"}


def test_a_contradiction_does_not_bring_in_another_systems_flavour(sides, index):
    for name in ("tensorflow", "tensorflow-cpu"):
        index.wheel(name, "2.12.0", requires=["base<2", "tensorflow-intel==2.12.0; sys_platform == 'win32'"])

    assert sides("tensorflow-macos==2.12.0\nbase==2\n").old.versions == {"tensorflow": "2.12.0", "base": "2"}


def test_an_upgrade_keeps_what_can_stay_and_takes_the_newest_of_what_must_move(sides):
    text = "frame==1\nbase==1\nother==1\n"

    assert sides(text, "frame==2").new.versions == {"frame": "2", "base": "2.5", "other": "1"}
    assert sides(text, "frame", to_date=moment("2022-06-01")).new.versions == {
        "frame": "2",
        "base": "2",
        "other": "1",
    }
    assert sides(text, "base", hold=("frame",)).new.versions == {"frame": "1", "base": "1.5", "other": "1"}


def test_a_pin_stays_though_a_folder_of_pips_has_an_undated_copy_of_it(sides, index, tmp_path, monkeypatch):
    name = "other-1.5-py3-none-any.whl"
    (tmp_path / "simple/other").mkdir(parents=True)
    (tmp_path / "simple/other" / name).write_bytes(index.files[name])
    (tmp_path / "simple/other/index.html").write_text(f'<a href="{name}">{name}</a>')
    monkeypatch.delenv("UV_DEFAULT_INDEX")
    monkeypatch.setenv("PIP_INDEX_URL", index.url)
    monkeypatch.setenv("PIP_EXTRA_INDEX_URL", (tmp_path / "simple").as_uri())

    pair = sides("frame==1\nother==1.5\n", "frame==2", to_date=moment("2022-06-01"))

    assert pair.new.versions == {"frame": "2", "base": "2", "other": "1.5"}


def test_an_upgrade_that_does_not_resolve_names_the_clash_or_the_python(sides, index):
    index.wheel("frame", "3", tag=f"cp39-cp39-{HERE}")

    with pytest.raises(
        SetupError, match=r"(?s)frame==2 depends on base>=2.*--hold base is part of the conflict"
    ):
        sides("frame==1\n", "frame==2", hold=("base",))
    with pytest.raises(SetupError, match="Your file asks for base<2"):
        sides("frame==1\nbase<2\n", "frame==2")
    with pytest.raises(SetupError, match=r"It is there for Python 3\.9\. Add --to-python 3\.9"):
        sides("frame==1\n", "frame==3")


def test_python_is_the_newest_with_wheels_and_a_new_python_moves_the_pins_that_lack_one(
    project, sides, index
):
    for version, minor in [("1", "38"), ("1", "39"), ("2", PYTHON.replace(".", ""))]:
        index.wheel("native", version, tag=f"cp{minor}-cp{minor}-{HERE}")
    index.source("native", "1", "raise SystemExit('does not compile')")

    pair = sides("native==1\nother==1\n", python=None, to_python=Python(PYTHON))

    assert (pair.old.python, pair.new.python, pair.new.versions) == (
        "3.9",
        PYTHON,
        {"native": "2", "other": "1"},
    )
    project.write(".python-version", PYTHON)
    assert sides("other==1", python=None).old.python == PYTHON


def test_all_that_cannot_be_installed_is_listed_at_once(sides, index):
    index.wheel("windows", "1", tag="py3-none-win_amd64")
    index.source("needs-headers", "1", "raise SystemExit('no pg_config')")
    text = "other==1\nwindows==1\nabsent\nbase==9\nneeds-headers==1\n"

    with pytest.raises(SetupError) as failure:
        sides(text)

    assert "--without windows --without absent --without base --without needs-headers" in str(failure.value)
    assert "base==9 (r.txt:4)" in str(failure.value)
    assert sides(text, without=("windows", "absent", "base", "needs-*")).old.versions == {"other": "1"}


def test_what_is_added_moves_no_pin_and_is_the_same_on_both_sides_where_it_can_be(sides, index):
    index.wheel("bound", "1", "2021-01-01", requires=["base<2"])
    index.wheel("bound", "2", "2022-01-01", requires=["base>=2"])
    index.wheel("late", "1", "2021-03-01")
    index.wheel("late", "2", "2024-01-01")
    pair = sides("frame==1\n", "frame==2")
    wanted = [Need("other"), Need("bound"), Need("late")]

    old = with_added(pair.pinner, pair.old.resolution, wanted).versions
    new = with_added(pair.pinner, pair.new.resolution, wanted, old).versions

    assert old == {"frame": "1", "base": "1", "other": "1", "bound": "1", "late": "1"}
    assert new == {"frame": "2", "base": "2.5", "other": "1", "bound": "2", "late": "1"}


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_the_commands_apply_the_upgrade_and_keep_the_rest_of_each_file(project, sides, encoding):
    file = project.root / "r.txt"
    before = 'Frame == 1 ; python_version > "3"  # ours\r\n-r base file.txt\r\nother==1'.encode(encoding)
    file.write_bytes(before)
    included = project.write("base file.txt", "base==1\n")
    out = project.root / "reports"
    (out / "upgraded").mkdir(parents=True)

    applied = application(sides(None, "frame==2"), [Need("frame", "==2")], Choice(), out)

    assert file.read_bytes() == before
    for name, content in applied.files.items():
        (out / name).write_bytes(content)
    subprocess.run(" && ".join(applied.commands), shell=True, check=True)
    assert (
        file.read_bytes()
        == 'Frame==2 ; python_version > "3"  # ours\r\n-r base file.txt\r\nother==1'.encode(encoding)
    )
    assert included.read_text() == "base==2.5\n"
    assert sides(None).old.versions == {"frame": "2", "base": "2.5", "other": "1"}


@pytest.mark.slow
def test_uvs_commands_bring_its_lock_to_the_pins_that_were_gated(project, sides):
    project.write(
        "pyproject.toml",
        f'[project]\nname = "own"\nversion = "1"\nrequires-python = "=={PYTHON}.*"\n'
        'dependencies = ["frame<2", "other"]',
    )
    path = f"{sysconfig.get_path('scripts')}:{project.variables['PATH']}"
    options = {"shell": True, "check": True, "env": project.variables | {"PATH": path}}
    subprocess.run("uv lock --resolution lowest && sed -i '/^\\[options\\]/,+1d' uv.lock", **options)
    pair = sides(None, "frame==2", old="uv.lock")

    subprocess.run(
        " && ".join(application(pair, [Need("frame", "==2")], Choice(), project.root).commands), **options
    )

    assert (
        sides(None, old="uv.lock").old.versions
        == pair.new.versions
        == {"frame": "2", "base": "2.5", "other": "1"}
    )


def test_a_pin_stays_though_another_index_has_it_only_for_another_system(sides, index, tmp_path, monkeypatch):
    name = "other-1.5-py3-none-win_amd64.whl"
    (tmp_path / "simple/other").mkdir(parents=True)
    (tmp_path / "simple/other" / name).write_bytes(index.files["other-1.5-py3-none-any.whl"])
    (tmp_path / "simple/other/index.html").write_text(f'<a href="{name}">{name}</a>')
    monkeypatch.delenv("UV_DEFAULT_INDEX")
    monkeypatch.setenv("PIP_INDEX_URL", index.url)
    monkeypatch.setenv("PIP_EXTRA_INDEX_URL", (tmp_path / "simple").as_uri())

    assert sides("frame==1\nother==1.5\n", "frame==2").new.versions == {
        "frame": "2",
        "base": "2.5",
        "other": "1.5",
    }


def test_beside_another_index_no_pin_is_put_back_at_the_cost_of_one_that_can_stay(
    sides, index, tmp_path, monkeypatch
):
    index.wheel("contour", "1", requires=["base<2"])
    index.wheel("contour", "2")
    index.wheel("plot", "1")
    index.wheel("plot", "2", requires=["contour"])
    monkeypatch.delenv("UV_DEFAULT_INDEX")
    monkeypatch.setenv("PIP_INDEX_URL", index.url)
    monkeypatch.setenv("PIP_FIND_LINKS", str(tmp_path))

    pair = sides("plot==2\ncontour==1\nbase==1\n", "base==2")

    assert pair.new.versions == {"plot": "2", "contour": "2", "base": "2"}


def test_a_commits_side_is_refused_if_its_wheel_was_rebuilt_since(project, sides, index):
    name = "own-1-py3-none-any.whl"
    project.write("r.txt", f"./{name}\nbase==1")
    index.wheel("own", "1")
    (project.root / name).write_bytes(index.files[name])
    commit(project.root, "2021-03-01")
    assert sides(None, "base==2", old="git:HEAD:r.txt").old.versions["own"] == "1"

    index.wheel("own", "1", code="rebuilt = True")
    (project.root / name).write_bytes(index.files[name])

    with pytest.raises(SetupError, match=f"{name} was rebuilt since the commit"):
        sides(None, "base==2", old="git:HEAD:r.txt")
