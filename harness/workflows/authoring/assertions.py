"""Marks one value in a script, and turns that mark into an assertion of the good side's value."""

import ast
import json
import math
import re
from dataclasses import dataclass
from typing import Any, TypeGuard

from harness.search.syntax_trees import edited_module

MESSAGE = "the value is not the one that the good versions give"
# guest/marked_value.py defines this function, and prints this line.
MARK = "_repro_mark"
_PRINTED_VALUE = re.compile(r"(?m)^repro value: (.*)$")
RELATIVE_TOLERANCE = 1e-5
ABSOLUTE_TOLERANCE = 1e-8
# Two values count as different only beyond these, so that what differs here is sure to fail the assertion.
RELATIVE_GAP = 3 * RELATIVE_TOLERANCE
ABSOLUTE_GAP = 3 * ABSOLUTE_TOLERANCE
# These differ between any two environments.
_PATH_OR_VERSION = re.compile(r"-packages\b|/bin/python|\b\d+\.\d+\.\d+")


@dataclass(frozen=True)
class MarkedValue:
    """A marked value as plain data."""

    # "exact" has a repr as its data, "float" a number, and "numbers" and "texts" the lists of an array.
    kind: str
    data: Any

    def agrees_with(self, other: "MarkedValue") -> bool:
        """Return whether the two are the same within the tolerance. A number's type does not count."""
        return _are_close(self._python_value(), other._python_value())

    def is_changed_in(self, bad: "MarkedValue") -> bool:
        """Return whether the bad side has another value, and not merely its own path or version."""
        if self.kind == "exact" and _PATH_OR_VERSION.search(self.data):
            return False
        return not self.agrees_with(bad)

    def assertion_on(self, expression: str) -> str:
        """Return the code that asserts that the expression has this value."""
        if self.kind == "exact":
            return f"assert ({expression}) == {self.data}, {MESSAGE!r}"
        if self.kind == "texts":
            texts = f"numpy.asarray(({expression})).astype(str).tolist()"
            return f"import numpy\nassert {texts} == {self.data!r}, {MESSAGE!r}"
        if isinstance(self.data, float) and math.isnan(self.data):
            return f"import math\nassert math.isnan(({expression})), {MESSAGE!r}"
        expected = re.sub(r"(nan|inf)", r"float('\1')", str(self.data))
        if self.kind == "float":
            tolerances = f"rel_tol={RELATIVE_TOLERANCE}, abs_tol={ABSOLUTE_TOLERANCE}"
            return f"import math\nassert math.isclose(({expression}), {expected}, {tolerances}), {MESSAGE!r}"
        arguments = f"({expression}), {expected}, {RELATIVE_TOLERANCE}, {ABSOLUTE_TOLERANCE}"
        return f"import numpy\nnumpy.testing.assert_allclose({arguments}, err_msg={MESSAGE!r})"

    def _python_value(self) -> object:
        return ast.literal_eval(self.data) if self.kind == "exact" else self.data


def marked_value_in(output: bytes) -> MarkedValue | None:
    """Return the value that a marked script printed, or None if it has no form that can be asserted."""
    match = _PRINTED_VALUE.search(output.decode(errors="replace"))
    return MarkedValue(*json.loads(match[1])) if match else None


def mark_for(expression: ast.expr) -> ast.stmt:
    """Return the statement that prints the expression's value and ends the script."""
    return ast.Expr(ast.Call(ast.Name(MARK, ast.Load()), [expression], []))


def marked_lines(script: str) -> list[int]:
    """Return the line of each mark in the script."""
    return [node.lineno for node in ast.walk(ast.parse(script)) if _is_mark(node)]


def with_assertion(script: str, expected: MarkedValue) -> str:
    """Return the script with an assertion in place of its one mark."""
    tree = ast.parse(script)
    (mark,) = [node for node in ast.walk(tree) if _is_mark(node)]
    assert isinstance(mark.value, ast.Call)
    code = expected.assertion_on(ast.unparse(mark.value.args[0]))
    if mark is not tree.body[-1]:
        # Only the first value at this place was compared.
        code += "\nraise SystemExit"
    return ast.unparse(edited_module(tree, {mark: ast.parse(code).body})) + "\n"


def _is_mark(node: ast.AST) -> TypeGuard[ast.Expr]:
    if not isinstance(node, ast.Expr) or not isinstance(node.value, ast.Call):
        return False
    return ast.unparse(node.value.func) == MARK and len(node.value.args) == 1


def _are_close(first: object, second: object) -> bool:
    if isinstance(first, list) and isinstance(second, list):
        return len(first) == len(second) and all(map(_are_close, first, second))
    if not isinstance(first, int | float) or not isinstance(second, int | float):
        return first == second
    if isinstance(first, int) and isinstance(second, int):
        return first == second
    if math.isnan(first) and math.isnan(second):
        return True
    return math.isclose(first, second, rel_tol=RELATIVE_GAP, abs_tol=ABSOLUTE_GAP)
