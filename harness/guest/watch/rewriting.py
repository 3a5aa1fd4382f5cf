"""Adds calls of the recorder to a syntax tree. No name, line number or order of evaluation changes.

`x = f()` is followed by `if _repro_live[7]: _repro_watch.record_values(7, x)`, and the recorder switches a
site off once it has enough. tf.function and TorchScript compile a function's source text, and so see none of
this.
"""

from __future__ import annotations

import ast
import copy
import re
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any, Callable, Collection, Sequence

from .call_rewriting import CallRewriter, OutermostCall, outermost_call, replace_node
from .callers import line_in_cell
from .events import ASSIGNED, HANDED_OVER, LEFT_AT_END, LINK, PRINTED, REACHED, Place, Site
from .print_rewriting import PrintRewriter, replace_prints
from .recorder_calls import live_test, load_name, recorder_call
from .syntax import (
    DEFINITIONS,
    blocks_of,
    changed_names,
    dotted_name,
    last_name,
    literal_text,
    own_nodes,
    read_names,
    unpacked,
)

if TYPE_CHECKING:
    from .step_rewriting import StepRewriter

# These compile a function's bytecode, and refuse a call that they do not know.
_COMPILERS = re.compile(
    r"(.*\.)?(n?jit|guvectorize|cfunc|stencil|register_jitable)|(numba|nb)\..*|torch\.compile"
)


@dataclass(frozen=True)
class _BlockContext:
    """Where a block of statements lies."""

    # The name of the function around it, if there is one.
    function: str
    # A program's outermost statements say when they are reached, to tell how far it got.
    is_outermost: bool
    # Whether it is in a loop over a dictionary's items, so that its prints follow the order of the keys.
    is_unordered: bool = False


