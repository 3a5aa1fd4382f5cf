"""Rewrites the team's statements, so that a program goes on past each one that fails or is left out.

`x = f(y)` becomes, in short:

    try:
        x = hooks.assigned(site, hooks.call(site, "f", f)(hooks.value(y)))
    except BaseException:
        if not hooks.lost(site):
            raise
        x = hooks.assigned(site, hooks.unknown)

Every node keeps its line. AutoGraph reads a function's source from its file, and so runs it as written.
"""

from __future__ import annotations

import ast
import copy
from typing import Any, Collection, Iterator, Sequence

from .expressions import ExpressionHooker, hook, hook_attribute, last_word

_SCOPES = (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef, ast.Lambda)
_COMPREHENSIONS = (ast.ListComp, ast.SetComp, ast.DictComp, ast.GeneratorExp)
_UNTOUCHED = (ast.Global, ast.Nonlocal, ast.Pass, ast.Break, ast.Continue)
_SWALLOWING_CONTEXTS = ("suppress", "raises", "assertRaises", "assertRaisesRegex")


class StatementRewriter:
    """Rewrites one file. A program ends where a statement that sets one of the `switches` is lost."""

    def __init__(self, file: str, switches: Collection[str]) -> None:
        self._file = file
        self._switches = switches
        # The first parameter of the function that is being rewritten, for which `super()` stands.
        self._self_name = ""

    def block(self, statements: Sequence[ast.stmt]) -> list[ast.stmt]:
        rewritten = []
        for statement in statements:
            for node in self._statement(statement):
                rewritten.append(ast.copy_location(node, statement))
        return rewritten

    def _statement(self, node: Any) -> list[ast.stmt]:
        is_a_text = isinstance(node, ast.Expr) and isinstance(_literal(node.value), str)
        if isinstance(node, _UNTOUCHED) or is_a_text or getattr(node, "module", "") == "__future__":
            return [node]
        if isinstance(node, (ast.Import, ast.ImportFrom)):
            return [self._import(node, alias) for alias in node.names]
        site = f"{self._file}:{node.lineno}"
        hooked = ExpressionHooker(site).visit
        if isinstance(node, ast.Raise):
            return [_try([hooked(node)], [_run("raising"), ast.Raise(None, None)])]
        # This is worked out before the node is changed.
        instead = self._instead_of(node, site)
        word = last_word(getattr(node, "value", None))
        rewrite = getattr(self, f"_rewrite_{type(node).__name__.lower()}", self._rewrite_other)
        step = _step(
            site, word, rewrite(node, site, hooked), instead, is_judged=not isinstance(node, ast.Assert)
        )
        if isinstance(node, ast.If):
            step.orelse = [ast.If(hook_attribute("answer"), self.block(node.body), self.block(node.orelse))]
        return [step]

    def _import(self, node: Any, alias: ast.alias) -> ast.stmt:
        """Return the import of one name, so that it fails alone. The probe of imports reports that."""
        single = copy.copy(node)
        single.names = [alias]
        module = alias.name if isinstance(node, ast.Import) else node.module or ""
        body = [_run("importing", module, getattr(node, "level", 0)), single]
        site = f"{self._file}:{node.lineno}"
        # The step has the name too, as the line may have another that is left out.
        return _step(f"{site} {alias.name}", "", body, self._instead_of(single, site), is_judged=False)

    def _rewrite_assign(self, node: ast.Assign, site: str, hooked: Any) -> list[ast.stmt]:
        hooked(node)
        node.value = hook("assigned", site, node.value)
        return [node]

    def _rewrite_annassign(self, node: ast.AnnAssign, site: str, hooked: Any) -> list[ast.stmt]:
        if node.value:
            node.value = hook("assigned", site, hooked(node.value))
        return [node]

    def _rewrite_augassign(self, node: ast.AugAssign, site: str, hooked: Any) -> list[ast.stmt]:
        before = _run("whole", hooked(_as_loaded(node.target)))
        node.value = hook("known", hooked(node.value))
        return [before, node]

    def _rewrite_expr(self, node: ast.Expr, site: str, hooked: Any) -> list[ast.stmt]:
        return [_run("whole", hooked(node.value))]

    def _rewrite_return(self, node: ast.Return, site: str, hooked: Any) -> list[ast.stmt]:
        if node.value:
            node.value = hook("returned", hook("assigned", site, hooked(node.value)))
        return [node]

    def _rewrite_if(self, node: ast.If, site: str, hooked: Any) -> list[ast.stmt]:
        return [_run("decide", hooked(node.test))]

    def _rewrite_for(self, node: ast.For, site: str, hooked: Any) -> list[ast.stmt]:
        node.iter = hook("rounds", hooked(node.iter))
        return self._with_blocks(node)

    def _rewrite_while(self, node: ast.While, site: str, hooked: Any) -> list[ast.stmt]:
        node.test = hook("goes_on", site, hooked(node.test))
        return self._with_blocks(node)

    def _rewrite_with(self, node: ast.With, site: str, hooked: Any) -> list[ast.stmt]:
        swallows = any(last_word(item.context_expr) in _SWALLOWING_CONTEXTS for item in node.items)
        for item in node.items:
            item.context_expr = hooked(item.context_expr)
        self._with_blocks(node)
        if swallows:
            node.body = [_guarded(node.body, [None])]
        return [node]

    def _rewrite_try(self, node: ast.Try, site: str, hooked: Any) -> list[ast.stmt]:
        catching = [handler for handler in node.handlers if not _only_reports(handler)]
        doubts = [doubt for handler in catching for doubt in self._doubts(handler)]
        self._with_blocks(node)
        for handler in node.handlers:
            handler.body = self.block(handler.body)
        if catching:
            node.body = [_guarded(node.body, [handler.type for handler in catching])]
        if doubts:
            # What was left out might have failed, and then a handler would have set these.
            node.body.append(ast.If(hook_attribute("answer"), doubts, []))
        return [node]

    def _rewrite_functiondef(self, node: ast.FunctionDef, site: str, hooked: Any) -> list[ast.stmt]:
        outer_name = self._self_name
        parameters = [*getattr(node.args, "posonlyargs", []), *node.args.args]
        self._self_name = parameters[0].arg if parameters else ""
        node.body = [_run("start", f"{site} def"), *self.block(node.body)]
        self._self_name = outer_name
        node.args.defaults = [hooked(default) for default in node.args.defaults]
        node.args.kw_defaults = [default and hooked(default) for default in node.args.kw_defaults]
        innermost = ast.copy_location(hook("defined", site), node)
        node.decorator_list = [*map(hooked, node.decorator_list), innermost]
        return [node]

    def _rewrite_classdef(self, node: ast.ClassDef, site: str, hooked: Any) -> list[ast.stmt]:
        node.bases = [hook("whole", hooked(base)) for base in node.bases]
        node.decorator_list = [hooked(decorator) for decorator in node.decorator_list]
        return [_run("defining_a_class"), *self._with_blocks(node)]

    def _rewrite_other(self, node: ast.stmt, site: str, hooked: Any) -> list[ast.stmt]:
        if isinstance(node, (ast.Assert, ast.Delete)):
            return [hooked(node)]
        # Such as `match` and `async def`.
        return [_run("known", hook_attribute("absent"))]

    def _with_blocks(self, node: Any) -> list[ast.stmt]:
        for name in ("body", "orelse", "finalbody"):
            if hasattr(node, name):
                setattr(node, name, self.block(getattr(node, name)))
        return [node]

    def _instead_of(self, node: Any, site: str) -> list[ast.stmt]:
        """Return what runs where a statement is lost: all that it might have changed becomes unknown."""
        nodes = list(_in_this_scope(node))
        if any(_literal(inner) in self._switches for inner in nodes if isinstance(inner, ast.expr)):
            return [_run("end")]
        result = hook("assigned", site, hook_attribute("unknown"))
        if isinstance(node, ast.Return):
            return [ast.Return(hook("returned", result))]
        if isinstance(node, ast.Assign) and all(map(_targets_of, node.targets)):
            return [_tolerated(ast.Assign(copy.deepcopy(node.targets), result))]
        instead = self._doubts(node)
        if any(isinstance(inner, ast.Return) for inner in nodes):
            instead.append(ast.Return(hook("returned", hook_attribute("unknown"))))
        elif isinstance(node, ast.If) and _may_leave_a_loop(node):
            instead.append(ast.Continue())
        return instead

    def _doubts(self, node: ast.AST) -> list[ast.stmt]:
        """Return statements that make unknown what the node assigns, and the objects that it calls."""
        doubts: list[ast.stmt] = []
        for inner in _in_this_scope(node):
            for target in _targets_of(inner):
                unknown = ast.Assign([copy.deepcopy(target)], hook_attribute("unknown"))
                if isinstance(node, ast.If) and not node.orelse and isinstance(target, ast.Name):
                    kept = ast.Assign([copy.deepcopy(target)], hook("doubted", _as_loaded(target)))
                    doubts.append(_try([kept], [unknown]))
                else:
                    doubts.append(_tolerated(unknown))
            if isinstance(inner, ast.Expr) and isinstance(getattr(inner.value, "func", None), ast.Attribute):
                method: Any = inner.value.func  # type: ignore[attr-defined]
                receiver = copy.deepcopy(method.value)
                if isinstance(receiver, ast.Call) and last_word(receiver) == "super" and self._self_name:
                    receiver = ast.Name(self._self_name, ast.Load())
                if _has_no_call(receiver):
                    doubts.append(_tolerated(_run("spoil", receiver, method.attr)))
        return doubts


