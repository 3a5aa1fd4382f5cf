"""Tests of index.html in a real browser."""

import pytest

from harness.formats.changes import compare_with_baseline
from harness.formats.results import CaseSummary
from harness.reporters.files import write_reports
from tests.support.values import HOSTILE_TEXT, cell_result, nightly_results

pytestmark = [pytest.mark.slow, pytest.mark.xdist_group("browser")]
CASES = {
    "a": CaseSummary(
        title="Keras cannot fit",
        source="https://example.org/issues/1",
        workarounds={"legacy": "Use legacy Keras.", "untried": "Wait."},
        packages=["keras"],
    ),
    "evil": CaseSummary(
        title=HOSTILE_TEXT,
        source="javascript:alert(1)",
        simulated=HOSTILE_TEXT,
        workarounds={"w": HOSTILE_TEXT},
    ),
}


def run_with_history(folder):
    """Return a third night, in which one cell newly fails and another holds hostile text."""
    steady = [
        cell_result("reproduced", stack="reported", packages={"keras": "3.5.0"}),
        cell_result(variant="legacy", stack="reported"),
        cell_result(stack="old", packages={"keras": "2.15.0"}),
        cell_result("skipped", "skip", variant="legacy", stack="old"),
        cell_result("skipped", "skip", runner="gpu", stack="old", requested=False, reason="not requested"),
    ]
    results = nightly_results(1, *steady, cell_result(stack="latest", packages={"keras": "3.4.1"}))
    results = compare_with_baseline(nightly_results(2, *results.cells), results)
    (folder / "log.txt").write_bytes(
        b"first line\n" + b"filler\n" * 5000 + b"\xff\0" + HOSTILE_TEXT.encode() + b"\nlast line\n"
    )
    failing = cell_result(
        "reproduced",
        "fail",
        stack="latest",
        packages={"keras": "3.5.0"},
        log="log.txt",
        matched=["ValueError: one", "two"],
    )
    hostile = cell_result(
        "error",
        "error",
        case="evil",
        stack="latest",
        reason=HOSTILE_TEXT,
        log="log.txt",
        resolved={HOSTILE_TEXT: HOSTILE_TEXT},
    )
    return compare_with_baseline(
        nightly_results(3, *steady, failing, hostile, cases=CASES, problems=[HOSTILE_TEXT]), results
    )


@pytest.fixture
def page(browse, tmp_path):
    write_reports(tmp_path, run_with_history(tmp_path))
    return browse(tmp_path / "index.html")


def shown_cells(page):
    return page.eval_on_selector_all("[data-cell]", "buttons => buttons.map(button => button.dataset.cell)")


def test_changes_and_what_did_not_run_come_before_the_grid(page):
    assert page.locator("main h2").all_inner_texts()[:3] == [
        "Changed since 2026-01-02 00:00 UTC",
        "Did not run",
        "Cases by stacks",
    ]
    first = page.locator("#changed .card").first.inner_text()
    assert "clean → reproduced, expected clean" in first
    assert "keras 3.4.1 → 3.5.0" in first
    assert "Left out runner gpu (1 cell)" in page.inner_text("#not-run")
    page.click("text=Runner gpu: not run")
    assert page.inner_text("[data-cell='a/bug/old/gpu']") == "· not run"


def test_a_cell_opens_by_keyboard_and_gives_the_focus_back(page):
    page.focus("#strips")
    for key in ("Tab", "Tab", "ArrowRight", "ArrowDown", "ArrowUp", "ArrowRight", "Enter"):
        page.keyboard.press(key)

    text = page.inner_text("dialog")
    assert "a on latest" in text
    for part in (
        "ValueError: one\ntwo",
        "last line",
        "keras==3.5.0",
        "repro run a --stack latest --runner cpu --variant bug",
    ):
        assert part in text
    assert "first line" not in text
    assert page.locator("dialog .nights li").all_inner_texts() == ["○", "○", "✗"]
    page.keyboard.press("Escape")
    assert page.evaluate("document.activeElement.dataset.cell") == "a/bug/latest/cpu"
    assert page.locator("#grids [tabindex='0']").count() == 1


def test_a_case_shows_where_it_was_seen_and_what_was_proved(page):
    page.click("#changed a")
    page.click("dialog >> text=Keras cannot fit")

    case = page.locator("[id='case/a'][open]")
    assert case.locator("a").get_attribute("href") == "https://example.org/issues/1"
    assert case.locator("ul").all_inner_texts() == [
        "keras 3.5.0, Python 3.11 reported, latest",
        "keras 2.15.0, Python 3.11 old",
        "Use legacy Keras.\n✓ Proved on reported",
        "Wait.\nNot proved in this run.",
    ]


def test_filters_narrow_the_grid_and_every_state_has_its_own_words(page):
    assert page.locator("[data-cell]").all_inner_texts() == [
        "✓ BUG",
        "✓ clean",
        "✗ BUG Δ",
        "✓ clean",
        "·",
        "? error Δ",
    ]
    page.select_option("#show", "attention")
    assert shown_cells(page) == ["a/bug/latest/cpu", "evil/bug/latest/cpu"]
    page.fill("#find", "EVIL latest")
    assert shown_cells(page) == ["evil/bug/latest/cpu"]
    page.fill("#find", "a on")
    page.check("#strips")
    assert page.locator(".strip").first.inner_text() == "○○✗"


def test_hostile_text_stays_text(page):
    page.click("[data-cell='evil/bug/latest/cpu']")

    # The title, the reason, the log, and a pin's name and version.
    assert page.inner_text("dialog").count("<script>document.title='owned'</script>") == 5
    assert page.title() == "Failed · repro-matrix"
    assert page.locator("script").count() == 2
    assert page.locator("img, a[href^=javascript]").count() == 0


def test_it_fits_a_phone_and_follows_the_colour_scheme(page):
    page.set_viewport_size({"width": 360, "height": 700})
    backgrounds = set()
    for scheme in ("light", "dark"):
        page.emulate_media(color_scheme=scheme)
        backgrounds.add(page.evaluate("getComputedStyle(document.body).backgroundColor"))
    page.click("[data-cell='evil/bug/latest/cpu']")

    assert len(backgrounds) == 2
    assert page.evaluate("document.documentElement.scrollWidth") <= 360
    assert page.eval_on_selector("dialog", "box => box.scrollWidth <= box.clientWidth")


def test_ten_thousand_cells_are_drawn_a_part_at_a_time_and_all_can_be_reached(browse, tmp_path):
    cells = [
        cell_result(case=f"case{number // 100}", stack=f"stack{number % 100}") for number in range(10_000)
    ]
    write_reports(tmp_path, nightly_results(1, *cells))

    page = browse(tmp_path / "index.html")

    assert len(shown_cells(page)) == 2500
    page.select_option("[aria-label=Rows]", index=1)
    page.select_option("[aria-label=Stacks]", index=1)
    assert shown_cells(page)[-1] == "case99/bug/stack99/cpu"
    page.fill("#find", "case77 stack88")
    assert shown_cells(page) == ["case77/bug/stack88/cpu"]
