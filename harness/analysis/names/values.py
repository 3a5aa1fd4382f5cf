"""The values that an expression can be known to have. None stands for a value of which nothing is known."""

import copy
import itertools
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from harness.analysis.names.conditions import Branches, CheckKind, Condition

# A value that may be one of several keeps up to so many of their dotted names.
MOST_NAMES = 8
_serials = itertools.count()


class Known:
    """A value of which something is known."""

    # It is equal for values that were reached in the same way.
    key: int
    # Whether it may differ with the installed versions.
    is_version = False


Value = Known | None


class Constant(Known):
    """A literal. Of a text that is not `exact`, only the end is known."""

    # It is assigned behind a check of versions, so beside another value it may tell which branch was taken.
    is_a_flag = False

    def __init__(self, value: object, *, exact: bool = True) -> None:
        self.value = value
        self.exact = exact
        self.key = hash(value)


class Measured(Known):
    """A value that each side can compute by itself, with this expression. See spelling.py."""

    def __init__(self, expression: str, kind: CheckKind) -> None:
        self.expression = expression
        self.kind = kind
        self.key = hash(expression)
        self.is_version = kind == CheckKind.VERSION


class SkipMark(Known):
    """A `skipif` that has been given a name, with the condition under which it lets a test run."""

    def __init__(self, unless_skipped: Condition) -> None:
        self.unless_skipped = unless_skipped
        self.key = id(self)


class KnownCollection(Known):
    """A dict, list, tuple or set. It stops being `exact` when the code may have changed it."""

    def __init__(
        self, kind: str, items: Sequence[Value] = (), keys: Sequence[Value] = (), *, exact: bool = True
    ) -> None:
        self.kind = kind
        self.items = items
        self.keys = keys
        self.exact = exact
        self.key = hash((kind, len(items)))


# A value that depends on the installed versions, and that no side can compute.
VERSION = Constant("version", exact=False)
VERSION.is_version = True
# The None that stands in the place of a failed import.
ABSENT = Constant(None, exact=False)
ABSENT.is_version = True


class LibraryValue(Known):
    """Something that is not the team's own, described by the steps through which the code reaches it."""

    def __init__(self, package: str, names: tuple[str, ...], key: object) -> None:
        # It is "" where the steps start at an unknown value.
        self.package = package
        # Its dotted names, unless one of the steps is a call.
        self.names = names
        self.key = hash(key)
        # It is higher than those of its `parts`.
        self.serial = next(_serials)
        self.attributes: dict[str, Attribute] = {}
        self.is_standard = package in sys.stdlib_module_names
        # The value from which its chain of attributes, calls and subscripts sets out.
        self.start = self

    @property
    def parts(self) -> Sequence["LibraryValue"]:
        """Return the values that it is made from."""
        return ()

    def attribute(self, name: str) -> "Attribute":
        """Return its attribute of this name, which is the same object each time."""
        if name not in self.attributes:
            self.attributes[name] = Attribute(self, name)
        return self.attributes[name]


class Imported(LibraryValue):
    """A module, or the `name` that `from module import name` takes."""

    def __init__(self, module: str, name: str = "") -> None:
        dotted = f"{module}.{name}" if name else module
        super().__init__(module.partition(".")[0], (dotted,), dotted)
        self.module = module
        self.name = name


class Starred(LibraryValue):
    """A name that only `import *` can have brought, from one of these modules."""

    def __init__(self, modules: Sequence[Imported], name: str) -> None:
        names = tuple(f"{imported.module}.{name}" for imported in reversed(modules))
        likeliest = min(modules, key=lambda imported: imported.is_standard)
        super().__init__(likeliest.package, names, names)
        self.modules = modules
        self.name = name

    @property
    def parts(self) -> Sequence[LibraryValue]:
        return self.modules


