"""`repro upgrade` with real resolutions and environments, on made-up packages."""

import json
import signal

import pytest
from uv import find_uv_bin

from tests.support.projects import PYTHON, WITHOUT_NAMESPACES, file_texts, run_pasted, wait_until

pytestmark = pytest.mark.slow

UPGRADE = ["upgrade", "--python", PYTHON]
SAME_VERSIONS = ["--check", "python -c 'import left, right; assert left.VERSION == right.VERSION'"]


def publish(index, name, *codes, later_ones_require=()):
    """Publish the releases 1, 2 and so on with these codes, each a year after the last."""
    for number, code in enumerate(codes, 1):
        requires = later_ones_require if number > 1 else ()
        index.wheel(name, str(number), f"202{number}-01-01", requires, code=code)


def held_packages(run):
    return {hold["package"]: hold for hold in run.upgrade["held"]}


def versions_reached(run, *names):
    """Return the versions that these packages have in the result, as one text."""
    return " ".join(run.upgrade["to"]["packages"][name] for name in names)


def resolved_by_uv(project):
    """Return the versions that plain uv makes of the project's requirements.txt."""
    command = f"{find_uv_bin()} pip compile -q --no-header --no-annotate requirements.txt"
    return dict(pin.split("==") for pin in run_pasted(project, command).stdout.split())


@pytest.fixture
def team(project, index):
    """Give a project that uses `gappy.Inf`, which the releases 2, 4 and 5 lack."""
    publish(index, "gappy", "Inf = 1", "", "Inf = 1", "", "")
    publish(index, "fine", "", "", "")
    index.wheel("fine", "4", yanked=True)
    index.wheel("fine", "5rc1")
    project.write("requirements.txt", "# ours\ngappy==1  # scores\nfine==1\n")
    project.write("score.py", "import fine\nimport gappy\nworst = gappy.Inf\n")
    return project


def test_it_goes_past_bad_releases_and_says_what_holds_the_rest(team):
    before = file_texts(team.root)

    run = team.repro(*UPGRADE)

    assert (run.code, run.upgrade["verdict"]) == (0, "partial")
    assert versions_reached(run, "gappy", "fine") == "3 3"
    hold = held_packages(run)["gappy"]
    (cause,) = hold["causes"]
    assert (hold["version"], hold["next"], hold["newest"], hold["untried"]) == ("3", "4", "5", [])
    assert cause["blame"] == [{"package": "gappy", "before": "3", "after": "4"}]
    assert cause["code"] == {"score.py:3": "worst = gappy.Inf"}
    assert "gappy  1 → 3  held: 4 fails: AttributeError" in run.output
    assert (run.gate["verdict"], run.gate["to"]) == ("allowed", run.upgrade["to"])
    assert run.upgrade["covered"].startswith(run.gate["sentence"])
    assert "`score.py:3` `worst = gappy.Inf`" in (run.out / "upgrade.md").read_text()
    assert before.items() <= file_texts(team.root).items()
    assert len(list(team.root.parent.glob("cache/*/environments/*/pyvenv.cfg"))) == 2

    written = run_pasted(team, run.upgrade["apply"])

    assert (written.returncode, run.upgrade["evaluations"]) == (0, 0)
    assert (team.root / "requirements.txt").read_text() == "# ours\ngappy==3  # scores\nfine==3\n"
    again = team.repro(*UPGRADE)
    assert (again.code, again.upgrade["verdict"], list(held_packages(again))) == (1, "none", ["gappy"])


HAS_IT = "class Table:\n    def append(self): pass\ndef load(path, strict=True): pass"
MAKES_IT_ON_DEMAND = "def __getattr__(name):\n    import helper\n    return getattr(helper, name)"
USES = {
    "import": ("from lib import load", ""),
    "method": ("import lib\nlib.Table().append()", "class Table: pass"),
    "argument": ("import lib\nlib.load('a', strict=False)", "def load(path): pass"),
}


