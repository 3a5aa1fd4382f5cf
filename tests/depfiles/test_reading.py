"""Each kind of dependency file, read into what it asks for on one Python."""

import json
import re
import subprocess
import sys
import textwrap

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from uv import find_uv_bin

from harness.core.errors import UsageError
from harness.core.model import Runner
from harness.depfiles.listing import Choice
from harness.depfiles.reading import read_side
from harness.project.package_facts import read_facts
from harness.sides.requirements import requirements_of
from tests.support.projects import PYTHON, ROOT, commit

FACTS = read_facts(ROOT)


@pytest.fixture
def read(project, monkeypatch):
    monkeypatch.chdir(project.root)

    def read(side, python="3.11", **choice):
        declared = read_side(side, Choice(**choice), FACTS)
        return declared, requirements_of(declared.listing, python, (), FACTS, Runner("cpu"))

    return read


def asked(wanted):
    specifiers = {**wanted.bounds, **{name: f"=={pin}" for name, pin in wanted.pins.items()}}
    return sorted(f"{need}{specifiers.get(need.name, '')}" for need in wanted.needs)


TYPED = """\
# caf\xe9
--index-url=https://example.org/simple
-r sub/base.txt
-c bounds.txt
Jinja2 == 2.11.3  # a comment
Ray[Tune, train]>=2.7.*
MarkupSafe==2.0.1 \\
    --hash=sha256:00 \\
    --hash=sha256:11
old-only==1 ; python_version < "3.8"
numpy==1.21.6; python_version < "3.10"
numpy==1.26.4; python_version >= "3.10"
scikit_learn=1.5.0
"""


@pytest.mark.parametrize(
    ("encoding", "end"),
    [("utf-8", "\n"), ("utf-8-sig", "\r\n"), ("utf-16", "\r\n"), ("utf-16-le", "\r\n"), ("cp1252", "\r")],
)
def test_requirements_as_people_and_tools_save_them(project, read, encoding, end):
    project.write("sub/base.txt", "-r ../requirements.txt\npandas\n")
    project.write("bounds.txt", "pandas<2.2\nunused==1\n")
    (project.root / "requirements.txt").write_bytes(TYPED.replace("\n", end).encode(encoding))

    declared, wanted = read("requirements.txt")

    assert asked(wanted) == [
        "jinja2==2.11.3",
        "markupsafe==2.0.1",
        "numpy==1.26.4",
        "pandas<2.2",
        "ray[train,tune]>=2.7",
        "scikit-learn==1.5.0",
    ]
    assert wanted.notes == ("Left out, as its marker excludes this system or Python: old-only",)
    assert (declared.listing.default_index, declared.listing.hashed) == ("https://example.org/simple", True)


def test_a_freeze_from_another_system_says_what_was_assumed(project, read):
    project.write(
        "freeze.txt",
        """
        tensorflow-intel==2.15.0
        tensorflow-metal==1.1.0
        pywin32==306
        six @ file:///croot/six_1644875935023/work
        certifi @ file:///C:/b/abs_1/work/certifi-2024.2.2-py3-none-any.whl
        """,
    )

    _, wanted = read("freeze.txt")

    assert asked(wanted) == ["certifi==2024.2.2", "six", "tensorflow==2.15.0"]
    assert {note.rpartition(": ")[2] for note in wanted.notes} == {
        "tensorflow-intel",
        "tensorflow-metal",
        "pywin32",
        "six",
        "certifi",
    }


@pytest.mark.parametrize(
    ("named", "installed"),
    [
        ("tensorflow", "tensorflow"),
        ("tensorflow[and-cuda]", "tensorflow"),
        ("tensorflow-macos", None),
        ("tensorflow_cpu", None),
    ],
)
def test_a_file_keeps_its_own_tensorflow_where_this_system_has_it(project, read, named, installed):
    project.write("r.txt", f"{named}==2.15.1")
    present = {"tensorflow": "2.15.1"}

    flavour = read("r.txt")[1].facts.family("tensorflow").flavour(False, present)

    assert (flavour.name, flavour.extras) == (
        installed or FACTS.family("tensorflow").flavour(False, present).name,
        (),
    )