class Derived(LibraryValue):
    """The result of one step from `base`."""

    def __init__(self, base: LibraryValue, names: tuple[str, ...] = (), step: str = "") -> None:
        super().__init__(base.package, names, (base.key, step or type(self).__name__))
        self.base = base
        self.start = base.start

    @property
    def parts(self) -> Sequence[LibraryValue]:
        return (self.base,)

    def taken_from(self, base: LibraryValue) -> "Derived":
        """Return the result of the same step from another base."""
        step = copy.copy(self)
        Derived.__init__(step, base)
        return step


class Attribute(Derived):
    """The result of `base.name`."""

    def __init__(self, base: LibraryValue, name: str) -> None:
        super().__init__(base, tuple([f"{dotted}.{name}" for dotted in base.names]), name)
        self.name = name


@dataclass(slots=True)
class Arguments:
    """The arguments of a call. With `*` or `**` of something unknown, it has more than these."""

    positional: list[Value]
    keywords: dict[str, Value]
    more_positional: bool = False
    more_keywords: bool = False

    @property
    def has_more(self) -> bool:
        return self.more_positional or self.more_keywords


class Call(Derived):
    """The result of `base(...)`."""

    # A function of the team's returns it, and its arguments are those of just one call of that function.
    depends_on_its_caller = False

    def __init__(self, base: LibraryValue, arguments: Arguments) -> None:
        super().__init__(base)
        self.arguments = arguments


class Instance(Derived):
    """An instance of the class `base` or of a subclass, as an annotation says."""


class Item(Derived):
    """The result of `base[index]`."""

    def __init__(self, base: LibraryValue, index: Value) -> None:
        super().__init__(base)
        self.index = index


class Element(Derived):
    """What a loop over `base` gets."""


class Part(Derived):
    """What unpacking `base` gives at an index."""

    def __init__(self, base: LibraryValue, index: int) -> None:
        super().__init__(base, step=f"part {index}")
        self.index = index


class Entered(Derived):
    """What `with base` or `async with base` gives."""

    def __init__(self, base: LibraryValue, *, is_async: bool) -> None:
        super().__init__(base)
        self.is_async = is_async


class OpenField(NamedTuple):
    """A field that has no default, though its annotation allows None. guest/api/fields.py explains it."""

    name: str
    hint: str
    describer: str


class Unfilled(Derived):
    """An instance of a model of the team's, which inherits from `base`, that is made without some fields.

    Unless it `is_sure`, the data that it is made from may have them.
    """

    def __init__(self, base: LibraryValue, fields: Sequence[OpenField], *, is_sure: bool) -> None:
        super().__init__(base)
        self.fields = fields
        self.is_sure = is_sure


class Either(LibraryValue):
    """One of several values. Where a check chooses among them, each member has one of the `conditions`.

    One that is `optional` is None on a side that lacks it.
    """

    # How a side can compute it, if it can.
    expression: str | None = None

    def __init__(
        self, members: Sequence[LibraryValue], conditions: Sequence[Condition] = (), *, optional: bool = False
    ) -> None:
        names = tuple(dict.fromkeys(name for member in members for name in member.names))[:MOST_NAMES]
        # If the package of any member is unknown, so is that of the whole.
        package = min(members, key=lambda member: (bool(member.package), member.is_standard)).package
        super().__init__(package, names, frozenset(member.key for member in members))
        self.members = members
        self.conditions = conditions
        self.is_version = optional or any(member.is_version for member in members)

    @property
    def parts(self) -> Sequence[LibraryValue]:
        return self.members

    def members_where(self, branches: Branches) -> Sequence[LibraryValue]:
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
    def to(cls, subject: LibraryValue, name: str) -> "Assignment":
        """Return the assignment `subject.name = ...`."""
        return cls(subject.package, name, on_instance=not subject.names)

    def may_give(self, attribute: Attribute) -> bool:
        """Return whether the attribute may be the one that this assignment sets."""
        if self.on_instance and attribute.names:
            return False
        return self.package == attribute.package and self.name == attribute.name
