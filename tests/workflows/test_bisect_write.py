"""Tests of `repro bisect --write`: the merged `affected`, the edit of the header, and the command."""

import json
import re
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from harness.core.conditions import any_holds
from harness.core.facts import Facts
from harness.formats.bisect import BisectReport, Culprit, Trial
from harness.project.case import parse_case
from harness.project.case_editing import affected_line
from harness.system.files import decode
from harness.workflows.bisect.merging import CannotMerge, Merge, condition_of
from harness.workflows.bisect.writing import OwnCase
from tests.support.projects import FAILS, PYTHON, ROOT, case_text, run_pasted

PATH = Path("mine.py")


def trial(answer, **packages):
    outcome = "clean" if answer == "good" else "reproduced"
    return Trial(
        outcome=outcome, what="", answer=answer, python="3.11", packages=packages, seconds=0, inputs=""
    )


def search_of_lib(good, bad, newest=None, **other_packages):
    """Return a search of `lib`, in which each character is a release and the last of each is at the edge."""
    trials = [trial("good", lib=version, **other_packages) for version in good]
    trials += [trial("bad", lib=version, **other_packages) for version in bad]
    culprit = Culprit(package="lib", good=good[-1], bad=bad[-1], newest=newest)
    return BisectReport(format=1, culprits=[culprit], probes=trials)


def merged_affected(affected, search, **header):
    """Return the TOML value that a case's `affected` has after the search."""
    case = parse_case(case_text(affected=affected, **header), PATH, Facts())
    return affected_line(Merge(case, search, "cpu").affected).removeprefix("affected = ")


CAME_IN_AT_5 = search_of_lib("134", "765", other="2")
FIXED_IN_8 = search_of_lib("98", "67", other="2")


@pytest.mark.parametrize(
    ("affected", "search", "expected"),
    [
        ("{}", CAME_IN_AT_5, '{ lib = ">=5" }'),
        ('{ lib = "7" }', CAME_IN_AT_5, '{ lib = ">=5,<=7" }'),
        ('{ lib = "9" }', CAME_IN_AT_5, '{ lib = ">=5,<=9" }'),
        ('{ lib = "7" }', search_of_lib("134", "975", newest="9"), '{ lib = ">=5" }'),
        ('{ lib = "7" }', search_of_lib("914", "75", newest="9"), '{ lib = ">=5,<=7" }'),
        ('{ lib = ">=2,<8" }', CAME_IN_AT_5, '{ lib = ">=5,<8" }'),
        ('{ lib = "==6.*" }', CAME_IN_AT_5, '{ lib = ">=5,<=7" }'),
        ('{ lib = "~=7.0" }', CAME_IN_AT_5, '{ lib = ">=5,<8" }'),
        ('{ lib = ">=5,!=6,!=8" }', CAME_IN_AT_5, '{ lib = ">=5,!=8" }'),
        ('{ other = "<3", lib = ">=7" }', CAME_IN_AT_5, '{ other = "<3", lib = ">=5" }'),
        ('{ other = "<3", runner = "cpu" }', CAME_IN_AT_5, '{ other = "<3", runner = "cpu", lib = ">=5" }'),
        ('{ lib = ">=5" }', FIXED_IN_8, '{ lib = ">=5,<8" }'),
        ('{ lib = "6" }', FIXED_IN_8, '{ lib = ">=6,<8" }'),
        ('{ lib = ">=5,<=7" }', FIXED_IN_8, '{ lib = ">=5,<8" }'),
        ('{ lib = "3" }', CAME_IN_AT_5, '{ lib = ">=5,<=7" }'),
        ('[{ lib = "<1" }, { lib = "7" }]', CAME_IN_AT_5, '[{ lib = "<1" }, { lib = ">=5,<=7" }]'),
        ('[{ lib = "<4" }, { lib = ">=6" }]', search_of_lib("34", "75"), '[{ lib = "<3" }, { lib = ">=5" }]'),
        ('{ lib = "!=3" }', search_of_lib("34", "75"), '[{ lib = ">=5" }, { lib = "<3" }]'),
        ('{ lib = "<3" }', FIXED_IN_8, '[{ lib = "<3" }, { lib = ">=6,<8" }]'),
        (
            '{ lib = ">=2", other = ">=3" }',
            CAME_IN_AT_5,
            '[{ lib = ">=2", other = ">=3" }, { lib = ">=5,<=7", other = "==2" }]',
        ),
        (
            '{ lib = ">=2", runner = "gpu" }',
            CAME_IN_AT_5,
            '[{ lib = ">=2", runner = "gpu" }, { lib = ">=5,<=7", runner = "cpu" }]',
        ),
    ],
)
def test_affected_changes_only_where_a_run_contradicts_it(affected, search, expected):
    assert merged_affected(affected, search) == expected


def test_what_had_to_move_along_is_widened_to_the_versions_seen():
    search = search_of_lib("4", "5", other="1")
    search.probes.append(trial("bad", lib="7", other="2"))

    assert merged_affected('{ other = "2", lib = "7" }', search) == '{ other = ">=1,<=2", lib = ">=5,<=7" }'


