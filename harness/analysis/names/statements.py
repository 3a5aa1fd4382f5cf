"""The last layer of the reader: imports, assignments and definitions, which give the names their values."""

import ast
import contextlib
from collections.abc import Callable, Sequence
from typing import Any

from harness.analysis.guards import ends_as_planned
from harness.analysis.names.check_writer import part_of
from harness.analysis.names.conditions import (
    ALWAYS,
    NEVER,
    UNSURE,
    CheckKind,
    Condition,
    all_of,
    any_of,
    on_pythons,
)
from harness.analysis.names.definitions import (
    Class,
    DefinitionReference,
    Function,
    Module,
    OwnInstance,
    Parameter,
    Scope,
    Slot,
    parameters_of,
)
from harness.analysis.names.flow import Exit, FlowReader
from harness.analysis.names.models import declared_fields, may_fill_itself, unfilled
from harness.analysis.names.protection import Guard
from harness.analysis.names.spelling import UnspellableError, spelled
from harness.analysis.names.value_operations import as_a_flag, is_version, joined
from harness.analysis.names.values import (
    VERSION,
    Assignment,
    Call,
    Constant,
    Imported,
    Instance,
    KnownCollection,
    LibraryValue,
    Measured,
    Part,
    SkipMark,
    Unfilled,
    Value,
)
from harness.analysis.source.parsing import last_name, minor_number, parse_code
from harness.analysis.source.shelving import ShelvedFunction
from harness.core.pythons import MINORS

# These change neither a function's arguments nor its result.
_PLAIN_DECORATORS = frozenset(
    {"staticmethod", "classmethod", "property", "cached_property", "cache", "lru_cache"}
)
_EVALUATES_ANNOTATIONS = on_pythons(frozenset(minor for minor in MINORS if minor_number(minor) < 14))
_SKIP_MARKS = ("skipif", "skipunless")


