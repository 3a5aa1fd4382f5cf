"""Reading an expression: what it is known to be, and which uses of libraries it holds."""

import ast
import builtins
import re
from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple

from harness.analysis.imports.guards import IMPORTERS, holds_on
from harness.analysis.names.check_writer import CheckWriter
from harness.analysis.names.choices import chosen
from harness.analysis.names.code import Code
from harness.analysis.names.conditions import (
    ALWAYS,
    NEVER,
    UNSURE,
    Check,
    CheckOutcome,
    Condition,
    Kind,
    all_of,
    any_of,
    on_pythons,
)
from harness.analysis.names.definitions import (
    Bound,
    Class,
    Definition,
    Function,
    Guard,
    ImportSite,
    Lambda,
    Module,
    OwnInstance,
    Scope,
    Use,
    parameters_of,
)
from harness.analysis.names.spelling import kind_of
from harness.analysis.names.values import (
    ABSENT,
    VERSION,
    Arguments,
    Assignment,
    Call,
    Collection,
    Constant,
    Either,
    Instance,
    Item,
    Library,
    Measured,
    Starred,
    Value,
    is_version,
    joined,
    tells_versions,
)
from harness.analysis.source.reading import Unit
from harness.core.markers import EVERY_PYTHON

_BUILT_IN = frozenset(dir(builtins))
_READ_ONLY = frozenset({"get", "items", "keys", "values", "copy", "index", "count"})
_DEFINED = frozenset({Function, Bound, Class})
_UNKNOWN = Library("", (), "unknown")
_VERSION_NAME = re.compile(r"(?:^|_)(?:version|VERSION)(?:_|$)|^IS_\w*\d|^PY\d+$")


class Tested(NamedTuple):
    """What a test asks about, and the conditions under which it can hold and can fail."""

    kind: Kind = Kind.OTHER
    holds: Condition = ALWAYS
    fails: Condition = ALWAYS


