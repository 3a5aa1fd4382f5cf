"""The search, the address, Back and the keyboard in index.html, in a real browser."""

import pytest

from harness.formats.changes import compared
from harness.reporters.files import write_reports
from tests.reporters import states
from tests.reporters.states import NEW, OLD
from tests.support.values import cell, night

pytestmark = [pytest.mark.slow, pytest.mark.xdist_group("browser")]
A_BUG = f"[data-cell='imports/bug/{OLD}/cpu']"
# Whether the corners of the focused cell are on the screen with nothing above them.
UNCOVERED = """() => {
  const cell = document.activeElement, box = cell.getBoundingClientRect();
  const corners = [[box.left + 2, box.top + 2], [box.right - 2, box.bottom - 2]];
  const onTop = ([x, y]) => cell.contains(document.elementFromPoint(x, y));
  return Boolean(cell.dataset.cell) && corners.every(onTop);
}"""


@pytest.fixture
def show(browse, tmp_path):
    def open_report(results):
        write_reports(tmp_path, results)
        return browse(tmp_path / "index.html")

    return open_report


def shown_cells(page):
    return page.eval_on_selector_all("[data-cell]", "all => all.map(one => one.dataset.cell)")


def view(page):
    controls = (page.input_value("#find"), page.input_value("#show"), page.is_checked("#strips"))
    return controls, page.locator("[data-cell]").all_inner_texts(), shown_cells(page)


def narrowed(page):
    page.type("#find", "templates 2.11")
    page.select_option("#show", "reproduced")
    page.check("#strips")
    assert shown_cells(page) == [f"imports/bug/{OLD}/cpu"]
    return view(page)


def in_another_tab(page):
    other = page.context.new_page()
    other.goto(page.url)
    return other


def test_filters_survive_a_reload_a_shared_link_and_a_visit_elsewhere(show):
    page = show(states.thirty_nights())
    chosen = narrowed(page)

    assert view(in_another_tab(page)) == chosen
    page.reload()
    assert view(page) == chosen
    page.goto("about:blank")
    page.go_back()
    assert view(page) == chosen


def test_links_within_the_page_keep_the_filters_and_back_restores_earlier_ones(show):
    page = show(states.thirty_nights())
    everything = view(page)
    page.click("nav >> text=Grid")
    chosen = narrowed(page)
    page.click("#grids th a")

    assert page.locator("[id='case/imports'][open]").count() == 1
    assert view(in_another_tab(page)) == chosen
    page.go_back()
    assert view(page) == chosen
    page.go_back()
    assert view(page) == everything


def test_the_part_of_a_large_grid_and_an_opened_runner_are_in_the_address(show):
    cells = [cell(stack=f"s{n}") for n in range(60)]
    page = show(night(1, *cells, cell("skipped", "skip", runner="gpu", requested=False)))
    page.select_option("[aria-label=Stacks]", index=1)
    page.click("text=Runner gpu: not run")
    page.wait_for_selector("[data-cell='a/bug/s/gpu']")

    assert shown_cells(in_another_tab(page)) == [*(f"a/bug/s{n}/cpu" for n in range(50, 60)), "a/bug/s/gpu"]


@pytest.mark.parametrize("opener", [A_BUG, "#changed .card a"])
def test_back_closes_a_cell_and_forward_opens_it(show, opener):
    page = show(states.thirty_nights())
    chosen = narrowed(page)
    page.click(opener)
    name = page.inner_text("#cell-name")

    page.go_back()
    assert not page.is_visible("dialog")
    assert view(page) == chosen
    assert page.eval_on_selector(opener, "one => one === document.activeElement")
    page.go_forward()
    assert page.inner_text("dialog[open] #cell-name") == name


def test_closed_cells_leave_no_steps_for_back(show):
    page = show(states.usual(1))
    start = page.url
    for close in (lambda: page.keyboard.press("Escape"), lambda: page.click("dialog >> text=Close")):
        page.click(A_BUG)
        close()
        page.wait_for_url(start)

    page.go_back()
    assert page.url == "about:blank"


def test_a_link_to_a_cell_opens_it_and_closing_stays_in_the_report(show):
    page = show(states.thirty_nights())
    chosen = narrowed(page)
    page.click(A_BUG)

    other = in_another_tab(page)
    other.click("dialog >> text=Close")
    other.wait_for_url(lambda url: "#?find=" in url)
    assert view(other) == chosen


def test_the_search_finds_results_titles_and_versions(show):
    page = show(states.inconclusive())
    bug, fixed, pinned = (f"imports/{one}/cpu" for one in (f"bug/{OLD}", f"bug/{NEW}", f"pin/{OLD}"))
    full, unrun = f"fits/bug/{OLD}/cpu", f"fits/bug/{NEW}/cpu"
    wanted = {
        "error": [full, unrun],
        "not run": [unrun],
        "BUG": [bug],
        "clean": [fixed, pinned],
        "failed": [],
        "ImportError": [bug],
        '"error"': [bug, full],
        "loss WRONG": [full, unrun],
        "markupsafe 2.1": [bug, fixed],
        "markupsafe==2.0.1 clean": [pinned],
        "jinja2 3.0": [fixed, unrun],
        "jinja2 2.1": [],
        "1.26.4": [bug, fixed, pinned],
        "python 3.11": [bug, fixed, pinned],
        "numpy": [bug, fixed, pinned],
        OLD: [bug, pinned, full],
    }

    found = {}
    for query in wanted:
        page.fill("#find", query)
        # Skips are drawn beside any match.
        found[query] = page.eval_on_selector_all(
            "[data-cell]:not(.skip)", "all => all.map(one => one.dataset.cell)"
        )

    assert found == wanted
    page.fill("#find", "skipped")
    assert page.inner_text("#count") == "2 of 7 cells"


@pytest.mark.parametrize("width", [360, 700, 1280])
def test_the_focused_cell_is_never_under_the_sticky_headings(show, width):
    named = {
        "group": "a-group",
        "stack_versions": ("python 3.11", "tensorflow 2.19.0", "keras 3.10.0", "ray 2.46.0"),
    }
    cells = [
        cell(case=f"{'long_name_' * 7}{row}", stack=f"s{n}", **named) for row in range(14) for n in range(14)
    ]
    results = night(1, *cells)
    for day in range(2, 31):
        results = compared(night(day, *cells), results)
    page = show(results)
    page.set_viewport_size({"width": width, "height": 500})
    page.check("#strips")
    page.keyboard.press("Tab")
    page.keyboard.press("Tab")

    for key in ("ArrowRight", "ArrowDown", "ArrowLeft", "ArrowUp"):
        for step in range(13):
            page.keyboard.press(key)
            assert page.evaluate(UNCOVERED), (key, step)
