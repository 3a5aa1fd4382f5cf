"""Tests of `repro bisect` on real MarkupSafe, and on histories that the test's own index makes up."""

import json
import re
import shlex
import shutil
import signal

import pytest

from tests.support.projects import FAILS, PYTHON, ROOT, wait_until


def bisect_record(run):
    return json.loads((run.out / "bisect.json").read_text())


def culprits(run):
    return [
        (culprit["package"], culprit["good"], culprit["bad"]) for culprit in bisect_record(run)["culprits"]
    ]


def run_suggested_search(project, output):
    """Run the `bisect` command that the output suggests."""
    words = shlex.split(re.search(r"to find the release: (.*)", output)[1])
    return project.repro(*words[words.index("bisect") :])


@pytest.mark.parametrize(
    "ends",
    [
        "--package markupsafe --good 1.1.1 --bad 3.0.2",
        "--good-date 2021-02-01 --bad-date 2024-12-01",
        "--good-lock good.txt --bad-lock bad.txt --python 3.9",
    ],
    ids=["package", "date", "locks"],
)
@pytest.mark.slow
def test_markupsafe_in_all_three_forms(project, ends):
    shutil.copy(ROOT / "repros/jinja_soft_unicode.py", project.root / "repros")
    project.write("good.txt", "jinja2==2.11.2\nidna==2.10\nmarkupsafe==1.1.1\nsix==1.15.0\n")
    project.write("bad.txt", "jinja2==2.11.3\nidna==3.7\nmarkupsafe==3.0.2\nsix==1.16.0\n")

    run = project.repro("bisect", "jinja_soft_unicode", *ends.split())

    assert (run.code, bisect_record(run)["verdict"], bisect_record(run)["also_changed"]) == (0, "found", [])
    assert "Found: markupsafe 2.0.1 (2021-05-18) is good, 2.1.0 (2022-02-18) is bad." in run.output
    assert (bisect_record(run)["affected"], bisect_record(run)["pin"]) == (
        'affected = { markupsafe = ">=2.1.0" }',
        "markupsafe<2.1.0",
    )
    assert bisect_record(run)["bad_day"] == ("2022-02-18" if "date" in ends else None)


@pytest.fixture
def publish_lib(project, index):
    """Write a case, and give a function that publishes `lib` 1 to 9, with the bug from 5 to 7.

    Its keywords, such as `v4`, change the wheel of one release.
    """

    def publish(**releases):
        for number in range(1, 10):
            options = {"code": f"BUG = {5 <= number <= 7}"} | releases.get(f"v{number}", {})
            index.wheel("lib", str(number), f"2020-0{number}-01", **options)

    index.wheel("other", "1", "2019-01-01")
    index.wheel("other", "2", "2020-02-15")
    header = {"dependencies": ["lib==6", "other==1"], "date": "2020-06-02", "applies": '{ lib = "!=3" }'}
    project.case("one", f"import lib\nif lib.BUG: {FAILS}", **header)
    return publish


@pytest.mark.slow
def test_what_cannot_be_tested_is_stepped_over_and_a_forced_move_is_told(project, publish_lib, index):
    publish_lib(v2={"code": "raise OSError"}, v4={"yanked": True}, v5={"requires": ["other>=2"]})
    index.wheel("lib", "4.5rc1", code="BUG = True")
    index.wheel("lib", "2.5", tag="py3-none-win_amd64")
    index.wheel("lib", "3.5", code="BUG = False")

    run = project.repro("bisect", "one", "--package", "lib", "--good", "1", "--bad", "7")

    assert (run.code, culprits(run)) == (0, [("lib", "3.5", "5")])
    assert bisect_record(run)["also_changed"] == [{"package": "other", "good": "1", "bad": "2"}]
    assert [probe["answer"] for probe in bisect_record(run)["probes"][-2:]] == ["good", "bad"]
    assert [path for path in (project.root.parent / "cache").glob("*/environments/*") if path.is_dir()] == []


@pytest.mark.slow
def test_untestable_releases_at_the_boundary_give_a_range(project, publish_lib):
    publish_lib(v2={"tag": "py3-none-win_amd64"}, v4={"code": "raise OSError"})

    run = project.repro("bisect", "one", "--package", "lib", "--good", "1", "--bad", "5")

    assert (run.code, bisect_record(run)["verdict"], culprits(run)) == (3, "range", [("lib", "1", "5")])
    reasons = {skipped["version"]: skipped["reason"] for skipped in bisect_record(run)["skipped"]}
    assert "wheels" in reasons["2"]
    assert "`applies`" in reasons["3"]
    assert "OSError" in reasons["4"]
    assert bisect_record(run)["affected"] is None


