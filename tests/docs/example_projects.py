"""The small projects in which the pages' commands run.

A page names one in a comment above a command: `<!-- example: prices -->`.
"""

PRICES = """\
import numpy as np


def average(prices):
    return np.mean(prices) if prices else np.NaN
"""
PRICE_TESTS = """\
import math

from prices import average


def test_average():
    assert average([1, 3]) == 2


def test_no_prices():
    assert math.isnan(average([]))
"""
BRIGHTNESS = """\
import numpy as np

row = np.array([200, 210, 190, 220], dtype=np.uint8)
brightness = sum(row) / len(row)
print(f"brightness {brightness:.1f}")
"""
PRICES_PROJECT = {
    ".python-version": "3.11\n",
    "requirements.txt": "numpy==1.26.4\n",
    "prices.py": PRICES,
    "tests/test_prices.py": PRICE_TESTS,
}
THREE_PINS = "requests==2.28.2\ntabulate==0.8.10\nnumpy==1.24.4\n"

EXAMPLE_PROJECTS = {
    "prices": PRICES_PROJECT,
    "mended-prices": PRICES_PROJECT | {"prices.py": PRICES.replace("np.NaN", "np.nan")},
    "three-pins": PRICES_PROJECT | {"requirements.txt": THREE_PINS},
    "brightness": {"requirements.txt": "numpy==1.26.4\n", "analyse.py": BRIGHTNESS},
    "flask": {"requirements.txt": "flask==2.1.3\n"},
}


def write_example_project(name, folder):
    """Write an example project's files into a folder."""
    for relative_path, text in EXAMPLE_PROJECTS[name].items():
        path = folder / relative_path
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
