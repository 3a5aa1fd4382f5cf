"""Learning a project's dynamic requirements: by a confined build, or without running anything."""

import pytest

from harness.core.errors import SetupError, UsageError
from harness.core.message_paths import shorten_paths_from
from harness.depfiles.listing import InstallChoice
from harness.depfiles.project_builds import BuildPolicy
from harness.depfiles.reading import read_side
from harness.project.package_facts import read_facts
from harness.system.secrecy import Secret
from tests.support.projects import ROOT

FACTS = read_facts(ROOT)
UNBUILT = BuildPolicy(are_allowed=False)
SETUP_PY = "import os, setuptools\n{}\nsetuptools.setup(name='shop', py_modules=[], {})\n"
PROJECTS_THAT_STATE_THEM = {
    "setup.py": {
        "setup.py": SETUP_PY.format(
            "NEEDS = ['a==1', 'b; python_version < \"3.9\"']",
            "install_requires=NEEDS, python_requires='>=3.8', "
            "extras_require={'x': ['c>2'], 'y': 'd', ':python_version > \"3.9\"': ['e']}",
        )
    },
    "setup.cfg": {
        "setup.py": SETUP_PY.format("", ""),
        "setup.cfg": "[options]\npython_requires = >=3.8\ninstall_requires =\n  a==1  # why\n"
        "  b; python_version < '3.9'\n[options.extras_require]\nx = c>2; e\n",
    },
    "files": {
        "pyproject.toml": '[project]\nname = "shop"\nversion = "1"\ndynamic = ["dependencies"]\n'
        'optional-dependencies = {x = ["c>2"]}\n'
        '[tool.setuptools.dynamic]\ndependencies = {file = ["base.in"]}\n',
        "base.in": "# pins\na==1\n",
    },
}


@pytest.fixture
def read_entries(project):
    """Return a function that gives the name, specifier and Pythons of each entry of a side."""
    shorten_paths_from(project.root)
    project.write("requirements.txt", "-e .[x]")

    def read_entries(builds, side="requirements.txt"):
        entries = read_side(side, project.root, InstallChoice(), FACTS, builds).listing.entries
        return sorted((entry.name, entry.specifier, sorted(entry.pythons)) for entry in entries)

    return read_entries


@pytest.mark.slow
@pytest.mark.parametrize("files", PROJECTS_THAT_STATE_THEM.values(), ids=PROJECTS_THAT_STATE_THEM)
def test_stated_requirements_are_read_as_the_build_gives_them(project, read_entries, files):
    for name, text in files.items():
        project.write(name, text)

    stated = read_entries(UNBUILT)

    assert stated == read_entries(BuildPolicy())
    assert {"a", "c"} <= {name for name, *_ in stated}


@pytest.mark.parametrize(
    ("preamble", "keywords"),
    [
        ("", "install_requires=open('base.in').readlines()"),
        ("needs = ['a']\nneeds.append('b')", "install_requires=needs"),
        ("more = {'install_requires': ['a']}", "**more"),
    ],
)
def test_computed_requirements_are_refused_without_a_build(project, read_entries, preamble, keywords):
    project.write("setup.py", SETUP_PY.format(preamble, keywords))

    with pytest.raises(UsageError, match="Leave out --no-run, or name a file"):
        read_entries(UNBUILT)


def test_a_build_gets_only_the_variables_that_are_passed(project, read_entries, monkeypatch):
    monkeypatch.setenv("PRIVATE", "a")
    names = "[os.environ.get(name, 'absent') for name in ('PRIVATE', 'PASSED')]"
    project.write("setup.py", SETUP_PY.format("", f"install_requires={names}"))

    assert [name for name, *_ in read_entries(BuildPolicy(variables={"PASSED": "b"}), "setup.py")] == [
        "absent",
        "b",
    ]


def test_a_failed_build_changes_no_file_and_shows_no_secret(project, read_entries, monkeypatch, isolation):
    monkeypatch.setenv("UV_INDEX_OWN_PASSWORD", "madeup-index")
    data = project.write("data.txt", "mine")
    settings = project.write(".env", "API_KEY=madeup-file")
    before = data.read_bytes()
    program = f"""
try: open({str(data)!r}, 'w')
except OSError: pass
secrets = [os.environ['KEY'], os.environ['UV_INDEX_OWN_PASSWORD'], open({str(settings)!r}).read().strip()]
raise SystemExit('refused ' + ' '.join(secrets))"""
    project.write("setup.py", SETUP_PY.format(program, ""))

    with pytest.raises(SetupError) as failure:
        read_entries(
            BuildPolicy(variables={"KEY": "madeup-passed"}, secrets=[Secret("madeup-passed")]), "setup.py"
        )

    assert "for its requirements: refused **** **** API_KEY=****. If the build" in str(failure.value)
    assert "madeup" not in failure.value.transcript
    assert data.read_bytes() == before
