"""The breaks that no missing name or parameter shows. The truth of each line comes from running it."""

import json
import os
import subprocess
import sys

import pytest

from tests.support.api_team import ApiTeam, marked, places
from tests.support.projects import PYTHON

START = "import os, kit\nsize = len(os.getcwd())\n"
LINES = """
result = kit.limit(0, 5, True)  # breaks
result = kit.limit(0, 5, size)  # breaks
result = kit.limit(0, 5, False)  # possible
result = kit.limit(0, 5, clamp=True)
result = kit.scale(2, 3)
result = kit.rounds([], 3)
result = kit.total([], 1)  # breaks
result = kit.total([], None)  # possible
result = kit.cookie("localhost", "a", "b")
result = kit.tree(1, {"id": "name"})  # breaks
kit.Arrow(0, dpi=2)  # breaks
kit.Arrow(size, dpi=size)  # breaks
kit.Arrow(0, color="red")
kit.option("--n", help="how many")
kit.axis("log", basex=2)  # breaks
kit.connect(autocommit=True)  # breaks
kit.connect(autocommit=False)
kit.connect(autocommit=size < 0)
kit.Table().sum(level=0)  # breaks
kit.Callback({})  # breaks
kit.Store()  # breaks
kit.retire()  # breaks
kit.start(); kit.pause(1)
with kit.timeout(1): pass  # breaks
with kit.quiet(): pass
for table in kit.Reader(): table.append(1)  # breaks
for table in kit.Reader(): table.head()
[row.append(1) for _, row in kit.Table().rows()]  # breaks
next(kit.Reader()).append(1)  # breaks
_, table = kit.documented(); table.append(1)  # breaks
name, _ = kit.documented(); name.upper()
[record.size for record in kit.records()]
kit.record().size
kit.built().append(1)  # breaks
kit.opaque().append(1)  # breaks
kit.opaque().head()
kit.annotated_later().append(1)  # breaks
kit.misdocumented().head()
kit.decode(b"", spec=1)
"""
RUN_EACH_LINE = """
import json, sys
start, lines = json.load(sys.stdin)
for line in lines:
    names = {}
    try:
        exec(start + line, names)
        print(repr(names.get("result")))
    except Exception:
        print("raises")
"""


@pytest.fixture
def team(tmp_path, monkeypatch):
    team = ApiTeam(tmp_path)
    monkeypatch.chdir(team.folder)
    return team


def test_it_blocks_just_the_lines_that_raise_or_give_something_else(team):
    lines = LINES.strip().split("\n")

    evaluation = team.evaluate(START + "\n".join(lines))

    assert places(evaluation) == marked()
    assert places(evaluation, "unrelated") == marked("possible")
    old, new = (
        subprocess.run(
            [sys.executable, "-c", RUN_EACH_LINE],
            input=json.dumps([START, lines]),
            env=os.environ | {"PYTHONPATH": str(side.libraries)},
            capture_output=True,
            text=True,
            check=True,
        ).stdout.splitlines()
        for side in team.sides
    )
    assert "raises" not in old
    differing = [line for line, before, after in zip(lines, old, new, strict=True) if before != after]
    assert differing == [line for line in lines if line.endswith("# breaks")]


def test_each_kind_says_what_changed(team):
    evaluation = team.evaluate("""
        import kit
        kit.limit(0, 5, True), kit.Callback({}), kit.Arrow(0, dpi=2)
        async def wait():
            async with kit.timeout(1): ...
            with kit.timeout(1): ...
    """)

    assert {finding.name: (finding.reason, finding.replacement) for finding in evaluation.findings} == {
        "kit.limit": (
            "Argument 3 of limit() was `clamp`, and is now `is_open`.",
            "Use `clamp=` to give it by keyword.",
        ),
        "kit.Callback": (
            "DeprecationWarning: `Callback` is deprecated. Use `kit.Arrow` instead.",
            "Use `kit.Arrow` instead.",
        ),
        "kit.Arrow": ("AttributeError: 'Arrow' object has no attribute 'set_dpi'", None),
        "kit.timeout": ("TypeError: 'Timeout' object does not support the context manager protocol", None),
    }
    assert places(evaluation) == ["app.py:2", "app.py:5"]


