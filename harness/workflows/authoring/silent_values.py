"""For a script that ends well on both sides: the first value that differs, and an assertion on it. Pure."""

import ast
import json
import math
import re
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass

MESSAGE = "the value is not the one that the good versions give"
TITLE = "A value changes without an error"
MARK = "_repro_noted"
RELATIVE, ABSOLUTE = 1e-5, 1e-8
_NOTED = re.compile(r"(?m)^repro value: (.*)$")
# These differ between any two environments.
_OF_THE_ENVIRONMENT = re.compile(r"-packages\b|/bin/python|\b\d+\.\d+\.\d+")
_ASSERTIONS = {
    "exact": "assert VALUE == EXPECTED, MESSAGE",
    "float": "import math\n"
    f"assert math.isclose(VALUE, EXPECTED, rel_tol={RELATIVE}, abs_tol={ABSOLUTE}), MESSAGE",
    "nan": "import math\nassert math.isnan(VALUE), MESSAGE",
    "numbers": "import numpy\n"
    f"numpy.testing.assert_allclose(VALUE, EXPECTED, {RELATIVE}, {ABSOLUTE}, err_msg=MESSAGE)",
    "texts": "import numpy\nassert numpy.asarray(VALUE).astype(str).tolist() == EXPECTED, MESSAGE",
}


@dataclass(frozen=True)
class Value:
    kind: str
    data: object

    def agrees_with(self, other: "Value") -> bool:
        """The same number in another type is the same."""
        return _close(
            *(ast.literal_eval(str(one.data)) if one.kind == "exact" else one.data for one in (self, other))
        )


def with_values_noted(script: str, only: int | None = None) -> str:
    """Each variable is noted where it is set and at the end, and so is all that is printed.

    With `only`, the script ends at that one place.
    """
    places = iter(range(10**9))

    def noted(expressions: Iterable[ast.expr]) -> list[ast.stmt]:
        numbered = [(next(places), ast.unparse(one)) for one in expressions]
        last = ", True" * (only is not None)
        calls = [f"{MARK}({place}, ({text}){last})" for place, text in numbered if only in (None, place)]
        return ast.parse("\n".join(calls)).body

    def around(statement: ast.stmt) -> list[ast.stmt]:
        call = getattr(statement, "value", None)
        if (
            isinstance(statement, ast.Expr)
            and isinstance(call, ast.Call)
            and ast.unparse(call.func) == "print"
        ):
            # In place of the print, so that nothing is computed twice.
            return noted(_printed(call)) or [statement]
        return [statement, *noted(_assigned(statement))]

    tree = _mapped(script, around)
    at_the_end = {
        name.id: name for one in tree.body for name in _assigned(one) if name.id not in _deleted(tree)
    }
    tree.body += noted(at_the_end.values())
    return ast.unparse(tree) + "\n"


def values_in(output: bytes) -> dict[int, Value]:
    """In the order in which they were computed."""
    noted = [json.loads(line) for line in _NOTED.findall(output.decode(errors="replace"))]
    return {place: Value(kind, data) for place, (kind, data) in noted}


def first_difference(
    good: Mapping[int, Value], again: Mapping[int, Value], bad: Mapping[int, Value]
) -> int | None:
    """Among those that two runs of the good side agree on."""
    for place, value in good.items():
        if place in again and place in bad and value.agrees_with(again[place]) and differs(value, bad[place]):
            return place
    return None


def differs(good: Value, bad: Value) -> bool:
    is_of_the_environment = good.kind == "exact" and _OF_THE_ENVIRONMENT.search(str(good.data))
    return not is_of_the_environment and not good.agrees_with(bad)


def marked_lines(script: str) -> list[int]:
    return [number for number, line in enumerate(script.splitlines(), 1) if f"{MARK}(" in line]


def is_marked(script: str) -> bool:
    return sum(map(_is_mark, ast.walk(ast.parse(script)))) == 1


def with_assertion(script: str, good: Value) -> str:
    """In place of the one noted value."""
    expected = str(good.data)
    expected = expected if good.kind in ("exact", "texts") else re.sub(r"(nan|inf)", r"float('\1')", expected)

    def asserted(statement: ast.stmt) -> list[ast.stmt]:
        if not _is_mark(statement):
            return [statement]
        value = ast.unparse(statement.value.args[1])  # type: ignore[attr-defined]
        parts = {"VALUE": f"({value})", "EXPECTED": expected, "MESSAGE": repr(MESSAGE)}
        check = re.sub(
            "|".join(parts),
            lambda word: parts[word[0]],
            _ASSERTIONS["nan" if good.data != good.data else good.kind],
        )
        # Only the first value at this place was compared.
        is_last = statement.col_offset == 0 and statement.end_lineno == len(script.splitlines())
        return ast.parse(check + "\nraise SystemExit" * (not is_last)).body

    return ast.unparse(_mapped(script, asserted)) + "\n"


def _is_mark(node: ast.AST) -> bool:
    call = node.value if isinstance(node, ast.Expr) else None
    return isinstance(call, ast.Call) and ast.unparse(call.func) == MARK and len(call.args) == 3


def _mapped(script: str, change: Callable[[ast.stmt], list[ast.stmt]]) -> ast.Module:
    tree = ast.parse(script)
    for node in list(ast.walk(tree)):
        for field in ("body", "orelse", "finalbody"):
            if isinstance(block := getattr(node, field, None), list):
                setattr(node, field, [new for one in block for new in change(one)])
    return tree


def _assigned(statement: ast.stmt) -> list[ast.Name]:
    if not isinstance(statement, ast.Assign | ast.AugAssign | ast.AnnAssign) or statement.value is None:
        return []
    targets = statement.targets if isinstance(statement, ast.Assign) else [statement.target]
    # `frame["a"] = …` changes `frame`.
    return [one for target in targets for one in ast.walk(target) if isinstance(one, ast.Name)][:8]


def _deleted(tree: ast.Module) -> set[str]:
    return {one.id for one in ast.walk(tree) if isinstance(one, ast.Name) and isinstance(one.ctx, ast.Del)}


def _printed(call: ast.Call) -> list[ast.expr]:
    parts = [part for one in call.args for part in (one.values if isinstance(one, ast.JoinedStr) else [one])]
    values = [part.value if isinstance(part, ast.FormattedValue | ast.Starred) else part for part in parts]
    return [one for one in values if not isinstance(one, ast.Constant)]


def _close(first: object, second: object) -> bool:
    if isinstance(first, list) and isinstance(second, list):
        return len(first) == len(second) and all(map(_close, first, second))
    if (
        isinstance(first, int | float)
        and isinstance(second, int | float)
        and float in (type(first), type(second))
    ):
        both_nan = math.isnan(first) and math.isnan(second)
        # Wider than the assertion, so that what differs here fails there.
        return both_nan or math.isclose(first, second, rel_tol=3 * RELATIVE, abs_tol=3 * ABSOLUTE)
    return first == second
