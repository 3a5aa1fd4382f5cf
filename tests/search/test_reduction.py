"""Shrinking scripts, with an oracle that runs them in this process."""

import contextlib
import io
import random
import traceback

import pytest

from harness.search.oracle import Oracle
from harness.search.reduction import reductions

PROGRAM = '''\
"""Scores orders."""
import json, statistics
from fractions import Fraction

LIMIT = 3


class Scorer:
    def __init__(self, base):
        self.base = base

    def describe(self):
        return json.dumps(self.base)

    def score(self, values, scale=0):
        total = sum(values)
        print("scoring", total)
        return Fraction(total, scale)


def load(count):
    rows = [{"id": number, "price": number * 2} for number in range(count)]
    rows.sort(key=lambda row: row["price"])
    return rows


def main():
    prices = [row["price"] for row in load(LIMIT)]
    print(statistics.mean(prices))
    scorer = Scorer(1)
    for attempt in range(2):
        with open("/dev/null") as nothing:
            if not nothing.read():
                print(f"{attempt}: {scorer.score(prices)}")


if __name__ == "__main__":
    main()
'''


def exception_of(script):
    """Run the script, and return what it raises, or None."""
    try:
        with contextlib.redirect_stdout(io.StringIO()):
            exec(compile(script, "script", "exec"), {"__name__": "__main__"})
    except Exception as raised:
        return raised
    return None


def reduced(script, fails=lambda raised: isinstance(raised, ZeroDivisionError)):
    """Return the smallest script that still `fails`, and how many runs that took."""
    frames = traceback.extract_tb(exception_of(script).__traceback__)
    failing_lines = [frame.lineno for frame in frames if frame.filename == "script"]
    oracle = Oracle(lambda candidate, _: "bad" if fails(exception_of(candidate)) else "good")
    steps = list(reductions(script, failing_lines, oracle, {}))
    assert all(fails(exception_of(step)) for step in steps)
    smallest = steps[-1] if steps else script
    return smallest, len(oracle.answers)


def test_functions_classes_and_loops_give_way_to_the_call_that_fails():
    smallest, runs = reduced(PROGRAM)

    assert len(smallest.splitlines()) <= 3
    assert "Fraction(" in smallest
    assert runs < 150


@pytest.mark.parametrize("seed", range(10))
def test_the_lines_that_change_a_value_stay_among_a_hundred_that_do_not(seed):
    chance = random.Random(seed)
    lines = ["v0 = 1"]
    lines += [f"v{number} = v{chance.randrange(number)} + 1" for number in range(1, 96)]
    needed = ["box = []", "box.append(1)", "box.append(2)", "[only] = box"]
    for place, line in zip(sorted(chance.sample(range(100), 4)), needed, strict=True):
        lines.insert(place, line)

    smallest, runs = reduced("\n".join(lines), lambda raised: "too many values" in str(raised))

    assert smallest.splitlines()[:2] in (needed[:2], needed[:3:2])
    assert len(smallest.splitlines()) <= 4
    assert runs < 120


def test_a_check_of_the_scripts_own_keeps_its_condition():
    script = "import math\nx = 1\ny = math.floor(2.5)\nif y == 2:\n    raise ValueError('wrong')\n"

    smallest, _ = reduced(script, lambda raised: "wrong" in str(raised))

    assert smallest.startswith("if ") or "\nif " in smallest
    assert "x = 1" not in smallest


def test_an_edit_that_an_f_string_cannot_hold_is_passed_over():
    script = 'pattern = r"\\d+"\nwidth = 3\nint(f"tag {pattern:>{width}}")\n'

    smallest, _ = reduced(script, lambda raised: "tag \\\\d" in str(raised))

    assert "width = " not in smallest
