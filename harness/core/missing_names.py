"""The name that an error says is missing."""

import re

_MISSING = [
    re.compile(r"cannot import name '(?P<name>\w+)' from '(?P<module>[\w.]+)'"),
    re.compile(r"module '(?P<module>[\w.]+)' has no attribute '(?P<name>\w+)'"),
    re.compile(r"No module named '(?P<module>[\w.]+)'"),
]


def missing_name(error: str) -> str | None:
    """Dotted, from its top module."""
    found = next(filter(None, (one.search(error) for one in _MISSING)), None)
    return found and ".".join(filter(None, [found["module"], found.groupdict().get("name")]))
