"""The fourth layer of the reader: the statements that branch, and the condition of each of their blocks.

What such a statement means by itself comes from guards.py. This adds what depends on the values of names.
"""

import ast
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from harness.analysis import guards
from harness.analysis.guards import IMPORT_ERRORS, MISSING_NAME_ERRORS, ExceptClause, TryStatement
from harness.analysis.imports.statements import IMPORTERS
from harness.analysis.names.choices import Names, merged
from harness.analysis.names.codebase import Codebase
from harness.analysis.names.conditions import (
    ALWAYS,
    NEVER,
    UNSURE,
    UNSURE_ATTEMPT,
    CheckKind,
    Condition,
    all_of,
    any_of,
)
from harness.analysis.names.definitions import Definition, Demand, ImportSite, Module, Scope
from harness.analysis.names.expressions import ExpressionReader, Tested
from harness.analysis.names.protection import Guard
from harness.analysis.names.spelling import packages_in
from harness.analysis.names.value_operations import is_version
from harness.analysis.names.values import VERSION, Element, Entered, LibraryValue, Value
from harness.analysis.source.parsing import code_of, last_name
from harness.analysis.source.reading import Unit

# How a block ends, if it does not run to its end.
Exit = Literal["leaves", "raises"] | None


class Branch(NamedTuple):
    """A block, the condition under which it runs, and the names that it starts from."""

    condition: Condition
    names: Names
    body: Sequence[ast.stmt]


@dataclass
class _TriedBody:
    """What reading the body of a `try` has shown."""

    ending: Exit = None
    # The condition under which it has not left early.
    still_running: Condition = ALWAYS
    # For each statement, an expression that fails where the statement does, or None if there can be none.
    attempts: list[str | None] = field(default_factory=list)
    uses_a_library: bool = False


class _TryConditions(NamedTuple):
    """The condition under which the body of a `try` succeeds, and that under which each handler runs."""

    succeeds: Condition
    handlers: Sequence[Condition]


