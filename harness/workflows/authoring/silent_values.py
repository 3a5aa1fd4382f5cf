"""Makes a failing script of one that ends well on both sides, but computes another value on the bad one.

The gate's recorder finds the statements at which the sides differ. A mark at such a statement then prints its
value in full, since the recorder keeps only summaries, and at last gives way to an assertion.
"""

import ast
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import TypeGuard

from harness import guest
from harness.core.errors import SetupError, shown
from harness.formats.bisect import Answer
from harness.search.oracle import Oracle
from harness.search.reduction import reductions
from harness.search.syntax_trees import edited_module, statements_in
from harness.workflows.authoring import assertions
from harness.workflows.authoring.assertions import MARK, MarkedValue, mark_for, marked_lines, marked_value_in
from harness.workflows.authoring.recorded_changes import RecordedChange, recorded_changes
from harness.workflows.authoring.reducing import ReductionSides, with_preamble
from harness.workflows.authoring.script_runs import ScriptOutcome

TITLE = "A value changes without an error"
# Unlike the real mark, this one lets the script's exit handlers run.
_MARK_THAT_ONLY_EXITS = f"def {MARK}(value):\n    raise SystemExit\n"


@dataclass(frozen=True)
class ChangedValue:
    """A script with a mark on a value that differs between the sides, and the good side's value."""

    marked_script: str
    expected: MarkedValue

    def with_assertion(self) -> str:
        """Return the script as a case's body, which fails on the bad side."""
        return assertions.with_assertion(self.marked_script, self.expected)


def first_changed_value(path: Path, body: str, sides: ReductionSides) -> ChangedValue:
    """Return the first value that differs and can be asserted. Raise SetupError if there is none."""
    tree = ast.parse(body)
    # A variable may change without an assignment, so the recorder is shown each one again at the end.
    watched = body + "".join(f"{name} = {name}\n" for name in _lasting_variables(tree))
    for change in recorded_changes(watched, sides):
        for marked_script in _marked_scripts(tree, change):
            if changed_value := _confirm(marked_script, sides):
                return changed_value
    cause = "no value that two runs of the good side agree on differs here"
    remedy = "If the difference is in an object, print the part of it that matters."
    raise SetupError(f"{shown(path)} does not fail here, and {cause}, so no case was written. {remedy}")


def smaller_assertions(change: ChangedValue, sides: ReductionSides) -> Iterator[str]:
    """Yield ever smaller scripts that end in an assertion.

    The value may change on the way, as long as it is steady on the good side and another on the bad side.
    """
    confirmed: dict[str, ChangedValue] = {}

    def judge(script: str, _questions_left: int) -> Answer:
        if len(marked_lines(script)) == 1 and (smaller := _confirm(script, sides)):
            confirmed[script] = smaller
            return "bad"
        return "good"

    script = change.marked_script
    literals = sides.literals_of(script, _MARK_THAT_ONLY_EXITS)
    smaller_scripts = reductions(script, marked_lines(script), Oracle(judge), literals)
    return (confirmed[smaller].with_assertion() for smaller in smaller_scripts)


def _confirm(marked_script: str, sides: ReductionSides) -> ChangedValue | None:
    """Return the change if two runs of the good side agree on the marked value, and the bad side does not."""
    runnable = with_preamble(guest.MARKED_VALUE.read_text(encoding="utf-8"), marked_script)
    bad = _marked_value(sides.run_on_bad(runnable))
    if not bad:
        return None
    good = _marked_value(sides.run_on_good(runnable))
    if not good or not good.is_changed_in(bad):
        return None
    good_again = _marked_value(sides.run_on_good(runnable))
    if not good_again or not good.agrees_with(good_again):
        return None
    return ChangedValue(marked_script, good)


def _marked_value(run: ScriptOutcome) -> MarkedValue | None:
    return marked_value_in(run.output) if run.succeeded else None


def _marked_scripts(tree: ast.Module, change: RecordedChange) -> Iterator[str]:
    """Yield the script with a mark on each value that the recorder may have meant."""
    for edit in _marking_edits(tree, change):
        yield ast.unparse(edited_module(tree, edit)) + "\n"


def _marking_edits(tree: ast.Module, change: RecordedChange) -> Iterator[dict[ast.AST, list[ast.stmt]]]:
    if change.variable:
        mark = mark_for(ast.Name(change.variable, ast.Load()))
        last = tree.body[-1]
        statement = last if change.line > (last.end_lineno or 0) else _statement_of(change, tree)
        if statement and not isinstance(statement, ast.Return):
            yield {statement: [statement, mark]}
        return
    statement = _statement_of(change, tree)
    if isinstance(statement, ast.Expr) and _is_print(statement.value):
        for expression in _printed_expressions(statement.value):
            # The mark takes the place of the print, so that nothing is computed twice.
            yield {statement: [mark_for(expression)]}


def _statement_of(change: RecordedChange, tree: ast.Module) -> ast.stmt | None:
    for statement in statements_in(tree):
        if statement.lineno == change.line and statement.col_offset == change.column:
            return statement
    return None


def _is_print(node: ast.expr) -> TypeGuard[ast.Call]:
    return isinstance(node, ast.Call) and ast.unparse(node.func) == "print"


def _printed_expressions(call: ast.Call) -> Iterator[ast.expr]:
    """Yield the arguments of a print and the fields of its f-strings, but for constants."""
    for argument in call.args:
        parts = argument.values if isinstance(argument, ast.JoinedStr) else [argument]
        for part in parts:
            expression = part.value if isinstance(part, ast.FormattedValue | ast.Starred) else part
            if not isinstance(expression, ast.Constant):
                yield expression


def _lasting_variables(tree: ast.Module) -> list[str]:
    """Return the variables that the script's top level assigns, and that it never deletes."""
    assigned: list[str] = []
    for statement in tree.body:
        if isinstance(statement, ast.Assign):
            for target in statement.targets:
                assigned += _names_in(target, ast.Store)
        elif isinstance(statement, ast.AugAssign | ast.AnnAssign) and statement.value:
            assigned += _names_in(statement.target, ast.Store)
    deleted = _names_in(tree, ast.Del)
    return [name for name in dict.fromkeys(assigned) if name not in deleted]


def _names_in(tree: ast.AST, context: type[ast.expr_context]) -> list[str]:
    return [
        node.id for node in ast.walk(tree) if isinstance(node, ast.Name) and isinstance(node.ctx, context)
    ]
