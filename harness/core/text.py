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
    """Remove a terminal's escape sequences from the text."""
    return _ESCAPE_SEQUENCE.sub("", text)


def printable(text: str) -> str:
    """Return the text without anything that a terminal would obey or that XML cannot hold."""
    return _UNPRINTABLE.sub("\N{REPLACEMENT CHARACTER}", uncoloured(text))


def without_ci_commands(text: str) -> str:
    """Make the text printable, and put a backslash into each command that a CI server would obey."""
    return _CI_COMMAND.sub(r"\g<0>\\", printable(text))


def shortened(text: str, limit: int = 300) -> str:
    """Return the text as one printable line of at most `limit` characters."""
    line = printable(" ".join(text.split()))
    if len(line) <= limit:
        return line
    return line[: limit - 3] + "..."


def storable(value: Any) -> Any:
    r"""Return the value with each byte of a file's name that is no UTF-8 written as \xNN, for JSON."""
    if isinstance(value, dict):
        return {storable(key): storable(entry) for key, entry in value.items()}
    if isinstance(value, list):
        return list(map(storable, value))
    if not isinstance(value, str) or value.isascii():
        return value
    return re.sub("[\ud800-\udfff]", lambda match: f"\\x{ord(match[0]) % 256:02x}", value)


def counted(number: int, noun: str) -> str:
    """Return the number with its noun, such as `1 cell` or `1,200 cells`."""
    if number == 1:
        return f"{number:,} {noun}"
    return f"{number:,} {noun}s"


def format_size(size: float) -> str:
    """Format a number of bytes in GB, or in MB if it is less than one."""
    if size >= 2**30:
        return f"{size / 2**30:.1f} GB"
    return f"{size / 2**20:.0f} MB"


def digest(*values: object) -> str:
    """Return the SHA-256 of the values as JSON, in which the order of keys does not count."""
    return hashlib.sha256(json.dumps(values, sort_keys=True).encode()).hexdigest()
