"""Compiles the team's code with this Python, without running it, and writes an answer for each piece.

syntax.py check    says whether each piece compiles
syntax.py trees    also gives the syntax tree of each that does

Both files are written by marshal, which keeps every constant as it is, in a format that all Pythons read.
"""

from __future__ import annotations

import ast
import marshal
import sys
import warnings
from pathlib import Path
from typing import Any, Union

# The job's input and its output, and the version of marshal's format for both.
PIECES = "pieces"
ANSWERS = "answers"
MARSHAL_FORMAT = 2
JOB_FOLDER = Path(__file__).parent.parent
# The parser gives a MemoryError for code that nests too deeply, and a ValueError for a null byte.
REFUSALS = (SyntaxError, ValueError, RecursionError, MemoryError)
Code = Union[str, bytes]
# What Python 3.7 has in the place of Constant, with the field that holds the value.
_OLD_CONSTANTS = {"Num": "n", "Str": "s", "Bytes": "s", "NameConstant": "value", "Ellipsis": "value"}


def refusal_of(failure: BaseException) -> tuple[int, str]:
    """Return the line at which the compiler refused the code, and its error."""
    message = failure.msg if isinstance(failure, SyntaxError) else str(failure)
    line = getattr(failure, "lineno", None) or 1
    return max(line, 1), f"{type(failure).__name__}: {message or 'the code nests too deeply'}"


def flatten_tree(tree: ast.AST) -> list[tuple[str, str, dict[str, Any]]]:
    """Return each node's class, base class and fields. A child is the tuple of its position in this list.

    The list is flat, since no format takes a tree that nests thousands deep.
    """
    nodes = [tree]

    def stored(value: Any) -> Any:
        """Return a field's value as it is stored, and queue the nodes in it."""
        if isinstance(value, list):
            return [stored(element) for element in value]
        if not isinstance(value, ast.AST):
            return value
        if type(value).__name__ == "Index":
            # Before Python 3.9, a subscript is wrapped.
            value = vars(value)["value"]
        nodes.append(value)
        return (len(nodes) - 1,)

    flat = []
    # The list grows while the loop goes through it.
    for node in nodes:
        class_name, base_name, fields = _in_todays_form(node)
        flat.append((class_name, base_name, {name: stored(value) for name, value in fields.items()}))
    return flat


def _in_todays_form(node: ast.AST) -> tuple[str, str, dict[str, Any]]:
    """Return the node's class, base class and fields as a recent Python would have them."""
    class_name = type(node).__name__
    fields = dict(vars(node))
    if class_name in _OLD_CONSTANTS:
        fields["value"] = fields.pop(_OLD_CONSTANTS[class_name], ...)
        class_name = "Constant"
    elif class_name == "ExtSlice":
        fields = {"elts": fields["dims"], "ctx": ast.Load()}
        class_name = "Tuple"
    return class_name, type(node).__mro__[1].__name__, fields


def answer_to(code: Code, *, is_cell: bool, with_tree: bool) -> dict[str, Any]:
    """Compile one piece, and return its refusal, or else its tree if that is wanted and can be had."""
    flags = 0
    if is_cell:
        # A cell may await at its top, for which Python 3.7 has no flag but the one that only parses.
        flags = getattr(ast, "PyCF_ALLOW_TOP_LEVEL_AWAIT", ast.PyCF_ONLY_AST)
    try:
        compile(code, "code", "exec", flags, dont_inherit=True)
    except REFUSALS as failure:
        return {"refusal": refusal_of(failure)}
    if not with_tree:
        return {}
    # Handing a tree out takes more depth than compiling it.
    limit = sys.getrecursionlimit()
    sys.setrecursionlimit(limit * 4)
    try:
        return {"tree": flatten_tree(ast.parse(code))}
    except REFUSALS:
        return {}
    finally:
        sys.setrecursionlimit(limit)


def main(*, with_trees: bool) -> None:
    warnings.simplefilter("ignore")
    with open(JOB_FOLDER / "out" / ANSWERS, "wb", buffering=0) as answers:
        for code, is_cell in marshal.loads((JOB_FOLDER / "in" / PIECES).read_bytes()):
            answer = answer_to(code, is_cell=is_cell, with_tree=with_trees)
            answers.write(marshal.dumps(answer, MARSHAL_FORMAT))


if __name__ == "__main__":
    main(with_trees=sys.argv[1] == "trees")
