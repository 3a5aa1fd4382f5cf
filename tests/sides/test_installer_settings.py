"""The settings of a team's installer: applied as that tool does, or else named in the verdict."""

import re
import tomllib

import pytest

from harness.core.dates import parse_timestamp
from harness.core.errors import SetupError, UsageError
from harness.sides.unapplied_settings import unapplied_settings
from harness.system.secrecy import redacted
from tests.support.own_tools import PROJECT
from tests.support.projects import PYTHON, commit, run_pasted

AFTER_ALL_RELEASES = parse_timestamp("2024-01-01")


@pytest.fixture
def resolve_with(resolve_sides, project, monkeypatch):
    """Return a function like `resolve_sides`, which first sets the `variables` that it is given."""
    monkeypatch.setenv("XDG_CONFIG_HOME", str(project.root / "config"))

    def resolve(text=None, *upgrade, variables=(), **options):
        for name, value in dict(variables).items():
            monkeypatch.setenv(name, value)
        return resolve_sides(text, *upgrade, **options)

    return resolve


def write_uv_project(project, settings, dependencies='"base", "other"'):
    project.write("pyproject.toml", f"{PROJECT}dependencies = [{dependencies}]\n[tool.uv]\n{settings}")


def write_settings(project, pyproject, file, settings):
    """Write pyproject.toml, and put the settings at its end or into a file of their own."""
    if file == "pyproject.toml":
        project.write(file, pyproject + settings)
    else:
        project.write("pyproject.toml", pyproject)
        project.write(file, settings)


@pytest.mark.parametrize(
    ("settings", "old", "new"),
    [
        ("exclude-newer-package = {base = false}", ("2", "2"), ("2.5", "2.5")),
        ('exclude-newer-package = {base = "2021-07-01"}', ("1.5", "2"), ("1.5", "2.5")),
        ('exclude-newer = "2021-03-01"\nexclude-newer-package = {base = false}', ("2", "1"), ("2.5", "1")),
        ('exclude-newer = "2021-03-01"\nexclude-newer-package = {Base = "3 days"}', ("2", "1"), ("2.5", "1")),
    ],
)
def test_a_packages_own_limit_holds_as_it_did_on_the_sides_day(project, resolve_with, settings, old, new):
    write_uv_project(project, settings)
    commit(project.root, "2022-06-01")

    pair = resolve_with(None, "base", "other", old="pyproject.toml")

    by_uv = run_pasted(project, "uv pip compile pyproject.toml").stdout
    assert (pair.old.versions["base"], pair.old.versions["other"]) == old
    assert (pair.new.versions["base"], pair.new.versions["other"]) == new
    assert tuple(re.findall(r"==(\S+)", by_uv)) == new


def test_no_exception_reaches_past_a_date_that_is_given(project, resolve_with):
    write_uv_project(project, 'exclude-newer = "2021-03-01"\nexclude-newer-package = {base = false}')

    dates = {"from_date": parse_timestamp("2021-03-01"), "to_date": parse_timestamp("2022-06-01")}
    pair = resolve_with(None, "base", old="pyproject.toml", **dates)

    assert (pair.old.versions["base"], pair.new.versions["base"]) == ("1", "2")


def test_an_indexs_exception_does_not_reach_past_the_sides_day(project, index, resolve_with):
    write_uv_project(project, f'index = [{{url = "{index.url}", exclude-newer = false}}]')

    pair = resolve_with(None, "base", old="pyproject.toml", from_date=parse_timestamp("2021-07-01"))

    assert pair.old.versions["base"] == "1.5"


@pytest.mark.parametrize(
    ("variables", "file"),
    [
        ({"UV_EXCLUDE_NEWER": "2022-06-01"}, ""),
        ({"PIP_UPLOADED_PRIOR_TO": "2022-06-01T00:00:00Z"}, ""),
        ({}, 'exclude-newer = "2022-06-01"'),
        ({"UV_OVERRIDE": "config/uv/uv.toml.txt"}, ""),
    ],
)
def test_a_limit_of_the_machine_holds_for_the_upgrade(project, resolve_with, variables, file):
    project.write("config/uv/uv.toml", file)
    project.write("config/uv/uv.toml.txt", "base<2.5")

    assert resolve_with("base==1", "base", variables=variables).new.versions == {"base": "2"}


