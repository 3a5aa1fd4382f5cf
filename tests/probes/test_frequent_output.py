"""Programs that print, log or write much take quicker ways, which must show the same differences."""

import random
import subprocess
from dataclasses import replace
from pathlib import Path

import numpy
import pytest

from harness.comparison.values.lines import Lines
from harness.comparison.values.rounding import differ_only_by_rounding
from harness.comparison.values.text_gaps import gap_of_lines
from harness.guest.watch.blocks import BlockSummariser
from harness.guest.watch.summaries import Summariser
from harness.guest.watch.texts import Masks, without_numpy_types
from tests.support.watching import TOLERANCE, ProgramJudge, bare_python

LATE_CHANGE = "(step + (NEW and step == 897) * 50)"
WAYS_TO_PRINT = {
    "an f-string": "print(f'step {VALUE / 7:.2f}', end=';', file=sys.stderr)",
    "a text": "print(f'item-' + chr(VALUE))",
    "a list": "print([0, VALUE])",
    "a stream": "sys.stdout.write('%d\\n' % VALUE)",
    "a log": "logging.warning('step %d', VALUE)",
    "a writer": "csv.writer(sys.stdout).writerow([VALUE])",
}


@pytest.fixture(scope="module")
def python(tmp_path_factory):
    return bare_python(tmp_path_factory.mktemp("bare"))


@pytest.mark.parametrize("statement", WAYS_TO_PRINT.values(), ids=WAYS_TO_PRINT)
def test_a_late_difference_is_found_though_the_program_skips_its_clean_up(python, tmp_path, statement):
    statement = statement.replace("VALUE", LATE_CHANGE)
    source = f"import csv, logging, os, sys\nfor step in range(900):\n    {statement}\nos._exit(0)"

    judgement = ProgramJudge(python, tmp_path).judge(source)

    assert judgement.category == "introduced"
    assert [location.line for location in judgement.locations] == [3]


def test_what_is_written_after_the_watchers_last_step_is_compared(python, tmp_path):
    judgement = ProgramJudge(python, tmp_path).judge(
        """
        import atexit, sys
        atexit._run_exitfuncs()
        for step in range(300):
            sys.stdout.write(f"{n if step == 299 else step} ")
        """
    )

    assert judgement.category == "introduced"


def test_a_frequent_print_prints_what_it_does_unwatched(python, tmp_path):
    programs = ProgramJudge(python, tmp_path)
    judgement = programs.judge(
        """
        import contextlib, io, os, pickle, sys
        for step in range(300):
            print(step, None, [step], "a", sep="|", end=None if step % 2 else ";", flush=True)
            print(sys.stdout.write("x"), __file__[0])
            print()
            with contextlib.redirect_stdout(io.StringIO()) as captured:
                print(step, "captured")
            print(captured.getvalue())
        print(pickle.loads(pickle.dumps(os._exit)).__name__)
        """
    )
    variables = {"SIDE": "old", "RUN": "0"}
    unwatched = subprocess.run([python, tmp_path / "main.py"], env=variables, capture_output=True, text=True)

    assert judgement.category == "unchanged"
    assert programs.old.printed[0] == unwatched.stdout


def test_the_quick_look_at_lines_never_passes_what_the_tolerance_does_not():
    chance = random.Random(0)
    numbers = ["1.5", "1.50001", "1.6", "100000", "100001", "1e5", "-1.5", "01e5", "1.5.1", "1.5_", "nan"]
    others = [",", " ", "\t", "(", ")", "a", "", ".", "-", "np.float64(", ", dtype="]
    passed_count = 0
    for _ in range(20_000):
        old_parts = chance.choices(numbers + others, k=4)
        new_parts = list(old_parts)
        new_parts[chance.randrange(4)] = chance.choice(numbers + others)
        old = "".join(old_parts)
        new = "".join(new_parts)
        if old != new and differ_only_by_rounding([old], [new], TOLERANCE):
            passed_count += 1
            assert TOLERANCE.is_same_text(without_numpy_types(old), without_numpy_types(new))

    assert passed_count > 5


def test_one_changed_line_is_named_among_many_that_are_only_rounded_otherwise():
    old = [f"{step},{step / 7}\n" for step in range(3000)]
    new = [f"{step},{step / 7 + 1e-9}\n" for step in range(3000)]
    new[2990] = "2990,1.5\n"
    old_text = Lines.from_text("\n".join(old))

    gap = gap_of_lines([old_text] * 3, [Lines.from_text("\n".join(new))] * 3, replace(TOLERANCE))

    assert gap.is_steady
    assert gap.excerpt == (2 * 2990 + 1, old[2990].strip(), new[2990].strip())


def summary_of(value, folder):
    blocks = BlockSummariser(TOLERANCE.rtol, TOLERANCE.atol, folder)
    return Summariser(Masks({"/the/job": "…"}), blocks).summarise(value)


@pytest.mark.parametrize("numbers", [list(range(-50, 50)), [0.5, numpy.nan, numpy.inf, -3.0] * 25])
def test_a_list_has_the_blocks_of_an_array_with_its_numbers(tmp_path, numbers):
    of_the_list = summary_of(numbers, tmp_path)
    of_the_array = summary_of(numpy.array(numbers), tmp_path)

    for path in (" numbers", " integers", " words", ", on average,", ", in its share of missing numbers,"):
        assert of_the_list.get(path) == of_the_array.get(path)


@pytest.mark.parametrize(
    ("old", "new", "is_same"),
    [
        (["loss  1.5", None], ["loss 1.5", None], True),
        (["/the/job/a", "np.float64(1.5)"], [Path("…/a"), "1.5"], True),
        (["a  b", "1"], ["a b", "1"], False),
        (["ab", "c"], ["a", "bc"], False),
        ([1, "2"], ["2", 1], False),
        (["item 1", 10**200], ["item 1", 10**200 + 1], False),
    ],
)
def test_late_texts_of_a_long_list_count_without_their_padding_and_folders(tmp_path, old, new, is_same):
    start = ["first"] * 100

    assert (summary_of(start + old, tmp_path) == summary_of(start + new, tmp_path)) == is_same
