"""Which texts in a setup.py belong only to extras that are not installed. The script is never run."""

import ast
import re
from collections.abc import Collection, Iterator, Sequence

from packaging.utils import canonicalize_name


def without_unused_extras(script: str, unused: Collection[str]) -> str | None:
    """Return the script with spaces in place of those texts, or None if it is no valid Python."""
    try:
        nodes = list(ast.walk(ast.parse(script.replace("\ufeff", "", 1))))
    except (SyntaxError, ValueError):
        return None
    settings = list(_settings(nodes))
    extras = [value for name, value in settings if name == "extras_require"]
    unused_lists = [value for name, value in settings if canonicalize_name(name.split(":")[0]) in unused]
    required = [value for name, value in settings if name == "install_requires"]
    # A variable that is named after an unused extra is still installed if an installed list has it.
    variables = {
        value for node in nodes for target, value in _assignments(node) if isinstance(target, ast.Name)
    }
    installed = _reached([*required, *extras], nodes, set(unused_lists) - variables)
    # An installed list may be built from an unused extra's, as in `install_requires=extras["base"]`.
    borrowed = {
        part.slice.value
        for part in installed
        if isinstance(part, ast.Subscript) and isinstance(part.slice, ast.Constant)
    }
    installed |= _reached([value for name, value in settings if name in borrowed], nodes, ())

    mark = "\ufeff" if script.startswith("\ufeff") else ""
    lines = script.removeprefix(mark).split("\n")
    texts = [node for node in _reached(unused_lists, nodes, ()) - installed if _is_text(node)]
    # Python counts columns in bytes, so a line is changed from its end.
    for text in sorted(texts, key=lambda node: -node.col_offset):
        for number in range(text.lineno, (text.end_lineno or text.lineno) + 1):
            start = text.col_offset if number == text.lineno else 0
            end = text.end_col_offset if number == text.end_lineno else None
            lines[number - 1] = _blanked(lines[number - 1], start, end)
    return mark + "\n".join(lines)


def _is_text(node: ast.expr) -> bool:
    return isinstance(node, ast.Constant) and isinstance(node.value, str)


def _blanked(line: str, start: int, end: int | None) -> str:
    content = line.encode()
    rest = content[end:] if end is not None else b""
    return content[:start].decode() + re.sub(".", " ", content[start:end].decode()) + rest.decode()


def _settings(nodes: Sequence[ast.AST]) -> Iterator[tuple[str, ast.expr]]:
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
    """Return what this node puts where. A call such as `deps.append(...)` counts, and so does a `def`."""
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


def _reached(
    start: Sequence[ast.expr], nodes: Sequence[ast.AST], barred: Collection[ast.expr]
) -> set[ast.expr]:
    """Return every expression that these are made of, through variables but not through the `barred`."""
    values: dict[str, list[ast.expr]] = {}
    for node in nodes:
        for target, value in _assignments(node):
            variable = target.value if isinstance(target, ast.Subscript) else target
            if isinstance(variable, ast.Name):
                values.setdefault(variable.id, []).append(value)
    seen: set[ast.AST] = set()
    waiting: list[ast.AST] = list(start)
    while waiting:
        node = waiting.pop()
        if node not in seen and node not in barred:
            seen.add(node)
            waiting += values.get(node.id, []) if isinstance(node, ast.Name) else ast.iter_child_nodes(node)
    return {node for node in seen if isinstance(node, ast.expr)}
