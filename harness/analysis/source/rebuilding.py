"""Rebuilds a syntax tree that another Python made, in this Python's classes."""

import ast
from collections.abc import Mapping, Sequence
from functools import cache
from typing import Any

_POSITION = ("lineno", "col_offset", "end_lineno", "end_col_offset")
# An older Python's nodes lack these.
_NEWER_LIST_FIELDS = ("posonlyargs", "type_ignores", "type_params")


def rebuilt(flat: Sequence[tuple[str, str, Mapping[str, Any]]]) -> ast.Module:
    """Return the tree that `flattened` in guest/syntax.py was given."""
    nodes: list[Any] = []
    for name, base, fields in flat:
        node_class: Any = getattr(ast, name, None) or _newer_class(name, base, tuple(fields))
        nodes.append(node_class.__new__(node_class))

    def restored(value: Any) -> Any:
        """Return a field's value, in which a tuple stands for the node at that position."""
        if isinstance(value, list):
            return [restored(element) for element in value]
        if isinstance(value, tuple):
            return nodes[value[0]]
        return value

    for node, (_, _, fields) in zip(nodes, flat, strict=True):
        defaults: dict[str, Any] = {name: [] for name in _NEWER_LIST_FIELDS if name in node._fields}
        if "lineno" in node._attributes:
            line = fields.get("lineno", 1)
            defaults |= {"lineno": line, "end_lineno": line}
        vars(node).update(defaults, **{name: restored(value) for name, value in fields.items()})
    module: ast.Module = nodes[0]
    return module


@cache
def _newer_class(name: str, base: str, fields: tuple[str, ...]) -> type:
    """Return a class for syntax that this Python lacks. A reader finds the code inside it as in any node."""
    own_fields = tuple(field for field in fields if field not in _POSITION)
    return type(name, (getattr(ast, base, ast.AST),), {"_fields": own_fields})
