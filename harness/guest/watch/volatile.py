"""Which expressions hold a time, a process id, an address or a version.

Further runs cannot show that: a step that takes 0.1 s on one side and 0.3 s on the other does so each time.
"""

from __future__ import annotations

import ast
import re
from typing import Iterator, Sequence

from .syntax import (
    FUNCTIONS,
    base_name,
    blocks_of,
    dotted,
    last_name,
    own_nodes,
    targets_of,
    text_of,
    unpacked,
)

_CALLED = re.compile(
    r"(_?time\.)?(time|perf_counter|monotonic|process_time|thread_time)(_ns)?|time\.\w*time|.*loop\w*\.time"
    r"|id|hash|timer|timeit(\.\w+)?|(\w+\.)*(version|get_distribution)|(platform|psutil|tracemalloc|resource)\.\w+"
    r"|(.*\.)?(now|utcnow|today|default_timer|getpid|getppid|get_ident|get_native_id|current_process|current_thread"
    r"|getsizeof|getsize|memory_info|memory_usage|getsockname|gethostname)"
)
_READ = re.compile(
    r".*\.(__version__|VERSION|__file__|pid|ident|st_[acm]time|st_size)|sys\.(version\w*|executable)"
)
# What these give is made of their arguments alone.
_PASS_ON = re.compile(
    r"round|int|float|str|repr|hex|abs|sum|min|max|sorted|list|tuple|divmod|format|join|dumps"
    r"|mean|median|std|stdev|average|percentile|array|timedelta|fromtimestamp|strftime|gmtime|parse|Version"
)
_ROUNDS = 3


class Volatility:
    """`keys` are the keys, columns and attributes that get such values. It learns from each file in turn."""

    def __init__(self, keys: set[str]) -> None:
        self.keys, self.found_any = keys, False
        # Functions, by their names, with the position in the tuple that they return, or -1 for all of it.
        self._returned: set[tuple[str, int]] = set()
        self._parameters: dict[str, list[tuple[object, str]]] = {}
        self._names: set[tuple[object, str]] = set()

    def learn(self, module: object, statements: list[ast.stmt]) -> None:
        scoped = list(_with_scopes(statements, [module]))
        for statement, _ in scoped:
            if isinstance(statement, FUNCTIONS):
                names = [one.arg for one in statement.args.args if one.arg not in ("self", "cls")]
                self._parameters[statement.name] = [(statement, name) for name in names]
        for _ in range(_ROUNDS):
            known = len(self._names) + len(self.keys) + len(self._returned)
            for statement, scopes in scoped:
                self._learn_from(statement, scopes)
            if known == len(self._names) + len(self.keys) + len(self._returned):
                return

    def has_name(self, name: str, scopes: Sequence[object]) -> bool:
        return name == "__version__" or any((scope, name) in self._names for scope in scopes)

    def holds(self, node: ast.AST, scopes: Sequence[object]) -> bool:
        if isinstance(node, ast.Name):
            return self.has_name(node.id, scopes)
        if isinstance(node, ast.Attribute):
            return (
                bool(_READ.fullmatch(dotted(node)))
                or node.attr in self.keys
                or self.holds(node.value, scopes)
            )
        if isinstance(node, ast.Subscript):
            return text_of(node.slice) in self.keys or self.holds(node.value, scopes)
        if isinstance(node, ast.Call):
            return self._call_holds(node, scopes)
        if isinstance(node, (ast.Dict, ast.Lambda)):
            return False
        return any(self.holds(child, scopes) for child in ast.iter_child_nodes(node))

    def _call_holds(self, call: ast.Call, scopes: Sequence[object]) -> bool:
        name = last_name(call.func)
        if _CALLED.fullmatch(dotted(call.func)):
            self.found_any = True
            return True
        # A function that is handed to `map` or to a pool gives its results there.
        if any((last_name(one), -1) in self._returned for one in (call.func, *call.args)):
            return True
        if isinstance(call.func, ast.Attribute) and self.holds(call.func.value, scopes):
            return True
        arguments = [*call.args, *(one.value for one in call.keywords)]
        return bool(_PASS_ON.fullmatch(name)) and any(self.holds(one, scopes) for one in arguments)

    def _learn_from(self, statement: ast.stmt, scopes: Sequence[object]) -> None:
        value = getattr(statement, "value", None)
        if targets_of(statement) and value:
            for target in statement.targets if isinstance(statement, ast.Assign) else targets_of(statement):
                self._assign(target, value, scopes)
        elif isinstance(statement, ast.For) and self.holds(statement.iter, scopes):
            self._mark(statement.target, scopes)
        elif isinstance(statement, ast.Return) and value:
            parts = list(enumerate(value.elts)) if isinstance(value, ast.Tuple) else [(-1, value)]
            function = getattr(scopes[-1], "name", "")
            self._returned |= {(function, at) for at, part in parts if self.holds(part, scopes)}
        for node in own_nodes(statement):
            if isinstance(node, ast.Dict):
                named = zip(map(text_of, node.keys), node.values)
                self.keys |= {key for key, one in named if key and self.holds(one, scopes)}
            elif isinstance(node, ast.Call):
                self._learn_from_call(node, scopes)

    def _learn_from_call(self, call: ast.Call, scopes: Sequence[object]) -> None:
        name = last_name(call.func)
        given = [self.holds(one, scopes) for one in call.args]
        keywords = {one.arg for one in call.keywords if one.arg and self.holds(one.value, scopes)}
        for at, parameter in enumerate(self._parameters.get(name, ())):
            if any(given[at : at + 1]) or parameter[1] in keywords:
                self._names.add(parameter)
        if name in ("dict", "update", "assign") or name[:1].isupper():
            self.keys |= keywords
        # A row with a time in it has other values too.
        alone = any(given) and not isinstance(call.args[0], (ast.Tuple, ast.List))
        if name in ("append", "add", "extend") and alone and isinstance(call.func, ast.Attribute):
            self._mark(call.func.value, scopes)

    def _assign(self, target: ast.expr, value: ast.expr, scopes: Sequence[object]) -> None:
        if isinstance(target, ast.Tuple) and isinstance(value, ast.Tuple):
            for part, given in zip(target.elts, value.elts):
                self._assign(part, given, scopes)
        elif self.holds(value, scopes):
            self._mark(target, scopes)
        elif isinstance(target, ast.Tuple) and isinstance(value, ast.Call):
            for at, part in enumerate(target.elts):
                if (last_name(value.func), at) in self._returned:
                    self._mark(part, scopes)

    def _mark(self, target: ast.expr, scopes: Sequence[object]) -> None:
        for one in unpacked(target):
            key = text_of(one.slice) if isinstance(one, ast.Subscript) else None
            if isinstance(one, ast.Subscript) and not key:
                self._mark(one.value, scopes)
            elif key or isinstance(one, ast.Attribute):
                self.keys.add(key or last_name(one))
            elif base_name(one):
                self._names.add((scopes[-1], base_name(one)))


def _with_scopes(block: list[ast.stmt], scopes: list[object]) -> Iterator[tuple[ast.stmt, list[object]]]:
    for statement in block:
        yield statement, scopes
        for inner in blocks_of(statement):
            yield from _with_scopes(
                inner, [*scopes, statement] if isinstance(statement, FUNCTIONS) else scopes
            )
