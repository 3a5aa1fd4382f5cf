"""Rewrites a print so that the recorder gets each value that goes into its text."""

from __future__ import annotations

import ast
from typing import Any, Callable

from .events import NAMELESS_LABEL
from .recorder_calls import label_for, recorder_call
from .syntax import dotted_name, is_print, last_name, literal_text, own_nodes


def replace_prints(statement: ast.stmt, rewrite: Callable[[ast.Call], ast.expr]) -> None:
    """Replace each print in the statement by what `rewrite` returns, but none in the statements inside it."""
    if any(map(is_print, own_nodes(statement))):
        _PrintReplacer(rewrite).generic_visit(statement)


class _PrintReplacer(ast.NodeTransformer):
    def __init__(self, rewrite: Callable[[ast.Call], ast.expr]) -> None:
        self._rewrite = rewrite

    def visit(self, node: ast.AST) -> Any:
        # Keras stores a lambda's bytecode, and AutoGraph finds one by its place.
        if isinstance(node, (ast.stmt, ast.Lambda)):
            return node
        self.generic_visit(node)
        if isinstance(node, ast.Call) and is_print(node):
            return self._rewrite(node)
        return node


class PrintRewriter:
    """Builds the recorded form of the print at one site, and collects the `labels` of its values."""

    def __init__(self, site_number: int) -> None:
        self._site_number = site_number
        self.labels: list[str] = []

    def recorded_form(self, call: ast.Call) -> ast.expr:
        """Pass each printed value through the recorder, and return the call wrapped in the recorder's."""
        call.args = self._wrap_all(call.args)
        function = recorder_call("function_for_print", [ast.Constant(self._site_number), call.func])
        call.func = ast.copy_location(function, call.func)
        return ast.copy_location(recorder_call("record_print", [ast.Constant(self._site_number), call]), call)

    def _wrap_all(self, nodes: list[Any]) -> list[Any]:
        return [self._wrap_values_in(node) for node in nodes]

    def _wrap_values_in(self, node: Any) -> Any:
        """Follow the ways in which a text is put together, and wrap each value that goes into it."""
        if isinstance(node, ast.JoinedStr):
            node.values = self._wrap_all(node.values)
        elif isinstance(node, (ast.FormattedValue, ast.keyword)):
            node.value = self._wrap_values_in(node.value)
        elif isinstance(node, ast.Starred):
            # It may be a generator.
            node.value = self._wrap(ast.Tuple([ast.Starred(node.value, ast.Load())], ast.Load()))
        elif isinstance(node, ast.BinOp) and isinstance(node.op, ast.Mod) and literal_text(node.left):
            node.right = self._wrap_percent_arguments(node.right)
        elif isinstance(node, ast.BinOp) and isinstance(node.op, ast.Add) and _makes_text(node):
            node.left = self._wrap_values_in(node.left)
            node.right = self._wrap_values_in(node.right)
        elif isinstance(node, ast.Call) and _makes_text(node):
            node.args = self._wrap_all(node.args)
            if last_name(node.func) == "format":
                node.keywords = self._wrap_all(node.keywords)
        elif any(isinstance(part, (ast.Name, ast.Attribute)) for part in ast.walk(node)):
            return self._wrap(node)
        return node

    def _wrap_percent_arguments(self, arguments: ast.expr) -> ast.expr:
        if isinstance(arguments, ast.Tuple):
            return ast.Tuple(self._wrap_all(arguments.elts), ast.Load())
        return self._wrap(arguments)

    def _wrap(self, value: ast.expr) -> ast.expr:
        position = len(self.labels)
        self.labels.append(label_for(value, NAMELESS_LABEL))
        arguments = [ast.Constant(self._site_number), ast.Constant(position), value]
        return ast.copy_location(recorder_call("note_printed_value", arguments), value)


def _makes_text(node: ast.expr) -> bool:
    if isinstance(node, ast.BinOp):
        return _makes_text(node.left) or _makes_text(node.right)
    if not isinstance(node, ast.Call):
        return isinstance(node, ast.JoinedStr) or literal_text(node) is not None
    function = node.func
    if isinstance(function, ast.Attribute) and function.attr == "format":
        return _makes_text(function.value)
    return dotted_name(function) in ("str", "repr", "json.dumps")
