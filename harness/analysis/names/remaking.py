"""Writes an expression that makes a value of the team's code again, from literals and libraries alone.

Unlike those of spelling.py, it may call anything, so only guest/api/trials.py evaluates it, in isolation.
A part that may differ from the team's own goes through `_roughly`.
"""

from harness.analysis.names.spelling import LONGEST_EXPRESSION, spelled_import
from harness.analysis.names.values import (
    Attribute,
    Call,
    Constant,
    Derived,
    Either,
    Element,
    Entered,
    Imported,
    Item,
    KnownCollection,
    LibraryValue,
    Part,
    Starred,
    Value,
)

MOST_STEPS = 30
# What the other modules of Python's own give may depend on the machine or on the program's input.
_SELF_CONTAINED_MODULES = ("io", "collections", "decimal", "fractions", "math")


class Remaker:
    """Writes expressions, and notes the `modules` that they import."""

    def __init__(self) -> None:
        self.modules: dict[str, None] = {}
        self._expressions: dict[Value, str | None] = {}

    def expression(self, value: Value, depth: int = 0) -> str | None:
        """Return the expression, or None if too little is known of the value."""
        if value is None or value.is_version or depth > MOST_STEPS:
            return None
        if value not in self._expressions:
            text = self._written(value, depth + 1)
            self._expressions[value] = text if text and len(text) <= LONGEST_EXPRESSION else None
        return self._expressions[value]

    def _written(self, value: Value, depth: int) -> str | None:
        if isinstance(value, Constant):
            return f"({value.value!r})" if value.exact else _roughly(repr(value.value))
        if isinstance(value, KnownCollection):
            return self._collection(value, depth)
        if isinstance(value, Imported):
            self.modules[value.module] = None
            text = spelled_import(value.module, value.name)
            depends_on_the_machine = value.is_standard and value.package not in _SELF_CONTAINED_MODULES
            return _roughly(text) if depends_on_the_machine else text
        if isinstance(value, Starred):
            return f"{self.expression(value.modules[-1])}.{value.name}"
        if isinstance(value, Either):
            return _roughly(self.expression(value.members[0], depth))
        if isinstance(value, Derived) and (base := self.expression(value.base, depth)):
            return self._step(base, value, depth)
        return None

    def _collection(self, collection: KnownCollection, depth: int) -> str | None:
        keys = [self.expression(key, depth) for key in collection.keys]
        items = [self.expression(member, depth) for member in collection.items]
        if not collection.exact or None in keys or None in items:
            return None
        if keys:
            items = [f"({key}, {member})" for key, member in zip(keys, items, strict=True)]
        return f"{collection.kind}([{', '.join(map(str, items))}])"

    def _step(self, base: str, step: LibraryValue, depth: int) -> str | None:
        if isinstance(step, Attribute):
            return f"{base}.{step.name}"
        if isinstance(step, Call):
            return self._call(base, step, depth)
        if isinstance(step, Item):
            return f"{base}[{self.expression(step.index, depth) or _roughly('0')}]"
        if isinstance(step, Element):
            return f"next(iter({base}))"
        if isinstance(step, Part):
            return f"list({base})[{step.index}]"
        if isinstance(step, Entered) and not step.is_async:
            return f"{base}.__enter__()"
        return None

    def _call(self, callee: str, call: Call, depth: int) -> str | None:
        arguments = call.arguments
        given = [self.expression(argument, depth) or _roughly("1") for argument in arguments.positional]
        keywords = {name: self.expression(argument, depth) for name, argument in arguments.keywords.items()}
        given += [f"**{{{name!r}: {text}}}" for name, text in keywords.items() if text]
        text = f"{callee}({', '.join(map(str, given))})"
        if None in keywords.values() or arguments.has_more or call.depends_on_its_caller:
            return _roughly(text)
        return text


def _roughly(expression: str | None) -> str | None:
    return expression and f"_roughly({expression})"
