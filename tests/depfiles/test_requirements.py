"""requirements.txt, as people and tools write it."""

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from harness.core.errors import UsageError
from harness.project.package_facts import read_facts
from tests.support.projects import ROOT

FACTS = read_facts(ROOT)


REQUIREMENTS = """\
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
    ("encoding", "line_end"),
    [("utf-8", "\n"), ("utf-8-sig", "\r\n"), ("utf-16", "\r\n"), ("utf-16-le", "\r\n"), ("cp1252", "\r")],
)
def test_requirements_as_people_and_tools_save_them(project, read, encoding, line_end):
    project.write("sub/base.txt", "-r ../requirements.txt\npandas\n")
    project.write("bounds.txt", "pandas<2.2\nunused==1\n")
    (project.root / "requirements.txt").write_bytes(REQUIREMENTS.replace("\n", line_end).encode(encoding))

    reading = read("requirements.txt")

    assert reading.lines == [
        "jinja2==2.11.3",
        "markupsafe==2.0.1",
        "numpy==1.26.4",
        "pandas<2.2",
        "ray[train,tune]>=2.7",
        "scikit-learn==1.5.0",
    ]
    assert reading.required.notes == ("Left out, as its marker excludes this system or Python: old-only",)
    assert reading.listing.default_index == "https://example.org/simple"
    assert reading.listing.hashed is True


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

    reading = read("freeze.txt")

    assert reading.lines == ["certifi==2024.2.2", "six", "tensorflow==2.15.0"]
    assert {note.rpartition(": ")[2] for note in reading.required.notes} == {
        "tensorflow-intel",
        "tensorflow-metal",
        "pywin32",
        "six",
        "certifi",
    }


@pytest.mark.parametrize(
    ("requirement", "installed"),
    [
        ("tensorflow", "tensorflow"),
        ("tensorflow[and-cuda]", "tensorflow"),
        ("tensorflow-macos", None),
        ("tensorflow_cpu", None),
    ],
)
def test_a_file_keeps_its_own_tensorflow_where_this_system_has_it(project, read, requirement, installed):
    project.write("r.txt", f"{requirement}==2.15.1")
    present = {"tensorflow": "2.15.1"}

    flavour = read("r.txt").required.facts.family("tensorflow").flavour(present, gpu=False)

    usual_flavour = FACTS.family("tensorflow").flavour(present, gpu=False)
    assert flavour.name == (installed or usual_flavour.name)
    assert flavour.extras == ()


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

    reading = read("r.txt")

    assert reading.lines == ["a>1", "b", "d-lib", "e[fast]", "g"]
    assert reading.required.urls == (
        "d-lib @ git+https://example.org/d.git@abc#egg=D_Lib",
        "e @ https://example.org/e.zip",
        "git+https://example.org/team/f.git@v1",
        "g @ https://example.org/g-1.0-py3-none-any.whl",
    )
    assert reading.listing.projects == [project.root]


def test_several_options_on_a_line_and_a_subdirectory_are_kept(project, read):
    project.write("sub dir/base.txt", "a @ https://example.org/a.zip#subdirectory=py")
    options = "-i https://example.org/1 --extra-index https://example.org/2 --trusted-host=example.org --pre"
    project.write("r.txt", f"{options}\n-r sub dir/base.txt\nb==1 --hash sha256:00 --hash=sha256:11")

    reading = read("r.txt")

    listing = reading.listing
    assert listing.default_index == "https://example.org/1"
    assert listing.indexes == ["https://example.org/2"]
    assert listing.insecure_hosts == ["example.org"]
    assert listing.uv_settings["prerelease"] == "allow"
    assert reading.required.urls == ("a @ https://example.org/a.zip#subdirectory=py",)
    assert listing.entries[-1].hashes == ("sha256:00", "sha256:11")


def test_a_word_after_an_option_is_ignored_as_by_pip_and_named(project, read):
    project.write("r.txt", "six\n--pre torch")

    reading = read("r.txt")

    assert reading.lines == ["six"]
    assert reading.required.notes[0].endswith("follows an option: torch")


SYNTAX_PIECES = [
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
@given(st.lists(st.sampled_from(SYNTAX_PIECES), max_size=10))
def test_any_text_is_read_or_refused(project, read, pieces):
    project.write("r.txt", "".join(pieces))

    try:
        reading = read("r.txt")
    except UsageError as refusal:
        assert "r.txt" in str(refusal)  # noqa: PT017
    else:
        assert all(need.name for need in reading.required.needs)
