"""Decides whether one value of the team's code is as a rule describes it."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase

from harness.analysis.names.choices import as_taken
from harness.analysis.names.conditions import Branches
from harness.analysis.names.definitions import Function, Lambda, unbound
from harness.analysis.names.value_operations import alternatives, with_alias_replaced
from harness.analysis.names.values import (
    ABSENT,
    VERSION,
    Attribute,
    Call,
    Constant,
    Either,
    Instance,
    KnownCollection,
    LibraryValue,
    Measured,
    Value,
)
from harness.analysis.source.parsing import code_of
from harness.core.patterns import match_spans
from harness.core.use_rules import Certainty, UseRule

NO, MAYBE, YES = Certainty


@dataclass(frozen=True)
class ValueJudge:
    """Judges values against the rules of known bugs."""

    aliases: Mapping[str, str]
    # Judges the fields of a rule that are about no value.
    judge_project: Callable[[UseRule], Certainty]
    # Returns the `name=` of each call that matches a pattern.
    given_names: Callable[[str], list[Value]]
    branches: Branches

    def judge(self, rule: UseRule, value: Value) -> Certainty:
        """Return how certain it is that the value is as the rule describes it."""
        if isinstance(value, LibraryValue):
            value = as_taken(value, self.branches)
        if isinstance(value, Either):
            certainties = {self.judge(rule, alternative) for alternative in alternatives(value)}
            if len(certainties) == 1:
                return certainties.pop()
            return MAYBE
        if value in (VERSION, ABSENT) or isinstance(value, Measured):
            value = None
        return qualified(rule, least(self._judge_fields(rule, value)))

    def _judge_fields(self, rule: UseRule, value: Value) -> Iterator[Certainty]:
        """Yield the certainty of each of the rule's fields, so that the caller can stop at the first NO."""
        if rule.names:
            yield self._judge_name(rule.names, value)
        for parameters, argument_rule in rule.arguments.items():
            yield self._judge_argument(argument_rule, value, parameters.split("|"))
        if rule.on:
            yield self.judge(rule.on, _receiver_of(value))
        if rule.text is not None:
            yield _judge_text(rule.text, value)
        if rule.name_of:
            yield self._judge_given_name(rule.name_of, value)
        if rule.kind or rule.item or rule.key or rule.in_order is not None or rule.alike is not None:
            yield from self._judge_collection(rule, value)
        yield self.judge_project(rule)
        yield from (self.judge(part, value) for part in rule.all_of)
        yield max((self.judge(option, value) for option in rule.any_of), default=YES)
        yield from (self.judge(exception, value).negated() for exception in rule.unless)

    def _judge_name(self, patterns: Sequence[str], value: Value) -> Certainty:
        named = value.base if isinstance(value, Call | Instance) else value
        if not isinstance(named, LibraryValue):
            return MAYBE if value is None else NO
        if is_named(patterns, named, self.aliases):
            if _is_always_named(patterns, named, self.aliases):
                return YES
            return MAYBE
        # What a method or a subscript gives has no name of its own.
        by_last_name = isinstance(named, Attribute) and all(pattern.startswith(".") for pattern in patterns)
        if named.names or by_last_name:
            return NO
        return MAYBE

    def _judge_given_name(self, pattern: str, value: Value) -> Certainty:
        """Return whether the value is the `name=` of a call that matches the pattern."""
        text = _text_of(value)
        names = [_text_of(name) for name in self.given_names(pattern)]
        if text is not None and text in names:
            return YES
        if text is None or None in names:
            return MAYBE
        return NO

    def _judge_argument(self, rule: UseRule, value: Value, parameters: Sequence[str]) -> Certainty:
        """Judge the argument that a call gives under one of these keywords or positions."""
        if not isinstance(value, Call):
            if isinstance(value, LibraryValue) and value.names:
                return NO
            return MAYBE
        arguments = value.arguments
        given = {str(position): argument for position, argument in enumerate(arguments.positional)}
        given |= arguments.keywords
        for parameter in parameters:
            if parameter in given:
                return self.judge(rule, given[parameter])
        # It may still be behind a star.
        if arguments.more_positional and any(parameter.isdigit() for parameter in parameters):
            return MAYBE
        if arguments.more_keywords and not all(parameter.isdigit() for parameter in parameters):
            return MAYBE
        return NO

    def _judge_collection(self, rule: UseRule, value: Value) -> Iterator[Certainty]:
        if not isinstance(value, KnownCollection):
            yield _could_be_data(value)
            return
        if rule.kind:
            yield Certainty.of(holds=(value.kind == "dict") == (rule.kind == "dict"))
        of_unknown_members = NO if value.exact else MAYBE
        for member_rule, members in ((rule.item, value.items), (rule.key, value.keys)):
            if member_rule:
                yield max([of_unknown_members, *(self.judge(member_rule, member) for member in members)])
        if rule.in_order is not None:
            yield _as_wanted(_is_sorted(value), wanted=rule.in_order)
        if rule.alike is not None:
            yield _as_wanted(_has_like_items(value), wanted=rule.alike)


