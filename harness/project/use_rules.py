"""The table form of a header's `uses`, and its `examples`."""

import ast
import re
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from harness.core.use_rules import Certainty, Example, UseRule
from harness.project import fields
from harness.project.document import Table

_KEYS_ABOUT_A_VALUE = ("with_", "on", "is_", "text", "item", "key", "in_order", "alike", "name_of")


def _checked_dotted_name(name: str) -> str:
    if not re.fullmatch(r"\.\w+|[\w*]+(\.[\w*]+)*", name):
        raise ValueError(f'{name!r} is no dotted name, such as "keras.layers.*" or ".fit"')
    return name


def _checked_code(code: str) -> str:
    try:
        ast.parse(code)
    except SyntaxError as failure:
        raise ValueError(f"this is no Python: {failure.msg}") from None
    return code


def _text_as_name_table(value: object) -> object:
    """Expand the short form of a rule, which is its name alone."""
    if isinstance(value, str):
        return {"name": value}
    return value


_DottedName = Annotated[str, AfterValidator(_checked_dotted_name)]
_Code = Annotated[str, AfterValidator(_checked_code)]
_Rule = Annotated["Rule", BeforeValidator(_text_as_name_table)]
_Rules = Annotated[list[_Rule], BeforeValidator(fields.as_list)]


class Rule(Table):
    """A rule as a header writes it. docs/cases.md explains each key."""

    name: Annotated[list[_DottedName], BeforeValidator(fields.as_list)] = []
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
    name_of: _DottedName | None = None
    source: fields.Pattern | None = None
    sets: str | None = None
    installed: fields.PackageName | None = None
    model: fields.Pattern | None = None
    holds: str | None = None
    agreed: fields.Pattern | None = None

    def frozen(self) -> UseRule:
        return UseRule(
            names=tuple(self.name),
            all_of=tuple(rule.frozen() for rule in self.all),
            any_of=tuple(rule.frozen() for rule in self.any),
            unless=tuple(rule.frozen() for rule in self.unless),
            possibly=self.possibly,
            surely=self.surely,
            arguments={name: rule.frozen() for name, rule in self.with_.items()},
            on=_frozen_if_given(self.on),
            kind=self.is_,
            text=self.text,
            item=_frozen_if_given(self.item),
            key=_frozen_if_given(self.key),
            in_order=self.in_order,
            alike=self.alike,
            name_of=self.name_of,
            source=self.source,
            sets=self.sets,
            installed=self.installed,
            model=self.model,
            holds=self.holds,
            agreed=self.agreed,
        )

    def check_is_about_the_code(self) -> None:
        """Refuse a key that describes a value, where no `name` has said which value is meant."""
        if self.name:
            return
        for key in _KEYS_ABOUT_A_VALUE:
            if key in self.model_fields_set:
                raise ValueError(f"{key.rstrip('_')!r} describes one use. Give it beside a `name`.")
        for part in (*self.all, *self.any, *self.unless):
            part.check_is_about_the_code()


def _frozen_if_given(rule: Rule | None) -> UseRule | None:
    if rule is None:
        return None
    return rule.frozen()


class Uses(Rule):
    """The outermost rule. `check` is what the team should look at, where reading its code cannot tell."""

    check: str = ""

    @model_validator(mode="after")
    def _is_about_the_code(self) -> Self:
        self.check_is_about_the_code()
        return self


class Examples(Table):
    """Pieces of code that do, may and do not meet the rule. `start` goes before each of them."""

    start: _Code = ""
    meet: list[_Code] = []
    may_meet: list[_Code] = []
    do_not_meet: list[_Code] = []

    def frozen(self) -> tuple[Example, ...]:
        code_by_answer = {
            Certainty.YES: self.meet,
            Certainty.MAYBE: self.may_meet,
            Certainty.NO: self.do_not_meet,
        }
        examples = []
        for expected, pieces in code_by_answer.items():
            examples += [Example(f"{self.start}\n{code}".strip(), expected) for code in pieces]
        return tuple(examples)
