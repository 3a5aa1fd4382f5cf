"""The constraints that a setting of the team's installer puts on a side, as PIP_CONSTRAINT does."""

from collections.abc import Collection, Sequence
from dataclasses import replace

from packaging.specifiers import SpecifierSet

from harness.core.markers import EVERY_PYTHON
from harness.core.text import shortened
from harness.depfiles.listing import Entry, Listing
from harness.sides.side import Side


def with_imposed_constraints(listing: Listing) -> Listing:
    """Return the listing with the installer's constraints among its entries."""
    return replace(listing, entries=[*listing.entries, *_constraints_in_force(listing)])


def firm_constraints(listing: Listing) -> tuple[str, ...]:
    """Return the installer's constraints as lines for uv.

    In that form no upgrade can lift them, as it does a file's own bounds.
    """
    lines = []
    # A constraint that is a URL says where a package comes from, if any other needs it.
    own_urls = [entry for entry in listing.entries if entry.role == "constraint" and entry.url]
    for entry in (*_constraints_in_force(listing), *own_urls):
        if (entry.specifier or entry.url) and entry.pythons and not entry.unnamed:
            lines.append(_constraint_line(entry))
    return tuple(lines)


def _constraint_line(entry: Entry) -> str:
    line = entry.name
    if entry.url:
        line += f" @ {entry.url}"
    else:
        line += entry.specifier
    if entry.pythons != EVERY_PYTHON:
        marker = " or ".join(f"python_version == '{minor}'" for minor in sorted(entry.pythons))
        line += f" ; {marker}"
    return line


def imposed_constraint_notes(names: Collection[str], side: Side) -> list[str]:
    """Return a sentence for each setting that constrains one of these packages."""
    by_source: dict[str, list[str]] = {}
    for limit in side.declared.listing.imposed_limits:
        if limit.entry.name in names and limit.entry.specifier:
            by_source.setdefault(limit.source, []).append(limit.entry.name + limit.entry.specifier)
    return [
        f"Constrained by {source}: {shortened(', '.join(bounds), 200)}."
        for source, bounds in by_source.items()
    ]


def _constraints_in_force(listing: Listing) -> list[Entry]:
    """Return the constraints that the file does not contradict, so that an old side stays as it was."""
    return [limit.entry for limit in listing.imposed_limits if not _contradicts(limit.entry, listing.entries)]


def _contradicts(constraint: Entry, entries: Sequence[Entry]) -> bool:
    """Return whether the constraint or one of the entries is a pin that the other rules out."""
    for entry in entries:
        if entry.name == constraint.name and entry.pythons & constraint.pythons:
            for pin, bound in ((entry.pin, constraint.specifier), (constraint.pin, entry.specifier)):
                if pin and not SpecifierSet(bound).contains(pin, prereleases=True):
                    return True
    return False
