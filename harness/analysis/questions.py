"""Turns the uses of libraries into questions for guest/api/."""

import math
from collections.abc import Iterable, Mapping
from fnmatch import fnmatchcase

from harness.analysis.names.conditions import Branches, Condition
from harness.analysis.names.value_operations import with_alias_replaced
from harness.analysis.names.values import (
    ABSENT,
    VERSION,
    Attribute,
    Call,
    Constant,
    Derived,
    Either,
    Element,
    Entered,
    Imported,
    Instance,
    Item,
    KnownCollection,
    LibraryValue,
    Part,
    Starred,
    Unfilled,
    Value,
)
from harness.core.facts import ApiFacts

# The name of a kind of step, and then its details. It refers to earlier questions by their positions.
Question = tuple[object, ...]
NO_QUESTION: Question = ("nothing",)
LONGEST_LITERAL = 2000
_PLAIN_STEPS = {Instance: "instance", Item: "item", Element: "element"}
_BRACKETS = {"dict": "{}", "list": "[]", "tuple": "()"}


class Questions:
    """The questions for one process. Each is asked once, however many lines lead to it."""

    def __init__(
        self,
        imports: Mapping[Imported, Condition],
        used: Iterable[LibraryValue],
        facts: ApiFacts,
        variables: Mapping[str, str],
    ) -> None:
        self.variables = variables
        # For each value, the position of its question.
        self.position: dict[LibraryValue, int] = {}
        self._facts = facts
        self._questions: list[Question] = []
        self._harmless_by_names: dict[tuple[str, ...], bool] = {}
        needed = _with_their_parts(used)
        self._add_all([*imports, *sorted(needed, key=lambda value: value.serial)])
        self._choices = [value for value in needed if isinstance(value, Either) and value.conditions]
        self._unused_imports = {
            value: condition for value, condition in imports.items() if value not in needed
        }

    def for_branches(self, branches: Branches) -> list[Question]:
        """Return the questions for a side that takes these branches. Their positions are the same for all."""
        questions = list(self._questions)
        for choice in self._choices:
            questions[self.position[choice]] = self._either_question(choice.members_where(branches))
        for value, condition in self._unused_imports.items():
            if not branches.surely(condition):
                questions[self.position[value]] = NO_QUESTION
        return questions

    def _add_all(self, values: Iterable[LibraryValue]) -> None:
        positions: dict[object, int] = {}
        for value in values:
            question = self._question(value)
            key = question
            if isinstance(value, Either):
                key = (question, *value.conditions)
            if key not in positions:
                positions[key] = len(self._questions)
                self._questions.append(question)
            self.position[value] = positions[key]

    def _question(self, value: LibraryValue) -> Question:
        if isinstance(value, Attribute):
            return ("attribute", self.position[value.base], value.name)
        if isinstance(value, Call):
            return self._call_question(value)
        if isinstance(value, Imported):
            return ("import", value.module, value.name)
        if isinstance(value, Starred):
            return ("starred", tuple(self.position[module] for module in value.modules), value.name)
        if isinstance(value, Either):
            return self._either_question(value.members)
        if isinstance(value, Derived):
            return _question_about_a_step(value, self.position[value.base])
        return NO_QUESTION

    def _either_question(self, members: Iterable[LibraryValue]) -> Question:
        return ("either", tuple(sorted({self.position[member] for member in members})))

    def _call_question(self, call: Call) -> Question:
        """Return the question about a call, with the values of its arguments only if a side may make it."""
        arguments = call.arguments
        if self._may_be_harmless(call.base.names):
            positional = tuple(map(literal_text, arguments.positional))
            keywords = {name: literal_text(value) for name, value in arguments.keywords.items()}
        else:
            positional = (None,) * len(arguments.positional)
            keywords = dict.fromkeys(arguments.keywords)
        return ("call", self.position[call.base], positional, tuple(keywords.items()), arguments.has_more)

    def _may_be_harmless(self, names: tuple[str, ...]) -> bool:
        if names not in self._harmless_by_names:
            usual_names = [with_alias_replaced(name, self._facts.aliases) for name in names]
            self._harmless_by_names[names] = any(
                fnmatchcase(name, pattern) for name in usual_names for pattern in self._facts.harmless
            )
        return self._harmless_by_names[names]


def _question_about_a_step(step: Derived, base: int) -> Question:
    if isinstance(step, Part):
        return ("part", base, step.index)
    if isinstance(step, Entered):
        return ("entered", base, "__aenter__" if step.is_async else "__enter__")
    if isinstance(step, Unfilled):
        return ("fields", base, tuple(step.fields))
    return (_PLAIN_STEPS[type(step)], base)


def _with_their_parts(values: Iterable[LibraryValue]) -> set[LibraryValue]:
    """Return the values, and all those through which the code reaches them."""
    needed: set[LibraryValue] = set()
    waiting = list(values)
    while waiting:
        value = waiting.pop()
        if value not in needed:
            needed.add(value)
            waiting += value.parts
    return needed


def literal_text(value: Value) -> str | None:
    """Return a value as text that `ast.literal_eval` reads, or None if it is no literal."""
    if isinstance(value, KnownCollection):
        return _collection_text(value)
    if not isinstance(value, Constant) or value is VERSION or value is ABSENT or value.value is ...:
        return None
    if isinstance(value.value, float) and not math.isfinite(value.value):
        return None
    return repr(value.value)


def _collection_text(collection: KnownCollection) -> str | None:
    if not collection.exact or collection.kind not in _BRACKETS:
        return None
    keys = list(map(literal_text, collection.keys))
    items = list(map(literal_text, collection.items))
    if None in keys or None in items:
        return None
    if keys:
        items = [f"{key}: {member}" for key, member in zip(keys, items, strict=True)]
    opening, closing = tuple(_BRACKETS[collection.kind])
    text = opening + "".join(f"{member}, " for member in items) + closing
    if len(text) <= LONGEST_LITERAL:
        return text
    return None
