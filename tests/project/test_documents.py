"""Files as people type them: the right value, or the file, line and cause."""

import signal
import tomllib
from pathlib import Path

import pytest

from harness.core.conditions import Clause
from harness.core.errors import UsageError
from harness.core.model import Constraint, Need, Python, Runner, Signature, Variant
from harness.project.loading import load_project
from harness.project.stacks import expand
from harness.project.toml_document import parse_toml
from tests.support.projects import case_text

FULL_HEADER = """\
#!/usr/bin/env python
# /// script
# requires-python = "==3.10.*"
# dependencies = [
#     "TensorFlow_CPU==2.16.1",
#     "ray[tune,train]>=2",
# ]
#
# [tool.uv]
# exclude-newer = 2024-09-03
#
# [tool.ruff]
# line-length = 80
#
# [tool.repro]
# title = "Ça casse"
# source = "https://example.org/1"
# signature = ['one \\(', { signal = "segv" }, { timeout = true }]
# applies = { tensorflow-gpu = "*", python = "<3.12" }
# affected = [{ keras = "3.5.0" }, { runner = "gpu" }]
# timeout = 1.5
# memory = "1.5 GB"
# cpus = 2
# runners = ["cpu"]
# uses = ["fit"]
# simulated = "A nightly."
# constraints = [{ when = { tensorflow = "<2.9" }, require = ["protobuf<3.21"] }]
#
# [tool.repro.workarounds.legacy]
# summary = "Go back."
# dependencies = ["tf-keras"]
# env = { LEGACY = "1" }
# args = ["--old"]
# applies = { python = "<3.12" }
# ///
pass
"""
MATRIX = """\
stacks:
  old:
    python: 3.10
    as_of: 2024-07-01
    packages:
      tensorflow: 2.20
      ray: [2.30.0, 2.31.0]
"""


def load(project):
    return load_project(project.root / "matrix.yaml", here=project.root)


def stacks_of(project, text):
    project.matrix(text)
    return [stack for group in load(project).groups for stack in expand(group, {})]


def refusal(project):
    """Return the message with which loading the project fails, with its path made relative."""
    with pytest.raises(UsageError) as raised:
        load(project)
    return str(raised.value).removeprefix(f"{project.root}/")


def test_every_key_of_a_header_is_read(project):
    project.write("repros/full.py", FULL_HEADER)

    (case,) = load(project).cases

    assert (case.name, case.title, case.source) == ("full", "Ça casse", "https://example.org/1")
    assert case.reported.python == Python("3.10")
    assert case.reported.as_of == "2024-09-03T23:59:59Z"
    assert case.reported.packages == (Need("tensorflow", "==2.16.1"), Need("ray", ">=2", ("train", "tune")))
    assert case.signature == Signature((r"one \(",), (signal.SIGSEGV,), timeout=True)
    assert case.applies == (Clause("tensorflow", ""), Clause("python", "<3.12"))
    assert case.affected == ((Clause("keras", "==3.5.0"),), (Clause("runner", "gpu"),))
    assert (case.timeout, case.memory, case.cpus, case.runners) == (1.5, 3 * 2**29, 2, ("cpu",))
    assert (case.uses, case.simulated) == (("fit",), "A nightly.")
    assert case.constraints == (Constraint((Clause("tensorflow", "<2.9"),), (Need("protobuf", "<3.21"),)),)
    legacy = Variant("legacy", "Go back.", (Need("tf-keras"),), {"LEGACY": "1"}, ("--old",), case.applies[1:])
    assert case.variants == (Variant("bug"), legacy)


@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_file_as_editors_save_it_reads_like_a_clean_one(project, encoding, newline):
    case_file = project.write("repros/full.py", FULL_HEADER)
    matrix_file = project.matrix(MATRIX)
    clean = load(project)

    case_file.write_text(FULL_HEADER, encoding=encoding, newline=newline)
    matrix_file.write_text(MATRIX, encoding=encoding, newline=newline)

    assert load(project) == clean


