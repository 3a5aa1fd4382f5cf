"""Every use of a library in a team's code."""

import ast
import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from harness.analysis.imports.order import ImportGraph
from harness.analysis.names.choices import chosen
from harness.analysis.names.code import Code
from harness.analysis.names.conditions import ALWAYS, Check, Condition, Kind, checks_in
from harness.analysis.names.definitions import (
    Class,
    Definition,
    Demand,
    Function,
    ImportSite,
    Module,
    Scope,
    Use,
    parameters_of,
)
from harness.analysis.names.statements import StatementReader
from harness.analysis.names.values import (
    VERSION,
    Assignment,
    Call,
    Constant,
    Derived,
    Either,
    Imported,
    Library,
    Measured,
    Starred,
    Value,
    is_version,
    joined,
)
from harness.core.garbage import never_collected
from harness.system.deep_stack import on_a_deep_stack

# A value reaches a function's parameter through at most this many calls that were read too late.
MOST_ROUNDS = 3


@dataclass(frozen=True)
class LibraryUses:
    """`untyped` counts the calls of methods on values of which nothing is known.

    The files that are `too_deep` nest their code further than it can be followed. Unless `standard`,
    the uses of Python's own modules are only those that were wanted.

    `import_sites` are by the identities of their nodes. `checks` are the tests on which it depends whether a
    use or an import runs, or which library a name stands for.
    """

    uses: Sequence[Use]
    imports: Mapping[Path, Mapping[Imported, Condition]]
    assigned: Collection[Assignment]
    untyped: int
    too_deep: Sequence[Path]
    standard: bool
    import_sites: Mapping[int, ImportSite]
    checks: Sequence[Check]
    demands: Sequence[Demand]


def read_uses(
    graph: ImportGraph,
    installed: Collection[str] = (),
    standard: bool = False,
    wanted: Collection[str] = (),
) -> LibraryUses:
    """The uses are in the order of their files and lines. `Code` explains the arguments."""
    found = _read_all(graph, installed, standard, wanted)
    if found.too_deep:
        return on_a_deep_stack(lambda: _read_all(graph, installed, standard, wanted))
    return found


def _read_all(
    graph: ImportGraph, installed: Collection[str], standard: bool, wanted: Collection[str]
) -> LibraryUses:
    too_deep = set[Path]()

    def read(code: Code, what: Module | Function) -> None:
        what.uses, what.untyped = [], 0
        try:
            _read_function(code, what) if isinstance(what, Function) else _read_module(code, what)
        except RecursionError:
            too_deep.add(what.unit.path if isinstance(what, Function) else what.units[0].path)

    code = Code(graph, installed, standard, wanted, read)
    with never_collected():
        for path in graph.files:
            code.read(code.module_of(path))
        for round_number in range(MOST_ROUNDS + 1):
            for function in code.outdated() if round_number else ():
                function.is_read = False
                code.unread.append(function)
            # Last first, since callers tend to follow the functions that they call.
            while code.unread:
                code.read(code.unread.pop())
        owners: list[Definition] = [*code.modules.values(), *code.definitions.values()]
        order = {
            id(unit): at for at, unit in enumerate(one for units in graph.files.values() for one in units)
        }
        uses = sorted(
            (use for one in owners for use in one.uses), key=lambda use: (order[id(use.unit)], use.line)
        )
    imports = {module.units[0].path: found for module, found in code.imports.items()}
    untyped = sum(one.untyped for one in owners)
    checks = _deciding_checks(code, uses)
    return LibraryUses(
        uses,
        imports,
        code.assigned,
        untyped,
        sorted(too_deep),
        standard,
        code.import_sites,
        checks,
        code.demands,
    )


def _deciding_checks(code: Code, uses: Sequence[Use]) -> list[Check]:
    """Return the checks that are worth asking a side about."""
    places: list[Use | ImportSite] = [*uses, *code.import_sites.values()]
    conditions = [place.guard.condition for place in places]
    conditions += [demand.is_met for demand in code.demands]
    holders = [*(place.owner for place in places), *(demand.module for demand in code.demands)]
    waiting_owners = list(dict.fromkeys(holders))
    owners = set(waiting_owners)
    for owner in waiting_owners:
        conditions += [guard.condition for guard, _ in owner.references.values()]
        callers = [caller for _, caller in owner.references.values()]
        for other in filter(None, [owner.parent, *callers]):
            if other not in owners:
                owners.add(other)
                waiting_owners.append(other)
    waiting_values = list(dict.fromkeys(use.value.start for use in uses))
    values = set(waiting_values)
    for value in waiting_values:
        if isinstance(value, Either):
            conditions += value.conditions
            starts = [member.start for member in value.members if member.start not in values]
            values.update(starts)
            waiting_values += starts
    # What the team itself sets on a library, a new process cannot tell.
    assigned = {assignment.name for assignment in code.assigned}
    return [
        check
        for check in dict.fromkeys(checks_in(conditions))
        if check.kind == Kind.VERSION or assigned.isdisjoint(re.findall(r"\w+", check.expression))
    ]


def steps_of(use: Use) -> list[Library]:
    """The names and the call that it takes, in their order."""
    steps = [use.value]
    while len(steps) < use.steps and isinstance(steps[-1], Derived):
        steps.append(steps[-1].base)
    return steps[::-1]


def _read_module(code: Code, module: Module) -> None:
    for unit in module.units:
        reader = StatementReader(code, module, module, module.scope, unit)
        reader.block(unit.parsed.tree.body)
    module.finished = True


def _read_function(code: Code, function: Function) -> None:
    node, scope, own = function.node, Scope(function.scope), function.parent
    reader = StatementReader(code, function.module, function, scope, function.unit)
    reader.guard = function.guard
    for at, parameter in enumerate(parameters_of(node.args)):
        slot = function.parameters.get(parameter.arg)
        if slot and not at and isinstance(own, Class) and "staticmethod" not in function.decorators:
            takes_class = "classmethod" in function.decorators or node.name in (
                "__new__",
                "__init_subclass__",
            )
            reader.bind(parameter.arg, own if takes_class else own.instance)
        else:
            given = function.annotated.get(parameter.arg) or code.take(slot, function) if slot else None
            reader.bind(parameter.arg, given)
    ended = reader.block(node.body)
    if function.module.stars:
        # A name that the function assigns anywhere is its own throughout.
        firsts = ((use, steps_of(use)[0]) for use in function.uses)
        function.uses = [
            use for use, one in firsts if not (isinstance(one, Starred) and one.name in scope.ever)
        ]
    if function.plain and isinstance(node, ast.FunctionDef) and not reader.yields:
        returned = reader.returned
        if not ended and any(condition is not ALWAYS for condition, _ in returned):
            returned = [*returned, (reader.current_guard().condition, Constant(None))]
        result = _result(function, returned)
        is_telling = isinstance(result, Library) or is_version(result)
        function.result = result if is_telling else function.annotated.get("return") or result


def _result(function: Function, returned: Sequence[tuple[Condition, Value]]) -> Value:
    """Return what is known of every call of a function, which returns each value under its condition."""
    if not returned:
        return None
    if not function.takes_arguments:
        result = chosen(returned)
    else:
        # It was read with the arguments of the calls so far, and the next one may have others.
        result = joined([value for _, value in returned])
        if isinstance(result, Measured):
            return VERSION if result.is_version else None
        if isinstance(result, Call):
            result.depends_on_its_caller = True
    return VERSION if isinstance(result, Constant) and result.is_a_flag else result