@pytest.mark.parametrize(
    ("use", "prefix"), [("import", ()), ("method", ()), ("argument", WITHOUT_NAMESPACES)]
)
def test_spot_checks_rule_out_releases_and_find_one_that_has_the_name_back(project, index, use, prefix):
    line, lacks_it = USES[use]
    index.wheel("helper", "1", code=HAS_IT)
    index.wheel("lib", "1", "2021-01-01", code=HAS_IT)
    index.wheel("lib", "4", "2023-01-01", requires=["helper"], code=MAKES_IT_ON_DEMAND)
    for number in (2, 3, *range(5, 11)):
        index.wheel("lib", str(number), "2023-01-01", code=lacks_it)
    project.write("requirements.txt", "lib==1\n")
    project.write("app.py", line)

    run = project.repro(*UPGRADE, "--no-run", prefix=prefix)

    hold = held_packages(run)["lib"]
    assert (hold["version"], hold["next"], hold["untried"]) == ("4", "5", [])
    assert hold["spot_checked"] == ["6", "7", "8", "9"]
    said = "only spot-checked, with the same error: 4 releases, from 6 to 9"
    assert said in run.output
    assert all(said in (run.out / name).read_text() for name in ("upgrade.md", "index.html"))
    assert not list(project.root.parent.glob("cache/*/environments/releases-*"))


def test_a_spot_check_does_not_rule_out_a_release_with_which_the_line_never_runs(project, index):
    for number in range(1, 9):
        code = "Inf = 1" if number == 1 else ""
        index.wheel("lib", str(number), code=f"__version__ = '{number}'\n{code}")
    project.write("requirements.txt", "lib==1\n")
    project.write("app.py", "import lib\nif lib.__version__ != '5':\n    worst = lib.Inf")

    run = project.repro(*UPGRADE, "--no-run")
    written = run_pasted(project, run.upgrade["apply"])

    assert versions_reached(run, "lib") == "5"
    assert (written.returncode, run.upgrade["evaluations"]) == (0, 0)
    assert "spot check:" not in written.stdout + written.stderr


def test_where_all_works_it_takes_one_gate_and_then_nothing_is_left(team):
    team.write("score.py", "import fine, gappy")

    run = team.repro(*UPGRADE, "--write")

    assert (run.code, run.upgrade["verdict"], run.upgrade["evaluations"]) == (0, "newest", 1)
    again = team.repro(*UPGRADE, "--write")
    assert (again.code, again.upgrade["verdict"], again.upgrade["written"]) == (0, "newest", [])
    assert again.upgrade["sentence"].startswith("Already at their newest: 2 packages")


def test_names_move_only_those_and_hold_keeps_one(team):
    assert versions_reached(team.repro(*UPGRADE, "fine"), "gappy", "fine") == "1 3"
    assert versions_reached(team.repro(*UPGRADE, "fine<3"), "gappy", "fine") == "1 2"

    run = team.repro(*UPGRADE, "--hold", "fine")

    assert versions_reached(run, "gappy", "fine") == "3 1"
    assert held_packages(run)["fine"]["requirement"] == "--hold fine"


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["fien"], "installs no package fien. Did you mean 'fine'?"),
        (["fine", "--hold", "fine"], "both upgraded and held"),
        (["--budget", "0"], "--budget"),
        (["--write", "--from", "env:.venv"], "--write changes a dependency file"),
    ],
)
def test_bad_usage_exits_2_with_the_reason(team, arguments, message):
    run = team.repro(*UPGRADE, *arguments)

    assert run.code == 2
    assert message in run.output


def test_an_upper_bound_holds_unless_the_package_is_named(team):
    team.write("requirements.txt", "gappy==1\nfine>=1,<3\n")
    dated = [*UPGRADE, "--from-date", "2021-06-01", "--write"]

    run = team.repro(*dated)

    hold = held_packages(run)["fine"]
    assert (hold["version"], hold["beyond_bound"]) == ("2", "3")
    assert hold["requirement"] == "you ask for fine<3,>=1"
    assert (team.root / "requirements.txt").read_text() == "gappy==3\nfine>=1,<3\n"

    named = team.repro(*dated, "fine")

    assert versions_reached(named, "fine") == resolved_by_uv(team)["fine"] == "3"


