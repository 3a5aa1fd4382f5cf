"""Versions that are not released yet: nightly builds and pre-releases."""

import datetime
import re

from packaging.specifiers import SpecifierSet

NIGHTLY, PRE = "nightly", "pre"
# What each word stands for in a requirement. Both admit every version, and only mark the wish.
SPECIFIERS = {NIGHTLY: ">=0.dev20000101", PRE: ">=0a0"}
WORDS = {specifier: word for word, specifier in SPECIFIERS.items()}
_NIGHT = re.compile(r"\.dev(20\d\d(?:0[1-9]|1[0-2])[0-3]\d)\d*(?:\+.*)?$")


def night_of(version: str) -> datetime.date | None:
    """The day in a nightly build's version, such as 3.16.0.dev2026111003."""
    try:
        return datetime.date.fromisoformat(found[1]) if (found := _NIGHT.search(version)) else None
    except ValueError:
        return None


def asks_for_a_nightly(specifier: str) -> bool:
    return ".dev" in specifier and any(
        str(bound) == SPECIFIERS[NIGHTLY] or (bound.operator == "==" and night_of(bound.version))
        for bound in SpecifierSet(specifier)
    )


def as_nightly(specifier: str) -> str:
    """For a requirement that is written on the nightly package's own name."""
    return specifier if asks_for_a_nightly(specifier) else f"{SPECIFIERS[NIGHTLY]},{specifier}".rstrip(",")


def no_nightly(name: str) -> str:
    remedy = "Name its package, or the URL of its wheel, under [nightlies] in packages.toml."
    return f"no nightly build of {name} is known. {remedy}"
