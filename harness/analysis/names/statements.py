"""Reading statements in their order: what each name holds at each line."""

import ast
import contextlib
import re
from collections.abc import Callable, Iterable, Sequence
from typing import Any

from harness.analysis.names.check_writer import part_of
from harness.analysis.names.conditions import (
    ALWAYS,
    NEVER,
    UNSURE,
    Condition,
    Kind,
    all_of,
    any_of,
    on_pythons,
)
from harness.analysis.names.definitions import (
    Class,
    Function,
    Guard,
    Module,
    OwnInstance,
    Parameter,
    Scope,
    Slot,
    parameters_of,
)
from harness.analysis.names.expressions import last_name
from harness.analysis.names.flow import EXITS, Exit, FlowReader
from harness.analysis.names.spelling import Unspellable, spelled
from harness.analysis.names.values import (
    VERSION,
    Assignment,
    Call,
    Collection,
    Constant,
    Instance,
    Library,
    Measured,
    SkipMark,
    Value,
    as_a_flag,
    is_version,
    joined,
)
from harness.analysis.source.parsing import code_of, parsed
from harness.core.pythons import MINORS

_PLAIN_DECORATORS = frozenset(
    {"staticmethod", "classmethod", "property", "cached_property", "cache", "lru_cache"}
)
_EVALUATING_ANNOTATIONS = on_pythons(frozenset(minor for minor in MINORS if int(minor[2:]) < 14))
_SKIPPING = ("skipif", "skipunless")
_POSTPONED = re.compile(r"^from __future__ import .*\bannotations\b", re.MULTILINE)


