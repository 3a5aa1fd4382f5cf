"""Rewrites a statement's call so that what it hands to a library is recorded. `handing.py` does that."""

from __future__ import annotations

import ast
import copy
import re
from typing import Any, Callable

from .syntax import dotted, is_print, last_name, own_nodes

# Their arguments leave the program by a way that is not watched, whatever they return.
_KEEPS_ITS_ARGUMENTS = re.compile(
    r"fit(_\w+)?|partial_fit|dump|save(z\w*|mat)?|imsave|imwrite|plot|scatter|barh?|hist|imshow"
)
Calling = Callable[[str, "list[ast.expr]"], ast.expr]


def call_of(statement: ast.stmt) -> tuple[ast.Call | None, bool]:
    """Return the statement's outermost call, and whether that is made for its effect."""
    call = getattr(statement, "value", None)
    is_for_effect = isinstance(statement, ast.Expr)
    if isinstance(call, ast.Call) and dotted(call.func) == "display" and len(call.args) == 1:
        # A notebook shows the value of a cell's last line.
        call, is_for_effect = call.args[0], False
    if not isinstance(call, ast.Call) or is_print(call):
        return None, False
    return call, is_for_effect or bool(_KEEPS_ITS_ARGUMENTS.fullmatch(last_name(call.func)))


class RecordedCall:
    """Builds the call's recorded form. `calling` makes a call of one of `Handing`'s methods.

    `labels` name its values. `outer` has for each the position of the value that it went into, or else -1.
    """

    def __init__(self, calling: Calling, spelling: Callable[[ast.expr], str]) -> None:
        self._calling = calling
        self._spelling = spelling
        self.labels: list[str] = []
        self.outer: list[int] = []

    def of(self, original: ast.Call, is_for_effect: bool) -> ast.expr:
        call = copy.deepcopy(original)
        self._wrap_parts(call, -1)
        call.func = ast.copy_location(self._calling("calling", [call.func]), call.func)
        if is_for_effect:
            call.keywords.append(ast.keyword(None, self._calling("ready", [])))
            return call
        return ast.copy_location(self._calling("made", [call]), call)

    def _wrap_parts(self, node: Any, outer: int) -> None:
        if isinstance(node, ast.Attribute):
            node.value = self._wrapped(node.value, outer)
        elif isinstance(node, ast.Call):
            self._wrap_parts(node.func, outer)
            holders: list[Any] = [
                *node.keywords,
                *(part for part in node.args if isinstance(part, ast.Starred)),
            ]
            for holder in holders:
                holder.value = self._wrapped(holder.value, outer)
            node.args = [
                part if isinstance(part, ast.Starred) else self._wrapped(part, outer) for part in node.args
            ]

    def _wrapped(self, node: ast.expr, outer: int) -> ast.expr:
        if type(node).__name__ in ("Constant", "Str", "Num", "NameConstant", "Lambda"):
            return node
        position = len(self.labels)
        label = self._spelling(node)
        self.labels.append(f"{label} ({position + 1})" if label in self.labels else label)
        self.outer.append(outer)
        self._wrap_parts(node, position)
        return ast.copy_location(self._calling("given", [ast.Constant(position), node]), node)


def replace_node(statement: ast.stmt, old: ast.expr, new: ast.expr) -> None:
    for parent in list(own_nodes(statement)):
        if getattr(parent, "value", None) is old:
            parent.value = new  # type: ignore[attr-defined]
        elif isinstance(parent, ast.Call):
            parent.args = [new if part is old else part for part in parent.args]