def _run(name: str, *arguments: Any) -> ast.stmt:
    return ast.Expr(hook(name, *arguments))


def _try(body: list[ast.stmt], handler: list[ast.stmt]) -> ast.Try:
    return ast.Try(body, [ast.ExceptHandler(None, None, handler)], [], [])


def _tolerated(statement: ast.stmt) -> ast.stmt:
    return _try([statement], [ast.Pass()])


def _step(site: str, word: str, body: list[ast.stmt], instead: list[ast.stmt], *, is_judged: bool) -> ast.Try:
    has_to_be_raised = ast.UnaryOp(ast.Not(), hook("lost", site, word, is_judged))
    return _try(
        [_run("start", site), *body], [ast.If(has_to_be_raised, [ast.Raise(None, None)], []), *instead]
    )


def _guarded(body: list[ast.stmt], caught: Sequence[ast.expr | None]) -> ast.stmt:
    """Return the block, marked as one whose failures of these types are caught. None stands for all."""
    function: Any = ast.parse("lambda: ()", mode="eval").body
    function.body.elts = [copy.deepcopy(node) or ast.Name("Exception", ast.Load()) for node in caught]
    return ast.With([ast.withitem(hook("guard", function), None)], body)


def _only_reports(handler: ast.ExceptHandler) -> bool:
    """Return whether a handler always raises its exception again, or ends the program with a failure."""
    if any(isinstance(node, (ast.Return, ast.Continue, ast.Break)) for node in _in_this_scope(handler)):
        return False
    last = handler.body[-1]
    if isinstance(last, ast.Raise):
        return last.exc is None
    call = getattr(last, "value", None)
    return isinstance(call, ast.Call) and last_word(call) == "exit" and any(map(_literal, call.args))