class ExpressionReader:
    """`remaining` is the condition under which the code has not left the current block early."""

    def __init__(self, code: Code, module: Module, owner: Definition, scope: Scope, unit: Unit) -> None:
        self.code, self.module, self.owner, self.scope, self.unit = code, module, owner, scope, unit
        self.guard = Guard()
        self.remaining = ALWAYS
        self.yields = False
        # It counts the expressions that no side can evaluate, so that those around them need not be tried.
        self._unmeasurable = 0

    def value(self, node: ast.expr) -> Value:
        if type(node) is ast.Constant:
            return Constant(node.value)
        unmeasurable = self._unmeasurable
        value = _READERS.get(type(node), ExpressionReader._computed)(self, node)
        if value is not VERSION:
            return value
        if self._unmeasurable == unmeasurable and (measured := self._measured(node, Kind.VERSION)):
            return measured
        self._unmeasurable += 1
        return VERSION

    def unrecorded(self, node: ast.expr) -> Value:
        """For an annotation that is never evaluated."""
        before = len(self.owner.uses)
        value = self.value(node)
        del self.owner.uses[before:]
        return value

    def bind(self, name: str, value: Value) -> None:
        scope = self.scope
        shared = self.module.rebound.get(name)
        scope.names[name] = None if shared and scope.parent is None else value
        if self.guard.condition is NEVER:
            return
        scope.ever.setdefault(name, []).append(None if shared else value)
        if shared and (tells_versions(value) or (isinstance(value, Constant) and value.is_a_flag)):
            self.code.store(shared, 0, VERSION)

    def tested(self, test: ast.expr) -> Tested:
        """Read a test, and return when it holds and when it fails."""
        if isinstance(test, ast.UnaryOp) and isinstance(test.op, ast.Not):
            operand = self.tested(test.operand)
            return Tested(operand.kind, operand.fails, operand.holds)
        if isinstance(test, ast.BoolOp):
            return self._operands(test)
        value = self.value(test)
        kind = kind_of(value)
        is_fixed = isinstance(test, ast.Constant) or getattr(test, "id", "") == "TYPE_CHECKING"
        if (kind == Kind.VERSION or is_fixed) and (pythons := holds_on(test)) is not None:
            return Tested(kind, on_pythons(pythons), on_pythons(EVERY_PYTHON - pythons))
        if kind == Kind.OTHER:
            return Tested()
        if value is VERSION:
            return self.outcomes_of(None, kind)
        expression = value.expression if isinstance(value, Measured) else self.writer().expression(test)
        return self.outcomes_of(expression, kind)

    def outcomes_of(self, expression: str | None, kind: Kind) -> Tested:
        """Return the conditions of a check, whose expression is None if no side can evaluate it."""
        if expression is None:
            return Tested(kind, UNSURE, UNSURE) if kind == Kind.VERSION else Tested()
        check = Check(expression, kind, self.unit.path)
        return Tested(kind, CheckOutcome(check, True), CheckOutcome(check, False))

    def _operands(self, node: ast.BoolOp) -> Tested:
        """Read each operand of `and` or `or` as it runs: if those before it leave the result open."""
        guard = self.guard
        is_and = isinstance(node.op, ast.And)
        operands = []
        for operand in node.values:
            operands.append(tested := self.tested(operand))
            self.guard = self.guard.only_if(tested.holds if is_and else tested.fails)
        self.guard = guard
        kinds, holds, fails = zip(*operands, strict=True)
        if is_and:
            return Tested(max(kinds), all_of(*holds), any_of(*fails))
        return Tested(max(kinds), any_of(*holds), all_of(*fails))

    def writer(self) -> CheckWriter:
        return CheckWriter(self.code, self.module, self.owner, self.scope)

    def _measured(self, node: ast.expr, kind: Kind) -> Measured | None:
        expression = self.writer().expression(node) if kind != Kind.OTHER else None
        return Measured(expression, kind) if expression else None

    def _about_a_library(self, node: ast.expr, parts: Sequence[ast.expr], values: Sequence[Value]) -> Value:
        """Return what is computed from libraries' names and literals alone, such as `lib.API_LEVEL >= 2`."""
        kinds = [kind_of(value) for value in values]
        if not any(kinds):
            return None
        if Kind.VERSION in kinds:
            return VERSION
        others = [part for part, kind in zip(parts, kinds, strict=False) if kind == Kind.OTHER]
        is_beside_literals = len(others) == len(parts) - 1 and all(map(_is_literal, others))
        return self._measured(node, max(kinds)) if is_beside_literals else None

    def current_guard(self) -> Guard:
        return self.guard.only_if(self.remaining)

    def note_import_site(self, node: ast.AST) -> None:
        self.code.import_sites[id(node)] = ImportSite(self.current_guard(), self.owner)

    def _record(self, value: Value, steps: int, line: int | None) -> None:
        if steps and isinstance(value, Library) and self.code.is_wanted(value):
            guard = self.current_guard()
            if guard.condition is not NEVER:
                self.owner.uses.append(Use(value, steps, self.unit, line or 1, guard, self.owner))

    def _referred(self, value: Value, node: ast.expr) -> Value:
        named = value.function if isinstance(value, Bound) else value
        if isinstance(named, (Function, Class)):
            named.references[id(node)] = (self.current_guard(), self.owner)
        return value

    def _look_up(self, node: ast.Name) -> tuple[Value, int]:
        """With 1 for a name that `import *` brought, since the name itself may be gone."""
        name = node.id
        module = self.module
        is_bound, value = self.scope.find(name)
        if value is None and name in module.rebound:
            return self.code.take(module.rebound[name], self.owner), 0
        if is_bound:
            return self._referred(value, node) if type(value) in _DEFINED else value, 0
        if not module.stars or name in _BUILT_IN or name.startswith("_"):
            return None, 0
        if name not in module.starred:
            module.starred[name] = Starred(list(module.stars), name)
        return module.starred[name], 1

    def _dotted(self, node: ast.expr) -> tuple[Value, int]:
        """With the number of its last steps that are still to be recorded."""
        if type(node) is ast.Name:
            return self._look_up(node)
        if type(node) is not ast.Attribute:
            return self.value(node), 0
        base, steps = self._dotted(node.value)
        name = node.attr
        if steps and (node.value.end_lineno != node.end_lineno or is_version(base)):
            self._record(base, steps, node.value.end_lineno)
            steps = 0
        if is_version(base) or (base is None and name in ("__version__", "version_info")):
            return VERSION, 0
        if isinstance(base, (Module, Class, OwnInstance)):
            is_own, base = self.code.own_attribute(base, name, self.owner)
            if is_own:
                return self._referred(base, node), 0
        if isinstance(base, Collection):
            base.exact &= name in _READ_ONLY
        if not isinstance(base, Library):
            if base is not None or name not in self.code.wanted_attributes:
                return None, 0
            base = _UNKNOWN
        return self.code.library_attribute(base, name), steps + 1

    def _name(self, node: ast.Name | ast.Attribute) -> Value:
        value, steps = self._look_up(node) if type(node) is ast.Name else self._dotted(node)
        if steps:
            self._record(value, steps, node.end_lineno)
        return value

    def _call(self, node: ast.Call) -> Value:
        function = node.func
        if last_name(node) in IMPORTERS:
            self.note_import_site(node)
        if isinstance(function, ast.Attribute) and _is_call_of(function.value, "super"):
            callee, steps = self._inherited(function)
        else:
            callee, steps = self._dotted(function)
        if callee is None and isinstance(function, ast.Name) and function.id in _BUILT_IN:
            return self._built_in(function.id, node)
        arguments = self._arguments(node)
        about_versions = is_version(callee) or any(map(is_version, arguments.positional))
        result: Value = None
        if isinstance(callee, Library):
            result = Call(callee, arguments)
            self._record(result, steps + 1, function.end_lineno)
            self.owner.untyped += not callee.package
            result = self._after_library_call(result, function)
        elif callee is None:
            self.owner.untyped += isinstance(function, ast.Attribute)
            # A helper of a module that could not be read, such as is_keras_version("3").
            about_versions |= bool(_VERSION_NAME.search(last_name(node)))
        else:
            result = self._own_call(callee, arguments, node)
        return VERSION if about_versions else result

    def _after_library_call(self, call: Call, function: ast.expr) -> Value:
        callee, given = call.base, call.arguments.positional
        if callee.names in (("os.path.join",), ("pathlib.Path",)) and given:
            return _text_ending(given[-1], "folder/") if given[1:] else given[0]
        if isinstance(function, ast.Attribute) and function.attr.startswith("set_"):
            self.changed(function.value)
        return call

    def changed(self, node: ast.expr) -> None:
        """The code changes this object, so its constructor's arguments no longer describe it."""
        if isinstance(node, ast.Name) and isinstance(value := self.scope.names.get(node.id), Call):
            self.scope.names[node.id] = Either([value])

    def _own_call(self, callee: Value, arguments: Arguments, node: ast.Call) -> Value:
        for one in (*arguments.positional, *arguments.keywords.values()):
            if isinstance(one, Collection) and one.kind == "dict":
                one.exact = False
        is_behind_a_check = self.guard.condition.kind == Kind.VERSION
        if not isinstance(callee, Class):
            return self.code.call(callee, arguments, id(node), self.owner, is_behind_a_check)
        if defining := callee.defining("__init__"):
            if isinstance(initializer := defining.members["__init__"], Function):
                self.code.call(initializer.bound, arguments, id(node), None, is_behind_a_check)
        elif isinstance(base := callee.inherited(), Instance) and not any(
            one.decorated or "__new__" in one.members for one in callee.lineage()
        ):
            self._record(Call(base.attribute("__init__"), arguments), 1, node.func.end_lineno)
        return callee.instance

    def _inherited(self, node: ast.Attribute) -> tuple[Value, int]:
        """`super().name`"""
        own = self.owner.parent
        if not isinstance(own, Class):
            return None, 0
        if defining := own.defining(node.attr, above=True):
            member = defining.members[node.attr]
            return self._referred(member.bound if isinstance(member, Function) else None, node), 0
        # With several bases, another one may come first.
        base = own.inherited()
        return (base.attribute(node.attr), 1) if isinstance(base, Instance) else (None, 0)

    def _arguments(self, node: ast.Call) -> Arguments:
        found = Arguments([], {})
        for one in node.args:
            value = self.value(one)
            found.more_positional |= type(one) is ast.Starred
            if not found.more_positional:
                found.positional.append(value)
        for keyword in node.keywords:
            value = self.value(keyword.value)
            if keyword.arg:
                found.keywords[keyword.arg] = value
            elif isinstance(value, Collection) and value.exact and all(map(_is_text, value.keys)):
                names = [str(one.value) for one in value.keys if isinstance(one, Constant)]
                found.keywords.update(zip(names, value.items, strict=False))
            else:
                found.more_keywords = True
        return found

    def _built_in(self, name: str, node: ast.Call) -> Value:
        arguments = self._arguments(node)
        given = arguments.positional
        subject, second = [*given, None, None][:2]
        if any(map(is_version, given)):
            return VERSION
        if name in ("bool", "int", "len", "callable") and kind_of(subject) in (Kind.CONSTANT, Kind.STATE):
            return self._about_a_library(node, node.args, given)
        if name in ("isinstance", "type") and given and isinstance(node.args[0], ast.Name):
            self.scope.names[node.args[0].id] = None
        if name == "dict":
            keys = [Constant(key) for key in arguments.keywords]
            exact = not node.args and not arguments.more_keywords
            return Collection("dict", list(arguments.keywords.values()), keys, exact)
        if name == "str" and _is_text(subject):
            return subject
        attribute = str(second.value) if isinstance(second, Constant) and _is_text(second) else None
        if isinstance(subject, OwnInstance):
            # Its own state, such as whether it has been fitted, is the same on both sides.
            slot = subject.of.slots.get(attribute or "")
            is_state = not attribute or attribute.endswith("_") or (slot and slot.stored)
            subject = None if is_state else subject.of.inherited()
        if not isinstance(subject, Library) or not subject.package:
            return None
        if name == "setattr" and attribute:
            self.code.assigned.add(Assignment.to(subject, attribute))
        if name == "getattr" and attribute:
            found = self.code.library_attribute(subject, attribute)
            self._record(found, len(node.args) == 2, node.lineno)
            if not node.args[2:]:
                return found
            value = joined([found, ABSENT, *given[2:]])
            if isinstance(value, Either) and not is_version(found):
                value.expression = self.writer().expression(node)
                return value
            return VERSION
        return VERSION if name in ("hasattr", "dir", "vars") else None

    def _computed(self, node: ast.AST) -> Value:
        return self._from([one for one in ast.iter_child_nodes(node) if isinstance(one, ast.expr)])

    def _from(self, parts: Iterable[ast.expr]) -> Value:
        values = [self.value(one) for one in parts]
        return VERSION if any(map(tells_versions, values)) else None

    def _comparison(self, node: ast.Compare) -> Value:
        parts = [node.left, *node.comparators]
        return self._about_a_library(node, parts, [self.value(part) for part in parts])

    def _subscript(self, node: ast.Subscript) -> Value:
        base = self.value(node.value)
        self.value(node.slice)
        return VERSION if is_version(base) else Item(base) if isinstance(base, Library) else None

    def _operation(self, node: ast.BinOp) -> Value:
        left, right = self.value(node.left), self.value(node.right)
        if is_version(left) or is_version(right):
            return VERSION
        if isinstance(node.op, (ast.Add, ast.Div)):
            return _text_ending(right, "folder/" if isinstance(node.op, ast.Div) else "text")
        return None

    def _signed(self, node: ast.UnaryOp) -> Value:
        value = self.value(node.operand)
        if (
            isinstance(node.op, ast.USub)
            and isinstance(value, Constant)
            and isinstance(value.value, (int, float))
        ):
            return Constant(-value.value)
        if isinstance(node.op, ast.Not):
            return self._about_a_library(node, [node.operand], [value])
        return VERSION if tells_versions(value) else None

    def _formatted(self, node: ast.JoinedStr) -> Value:
        values = [self.value(one) for one in node.values]
        if any(map(is_version, values)) or not values:
            return VERSION if values else None
        return _text_ending(values[-1], "text") if values[1:] else values[0]

    def _sequence(self, node: ast.List | ast.Tuple | ast.Set) -> Value:
        items = [self.value(one) for one in node.elts]
        if any(map(is_version, items)):
            return VERSION
        exact = not any(type(one) is ast.Starred for one in node.elts)
        return Collection(type(node).__name__.lower(), items, exact=exact)

    def _dict(self, node: ast.Dict) -> Value:
        keys = [self.value(one) if one else None for one in node.keys]
        return Collection("dict", [self.value(one) for one in node.values], keys, None not in node.keys)

    def _boolean(self, node: ast.BoolOp) -> Value:
        kind = self._operands(node).kind
        return VERSION if kind == Kind.VERSION else self._measured(node, kind)

    def _choice(self, node: ast.IfExp) -> Value:
        guard = self.guard
        tested = self.tested(node.test)
        options = []
        for condition, branch in ((tested.holds, node.body), (tested.fails, node.orelse)):
            self.guard = guard.only_if(condition)
            options.append((condition, self.value(branch)))
        self.guard = guard
        value = chosen(options)
        return VERSION if value is None and tested.holds.kind == Kind.VERSION else value

    def _lambda(self, node: ast.Lambda) -> Value:
        self._from([*node.args.defaults, *filter(None, node.args.kw_defaults)])
        names = self.scope.names
        unmeasurable = self._unmeasurable
        self.scope.names = names | dict.fromkeys(one.arg for one in parameters_of(node.args))
        self.value(node.body)
        self.scope.names = names
        self._unmeasurable = unmeasurable
        return Lambda(node)

    def _comprehension(self, node: ast.ListComp | ast.SetComp | ast.GeneratorExp | ast.DictComp) -> Value:
        names, guard, sources = self.scope.names, self.guard, []
        unmeasurable = self._unmeasurable
        self.scope.names = dict(names)
        for loop in node.generators:
            sources.append(self.value(loop.iter))
            targets = (one.id for one in ast.walk(loop.target) if isinstance(one, ast.Name))
            self.scope.names.update(dict.fromkeys(targets))
            for test in loop.ifs:
                self.guard = self.guard.only_if(self.tested(test).holds)
        items = [
            self.value(one)
            for one in ([node.key, node.value] if isinstance(node, ast.DictComp) else [node.elt])
        ]
        self.scope.names, self.guard = names, guard
        # A part that needs the loop's variable can be evaluated within the whole.
        self._unmeasurable = unmeasurable
        if any(map(is_version, [*sources, *items])):
            return VERSION
        return Collection("dict" if isinstance(node, ast.DictComp) else "list", items[-1:], exact=False)

    def _named(self, node: ast.NamedExpr) -> Value:
        self.bind(node.target.id, value := self.value(node.value))
        return value

    def _yield(self, node: ast.Yield | ast.YieldFrom) -> Value:
        self.yields = True
        return self._computed(node)


