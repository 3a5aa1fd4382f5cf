"""Summarises any value as a bounded set of leaves.

It goes by the value's class, and runs none of the team's code. This module handles Python's own containers,
and leaves the rest to `array_summaries.py`, `table_summaries.py` and `object_summaries.py`.
"""

from __future__ import annotations

import sys
from collections import deque
from itertools import chain
from typing import Any, Collection, Iterator, Mapping

from .array_summaries import add_array, as_array
from .blocks import BlockSummariser
from .class_names import KERAS_PACKAGES, class_names_of
from .events import FORM, LAYOUT, NUMBER, TEXT, Leaves
from .limits import (
    FIRST_ITEMS,
    GREATEST_DEPTH,
    LONGEST_SHORT_SEQUENCE,
    LONGEST_TEXT,
    MOST_LEAVES,
    MOST_TUPLE_COLUMNS,
    OBJECT_COST,
    SHALLOW_DEPTH,
)
from .object_summaries import add_library_attributes, adder_for
from .scalars import NOT_A_SCALAR, are_their_own_scalars, label_of, scalar_of
from .texts import Masks

# A value that is summarised with no limit to its items is a result.
NO_LIMIT = float("inf")
_TYPE_CLASSES = {"builtins.type", "numpy.dtype", "pandas.ExtensionDtype", "tensorflow.DType", "torch.dtype"}
# These stand for a value that is elsewhere, and show only an id.
_HANDLE_CLASSES = {"ray.ObjectRef", "ray.BaseID", "ray.ActorHandle"}
_SEQUENCES: tuple[type, ...] = (list, tuple, deque, range, type({}.values()))
_SETS: tuple[type, ...] = (set, frozenset, type({}.keys()), type({}.items()))
_KERAS_CONFIGURATION = "a Keras configuration"


class Summariser:
    """Makes the summaries of one process."""

    def __init__(self, masks: Masks, blocks: BlockSummariser) -> None:
        self.masks = masks
        self.blocks = blocks
        # It is set when a summary leaves out items, and stays so until the caller resets it.
        self.was_cut = False
        # The names of the team's modules, which are added as they load.
        self.own_modules = {"__main__"}

    def summarise(self, value: object, most_items: float = NO_LIMIT, *, printed: bool = False) -> Leaves:
        """Return the value's leaves.

        Of a sequence with more than `most_items`, only the start is read. An object of an unknown class
        counts only if it is `printed`.
        """
        builder = SummaryBuilder(self, most_items, printed=printed)
        builder.add("", value, 0)
        return builder.leaves