def test_an_indirect_package_is_held_and_pinned_so_that_the_direct_one_moves(project, index):
    publish(index, "deep", "PART = 1", "PART = 1", "PART = 2")
    uses_deep = "import deep\ntotal = deep.PART + 2"
    publish(index, "top", uses_deep, uses_deep, later_ones_require=["deep>=2"])
    index.wheel("top", "0.9", "2021-01-01", ["deep"], code="total = 3")
    project.write("report.py", "import top\n\ntotal = top.total\nprint(total)\n")
    requirements = project.root / "requirements.txt"
    requirements.write_bytes("# größe\r\ntop==0.9\r\n".encode("utf-16"))

    run = project.repro(*UPGRADE, "--script", "report.py", "--write")

    assert (run.code, versions_reached(run, "top", "deep"), list(held_packages(run))) == (0, "2 2", ["deep"])
    assert held_packages(run)["deep"]["causes"][0]["used_at"][0] == "report.py:3"
    assert requirements.read_bytes() == "# größe\r\ntop==2\r\ndeep==2\r\n".encode("utf-16")
    assert resolved_by_uv(project) == run.upgrade["to"]["packages"]


def test_packages_that_work_only_together_move_together(project, index):
    publish(index, "left", "", "", "VERSION = 'broken'")
    publish(index, "right", "", "", "")
    project.write("requirements.txt", "left==1\nright==1\n")

    run = project.repro(*UPGRADE, *SAME_VERSIONS)

    assert versions_reached(run, "left", "right") == "2 2"


def test_a_package_that_was_not_named_comes_along_where_nothing_else_works(project, index):
    for name in ("left", "right", "other"):
        publish(index, name, "", "")
    project.write("requirements.txt", "left==1\nright==1\nother==1\n")

    run = project.repro(*UPGRADE, "left", *SAME_VERSIONS)

    assert versions_reached(run, "left", "right", "other") == "2 2 1"


def test_a_requirement_of_another_package_holds_it(team, index):
    index.wheel("user", "1")
    index.wheel("user", "2", requires=["gappy>=4"])
    team.write("requirements.txt", "gappy==1\nuser==1\n")

    requirement = held_packages(team.repro(*UPGRADE))["user"]["requirement"]

    assert "user==2 depends on gappy>=4" in requirement or "user>=2 depends on gappy>=4" in requirement


def test_a_release_that_cannot_be_built_is_passed_over(team, index):
    backend = "def build_wheel(*_, **__): raise SystemExit('no compiler')"
    index.source("fine", "6", backend)

    run = team.repro(*UPGRADE, "fine")

    assert versions_reached(run, "fine") == "3"
    assert "no compiler" in held_packages(run)["fine"]["causes"][0]["reason"]


def test_a_known_bug_is_not_run_on_each_release_and_its_workaround_is_the_second_choice(project, index):
    buggy_releases = ["import os\nBUGGY = not os.environ.get('OLD_WAY')"] * 6
    publish(index, "lib", "", "", *buggy_releases)
    project.case(
        "the_bug",
        "import lib\nif getattr(lib, 'BUGGY', False):\n    raise KeyError('the bug')",
        dependencies=["lib==3"],
        applies='{ lib = ">=1" }',
        affected='{ lib = ">=3" }',
        tables='[tool.repro.workarounds.old-way]\nsummary = "Ask for the old way."\nenv = { OLD_WAY = "1" }',
    )
    project.write("requirements.txt", "lib==1\n")
    project.write("app.py", "import lib")

    run = project.repro(*UPGRADE, "--strict")

    assert (versions_reached(run, "lib"), held_packages(run)["lib"]["causes"][0]["case"]) == ("2", "the_bug")
    assert run.upgrade["evaluations"] <= 4
    choice = run.upgrade["second_choice"]
    assert choice["moves"] == [{"name": "lib", "before": "2", "after": "8"}]
    assert run_pasted(project, choice["way"]["command"]).returncode == 0


def test_what_fails_with_the_present_versions_too_gives_no_answer(team):
    run = team.repro(*UPGRADE, "--check", "python missing.py", "--write")

    assert (run.code, run.upgrade["verdict"], run.upgrade["written"]) == (3, "inconclusive", [])
    assert "--accept 'python missing.py'" in run.output
    assert run.gate["verdict"] != "allowed"


