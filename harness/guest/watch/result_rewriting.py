"""Has each function report what it returns or yields, so that what reaches a test can be recorded.

`return x` becomes `return _repro_watch.record_result(7, x) if _repro_live[7] else x`. All ways out of one
function share one site. Only statements are visited, since every run of a suite pays for this.
"""

from __future__ import annotations

import ast
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any, Callable, Collection

from .events import RETURNED, Site
from .recorder_calls import live_test, recorder_call
from .rewriting import is_compiled, is_docstring
from .syntax import DEFINITIONS, blocks_of, read_names

# These describe an object to its library, in that library's own words of the day.
_DESCRIPTIONS = frozenset(
    [
        *("get_config", "get_build_config", "get_compile_config", "get_params", "_more_tags"),
        *("__sklearn_tags__", "__getstate__", "__reduce__", "__hash__"),
    ]
)
# A library calls these for the test, as `layer(x)` does `call`, and passes their results on.
_CALLED_THROUGH_A_LIBRARY = frozenset(
    ["call", "__call__", "forward", "result", "transform", "predict", "predict_proba", "inverse_transform"]
)
NOT_A_LITERAL = object()


@dataclass
class WatchedFunction:
    """What the recorder needs to know of a function of the team's."""

    site: Site
    # Whether its result may reach a test through a library, as that of a decorated function does.
    may_be_called_through: bool
    # For each parameter with a default, that value or NOT_A_LITERAL.
    defaults: dict[str, object] = field(default_factory=dict)


@dataclass
class ResultRewriter:
    """Rewrites one file."""

    file: str
    # It gives a function its number.
    register: Callable[[WatchedFunction], int]
    # The names of the functions that are passed to a compiler.
    compiled_functions: Collection[str]
    # Whether a function also reports its arguments as it starts.
    reports_arguments: bool

    def rewrite(self, tree: ast.Module) -> ast.Module:
        """Add the recorder's calls to the tree, in place, and return it."""
        self._rewrite_block(tree.body, "", None)
        return tree

    def _rewrite_block(self, block: list[ast.stmt], scope: str, function: tuple[int, Site] | None) -> None:
        """Rewrite statements of the scope with this dotted name, which may be a function with a number."""
        rewritten: list[ast.stmt] = []
        for statement in block:
            if isinstance(statement, DEFINITIONS):
                self._rewrite_definition(statement, f"{scope}.{statement.name}".lstrip("."))
            else:
                for inner_block in blocks_of(statement):
                    self._rewrite_block(inner_block, scope, function)
                if function:
                    rewritten += self._rewrite_way_out(statement, *function)
            rewritten.append(statement)
        block[:] = rewritten

    def _rewrite_definition(self, definition: Any, name: str) -> None:
        if isinstance(definition, ast.ClassDef):
            self._rewrite_block(definition.body, name, None)
            return
        if definition.name in _DESCRIPTIONS or is_compiled(definition, self.compiled_functions):
            return
        line = definition.lineno
        site = Site(RETURNED, self.file, None, line, definition.col_offset, line, names=[name])
        # It may give its result by changing an argument.
        site.reads = [definition.name, *(parameter.arg for parameter in definition.args.args)]
        function = WatchedFunction(site, _may_be_called_through(definition))
        number = self.register(function)
        body = definition.body
        self._rewrite_block(body, name, (number, site))
        if not isinstance(body[-1], (ast.Return, ast.Raise)):
            body.append(_call_while_live(number, "record_end", body[-1]))
        if self.reports_arguments:
            function.defaults = _defaults_of(definition.args)
            start = 1 if is_docstring(body[0]) else 0
            body.insert(start, _call_while_live(number, "record_arguments", body[start]))

    def _rewrite_way_out(self, statement: ast.stmt, number: int, site: Site) -> list[ast.stmt]:
        """Rewrite a `return` or a `yield` in place, and return the statements that have to precede it."""
        if isinstance(statement, ast.Return):
            if statement.value is None:
                return [_call_while_live(number, "record_end", statement)]
            statement.value = _recorded(number, statement.value)
        elif isinstance(statement, ast.Expr) and isinstance(statement.value, ast.Yield):
            if self.reports_arguments:
                site.reads += sorted(read_names(statement))
            if statement.value.value:
                statement.value.value = _recorded(number, statement.value.value)
        return []


def _recorded(number: int, value: ast.expr) -> ast.expr:
    """Return the expression that records this value while its site is live."""
    call: Any = recorder_call("record_result", [ast.Constant(number)])
    choice = ast.IfExp(live_test(number), call, ast.Constant(None))
    # The value joins only afterwards, so that its own nodes need not be visited.
    ast.fix_missing_locations(ast.copy_location(choice, value))
    call.args.append(value)
    choice.orelse = value
    return choice


def _call_while_live(number: int, method: str, neighbour: ast.stmt) -> ast.stmt:
    """Return an `if` that calls the recorder, on the first line of the `neighbour`."""
    call = ast.Expr(recorder_call(method, [ast.Constant(number)]))
    statement = ast.copy_location(ast.If(live_test(number), [call], []), neighbour)
    return ast.fix_missing_locations(statement)


def _may_be_called_through(function: Any) -> bool:
    is_wrapped = bool(function.decorator_list) or isinstance(function, ast.AsyncFunctionDef)
    return is_wrapped or function.name in _CALLED_THROUGH_A_LIBRARY


def _defaults_of(parameters: ast.arguments) -> dict[str, object]:
    positional = [*getattr(parameters, "posonlyargs", ()), *parameters.args]
    pairs = [
        *zip(reversed(positional), reversed(parameters.defaults)),
        *zip(parameters.kwonlyargs, parameters.kw_defaults),
    ]
    defaults = {}
    for parameter, default in pairs:
        if default is not None:
            defaults[parameter.arg] = NOT_A_LITERAL
            with suppress(ValueError, TypeError):
                defaults[parameter.arg] = ast.literal_eval(default)
    return defaults
