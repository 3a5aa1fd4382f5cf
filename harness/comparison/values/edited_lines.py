"""Finds the edited lines from which a difference may flow. It goes by names, and by what was seen equal."""

import ast
from collections.abc import Collection, Mapping

from harness.analysis.edits.changes import Change
from harness.analysis.edits.edit import SourceEdit
from harness.analysis.edits.statements import PRINTS, Statement
from harness.comparison.values.data_flow import DataFlow
from harness.comparison.values.locations import location_of_site
from harness.guest.watch.events import LINK, WRITTEN, Site
from harness.guest.watch.syntax import DEFINITIONS, blocks_of, changed_names, read_names

# A change that no name leads to directly counts as this many steps further away.
STEPS_OF_A_GUESS = 3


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
        return sorted(candidates, key=lambda change: _unlikeliness(change, 0))

    statement = edit.new.statement_at(location_of_site(site))
    own_scope = statement.scope if statement else None
    # Within its own function, a value does not come from what the function's callers make of its result.
    parameters = {key for key, other in flow.sites.items() if other.role == LINK and _is_of_parameters(other)}
    near_names = flow.names_behind([site], {*equal, *parameters})
    far_names = flow.names_behind([site], equal)

    def steps_from(change: Change) -> int | None:
        scope = change.anchor.scope
        if scope.name and scope is not own_scope:
            return _steps_through_its_scope(change, far_names)
        # A function's parameters come from its calls.
        if (call := f"{change.either.callee}()") in far_names:
            return far_names[call]
        return _steps_through_its_names(change, near_names if scope is own_scope else far_names, site)

    found: dict[Change, int] = {}
    while more := {
        change: steps
        for change in candidates
        if change not in found and (steps := steps_from(change)) is not None
    }:
        found |= more
        for change, steps in more.items():
            names = dict.fromkeys(read_names(change.either.node), steps + 1)
            near_names = names | near_names
            far_names = names | far_names
    return _likeliest_first({change: found[change] for change in candidates if change in found})


def _likeliest_first(steps: Mapping[Change, int]) -> list[Change]:
    """Sort changes that are in the order of their lines. The parts of a split statement stay together."""
    keys = {change: _unlikeliness(change, distance) for change, distance in steps.items()}
    # For each name in a scope, the next change that reads it.
    readers: dict[tuple[object, str], Change] = {}
    for change in reversed(list(steps)):
        scope = change.anchor.scope
        if change.old is None:
            users = [readers[scope, name] for name in change.either.assigned if (scope, name) in readers]
            keys[change] = min(keys[other] for other in (change, *users))
        # A statement that has left its loop or its branch is likelier than the parts that were split off it.
        if change.old is None or change.old.nesting == change.either.nesting:
            readers.update({(scope, name): change for name in read_names(change.either.node)})
    return sorted(steps, key=keys.__getitem__)


def _steps_through_its_scope(change: Change, names: Mapping[str, int]) -> int | None:
    """Return how far it is by its function's name, or its class's, whose methods a framework may call."""
    *outer_names, own_name = change.anchor.scope.name.split(".")
    steps = [names[name] + STEPS_OF_A_GUESS for name in outer_names if name in names]
    if own_name in names:
        steps.append(names[own_name])
    return min(steps, default=None)


def _is_of_parameters(link: Site) -> bool:
    return any(name.endswith("()") for name in link.reads)


def _may_have_an_effect(change: Change) -> bool:
    """Return false for a print and an import, and for what another change stands for.

    That is the head of a new function, which an edited line calls, and a statement that a new `if` guards.
    """
    statement = change.either
    if isinstance(statement.node, DEFINITIONS):
        return bool(change.old and change.new)
    if change.is_only_indented:
        return change.anchor.nesting.count("If") == (change.old or statement).nesting.count("If")
    return statement.purpose({})[0] not in (PRINTS, "imports") and not isinstance(statement.node, ast.Pass)


def _steps_through_its_names(change: Change, names: Mapping[str, int], site: Site) -> int | None:
    statement = change.either
    steps = [names[name] for name in _affected_names(statement) if name in names]
    # A call such as `set_seed(1)` has its effect in a library, where no name shows it.
    is_earlier = (change.location.cell or 0, change.location.line or 0) <= (site.cell or 0, site.line)
    if _is_a_call_for_effect(statement) and is_earlier:
        steps.append(STEPS_OF_A_GUESS)
    return min(steps, default=None)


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
    # What is printed in a branch depends on its condition.
    stored += [f"line {part.lineno}" for part in inner]
    return stored + [name for part in (node, *inner) for name in changed_names(part)]


def _is_a_call_for_effect(statement: Statement) -> bool:
    return isinstance(statement.node, ast.Expr) and bool(statement.callee)


def _unlikeliness(change: Change, steps: int) -> tuple[bool, bool, int, bool, bool]:
    """Return a key that sorts first what was rewritten, what is near, and what no value could clear."""
    statement = change.either
    is_a_head = isinstance(statement.node, DEFINITIONS)
    # Added lines stay in their order, as the parts of a statement that was split are equally near.
    distance = steps if change.old else 0
    is_a_guess = is_a_head or (change.new is None and steps >= STEPS_OF_A_GUESS)
    return is_a_guess, change.old is None, distance, change.new is None, not _is_a_call_for_effect(statement)
