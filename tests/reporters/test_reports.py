"""Tests of summary.md, junit.xml and the terminal, with text that tries to be more than text."""

import html
import json
import re
import shutil
from xml.etree import ElementTree

import pytest
from hypothesis import given
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from harness.core.text import shortened, without_ci_commands
from harness.formats.changes import compare_with_baseline
from harness.reporters.junit import render_junit
from harness.reporters.markdown import render_summary
from harness.reporters.markdown_escaping import as_code
from tests.support.projects import ROOT
from tests.support.values import HOSTILE_TEXT, cell_result, nightly_results

MARKDOWN = MarkdownIt("commonmark").enable(["table", "strikethrough"])
MARKUP_TEXTS = st.text(
    st.sampled_from([*"`*_[]()<>&#|~!\\:/@$ \n\r\tab1;=\"'-+.", "\x1b", "\0", "\u2028"]), max_size=30
)


def commands_in(output):
    """Return the lines that GitHub's runner would take for commands."""
    return [line for line in re.split("[\r\n]", output) if line.lstrip().startswith("::") or "##[" in line]


@given(MARKUP_TEXTS)
def test_markdown_shows_any_text_as_it_is(text):
    rendered = MARKDOWN.render(f"| a |\n|---|\n| x {as_code(text)} |")

    inner = re.search(r"<td>x ?(?:<code>([^<]*)</code>)?</td>", rendered)[1]
    assert html.unescape(inner or "") == shortened(text)


@given(
    st.lists(
        st.sampled_from(["::", "#", "##[", "[", "error", " ", "\t", "\n", "\r", "\xa0", "\x1b[0m"]),
        max_size=12,
    )
)
def test_no_output_is_a_command_to_a_ci_server(parts):
    assert commands_in(without_ci_commands("".join(parts))) == []


def test_a_hostile_case_stays_text_in_every_report(project):
    printed = b"\xff\xfe\0\x07\n" + HOSTILE_TEXT.encode()
    noise = f"import os\nos.write(1, {printed!r})\nraise SystemExit(1)"
    keys = {
        "title": json.dumps(HOSTILE_TEXT),
        "simulated": json.dumps(HOSTILE_TEXT),
        "source": '"javascript:alert(1)"',
    }
    project.case("matching", noise, signature='"::error.*"', **keys)
    project.case("failing", noise, **keys)

    run = project.repro("run")
    again = project.repro("report", "reports", "--out", "again")

    assert (run.code, again.code) == (1, 1)
    assert "\\::error" in run.output
    summary = (run.out / "summary.md").read_text()
    assert commands_in(run.output + again.output + summary) == []
    tags = set(re.findall(r"<(\w+)", MARKDOWN.render(summary)))
    assert tags == {"h1", "h2", "p", "ul", "li", "strong", "code"}
    failure = ElementTree.parse(run.out / "junit.xml").find(".//failure")
    assert "<script>" in failure.text
    assert "\N{REPLACEMENT CHARACTER}" in failure.text
    for name in ("summary.md", "junit.xml", "index.html"):
        assert (project.root / "again" / name).read_text() == (run.out / name).read_text()


@pytest.mark.slow
def test_the_summary_is_under_githubs_limit_whatever_happened():
    def cells(outcome, version):
        pins = {f"package{number}": version for number in range(50)}
        status = {"clean": "pass", "broken": "fail", "error": "error"}[outcome]
        return [
            cell_result(
                outcome,
                status,
                case=f"{outcome == 'error'}{index}",
                reason=f"{index}" + "<é" * 500,
                packages=pins | {f"own{index}": version},
            )
            for index in range(1500)
        ]

    after = nightly_results(
        2,
        *cells("broken", "2"),
        *cells("error", "2"),
        problems=[f"{index}" + "<" * 900 for index in range(3000)],
    )

    summary = render_summary(compare_with_baseline(after, nightly_results(1, *cells("clean", "1"))))

    assert len(summary.encode()) < 2**20
    assert summary.count("more groups: see index.html") == 2
    assert "more problems" in summary


def test_junit_has_a_suite_a_stack_and_keeps_the_kinds_apart(tmp_path):
    results = nightly_results(
        1,
        cell_result(stack="one", seconds=1.5),
        cell_result("broken", "fail", stack="one", case="b", seconds=2),
        cell_result("error", "error", stack="two"),
        cell_result("skipped", "skip", stack="two", case="b"),
    )

    root = ElementTree.fromstring(render_junit(results, tmp_path))

    counts = [
        [suite.get(name) for name in ("name", "tests", "failures", "errors", "skipped", "time")]
        for suite in (root, *root)
    ]
    assert counts == [
        ["repro", "4", "1", "1", "1", "3.5"],
        ["one", "2", "1", "0", "0", "3.5"],
        ["two", "2", "0", "1", "1", "0.0"],
    ]
    assert [test[0].tag for test in root.iter("testcase")] == ["system-out", "failure", "error", "skipped"]


def test_junit_is_not_green_where_nothing_ran(tmp_path):
    junit = render_junit(nightly_results(1, cell_result("skipped", "skip")), tmp_path)

    assert ElementTree.fromstring(junit).get("errors") == "1"


def test_results_from_elsewhere_reach_no_file_outside_their_folder(project):
    secret = project.write("secret.txt", "password")
    logs = [
        cell_result(case="a", log="../secret.txt"),
        cell_result(case="b", log=str(secret)),
        cell_result(case="c", log="link"),
    ]
    project.write("in/results.json", nightly_results(1, *logs).model_dump_json())
    (project.root / "in/link").symlink_to(secret)
    project.write(
        "named/results.json", nightly_results(1, cell_result()).model_dump_json().replace('"a"', '"../../a"')
    )

    run = project.repro("report", "in")

    assert [result["log"] for result in run.cells] == [None] * 3
    assert "password" not in (run.out / "index.html").read_text()
    assert "cells.0.case" in project.repro("report", "named").output


def test_a_newer_format_is_refused_and_a_damaged_baseline_is_named(project):
    project.write("tonight/results.json", nightly_results(2, cell_result()).model_dump_json())
    project.write("newer/results.json", '{"format": 2, "cells": {}}')
    project.write("damaged/results.json", '{"format": 1, "cel')

    for arguments in (["tonight", "newer"], ["tonight", "--baseline", "newer"]):
        run = project.repro("report", *arguments)
        assert run.code == 2
        assert "newer/results.json: has format 2, which is newer than this program" in run.output
    run = project.repro("report", "tonight", "--baseline", "damaged")
    assert run.code == 3
    assert "Nothing was compared with this baseline" in (run.out / "summary.md").read_text()


def test_results_of_the_first_release_serve_as_report_and_baseline(project):
    stored = shutil.copytree(ROOT / "tests/stored/results-first-release", project.root / "stored")
    before = json.loads((stored / "results.json").read_text())

    run = project.repro("report", "stored", "--baseline", "stored")

    assert (run.code, run.results["changes"]) == (0, [])
    for old, new in zip(before["cells"], run.cells, strict=True):
        assert old.items() <= new.items()
