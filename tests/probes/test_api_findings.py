"""What the `api` probe reports of a use, and how it deals with sides that fail or differ."""

import re

import pytest

from tests.support.api_team import LIBRARIES, ApiTeam, marked, places
from tests.support.projects import PYTHON


@pytest.fixture
def team(tmp_path, monkeypatch):
    team = ApiTeam(tmp_path)
    monkeypatch.chdir(team.folder)
    return team


def test_a_finding_has_the_librarys_message_and_its_replacement(team):
    evaluation = team.evaluate("""
        import lib
        lib.Inf, lib.product([1]), lib.write(line_terminator=""), lib.read().append(1)
        lib.encode([], sparse=False), lib.aging(), lib.absorb(1, level=0)
    """)

    reported = {}
    for finding in evaluation.findings:
        reported[finding.name] = (finding.category, finding.reason, finding.replacement)
    assert reported == {
        "lib.Inf": (
            "introduced",
            "AttributeError: module 'lib' has no attribute 'Inf'. Use `lib.inf` instead.",
            "Use `lib.inf` instead.",
        ),
        "lib.product": (
            "introduced",
            "AttributeError: module 'lib' has no attribute 'product'.",
            "Use `prod` instead.",
        ),
        "lib.write": (
            "introduced",
            "TypeError: write() got an unexpected keyword argument 'line_terminator'",
            "Use `lineterminator` instead.",
        ),
        "lib.Frame.append": ("introduced", "AttributeError: 'Frame' object has no attribute 'append'", None),
        "lib.encode": ("introduced", "TypeError: encode() got an unexpected keyword argument 'sparse'", None),
        "lib.aging": ("deprecated", "`aging` is deprecated. Use `prod` instead.", "Use `prod` instead."),
        "lib.absorb": ("unrelated", "It no longer has a parameter 'level'.", None),
    }


def test_what_is_only_possible_blocks_under_strict(team):
    evaluation = team.evaluate("import lib\nlib.absorb(1, level=0)", strict=True)

    assert places(evaluation) == ["app.py:2"]
    (finding,) = evaluation.findings
    assert finding.name == "lib.absorb"
    assert "Check its documentation" in finding.possible


def test_it_counts_what_it_checked_and_what_it_could_not(team):
    evaluation = team.evaluate("""
        import absent, lib
        lib.prod([lib.inf])
        absent.thing, lib.untold().head()
        lib.Inf if lib.__version__ < "2" else input().strip()
    """)

    counts = evaluation.uses.model_dump(exclude={"unchecked"})
    assert counts == {"checked": 4, "not_checked": 3, "guarded": 1, "untyped": 1}
    assert [(use.name, use.why, use.used_at) for use in evaluation.uses.unchecked] == [
        ("absent.thing", "unresolved", ["app.py:3"]),
        ("lib.untold().head", "unresolved", ["app.py:3"]),
        ("lib.Inf", "guarded", ["app.py:4"]),
        (".strip", "untyped", ["app.py:4"]),
    ]


def test_each_sides_log_says_what_was_asked_and_answered(team):
    (finding,) = team.evaluate("import lib\nlib.encode([], sparse=False)").findings

    old, new = team.sides
    asked = "app.py:2  lib.encode([], sparse=False)\n  asked:    Does the call lib.encode(…, sparse=…) fit?\n"
    assert f"{asked}  answered: Yes." in old.logs[finding.old_log]
    assert f"{asked}  answered: No. TypeError: encode() got an unexpected" in new.logs[finding.log]


def test_only_harmless_constructors_are_called_and_one_that_kills_the_process_hides_nothing(team, tmp_path):
    evaluation = team.evaluate(
        f"import lib\nlib.Unlisted({str(tmp_path / 'made')!r})\nlib.Fatal()\nlib.Inf  # breaks"
    )

    assert places(evaluation) == marked()
    assert not (tmp_path / "made").exists()


def test_a_side_that_cannot_be_asked_is_unknown(team):
    team.sides[1].interpreter = "false"

    (finding,) = team.evaluate("import lib\nlib.inf").findings

    assert (finding.category, finding.after) == ("unknown", "error")


def test_each_program_is_asked_about_under_its_own_switches(team):
    evaluation = team.evaluate(
        {
            "switched.py": "import os\nos.environ['LIB_MODE'] = '1'\nimport lib, helper\nlib.Inf",
            "helper.py": "import lib\nlib.Inf",
            "plain.py": "import lib\nlib.Inf  # breaks",
        }
    )

    assert places(evaluation) == marked()


def test_a_gate_blocks_at_the_line_and_accepts_by_name(project, index, backend, request):
    if backend == "docker":
        request.getfixturevalue("own_images")
    for version, side in (("1", "old"), ("2", "new")):
        index.wheel(
            "lib",
            version,
            module="other",
            files={"lib.py": (LIBRARIES / side / "lib/__init__.py").read_text()},
        )
    project.write("requirements.txt", "lib==1")
    project.write("app.py", "import lib\n\nlib.aging()\nprint(lib.Inf)")
    gate = ["gate", "--upgrade", "lib==2", "--python", PYTHON, "--backend", backend]

    run = project.repro(*gate, "--verbose")

    assert (run.code, run.gate["sentence"]) == (1, "Blocked: the upgrade breaks 1 line of your code.")
    assert "\nNone of your code was run.\n" in run.output
    assert [(finding["kind"], finding["name"], finding["used_at"]) for finding in run.gate["introduced"]] == [
        ("api", "lib.Inf", ["app.py:4"])
    ]
    (finding,) = run.gate["introduced"]
    assert "answered: No. AttributeError" in (run.out / finding["log"]).read_text()
    assert "answered: Yes." in (run.out / finding["old_log"]).read_text()
    assert run.finding_names("deprecated") == ["lib.aging"]
    for text in (run.output, *((run.out / name).read_text() for name in ("summary.md", "index.html"))):
        assert re.search(r"(?s)app\.py:4.*warns of its removal.*2 uses checked", text)
    assert project.repro(*gate, "--accept", "lib.Inf", "--no-run").code == 0


def test_pythons_own_modules_are_checked_only_where_python_changes(team, tmp_path):
    code = "import sys\nsys.flags, sys.only_before"
    (tmp_path / "sitecustomize.py").write_text("import sys\nsys.only_before = 1")
    team.sides[0].libraries = tmp_path

    assert places(team.evaluate(code)) == []
    team.sides[1].python = "3.12"
    assert places(team.evaluate(code)) == ["app.py:2"]


def test_a_library_that_sets_a_switch_hides_no_break_from_the_programs_that_do_not_import_it(team):
    evaluation = team.evaluate(
        {
            "a_pruning.py": "import chooser, layers\n",
            "layers.py": "import chosen\nchosen.legacy\n",
            "training.py": "import chosen\nchosen.legacy\n",
        }
    )

    assert places(evaluation) == ["training.py:2"]