class StatementReader(FlowReader):
    """Reads the body of one module, class or function."""

    def read_block(self, body: Sequence[ast.stmt]) -> Exit:
        """Read the statements in their order, and return how they end."""
        statements = iter(body)
        for node in statements:
            read = _READERS.get(type(node), StatementReader._read_other_statement)
            if ending := read(self, node):
                self.skip_dead_code(statements)
                return ending
        return None

    def _read_import(self, node: ast.Import) -> None:
        self.record_import_site(node)
        for alias in node.names:
            module = self._import_module(0, alias.name, alias)
            top_name = alias.name.partition(".")[0]
            if alias.asname or top_name == alias.name:
                self.bind(alias.asname or top_name, module)
            else:
                self.bind(top_name, self._import_module(0, top_name, None))

    def _read_import_from(self, node: ast.ImportFrom) -> None:
        self.record_import_site(node)
        source = self._import_module(node.level, node.module or "", node)
        for alias in node.names:
            if alias.name == "*":
                self._import_everything(source)
            else:
                self.bind(alias.asname or alias.name, self._import_name(source, alias))

    def _import_name(self, source: Module | Imported, alias: ast.alias) -> Value:
        if isinstance(source, Imported):
            return self._import_library(source.module, alias.name)
        _, value = self.codebase.own_attribute(source, alias.name, self.owner)
        if isinstance(value, Module):
            self._record_own_import(value, alias)
        self.record_mention(value, alias)
        return value

    def _import_everything(self, source: Module | Imported) -> None:
        if isinstance(source, Module):
            self.codebase.read(source)
            public_names = [name for name in source.scope.history if not name.startswith("_")]
            for name in public_names:
                self.bind(name, source.scope.value_at_any_time(name))
            libraries = source.star_imports
        else:
            libraries = [source]
        self.module.star_imports = list(dict.fromkeys([*self.module.star_imports, *libraries]))
        self.module.starred_names = {}

    def _import_module(self, level: int, dotted: str, site: ast.AST | None) -> Module | Imported:
        """Return the module that an import finds. One of the team's is noted as run by `site`, if given."""
        path = self.codebase.own_module_path(self.module, level, dotted)
        if path is None:
            return self._import_library(dotted)
        module = self.codebase.module_at(path)
        if site:
            # The packages above it run too.
            for stem in (path, *path.parents[: dotted.count(".")]):
                self._record_own_import(self.codebase.module_at(stem), site)
        return module

    def _record_own_import(self, module: Module, site: ast.AST) -> None:
        if not module.is_a_program and self.guard.condition is not NEVER:
            module.references[id(site)] = DefinitionReference(self.current_guard(), self.run_by, runs_it=True)

    def _import_library(self, module: str, name: str = "") -> Imported:
        """Return an import's value, and record it: it may add names elsewhere, like sklearn.experimental."""
        imported = self.codebase.library(module, name)
        conditions = self.codebase.imports.setdefault(self.module, {})
        conditions[imported] = any_of(conditions.get(imported, NEVER), self.current_guard().condition)
        return imported

    def _read_assignment(self, node: ast.Assign) -> None:
        match node.targets, node.value:
            case [ast.Tuple(targets)], ast.Tuple(parts) if len(targets) == len(parts):
                values = [self.value(part) for part in parts]
                for target, value in zip(targets, values, strict=True):
                    self.store(target, value)
            case [ast.Name("pytestmark")], ast.List(marks) | ast.Tuple(marks):
                self.still_running = all_of(self.still_running, *map(self._unless_skipped, marks))
            case [ast.Name("pytestmark")], mark:
                self.still_running = all_of(self.still_running, self._unless_skipped(mark))
            case [ast.Name(name)], ast.Call() as call if last_name(call).lower() in _SKIP_MARKS:
                self.bind(name, SkipMark(self._unless_skipped(call)))
            case _:
                value = self.value(node.value)
                for target in node.targets:
                    self.store(target, value)

    def _read_annotated_assignment(self, node: ast.AnnAssign) -> None:
        # Python does not evaluate the annotations of a function's variables.
        declared = self._read_annotation(node.annotation, is_evaluated=not isinstance(self.owner, Function))
        value = self.value(node.value) if node.value else None
        is_a_named_call = isinstance(value, Call) and bool(value.base.names)
        says_more_than_its_class = is_a_named_call or isinstance(value, KnownCollection) or is_version(value)
        if declared and not says_more_than_its_class:
            value = declared
        if node.value or self.scope.is_class:
            self.store(node.target, value)

    def _read_augmented_assignment(self, node: ast.AugAssign) -> None:
        before = self.value(node.target)
        self.value(node.value)
        after = None
        if isinstance(before, KnownCollection):
            after = KnownCollection(before.kind, exact=False)
        self.store(node.target, after)

    def store(self, target: ast.expr, value: Value) -> None:
        """Assign a value to the target of an assignment."""
        if self.sets_flags:
            value = as_a_flag(value)
        match target:
            case ast.Name(name):
                self.bind(name, value)
            case ast.Tuple(parts) | ast.List(parts):
                self._unpack(parts, value)
            case ast.Starred(part):
                self.store(part, None)
            case ast.Attribute():
                self._store_attribute(target, value)
            case ast.Subscript(subject, key):
                self.value(key)
                container = self.value(subject)
                if isinstance(container, KnownCollection):
                    container.exact = False

    def _store_attribute(self, target: ast.Attribute, value: Value) -> None:
        holder = self.value(target.value)
        if isinstance(holder, OwnInstance):
            slot = holder.own_class.slots.setdefault(target.attr, Slot())
            self.codebase.store(slot, self.site(target), value)
            holder = holder.own_class.inherited()
        if isinstance(holder, LibraryValue):
            self.codebase.assigned.add(Assignment.to(holder, target.attr))
            self.forget_arguments(target.value)

    def _unpack(self, targets: Sequence[ast.expr], value: Value) -> None:
        if not is_version(value):
            self._unpack_parts(targets, value)
            return
        expression = None
        with contextlib.suppress(UnspellableError):
            if isinstance(value, Measured):
                expression = value.expression
            else:
                expression = spelled(value)
        for position, target in enumerate(targets):
            # From a star on, the positions are not known.
            if isinstance(target, ast.Starred):
                expression = None
            if expression:
                self.store(target, part_of(expression, position))
            else:
                self.store(target, VERSION)

    def _unpack_parts(self, targets: Sequence[ast.expr], value: Value) -> None:
        has_a_star = any(isinstance(target, ast.Starred) for target in targets)
        for index, target in enumerate(targets):
            if isinstance(value, LibraryValue) and not has_a_star:
                self.store(target, Part(value, index))
            else:
                self.store(target, None)

    def _read_delete(self, node: ast.Delete) -> None:
        for target in node.targets:
            self.store(target, None)

    def _define_function(self, node: ast.FunctionDef | ast.AsyncFunctionDef) -> None:
        """Read a function's decorators and signature. Its body is read later."""
        function = self.codebase.definitions.get(self.site(node))
        if not isinstance(function, Function):
            function = Function(node, self.module, self.unit, self.owner)
            self.codebase.definitions[self.site(node)] = function
        function.scope = self.scope
        # A method does not see the names of its class.
        while function.scope.is_class and function.scope.parent:
            function.scope = function.scope.parent
        # A handler around the definition catches nothing that the body raises later.
        function.guard = Guard(self._guard_under(node.decorator_list).condition)
        function.decorators = frozenset(map(last_name, node.decorator_list))
        function.is_plain = function.decorators <= _PLAIN_DECORATORS
        self._read_signature(function)
        function.is_read = False
        self.codebase.unread_functions.append(function)
        self.bind(node.name, function)

    def _read_signature(self, function: Function) -> None:
        arguments = function.node.args
        positional = [*arguments.posonlyargs, *arguments.args]
        defaults = [
            *zip(reversed(positional), reversed(arguments.defaults), strict=False),
            *zip(arguments.kwonlyargs, arguments.kw_defaults, strict=True),
        ]
        function.defaults = {parameter.arg: self.value(default) for parameter, default in defaults if default}
        annotations = {parameter.arg: parameter.annotation for parameter in parameters_of(arguments)}
        annotations["return"] = function.node.returns
        function.annotated = {
            name: self._read_annotation(annotation, is_evaluated=True)
            for name, annotation in annotations.items()
            if annotation
        }
        for parameter in (*positional, *arguments.kwonlyargs):
            function.parameters.setdefault(parameter.arg, Parameter())

    def _define_class(self, node: ast.ClassDef) -> None:
        own_class = self.codebase.definitions.get(self.site(node))
        if not isinstance(own_class, Class):
            own_class = Class(self.owner)
            self.codebase.definitions[self.site(node)] = own_class
        bases = [self.value(base) for base in node.bases if getattr(base, "id", "") != "object"]
        own_class.bases = [base for base in bases if not _adds_no_attributes(base)]
        own_class.slots = next((base.slots for base in bases if isinstance(base, Class)), own_class.slots)
        own_class.is_decorated = bool(node.decorator_list or node.keywords)
        own_class.uses = []
        own_class.mentions = []
        own_class.untyped = []
        self.read_all(keyword.value for keyword in node.keywords)
        scope = Scope(self.scope, is_class=True)
        reader = StatementReader(self.codebase, self.module, own_class, scope, self.unit)
        reader.guard = self._guard_under(node.decorator_list)
        reader.read_block(node.body)
        own_class.members = scope.names
        for name, member in own_class.members.items():
            if not isinstance(member, Function):
                self.codebase.store(own_class.slots.setdefault(name, Slot()), self.site(node), member)
        self._read_fields(own_class, node, reader)
        self.bind(node.name, own_class)

    def _read_fields(self, own_class: Class, node: ast.ClassDef, reader: "StatementReader") -> None:
        """Note a class's fields, and record each that data from outside the code may leave open."""
        own_class.fields = declared_fields(node, self.unrecorded_value)
        own_class.fills_itself = may_fill_itself(node)
        model = unfilled(own_class, None)
        for field in own_class.fields.values():
            if model and field.if_left_out:
                value = Unfilled(model.base, [field.if_left_out], is_sure=False)
                reader.record_use(value, 1, field.annotation, field.annotation.lineno)

    def _guard_under(self, decorators: Sequence[ast.expr]) -> Guard:
        """Read the decorators of a definition, and return the current guard with their skip marks added."""
        guard = self.current_guard()
        return Guard(all_of(guard.condition, *map(self._unless_skipped, decorators)), guard.inside)

    def _unless_skipped(self, decorator: ast.expr) -> Condition:
        """Read a decorator, and return the condition under which it lets a test run."""
        name = last_name(decorator).lower()
        if isinstance(decorator, ast.Call) and decorator.args and name in _SKIP_MARKS:
            test, *other_arguments = decorator.args
            keywords = [keyword.value for keyword in decorator.keywords]
            self.read_all([decorator.func, *other_arguments, *keywords])
            tested = self.read_test(test)
            if name == "skipif":
                return tested.fails
            return tested.holds
        value = self.value(decorator)
        if isinstance(value, SkipMark):
            return value.unless_skipped
        if is_version(value):
            return UNSURE
        return ALWAYS

    def _read_annotation(self, node: ast.expr, *, is_evaluated: bool) -> Value:
        """Return an instance of what an annotation names, and record its uses where Python evaluates it."""
        may_use_a_library = not isinstance(node, (ast.Name, ast.Constant))
        if is_evaluated and may_use_a_library and not self.module.postpones_annotations:
            outer_guard = self.guard
            self.guard = outer_guard.only_if(_EVALUATES_ANNOTATIONS)
            self.value(node)
            self.guard = outer_guard
        return self.instance_of(node)

    def instance_of(self, node: ast.expr) -> Value:
        """Return an instance of the class that an annotation names."""
        match node:
            case ast.Constant(None):
                return Constant(None)
            case ast.Constant(str(text)):
                body = parse_code(text.strip()).tree.body
                if body and isinstance(body[0], ast.Expr):
                    return self.instance_of(body[0].value)
                return None
            case ast.BinOp(left, ast.BitOr(), right):
                return joined([self.instance_of(left), self.instance_of(right)])
            case ast.Tuple(parts) if parts:
                return joined([self.instance_of(part) for part in parts])
            case ast.Subscript(generic, inner) if last_name(generic) in ("Optional", "Union"):
                return self.instance_of(inner)
            case ast.Subscript(generic):
                return self.instance_of(generic)
        named = self.unrecorded_value(node)
        if isinstance(named, Class):
            return named.instance
        if isinstance(named, LibraryValue) and self.codebase.is_wanted(named) and named.package != "typing":
            return Instance(named)
        return None

    def _read_return(self, node: ast.Return) -> Exit:
        value = self.value(node.value) if node.value else Constant(None)
        condition = self.current_guard().condition
        if self.sets_flags or condition.kind == CheckKind.VERSION:
            value = as_a_flag(value)
        self.returned.append((condition, value))
        return "leaves"

    def _read_jump(self, node: ast.Break | ast.Continue) -> Exit:
        return "leaves"

    def _read_expression_statement(self, node: ast.Expr) -> Exit:
        self.value(node.value)
        if self.guard.condition is not ALWAYS and ends_as_planned(node.value):
            return "leaves"
        return None

    def _read_other_statement(self, node: ast.stmt) -> Exit:
        # Python 3.11 lacks this class. The alias's value is not evaluated until somebody asks for it.
        if type(node).__name__ == "TypeAlias":
            self.store(vars(node)["name"], None)
        else:
            self.read_children(node)
        if isinstance(node, ast.Raise):
            return "raises"
        return None


