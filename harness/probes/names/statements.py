"""Reading statements in their order: what each name holds at each line, and what guards the line."""

import ast
import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from typing import Any, Literal

from harness.core.pythons import MINORS
from harness.probes.imports.guards import caught_by, goes_on, suppressed_by
from harness.probes.names.definitions import BROAD, Class, Function, Guard, Module, OwnInstance, Scope, Slot
from harness.probes.names.expressions import ExpressionReader, parameters_of
from harness.probes.names.values import (
    ABSENT,
    VERSION,
    Arguments,
    Assignment,
    Call,
    Collection,
    Constant,
    Instance,
    Library,
    Value,
    is_version,
    joined,
)
from harness.probes.source.parsing import parsed

# How a block ends, if it does not run to its end.
Exit = Literal["leaves", "raises"] | None
Names = dict[str, Value]

# A handler for every exception is taken for a fallback only around so few statements.
SHORT = 2
_PROBING = frozenset({"AttributeError", "ImportError", "ModuleNotFoundError", "NameError", "TypeError"})
_REFUSALS = BROAD | {"ValueError", "RuntimeError", "NotImplementedError", "DeprecationWarning"}
_PLAIN_DECORATORS = frozenset(
    {"staticmethod", "classmethod", "property", "cached_property", "cache", "lru_cache"}
)
_EVALUATING_ANNOTATIONS = frozenset(minor for minor in MINORS if int(minor[2:]) < 14)
_POSTPONED = re.compile(r"^from __future__ import .*\bannotations\b", re.MULTILINE)


