"""Wraps each statement, so that a program can go on after it has failed.

`x = f()` becomes:

try:
    _repro_steps.begin(7)
    x = f()
except:
    if not _repro_steps.steps_over(7):
        raise
    try:
        x = _repro_steps.carried(7)
    except:
        _repro_steps.note_lost(7)
        del x
"""

from __future__ import annotations

import ast
import copy
from collections import Counter
from typing import Any, Callable, Sequence

from .handlers import Handler
from .seen_classes import statements_behind_a_look
from .step_events import STEPPER, StatementId
from .stepping import SteppedStatement, Stepper
from .syntax import DEFINITIONS, blocks_of, dotted_name, own_nodes, targets_of, unpacked

# Python allows 20 nested blocks, so a statement that has more than this around and inside it stays as it is.
DEEPEST_WRAPPED = 7
_CANNOT_FAIL = (ast.Pass, ast.Break, ast.Continue, ast.Global, ast.Nonlocal)


class StepRewriter:
    """Wraps the statements of one file or one cell. `line_of` gives a tree's line as the team sees it."""

    def __init__(self, stepper: Stepper, file: str, cell: int | None, line_of: Callable[[int], int]) -> None:
        self._stepper = stepper
        self._file = file
        self._cell = cell
        self._line_of = line_of
        self._numbers: dict[ast.stmt, int] = {}
        self._behind_a_look: set[ast.AST] = set()
        self._statements_by_line: Counter[int] = Counter()

    def survey(self, tree: ast.Module) -> None:
        """Register the statements and the handlers of a tree, before anything has been added to it."""
        self._survey_block(tree.body, depth=0)
        self._behind_a_look = statements_behind_a_look(tree)

    def expect_failure(self) -> None:
        """Note that this cell is meant to fail, which is as if it had a handler for everything."""
        self._stepper.handlers.add(Handler(self._file, self._cell, 1, 10**9, None))

    def wrapped(self, original: Any, statements: list[ast.stmt]) -> list[ast.stmt]:
        """Return the `statements`, which stand for `original`, inside their `try`."""
        if original not in self._numbers:
            return statements
        number = self._numbers[original]
        if self._stepper.saves_values:
            self._add_saving(original, number)
        refusal = ast.If(ast.UnaryOp(ast.Not(), _stepper_call("steps_over", number)), [ast.Raise()], [])
        handling = [refusal, *_standing_in_for(original, number)]
        wrapper = _try([ast.Expr(_stepper_call("begin", number)), *statements], handling)
        return [ast.copy_location(wrapper, original)]

    def _add_saving(self, statement: Any, number: int) -> None:
        """Have the statement's value, and each whose attribute it takes, pass through the stepper."""
        # An annotation may be kept as its text, and a pattern may hold no call.
        if isinstance(statement, DEFINITIONS) or hasattr(statement, "cases"):
            return
        part = statement.value if isinstance(statement, ast.AnnAssign) else statement
        for node in list(own_nodes(part)) if part and statement not in self._behind_a_look else ():
            # The recorder's own attributes have no line yet.
            if isinstance(node, ast.Attribute) and isinstance(node.ctx, ast.Load) and hasattr(node, "lineno"):
                line = self._line_of(getattr(node, "end_lineno", node.lineno))
                noted = _stepper_call(
                    "note_owner", number, ast.Constant(line), ast.Constant(node.attr), node.value
                )
                node.value = ast.copy_location(noted, node.value)
        if _hands_on_a_value(statement):
            statement.value = ast.copy_location(
                _stepper_call("save", number, statement.value), statement.value
            )

    def _survey_block(self, block: Sequence[ast.stmt], depth: int) -> None:
        for statement in block:
            is_a_definition = isinstance(statement, DEFINITIONS)
            own_depth = depth if is_a_definition else depth + _depth_of(statement)
            if own_depth <= DEEPEST_WRAPPED and _can_be_stepped_over(statement):
                self._register(statement)
            self._note_handler(statement)
            for inner_block in blocks_of(statement):
                self._survey_block(inner_block, 0 if is_a_definition else depth + 1)

    def _register(self, statement: ast.stmt) -> None:
        line = self._line_of(statement.lineno)
        lines = [self._line_of(node.lineno) for node in own_nodes(statement) if hasattr(node, "lineno")]
        identity = StatementId(self._file, self._cell, line, self._statements_by_line[line])
        self._statements_by_line[line] += 1
        stepped = SteppedStatement(identity, min(lines), max(lines), _bound_names(statement))
        self._numbers[statement] = self._stepper.register(stepped)

    def _note_handler(self, statement: Any) -> None:
        """Register a `try` with handlers, or a `with`, whose context manager may swallow an exception."""
        clauses = getattr(statement, "handlers", ())
        if not clauses and not isinstance(statement, (ast.With, ast.AsyncWith)):
            return
        caught = None
        if clauses and all(clause.type for clause in clauses):
            caught = tuple(dotted_name(name) for clause in clauses for name in unpacked(clause.type))
        lines = [node.lineno for part in statement.body for node in ast.walk(part) if hasattr(node, "lineno")]
        first_line = self._line_of(min(lines))
        last_line = self._line_of(max(lines))
        self._stepper.handlers.add(Handler(self._file, self._cell, first_line, last_line, caught))


