"""Finds every use of a library in a team's code."""

import ast
import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from harness.analysis.imports.order import ImportGraph
from harness.analysis.names.choices import chosen
from harness.analysis.names.codebase import Codebase
from harness.analysis.names.conditions import ALWAYS, Check, CheckKind, Condition, checks_in
from harness.analysis.names.definitions import (
    Class,
    Definition,
    Demand,
    Function,
    ImportSite,
    Module,
    Scope,
    UntypedCall,
    Use,
    parameters_of,
)
from harness.analysis.names.statements import StatementReader
from harness.analysis.names.value_operations import is_flag, is_version, joined
from harness.analysis.names.values import (
    VERSION,
    Assignment,
    Call,
    Constant,
    Derived,
    Either,
    Imported,
    LibraryValue,
    Measured,
    Starred,
    Unfilled,
    Value,
)
from harness.core.garbage_collection import never_collected
from harness.system.deep_stack import on_a_deep_stack

# A value reaches a function's parameter through at most this many calls that were read too late.
MOST_ROUNDS = 3


@dataclass(frozen=True)
class LibraryUses:
    """All that reading the team's code has found."""

    # In the order of their files and lines.
    uses: Sequence[Use]
    # The places that only name what was imported from a library, as in `f = imported`.
    mentions: Sequence[Use]
    # For each file, what it imports of libraries and under which condition.
    imports: Mapping[Path, Mapping[Imported, Condition]]
    assigned: Collection[Assignment]
    untyped: Sequence[UntypedCall]
    # The files that nest their code further than it can be followed.
    too_deep: Sequence[Path]
    # Whether `uses` has all uses of Python's own modules, and not only those that were wanted.
    includes_standard: bool
    # By the identities of their nodes.
    import_sites: Mapping[int, ImportSite]
    # The tests that decide whether a use or an import runs, or which library a name stands for.
    checks: Sequence[Check]
    demands: Sequence[Demand]


def read_uses(
    graph: ImportGraph,
    installed: Collection[str] = (),
    *,
    standard: bool = False,
    wanted: Collection[str] = (),
) -> LibraryUses:
    """Read all of the team's code, and return its uses of libraries.

    `installed` are the names of the old side's packages. Uses of Python's own modules count if `standard`.
    `wanted` names add uses: `pickle.load` those of its module, and `.fit` that attribute of unknown values.
    """

    def read() -> LibraryUses:
        return _read_all(graph, installed, wanted, standard=standard)

    library_uses = read()
    if library_uses.too_deep:
        return on_a_deep_stack(read)
    return library_uses


def steps_of_use(use: Use) -> list[LibraryValue]:
    """Return the names and the call that a use takes, in their order."""
    steps = [use.value]
    while len(steps) < use.steps and isinstance(steps[-1], Derived):
        steps.append(steps[-1].base)
    return steps[::-1]


def _read_all(
    graph: ImportGraph, installed: Collection[str], wanted: Collection[str], *, standard: bool
) -> LibraryUses:
    too_deep: set[Path] = set()

    def read_body(codebase: Codebase, definition: Module | Function) -> None:
        definition.uses = []
        definition.mentions = []
        definition.untyped = []
        try:
            if isinstance(definition, Function):
                _read_function(codebase, definition)
            else:
                _read_module(codebase, definition)
        except RecursionError:
            if isinstance(definition, Function):
                unit = definition.unit
            else:
                unit = definition.units[0]
            too_deep.add(unit.path)

    codebase = Codebase(graph, installed, wanted, read_body, standard=standard)
    with never_collected():
        for path in graph.files:
            codebase.read(codebase.module_of(path))
        _read_functions(codebase)
        definitions: list[Definition] = [*codebase.modules.values(), *codebase.definitions.values()]
        uses = _uses_in_order(graph, definitions)
    return LibraryUses(
        uses=uses,
        mentions=[mention for definition in definitions for mention in definition.mentions],
        imports={module.units[0].path: imports for module, imports in codebase.imports.items()},
        assigned=codebase.assigned,
        untyped=[call for definition in definitions for call in definition.untyped],
        too_deep=sorted(too_deep),
        includes_standard=standard,
        import_sites=codebase.import_sites,
        checks=_deciding_checks(codebase, uses),
        demands=codebase.demands,
    )


def _read_functions(codebase: Codebase) -> None:
    """Read every function, and then again those whose parameters or attributes are better known by now."""

    def read_the_unread() -> None:
        # Last first, since callers tend to follow the functions that they call.
        while codebase.unread_functions:
            codebase.read(codebase.unread_functions.pop())

    read_the_unread()
    for _ in range(MOST_ROUNDS):
        for function in codebase.outdated_functions():
            function.is_read = False
            codebase.unread_functions.append(function)
        read_the_unread()


