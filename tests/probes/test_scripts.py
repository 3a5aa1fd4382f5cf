"""Tests of the script probe's verdicts, with the real watcher and Python's own modules."""

import random
import subprocess
from pathlib import Path, PurePath

import pytest

from harness.comparison.values.leaves import Leaf, gap_of_leaves, is_same_leaf
from harness.comparison.values.outcome import RUNS_FOR_A_NARROW_GAP, RUNS_FOR_A_RANDOM_VALUE
from harness.core.errors import UsageError
from harness.core.location import Location
from harness.formats.places import place_text
from harness.guest.watch.blocks import BlockSummariser
from harness.guest.watch.events import NUMBER, SUMS
from harness.probes.scripts.program import read_program
from harness.probes.scripts.running import RunMode
from harness.sides.source_tree import SourceTree
from tests.support.watching import TOLERANCE, ProgramJudge, bare_python, notebook


@pytest.fixture(scope="module")
def python(tmp_path_factory):
    return bare_python(tmp_path_factory.mktemp("bare"))


@pytest.fixture
def programs(python, tmp_path):
    # The current folder is left elsewhere, so that nothing can rely on it.
    return ProgramJudge(python, tmp_path)


def places_of(judgement):
    return list(map(place_text, judgement.locations))


def test_it_names_the_first_line_with_both_values_and_the_warnings_there(programs):
    judgement = programs.judge(
        """
        import warnings
        unrelated = 1 + NEW
        def total(row):
            warnings.warn(*("overflow", RuntimeWarning) if NEW else ("it will wrap", FutureWarning), 2)
            return sum(row) % (256 if NEW else 10**6)
        _ = unrelated * 2
        brightness = total([200, 210, 190, 220]) / 4
        print(f"row: {brightness:.1f}")
        """
    )

    assert judgement.category == "introduced"
    assert places_of(judgement) == ["main.py:5", "main.py:8"]
    assert judgement.lines == [
        "main.py:5  the result of total was 820, and is now 52",
        "main.py:8  it printed 'row: 205.0', and now prints 'row: 13.0'",
        "main.py:4  the new side warns: overflow",
    ]


def test_a_changed_value_has_the_column_of_its_statement_and_of_its_print(programs):
    judgement = programs.judge("if True:\n    total = n\nunused = 0; print(total)")

    assert judgement.locations == [
        Location(PurePath("main.py"), line=2, column=4),
        Location(PurePath("main.py"), line=3, column=12),
    ]


@pytest.mark.parametrize(
    ("name", "source", "line", "cell"),
    [
        pytest.param("main.py", "if NEW: 1 / 0", 1, None, id="an exception"),
        pytest.param(
            "main.py", "import os\nif True: os.system('echo $SIDE')", 2, None, id="a child's output"
        ),
        pytest.param("a.ipynb", notebook("%time total = n"), 1, 1, id="a line that IPython moved"),
        pytest.param("a:1.py", "if NEW: 1 / 0", 1, None, id="a name that looks like a place"),
    ],
)
def test_a_location_has_no_column_where_none_is_known(programs, name, source, line, cell):
    assert programs.judge(source, name).locations == [Location(PurePath(name), line, cell)]


def test_a_file_that_no_known_line_wrote_is_located_at_the_program(programs):
    # The C library writes it, which Python's audit hooks do not see.
    judgement = programs.judge(
        "import ctypes\nif NEW: ctypes.CDLL(None).creat(bytes('a.txt', 'ascii'), 0o644)"
    )

    assert judgement.lines == ["main.py  a.txt is written only now"]
    assert judgement.locations == [Location(PurePath("main.py"))]


def test_a_value_too_large_for_a_first_run_is_still_named_as_the_origin(programs):
    judgement = programs.judge(
        """
        rows = [NEW and step == 55_555 for step in range(60_000)]
        total = sum(rows)
        print(total)
        """
    )

    assert judgement.lines[0].startswith("main.py:1  rows has other values, first among its items 55,5")


