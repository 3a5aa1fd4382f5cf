"""Rewrites a statement's call so that `library_calls.py` records what it hands to a library."""

from __future__ import annotations

import ast
import copy
import re
from typing import Any, NamedTuple

from .events import NO_PARENT
from .recorder_calls import label_for, library_recorder_call
from .syntax import dotted_name, is_print, last_name, own_nodes

# Their arguments leave the program by a way that is not watched, whatever they return.
_KEEPS_ITS_ARGUMENTS = re.compile(
    r"fit(_\w+)?|partial_fit|dump|save(z\w*|mat)?|imsave|imwrite|plot|scatter|barh?|hist|imshow"
)
_UNRECORDED_NODES = ("Constant", "Str", "Num", "NameConstant", "Lambda")
NAMELESS_ARGUMENT = "an argument"


class OutermostCall(NamedTuple):
    """The call that a statement makes last."""

    node: ast.Call
    # Whether it is made for its effect, and not for its result.
    is_for_effect: bool


def outermost_call(statement: ast.stmt) -> OutermostCall | None:
    """Return the call that is the statement's whole value, unless that is a print."""
    call = getattr(statement, "value", None)
    is_for_effect = isinstance(statement, ast.Expr)
    if isinstance(call, ast.Call) and dotted_name(call.func) == "display" and len(call.args) == 1:
        # A notebook shows the value of a cell's last line.
        call = call.args[0]
        is_for_effect = False
    if not isinstance(call, ast.Call) or is_print(call):
        return None
    if _KEEPS_ITS_ARGUMENTS.fullmatch(last_name(call.func)):
        is_for_effect = True
    return OutermostCall(call, is_for_effect)


class CallRewriter:
    """Builds the recorded form of the call at one site, and collects its `labels` and `parents`."""

    def __init__(self, site_number: int) -> None:
        self._site_number = site_number
        self.labels: list[str] = []
        self.parents: list[int] = []

    def recorded_form(self, original: OutermostCall) -> ast.expr:
        """Return a copy of the call in which the function and each value pass through the recorder."""
        call = copy.deepcopy(original.node)
        self._wrap_parts(call, NO_PARENT)
        call.func = ast.copy_location(self._recorder_call("note_function", call.func), call.func)
        if original.is_for_effect:
            call.keywords.append(ast.keyword(None, self._recorder_call("record_before_call")))
            return call
        return ast.copy_location(self._recorder_call("record_after_call", call), call)

    def _wrap_parts(self, node: Any, parent: int) -> None:
        if isinstance(node, ast.Attribute):
            node.value = self._wrap(node.value, parent)
        elif isinstance(node, ast.Call):
            self._wrap_parts(node.func, parent)
            self._wrap_arguments(node, parent)

    def _wrap_arguments(self, call: ast.Call, parent: int) -> None:
        for keyword in call.keywords:
            keyword.value = self._wrap(keyword.value, parent)
        for argument in call.args:
            if isinstance(argument, ast.Starred):
                argument.value = self._wrap(argument.value, parent)
        for index, argument in enumerate(call.args):
            if not isinstance(argument, ast.Starred):
                call.args[index] = self._wrap(argument, parent)

    def _wrap(self, node: ast.expr, parent: int) -> ast.expr:
        if type(node).__name__ in _UNRECORDED_NODES:
            return node
        position = len(self.labels)
        label = label_for(node, NAMELESS_ARGUMENT)
        if label in self.labels:
            label = f"{label} ({position + 1})"
        self.labels.append(label)
        self.parents.append(parent)
        self._wrap_parts(node, position)
        return ast.copy_location(self._recorder_call("note_argument", ast.Constant(position), node), node)

    def _recorder_call(self, method: str, *arguments: ast.expr) -> ast.expr:
        return library_recorder_call(method, [ast.Constant(self._site_number), *arguments])


def replace_node(statement: ast.stmt, old: ast.expr, new: ast.expr) -> None:
    """Put `new` in the place of `old`, which is a node's value or a call's argument in the statement."""
    for parent in list(own_nodes(statement)):
        if getattr(parent, "value", None) is old:
            parent.value = new  # type: ignore[attr-defined]
        elif isinstance(parent, ast.Call) and old in parent.args:
            parent.args[parent.args.index(old)] = new
