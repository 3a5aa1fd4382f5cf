"""What a team's code has to do to meet a bug. docs/cases.md explains each field."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from enum import IntEnum


class Certainty(IntEnum):
    NO = 0
    MAYBE = 1
    YES = 2

    @classmethod
    def of(cls, holds: bool) -> "Certainty":
        return cls.YES if holds else cls.NO

    def negated(self) -> "Certainty":
        return Certainty(2 - self)


@dataclass(frozen=True)
class UseRule:
    """All of its fields have to hold: of one value from a rule with `names` inwards, or else of the code."""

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
    code: str
    expected: Certainty
