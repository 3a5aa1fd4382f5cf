"""Works out the class of a function's result from its own statements."""

from __future__ import annotations

import ast
from types import FunctionType
from typing import Any, Callable, Iterator

from .forwarding import resolve_global
from .functions import syntax_of
from .objects import LiveInstance, Referents, class_member, instance_of

_OWN_SCOPES = (ast.FunctionDef, ast.AsyncFunctionDef, ast.Lambda, ast.ClassDef)


class ResultInference:
    """Follows what one function returns, through its variables, to the calls that make it.

    `result_of` tells what another function gives, for its receiver if it is a method.
    """

    def __init__(
        self, function: Any, receiver: LiveInstance | None, result_of: Callable[[Any, Any], Referents]
    ) -> None:
        self._function = function
        self._receiver = receiver
        self._result_of = result_of
        definition = syntax_of(function)
        self._nodes = list(_nodes_in_scope(definition)) if definition else []
        self._variables: dict[str, Referents] = {}

    def result(self) -> Referents:
        """Return all that the function may give, apart from None."""
        values = [node.value for node in self._nodes if isinstance(node, ast.Return) and node.value]
        return [referent for value in values for referent in self._value_of(value)]

    def _value_of(self, node: ast.expr) -> Referents:
        if isinstance(node, ast.Name):
            return self._variable(node.id)
        if isinstance(node, ast.IfExp):
            return self._value_of(node.body) + self._value_of(node.orelse)
        if isinstance(node, ast.Call):
            return self._result_of_call(node.func)
        if isinstance(node, ast.Tuple) and not any(isinstance(part, ast.Starred) for part in node.elts):
            parts = [self._value_of(part) or [None] for part in node.elts]
            return [LiveInstance(tuple, "builtins.tuple", parts=parts)]
        is_none = getattr(node, "value", node) is None and not isinstance(node, ast.Yield)
        return [] if is_none else [None]

    def _variable(self, name: str) -> Referents:
        if name == "self":
            return [self._receiver]
        if name not in self._variables:
            # This is what an assignment finds that uses the variable itself.
            self._variables[name] = []
            self._variables[name] = self._assigned_to(name)
        return self._variables[name]

    def _assigned_to(self, name: str) -> Referents:
        assigned = {
            id(target): node.value
            for node in self._nodes
            if isinstance(node, ast.Assign)
            for target in node.targets
        }
        is_a_parameter = any(isinstance(node, ast.arg) and node.arg == name for node in self._nodes)
        referents: Referents = [None] if is_a_parameter else []
        for node in self._nodes:
            if isinstance(node, ast.Name) and node.id == name and isinstance(node.ctx, ast.Store):
                referents += self._value_of(assigned[id(node)]) if id(node) in assigned else [None]
        return referents or [None]

    def _result_of_call(self, named: ast.expr) -> Referents:
        callee = resolve_global(named, self._function)
        if isinstance(callee, type):
            return [instance_of(callee)]
        if callee is not None:
            return self._result_of(callee, None)
        if not isinstance(named, ast.Attribute):
            return [None]
        results: Referents = []
        for receiver in self._value_of(named.value):
            method = class_member(receiver.cls, named.attr) if isinstance(receiver, LiveInstance) else None
            results += self._result_of(method, receiver) if isinstance(method, FunctionType) else [None]
        return results


def _nodes_in_scope(definition: ast.AST) -> Iterator[ast.AST]:
    waiting = list(ast.iter_child_nodes(definition))
    while waiting:
        node = waiting.pop()
        yield node
        if not isinstance(node, _OWN_SCOPES):
            waiting += ast.iter_child_nodes(node)
