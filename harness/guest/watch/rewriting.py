"""Adds calls of the recorder to a syntax tree. No name, line number or order of evaluation changes.

`x = f()` is followed by `if _repro_live[7]: _repro_watch.assigned(7, x)`, and the recorder switches a site
off once it has enough. tf.function and TorchScript compile a function's source text, and so see none of this.
"""

from __future__ import annotations

import ast
import copy
import re
from dataclasses import dataclass, field
from typing import Any, Callable, Collection, Iterator, Sequence

from .calls import RecordedCall, call_of, replace_node
from .events import ASSIGNED, HANDED_OVER, LEFT, LINK, LIVE, NAMELESS, PRINTED, REACHED, WATCH, Site, place
from .syntax import (
    FUNCTIONS,
    blocks_of,
    changed_names,
    dotted,
    is_print,
    last_name,
    own_nodes,
    read_names,
    text_of,
    unpacked,
)

# These compile a function's bytecode, and refuse a call that they do not know.
_COMPILERS = re.compile(
    r"(.*\.)?(n?jit|guvectorize|cfunc|stencil|register_jitable)|(numba|nb)\..*|torch\.compile"
)
AN_ARGUMENT = "an argument"


@dataclass
class Rewriter:
    """`register` gives a site its number. The statements in the `wanted` ranges of lines say that they ran.

    `lines` maps the tree's line numbers to a cell's own. `ends` has the sites for each function's results.
    """

    file: str
    cell: int | None
    register: Callable[[Site], int]
    wanted: Collection[int]
    inside_functions: bool
    is_program: bool
    lines: Sequence[int] = ()
    ends: dict[ast.AST, list[int]] = field(default_factory=dict)
    # The functions that were left alone, each with its place.
    unwatched: list[str] = field(default_factory=list)

    def rewrite(self, tree: ast.Module, scope: object) -> ast.Module:
        calls = [node for node in ast.walk(tree) if isinstance(node, ast.Call)]
        self._compiled = {dotted(one) for call in calls if _compiles(call) for one in call.args}
        tree.body = self._block(tree.body, [scope], outermost=self.is_program, unordered=False)
        return ast.fix_missing_locations(tree)

    def site(self, role: str, node: Any, **more: Any) -> Site:
        last = max(getattr(one, "lineno", 0) for one in own_nodes(node))
        return Site(
            role, self.file, self.cell, self._line(node.lineno), node.col_offset, self._line(last), **more
        )

    def _line(self, line: int) -> int:
        return self.lines[min(line, len(self.lines)) - 1] if self.lines else line

    def _block(
        self, block: list[ast.stmt], scopes: list[object], outermost: bool, unordered: bool
    ) -> list[ast.stmt]:
        """The `outermost` statements of a program say when they are reached, to tell how far it got."""
        rewritten: list[ast.stmt] = []
        for statement in block:
            is_preamble = (isinstance(statement, ast.ImportFrom) and statement.module == "__future__") or (
                isinstance(statement, ast.Expr)
                and statement is block[0]
                and text_of(statement.value) is not None
            )
            if not is_preamble and (outermost or self._line(statement.lineno) in self.wanted):
                rewritten.append(self._if_live(self.site(REACHED, statement), "reached", [], statement))
            rewritten += (
                [statement] if is_preamble else self._statement(statement, scopes, outermost, unordered)
            )
        return rewritten

    def _statement(
        self, statement: ast.stmt, scopes: list[object], outermost: bool, unordered: bool
    ) -> Iterator[ast.stmt]:
        if isinstance(statement, (*FUNCTIONS, ast.ClassDef)):
            self._definition(statement, scopes)
            yield statement
            return
        reads, changed = sorted(read_names(statement)), changed_names(statement)
        self._link(statement, reads)
        call, is_for_effect = call_of(statement)
        _Prints(lambda call: self._print(call, unordered)).visit_own(statement)
        if call:
            self._record_call(statement, call, is_for_effect)
        by_keys = (
            isinstance(statement, ast.For)
            and last_name(getattr(statement.iter, "func", statement)) == "items"
        )
        for inner in blocks_of(statement):
            inner[:] = self._block(inner, scopes, outermost, unordered or by_keys)
        if isinstance(statement, ast.Return):
            self._return(statement, reads, scopes)
        yield statement
        if changed:
            site = self.site(ASSIGNED, statement, labels=changed, names=changed, reads=reads)
            yield self._if_live(site, "assigned", list(map(_name, changed)), statement)

    def _record_call(self, statement: ast.stmt, call: ast.Call, is_for_effect: bool) -> None:
        site = self.site(HANDED_OVER, statement, reads=sorted(read_names(call)))
        # An object that a notebook shows is a result, whether or not it is saved.
        site.into_an_object = not is_for_effect and not isinstance(statement, ast.Expr)
        number = self.register(site)

        def calling(method: str, arguments: list[ast.expr]) -> ast.expr:
            handing = ast.Attribute(_name(WATCH), "handing", ast.Load())
            return ast.Call(
                ast.Attribute(handing, method, ast.Load()), [ast.Constant(number), *arguments], []
            )

        recorded = RecordedCall(calling, lambda value: self._spelling(value, AN_ARGUMENT))
        either = ast.IfExp(_live(number), recorded.of(call, is_for_effect), call)
        site.labels, site.outer = recorded.labels, recorded.outer
        replace_node(statement, call, ast.copy_location(either, call))

    def _definition(self, statement: Any, scopes: list[object]) -> None:
        if isinstance(statement, ast.ClassDef):
            # Its own statements stay as they are: an Enum or an ORM looks at each name.
            for inner in statement.body:
                if isinstance(inner, (*FUNCTIONS, ast.ClassDef)):
                    self._definition(inner, scopes)
            return
        if statement.name in self._compiled or any(map(_compiles, statement.decorator_list)):
            self.unwatched.append(
                f"{statement.name} ({place(self.file, self.cell, self._line(statement.lineno))})"
            )
            return
        if not self.inside_functions:
            return
        parameters = [one.arg for one in own_nodes(statement.args) if isinstance(one, ast.arg)]
        self.register(self.site(LINK, statement, names=parameters, reads=[f"{statement.name}()"]))
        ends = self.ends.get(statement)
        body = self._block(statement.body, [*scopes, statement], outermost=bool(ends), unordered=False)
        if ends:
            start = int(isinstance(body[0], ast.Expr) and text_of(body[0].value) is not None)
            numbers = ast.Tuple([ast.Constant(one) for one in ends], ast.Load())
            left = ast.copy_location(ast.Expr(_call("function_ends", [numbers])), statement.body[-1])
            body[start:] = [ast.copy_location(ast.Try(body[start:], [], [], [left]), body[start])]
        statement.body = body

    def _link(self, statement: ast.stmt, reads: list[str]) -> None:
        """A loop's variables come of what it goes through, and a function's parameters of its calls."""
        nodes = list(own_nodes(statement))
        names = [
            f"{node.func.id}()"
            for node in nodes
            if isinstance(node, ast.Call) and isinstance(node.func, ast.Name)
        ]
        if isinstance(statement, ast.For):
            names += map(last_name, unpacked(statement.target))
        if isinstance(statement, (ast.If, ast.While)):
            # What is done in a branch depends on its condition.
            inside = [one for block in blocks_of(statement) for one in block]
            names += [
                name for one in inside for name in (*changed_names(one), f"line {self._line(one.lineno)}")
            ]
        if names:
            self.register(self.site(LINK, statement, names=sorted(set(names)), reads=reads))

    def _return(self, statement: ast.Return, reads: list[str], scopes: list[Any]) -> None:
        value, function = statement.value, scopes[-1].name
        if value:
            site = self.site(
                ASSIGNED, statement, labels=[f"the result of {function}"], names=[function], reads=reads
            )
            number = self.register(site)
            watched = _call("returned", [ast.Constant(number), copy.deepcopy(value)])
            statement.value = ast.copy_location(ast.IfExp(_live(number), watched, value), value)

    def _print(self, call: ast.Call, unordered: bool) -> ast.expr:
        site = self.site(PRINTED, call, reads=sorted(read_names(call)), unordered=unordered)
        site.reads.append(f"line {site.line}")
        number = self.register(site)

        def shown(value: ast.expr) -> ast.expr:
            site.labels.append(self._spelling(value, NAMELESS))
            return ast.copy_location(
                _call("shown", [ast.Constant(number), ast.Constant(len(site.labels) - 1), value]), value
            )

        call.args = [_with_pieces(one, shown) for one in call.args]
        return ast.copy_location(_call("printed", [ast.Constant(number), call]), call)

    def _spelling(self, value: ast.expr, nameless: str) -> str:
        """ast.unparse needs Python 3.9."""
        if isinstance(value, ast.Tuple):
            return nameless
        text = ast.unparse(value) if hasattr(ast, "unparse") else dotted(value).lstrip(".")
        return text if 0 < len(text) <= 40 else nameless

    def _if_live(self, site: Site, method: str, values: list[ast.expr], at: ast.stmt) -> ast.stmt:
        number = self.register(site)
        call = ast.Expr(_call(method, [ast.Constant(number), *values]))
        return ast.copy_location(ast.If(_live(number), [call], []), at)

    def end_site(self, name: str, statement: ast.stmt, is_result: bool) -> int:
        return self.register(
            self.site(LEFT, statement, labels=[name], names=[name], reads=[name], result=is_result)
        )