@dataclass
class Rewriter:
    """Rewrites one file or one cell."""

    file: str
    cell: int | None
    # It gives a site its number.
    register: Callable[[Site], int]
    # The statements on these lines say that they ran.
    wanted_lines: Collection[int]
    inside_functions: bool
    is_program: bool
    # For each line of a cell's tree, the line in the cell.
    cell_lines: Sequence[int] = ()
    # For each of a program's main functions, the sites of the values that it ends with.
    end_sites: dict[ast.AST, list[int]] = field(default_factory=dict)
    # The name and the place of each function that was left alone.
    unwatched: list[tuple[str, Place]] = field(default_factory=list)
    # Whether prints and calls of libraries are recorded. Those of code that a test calls are no results.
    watches_outputs: bool = True
    # In a run that may step over failures, it wraps each statement.
    steps: StepRewriter | None = None
    _compiled_functions: set[str] = field(default_factory=set)

    def rewrite(self, tree: ast.Module) -> ast.Module:
        """Add the recorder's calls to the tree, in place, and return it."""
        self._compiled_functions = compiled_functions_in(tree)
        if self.steps:
            self.steps.survey(tree)
        tree.body = self._rewrite_block(tree.body, _BlockContext("", is_outermost=self.is_program))
        return ast.fix_missing_locations(tree)

    def register_end_site(self, name: str, assignment: ast.stmt, *, is_result: bool) -> int:
        """Register the site for the value that `name` has at the end of its scope, and return its number."""
        site = self._site(
            LEFT_AT_END, assignment, labels=[name], names=[name], reads=[name], result=is_result
        )
        return self.register(site)

    def _site(self, role: str, node: Any, **fields: Any) -> Site:
        first_line = self._line(node.lineno)
        last_line = self._line(max(getattr(part, "lineno", 0) for part in own_nodes(node)))
        return Site(role, self.file, self.cell, first_line, node.col_offset, last_line, **fields)

    def _line(self, line: int) -> int:
        return line_in_cell(line, self.cell_lines)

    def _rewrite_block(self, block: list[ast.stmt], context: _BlockContext) -> list[ast.stmt]:
        rewritten: list[ast.stmt] = []
        for statement in block:
            if _is_future_import(statement) or (statement is block[0] and is_docstring(statement)):
                # Nothing may come before these.
                rewritten.append(statement)
                continue
            if context.is_outermost or self._line(statement.lineno) in self.wanted_lines:
                site = self._site(REACHED, statement)
                rewritten.append(self._call_while_live(site, "record_reached", [], statement))
            statements = self._rewrite_statement(statement, context)
            rewritten += self.steps.wrapped(statement, statements) if self.steps else statements
        return rewritten

    def _rewrite_statement(self, statement: ast.stmt, context: _BlockContext) -> list[ast.stmt]:
        """Rewrite the statement in place, and return it with what has to follow it."""
        if isinstance(statement, DEFINITIONS):
            self._rewrite_definition(statement)
            return [statement]

        # These look at the statement as the team wrote it.
        reads = sorted(read_names(statement))
        changed = changed_names(statement)
        call = outermost_call(statement)
        self._register_link(statement, reads)

        if self.watches_outputs:
            replace_prints(statement, lambda print_call: self._rewrite_print(print_call, context))
            if call:
                self._rewrite_call(statement, call)
        inner_context = context
        if _loops_over_items(statement):
            inner_context = replace(context, is_unordered=True)
        for block in blocks_of(statement):
            block[:] = self._rewrite_block(block, inner_context)
        if isinstance(statement, ast.Return):
            self._rewrite_return(statement, reads, context.function)

        if not changed:
            return [statement]
        site = self._site(ASSIGNED, statement, labels=changed, names=changed, reads=reads)
        values = [load_name(name) for name in changed]
        return [statement, self._call_while_live(site, "record_values", values, statement)]

    def _rewrite_call(self, statement: ast.stmt, call: OutermostCall) -> None:
        site = self._site(HANDED_OVER, statement, reads=sorted(read_names(call.node)))
        # An object that a notebook shows is a result, whether or not it is saved.
        site.into_an_object = not call.is_for_effect and not isinstance(statement, ast.Expr)
        site_number = self.register(site)
        call_rewriter = CallRewriter(site_number)
        recorded_or_plain = ast.IfExp(live_test(site_number), call_rewriter.recorded_form(call), call.node)
        site.labels = call_rewriter.labels
        site.parents = call_rewriter.parents
        replace_node(statement, call.node, ast.copy_location(recorded_or_plain, call.node))

    def _rewrite_definition(self, definition: Any) -> None:
        if isinstance(definition, ast.ClassDef):
            # Its own statements stay as they are: an Enum or an ORM looks at each name.
            for statement in definition.body:
                if isinstance(statement, DEFINITIONS):
                    self._rewrite_definition(statement)
        elif is_compiled(definition, self._compiled_functions):
            place = Place(self.file, self.cell, self._line(definition.lineno))
            self.unwatched.append((definition.name, place))
        elif self.inside_functions:
            self._rewrite_function(definition)

    def _rewrite_function(self, function: Any) -> None:
        parameters = [node.arg for node in own_nodes(function.args) if isinstance(node, ast.arg)]
        self.register(self._site(LINK, function, names=parameters, reads=[f"{function.name}()"]))
        end_sites = self.end_sites.get(function)
        body = self._rewrite_block(function.body, _BlockContext(function.name, is_outermost=bool(end_sites)))
        if end_sites:
            # All but the docstring goes into a `try`, whose `finally` records what the function ends with.
            start = 1 if is_docstring(body[0]) else 0
            site_numbers = ast.Tuple([ast.Constant(number) for number in end_sites], ast.Load())
            record_end = ast.Expr(recorder_call("record_function_end", [site_numbers]))
            ast.copy_location(record_end, function.body[-1])
            try_finally = ast.Try(body=body[start:], handlers=[], orelse=[], finalbody=[record_end])
            body[start:] = [ast.copy_location(try_finally, body[start])]
        function.body = body

    def _register_link(self, statement: ast.stmt, reads: list[str]) -> None:
        """Register the names that depend on what the statement reads, though it does not assign them."""
        dependents = set()
        # A function's parameters come from its calls.
        for node in own_nodes(statement):
            if isinstance(node, ast.Call) and isinstance(node.func, ast.Name):
                dependents.add(f"{node.func.id}()")
        # A loop's variables come from what it goes through.
        if isinstance(statement, ast.For):
            dependents.update(map(last_name, unpacked(statement.target)))
        # What is done in a branch depends on its condition.
        if isinstance(statement, (ast.If, ast.While)):
            for branch_statement in statement.body + statement.orelse:
                dependents.update(changed_names(branch_statement))
                dependents.add(f"line {self._line(branch_statement.lineno)}")
        # These have no other site to say what a failure in them may come from.
        if dependents or isinstance(statement, (ast.Assert, ast.Raise, ast.With, ast.Delete)):
            self.register(self._site(LINK, statement, names=sorted(dependents), reads=reads))

    def _rewrite_return(self, statement: ast.Return, reads: list[str], function: str) -> None:
        value = statement.value
        if not value:
            return
        site = self._site(
            ASSIGNED, statement, labels=[f"the result of {function}"], names=[function], reads=reads
        )
        site_number = self.register(site)
        recorded = recorder_call("record_return", [ast.Constant(site_number), copy.deepcopy(value)])
        statement.value = ast.copy_location(ast.IfExp(live_test(site_number), recorded, value), value)

    def _rewrite_print(self, call: ast.Call, context: _BlockContext) -> ast.expr:
        site = self._site(PRINTED, call, reads=sorted(read_names(call)), unordered=context.is_unordered)
        site.reads.append(f"line {site.line}")
        print_rewriter = PrintRewriter(self.register(site))
        recorded = print_rewriter.recorded_form(call)
        site.labels = print_rewriter.labels
        return recorded

    def _call_while_live(
        self, site: Site, method: str, values: list[ast.expr], original: ast.stmt
    ) -> ast.stmt:
        """Register the site, and return an `if` that calls the recorder, on the line of `original`."""
        site_number = self.register(site)
        call = ast.Expr(recorder_call(method, [ast.Constant(site_number), *values]))
        return ast.copy_location(ast.If(live_test(site_number), [call], []), original)


def compiled_functions_in(tree: ast.Module) -> set[str]:
    """Return the names of the functions that are passed to a compiler, as in `njit(step)`."""
    names: set[str] = set()
    for node in ast.walk(tree):
        if isinstance(node, ast.Call) and _is_a_compiler(node):
            names.update(map(dotted_name, node.args))
    return names


def is_compiled(function: Any, compiled_functions: Collection[str]) -> bool:
    """Return whether a compiler gets this function, as its decorator or by its name."""
    return function.name in compiled_functions or any(map(_is_a_compiler, function.decorator_list))


def _is_future_import(statement: ast.stmt) -> bool:
    return isinstance(statement, ast.ImportFrom) and statement.module == "__future__"


def is_docstring(statement: ast.stmt) -> bool:
    return isinstance(statement, ast.Expr) and literal_text(statement.value) is not None


def _loops_over_items(statement: ast.stmt) -> bool:
    if not isinstance(statement, ast.For) or not isinstance(statement.iter, ast.Call):
        return False
    return last_name(statement.iter.func) == "items"


def _is_a_compiler(node: ast.expr) -> bool:
    while isinstance(node, ast.Call):
        node = node.func
    name = dotted_name(node)
    # JAX traces a function by running it, and so can be watched.
    return bool(_COMPILERS.fullmatch(name)) and not name.startswith("jax.")