@pytest.mark.parametrize(
    ("right", "wrong", "line", "cause"),
    [
        ("# title", "# titel", 16, "unknown key 'titel'. Did you mean 'title'?"),
        ("# summary", "# sumary", 30, "Did you mean 'summary'?"),
        ("# dependencies = [\n", "# dependancies = [\n", 4, "Did you mean 'dependencies'?"),
        ("# exclude-newer", "# exclude_newer", 10, "Did you mean 'exclude-newer'?"),
        ("[tool.repro]", "[tool.repro.workaround]", 15, "Did you mean 'workarounds'?"),
        ('# title = "Ça casse"', "#", 15, "the key 'title' is required"),
        ('"ray[tune,train]>=2"', '"ray=2"', 6, "'ray=2' is not a requirement"),
        ('"ray[tune,train]>=2"', '"ray @ https://example.org/r.whl"', 6, "given by URL"),
        ("'one \\('", "'one ('", 18, "not a regular expression"),
        ("'one \\('", '"one \\("', 18, "single quotes"),
        ("'one \\('", "'.*'", 18, "matches any text"),
        ('"segv"', '"SIGSEG"', 18, "Did you mean 'SIGSEGV'?"),
        ("{ timeout = true }", "{}", 18, "exactly one of"),
        ('keras = "3.5.0"', "keras = 3.10", 20, "put the version in quotes"),
        ('keras = "3.5.0"', 'keras = "newest"', 20, "'newest' is not a version"),
        ('runner = "gpu"', 'runner = "gpus"', 20, "Did you mean 'gpu'?"),
        ("timeout = 1.5", "timeout =\N{NO-BREAK SPACE}1.5", 21, "no-break space"),
        ("timeout = 1.5", "timeout = 0", 21, "greater than 0"),
        ('"1.5 GB"', "1500", 22, "Give it a unit"),
        ("# cpus = 2", "# timeout = 2", 23, "given twice"),
        ("==3.10.*", "==2.7.*", 3, "no Python from 3.7 on"),
        ("2024-09-03", '"03/09/2024"', 10, "year-month-day"),
        ("workarounds.legacy]", "workarounds.bug]", 29, "the script itself"),
        ("workarounds.legacy]", 'workarounds."../up"]', 29, "not a usable name"),
        ("LEGACY =", '"A=B" =', 32, "not the name of a variable"),
        ("#\n# [tool.ruff]", "\n# [tool.ruff]", 11, "the header breaks off here"),
        ("# /// script", "# script", 1, "has no '# /// script' header"),
    ],
)
def test_a_bad_header_is_refused_at_its_line(project, right, wrong, line, cause):
    project.write("repros/full.py", FULL_HEADER.replace(right, wrong))

    message = refusal(project)

    assert message.startswith(f"repros/full.py:{line}: ")
    assert cause in message


def test_versions_are_read_as_typed_and_lists_name_their_stacks(project):
    first, second = stacks_of(project, MATRIX)

    assert (first.name, second.name) == ("old-ray2.30.0", "old-ray2.31.0")
    assert first.python == Python("3.10")
    assert first.as_of == "2024-07-01T23:59:59Z"
    assert first.packages == (Need("tensorflow", "==2.20"), Need("ray", "==2.30.0"))
    assert load(project).runners == (Runner("cpu"),)