def test_two_packages_that_it_takes_together_are_one_condition():
    trials = [trial("good", lib="4", other="3"), trial("good", lib="7", other="1")]
    trials += [trial("bad", lib="5", other="3"), trial("bad", lib="7", other="2")]
    culprits = [Culprit(package="lib", good="4", bad="5"), Culprit(package="other", good="1", bad="2")]

    search = BisectReport(format=1, culprits=culprits, probes=trials)

    assert merged_affected("{}", search) == '{ lib = ">=5", other = ">=2" }'


def test_the_cases_own_versions_stay_affected():
    search = search_of_lib("34", "75")

    assert merged_affected("{}", search, dependencies=["lib==1"]) == '[{ lib = ">=5" }, { lib = "<3" }]'
    with pytest.raises(CannotMerge, match="own `dependencies`"):
        merged_affected("{}", search, dependencies=["lib==4"])


@pytest.mark.parametrize(
    ("culprit", "reason"),
    [
        (Culprit(package="lib", good="3", bad="5", between=["4"]), "no exact edge"),
        (Culprit(package="lib", good=None, bad="5"), "absent"),
        (Culprit(package="lib", good="5rc1", bad="5"), "two builds"),
        (Culprit(package="lib", good="5.0.dev20240101", bad="5.0.dev20240102"), "nightly"),
    ],
)
def test_no_range_is_made_up(culprit, reason):
    with pytest.raises(CannotMerge, match=reason):
        merged_affected("{}", CAME_IN_AT_5.model_copy(update={"culprits": [culprit]}))


BOUNDS = st.builds("{}{}".format, st.sampled_from([">=", ">", "<", "<=", "==", "!="]), st.integers(1, 9))


@given(st.lists(st.lists(BOUNDS, min_size=1, max_size=2), min_size=1, max_size=3), st.booleans())
def test_whatever_it_said_it_then_agrees_with_the_runs_and_spreads_no_further(conditions, is_fix):
    search = search_of_lib("76", "45") if is_fix else search_of_lib("34", "65")
    line = affected_line([{"lib": ",".join(bounds)} for bounds in conditions])
    case = parse_case(case_text(affected=line.removeprefix("affected = ")), PATH, Facts())

    merge = Merge(case, search, "cpu")

    affected = list(map(condition_of, merge.affected))
    for run in search.probes:
        assert any_holds(affected, run.packages) == (run.answer == "bad")
    for distant_release in ({"lib": "1"}, {"lib": "9"}):
        if any_holds(affected, distant_release):
            assert any_holds(case.affected, distant_release)


def header(affected):
    start = "#!/usr/bin/env python\n# /// script\n#[tool.repro]\n"
    start += '# title = "é"  \n#\n# signature = "x"\n# applies = {}\n'
    return f"{start}{affected}\n# ///\n# affected = 1\nprint()"


def edited(content):
    """Return a script's bytes after --write for a bug that came in at 5."""
    case = parse_case(decode(content, PATH), PATH, Facts())
    return OwnCase(PATH, content, case, Facts()).change_for(Merge(case, CAME_IN_AT_5, "cpu")).after


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("#\tAffected  =  {Other='2',LIB='>=7'}  # why", "#\tAffected  =  {Other='2',LIB='>=5'}  # why"),
        ("# affected = {}  # all", '# affected = { lib = ">=5" }  # all'),
        ("# affected = { other = 2 }", '# affected = { other = 2, lib = ">=5" }'),
        ('# affected = { lib = "<1" } # a', '# affected = [{ lib = "<1" }, { lib = ">=5,<=7" }] # a'),
        (
            '# affected = [\n#   { lib = "<1" },  # old\n#   # new\n#   { lib = ">=7" },\n# ]',
            '# affected = [\n#   { lib = "<1" },  # old\n#   # new\n#   { lib = ">=5" },\n# ]',
        ),
        (
            '# affected = [\n#   { lib = "<1" },  # old\n# ]',
            '# affected = [\n#   { lib = "<1" },  # old\n#   { lib = ">=5,<=7" },\n# ]',
        ),
        ('# affected = [{ lib = "3" }, { lib = ">=5" }]', '# affected = [{ lib = ">=5" }]'),
        (
            '# affected = [\n#   { other = "2" },  # a\n# ]',
            '# affected = [\n#   { other = "2", lib = ">=5" },  # a\n# ]',
        ),
        ('# affected.lib = ">=7"', '# affected.lib = ">=5"'),
        ('# affected.other = "2"', '# affected.other = "2"\n# affected.lib = ">=5"'),
        ('# [tool.repro.affected]\n# lib = ">=7" # a', '# [tool.repro.affected]\n# lib = ">=5" # a'),
        (
            '# [[tool.repro.affected]]\n# other = "2"',
            '# [[tool.repro.affected]]\n# other = "2"\n# lib = ">=5"',
        ),
    ],
)
def test_only_the_value_changes(before, after):
    assert edited(header(before).encode()).decode() == header(after)


