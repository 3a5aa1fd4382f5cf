"""The requirements of a listing on one Python and this system, with a note for all that was left out."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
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
    """The requirements of one side, with each package under the name of its family."""

    entries: tuple[Entry, ...]
    # What gets installed, without versions.
    needs: tuple[Need, ...]
    # The packages that the team itself asked for.
    roots: frozenset[str]
    # The exact versions.
    pins: Mapping[str, str]
    # The specifiers that are not exact.
    bounds: Mapping[str, str]
    urls: tuple[str, ...]
    # The project's facts, in which each family has the flavour that the file names.
    facts: Facts
    notes: tuple[str, ...]


def requirements_of(
    listing: Listing, python: str, without: Collection[str], facts: Facts, runner: Runner
) -> Requirements:
    """Return what the listing requires on this minor version of Python. `without` are globs to leave out."""
    entries, notes = _applicable_entries(listing, python, without, facts)
    entries_by_family: dict[str, list[Entry]] = {}
    for entry in entries:
        entries_by_family.setdefault(facts.family(entry.name, entry.pin).name, []).append(entry)

    collector = _RequirementsCollector(facts, runner, notes)
    for members in entries_by_family.values():
        collector.add(facts.family(members[0].name, members[0].pin), members)

    roots = {name for name, members in entries_by_family.items() if _has_direct_entry(members)}
    if not roots:
        roots = {need.name for need in collector.needs}
    return Requirements(
        entries=tuple(entries),
        needs=tuple(collector.needs),
        roots=frozenset(roots),
        pins=collector.pins,
        bounds=collector.bounds,
        urls=tuple(collector.urls),
        facts=replace(facts, families=(*collector.own_families, *facts.families)),
        notes=tuple(collector.notes),
    )


def _has_direct_entry(entries: Sequence[Entry]) -> bool:
    return any(entry.role == "direct" for entry in entries)


@dataclass
class _RequirementsCollector:
    """The parts of a side's requirements, collected family by family."""

    facts: Facts
    runner: Runner
    notes: list[str]
    needs: list[Need] = field(default_factory=list)
    pins: dict[str, str] = field(default_factory=dict)
    bounds: dict[str, str] = field(default_factory=dict)
    urls: list[str] = field(default_factory=list)
    # The families of which the file names a flavour, each changed to give that flavour.
    own_families: list[Family] = field(default_factory=list)

    def add(self, family: Family, entries: Sequence[Entry]) -> None:
        """Add all the entries of one family."""
        # A constraint only limits a package, and installs nothing.
        installed = [entry for entry in entries if entry.role != "constraint"]
        by_url = next((entry for entry in entries if entry.url), None)
        if installed:
            self._add_need(family, installed, by_url)
            self._add_flavour(family, installed)
        if not by_url:
            only_nightlies = bool(installed) and all(entry.name == family.nightly for entry in installed)
            self._add_versions(family.name, entries, only_nightlies=only_nightlies)

    def _add_need(self, family: Family, installed: Sequence[Entry], by_url: Entry | None) -> None:
        if by_url and by_url.url and by_url.unnamed:
            self.urls.append(by_url.url)
            return
        if by_url:
            self.urls.append(f"{by_url.name} @ {by_url.url}")
        extras = _extras_of(installed).difference(family.extras)
        self.needs.append(Need(family.name, "", tuple(sorted(extras))))

    def _add_flavour(self, family: Family, installed: Sequence[Entry]) -> None:
        hardware = sorted(_extras_of(installed).intersection(family.extras))
        if hardware and not self.runner.gpus:
            self.notes.append(f"Left out, as the runner has no GPU: {family.name}[{','.join(hardware)}]")
        released = [entry for entry in installed if entry.name != family.nightly]
        if family.members and released:
            self.own_families.append(_with_own_flavour(family, released, self.facts, self.notes))
        elif hardware and self.runner.gpus:
            self.own_families.append(family.preferring(_extras_of(installed)))

    def _add_versions(self, name: str, entries: Sequence[Entry], *, only_nightlies: bool) -> None:
        bound = ",".join(sorted({entry.specifier for entry in entries if entry.specifier and not entry.pin}))
        if pin := _winning_pin(name, entries, self.notes):
            self.pins[name] = pin
            if not SpecifierSet(bound).contains(pin, prereleases=True):
                self.notes.append(
                    f"The pin {name}=={pin} is used, though the file also asks for {name}{bound}."
                )
                return
        elif only_nightlies:
            bound = as_nightly(bound)
        if bound:
            self.bounds[name] = bound


def _extras_of(entries: Sequence[Entry]) -> set[str]:
    return {extra for entry in entries for extra in entry.extras}


def _applicable_entries(
    listing: Listing, python: str, without: Collection[str], facts: Facts
) -> tuple[list[Entry], list[str]]:
    """Return the entries that apply here, and the listing's notes with one for each that is left out."""
    entries = []
    notes = list(listing.notes)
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


def _winning_pin(name: str, members: Sequence[Entry], notes: list[str]) -> str | None:
    """Return the pin that counts among a family's entries. Refuse two that are of equal rank and differ.

    A lock's pin goes before its project's, and of several flavours the family's own goes first.
    """
    pinned = sorted(
        (entry for entry in members if entry.pin),
        key=lambda entry: (entry.role != "locked", entry.name != name),
    )
    if not pinned:
        return None
    winner = pinned[0]
    for rival in pinned[1:]:
        if Version(rival.pin or "").public == Version(winner.pin or "").public:
            continue
        are_locked_alike = (rival.role == "locked") == (winner.role == "locked")
        if rival.name == winner.name and are_locked_alike:
            where = "the same file"
            if winner.path and winner.line:
                where = f"{shown(winner.path)}:{winner.line}"
            raise UsageError(
                f"{rival.name} is pinned to {rival.pin} here, and to {winner.pin} at {where}. Keep one.",
                rival.path,
                rival.line,
            )
        notes.append(f"The pin {winner.name}=={winner.pin} is used, and not {rival.name}=={rival.pin}.")
    return winner.pin


def _with_own_flavour(family: Family, entries: Sequence[Entry], facts: Facts, notes: list[str]) -> Family:
    """Return the family changed to give the flavour that the entries name, if this system has that."""
    names = sorted({entry.name for entry in entries}, key=lambda name: name != family.name)
    usable = [name for name in names if not facts.is_foreign(name)]
    for name in names:
        if name not in usable[:1]:
            notes.append(f"Replaced with this system's build of {family.name}: {name}")
    if not usable:
        return family
    # Where a flavour is for every runner, the family's own name is an empty package or is not there.
    for_every_runner = [flavour for flavour in family.flavours if flavour.gpu is None]
    if usable[0] == family.name:
        return replace(
            family, flavours=(*for_every_runner, *(flavour for flavour in family.flavours if flavour.gpu))
        )
    # A flavour that the facts know exists only where they say; elsewhere the family's own name stands in.
    known = [flavour for flavour in family.flavours if flavour.install.name == usable[0]]
    own = [replace(flavour, gpu=None) for flavour in known]
    if not own:
        own = [Flavour(Need(usable[0]), gpu=None)]
    return replace(family, flavours=(*own, *for_every_runner))