class FlowReader(ExpressionReader):
    """Reads `if`, `try`, `with`, `match`, `assert` and loops."""

    def __init__(
        self, codebase: Codebase, module: Module, owner: Definition, scope: Scope, unit: Unit
    ) -> None:
        super().__init__(codebase, module, owner, scope, unit)
        # Each value that the code returns, with its condition.
        self.returned: list[tuple[Condition, Value]] = []
        # Whether the constants that are assigned here say how a check or a `try` came out.
        self.sets_flags = False

    def read_block(self, body: Sequence[ast.stmt]) -> Exit:
        """Read the statements in their order, and return how they end."""
        raise NotImplementedError

    def store(self, target: ast.expr, value: Value) -> None:
        """Assign a value to the target of an assignment."""
        raise NotImplementedError

    def instance_of(self, node: ast.expr) -> Value:
        """Return an instance of the class that an annotation names."""
        raise NotImplementedError

    def skip_dead_code(self, statements: Iterable[ast.stmt]) -> None:
        """Record that the imports in these statements never run. Their uses are not recorded at all."""
        for statement in statements:
            for node in ast.walk(statement):
                calls_an_importer = isinstance(node, ast.Call) and last_name(node) in IMPORTERS
                if calls_an_importer or isinstance(node, ast.Import | ast.ImportFrom):
                    self.codebase.import_sites[id(node)] = ImportSite(Guard(NEVER), self.run_by)

    def _read_branches(self, branches: Sequence[Branch], *, some_have_left: bool = False) -> Exit:
        """Read each branch, join the names of those that run to their end, and note which go on."""
        outer_guard = self.guard
        was_running = self.still_running
        was_setting_flags = self.sets_flags
        guard = self.current_guard()
        names_at_the_ends: list[tuple[Condition, Names]] = []
        going_on: list[Condition] = []
        endings: list[Exit] = []
        for condition, names, body in branches:
            self.guard = guard.only_if(condition)
            self.still_running = ALWAYS
            self.sets_flags = was_setting_flags or condition.kind == CheckKind.VERSION
            self.scope.names = names
            returns_before = len(self.returned)
            ending = self.read_block(body)
            endings.append(ending)
            reaches_its_end = all_of(condition, self.still_running)
            if not ending and reaches_its_end is not NEVER:
                names_at_the_ends.append((reaches_its_end, self.scope.names))
            # Code that refuses a version does not do without the lines that follow, so those still count.
            has_returned = len(self.returned) > returns_before
            only_refuses = ending == "raises" and condition is not ALWAYS and not has_returned
            goes_on = not ending or only_refuses
            if goes_on:
                going_on.append(reaches_its_end)
            if not goes_on or self.still_running is not ALWAYS:
                some_have_left = True
        self.guard = outer_guard
        self.sets_flags = was_setting_flags
        self.still_running = was_running
        if some_have_left:
            self.still_running = all_of(was_running, any_of(*going_on))
        if names_at_the_ends:
            self.scope.names = merged(names_at_the_ends)
        return _common_ending(endings)

    def read_if(self, node: ast.If) -> Exit:
        tested = self.read_test(node.test)
        if tested.kind != CheckKind.OTHER:
            self._record_demand(node, guards.error_ending(node.body), tested.fails, tested.holds)
            self._record_demand(node, guards.error_ending(node.orelse), tested.holds, tested.fails)
        if_true = Branch(tested.holds, dict(self.scope.names), node.body)
        if_false = Branch(tested.fails, self.scope.names, node.orelse)
        match node.test:
            case ast.Call(ast.Name("isinstance"), [ast.Name(name), class_node]):
                if_true.names[name] = self.instance_of(class_node)
            case ast.UnaryOp(_, ast.Call(ast.Name("isinstance"), [ast.Name(name), class_node])):
                if_false.names[name] = self.instance_of(class_node)
        return self._read_branches([if_true, if_false])

    def read_assert(self, node: ast.Assert) -> None:
        tested = self.read_test(node.test)
        if tested.kind != CheckKind.OTHER:
            self._record_demand(node, "AssertionError", tested.holds, tested.fails)
        if node.msg:
            self.value(node.msg)

    def _record_demand(
        self, node: ast.If | ast.Assert, error: str, is_met: Condition, is_unmet: Condition
    ) -> None:
        """Record a check that refuses a version, if it stands at the top level of its module.

        Further in, the program's input may keep it from running.
        """
        if not error or self.owner is not self.module or self.still_running is not ALWAYS:
            return
        if node in self.unit.parsed.tree.body:
            demand = Demand(
                is_met=is_met,
                is_unmet=is_unmet,
                error=error,
                unit=self.unit,
                line=node.lineno,
                test=node.test,
                module=self.module,
            )
            self.codebase.demands.append(demand)

    def read_loop(self, node: ast.For | ast.AsyncFor | ast.While) -> None:
        """Read a loop, whose body is read as it first runs."""
        outer_guard = self.guard
        was_running = self.still_running
        if isinstance(node, ast.While):
            self.guard = outer_guard.only_if(self.read_test(node.test).holds)
        else:
            source = self.value(node.iter)
            if is_version(source):
                self.store(node.target, VERSION)
            elif isinstance(source, LibraryValue):
                self.store(node.target, Element(source))
            else:
                self.store(node.target, None)
        names_before = dict(self.scope.names)
        self.read_block(node.body)
        self.guard = outer_guard
        self.still_running = was_running
        self.scope.names = merged([(ALWAYS, names_before), (ALWAYS, self.scope.names)])
        self.read_block(node.orelse)

    def read_try(self, node: ast.Try | ast.TryStar) -> Exit:
        statement = guards.read_try(node, self.unit)
        was_running = self.still_running
        names_before = dict(self.scope.names)
        body = self._read_try_body(node, statement)
        conditions = self._conditions_of_a_try(node, statement, body)
        branches = []
        if body.ending:
            self.skip_dead_code(node.orelse)
        else:
            succeeds = all_of(conditions.succeeds, body.still_running)
            branches.append(Branch(succeeds, self.scope.names, node.orelse))
        for position, handler in enumerate(node.handlers):
            # What the body had not yet bound when it failed holds what it held before.
            names = merged([(ALWAYS, names_before), (ALWAYS, self.scope.names)])
            if position in statement.fallbacks and None not in body.attempts:
                # The body only looks names up, and what it assigns records that they are there.
                names |= names_before
            if handler.name:
                names[handler.name] = None
            if handler.type and statement.fallbacks:
                self.unrecorded_value(handler.type)
            elif handler.type:
                self.value(handler.type)
            branches.append(Branch(conditions.handlers[position], names, handler.body))
        ending = body.ending
        if branches:
            some_have_left = body.ending == "leaves" or body.still_running is not ALWAYS
            ending = self._read_branches(branches, some_have_left=some_have_left)
        return self._read_finally(node.finalbody, was_running) or ending

    def _read_try_body(self, node: ast.Try | ast.TryStar, statement: TryStatement) -> _TriedBody:
        outer_guard = self.guard
        was_running = self.still_running
        was_setting_flags = self.sets_flags
        uses_before = len(self.owner.uses)
        self.guard = self.current_guard().within(statement.block)
        self.still_running = ALWAYS
        self.sets_flags = was_setting_flags or bool(statement.fallbacks)
        body = _TriedBody()
        for position, inner in enumerate(node.body):
            attempt = None
            if statement.fallbacks:
                attempt = self.check_writer().attempt(inner)
            body.attempts.append(attempt)
            body.ending = self.read_block([inner])
            if body.ending:
                self.skip_dead_code(node.body[position + 1 :])
                break
        body.still_running = self.still_running
        new_uses = self.owner.uses[uses_before:]
        body.uses_a_library = any(use.value.package and not use.value.is_standard for use in new_uses)
        self.guard = outer_guard
        self.still_running = was_running
        self.sets_flags = was_setting_flags
        return body

    def _read_finally(self, body: Sequence[ast.stmt], was_running: Condition) -> Exit:
        """Read the last block of a `try`, which also runs where the blocks before it have left early."""
        if not body:
            return None
        going_on = self.still_running
        self.still_running = was_running
        ending = self.read_block(body)
        self.still_running = all_of(going_on, self.still_running)
        return ending

    def _conditions_of_a_try(
        self, node: ast.Try | ast.TryStar, statement: TryStatement, body: _TriedBody
    ) -> _TryConditions:
        """Return the conditions of a `try`. Where a side can repeat the body, they are checks."""
        handlers = statement.block.handlers
        fallbacks = [handlers[position] for position in statement.fallbacks]
        attempts = body.attempts
        if None in attempts and all(handler.names <= IMPORT_ERRORS for handler in fallbacks):
            # Only its imports decide whether it falls back.
            pairs = zip(node.body, attempts, strict=False)
            attempts = [attempt for inner, attempt in pairs if isinstance(inner, ast.Import | ast.ImportFrom)]
        expressions = ", ".join(filter(None, attempts))
        if None in attempts or not packages_in(expressions):
            return _conditions_without_asking(node, statement, body)
        caught_names = [sorted(handler.names) for handler in handlers]
        handler_taken = f"_handler(lambda: [{expressions}], *{caught_names})"
        conditions = [ALWAYS] * len(handlers)
        for position in statement.fallbacks:
            conditions[position] = self.outcomes_of(f"{handler_taken} == {position}", CheckKind.VERSION).holds
        if not any(handler.goes_on for handler in fallbacks):
            return _TryConditions(ALWAYS, conditions)
        succeeds = self.outcomes_of(f"{handler_taken} is None", CheckKind.VERSION).holds
        return _TryConditions(succeeds, conditions)

    def read_with(self, node: ast.With | ast.AsyncWith) -> Exit:
        for with_item in node.items:
            manager = self.value(with_item.context_expr)
            entered = None
            if isinstance(manager, LibraryValue):
                entered = Entered(manager, is_async=isinstance(node, ast.AsyncWith))
                self.record_use(entered, 1, with_item.context_expr, with_item.context_expr.lineno)
            if with_item.optional_vars:
                self.store(with_item.optional_vars, entered)
        block = guards.suppressing_block(node, self.unit)
        if block is None:
            return self.read_block(node.body)
        outer_guard = self.guard
        self.guard = outer_guard.within(block)
        ending = self.read_block(node.body)
        self.guard = outer_guard
        if ending == "leaves":
            # The lines that follow run only if the block failed before it left.
            self.still_running = all_of(self.still_running, UNSURE_ATTEMPT)
        return None

    def read_match(self, node: ast.Match) -> Exit:
        is_about_versions = is_version(self.value(node.subject))
        subject = None
        captured_value = None
        if is_about_versions:
            subject = self.check_writer().expression(node.subject)
            captured_value = VERSION
        names = dict(self.scope.names)
        if isinstance(node.subject, ast.Name):
            # The patterns may tell its classes apart.
            names[node.subject.id] = None
        branches = []
        no_match_yet = ALWAYS
        for case in node.cases:
            if is_about_versions:
                tested = self._read_pattern(subject, case.pattern)
            else:
                tested = Tested()
            body = case.body
            if case.guard:
                body = [ast.If(case.guard, case.body, [])]
            names_in_the_case = names | dict.fromkeys(_captured_names(case.pattern), captured_value)
            branches.append(Branch(all_of(no_match_yet, tested.holds), names_in_the_case, body))
            if not case.guard:
                no_match_yet = all_of(no_match_yet, tested.fails)
            elif is_about_versions:
                no_match_yet = all_of(no_match_yet, any_of(tested.fails, UNSURE))
        return self._read_branches([Branch(no_match_yet, names, []), *branches])

    def _read_pattern(self, subject: str | None, pattern: ast.pattern) -> Tested:
        """Return when a version matches a pattern. A side cannot tell what a name in the pattern holds."""
        if not subject or any(isinstance(part, ast.Name) for part in ast.walk(pattern)):
            return self.outcomes_of(None, CheckKind.VERSION)
        return self.outcomes_of(f"_matches(({subject}), {code_of(pattern)!r})", CheckKind.VERSION)


