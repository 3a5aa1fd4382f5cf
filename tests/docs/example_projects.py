"""The small projects in which the pages' commands run.

A page names one in a comment above a command: `<!-- example: prices -->`.
"""

from tests.support.projects import commit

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
PIXELS = """\
def brightness(row):
    total = sum(row)
    return total / len(row)
"""
PIXEL_TESTS = """\
import numpy as np

from pixels import brightness


def test_brightness():
    assert brightness(np.array([200, 210, 190, 220], dtype=np.uint8)) > 0
"""
RANGES = """\
import numpy as np

sizes = np.array([[1.0, 10.0], [3.0, 50.0]])
widths = sizes.ptp(axis=0)
print("mean width", widths.mean())
"""
HOURS = """\
import pandas as pd

sales = pd.Series([3, 4, 5], index=pd.date_range("2024", periods=3, freq="H"))
monthly = sales.resample("M").sum()
print(monthly[0])
"""
RANGES_PROJECT = {".python-version": "3.11\n", "requirements.txt": "numpy==1.26.4\n", "ranges.py": RANGES}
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
    "weak-test": {
        "requirements.txt": "numpy==1.26.4\n",
        "pixels.py": PIXELS,
        "tests/test_pixels.py": PIXEL_TESTS,
    },
    "brightness": {"requirements.txt": "numpy==1.26.4\n", "analyse.py": BRIGHTNESS},
    "hours": {".python-version": "3.11\n", "requirements.txt": "pandas==2.2.3\n", "hours.py": HOURS},
    "flask": {"requirements.txt": "flask==2.1.3\n"},
    "slipped-ranges": RANGES_PROJECT,
    "ported-ranges": RANGES_PROJECT,
}
# These projects are committed, and then get these files.
UNCOMMITTED_EDITS = {
    "slipped-ranges": {"ranges.py": RANGES.replace("sizes.ptp(axis=0)", "np.ptp(sizes)")},
    "ported-ranges": {"ranges.py": RANGES.replace("sizes.ptp(axis=0)", "np.ptp(sizes, axis=0)")},
}


def write_example_project(name, folder):
    """Write an example project's files into a folder."""
    _write_files(EXAMPLE_PROJECTS[name], folder)
    if name in UNCOMMITTED_EDITS:
        commit(folder, "2024-03-01")
        _write_files(UNCOMMITTED_EDITS[name], folder)


def _write_files(texts, folder):
    for relative_path, text in texts.items():
        path = folder / relative_path
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
