"""A program's values are compared across an edit of its code, and a difference is named at the edit."""

import textwrap
from dataclasses import replace
from pathlib import PurePath

import pytest

from harness.analysis.edits.edit import SourceEdit
from harness.core.location import Location
from harness.formats.places import place_text
from harness.probes.scripts.judging import judge_program
from harness.probes.scripts.sides import ProgramSides
from harness.sides.source_tree import SourceTree
from harness.sides.sources import named_source
from harness.system.secrecy import Secrets
from tests.support.watching import TOLERANCE, BareSide, bare_python, notebook

SPREAD = """
    rows = [1.0, 2.0, 6.0]
    def spread(values):
        middle = sum(values) / len(values)
        return sum(abs(value - middle) for value in values) / len(values)
    width = spread(rows)
    print("width", width)
"""


@pytest.fixture(scope="module")
def python(tmp_path_factory):
    return bare_python(tmp_path_factory.mktemp("python"))


@pytest.fixture
def judge(python, tmp_path):
    """Give a function that judges a port. Each side is the text of the program, or its files by name."""

    def judge_port(old, new, program="main.py"):
        runners = {}
        store = tmp_path / "store"
        store.mkdir()
        for side, files in (("old", old), ("new", new)):
            (tmp_path / side).mkdir()
            for name, text in files.items() if isinstance(files, dict) else [(program, files)]:
                (tmp_path / side / name).write_text(textwrap.dedent(text).lstrip("\n"))
            runners[side] = BareSide(python, tmp_path / side, side, program, 60, store)
        sides = ProgramSides(
            old_runner=runners["old"],
            new_runner=runners["new"],
            tolerance=replace(TOLERANCE, store=store),
            timeout=60,
            has_network=False,
            secrets=Secrets([]),
            has_read_a_secret=lambda: False,
            program_location=Location(PurePath(program)),
            edit=SourceEdit(named_source("../old", tmp_path / "new"), SourceTree(tmp_path / "new")),
        )
        judgement = judge_program(sides)
        print(*judgement.lines, sep="\n")
        return judgement

    return judge_port


def places_of(judgement):
    return list(map(place_text, judgement.locations))


def is_allowed(judgement):
    return judgement.category in ("unchanged", "changed")


# Each port has SLIP where the right one has 0 and the wrong one has 1, and the place of that.
PORTS = {
    "lines move": (
        "import math\n\n\n" + textwrap.dedent(SPREAD).replace("value - middle", "value - middle + SLIP"),
        8,
    ),
    "a statement is split": (
        """
        rows = [1.0, 2.0, 6.0]
        def spread(values):
            middle = sum(values) / len(values)
            gaps = [abs(value - middle) + SLIP for value in values]
            total = sum(gaps)
            return total / len(values)
        width = spread(rows)
        print("width", width)
        """,
        4,
    ),
    "all is renamed": (
        """
        data = [1.0, 2.0, 6.0]
        def deviation(column):
            centre = sum(column) / len(column) + SLIP
            return sum(abs(item - centre) for item in column) / len(column)
        result = deviation(data)
        print("width", result)
        """,
        3,
    ),
    "it goes into a main function": (
        """
        def spread(values):
            middle = sum(values) / len(values)
            return sum(abs(value - middle) for value in values) / len(values)
        def main():
            rows = [1.0, 2.0, 6.0 + SLIP]
            width = spread(rows)
            print(f"The width is {width:.3f}.")
        main()
        """,
        5,
    ),
    "a print becomes a log": (
        textwrap.dedent(SPREAD).replace(
            'width = spread(rows)\nprint("width", width)',
            'width = spread(rows) + SLIP\nimport logging\nlogging.warning("width %.2f", width)',
        ),
        5,
    ),
    "a branch for each release": (
        textwrap.dedent(SPREAD).replace(
            'print("width", width)',
            'if NEW:\n    print("width", width + SLIP)\nelse:\n    print("width", width)',
        ),
        7,
    ),
}


@pytest.mark.parametrize("kind", PORTS)
def test_a_right_port_is_allowed(judge, kind):
    source, _ = PORTS[kind]

    judgement = judge(SPREAD, source.replace("SLIP", "0"))

    assert is_allowed(judgement)
    assert "not compared" not in "\n".join(judgement.lines)