class StatementReader(FlowReader):
    def block(self, body: Iterable[ast.stmt]) -> Exit:
        for node in body:
            if ended := _READERS.get(type(node), StatementReader._other)(self, node):
                return ended
        return None

    def _import(self, node: ast.Import) -> None:
        self.note_import_site(node)
        for alias in node.names:
            whole = self._module(0, alias.name, alias)
            top = alias.name.partition(".")[0]
            self.bind(
                alias.asname or top,
                whole if alias.asname or top == alias.name else self._module(0, top, None),
            )

    def _import_from(self, node: ast.ImportFrom) -> None:
        self.note_import_site(node)
        source = self._module(node.level, node.module or "", node)
        for alias in node.names:
            if alias.name == "*":
                self._import_everything(source)
                continue
            if isinstance(source, Module):
                value = self.code.own_attribute(source, alias.name, self.owner)[1]
                if isinstance(value, Module):
                    self._refer_to(value, alias)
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
                # The packages above it run too.
                for folder in (location, *location.parents[: dotted.count(".")]):
                    self._refer_to(self.code.module_at(folder), site)
            return own
        self._note_import(found := self.code.library(dotted))
        return found

    def _refer_to(self, module: Module, site: ast.AST) -> None:
        if not module.is_a_program and self.guard.condition is not NEVER:
            module.references[id(site)] = (self.current_guard(), self.owner)

    def _note_import(self, value: Any) -> None:
        """An import may add names to another module, as sklearn.experimental does."""
        imports = self.code.imports.setdefault(self.module, {})
        imports[value] = any_of(imports.get(value, NEVER), self.current_guard().condition)

    def _assign(self, node: ast.Assign) -> None:
        match node.targets, node.value:
            case [ast.Tuple(targets)], ast.Tuple(parts) if len(targets) == len(parts):
                for target, value in zip(targets, [self.value(one) for one in parts], strict=True):
                    self.store(target, value)
            case [ast.Name("pytestmark")], marks:
                each = marks.elts if isinstance(marks, ast.List | ast.Tuple) else [marks]
                self.remaining = all_of(self.remaining, *map(self._unless_skipped, each))
            case [ast.Name(name)], ast.Call() as mark if last_name(mark).lower() in _SKIPPING:
                self.bind(name, SkipMark(self._unless_skipped(mark)))
            case _:
                value = self.value(node.value)
                for target in node.targets:
                    self.store(target, value)

    def _annotated(self, node: ast.AnnAssign) -> None:
        declared = self._annotation(node.annotation, evaluated=not isinstance(self.owner, Function))
        value = self.value(node.value) if node.value else None
        if declared and not isinstance(value, Collection) and not is_version(value):
            value = value if isinstance(value, Call) and value.base.names else declared
        if node.value or self.scope.is_class:
            self.store(node.target, value)

    def _augmented(self, node: ast.AugAssign) -> None:
        held = self.value(node.target)
        self.value(node.value)
        self.store(node.target, Collection(held.kind, exact=False) if isinstance(held, Collection) else None)

    def store(self, target: ast.expr, value: Value) -> None:
        if self.sets_flags:
            value = as_a_flag(value)
        match target:
            case ast.Name(name):
                self.bind(name, value)
            case ast.Tuple(parts) | ast.List(parts):
                self._unpack(parts, value)
            case ast.Starred(part):
                self.store(part, None)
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

    def _unpack(self, targets: Sequence[ast.expr], value: Value) -> None:
        whole = None
        if isinstance(value, Measured):
            whole = value.expression
        elif is_version(value):
            with contextlib.suppress(Unspellable):
                whole = spelled(value)
        for position, target in enumerate(targets):
            if isinstance(target, ast.Starred):
                whole = None
            if not is_version(value):
                self.store(target, None)
            else:
                self.store(target, part_of(whole, position) if whole else VERSION)

    def _delete(self, node: ast.Delete) -> None:
        for target in node.targets:
            self.store(target, None)

    def _function(self, node: ast.FunctionDef | ast.AsyncFunctionDef) -> None:
        function = self.code.definitions.get(id(node))
        if not isinstance(function, Function):
            function = self.code.definitions[id(node)] = Function(node, self.module, self.unit, self.owner)
        scope, arguments = self.scope, node.args
        while scope.is_class and scope.parent:
            scope = scope.parent
        function.scope, function.guard = scope, self._guard_of_body(node.decorator_list)
        function.decorators = frozenset(map(last_name, node.decorator_list))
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
            function.parameters.setdefault(one.arg, Parameter())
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
        reader.guard = self._guard_of_body(node.decorator_list)
        reader.block(node.body)
        own.members = reader.scope.names
        for name, member in own.members.items():
            if not isinstance(member, Function):
                self.code.store(own.slots.setdefault(name, Slot()), id(node), member)
        self.bind(node.name, own)

    def _guard_of_body(self, decorators: Sequence[ast.expr]) -> Guard:
        """A handler around a definition catches nothing that the body raises later."""
        return Guard(all_of(self.current_guard().condition, *map(self._unless_skipped, decorators)))

    def _unless_skipped(self, decorator: ast.expr) -> Condition:
        """Read a decorator, and return the condition under which it lets a test run."""
        if isinstance(decorator, ast.Call) and decorator.args:
            name = last_name(decorator).lower()
            if name in _SKIPPING:
                for part in (
                    decorator.func,
                    *decorator.args[1:],
                    *(word.value for word in decorator.keywords),
                ):
                    self.value(part)
                tested = self.tested(decorator.args[0])
                return tested.fails if name == "skipif" else tested.holds
        value = self.value(decorator)
        if isinstance(value, SkipMark):
            return value.unless_skipped
        return UNSURE if is_version(value) else ALWAYS

    def _annotation(self, node: ast.expr, evaluated: bool) -> Value:
        if evaluated and not isinstance(node, (ast.Name, ast.Constant)) and not self._postpones_annotations():
            guard = self.guard
            self.guard = guard.only_if(_EVALUATING_ANNOTATIONS)
            self.value(node)
            self.guard = guard
        return self.instance_of(node)

    def _postpones_annotations(self) -> bool:
        return any(_POSTPONED.search(unit.text, 0, 10_000) for unit in self.module.units)

    def instance_of(self, node: ast.expr) -> Value:
        match node:
            case ast.Constant(None):
                return Constant(None)
            case ast.Constant(str(text)):
                body = parsed(text.strip()).tree.body
                return self.instance_of(body[0].value) if body and isinstance(body[0], ast.Expr) else None
            case ast.BinOp(left, ast.BitOr(), right):
                return joined([self.instance_of(left), self.instance_of(right)])
            case ast.Tuple(parts) if parts:
                return joined([self.instance_of(one) for one in parts])
            case ast.Subscript(generic, inner):
                return self.instance_of(inner if last_name(generic) in ("Optional", "Union") else generic)
        kind = self.unrecorded(node)
        if isinstance(kind, Library):
            return Instance(kind) if self.code.is_wanted(kind) and kind.package != "typing" else None
        return kind.instance if isinstance(kind, Class) else None

    def _return(self, node: ast.Return) -> Exit:
        value = self.value(node.value) if node.value else Constant(None)
        condition = self.current_guard().condition
        is_a_flag = self.sets_flags or condition.kind == Kind.VERSION
        self.returned.append((condition, as_a_flag(value) if is_a_flag else value))
        return "leaves"

    def _expression(self, node: ast.Expr) -> Exit:
        self.value(node.value)
        return "leaves" if self.guard.condition is not ALWAYS and _ends_as_planned(node.value) else None

    def _other(self, node: ast.stmt) -> Exit:
        # Not by its class, which Python 3.11 lacks. Its value is not evaluated until somebody asks for it.
        if type(node).__name__ == "TypeAlias":
            self.store(vars(node)["name"], None)
        else:
            self._computed(node)
        return "raises" if isinstance(node, ast.Raise) else None


def _ends_as_planned(node: ast.expr) -> bool:
    """Return whether this skips a test, or ends the program without an error."""
    if not isinstance(node, ast.Call):
        return False
    if last_name(node) != "exit" or code_of(node.func) not in EXITS:
        return last_name(node) in ("skip", "skipTest")
    return all(isinstance(code, ast.Call) or getattr(code, "value", 1) in (0, None) for code in node.args)


_Reader = StatementReader
_READERS: dict[type[ast.AST], Callable[[StatementReader, Any], Exit]] = {
    ast.If: _Reader.read_if,
    ast.Assert: _Reader.read_assert,
    ast.Match: _Reader.read_match,
    ast.Import: _Reader._import,
    ast.ImportFrom: _Reader._import_from,
    ast.Assign: _Reader._assign,
    ast.AnnAssign: _Reader._annotated,
    ast.AugAssign: _Reader._augmented,
    ast.Delete: _Reader._delete,
    ast.ClassDef: _Reader._class,
    ast.Return: _Reader._return,
    ast.Expr: _Reader._expression,
    **dict.fromkeys([ast.For, ast.AsyncFor, ast.While], _Reader.read_loop),
    **dict.fromkeys([ast.Try, ast.TryStar], _Reader.read_try),
    **dict.fromkeys([ast.With, ast.AsyncWith], _Reader.read_with),
    **dict.fromkeys([ast.FunctionDef, ast.AsyncFunctionDef], _Reader._function),
    **dict.fromkeys([ast.Break, ast.Continue], lambda _, __: "leaves"),
}