@pytest.mark.slow
@pytest.mark.parametrize("where", ["PIP_CONSTRAINT", "UV_CONSTRAINT", "pip.conf", "a URL"])
def test_a_settings_constraints_hold_and_no_upgrade_lifts_them(project, index, resolve_with, where):
    project.write("../bounds.txt", "other==1.5\nunused==1")
    variables = {where: "../bounds.txt"}
    if where == "pip.conf":
        project.write(".venv/pyvenv.cfg", "")
        project.write(".venv/pip.conf", "[install]\nconstraint = ../bounds.txt")
        variables = {"VIRTUAL_ENV": str(project.root / ".venv")}
    elif where == "a URL":
        index.files["bounds.txt"] = b"\xef\xbb\xbfother==1.5\r\n"
        variables = {"PIP_CONSTRAINT": f"{index.url}/bounds.txt"}

    pair = resolve_with("base==1\nother", "base", "other", variables=variables, from_date=AFTER_ALL_RELEASES)

    assert pair.old.versions["other"] == "1.5"
    assert pair.new.versions == {"base": "2.5", "other": "1.5"}
    with pytest.raises(SetupError, match=r"Constrained by the .*: other==1\.5"):
        resolve_with(None, "other==2")


def test_each_side_has_the_constraints_of_its_own_commit(project, resolve_with):
    project.write("r.txt", "other")
    project.write("bounds.txt", "other==1")
    commit(project.root, "2024-01-01")
    project.write("bounds.txt", "other==2")

    pair = resolve_with(old="git:HEAD:r.txt", new="r.txt", variables={"PIP_CONSTRAINT": "bounds.txt"})

    assert (pair.old.versions, pair.new.versions) == ({"other": "1"}, {"other": "2"})


def test_a_pin_against_a_constraint_counts_only_on_the_new_side(project, resolve_with):
    project.write("bounds.txt", "other==2")
    project.write("new.txt", "other==2")
    variables = {"PIP_CONSTRAINT": "bounds.txt"}

    assert unapplied_settings(resolve_with("other==1", new="new.txt", variables=variables), ()) == []
    (finding,) = unapplied_settings(resolve_with(old="new.txt", new="r.txt"), ())
    assert finding.name == "PIP_CONSTRAINT"
    assert "asks for other==2, and the new side has 1" in finding.reason


@pytest.mark.parametrize("new", [None, "r.txt"])
def test_a_constraint_that_is_a_url_says_where_a_needed_package_comes_from(project, index, resolve_with, new):
    files = index.url.replace("simple", "files")
    project.write(
        "bounds.txt", f"base @ {files}/base-1-py3-none-any.whl\nother @ {files}/other-1-py3-none-any.whl"
    )

    pair = resolve_with(
        "frame==1", new=new, variables={"PIP_CONSTRAINT": "bounds.txt"}, from_date=AFTER_ALL_RELEASES
    )

    assert pair.old.versions == pair.new.versions == {"frame": "1", "base": "1"}


def test_a_named_file_may_include_others(project, index, resolve_with):
    project.write("lists/overrides.txt", "-r more.txt")
    project.write("lists/more.txt", "base==2")
    index.files |= {"bounds.txt": b"-c more.txt", "more.txt": b"other==1.5"}
    variables = {"UV_OVERRIDE": "lists/overrides.txt", "PIP_CONSTRAINT": f"{index.url}/bounds.txt"}

    pair = resolve_with("frame==1\nother", new="r.txt", variables=variables)

    assert pair.new.versions == {"frame": "1", "base": "2", "other": "1.5"}


@pytest.mark.parametrize(("for_uv", "unapplied"), [("other==1", []), ("other<2", ["PIP_CONSTRAINT"])])
def test_constraints_on_which_pip_and_uv_differ_are_named(project, resolve_with, for_uv, unapplied):
    project.write("pip.txt", "other==1")
    project.write("uv.txt", for_uv)

    pair = resolve_with(
        "other", new="r.txt", variables={"PIP_CONSTRAINT": "pip.txt", "UV_CONSTRAINT": "uv.txt"}
    )

    assert [finding.name for finding in unapplied_settings(pair, ())] == unapplied


