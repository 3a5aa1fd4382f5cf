"""The table form of a header's `uses`, and its `examples`."""

import ast
import re
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from harness.core.use_rules import Certainty, Example, UseRule
from harness.project import fields
from harness.project.document import Table

_ABOUT_A_VALUE = ("with_", "on", "is_", "text", "item", "key", "in_order", "alike", "name_of")


def _dotted(name: str) -> str:
    if not re.fullmatch(r"\.\w+|[\w*]+(\.[\w*]+)*", name):
        raise ValueError(f'{name!r} is no dotted name, such as "keras.layers.*" or ".fit"')
    return name


def _python(code: str) -> str:
    try:
        ast.parse(code)
    except SyntaxError as failure:
        raise ValueError(f"this is no Python: {failure.msg}") from None
    return code


_Name = Annotated[str, AfterValidator(_dotted)]
_Code = Annotated[str, AfterValidator(_python)]
_Rule = Annotated["Rule", BeforeValidator(lambda one: {"name": one} if isinstance(one, str) else one)]
_Rules = Annotated[list[_Rule], BeforeValidator(fields.as_list)]


class Rule(Table):
    name: Annotated[list[_Name], BeforeValidator(fields.as_list)] = []
    all: _Rules = []
    any: _Rules = []
    unless: _Rules = []
    possibly: bool = False
    surely: bool = False
    with_: dict[str, _Rule] = Field({}, alias="with")
    on: _Rule | None = None
    is_: Literal["dict", "list"] | None = Field(None, alias="is")
    text: fields.Pattern | None = None
    item: _Rule | None = None
    key: _Rule | None = None
    in_order: bool | None = None
    alike: bool | None = None
    name_of: _Name | None = None
    source: fields.Pattern | None = None
    sets: str | None = None
    installed: fields.PackageName | None = None
    model: fields.Pattern | None = None
    holds: str | None = None
    agreed: fields.Pattern | None = None

    def frozen(self) -> UseRule:
        def each(rules: list[Rule]) -> tuple[UseRule, ...]:
            return tuple(one.frozen() for one in rules)

        plain = {"possibly", "surely", "text", "in_order", "alike", "name_of", "source", "sets", "installed"}
        return UseRule(
            tuple(self.name),
            each(self.all),
            each(self.any),
            each(self.unless),
            arguments={name: one.frozen() for name, one in self.with_.items()},
            on=self.on.frozen() if self.on else None,
            kind=self.is_,
            item=self.item.frozen() if self.item else None,
            key=self.key.frozen() if self.key else None,
            **self.model_dump(include={*plain, "model", "holds", "agreed"}),
        )

    def check_is_about_the_code(self) -> None:
        if not self.name:
            if misplaced := [one for one in _ABOUT_A_VALUE if one in self.model_fields_set]:
                raise ValueError(f"{misplaced[0].rstrip('_')!r} describes one use. Give it beside a `name`.")
            for part in (*self.all, *self.any, *self.unless):
                part.check_is_about_the_code()


class Uses(Rule):
    """`check` is what the team should look at, where reading its code cannot tell."""

    check: str = ""

    @model_validator(mode="after")
    def _is_about_the_code(self) -> Self:
        self.check_is_about_the_code()
        return self


class Examples(Table):
    """`start` goes before each."""

    start: _Code = ""
    meet: list[_Code] = []
    may_meet: list[_Code] = []
    do_not_meet: list[_Code] = []

    def frozen(self) -> tuple[Example, ...]:
        lists = {Certainty.YES: self.meet, Certainty.MAYBE: self.may_meet, Certainty.NO: self.do_not_meet}
        return tuple(
            Example(f"{self.start}\n{code}".strip(), one) for one, codes in lists.items() for code in codes
        )