def _adds_no_attributes(base: Value) -> bool:
    return isinstance(base, LibraryValue) and base.package in ("abc", "typing")


_READERS: dict[type[ast.AST], Callable[[StatementReader, Any], Exit]] = {
    ast.Import: StatementReader._read_import,
    ast.ImportFrom: StatementReader._read_import_from,
    ast.Assign: StatementReader._read_assignment,
    ast.AnnAssign: StatementReader._read_annotated_assignment,
    ast.AugAssign: StatementReader._read_augmented_assignment,
    ast.Delete: StatementReader._read_delete,
    ast.Expr: StatementReader._read_expression_statement,
    ast.FunctionDef: StatementReader._define_function,
    ShelvedFunction: StatementReader._define_function,
    ast.AsyncFunctionDef: StatementReader._define_function,
    ast.ClassDef: StatementReader._define_class,
    ast.Return: StatementReader._read_return,
    ast.Break: StatementReader._read_jump,
    ast.Continue: StatementReader._read_jump,
    ast.If: StatementReader.read_if,
    ast.Assert: StatementReader.read_assert,
    ast.Match: StatementReader.read_match,
    ast.For: StatementReader.read_loop,
    ast.AsyncFor: StatementReader.read_loop,
    ast.While: StatementReader.read_loop,
    ast.Try: StatementReader.read_try,
    ast.TryStar: StatementReader.read_try,
    ast.With: StatementReader.read_with,
    ast.AsyncWith: StatementReader.read_with,
}
