"""Puts the hooks into the expressions of one statement."""

from __future__ import annotations

import ast
from typing import Any

from .unknown import HOOKS

# These look at the frame that calls them.
_CALLED_IN_PLACE = ("super", "locals", "globals", "vars")
_OPERATORS = {
    "Add": "add",
    "Sub": "sub",
    "Mult": "mul",
    "MatMult": "matmul",
    "Div": "truediv",
    "FloorDiv": "floordiv",
    "Mod": "mod",
    "Pow": "pow",
    "LShift": "lshift",
    "RShift": "rshift",
    "BitOr": "or_",
    "BitXor": "xor",
    "BitAnd": "and_",
}


def hook_attribute(name: str) -> ast.expr:
    return ast.Attribute(ast.Name(HOOKS, ast.Load()), name, ast.Load())


def hook(name: str, *arguments: Any) -> ast.expr:
    """Return a call of a hook. An argument that is no node is a constant."""
    nodes = [argument if isinstance(argument, ast.expr) else ast.Constant(argument) for argument in arguments]
    call = ast.Call(hook_attribute(name), nodes, [])
    placed = [node for node in nodes if hasattr(node, "lineno")]
    return ast.copy_location(call, placed[0]) if placed else call


def last_word(node: Any) -> str:
    """Return the last name in what an expression calls or reads, such as `Dense` for `layers.Dense(2)(x)`."""
    while isinstance(node, (ast.Call, ast.Subscript)):
        node = node.func if isinstance(node, ast.Call) else node.value
    return str(getattr(node, "attr", None) or getattr(node, "id", ""))


class ExpressionHooker(ast.NodeTransformer):
    """Rewrites expressions of the statement at `site`."""

    def __init__(self, site: str) -> None:
        self._site = site

    def visit_Name(self, node: ast.Name) -> ast.expr:
        return hook("value", node) if isinstance(node.ctx, ast.Load) else node

    def visit_Attribute(self, node: ast.Attribute) -> ast.expr:
        self.generic_visit(node)
        return hook("value", node) if isinstance(node.ctx, ast.Load) else node

    def visit_Subscript(self, node: ast.Subscript) -> ast.expr:
        node.value = self.visit(node.value)
        node.slice = self._index(node.slice)
        return hook("value", node) if isinstance(node.ctx, ast.Load) else node

    def visit_Call(self, node: ast.Call) -> ast.expr:
        if isinstance(node.func, ast.Name) and node.func.id in _CALLED_IN_PLACE and not node.keywords:
            return node
        word = last_word(node.func)
        if isinstance(node.func, ast.Attribute):
            node.func.value = self.visit(node.func.value)
        elif not isinstance(node.func, ast.Name):
            node.func = self.visit(node.func)
        node.func = hook("call", self._site, word, node.func)
        node.args = [self.visit(argument) for argument in node.args]
        for keyword in node.keywords:
            keyword.value = self.visit(keyword.value)
            if keyword.arg is None:
                keyword.value = hook("whole", keyword.value)
        return node

    def visit_BinOp(self, node: ast.BinOp) -> ast.expr:
        name = _OPERATORS[type(node.op).__name__]
        return ast.copy_location(hook("operate", name, self.visit(node.left), self.visit(node.right)), node)

    def visit_UnaryOp(self, node: ast.UnaryOp) -> ast.expr:
        node.operand = hook("whole", self.visit(node.operand))
        return node

    def visit_Compare(self, node: ast.Compare) -> ast.expr:
        node.left = self._known(node.left)
        node.comparators = [self._known(operand) for operand in node.comparators]
        return node

    def visit_Dict(self, node: ast.Dict) -> ast.expr:
        self.generic_visit(node)
        node.values = [value if key else hook("whole", value) for key, value in zip(node.keys, node.values)]
        return node

    def visit_JoinedStr(self, node: ast.JoinedStr) -> ast.expr:
        for part in node.values:
            if isinstance(part, ast.FormattedValue):
                part.value = self.visit(part.value)
        return hook("text", node)

    def visit_Lambda(self, node: ast.Lambda) -> ast.expr:
        # Keras saves a lambda's own code with a model, so that stays as the team wrote it.
        return hook("own", node)

    def _known(self, node: ast.expr) -> ast.expr:
        return hook("known", self.visit(node))

    def _index(self, node: Any) -> Any:
        """Return the index of a subscript, in any of the forms that Pythons give it."""
        if isinstance(node, ast.Slice):
            for name, bound in ast.iter_fields(node):
                setattr(node, name, bound and self._known(bound))
        elif type(node).__name__ == "Index":
            node.value = self._index(node.value)
        elif type(node).__name__ == "ExtSlice":
            node.dims = [self._index(part) for part in node.dims]
        elif isinstance(node, ast.Tuple):
            node.elts = [self._index(part) for part in node.elts]
        elif not isinstance(node, ast.Starred):
            return self._known(node)
        return node
