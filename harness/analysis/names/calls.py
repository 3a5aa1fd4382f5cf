"""The second layer of the reader: calls of libraries, of the team's own code and of built-in functions."""

import ast
import re
from collections.abc import Collection, Sequence

from harness.analysis.imports.statements import IMPORTERS
from harness.analysis.names.conditions import CheckKind
from harness.analysis.names.definitions import Class, Function, OwnInstance, UntypedCall
from harness.analysis.names.lookups import BUILT_INS, NameReader
from harness.analysis.names.models import MAKERS_FROM_A_MAPPING, unfilled
from harness.analysis.names.spelling import kind_of
from harness.analysis.names.value_operations import is_version, joined, text_in
from harness.analysis.names.values import (
    ABSENT,
    VERSION,
    Arguments,
    Assignment,
    Call,
    Constant,
    Either,
    Element,
    Instance,
    KnownCollection,
    LibraryValue,
    Measured,
    Value,
)
from harness.analysis.source.parsing import last_name

_VERSION_HELPER = re.compile(r"(?:^|_)(?:version|VERSION)(?:_|$)|^IS_\w*\d|^PY\d+$")
# A test of what these return is still a test of their argument.
_KEEPS_A_CHECK = ("bool", "int", "len", "callable")
_MAKES_A_PATH = (("os.path.join",), ("pathlib.Path",))


