"""Finds which values of an edited statement are those that it had before."""

import re
from collections.abc import Mapping
from typing import NamedTuple

from harness.comparison.values.recording import Execution
from harness.comparison.values.site_pairs import SitePair
from harness.comparison.values.tolerance import Tolerance
from harness.guest.watch.call_rewriting import NAMELESS_ARGUMENT
from harness.guest.watch.events import FORM, HANDED_OVER, LAYOUT, OPAQUE, PRINTED, TEXT, Leaves, Site


class FirstExecutions(NamedTuple):
    """What a site recorded when it first ran on each side. It is empty if it recorded no value."""

    old: Execution
    new: Execution


def pair_labels(
    old: Site, pair: SitePair, names: Mapping[str, str], first: FirstExecutions, tolerance: Tolerance
) -> dict[str, str] | None:
    """Return the new label of each value that has a partner, or None for a print whose values have none."""
    if old.role == PRINTED and first.old.text is not None and first.new.text is None and old.column >= 0:
        # Its partner never ran, which shows as a difference in how often it prints.
        return {}
    if old.role == PRINTED:
        return _pair_printed(old, pair, first, tolerance) if _shows_the_same(old, pair, names) else None
    new = pair.new
    if not pair.is_edited or old.labels[:1] == [f"the result of {''.join(old.names)}"]:
        return dict(zip(old.labels, new.labels, strict=False))

    renamed = {label: _renamed(label, names) for label in old.labels}
    labels = {label: now for label, now in renamed.items() if now in new.labels}
    if old.role == HANDED_OVER:
        labels = {label: now for label, now in labels.items() if not label.startswith(NAMELESS_ARGUMENT)}
        if pair.keeps_its_callee and not old.into_an_object:
            labels |= _pair_other_arguments(labels, first)
    return labels


def _renamed(label: str, names: Mapping[str, str]) -> str:
    return re.sub(r"\w+", lambda word: names.get(word[0], word[0]), label)


def _shows_the_same(old: Site, pair: SitePair, names: Mapping[str, str]) -> bool:
    """Return whether a print's values still go by position: it has kept its words, or its expressions."""
    if not pair.is_edited or pair.keeps_its_texts:
        return True
    return old.column >= 0 and [_renamed(label, names) for label in old.labels] == pair.new.labels


def _pair_other_arguments(labels: Mapping[str, str], first: FirstExecutions) -> dict[str, str]:
    """Pair the remaining data of a call in order. Settings and objects are what a port is meant to change."""
    before = [label for label, leaves in first.old.values.items() if label not in labels and _is_data(leaves)]
    after = [
        label
        for label, leaves in first.new.values.items()
        if label not in labels.values() and _is_data(leaves)
    ]
    if len(before) != len(after):
        return {}
    return {
        was: now
        for was, now in zip(before, after, strict=True)
        if _kind_of(first.old.values[was]) == _kind_of(first.new.values[now])
    }


def _pair_printed(
    old: Site, pair: SitePair, first: FirstExecutions, tolerance: Tolerance
) -> dict[str, str] | None:
    """Pair printed values, whose labels are their positions."""
    before = first.old.values
    after = first.new.values
    has_run_on_both_sides = first.old.text is not None and first.new.text is not None
    if pair.is_edited and has_run_on_both_sides and _kinds_of(before) != _kinds_of(after):
        return None
    positions = [str(position) for position in range(max(len(old.labels), len(before), len(after)))]
    if pair.is_edited:
        # It may now print the version of another package.
        positions = [at for at in positions if not _are_versions(before.get(at), after.get(at), tolerance)]
    return {position: position for position in positions}


def _are_versions(old: Leaves | None, new: Leaves | None, tolerance: Tolerance) -> bool:
    was_a_version = any((old or {}).get("") == [TEXT, change.old] for change in tolerance.version_changes)
    return was_a_version and any(
        (new or {}).get("") == [TEXT, change.new] for change in tolerance.version_changes
    )


def _kinds_of(values: Mapping[str, Leaves]) -> list[str]:
    return list(map(_kind_of, values.values()))


def _kind_of(leaves: Leaves) -> str:
    """Return whether a value is a number, a text or something with parts."""
    return str(leaves[""][0]) if "" in leaves else LAYOUT


def _is_data(leaves: Leaves) -> bool:
    return any(kind not in (FORM, LAYOUT, TEXT, OPAQUE) for kind, _ in leaves.values())
