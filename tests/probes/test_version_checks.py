"""Code behind a version check counts in the branch that each side takes. Running it gives the truth."""

from pathlib import Path

import pytest

from harness.analysis.imports.order import ImportGraph
from harness.analysis.names.reading import read_uses
from harness.analysis.source.reading import read_source
from harness.comparison.version_checks import VersionChecks
from harness.core.facts import ApiFacts
from harness.formats.places import place_text
from tests.support.api import ask, broken_imports
from tests.support.branching_team import BranchingTeam
from tests.support.projects import PYTHON

# Each holds on the new side alone. The last line is the test.
CHECKS = [
    'version.parse(lib.__version__) >= version.parse("1.10")',
    'lib.__version__ < "1.5"',
    'lib.__version__.startswith("1.10")',
    'tuple(map(int, lib.__version__.split(".")[:2])) >= (1, 10)',
    '[int(part) for part in lib.__version__.split(".")] > [1, 9, 5]',
    're.match(r"1\\.1\\d", lib.__version__)',
    'Version(importlib.metadata.version("lib")).minor == 10',
    'Version(lib.get_version()) > Version("1.9")',
    'hasattr(lib, "added")',
    'not hasattr(lib, "gone")',
    'getattr(lib, "added", None) is not None',
    '"new" in inspect.signature(lib.run).parameters',
    'importlib.util.find_spec("extra")',
    "lib.HAS_NEW",
    "lib.LEVEL >= 2",
    "lib.is_new()",
    "lib.HAS_NEW and sys.version_info >= (3, 8, 1)",
    '(found := lib.__version__) == "1.10.0"',
    "from lib import HAS_NEW\nHAS_NEW",
    'from lib import __version__ as found\nfound == "1.10.0"',
    "is_old = not lib.HAS_NEW\nnot is_old",
    'LEAST = Version("1.10")\nVersion(lib.__version__) >= LEAST',
    'major, minor, *_ = map(int, lib.__version__.split("."))\n(major, minor) >= (1, 10)',
    'flag = False\nif hasattr(lib, "added"):\n    flag = True\nflag',
    'mode = "a" if lib.HAS_NEW else "b"\nmode == "a"',
    'added = getattr(lib, "added", None)\nadded',
    "import compat\ncompat.IS_NEW",
    'from compat import MODE\nMODE == "new"',
    "from compat import HAS_ADDED\nHAS_ADDED",
    "from compat import added\nadded is not None",
    "from compat import is_new\nis_new()",
    "from compat import at_least\nat_least((1, 0))\nat_least((1, 10))",
    "from compat import Settings\nSettings().is_new",
]
# Each has a place for code that only the new side runs, and one for code that only the old side runs.
SHAPES = [
    "if lib.HAS_NEW:\n    {new}\nelse:\n    {old}",
    "if lib.LEVEL == 0:\n    pass\nelif lib.LEVEL == 1:\n    {old}\nelse:\n    {new}",
    "def f():\n    if lib.HAS_NEW:\n        {new}\n        return\n    {old}\nf()",
    "def f():\n    if not lib.HAS_NEW:\n        {old}\n        return\n    {new}\nf()",
    "def f(x):\n if x:\n  if lib.HAS_NEW:\n   {new}\n   return\n  {old}\nf(1)",
    "for _ in [1]:\n    if lib.HAS_NEW:\n        {new}\n        continue\n    {old}",
    "def a():\n    {new}\ndef b():\n    {old}\n(a if lib.HAS_NEW else b)()",
    "def a():\n    {new}\ndef b():\n    {old}\nlib.HAS_NEW and a()\nlib.HAS_NEW or b()",
    "if lib.HAS_NEW and len(sys.argv):\n    {new}\nif not lib.HAS_NEW and len(sys.argv):\n    {old}",
    "try:\n    import extra\nexcept ImportError:\n    {old}\nelse:\n    {new}",
    "try:\n    lib.added\nexcept AttributeError:\n    {old}\nelse:\n    {new}",
    'match lib.__version__.split("."):\n    case [_, "9", _]:\n        {old}\n    case _:\n        {new}',
    "if lib.HAS_NEW:\n    {new}\n    sys.exit(0)\n{old}",
]
# What a side refuses in a branch that it takes, whether or not the old side would have taken it.
BROKEN = ["lib.gone()", "lib.never_there()", "lib.run(old=2)", "from lib import gone", "import absent"]