def test_editable_and_url_entries(project, read):
    project.write(
        "pyproject.toml",
        '[project]\nname = "own"\ndependencies = ["a>1"]\n'
        '[project.optional-dependencies]\nx = ["b"]\ny = ["c"]',
    )
    project.write(
        "r.txt",
        """
        -e .[x]
        -e git+https://example.org/d.git@abc#egg=D_Lib
        e[fast] @ https://example.org/e.zip ; python_version > "3"
        git+https://example.org/team/f.git@v1
        https://example.org/g-1.0-py3-none-any.whl
        """,
    )

    declared, wanted = read("r.txt")

    assert asked(wanted) == ["a>1", "b", "d-lib", "e[fast]", "g"]
    assert wanted.urls == (
        "d-lib @ git+https://example.org/d.git@abc#egg=D_Lib",
        "e @ https://example.org/e.zip",
        "git+https://example.org/team/f.git@v1",
        "g @ https://example.org/g-1.0-py3-none-any.whl",
    )
    assert declared.listing.projects == [project.root]


def test_a_setup_py_is_asked_in_a_copy(project, read):
    project.write(
        "own/setup.py",
        "from setuptools import setup\n"
        'setup(name="own", install_requires=["a==1"], extras_require={"x": ["b"]})',
    )
    project.write("r.txt", "-e ./own")

    assert asked(read("r.txt")[1]) == ["a==1"]
    assert [path.name for path in (project.root / "own").iterdir()] == ["setup.py"]


def test_a_pyproject_with_extras_and_groups(project, read):
    project.write(
        "pyproject.toml",
        """
        [project]
        name = "own"
        requires-python = ">=3.10"
        dependencies = ["a~=1.2", "win; sys_platform == 'win32'"]
        optional-dependencies = {x = ["b"], all = ["own[x]"], y = ["never"]}
        [dependency-groups]
        dev = ["c"]
        docs = ["d", {include-group = "lint"}]
        lint = ["e"]
        """,
    )

    assert asked(read("pyproject.toml")[1]) == ["a~=1.2", "c"]
    assert asked(read("pyproject.toml", extras=("all",), groups=("docs",))[1]) == [
        "a~=1.2",
        "b",
        "c",
        "d",
        "e",
    ]
    with pytest.raises(UsageError, match=r"has no group 'doc'\. Did you mean 'docs'"):
        read("pyproject.toml", groups=("doc",))


POETRY = """
[tool.poetry.dependencies]
python = "^3.9"
app-lib = {version = "^1.2", extras = ["fast"]}
numpy = [{version = "~1.21", python = "<3.10"}, {version = "1.26.4", python = ">=3.10"}]
plots = {version = "*", optional = true}
[tool.poetry.extras]
plot = ["plots"]
[tool.poetry.group.docs]
optional = true
dependencies = {sphinx = "*"}
"""
POETRY_LOCK = (
    """
[[package]]
name = "App_Lib"
version = "1.4"
extras = {fast = ["speed (>=1)"], other = ["slow"]}
[package.dependencies]
colorama = {version = "*", markers = "sys_platform == 'win32'"}
speed = {version = ">=1", optional = true}
slow = {version = "*", optional = true}
"""
    + "".join(
        f'[[package]]\nname = "{name}"\nversion = "{version}"\n'
        for name, version in [
            ("colorama", "1"),
            ("speed", "2"),
            ("slow", "1"),
            ("numpy", "1.21.6"),
            ("numpy", "1.26.4"),
            ("plots", "3"),
            ("sphinx", "4"),
        ]
    )
    + '[metadata]\nlock-version = "2.0"\npython-versions = "^3.9"\ncontent-hash = "0"\n'
)


def test_poetry_with_and_without_its_lock(project, read):
    project.write("pyproject.toml", POETRY)
    project.write("poetry.lock", POETRY_LOCK)

    assert asked(read("pyproject.toml")[1]) == ["app-lib[fast]>=1.2,<2.0", "numpy==1.26.4"]
    assert asked(read("poetry.lock")[1]) == ["app-lib[fast]==1.4", "numpy==1.26.4", "speed==2"]
    assert asked(read("poetry.lock", "3.9", extras=("plot",), groups=("docs",))[1]) == [
        "app-lib[fast]==1.4",
        "numpy==1.21.6",
        "plots==3",
        "speed==2",
        "sphinx==4",
    ]