@pytest.mark.parametrize(
    ("clean", "typed"),
    [
        ("2.20", '"2.20"'),
        ("2.20", "==2.20"),
        ("2.20", "v2.20"),
        ("3.10", "'3.10.*'"),
        ("tensorflow", "TensorFlow-CPU"),
        ("2024-07-01", "2024/7/1"),
        ("2024-07-01", "20240701"),
        ("2024-07-01", "1 Jul 2024"),
        ("2024-07-01", "July 1, 2024"),
        ("python: ", "python:\N{NO-BREAK SPACE}"),
        ("2024-07-01", "2024-07-02T01:59:59+02:00"),
        ("    python: 3.10", "    <<: &base {python: 3.10, as_of: 2020-01-01}"),
        ("    packages:", "    exclude:\n    packages:"),
        ("[2.30.0, 2.31.0]", "[2.30.0, 2.31.0, 2.30.0]  # twice"),
    ],
)
def test_other_spellings_give_the_same_stacks(project, clean, typed):
    assert stacks_of(project, MATRIX.replace(clean, typed)) == stacks_of(project, MATRIX)


@pytest.mark.parametrize(
    ("right", "wrong", "line", "cause"),
    [
        ("stacks:", "stack:", 1, "Did you mean 'stacks'?"),
        ("as_of", "asof", 4, "Did you mean 'as_of'?"),
        ("    python: 3.10\n", "", 2, "the key 'python' is required"),
        ("3.10", "3.1", 3, "no Python from 3.7 on"),
        ("2024-07-01", "01/07/2024", 4, "year-month-day"),
        ("2024-07-01", "2024-02-30", 4, "is not a date"),
        ("2.20", "", 6, "expected a version"),
        ("2.20", ">=2.20", 6, "Quote a value"),
        ("2.20", "!=2.20", 6, "Put the value in quotes"),
        ("2.20", "{range: '>=2', eech: minor}", 6, "Did you mean 'each'?"),
        ("2.20", "{range: '>=2', each: major}", 6, "'minor' or 'release'"),
        ("[2.30.0, 2.31.0]", "[]", 7, "the list is empty"),
        ("[2.30.0, 2.31.0]", "\n        - 2.30.0\n        - newest", 9, "'newest' is not a version"),
        ("ray:", "tensorflow:", 7, "also on line 6"),
        ("ray:", "tensorflow-cpu:", 7, "tensorflow is named twice"),
        ("ray:", "--index-url=x:", 7, "not a package's name"),
        ("2.31.0]", "2.31.0]\n    exclude: [{rey: 2.30.0}]", 8, "Did you mean 'ray'?"),
        ("      ray", "\tray", 7, "Indent with spaces"),
        ("old:", "reported:", 2, "built-in stack"),
        ("old:", "../old:", 2, "not a usable name"),
        ("stacks:", "stacks: &loop\n  <<: *loop", 1, "passes the limit"),
        (MATRIX, "# nothing\n", 1, "'stacks' is required"),
    ],
)
def test_a_bad_matrix_is_refused_at_its_line(project, right, wrong, line, cause):
    project.matrix(MATRIX.replace(right, wrong))

    message = refusal(project)

    assert message.startswith(f"matrix.yaml:{line}: ")
    assert cause in message


def test_a_recipe_cannot_write_outside_its_folder(project):
    project.write("packages.toml", '[[recipes.lib]]\n[[recipes.lib]]\nfiles = { "../up" = "" }')

    assert refusal(project).startswith("packages.toml:3: ")


def test_helpers_that_start_with_an_underscore_are_not_cases(project):
    project.write("repros/_helper.py", "pass")
    project.write("repros/one.py", case_text())

    assert [case.name for case in load(project).cases] == ["one"]


def test_toml_lines_are_not_misled_by_strings_and_comments():
    text = 'a = """\nb = [\n"""  # c = {\n[[t]]\nb = "]"\n[[t]]\n"x.y" = [\n  1, # d = 2\n  { b = 2 },\n]\n'
    document = parse_toml(text, Path("file"), first_line=11)

    assert document.data == tomllib.loads(text)
    keys = [("a",), ("t", 0, "b"), ("t", 1), ("t", 1, "x.y", 0), ("t", 1, "x.y", 1, "b")]
    assert [document.line(key) for key in keys] == [11, 15, 16, 18, 19]
    assert ("b",) not in document.lines