@pytest.mark.slow
def test_a_plain_script_and_a_fix_that_is_newer_than_the_stacks_date(project, publish_lib):
    publish_lib()
    project.write("my script.py", "import lib\nassert not lib.BUG, 'there'")

    run = project.repro(
        "bisect",
        "my script.py",
        "--signature",
        "Error: there",
        "--package",
        "lib",
        "--good",
        "9",
        "--bad",
        "5",
    )

    assert (culprits(run), bisect_record(run)["pin"]) == ([("lib", "8", "7")], "lib>=8")
    assert len(bisect_record(run)["probes"]) <= 3 + 4


@pytest.mark.slow
def test_wrong_ends_and_a_flaky_script_name_no_culprit(project, publish_lib, tmp_path):
    publish_lib()
    wrong = project.repro("bisect", "one", "--package", "lib", "--good", "6", "--bad", "9")
    assert (wrong.code, bisect_record(wrong)["verdict"]) == (3, "inconclusive")
    assert (
        "the good end, lib 6, is not good: it was reproduced (KeyError: 'the bug'); "
        "the bad end, lib 9, is not bad: it was clean" in wrong.output
    )
    # The good release 4 fails too, but only the first time.
    flaky_script = f"""
        import lib, os
        marker = '{tmp_path}/' + lib.VERSION
        if lib.BUG or (lib.VERSION == '4' and not os.path.exists(marker)):
            open(marker, 'w')
            {FAILS}
    """
    project.case("one", flaky_script, dependencies=["lib"])

    flaky = project.repro("bisect", "one", "--package", "lib", "--good", "3", "--bad", "5")

    assert (flaky.code, culprits(flaky)) == (3, [])
    assert "it is flaky: lib 4 should be bad, and was clean" in flaky.output


@pytest.mark.slow
def test_an_interrupted_search_resumes(project, publish_lib, tmp_path):
    publish_lib()
    waiting_script = f"""
        import lib, os, time
        if lib.VERSION == '4' and not os.path.exists('{tmp_path}/met'):
            open('{tmp_path}/met', 'w')
            time.sleep(60)
        if lib.BUG: {FAILS}
    """
    project.case("one", waiting_script, dependencies=["lib"])
    arguments = ["bisect", "one", "--package", "lib", "--good", "3", "--bad", "5"]
    process = project.start(*arguments)
    wait_until((tmp_path / "met").exists)
    process.send_signal(signal.SIGINT)
    stopped = project.finish(process)
    assert (stopped.code, bisect_record(stopped)["verdict"]) == (130, "inconclusive")

    run = project.repro(*arguments)

    assert culprits(run) == [("lib", "4", "5")]
    assert [probe["resumed"] for probe in bisect_record(run)["probes"]] == [True, True, False, False, False]


@pytest.mark.slow
def test_two_packages_that_it_takes_together_and_one_that_moves_with_them(project, index):
    for number in range(1, 5):
        index.wheel("left", str(number), requires=["glue>=2"] if number >= 3 else [])
        for name in ("right", "idle", "glue"):
            index.wheel(name, str(number))
    project.case("one", f"import left, right\nif left.VERSION >= '3' and right.VERSION >= '2': {FAILS}")
    for name, version in (("good", 1), ("bad", 4)):
        pins = "".join(f"{package}=={version}\n" for package in ("left", "idle", "right", "glue"))
        project.write(f"{name}.txt", pins)

    run = project.repro(
        "bisect", "one", "--good-lock", "good.txt", "--bad-lock", "bad.txt", "--python", PYTHON
    )

    assert (run.code, sorted(culprits(run))) == (0, [("left", "2", "3"), ("right", "1", "2")])
    assert [change["package"] for change in bisect_record(run)["also_changed"]] == ["glue"]


@pytest.mark.slow
def test_packages_that_move_together_between_the_locks_are_told_apart_between_their_releases(project, index):
    for number, needs in [
        (1, ["keras<3", "board==1"]),
        (2, ["keras<3", "board==2"]),
        (3, ["keras>=3", "board==3"]),
    ]:
        index.wheel("frame", str(number), requires=needs)
        index.wheel("board", str(number))
    for number in range(1, 8):
        index.wheel("keras", str(number))
    project.case("one", f"import keras\nif keras.VERSION >= '5': {FAILS}", dependencies=["frame"])
    project.write("good.txt", "frame==1\nkeras==1\nboard==1")
    project.write("bad.txt", "frame==3\nkeras==7\nboard==3")

    run = project.repro(
        "bisect", "one", "--good-lock", "good.txt", "--bad-lock", "bad.txt", "--python", PYTHON
    )

    assert (run.code, culprits(run), bisect_record(run)["also_changed"]) == (0, [("keras", "4", "5")], [])


