"""Finds the edited lines from which a difference may flow. It goes by names, and by what was seen equal."""

import ast
from collections.abc import Collection

from harness.analysis.edits.changes import Change
from harness.analysis.edits.edit import SourceEdit
from harness.analysis.edits.statements import PRINTS, Statement
from harness.comparison.values.data_flow import DataFlow
from harness.comparison.values.locations import location_of_site
from harness.guest.watch.events import LINK, WRITTEN, Site
from harness.guest.watch.syntax import DEFINITIONS, blocks_of, changed_names, read_names


def changes_leading_to(site: Site, edit: SourceEdit, flow: DataFlow, equal: Collection[str]) -> list[Change]:
    """Return the changes that may have given a site its value, the likeliest first.

    The search ends at the sites with the keys in `equal`, whose values were the same on both sides.
    """
    loaded_files = {other.file for other in flow.sites.values()}
    cleared = {edit.new.statement_at(location_of_site(flow.sites[key])) for key in equal}
    candidates = [
        change
        for change in edit.changes
        if str(change.location.path) in loaded_files
        and _may_have_an_effect(change)
        and change.new not in cleared - {None}
    ]
    if site.role == WRITTEN:
        return sorted(candidates, key=_unlikeliness)

    statement = edit.new.statement_at(location_of_site(site))
    own_scope = statement.scope if statement else None
    # Within its own function, a value does not come from what the function's callers make of its result.
    parameters = {key for key, other in flow.sites.items() if other.role == LINK and _is_of_parameters(other)}
    near_names = _names_behind(site, flow, {*equal, *parameters})
    far_names = _names_behind(site, flow, equal)

    def reaches(change: Change) -> bool:
        scope = change.anchor.scope
        if scope.name and scope is not own_scope:
            # It counts through its function or its class, which a framework may call.
            return not far_names.isdisjoint(scope.name.split("."))
        return _affects(change, near_names if scope is own_scope else far_names, site)

    found: list[Change] = []
    while more := [change for change in candidates if change not in found and reaches(change)]:
        found += more
        names = {name for change in more for name in read_names(change.either.node)}
        near_names |= names
        far_names |= names
    return sorted(found, key=_unlikeliness)


def _is_of_parameters(link: Site) -> bool:
    return any(name.endswith("()") for name in link.reads)


def _names_behind(site: Site, flow: DataFlow, ending_at: Collection[str]) -> set[str]:
    sources = flow.sources_of([site], ending_at).values()
    on_its_line = flow.sites_on([location_of_site(site)]) if site.column < 0 else []
    return {name for reader in (site, *on_its_line, *sources) for name in reader.reads}


def _may_have_an_effect(change: Change) -> bool:
    """Return false for a print, an import and the head of a new function, whose uses are changes too."""
    statement = change.either
    if isinstance(statement.node, DEFINITIONS):
        return bool(change.old and change.new)
    return statement.purpose({})[0] not in (PRINTS, "imports") and not isinstance(statement.node, ast.Pass)


def _affects(change: Change, names: Collection[str], site: Site) -> bool:
    statement = change.either
    if not set(_affected_names(statement)).isdisjoint(names):
        return True
    # A call such as `set_seed(1)` has its effect in a library, where no name shows it.
    is_earlier = (change.location.cell or 0, change.location.line or 0) <= (site.cell or 0, site.line)
    return _is_a_call_for_effect(statement) and is_earlier


def _affected_names(statement: Statement) -> list[str]:
    """Return the names that a statement changes, and for a loop or a branch those that are changed in it."""
    node = statement.node
    if isinstance(node, DEFINITIONS):
        return [node.name]
    inner = [
        part
        for block in blocks_of(node)
        for top in block
        for part in ast.walk(top)
        if isinstance(part, ast.stmt)
    ]
    stored = [
        part.id for part in statement.nodes if isinstance(part, ast.Name) and isinstance(part.ctx, ast.Store)
    ]
    return stored + [name for part in (node, *inner) for name in changed_names(part)]


def _is_a_call_for_effect(statement: Statement) -> bool:
    return isinstance(statement.node, ast.Expr) and bool(statement.callee)


def _unlikeliness(change: Change) -> tuple[bool, bool, bool, bool]:
    """Return a key that sorts first what was rewritten, and of that what no recorded value could clear."""
    statement = change.either
    is_a_head = isinstance(statement.node, DEFINITIONS)
    return is_a_head, change.old is None, change.new is None, not _is_a_call_for_effect(statement)
