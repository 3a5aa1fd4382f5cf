"""Tests of what index.html says of each kind of run, in a real browser."""

import re

import pytest

from harness.formats.changes import compare_with_baseline
from harness.formats.results import CaseSummary
from tests.reporters import states
from tests.reporters.states import NEW, OLD
from tests.support.values import HOSTILE_TEXT, cell_result, nightly_results

pytestmark = [pytest.mark.slow, pytest.mark.xdist_group("browser")]


def colour(page, selector):
    return page.eval_on_selector(selector, "element => getComputedStyle(element).color")


@pytest.mark.parametrize(
    ("results", "verdict", "caveat"),
    [
        (states.usual(1), "✓ All as expected", []),
        (states.failing(), "✗ Failed", []),
        (
            states.inconclusive(),
            "? Inconclusive",
            ["Nothing failed, but 1 cell did not run, and 1 cell gave no verdict.", "the disk is full"],
        ),
        (
            states.usual(1, problems=["Shard 2/2 is missing."]),
            "? Inconclusive",
            ["Nothing failed, but the run itself has 1 problem.", "Shard 2/2 is missing."],
        ),
        (
            nightly_results(1, cell_result("skipped", "skip")),
            "? Inconclusive",
            ["Nothing failed, but every cell was skipped.", "why"],
        ),
        (nightly_results(1), "? Inconclusive", ["Nothing failed, but the run has no cells."]),
        (
            states.thirty_nights(),
            "! All as expected, but a bug appeared",
            ["1 known bug newly appeared, in 1 cell."],
        ),
    ],
)
def test_the_top_has_the_verdict_and_what_it_would_hide(open_report, results, verdict, caveat):
    page = open_report(results)

    assert page.inner_text("h1") == verdict
    assert page.title() == f"{verdict[2:]} · repro-matrix"
    assert list(filter(None, page.locator("#caveat b, #caveat .said").all_inner_texts())) == caveat


def test_a_bug_that_appears_as_expected_is_not_green_and_has_its_title(open_report):
    page = open_report(states.thirty_nights())

    card = page.locator("#changed .card").first.inner_text()
    assert card.startswith("! A bug appeared: clean → reproduced, as expected")
    assert "fits on jinja (jinja2 3.0.0)\nThe loss is wrong\nImportError: no soft_unicode" in card
    new_bug = f"[data-cell='fits/bug/{NEW}/cpu']"
    known_bug = f"[data-cell='imports/bug/{OLD}/cpu']"
    assert (page.inner_text(new_bug), page.inner_text(known_bug)) == ("✓ BUG (new) Δ", "✓ BUG")
    assert colour(page, known_bug) not in {
        colour(page, selector) for selector in (new_bug, "h1", "#changed .mark")
    }


def test_a_failure_has_its_title(open_report):
    assert "The loss is wrong\nexit 1: KeyError" in open_report(states.failing()).inner_text("#failing")


def test_pins_that_moved_under_the_same_verdict_are_shown_with_thirty_nights(open_report):
    page = open_report(states.thirty_nights())

    assert "numpy 1.26.4 → 2.0.0" in page.inner_text("#steady")
    assert page.inner_text(f"[data-cell='fits/bug/{OLD}/cpu']") == "✓ clean ≈"
    page.select_option("#show", "moved")
    assert page.locator("[data-cell]").all_inner_texts() == ["✓ clean ≈", "✓ BUG (new) Δ"]
    page.click("#steady a")
    assert page.inner_text("dialog .pins").strip() == "numpy 1.26.4 → 2.0.0"
    assert "".join(page.locator("dialog .nights li").all_inner_texts()) == "○" * 17 + "✗" + "○" * 12


@pytest.mark.parametrize(("results", "total"), [(states.usual(1), 2), (states.skipping(), 161)])
def test_the_skips_that_are_explained_add_up(open_report, results, total):
    page = open_report(results)

    def cell_counts(texts):
        matches = [re.search(r"\((\d+) cells?\)$", text) for text in texts]
        return [int(match[1]) for match in matches if match]

    assert sum(map(int, re.findall(r"(\d+) (?:skipped|not requested)", page.inner_text("header")))) == total
    assert sum(cell_counts(page.locator("#not-run h3").all_inner_texts())) == total
    for card in page.locator("#not-run .card").all():
        reasons = card.locator(".said").all_inner_texts()
        assert len(reasons) == 1 or [sum(cell_counts(reasons))] == cell_counts(
            [card.locator("h3").inner_text()]
        )


def test_a_version_stands_apart_from_its_package_and_commands_keep_the_name(open_report):
    page = open_report(states.failing())
    page.click("summary >> text=Templates cannot be imported")

    assert page.locator("thead th").all_inner_texts() == [
        "Case",
        "jinja\njinja2 2.11.3",
        "jinja\njinja2 3.0.0",
    ]
    assert "jinja22" not in page.inner_text("main")
    page.click("#failing a")
    assert page.inner_text("#cell-name") == "fits on jinja (jinja2 2.11.3)"
    assert f"--stack {OLD} " in page.inner_text("dialog")


def test_hostile_titles_versions_and_addresses_stay_text(open_report):
    stack_fields = {"group": HOSTILE_TEXT, "stack_versions": (HOSTILE_TEXT,)}
    before = nightly_results(
        1, cell_result(**stack_fields), cell_result(case="b", packages={HOSTILE_TEXT: "1"})
    )
    after = [
        cell_result("reproduced", **stack_fields),
        cell_result(case="b", packages={HOSTILE_TEXT: HOSTILE_TEXT}),
    ]
    tonight = nightly_results(
        2, *after, cases={"a": CaseSummary(title=HOSTILE_TEXT)}, problems=[HOSTILE_TEXT]
    )
    page = open_report(compare_with_baseline(tonight, before))

    for part in ("#caveat", "#changed .title", "#steady", "thead"):
        assert "<script>document.title='owned'</script>" in page.inner_text(part)
    page.goto(f"{page.url}#%?find=<img src=x> 1.2([ %E0&show=constructor&rows.cpu=-9")
    assert page.input_value("#find").startswith("<img src=x> 1.2([")
    assert page.input_value("#show") == "applies"
    assert (page.locator("script").count(), page.locator("img").count()) == (2, 0)
