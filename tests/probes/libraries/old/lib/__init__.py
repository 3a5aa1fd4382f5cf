"""A library before its upgrade. ../../new/ has it afterwards."""

from __future__ import annotations

import functools
import os
import warnings

__version__ = "1"
Inf = inf = float("inf")
if not os.environ.get("LIB_MODE"):
    switched = 1


def renamed(old, new):
    def decorate(function):
        @functools.wraps(function)
        def wrapper(*args, **kwargs):
            if old in kwargs:
                kwargs[new] = kwargs.pop(old)
            return function(*args, **kwargs)

        return wrapper

    return decorate


def product(values):
    warnings.warn("`product` is deprecated. Use `prod` instead.", DeprecationWarning, stacklevel=2)


def prod(values): ...
def aging(): ...
def retired(): ...
def encode(values, sparse=True): ...
def drop(labels, axis=0): ...
def fit(x): ...
def sample(size, seed=None): ...
def forward(x, fast=False): ...
def absorb(x, level=None): ...
def untold(make=None):
    return (make or Frame)()


@renamed("line_terminator", "lineterminator")
def write(lineterminator="\n"): ...


class Reader:
    def chunk(self): ...


class Frame:
    def __init__(self):
        self.rows = []

    def append(self, row) -> Frame:
        return self

    def head(self) -> Frame:
        return self

    def train(self):
        self.fitted = 1
        return self

    def __enter__(self):
        return self

    def __exit__(self, *failure): ...

    @property
    def size(self):
        return 0

    @property
    def is_sorted(self):
        return True


def read() -> Frame | Reader:
    return Frame()


class Base:
    def __init__(self, name=None, dynamic=False): ...
    def hook(self): ...
    def moved_down(self): ...


class Child(Base):
    def __init__(self, size=1, **kwargs):
        super().__init__(**kwargs)


class Optimizer:
    def __init__(self, rate=0.1, **kwargs): ...


class Legacy:
    def __init__(self, *args, **kwargs): ...


class Checkpoint:
    def __init__(self, path, weights_only=False, verbose=0): ...


class Config:
    def __init__(self, name=None, local_dir=None): ...


class Estimator:
    def __init__(self, loss="log"): ...
    def set_params(self, **parameters): ...
    def fit(self): ...


class Unlisted:
    def __init__(self, path): ...


class Fatal:
    def __init__(self): ...
