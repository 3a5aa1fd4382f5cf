"""Reads how an edit has changed a test: what it expects, and what it gives to the code. It runs nothing.

This decides only where the test's old version cannot run on the new side.
"""

import ast
import contextlib
import re
from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

from harness.analysis.edits.statements import CodeScope, Statement, scopes_of
from harness.analysis.source.reading import read_units
from harness.guest.watch.syntax import DEFINITIONS, last_name, read_names
from harness.sides.source_tree import SourceTree

_CHECKING_CALL = re.compile(r"assert.*|raises|warns|fail")
_STRICTNESS = re.compile(r"[ra]tol|rel|abs|decimal|significant|places|delta|match|equal_nan|strict|check_.*")
# These only write a value down, so what they are given is as good as a literal.
_CONSTRUCTORS = frozenset(["array", "asarray", "approx", "DataFrame", "Series", "constant", "tensor", "dict"])
_SET_UP = re.compile(r"setUp\w*|setup(_\w+)?")
_WAYS_AROUND_A_CHECK = (ast.If, ast.Try, ast.Continue, ast.Break)
# With these, a test can give the code an input that is none of its arguments.
_SIGNS_OF_HIDDEN_INPUTS = re.compile(r"tmp_?(path|dir)\w*|tempfile|open|monkeypatch|mocker|patch|environ")

# What is left of a statement without its names, which a port is free to change.
Fingerprint = tuple[str, ...]


@dataclass(frozen=True)
class EditOfATest:
    """What an edit has done to a test, or to the helpers, fixtures and constants that it uses."""

    drops_a_check: bool = False
    # A tolerance, an expected value or a comparison is another.
    changes_a_check: bool = False
    changes_inputs: bool = False
    # Whether it writes files or replaces things, which the code may read.
    may_have_hidden_inputs: bool = False


class SuiteCode:
    """The code of one side's tests. `helpers` are the files in which it looks for what a test refers to."""

    def __init__(self, tree: SourceTree, helpers: Collection[Path]) -> None:
        self._tree = tree
        self._helpers = sorted(path for path in helpers if path.suffix == ".py")
        self._scopes_by_file: dict[Path, list[CodeScope]] = {}

    def statements_of(self, file: Path, function: str) -> list[Statement]:
        """Return the statements of a test with the dotted name `function`, and of all that it refers to."""
        scopes = [scope for path in dict.fromkeys([file, *self._helpers]) for scope in self._scopes_in(path)]
        owner, _, own_name = function.rpartition(".")
        names = {own_name}
        reached: dict[Statement, None] = {}
        while True:
            found = [
                statement
                for scope in scopes
                for statement in _statements_named(scope, names, is_beside_the_test=scope.path == file)
                if statement not in reached and not _is_another_class(statement, owner, names)
            ]
            if not found:
                return list(reached)
            reached.update(dict.fromkeys(found))
            names.update(word for statement in found for word in statement.words)
            names = {name for name in names if name == own_name or not name.startswith("test")}

    def _scopes_in(self, path: Path) -> list[CodeScope]:
        if path not in self._scopes_by_file:
            self._scopes_by_file[path] = []
            with contextlib.suppress(OSError, ValueError):
                if self._tree.is_file(path):
                    self._scopes_by_file[path] = scopes_of(read_units(path, self._tree))
        return self._scopes_by_file[path]


def edit_of_a_test(old: Sequence[Statement], new: Sequence[Statement]) -> EditOfATest:
    """Return what an edit has done, given the statements that the test uses on each side."""
    old_expectations = _expectations_among(old)
    new_expectations = _expectations_among(new)
    lost = _fingerprints_of(old_expectations) - _fingerprints_of(new_expectations)
    has_more_ways_around = _count_ways_around(new) > _count_ways_around(old)
    return EditOfATest(
        drops_a_check=len(list(filter(is_a_check, new))) < len(list(filter(is_a_check, old))),
        changes_a_check=bool(lost) or has_more_ways_around,
        changes_inputs=_literals_of(old) != _literals_of(new),
        may_have_hidden_inputs=any(
            _SIGNS_OF_HIDDEN_INPUTS.fullmatch(word) for statement in new for word in statement.words
        ),
    )


def _statements_named(
    scope: CodeScope, names: Collection[str], *, is_beside_the_test: bool
) -> list[Statement]:
    """Return the scope's statements that define one of these names, or all if it is such a function."""

    def is_wanted(name: str) -> bool:
        return name in names or (is_beside_the_test and bool(_SET_UP.fullmatch(name)))

    is_a_class = scope.own_name[:1].isupper()
    if scope.name and not is_a_class:
        return scope.statements if is_wanted(scope.own_name) else []
    return [
        statement
        for statement in scope.statements
        if any(map(is_wanted, statement.assigned))
        or (isinstance(statement.node, DEFINITIONS) and is_wanted(statement.node.name))
        or "autouse" in statement.words
    ]


