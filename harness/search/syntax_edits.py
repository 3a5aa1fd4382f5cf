"""The ways to make a Python script smaller. Each gives edits to try, from its end to its start. Pure."""

import ast
import builtins
import copy
from collections import Counter
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from functools import partial

# Nodes, each to those that take its place.
Edit = Mapping[ast.AST, Sequence[ast.AST]]
Edits = Callable[[ast.Module], Iterator[Edit]]
# Not every tree can be written: an f-string takes no backslash. This does not compile.
NO_SCRIPT = ")"
_DEFINITIONS = (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef)
_SIMPLE = (ast.Expr, ast.Assign, ast.AugAssign, ast.AnnAssign, ast.Return)
_BLOCKS = ("body", "orelse", "finalbody")


def edited(tree: ast.Module, edit: Edit) -> str:
    """A statement that uses a name which the edit takes away goes too."""
    known = set(_bound(tree)) - vars(builtins).keys()
    while True:
        (smaller,) = rebuilt(tree, edit)
        assert isinstance(smaller, ast.Module)
        tree, lost = smaller, known - set(_bound(smaller))
        edit = {one: [] for one in _statements(tree) if lost & set(_used(one, nested=False))}
        if not edit:
            try:
                return ast.unparse(ast.fix_missing_locations(tree)) + "\n"
            except ValueError:
                return NO_SCRIPT


def what_lines_need(lines: Collection[int], tree: ast.Module) -> Iterator[Edit]:
    """Keeps these lines and the statements that make their names; then those that change them too."""
    statements, imported = _statements(tree), imported_names(tree)
    kept = {one for one in statements if any(one.lineno <= at <= (one.end_lineno or 0) for at in lines)}
    # Another function's variables are its own.
    apart = {
        inner
        for one in statements
        if isinstance(one, _DEFINITIONS) and one not in kept
        for inner in _statements(one)[1:]
    }

    def is_needed(one: ast.stmt, names: set[str], changes: bool) -> bool:
        if isinstance(one, _DEFINITIONS):
            return one.name in names
        changed = (
            {name for inner in _statements(one) for name in _changed(inner)} - imported if changes else ()
        )
        return not names.isdisjoint([*_bound(one), *changed])

    for changes in (False, True) if kept else ():
        while True:
            names = {name for one in kept for name in _used(one, nested=False)}
            more = [
                one
                for one in statements
                if one not in kept and one not in apart and is_needed(one, names, changes)
            ]
            if not more:
                break
            kept |= {inner for one in more for inner in _statements(one)}
        yield {one: [] for one in statements if one not in kept}


def imported_names(tree: ast.Module) -> set[str]:
    return {name for one in ast.walk(tree) if isinstance(one, ast.alias) for name in _bound(one)}


def _changed(statement: ast.stmt) -> list[str]:
    """`model` in `model.fit(x)` and in `model.rate = 1`."""
    parts = [getattr(getattr(statement, "value", None), "func", None), *getattr(statement, "targets", ())]
    return [
        name
        for part in parts
        if isinstance(part, ast.Attribute | ast.Subscript)
        for name in _used(part.value)
    ]


