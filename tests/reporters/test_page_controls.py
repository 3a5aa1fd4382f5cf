"""Tests of the search, the address, Back and the keyboard in index.html, in a real browser."""

import pytest

from harness.formats.changes import compare_with_baseline
from tests.reporters import states
from tests.reporters.states import NEW, OLD
from tests.support.values import cell_result, nightly_results

pytestmark = [pytest.mark.slow, pytest.mark.xdist_group("browser")]
BUG_CELL = f"[data-cell='imports/bug/{OLD}/cpu']"
# Whether the corners of the focused cell are on the screen with nothing above them.
IS_FOCUS_UNCOVERED = """() => {
  const cell = document.activeElement;
  const box = cell.getBoundingClientRect();
  const corners = [[box.left + 2, box.top + 2], [box.right - 2, box.bottom - 2]];
  const onTop = ([x, y]) => cell.contains(document.elementFromPoint(x, y));
  return Boolean(cell.dataset.cell) && corners.every(onTop);
}"""


def shown_cells(page):
    return page.eval_on_selector_all("[data-cell]", "buttons => buttons.map(button => button.dataset.cell)")


def visible_state(page):
    controls = (page.input_value("#find"), page.input_value("#show"), page.is_checked("#strips"))
    return controls, page.locator("[data-cell]").all_inner_texts(), shown_cells(page)


def apply_filters(page):
    """Set every filter, and return what the page then shows."""
    page.type("#find", "templates 2.11")
    page.select_option("#show", "reproduced")
    page.check("#strips")
    assert shown_cells(page) == [f"imports/bug/{OLD}/cpu"]
    return visible_state(page)


def open_in_new_tab(page):
    new_tab = page.context.new_page()
    new_tab.goto(page.url)
    return new_tab


def test_filters_survive_a_reload_a_shared_link_and_a_visit_elsewhere(open_report):
    page = open_report(states.thirty_nights())
    filtered = apply_filters(page)

    assert visible_state(open_in_new_tab(page)) == filtered
    page.reload()
    assert visible_state(page) == filtered
    page.goto("about:blank")
    page.go_back()
    assert visible_state(page) == filtered


def test_links_within_the_page_keep_the_filters_and_back_restores_earlier_ones(open_report):
    page = open_report(states.thirty_nights())
    unfiltered = visible_state(page)
    page.click("nav >> text=Grid")
    filtered = apply_filters(page)
    page.click("#grids th a")

    assert page.locator("[id='case/imports'][open]").count() == 1
    assert visible_state(open_in_new_tab(page)) == filtered
    page.go_back()
    assert visible_state(page) == filtered
    page.go_back()
    assert visible_state(page) == unfiltered


def test_the_part_of_a_large_grid_and_an_opened_runner_are_in_the_address(open_report):
    cells = [cell_result(stack=f"s{number}") for number in range(60)]
    page = open_report(
        nightly_results(1, *cells, cell_result("skipped", "skip", runner="gpu", requested=False))
    )
    page.select_option("[aria-label=Stacks]", index=1)
    page.click("text=Runner gpu: not run")
    page.wait_for_selector("[data-cell='a/bug/s/gpu']")

    assert shown_cells(open_in_new_tab(page)) == [
        *(f"a/bug/s{number}/cpu" for number in range(50, 60)),
        "a/bug/s/gpu",
    ]


@pytest.mark.parametrize("opener", [BUG_CELL, "#changed .card a"])
def test_back_closes_a_cell_and_forward_opens_it(open_report, opener):
    page = open_report(states.thirty_nights())
    filtered = apply_filters(page)
    page.click(opener)
    name = page.inner_text("#cell-name")

    page.go_back()
    assert not page.is_visible("dialog")
    assert visible_state(page) == filtered
    assert page.eval_on_selector(opener, "opener => opener === document.activeElement")
    page.go_forward()
    assert page.inner_text("dialog[open] #cell-name") == name


def test_closed_cells_leave_no_steps_for_back(open_report):
    page = open_report(states.usual(1))
    start = page.url
    for close in (lambda: page.keyboard.press("Escape"), lambda: page.click("dialog >> text=Close")):
        page.click(BUG_CELL)
        close()
        page.wait_for_url(start)

    page.go_back()
    assert page.url == "about:blank"


def test_a_link_to_a_cell_opens_it_and_closing_stays_in_the_report(open_report):
    page = open_report(states.thirty_nights())
    filtered = apply_filters(page)
    page.click(BUG_CELL)

    new_tab = open_in_new_tab(page)
    new_tab.click("dialog >> text=Close")
    new_tab.wait_for_url(lambda url: "#?find=" in url)
    assert visible_state(new_tab) == filtered


def test_the_search_finds_results_titles_and_versions(open_report):
    page = open_report(states.inconclusive())
    bug = f"imports/bug/{OLD}/cpu"
    fixed = f"imports/bug/{NEW}/cpu"
    pinned = f"imports/pin/{OLD}/cpu"
    disk_full = f"fits/bug/{OLD}/cpu"
    not_run = f"fits/bug/{NEW}/cpu"
    expected = {
        "error": [disk_full, not_run],
        "not run": [not_run],
        "BUG": [bug],
        "clean": [fixed, pinned],
        "failed": [],
        "ImportError": [bug],
        '"error"': [bug, disk_full],
        "loss WRONG": [disk_full, not_run],
        "markupsafe 2.1": [bug, fixed],
        "markupsafe==2.0.1 clean": [pinned],
        "jinja2 3.0": [fixed, not_run],
        "jinja2 2.1": [],
        "1.26.4": [bug, fixed, pinned],
        "python 3.11": [bug, fixed, pinned],
        "numpy": [bug, fixed, pinned],
        OLD: [bug, pinned, disk_full],
    }

    matches = {}
    for query in expected:
        page.fill("#find", query)
        # Skips are drawn beside any match.
        matches[query] = page.eval_on_selector_all(
            "[data-cell]:not(.skip)", "buttons => buttons.map(button => button.dataset.cell)"
        )

    assert matches == expected
    page.fill("#find", "skipped")
    assert page.inner_text("#count") == "2 of 7 cells"


@pytest.mark.parametrize("width", [360, 700, 1280])
def test_the_focused_cell_is_never_under_the_sticky_headings(open_report, width):
    stack_fields = {
        "group": "a-group",
        "stack_versions": ("python 3.11", "tensorflow 2.19.0", "keras 3.10.0", "ray 2.46.0"),
    }
    cells = [
        cell_result(case=f"{'long_name_' * 7}{row}", stack=f"s{number}", **stack_fields)
        for row in range(14)
        for number in range(14)
    ]
    results = nightly_results(1, *cells)
    for day in range(2, 31):
        results = compare_with_baseline(nightly_results(day, *cells), results)
    page = open_report(results)
    page.set_viewport_size({"width": width, "height": 500})
    page.check("#strips")
    page.keyboard.press("Tab")
    page.keyboard.press("Tab")

    for key in ("ArrowRight", "ArrowDown", "ArrowLeft", "ArrowUp"):
        for step in range(13):
            page.keyboard.press(key)
            assert page.evaluate(IS_FOCUS_UNCOVERED), (key, step)