def test_an_interrupted_search_gives_its_best_set_and_goes_on(team):
    # The check waits on gappy 3 alone, which comes after a first set was proved.
    check = "python -c 'import gappy, time; time.sleep(6 if gappy.VERSION == \"3\" else 0)'"
    arguments = [*UPGRADE, "--check", check, "--write"]
    running = team.start(*arguments)
    steps = team.root / "reports/upgrade-steps.json"

    def verdicts_so_far():
        answers = json.loads(steps.read_text())["answers"].values()
        return [answer["gate"]["verdict"] for answer in answers if answer["gate"]]

    wait_until(lambda: "allowed" in verdicts_so_far() and any(steps.parent.glob("logs/*@trial-4.log")))
    running.send_signal(signal.SIGINT)
    run = team.finish(running)

    assert (run.code, run.upgrade["verdict"], run.upgrade["written"]) == (130, "partial", [])
    assert versions_reached(run, "gappy", "fine") == "1 3"
    assert "3" in held_packages(run)["gappy"]["untried"]

    again = team.repro(*arguments)

    assert (again.code, versions_reached(again, "gappy", "fine")) == (0, "3 3")
    assert "all at their newest" not in again.output


def test_a_budget_that_ends_before_any_proof_is_inconclusive(team):
    run = team.repro(*UPGRADE, "--check", "python -V; sleep 60", "--budget", "0.05")

    assert (run.code, run.upgrade["verdict"], run.gate["verdict"]) == (3, "inconclusive", "inconclusive")
    assert run.upgrade["stopped"] == "The budget ended."


def test_changed_code_is_judged_anew(team):
    team.repro(*UPGRADE)
    team.write("score.py", "import gappy")

    assert versions_reached(team.repro(*UPGRADE, "--write"), "gappy") == "5"


def test_a_rebuilt_wheel_on_this_machine_is_judged_anew(team, index):
    (team.root.parent / "wheels").mkdir()

    def build(version, code):
        index.wheel("own", version, code=code)
        index.projects.pop("own")
        name = f"own-{version}-py3-none-any.whl"
        (team.root.parent / "wheels" / name).write_bytes(index.files[name])

    build("1", "kept = 1")
    build("2", "kept = 1")
    team.write("requirements.txt", "--find-links ../wheels\nown==1\n")
    team.write("score.py", "from own import kept")
    assert team.repro(*UPGRADE).upgrade["verdict"] == "newest"
    build("2", "")

    assert team.repro(*UPGRADE, "--write").upgrade["verdict"] == "none"


def test_it_finds_the_releases_that_work_on_another_python(team, index):
    index.wheel("native", "1", tag=f"py{PYTHON.replace('.', '')}-none-any")
    index.wheel("native", "2", tag="py37-none-any")
    team.write("requirements.txt", "gappy==1\nnative==1\n")

    run = team.repro(*UPGRADE, "--to-python", "3.7")

    assert (run.code, run.upgrade["to"]["python"]) == (0, "3.7")
    assert versions_reached(run, "gappy", "native") == "3 2"


def test_real_packages_with_tests_whose_old_side_runs_once(project, backend):
    project.write("requirements.txt", "jinja2==2.11.2\nmarkupsafe==1.1.1\n")
    project.write(
        "tests/test_page.py",
        """
        import jinja2

        def test_escape():
            assert jinja2.escape('<') == '&lt;'
        """,
    )

    run = project.repro(*UPGRADE, "--tests", "tests", "--to-date", "2022-04-01", "--backend", backend)

    assert (run.code, versions_reached(run, "jinja2", "markupsafe")) == (0, "3.0.3 2.1.1")
    assert held_packages(run)["jinja2"]["causes"][0]["used_at"] == ["tests/test_page.py:4"]
    assert len(list(run.out.glob("logs/your-tests-*@from.log"))) == 1


def test_a_pre_release_is_not_taken_where_the_releases_around_it_do_not_resolve(project, index):
    for version in ("1", "3rc1"):
        index.wheel("lib", version)
    for version in ("2", "3", "4"):
        index.wheel("lib", version, requires=["absent"])
    project.write("requirements.txt", "lib==1\n")
    project.write("app.py", "import lib\n")

    run = project.repro(*UPGRADE)

    assert run.upgrade["verdict"] == "none"
    assert "3rc1" not in run.output