def ways(tree: ast.Module) -> list[Edits]:
    """Those that take most away come first."""
    longest = max(len(block) for block in _blocks(tree))
    sizes = [2**power for power in reversed(range(max(longest // 2, 1).bit_length()))]
    return [*(partial(_without_statements, size) for size in sizes), _unwrapped, _functions_inlined]


def finer_ways() -> list[Edits]:
    return [_only_a_part, _without_items, _variables_inlined]


def _without_statements(size: int, tree: ast.Module) -> Iterator[Edit]:
    for block in _blocks(tree):
        if size == 1 or len(block) > size:
            for end in range(len(block), 0, -size):
                yield {one: [] for one in block[max(end - size, 0) : end]}


def _unwrapped(tree: ast.Module) -> Iterator[Edit]:
    """A loop, a condition or a `with` gives way to its body. A `raise` keeps its condition."""
    for one in reversed(_statements(tree)):
        start: list[ast.stmt] = []
        if isinstance(one, ast.For):
            start = [_assigned(one.target, _call("next", _call("iter", one.iter)))]
        elif isinstance(one, ast.With):
            start = [_assigned(it.optional_vars, it.context_expr) for it in one.items if it.optional_vars]
        elif not isinstance(one, ast.If | ast.While | ast.Try):
            continue
        for block in (one.body, getattr(one, "orelse", [])):
            if block and not any(isinstance(inner, ast.Raise) for inner in block):
                yield {one: block}
                yield {one: [*start, *block]}


def _functions_inlined(tree: ast.Module) -> Iterator[Edit]:
    """A function or method that is called in one place moves there."""
    functions = {one.name: one for one in _statements(tree) if isinstance(one, ast.FunctionDef)}
    for statement in reversed(_statements(tree)):
        for call in ast.walk(statement) if isinstance(statement, _SIMPLE) else ():
            if not isinstance(call, ast.Call):
                continue
            function = functions.get(getattr(call.func, "id", None) or getattr(call.func, "attr", ""))
            if function and statement not in _statements(function):
                body, result = list(function.body), None
                if isinstance(last := body[-1], ast.Return):
                    body, result = body[:-1], last.value
                rest = rebuilt(statement, {call: [result or ast.Constant(None)]})
                yield {function: [], statement: [*_parameters(function, call), *body, *rest]}


def _parameters(function: ast.FunctionDef, call: ast.Call) -> list[ast.stmt]:
    spec = function.args
    names = [one.arg for one in (*spec.posonlyargs, *spec.args)]
    values = dict(zip(reversed(names), reversed(spec.defaults), strict=False))
    values |= {one.arg: value for one, value in zip(spec.kwonlyargs, spec.kw_defaults, strict=True) if value}
    owner = [call.func.value] if isinstance(call.func, ast.Attribute) else []
    values |= dict(zip(names, [*owner, *call.args], strict=False))
    values |= {one.arg: one.value for one in call.keywords if one.arg}
    used = set(_used(function))
    return [
        _assigned(ast.Name(name, ast.Store()), value)
        for name, value in values.items()
        if name in used and getattr(value, "id", None) != name
    ]


def _only_a_part(tree: ast.Module) -> Iterator[Edit]:
    """`print(f(x))` becomes `f(x)`, and `a.b().c()` becomes `a.b()`."""
    for statement in reversed(_statements(tree)):
        if not isinstance(statement, _SIMPLE) or statement.value is None:
            continue
        if not isinstance(statement, ast.Expr):
            yield {statement: [ast.Expr(statement.value)]}
        for whole in ast.walk(statement.value):
            if isinstance(whole, ast.Call | ast.BinOp | ast.Subscript | ast.IfExp | ast.JoinedStr):
                # A name or a constant on a line of its own does nothing.
                idle = whole is statement.value and isinstance(statement, ast.Expr)
                parts = [
                    one for one in _parts(whole) if not (idle and isinstance(one, ast.Name | ast.Constant))
                ]
                for part in parts:
                    yield {whole: [part]}


def _parts(whole: ast.expr) -> Iterator[ast.expr]:
    for part in ast.iter_child_nodes(whole):
        if isinstance(whole, ast.Call) and part is whole.func:
            yield from [part.value] if isinstance(part, ast.Attribute) else []
        elif isinstance(part, ast.FormattedValue | ast.keyword):
            yield part.value
        elif isinstance(part, ast.expr) and not isinstance(part, ast.Slice | ast.Starred):
            yield part


def _without_items(tree: ast.Module) -> Iterator[Edit]:
    for node in (one for statement in reversed(tree.body) for one in ast.walk(statement)):
        if isinstance(node, ast.Dict):
            for key, value in zip(node.keys, node.values, strict=True):
                if key:
                    yield {key: [], value: []}
        for field in ("names", "keywords", "decorator_list", "elts"):
            items = [one for one in getattr(node, field, ()) if isinstance(one, ast.AST)]
            if len(items) > 4:
                yield {one: [] for one in items[2:]}
            elif len(items) > 1 or field != "names":
                yield from ({one: []} for one in reversed(items))


def _variables_inlined(tree: ast.Module) -> Iterator[Edit]:
    times_bound = Counter(_bound(tree))
    for one in reversed(_statements(tree)):
        if isinstance(one, ast.Assign) and isinstance(target := one.targets[0], ast.Name):
            uses = [
                use for use in ast.walk(tree) if getattr(use, "id", None) == target.id and use is not target
            ]
            if times_bound[target.id] == 1 and (
                len(uses) == 1 or isinstance(one.value, ast.Constant | ast.Name)
            ):
                yield {one: [], **{use: [one.value] for use in uses}}


def rebuilt(node: ast.AST, edit: Edit) -> list[ast.AST]:
    """Copies, so that the tree stays as it is for the next edit."""
    if node in edit:
        others = {one: new for one, new in edit.items() if one is not node}
        return [new for one in edit[node] for new in rebuilt(one, others)]
    new = copy.copy(node)
    for field, value in ast.iter_fields(node):
        if isinstance(value, ast.AST):
            setattr(new, field, rebuilt(value, edit)[0])
        elif isinstance(value, list):
            items = [
                new for one in value for new in (rebuilt(one, edit) if isinstance(one, ast.AST) else [one])
            ]
            is_needed = field != "orelse" and field in _BLOCKS and value and not isinstance(node, ast.Module)
            setattr(new, field, items or ([ast.Pass()] if is_needed else []))
    return [new]


def _blocks(tree: ast.AST) -> list[list[ast.stmt]]:
    blocks = (getattr(node, field, None) for node in ast.walk(tree) for field in _BLOCKS)
    return [block for block in blocks if isinstance(block, list)]


def _statements(tree: ast.AST) -> list[ast.stmt]:
    return [node for node in ast.walk(tree) if isinstance(node, ast.stmt)]


def _bound(tree: ast.AST) -> Iterator[str]:
    for node in ast.walk(tree):
        if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store):
            yield node.id
        elif isinstance(node, ast.alias):
            yield node.asname or node.name.partition(".")[0]
        elif isinstance(node, ast.arg):
            yield node.arg
        elif isinstance(node, (*_DEFINITIONS, ast.ExceptHandler)) and node.name:
            yield node.name


def _used(node: ast.AST, nested: bool = True) -> Iterator[str]:
    """Without `nested`, not those of the statements within it."""
    if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Load):
        yield node.id
    for child in ast.iter_child_nodes(node):
        if nested or not isinstance(child, ast.stmt):
            yield from _used(child, nested)


def _assigned(target: ast.expr, value: ast.expr) -> ast.stmt:
    return ast.Assign([target], value)


def _call(name: str, argument: ast.expr) -> ast.expr:
    return ast.Call(ast.Name(name, ast.Load()), [argument], [])