def test_a_pipfile_lock(project, read):
    default = {
        "A_b": {"version": "==1.0", "extras": ["x"]},
        "win": {"version": "==1", "markers": "os_name == 'nt'"},
    }
    lock = {
        "_meta": {"requires": {"python_version": "3.10"}},
        "default": default,
        "develop": {"c": {"version": "==2"}},
    }
    project.write("Pipfile.lock", json.dumps(lock))

    declared, wanted = read("Pipfile.lock")

    assert (asked(wanted), declared.listing.python) == (["a-b[x]==1.0"], "==3.10")
    assert asked(read("Pipfile.lock", groups=("dev",))[1]) == ["a-b[x]==1.0", "c==2"]


def test_a_conda_environment_and_a_conda_export(project, read):
    project.write(
        "environment.yml",
        """
        channels: [conda-forge]
        dependencies:
          - python=3.10.4=h12debd9_0
          - _libgcc_mutex=0.1=main
          - sqlite=3.41
          - harfbuzz=4.3.0=hd55b92a_0
          - conda-forge::numpy=1.23
          - scipy >=1.8, <1.11
          - matplotlib-base=3.7.1=py310h1128e8f_1
          - tensorflow-gpu=2.10.0=h30adc30_0
          - librosa==0.10.0
          - six=1.15.0
          - pip:
              - six==1.16.0
        """,
    )
    project.write(
        "export.txt",
        "# platform: linux-64\npython=3.9.1=h1_0\nzlib=1.2.13=h5eee18b_0\nabsl-py=1.4.0=pypi_0\n",
    )

    declared, wanted = read("environment.yml")

    assert declared.listing.python == "==3.10"
    assert asked(wanted) == [
        "librosa==0.10.0",
        "matplotlib==3.7.1",
        "numpy==1.23.*",
        "scipy<1.11,>=1.8",
        "six==1.16.0",
        "tensorflow==2.10.0",
    ]
    assert [note.rpartition(": ")[2] for note in wanted.notes if "Left out" in note] == [
        "_libgcc_mutex",
        "sqlite",
        "harfbuzz",
    ]
    assert asked(read("export.txt")[1]) == ["absl-py==1.4.0"]


@pytest.mark.parametrize(
    "choice",
    [{}, {"extras": ("plot",), "groups": ("docs",)}, {"package": "member"}],
    ids=["root", "extra", "member"],
)
def test_a_workspaces_lock_and_its_exports_give_what_uv_would_install(project, index, read, choice):
    index.wheel("lib", "1.0", requires=["win; sys_platform == 'win32'", "speed; extra == 'fast'"])
    for name, version in [
        ("win", "1"),
        ("speed", "1"),
        ("split", "1"),
        ("split", "2"),
        ("plots", "1"),
        ("tool", "1"),
        ("sphinx", "1"),
    ]:
        index.wheel(name, version)
    header = '[project]\nversion = "1"\nrequires-python = ">=3.9"\n'
    project.write("member/pyproject.toml", header + 'name = "member"\ndependencies = ["lib"]')
    body = """
        name = "root"
        dependencies = ["member", "lib[fast]>=1",
            "split<2; python_version < '3.10'", "split>=2; python_version >= '3.10'"]
        optional-dependencies = {plot = ["plots"]}
        [dependency-groups]
        dev = ["tool"]
        docs = ["sphinx"]
        [tool.uv]
        workspace = {members = ["member"]}
        sources = {member = {workspace = true}}
    """
    project.write("pyproject.toml", header + textwrap.dedent(body))
    options = [
        f"--{key.removesuffix('s')}={one}"
        for key, value in choice.items()
        for one in ([value] if key == "package" else value)
    ]

    def uv(*arguments):
        return subprocess.run(
            [find_uv_bin(), *arguments, f"--python={sys.executable}"],
            env=project.variables,
            check=True,
            capture_output=True,
            text=True,
        )

    uv("export", *options, "-o", "exported.txt")
    uv("export", *options, "-o", "pylock.toml")
    installed = dict(
        re.findall(r"\+ (\S+)==(\S+)", uv("sync", "--dry-run", "--no-install-workspace", *options).stderr)
    )

    assert "lib" in installed
    assert read("uv.lock", PYTHON, **choice)[1].pins == installed
    assert read("exported.txt", PYTHON)[1].pins == installed
    assert read("pylock.toml", PYTHON)[1].pins == installed
    assert read("pyproject.toml", PYTHON, **choice)[1].roots == installed.keys() - {"speed"}