@pytest.mark.parametrize("kind", PORTS)
def test_a_slip_is_named_at_its_line(judge, kind):
    source, line = PORTS[kind]

    judgement = judge(SPREAD, source.replace("SLIP", "1"))

    assert judgement.category == "introduced"
    assert f"main.py:{line}" in places_of(judgement)[:2]


@pytest.mark.parametrize(("slip", "category"), [("", "unchanged"), (" + 1", "introduced")])
def test_a_function_moves_to_another_file(judge, slip, category):
    function = f"""
        def spread(values):
            middle = sum(values) / len(values){slip}
            print("middle", middle)
            return sum(abs(value - middle) for value in values) / len(values)
    """
    rest = 'width = spread([1.0, 2.0, 6.0])\nprint("width", width)\n'
    old = textwrap.dedent(function).replace(" + 1", "") + rest

    judgement = judge(old, {"main.py": f"from stats import spread\n{rest}", "stats.py": function})

    assert judgement.category == category
    assert places_of(judgement)[:1] == (["stats.py:2"] if slip else [])


def test_a_slip_in_a_long_statement_is_named_at_its_own_line(judge):
    source = "total = sum(\n    [1, 2],\n    start=0,\n)\nprint(total)\n"

    assert places_of(judge(source, source.replace("=0", "=5")))[0] == "main.py:3"


def test_a_removed_statement_is_named_where_it_stood(judge):
    source = "rows = [3, 1, 2]\nrows.sort()\nfirst = rows[0]\nprint(first)\n"

    judgement = judge(source, source.replace("rows.sort()\n", ""))

    assert judgement.lines[0].startswith("main.py:2  a statement was removed here")


def test_a_statement_that_leaves_its_loop_is_an_edit(judge):
    source = "total = 0\nfor step in range(3):\n    size = step * 2\n    total += size\nprint(total + 0.5)\n"
    new = source.replace("    total += size", "total += size")

    assert places_of(judge(source, new))[0] == "main.py:4"


def test_a_packages_change_is_not_laid_at_an_edit_that_gives_the_same_value(judge):
    source = "rows = [1, 2]\ntotal = sum(rows) + n\nprint(total)\n"

    assert places_of(judge(source, source.replace("[1, 2]", "list(range(1, 3))")))[0] == "main.py:2"


def test_an_added_and_a_removed_print_are_reported_as_not_compared(judge):
    old = 'size = 3\nrate = 0.5\nprint("debug", rate)\ntotal = size * rate\nprint("total", total)\n'
    new = 'size = 3\nrate = 0.5\ntotal = size * rate\nprint("total", total)\nprint("rows", size)\n'

    judgement = judge(old, new)

    assert judgement.category == "unchanged"
    assert judgement.lines[1:] == [
        "not compared, as only the old code has it: main.py:3",
        "not compared, as only the new code has it: main.py:5",
    ]


def test_a_program_none_of_whose_results_pair_has_no_answer(judge):
    judgement = judge("import math\nprint(math.pi * 2)\n", "def area(r):\n    return r\nshown = [area(4)]\n")

    assert judgement.category == "unknown"
    assert judgement.lines[0].startswith("none of the old code's results")


def test_a_value_that_differs_has_no_answer_if_the_edit_removes_its_print(judge):
    old = 'rows = 4\nprint("rows", rows)\nloss = rows / 2\nprint("loss", loss)\n'

    judgement = judge(old, 'rows = 4\nprint("rows", rows)\nloss = rows / 3\n')

    assert judgement.category == "unknown"
    assert places_of(judgement) == ["main.py:3"]


@pytest.mark.parametrize(("shown", "is_right"), [("high", True), ("high * 2", False)])
def test_two_prints_that_become_one_are_compared_by_their_numbers(judge, shown, is_right):
    start = "low = 0.123456\nhigh = 7.5\n"
    new = f'{start}print(f"from {{low:.2f}} to {{{shown}}}")\n'

    assert is_allowed(judge(f'{start}print("low", low)\nprint("high", high)\n', new)) == is_right


def test_random_values_raise_no_alarm_across_an_edit(judge):
    old = "import random\nnoise = random.random()\nprint('noise', noise)\nprint(1 + len('ab'))\n"
    new = old.replace("print('noise', noise)", "import logging\nlogging.warning(f'drew {noise}')")

    assert is_allowed(judge(old, new))