class StatementReader(ExpressionReader):
    # Constants that are assigned here say whether an attempt succeeded.
    _sets_flags = False
    returned: list[Value]

    def block(self, body: Iterable[ast.stmt]) -> Exit:
        for node in body:
            if ended := _READERS.get(type(node), StatementReader._other)(self, node):
                return ended
        return None

    def _branches(self, branches: Iterable[tuple[Guard, Names, Sequence[ast.stmt]]]) -> Exit:
        """Each starts from its own names, and those that run to their end are joined."""
        guard, ends, exits = self.guard, [], []
        for self.guard, self.scope.names, body in branches:
            by_versions, ended = self.guard.versions and not guard.versions, self.block(body)
            exits.append((ended, by_versions))
            ends += [self.scope.names] * (not ended)
        self.guard = guard
        self.unsure |= ("leaves", True) in exits
        self.scope.names = _merged(ends) if ends else self.scope.names
        return None if ends or not exits else min(one or "raises" for one, _ in exits)

    def _if(self, node: ast.If) -> Exit:
        guards = self.branch_guards(node.test)
        names = [dict(self.scope.names), self.scope.names]
        test, side = (node.test.operand, 1) if isinstance(node.test, ast.UnaryOp) else (node.test, 0)
        match test:
            case ast.Call(ast.Name("isinstance"), [ast.Name(name), kind]):
                names[side][name] = self._instance_of(kind)
        branches = zip(guards, names, (node.body, node.orelse), strict=True)
        return self._branches(one for one in branches if one[0].pythons)

    def _loop(self, node: ast.For | ast.AsyncFor | ast.While) -> Exit:
        """Its body is read as it first runs."""
        guard, unsure = self.guard, self.unsure
        if isinstance(node, ast.While):
            inside = self.branch_guards(node.test)[0]
        else:
            inside = guard
            self._store(node.target, VERSION if is_version(self.value(node.iter)) else None)
        before, self.guard = dict(self.scope.names), inside
        self.block(node.body)
        self.guard, self.unsure, self.scope.names = guard, unsure, _merged([before, self.scope.names])
        self.block(node.orelse)
        return None

    def _try(self, node: ast.Try | ast.TryStar) -> Exit:
        guard, sets_flags, before = self.guard, self._sets_flags, dict(self.scope.names)
        short = len(node.body) <= SHORT and not any(hasattr(one, "body") for one in node.body)
        handlers = [(one, caught_by(one)) for one in node.handlers]
        caught = frozenset(name for one, names in handlers if goes_on(one) for name in names)
        fallbacks = [one for one, names in handlers if names & _PROBING or (short and names & _REFUSALS)]
        swallowed = guard.swallowed or bool(caught & BROAD)
        self.guard = replace(
            guard, caught=guard.caught | (caught if short else caught - BROAD), swallowed=swallowed
        )
        self._sets_flags = sets_flags or bool(fallbacks)
        ended = self.block(node.body)
        self.guard, self._sets_flags = guard, sets_flags
        after, by_versions = self.scope.names, replace(guard, versions=True)
        has_fallback = any(map(goes_on, fallbacks))
        branches = (
            [] if ended else [(by_versions if has_fallback and node.orelse else guard, after, node.orelse)]
        )
        for handler, _ in handlers:
            # What the body had not yet bound when it failed holds what it held before.
            names = _merged([before, after]) | ({handler.name: None} if handler.name else {})
            if handler.type:
                self.value(handler.type) if not fallbacks else self.unrecorded(handler.type)
            branches.append((by_versions if handler in fallbacks else guard, names, handler.body))
        unsure = self.unsure or (has_fallback and ended == "leaves")
        ended = self._branches(branches) if branches else ended
        self.unsure = unsure
        return self.block(node.finalbody) or ended

    def _with(self, node: ast.With | ast.AsyncWith) -> Exit:
        guard = self.guard
        for item in node.items:
            value = self.value(item.context_expr)
            if item.optional_vars:
                entered = (
                    isinstance(value, Library) and isinstance(node, ast.With) and value.attribute("__enter__")
                )
                self._store(item.optional_vars, Call(entered, Arguments([], {})) if entered else None)
        if caught := suppressed_by(node) if isinstance(node, ast.With) else None:
            self.guard = replace(guard, caught=guard.caught | caught)
        ended = self.block(node.body)
        self.guard = guard
        self.unsure |= bool(caught) and ended == "leaves"
        return None if caught else ended

    def _match(self, node: ast.Match) -> Exit:
        guard = replace(self.guard, versions=True) if is_version(self.value(node.subject)) else self.guard
        names = self.scope.names | ({node.subject.id: None} if isinstance(node.subject, ast.Name) else {})
        branches: list[tuple[Guard, Names, Sequence[ast.stmt]]] = [(self.guard, names, [])]
        for case in node.cases:
            captured = (getattr(one, "name", getattr(one, "rest", None)) for one in ast.walk(case.pattern))
            body: list[ast.stmt] = [ast.If(case.guard, case.body, [])] if case.guard else case.body
            branches.append((guard, names | dict.fromkeys(filter(None, captured)), body))
        return self._branches(branches)

    def _import(self, node: ast.Import) -> None:
        for alias in node.names:
            whole = self._module(0, alias.name, alias)
            top = alias.name.partition(".")[0]
            self.bind(
                alias.asname or top,
                whole if alias.asname or top == alias.name else self._module(0, top, None),
            )

    def _import_from(self, node: ast.ImportFrom) -> None:
        source = self._module(node.level, node.module or "", node)
        for alias in node.names:
            if alias.name == "*":
                self._import_everything(source)
                continue
            if isinstance(source, Module):
                value = self.code.own_attribute(source, alias.name, self.owner)[1]
                if isinstance(value, Module):
                    value.references[id(alias)] = (self.current_guard(), self.owner)
            else:
                value = self.code.library(source.names[0], alias.name)
                self._note_import(value)
            self.bind(alias.asname or alias.name, value)

    def _import_everything(self, source: Module | Library) -> None:
        module = self.module
        if isinstance(source, Module):
            self.code.read(source)
            for name in [name for name in source.scope.ever if not name.startswith("_")]:
                self.bind(name, source.scope.settled(name))
        stars = source.stars if isinstance(source, Module) else [self.code.library(source.names[0])]
        module.stars, module.starred = list(dict.fromkeys([*module.stars, *stars])), {}

    def _module(self, level: int, dotted: str, site: ast.AST | None) -> Module | Library:
        if location := self.code.own_location(self.module, level, dotted):
            own = self.code.module_at(location)
            if site:
                own.references[id(site)] = (self.current_guard(), self.owner)
            return own
        self._note_import(found := self.code.library(dotted))
        return found

    def _note_import(self, value: Any) -> None:
        """An import may add names to another module, as sklearn.experimental does."""
        if not self.current_guard().versions:
            self.code.imports.setdefault(self.module, {})[value] = None

    def _assign(self, node: ast.Assign) -> None:
        match node.targets, node.value:
            case [ast.Tuple(targets)], ast.Tuple(parts) if len(targets) == len(parts):
                for target, value in zip(targets, [self.value(one) for one in parts], strict=True):
                    self._store(target, value)
            case _:
                value = self.value(node.value)
                for target in node.targets:
                    self._store(target, value)

    def _annotated(self, node: ast.AnnAssign) -> None:
        declared = self._annotation(node.annotation, evaluated=not isinstance(self.owner, Function))
        value = self.value(node.value) if node.value else None
        if declared and not isinstance(value, Collection) and not is_version(value):
            value = value if isinstance(value, Call) and value.base.names else declared
        if node.value or self.scope.is_class:
            self._store(node.target, value)

    def _augmented(self, node: ast.AugAssign) -> None:
        held = self.value(node.target)
        self.value(node.value)
        self._store(node.target, Collection(held.kind, exact=False) if isinstance(held, Collection) else None)

    def _store(self, target: ast.expr, value: Value) -> None:
        if isinstance(value, Constant) and (self._sets_flags or self.guard.versions):
            value = ABSENT if value.value is None else VERSION
        match target:
            case ast.Name(name):
                self.bind(name, value)
            case ast.Tuple(parts) | ast.List(parts):
                for part in parts:
                    self._store(part, VERSION if is_version(value) else None)
            case ast.Starred(part):
                self._store(part, None)
            case ast.Attribute(subject, name):
                held = self.value(subject)
                if isinstance(held, OwnInstance):
                    self.code.store(held.of.slots.setdefault(name, Slot()), id(target), value)
                    held = held.of.inherited()
                if isinstance(held, Library):
                    self.code.assigned.add(Assignment.to(held, name))
                    self.changed(subject)
            case ast.Subscript(subject, key):
                self.value(key)
                if isinstance(held := self.value(subject), Collection):
                    held.exact = False

    def _delete(self, node: ast.Delete) -> None:
        for target in node.targets:
            self._store(target, None)

    def _function(self, node: ast.FunctionDef | ast.AsyncFunctionDef) -> None:
        function = self.code.definitions.get(id(node))
        if not isinstance(function, Function):
            function = self.code.definitions[id(node)] = Function(node, self.module, self.unit, self.owner)
        scope, arguments = self.scope, node.args
        while scope.is_class and scope.parent:
            scope = scope.parent
        function.scope, function.guard = scope, self._guard_of_body(node.decorator_list)
        function.decorators = frozenset(map(_last_name, node.decorator_list))
        function.plain = function.decorators <= _PLAIN_DECORATORS
        positional = [*arguments.posonlyargs, *arguments.args]
        defaults = [
            *zip(reversed(positional), reversed(arguments.defaults), strict=False),
            *zip(arguments.kwonlyargs, arguments.kw_defaults, strict=True),
        ]
        function.defaults = {one.arg: self.value(default) for one, default in defaults if default}
        annotations = [(one.arg, one.annotation) for one in parameters_of(arguments)] + [
            ("return", node.returns)
        ]
        function.annotated = {name: self._annotation(one, evaluated=True) for name, one in annotations if one}
        for one in (*positional, *arguments.kwonlyargs):
            function.parameters.setdefault(one.arg, Slot())
        function.is_read = False
        self.code.unread.append(function)
        self.bind(node.name, function)

    def _class(self, node: ast.ClassDef) -> None:
        own = self.code.definitions.get(id(node))
        if not isinstance(own, Class):
            own = self.code.definitions[id(node)] = Class(self.owner)
        bases = [self.value(one) for one in node.bases if getattr(one, "id", "") != "object"]
        own.bases = [
            one for one in bases if not (isinstance(one, Library) and one.package in ("abc", "typing"))
        ]
        own.slots = next((base.slots for base in own.bases if isinstance(base, Class)), own.slots)
        own.decorated, own.uses = bool(node.decorator_list or node.keywords), []
        self._from(one.value for one in node.keywords)
        reader = StatementReader(self.code, self.module, own, Scope(self.scope, is_class=True), self.unit)
        reader.guard, reader.returned = self._guard_of_body(node.decorator_list), []
        reader.block(node.body)
        own.members = reader.scope.names
        for name, member in own.members.items():
            if not isinstance(member, Function):
                self.code.store(own.slots.setdefault(name, Slot()), id(node), member)
        self.bind(node.name, own)

    def _guard_of_body(self, decorators: Sequence[ast.expr]) -> Guard:
        """A handler around a definition catches nothing that the body raises later."""
        guard, values = self.current_guard(), [self.value(one) for one in decorators]
        if guard.caught or guard.swallowed or any(map(is_version, values)):
            return Guard(guard.versions or any(map(is_version, values)), guard.pythons)
        return guard

    def _annotation(self, node: ast.expr, evaluated: bool) -> Value:
        if evaluated and not isinstance(node, (ast.Name, ast.Constant)) and not self._postpones_annotations():
            guard, self.guard = (
                self.guard,
                replace(self.guard, pythons=self.guard.pythons & _EVALUATING_ANNOTATIONS),
            )
            self.value(node)
            self.guard = guard
        return self._instance_of(node)

    def _postpones_annotations(self) -> bool:
        return any(_POSTPONED.search(unit.text, 0, 10_000) for unit in self.module.units)

    def _instance_of(self, node: ast.expr) -> Value:
        match node:
            case ast.Constant(None):
                return Constant(None)
            case ast.Constant(str(text)):
                body = parsed(text.strip()).tree.body
                return self._instance_of(body[0].value) if body and isinstance(body[0], ast.Expr) else None
            case ast.BinOp(left, ast.BitOr(), right):
                return joined([self._instance_of(left), self._instance_of(right)])
            case ast.Tuple(parts) if parts:
                return joined([self._instance_of(one) for one in parts])
            case ast.Subscript(generic, inner):
                return self._instance_of(inner if _last_name(generic) in ("Optional", "Union") else generic)
        kind = self.unrecorded(node)
        if isinstance(kind, Library):
            return Instance(kind) if self.code.is_wanted(kind) and kind.package != "typing" else None
        return kind.instance if isinstance(kind, Class) else None

    def _return(self, node: ast.Return) -> Exit:
        value = self.value(node.value) if node.value else Constant(None)
        by_versions = isinstance(value, Constant) and (self._sets_flags or self.current_guard().versions)
        self.returned.append(VERSION if by_versions else value)
        return "leaves"

    def _expression(self, node: ast.Expr) -> Exit:
        self.value(node.value)
        return "leaves" if _last_name(node.value) in ("skip", "skipTest") and self.guard.versions else None

    def _other(self, node: ast.stmt) -> Exit:
        self._computed(node)
        return "raises" if isinstance(node, ast.Raise) else None


