"""Takes a file's code apart into scopes and statements, in a form in which two versions can be compared."""

import ast
import os
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path, PurePath

from harness.analysis.source.parsing import code_of
from harness.analysis.source.reading import Unit
from harness.core.location import Location
from harness.guest.watch.scope_results import is_log_call
from harness.guest.watch.syntax import DEFINITIONS, blocks_of, is_print, last_name, targets_of

# A token that starts with this is the name of a variable, a function or a class, which an edit may rename.
NAME_MARK = "$"
PRINTS = "prints"
ASSIGNS = "assigns"
_FIELDS_WITH_A_NAME = {
    (ast.Name, "id"),
    (ast.arg, "arg"),
    *((definition, "name") for definition in DEFINITIONS),
}
_FIELDS_WITHOUT_MEANING = ("ctx", "kind", "type_comment")


@dataclass(eq=False)
class CodeScope:
    """A module, a class or a function. `name` is dotted, such as `Model.call`, and empty for a module."""

    path: Path
    name: str
    # They include those in its loops and branches, and not those in its functions.
    statements: list["Statement"] = field(default_factory=list)
    # The names that it assigns or defines, and its parameters.
    variables: set[str] = field(default_factory=set)

    @property
    def own_name(self) -> str:
        return self.name.rpartition(".")[2]

    @cached_property
    def words(self) -> frozenset[str]:
        return frozenset(word for statement in self.statements for word in statement.words)


@dataclass(frozen=True, eq=False)
class Statement:
    """A simple statement, or the head of a compound one."""

    node: ast.stmt
    unit: Unit
    scope: CodeScope = field(repr=False)
    # The kinds of the loops, branches and other blocks around it in its scope.
    nesting: tuple[str, ...]

    @cached_property
    def location(self) -> Location:
        """The location of its first line, with a path from the folder in which the team runs its code."""
        path = PurePath(os.path.relpath(self.unit.path, self.unit.here))
        return Location(path, self.line_numbers[0], self.unit.cell)

    @cached_property
    def nodes(self) -> list[ast.AST]:
        """The nodes in the order of their code, without those of the statements inside it."""
        nodes = []
        waiting: list[ast.AST] = [self.node]
        while waiting:
            node = waiting.pop()
            nodes.append(node)
            children = [child for child in ast.iter_child_nodes(node) if not isinstance(child, ast.stmt)]
            waiting += reversed(children)
        return nodes

    @cached_property
    def line_numbers(self) -> list[int]:
        """The numbers of the lines that it takes, with those of its `except` clauses and its decorators."""
        node = self.node
        if next(blocks_of(node), None) is None:
            return list(range(node.lineno, (node.end_lineno or node.lineno) + 1))
        numbers: set[int] = set()
        for part in self.nodes:
            if isinstance(part, ast.expr | ast.arg):
                numbers.update(range(part.lineno, (part.end_lineno or part.lineno) + 1))
        return [node.lineno, *sorted(numbers - {node.lineno})]

    @cached_property
    def lines(self) -> dict[int, str]:
        """The text of each of its lines, without the indentation."""
        all_lines = self.unit.text.split("\n")
        return {number: "".join(all_lines[number - 1 : number]).strip() for number in self.line_numbers}

    @cached_property
    def tokens(self) -> tuple[str, ...]:
        """What it says. Two statements that differ only in layout and comments have the same."""
        return tuple(token for node in self.nodes for token in _tokens_of(node))

    @cached_property
    def words(self) -> frozenset[str]:
        """The names in it and the words of its literals, by which two statements are seen to be alike."""
        values = [value for node in self.nodes for _, value in _plain_fields(node)]
        return frozenset(word for value in values for word in re.findall(r"\w+", str(value))) - {"print"}

    @cached_property
    def texts(self) -> list[str]:
        """The string literals in it."""
        return [
            node.value
            for node in self.nodes
            if isinstance(node, ast.Constant) and isinstance(node.value, str)
        ]

    @cached_property
    def spelled_words(self) -> frozenset[str]:
        """The words of its string literals, and the keywords of its calls."""
        keywords = [node.arg or "" for node in self.nodes if isinstance(node, ast.keyword)]
        return frozenset(re.findall(r"\w+", " ".join([*self.texts, *keywords])))

    @cached_property
    def assigned(self) -> list[str]:
        """What it assigns to, such as `total`, `self.total` or `table['total']`."""
        return list(map(code_of, targets_of(self.node)))

    @property
    def callee(self) -> str:
        """The last name of the function whose call is its whole value, or "" if it is no call."""
        value = getattr(self.node, "value", None)
        return last_name(value.func) if isinstance(value, ast.Call) else ""

    def renamed_tokens(self, names: Mapping[str, str]) -> tuple[str, ...]:
        """Return its tokens, with other names for some variables."""
        if not names:
            return self.tokens
        return tuple(
            NAME_MARK + names.get(token[1:], token[1:]) if token.startswith(NAME_MARK) else token
            for token in self.tokens
        )

    def purpose(self, names: Mapping[str, str]) -> tuple[str, str]:
        """Return what it is for, which an edit of it keeps: what it assigns, prints, calls or returns."""
        node = self.node
        if self.assigned:
            return ASSIGNS, re.sub(r"^\w+", lambda start: names.get(start[0], start[0]), self.assigned[0])
        if isinstance(node, ast.Expr) and (is_print(node.value) or is_log_call(node.value)):
            return PRINTS, ""
        if isinstance(node, DEFINITIONS):
            return "defines", names.get(node.name, node.name)
        if isinstance(node, ast.Import | ast.ImportFrom):
            return "imports", ""
        return type(node).__name__, self.callee if isinstance(node, ast.Expr) else ""