def _uses_in_order(graph: ImportGraph, definitions: Sequence[Definition]) -> list[Use]:
    units = [unit for units_of_a_file in graph.files.values() for unit in units_of_a_file]
    positions = {id(unit): position for position, unit in enumerate(units)}
    uses = [use for definition in definitions for use in _uses_of(definition)]
    return sorted(uses, key=lambda use: (positions[id(use.unit)], use.line))


def _uses_of(definition: Definition) -> list[Use]:
    """Return its uses. A model's open fields count only if more than calls in the code can make it."""
    if isinstance(definition, Class) and all(place.runs_it for place in definition.references.values()):
        return [use for use in definition.uses if not isinstance(use.value, Unfilled)]
    return definition.uses


def _deciding_checks(codebase: Codebase, uses: Sequence[Use]) -> list[Check]:
    """Return the checks that are worth asking a side about."""
    places: list[Use | ImportSite] = [*uses, *codebase.import_sites.values()]
    owners = [*(place.owner for place in places), *(demand.module for demand in codebase.demands)]
    conditions = [
        *(place.guard.condition for place in places),
        *(demand.is_met for demand in codebase.demands),
        *_conditions_of_callers(owners),
        *_conditions_of_choices(uses),
    ]
    # What the team itself sets on a library, a new process cannot tell.
    assigned_names = {assignment.name for assignment in codebase.assigned}
    return [
        check
        for check in dict.fromkeys(checks_in(conditions))
        if check.kind == CheckKind.VERSION or assigned_names.isdisjoint(re.findall(r"\w+", check.expression))
    ]


def _conditions_of_callers(owners: Sequence[Definition]) -> list[Condition]:
    """Return the conditions of all the places through which the code can get to these definitions."""
    conditions = []
    queue = list(dict.fromkeys(owners))
    visited = set(queue)
    for definition in queue:
        references = definition.references.values()
        conditions += [reference.guard.condition for reference in references]
        for caller in (definition.parent, *(reference.owner for reference in references)):
            if caller and caller not in visited:
                visited.add(caller)
                queue.append(caller)
    return conditions


def _conditions_of_choices(uses: Sequence[Use]) -> list[Condition]:
    """Return the conditions that decide which library each use starts from."""
    conditions: list[Condition] = []
    queue = list(dict.fromkeys(use.value.start for use in uses))
    visited = set(queue)
    for value in queue:
        if isinstance(value, Either):
            conditions += value.conditions
            starts = [member.start for member in value.members if member.start not in visited]
            visited.update(starts)
            queue += starts
    return conditions


def _read_module(codebase: Codebase, module: Module) -> None:
    for unit in module.units:
        reader = StatementReader(codebase, module, module, module.scope, unit)
        reader.read_block(unit.parsed.tree.body)
    module.is_finished = True


def _read_function(codebase: Codebase, function: Function) -> None:
    node = function.node
    scope = Scope(function.scope)
    reader = StatementReader(codebase, function.module, function, scope, function.unit)
    reader.guard = function.guard
    for position, parameter in enumerate(parameters_of(node.args)):
        reader.bind(parameter.arg, _parameter_value(codebase, function, position, parameter.arg))
    ending = reader.read_block(node.body)
    if function.module.star_imports:
        function.uses = [use for use in function.uses if not _is_a_local_name(use, scope)]
    if not function.is_plain or isinstance(node, ast.AsyncFunctionDef) or reader.yields:
        return
    returned = list(reader.returned)
    if not ending and any(condition is not ALWAYS for condition, _ in returned):
        # On a side that runs past its last line, it returns None.
        returned.append((reader.current_guard().condition, Constant(None)))
    result = _result_of(function, returned)
    if isinstance(result, LibraryValue) or is_version(result):
        function.result = result
    else:
        function.result = function.annotated.get("return") or result


def _parameter_value(codebase: Codebase, function: Function, position: int, name: str) -> Value:
    slot = function.parameters.get(name)
    if slot is None:
        # It has one star or two.
        return None
    own_class = function.parent
    if position == 0 and function.takes_self and isinstance(own_class, Class):
        if "classmethod" in function.decorators or function.node.name in ("__new__", "__init_subclass__"):
            return own_class
        return own_class.instance
    return function.annotated.get(name) or codebase.take(slot, function)


def _is_a_local_name(use: Use, scope: Scope) -> bool:
    """Return whether a use was put down to `import *`, though its function assigns that name later on."""
    first_step = steps_of_use(use)[0]
    return isinstance(first_step, Starred) and first_step.name in scope.history


def _result_of(function: Function, returned: Sequence[tuple[Condition, Value]]) -> Value:
    """Return what is known of every call of a function, which returns each value under its condition."""
    if not returned:
        return None
    if not function.takes_arguments:
        result = chosen(returned)
    else:
        # It was read with the arguments of the calls so far, and the next one may have others.
        result = joined([value for _, value in returned])
        if isinstance(result, Measured):
            if result.is_version:
                return VERSION
            return None
        if isinstance(result, Call):
            result.depends_on_its_caller = True
    if is_flag(result):
        return VERSION
    return result