def test_pips_limit_of_a_bare_day_is_that_days_start(index, resolve_with):
    index.wheel("other", "3", "2023-06-01")

    pair = resolve_with("other==1", "other", variables={"PIP_UPLOADED_PRIOR_TO": "2023-06-01"})

    assert pair.new.versions == {"other": "2.5"}


def test_a_named_file_does_not_hide_that_uv_exported_the_side(project, resolve_with):
    project.write("bounds.txt", "unused==1")

    pair = resolve_with("# uv export\nother==1", "other", variables={"PIP_CONSTRAINT": "bounds.txt"})

    assert pair.old.declared.listing.exported_by_uv


def test_pips_proxy_is_no_business_of_a_uv_project_and_its_password_is_masked(project, resolve_with):
    write_uv_project(project, "package = false")

    pair = resolve_with(
        None, "base", old="pyproject.toml", variables={"PIP_PROXY": "http://bob:hunter2/x@127.0.0.1:9"}
    )

    assert pair.new.resolution.request.indexes.access.proxies == ()
    assert "hunter2" not in redacted("Failed to parse: 'bob:hunter2'")


def test_a_missing_constraints_file_names_its_setting(resolve_with):
    with pytest.raises(UsageError, match="the variable PIP_CONSTRAINT names it"):
        resolve_with("base==1", "base", variables={"PIP_CONSTRAINT": "gone.txt"})


def test_pips_settings_are_no_business_of_a_uv_project(project, resolve_with):
    write_uv_project(project, "package = false")
    project.write("bounds.txt", "other==1")

    pair = resolve_with(
        None, "base", old="pyproject.toml", variables={"PIP_CONSTRAINT": "bounds.txt", "PIP_NO_DEPS": "1"}
    )

    assert pair.new.versions["other"] == "2.5"
    assert pair.new.declared.listing.unapplied == []


def test_uvs_variables_choose_the_groups(project, resolve_with):
    write_uv_project(project, '[dependency-groups]\ndev = ["other"]', '"base"')
    assert run_pasted(project, "uv lock").returncode == 0

    assert list(resolve_with(None, "base", old="uv.lock", variables={"UV_NO_DEV": "1"}).old.versions) == [
        "base"
    ]


@pytest.mark.parametrize(
    ("variables", "requirements", "is_named"),
    [
        ({"UV_RESOLUTION": "lowest"}, "base==1\nother", True),
        ({"UV_RESOLUTION": "lowest"}, "base==1\nother==1", False),
        ({"UV_RESOLUTION": "highest"}, "base==1\nother", False),
        ({"PIP_NO_DEPS": "1"}, "frame==1", True),
        ({"PIP_NO_DEPS": "1"}, "frame==1\nbase==1", False),
        ({"PIP_NO_DEPS": "0"}, "frame==1", False),
        ({"PIP_PREFER_BINARY": "1"}, "base==1\nother", False),
        ({"PIP_PREFER_BINARY": "1"}, "base==1\nbuilt", True),
        ({"PIP_CONFIG_SETTINGS": "a=b"}, "base==1", False),
        ({"PIP_CONFIG_SETTINGS": "a=b"}, "base==1\nbuilt==1", True),
        ({"PIP_PLATFORM": "win_amd64"}, "base==1", True),
        (
            {"PIP_NO_CACHE_DIR": "1", "PIP_USER": "1", "PIP_VERSION": "24", "UV_LINK_MODE": "copy"},
            "frame",
            False,
        ),
    ],
)
def test_a_setting_is_named_only_where_it_could_change_the_side(
    index, resolve_with, variables, requirements, is_named
):
    index.source("built", "1", "")

    pair = resolve_with(requirements, "base==1.5", variables=variables)

    names = [finding.name for finding in unapplied_settings(pair, ["base"])]
    assert names == (list(variables) if is_named else [])


