"""Whatever is done to a file, it is read or refused with its place, and quickly."""

import time
from dataclasses import replace

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from harness.core.errors import UsageError
from harness.core.selection import Selection
from harness.project.case import read_case
from harness.project.cells import check_size
from harness.project.matrix import read_matrix
from harness.project.package_facts import read_facts
from harness.project.stacks import expand, ranges_of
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
    """Draw the text with up to three short stretches removed or replaced with noise."""
    for _ in range(draw(st.integers(1, 3))):
        start = draw(st.integers(0, len(text)))
        noise = draw(st.sampled_from(["", *NOISE]))
        end = start + draw(st.integers(0, 12))
        text = text[:start] + noise + text[end:]
    return text


def stacks_of(path):
    stacks = []
    for group in read_matrix(path, FACTS).groups:
        releases = dict.fromkeys(ranges_of(group), ("3.5.0",))
        stacks += expand(group, releases)
    return stacks


def case_of(path):
    case, _document = read_case(path, FACTS)
    return case


def refusal_of(read, path, text):
    """Write the text and read it. Return the message that refuses it, or None if it is accepted."""
    path.write_text(text, newline="")
    try:
        read(path)
    except UsageError as refusal:
        return str(refusal)
    return None


@FUZZING
@given(damaged(MATRIX))
def test_a_damaged_matrix_is_read_or_refused(tmp_path, text):
    path = tmp_path / "matrix.yaml"

    refusal = refusal_of(stacks_of, path, text)

    if refusal:
        assert "matrix.yaml:" in refusal
    else:
        assert all("/" not in stack.name for stack in stacks_of(path))


@FUZZING
@given(damaged(HEADER))
def test_a_damaged_header_is_read_or_refused(tmp_path, text):
    path = tmp_path / "case.py"

    refusal = refusal_of(case_of, path, text)

    if refusal:
        assert "case.py:" in refusal
    else:
        assert all("/" not in variant.name for variant in case_of(path).variants)


@FUZZING
@given(damaged("# a lock\njinja2==2.11.3\nmarkupsafe==2.1.0  # pinned\n"))
def test_a_damaged_lock_gives_plain_pins_or_its_line(text):
    try:
        pins_or_line = "".join(f"{name}{version}" for name, version in parse_pins(text).items())
    except ValueError as refusal:
        pins_or_line = str(refusal).partition(" ")[0]

    assert not set(pins_or_line) & set(" \n/;@")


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
    path = tmp_path / "case.py"
    path.write_text(clean)
    clean_case = case_of(path)
    path.write_text(retyped)
    retyped_case = case_of(path)

    assert replace(clean_case, script=b"") == replace(retyped_case, script=b"")
    _bug, workaround = retyped_case.variants
    assert workaround.name == "Mine"
    assert workaround.env == {"Mixed": "1"}

    doubled = clean.replace("# env", "# Summary = ''\n# env").replace("# [tool.repro.w", "#\n# [tool.repro.w")
    assert "case.py:14: 'Summary' is given twice" in refusal_of(case_of, path, doubled)


ALIAS_BOMB = "a0: &a0 [x, x]\n" + "".join(
    f"a{n}: &a{n} [*a{n - 1}, *a{n - 1}, *a{n - 1}, *a{n - 1}]\n" for n in range(1, 15)
)
GROUP_OF_100_000_STACKS = (
    "{python: 3.11, packages: {" + ", ".join(f"p{n}: {list(range(10))}" for n in range(5)) + "}}"
)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("#" * 6 * 2**20, "larger than the limit of 5 MB"),
        ("stacks: " + "[" * 2**20, "limit of 20 levels"),
        ("stacks: [" + "x, " * 2**20 + "]", "200000 values"),
        (ALIAS_BOMB, "200000 values"),
        (
            "stacks:\n" + "".join(f"  s{n}: {GROUP_OF_100_000_STACKS}\n" for n in range(50)),
            "past 1,000,000 cells",
        ),
    ],
    ids=["size", "nesting", "values", "aliases", "cells"],
)
def test_past_a_limit_a_matrix_is_refused_at_once(tmp_path, text, cause):
    def read(path):
        matrix = read_matrix(path, FACTS)
        check_size(matrix.groups, Selection(), [CASE], matrix.runners)

    started = time.process_time()

    assert cause in refusal_of(read, tmp_path / "matrix.yaml", text)
    assert time.process_time() - started < 2
