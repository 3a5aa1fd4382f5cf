"""What an expression is known to be. None stands for a value of which nothing is known."""

import itertools
import sys
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from harness.analysis.names.conditions import Branches, Condition, Kind

MOST_NAMES = 8
_serials = itertools.count()


class Known:
    """`key` is equal for values that were reached in the same way."""

    key: int
    is_version = False


Value = Known | None


class Constant(Known):
    """Of a text that is not `exact`, only the end is known."""

    # It is assigned behind a check of versions, so beside another value it may tell which branch was taken.
    is_a_flag = False

    def __init__(self, value: object, exact: bool = True) -> None:
        self.value, self.exact, self.key = value, exact, hash(value)


class Measured(Known):
    """A value that each side can compute by itself, with this expression. See spelling.py."""

    def __init__(self, expression: str, kind: Kind) -> None:
        self.expression = expression
        self.kind = kind
        self.key = hash(expression)
        self.is_version = kind == Kind.VERSION


class SkipMark(Known):
    """A `skipif` that has been given a name, with the condition under which it lets a test run."""

    def __init__(self, unless_skipped: Condition) -> None:
        self.unless_skipped = unless_skipped
        self.key = id(self)


class Collection(Known):
    """A dict, list, tuple or set. It stops being `exact` when the code may have changed it."""

    def __init__(
        self, kind: str, items: Sequence[Value] = (), keys: Sequence[Value] = (), exact: bool = True
    ) -> None:
        self.kind, self.items, self.keys, self.exact = kind, items, keys, exact
        self.key = hash((kind, len(items)))


# What depends on the installed versions and cannot be measured, and the None in the place of a failed import.
VERSION, ABSENT = Constant("version", False), Constant(None, False)
VERSION.is_version = ABSENT.is_version = True


class Library(Known):
    """Something that is not the team's own, as the way in which the code reaches it.

    `names` are its dotted names, if no call is on that way. `package` is "" where the way starts at an
    unknown value. Each has a higher `serial` than its `parts`. `start` is where its last steps set out from.
    """

    def __init__(self, package: str, names: tuple[str, ...], key: object) -> None:
        self.package, self.names, self.key, self.serial = package, names, hash(key), next(_serials)
        self.attributes: dict[str, Attribute] = {}
        self.is_standard = package in sys.stdlib_module_names
        self.start = self

    @property
    def parts(self) -> Sequence["Library"]:
        return ()

    def attribute(self, name: str) -> "Attribute":
        return self.attributes.get(name) or self.attributes.setdefault(name, Attribute(self, name))


class Imported(Library):
    """A module, or the `name` that `from module import name` takes."""

    def __init__(self, module: str, name: str = "") -> None:
        dotted = f"{module}.{name}" if name else module
        super().__init__(module.partition(".")[0], (dotted,), dotted)
        self.module, self.name = module, name


class Starred(Library):
    """A name that only `import *` can have brought, from one of these modules."""

    def __init__(self, modules: Sequence[Imported], name: str) -> None:
        names = tuple(f"{one.module}.{name}" for one in reversed(modules))
        super().__init__(min(modules, key=lambda one: one.is_standard).package, names, names)
        self.modules, self.name = modules, name

    @property
    def parts(self) -> Sequence[Library]:
        return self.modules


class Derived(Library):
    def __init__(self, base: Library, names: tuple[str, ...] = (), step: str = "") -> None:
        super().__init__(base.package, names, (base.key, step or type(self).__name__))
        self.base = base
        self.start = base.start

    @property
    def parts(self) -> Sequence[Library]:
        return (self.base,)


class Attribute(Derived):
    def __init__(self, base: Library, name: str) -> None:
        super().__init__(base, tuple([f"{one}.{name}" for one in base.names]), name)
        self.name = name


@dataclass(slots=True)
class Arguments:
    """With `*` or `**` of something unknown, a call has more than these."""

    positional: list[Value]
    keywords: dict[str, Value]
    more_positional: bool = False
    more_keywords: bool = False


