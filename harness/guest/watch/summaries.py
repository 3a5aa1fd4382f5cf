"""Any value as a bounded set of leaves. It goes by the value's class, and runs none of the team's code."""

from __future__ import annotations

import datetime
import decimal
import enum
import fractions
import os
import pathlib
import re
import sys
import zlib
from collections import deque
from itertools import islice
from typing import Any, Callable, Collection, Iterable, Iterator, Mapping, Sequence

from .blocks import Blocks
from .events import FORM, LAYOUT, NUMBER, OPAQUE, TEXT, Leaves
from .texts import Masks, without_types

# A longer sequence has a leaf for each of its FIRST items only, and blocks for all.
SHORT, FIRST = 64, 4
MOST_LEAVES, LONGEST_TEXT, MOST_COLUMNS, LARGEST_DENSE = 4000, 2000, 500, 10**6
# A value that only shows where the sides part is followed so far. Past DEEPEST, a result is taken as text.
SHALLOW, DEEPEST = 8, 100
# Python's own objects take this many times as long as an array's numbers.
SLOWER = 20
# In SciPy's and scikit-learn's own objects: how an algorithm got to its result, and a data set's description.
_BOOKKEEPING = re.compile(r"n_iter_?|n_steps_|t_|n[fjh]ev|nit|message|hess_inv|jac|DESCR|\w*filename")
_KERAS = ("keras", "tf_keras", "tensorflow")
_TENSORS = {"tensorflow.EagerTensor", "tensorflow.Variable", "keras.KerasVariable", "keras.Variable"}
_MODELS = {*(f"{package}.Layer" for package in _KERAS), "torch.Module"}
_HISTORIES = {f"{package}.History" for package in _KERAS}
_FORMS = {"builtins.type", "numpy.dtype", "pandas.ExtensionDtype", "tensorflow.DType", "torch.dtype"}
# These stand for a value that is elsewhere, and show only an id.
_HANDLES = {"ray.ObjectRef", "ray.BaseID", "ray.ActorHandle"}
_OTHER_TABLES = {
    *("polars.DataFrame", "polars.Series"),
    *("pyarrow.Table", "pyarrow.RecordBatch", "pyarrow.Array", "pyarrow.ChunkedArray"),
}
_MISSING = {"builtins.NoneType", "pandas.NAType", "pandas.NaTType"}
_SEQUENCES: tuple[type, ...] = (list, tuple, deque, range, type({}.values()))
_SETS: tuple[type, ...] = (set, frozenset, type({}.keys()), type({}.items()))
_kinds: dict[type, frozenset[str]] = {}


def kinds_of(value: object) -> frozenset[str]:
    """Its classes, each as its top package and its name."""
    kind = type(value)
    if kind not in _kinds:
        _kinds[kind] = frozenset(
            f"{str(one.__module__).split('.')[0]}.{one.__name__}" for one in kind.__mro__
        )
    return _kinds[kind]


def is_model(value: object) -> bool:
    return bool(kinds_of(value) & _MODELS)


class Summariser:
    """`own_modules` are the team's, and grow as code loads."""

    def __init__(self, masks: Masks, blocks: Blocks) -> None:
        self.masks, self.blocks, self.was_cut = masks, blocks, False
        self.own_modules = {"__main__"}

    def summary(self, value: object, most_items: float = float("inf"), printed: bool = False) -> Leaves:
        """Of a sequence beyond `most_items`, only the start. An unknown object counts if it is `printed`."""
        summary = _Summary(self, most_items, printed)
        summary.add("", value, 0)
        return summary.leaves