@pytest.mark.parametrize(
    ("name", "text", "setting"),
    [
        (
            "poetry.toml",
            "virtualenvs.options.system-site-packages = true",
            "virtualenvs.options.system-site-packages",
        ),
        ("poetry.toml", "virtualenvs.in-project = true", None),
        ("pyproject.toml", "[tool.pdm.options]\ninstall = ['-Gdocs']", "tool.pdm.options.install"),
        ("pyproject.toml", "[tool.pdm.options]\ninstall = ['--no-self']", None),
        ("pyproject.toml", "[tool.pixi.workspace]\nsolve-strategy = 'lowest'", "solve-strategy"),
        ("uv.toml", "[pip]\nall-extras = true", "all-extras"),
    ],
)
def test_the_other_tools_settings_are_named_with_their_file(project, resolve_with, name, text, setting):
    pyproject = f'{PROJECT}dependencies = ["base", "other"]\n'
    if "poetry" in name:
        pyproject += "[tool.poetry]\npackage-mode = false"
    write_settings(project, pyproject, name, text)

    findings = unapplied_settings(resolve_with(None, "base", old="pyproject.toml"), ["base"])

    expected = [(setting, [name])] if setting else []
    assert [(finding.name, finding.used_at) for finding in findings] == expected


@pytest.mark.parametrize(
    ("tool", "file", "text"),
    [
        ("poetry", "poetry.toml", '[solver]\nmin-release-age = 36500\nmin-release-age-exclude = ["other"]'),
        ("pdm", "pyproject.toml", '[tool.pdm.resolution]\nexclude-newer = "2021-07-01"\nexcludes = ["base"]'),
    ],
)
def test_a_side_holds_what_the_tool_locks_under_its_settings(
    project, index, resolve_with, private, tools, tool, file, text
):
    index.wheel("frame", "0.5", "1900-01-01")
    source_name = "pypi" if tool == "pdm" else "mirror"
    pyproject = f'{PROJECT}dependencies = ["frame", "other"]\n[tool.{tool}]\n'
    pyproject += f'source = [{{name = "{source_name}", url = "{index.url}"}}]\n'
    write_settings(project, pyproject, file, text)
    assert run_pasted(project, f"uv venv -q && {tool} lock", path=[tools]).returncode == 0
    locked = tomllib.loads((project.root / f"{tool}.lock").read_text())["package"]

    pair = resolve_with(old="pyproject.toml", new="pyproject.toml")

    assert pair.new.versions == {package["name"]: package["version"] for package in locked}
    assert pair.new.versions["frame"] != "2"


@pytest.mark.slow
def test_an_unapplied_setting_rules_out_allowed_until_it_is_accepted(project, index):
    index.wheel("other", "1")
    for version, code in [("1", ""), ("2", ""), ("3", "raise ImportError")]:
        index.wheel("lib", version, code=code)
    project.write("app.py", "import lib")
    project.write("requirements.txt", "lib==1\nother")
    project.write("uv.toml", 'resolution = "lowest"')
    gate = ["gate", "--python", PYTHON, "--upgrade"]

    run = project.repro(*gate, "lib==2")

    assert run.code == 3
    assert "the setting resolution in uv.toml is not applied" in run.gate["sentence"]
    assert project.repro(*gate, "lib==3").code == 1
    assert project.repro(*gate, "lib==2", "--accept", "resolution").code == 0
    refused = project.repro("upgrade", "--python", PYTHON, "--write")
    assert refused.code == 3
    assert "resolution in uv.toml" in refused.output
    assert (project.root / "requirements.txt").read_text() == "lib==1\nother"
    accepted = project.repro("upgrade", "--python", PYTHON, "--accept", "resolution")
    assert [move["after"] for move in accepted.upgrade["moves"]] == ["2"]


@pytest.mark.slow
def test_an_upgrade_stops_at_pips_constraint_and_leaves_its_file(project, index):
    for version in "123":
        index.wheel("lib", version)
    project.write("app.py", "import lib")
    project.write("requirements.txt", "lib==1")
    bounds = project.write("../bounds.txt", "lib<3")

    run = project.repro("upgrade", "--python", PYTHON, "--write", PIP_CONSTRAINT=bounds)

    assert (project.root / "requirements.txt").read_text() == "lib==2"
    assert bounds.read_text() == "lib<3"
    assert run.upgrade["held"][0]["requirement"] == "the variable PIP_CONSTRAINT asks for lib<3"
