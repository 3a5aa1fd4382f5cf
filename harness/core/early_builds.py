"""Versions that are not released yet: nightly builds and pre-releases."""

import datetime
import re

from packaging.specifiers import SpecifierSet

NIGHTLY = "nightly"
PRE = "pre"
# What each word stands for in a requirement. Both admit every version, and only mark the wish.
SPECIFIER_BY_WORD = {NIGHTLY: ">=0.dev20000101", PRE: ">=0a0"}
WORD_BY_SPECIFIER = {specifier: word for word, specifier in SPECIFIER_BY_WORD.items()}
_NIGHTLY_DATE = re.compile(r"\.dev(20\d\d(?:0[1-9]|1[0-2])[0-3]\d)\d*(?:\+.*)?$")


def nightly_build_date(version: str) -> datetime.date | None:
    """Return the day in a nightly build's version, such as 3.16.0.dev2026111003, or None for any other."""
    match = _NIGHTLY_DATE.search(version)
    if not match:
        return None
    try:
        return datetime.date.fromisoformat(match[1])
    except ValueError:
        return None


def asks_for_a_nightly(specifier: str) -> bool:
    """Return whether the specifier asks for the newest nightly build, or pins a particular one."""
    if ".dev" not in specifier:
        return False
    for bound in SpecifierSet(specifier):
        if str(bound) == SPECIFIER_BY_WORD[NIGHTLY]:
            return True
        if bound.operator == "==" and nightly_build_date(bound.version):
            return True
    return False


def as_nightly(specifier: str) -> str:
    """Make the specifier ask for a nightly build, as one on the nightly package's own name does."""
    if asks_for_a_nightly(specifier):
        return specifier
    return f"{SPECIFIER_BY_WORD[NIGHTLY]},{specifier}".rstrip(",")


def no_nightly_message(name: str) -> str:
    """Return the message for a package whose nightly builds are not known."""
    remedy = "Name its package, or the URL of its wheel, under [nightlies] in packages.toml."
    return f"no nightly build of {name} is known. {remedy}"
