"""A library whose upgrade changes how calls are taken, and what they give. ../new/ has it afterwards."""

from __future__ import annotations

import collections
import contextlib
from collections.abc import Iterator


def limit(low, high, clamp=False):
    return low, high, clamp


def scale(values, factor=1):
    return values * factor


def rounds(values, n_iter=5):
    return n_iter


def total(values, level=None, exact=False):
    return level, bool(exact)


def cookie(server, key, value=""):
    return key, value


def tree(root, names={"id": "id"}):  # noqa: B006
    return {names["id"]: root}


def option(name, **settings):
    return settings.pop("help", None)


def axis(kind, **options):
    return options.get("basex")


def connect(autocommit=False): ...
def retire(): ...
def start(): ...
def pause(seconds): ...
def launch(marker, fast=False): ...


class Arrow:
    def __init__(self, start, dpi=1, color=None): ...


class Callback:
    def __init__(self, metrics): ...


class Store:
    def read(self): ...


class timeout:
    def __init__(self, seconds): ...
    def __enter__(self): ...
    def __exit__(self, *failure): ...
    async def __aenter__(self): ...
    async def __aexit__(self, *failure): ...


class quiet(contextlib.nullcontext): ...


class Table:
    def append(self, row): ...
    def head(self): ...
    def sum(self, level=None): ...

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
    """Make a name and a table.

    Returns
    -------
    name : str
    table : `~kit.Table`
    """
    return eval("'name', Table()")


def records():
    return iter([collections.namedtuple("Record", "size")(1)])


def record():
    return next(records())


def built():
    table = Table()
    table.head()
    return table


def opaque():
    return eval("Table()")


def annotated_later():
    return eval("Table()")


def misdocumented():
    return Table()


class _Decoder:
    def __call__(self, data, spec=None): ...


decode = _Decoder()
