"""Whether a requirement's marker holds, on this system and a given Python."""

from collections.abc import Iterable
from dataclasses import replace
from functools import lru_cache

from packaging.markers import Marker

from harness.core.model import Need
from harness.core.pythons import MINORS

# Minor versions.
Pythons = frozenset[str]
EVERY_PYTHON: Pythons = frozenset(MINORS)
_Names = frozenset[str]


@lru_cache(maxsize=2**16)
def marker_holds(
    marker: str, python: str, extras: _Names = frozenset(), groups: _Names | None = None
) -> bool:
    """A minor version stands for its newest patch. A pylock.toml's markers also take `groups`."""
    if not marker:
        return True
    digits = [*python.split("."), "99"]
    here = {"python_version": ".".join(digits[:2]), "python_full_version": ".".join(digits[:3])}
    if groups is not None:
        return _parsed(marker).evaluate({**here, "extras": extras, "dependency_groups": groups}, "lock_file")
    return any(_parsed(marker).evaluate({**here, "extra": extra}) for extra in extras or [""])


def pythons_where(marker: str, extras: _Names = frozenset(), groups: _Names | None = None) -> Pythons:
    return frozenset(minor for minor in MINORS if marker_holds(marker, minor, extras, groups))


def in_force(needs: Iterable[Need], python: str, extra: str = "") -> list[Need]:
    """Those whose markers hold, without the markers."""
    return [
        replace(need, marker="") for need in needs if marker_holds(need.marker, python, frozenset([extra]))
    ]


_parsed = lru_cache(maxsize=4096)(Marker)