class _Summary:
    def __init__(self, rules: Summariser, most_items: float, printed: bool) -> None:
        self._rules, self._most_items, self._printed = rules, most_items, printed
        self.leaves: Leaves = {}
        self._entered: set[int] = set()
        self._is_a_result = most_items == float("inf")
        # Far down, each object is read once, since the ways to it may be countless.
        self._read_far_down: dict[int, object] = {}
        # If it is a list, it takes the items of large values in place of their blocks.
        self.items: list[Any] | None = None

    def add(self, path: str, value: Any, depth: int) -> None:
        if id(value) in self._entered or (depth > SHALLOW and not self._is_a_result):
            return
        if depth > SHALLOW and self._scalar(value) is NotImplemented:
            if id(value) in self._read_far_down:
                return
            self._read_far_down[id(value)] = value
        self._entered.add(id(value))
        try:
            self._add(path, value, depth + 1)
        except Exception:
            # A model that is not built yet, say, or a list that another thread is changing.
            self.leaves[path] = [FORM, "something that cannot be read"]
        finally:
            self._entered.discard(id(value))

    def _fits(self, items: int) -> bool:
        self._rules.was_cut |= items > self._most_items
        return items <= self._most_items

    def _add(self, path: str, value: Any, depth: int) -> None:
        kinds, scalar = kinds_of(value), self._scalar(value)
        if isinstance(scalar, str):
            self._text(path, scalar, depth)
        elif value is sys.version_info:
            self.leaves[path] = [FORM, "the version of Python"]
        elif depth > DEEPEST and type(value) in (dict, list, tuple):
            self._text(path, self._scalar(repr(value)), depth)
        elif scalar is not NotImplemented:
            self.leaves[path] = [NUMBER, scalar]
            self._form(path, type(value).__name__)
        elif kinds & _HANDLES:
            self.leaves[path] = [FORM, type(value).__name__]
        elif kinds & _FORMS:
            self.leaves[path] = [FORM, value.__name__ if isinstance(value, type) else str(value)]
        elif issubclass(type(value), complex):
            self._named(path, {"real": value.real, "imag": value.imag}, depth, ".{}".format)
        elif issubclass(type(value), dict):
            self._dictionary(path, value, depth)
        elif issubclass(type(value), _SETS):
            self._sequence(path, sorted(value, key=lambda one: repr(list(self._flat(one, depth)))), depth)
        elif issubclass(type(value), _SEQUENCES):
            self._form(path, type(value).__name__)
            self._sequence(path, value, depth)
        else:
            array = self._as_array(value, kinds)
            if array is None:
                self._object(path, value, kinds, depth)
            else:
                self._array(path, array, depth, "array" if "numpy.ndarray" in kinds else "tensor")

    def _scalar(self, value: Any) -> Any:
        """A number, None or a text. NotImplemented for anything else."""
        kind = type(value)
        if kind in (float, int, bool):
            return value if kind is not int or abs(value) < 10**99 else hex(value).upper()
        if issubclass(kind, enum.Enum):
            return value.name
        if issubclass(kind, str):
            return without_types(self._rules.masks.masked(str.__str__(value)))
        kinds = kinds_of(value)
        if kinds & _MISSING:
            return None
        if "numpy.generic" in kinds and value.dtype.kind in "biufmM":
            plain = _in_microseconds(value).item()
            return self._scalar(plain) if type(plain) is not kind else float(value)
        if issubclass(kind, (float, decimal.Decimal, fractions.Fraction)):
            return float(value)
        if issubclass(kind, datetime.timedelta):
            return value.total_seconds()
        if issubclass(kind, (datetime.date, datetime.time, pathlib.PurePath)):
            return self._scalar(
                os.fspath(value) if isinstance(value, pathlib.PurePath) else value.isoformat()
            )
        if kinds & {"pandas.Period", "pandas.Interval"}:
            return self._scalar(str(value))
        if issubclass(kind, bytes):
            # The bytes of a picture or a pickle differ between releases that agree on its content.
            text = value.decode(errors="replace")
            return NotImplemented if "\N{REPLACEMENT CHARACTER}" in text else self._scalar(text)
        return NotImplemented

    def _text(self, path: str, text: str, depth: int) -> None:
        if '"class_name"' in text and '"config"' in text and _keras_is_loaded():
            self.leaves[path] = [FORM, "a Keras configuration"]
        elif len(text) <= LONGEST_TEXT or self._is_a_result:
            self.leaves[path] = [TEXT, text]
        else:
            lines = text.split("\n")
            parts = [one for line in lines for one in (line.split() if len(line) > LONGEST_TEXT else [line])]
            self._sequence(path, [one[:LONGEST_TEXT] for one in parts], depth)

    def _form(self, path: str, form: str) -> None:
        self.leaves[f"{path}'s type"] = [FORM, form]

    def _dictionary(self, path: str, value: dict[Any, Any], depth: int) -> None:
        items = {self._label(key): one for key, one in dict.items(value)}
        if "'class_name'" in items and "'config'" in items and _keras_is_loaded():
            self.leaves[path] = [FORM, "a Keras configuration"]
        elif type(value).__module__.split(".")[0] in ("scipy", "sklearn"):
            self._attributes(path, dict(dict.items(value)), depth)
        elif len(items) > SHORT:
            keys = sorted(items)
            self._sequence(f"{path}'s keys", keys, depth)
            self._sequence(f"{path}'s values", [items[key] for key in keys], depth)
        else:
            self.leaves[f"{path}'s order of keys"] = [FORM, f"[{', '.join(items)}]"]
            self._named(path, dict(sorted(items.items())), depth, "[{}]".format)

    def _named(self, path: str, parts: Mapping[str, Any], depth: int, step: Callable[[str], str]) -> None:
        self.leaves[path] = [LAYOUT, f"the keys [{', '.join(parts)}]"]
        for name, one in parts.items():
            self.add(path + step(name), one, depth)

    def _attributes(self, path: str, parts: Mapping[str, Any], depth: int) -> None:
        """A library's object may gain and lose them. Code that uses a lost one fails by itself."""
        for name, one in parts.items():
            if not _BOOKKEEPING.fullmatch(str(name)):
                self.add(f"{path}.{name}", one, depth)

    def _label(self, key: object) -> str:
        if issubclass(type(key), tuple):
            return f"({', '.join(map(self._label, key))})"  # type: ignore[call-overload]
        scalar = self._scalar(key)
        if isinstance(scalar, float):
            return f"{scalar:.6g}"
        return type(key).__name__ if scalar is NotImplemented else repr(scalar)

    def _sequence(self, path: str, items: Collection[Any], depth: int) -> None:
        self.leaves[path] = [LAYOUT, f"the shape {_shape(items)}"]
        short = len(items) <= SHORT and len(self.leaves) < MOST_LEAVES
        for at, one in zip(range(SHORT if short else FIRST * (len(self.leaves) < MOST_LEAVES)), items):
            self.add(f"{path}[{at}]", one, depth)
        if short or not self._fits(len(items) * SLOWER):
            return
        rows = list(items)
        if all(type(row) is dict for row in rows) and len({tuple(row) for row in rows}) == 1:
            # Apart, so that a column of times or random numbers spoils no other.
            columns = {self._label(key): [row[key] for row in rows] for key in rows[0]}
        elif all(type(row) is tuple for row in rows) and len(set(map(len, rows))) == 1 and len(rows[0]) <= 16:
            columns = {str(at): list(column) for at, column in enumerate(zip(*rows))}
        else:
            columns = {"": rows}
        for name, column in columns.items():
            flat = [one for row in column for one in self._flat(row, depth)]
            self._blocks(f"{path}[:][{name}]" if name else path, flat)

    def _blocks(self, path: str, items: Any) -> None:
        """Add a list of numbers and texts, or an array of numbers."""
        blocks = self._rules.blocks
        if self.items is not None:
            self.items += items if type(items) is list else items.ravel().tolist()
        elif type(items) is list:
            self.leaves.update(blocks.of_items(path, items, self._is_a_result))
        else:
            self.leaves.update(blocks.of_array(path, items, sys.modules["numpy"], self._is_a_result))

    def _flat(self, value: Any, depth: int) -> Iterator[Any]:
        scalar = self._scalar(value)
        if scalar is not NotImplemented:
            yield scalar
        elif type(value) in (list, tuple) and depth <= SHALLOW:
            for one in value:
                yield from self._flat(one, depth + 1)
        elif "numpy.ndarray" in kinds_of(value) and value.dtype.kind in "biuf":
            yield from value.ravel().tolist()
        else:
            inner = _Summary(self._rules, self._most_items, False)
            inner.items, inner._read_far_down = [], self._read_far_down
            inner._entered = self._entered
            inner.add("", value, depth)
            yield from inner.items
            yield from (content for kind, content in inner.leaves.values() if kind in (NUMBER, TEXT))

    def _as_array(self, value: Any, kinds: frozenset[str]) -> Any:
        if "numpy.MaskedArray" in kinds:
            return value.astype("float64" if value.dtype.kind in "biuf" else object).filled(float("nan"))
        if kinds & {"numpy.ndarray", "numpy.generic", "jaxlib.ArrayImpl"}:
            return sys.modules["numpy"].asarray(value)
        if "torch.Tensor" in kinds:
            return value.detach().cpu().numpy()
        # While a function is traced, reading a variable would add to its graph.
        if kinds & _TENSORS and not ("tensorflow" in sys.modules and _is_tracing()):
            return sys.modules["numpy"].asarray(value.numpy())
        return None

    def _array(self, path: str, array: Any, depth: int, what: str) -> None:
        np, plain = sys.modules["numpy"], _in_microseconds(array)
        if array.dtype.names:
            self._named(path, {repr(one): array[one] for one in array.dtype.names}, depth, "[{}]".format)
        elif array.dtype.kind == "c":
            self._named(path, {"real": array.real, "imag": array.imag}, depth, ".{}".format)
        elif array.size <= SHORT and len(self.leaves) < MOST_LEAVES:
            self._small(path, plain.tolist(), depth)
        else:
            for index in islice(np.ndindex(*[min(FIRST, one) for one in array.shape]), FIRST):
                self._small(path + "".join(f"[{at}]" for at in index), plain.item(*index), depth)
            if array.dtype.kind in "biufmM" and self._fits(array.size):
                numbers = plain.view("int64") if array.dtype.kind in "mM" else array
                self._blocks(path, numbers)
            elif self._fits(array.size * SLOWER):
                flat = [one for item in array.ravel().tolist() for one in self._flat(item, depth)]
                self._blocks(path, flat)
        if array.ndim:
            self.leaves[path] = [LAYOUT, f"the shape {tuple(array.shape)}"]
        self._form(path, f"{array.dtype.name if array.dtype.kind not in 'SU' else 'text'} {what}")

    def _small(self, path: str, value: Any, depth: int) -> None:
        """An array's items have no types of their own."""
        if type(value) is list:
            for at, one in enumerate(value):
                self._small(f"{path}[{at}]", one, depth)
        else:
            self.add(path, value, depth)
            self.leaves.pop(f"{path}'s type", None)

    def _object(self, path: str, value: Any, kinds: frozenset[str], depth: int) -> None:
        if "pandas.DataFrame" in kinds:
            self._frame(path, value, depth)
        elif kinds & {"pandas.Series", "pandas.Index", "pandas.ExtensionArray"}:
            self._series(path, value, depth, labelled="pandas.Series" in kinds)
        elif kinds & _OTHER_TABLES:
            self._other_table(path, value, kinds, depth)
        elif "PIL.Image" in kinds:
            self._picture(path, value)
        elif kinds & {"scipy.spmatrix", "scipy._spbase"}:
            self._sparse(path, value, depth)
        elif "tensorflow.TensorShape" in kinds:
            self._sequence(path, value.as_list(), depth)
        elif kinds & _MODELS:
            torch = "torch.Module" in kinds
            weights = (
                [one for one in value.parameters() if one.requires_grad] if torch else value.trainable_weights
            )
            self.leaves[path] = [LAYOUT, f"trainable weights of the shapes {_sorted_shapes(weights)}"]
        elif kinds & _HISTORIES:
            # Keras 3 has other names for some, such as `learning_rate` for `lr`.
            self.leaves[f"{path}.history's keys"] = [FORM, str(sorted(value.history))]
            self.leaves[f"{path}.history"] = [LAYOUT, f"{len(value.history)} metric(s)"]
            for name, numbers in value.history.items():
                self.add(f"{path}.history[{name!r}]", numbers, depth)
        elif "sklearn.BaseEstimator" in kinds:
            fitted = {name: one for name, one in vars(value).items() if re.fullmatch(r"[^_].*_|steps", name)}
            if not self._printed:
                self._attributes(path, fitted, depth + 1)
        elif type(value).__module__ in self._rules.own_modules or "types.SimpleNamespace" in kinds:
            for name, attribute in self._own_attributes(value).items():
                self.add(f"{path}.{name}", attribute, depth)
        elif self._printed:
            self.leaves[path] = [OPAQUE, self._scalar(str(value))]

    def _own_attributes(self, value: Any) -> dict[str, Any]:
        slots = [name for kind in type(value).__mro__ for name in vars(kind).get("__slots__", ())]
        found = {name: object.__getattribute__(value, name) for name in slots if not name.startswith("_")}
        found.update(object.__getattribute__(value, "__dict__") if type(value).__dictoffset__ else {})
        return found

    def _frame(self, path: str, frame: Any, depth: int) -> None:
        """Column by column: reading all at once has pandas 1 rearrange the frame's memory."""
        names = list(map(self._label, frame.columns))
        if len(names) > MOST_COLUMNS:
            self._sequence(f"{path}.columns", names, depth)
            if self._fits(frame.size):
                self._array(f"{path}.values", frame.copy().to_numpy(), depth, "table")
        else:
            self.leaves[path] = [LAYOUT, f"the columns [{', '.join(names)}]"]
            fits, self._most_items = self._most_items, self._most_items / max(len(names), 1)
            for at, name in enumerate(names):
                step = f"[{name}]" if names.index(name) == at else f".iloc[:, {at}]"
                self._series(path + step, frame.iloc[:, at], depth, labelled=False)
            self._most_items = fits
        self._series(f"{path}.index", frame.index, depth, labelled=False)

    def _series(self, path: str, series: Any, depth: int, labelled: bool) -> None:
        if labelled:
            self._series(f"{path}.index", series.index, depth, labelled=False)
            self.leaves[f"{path}.name"] = [FORM, self._label(series.name)]
        if not self._fits(len(series)):
            self.leaves[path] = [LAYOUT, f"the shape ({len(series)},)"]
        else:
            self._array(
                path, sys.modules["numpy"].asarray(series[:] if _is_range(series) else series), depth, ""
            )
        self._form(path, str(series.dtype))

    def _other_table(self, path: str, table: Any, kinds: frozenset[str], depth: int) -> None:
        """Add a table or a column of Polars or Arrow."""
        if kinds & {"polars.Series", "pyarrow.Array", "pyarrow.ChunkedArray"}:
            if "numpy" in sys.modules and self._fits(len(table)):
                self._array(path, sys.modules["numpy"].asarray(table), depth, "column")
            elif self._fits(len(table) * SLOWER):
                self._sequence(
                    path, table.to_list() if "polars.Series" in kinds else table.to_pylist(), depth
                )
            return
        names = table.columns if "polars.DataFrame" in kinds else table.schema.names
        self.leaves[path] = [LAYOUT, f"the columns [{', '.join(map(repr, names))}]"]
        for name in names:
            self.add(f"{path}[{name!r}]", table[name], depth)

    def _picture(self, path: str, picture: Any) -> None:
        self.leaves[path] = [LAYOUT, f"the size {picture.size}"]
        # Reading the pixels of a file that is only opened would change what the program can do with it.
        if vars(picture).get("im") is not None or vars(picture).get("_im") is not None:
            self.leaves[f"{path}'s checksum"] = [NUMBER, zlib.crc32(picture.tobytes())]

    def _sparse(self, path: str, matrix: Any, depth: int) -> None:
        if matrix.shape[0] * matrix.shape[-1] <= min(LARGEST_DENSE, self._most_items):
            self._array(path, matrix.toarray(), depth, "sparse matrix")
            return
        self.leaves[path] = [LAYOUT, f"the shape {tuple(map(int, matrix.shape))}"]
        if self._fits(matrix.nnz):
            rows = matrix.tocsr(copy=True)
            rows.sum_duplicates()
            rows.eliminate_zeros()
            for name in ("data", "indices", "indptr"):
                self._array(f"{path}.{name}", getattr(rows, name), depth, "array")


def _is_range(index: object) -> bool:
    """It would keep the array that it makes of itself."""
    return "pandas.RangeIndex" in kinds_of(index)


def _keras_is_loaded() -> bool:
    return any(package in sys.modules for package in _KERAS)


def _is_tracing() -> bool:
    return not sys.modules["tensorflow"].executing_eagerly()


def _in_microseconds(array: Any) -> Any:
    """Releases differ in the unit that they choose."""
    return array.astype(f"{array.dtype.kind}8[us]") if array.dtype.kind in "mM" else array


def _shape(items: Collection[Any]) -> tuple[int, ...]:
    """That of the array that they would make."""
    first = next(iter(items), None)
    if type(first) is list and not any(type(one) is not list or len(one) != len(first) for one in items):
        return (len(items), len(first), *(_shape(first[:1])[1:] if first and first[0] is not items else ()))
    return (len(items),)


def _sorted_shapes(weights: Iterable[Any]) -> Sequence[tuple[int, ...]]:
    return sorted(tuple(map(int, one.shape)) for one in weights)
