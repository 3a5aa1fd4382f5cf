"""The strategies that make a Python script smaller. Each yields edits, from the script's end to its start."""

import ast
from collections import Counter
from collections.abc import Callable, Iterator
from functools import partial

from harness.search.syntax_trees import (
    Edit,
    blocks_in,
    bound_names,
    edited_copies,
    removal_of,
    statements_in,
    used_names,
)

Strategy = Callable[[ast.Module], Iterator[Edit]]
_SIMPLE_STATEMENTS = (ast.Expr, ast.Assign, ast.AugAssign, ast.AnnAssign, ast.Return)
_COMPOUND_EXPRESSIONS = (ast.Call, ast.BinOp, ast.Subscript, ast.IfExp, ast.JoinedStr)


def coarse_strategies(tree: ast.Module) -> list[Strategy]:
    """Return the strategies that work on whole statements. Those that take most away come first."""
    longest_block = max(len(block) for block in blocks_in(tree))
    powers = range(max(longest_block // 2, 1).bit_length())
    removals = [partial(_remove_statements, 2**power) for power in reversed(powers)]
    return [*removals, _unwrap_blocks, _inline_functions]


def fine_strategies() -> list[Strategy]:
    """Return the strategies that work within a statement."""
    return [_keep_only_a_part, _remove_items, _inline_variables]


def _remove_statements(count: int, tree: ast.Module) -> Iterator[Edit]:
    """Remove so many neighbouring statements at a time."""
    for block in blocks_in(tree):
        if count == 1 or len(block) > count:
            for end in range(len(block), 0, -count):
                yield removal_of(block[max(end - count, 0) : end])


def _unwrap_blocks(tree: ast.Module) -> Iterator[Edit]:
    """Replace a loop, a condition, a `try` or a `with` by its body. A `raise` keeps its condition."""
    for statement in reversed(statements_in(tree)):
        if not isinstance(statement, ast.For | ast.With | ast.If | ast.While | ast.Try):
            continue
        for block in (statement.body, getattr(statement, "orelse", [])):
            if block and not any(isinstance(inner, ast.Raise) for inner in block):
                yield {statement: block}
                yield {statement: [*_header_assignments(statement), *block]}


def _header_assignments(statement: ast.stmt) -> list[ast.stmt]:
    """Return assignments of the variables that a `for` or a `with` binds on entry."""
    if isinstance(statement, ast.For):
        return [_assignment(statement.target, _call("next", _call("iter", statement.iter)))]
    if isinstance(statement, ast.With):
        named = [(manager.optional_vars, manager.context_expr) for manager in statement.items]
        return [_assignment(target, value) for target, value in named if target]
    return []


def _inline_functions(tree: ast.Module) -> Iterator[Edit]:
    """Move the body of a function or method to the one place that calls it."""
    statements = statements_in(tree)
    functions = {node.name: node for node in statements if isinstance(node, ast.FunctionDef)}
    for statement in reversed(statements):
        if not isinstance(statement, _SIMPLE_STATEMENTS):
            continue
        calls = [node for node in ast.walk(statement) if isinstance(node, ast.Call)]
        for call in calls:
            function = functions.get(_called_name(call))
            if function and statement not in statements_in(function):
                yield {function: [], statement: _inlined(function, call, statement)}


def _called_name(call: ast.Call) -> str:
    if isinstance(call.func, ast.Name):
        return call.func.id
    if isinstance(call.func, ast.Attribute):
        return call.func.attr
    return ""


def _inlined(function: ast.FunctionDef, call: ast.Call, statement: ast.stmt) -> list[ast.AST]:
    """Return the function's body, followed by the statement with the result in place of the call."""
    body = function.body
    result: ast.expr = ast.Constant(None)
    last = body[-1]
    if isinstance(last, ast.Return):
        body = body[:-1]
        result = last.value or result
    return [*_parameter_assignments(function, call), *body, *edited_copies(statement, {call: [result]})]


def _parameter_assignments(function: ast.FunctionDef, call: ast.Call) -> list[ast.stmt]:
    """Return an assignment for each parameter that the function uses, with the value that the call gives."""
    parameters = function.args
    positional = [parameter.arg for parameter in (*parameters.posonlyargs, *parameters.args)]
    values = dict(zip(reversed(positional), reversed(parameters.defaults), strict=False))
    for parameter, default in zip(parameters.kwonlyargs, parameters.kw_defaults, strict=True):
        if default:
            values[parameter.arg] = default

    arguments = call.args
    if isinstance(call.func, ast.Attribute):
        # A method's first parameter is its object.
        arguments = [call.func.value, *arguments]
    values.update(zip(positional, arguments, strict=False))
    values.update({keyword.arg: keyword.value for keyword in call.keywords if keyword.arg})

    used = set(used_names(function))
    return [
        _assignment(ast.Name(name, ast.Store()), value)
        for name, value in values.items()
        if name in used and not _is_name(value, name)
    ]


def _keep_only_a_part(tree: ast.Module) -> Iterator[Edit]:
    """Replace an expression by a part of it: `print(f(x))` by `f(x)`, or `a.b().c()` by `a.b()`."""
    for statement in reversed(statements_in(tree)):
        if not isinstance(statement, _SIMPLE_STATEMENTS) or statement.value is None:
            continue
        if not isinstance(statement, ast.Expr):
            yield {statement: [ast.Expr(statement.value)]}
        for expression in ast.walk(statement.value):
            if not isinstance(expression, _COMPOUND_EXPRESSIONS):
                continue
            stands_alone = isinstance(statement, ast.Expr) and expression is statement.value
            for part in _parts_of(expression):
                # A name or a constant on a line of its own does nothing.
                if not (stands_alone and isinstance(part, ast.Name | ast.Constant)):
                    yield {expression: [part]}


def _parts_of(expression: ast.expr) -> Iterator[ast.expr]:
    """Yield the parts that could stand in the expression's place."""
    for part in ast.iter_child_nodes(expression):
        if isinstance(expression, ast.Call) and part is expression.func:
            if isinstance(part, ast.Attribute):
                yield part.value
        elif isinstance(part, ast.FormattedValue | ast.keyword):
            yield part.value
        elif isinstance(part, ast.expr) and not isinstance(part, ast.Slice | ast.Starred):
            yield part


def _remove_items(tree: ast.Module) -> Iterator[Edit]:
    """Remove imported names, keyword arguments, decorators, and the items of lists and dictionaries."""
    for statement in reversed(tree.body):
        for node in ast.walk(statement):
            yield from _remove_items_of(node)


def _remove_items_of(node: ast.AST) -> Iterator[Edit]:
    if isinstance(node, ast.Dict):
        for key, value in zip(node.keys, node.values, strict=True):
            if key:
                yield removal_of([key, value])
    for field in ("names", "keywords", "decorator_list", "elts"):
        children = [child for child in getattr(node, field, ()) if isinstance(child, ast.AST)]
        if len(children) > 4:
            yield removal_of(children[2:])
        # An import needs at least one name.
        elif len(children) > 1 or field != "names":
            for child in reversed(children):
                yield removal_of([child])


def _inline_variables(tree: ast.Module) -> Iterator[Edit]:
    """Replace a variable that is set once by its value, unless that would compute the value twice."""
    times_bound = Counter(bound_names(tree))
    for statement in reversed(statements_in(tree)):
        if not isinstance(statement, ast.Assign):
            continue
        target = statement.targets[0]
        if not isinstance(target, ast.Name) or times_bound[target.id] != 1:
            continue
        uses = [node for node in ast.walk(tree) if _is_name(node, target.id) and node is not target]
        if len(uses) == 1 or isinstance(statement.value, ast.Constant | ast.Name):
            yield {statement: [], **{use: [statement.value] for use in uses}}


def _is_name(node: ast.AST, name: str) -> bool:
    return isinstance(node, ast.Name) and node.id == name


def _assignment(target: ast.expr, value: ast.expr) -> ast.stmt:
    return ast.Assign([target], value)


def _call(name: str, argument: ast.expr) -> ast.expr:
    return ast.Call(ast.Name(name, ast.Load()), [argument], [])
