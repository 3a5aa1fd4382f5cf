"""Reading text as people save it, and writing files that other processes may be reading."""

import codecs
import json
import os
import uuid
from pathlib import Path
from typing import Any

from harness.core.errors import UsageError

MAX_FILE_SIZE = 5 * 2**20
# An error handler for decoding other tools' files, in which old editors leave characters of a code page.
CODE_PAGE_FALLBACK = "repro-code-page"


def _from_code_page(failure: Any) -> tuple[str, int]:
    invalid_bytes = failure.object[failure.start : failure.end]
    return invalid_bytes.decode("cp1252", "replace"), failure.end


codecs.register_error(CODE_PAGE_FALLBACK, _from_code_page)


def read_bytes(path: Path, limit: int = MAX_FILE_SIZE) -> bytes:
    """Return a file's content. Raise UsageError if it cannot be read, or is larger than the limit."""
    try:
        with path.open("rb") as file:
            content = file.read(limit + 1)
    except OSError as failure:
        raise UsageError(f"cannot be read: {failure.strerror}", path) from None
    if len(content) > limit:
        raise UsageError(f"is larger than the limit of {limit // 2**20} MB", path)
    return content


def encoding_of(start: bytes) -> str:
    """Return the encoding of a text that starts so: UTF-8, or the UTF-16 of Windows shells."""
    # A log that was rotated starts with NULs.
    return json.detect_encoding(start.lstrip(b"\0"))


def decode(content: bytes, path: Path, errors: str = "strict") -> str:
    """Decode text as editors and Windows shells save it: with or without a BOM, with any line ending."""
    try:
        text = content.decode(encoding_of(content), errors)
    except UnicodeDecodeError as failure:
        line = content.count(b"\n", 0, failure.start) + 1
        raise UsageError("is not valid UTF-8. Save it as UTF-8.", path, line) from None
    return text.replace("\r\n", "\n").replace("\r", "\n")


def read_text(path: Path) -> str:
    return decode(read_bytes(path), path)


def real_path(path: Path) -> Path:
    """Return the path without symbolic links. Unlike `Path.resolve`, it does not raise on a loop of them."""
    return Path(os.path.realpath(path))


def write_atomically(path: Path, content: str | bytes) -> None:
    """Write a file so that a reader finds either its old content or all of the new."""
    if isinstance(content, str):
        content = content.encode(errors="replace")
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{path.name}.{uuid.uuid4().hex[:8]}")
    try:
        draft.write_bytes(content)
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)
