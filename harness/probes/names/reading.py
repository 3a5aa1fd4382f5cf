"""Every use of a library in a team's code."""

import ast
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from harness.core.garbage import never_collected
from harness.probes.imports.order import ImportGraph
from harness.probes.names.code import Code
from harness.probes.names.definitions import Class, Definition, Function, Module, Scope, Use
from harness.probes.names.expressions import parameters_of
from harness.probes.names.statements import StatementReader
from harness.probes.names.values import Assignment, Derived, Imported, Library, Starred, joined

# A value reaches a function's parameter through at most this many calls that were read too late.
MOST_ROUNDS = 3


@dataclass(frozen=True)
class LibraryUses:
    """`untyped` counts the calls of methods on values of which nothing is known.

    The files that are `too_deep` nest their code further than it can be followed. Unless `standard`,
    the uses of Python's own modules are only those that were wanted.
    """

    uses: Sequence[Use]
    imports: Mapping[Path, Collection[Imported]]
    assigned: Collection[Assignment]
    untyped: int
    too_deep: Sequence[Path]
    standard: bool


def read_uses(
    graph: ImportGraph,
    installed: Collection[str] = (),
    standard: bool = False,
    wanted: Collection[str] = (),
) -> LibraryUses:
    """The uses are in the order of their files and lines. `Code` explains the arguments."""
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
    imports = {module.units[0].path: found.keys() for module, found in code.imports.items()}
    untyped = sum(one.untyped for one in owners)
    return LibraryUses(uses, imports, code.assigned, untyped, sorted(too_deep), standard)


def steps_of(use: Use) -> list[Library]:
    """The names and the call that it takes, in their order."""
    steps = [use.value]
    while len(steps) < use.steps and isinstance(steps[-1], Derived):
        steps.append(steps[-1].base)
    return steps[::-1]


def _read_module(code: Code, module: Module) -> None:
    for unit in module.units:
        reader = StatementReader(code, module, module, module.scope, unit)
        reader.returned = []
        reader.block(unit.parsed.tree.body)
    module.finished = True


def _read_function(code: Code, function: Function) -> None:
    node, scope, own = function.node, Scope(function.scope), function.parent
    reader = StatementReader(code, function.module, function, scope, function.unit)
    reader.guard, reader.returned = function.guard, []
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
    reader.block(node.body)
    if function.module.stars:
        # A name that the function assigns anywhere is its own throughout.
        firsts = ((use, steps_of(use)[0]) for use in function.uses)
        function.uses = [
            use for use, one in firsts if not (isinstance(one, Starred) and one.name in scope.ever)
        ]
    if function.plain and isinstance(node, ast.FunctionDef) and not reader.yields:
        returned = joined(reader.returned) if reader.returned else None
        function.result = (
            returned if isinstance(returned, Library) else function.annotated.get("return") or returned
        )