def test_the_version_of_another_package_may_be_printed(judge):
    start = "first = '2.17.0' if NEW else '2.15.1'\nsecond = '2.0' if NEW else '1.0'\n"

    assert is_allowed(
        judge(
            f"{start}print('using', first, len(start := 'a'))\n",
            f"{start}print('using', second, len(start := 'a'))\n",
        )
    )


def test_the_projects_own_version_may_go_up(judge):
    source = (
        "import lib\n__version__ = '0.5.0'\nlib.send(__version__)\nprint('shop', __version__, 1.5 + n * 0)\n"
    )

    assert is_allowed(judge(source, source.replace("0.5.0", "0.5.1")))


def test_of_many_edits_the_nearest_is_named_at_the_line_with_the_values_name(judge):
    source = """
        class Box:
            unit = str(UNIT)
            def __init__(self, height, width):
                self.height = height
                self.width = width
        def doubled(box):
            made = lambda: Box(
                ARGUMENTS
            )
            return made()
        print(doubled(Box(1, 2)).width)
    """
    old = source.replace("UNIT", "1").replace("ARGUMENTS", "box.height * 2, box.width * 2")
    new = source.replace("UNIT", "'1'").replace(
        "ARGUMENTS", f"height=box.height * 2,\n{' ' * 16}width=box.width * 3"
    )

    assert places_of(judge(old, new))[0] == "main.py:9"


def test_an_added_part_of_a_rewritten_statement_comes_before_other_edits(judge):
    start = "def grown(depth, rate=2):\n    if depth == 0:\n        return rate\n"
    old = f"{start}    size = 1 + grown(depth - 1, rate=rate)\n    return size\nprint(grown(1, 5))\n"
    new = old.replace(
        "size = 1 + grown(depth - 1, rate=rate)", "inner = grown(depth - 1)\n    size = inner + 1"
    )

    assert places_of(judge(old, new))[0] == "main.py:4"


ROWS = "import lib, logging, random\nrows = [1.0, 2.0, 6.0]\nprint('rows', len(rows))\n"
# Each has the old code, the new code with a gap, and what fills that in a right and in a wrong port.
REWRITES = {
    "a helper prints": (
        "print('low', min(rows))\nprint('top', max(rows))",
        "def show(name, value):\n    print(name, value)\nshow('low', min(rows))\nshow('top', GAP(rows))",
        ("max", "sum"),
    ),
    "two prints become a loop": (
        "print('score', min(rows))\nprint('score', max(rows))",
        "for function in (min, GAP):\n    print('score', function(rows))",
        ("max", "sum"),
    ),
    "a print is split": (
        "print('low', rows[0], 'top', rows[2])",
        "print('low', rows[0])\nprint('top', rows[GAP])",
        ("2", "1"),
    ),
    "the values change places": (
        "low, top = 0.25, 0.75\nprint('low %.2f top %.2f' % (low, top))",
        "low, top = 0.25, 0.75\nprint(f'GAP')",
        ("top {top} low {low}", "low {top} top {low}"),
    ),
    "a log shows a percentage": (
        "print('share', rows[0] / 3)",
        "logging.warning(f'Keras 3 share {rows[GAP] / 3:.1%}')",
        ("0", "1"),
    ),
    "a log shows a truth": (
        "print('sorted', rows == sorted(rows))",
        "logging.warning('sorted %s', rows == sorted(rows, reverse=GAP))",
        ("False", "True"),
    ),
    "a loop may be empty": (
        "for row in rows[2:]:\n    print('odd', row)",
        "for item in rows[GAP:]:\n    print(f'Outlier: {item}')",
        ("2", "3"),
    ),
    "an error may be swallowed": (
        "print('ratio', rows[1] / 4)",
        "try:\n    logging.warning(f'The ratio is {rows[1] / GAP}')\nexcept Exception:\n    pass",
        ("4", "0"),
    ),
    "keywords become a dictionary": (
        "lib.send(rows[0], rows[2])",
        "lib.send({'low': rows[GAP], 'top': rows[2]})",
        ("0", "2"),
    ),
    "a setting is respelled": (
        "settings = {'lr': 0.5}\nlib.send(settings)\nprint(list(settings.values()))",
        "settings = {'learning_rate': GAP}\nlib.send(settings)\nprint(list(settings.values()))",
        ("0.5", "0.05"),
    ),
    "a seed may be lost": (
        "random.seed(1)\nprint(random.random())",
        "chance = random.Random(GAP)\nprint(chance.random())",
        ("1", "None"),
    ),
}


