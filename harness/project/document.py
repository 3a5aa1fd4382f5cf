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

# The keys and list indexes that lead from the top of a document to one of its values.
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
    """The base of the schemas of users' files.

    It refuses an unknown key with the nearest known one, and reads an empty value as an absent one.
    """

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
    """The data of a TOML or YAML file, with the line on which each value starts."""

    path: Path
    data: Any
    lines: Mapping[KeyPath, int]

    def line(self, keys: Sequence[str | int]) -> int:
        """Return the line of the value at these keys, or of the nearest one around it."""
        return self.lines.get(self._keys_in_file(keys), 1)

    def error(self, keys: Sequence[str | int], message: str) -> UsageError:
        """Return an error that names the file, the line and the keys of a value."""
        where = ".".join(key for key in keys if isinstance(key, str) and key not in _NOT_KEYS)
        if where:
            message = f"{where}: {message}"
        return UsageError(message, self.path, self.line(keys))

    def validate(self, schema: type[Schema], table_keys: KeyPath = ()) -> Schema:
        """Check the table at these keys against a schema, and raise its first fault as a UsageError."""
        try:
            return schema.model_validate(reduce(getitem, table_keys, self.data))
        except ValidationError as failure:
            first_error = failure.errors()[0]
        keys = (*table_keys, *first_error["loc"])
        kind = first_error["type"]
        if kind == "missing":
            raise self.error(keys[:-1], f"the key {keys[-1]!r} is required. Add it.")
        if kind == "unknown_key":
            raise UsageError(first_error["msg"], self.path, self.line((*keys, first_error["ctx"]["key"])))
        raise self.error(keys, _PLAIN_WORDS.get(kind, first_error["msg"].removeprefix("Value error, ")))

    def with_keywords_folded(self, holds_keywords: Callable[[KeyPath], bool]) -> "Document":
        """Return the document with the format's own keys in lower case, so that `Python` is `python`.

        `holds_keywords` says which tables have such keys. The others have names that the user chose.
        """
        lines: dict[KeyPath, int] = {}

        def folded(value: object, typed_keys: KeyPath, keys: KeyPath) -> object:
            if typed_keys in self.lines:
                lines[keys] = self.lines[typed_keys]
            if isinstance(value, list):
                return [
                    folded(entry, (*typed_keys, index), (*keys, index)) for index, entry in enumerate(value)
                ]
            if not isinstance(value, dict):
                return value
            table = {}
            has_keywords = holds_keywords(keys)
            for key, entry in value.items():
                name = key.lower() if has_keywords else key
                if name in table:
                    raise UsageError(
                        f"{key!r} is given twice. Keep one of them.", self.path, self.line((*typed_keys, key))
                    )
                table[name] = folded(entry, (*typed_keys, key), (*keys, name))
            return table

        return Document(self.path, folded(self.data, (), ()), lines)

    def _keys_in_file(self, keys: Sequence[str | int]) -> KeyPath:
        """Leave out the steps that are not in the file, such as the index of a list of one."""
        known: KeyPath = ()
        for key in keys:
            if (*known, key) in self.lines:
                known = (*known, key)
        return known