@pytest.mark.parametrize("affected", ['# [tool.repro.affected]\n# lib = "<1"', '# affected.lib = "<1"'])
def test_a_table_of_any_form_becomes_a_list(affected):
    text = edited(header(affected).encode()).decode()

    assert parse_case(text, PATH, Facts()).affected == (
        condition_of({"lib": "<1"}),
        condition_of({"lib": ">=5,<=7"}),
    )


def test_a_table_that_is_continued_after_another_stays_in_its_place():
    rest = '\n# [tool.uv]\n# no-index = true\n# [tool.repro.workarounds.old]\n# summary = "Go back."'
    before = header('# affected = { other = "2" }  # a' + rest)

    assert edited(before.encode()).decode() == before.replace('"2" }', '"2", lib = ">=5" }')


@pytest.mark.parametrize("ending", ["\r\n", "\r"])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-16-le", "utf-16-be"])
def test_a_byte_order_mark_and_line_endings_stay(ending, encoding):
    def encoded_script(affected):
        return ("\ufeff" + header(affected).partition("\n")[2]).replace("\n", ending).encode(encoding)

    assert edited(encoded_script('# affected = { lib = ">=7" }')) == encoded_script(
        '# affected = { lib = ">=5" }'
    )


@pytest.fixture
def case_file(project, index):
    """Publish `lib`, which has the bug from 5 to 7, and give the file of a case that has seen it in 6."""
    for number in range(1, 10):
        index.wheel("lib", str(number), f"2020-0{number}-01", code=f"BUG = {5 <= number <= 7}")
    body = f"import lib\nif lib.BUG: {FAILS}"
    return project.case("mine", body, dependencies=["lib==6"], affected='{ lib = "==6" }  # Seen.')


@pytest.mark.slow
def test_following_its_advice_gives_an_affected_that_every_release_agrees_with(project, case_file):
    before = case_file.read_text()

    # In the same shell as the next, since runs count again only for the same interpreter.
    dry_run = run_pasted(project, "repro bisect mine --package=lib --good=3 --bad=6")
    assert (dry_run.returncode, case_file.read_text()) == (0, before)
    assert 'says: affected = { lib = ">=5,<=6" }' in dry_run.stdout

    written = run_pasted(project, re.search("To write that: (.*)", dry_run.stdout)[1])
    assert '- affected = { lib = "==6" }\n+ affected = { lib = ">=5,<=6" }' in written.stdout
    record = json.loads((project.root / "reports/bisect.json").read_text())
    assert {run["resumed"] for run in record["probes"]} == {True}

    assert run_pasted(project, re.search("To find the fix: (.*)", written.stdout)[1]).returncode == 0
    assert case_file.read_text() == before.replace('lib = "==6"', 'lib = ">=5,<8"')
    project.matrix(f"stacks:\n  edge: {{python: {PYTHON}, packages: {{lib: ['4', '5', '7', '8']}}}}")
    run = project.repro("run", "--stack=edge")
    assert run.code == 0
    assert list(run.outcomes("stack").values()) == ["clean", "reproduced", "reproduced", "clean"]


@pytest.mark.slow
def test_a_range_is_left_open_only_if_the_newest_release_has_the_bug(project, index, case_file):
    index.wheel("lib", "10", "2020-10-01", code="BUG = True")

    run = project.repro("bisect", "repros/mine.py", "--package=lib", "--good=4", "--bad=6", "--write")

    assert run.code == 0
    assert 'affected = { lib = ">=5" }  # Seen.' in case_file.read_text()


@pytest.mark.slow
def test_an_inconclusive_search_and_a_read_only_file_change_nothing(project, case_file):
    before = case_file.read_bytes()

    inconclusive = project.repro("bisect", "mine", "--package=lib", "--good=5", "--bad=6", "--write")
    case_file.chmod(0o444)
    refused = project.repro("bisect", "mine", "--package=lib", "--good=4", "--bad=5", "--write")

    assert (inconclusive.code, refused.code, case_file.read_bytes()) == (3, 3, before)
    assert "repros/mine.py stays as it is" in inconclusive.output
    assert "it is read-only" in refused.output
    assert 'To change it by hand: affected = { lib = ">=5,<=6" }' in refused.output


@pytest.mark.parametrize(
    ("subject", "reason"),
    [
        (["jinja_soft_unicode"], "built-in catalog"),
        ([ROOT / "repros/jinja_soft_unicode.py"], "built-in catalog"),
        (["linked"], "built-in catalog"),
        (["--import=lib"], "only a case"),
        (["mine", "--broken"], "with --broken"),
        (["mine", "--env=MODE=old"], "with --env"),
    ],
)
def test_what_is_not_the_users_own_bug_is_refused_before_any_run(project, index, case_file, subject, reason):
    project.matrix("catalog: gate\nstacks: {}")
    (project.root / "repros/linked.py").symlink_to(ROOT / "repros/jinja_soft_unicode.py")

    run = project.repro("bisect", *subject, "--package=lib", "--good=4", "--bad=5", "--write")

    assert run.code == 2
    assert reason in run.output
    assert index.requests == []
