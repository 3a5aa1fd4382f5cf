"""The uses of libraries, as questions for guest/api/. Pure."""

import math
from collections.abc import Iterable, Mapping
from fnmatch import fnmatchcase
from functools import cache

from harness.analysis.names.conditions import Branches, Condition
from harness.analysis.names.values import (
    ABSENT,
    VERSION,
    Attribute,
    Call,
    Collection,
    Constant,
    Derived,
    Either,
    Imported,
    Instance,
    Library,
    Starred,
    Value,
    renamed,
)
from harness.core.facts import ApiFacts

Question = tuple[object, ...]
NO_QUESTION: Question = ("nothing",)
LONGEST_LITERAL = 2000


class Questions:
    """Each is asked once, however many lines lead to it. `position` has that of each value."""

    def __init__(
        self,
        imports: Mapping[Imported, Condition],
        used: Iterable[Library],
        facts: ApiFacts,
        variables: Mapping[str, str],
    ) -> None:
        self.variables = variables
        self._asked: list[Question] = []
        self.position: dict[Library, int] = {}
        self._known: dict[object, int] = {}

        @cache
        def may_be_harmless(names: tuple[str, ...]) -> bool:
            return any(
                fnmatchcase(renamed(one, facts.aliases), glob) for one in names for glob in facts.harmless
            )

        self._may_be_harmless = may_be_harmless
        needed, waiting = set[Library](), list(used)
        while waiting:
            if (value := waiting.pop()) not in needed:
                needed.add(value)
                waiting += value.parts
        for value in (*imports, *sorted(needed, key=lambda one: one.serial)):
            question = self._question(value)
            key = (question, *value.conditions) if isinstance(value, Either) else question
            if key not in self._known:
                self._known[key] = len(self._asked)
                self._asked.append(question)
            self.position[value] = self._known[key]
        self._choices = [value for value in needed if isinstance(value, Either) and value.conditions]
        self._unused_imports = {
            value: condition for value, condition in imports.items() if value not in needed
        }

    def asked_where(self, branches: Branches) -> list[Question]:
        """Return the questions for a side that takes these branches. Their positions are the same for all."""
        asked = list(self._asked)
        for choice in self._choices:
            asked[self.position[choice]] = self._either(choice.members_where(branches))
        for value, condition in self._unused_imports.items():
            if not branches.surely(condition):
                asked[self.position[value]] = NO_QUESTION
        return asked

    def _either(self, members: Iterable[Library]) -> Question:
        return ("either", tuple(sorted({self.position[member] for member in members})))

    def _question(self, value: Library) -> Question:
        position = self.position
        if isinstance(value, Imported):
            return ("import", value.module, value.name)
        if isinstance(value, Starred):
            return ("starred", tuple(position[one] for one in value.modules), value.name)
        if isinstance(value, Either):
            return self._either(value.members)
        if not isinstance(value, Derived):
            return NO_QUESTION
        if isinstance(value, Attribute):
            return ("attribute", position[value.base], value.name)
        if not isinstance(value, Call):
            return ("instance" if isinstance(value, Instance) else "item", position[value.base])
        arguments, text = (
            value.arguments,
            literal_text if self._may_be_harmless(value.base.names) else lambda _: None,
        )
        keywords = tuple([(name, text(one)) for name, one in arguments.keywords.items()])
        more = arguments.more_positional or arguments.more_keywords
        return ("call", position[value.base], tuple(map(text, arguments.positional)), keywords, more)


def literal_text(value: Value) -> str | None:
    """As `ast.literal_eval` reads it."""
    if isinstance(value, Constant) and value is not VERSION and value is not ABSENT:
        is_finite = not isinstance(value.value, float) or math.isfinite(value.value)
        return repr(value.value) if is_finite and value.value is not ... else None
    if not isinstance(value, Collection) or not value.exact or value.kind == "set":
        return None
    keys, items = list(map(literal_text, value.keys)), list(map(literal_text, value.items))
    if None in keys or None in items:
        return None
    parts = [f"{key}: {item}" for key, item in zip(keys, items, strict=True)] if keys else items
    opening, closing = {"dict": ("{", "}"), "list": ("[", "]"), "tuple": ("(", ")")}[value.kind]
    text = opening + "".join(f"{one}, " for one in parts) + closing
    return text if len(text) <= LONGEST_LITERAL else None
