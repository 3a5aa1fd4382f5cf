"""Keeps a large source in little memory, by parsing each function's body again when it is needed.

A syntax tree takes over twenty times the memory of its text, and most of it is in functions.
"""

import ast
import re
from collections.abc import Iterator
from functools import lru_cache
from itertools import accumulate
from typing import NamedTuple

from harness.analysis.source.parsing import parse_code

# In a source of fewer characters, all trees together take under 250 MB. Parsing once is then the better deal.
LEAST_SHELVED_SOURCE = 10**7
# Imports are known by the identities of their nodes, so a body that may have one stays.
_MAY_IMPORT = re.compile(r"import(?![a-z])|environ\b")
_BODIES_AT_HAND = 32
# A node's class, its first line and column, and its last ones.
Position = tuple[type, int, int, int | None, int | None]


class _ShelvedBody(NamedTuple):
    """Where a function is in the text of its file."""

    text: str
    start: int
    end: int
    line: int
    is_indented: bool


class ShelvedFunction(ast.FunctionDef):
    """A function whose `body` gives equal nodes each time, though not always the same ones."""

    shelved: _ShelvedBody

    @property
    def body(self) -> list[ast.stmt]:  # type: ignore[override]
        return _parsed_again(self.shelved)


# `ast.unparse` and other visitors go by the name of a node's class.
ShelvedFunction.__name__ = "FunctionDef"


class ShelvedNode(NamedTuple):
    """Stands for an expression in a shelved function, without holding on to it."""

    function: ast.AST
    position: Position
    # What `columns_on` gives for the line on which it is reported.
    column: int | None
    end_column: int | None

    def find(self) -> ast.expr:
        assert isinstance(self.function, ShelvedFunction)
        return _expressions_in(self.function.shelved)[self.position]


def shelve_bodies(tree: ast.Module, text: str) -> None:
    """Drop the bodies of the functions and methods in a tree that this Python has parsed from the text."""
    line_starts = [0, *accumulate(len(line) + 1 for line in text.split("\n"))]
    for statements, index, function in _outermost_functions(tree.body):
        start = line_starts[function.lineno - 1]
        end = line_starts[function.end_lineno or function.lineno]
        if _MAY_IMPORT.search(text, start, end):
            continue
        without_body = ShelvedFunction.__new__(ShelvedFunction)
        for field in (*function._fields, *function._attributes):
            if field != "body":
                setattr(without_body, field, getattr(function, field))
        without_body.shelved = _ShelvedBody(text, start, end, function.lineno, function.col_offset > 0)
        statements[index] = without_body


def is_shelved(function: ast.AST) -> bool:
    return isinstance(function, ShelvedFunction)


def position_of(node: ast.expr | ast.stmt) -> Position:
    """Return what tells a node from the others of its file, and is the same each time that it is parsed."""
    return type(node), node.lineno, node.col_offset, node.end_lineno, node.end_col_offset


def _outermost_functions(statements: list[ast.stmt]) -> Iterator[tuple[list[ast.stmt], int, ast.FunctionDef]]:
    """Yield each function and method of a block, after the list that it is in and its index there."""
    for index, statement in enumerate(statements):
        if isinstance(statement, ast.FunctionDef):
            yield statements, index, statement
        elif isinstance(statement, ast.ClassDef):
            yield from _outermost_functions(statement.body)


@lru_cache(_BODIES_AT_HAND)
def _parsed_again(shelved: _ShelvedBody) -> list[ast.stmt]:
    # With these lines before it, every node gets the line and the columns that it has in the file.
    before = "\n" * (shelved.line - 1)
    if shelved.is_indented:
        before = f"if 1:{before}"
    parsed = parse_code(before + shelved.text[shelved.start : shelved.end])
    if parsed.refusal:
        # A backslash may tie its first or its last line to another one.
        parsed = parse_code(shelved.text)
    for node in ast.walk(parsed.tree):
        if type(node) is ast.FunctionDef and node.lineno == shelved.line:
            return node.body
    raise RecursionError("the code was parsed before, but now there is too little of the stack left for it")


@lru_cache(_BODIES_AT_HAND)
def _expressions_in(shelved: _ShelvedBody) -> dict[Position, ast.expr]:
    nodes = (node for statement in _parsed_again(shelved) for node in ast.walk(statement))
    return {position_of(node): node for node in nodes if isinstance(node, ast.expr)}
