"""Which texts in a setup.py belong only to extras that are not installed. The script is never run."""

import ast
import re
from collections.abc import Collection, Iterator, Sequence

from packaging.utils import canonicalize_name


def without_unused_extras(script: str, unused: Collection[str]) -> str | None:
    """Return the script with spaces for each text that only these extras use, or None if it is no Python."""
    try:
        nodes = list(ast.walk(ast.parse(script.replace("\ufeff", "", 1))))
    except (SyntaxError, ValueError):
        return None
    byte_order_mark = "\ufeff" if script.startswith("\ufeff") else ""
    lines = script.removeprefix(byte_order_mark).split("\n")
    # Python counts columns in bytes, so a line is changed from its end.
    for text in sorted(_unused_texts(nodes, unused), key=lambda node: -node.col_offset):
        for number in range(text.lineno, (text.end_lineno or text.lineno) + 1):
            start = text.col_offset if number == text.lineno else 0
            end = text.end_col_offset if number == text.end_lineno else None
            lines[number - 1] = _blanked(lines[number - 1], start, end)
    return byte_order_mark + "\n".join(lines)


def _unused_texts(nodes: Sequence[ast.AST], unused: Collection[str]) -> list[ast.expr]:
    """Return the texts that get into the list of an unused extra, and into no list that is installed."""
    settings = list(_named_values(nodes))
    extras = [value for name, value in settings if name == "extras_require"]
    unused_lists = [value for name, value in settings if canonicalize_name(name.split(":")[0]) in unused]
    required = [value for name, value in settings if name == "install_requires"]
    # A variable that is named after an unused extra is still installed if an installed list has it.
    values_of_variables: set[ast.expr] = set()
    for node in nodes:
        values_of_variables.update(
            value for target, value in _assignments(node) if isinstance(target, ast.Name)
        )
    installed = _expressions_within(
        [*required, *extras], nodes, barred=set(unused_lists) - values_of_variables
    )
    # An installed list may be built from an unused extra's, as in `install_requires=extras["base"]`.
    borrowed = {
        part.slice.value
        for part in installed
        if isinstance(part, ast.Subscript) and isinstance(part.slice, ast.Constant)
    }
    installed |= _expressions_within([value for name, value in settings if name in borrowed], nodes)
    return [node for node in _expressions_within(unused_lists, nodes) - installed if _is_text(node)]


def _is_text(node: ast.expr) -> bool:
    return isinstance(node, ast.Constant) and isinstance(node.value, str)


def _blanked(line: str, start: int, end: int | None) -> str:
    """Replace the characters between two byte offsets with spaces. Without an `end`, go to the line's."""
    content = line.encode()
    rest = content[end:] if end is not None else b""
    return content[:start].decode() + re.sub(".", " ", content[start:end].decode()) + rest.decode()


def _named_values(nodes: Sequence[ast.AST]) -> Iterator[tuple[str, ast.expr]]:
    """Yield each value that is given a name: as a keyword, a key or a variable."""
    for node in nodes:
        if isinstance(node, ast.keyword) and node.arg:
            yield node.arg, node.value
        elif isinstance(node, ast.Dict):
            for key, value in zip(node.keys, node.values, strict=True):
                if isinstance(key, ast.Constant):
                    yield str(key.value), value
        for target, value in _assignments(node):
            if isinstance(target, ast.Name):
                yield target.id, value
            elif isinstance(target, ast.Subscript) and isinstance(target.slice, ast.Constant):
                yield str(target.slice.value), value


def _assignments(node: ast.AST) -> list[tuple[ast.expr, ast.expr]]:
    """Return each target that this node puts a value into, with that value.

    A call such as `deps.append(...)` counts, and so does a `def`.
    """
    if isinstance(node, ast.Assign):
        return [(target, node.value) for target in node.targets]
    if isinstance(node, ast.AugAssign | ast.AnnAssign) and node.value:
        return [(node.target, node.value)]
    if isinstance(node, ast.Call) and isinstance(node.func, ast.Attribute):
        return [(node.func.value, argument) for argument in node.args]
    if isinstance(node, ast.FunctionDef):
        returns = [part for part in ast.walk(node) if isinstance(part, ast.Return)]
        return [(ast.Name(node.name), part.value) for part in returns if part.value]
    return []


def _expressions_within(
    start: Sequence[ast.expr], nodes: Sequence[ast.AST], barred: Collection[ast.expr] = ()
) -> set[ast.expr]:
    """Return every expression that these are made of, through variables but not through the `barred`."""
    values_by_variable: dict[str, list[ast.expr]] = {}
    for node in nodes:
        for target, value in _assignments(node):
            variable = target.value if isinstance(target, ast.Subscript) else target
            if isinstance(variable, ast.Name):
                values_by_variable.setdefault(variable.id, []).append(value)
    visited: set[ast.AST] = set()
    waiting: list[ast.AST] = list(start)
    while waiting:
        node = waiting.pop()
        if node not in visited and node not in barred:
            visited.add(node)
            if isinstance(node, ast.Name):
                waiting += values_by_variable.get(node.id, [])
            else:
                waiting += ast.iter_child_nodes(node)
    return {node for node in visited if isinstance(node, ast.expr)}