def test_the_warnings_at_a_line_are_shown_with_it(programs):
    judgement = programs.judge(
        """
        from warnings import warn
        x = warn("overflow", RuntimeWarning) or 13.0 if NEW else warn("it will wrap", FutureWarning) or 205.0
        """
    )

    assert judgement.lines == [
        "main.py:2  x was 205.0, and is now 13.0  (the new side warns there: overflow)"
        "  (the old side warned there: it will wrap)"
    ]


BREAKS = {
    "a key": ("scores = {'loss': 1, 'b' if NEW else 'a': 2}\nprint(scores)", "had the keys ['a', 'loss']"),
    "an order": ("names = sorted('ab', reverse=NEW)\nprint(names)", "names[0] was 'a', and is now 'b'"),
    "a large integer": ("print(10**9 + NEW)", "1000000001"),
    "a missing number": ("mean = float('nan') if NEW else 2.0", "was 2.0, and is now nan"),
    "one item of many": (
        "rows = [step / 7 + (NEW and step == 31_337) * 500 for step in range(50_000)]",
        "rows has other values, first among its items 31,311 to 31,359",
    ),
    "a late print": ("for step in range(900): print(step + (NEW and step == 850))", "what it prints later"),
    "a print less": (
        "for step in range(3 - NEW): print('step')",
        "it printed 3 times, and now prints 2 times",
    ),
    "a log less": (
        "import logging\nfor step in range(3 - NEW): logging.warning('step')",
        "it printed 3 times, and now prints 2 times",
    ),
    "a log less through an adapter": (
        "import logging\nlog = logging.LoggerAdapter(logging.getLogger('shop'), {})\n"
        "def work(): log.error('step')\nfor step in range(3 - NEW): work()",
        "it printed 3 times, and now prints 2 times",
    ),
    "a generator": ("print(*(step + NEW for step in range(3)))", "now prints '1 2 3'"),
    "an object": (
        "class Fit:\n    def __init__(self): self.slope = 2 + NEW\nfit = Fit()",
        "slope was 2, and is now 3",
    ),
    "what main ends with": ("def main():\n    score = 0.5 + NEW\nmain()", "score was 0.5, and is now 1.5"),
    "beside a time": (
        "import time\nstart = time.time()\nn = 5 + NEW\nprint(f'{n} rows in {time.time() - start} s')",
        "n was 5, and is now 6",
    ),
    "beside chance": ("import random\nprint(12 - 2 * NEW, random.random())", "was 12, and is now 10"),
    "a model that no longer learns": (
        "import random\naccuracy = (0.5 if NEW else 0.97) + random.random() / 50",
        f"in {RUNS_FOR_A_RANDOM_VALUE} runs, and is now 0.5",
    ),
    "a log": ("import logging\nstep = 3 + NEW\nlogging.warning('step %s', step)", "main.py:2  step was 3"),
    "a line that is drawn over": (
        "for step in range(3): print(f'\\r{step + NEW}', end='')",
        "was 0, and is now 1",
    ),
    "a fallback": (
        "try: __import__('absent' if NEW else 'json')\nexcept ImportError: print(0)",
        "it printed 0 times, and now prints 1 time",
    ),
    "an exit": ("import sys\nsys.exit(3 * NEW)", "main.py:2  SystemExit: 3"),
    "a crash": ("import os\nif NEW: os.abort()", "SIGABRT"),
}


@pytest.mark.parametrize(("source", "expected"), BREAKS.values(), ids=BREAKS)
def test_what_blocks(programs, source, expected):
    judgement = programs.judge(source)

    assert judgement.category == "introduced"
    assert expected in "\n".join(judgement.lines)


