"""Lists of exact pins, as uv writes them and as locks hold them."""

import functools
import re
from collections.abc import Iterable

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from harness.core.model import Need
from harness.system.secrecy import redacted

# The version of each distribution, under its name.
Pins = dict[str, str]


def parse_pins(text: str) -> Pins:
    """Return the pins in lines of the form name==version. Raise ValueError for any other requirement."""
    pins: Pins = {}
    for number, line in enumerate(text.splitlines(), 1):
        content = re.sub(r"(^|\s)#.*", "", line).strip()
        if not content:
            continue
        try:
            name, version = _parse_pin(content)
        except ValueError:
            raise ValueError(
                f"line {number}, {redacted(content)!r}, is not of the form name==version"
            ) from None
        if pins.setdefault(name, version) != version:
            raise ValueError(f"line {number} pins {name} a second time")
    return dict(sorted(pins.items()))


# Most lines are the same in many locks.
@functools.lru_cache(maxsize=2**14)
def _parse_pin(text: str) -> tuple[str, str]:
    requirement = Requirement(text)
    version = Need(requirement.name, str(requirement.specifier)).pin
    if version is None or requirement.marker:
        raise ValueError(text)
    return canonicalize_name(requirement.name), version.lstrip("vV")


def as_requirements(pins: Pins) -> list[str]:
    return [f"{name}=={version}" for name, version in sorted(pins.items())]


def hashed_line(requirement: str, hashes: Iterable[str]) -> str:
    """Return the line of a requirements file that accepts only a file with one of these hashes."""
    return " ".join([requirement, *(f"--hash={value}" for value in hashes)])