class SummaryBuilder:
    """Collects the leaves of one value.

    Its methods take the `path` from that value to a part, such as `['loss'][0]`, and the part's `depth`.
    """

    def __init__(self, summariser: Summariser, most_items: float, *, printed: bool) -> None:
        self.summariser = summariser
        self.masks = summariser.masks
        self.most_items = most_items
        self.is_printed = printed
        self.leaves: Leaves = {}
        self._is_a_result = most_items == NO_LIMIT
        # The ids of the objects on the way to the current part, since a value may contain itself.
        self._enclosing_ids: set[int] = set()
        # Far down, each object is read once, since the ways to it may be countless.
        self._read_far_down: dict[int, object] = {}
        # If this is a list, it takes the items of large values in place of their blocks.
        self._loose_items: list[Any] | None = None

    def add(self, path: str, value: Any, depth: int) -> None:
        """Add the leaves of any value."""
        try:
            scalar = scalar_of(value, self.masks)
            if scalar is NOT_A_SCALAR:
                self._add_unless_enclosing(path, value, depth)
            elif depth > SHALLOW_DEPTH and not self._is_a_result:
                return
            elif isinstance(scalar, str):
                self._add_text(path, scalar, depth + 1)
            else:
                self.leaves[path] = [NUMBER, scalar]
                self.add_type(path, type(value).__name__)
        except Exception:
            # It may be a model that is not built yet, or a list that another thread is changing.
            self.leaves[path] = [FORM, "something that cannot be read"]

    def add_type(self, path: str, type_name: str) -> None:
        """Add the type of a part, whose change never blocks."""
        self.leaves[f"{path}'s type"] = [FORM, type_name]

    def add_named_parts(self, path: str, parts: Mapping[str, Any], depth: int, step: str = "[{}]") -> None:
        """Add the names as a layout, and each part. `step` is the format of a name in a path."""
        self.leaves[path] = [LAYOUT, f"the keys [{', '.join(parts)}]"]
        for name, part in parts.items():
            self.add(path + step.format(name), part, depth)

    def add_complex(self, path: str, value: Any, depth: int) -> None:
        """Add a complex number, or an array of them."""
        self.add_named_parts(path, {"real": value.real, "imag": value.imag}, depth, step=".{}")

    def add_sequence(self, path: str, items: Collection[Any], depth: int) -> None:
        """Add a short sequence item by item, and a long one as its first items and its blocks."""
        self.leaves[path] = [LAYOUT, f"the shape {_shape_of(items)}"]
        is_short = self.is_short(len(items))
        if is_short:
            leading_count = LONGEST_SHORT_SEQUENCE
        elif len(self.leaves) < MOST_LEAVES:
            leading_count = FIRST_ITEMS
        else:
            leading_count = 0
        for index, item in zip(range(leading_count), items):
            self.add(f"{path}[{index}]", item, depth)
        if is_short or not self.admit(len(items) * OBJECT_COST):
            return
        for column_path, column in self._split_into_columns(path, list(items)).items():
            self.add_blocks_of_items(column_path, column, depth)

    def add_blocks_of_items(self, path: str, items: list[Any], depth: int) -> None:
        """Add the blocks of all numbers and texts in these items."""
        scalars = self._flatten_all(items, depth)
        if self._loose_items is not None:
            self._loose_items += scalars
        else:
            self.leaves.update(self.summariser.blocks.of_items(path, scalars, is_a_result=self._is_a_result))

    def add_blocks_of_array(self, path: str, numbers: Any) -> None:
        """Add the blocks of a NumPy array of numbers."""
        if self._loose_items is not None:
            self._loose_items += numbers.ravel().tolist()
        else:
            np = sys.modules["numpy"]
            self.leaves.update(
                self.summariser.blocks.of_array(path, numbers, np, is_a_result=self._is_a_result)
            )

    def is_short(self, item_count: int) -> bool:
        """Return whether each of this many items can get a leaf of its own."""
        return item_count <= LONGEST_SHORT_SEQUENCE and len(self.leaves) < MOST_LEAVES

    def admit(self, item_count: int) -> bool:
        """Return whether this many items may be read. If not, note that the summary was cut."""
        if item_count > self.most_items:
            self.summariser.was_cut = True
            return False
        return True

    def _add_unless_enclosing(self, path: str, value: Any, depth: int) -> None:
        """Add a compound value, unless it is one of those around it, or lies far down and is not needed."""
        identity = id(value)
        if identity in self._enclosing_ids:
            return
        if depth > SHALLOW_DEPTH:
            if not self._is_a_result or identity in self._read_far_down:
                return
            self._read_far_down[identity] = value
        self._enclosing_ids.add(identity)
        try:
            self._add_compound(path, value, depth + 1)
        finally:
            self._enclosing_ids.discard(identity)

    def _add_compound(self, path: str, value: Any, depth: int) -> None:
        value_class = type(value)
        class_names = class_names_of(value)
        form = _form_of(value, class_names)
        if form is not None:
            self.leaves[path] = [FORM, form]
        elif depth > GREATEST_DEPTH and value_class in (dict, list, tuple):
            self._add_text(path, scalar_of(repr(value), self.masks), depth)
        elif issubclass(value_class, complex):
            self.add_complex(path, value, depth)
        elif issubclass(value_class, dict):
            self._add_dictionary(path, value, depth)
        elif issubclass(value_class, _SETS):
            members = sorted(value, key=lambda member: repr(list(self._flatten(member, depth))))
            self.add_sequence(path, members, depth)
        elif issubclass(value_class, _SEQUENCES):
            self.add_type(path, value_class.__name__)
            self.add_sequence(path, value, depth)
        else:
            array = as_array(value, class_names)
            if array is None:
                add_object = adder_for(class_names)
                add_object(self, path, value, depth)
            else:
                noun = "array" if "numpy.ndarray" in class_names else "tensor"
                add_array(self, path, array, depth, noun)

    def _add_text(self, path: str, text: str, depth: int) -> None:
        if '"class_name"' in text and '"config"' in text and _keras_is_loaded():
            self.leaves[path] = [FORM, _KERAS_CONFIGURATION]
        elif len(text) <= LONGEST_TEXT or self._is_a_result:
            self.leaves[path] = [TEXT, text]
        else:
            self.add_sequence(path, _split_long_text(text), depth)

    def _add_dictionary(self, path: str, dictionary: dict[Any, Any], depth: int) -> None:
        # A subclass's own `items` may be the team's code.
        by_label = {label_of(key, self.masks): value for key, value in dict.items(dictionary)}
        if "'class_name'" in by_label and "'config'" in by_label and _keras_is_loaded():
            self.leaves[path] = [FORM, _KERAS_CONFIGURATION]
        elif type(dictionary).__module__.split(".")[0] in ("scipy", "sklearn"):
            add_library_attributes(self, path, dict(dict.items(dictionary)), depth)
        elif len(by_label) > LONGEST_SHORT_SEQUENCE:
            labels = sorted(by_label)
            self.add_sequence(f"{path}'s keys", labels, depth)
            self.add_sequence(f"{path}'s values", [by_label[label] for label in labels], depth)
        else:
            self.leaves[f"{path}'s order of keys"] = [FORM, f"[{', '.join(by_label)}]"]
            self.add_named_parts(path, dict(sorted(by_label.items())), depth)

    def _split_into_columns(self, path: str, rows: list[Any]) -> dict[str, list[Any]]:
        """Return each column by its path, or else the rows as one column.

        They are kept apart so that a column of times or random numbers spoils no other.
        """
        if _are_dictionaries_with_equal_keys(rows):
            return {f"{path}[:][{label_of(key, self.masks)}]": [row[key] for row in rows] for key in rows[0]}
        if _are_short_tuples_of_equal_length(rows):
            return {f"{path}[:][{index}]": [row[index] for row in rows] for index in range(len(rows[0]))}
        return {path: rows}

    def _flatten_all(self, items: list[Any], depth: int) -> list[Any]:
        """Return what `_flatten` yields for each item. Plain items are looked at all at once."""
        classes = set(map(type, items))
        if classes and classes <= {list, tuple} and depth <= SHALLOW_DEPTH:
            return self._flatten_all(list(chain.from_iterable(items)), depth + 1)
        if are_their_own_scalars(items, classes, self.masks):
            return items
        return [scalar for item in items for scalar in self._flatten(item, depth)]

    def _flatten(self, value: Any, depth: int) -> Iterator[Any]:
        """Yield the numbers, Nones and texts that a value consists of."""
        scalar = scalar_of(value, self.masks)
        if scalar is not NOT_A_SCALAR:
            yield scalar
        elif type(value) in (list, tuple) and depth <= SHALLOW_DEPTH:
            for item in value:
                yield from self._flatten(item, depth + 1)
        elif "numpy.ndarray" in class_names_of(value) and value.dtype.kind in "biuf":
            yield from value.ravel().tolist()
        else:
            inner = SummaryBuilder(self.summariser, self.most_items, printed=False)
            inner._loose_items = []
            inner._read_far_down = self._read_far_down
            inner._enclosing_ids = self._enclosing_ids
            inner.add("", value, depth)
            yield from inner._loose_items
            yield from (content for kind, content in inner.leaves.values() if kind in (NUMBER, TEXT))


