"""Reading the JSON files that the harness wrote earlier."""

import json
from pathlib import Path
from typing import Literal, TypeVar

from pydantic import BaseModel, ValidationError

from harness.core.errors import NewerFormat, UsageError
from harness.system.files import decode

FORMAT = 1


class StoredFile(BaseModel, defer_build=True):
    format: Literal[1]


Stored = TypeVar("Stored", bound=StoredFile)


def read_stored(path: Path, schema: type[Stored], remedy: str) -> Stored:
    return validated(read_json(path, remedy), path, schema, remedy)


def read_json(path: Path, remedy: str) -> object:
    try:
        return json.loads(decode(path.read_bytes(), path))
    except OSError as failure:
        raise UsageError(f"cannot be read: {failure.strerror}. {remedy}", path) from None
    except json.JSONDecodeError as failure:
        cause = f"is damaged or cut off: {failure.msg.removesuffix(' at')}"
        raise UsageError(f"{cause}. {remedy}", path, failure.lineno) from None
    except (RecursionError, ValueError):
        raise UsageError(
            f"is damaged: it is nested too deeply, or a number is too long. {remedy}", path
        ) from None


def validated(data: object, path: Path, schema: type[Stored], remedy: str) -> Stored:
    written = data.get("format") if isinstance(data, dict) else None
    if isinstance(written, int) and written > FORMAT:
        raise NewerFormat(written, path)
    try:
        return schema.model_validate(data)
    except ValidationError as failure:
        first = failure.errors()[0]
        where = ".".join(map(str, first["loc"])) or "the file"
        raise UsageError(f"is damaged: {where}: {first['msg']}. {remedy}", path) from None
