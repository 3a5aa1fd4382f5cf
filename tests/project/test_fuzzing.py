"""Whatever is done to a file, it is read or refused with its place, and quickly."""

import time

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from harness.core.errors import UsageError
from harness.core.selection import Selection
from harness.project.case import read_case
from harness.project.cells import check_size
from harness.project.matrix import read_matrix
from harness.project.package_facts import read_facts
from harness.project.stacks import expand, ranges
from harness.resolve.pins import parse_pins
from tests.support.projects import ROOT, case_text
from tests.support.values import CASE

FACTS = read_facts(ROOT)
MATRIX = """\
stacks:
  Old:
    python: 3.10
    as_of: 2024-07-01
    packages:
      tensorflow: 2.15.1
      ray: [2.30.0, 2.31.0]
      keras: {range: ">=3.4,<3.8", each: minor}
    exclude:
      - ray: 2.31.0
        python: 3.10
runners:
  cpu: {labels: [ubuntu-latest]}
"""
HEADER = (ROOT / "repros/unknown_batch_size.py").read_text().split('"""')[0]
NOISE = [
    *"\t\n\r\0 #[]{}:,=\"'&*!-<>|./\\",
    "\ufeff",
    "\xe9",
    "1e999",
    "9" * 30,
    "null",
    "true",
    "../x",
    "<<: *a",
    "&a ",
    "[[",
    "==",
]
FUZZING = settings(
    suppress_health_check=[HealthCheck.function_scoped_fixture, HealthCheck.too_slow], max_examples=300
)


@st.composite
def damaged(draw, text):
    for _ in range(draw(st.integers(1, 3))):
        start = draw(st.integers(0, len(text)))
        text = text[:start] + draw(st.sampled_from(["", *NOISE])) + text[start + draw(st.integers(0, 12)) :]
    return text


def stacks_of(path):
    groups = read_matrix(path, FACTS).groups
    return [stack for group in groups for stack in expand(group, dict.fromkeys(ranges(group), ("3.5.0",)))]


def refusal_of(read, path, text):
    path.write_text(text, newline="")
    try:
        read(path)
    except UsageError as refusal:
        return str(refusal)
    return None


@FUZZING
@given(damaged(MATRIX))
def test_a_damaged_matrix_is_read_or_refused(tmp_path, text):
    refusal = refusal_of(stacks_of, tmp_path / "matrix.yaml", text)

    assert (
        "matrix.yaml:" in refusal
        if refusal
        else all("/" not in one.name for one in stacks_of(tmp_path / "matrix.yaml"))
    )


@FUZZING
@given(damaged(HEADER))
def test_a_damaged_header_is_read_or_refused(tmp_path, text):
    path = tmp_path / "case.py"

    refusal = refusal_of(lambda path: read_case(path, FACTS), path, text)

    assert (
        "case.py:" in refusal
        if refusal
        else all("/" not in one.name for one in read_case(path, FACTS)[0].variants)
    )


@FUZZING
@given(damaged("# a lock\njinja2==2.11.3\nmarkupsafe==2.1.0  # pinned\n"))
def test_a_damaged_lock_gives_plain_pins_or_its_line(text):
    try:
        said = "".join(f"{name}{version}" for name, version in parse_pins(text).items())
    except ValueError as refusal:
        said = str(refusal).partition(" ")[0]

    assert not set(said) & set(" \n/;@")


@pytest.mark.parametrize(
    "retyped",
    [
        MATRIX.replace("stacks", "Stacks")
        .replace("python", "PYTHON")
        .replace("each: minor", "Each: Minor")
        .replace("ray", "Ray"),
        MATRIX.replace("\n    ", "\n\t\t").replace("\n  ", "\n\t").replace(": ", ":\t"),
        MATRIX.replace("\n", "\t\n"),
    ],
    ids=["letter case", "tabs", "trailing tabs"],
)
def test_a_retyped_matrix_gives_the_same_stacks(tmp_path, retyped):
    (tmp_path / "clean.yaml").write_text(MATRIX)
    (tmp_path / "retyped.yaml").write_text(retyped)

    assert stacks_of(tmp_path / "retyped.yaml") == stacks_of(tmp_path / "clean.yaml")


def test_a_retyped_header_gives_the_same_case_and_keeps_the_users_own_names(tmp_path):
    tables = '[tool.repro.workarounds.Mine]\nsummary = "S"\nenv = { Mixed = "1" }'
    clean = case_text(timeout=30, applies='{ keras = "==3" }', tables=tables)
    retyped = (
        clean.replace("/// script", "///Script")
        .replace("tool.repro", "Tool.Repro")
        .replace("summary", "Summary")
    )
    retyped = retyped.replace("timeout = 30", 'TIMEOUT\t=\t"30"').replace('keras = "==3"', "Keras = 3")
    cases = []
    for text in (clean, retyped):
        (tmp_path / "case.py").write_text(text)
        cases.append(vars(read_case(tmp_path / "case.py", FACTS)[0]) | {"script": None})

    assert cases[0] == cases[1]
    assert (cases[1]["variants"][1].name, cases[1]["variants"][1].env) == ("Mine", {"Mixed": "1"})
    assert "case.py:14: 'Summary' is given twice" in refusal_of(
        lambda path: read_case(path, FACTS),
        tmp_path / "case.py",
        clean.replace("# env", "# Summary = ''\n# env").replace("# [tool.repro.w", "#\n# [tool.repro.w"),
    )


BOMB = "a0: &a0 [x, x]\n" + "".join(
    f"a{n}: &a{n} [*a{n - 1}, *a{n - 1}, *a{n - 1}, *a{n - 1}]\n" for n in range(1, 15)
)
LISTS = "{python: 3.11, packages: {" + ", ".join(f"p{n}: {list(range(10))}" for n in range(5)) + "}}"


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("#" * 6 * 2**20, "larger than the limit of 5 MB"),
        ("stacks: " + "[" * 2**20, "limit of 20 levels"),
        ("stacks: [" + "x, " * 2**20 + "]", "200000 values"),
        (BOMB, "200000 values"),
        ("stacks:\n" + "".join(f"  s{n}: {LISTS}\n" for n in range(50)), "past 1,000,000 cells"),
    ],
    ids=["size", "nesting", "values", "aliases", "cells"],
)
def test_past_a_limit_a_matrix_is_refused_at_once(tmp_path, text, said):
    def read(path):
        matrix = read_matrix(path, FACTS)
        check_size(matrix.groups, Selection(), [CASE], matrix.runners)

    started = time.process_time()

    assert said in refusal_of(read, tmp_path / "matrix.yaml", text)
    assert time.process_time() - started < 2
