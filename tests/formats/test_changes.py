"""What changed since the baseline, and the history that is carried forward."""

from harness.formats.changes import compared
from harness.formats.merge import merge
from harness.formats.results import CaseSummary, Move
from harness.reporters.overview import overview
from tests.support.values import cell, night


def reported_changes(results):
    """Return the title, the cells' names and the moved pins of each group of changes in the report."""
    return [
        (group.title, [entry.name for entry in group.entries], group.pins)
        for group in overview(results).changed
    ]


def test_a_changed_outcome_has_its_pins_with_the_cases_own_first():
    cases = {"a": CaseSummary(title="A", packages=["keras"])}
    before = night(1, cell(packages={"absl-py": "1", "keras": "3.4.1", "gone": "1", "same": "1"}))
    bug = cell("reproduced", "fail", packages={"absl-py": "2", "keras": "3.5.0", "added": "1", "same": "1"})

    assert reported_changes(compared(night(2, bug, cases=cases), before)) == [
        (
            "clean → reproduced, expected clean",
            ["a on s"],
            ("keras 3.4.1 → 3.5.0", "absl-py 1 → 2", "added 1 added", "gone 1 removed"),
        )
    ]


def test_moved_pins_alone_are_no_change():
    before = night(1, cell(packages={"keras": "1"}))
    after = night(2, cell(packages={"keras": "2"}))

    assert compared(after, before).changes == []


def test_an_edited_script_and_a_new_python_are_named():
    before = night(1, cell(), cases={"a": CaseSummary(title="A", script="one")})
    after = night(
        2, cell("broken", "fail", python="3.11.9"), cases={"a": CaseSummary(title="A", script="two")}
    )

    (group,) = overview(compared(after, before)).changed

    assert group.pins == ("python 3.11.7 → 3.11.9",)
    assert group.notes == ("The script changed.",)


def test_an_environment_that_no_longer_installs_shows_the_pins_that_moved():
    after = night(2, cell("error", "error", resolved={"keras": "2"}))

    (change,) = compared(after, night(1, cell(packages={"keras": "1"}))).changes

    assert change.pins == [Move(name="keras", before="1", after="2")]


def test_nights_without_a_verdict_do_not_hide_what_moved():
    results = night(1, cell(packages={"keras": "1"}))
    for day in (2, 3):
        results = compared(night(day, cell("error", "error", reason="not run")), results)
        assert reported_changes(results) == []

    results = compared(night(4, cell("reproduced", "fail", packages={"keras": "2"})), results)

    (group,) = overview(results).changed
    assert group.title == "not run → reproduced, expected clean"
    assert group.pins == ("keras 1 → 2",)
    assert group.notes == ("Compared with the last verdict, clean on 2026-01-01 00:00 UTC.",)
    assert results.cells[0].history == "Cnn"


def test_cells_that_came_went_or_stopped_applying_are_told_and_old_failures_are_apart():
    old_failure = cell("broken", "fail", case="failing")
    before = night(1, cell(case="gone"), cell(case="idle"), old_failure)
    after = night(2, cell(case="new"), cell("skipped", "skip", case="idle"), old_failure)

    results = compared(after, before)

    assert [(title, names) for title, names, _ in reported_changes(results)] == [
        ("clean → skipped", ["idle on s"]),
        ("no longer in the run", ["gone on s"]),
        ("new → clean, as expected", ["new on s"]),
    ]
    assert [entry.name for group in overview(results).failing for entry in group.entries] == ["failing on s"]


def test_history_keeps_thirty_nights_with_this_one():
    results = night(1, cell())
    for day in range(2, 41):
        cells = [cell("flaky", "fail") if day == 35 else cell()]
        if day > 37:
            cells.append(cell(case="late"))
        results = compared(night(day, *cells), results)

    assert [earlier.run_id for earlier in results.nights] == [f"run{day}" for day in range(11, 40)]
    assert [result.history for result in results.cells] == ["C" * 24 + "fCCCC", "-" * 27 + "CC"]


def test_a_doubled_cell_never_passes_and_keeps_a_failure():
    first = night(1, cell(), cell(case="b"))
    second = night(1, cell(), cell("broken", "fail", case="b"))

    results = merge([("x", first), ("y", second)], [], None).results

    assert [result.status for result in results.cells] == ["error", "fail"]
    assert results.exit_code == 1


def test_a_shard_that_died_halfway_is_named():
    parts = [
        ("x", night(1, cell(), shard=(1, 2))),
        ("y", night(1, cell("error", "error", case="b", reason="not run"), shard=(2, 2))),
    ]

    assert merge(parts, [], None).results.problems == ["Shard 2/2 did not finish."]