def _form_of(value: Any, class_names: frozenset[str]) -> str | None:
    """Describe a value that has no content to compare, such as a type. Return None for any other."""
    if value is sys.version_info:
        return "the version of Python"
    if class_names & _HANDLE_CLASSES:
        return type(value).__name__
    if class_names & _TYPE_CLASSES:
        return value.__name__ if isinstance(value, type) else str(value)
    return None


def _keras_is_loaded() -> bool:
    return any(package in sys.modules for package in KERAS_PACKAGES)


def _split_long_text(text: str) -> list[str]:
    """Split a text into its lines, and a long line into its words."""
    pieces = []
    for line in text.split("\n"):
        if len(line) > LONGEST_TEXT:
            pieces += [word[:LONGEST_TEXT] for word in line.split()]
        else:
            pieces.append(line)
    return pieces


def _are_dictionaries_with_equal_keys(rows: list[Any]) -> bool:
    return set(map(type, rows)) == {dict} and len(set(map(tuple, rows))) == 1


def _are_short_tuples_of_equal_length(rows: list[Any]) -> bool:
    if set(map(type, rows)) != {tuple}:
        return False
    return len(set(map(len, rows))) == 1 and len(rows[0]) <= MOST_TUPLE_COLUMNS


def _shape_of(items: Collection[Any]) -> tuple[int, ...]:
    """Return the shape of the array that these items would make."""
    first = next(iter(items), None)
    if type(first) is not list or any(type(row) is not list or len(row) != len(first) for row in items):
        return (len(items),)
    if not first or first[0] is items:
        return (len(items), len(first))
    inner_shape = _shape_of(first[:1])[1:]
    return (len(items), len(first), *inner_shape)
