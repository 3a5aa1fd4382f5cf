"""Making text safe to store and show."""

import hashlib
import json
import re
from typing import Any

_ESCAPE_SEQUENCE = re.compile(r"\x1b(?:\[[0-?]*[ -/]*[@-~]|\][^\x07\x1b\n]*(?:\x07|\x1b\\))")
_UNPRINTABLE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]")
# GitHub obeys `::name::` at the start of a line. It, Azure and TeamCity obey `##name[` anywhere.
_CI_COMMAND = re.compile(r"^[^\S\n]*(?=::)|#(?=#\w*\[)", re.MULTILINE)


def uncoloured(text: str) -> str:
    return _ESCAPE_SEQUENCE.sub("", text)


def printable(text: str) -> str:
    """Without anything that a terminal would obey or that XML cannot hold."""
    return _UNPRINTABLE.sub("\N{REPLACEMENT CHARACTER}", uncoloured(text))


def inert(text: str) -> str:
    """Printable, and with a backslash in whatever a CI server that reads the output would obey."""
    return _CI_COMMAND.sub(r"\g<0>\\", printable(text))


def shortened(text: str, limit: int = 300) -> str:
    """As one printable line."""
    line = printable(" ".join(text.split()))
    return line if len(line) <= limit else line[: limit - 3] + "..."


def storable(value: Any) -> Any:
    """With each byte of a file's name that is no UTF-8, which JSON cannot hold, written as \\xNN."""
    if isinstance(value, dict):
        return {storable(key): storable(one) for key, one in value.items()}
    if isinstance(value, list):
        return list(map(storable, value))
    if not isinstance(value, str) or value.isascii():
        return value
    return re.sub("[\ud800-\udfff]", lambda found: f"\\x{ord(found[0]) % 256:02x}", value)


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def gigabytes(size: float) -> str:
    return f"{size / 2**30:.1f} GB" if size >= 2**30 else f"{size / 2**20:.0f} MB"


def digest(*values: object) -> str:
    return hashlib.sha256(json.dumps(values, sort_keys=True).encode()).hexdigest()
