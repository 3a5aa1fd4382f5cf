"""Cuts a script down to some of its lines and the statements that those need."""

import ast
from collections.abc import Collection, Iterator

from harness.search.syntax_trees import (
    DEFINITIONS,
    Edit,
    bound_names,
    covers_any,
    imported_names,
    removal_of,
    statements_in,
    used_names,
)


def slices_for(lines: Collection[int], tree: ast.Module) -> Iterator[Edit]:
    """Yield two edits that keep these lines, unless they hold no statement.

    The first also keeps the statements that bind their names. The second adds those that change the values.
    """
    statements = statements_in(tree)
    kept = {statement for statement in statements if covers_any(statement, lines)}
    if not kept:
        return
    # Another function's variables are its own.
    in_other_scopes: set[ast.stmt] = set()
    for statement in statements:
        if isinstance(statement, DEFINITIONS) and statement not in kept:
            in_other_scopes.update(statements_in(statement)[1:])
    in_scope = [statement for statement in statements if statement not in in_other_scopes]
    imported = imported_names(tree)

    for with_changes in (False, True):
        provided = {
            statement: _provided_names(statement, imported, with_changes=with_changes)
            for statement in in_scope
        }
        kept = _with_providers(kept, provided)
        yield removal_of(statement for statement in statements if statement not in kept)


def _with_providers(kept: set[ast.stmt], provided: dict[ast.stmt, set[str]]) -> set[ast.stmt]:
    """Add the statements that provide a name which a kept one uses, until none is missing."""
    while True:
        used = {name for statement in kept for name in used_names(statement, nested=False)}
        missing = [
            statement for statement, names in provided.items() if statement not in kept and names & used
        ]
        if not missing:
            return kept
        kept = kept.union(*map(statements_in, missing))


def _provided_names(statement: ast.stmt, imported: set[str], *, with_changes: bool) -> set[str]:
    """Return the names that the statement binds, and on request the variables that it changes."""
    if isinstance(statement, DEFINITIONS):
        return {statement.name}
    names = set(bound_names(statement))
    if with_changes:
        for inner in statements_in(statement):
            names |= _changed_names(inner) - imported
    return names


def _changed_names(statement: ast.stmt) -> set[str]:
    """Return the names whose objects may change, such as `model` in `model.fit(x)` or `model.rate = 1`."""
    value = getattr(statement, "value", None)
    called = getattr(value, "func", None)
    names: set[str] = set()
    for expression in (called, *getattr(statement, "targets", ())):
        if isinstance(expression, ast.Attribute | ast.Subscript):
            names.update(used_names(expression.value))
    return names