def test_a_side_in_git_has_its_own_includes_python_and_date(project, read):
    project.write("app/r.txt", "-r base.txt")
    project.write("app/base.txt", "a==1")
    project.write(".python-version", "3.9.18\n")
    commit(project.root, "2021-03-04")
    project.write("app/base.txt", "a==2")
    project.write(".python-version", "3.12\n")
    commit(project.root, "2022-01-01")

    declared, wanted = read("git:HEAD~1:app/r.txt")

    assert (asked(wanted), declared.local_python, declared.committed) == (
        ["a==1"],
        "3.9",
        "2021-03-04T12:00:00Z",
    )
    for side, said in [
        ("git:nope:app/r.txt", "no commit 'nope'"),
        ("git:HEAD:r.txt", "is not in commit"),
        ("git:--output=x:r.txt", "no commit"),
    ]:
        with pytest.raises(UsageError, match=said):
            read(side)


def test_an_installed_environment(read):
    declared, wanted = read(f"env:{sys.prefix}")

    assert (declared.listing.python, wanted.pins["pytest"]) == (f"=={PYTHON}", pytest.__version__)


@pytest.mark.parametrize(
    ("name", "text", "said"),
    [
        ("r.txt", "a==1\npip install b\n", "r.txt:2: 'pip install b' is not a requirement"),
        ("r.txt", "a==1\nA==2\n", "r.txt:2: a is pinned to 2 here, and to 1 at r.txt:1"),
        ("r.txt", "-r absent.txt\n", "r.txt:1: there is no file 'absent.txt'"),
        ("r.txt", "\n", "r.txt: is empty"),
        ("r.txt", "- numpy\n", "r.txt:1: '- numpy' is not a requirement"),
        ("r.txt", "# nothing\n", "r.txt: names no Python package"),
        ("other.toml", "[tool.other.dependencies]\na = '1'", "other.toml: names no Python package"),
        ("r.txt", "--user\n", "r.txt:1: --user is not an option"),
        ("r.txt", "<<<<<<< HEAD\n", "r.txt:1: '<<<<<<< HEAD' is not a requirement"),
        ("uv.lock", "version = 1\n[[package]]\nversion = '1'\n", "it lacks 'name'"),
        ("Pipfile.lock", '{"_meta": {', "Pipfile.lock:1: not valid JSON"),
        ("environment.yml", "name: x\n", "has no list of `dependencies`"),
        (
            "pyproject.toml",
            "[project]\ndependencies = [\n'a',\n'b c']",
            "pyproject.toml:4: project.dependencies: 'b c' is not",
        ),
    ],
)
def test_a_bad_file_is_refused_with_its_line(project, read, name, text, said):
    project.write(name, text)

    with pytest.raises(UsageError, match=re.escape(said)):
        read(name)


PIECES = [
    "a",
    "==",
    "=",
    "1.0",
    ".*",
    " ",
    "\n",
    "\\",
    "-r",
    "-e",
    "[",
    "]",
    ";",
    "@",
    "#",
    "git+",
    "https://",
    "file:",
    "/",
    ".whl",
    "python",
    "'",
    "\0",
    ">",
    "--hash",
]


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture], max_examples=150)
@given(st.lists(st.sampled_from(PIECES), max_size=10))
def test_any_text_is_read_or_refused(project, read, pieces):
    project.write("r.txt", "".join(pieces))

    try:
        _, wanted = read("r.txt")
    except UsageError as refusal:
        assert "r.txt" in str(refusal)  # noqa: PT017
    else:
        assert all(need.name for need in wanted.needs)


def test_several_options_on_a_line_and_a_subdirectory_are_kept(project, read):
    project.write("sub dir/base.txt", "a @ https://example.org/a.zip#subdirectory=py")
    options = "-i https://example.org/1 --extra-index https://example.org/2 --trusted-host=example.org --pre"
    project.write("r.txt", f"{options}\n-r sub dir/base.txt\nb==1 --hash sha256:00 --hash=sha256:11")

    declared, wanted = read("r.txt")

    listing = declared.listing
    assert (listing.default_index, listing.indexes) == ("https://example.org/1", ["https://example.org/2"])
    assert (listing.insecure_hosts, listing.uv["prerelease"]) == (["example.org"], "allow")
    assert wanted.urls == ("a @ https://example.org/a.zip#subdirectory=py",)
    assert listing.entries[-1].hashes == ("sha256:00", "sha256:11")


