"""What the watcher records of a suite, in a real pytest with no isolation."""

import json
import os
import subprocess
import sys

import pytest

from harness import guest
from harness.guest.pytest_recorder import JOB_VARIABLE, WATCH_VARIABLE
from harness.guest.watch.events import ORDER_FILE
from harness.guest.watch_start import GUEST_PACKAGE_NAME
from harness.probes.tests.recordings import read_suite_values
from harness.probes.tests.watching import Watching

CODE = """
import contextlib, random
def _inner(n): return n + 1
def outer(n):
    '''Its docstring.'''
    return _inner(n) * 2
def halves(n):
    yield n / 2
def fill(numbers): numbers.append(7)
@contextlib.contextmanager
def opened():
    yield 5
def draw(): return random.random()
class Shop:
    def __init__(self): self.size, self._cache = 3, 4
def shop(): return Shop()
"""
TESTS = """
import random, pytest, shop
@pytest.fixture(scope="module")
def shared(): return shop.outer(10)
def test_outer(): assert shop.outer(1) and shop.outer.__doc__
def test_generator(): list(shop.halves(3))
def test_in_place(): shop.fill([])
def test_through_a_library():
    with shop.opened(): pass
def test_object(): shop.shop()
def test_first_user(shared): pass
def test_second_user(shared): pass
def test_unseeded(): shop.draw()
def test_seeds(): random.seed(0)
def test_relies_on_that_seed(): assert shop.draw() == random.Random(0).random()
"""


def watched(folder, shift, *arguments):
    """Run the suite, and return the numbers that each test was given."""
    job = folder / f"job-{len(list(folder.iterdir()))}"
    (job / "in").mkdir(parents=True)
    (job / "out").mkdir()
    (job / "in" / GUEST_PACKAGE_NAME).symlink_to(guest.PACKAGE)
    (job / "in/recorder.py").symlink_to(guest.PYTEST_RECORDER)
    order = Watching(job, salt="salt", shift=shift).for_the_recorder()
    order |= {"roots": ["."], "rtol": 1e-4, "atol": 1e-5, "environment_is_shared": True}
    (job / "in" / ORDER_FILE).write_text(json.dumps(order))
    variables = {JOB_VARIABLE: str(job), WATCH_VARIABLE: ".", "PYTHONPATH": str(job / "in")}
    variables |= {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1", "PYTHONDONTWRITEBYTECODE": "1", "PATH": os.defpath}
    command = [sys.executable, "-m", "pytest", "-p", "recorder", *arguments]
    subprocess.run(command, cwd=folder / "team", env=variables, check=True)
    return {
        name.partition("::test_")[2]: numbers_in(values)
        for name, values in read_suite_values(job / "out", job).items()
    }


def numbers_in(values):
    leaves = [
        leaf for result in values.results for value in result.values.values() for leaf in value.values()
    ]
    return [content for kind, content in leaves if kind == "number" and content is not None]


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "team").mkdir()
    (tmp_path / "team/shop.py").write_text(CODE)
    (tmp_path / "team/test_shop.py").write_text(TESTS)
    return tmp_path


@pytest.mark.parametrize("shift", [0, 1])
def test_a_result_is_what_reaches_a_test(folder, shift):
    numbers = watched(folder, shift)

    assert {name: found for name, found in numbers.items() if "seed" not in name} == {
        "outer": [4],
        "generator": [1.5],
        "in_place": [7],
        "through_a_library": [5],
        "object": [3],
        "first_user": [22],
        "second_user": [22],
    }


def test_a_test_draws_the_same_numbers_whichever_came_before(folder):
    assert watched(folder, 0)["unseeded"] == watched(folder, 0, "-k", "unseeded")["unseeded"]