def test_positions_that_were_written_for_the_new_side_are_no_finding(team):
    evaluation = team.evaluate("""
        import kit
        if hasattr(kit, "Timeout"):
            kit.limit(0, 5, True)
        else:
            kit.limit(0, 5, True)
    """)

    assert not evaluation.findings


def test_a_method_of_a_value_that_cannot_be_made_is_tried_on_an_empty_one(team):
    evaluation = team.evaluate("""
        import kit
        def summed(table: kit.Table, level):
            return table.sum(level=level)  # breaks
    """)

    assert places(evaluation) == marked()


def test_a_trial_starts_no_program(team, tmp_path):
    evaluation = team.evaluate(f"import kit\nkit.launch({str(tmp_path / 'made')!r}, fast=True)  # possible")

    assert places(evaluation, "unrelated") == marked("possible")
    assert not (tmp_path / "made").exists()


def test_without_isolation_nothing_is_tried_and_the_keyword_may_concern_the_team(team):
    evaluation = team.evaluate("import kit\nkit.Arrow(0, dpi=2)  # possible", isolates=False)

    assert places(evaluation, "unrelated") == marked("possible")
    assert [side.processes for side in team.sides] == [1, 1]


def test_calls_that_both_sides_take_alike_are_not_tried(team):
    evaluation = team.evaluate("import kit\nkit.limit(0, 5, clamp=True), kit.built().head()")

    assert not evaluation.findings
    assert [side.processes for side in team.sides] == [1, 1]


def test_a_field_that_became_required_blocks_where_it_is_left_out(team):
    evaluation = team.evaluate("""
        from typing import Any, Optional
        import forms, kit

        class Pet(forms.Model):
            name: str
            nickname: Optional[str]  # possible
            age: int | None = None

        class Cat(Pet):
            nickname: str = "cat"

        class Box(forms.Model):
            content: Any

        class Request(forms.Model):
            token: "str | None"  # possible

        class Plain(kit.Table):
            note: Optional[str]

        def handle(request: Request, data):
            Box(**data)  # possible

        Pet(name="a")  # breaks
        Pet(name="a", nickname=None), Cat(name="b"), Box(content=1), Plain()
        Request.parse_obj({})  # breaks
        Box()  # breaks
    """)

    assert places(evaluation) == marked()
    assert places(evaluation, "unrelated") == marked("possible")
    assert "Field required: `nickname`" in evaluation.findings_in("introduced")[0].reason


@pytest.mark.slow
def test_a_use_that_was_checked_counts_as_compared(project):
    project.write("requirements.txt", "markupsafe==2.1.5")
    project.write("app.py", "from unittest.mock import Mock\n\nMock(side_effect=[5])")

    run = project.repro("gate", "--python", "3.11", "--to-python", "3.13", "--no-run")

    assert (run.code, run.finding_names("unrelated")) == (0, [])


@pytest.mark.slow
def test_a_gate_tries_real_calls_and_names_every_line_of_a_broken_import(project):
    project.write("old.txt", "markupsafe==2.0.1\nclick==7.1.2\npydantic==1.10.9")
    project.write("new.txt", "markupsafe==2.1.5\nclick==8.1.7\npydantic==2.11.7")
    project.write("first.py", "from markupsafe import soft_unicode\n\ntext = soft_unicode")
    project.write("second.py", "from markupsafe import soft_unicode as soft\n\nprint(soft(1))")
    project.write("third.py", "from markupsafe import soft_unicode\nfrom click import get_os_args")
    project.write(
        "app.py",
        "import click, first, pydantic, second\n"
        "class Pet(pydantic.BaseModel):\n"
        "    nickname: str | None\n"
        "Pet()\n"
        "click.IntRange(0, 5, True)\n"
        "click.Option(['--n'], autocompletion=None)\n"
        "click.option('--n', help='how many')\n"
        "pydantic.Field(regex='a+')",
    )

    run = project.repro("gate", "--from", "old.txt", "--to", "new.txt", "--python", PYTHON, "--no-run")

    assert sorted(cause["used_at"] for cause in run.gate["causes"]) == [
        ["app.py:4"],
        ["app.py:5"],
        ["app.py:6"],
        ["app.py:8"],
        ["first.py:1", "third.py:1", "second.py:1", "first.py:3", "second.py:3"],
        ["third.py:2"],
    ]
    assert not [finding for finding in run.gate["unrelated"] if finding["kind"] == "api"]