class CallReader(NameReader):
    """Reads calls, and passes their arguments on to the team's own functions."""

    def read_call(self, node: ast.Call) -> Value:
        """Read a call, record what it uses, and return what is known of its result."""
        function = node.func
        name = last_name(node)
        if name in IMPORTERS:
            self.record_import_site(node)
        if isinstance(function, ast.Attribute) and _is_super(function.value):
            callee, steps = self._inherited_attribute(function)
        else:
            callee, steps = self.follow_name(function)
        if callee is None and isinstance(function, ast.Name) and name in BUILT_INS:
            return self._call_built_in(name, node)
        arguments = self._read_arguments(node)
        is_about_versions = is_version(callee) or any(map(is_version, arguments.positional))
        result: Value = None
        if isinstance(callee, LibraryValue):
            result = self._call_library(Call(callee, arguments), steps + 1, node)
        elif callee is not None:
            result = self._call_own_code(callee, arguments, node)
        else:
            if isinstance(function, ast.Attribute):
                self._record_untyped_call(node)
                self._make_from_a_mapping(function, arguments, node)
            # It may be a helper from a module that could not be read, such as is_keras_version("3").
            if _VERSION_HELPER.search(name):
                is_about_versions = True
        if is_about_versions:
            return VERSION
        return result

    def forget_arguments(self, node: ast.expr) -> None:
        """Note that the code changes an object, so that its constructor's arguments no longer describe it."""
        if isinstance(node, ast.Name):
            value = self.scope.names.get(node.id)
            if isinstance(value, Call):
                self.scope.names[node.id] = Either([value])

    def measured(self, node: ast.expr, kind: CheckKind) -> Measured | None:
        """Return the node as a value that each side computes by itself, or None if no side can."""
        if kind == CheckKind.OTHER:
            return None
        expression = self.check_writer().expression(node)
        if expression:
            return Measured(expression, kind)
        return None

    def computed_from_a_library(
        self, node: ast.expr, operands: Sequence[ast.expr], values: Sequence[Value]
    ) -> Value:
        """Return what is computed from a library's name and literals alone, such as `lib.API_LEVEL >= 2`."""
        kinds = [kind_of(value) for value in values]
        if not any(kinds):
            return None
        if CheckKind.VERSION in kinds:
            return VERSION
        other_operands = [
            operand for operand, kind in zip(operands, kinds, strict=False) if kind == CheckKind.OTHER
        ]
        if len(other_operands) == len(operands) - 1 and all(map(_is_literal, other_operands)):
            return self.measured(node, max(kinds))
        return None

    def _read_arguments(self, node: ast.Call) -> Arguments:
        arguments = Arguments([], {})
        for argument in node.args:
            value = self.value(argument)
            if type(argument) is ast.Starred:
                arguments.more_positional = True
            if not arguments.more_positional:
                arguments.positional.append(value)
        for keyword in node.keywords:
            value = self.value(keyword.value)
            if keyword.arg:
                arguments.keywords[keyword.arg] = value
            elif (keywords := _as_keywords(value)) is not None:
                arguments.keywords.update(keywords)
            else:
                arguments.more_keywords = True
        return arguments

    def _call_library(self, call: Call, steps: int, node: ast.Call) -> Value:
        function = node.func
        self.record_use(call, steps, node, function.end_lineno)
        if not call.package:
            self._record_untyped_call(node)
        positional = call.arguments.positional
        if call.base.names in _MAKES_A_PATH and positional:
            if len(positional) == 1:
                return positional[0]
            return text_ending_in(positional[-1], "folder/")
        if isinstance(function, ast.Attribute) and function.attr.startswith("set_"):
            self.forget_arguments(function.value)
        return call

    def _record_untyped_call(self, node: ast.Call) -> None:
        self.owner.untyped.append(
            UntypedCall(last_name(node), self.unit, node.func.end_lineno or node.lineno)
        )

    def _call_own_code(self, callee: Value, arguments: Arguments, node: ast.Call) -> Value:
        if isinstance(node.func, (ast.Name, ast.Attribute)):
            self.record_reference(callee, node.func, runs_it=True)
        for argument in (*arguments.positional, *arguments.keywords.values()):
            # The callee may change it.
            if isinstance(argument, KnownCollection) and argument.kind == "dict":
                argument.exact = False
        is_behind_a_check = self.guard.condition.kind == CheckKind.VERSION
        if not isinstance(callee, Class):
            return self.codebase.call(callee, arguments, self.site(node), is_behind_a_check=is_behind_a_check)
        is_spelled_out = not arguments.positional and not arguments.has_more
        self._make_a_model(callee, arguments.keywords if is_spelled_out else None, node)
        if initializer := callee.initializer():
            self.codebase.call(
                initializer.bound,
                arguments,
                self.site(node),
                needs_result=False,
                is_behind_a_check=is_behind_a_check,
            )
        elif not callee.class_defining("__init__"):
            self._call_inherited_initializer(callee, arguments, node)
        return callee.instance

    def _make_from_a_mapping(self, method: ast.Attribute, arguments: Arguments, node: ast.Call) -> None:
        if (
            method.attr in MAKERS_FROM_A_MAPPING
            and isinstance(method.value, ast.Name)
            and arguments.positional
        ):
            _, own_class = self.scope.find(method.value.id)
            given = _as_keywords(arguments.positional[0])
            if isinstance(own_class, Class) and given is not None:
                self._make_a_model(own_class, given, node)

    def _make_a_model(self, own_class: Class, given: Collection[str] | None, node: ast.Call) -> None:
        if model := unfilled(own_class, given):
            self.record_use(model, 1, node, node.func.end_lineno)

    def _call_inherited_initializer(self, own_class: Class, arguments: Arguments, node: ast.Call) -> None:
        """Record that the arguments go to a library's `__init__`, unless something may change them first."""
        base = own_class.inherited()
        may_change_them = any(heir.is_decorated or "__new__" in heir.members for heir in own_class.lineage())
        if isinstance(base, Instance) and not may_change_them:
            self.record_use(Call(base.attribute("__init__"), arguments), 1, node, node.func.end_lineno)

    def _inherited_attribute(self, node: ast.Attribute) -> tuple[Value, int]:
        """Return what `follow_name` does, for `super().name`."""
        own_class = self.owner.parent
        if not isinstance(own_class, Class):
            return None, 0
        if defining := own_class.class_defining(node.attr, only_bases=True):
            member = defining.members[node.attr]
            if isinstance(member, Function):
                return member.bound, 0
            return None, 0
        base = own_class.inherited()
        # With several bases it is no Instance, and it is not known which of them comes first.
        if not isinstance(base, Instance):
            return None, 0
        return base.attribute(node.attr), 1

    def _call_built_in(self, name: str, node: ast.Call) -> Value:
        arguments = self._read_arguments(node)
        positional = arguments.positional
        subject = positional[0] if positional else None
        if any(map(is_version, positional)):
            return VERSION
        if name in _KEEPS_A_CHECK and kind_of(subject) in (CheckKind.CONSTANT, CheckKind.STATE):
            return self.computed_from_a_library(node, node.args, positional)
        if name in ("isinstance", "type") and positional and isinstance(node.args[0], ast.Name):
            # Code that asks for a value's class expects it to have several.
            self.scope.names[node.args[0].id] = None
        if name == "dict":
            keys = [Constant(key) for key in arguments.keywords]
            exact = not node.args and not arguments.more_keywords
            return KnownCollection("dict", list(arguments.keywords.values()), keys, exact=exact)
        if name == "next" and isinstance(subject, LibraryValue):
            return Element(subject)
        if name == "str" and text_in(subject) is not None:
            return subject
        if name in ("getattr", "setattr", "hasattr", "dir", "vars") and positional:
            return self._call_on_attributes(name, node, positional)
        return None

    def _call_on_attributes(self, name: str, node: ast.Call, positional: Sequence[Value]) -> Value:
        """Read a call of `getattr`, or of another built-in function that deals with attributes."""
        subject = positional[0]
        attribute = text_in(positional[1]) if len(positional) > 1 else None
        if isinstance(subject, OwnInstance):
            subject = _library_base_holding(subject.own_class, attribute)
        if not isinstance(subject, LibraryValue) or not subject.package:
            return None
        if name in ("hasattr", "dir", "vars"):
            return VERSION
        # Of a name that the code puts together, only the end is known.
        if not attribute or (isinstance(positional[1], Constant) and not positional[1].exact):
            return None
        if name == "setattr":
            self.codebase.assigned.add(Assignment.to(subject, attribute))
            return None
        return self._call_getattr(self.codebase.library_attribute(subject, attribute), node, positional[2:])

    def _call_getattr(self, attribute: LibraryValue, node: ast.Call, defaults: Sequence[Value]) -> Value:
        if len(node.args) == 2:
            self.record_use(attribute, 1, node, node.lineno)
            return attribute
        value = joined([attribute, ABSENT, *defaults])
        if isinstance(value, Either) and not is_version(attribute):
            value.expression = self.check_writer().expression(node)
            return value
        return VERSION