SOUND = {
    "chance": "import random\nprint(random.gauss(0, 1), [random.random() for _ in range(500)])",
    "a coin": "import random\nprint(RUN != 4 if NEW else RUN == 5, random.random() > 2)",
    "rounding": "print(round(1 + 1e-6 * NEW, 3), [0.1 + 1e-7 * NEW] * 0)\nx = [0.1 + 1e-7 * NEW] * 5000",
    "a steadily other time": (
        "import time\nstart = time.perf_counter()\ntime.sleep(0.1 * NEW)\n"
        "report = {'took': round(time.perf_counter() - start, 1), 'rows': 3}\nprint(report)"
    ),
    "a print now and then": (
        "import time\nt = time.time()\ntime.sleep(0.5 * NEW)\nif time.time() - t > 0.4: print('busy')"
    ),
    "ids and addresses": "import os, tempfile\nprint(os.getpid(), object(), tempfile.mkdtemp())",
    "a set": "for word in set('abcdefgh'): print(word)\nprint(set('abcdefgh'))",
    "a version": "print('using', '2.17.0' if NEW else '2.15.1')",
    "threads": (
        "import threading, time\ndef work(n):\n    time.sleep(abs(NEW * 2 - n) / 50)\n    print(n)\n"
        "for n in range(3): threading.Thread(target=work, args=[n]).start()"
    ),
}


@pytest.mark.parametrize("source", SOUND.values(), ids=SOUND)
def test_what_is_no_change(programs, source):
    assert programs.judge(source).category == "unchanged"


CHANGES = {
    "a type": ("total = 3.0 if NEW else 3", "total's type was int, and is now float"),
    "a printed form": (
        "class F(float):\n    def __repr__(self): return 'np.float32(1.0)' if NEW else '1.0'\nprint([F(1)])",
        "it printed '[1.0]', and now prints '[np.float32(1.0)]'",
    ),
    "a value that is rounded away": ("x = 1.001 + NEW / 1000\nprint(f'{x:.1f}')", "which changes no result"),
    "the time": ("import time\ntime.sleep(2.5 * NEW)", "s, and now takes"),
}


@pytest.mark.slow
@pytest.mark.parametrize(("source", "expected"), CHANGES.values(), ids=CHANGES)
def test_what_changes_and_does_not_block(programs, source, expected):
    judgement = programs.judge(source)

    assert judgement.category == "changed"
    assert expected in "\n".join(judgement.lines)


@pytest.mark.parametrize("output", ["print", "logging.warning"])
def test_it_is_no_result_how_often_a_library_calls_a_function_that_prints_or_logs(programs, output):
    judgement = programs.judge(f"import logging, lib\ndef report(): {output}('step')\nlib.repeat(report)")

    assert judgement.category == "changed"
    assert "main.py:2  it printed 3 times, and now prints 2 times, which changes no result" in judgement.lines


def test_equal_runs_need_no_more_and_random_values_are_counted(programs):
    assert programs.judge("x = 1\nprint(x)").lines == ["2 values are the same"]
    assert len(programs.old.runs) == 1
    assert len(programs.new.runs) == 1
    assert programs.judge("import random\nx = 1\nprint(x, random.random())").lines == [
        "2 values are the same; 1 random value could be compared only by shape and spread"
    ]


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        ("open('absent.csv')", "on the old side: main.py:1  FileNotFoundError"),
        ("error = KeyError(1)\nerror.add_note('a note')\nraise error", "main.py:3  KeyError: 1 a note"),
        ("assert not (NEW and RUN == 0)", "flaky: it failed on the new side, and passed its rerun"),
        ("assert not NEW and RUN == 0", "flaky: on the old side it passed"),
        ("assert NEW or RUN", "flaky: on the old side it failed"),
        ("if NEW: raise OSError('Temporary failure in name resolution')", "--network"),
        ("print(NEW)\nassert RUN == 0", "the runs with other seeds that would confirm it do not end"),
    ],
)
def test_what_has_no_answer(programs, source, expected):
    judgement = programs.judge(source)

    assert judgement.category == "unknown"
    assert expected in judgement.lines[0]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("source", "category", "expected"),
    [
        ("print(1)\ntime.sleep(60)", "unknown", "the old side got to main.py:3, and the new side got to"),
        ("x = 1 + NEW\nprint(x)\ntime.sleep(60)", "introduced", "main.py:2  x was 1, and is now 2"),
        ("time.sleep(60 * NEW)", "introduced", "main.py:2  it still runs after 3 s"),
        ("time.sleep(60 / (not NEW))", "introduced", "main.py:2  ZeroDivisionError"),
        ("time.sleep(60 * (not NEW))\n1 / 0", "unknown", "the new side failed"),
    ],
)
def test_at_the_time_limit_it_can_block_and_never_allows(programs, source, category, expected):
    judgement = programs.judge(f"import time\n{source}", timeout=3)

    assert judgement.category == category
    assert expected in judgement.lines[0]


