"""Tests of what a run's page finds, names and repeats, in a real browser."""

import pytest

from harness.formats.changes import compare_with_baseline
from harness.formats.results import CaseSummary
from tests.reporters import states
from tests.reporters.states import NEW, OLD, cell_on
from tests.support.values import cell_result, nightly_results

pytestmark = [pytest.mark.slow, pytest.mark.xdist_group("browser")]


def found(page, query):
    page.fill("#find", query)
    return page.eval_on_selector_all(
        "[data-cell]:not(.skip)", "buttons => buttons.map(button => button.dataset.cell)"
    )


def test_a_version_is_looked_for_in_the_pins_and_not_in_titles_or_errors(open_report):
    cells = [
        cell_result(stack=f"k{keras}", reason="keras 3.5 said so", packages={"keras": keras, "idna": idna})
        for keras, idna in (("3.5.0", "2.0"), ("3.10.0", "3.5"), ("3.1.1", "2.0"))
    ]
    case = CaseSummary(title="Since Keras 3.5, `fit` is wrong", packages=["keras"])
    page = open_report(nightly_results(1, *cells, cases={"a": case}))

    for query in ("keras 3.5", "Keras == 3.5.*", "3.5", "keras3.5", "k3.5"):
        assert found(page, query) == ["a/bug/k3.5.0/cpu"], query
    for query in ("keras 3.1", "3.1", "k3.1"):
        assert found(page, query) == ["a/bug/k3.1.1/cpu"], query
    assert found(page, "idna 3.5") == ["a/bug/k3.10.0/cpu"]
    assert len(found(page, '"Keras 3.5, fit is"')) == 3


def test_a_search_for_skips_does_not_say_that_their_runner_did_not_run(open_report):
    page = open_report(states.usual(1))

    page.fill("#find", "skipped")

    assert page.locator("#grids summary").all_inner_texts() == ["Runner cpu", "Runner gpu: not run"]
    assert page.is_visible(f"[data-cell='imports/pin/{NEW}/cpu']")


def test_each_entry_of_the_legend_finds_its_cells(open_report):
    tonight = states.usual(
        2,
        cell_on(OLD, "fits", numpy="2.0.0"),
        cell_on(NEW, "fits", outcome="broken", status="fail"),
        cell_on(NEW, outcome="error", status="error"),
    )
    page = open_report(compare_with_baseline(tonight, states.usual(1)))

    counts = {}
    for entry in page.locator(".legend > span:not([id], .quiet)").all_inner_texts():
        sign, words = entry.split(" ", 1)
        for query in (entry, sign, words):
            page.fill("#find", query)
            counts.setdefault(entry, set()).add(int(page.inner_text("#count").split()[0]))

    assert counts == {
        "BUG: reproduced": {1},
        "✓ as expected": {3},
        "✗ not as expected": {1},
        "? no verdict": {1},
        "· skipped": {2},
        "Δ changed": {2},
        "≈ versions moved, same verdict": {1},
    }


def test_the_headers_links_move_the_focus(open_report):
    page = open_report(states.inconclusive())

    for link, section in (("See why", "not-run"), ("Grid", "grid"), ("Cases", "cases")):
        page.locator("header").get_by_role("link", name=link).press("Enter")
        assert page.evaluate("document.activeElement.closest('section').id") == section
        page.keyboard.press("Tab")
        assert page.evaluate("document.activeElement.closest('section').id") == section


def test_skips_name_their_cases(open_report):
    page = open_report(states.usual(1, states.skipped_on(OLD, "needs a GPU", case="fits")))

    card = page.locator("#not-run .card", has_text="Skipped elsewhere")
    assert [line for line in card.inner_text().splitlines() if line][1:] == [
        "the bug is not expected here (1 cell)",
        "imports",
        "needs a GPU (1 cell)",
        "fits",
    ]
    card.get_by_role("link", name="fits").click()
    assert page.locator("[id='case/fits'][open]").count() == 1


def test_an_index_that_is_down_is_one_error_though_each_cell_asked_it_for_another_package(open_report):
    cells = [
        cell_result(
            "error", "error", stack=name, reason=f"Failed to fetch http://127.0.0.1:9/{name}/: refused"
        )
        for name in "abc"
    ]
    page = open_report(nightly_results(1, *cells))

    assert page.inner_text("main").count("Failed to fetch") == 1
    assert page.locator("#not-run a").count() == 3
    page.click("[data-cell='a/bug/c/cpu']")
    assert "127.0.0.1:9/c/" in page.inner_text("dialog")


@pytest.mark.parametrize("has_a_baseline", [False, True])
@pytest.mark.parametrize(("outcome", "status"), [("broken", "fail"), ("error", "error")])
def test_one_error_of_nine_cells_is_printed_once(open_report, outcome, status, has_a_baseline):
    def night(day, *verdict, **fields):
        cells = [
            cell_result(
                *verdict,
                case=f"c{number % 3}",
                stack=f"s{number}",
                packages={"lib": f"{day}.{number}"},
                **fields,
            )
            for number in range(9)
        ]
        return nightly_results(day, *cells)

    results = night(2, outcome, status, reason="`lib` is gone")
    page = open_report(compare_with_baseline(results, night(1)) if has_a_baseline else results)

    assert page.inner_text("main").count("lib is gone") == 1
    for link in page.get_by_role("link", name="See the error").all()[-1:]:
        link.click()
        assert page.inner_text(":focus") == "lib is gone"
    page.click("[data-cell]")
    assert page.inner_text("dialog .said code") == "lib"