@pytest.fixture
def team(tmp_path, monkeypatch):
    team = BranchingTeam(tmp_path)
    monkeypatch.chdir(team.folder)
    return team


def test_each_way_to_check_a_version_is_measured(team):
    for check in CHECKS:
        before, _, test = check.rpartition("\n")
        team.write(f"{before}\nif {test}:\n    lib.gone()\nelse:\n    lib.kept()")
        team.write(f"{before}\ndef f():\n if {test}:\n  lib.added()\n else:\n  lib.gone()\nf()")

    assert team.reported_lines() == team.failing_lines()
    assert len(team.failing_lines()) == len(CHECKS)


@pytest.mark.parametrize("broken", BROKEN)
def test_a_broken_line_blocks_in_the_branch_that_the_new_side_takes(team, broken):
    team.write(*(shape.format(new=broken, old="lib.gone()") for shape in SHAPES))

    assert team.reported_lines() == team.failing_lines()
    assert len(team.failing_lines()) == len(SHAPES)


def test_nothing_blocks_in_a_branch_that_the_new_side_does_not_take(team):
    for new, old in [("lib.added()", "lib.run(old=2)"), ("from lib import added", "from lib import gone")]:
        team.write(*(shape.format(new=new, old=old) for shape in SHAPES))
    team.write("if not lib.ALWAYS:\n    lib.gone()", "if not lib.HAS_NEW:\n    import legacy")
    Path("legacy.py").write_text("from lib import gone\nimport lib\nlib.gone()")

    assert team.reported_lines() == team.failing_lines() == []
    assert broken_imports(team.folder, *team.sides)[1] == []


def test_a_name_stands_for_what_each_side_binds_to_it(team):
    choice = "if lib.HAS_NEW:\n    from extra import run\nelse:\n    from lib import run\n"
    team.write(
        choice + "run(old=2)",
        choice + "run()",
        "try:\n    import extra as either\nexcept ImportError:\n    either = lib\n"
        "def f():\n    either.kept()\nf()",
        "old = None\nif not lib.HAS_NEW:\n    old = lib\nif old is not None:\n    old.gone()",
        "from compat import added\nif added:\n    added(wrong=1)",
    )

    assert team.reported_lines() == team.failing_lines() == ["p0.py:9", "p2.py:10", "p4.py:7"]


def test_what_is_no_check_of_versions_hides_no_line(team):
    team.write(
        "lib.set_verbose()\nif lib.verbose:\n    lib.gone()",
        "if len(sys.argv) > 1:\n    lib.gone()",
        "if lib.HAS_NEW or len(sys.argv) > 99:\n    lib.gone()",
        "def f(level=lib.LEVEL):\n    if level == lib.ALWAYS + 5:\n        lib.gone()\nf(*[6])",
        "def f():\n    try:\n        int(sys.argv[1])\n    except ValueError:\n"
        "        from lib import gone\nf()",
        "lib.ALWAYS = False\nif not lib.ALWAYS:\n    lib.gone()",
    )

    assert team.reported_lines() == team.failing_lines()
    assert len(team.failing_lines()) == len(team.programs)


def test_what_cannot_be_evaluated_is_not_checked_and_nothing_of_it_is_run(team):
    Path("1.9.0").touch()
    marker = team.folder / "1.9.0"
    team.write(
        'if lib.__version__ >= os.environ.get("LEAST", "1.5"):\n    from lib import gone',
        "def is_old():\n    for part in lib.__version__.split():\n        pass\n    return part > '1.5'\n"
        "if is_old():\n    lib.gone()",
        "def f(legacy):\n    if legacy:\n        lib.gone()\nf(False) if hasattr(lib, 'added') else f(True)",
        "OLD = None\ndef start():\n    global OLD\n    OLD = hasattr(lib, 'gone')\n"
        "def f():\n    if OLD:\n        lib.gone()\nstart()\nf()",
    )
    assert team.failing_lines() == []
    team.write(
        f"if lib.remove({str(team.folder)!r} + '/' + lib.__version__):\n    lib.gone()",
        f"if list(map(os.remove, [{str(team.folder)!r} + '/' + lib.__version__])):\n    lib.gone()",
        f"def own(text):\n    os.remove({str(marker)!r})\n    return text\n"
        "if own(lib.__version__):\n    lib.gone()",
    )

    assert team.reported_lines() == []
    assert broken_imports(team.folder, *team.sides)[1] == ["p0.py:6"]
    assert marker.exists()