def test_a_module_with_arguments_and_the_teams_own_imports(programs):
    programs.write("shop/__init__.py", "")
    programs.write("shop/prices.py", "def gross(net):\n    tax = net * (0.2 + NEW)\n    return net + tax")
    main = "import sys\nfrom .prices import gross\nprint(gross(int(sys.argv[1])))"

    judgement = programs.judge(main, "shop/__main__.py", "-m shop 100")

    assert judgement.lines[0] == "shop/prices.py:2  tax was 20.0, and is now 120.0"


def test_a_notebook_shows_several_breaks_and_installs_nothing(programs, tmp_path):
    cells = [
        "%pip install absent\n!pip install absent && touch installed\n%matplotlib inline\nimport math",
        "%%time\nfirst = 1\nsecond = math.gone if NEW else 2",
        "second + 1",
        "\nthird = 3 + NEW\nthird",
        "1 / 0",
        "%%writefile helper.py\nFOUR = 4",
        "import helper\nhelper.FIVE if NEW else helper.FOUR",
    ]

    judgement = programs.judge(notebook(*cells, tags={5: ["raises-exception"]}), "eda.ipynb")

    assert places_of(judgement) == [
        "eda.ipynb, cell 2, line 3",
        "eda.ipynb, cell 4, line 2",
        "eda.ipynb, cell 4, line 3",
        "eda.ipynb, cell 7, line 2",
    ]
    assert not (tmp_path / "installed").exists()


def test_a_cell_that_fails_on_both_sides_leaves_no_answer_unless_another_breaks(programs):
    without_a_break = programs.judge(notebook("1 / 0", "x = 1"), "a.ipynb")
    with_a_break = programs.judge(notebook("1 / 0", "x = 1 + NEW"), "a.ipynb")

    assert without_a_break.category == "unknown"
    assert places_of(with_a_break) == ["a.ipynb, cell 2, line 1"]


def test_a_watched_program_prints_what_it_does_unwatched(programs, python):
    source = """
        '''Its docstring.'''
        from __future__ import annotations
        import asyncio, dataclasses, enum, gc, inspect, multiprocessing, pickle, sys, weakref

        class Colour(enum.Enum):
            RED = 1
        @dataclasses.dataclass
        class Point:
            x: int = 0
            @property
            def loud(self):
                print("read")
        def numbers():
            '''Lazy.'''
            sent = yield print("first")
            return sent
        async def later():
            value = await asyncio.sleep(0, 5)
            return value
        def square(n):
            result = n * n
            print(result * 0)
            return result
        def main():
            point, stream = Point(), numbers()
            alive = weakref.ref(point)
            print(pickle.loads(pickle.dumps(point)), sorted(locals()), inspect.getgeneratorstate(stream))
            del point
            print(alive(), list(stream), asyncio.run(later()), list(Colour), flush=True)
            for method in ("fork", "spawn"):
                with multiprocessing.get_context(method).Pool(1) as pool:
                    print(pool.map(square, [1, 2]), flush=True)
                    pool.close()
                    pool.join()
        if __name__ == "__main__":
            main()
            print(__doc__, numbers.__doc__, sys.argv, sorted(globals()), sys._getframe().f_lineno)
    """
    judgement = programs.judge(source)
    unwatched = subprocess.run(
        [python, "main.py"],
        cwd=programs.folder,
        env={"SIDE": "old", "RUN": "0"},
        capture_output=True,
        text=True,
    )

    assert judgement.category == "unchanged"
    assert unwatched.returncode == 0
    assert programs.old.printed[0] == unwatched.stdout


