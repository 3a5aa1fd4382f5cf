"""Finds the edited lines behind a failure, by the names that lead from its places. It runs nothing."""

import ast
from collections.abc import Sequence

from harness.analysis.edits.changes import Change
from harness.analysis.edits.edit import EditedCode
from harness.analysis.edits.statements import CodeScope, scopes_of
from harness.analysis.source.reading import Unit
from harness.comparison.comparison import Comparison
from harness.core.location import Location


def changes_behind(locations: Sequence[Location], comparison: Comparison) -> list[Change]:
    """Return the changes on these lines, or else those in the code that these lines are in or may call."""
    edit = comparison.edit
    if own := [change for change in map(edit.change_at, locations) if change]:
        return list(dict.fromkeys(own))
    code = comparison.workbench.once(
        ("scopes", comparison.new.source.code_key), lambda: _whole_code(comparison)
    )
    starts = {statement.scope for statement in map(code.statement_at, locations) if statement}
    reached = _scopes_called_from(starts, code.scopes)
    places = {(scope.path, scope.name) for scope in reached}
    names = {word for scope in reached for word in scope.words}
    return [
        change
        for change in edit.changes
        if (change.anchor.scope.path, change.anchor.scope.name) in places
        or (not change.anchor.scope.name and not names.isdisjoint(_names_bound_by(change)))
    ]


def _names_bound_by(change: Change) -> list[str]:
    """Return what either version of a statement assigns or imports."""
    statements = list(filter(None, [change.old, change.new]))
    aliases = [node for statement in statements for node in statement.nodes if isinstance(node, ast.alias)]
    imported = [alias.asname or alias.name.partition(".")[0] for alias in aliases]
    return imported + [name for statement in statements for name in statement.assigned]


def _whole_code(comparison: Comparison) -> EditedCode:
    units_by_file: dict[object, list[Unit]] = {}
    for unit in comparison.code.source.units:
        units_by_file.setdefault(unit.path, []).append(unit)
    scopes = [scope for units in units_by_file.values() for scope in scopes_of(units)]
    return EditedCode(comparison.new.source.folder, (), scopes)


def _scopes_called_from(starts: set[CodeScope], scopes: Sequence[CodeScope]) -> set[CodeScope]:
    """Return these scopes and all that they name, directly or not. A class's name leads to its methods."""
    by_name: dict[str, list[CodeScope]] = {}
    for scope in scopes:
        for name in filter(None, scope.name.split(".")):
            by_name.setdefault(name, []).append(scope)
    reached = set(starts)
    waiting = list(starts)
    while waiting:
        scope = waiting.pop()
        # A function's parameters are named in the statement that defines it, and may be fixtures.
        for word in scope.words | scope.variables:
            found = [other for other in by_name.pop(word, []) if other not in reached]
            reached.update(found)
            waiting += found
    return reached
