"""Tests of going on past a failure, with the real watcher and Python's own modules."""

import pytest

from harness.formats.places import place_text
from tests.support.watching import ProgramJudge, bare_python, notebook

# `old_only(x)` gives x on the old side, and raises on the new one.
HELPER = """
def old_only(value=None, why="gone"):
    if NEW: raise ValueError(why)
    return value
class Box:
    def __init__(self): self.items = []
    def add(self, item): self.items.append(old_only(item))
def call(function): return function()
def swallow(function):
    try: return function()
    except ValueError: return None
"""


@pytest.fixture(scope="module")
def python(tmp_path_factory):
    python = bare_python(tmp_path_factory.mktemp("bare"))
    (packages,) = python.parent.parent.glob("lib/*/site-packages")
    (packages / "moved.py").write_text(HELPER)
    return python


@pytest.fixture
def programs(python, tmp_path):
    return ProgramJudge(python, tmp_path)


def later_lines(judgement):
    return [failure.location.line for failure in judgement.going_on.breaks]


def places_of(judgement):
    return list(map(place_text, judgement.locations))


def test_each_break_of_a_chain_is_named_with_the_old_sides_data_in_between(programs):
    judgement = programs.judge(
        """
        from moved import old_only
        def prepare(rows):
            rows = old_only(rows + [3])
            table = {}
            table["sum"] = old_only(sum(rows), "other")
            table["sum"] += old_only(1)
            return old_only(table)
        total = prepare([1, 2])["sum"]
        print(old_only(total) if total == 7 else "the data was not carried")
        """,
        goes_on=True,
    )

    assert judgement.lines == ["main.py:3  ValueError: gone"]
    assert later_lines(judgement) == [5, 6, 7, 9]


def test_what_only_misses_the_work_of_a_failed_statement_is_no_break(programs):
    judgement = programs.judge(
        """
        from moved import Box, old_only
        box = Box()
        thing = old_only(object())
        print(thing is None)
        box.add(1)
        box.items[0]
        open(old_only("made.txt"), "w").close()
        open("made.txt").close()
        old_only()
        """,
        goes_on=True,
    )

    assert later_lines(judgement) == [5, 7, 9]
    assert {location.line for location in judgement.going_on.followers} == {6, 8}


def test_a_failure_that_something_handles_is_no_break(programs):
    judgement = programs.judge(
        """
        import contextlib, moved
        def tried(): return moved.old_only(1)
        moved.old_only()
        try:
            tried()
        except ValueError:
            pass
        with contextlib.suppress(ValueError):
            moved.old_only()
        moved.swallow(tried)
        try:
            moved.old_only()
        except KeyboardInterrupt:
            pass
        """,
        goes_on=True,
    )

    assert later_lines(judgement) == [12]


def test_it_goes_on_inside_a_with_and_inside_a_function_that_a_library_calls(programs):
    judgement = programs.judge(
        """
        import moved
        def build():
            moved.old_only()
            with open(__file__):
                moved.old_only()
                moved.old_only()
            moved.old_only()
        moved.call(build)
        for _ in moved.old_only([1]):
            pass
        """,
        goes_on=True,
    )

    assert places_of(judgement) == ["main.py:3"]
    assert later_lines(judgement) == [5, 6, 7, 9]


def test_a_statement_that_raises_on_the_old_side_for_another_input_is_still_named(programs):
    judgement = programs.judge(
        """
        from moved import old_only
        def read(row): return old_only(row["a"])
        try:
            read({})
        except KeyError:
            pass
        old_only()
        read({"a": 1})
        """,
        goes_on=True,
    )

    assert later_lines(judgement) == [2]


def test_a_loop_whose_end_is_stepped_over_does_not_hang(programs):
    judgement = programs.judge(
        """
        from moved import old_only
        while True:
            if old_only(True):
                break
        """,
        goes_on=True,
        timeout=30,
    )

    assert places_of(judgement) == ["main.py:3"]
    assert not any(run.timed_out for run in programs.new.runs.values())


