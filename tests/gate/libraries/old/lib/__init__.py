"""A library before an upgrade that renames much, and gives good and bad hints about it."""

import warnings

from . import jobs, masked, tools  # noqa: F401

inf = Inf = float("inf")
NINF = -inf
clean = tools.clean


def _warn(message):
    warnings.warn(message, DeprecationWarning, stacklevel=3)


def product(a, b):
    _warn("`product` is deprecated. Use `prod` instead.")
    return a * b


def half(number):
    _warn("`half` is deprecated. Use `floor_half` instead.")
    return number // 2 if isinstance(number, int) else float(number) / 2


def lost():
    _warn("`lost` is deprecated. Use `found` instead.")


def doubled(number):
    return number + number


def parse(text, skip_bad=True, skip_blank=True):
    if not skip_bad:
        _warn("The skip_bad argument is deprecated. Use on_bad instead.")
    return len(text)


def encode(number, sparse=True, strict=False):
    return [number] if sparse else number


class Optimizer:
    def __init__(self, rate=0.001, **options):
        if "lr" in options:
            _warn("`lr` is deprecated, please use `rate` or use the old one, e.g.,lib.LegacyOptimizer.")
        self.rate = rate


class Saver:
    def __init__(self, period=1):
        self.period = period

    def store(self, value):
        warnings.warn("`store` is deprecated. Use .save instead.", DeprecationWarning, stacklevel=2)


def total(a, b):
    return a + b


def log_in(password=None):
    _warn("`password` is deprecated. Use `open_session` instead.")
