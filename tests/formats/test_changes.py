"""What changed since the baseline, and the history that is carried forward."""

from harness.formats.changes import compare_with_baseline
from harness.formats.merge import merge
from harness.formats.results import CaseSummary, Move
from harness.reporters.overview import make_overview
from tests.support.values import cell_result, nightly_results


def reported_changes(results):
    """Return the title, the cells' names and the moved pins of each group of changes in the report."""
    return [
        (group.title, [entry.name for entry in group.entries], group.pins)
        for group in make_overview(results).changed
    ]


def test_a_changed_outcome_has_its_pins_with_the_cases_own_first():
    cases = {"a": CaseSummary(title="A", packages=["keras"])}
    before = nightly_results(
        1, cell_result(packages={"absl-py": "1", "keras": "3.4.1", "gone": "1", "same": "1"})
    )
    bug = cell_result(
        "reproduced", "fail", packages={"absl-py": "2", "keras": "3.5.0", "added": "1", "same": "1"}
    )

    assert reported_changes(compare_with_baseline(nightly_results(2, bug, cases=cases), before)) == [
        (
            "clean → reproduced, expected clean",
            ["a on s"],
            ("keras 3.4.1 → 3.5.0", "absl-py 1 → 2", "added 1 added", "gone 1 removed"),
        )
    ]


def test_moved_pins_alone_are_no_change():
    before = nightly_results(1, cell_result(packages={"keras": "1"}))
    after = nightly_results(2, cell_result(packages={"keras": "2"}))

    assert compare_with_baseline(after, before).changes == []


def test_an_edited_script_and_a_new_python_are_named():
    before = nightly_results(1, cell_result(), cases={"a": CaseSummary(title="A", script="one")})
    after = nightly_results(
        2, cell_result("broken", "fail", python="3.11.9"), cases={"a": CaseSummary(title="A", script="two")}
    )

    (group,) = make_overview(compare_with_baseline(after, before)).changed

    assert group.pins == ("python 3.11.7 → 3.11.9",)
    assert group.notes == ("The script changed.",)


def test_an_environment_that_no_longer_installs_shows_the_pins_that_moved():
    after = nightly_results(2, cell_result("error", "error", resolved={"keras": "2"}))

    (change,) = compare_with_baseline(after, nightly_results(1, cell_result(packages={"keras": "1"}))).changes

    assert change.pins == [Move(name="keras", before="1", after="2")]


def test_nights_without_a_verdict_do_not_hide_what_moved():
    results = nightly_results(1, cell_result(packages={"keras": "1"}))
    for day in (2, 3):
        results = compare_with_baseline(
            nightly_results(day, cell_result("error", "error", reason="not run")), results
        )
        assert reported_changes(results) == []

    results = compare_with_baseline(
        nightly_results(4, cell_result("reproduced", "fail", packages={"keras": "2"})), results
    )

    (group,) = make_overview(results).changed
    assert group.title == "not run → reproduced, expected clean"
    assert group.pins == ("keras 1 → 2",)
    assert group.notes == ("Compared with the last verdict, clean on 2026-01-01 00:00 UTC.",)
    assert results.cells[0].history == "Cnn"


def test_cells_that_came_went_or_stopped_applying_are_told_and_old_failures_are_apart():
    old_failure = cell_result("broken", "fail", case="failing")
    before = nightly_results(1, cell_result(case="gone"), cell_result(case="idle"), old_failure)
    after = nightly_results(
        2, cell_result(case="new"), cell_result("skipped", "skip", case="idle"), old_failure
    )

    results = compare_with_baseline(after, before)

    assert [(title, names) for title, names, _ in reported_changes(results)] == [
        ("clean → skipped", ["idle on s"]),
        ("no longer in the run", ["gone on s"]),
        ("new → clean, as expected", ["new on s"]),
    ]
    assert [entry.name for group in make_overview(results).failing for entry in group.entries] == [
        "failing on s"
    ]


def test_history_keeps_thirty_nights_with_this_one():
    results = nightly_results(1, cell_result())
    for day in range(2, 41):
        cells = [cell_result("flaky", "fail") if day == 35 else cell_result()]
        if day > 37:
            cells.append(cell_result(case="late"))
        results = compare_with_baseline(nightly_results(day, *cells), results)

    assert [earlier.run_id for earlier in results.nights] == [f"run{day}" for day in range(11, 40)]
    assert [result.history for result in results.cells] == ["C" * 24 + "fCCCC", "-" * 27 + "CC"]


def test_a_doubled_cell_never_passes_and_keeps_a_failure():
    first = nightly_results(1, cell_result(), cell_result(case="b"))
    second = nightly_results(1, cell_result(), cell_result("broken", "fail", case="b"))

    results = merge([("x", first), ("y", second)], [], None).results

    assert [result.status for result in results.cells] == ["error", "fail"]
    assert results.exit_code == 1


def test_a_shard_that_died_halfway_is_named():
    parts = [
        ("x", nightly_results(1, cell_result(), shard=(1, 2))),
        ("y", nightly_results(1, cell_result("error", "error", case="b", reason="not run"), shard=(2, 2))),
    ]

    assert merge(parts, [], None).results.problems == ["Shard 2/2 did not finish."]