def last_name(node: ast.expr) -> str:
    """Return the last part of a dotted name, or of the name that is called."""
    node = node.func if isinstance(node, ast.Call) else node
    return node.attr if isinstance(node, ast.Attribute) else getattr(node, "id", "")


def _is_literal(node: ast.expr) -> bool:
    parts = node.elts if isinstance(node, ast.Tuple | ast.List | ast.Set) else [node]
    return all(isinstance(part, ast.Constant) for part in parts)


def _is_call_of(node: ast.expr, name: str) -> bool:
    return isinstance(node, ast.Call) and isinstance(node.func, ast.Name) and node.func.id == name


def _is_text(value: Value) -> bool:
    return isinstance(value, Constant) and isinstance(value.value, str) and value is not VERSION


def _text_ending(end: Value, start: str) -> Value:
    """`start` stands in for the part that is not known."""
    return (
        Constant(f"{start}{end.value}", exact=False) if isinstance(end, Constant) and _is_text(end) else None
    )


_Reader = ExpressionReader
_READERS: dict[type[ast.AST], Callable[[ExpressionReader, Any], Value]] = {
    ast.Compare: _Reader._comparison,
    ast.Call: _Reader._call,
    ast.Subscript: _Reader._subscript,
    ast.BinOp: _Reader._operation,
    ast.UnaryOp: _Reader._signed,
    ast.JoinedStr: _Reader._formatted,
    ast.Dict: _Reader._dict,
    ast.BoolOp: _Reader._boolean,
    ast.IfExp: _Reader._choice,
    ast.Lambda: _Reader._lambda,
    ast.NamedExpr: _Reader._named,
    **dict.fromkeys([ast.Name, ast.Attribute], _Reader._name),
    **dict.fromkeys([ast.List, ast.Tuple, ast.Set], _Reader._sequence),
    **dict.fromkeys([ast.ListComp, ast.SetComp, ast.GeneratorExp, ast.DictComp], _Reader._comprehension),
    **dict.fromkeys([ast.Yield, ast.YieldFrom], _Reader._yield),
}
