"""Saves the data that the old side's statements give, so that a later run can go on with it."""

from __future__ import annotations

import importlib
import io
import pickle
import time
from pathlib import Path
from typing import Any, Iterator

from .step_events import StatementId

# Every Python that a side may have reads this one.
PROTOCOL = 4
MOST_EXECUTIONS_PER_STATEMENT = 200
MOST_ITEMS_PER_VALUE = 100_000
LARGEST_VALUE = 32 * 2**20
LARGEST_FILE = 256 * 2**20
MOST_SECONDS = 10

# Only data is carried. A later release reads these, but not the inner state of an estimator or a model.
_MODULES_OF_DATA = ("datetime", "decimal", "fractions", "pathlib")
_CLASSES_OF_DATA = {
    "builtins": ("NoneType", "bool", "int", "float", "complex", "str", "bytes", "range"),
    "numpy": ("ndarray", "generic"),
    "pandas": ("DataFrame", "Series", "Index", "Categorical", "Timestamp", "Timedelta", "Period"),
    "scipy": ("spmatrix", "sparray"),
    "tensorflow": ("EagerTensor",),
}


class ValueSaver:
    """Writes values to a file, until it has spent its time or its room."""

    def __init__(self, file: Path) -> None:
        self._file = file
        self._room = LARGEST_FILE
        self._seconds_left: float = MOST_SECONDS

    def save(self, statement: StatementId, execution: int, value: object) -> bool:
        """Save the value of one execution of a statement, and return whether it could be saved."""
        if execution >= MOST_EXECUTIONS_PER_STATEMENT or self._seconds_left < 0:
            return False
        started = time.perf_counter()
        try:
            content = self._pickled(value)
        except Exception:
            # It is too large, or it holds something that cannot be pickled.
            content = None
        self._seconds_left -= time.perf_counter() - started
        if content is None:
            return False
        self._room -= len(content)
        with self._file.open("ab") as file:
            pickle.dump((tuple(statement), execution, content), file, PROTOCOL)
        return True

    def _pickled(self, value: object) -> bytes | None:
        for count, part in enumerate(_parts_of(value)):
            if count > MOST_ITEMS_PER_VALUE or not _is_data(part):
                return None
        buffer = _LimitedBuffer(min(LARGEST_VALUE, self._room))
        pickle.dump(value, buffer, PROTOCOL)
        return buffer.getvalue()


class _LimitedBuffer(io.BytesIO):
    """A buffer that raises OverflowError when it gets more than `limit` bytes."""

    def __init__(self, limit: int) -> None:
        super().__init__()
        self._limit = limit

    def write(self, data: Any) -> int:
        if self.tell() + len(data) > self._limit:
            raise OverflowError
        return super().write(data)


def read_saved(file: Path) -> dict[tuple[StatementId, int], bytes]:
    """Return the pickle of each saved value, by its statement and its execution."""
    saved = {}
    if file.exists():
        size = file.stat().st_size
        with file.open("rb") as records:
            while records.tell() < size:
                statement, execution, content = pickle.load(records)
                saved[StatementId(*statement), execution] = content
    return saved


def load_value(content: bytes) -> object:
    """Return a saved value. It raises whatever the side's libraries raise for one that they cannot read."""
    if b"pandas" not in content:
        return pickle.loads(content)
    # This reads the pickles of classes that a later release has moved or removed.
    pandas = importlib.import_module("pandas")
    return pandas.read_pickle(io.BytesIO(content), compression=None)


def _parts_of(value: Any) -> Iterator[object]:
    """Yield what a value's lists, tuples, sets and dictionaries hold in the end."""
    if type(value) in (list, tuple, set, frozenset):
        for item in value:
            yield from _parts_of(item)
    elif type(value) is dict:
        yield from _parts_of(list(value.items()))
    else:
        yield value


def _is_data(value: object) -> bool:
    package = str(type(value).__module__).partition(".")[0]
    if package in _MODULES_OF_DATA:
        return True
    names = _CLASSES_OF_DATA.get(package, ())
    if not any(cls.__name__ in names for cls in type(value).__mro__):
        return False
    # Pickling would first copy all of an array.
    size = getattr(value, "nbytes", 0) if package == "numpy" else 0
    return size <= LARGEST_VALUE
