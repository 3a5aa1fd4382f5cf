"""Summarises the tables and columns of pandas, Polars and Arrow."""

from __future__ import annotations

import sys
from typing import TYPE_CHECKING, Any

from .array_summaries import add_array
from .class_names import class_names_of
from .events import FORM, LAYOUT
from .limits import MOST_COLUMNS, OBJECT_COST
from .scalars import label_of

if TYPE_CHECKING:
    from .summaries import SummaryBuilder


def add_pandas_frame(builder: SummaryBuilder, path: str, frame: Any, depth: int) -> None:
    """Add a data frame with its index."""
    labels = [label_of(name, builder.masks) for name in frame.columns]
    if len(labels) > MOST_COLUMNS:
        builder.add_sequence(f"{path}.columns", labels, depth)
        if builder.admit(frame.size):
            add_array(builder, f"{path}.values", frame.copy().to_numpy(), depth, "table")
    else:
        _add_each_column(builder, path, frame, labels, depth)
    add_pandas_values(builder, f"{path}.index", frame.index, depth)


def _add_each_column(builder: SummaryBuilder, path: str, frame: Any, labels: list[str], depth: int) -> None:
    """Read a frame column by column, since reading all at once has pandas 1 rearrange the frame's memory."""
    builder.leaves[path] = [LAYOUT, f"the columns [{', '.join(labels)}]"]
    # The columns share the limit.
    most_items = builder.most_items
    builder.most_items = most_items / max(len(labels), 1)
    for index, label in enumerate(labels):
        is_repeated = labels.index(label) != index
        step = f".iloc[:, {index}]" if is_repeated else f"[{label}]"
        add_pandas_values(builder, path + step, frame.iloc[:, index], depth)
    builder.most_items = most_items


def add_pandas_series(builder: SummaryBuilder, path: str, series: Any, depth: int) -> None:
    """Add a series with its index and its name."""
    add_pandas_values(builder, f"{path}.index", series.index, depth)
    builder.leaves[f"{path}.name"] = [FORM, label_of(series.name, builder.masks)]
    add_pandas_values(builder, path, series, depth)


def add_pandas_values(builder: SummaryBuilder, path: str, values: Any, depth: int) -> None:
    """Add only the values of a series, an index or an extension array."""
    if builder.admit(len(values)):
        if "pandas.RangeIndex" in class_names_of(values):
            # The original would keep the array that it makes of itself.
            values = values[:]
        add_array(builder, path, sys.modules["numpy"].asarray(values), depth, "")
    else:
        builder.leaves[path] = [LAYOUT, f"the shape ({len(values)},)"]
    builder.add_type(path, str(values.dtype))


def add_columnar_table(builder: SummaryBuilder, path: str, table: Any, depth: int) -> None:
    """Add a table of Polars or Arrow."""
    names = table.columns if "polars.DataFrame" in class_names_of(table) else table.schema.names
    builder.leaves[path] = [LAYOUT, f"the columns [{', '.join(map(repr, names))}]"]
    for name in names:
        builder.add(f"{path}[{name!r}]", table[name], depth)


def add_column(builder: SummaryBuilder, path: str, column: Any, depth: int) -> None:
    """Add a column of Polars or Arrow, which both work without NumPy."""
    if "numpy" in sys.modules and builder.admit(len(column)):
        add_array(builder, path, sys.modules["numpy"].asarray(column), depth, "column")
    elif builder.admit(len(column) * OBJECT_COST):
        items = column.to_list() if "polars.Series" in class_names_of(column) else column.to_pylist()
        builder.add_sequence(path, items, depth)
