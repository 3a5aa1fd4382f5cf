"""The library of ../../old/, after its upgrade."""

from . import jobs, masked, tools  # noqa: F401

inf = float("inf")
_HINTS = {"NINF": " Use `-lib.inf` instead.", "half": " Use `floor_half` instead."}


def __getattr__(name):
    raise AttributeError(f"module 'lib' has no attribute {name!r}.{_HINTS.get(name, '')}")


def prod(a, b):
    return a * b


def floor_half(number):
    return number // 2


def double(number):
    return number + number


def doubled_up(number):
    return [number, number]


def parse(text, on_bad="raise", skip_blank=True):
    if on_bad not in ("raise", "skip"):
        raise ValueError(f"{on_bad} is no choice of on_bad")
    return len(text)


def encode(number, sparse_output=True):
    return [number] if sparse_output else number


class Optimizer:
    def __init__(self, rate=0.001):
        self.rate = rate


class LegacyOptimizer:
    def __init__(self, *arguments, **options):
        raise ImportError("There are no legacy optimizers.")


class Saver:
    def __init__(self):
        pass

    def save(self, value):
        pass


def log_in():
    pass


def open_session():
    pass