@pytest.mark.slow
def test_a_new_python_can_be_the_culprit(project, index):
    index.wheel("lib", "1")
    index.wheel("lib", "2")
    project.write("good.txt", "python==3.9\nlib==1")
    project.write("bad.txt", "python==3.11\nlib==2")
    check = "python -c 'from collections import Mapping'"

    run = project.repro("bisect", "--check", check, "--good-lock", "good.txt", "--bad-lock", "bad.txt")

    assert (run.code, culprits(run)) == (0, [("python", "3.9", "3.10")])


@pytest.mark.slow
def test_a_blocked_gate_prints_the_commands_that_explain_a_test_and_an_import(project):
    project.write("requirements.txt", "markupsafe==2.0.0\nsix==1.15.0\n")
    project.write(
        "tests/test_a.py",
        "def test_a():\n    from markupsafe import soft_unicode\ndef test_b(): assert False",
    )
    gate = project.repro(
        "gate",
        "--from=requirements.txt",
        "--upgrade",
        "markupsafe==2.1.1",
        "six==1.16.0",
        "--python=3.9",
        "--tests=tests",
        "--verbose",
    )
    findings = gate.gate["introduced"]
    assert [finding["name"] for finding in findings] == ["markupsafe.soft_unicode", "tests/test_a.py::test_a"]

    for finding in findings:
        assert finding["bisect"] in gate.output
        search = run_suggested_search(project, f"to find the release: {finding['bisect']}")
        assert culprits(search) == [("markupsafe", "2.0.1", "2.1.0")]


@pytest.mark.slow
def test_a_cell_that_broke_overnight_prints_the_command_that_explains_it(project, publish_lib):
    publish_lib(v4={"code": "raise OSError"}, v5={"code": "raise OSError"})
    for night, day in (("first", "2020-01-02"), ("second", "2020-05-02")):
        project.matrix(f"stacks: {{s: {{python: {PYTHON}, as_of: {day}, packages: {{lib: latest}}}}}}")
        project.case(
            "one", f"import lib\nif lib.BUG: {FAILS}", dependencies=["lib", "other"], affected='{ lib = "6" }'
        )
        project.repro("run", "--stack", "s", "--out", night)

    report = project.repro("report", "second", "--baseline", "first")

    assert "repro bisect one --stack s" in (report.out / "summary.md").read_text()
    assert culprits(run_suggested_search(project, report.output)) == [("lib", "3", "4")]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("one --package lib --good 1", "give the two ends in one way"),
        ("one --package lib --good 1 --bad 66", "lib has no release 66. Did you mean '6'?"),
        ("one --package lbi --good 1 --bad 6", "Did you mean 'lib'?"),
        ("imitated --package lib --good 1 --bad 6", "is simulated"),
    ],
)
def test_bad_usage_exits_2(project, publish_lib, arguments, message):
    publish_lib()
    project.case("imitated", simulated='"It is."')

    run = project.repro("bisect", *arguments.split())

    assert run.code == 2
    assert message in run.output


def test_a_case_does_not_get_a_variable_that_is_only_named(project, index):
    for version in "12":
        index.wheel("lib", version)
    body = f"import os, lib\nassert 'TOKEN' not in os.environ\nif lib.VERSION == os.environ['BAD']: {FAILS}"
    project.case("peeks", body, dependencies=["lib==2"])
    ends = ["--package", "lib", "--good", "1", "--bad", "2"]

    run = project.repro("bisect", "peeks", *ends, "--env", "TOKEN", "--env", "BAD=2", TOKEN="hunter2hunter2")

    assert culprits(run) == [("lib", "1", "2")]


@pytest.mark.slow
def test_a_release_is_tried_though_a_folder_has_it_only_for_another_system(project, index, tmp_path):
    for version in "123":
        index.wheel("lib", version, code=f"assert {version} < 2")
    name = "lib-2-py3-none-win_amd64.whl"
    (tmp_path / "simple/lib").mkdir(parents=True)
    (tmp_path / "simple/lib" / name).write_bytes(index.files["lib-2-py3-none-any.whl"])
    (tmp_path / "simple/lib/index.html").write_text(f'<a href="{name}">{name}</a>')
    del project.variables["UV_DEFAULT_INDEX"]
    project.variables |= {"PIP_INDEX_URL": index.url, "PIP_EXTRA_INDEX_URL": (tmp_path / "simple").as_uri()}
    project.write("good.txt", "lib==1")
    project.write("bad.txt", "lib==3")

    run = project.repro(
        "bisect", "--import=lib", "--good-lock=good.txt", "--bad-lock=bad.txt", f"--python={PYTHON}"
    )

    assert culprits(run) == [("lib", "1", "2")]
