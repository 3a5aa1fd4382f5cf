"""The name that an error says is missing."""

import re

_MISSING_NAME_PATTERNS = [
    re.compile(r"cannot import name '(?P<name>\w+)' from '(?P<module>[\w.]+)'"),
    re.compile(r"module '(?P<module>[\w.]+)' has no attribute '(?P<name>\w+)'"),
    re.compile(r"No module named '(?P<module>[\w.]+)'"),
]


def missing_name(error: str) -> str | None:
    """Return the dotted name, from its top module on, that the error says is missing."""
    for pattern in _MISSING_NAME_PATTERNS:
        if match := pattern.search(error):
            if name := match.groupdict().get("name"):
                return f"{match['module']}.{name}"
            return match["module"]
    return None