def _depth_of(statement: ast.stmt) -> int:
    """Return how many blocks lie inside one another in a statement, leaving out those of definitions."""
    if isinstance(statement, DEFINITIONS):
        return 0
    depths = [1 + _depth_of(inner) for block in blocks_of(statement) for inner in block]
    return max(depths, default=0)


def _can_be_stepped_over(statement: ast.stmt) -> bool:
    # What is raised at a `yield` comes from the generator's user.
    yields = any(isinstance(node, (ast.Yield, ast.YieldFrom)) for node in own_nodes(statement))
    return not yields and not isinstance(statement, _CANNOT_FAIL)


def _hands_on_a_value(statement: ast.stmt) -> bool:
    if isinstance(statement, ast.Return):
        return statement.value is not None
    return bool(targets_of(statement))


def _bound_names(statement: Any) -> list[str]:
    """Return the names that a statement gives a value."""
    if isinstance(statement, DEFINITIONS):
        return [statement.name]
    if isinstance(statement, (ast.Import, ast.ImportFrom)):
        return [alias.asname or alias.name.partition(".")[0] for alias in statement.names]
    return [target.id for target in targets_of(statement) if isinstance(target, ast.Name)]


def _standing_in_for(statement: Any, number: int) -> list[ast.stmt]:
    """Return the code that does a failed statement's work with the value that the old side had there."""
    if not _hands_on_a_value(statement):
        return [ast.Expr(_stepper_call("note_lost", number))]
    carried = _stepper_call("carried", number)
    if isinstance(statement, ast.Return):
        return [ast.Return(carried)]

    assignment: ast.stmt
    if isinstance(statement, ast.AugAssign):
        assignment = ast.AugAssign(copy.deepcopy(statement.target), statement.op, carried)
    else:
        targets = getattr(statement, "targets", None) or [statement.target]
        assignment = ast.Assign(copy.deepcopy(targets), carried)
    # An earlier value of the name is not what the later lines were written for.
    deletions = [
        _try([ast.Delete([ast.Name(name, ast.Del())])], [ast.Pass()]) for name in _bound_names(statement)
    ]
    return [_try([assignment], [ast.Expr(_stepper_call("note_lost", number)), *deletions])]


def _try(body: list[ast.stmt], handling: list[ast.stmt]) -> ast.stmt:
    return ast.Try(body=body, handlers=[ast.ExceptHandler(None, None, handling)], orelse=[], finalbody=[])


def _stepper_call(method: str, number: int, *arguments: ast.expr) -> ast.expr:
    function = ast.Attribute(ast.Name(STEPPER, ast.Load()), method, ast.Load())
    return ast.Call(function, [ast.Constant(number), *arguments], [])
