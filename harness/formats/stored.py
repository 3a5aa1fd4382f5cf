"""Reading the JSON files that the harness wrote earlier."""

import json
from pathlib import Path
from typing import Literal, TypeVar

from pydantic import BaseModel, ValidationError

from harness.core.errors import NewerFormat, UsageError
from harness.system.files import decode

FORMAT = 1


class StoredFile(BaseModel, defer_build=True):
    """The base of every stored file, which carries the number of its format."""

    format: Literal[1]


Stored = TypeVar("Stored", bound=StoredFile)


def read_stored(path: Path, schema: type[Stored], remedy: str) -> Stored:
    """Read a stored file. `remedy` ends the message if it cannot be read or is damaged."""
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
    """Check a file's data against its schema, and refuse a format that is newer than this program."""
    written_format = data.get("format") if isinstance(data, dict) else None
    if isinstance(written_format, int) and written_format > FORMAT:
        raise NewerFormat(written_format, path)
    try:
        return schema.model_validate(data)
    except ValidationError as failure:
        first_error = failure.errors()[0]
        where = ".".join(map(str, first_error["loc"])) or "the file"
        raise UsageError(f"is damaged: {where}: {first_error['msg']}. {remedy}", path) from None
