"""Fit an exponential decay and write a short report."""

import platform
import sys
from datetime import date
from pathlib import Path

import numpy as np
import scipy
from scipy.optimize import curve_fit


def decay(t, height, rate, floor):
    return height * np.exp(-rate * t) + floor


hours = np.linspace(0, 12, 80)
measured = decay(hours, 40, 0.45, 3) + np.random.default_rng(9).normal(0, 0.4, hours.size)
params, covariance = curve_fit(decay, hours, measured, p0=[30, 1, 0])
lines = [
    f"# Decay fit of {date.today():%d %B %Y}",
    f"Python {platform.python_version()}, SciPy {scipy.__version__}",
]
for name, value, error in zip(["height", "rate", "floor"], params, np.sqrt(np.diag(covariance)), strict=True):
    lines.append(f"- {name}: {value} +/- {error:.4f}")
Path("fit.md").write_text("\n".join(lines) + "\n")
print("interpreter:", sys.executable)
print("model:", decay)
print(*lines, sep="\n")
