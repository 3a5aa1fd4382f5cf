"""Writing a test of the team's again, with each name replaced by what it is known to be."""

import ast
import builtins
from collections.abc import Callable
from typing import Any

from harness.analysis.names.code import Code
from harness.analysis.names.conditions import Kind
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
    LONGEST,
    Unspellable,
    is_harmless,
    is_harmless_method,
    spelled,
    spelled_import,
)
from harness.analysis.names.values import Library, Measured, Starred, Value, is_version
from harness.analysis.source.parsing import code_of

# It also ends the writing of a helper that calls itself.
MOST_NODES = 150
_FINDS_A_MODULE = ("find_spec", "find_loader", "import_module", "__import__")
_COMPREHENSIONS = (ast.ListComp, ast.SetComp, ast.GeneratorExp, ast.DictComp)


class CheckWriter:
    """Writes one expression or statement, with the names as they stand in `scope`. See spelling.py."""

    def __init__(self, code: Code, module: Module, owner: Definition, scope: Scope) -> None:
        self._code = code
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
        return _if_possible(lambda: self._attempt(statement))

    def _attempt(self, statement: ast.stmt) -> str:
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
                raise Unspellable
        for module, _ in imports:
            self._refuse_own_module(module)
        return f"({', '.join(spelled_import(module, name) for module, name in imports)})"

    def _text(self, node: ast.expr, is_inspected: bool = False) -> str:
        text = code_of(self._written(node, is_inspected))
        if not text or len(text) > LONGEST:
            raise Unspellable
        return text

    def _written(self, node: Any, is_inspected: bool = False) -> Any:
        """Return a copy of a node, or of a field of one, in which each name is the text of its value."""
        if isinstance(node, list):
            return [self._written(item) for item in node]
        if not isinstance(node, ast.AST) or isinstance(node, ast.expr_context | ast.operator | ast.cmpop):
            return node
        self._nodes_left -= 1
        if self._nodes_left < 0 or isinstance(node, ast.Await | ast.Yield | ast.YieldFrom):
            raise Unspellable
        if isinstance(node, ast.NamedExpr):
            return self._written(node.value)
        if isinstance(node, ast.Call):
            return self._call(node)
        if isinstance(node, ast.Name) and (
            node.id in self._own_variables or self._is_harmless_built_in(node)
        ):
            return node
        if isinstance(node, ast.Name | ast.Attribute) and (value := self._held(node)) is not None:
            return ast.Name(spelled(value, is_inspected), ast.Load())
        if isinstance(node, ast.Name):
            raise Unspellable
        outer_variables = self._own_variables
        self._own_variables |= _variables_of(node)
        copy = type(node)(**{name: self._written(value) for name, value in ast.iter_fields(node)})
        self._own_variables = outer_variables
        return copy

    def _held(self, node: ast.expr) -> Value:
        """Return what a dotted name holds. An attribute of a version is computed, and so is not known."""
        if isinstance(node, ast.Name):
            if node.id in self._own_variables:
                return None
            is_bound, value = self._scope.find(node.id)
            if not is_bound and self._module.stars and not hasattr(builtins, node.id):
                return Starred(self._module.stars, node.id)
            return value
        if not isinstance(node, ast.Attribute):
            return None
        base = self._held(node.value)
        if isinstance(base, Module | Class | OwnInstance):
            is_own, value = self._code.own_attribute(base, node.attr, self._owner)
            return value if is_own else None
        if isinstance(base, Library) and not is_version(base):
            return self._code.library_attribute(base, node.attr)
        return None

    def _is_harmless_built_in(self, node: ast.expr) -> bool:
        return (
            isinstance(node, ast.Name) and node.id in HARMLESS_BUILT_INS and not self._scope.find(node.id)[0]
        )

    def _call(self, node: ast.Call) -> ast.expr:
        callee = self._held(node.func)
        if isinstance(callee, Function | Bound):
            return ast.Name(f"({self._inlined(callee, node)})", ast.Load())
        name = node.func.attr if isinstance(node.func, ast.Attribute) else getattr(node.func, "id", "")
        # The last ones are called in turn.
        called = [node.func, *(keyword.value for keyword in node.keywords if keyword.arg == "key")]
        if name in ("map", "filter"):
            called += node.args[:1]
        if not all(map(self._may_be_called, called)):
            raise Unspellable
        inspects = name in INSPECTING or (isinstance(callee, Library) and callee.package == "inspect")
        arguments = [self._written(argument, inspects and not at) for at, argument in enumerate(node.args)]
        if name in _FINDS_A_MODULE and arguments:
            self._refuse_own_module(code_of(arguments[0]).strip("()'\""))
        return ast.Call(self._written(node.func, is_inspected=True), arguments, self._written(node.keywords))

    def _may_be_called(self, node: ast.expr) -> bool:
        callee = self._held(node)
        if isinstance(callee, Library):
            return is_harmless(callee)
        if isinstance(node, ast.Attribute):
            # The name of a module such as packaging.version is taken for that of a version.
            base = self._held(node.value)
            is_a_function = isinstance(base, Library) and is_harmless(
                self._code.library_attribute(base, node.attr)
            )
            return is_a_function or is_harmless_method(node.attr)
        return isinstance(node, ast.Lambda | ast.Constant) or self._is_harmless_built_in(node)

    def _refuse_own_module(self, dotted: str) -> None:
        """A side is asked without the team's folder, so it would not find that module."""
        if not dotted or dotted.startswith(".") or self._code.own_location(self._module, 0, dotted):
            raise Unspellable

    def _inlined(self, callee: Function | Bound, call: ast.Call) -> str:
        """Return what a helper of the team's returns, if it only imports, assigns to names and returns."""
        function = callee.function if isinstance(callee, Bound) else callee
        if not function.plain or self._own_variables:
            raise Unspellable
        if not function.takes_arguments:
            self._code.read(function)
            return spelled(function.result)
        scope = Scope(function.scope)
        scope.names = dict.fromkeys(parameter.arg for parameter in parameters_of(function.node.args))
        scope.names |= function.defaults | self._arguments(callee, function, call)
        inner = CheckWriter(self._code, function.module, self._owner, scope)
        inner._nodes_left = self._nodes_left
        for statement in function.node.body:
            match statement:
                case ast.Return(ast.expr() as value):
                    text = inner._text(value)
                    self._nodes_left = inner._nodes_left
                    return text
                case ast.Assign([ast.Name(name)], value):
                    scope.names[name] = inner._value_of(value)
                case ast.Assign([ast.Tuple(targets)], value):
                    whole = inner._text(value)
                    scope.names |= {_name_of(target): part_of(whole, at) for at, target in enumerate(targets)}
                case ast.Import() | ast.ImportFrom():
                    scope.names |= inner._imported_by(statement)
                case ast.Expr(ast.Constant()):
                    continue
                case _:
                    break
        raise Unspellable

    def _arguments(self, callee: Function | Bound, function: Function, call: ast.Call) -> dict[str, Value]:
        names = [parameter.arg for parameter in (*function.node.args.posonlyargs, *function.node.args.args)]
        given: dict[str, Value] = {}
        if isinstance(callee, Bound) and isinstance(function.parent, Class) and names:
            given[names.pop(0)] = function.parent.instance
        if len(call.args) > len(names) or any(isinstance(argument, ast.Starred) for argument in call.args):
            raise Unspellable
        given |= {name: self._value_of(argument) for name, argument in zip(names, call.args, strict=False)}
        for keyword in call.keywords:
            if not keyword.arg:
                raise Unspellable
            given[keyword.arg] = self._value_of(keyword.value)
        return given

    def _value_of(self, node: ast.expr) -> Value:
        return self._held(node) or Measured(self._text(node), Kind.VERSION)

    def _imported_by(self, statement: ast.Import | ast.ImportFrom) -> dict[str, Value]:
        # This refuses the team's own modules.
        self._attempt(statement)
        names: dict[str, Value] = {}
        for alias in statement.names:
            if isinstance(statement, ast.ImportFrom):
                names[alias.asname or alias.name] = self._code.library(statement.module or "", alias.name)
            else:
                module = alias.name if alias.asname else alias.name.partition(".")[0]
                names[alias.asname or module] = self._code.library(module)
        return names


def part_of(whole: str, position: int) -> Measured:
    """Return what unpacking an expression gives at this position."""
    return Measured(f"list({whole})[{position}]", Kind.VERSION)


def _name_of(target: ast.expr) -> str:
    if not isinstance(target, ast.Name):
        raise Unspellable
    return target.id


def _variables_of(node: ast.AST) -> set[str]:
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