def _is_another_class(statement: Statement, owner: str, names: Collection[str]) -> bool:
    """Return whether a statement lies in another class of tests, which may have methods of the same names."""
    outermost = statement.scope.name.partition(".")[0]
    is_the_owner = outermost == owner.partition(".")[0]
    return outermost.startswith("Test") and not is_the_owner and outermost not in names


def is_a_check(statement: Statement) -> bool:
    if isinstance(statement.node, ast.Assert):
        return True
    return any(_CHECKING_CALL.fullmatch(name) for name in _called_names(statement))


def _expectations_among(statements: Sequence[Statement]) -> list[Statement]:
    """Return the checks, the lists of parameters, and the literal values that only checks read."""
    checks = list(filter(is_a_check, statements))
    others = [statement for statement in statements if statement not in checks]
    only_checked = _names_read_by(checks) - _names_read_by(others)
    expected_values = [
        statement
        for statement in others
        if only_checked.intersection(statement.assigned)
        and _CONSTRUCTORS.issuperset(_called_names(statement))
    ]
    parameters = [statement for statement in others if "parametrize" in _called_names(statement)]
    return [*checks, *expected_values, *parameters]


def _names_read_by(statements: Iterable[Statement]) -> set[str]:
    return {name for statement in statements for name in read_names(statement.node)}


def _called_names(statement: Statement) -> list[str]:
    return [last_name(node.func) for node in statement.nodes if isinstance(node, ast.Call)]


def _count_ways_around(statements: Sequence[Statement]) -> int:
    nodes = [statement.node for statement in statements]
    early_returns = [node for node in nodes if isinstance(node, ast.Return) and node.value is None]
    return len(early_returns) + len([node for node in nodes if isinstance(node, _WAYS_AROUND_A_CHECK)])


def _fingerprints_of(statements: Iterable[Statement]) -> Counter[Fingerprint]:
    return Counter(map(_fingerprint_of, statements))


def _fingerprint_of(statement: Statement) -> Fingerprint:
    """Return a statement's literals, comparisons and kinds of check, without the words of a library's API."""
    left_out = _words_of_an_api(statement)
    parts = [name for name in _called_names(statement) if _CHECKING_CALL.fullmatch(name) or name == "approx"]
    for node in statement.nodes:
        if isinstance(node, ast.Constant) and node not in left_out:
            parts.append(repr(node.value))
        elif isinstance(node, ast.cmpop | ast.boolop | ast.unaryop):
            parts.append(type(node).__name__)
        elif isinstance(node, ast.keyword) and _is_about_strictness(node):
            parts.append(f"{node.arg}=")
    return tuple(sorted(parts))


def _words_of_an_api(statement: Statement) -> list[ast.AST]:
    """Return the literals that are a key, an option such as `freq="H"`, or the message of an assertion."""
    literals: list[ast.AST] = []
    for node in statement.nodes:
        if isinstance(node, ast.Assert) and node.msg:
            literals += ast.walk(node.msg)
        elif isinstance(node, ast.Subscript) and _is_a_word(node.slice):
            literals.append(node.slice)
        elif isinstance(node, ast.keyword) and _is_a_word(node.value) and not _is_about_strictness(node):
            literals.append(node.value)
    return literals


def _is_about_strictness(keyword: ast.keyword) -> bool:
    return bool(_STRICTNESS.fullmatch(keyword.arg or ""))


def _is_a_word(node: ast.AST) -> bool:
    return isinstance(node, ast.Constant) and isinstance(node.value, str | bool | None)


def _literals_of(statements: Sequence[Statement]) -> list[str]:
    """Return the literals and the arithmetic of the statements, without the values that they expect."""
    expectations = _expectations_among(statements)
    nodes = []
    for statement in statements:
        if statement not in expectations or "parametrize" in _called_names(statement):
            nodes += statement.nodes
        elif is_a_check(statement):
            nodes += _arguments_inside(statement)
    literals = [repr(node.value) for node in nodes if isinstance(node, ast.Constant)]
    return literals + [type(node).__name__ for node in nodes if isinstance(node, ast.operator | ast.USub)]


def _arguments_inside(check: Statement) -> list[ast.AST]:
    """Return the nodes that a check gives to other functions, as `assert mean([1, 2]) == 1.5` does a list."""
    nodes: list[ast.AST] = []
    for call in check.nodes:
        if isinstance(call, ast.Call):
            name = last_name(call.func)
            if not _CHECKING_CALL.fullmatch(name) and name not in _CONSTRUCTORS:
                nodes += [node for argument in (*call.args, *call.keywords) for node in ast.walk(argument)]
    return nodes
