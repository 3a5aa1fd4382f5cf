"""A finding: what became of one test, import, script or known bug between the old side and a new one."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from fnmatch import fnmatchcase

from harness.comparison.error import Error
from harness.core.cache_paths import without_cache_paths
from harness.core.location import Location
from harness.formats.gate import Category, Curve, FindingRecord, Rerun, ValuePair, Workaround
from harness.formats.kinds import Kind
from harness.formats.places import place_text, read_place
from harness.formats.replacements import Replacement

NO_ERROR = Error("")


@dataclass(frozen=True)
class LibraryName:
    """The dotted name that a line of the team's code asks a library for."""

    name: str
    # An import runs the package's own code, so it may fail for the sake of another package.
    is_imported: bool


@dataclass(frozen=True)
class KnownBug:
    """What a finding says of a bug of the catalog. `added` are the packages that were added to run it."""

    title: str
    source: str | None
    workarounds: Sequence[Workaround] = ()
    added: Mapping[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class Finding:
    """One thing that a probe compared. `before` and `after` are its states on the two sides."""

    kind: Kind
    name: str
    category: Category
    before: str
    after: str
    # The words for the reader. Nothing is decided by them.
    reason: str = ""
    error: Error = NO_ERROR
    # The team's code that meets it, and the text of each line that the report quotes beside its place.
    locations: Sequence[Location] = ()
    quoted: Mapping[Location, str] = field(default_factory=dict)
    # The lines at which only the new side warns, which a changed value may come from.
    warned_at: Sequence[Location] = ()
    library_name: LibraryName | None = None
    # The package, or `python`, that the probe itself has shown to be the reason.
    culprit: str | None = None
    log: str | None = None
    old_log: str | None = None
    # What a page shows of the values that differ.
    values: Sequence[ValuePair] = ()
    curves: Sequence[Curve] = ()
    # What the library says to use instead. gate/advice/ tries that, and words it anew from what it finds.
    replacement: str | None = None
    replacements: Sequence[Replacement] = ()
    # For one that only possibly concerns the team: what it should check.
    possible: str | None = None
    known_bug: KnownBug | None = None
    # The arguments that name it to `repro bisect`, if that can run it.
    bisection: Sequence[str] = ()
    # The script that shows it when it runs alone, which `repro new --reduce` can shrink.
    script: str | None = None
    # What --failed needs to know of it, beside its error.
    rerun: Rerun = field(default_factory=Rerun)
    # Why it does not count, if the team accepts its whole cause.
    accepted: str | None = None

    def as_record(self) -> FindingRecord:
        """Return the finding as gate.json stores it."""
        record = FindingRecord(
            kind=self.kind.name,
            name=self.name,
            before=self.before,
            after=self.after,
            reason=without_cache_paths(self.reason),
            log=self.log,
            old_log=self.old_log,
            values=list(self.values),
            curves=list(self.curves),
            accepted=self.accepted,
            used_at=self._places(),
            replacement=self.replacement,
            replacements=list(self.replacements),
            possible=self.possible,
            detail=self.error.traceback or None,
        )
        if self.category == "introduced":
            rerun = self.rerun.model_copy(update={"error": self.error.text})
            record = record.model_copy(update={"rerun": rerun})
        if not self.known_bug:
            return record
        about_the_bug = {
            "title": self.known_bug.title,
            "source": self.known_bug.source,
            "workarounds": list(self.known_bug.workarounds),
            "added": dict(self.known_bug.added),
        }
        return record.model_copy(update=about_the_bug)

    def _places(self) -> list[str]:
        places = []
        for location in self.locations:
            if location in self.quoted:
                places.append(f"{place_text(location)}: {self.quoted[location]}")
            else:
                places.append(place_text(location))
        # Two locations on one line have the same text.
        return list(dict.fromkeys(places))


def is_where_it_was(locations: Sequence[Location], earlier: FindingRecord) -> bool:
    """Return whether one of these locations is in a file that an earlier report named for the finding."""
    files = {read_place(place).path for place in earlier.used_at}
    return any(location.path in files for location in locations) or not (files or locations)


def is_reported(finding: Finding, others: Sequence[Finding]) -> bool:
    """Return whether one of the other findings has the same exception at the same line."""
    for other in others:
        failing = other.locations if other.kind.fails_at_each_location else other.locations[:1]
        is_at_the_line = finding.locations[0].whole_line() in map(Location.whole_line, failing)
        if is_at_the_line and other.error.sort == finding.error.sort and not other.kind.is_known_bug:
            return True
    return False


def accepting_pattern(kind: Kind, name: str, accepted: Mapping[str, str]) -> str | None:
    """Return the pattern of --accept that covers a finding: its name, a glob, or its file or package."""
    for pattern in accepted:
        is_a_part = name.startswith(tuple(pattern + separator for separator in kind.separators))
        if pattern == name or is_a_part or fnmatchcase(name, pattern):
            return pattern
    return None
