"""Has guest/slices/ run some entries on one side, on copies of the files that they need."""

import json
import os
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

from pydantic import BaseModel

from harness import guest
from harness.analysis.source.parsing import cell_as_python
from harness.analysis.source.reading import Unit
from harness.analysis.variables import Switches, switches_by_file
from harness.comparison.code import SideCode
from harness.comparison.prepared_side import PreparedSide
from harness.core.location import Location
from harness.guest.slices.allowed import FRAMEWORKS
from harness.guest.slices.main import ATTEMPT_MEMORY, ORDER_FILE, RESULTS_FILE
from harness.guest.slices_start import SLICES_PACKAGE_NAME
from harness.probes.slices.entries import SliceEntry, files_with_models

SUBJECT = "definitions of models"
TIMEOUT = 900
_STEP = re.compile(r"(?P<file>.+):(?P<line>\d+)(?P<rest>( [\w.*]*)*)")


class SeenBreak(BaseModel, frozen=True, defer_build=True):
    """A failure of a step that worked on the old side. `word` is the last name that its statement calls."""

    place: str
    word: str
    message: str
    traceback: str


class EntryResult(BaseModel, frozen=True, defer_build=True):
    """What a side showed of one entry. guest/slices/attempt.py says what its sites and steps are."""

    proven: list[str]
    keras_sites: list[str]
    values: dict[str, Any]
    breaks: list[SeenBreak]
    ran_out_of_time: bool
    form: int = 0
    log: str = ""