class Call(Derived):
    # A function of the team's returns it, and its arguments are those of just one call of that function.
    depends_on_its_caller = False

    def __init__(self, base: Library, arguments: Arguments) -> None:
        super().__init__(base)
        self.arguments = arguments


class Instance(Derived):
    """Of the class `base` or of a subclass, as an annotation says."""


class Item(Derived):
    """`base[...]`"""


class Either(Library):
    """One of several values. Where a check chooses among them, each member has one of the `conditions`."""

    # How a side can compute it, if it can.
    expression: str | None = None

    def __init__(
        self, members: Sequence[Library], optional: bool = False, conditions: Sequence[Condition] = ()
    ) -> None:
        names = tuple(dict.fromkeys(name for one in members for name in one.names))[:MOST_NAMES]
        package = min(members, key=lambda one: (bool(one.package), one.is_standard)).package
        super().__init__(package, names, frozenset(one.key for one in members))
        self.members, self.is_version = members, optional or any(one.is_version for one in members)
        self.conditions = conditions

    @property
    def parts(self) -> Sequence[Library]:
        return self.members

    def members_where(self, branches: Branches) -> Sequence[Library]:
        """Return the members that it may be on a side that takes these branches."""
        if not self.conditions:
            return self.members
        options = zip(self.conditions, self.members, strict=True)
        return list(dict.fromkeys(member for condition, member in options if branches.possibly(condition)))


class Assignment(NamedTuple):
    """An attribute that the team sets on a package's instance, or else on one of its modules or classes."""

    package: str
    name: str
    on_instance: bool

    @classmethod
    def to(cls, subject: Library, name: str) -> "Assignment":
        return cls(subject.package, name, not subject.names)

    def may_give(self, attribute: Attribute) -> bool:
        return (self.package, self.name) == (attribute.package, attribute.name) and not (
            self.on_instance and attribute.names
        )


def joined(values: Iterable[Value]) -> Value:
    """What is known of a name that may hold any of these. Code does not use the None among them."""
    distinct = list(dict.fromkeys(values))
    if len(distinct) == 1:
        return distinct[0]
    if any(map(_depends_on_versions, distinct)):
        return VERSION
    used = [one for one in distinct if not (isinstance(one, Constant) and one.value is None)]
    libraries = [one for one in used if isinstance(one, Library)]
    if libraries and len(libraries) == len(used) and (used[1:] or ABSENT in distinct):
        return Either(libraries, ABSENT in distinct)
    if ABSENT in distinct:
        return VERSION
    if len(used) == 1:
        # As an argument, it may still be None.
        return None if isinstance(used[0], Constant) else used[0]
    kinds = {one.kind if isinstance(one, Collection) else "" for one in used}
    return Collection(kinds.pop(), exact=False) if len(kinds) == 1 and "" not in kinds else None


def _depends_on_versions(value: Value) -> bool:
    if isinstance(value, Measured):
        return value.is_version
    return value is VERSION or (isinstance(value, Constant) and value.is_a_flag)


def as_a_flag(value: Value) -> Value:
    """Return a value as it is known behind a check of versions, where a constant may record the outcome."""
    if not isinstance(value, Constant) or value is VERSION:
        return value
    if value.value is None:
        return ABSENT
    flag = Constant(value.value, value.exact)
    flag.is_a_flag = True
    return flag


def tells_versions(value: Value) -> bool:
    """Whether a test of it may come out differently on the two sides."""
    return value is not None and value.is_version


def is_version(value: Value) -> bool:
    """Whether what is computed from it tells versions too, which an optional module's functions do not."""
    return value is not None and value.is_version and type(value) is not Either


def alternatives(value: Value) -> Iterator[Value]:
    waiting, seen = [value], set[Value]()
    while waiting:
        if (one := waiting.pop()) not in seen:
            seen.add(one)
            if isinstance(one, Either):
                waiting += one.members
            else:
                yield one


def renamed(name: str, aliases: Mapping[str, str]) -> str:
    """With the first alias that it starts with replaced."""
    alias = next((one for one in aliases if f"{name}.".startswith(f"{one}.")), None)
    return aliases[alias] + name[len(alias) :] if alias else name