def _as_wanted(certainty: Certainty, *, wanted: bool) -> Certainty:
    """Return the certainty of a property, or its opposite if the rule wants the property to be absent."""
    if wanted:
        return certainty
    return certainty.negated()


def _receiver_of(value: Value) -> Value:
    """Return `model` for `model.fit` and for `model.fit(...)`, and None for what is no attribute."""
    if isinstance(value, Call):
        value = value.base
    if isinstance(value, Attribute):
        return value.base
    return None


def _judge_text(pattern: str, value: Value) -> Certainty:
    """Return whether the pattern is found in a literal, or in the code of a function."""
    text = _text_of(value)
    if text is None:
        return _could_be_data(value)
    return Certainty.of(holds=bool(match_spans(pattern, text)))


def _is_sorted(collection: KnownCollection) -> Certainty:
    """Return whether a dict's keys, or else the names that its items were given, are in order."""
    members = collection.keys or map(_given_name, collection.items)
    names = [_text_of(member) for member in members]
    known_names = [name for name in names if name is not None]
    if known_names != sorted(known_names):
        return NO
    if collection.exact and (known_names == names or len(names) < 2):
        return YES
    return MAYBE


def _has_like_items(collection: KnownCollection) -> Certainty:
    """Return whether all the items were reached in the same way."""
    keys = {member.key for member in collection.items if member is not None}
    if len(keys) > 1:
        return NO
    if collection.exact and None not in collection.items:
        return YES
    return MAYBE


def is_named(patterns: Sequence[str], value: LibraryValue, aliases: Mapping[str, str]) -> bool:
    """Return whether one of the value's names matches a pattern. One such as `.fit` is for the last name."""
    return _has_last_name(patterns, value) or any(_matches(patterns, name, aliases) for name in value.names)


def _is_always_named(patterns: Sequence[str], value: LibraryValue, aliases: Mapping[str, str]) -> bool:
    """Return whether a name that several branches bind matches after each of them."""
    start = value
    while isinstance(start, Attribute):
        start = start.base
    if not isinstance(start, Either) or _has_last_name(patterns, value):
        return True
    return all(_matches(patterns, name, aliases) for name in value.names)


def _has_last_name(patterns: Sequence[str], value: LibraryValue) -> bool:
    return f".{getattr(value, 'name', '')}" in patterns


def _matches(patterns: Sequence[str], name: str, aliases: Mapping[str, str]) -> bool:
    usual_name = with_alias_replaced(name, aliases)
    return any(fnmatchcase(usual_name, pattern) for pattern in patterns)


def least(certainties: Iterable[Certainty]) -> Certainty:
    """Return the lowest certainty, without asking for any after a NO."""
    lowest = YES
    for certainty in certainties:
        if certainty == NO:
            return NO
        lowest = min(lowest, certainty)
    return lowest


def qualified(rule: UseRule, certainty: Certainty) -> Certainty:
    """Return a certainty as the rule's `surely` or `possibly` changes it."""
    if rule.surely and certainty == MAYBE:
        return NO
    if rule.possibly:
        return min(certainty, MAYBE)
    return certainty


def _text_of(value: Value) -> str | None:
    """Return a literal as `str` gives it, or the code of a function."""
    value = unbound(value)
    if isinstance(value, Function | Lambda):
        return code_of(value.node)
    if isinstance(value, Constant) and value is not VERSION:
        return str(value.value)
    return None


def _could_be_data(value: Value) -> Certainty:
    """Return whether a value may be a literal or a collection, unlike a library's class or function."""
    if not isinstance(value, LibraryValue):
        return MAYBE if value is None else NO
    named = value.base if isinstance(value, Call | Instance) else value
    is_class = bool(named.names) and named.names[0].rpartition(".")[2][:1].isupper() and not named.is_standard
    is_a_librarys_name = named is value and bool(value.names) and not value.is_standard
    if is_class or is_a_librarys_name:
        return NO
    return MAYBE


def _given_name(value: Value) -> Value:
    """Return the name in `Input(name=...)`, or that of the layer in `Dense(name=...)(x)`."""
    while isinstance(value, Call) and "name" not in value.arguments.keywords:
        value = value.base
    if isinstance(value, Call):
        return value.arguments.keywords["name"]
    return None