@dataclass(frozen=True)
class SliceRunner:
    """Runs entries of a side's code on that side."""

    side: PreparedSide
    code: SideCode
    runs_own_code: bool
    # After this, no further entry is started.
    seconds: float

    def old_results(self, entries: Sequence[SliceEntry]) -> dict[str, EntryResult | None]:
        """Return what `results` does, for an old side. What that has run serves all new sides."""
        key = (SUBJECT, self.code, self.seconds)
        tried: set[str] = self.side.results.get((*key, "tried"), set)
        known: dict[str, EntryResult | None] = self.side.results.get(key, dict)
        if not tried.issuperset(entry.key for entry in entries):
            # All of them run, since the earlier ones decide which of the later ones are left out.
            known |= self.results(entries, {})
            tried.update(entry.key for entry in entries)
        return {entry.key: known[entry.key] for entry in entries if entry.key in known}

    def results(
        self, entries: Sequence[SliceEntry], old: Mapping[str, EntryResult]
    ) -> dict[str, EntryResult | None]:
        """Return each entry's result, or None if it has none. One that an earlier one reached is left out.

        On the new side, `old` has what the old side showed. Only other switches need another process.
        """
        by_switches: dict[Switches, list[SliceEntry]] = {}
        for entry in entries:
            by_switches.setdefault(max(self._switches.get(entry.path, [()])), []).append(entry)
        results: dict[str, EntryResult | None] = {}
        for switches, group in by_switches.items():
            results |= self._results_of_one_process(group, switches, old)
        return results

    def location_of(self, step: str) -> Location | None:
        """Return the line of a site or of a step."""
        match = _STEP.fullmatch(step)
        unit = self._units.get(match["file"]) if match else None
        return unit.location(int(match["line"])) if match and unit else None

    def moved(self, step: str, location: Location) -> str | None:
        """Return a step of the other side's code as this side names it, given its line here."""
        match = _STEP.fullmatch(step)
        path = self.code.file_of(location)
        if not match or path is None:
            return None
        return f"{self._name_of(path, location.cell)}:{location.line}{match['rest']}"

    def unit_at(self, location: Location) -> Unit:
        path = self.code.file_of(location)
        assert path, "the location is one that `location_of` gave"
        return self._units[self._name_of(path, location.cell)]

    def _results_of_one_process(
        self, entries: Sequence[SliceEntry], switches: Switches, old: Mapping[str, EntryResult]
    ) -> dict[str, EntryResult | None]:
        sources = self._sources(entries)
        order = {
            "sources": sources,
            "entries": [self._order_of(entry, old.get(entry.key)) for entry in entries],
            "frameworks": _frameworks_imported_by("\n".join(sources.values())),
            "variables": dict(switches),
            "switches": sorted(self.side.session.facts.api.switches),
            "runs_own_code": self.runs_own_code,
            "workers": self._workers(),
            "seconds": self.seconds,
        }
        text = json.dumps(order)
        results: dict[str, EntryResult | None] = self.side.results.get(
            (SUBJECT, text), lambda: self._execute(text, entries)
        )
        return results

    def _workers(self) -> int:
        """Return how many entries are built at once, each with room for all of its memory."""
        capacity = self.side.session.backend.capacity
        return max(1, min(capacity.jobs, capacity.memory // ATTEMPT_MEMORY))

    def _execute(self, order: str, entries: Sequence[SliceEntry]) -> dict[str, EntryResult | None]:
        inputs: dict[str, Path | bytes] = {SLICES_PACKAGE_NAME: guest.SLICES, ORDER_FILE: order.encode()}
        job = self.side.job("slices", guest.SLICES_START)
        job = replace(job, inputs=inputs, timeout=TIMEOUT, self_contained=True)
        finished = self.side.execute(job, SUBJECT, alone=False)
        if not (finished.outputs / RESULTS_FILE).exists():
            return dict.fromkeys(entry.key for entry in entries)
        results = json.loads((finished.outputs / RESULTS_FILE).read_text("utf-8"))
        return {key: result and EntryResult(**result, log=finished.log) for key, result in results.items()}

    def _order_of(self, entry: SliceEntry, old: EntryResult | None) -> dict[str, object]:
        files = self.code.import_graph.files
        top = entry.path.parent
        is_a_module = entry.path.suffix == ".py"
        while is_a_module and top / "__init__.py" in files:
            top = top.parent
        package = entry.path.parent.relative_to(top).parts
        module = ".".join([*package, entry.path.stem]).removesuffix(".__init__")
        layout = self.side.layout
        others = [entry.path.parent, *layout.importable(self.side.projects)]
        order: dict[str, object] = {
            "key": entry.key,
            "sort": entry.sort,
            "files": [self._name_of(unit.path, unit.cell) for unit in files[entry.path]],
            "package": ".".join(package),
            "module": module if is_a_module else "",
            "first_folders": [self._name_of(top)],
            "last_folders": [self._name_of(folder) for folder in others if folder.is_relative_to(self._root)],
            "covered_by": "",
            "old": old and old.model_dump(include={"proven", "values", "form"}),
        }
        if point := entry.point:
            site = f"{self._name_of(entry.path, point.unit.cell)}:{point.node.lineno}"
            order |= {
                "site": site,
                "name": point.node.name,
                "owner": point.owner,
                "arguments": entry.arguments,
                "is_called": entry.is_called,
                "covered_by": f"{site} def" if entry.sort == "function" else point.name,
            }
        return order

    def _sources(self, entries: Sequence[SliceEntry]) -> dict[str, str]:
        """Return the code of the files that these entries may import, by the names of their copies."""
        graph = self.code.import_graph
        # A program may put a folder of layers on its path by itself.
        paths = {*(entry.path for entry in entries), *files_with_models(self.code)}
        paths |= {folder / "__init__.py" for path in paths for folder in path.parents}
        units = [unit for path in sorted(graph.files_run_by(paths)) for unit in graph.files[path]]
        return {self._name_of(unit.path, unit.cell): _python_of(unit) for unit in units}

    def _name_of(self, path: Path, cell: int | None = None) -> str:
        name = str(path.relative_to(self._root))
        return name if cell is None else f"{name}.cell-{cell}.py"

    @cached_property
    def _root(self) -> Path:
        """A folder above all of the code, also if that is a package."""
        files = self.code.import_graph.files
        root = Path(os.path.commonpath([self.side.layout.here, *(path.parent for path in files)]))
        return root.parent if root / "__init__.py" in files else root

    @cached_property
    def _units(self) -> dict[str, Unit]:
        files = self.code.import_graph.files
        return {self._name_of(unit.path, unit.cell): unit for units in files.values() for unit in units}

    @cached_property
    def _switches(self) -> dict[Path, set[Switches]]:
        return switches_by_file(self.code.import_graph, self.side.session.facts.api)


def _frameworks_imported_by(code: str) -> list[str]:
    return [name for name in FRAMEWORKS if re.search(rf"(?m)^\s*(import|from) {name}\b", code)]


def _python_of(unit: Unit) -> str:
    """Return a unit's code. Each line of a cell stays on its number."""
    if unit.cell is None:
        return unit.text
    python = cell_as_python(unit.text)
    lines: list[str] = []
    for number, line in zip(python.line_numbers, python.code.split("\n"), strict=True):
        lines += [""] * (number - 1 - len(lines))
        lines.append(line)
    return "\n".join(lines)