def test_functions_that_cannot_be_watched_are_left_alone_and_named(programs):
    judgement = programs.judge(
        """
        def double(n):
            twice = 2 * n + NEW
            return twice
        assert double.__code__.co_names == ("NEW",)
        print(double(2))
        """
    )

    assert judgement.category == "introduced"
    assert places_of(judgement) == ["main.py:5"]
    assert judgement.left_out == ["the values inside its functions, since it fails when they are watched"]


def test_a_compiled_function_is_named_with_its_place(programs):
    judgement = programs.judge("def njit(function): return function\n@njit\ndef double(x): return 2 * x")

    assert judgement.left_out == ["the compiled function double (main.py:3)"]


def test_what_is_kept_does_not_grow_with_the_steps(programs):
    sizes = []
    for steps in (1_000, 100_000):
        programs.judge(f"total = 0\nfor step in range({steps}):\n    total += step")
        recording = programs.old.run(RunMode()).recording
        sizes.append(sum(map(len, recording.executions.values())))

    assert sizes[0] == sizes[1]


def test_one_changed_item_shows_in_the_blocks_and_noise_within_the_tolerance_does_not():
    chance = random.Random(0)
    summariser = BlockSummariser(TOLERANCE.rtol, TOLERANCE.atol, Path())

    def sums_of(numbers):
        leaf = Leaf(*summariser.of_items("", numbers, is_a_result=False)[" numbers"])
        assert leaf.kind == SUMS
        return leaf

    for _ in range(20):
        numbers = [chance.gauss(0, 1) * 10 ** chance.randint(0, 6) + 1 for _ in range(3000)]
        noisy = [number * (1 + chance.uniform(-5e-5, 5e-5)) for number in numbers]
        changed = list(noisy)
        index = chance.randrange(len(numbers))
        changed[index] = noisy[index] * 1.1 + 0.1

        assert is_same_leaf(sums_of(numbers), sums_of(noisy), TOLERANCE)
        assert not is_same_leaf(sums_of(numbers), sums_of(changed), TOLERANCE)


def test_two_sides_that_draw_alike_are_not_told_apart():
    chance = random.Random(0)
    draws = [chance.random, lambda: chance.lognormvariate(0, 2), lambda: chance.gauss(0, 1)]

    for draw in draws * 2000:
        old = [Leaf(NUMBER, draw()) for _ in range(RUNS_FOR_A_NARROW_GAP)]
        new = [Leaf(NUMBER, draw()) for _ in range(RUNS_FOR_A_NARROW_GAP)]

        early_gap = gap_of_leaves(old[:RUNS_FOR_A_RANDOM_VALUE], new[:RUNS_FOR_A_RANDOM_VALUE], TOLERANCE)

        if early_gap is not None:
            assert early_gap.is_narrow
            assert gap_of_leaves(old, new, TOLERANCE) is None


@pytest.mark.parametrize(
    ("typed", "expected"),
    [
        ("absent.py", "there is no such file"),
        ("'open", "no closing quotation"),
        ("-m", 'give "PATH'),
        ("", 'give "PATH'),
        ("run.sh", "--check takes any command"),
        ("merged.ipynb", "no valid notebook .*line 1 column 1"),
        ("empty.ipynb", "no cell of Python"),
    ],
)
def test_what_is_no_program_is_refused(programs, typed, expected):
    programs.write("run.sh", "")
    programs.write("merged.ipynb", "<<<<<<< HEAD")
    programs.write("empty.ipynb", notebook(" "))

    with pytest.raises(UsageError, match=expected):
        read_program(typed, SourceTree(programs.folder))


def test_a_path_with_a_space_needs_no_quotes_of_its_own(programs):
    programs.write("my job.py", "")

    assert read_program("my job.py", SourceTree(programs.folder)).path == "my job.py"
    assert read_program("python 'my job.py' --fast", SourceTree(programs.folder)).path == "my job.py"


def test_arguments_may_be_longer_than_any_file_name(programs):
    programs.write("main.py", "")
    title = "é" * 300

    assert read_program(f"main.py {title}", SourceTree(programs.folder)).arguments == [title]