class _Prints(ast.NodeTransformer):
    def __init__(self, replaced: Callable[[ast.Call], ast.expr]) -> None:
        self._replaced = replaced

    def visit_own(self, statement: ast.stmt) -> None:
        if any(map(is_print, own_nodes(statement))):
            self.generic_visit(statement)

    def visit(self, node: ast.AST) -> Any:
        # Keras stores a lambda's bytecode, and AutoGraph finds one by its place.
        if isinstance(node, (ast.stmt, ast.Lambda)):
            return node
        self.generic_visit(node)
        return self._replaced(node) if isinstance(node, ast.Call) and is_print(node) else node


def _with_pieces(node: Any, shown: Callable[[ast.expr], ast.expr]) -> Any:
    """With each value that goes into a printed text passed through `shown`."""

    def each(parts: list[Any]) -> list[Any]:
        return [_with_pieces(one, shown) for one in parts]

    if isinstance(node, ast.JoinedStr):
        node.values = each(node.values)
    elif isinstance(node, (ast.FormattedValue, ast.keyword)):
        node.value = _with_pieces(node.value, shown)
    elif isinstance(node, ast.Starred):
        # It may be a generator.
        node.value = shown(ast.Tuple([ast.Starred(node.value, ast.Load())], ast.Load()))
    elif isinstance(node, ast.BinOp) and isinstance(node.op, ast.Mod) and text_of(node.left):
        is_tuple = isinstance(node.right, ast.Tuple)
        node.right = ast.Tuple(each(node.right.elts), ast.Load()) if is_tuple else shown(node.right)  # type: ignore[attr-defined]
    elif isinstance(node, ast.BinOp) and isinstance(node.op, ast.Add) and _is_text(node):
        node.left, node.right = each([node.left, node.right])
    elif isinstance(node, ast.Call) and _is_text(node):
        node.args = each(node.args)
        node.keywords = each(node.keywords) if last_name(node.func) == "format" else node.keywords
    elif any(isinstance(one, (ast.Name, ast.Attribute)) for one in ast.walk(node)):
        return shown(node)
    return node


def _is_text(node: ast.expr) -> bool:
    if isinstance(node, ast.BinOp):
        return _is_text(node.left) or _is_text(node.right)
    if isinstance(node, ast.Call):
        formats = (
            isinstance(node.func, ast.Attribute) and node.func.attr == "format" and _is_text(node.func.value)
        )
        return formats or dotted(node.func) in ("str", "repr", "json.dumps")
    return isinstance(node, ast.JoinedStr) or text_of(node) is not None


def _compiles(node: ast.expr) -> bool:
    """JAX traces a function by running it, and so can be watched."""
    while isinstance(node, ast.Call):
        node = node.func
    return bool(_COMPILERS.fullmatch(dotted(node))) and not dotted(node).startswith("jax.")


def _name(name: str) -> ast.expr:
    return ast.Name(name, ast.Load())


def _call(method: str, arguments: list[ast.expr]) -> ast.expr:
    return ast.Call(ast.Attribute(_name(WATCH), method, ast.Load()), arguments, [])


def _live(number: int) -> ast.expr:
    # Index is needed before Python 3.9, and does nothing since.
    return ast.Subscript(_name(LIVE), ast.Index(ast.Constant(number)), ast.Load())
