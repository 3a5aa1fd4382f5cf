"""A parsed file that remembers its lines, and its validation against a schema."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import reduce
from operator import getitem
from pathlib import Path
from typing import Any, TypeVar

from pydantic import BaseModel, ConfigDict, ValidationError, model_validator
from pydantic_core import PydanticCustomError

from harness.core.errors import UsageError, suggestion

KeyPath = tuple[str | int, ...]


# Steps in the place of an error that pydantic adds, for a key itself and for the form that a value takes.
_NOT_KEYS = ("[key]", "[list]", "[table]")
_PLAIN_WORDS = {
    "dict_type": "expected a table of keys and values",
    "model_type": "expected a table of keys and values",
    "list_type": "expected a list",
    "string_type": "expected text",
}


class Table(BaseModel):
    """Refuses an unknown key with the nearest known one, and reads an empty value as an absent one."""

    model_config = ConfigDict(extra="forbid", frozen=True, defer_build=True)

    @model_validator(mode="before")
    @classmethod
    def _check_keys(cls, data: object) -> object:
        if data is None:
            return {}
        if not isinstance(data, dict):
            return data
        known = [field.alias or name for name, field in cls.model_fields.items()]
        for key in data:
            if key not in known:
                context = {"key": key, "hint": suggestion(key, known)}
                raise PydanticCustomError("unknown_key", "unknown key '{key}'. {hint}", context)
        return {key: value for key, value in data.items() if value is not None}


Schema = TypeVar("Schema", bound=Table)


@dataclass(frozen=True)
class Document:
    path: Path
    data: Any
    lines: Mapping[KeyPath, int]

    def line(self, keys: Sequence[str | int]) -> int:
        return self.lines.get(self._known(keys), 1)

    def error(self, keys: Sequence[str | int], message: str) -> UsageError:
        where = ".".join(key for key in keys if isinstance(key, str) and key not in _NOT_KEYS)
        return UsageError(f"{where}: {message}" if where else message, self.path, self.line(keys))

    def validate(self, schema: type[Schema], at: KeyPath = ()) -> Schema:
        try:
            return schema.model_validate(reduce(getitem, at, self.data))
        except ValidationError as failure:
            first = failure.errors()[0]
        keys, kind = (*at, *first["loc"]), first["type"]
        if kind == "missing":
            raise self.error(keys[:-1], f"the key {keys[-1]!r} is required. Add it.")
        if kind == "unknown_key":
            raise UsageError(first["msg"], self.path, self.line((*keys, first["ctx"]["key"])))
        raise self.error(keys, _PLAIN_WORDS.get(kind, first["msg"].removeprefix("Value error, ")))

    def with_keywords_folded(self, holds_keywords: Callable[[KeyPath], bool]) -> "Document":
        """`Python` is `python`, in the tables whose keys are the format's own and not the user's names."""
        lines: dict[KeyPath, int] = {}

        def folded(value: object, typed: KeyPath, keys: KeyPath) -> object:
            if typed in self.lines:
                lines[keys] = self.lines[typed]
            if isinstance(value, list):
                return [folded(one, (*typed, index), (*keys, index)) for index, one in enumerate(value)]
            if not isinstance(value, dict):
                return value
            table, fold = {}, holds_keywords(keys)
            for key, one in value.items():
                name = key.lower() if fold else key
                if name in table:
                    raise UsageError(
                        f"{key!r} is given twice. Keep one of them.", self.path, self.line((*typed, key))
                    )
                table[name] = folded(one, (*typed, key), (*keys, name))
            return table

        return Document(self.path, folded(self.data, (), ()), lines)

    def _known(self, keys: Sequence[str | int]) -> KeyPath:
        """Leaves out the steps that are not in the file, such as the index of a list of one."""
        known: KeyPath = ()
        for key in keys:
            if (*known, key) in self.lines:
                known = (*known, key)
        return known
