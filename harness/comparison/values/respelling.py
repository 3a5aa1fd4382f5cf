"""Knows a setting that an edit only spells otherwise, as `log_loss` for `log`."""

import re
from collections.abc import Collection

from harness.analysis.edits.edit import SourceEdit
from harness.comparison.values.leaves import Leaf
from harness.comparison.values.locations import location_of_site
from harness.guest.watch.events import ASSIGNED, HANDED_OVER, LAYOUT, LEFT_AT_END, TEXT, Site


def may_hold_settings(site: Site, edit: SourceEdit) -> bool:
    """Return whether a site is a library's call, or a variable whose own statement was edited."""
    if site.role in (ASSIGNED, LEFT_AT_END):
        return edit.change_at(location_of_site(site)) is not None
    return site.role == HANDED_OVER


def is_respelled(before: Leaf, after: Leaf, edited_words: Collection[str]) -> bool:
    """Return whether two texts, or two lists of keys, differ only in words that the edit has changed."""
    if before.kind != after.kind or before.kind not in (TEXT, LAYOUT):
        return False
    old_words = set(re.findall(r"\w+", str(before.content)))
    new_words = set(re.findall(r"\w+", str(after.content)))
    return old_words != new_words and (old_words ^ new_words).issubset(edited_words)
