"""What a side's source says, read once for all sides that have the same."""

from collections.abc import Collection, Sequence
from concurrent.futures import Future
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path, PurePath

from harness.analysis.imports.order import ImportGraph
from harness.analysis.names.definitions import Use
from harness.analysis.names.reading import LibraryUses, read_uses
from harness.analysis.source.reading import Source
from harness.comparison.version_checks import VersionChecks
from harness.core.facts import ApiFacts
from harness.core.location import Location
from harness.system.threads import Once, in_background


@dataclass(frozen=True)
class ReadingScope:
    """What decides which names in the source count as uses of libraries."""

    # The packages that are installed, and the names that the rules of known bugs ask about.
    packages: Collection[str]
    wanted_names: Collection[str] = ()
    # Python's own modules count too if Python changes.
    with_standard_library: bool = False


class SideCode:
    """The team's code with its imports, its uses of libraries and its checks of versions.

    Each is worked out when it is first asked for. `notes` say what was not read.
    """

    def __init__(
        self,
        source: Source,
        importable: Sequence[Path],
        reading: ReadingScope,
        facts: ApiFacts,
        notes: Sequence[str] = (),
    ) -> None:
        self.source = source
        self.notes = notes
        self._importable = importable
        self._reading = reading
        self._facts = facts
        self._graph = Once[ImportGraph]()
        self._version_checks = Once[VersionChecks]()

    @property
    def import_graph(self) -> ImportGraph:
        return self._graph.get(None, lambda: ImportGraph(self.source, self._importable))

    def without(self, files: Collection[Path]) -> "SideCode":
        """Return the code that lacks these files."""
        if not files:
            return self
        source = replace(
            self.source,
            units=[unit for unit in self.source.units if unit.path not in files],
            unrunnable=[code for code in self.source.unrunnable if self.file_of(code.location) not in files],
        )
        return SideCode(source, self._importable, self._reading, self._facts, self.notes)

    def file_of(self, location: Location) -> Path | None:
        """Return the absolute path of the file that a location is in, or None if that has no code."""
        return self._files_by_typed_path.get(location.path)

    @cached_property
    def _files_by_typed_path(self) -> dict[PurePath, Path]:
        return {unit.typed_path: unit.path for unit in self.source.units}

    def start_reading_uses(self) -> None:
        """Begin to read the uses of libraries in the background, while the sides are built."""
        _ = self._uses

    @property
    def library_uses(self) -> LibraryUses:
        return self._uses.result()

    def uses_of_attributes(self, names: Collection[str]) -> Sequence[Use]:
        """Read the code again, and return its uses with those of these attributes on unknown values."""
        wanted = [f".{name}" for name in names]
        return read_uses(self.import_graph, self._reading.packages, wanted=wanted).uses

    @property
    def version_checks(self) -> VersionChecks:
        return self._version_checks.get(
            None, lambda: VersionChecks(self.import_graph, self.library_uses, self._facts)
        )

    @cached_property
    def _uses(self) -> Future[LibraryUses]:
        graph = self.import_graph
        reading = self._reading
        return in_background(
            lambda: read_uses(
                graph, reading.packages, standard=reading.with_standard_library, wanted=reading.wanted_names
            )
        )