def _conditions_without_asking(
    node: ast.Try | ast.TryStar, statement: TryStatement, body: _TriedBody
) -> _TryConditions:
    """Return the conditions of a `try` whose body no side can repeat."""
    handlers = statement.block.handlers
    fallbacks = statement.fallbacks
    if fallbacks and not (statement.has_an_import or body.uses_a_library) and guards.only_converts(node):
        # As around `int(text)`, where the input and not a version decides whether the handler runs.
        fallbacks = frozenset(
            position for position in fallbacks if handlers[position].names & MISSING_NAME_ERRORS
        )
    conditions = [ALWAYS] * len(handlers)
    for position in fallbacks:
        conditions[position] = _condition_of_a_fallback(handlers[position], statement, body)
    if any(handlers[position].goes_on for position in fallbacks):
        return _TryConditions(UNSURE_ATTEMPT, conditions)
    return _TryConditions(ALWAYS, conditions)


def _condition_of_a_fallback(handler: ExceptClause, statement: TryStatement, body: _TriedBody) -> Condition:
    """Return UNSURE for a handler that can only be there for another version, and else UNSURE_ATTEMPT."""
    if statement.has_an_import:
        return UNSURE_ATTEMPT
    probes_a_signature = body.uses_a_library and "TypeError" in handler.names
    if probes_a_signature or handler.names & MISSING_NAME_ERRORS:
        return UNSURE
    return UNSURE_ATTEMPT


def _common_ending(endings: Sequence[Exit]) -> Exit:
    """Return how a statement ends whose branches end in these ways."""
    if None in endings:
        return None
    if "leaves" in endings:
        return "leaves"
    return "raises"


def _captured_names(pattern: ast.pattern) -> list[str]:
    names = []
    for part in ast.walk(pattern):
        if isinstance(part, ast.MatchAs | ast.MatchStar) and part.name:
            names.append(part.name)
        elif isinstance(part, ast.MatchMapping) and part.rest:
            names.append(part.rest)
    return names
