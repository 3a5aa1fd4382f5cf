"""Puts a script's data in place of the code that made it, which is most of a long script."""

import ast
import json
import re
from collections.abc import Iterator, Mapping, Sequence

from harness.search.slicing import slices_for
from harness.search.syntax_trees import Edit, covers_any, edited_module, edited_source, imported_names

# guest/last_values.py defines this function, and prints these lines.
_KEEP_VALUE = "_repro_keep"
_PRINTED_LITERAL = re.compile(r"(?m)^repro source: (.*)$")
# By the number of a variable's use, its value as source: first with few rows, then with more.
Literals = Mapping[int, Sequence[str]]


def with_values_kept(script: str) -> str:
    """Return the script with each use of a variable passed through the function that keeps its value."""
    tree = ast.parse(script)
    edit: Edit = {
        use: [ast.Call(ast.Name(_KEEP_VALUE, ast.Load()), [ast.Constant(number), use], [])]
        for number, use in enumerate(_variable_uses(tree))
    }
    return edited_source(tree, edit)


def literals_in(output: bytes) -> Literals:
    """Return the literals that a script from `with_values_kept` printed at its end."""
    return dict(map(json.loads, _PRINTED_LITERAL.findall(output.decode(errors="replace"))))


def scripts_with_literals(script: str, failing_lines: Sequence[int], literals: Literals) -> Iterator[str]:
    """Yield scripts that have literals for variables, and only what the failing lines need.

    The last of the `failing_lines` is the innermost.
    """
    original = ast.parse(script)
    innermost = failing_lines[-1]
    size_count = max(map(len, literals.values()), default=0)
    for size in range(size_count):
        tree = _with_literals(original, {number: sizes[size] for number, sizes in literals.items()})
        lifted = _with_function_lifted(tree, innermost)
        for edit in slices_for([innermost], lifted):
            yield edited_source(lifted, edit)
        for edit in slices_for(failing_lines, tree):
            yield edited_source(tree, edit)


def _with_literals(original: ast.Module, sources: Mapping[int, str]) -> ast.Module:
    """Return a copy in which each numbered use of a variable is replaced by its source."""
    aliases = {
        node.name: node.asname for node in ast.walk(original) if isinstance(node, ast.alias) and node.asname
    }
    edit: Edit = {
        use: [_parse_literal(sources[number], aliases)]
        for number, use in enumerate(_variable_uses(original))
        if number in sources
    }
    tree = edited_module(original, edit)
    missing = {"numpy", "pandas"} - aliases.keys() - imported_names(original)
    # These imports are on no line, so that they stay only where they are used.
    tree.body[:0] = [ast.Import([ast.alias(name)], lineno=0, end_lineno=0) for name in sorted(missing)]
    return tree


def _variable_uses(tree: ast.Module) -> list[ast.expr]:
    """Return each read of a variable, or of its attributes and items, unless it is imported or called."""
    excluded: set[ast.AST] = set()
    for node in ast.walk(tree):
        if isinstance(node, ast.Call):
            excluded.add(node.func)
        elif isinstance(node, ast.pattern):
            # A pattern of `match` takes no call.
            excluded.update(ast.walk(node))
    imported = imported_names(tree)

    uses: list[ast.expr] = []
    for node in ast.walk(tree):
        if not isinstance(node, ast.Name | ast.Attribute | ast.Subscript) or node in excluded:
            continue
        if isinstance(node.ctx, ast.Load) and _starts_at_a_variable(node, imported):
            uses.append(node)
    return uses


def _starts_at_a_variable(node: ast.expr, imported: set[str]) -> bool:
    while isinstance(node, ast.Attribute | ast.Subscript):
        node = node.value
    return isinstance(node, ast.Name) and node.id not in imported


def _parse_literal(source: str, aliases: Mapping[str, str]) -> ast.expr:
    """Parse the source, and call its modules what the script calls them, such as `np`."""
    expression = ast.parse(source, mode="eval").body
    for node in ast.walk(expression):
        if isinstance(node, ast.Name):
            node.id = aliases.get(node.id, node.id)
    return expression


def _with_function_lifted(tree: ast.Module, line: int) -> ast.Module:
    """Return the script with the body of the function around this line at its top level, up to that line."""
    functions = [
        node
        for node in ast.walk(tree)
        if isinstance(node, ast.FunctionDef) and node.lineno < line <= (node.end_lineno or 0)
    ]
    if not functions:
        return tree
    outside = [statement for statement in tree.body if not covers_any(statement, [line])]
    body = [_without_return(statement) for statement in functions[-1].body if statement.lineno <= line]
    return ast.Module([*outside, *body], [])


def _without_return(statement: ast.stmt) -> ast.stmt:
    if isinstance(statement, ast.Return) and statement.value:
        return ast.copy_location(ast.Expr(statement.value), statement)
    return statement