def test_a_file_that_refuses_only_the_new_version_is_broken(team):
    Path("optional.py").write_text("import lib\nif lib.HAS_NEW:\n    raise ImportError('too new')")
    team.write(
        'assert lib.__version__.startswith("1.9")',
        'if lib.__version__ < "1.5": raise RuntimeError("too old")',
        'if not hasattr(lib, "gone"): raise SystemExit(f"not {lib.__version__}")',
        'if lib.HAS_NEW and len(sys.argv) > 99: raise RuntimeError("not both")',
        "if lib.HAS_NEW: sys.exit(0)",
        'assert Version(lib.__version__) >= Version("1.5")',
        "try:\n    import optional\nexcept ImportError:\n    pass",
    )
    graph = ImportGraph(read_source(team.folder, ()), [team.folder])
    checks = VersionChecks(graph, read_uses(graph), ApiFacts())
    before, after = map(checks.branches, team.sides)

    unmet = [demand for demand in checks.library_uses.demands if demand.is_newly_unmet(before, after)]

    assert [place_text(demand.location) for demand in unmet] == team.failing_lines()
    assert len(unmet) == 3


def test_a_test_counts_on_the_sides_that_do_not_skip_it(team):
    team.write("""
        import pytest
        only_old = pytest.mark.skipif(lib.HAS_NEW, reason="gone")
        @only_old
        def test_a(): lib.gone()
        @pytest.mark.skipif(not lib.HAS_NEW, reason="not there yet")
        def test_b(): lib.gone()
    """)
    team.write("import pytest\npytestmark = pytest.mark.skipif(lib.HAS_NEW)\ndef test_c(): lib.gone()")

    assert team.reported_lines() == ["p0.py:11"]


def test_no_side_is_asked_about_a_check_that_decides_nothing(team):
    Path("compat.py").unlink()
    team.write("if lib.HAS_NEW:\n    print('new')\nif sys.version_info >= (3, 8):\n    lib.gone()")

    assert len(ask(team.folder, *team.sides).findings) == 1
    assert [side.processes for side in team.sides] == [1, 1]


def test_checks_that_a_side_cannot_be_asked_about_are_unknown(team):
    team.write("if lib.HAS_NEW:\n    lib.gone()")
    team.sides[1].interpreter = "false"

    evaluation = ask(team.folder, *team.sides)
    findings = [(finding.category, finding.name) for finding in evaluation.findings]

    assert ("unknown", "version checks") in findings


@pytest.mark.slow
def test_a_gate_and_a_bisection_follow_each_sides_branch(project, index):
    index.wheel("lib", "1", code="HAS_NEW = False\nold = 1\ndef run(mode): ...")
    index.wheel("lib", "2", code="HAS_NEW = True\nnew = 1\ndef run(mode): ...")
    index.wheel("lib", "3", code="HAS_NEW = True\ndef run(mode): ...")
    bug = "import lib\nif lib.VERSION != '1': raise KeyError('the bug')"
    tables = '[tool.repro.uses]\nname = "lib.run"\nwith."0".text = "fast"'
    project.case("fast_mode", bug, dependencies=["lib"], tables=tables, affected='{ lib = ">=2" }')
    project.write("requirements.txt", "lib==1")
    program = """
        import lib
        if lib.HAS_NEW:
            from lib import new
            lib.run({!r})
        else:
            from lib import old
            lib.run("fast")
    """
    gate = ["gate", "--python", PYTHON, "--no-run", "--upgrade"]

    project.write("app.py", program.format("slow"))
    sound = project.repro(*gate, "lib==2")
    assert sound.code == 0
    assert sound.gate["unrelated"][0]["possible"] is None

    project.write("app.py", program.format("fast"))
    project.write("strict.py", "import lib\nassert not lib.HAS_NEW")
    broken = project.repro(*gate, "lib==3").gate["introduced"]
    assert [(finding["name"], finding["used_at"]) for finding in broken] == [
        ("lib.new", ["app.py:3"]),
        ("strict.py", ["strict.py:2"]),
        ("fast_mode", ["app.py:4: lib.run('fast')"]),
    ]

    ends = ["--package", "lib", "--good", "1", "--bad", "3", "--python", PYTHON]
    search = project.repro("bisect", "--import", "lib.new", *ends)
    assert "To avoid it: lib<3" in search.output
