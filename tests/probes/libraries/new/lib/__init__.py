"""The library of ../../old/, after its upgrade."""

from __future__ import annotations

import functools
import os
import warnings

__version__ = "2"
inf = float("inf")
if os.environ.get("LIB_MODE"):
    Inf = inf


def __getattr__(name):
    advice = " Use `lib.inf` instead." if name == "Inf" else ""
    raise AttributeError(f"module 'lib' has no attribute {name!r}.{advice}")


def takes_seed(function):
    @functools.wraps(function)
    def wrapper(*args, **kwargs):
        return function(*args, rng=kwargs.pop("seed", None), **kwargs)

    return wrapper


def newer(): ...
def prod(values): ...
def encode(values, sparse_output=True): ...
def drop(labels, *, axis=0): ...
def fit(x, y): ...
def write(lineterminator="\n"): ...
def _forwarded(x): ...
def absorb(x, **options): ...
def untold(make=None):
    return (make or Frame)()


def aging():
    warnings.warn("`aging` is deprecated. Use `prod` instead.", FutureWarning, stacklevel=2)


def retired():
    raise NotImplementedError("`retired` was removed.")


@takes_seed
def sample(size, rng=None): ...


def forward(x, **options):
    return _forwarded(x, **options)


class Reader:
    def chunk(self): ...


def _remember(frame):
    frame.fitted = 1


class Frame:
    def __init__(self):
        self.rows = []
        self.size = 0

    def head(self) -> Frame:
        return self

    def train(self):
        _remember(self)
        return self

    def __enter__(self):
        return self

    def __exit__(self, *failure): ...


def read() -> Frame | Reader:
    return Frame()


class Base:
    def __init__(self, name=None): ...


class Child(Base):
    def __init__(self, size=1, **kwargs):
        super().__init__(**kwargs)

    def moved_down(self): ...


class Optimizer:
    def __init__(self, rate=0.1, **kwargs):
        if kwargs:
            raise ValueError(f"Argument(s) not recognized: {kwargs}")


class Legacy:
    def __init__(self, *args, **kwargs):
        raise ImportError("Legacy is not supported.")


class Checkpoint:
    def __init__(self, path, weights_only=False, verbose=0):
        if not path.endswith(".weights" if weights_only else ".model"):
            raise ValueError(f"The path has the wrong ending. Received: path={path}")


class Config:
    def __init__(self, name=None, local_dir=None):
        if local_dir is not None:
            raise DeprecationWarning("`local_dir` is deprecated. Use `storage_path` instead.")


class Estimator:
    def __init__(self, loss="log_loss"):
        self.loss = loss

    def set_params(self, **parameters):
        vars(self).update(parameters)

    def validate(self):
        if self.loss != "log_loss":
            raise ValueError("The 'loss' parameter must be 'log_loss'.")

    def fit(self):
        self.validate()


class Unlisted:
    def __init__(self, path):
        open(path, "w").close()


class Fatal:
    def __init__(self):
        os._exit(3)
