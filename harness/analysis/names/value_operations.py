"""Joins the values of values.py, and answers questions about them."""

from collections.abc import Iterable, Iterator, Mapping, Sequence

from harness.analysis.names.values import (
    ABSENT,
    VERSION,
    Attribute,
    Call,
    Constant,
    Either,
    Element,
    Instance,
    Item,
    KnownCollection,
    LibraryValue,
    Measured,
    Part,
    Value,
)


def joined(values: Iterable[Value]) -> Value:
    """Return what is known of a name that may hold any of these values.

    A constant None among them is left out, since code does not use the name while it holds that.
    """
    distinct = list(dict.fromkeys(values))
    if len(distinct) == 1:
        return distinct[0]
    if any(map(_depends_on_versions, distinct)):
        return VERSION
    is_optional = ABSENT in distinct
    usable = [value for value in distinct if not is_none(value)]
    libraries = [value for value in usable if isinstance(value, LibraryValue)]
    if libraries and len(libraries) == len(usable) and (len(usable) > 1 or is_optional):
        return Either(libraries, optional=is_optional)
    if is_optional:
        return VERSION
    if len(usable) == 1:
        # As an argument, a constant may still be None.
        if isinstance(usable[0], Constant):
            return None
        return usable[0]
    return _joined_collections(usable)


def _joined_collections(values: Sequence[Value]) -> KnownCollection | None:
    """Return a collection with unknown items if all the values are collections of one kind."""
    collections = [value for value in values if isinstance(value, KnownCollection)]
    kinds = {collection.kind for collection in collections}
    if len(collections) < len(values) or len(kinds) != 1:
        return None
    return KnownCollection(kinds.pop(), exact=False)


def _depends_on_versions(value: Value) -> bool:
    if isinstance(value, Measured):
        return value.is_version
    return value is VERSION or is_flag(value)


def is_none(value: Value) -> bool:
    """Return whether the value is known to be Python's None."""
    return isinstance(value, Constant) and value.value is None


def is_flag(value: Value) -> bool:
    """Return whether the value is a constant that may record how a check of versions came out."""
    return isinstance(value, Constant) and value.is_a_flag


def text_in(value: Value) -> str | None:
    """Return the string that the value is known to be, or to end in. Return None for any other value."""
    if isinstance(value, Constant) and isinstance(value.value, str) and value is not VERSION:
        return value.value
    return None


def as_a_flag(value: Value) -> Value:
    """Return a value as it is known behind a check of versions, where a constant may record the outcome."""
    if not isinstance(value, Constant) or value is VERSION:
        return value
    if value.value is None:
        return ABSENT
    flag = Constant(value.value, exact=value.exact)
    flag.is_a_flag = True
    return flag


def tells_versions(value: Value) -> bool:
    """Return whether a test of the value may come out differently on the two sides."""
    return value is not None and value.is_version


def is_version(value: Value) -> bool:
    """Return whether what is computed from the value tells versions too.

    That is not so for an optional module: a test of the module tells versions, and its functions do not.
    """
    return value is not None and value.is_version and type(value) is not Either


def alternatives(value: Value) -> Iterator[Value]:
    """Yield each value that this one may be, with every `Either` taken apart."""
    waiting = [value]
    visited: set[Value] = set()
    while waiting:
        alternative = waiting.pop()
        if alternative in visited:
            continue
        visited.add(alternative)
        if isinstance(alternative, Either):
            waiting += alternative.members
        else:
            yield alternative


def display_name(value: LibraryValue, most_steps: int = 6) -> str:
    """Return a name such as `lib.read().head`. Of a long chain, return only the end."""
    if value.names:
        return value.names[0]
    if not most_steps or not value.parts:
        return f"{value.package}.…"
    base = display_name(value.parts[0], most_steps - 1)
    if isinstance(value, Attribute):
        return f"{base}.{value.name}"
    if isinstance(value, Call | Instance):
        return f"{base}()"
    return f"{base}[]" if isinstance(value, Item | Element | Part) else base


def with_alias_replaced(name: str, aliases: Mapping[str, str]) -> str:
    """Return a dotted name with the first alias that it starts with replaced by what that stands for."""
    for alias, meaning in aliases.items():
        if f"{name}.".startswith(f"{alias}."):
            return meaning + name.removeprefix(alias)
    return name