def test_a_cell_that_fails_inside_a_function_is_named_and_one_that_follows_is_not(programs):
    cells = [
        "from moved import old_only\ntable = {}",
        "table['a'] = old_only(object())",
        "def first(row):\n    return row[int(NEW)]\n\nprint(first({0: 1}))",
        "table['a']",
        "old_only()",
    ]

    judgement = programs.judge(notebook(*cells, tags={5: ["raises-exception"]}), "nb.ipynb", goes_on=True)

    assert places_of(judgement) == ["nb.ipynb, cell 2, line 1"]
    assert [place_text(failure.location) for failure in judgement.going_on.breaks] == [
        "nb.ipynb, cell 3, line 2"
    ]


def test_without_going_on_a_notebook_names_the_cells_that_need_nothing_of_a_failed_one(programs):
    cells = [
        "from moved import old_only\ntable = {}",
        "table['a'] = old_only(1)",
        "{0: 1}[NEW]",
        "table['a']",
    ]

    judgement = programs.judge(notebook(*cells), "nb.ipynb")

    assert places_of(judgement) == ["nb.ipynb, cell 2, line 1", "nb.ipynb, cell 3, line 1"]


@pytest.mark.parametrize("goes_on", [True, False])
def test_the_changed_value_comes_before_the_crash_that_follows_from_it(programs, goes_on):
    judgement = programs.judge(
        """
        other = 1 + NEW
        key = n
        names = {100: "north"}
        assert (
            names[key]
        )
        """,
        goes_on=goes_on,
    )

    assert judgement.lines == ["main.py:2  key was 100, and is now -7", "main.py:5  KeyError: -7"]
    assert judgement.error.text == "KeyError: -7"
    assert [(pair.place, pair.old, pair.new) for pair in judgement.values] == [("main.py:2", "100", "-7")]


def test_a_changed_class_comes_before_the_error_that_names_it(programs):
    judgement = programs.judge("shape = (1, 2) if NEW else [1, 2]\nshape.append(3)", goes_on=True)

    assert places_of(judgement) == ["main.py:1", "main.py:2"]


def test_a_random_value_is_not_blamed_for_a_crash_and_costs_no_further_run(programs):
    judgement = programs.judge(
        "import moved, random\nnoise = random.random()\nprint(noise)\nmoved.old_only(noise)", goes_on=True
    )

    assert judgement.lines == ["main.py:4  ValueError: gone"]
    assert judgement.later_values == []
    assert not any(mode.shift for mode in [*programs.old.runs, *programs.new.runs])


def test_a_value_that_differs_after_the_crash_is_named_unless_the_skipping_changed_it(programs):
    judgement = programs.judge(
        """
        from moved import Box
        box = Box()
        box.add(1)
        print(len(box.items))
        total = n * 2
        print(total)
        """,
        goes_on=True,
    )

    assert places_of(judgement) == ["main.py:3"]
    assert [lines[0].text for lines in judgement.later_values] == ["main.py:5  total was 200, and is now -14"]


@pytest.mark.parametrize(
    ("source", "category", "place"),
    [
        ("def run():\n    moved.old_only()\n    open('absent')\nrun()", "introduced", "main.py:3"),
        ("print(n)\nopen('absent')", "introduced", "main.py:2"),
        ("print(1)\nopen('absent')\nmoved.old_only()", "unknown", None),
        ("open(__file__ if NEW else 'absent')\nmoved.old_only()", "unknown", None),
        ("for i in (0, 1):\n    i and moved.old_only()\n    done = i\n    1 / NEW", "unknown", None),
        ("done = 0\ntry:\n    1 / NEW\n    done = 1\nfinally:\n    print(done)", "unknown", None),
    ],
)
def test_where_the_old_side_fails_late_it_is_compared_as_far_as_it_got(programs, source, category, place):
    judgement = programs.judge(f"import moved\n{source}", goes_on=True)

    assert judgement.category == category
    assert places_of(judgement)[:1] == ([place] if place else [])


def test_a_float_that_differs_in_each_round_of_a_loop_has_both_curves(programs):
    judgement = programs.judge(
        """
        loss = 1.0
        for _ in range(4):
            loss = loss * (2 if NEW else 0.5)
        print(loss)
        """
    )

    (curve,) = judgement.curves
    assert (curve.place, curve.label) == ("main.py:3", "loss")
    assert (curve.old, curve.new) == ([0.5, 0.25, 0.125, 0.0625], [2.0, 4.0, 8.0, 16.0])
