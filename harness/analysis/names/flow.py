"""Reading the statements that branch: under which condition each line runs, and what is caught around it."""

import ast
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Literal, NamedTuple

from harness.analysis.imports.guards import PROBING, caught_by, goes_on, suppressed_by, tries_an_import
from harness.analysis.names.choices import Names, merged
from harness.analysis.names.code import Code
from harness.analysis.names.conditions import (
    ALWAYS,
    NEVER,
    UNSURE,
    UNSURE_ATTEMPT,
    Condition,
    Kind,
    all_of,
    any_of,
)
from harness.analysis.names.definitions import BROAD, Definition, Demand, Module, Scope
from harness.analysis.names.expressions import ExpressionReader, Tested, last_name
from harness.analysis.names.spelling import packages_in
from harness.analysis.names.values import VERSION, Arguments, Call, Library, Value, is_version
from harness.analysis.source.parsing import code_of
from harness.analysis.source.reading import Unit

# How a block ends, if it does not run to its end.
Exit = Literal["leaves", "raises"] | None

# A handler for every exception is taken for a fallback only around so few statements.
SHORT = 2
EXITS = ("sys.exit", "exit")
_NOT_INSTALLED = frozenset({"ImportError", "ModuleNotFoundError"})
_FALLING_BACK = PROBING | {"TypeError", "PackageNotFoundError", "DistributionNotFound"}
_REFUSALS = BROAD | {"ValueError", "RuntimeError", "NotImplementedError", "DeprecationWarning"}


class Branch(NamedTuple):
    """A block, the condition under which it runs, and the names that it starts from."""

    condition: Condition
    names: Names
    body: Sequence[ast.stmt]