def text_ending_in(end: Value, start: str) -> Value:
    """Return a text of which only the end is known. `start` stands in for the rest."""
    text = text_in(end)
    if text is None:
        return None
    return Constant(start + text, exact=False)


def _library_base_holding(own_class: Class, attribute: str | None) -> Value:
    """Return the library's object from which an instance would inherit this attribute.

    The instance's own state, such as whether it has been fitted, is the same on both sides, and gives None.
    """
    if not attribute or attribute.endswith("_"):
        return None
    slot = own_class.slots.get(attribute)
    if slot and slot.stored:
        return None
    return own_class.inherited()


def _as_keywords(value: Value) -> dict[str, Value] | None:
    """Return the keywords that `**value` gives, or None if they are not known."""
    if not isinstance(value, KnownCollection) or not value.exact:
        return None
    names = [name for name in map(text_in, value.keys) if name is not None]
    if len(names) < len(value.keys):
        return None
    return dict(zip(names, value.items, strict=False))


def _is_literal(node: ast.expr) -> bool:
    if isinstance(node, ast.Tuple | ast.List | ast.Set):
        parts = node.elts
    else:
        parts = [node]
    return all(isinstance(part, ast.Constant) for part in parts)


def _is_super(node: ast.expr) -> bool:
    return isinstance(node, ast.Call) and isinstance(node.func, ast.Name) and node.func.id == "super"