@pytest.mark.parametrize(
    "table",
    [
        '[project]\nname = "x"\ndependencies = ["a"]\n[tool.uv.sources]\na = SOURCE',
        "[tool.poetry.dependencies]\na = SOURCE",
        "[tool.pixi.pypi-dependencies]\na = SOURCE",
    ],
)
def test_an_archives_subdirectory_is_kept_in_each_tools_table(project, read, table):
    project.write(
        "pyproject.toml", table.replace("SOURCE", '{url = "https://example.org/a.zip", subdirectory = "py"}')
    )

    assert read("pyproject.toml")[1].urls == ("a @ https://example.org/a.zip#subdirectory=py",)


def test_condas_builds_brackets_and_own_names(project, read):
    specs = ["tensorflow=2.15.0=cuda*", "jaxlib=*=*cuda*", "numpy[version='>=1.2,<2']", "ray-rllib=2.9.0"]
    project.write("environment.yml", json.dumps({"dependencies": [*specs, "cpuonly", "pytorch-cuda=12.1"]}))

    declared, wanted = read("environment.yml")

    assert asked(wanted) == ["jaxlib", "numpy<2,>=1.2", "ray[rllib]==2.9.0", "tensorflow==2.15.0"]
    assert declared.listing.left_out == {"cpuonly": "*", "pytorch-cuda": "12.1.*"}


@pytest.mark.parametrize(("name", "table"), [("pixi.toml", ""), ("pyproject.toml", "tool.pixi.")])
def test_pixis_tables(project, read, name, table):
    project.write(
        name,
        f"""
        [{table}dependencies]
        python = "3.10.*"
        numpy = {{version = ">=1.2,<2", channel = "conda-forge"}}
        openssl = "*"
        [{table}pypi-dependencies]
        a = "==1"
        b = {{version = "*", extras = ["x"]}}
        [{table}target.linux.pypi-dependencies]
        a = "==2"
        [{table}target.osx.dependencies]
        mac = "*"
        [{table}feature.testing.dependencies]
        pytest = "8.*"
        [{table}environments]
        test = ["testing"]
        """,
    )

    declared, wanted = read(name)

    assert (asked(wanted), declared.listing.python) == (["a==2", "b[x]", "numpy<2,>=1.2"], "==3.10")
    assert "pytest==8.*" in asked(read(name, groups=("test",))[1])


def test_an_old_poetry_lock_with_one_version_for_macos_and_one_for_the_rest(project, read):
    versions = [
        f"{{version = '{one}', markers = 'sys_platform {test} \"darwin\"'}}"
        for one, test in [("2", "=="), ("1", "!=")]
    ]
    project.write("pyproject.toml", f"[tool.poetry.dependencies]\ntop = '*'\nsix = [{', '.join(versions)}]")
    packages = [("top", "1", "dependencies = {six = '>=1'}"), ("six", "1", ""), ("six", "2", "")]
    lock = "".join(
        f"[[package]]\nname = '{name}'\nversion = '{version}'\n{more}\n" for name, version, more in packages
    )
    project.write("poetry.lock", lock + "[metadata]\ncontent-hash = '0'")

    assert asked(read("poetry.lock")[1]) == ["six==1", "top==1"]


def test_a_glob_in_a_conda_build_makes_no_python_package_of_a_native_one(project, read):
    project.write("e.yml", "dependencies: [h5py=*=nompi*, fftw=3.3=mpi_*, blas=1.0=mkl, zstd=1.5=hfc55251_0]")

    declared, wanted = read("e.yml")

    assert asked(wanted) == ["h5py"]
    assert declared.listing.left_out == {"fftw": "==3.3 mpi", "blas": "==1.0 mkl", "zstd": "==1.5"}


def test_a_word_after_an_option_is_ignored_as_by_pip_and_named(project, read):
    project.write("r.txt", "six\n--pre torch")

    _, wanted = read("r.txt")

    assert (asked(wanted), wanted.notes[0].endswith("follows an option: torch")) == (["six"], True)
