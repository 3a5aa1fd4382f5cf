"""The endings that an edit gives to the names of files, as Keras 3 wants `.weights.h5` for `.h5`."""

import re
from collections.abc import Collection, Iterable

from harness.analysis.edits.changes import Change

_ENDING = re.compile(r"(?:\.[A-Za-z]\w{0,11})+\Z")


def new_endings_in(changes: Iterable[Change]) -> frozenset[str]:
    """Return the endings of the string literals that these changes bring in."""
    endings = set()
    for change in changes:
        before = change.old.texts if change.old else ()
        for text in change.new.texts if change.new else ():
            if text not in before and (ending := _ENDING.search(text[-60:])):
                endings.add(ending[0])
    return frozenset(endings)


def has_a_new_ending(old: str, new: str, endings: Collection[str]) -> bool:
    """Return whether a name has only got one of these endings. The old one may be of a file in a folder."""
    for ending in endings:
        stem = new.removesuffix(ending)
        if stem and stem != new and (old == stem or old.startswith((f"{stem}.", f"{stem}/"))):
            return True
    return False
