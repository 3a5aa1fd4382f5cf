"""Whether a requirement's marker holds, on this system and a given Python."""

from collections.abc import Iterable
from dataclasses import replace
from functools import lru_cache

from packaging.markers import Marker

from harness.core.model import Need
from harness.core.pythons import MINORS

# A set of minor versions, such as {"3.11", "3.12"}.
Pythons = frozenset[str]
EVERY_PYTHON: Pythons = frozenset(MINORS)
_Names = frozenset[str]

_parse_marker = lru_cache(maxsize=4096)(Marker)


@lru_cache(maxsize=2**16)
def marker_holds(
    marker: str, python: str, extras: _Names = frozenset(), groups: _Names | None = None
) -> bool:
    """Return whether the marker holds on this system, with this Python and these extras.

    A minor version stands for its newest patch. The markers of a pylock.toml also take `groups`.
    """
    if not marker:
        return True
    digits = [*python.split("."), "99"]
    versions = {"python_version": ".".join(digits[:2]), "python_full_version": ".".join(digits[:3])}
    parsed = _parse_marker(marker)
    if groups is not None:
        return parsed.evaluate({**versions, "extras": extras, "dependency_groups": groups}, "lock_file")
    return any(parsed.evaluate({**versions, "extra": extra}) for extra in extras or [""])


def pythons_where(marker: str, extras: _Names = frozenset(), groups: _Names | None = None) -> Pythons:
    """Return the minor versions of Python on which the marker holds."""
    return frozenset(minor for minor in MINORS if marker_holds(marker, minor, extras, groups))


def needs_in_force(needs: Iterable[Need], python: str, extra: str = "") -> list[Need]:
    """Return the requirements whose markers hold, without their markers."""
    return [
        replace(need, marker="") for need in needs if marker_holds(need.marker, python, frozenset([extra]))
    ]
