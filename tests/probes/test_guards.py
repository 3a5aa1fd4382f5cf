"""An import and a call get the same answer under each guard, and it is the one that Python gives."""

import pytest

from tests.support.branching_team import BranchingTeam

# Each line works on the old side and raises its error on the new one.
BROKEN_IMPORT = {"line": "from lib import gone", "error": "ImportError"}
BROKEN_CALL = {"line": "lib.gone()", "error": "AttributeError"}
FUNCTION = "def f():\n {line}\n"

LET_THE_FAILURE_THROUGH = [
    "{line}",
    "if lib.HAS_NEW:\n {line}",
    "if not lib.HAS_NEW:\n pass\nelse:\n {line}",
    "if sys.version_info >= (3, 8):\n {line}",
    "if not sys.platform == 'win32':\n {line}",
    "if len(sys.argv):\n {line}",
    "try:\n {line}\nfinally:\n pass",
    "try:\n {line}\nexcept KeyError:\n pass",
    "try:\n {line}\nexcept {error}:\n raise",
    "try:\n {line}\nexcept {error}:\n raise\nexcept Exception:\n pass",
    "try:\n import extra\nexcept ImportError:\n pass\nelse:\n {line}",
    "try:\n {{}}[0]\nexcept KeyError:\n {line}",
    "try:\n int(sys.argv[0])\nexcept (TypeError, ValueError):\n {line}",
    "import contextlib\nwith contextlib.suppress(KeyError):\n {line}",
    "try:\n def f():\n  {line}\nexcept {error}:\n pass\nf()",
    FUNCTION + "try:\n f()\nexcept {error}:\n pass\nf()",
    FUNCTION + "try:\n later = [f]\nexcept {error}:\n pass\nlater[0]()",
    "class A:\n def m(self):\n  {line}\ntry:\n made = [A()]\nexcept {error}:\n pass\nmade[0].m()",
    "class A:\n {line}\nif not lib.HAS_NEW:\n A()",
]
KEEP_THE_FAILURE_AWAY = [
    "if not lib.HAS_NEW:\n {line}",
    "if hasattr(lib, 'gone'):\n {line}",
    "if sys.version_info < (3, 0):\n {line}",
    "from typing import TYPE_CHECKING\nif TYPE_CHECKING:\n {line}",
    "while False:\n {line}",
    "def f():\n return\n {line}\nf()",
    "def f():\n if lib.HAS_NEW:\n  return\n {line}\nf()",
    "def f(x):\n if x:\n  return\n else:\n  return\n {line}\nf(1)",
    "try:\n {line}\nexcept {error}:\n pass",
    "try:\n {line}\nexcept Exception:\n pass",
    "try:\n try:\n  {line}\n except {error}:\n  raise\nexcept {error}:\n pass",
    "try:\n class A:\n  {line}\nexcept {error}:\n pass",
    "try:\n import extra\nexcept ImportError:\n {line}",
    "try:\n lib.run(new=len(sys.argv))\nexcept TypeError:\n {line}",
    "import contextlib\nwith contextlib.suppress({error}):\n {line}",
    FUNCTION + "try:\n f()\nexcept {error}:\n pass",
    FUNCTION + "def g():\n f()\ntry:\n g()\nexcept {error}:\n pass",
    FUNCTION + "if not lib.HAS_NEW:\n f()",
    "class A:\n def __init__(self):\n  {line}\ntry:\n A()\nexcept {error}:\n pass",
]

each_broken_line = pytest.mark.parametrize("broken", [BROKEN_IMPORT, BROKEN_CALL], ids=["import", "call"])


@pytest.fixture
def team(tmp_path, monkeypatch):
    team = BranchingTeam(tmp_path)
    monkeypatch.chdir(team.folder)
    return team


@each_broken_line
def test_a_line_blocks_just_where_its_guard_lets_the_failure_through(team, broken):
    team.write(*(guard.format(**broken) for guard in LET_THE_FAILURE_THROUGH + KEEP_THE_FAILURE_AWAY))

    failing_lines = team.failing_lines()

    failing_programs = {place.partition(":")[0] for place in failing_lines}
    assert failing_programs == set(team.programs[: len(LET_THE_FAILURE_THROUGH)])
    assert team.reported_lines() == failing_lines


@each_broken_line
def test_a_try_around_the_import_of_a_module_does_not_guard_its_functions(team, broken):
    (team.folder / "helper.py").write_text("import lib\n" + FUNCTION.format(**broken))
    team.write(f"try:\n import helper\nexcept {broken['error']}:\n pass\nsys.modules['helper'].f()")

    assert team.reported_lines() == ["helper.py:3"]
