"""The library of ../old/kit.py, after its upgrade."""

from __future__ import annotations

import abc
import collections
import contextlib
import subprocess
import warnings
from collections.abc import Iterator


def limit(low, high, is_open=False, clamp=False):
    return low, high, clamp


def scale(data, times=1):
    return data * times


def rounds(values, max_iter=10, n_iter=None):
    if n_iter is not None:
        max_iter = n_iter
    return max_iter


def total(values, exact=False):
    return None, bool(exact)


def cookie(key, value="", former=None, *, server=None):
    if former is not None:
        warnings.warn("The server as the first argument is deprecated.", DeprecationWarning, stacklevel=2)
        return value, former
    return key, value


def tree(root, ident="id"):
    return {ident: root}


class _Option:
    def __init__(self, name, help=None):
        self.help = help


def option(name, cls=None, **settings):
    return (cls or _Option)(name, **settings).help


def axis(kind, **options):
    for name in options:
        raise TypeError(f"unexpected keyword argument {name!r}")


def connect(autocommit=False):
    if autocommit:
        raise ValueError("autocommit=True is no longer supported")


_started = []


def start():
    _started.append(True)


def pause(delay):
    if not _started:
        raise RuntimeError("It has not been started.")


def _refuse():
    raise RuntimeError("Write it by hand.")


def retire():
    return _refuse()


def launch(marker, **options):
    subprocess.run(["touch", marker], check=True)


class Arrow:
    def __init__(self, start, **properties):
        for name, value in properties.items():
            getattr(self, f"set_{name}")(value)

    def set_color(self, color): ...


class Callback:
    def __new__(cls, *args, **kwargs):
        raise DeprecationWarning("`Callback` is deprecated. Use `kit.Arrow` instead.")


class Store(abc.ABC):
    @abc.abstractmethod
    def read(self): ...


class Timeout:
    async def __aenter__(self): ...
    async def __aexit__(self, *failure): ...


def timeout(seconds) -> Timeout:
    return Timeout()


@contextlib.contextmanager
def quiet() -> Iterator[None]:
    yield


class Table:
    def head(self): ...

    def sum(self, **options):
        for name in options:
            raise TypeError(f"sum() got an unexpected keyword argument {name!r}")

    def rows(self) -> Iterator[tuple[int, Table]]:
        yield 0, self


class Reader:
    def __init__(self):
        self._tables = iter([Table()])

    def __iter__(self):
        return self

    def __next__(self) -> Table:
        return next(self._tables)


def documented():
    return eval("'name', Table()")


def records() -> Iterator[tuple]:
    return iter([collections.namedtuple("Record", "size")(1)])


def record() -> tuple:
    return next(records())


def built():
    table = Table()
    table.head()
    return table


def opaque():
    return eval("Table()")


def annotated_later() -> Table:
    return Table()


def misdocumented():
    """Make a table.

    Returns
    -------
    Reader
    """
    return Table()


class _Decoder:
    @classmethod
    def __call__(cls, data, spec=None): ...


decode = _Decoder()