@pytest.mark.slow
@pytest.mark.parametrize("is_right", [True, False])
@pytest.mark.parametrize("kind", REWRITES)
def test_only_the_right_version_of_a_rewrite_is_allowed(judge, kind, is_right):
    old, new, (right, wrong) = REWRITES[kind]

    judgement = judge(ROWS + old, ROWS + new.replace("GAP", right if is_right else wrong))

    assert is_allowed(judgement) == is_right


def test_a_rewritten_call_that_left_its_loop_comes_before_the_part_split_off_it(judge):
    start = "seen = []\ndef work():\n    for step in range(3):\n"
    end = "work()\nlast = len(seen) + 0.5\nprint(last)\n"
    old = f"{start}        seen.append(step)\n{end}"
    new = f"{start}        entry = (step,)\n    seen.append(*entry)\n{end}"

    assert places_of(judge(old, new))[0] == "main.py:5"


def test_a_model_may_be_saved_under_the_ending_that_the_new_release_wants(judge):
    source = "import lib\nrows = [1.5]\npath = 'best.h5'\nlib.save(rows, path)\nprint('saved', path, rows)\n"

    assert is_allowed(judge(source, source.replace("best.h5", "best.weights.h5")))


def test_a_file_that_the_edit_no_longer_writes_blocks_and_one_that_it_adds_does_not(judge):
    start = "total = 5\nprint(total)\n"

    judgement = judge(
        f"{start}open('a.txt', 'w').write('1')\n",
        f"{start}with open('b.txt', 'w') as file:\n    file.write('1')\n",
    )

    assert judgement.category == "introduced"
    assert "a.txt is no longer written" in "\n".join(judgement.lines)
    assert "b.txt" not in "\n".join(judgement.lines)


@pytest.mark.parametrize(
    ("argument", "category"), [("list(rows)", "unchanged"), ("rows[::-1]", "introduced")]
)
def test_the_data_of_an_edited_call_of_a_library_is_compared(judge, argument, category):
    start = "import lib\nrows = [1.5, 2.5]\n"

    assert judge(f"{start}lib.send(rows)\n", f"{start}lib.send({argument})\n").category == category


def test_a_renamed_result_that_is_only_left_at_the_end_is_compared(judge):
    judgement = judge(
        "rows = [1, 5]\nodd = [row for row in rows if row > 2]\n",
        "rows = [1, 5]\nfound = [row for row in rows if row > 0]\n",
    )

    assert places_of(judgement) == ["main.py:2"]


def test_a_notebooks_cells_pair_when_one_is_added(judge):
    cells = ["rows = [1, 2]", "1 / 0", "total = sum(rows)\nprint(total)"]
    tags = {2: ["raises-exception"]}
    new = notebook("import math", *cells[:2], cells[2].replace("sum", "max"), tags={3: tags[2]})

    judgement = judge(notebook(*cells, tags=tags), new, "main.ipynb")

    assert places_of(judgement)[0] == "main.ipynb, cell 4, line 1"


def test_a_cell_that_fails_on_both_sides_is_no_new_failure_once_it_has_moved(judge):
    cells = ["print(1 + len('a'))", "missing_name"]

    assert judge(notebook(*cells), notebook("import math", *cells), "main.ipynb").category == "unknown"


@pytest.mark.parametrize(("divisor", "category"), [(250, "unchanged"), (2500, "introduced")])
def test_a_log_with_fewer_decimals_does_not_hide_a_slip(judge, divisor, category):
    old = "import logging\nrows = [1.0]\nprint('loss', rows[0] / 250)"
    new = f"import logging\nrows = [1.0]\nlogging.warning('loss %.2f', rows[0] / {divisor})"

    assert judge(old, new).category == category


@pytest.mark.parametrize(("added", "category"), [(0, "unchanged"), (1, "unknown")])
def test_a_log_of_an_abridged_value_does_not_hide_a_slip(judge, added, category):
    start = """
        import logging
        class Row:
            def __init__(self): self.items = [float(number) for number in range(2000)]
            def __repr__(self): return f"[{self.items[0]} ... {self.items[-1]}]"
        row = Row()
        """
    old = f"{start}print('row', row)"
    new = f"{start}row.items[900] += {added}\n        logging.warning('row %s', row)"

    assert judge(old, new).category == category
