"""What a team's code has to do to meet a bug. docs/cases.md explains each field."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from enum import IntEnum


class Certainty(IntEnum):
    """An answer that may be unsure. The surer a yes, the greater its value."""

    NO = 0
    MAYBE = 1
    YES = 2

    @classmethod
    def of(cls, *, holds: bool) -> "Certainty":
        return cls.YES if holds else cls.NO

    def negated(self) -> "Certainty":
        return Certainty(Certainty.YES - self)


@dataclass(frozen=True)
class UseRule:
    """A rule that a team's code meets if all of its fields hold.

    In a rule with `names`, and in the rules inside it, the fields are about one value. Elsewhere they are
    about the code as a whole.
    """

    names: Sequence[str] = ()
    all_of: Sequence["UseRule"] = ()
    any_of: Sequence["UseRule"] = ()
    unless: Sequence["UseRule"] = ()
    possibly: bool = False
    surely: bool = False
    # About a value.
    arguments: Mapping[str, "UseRule"] = field(default_factory=dict)
    on: "UseRule | None" = None
    kind: str | None = None
    text: str | None = None
    item: "UseRule | None" = None
    key: "UseRule | None" = None
    in_order: bool | None = None
    alike: bool | None = None
    name_of: str | None = None
    # About the team's project.
    source: str | None = None
    sets: str | None = None
    installed: str | None = None
    model: str | None = None
    holds: str | None = None
    agreed: str | None = None

    def walk(self) -> Iterator["UseRule"]:
        """Yield this rule and every rule inside it."""
        yield self
        parts = (
            *self.all_of,
            *self.any_of,
            *self.unless,
            *self.arguments.values(),
            self.on,
            self.item,
            self.key,
        )
        for part in filter(None, parts):
            yield from part.walk()


@dataclass(frozen=True)
class Example:
    """A piece of code from a case's header, and the answer that the case's rule has to give for it."""

    code: str
    expected: Certainty