class FlowReader(ExpressionReader):
    """`returned` has each value that the code returns, with its condition."""

    def __init__(self, code: Code, module: Module, owner: Definition, scope: Scope, unit: Unit) -> None:
        super().__init__(code, module, owner, scope, unit)
        self.returned: list[tuple[Condition, Value]] = []
        # Constants that are assigned here say how a check or an attempt came out.
        self.sets_flags = False

    def block(self, body: Iterable[ast.stmt]) -> Exit:
        raise NotImplementedError

    def store(self, target: ast.expr, value: Value) -> None:
        raise NotImplementedError

    def instance_of(self, node: ast.expr) -> Value:
        raise NotImplementedError

    def _branches(self, branches: Sequence[Branch], some_have_left: bool = False) -> Exit:
        """Read each branch, join the names of those that run to their end, and note who has left."""
        guard, remaining, sets_flags = self.guard, self.remaining, self.sets_flags
        around = self.current_guard()
        ends: list[tuple[Condition, Names]] = []
        going_on: list[Condition] = []
        exits: list[Exit] = []
        for condition, names, body in branches:
            self.guard = around.only_if(condition)
            self.remaining = ALWAYS
            self.sets_flags = sets_flags or condition.kind == Kind.VERSION
            self.scope.names = names
            returns = len(self.returned)
            ended = self.block(body)
            exits.append(ended)
            reached_end = all_of(condition, self.remaining)
            if not ended and reached_end is not NEVER:
                ends.append((reached_end, self.scope.names))
            # Code that refuses a version does not do without the lines that follow, so those still count.
            only_refuses = ended == "raises" and condition is not ALWAYS and len(self.returned) == returns
            if not ended or only_refuses:
                going_on.append(reached_end)
            some_have_left |= self.remaining is not ALWAYS or bool(ended and not only_refuses)
        self.guard, self.sets_flags = guard, sets_flags
        self.remaining = all_of(remaining, any_of(*going_on)) if some_have_left else remaining
        if ends:
            self.scope.names = merged(ends)
        if None in exits:
            return None
        return "leaves" if "leaves" in exits else "raises"

    def read_if(self, node: ast.If) -> Exit:
        tested = self.tested(node.test)
        if tested.kind != Kind.OTHER:
            self._note_demand(node, _error_of(node.body), tested.fails, tested.holds)
            self._note_demand(node, _error_of(node.orelse), tested.holds, tested.fails)
        names = [dict(self.scope.names), self.scope.names]
        test, side = (node.test.operand, 1) if isinstance(node.test, ast.UnaryOp) else (node.test, 0)
        match test:
            case ast.Call(ast.Name("isinstance"), [ast.Name(name), kind]):
                names[side][name] = self.instance_of(kind)
        return self._branches(
            [Branch(tested.holds, names[0], node.body), Branch(tested.fails, names[1], node.orelse)]
        )

    def read_assert(self, node: ast.Assert) -> None:
        tested = self.tested(node.test)
        if tested.kind != Kind.OTHER:
            self._note_demand(node, "AssertionError", tested.holds, tested.fails)
        if node.msg:
            self.value(node.msg)

    def _note_demand(self, node: ast.stmt, error: str, is_met: Condition, is_unmet: Condition) -> None:
        """Note a check that refuses a version. Further in, the program's input may keep it from running."""
        if (
            error
            and self.owner is self.module
            and self.remaining is ALWAYS
            and node in self.unit.parsed.tree.body
        ):
            self.code.demands.append(Demand(is_met, is_unmet, error, self.unit, node.lineno, self.module))

    def read_loop(self, node: ast.For | ast.AsyncFor | ast.While) -> Exit:
        """Read a loop, whose body is read as it first runs."""
        guard, remaining = self.guard, self.remaining
        if isinstance(node, ast.While):
            self.guard = guard.only_if(self.tested(node.test).holds)
        else:
            self.store(node.target, VERSION if is_version(self.value(node.iter)) else None)
        before = dict(self.scope.names)
        self.block(node.body)
        self.guard, self.remaining = guard, remaining
        self.scope.names = merged([(ALWAYS, before), (ALWAYS, self.scope.names)])
        self.block(node.orelse)
        return None

    def read_try(self, node: ast.Try | ast.TryStar) -> Exit:
        guard, remaining, sets_flags = self.guard, self.remaining, self.sets_flags
        before = dict(self.scope.names)
        is_short = len(node.body) <= SHORT and not any(hasattr(part, "body") for part in node.body)
        signs = _FALLING_BACK | _REFUSALS if is_short else _FALLING_BACK
        fallbacks = [handler for handler in node.handlers if caught_by(handler) & signs]
        caught = frozenset(name for handler in filter(goes_on, node.handlers) for name in caught_by(handler))
        self.guard = replace(
            self.current_guard(),
            caught=guard.caught | (caught if is_short else caught - BROAD),
            swallowed=guard.swallowed or bool(caught & BROAD),
        )
        self.remaining = ALWAYS
        self.sets_flags = sets_flags or bool(fallbacks)
        ended: Exit = None
        attempts: list[str | None] = []
        for statement in node.body:
            attempts.append(self.writer().attempt(statement) if fallbacks else None)
            if ended := self.block([statement]):
                break
        reached_end = self.remaining
        self.guard, self.remaining, self.sets_flags = guard, remaining, sets_flags

        succeeds, handled = self._outcomes_of_a_try(node, attempts, fallbacks)
        after = self.scope.names
        branches = [] if ended else [Branch(all_of(succeeds, reached_end), after, node.orelse)]
        for handler, condition in zip(node.handlers, handled, strict=True):
            # What the body had not yet bound when it failed holds what it held before.
            names = merged([(ALWAYS, before), (ALWAYS, after)])
            if handler in fallbacks and None not in attempts:
                # The body only looks names up, and what it assigns records that they are there.
                names |= before
            if handler.name:
                names[handler.name] = None
            if handler.type and fallbacks:
                self.unrecorded(handler.type)
            elif handler.type:
                self.value(handler.type)
            branches.append(Branch(condition, names, handler.body))
        if branches:
            ended = self._branches(branches, ended == "leaves" or reached_end is not ALWAYS)
        # Those who have left run the last block too.
        going_on = self.remaining
        self.remaining = remaining
        ended = self.block(node.finalbody) or ended
        self.remaining = all_of(going_on, self.remaining) if node.finalbody else going_on
        return ended

    def _outcomes_of_a_try(
        self,
        node: ast.Try | ast.TryStar,
        attempts: Sequence[str | None],
        fallbacks: Sequence[ast.ExceptHandler],
    ) -> tuple[Condition, list[Condition]]:
        """Return the condition under which the body succeeds, and that of each handler."""
        catching = [caught_by(handler) for handler in node.handlers]
        if None in attempts and all(caught_by(handler) <= _NOT_INSTALLED for handler in fallbacks):
            # Only its imports decide whether it falls back.
            statements = zip(node.body, attempts, strict=False)
            attempts = [text for part, text in statements if isinstance(part, ast.Import | ast.ImportFrom)]
        handled: list[Condition] = []
        body = ", ".join(filter(None, attempts))
        if None in attempts or not packages_in(body):
            for handler, names in zip(node.handlers, catching, strict=True):
                if handler not in fallbacks:
                    handled.append(ALWAYS)
                elif names & PROBING and not tries_an_import(node):
                    handled.append(UNSURE)
                else:
                    handled.append(UNSURE_ATTEMPT)
            return UNSURE_ATTEMPT if any(map(goes_on, fallbacks)) else ALWAYS, handled
        position = f"_handler(lambda: [{body}], *{[sorted(names) for names in catching]})"
        for number, handler in enumerate(node.handlers):
            taken = self.outcomes_of(f"{position} == {number}", Kind.VERSION).holds
            handled.append(taken if handler in fallbacks else ALWAYS)
        if not any(map(goes_on, fallbacks)):
            return ALWAYS, handled
        return self.outcomes_of(f"{position} is None", Kind.VERSION).holds, handled

    def read_with(self, node: ast.With | ast.AsyncWith) -> Exit:
        guard = self.guard
        for item in node.items:
            value = self.value(item.context_expr)
            if item.optional_vars:
                entered = (
                    isinstance(value, Library) and isinstance(node, ast.With) and value.attribute("__enter__")
                )
                self.store(item.optional_vars, Call(entered, Arguments([], {})) if entered else None)
        if caught := suppressed_by(node) if isinstance(node, ast.With) else None:
            self.guard = replace(guard, caught=guard.caught | caught)
        ended = self.block(node.body)
        self.guard = guard
        if caught and ended == "leaves":
            self.remaining = all_of(self.remaining, UNSURE_ATTEMPT)
        return None if caught else ended

    def read_match(self, node: ast.Match) -> Exit:
        is_about_versions = is_version(self.value(node.subject))
        subject = self.writer().expression(node.subject) if is_about_versions else None
        names = self.scope.names | ({node.subject.id: None} if isinstance(node.subject, ast.Name) else {})
        branches = []
        none_so_far = ALWAYS
        for case in node.cases:
            tested = self._matches(subject, case.pattern) if is_about_versions else Tested()
            parts = ast.walk(case.pattern)
            captured = (getattr(part, "name", getattr(part, "rest", None)) for part in parts)
            body: list[ast.stmt] = [ast.If(case.guard, case.body, [])] if case.guard else case.body
            own_names = names | dict.fromkeys(filter(None, captured), VERSION if is_about_versions else None)
            branches.append(Branch(all_of(none_so_far, tested.holds), own_names, body))
            if not case.guard:
                none_so_far = all_of(none_so_far, tested.fails)
            elif is_about_versions:
                none_so_far = all_of(none_so_far, any_of(tested.fails, UNSURE))
        return self._branches([Branch(none_so_far, names, []), *branches])

    def _matches(self, subject: str | None, pattern: ast.pattern) -> Tested:
        """Return when a version matches a pattern. A side cannot tell what a name in the pattern holds."""
        has_names = any(isinstance(part, ast.Name) for part in ast.walk(pattern))
        expression = f"_matches(({subject}), {code_of(pattern)!r})" if subject and not has_names else None
        return self.outcomes_of(expression, Kind.VERSION)


def _error_of(body: Sequence[ast.stmt]) -> str:
    """Return the exception in which a block without branches ends, or "" if it does not end in an error."""
    if not body or not all(isinstance(part, ast.Expr | ast.Assign) for part in body[:-1]):
        return ""
    match body[-1]:
        case ast.Raise(ast.expr() as error) if last_name(error) != "SystemExit":
            return "" if "Skip" in last_name(error) else last_name(error)
        case ast.Raise(ast.Call(_, [status])):
            return _exit_with(status)
        case ast.Expr(ast.Call(function, [status])) if code_of(function) in EXITS:
            return _exit_with(status)
    return ""


def _exit_with(status: ast.expr) -> str:
    is_an_error = isinstance(status, ast.JoinedStr) or (isinstance(status, ast.Constant) and status.value)
    return "SystemExit" if is_an_error else ""
