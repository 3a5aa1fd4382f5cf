"""The third layer of the reader: what each kind of expression is known to be, and when a test holds."""

import ast
from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

from harness.analysis.guards import pythons_passing
from harness.analysis.names.calls import CallReader, text_ending_in
from harness.analysis.names.choices import chosen
from harness.analysis.names.conditions import (
    ALWAYS,
    UNSURE,
    Check,
    CheckKind,
    CheckOutcome,
    Condition,
    all_of,
    any_of,
    on_pythons,
)
from harness.analysis.names.definitions import Lambda, parameters_of
from harness.analysis.names.spelling import kind_of
from harness.analysis.names.value_operations import is_version, tells_versions
from harness.analysis.names.values import (
    VERSION,
    Constant,
    Element,
    Item,
    KnownCollection,
    LibraryValue,
    Measured,
    Part,
    Value,
)
from harness.core.markers import EVERY_PYTHON


class Tested(NamedTuple):
    """What a test asks about, and the conditions under which it can hold and can fail."""

    kind: CheckKind = CheckKind.OTHER
    holds: Condition = ALWAYS
    fails: Condition = ALWAYS


class ExpressionReader(CallReader):
    """Reads any expression."""

    # Whether the code has a `yield`, which makes its function a generator.
    yields = False
    # It counts the expressions that no side can evaluate, so that those around them need not be tried.
    _unmeasurable = 0

    def value(self, node: ast.expr) -> Value:
        """Read an expression, and return what it is known to be."""
        if type(node) is ast.Constant:
            return Constant(node.value)
        unmeasurable = self._unmeasurable
        read = _READERS.get(type(node), ExpressionReader.read_children)
        value = read(self, node)
        if value is not VERSION:
            return value
        if self._unmeasurable == unmeasurable and (measured := self.measured(node, CheckKind.VERSION)):
            return measured
        self._unmeasurable += 1
        return VERSION

    def read_test(self, test: ast.expr) -> Tested:
        """Read a test, and return when it holds and when it fails."""
        if isinstance(test, ast.UnaryOp) and isinstance(test.op, ast.Not):
            operand = self.read_test(test.operand)
            return Tested(operand.kind, operand.fails, operand.holds)
        if isinstance(test, ast.BoolOp):
            return self._read_operands(test)
        value = self.value(test)
        kind = kind_of(value)
        is_fixed = isinstance(test, ast.Constant) or getattr(test, "id", "") == "TYPE_CHECKING"
        if kind == CheckKind.VERSION or is_fixed:
            pythons = pythons_passing(test)
            if pythons is not None:
                return Tested(kind, on_pythons(pythons), on_pythons(EVERY_PYTHON - pythons))
        if kind == CheckKind.OTHER:
            return Tested()
        if value is VERSION:
            return self.outcomes_of(None, kind)
        if isinstance(value, Measured):
            return self.outcomes_of(value.expression, kind)
        return self.outcomes_of(self.check_writer().expression(test), kind)

    def outcomes_of(self, expression: str | None, kind: CheckKind) -> Tested:
        """Return the conditions of a check, whose expression is None if no side can evaluate it."""
        if expression is None:
            if kind == CheckKind.VERSION:
                return Tested(kind, UNSURE, UNSURE)
            return Tested()
        check = Check(expression, kind, self.unit.path)
        return Tested(kind, CheckOutcome(check, holds=True), CheckOutcome(check, holds=False))

    def read_children(self, node: ast.AST) -> Value:
        """Read the expressions in a node that has no reader of its own."""
        return self.read_all([child for child in ast.iter_child_nodes(node) if isinstance(child, ast.expr)])

    def read_all(self, nodes: Iterable[ast.expr]) -> Value:
        """Read the expressions, and return what is known of anything that is computed from them."""
        values = [self.value(node) for node in nodes]
        if any(map(tells_versions, values)):
            return VERSION
        return None

    def _read_operands(self, node: ast.BoolOp) -> Tested:
        """Read each operand of `and` or `or` as it runs: if those before it leave the result open."""
        outer_guard = self.guard
        is_and = isinstance(node.op, ast.And)
        operands = []
        for operand in node.values:
            tested = self.read_test(operand)
            operands.append(tested)
            if is_and:
                self.guard = self.guard.only_if(tested.holds)
            else:
                self.guard = self.guard.only_if(tested.fails)
        self.guard = outer_guard
        kinds, holds, fails = zip(*operands, strict=True)
        if is_and:
            return Tested(max(kinds), all_of(*holds), any_of(*fails))
        return Tested(max(kinds), any_of(*holds), all_of(*fails))

    def _read_comparison(self, node: ast.Compare) -> Value:
        operands = [node.left, *node.comparators]
        return self.computed_from_a_library(node, operands, [self.value(operand) for operand in operands])

    def _read_subscript(self, node: ast.Subscript) -> Value:
        base = self.value(node.value)
        index = self.value(node.slice)
        if is_version(base):
            return VERSION
        if isinstance(base, LibraryValue):
            return Item(base, index)
        return None

    def _read_binary_operation(self, node: ast.BinOp) -> Value:
        left = self.value(node.left)
        right = self.value(node.right)
        if is_version(left) or is_version(right):
            return VERSION
        if isinstance(node.op, ast.Add):
            return text_ending_in(right, "text")
        if isinstance(node.op, ast.Div):
            return text_ending_in(right, "folder/")
        return None

    def _read_unary_operation(self, node: ast.UnaryOp) -> Value:
        operand = self.value(node.operand)
        if isinstance(node.op, ast.Not):
            return self.computed_from_a_library(node, [node.operand], [operand])
        literal = operand.value if isinstance(operand, Constant) else None
        if isinstance(node.op, ast.USub) and isinstance(literal, (int, float)):
            return Constant(-literal)
        if tells_versions(operand):
            return VERSION
        return None

    def _read_f_string(self, node: ast.JoinedStr) -> Value:
        pieces = [self.value(piece) for piece in node.values]
        if not pieces:
            return None
        if any(map(is_version, pieces)):
            return VERSION
        if len(pieces) == 1:
            return pieces[0]
        return text_ending_in(pieces[-1], "text")

    def _read_sequence(self, node: ast.List | ast.Tuple | ast.Set) -> Value:
        items = [self.value(element) for element in node.elts]
        if any(map(is_version, items)):
            return VERSION
        exact = not any(type(element) is ast.Starred for element in node.elts)
        return KnownCollection(type(node).__name__.lower(), items, exact=exact)

    def _read_dict(self, node: ast.Dict) -> Value:
        keys: list[Value] = []
        for key in node.keys:
            if key is None:
                # This entry is a `**mapping`.
                keys.append(None)
            else:
                keys.append(self.value(key))
        items = [self.value(value_node) for value_node in node.values]
        return KnownCollection("dict", items, keys, exact=None not in node.keys)

    def _read_and_or(self, node: ast.BoolOp) -> Value:
        kind = self._read_operands(node).kind
        if kind == CheckKind.VERSION:
            return VERSION
        return self.measured(node, kind)

    def _read_conditional(self, node: ast.IfExp) -> Value:
        outer_guard = self.guard
        tested = self.read_test(node.test)
        options = []
        for condition, branch in ((tested.holds, node.body), (tested.fails, node.orelse)):
            self.guard = outer_guard.only_if(condition)
            options.append((condition, self.value(branch)))
        self.guard = outer_guard
        value = chosen(options)
        if value is None and tested.holds.kind == CheckKind.VERSION:
            return VERSION
        return value

    def _read_lambda(self, node: ast.Lambda) -> Value:
        self.read_all([*node.args.defaults, *filter(None, node.args.kw_defaults)])
        outer_names = self.scope.names
        unmeasurable = self._unmeasurable
        parameter_names = [parameter.arg for parameter in parameters_of(node.args)]
        self.scope.names = outer_names | dict.fromkeys(parameter_names)
        self.value(node.body)
        self.scope.names = outer_names
        self._unmeasurable = unmeasurable
        return Lambda(node, self.site(node))

    def _read_comprehension(
        self, node: ast.ListComp | ast.SetComp | ast.GeneratorExp | ast.DictComp
    ) -> Value:
        outer_names = self.scope.names
        outer_guard = self.guard
        unmeasurable = self._unmeasurable
        self.scope.names = dict(outer_names)
        sources = [self._enter_loop(loop) for loop in node.generators]
        if isinstance(node, ast.DictComp):
            kind = "dict"
            items = [self.value(node.key), self.value(node.value)]
        else:
            kind = "list"
            items = [self.value(node.elt)]
        self.scope.names = outer_names
        self.guard = outer_guard
        # A part that needs the loop's variable can be evaluated within the whole.
        self._unmeasurable = unmeasurable
        if any(map(is_version, [*sources, *items])):
            return VERSION
        return KnownCollection(kind, items[-1:], exact=False)

    def _enter_loop(self, loop: ast.comprehension) -> Value:
        """Bind the variables of a comprehension's loop, apply its tests, and return what it iterates over."""
        source = self.value(loop.iter)
        for target in ast.walk(loop.target):
            if isinstance(target, ast.Name):
                self.scope.names[target.id] = None
        if isinstance(source, LibraryValue) and not is_version(source):
            self._bind_loop_variables(loop.target, Element(source))
        for test in loop.ifs:
            self.guard = self.guard.only_if(self.read_test(test).holds)
        return source

    def _bind_loop_variables(self, target: ast.expr, value: LibraryValue) -> None:
        if isinstance(target, ast.Name):
            self.scope.names[target.id] = value
        elif isinstance(target, ast.Tuple) and not any(isinstance(part, ast.Starred) for part in target.elts):
            for index, part in enumerate(target.elts):
                self._bind_loop_variables(part, Part(value, index))

    def _read_walrus(self, node: ast.NamedExpr) -> Value:
        value = self.value(node.value)
        self.bind(node.target.id, value)
        return value

    def _read_yield(self, node: ast.Yield | ast.YieldFrom) -> Value:
        self.yields = True
        return self.read_children(node)


