"""A listing as it holds on one Python and this system, with a note for all that was left out. Pure."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase

from packaging.specifiers import SpecifierSet
from packaging.version import Version

from harness.core.early_builds import as_nightly
from harness.core.errors import UsageError, shown
from harness.core.facts import Facts, Family, Flavour
from harness.core.model import Need, Runner
from harness.depfiles.listing import Entry, Listing


@dataclass(frozen=True)
class Requirements:
    """All is under the names of families. `pins` are exact; `bounds` are the other specifiers.

    `needs`, without versions, are what gets installed, and `roots` those that the team itself asked for.
    In `facts`, each family has the flavour that the file names.
    """

    entries: tuple[Entry, ...]
    needs: tuple[Need, ...]
    roots: frozenset[str]
    pins: Mapping[str, str]
    bounds: Mapping[str, str]
    urls: tuple[str, ...]
    facts: Facts
    notes: tuple[str, ...]


def requirements_of(
    listing: Listing, python: str, without: Collection[str], facts: Facts, runner: Runner
) -> Requirements:
    entries, notes = _kept(listing, python, without, facts)
    families: dict[str, list[Entry]] = {}
    for entry in entries:
        families.setdefault(facts.family(entry.name, entry.pin).name, []).append(entry)

    needs, roots, pins, bounds, urls, own = [], set(), {}, dict[str, str](), [], []
    for name, members in families.items():
        family = facts.family(members[0].name, members[0].pin)
        asked = [entry for entry in members if entry.role != "constraint"]
        extras = {extra for entry in asked for extra in entry.extras}
        if hardware := sorted(extras.intersection(family.extras)) * (not runner.gpus):
            notes.append(f"Left out, as the runner has no GPU: {name}[{','.join(hardware)}]")
        located = next((entry for entry in members if entry.url), None)
        if located and asked:
            urls.append(located.url if located.unnamed else f"{located.name} @ {located.url}")
        if asked and not (located and located.unnamed):
            needs.append(Need(name, "", tuple(sorted(extras.difference(family.extras)))))
        roots |= {name} if any(entry.role == "direct" for entry in members) else set()
        released = [entry for entry in asked if entry.name != family.nightly]
        if family.members and released:
            own.append(_with_own_flavour(family, released, facts, notes))
        elif runner.gpus and extras.intersection(family.extras):
            own.append(family.preferring(extras))
        if located:
            continue
        bound = ",".join(sorted({entry.specifier for entry in members if entry.specifier and not entry.pin}))
        if asked and not released and not any(entry.pin for entry in members):
            bound = as_nightly(bound)
        if pin := _the_pin(name, members, notes):
            pins[name] = pin
            if not SpecifierSet(bound).contains(pin, prereleases=True):
                notes.append(f"The pin {name}=={pin} is used, though the file also asks for {name}{bound}.")
                bound = ""
        bounds |= {name: bound} if bound else {}
    return Requirements(
        entries=tuple(entries),
        needs=tuple(needs),
        roots=frozenset(roots or (need.name for need in needs)),
        pins=pins,
        bounds=bounds,
        urls=tuple(filter(None, urls)),
        facts=replace(facts, families=(*own, *facts.families)),
        notes=tuple(notes),
    )


def _kept(
    listing: Listing, python: str, without: Collection[str], facts: Facts
) -> tuple[list[Entry], list[str]]:
    entries, notes = [], list(listing.notes)
    present = {entry.name for entry in listing.entries if python in entry.pythons}
    for entry in listing.entries:
        family = facts.family(entry.name)
        if python not in entry.pythons:
            if entry.role == "direct" and entry.name not in present:
                notes.append(f"Left out, as its marker excludes this system or Python: {entry.name}")
        elif any(fnmatchcase(name, pattern) for name in (entry.name, family.name) for pattern in without):
            notes.append(f"Left out by --without, unless another package requires it: {entry.name}")
        elif facts.is_foreign(entry.name) and not family.members:
            notes.append(f"Left out, as it is for another system: {entry.name}")
        else:
            entries.append(entry)
    return entries, notes


def _the_pin(name: str, members: Sequence[Entry], notes: list[str]) -> str | None:
    """A lock's before its project's, and of several flavours the family's own."""
    pinned = sorted(
        (entry for entry in members if entry.pin),
        key=lambda entry: (entry.role != "locked", entry.name != name),
    )
    if not pinned:
        return None
    first = pinned[0]
    for other in pinned[1:]:
        if Version(other.pin or "").public == Version(first.pin or "").public:
            continue
        if (other.name, other.role == "locked") == (first.name, first.role == "locked"):
            where = f"{shown(first.path)}:{first.line}" if first.path and first.line else "the same file"
            raise UsageError(
                f"{other.name} is pinned to {other.pin} here, and to {first.pin} at {where}. Keep one.",
                other.path,
                other.line,
            )
        notes.append(f"The pin {first.name}=={first.pin} is used, and not {other.name}=={other.pin}.")
    return first.pin


def _with_own_flavour(family: Family, asked: Sequence[Entry], facts: Facts, notes: list[str]) -> Family:
    names = sorted({entry.name for entry in asked}, key=lambda name: name != family.name)
    usable = [name for name in names if not facts.is_foreign(name)]
    for name in names:
        if name not in usable[:1]:
            notes.append(f"Replaced with this system's build of {family.name}: {name}")
    if not usable:
        return family
    # Where a flavour is for every runner, the family's own name is an empty package or is not there.
    needed = [flavour for flavour in family.flavours if flavour.gpu is None]
    if usable[0] == family.name:
        return replace(family, flavours=(*needed, *(flavour for flavour in family.flavours if flavour.gpu)))
    # A flavour that the facts know exists only where they say; elsewhere the family's own name stands in.
    known = [flavour for flavour in family.flavours if flavour.install.name == usable[0]]
    own = [replace(flavour, gpu=None) for flavour in known] or [Flavour(Need(usable[0]), gpu=None)]
    return replace(family, flavours=(*own, *needed))