def _literal(node: ast.AST) -> Any:
    """Return the text or the number that a node is, or None."""
    if type(node).__name__ in ("Constant", "Str", "Num"):
        return ast.literal_eval(node)
    return None


def _in_this_scope(node: ast.AST) -> Iterator[ast.AST]:
    yield node
    if not isinstance(node, (*_SCOPES, *_COMPREHENSIONS)):
        for child in ast.iter_child_nodes(node):
            yield from _in_this_scope(child)


def _may_leave_a_loop(node: ast.AST) -> bool:
    """Return whether a node has a `break` or a `continue` of a loop around it."""
    if isinstance(node, (ast.For, ast.While, *_SCOPES)):
        return False
    return isinstance(node, (ast.Break, ast.Continue)) or any(
        map(_may_leave_a_loop, ast.iter_child_nodes(node))
    )


def _targets_of(node: Any) -> list[ast.expr]:
    """Return what a node itself assigns."""
    if isinstance(node, (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef)):
        return [ast.Name(node.name, ast.Store())]
    if isinstance(node, ast.alias) and node.name != "*":
        return [ast.Name(node.asname or node.name.partition(".")[0], ast.Store())]
    is_stored = isinstance(getattr(node, "ctx", None), ast.Store)
    if is_stored and isinstance(node, (ast.Name, ast.Attribute, ast.Subscript)) and _has_no_call(node):
        return [node]
    return []


def _has_no_call(node: ast.AST) -> bool:
    return not any(isinstance(inner, ast.Call) for inner in ast.walk(node))


def _as_loaded(target: Any) -> ast.expr:
    loaded: Any = copy.deepcopy(target)
    loaded.ctx = ast.Load()
    return loaded  # type: ignore[no-any-return]