def scopes_of(units: Sequence[Unit]) -> list[CodeScope]:
    """Return the scopes of one file, its module first. A notebook's cells are one module."""
    scopes: dict[str, CodeScope] = {}

    def read_block(block: Sequence[ast.stmt], unit: Unit, name: str, nesting: tuple[str, ...]) -> None:
        scope = scopes.setdefault(name, CodeScope(unit.path, name))
        for node in block:
            if isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant):
                continue
            statement = Statement(node, unit, scope, nesting)
            scope.statements.append(statement)
            if not isinstance(node, DEFINITIONS):
                scope.variables.update(_stored_names(statement))
                for inner_block in blocks_of(node):
                    read_block(inner_block, unit, name, (*nesting, type(node).__name__))
                continue
            scope.variables.add(node.name)
            inner_name = f"{name}.{node.name}" if name else node.name
            read_block(node.body, unit, inner_name, ())
            scopes[inner_name].variables.update(
                part.arg for part in statement.nodes if isinstance(part, ast.arg)
            )

    for unit in units:
        read_block(unit.parsed.tree.body, unit, "", ())
    return list(scopes.values())


def likeness(old_words: frozenset[str], new_words: frozenset[str]) -> float:
    """Return the share of their words that two pieces of code have in common, from 0 to 1."""
    return 2 * len(old_words & new_words) / max(len(old_words) + len(new_words), 1)


def _stored_names(statement: Statement) -> Iterator[str]:
    for node in statement.nodes:
        if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store):
            yield node.id


def _plain_fields(node: ast.AST) -> Iterator[tuple[str, object]]:
    """Yield the fields of a node that hold a name or a literal, and no further node."""
    for name, value in ast.iter_fields(node):
        is_absent = value is None and not isinstance(node, ast.Constant)
        if name not in _FIELDS_WITHOUT_MEANING and not is_absent and not isinstance(value, ast.AST | list):
            # Python refuses to write a very long integer in decimal.
            yield name, hex(value) if type(value) is int else value


def _tokens_of(node: ast.AST) -> Iterator[str]:
    # The number of each field's parts tells `f(g(a), b)` from `f(g(a, b))`, and `x[1:]` from `x[:1]`.
    shape = [type(node).__name__]
    for name, value in ast.iter_fields(node):
        if isinstance(value, ast.AST):
            shape.append(name)
        elif isinstance(value, list) and not any(isinstance(part, ast.stmt) for part in value) and value:
            shape.append(f"{name}={[part if isinstance(part, str) else part is None for part in value]}")
    yield " ".join(shape)
    for name, value in _plain_fields(node):
        yield f"{NAME_MARK}{value}" if (type(node), name) in _FIELDS_WITH_A_NAME else repr(value)
