"""Tests of the terminal's grid and the lines below it, and of the same facts in summary.md."""

import io
import re
from pathlib import Path

import pytest
from rich.console import Console

from harness.core.model import Cell, Need, Python, Runner, Stack
from harness.formats.changes import compare_with_baseline
from harness.formats.results import unstarted_results
from harness.reporters.markdown import render_summary
from harness.reporters.overview import new_bugs
from harness.reporters.terminal import print_changes, print_report, print_verdict
from tests.reporters import states
from tests.support.values import CASE, cell_result, nightly_results


def render_terminal(results, width=110):
    console = Console(file=io.StringIO(), width=width)
    print_report(console, results, Path("out"), ["repro", "run"])
    print_changes(console, results, Path("out"), ["repro"])
    print_verdict(console, results, Path("out"), results.exit_code)
    return console.file.getvalue()


def grid_lines(output):
    return output.partition("BUG: reproduced")[0].splitlines()


def test_a_version_stands_apart_from_its_package_and_commands_keep_the_name():
    output = render_terminal(states.failing())

    assert grid_lines(output)[2].split() == ["cpu", "jinja2", "2.11.3", "jinja2", "3.0.0"]
    assert "✗ fits on jinja (jinja2 2.11.3): broken" in output
    assert [line.split()[0] for line in output.splitlines() if states.OLD in line] == ["rerun:"]


def test_a_stack_that_was_never_installed_has_its_versions_too():
    stack = Stack(states.OLD, "jinja", Python("3.9"), (Need("jinja2", "==2.11.3"),))

    results = unstarted_results([Cell(CASE, CASE.variants[0], stack, Runner("cpu"))], "local")

    assert [line.strip() for line in grid_lines(render_terminal(results))[1:3]] == ["jinja", "jinja2 2.11.3"]


def test_results_of_earlier_releases_get_their_versions_from_their_pins():
    stored = [result.model_copy(update={"stack_versions": ()}) for result in states.inconclusive().cells]

    assert grid_lines(render_terminal(nightly_results(1, *reversed(stored))))[2].count("jinja2 ") == 2


@pytest.mark.parametrize("width", [80, 110])
@pytest.mark.parametrize("case", ["short", "a_case_with_a_very_long_name_" * 3, "x" * 90])
@pytest.mark.parametrize(
    "versions", [(), ("tensorflow-probability 0.24.0", "opentelemetry-api >=1.20,<1.30")]
)
def test_long_names_are_wrapped_in_one_table(width, case, versions):
    shared_fields = {"case": case, "group": "the-production-training-cluster", "stack_versions": versions}
    cells = [
        cell_result(
            stack=f"the-production-training-cluster-of-last-year-{number}", variant=variant, **shared_fields
        )
        for variant in ("bug", "use-the-legacy-keras-package-and-an-older-numpy")
        for number in range(4)
    ]

    lines = grid_lines(render_terminal(nightly_results(1, *cells), width))

    (rule,) = (index for index, line in enumerate(lines) if "──" in line)
    assert max(map(len, lines)) <= width
    assert [line.count("✓ clean") for line in lines if "✓" in line] == [4, 4]
    names = "".join(line.partition("✓")[0].strip() for line in lines[rule + 1 :])
    assert names == f"{case}+ use-the-legacy-keras-package-and-an-older-numpy"


def test_more_stacks_than_fit_go_into_further_tables():
    lines = grid_lines(
        render_terminal(nightly_results(1, *(cell_result(stack=f"s{number}") for number in range(20))), 80)
    )

    assert [line.count("✓ clean") for line in lines if "✓" in line] == [8, 8, 4]


@pytest.mark.parametrize("render", [render_terminal, render_summary])
def test_the_skips_that_are_explained_add_up(render):
    output = render(states.skipping())

    assert "160 skipped, 1 not requested" in output
    assert sum(map(int, re.findall(r"(?:Skipped|Left out)[^(\n]* \((\d+) cells?\)", output))) == 161


@pytest.mark.parametrize("render", [render_terminal, render_summary])
def test_inconclusive_has_a_reason(render):
    output = render(states.inconclusive())

    assert "Nothing failed, but 1 cell did not run, and 1 cell gave no verdict." in output


@pytest.mark.parametrize("render", [render_terminal, render_summary])
def test_a_new_bug_has_its_title_and_pins_that_moved_alone_are_told(render):
    output = render(states.thirty_nights())

    assert "1 known bug newly appeared, in 1 cell." in output
    assert re.search(
        r"! A bug appeared: clean → reproduced, as expected.*\n.*fits on .*The loss is wrong", output
    )
    assert re.search(r"other versions, same verdict.*\n.*fits on .*\n.*numpy 1.26.4 → 2.0.0", output)


@pytest.mark.parametrize(
    ("earlier", "stack", "is_new"),
    [
        ([cell_result()], "s", True),
        ([cell_result(), cell_result("error", "error")], "s", True),
        ([cell_result(case="other")], "s", True),
        ([cell_result("reproduced"), cell_result("error", "error")], "s", False),
        ([cell_result("reproduced", "fail")], "s", False),
        ([cell_result(case="other")], "reported", False),
    ],
)
def test_a_bug_is_new_only_where_it_was_not_seen_before(earlier, stack, is_new):
    results = nightly_results(1, earlier[0])
    for day, result in enumerate([*earlier[1:], cell_result("reproduced", stack=stack)], 2):
        results = compare_with_baseline(nightly_results(day, result), results)

    assert bool(new_bugs(results)) == is_new
    assert ("✓ BUG (new)" in render_terminal(results)) == is_new