_READERS: dict[type[ast.AST], Callable[[ExpressionReader, Any], Value]] = {
    ast.Name: ExpressionReader.read_name,
    ast.Attribute: ExpressionReader.read_name,
    ast.Call: ExpressionReader.read_call,
    ast.Compare: ExpressionReader._read_comparison,
    ast.Subscript: ExpressionReader._read_subscript,
    ast.BinOp: ExpressionReader._read_binary_operation,
    ast.UnaryOp: ExpressionReader._read_unary_operation,
    ast.BoolOp: ExpressionReader._read_and_or,
    ast.IfExp: ExpressionReader._read_conditional,
    ast.JoinedStr: ExpressionReader._read_f_string,
    ast.List: ExpressionReader._read_sequence,
    ast.Tuple: ExpressionReader._read_sequence,
    ast.Set: ExpressionReader._read_sequence,
    ast.Dict: ExpressionReader._read_dict,
    ast.ListComp: ExpressionReader._read_comprehension,
    ast.SetComp: ExpressionReader._read_comprehension,
    ast.DictComp: ExpressionReader._read_comprehension,
    ast.GeneratorExp: ExpressionReader._read_comprehension,
    ast.Lambda: ExpressionReader._read_lambda,
    ast.NamedExpr: ExpressionReader._read_walrus,
    ast.Yield: ExpressionReader._read_yield,
    ast.YieldFrom: ExpressionReader._read_yield,
}
