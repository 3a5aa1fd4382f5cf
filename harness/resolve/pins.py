"""Lists of exact pins, as uv writes them and as locks hold them."""

import re
from collections.abc import Iterable

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from harness.core.model import Need
from harness.system.secrecy import redacted

# The names of distributions, each to its version.
Pins = dict[str, str]


def parse_pins(text: str) -> Pins:
    pins: Pins = {}
    for number, line in enumerate(text.splitlines(), 1):
        if entry := re.sub(r"(^|\s)#.*", "", line).strip():
            try:
                parsed = Requirement(entry)
                name, version = canonicalize_name(parsed.name), Need(parsed.name, str(parsed.specifier)).pin
            except ValueError:
                version = None
            if version is None or parsed.marker:
                raise ValueError(f"line {number}, {redacted(entry)!r}, is not of the form name==version")
            version = version.lstrip("vV")
            if pins.setdefault(name, version) != version:
                raise ValueError(f"line {number} pins {name} a second time")
    return dict(sorted(pins.items()))


def as_requirements(pins: Pins) -> list[str]:
    return [f"{name}=={version}" for name, version in sorted(pins.items())]


def hashed_line(requirement: str, hashes: Iterable[str]) -> str:
    """Return the line of a requirements file that accepts only a file with one of these hashes."""
    return " ".join([requirement, *(f"--hash={value}" for value in hashes)])