def _merged(ends: Sequence[Names]) -> Names:
    merged = dict(ends[0])
    for other in ends[1:]:
        for name, value in other.items():
            if (held := merged.setdefault(name, value)) is not value:
                merged[name] = joined([held, value])
    return merged


def _last_name(node: ast.expr) -> str:
    node = node.func if isinstance(node, ast.Call) else node
    return node.attr if isinstance(node, ast.Attribute) else getattr(node, "id", "")


_Reader = StatementReader
_READERS: dict[type[ast.AST], Callable[[StatementReader, Any], Exit]] = {
    ast.If: _Reader._if,
    ast.Match: _Reader._match,
    ast.Import: _Reader._import,
    ast.ImportFrom: _Reader._import_from,
    ast.Assign: _Reader._assign,
    ast.AnnAssign: _Reader._annotated,
    ast.AugAssign: _Reader._augmented,
    ast.Delete: _Reader._delete,
    ast.ClassDef: _Reader._class,
    ast.Return: _Reader._return,
    ast.Expr: _Reader._expression,
    **dict.fromkeys([ast.For, ast.AsyncFor, ast.While], _Reader._loop),
    **dict.fromkeys([ast.Try, ast.TryStar], _Reader._try),
    **dict.fromkeys([ast.With, ast.AsyncWith], _Reader._with),
    **dict.fromkeys([ast.FunctionDef, ast.AsyncFunctionDef], _Reader._function),
    **dict.fromkeys([ast.Break, ast.Continue], lambda _, __: "leaves"),
}
