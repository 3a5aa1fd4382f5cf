"""Puts a script's data in place of the code that made it, which is most of a long script. Pure."""

import ast
import json
import re
from collections.abc import Collection, Iterator, Mapping, Sequence

from harness.search.syntax_edits import Edit, edited, imported_names, rebuilt, what_lines_need

SEEN = "_repro_seen"
_TOLD = re.compile(r"(?m)^repro source: (.*)$")
# The places of `watched`, each to its value as source: with few rows, and with more.
Sources = Mapping[int, Sequence[str]]


def watched(script: str) -> str:
    tree = ast.parse(script)
    edit: Edit = {
        node: [ast.Call(ast.Name(SEEN, ast.Load()), [ast.Constant(place), node], [])]
        for place, node in enumerate(_variables(tree))
    }
    return edited(tree, edit)


def sources_in(output: bytes) -> Sources:
    return dict(map(json.loads, _TOLD.findall(output.decode(errors="replace"))))


def with_literals(script: str, lines: Sequence[int], sources: Sources) -> Iterator[str]:
    """Scripts of just what the failing `lines` need. The last of those is the innermost."""
    original = ast.parse(script)
    aliases = {
        one.name: one.asname for one in ast.walk(original) if isinstance(one, ast.alias) and one.asname
    }
    for size in range(max(map(len, sources.values()), default=0)):
        texts = {node: sources[at][size] for at, node in enumerate(_variables(original)) if at in sources}
        (tree,) = rebuilt(original, {node: [_expression(text, aliases)] for node, text in texts.items()})
        assert isinstance(tree, ast.Module)
        missing = {"numpy", "pandas"} - aliases.keys() - imported_names(original)
        # On no line, so that they stay only where they are used.
        tree.body[:0] = [ast.Import([ast.alias(name)], lineno=0, end_lineno=0) for name in sorted(missing)]
        for some_tree, some_lines in ((_lifted(tree, lines[-1:]), lines[-1:]), (tree, lines)):
            yield from (edited(some_tree, edit) for edit in what_lines_need(some_lines, some_tree))


def _variables(tree: ast.Module) -> list[ast.expr]:
    """Names with their attributes and items, but for what is imported or called."""
    called = {one.func for one in ast.walk(tree) if isinstance(one, ast.Call)}
    # A pattern of `match` takes no call.
    patterns = {inner for one in ast.walk(tree) if isinstance(one, ast.pattern) for inner in ast.walk(one)}
    imported = imported_names(tree)

    def is_own(node: ast.expr) -> bool:
        if isinstance(node, ast.Attribute | ast.Subscript):
            return is_own(node.value)
        return isinstance(node, ast.Name) and node.id not in imported

    return [
        one
        for one in ast.walk(tree)
        if isinstance(one, ast.Name | ast.Attribute | ast.Subscript)
        and isinstance(one.ctx, ast.Load)
        and not (one in called or one in patterns)
        and is_own(one)
    ]


def _expression(source: str, aliases: Mapping[str, str]) -> ast.expr:
    expression = ast.parse(source, mode="eval").body
    for name in (one for one in ast.walk(expression) if isinstance(one, ast.Name)):
        name.id = aliases.get(name.id, name.id)
    return expression


def _lifted(tree: ast.Module, lines: Collection[int]) -> ast.Module:
    """The function that has these lines becomes the script, up to there."""
    around = [
        one
        for one in ast.walk(tree)
        if isinstance(one, ast.FunctionDef) and any(one.lineno < at <= (one.end_lineno or 0) for at in lines)
    ]
    if not around:
        return tree
    body = [
        ast.copy_location(ast.Expr(one.value), one) if isinstance(one, ast.Return) and one.value else one
        for one in around[-1].body
        if one.lineno <= max(lines)
    ]
    outside = [one for one in tree.body if not any(one.lineno <= at <= (one.end_lineno or 0) for at in lines)]
    return ast.Module([*outside, *body], [])
