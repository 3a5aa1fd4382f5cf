"""Rewrites a test in the team's code for a side to evaluate, with each name replaced by its known value."""

import ast
import builtins
from collections.abc import Callable, Sequence
from typing import Any

from harness.analysis.names.codebase import Codebase
from harness.analysis.names.conditions import CheckKind
from harness.analysis.names.definitions import (
    Bound,
    Class,
    Definition,
    Function,
    Module,
    OwnInstance,
    Scope,
    parameters_of,
)
from harness.analysis.names.spelling import (
    HARMLESS_BUILT_INS,
    INSPECTING,
    LONGEST_EXPRESSION,
    UnspellableError,
    is_harmless,
    is_harmless_method,
    spelled,
    spelled_import,
)
from harness.analysis.names.value_operations import is_version
from harness.analysis.names.values import LibraryValue, Measured, Starred, Value
from harness.analysis.source.parsing import code_of, last_name

# The most nodes that one expression may have. This also ends the writing of a helper that calls itself.
MOST_NODES = 150
_FINDS_A_MODULE = ("find_spec", "find_loader", "import_module", "__import__")
_COMPREHENSIONS = (ast.ListComp, ast.SetComp, ast.GeneratorExp, ast.DictComp)


class CheckWriter:
    """Writes one expression or statement, with the names as they stand in `scope`. See spelling.py."""

    def __init__(self, codebase: Codebase, module: Module, owner: Definition, scope: Scope) -> None:
        self._codebase = codebase
        self._module = module
        self._owner = owner
        self._scope = scope
        # The variables of the comprehensions and lambdas that are being written.
        self._own_variables: frozenset[str] = frozenset()
        self._nodes_left = MOST_NODES

    def expression(self, node: ast.expr) -> str | None:
        """Return the expression for a side to evaluate, or None if there can be none."""
        return _if_possible(lambda: self._text(node))

    def attempt(self, statement: ast.stmt) -> str | None:
        """Return an expression that fails where this import or look-up does, or None if there can be none."""
        return _if_possible(lambda: self._attempt_text(statement))

    def _attempt_text(self, statement: ast.stmt) -> str:
        match statement:
            case ast.Import(aliases):
                imports = [(alias.name, "") for alias in aliases]
            case ast.ImportFrom(str(module), aliases, 0):
                imports = [(module, alias.name.strip("*")) for alias in aliases]
            case ast.Expr(value) | ast.Return(ast.expr() as value) | ast.AnnAssign(value=ast.expr() as value):
                return self._text(value, is_inspected=True)
            case ast.Assign([ast.Name() | ast.Attribute(ast.Name("self"))], value):
                return self._text(value, is_inspected=True)
            case _:
                raise UnspellableError
        for module, _ in imports:
            self._refuse_own_module(module)
        return f"({', '.join(spelled_import(module, name) for module, name in imports)})"

    def _text(self, node: ast.expr, *, is_inspected: bool = False) -> str:
        text = code_of(self._rewritten(node, is_inspected=is_inspected))
        if not text or len(text) > LONGEST_EXPRESSION:
            raise UnspellableError
        return text

    def _rewritten(self, node: Any, *, is_inspected: bool = False) -> Any:
        """Return a copy of a node, or of a field of one, in which each name is the text of its value."""
        if isinstance(node, list):
            return [self._rewritten(child) for child in node]
        if not isinstance(node, ast.AST) or isinstance(node, ast.expr_context | ast.operator | ast.cmpop):
            return node
        self._nodes_left -= 1
        if self._nodes_left < 0 or isinstance(node, ast.Await | ast.Yield | ast.YieldFrom):
            raise UnspellableError
        if isinstance(node, ast.NamedExpr):
            return self._rewritten(node.value)
        if isinstance(node, ast.Call):
            return self._rewritten_call(node)
        if isinstance(node, ast.Name) and (
            node.id in self._own_variables or self._is_harmless_built_in(node)
        ):
            return node
        if isinstance(node, ast.Name | ast.Attribute) and (value := self._value_of_name(node)) is not None:
            return ast.Name(spelled(value, is_inspected=is_inspected), ast.Load())
        if isinstance(node, ast.Name):
            raise UnspellableError
        outer_variables = self._own_variables
        self._own_variables |= _variables_of(node)
        copy = type(node)(**{name: self._rewritten(value) for name, value in ast.iter_fields(node)})
        self._own_variables = outer_variables
        return copy

    def _value_of_name(self, node: ast.expr) -> Value:
        """Return what a dotted name holds. An attribute of a version is computed, and so is not known."""
        if isinstance(node, ast.Name):
            if node.id in self._own_variables:
                return None
            is_bound, value = self._scope.find(node.id)
            if not is_bound and self._module.star_imports and not hasattr(builtins, node.id):
                return Starred(self._module.star_imports, node.id)
            return value
        if not isinstance(node, ast.Attribute):
            return None
        base = self._value_of_name(node.value)
        if isinstance(base, Module | Class | OwnInstance):
            is_own, value = self._codebase.own_attribute(base, node.attr, self._owner)
            return value if is_own else None
        if isinstance(base, LibraryValue) and not is_version(base):
            return self._codebase.library_attribute(base, node.attr)
        return None

    def _is_harmless_built_in(self, node: ast.expr) -> bool:
        if not isinstance(node, ast.Name) or node.id not in HARMLESS_BUILT_INS:
            return False
        is_shadowed, _ = self._scope.find(node.id)
        return not is_shadowed

    def _rewritten_call(self, node: ast.Call) -> ast.expr:
        callee = self._value_of_name(node.func)
        if isinstance(callee, Function | Bound):
            return ast.Name(f"({self._inlined(callee, node)})", ast.Load())
        name = "" if isinstance(node.func, ast.Call) else last_name(node)
        # A function that is passed as a `key`, or to map or filter, is called too.
        called = [node.func, *(keyword.value for keyword in node.keywords if keyword.arg == "key")]
        if name in ("map", "filter"):
            called += node.args[:1]
        if not all(map(self._may_be_called, called)):
            raise UnspellableError
        inspects = name in INSPECTING or (isinstance(callee, LibraryValue) and callee.package == "inspect")
        arguments = [self._rewritten(argument, is_inspected=inspects) for argument in node.args[:1]]
        arguments += self._rewritten(node.args[1:])
        if name in _FINDS_A_MODULE and arguments:
            self._refuse_own_module(code_of(arguments[0]).strip("()'\""))
        function = self._rewritten(node.func, is_inspected=True)
        return ast.Call(function, arguments, self._rewritten(node.keywords))

    def _may_be_called(self, node: ast.expr) -> bool:
        callee = self._value_of_name(node)
        if isinstance(callee, LibraryValue):
            return is_harmless(callee)
        if isinstance(node, ast.Attribute):
            # The name of a module such as packaging.version is taken for that of a version.
            base = self._value_of_name(node.value)
            if isinstance(base, LibraryValue):
                attribute = self._codebase.library_attribute(base, node.attr)
                if is_harmless(attribute):
                    return True
            return is_harmless_method(node.attr)
        return isinstance(node, ast.Lambda | ast.Constant) or self._is_harmless_built_in(node)

    def _refuse_own_module(self, dotted: str) -> None:
        """Raise for a module of the team's, which a side cannot find, as it is asked without that folder."""
        if not dotted or dotted.startswith(".") or self._codebase.own_module_path(self._module, 0, dotted):
            raise UnspellableError

    def _inlined(self, callee: Function | Bound, call: ast.Call) -> str:
        """Return what a helper of the team's returns, if it only imports, assigns to names and returns."""
        function = callee.function if isinstance(callee, Bound) else callee
        if not function.is_plain or self._own_variables:
            raise UnspellableError
        if not function.takes_arguments:
            self._codebase.read(function)
            return spelled(function.result)
        scope = Scope(function.scope)
        scope.names = dict.fromkeys(parameter.arg for parameter in parameters_of(function.node.args))
        scope.names |= function.defaults | self._bound_arguments(callee, function, call)
        inner = CheckWriter(self._codebase, function.module, self._owner, scope)
        inner._nodes_left = self._nodes_left
        text = inner._result_of(function.node.body)
        self._nodes_left = inner._nodes_left
        return text

    def _result_of(self, body: Sequence[ast.stmt]) -> str:
        scope = self._scope
        for statement in body:
            match statement:
                case ast.Return(ast.expr() as value):
                    return self._text(value)
                case ast.Assign([ast.Name(name)], value):
                    scope.names[name] = self._value_or_expression(value)
                case ast.Assign([ast.Tuple(targets)], value):
                    whole = self._text(value)
                    for position, target in enumerate(targets):
                        scope.names[_name_of(target)] = part_of(whole, position)
                case ast.Import() | ast.ImportFrom():
                    scope.names |= self._names_imported_by(statement)
                case ast.Expr(ast.Constant()):
                    continue
                case _:
                    break
        raise UnspellableError

    def _bound_arguments(
        self, callee: Function | Bound, function: Function, call: ast.Call
    ) -> dict[str, Value]:
        """Return the value that a call gives to each parameter."""
        names = function.positional_names()
        given: dict[str, Value] = {}
        if isinstance(callee, Bound) and isinstance(function.parent, Class) and names:
            given[names.pop(0)] = function.parent.instance
        if len(call.args) > len(names) or any(isinstance(argument, ast.Starred) for argument in call.args):
            raise UnspellableError
        given |= {
            name: self._value_or_expression(argument)
            for name, argument in zip(names, call.args, strict=False)
        }
        for keyword in call.keywords:
            if not keyword.arg:
                raise UnspellableError
            given[keyword.arg] = self._value_or_expression(keyword.value)
        return given

    def _value_or_expression(self, node: ast.expr) -> Value:
        return self._value_of_name(node) or Measured(self._text(node), CheckKind.VERSION)

    def _names_imported_by(self, statement: ast.Import | ast.ImportFrom) -> dict[str, Value]:
        # This refuses the team's own modules.
        self._attempt_text(statement)
        names: dict[str, Value] = {}
        for alias in statement.names:
            if isinstance(statement, ast.ImportFrom):
                names[alias.asname or alias.name] = self._codebase.library(statement.module or "", alias.name)
            else:
                module = alias.name if alias.asname else alias.name.partition(".")[0]
                names[alias.asname or module] = self._codebase.library(module)
        return names


def part_of(whole: str, position: int) -> Measured:
    """Return what unpacking an expression gives at this position."""
    return Measured(f"list({whole})[{position}]", CheckKind.VERSION)


def _name_of(target: ast.expr) -> str:
    if not isinstance(target, ast.Name):
        raise UnspellableError
    return target.id


def _variables_of(node: ast.AST) -> set[str]:
    """Return the names that a lambda or a comprehension binds."""
    if isinstance(node, ast.Lambda):
        return {parameter.arg for parameter in parameters_of(node.args)}
    if not isinstance(node, _COMPREHENSIONS):
        return set()
    targets = (part for loop in node.generators for part in ast.walk(loop.target))
    return {target.id for target in targets if isinstance(target, ast.Name)}


def _if_possible(write: Callable[[], str]) -> str | None:
    try:
        return write()
    except (ValueError, RecursionError):
        return None
