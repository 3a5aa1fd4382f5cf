"""Reads the names in a syntax tree, and applies edits to one."""

import ast
import builtins
import copy
from collections.abc import Iterable, Iterator, Mapping, Sequence

# Nodes, each mapped to the nodes that take its place.
Edit = Mapping[ast.AST, Sequence[ast.AST]]
# Stands for a tree that cannot be written, such as an f-string with a backslash. It does not compile.
UNWRITABLE_SCRIPT = ")"
DEFINITIONS = (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef)
BLOCK_FIELDS = ("body", "orelse", "finalbody")


def removal_of(nodes: Iterable[ast.AST]) -> Edit:
    """Return the edit that removes these nodes."""
    return {node: [] for node in nodes}


def edited_source(tree: ast.Module, edit: Edit) -> str:
    """Return the source after the edit, without the statements that use a name which the edit took away."""
    original_names = set(bound_names(tree)) - vars(builtins).keys()
    while True:
        tree = edited_module(tree, edit)
        lost_names = original_names - set(bound_names(tree))
        edit = removal_of(
            statement
            for statement in statements_in(tree)
            if not lost_names.isdisjoint(used_names(statement, nested=False))
        )
        if not edit:
            break
    try:
        return ast.unparse(ast.fix_missing_locations(tree)) + "\n"
    except ValueError:
        return UNWRITABLE_SCRIPT


def edited_module(tree: ast.Module, edit: Edit) -> ast.Module:
    """Return a copy of the module with the edit applied."""
    (module,) = edited_copies(tree, edit)
    assert isinstance(module, ast.Module)
    return module


def edited_copies(node: ast.AST, edit: Edit) -> list[ast.AST]:
    """Return the nodes that the edit makes of this one. They are copies, so the tree can be edited again."""
    if node in edit:
        # A replacement may contain the node that it replaces.
        rest = {old: replacements for old, replacements in edit.items() if old is not node}
        return _edited_items(edit[node], rest)
    new_node = copy.copy(node)
    for field, value in ast.iter_fields(node):
        if isinstance(value, ast.AST):
            setattr(new_node, field, edited_copies(value, edit)[0])
        elif isinstance(value, list):
            items = _edited_items(value, edit)
            if value and not items and _needs_a_statement(node, field):
                items = [ast.Pass()]
            setattr(new_node, field, items)
    return [new_node]


def _edited_items(items: Iterable[ast.AST], edit: Edit) -> list[ast.AST]:
    """Edit the items of a node's list. Some are no nodes, such as the names after `global`."""
    new_items = []
    for item in items:
        new_items += edited_copies(item, edit) if isinstance(item, ast.AST) else [item]
    return new_items


def _needs_a_statement(node: ast.AST, field: str) -> bool:
    return field in ("body", "finalbody") and not isinstance(node, ast.Module)


def blocks_in(tree: ast.AST) -> list[list[ast.stmt]]:
    """Return every list of statements in the tree."""
    blocks = (getattr(node, field, None) for node in ast.walk(tree) for field in BLOCK_FIELDS)
    return [block for block in blocks if isinstance(block, list)]


def statements_in(tree: ast.AST) -> list[ast.stmt]:
    """Return every statement in the tree, the outer ones first. A statement's own list starts with itself."""
    return [node for node in ast.walk(tree) if isinstance(node, ast.stmt)]


def covers_any(statement: ast.stmt, lines: Iterable[int]) -> bool:
    """Return whether one of these lines lies within the statement."""
    return any(statement.lineno <= line <= (statement.end_lineno or 0) for line in lines)


def imported_names(tree: ast.Module) -> set[str]:
    """Return the names that the tree's imports bind."""
    return {_name_bound_by(node) for node in ast.walk(tree) if isinstance(node, ast.alias)}


def bound_names(tree: ast.AST) -> Iterator[str]:
    """Yield a name for each place in the tree that binds one."""
    for node in ast.walk(tree):
        if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store):
            yield node.id
        elif isinstance(node, ast.alias):
            yield _name_bound_by(node)
        elif isinstance(node, ast.arg):
            yield node.arg
        elif isinstance(node, (*DEFINITIONS, ast.ExceptHandler)) and node.name:
            yield node.name


def _name_bound_by(alias: ast.alias) -> str:
    return alias.asname or alias.name.partition(".")[0]


def used_names(node: ast.AST, *, nested: bool = True) -> Iterator[str]:
    """Yield the names that the node reads. `nested` includes those of the statements within it."""
    if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Load):
        yield node.id
    for child in ast.iter_child_nodes(node):
        if nested or not isinstance(child, ast.stmt):
            yield from used_names(child, nested=nested)
