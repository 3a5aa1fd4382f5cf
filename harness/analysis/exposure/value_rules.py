"""Whether one value of the team's code is as a rule describes it. Pure."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from fnmatch import fnmatchcase

from harness.analysis.names.choices import as_taken
from harness.analysis.names.conditions import Branches
from harness.analysis.names.definitions import Bound, Function, Lambda
from harness.analysis.names.values import (
    ABSENT,
    VERSION,
    Attribute,
    Call,
    Collection,
    Constant,
    Either,
    Instance,
    Library,
    Measured,
    Value,
    alternatives,
    renamed,
)
from harness.analysis.source.parsing import code_of
from harness.core.patterns import spans
from harness.core.use_rules import Certainty, UseRule

NO, MAYBE, YES = Certainty


@dataclass(frozen=True)
class ValueJudge:
    """`of_project` judges the fields that are about no value. `given_names` gives each call's `name=`."""

    aliases: Mapping[str, str]
    of_project: Callable[[UseRule], Certainty]
    given_names: Callable[[str], list[Value]]
    branches: Branches

    def judge(self, rule: UseRule, value: Value) -> Certainty:
        if isinstance(value, Library):
            value = as_taken(value, self.branches)
        if isinstance(value, Either):
            found = {self.judge(rule, one) for one in alternatives(value)}
            return found.pop() if len(found) == 1 else MAYBE
        is_unknown = value in (VERSION, ABSENT) or isinstance(value, Measured)
        return qualified(rule, least(self._conditions(rule, None if is_unknown else value)))

    def _conditions(self, rule: UseRule, value: Value) -> Iterator[Certainty]:
        if rule.names:
            yield self._named(rule.names, value)
        yield from (self._argument(value, where.split("|"), one) for where, one in rule.arguments.items())
        if rule.on:
            named = value.base if isinstance(value, Call) else value
            yield self.judge(rule.on, named.base if isinstance(named, Attribute) else None)
        if rule.text is not None:
            text = _text_of(value)
            yield _could_be_data(value) if text is None else Certainty.of(bool(spans(rule.text, text)))
        if rule.name_of:
            names = [_text_of(one) for one in self.given_names(rule.name_of)]
            yield (
                MAYBE
                if _text_of(value) is None
                else YES
                if _text_of(value) in names
                else MAYBE
                if None in names
                else NO
            )
        if rule.kind or rule.item or rule.key or rule.in_order is not None or rule.alike is not None:
            yield from (
                self._of_collection(rule, value) if isinstance(value, Collection) else [_could_be_data(value)]
            )
        yield self.of_project(rule)
        yield from (self.judge(one, value) for one in rule.all_of)
        yield max((self.judge(one, value) for one in rule.any_of), default=YES)
        yield from (self.judge(one, value).negated() for one in rule.unless)

    def _named(self, patterns: Iterable[str], value: Value) -> Certainty:
        named = value.base if isinstance(value, Call | Instance) else value
        if not isinstance(named, Library):
            return MAYBE if value is None else NO
        if is_named(patterns, named, self.aliases):
            return YES if _is_always_named(patterns, named, self.aliases) else MAYBE
        # What a method or a subscript gives has no name of its own.
        by_last_name = isinstance(named, Attribute) and all(one.startswith(".") for one in patterns)
        return NO if named.names or by_last_name else MAYBE

    def _argument(self, value: Value, places: list[str], rule: UseRule) -> Certainty:
        if not isinstance(value, Call):
            return NO if isinstance(value, Library) and value.names else MAYBE
        arguments = value.arguments
        given = {**{str(at): one for at, one in enumerate(arguments.positional)}, **arguments.keywords}
        if place := next((one for one in places if one in given), None):
            return self.judge(rule, given[place])
        hidden = any(
            arguments.more_positional if one.isdigit() else arguments.more_keywords for one in places
        )
        return MAYBE if hidden else NO

    def _of_collection(self, rule: UseRule, value: Collection) -> Iterator[Certainty]:
        otherwise = NO if value.exact else MAYBE
        if rule.kind:
            yield Certainty.of((value.kind == "dict") == (rule.kind == "dict"))
        for part, values in ((rule.item, value.items), (rule.key, value.keys)):
            yield max([otherwise, *(self.judge(part, one) for one in values)]) if part else YES
        if rule.in_order is not None:
            names = [_text_of(one) for one in value.keys or map(_given_name, value.items)]
            known = [one for one in names if one is not None]
            is_sorted = (
                NO
                if known != sorted(known)
                else YES
                if value.exact and (known == names or not names[1:])
                else MAYBE
            )
            yield is_sorted if rule.in_order else is_sorted.negated()
        if rule.alike is not None:
            distinct = {one and one.key for one in value.items}
            are_alike = (
                NO if len(distinct - {None}) > 1 else YES if value.exact and None not in distinct else MAYBE
            )
            yield are_alike if rule.alike else are_alike.negated()


def is_named(patterns: Iterable[str], value: Library, aliases: Mapping[str, str]) -> bool:
    names = [renamed(one, aliases) for one in value.names]
    last = f".{getattr(value, 'name', '')}"
    return any(one == last or any(fnmatchcase(name, one) for name in names) for one in patterns)


def _is_always_named(patterns: Iterable[str], value: Library, aliases: Mapping[str, str]) -> bool:
    """A name that several branches bind has to match after each of them."""
    start = value
    while isinstance(start, Attribute):
        start = start.base
    if not isinstance(start, Either) or f".{getattr(value, 'name', '')}" in patterns:
        return True
    return all(any(fnmatchcase(renamed(name, aliases), one) for one in patterns) for name in value.names)


def least(certainties: Iterable[Certainty]) -> Certainty:
    found = YES
    for one in certainties:
        if (found := min(found, one)) == NO:
            break
    return found


def qualified(rule: UseRule, found: Certainty) -> Certainty:
    return NO if rule.surely and found == MAYBE else min(found, MAYBE) if rule.possibly else found


def _text_of(value: Value) -> str | None:
    """A literal as `str` gives it, or the code of a function."""
    value = value.function if isinstance(value, Bound) else value
    if isinstance(value, Function | Lambda):
        return code_of(value.node)
    return str(value.value) if isinstance(value, Constant) and value is not VERSION else None


def _could_be_data(value: Value) -> Certainty:
    """A library's class, function or instance is neither a literal nor a collection."""
    if not isinstance(value, Library):
        return MAYBE if value is None else NO
    named = value.base if isinstance(value, Call | Instance) else value
    is_class = bool(named.names) and named.names[0].rpartition(".")[2][:1].isupper() and not named.is_standard
    return NO if is_class or (named is value and value.names and not value.is_standard) else MAYBE


def _given_name(value: Value) -> Value:
    """Of `Input(name=...)`, or of the layer in `Dense(name=...)(x)`."""
    while isinstance(value, Call) and "name" not in value.arguments.keywords:
        value = value.base
    return value.arguments.keywords["name"] if isinstance(value, Call) else None
