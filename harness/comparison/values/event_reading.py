"""Reads the events that `guest/watch/` wrote during one run into a `Recording`."""

import json
import shutil
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from pathlib import Path
from typing import Any

from harness.comparison.values.lines import Lines
from harness.comparison.values.locations import RecordedPlace, location_of_place, location_of_site
from harness.comparison.values.recording import (
    Crash,
    CrashKey,
    Execution,
    RecordedWarning,
    Recording,
    Stop,
    Writer,
)
from harness.formats.places import place_text
from harness.guest.watch.events import EVENTS_FILE, NUMBERS_FILE_PREFIX, Leaves, Site


def read_recording(outputs: Path, store: Path, rewritten_files: Collection[str] = ()) -> Recording:
    """Read what a job left in its folder of outputs, and move its files of numbers to the store.

    `rewritten_files` are the names of the files that the gate itself gives another content on each side.
    """
    reader = _EventReader(outputs, rewritten_files)
    events_file = outputs / EVENTS_FILE
    if events_file.exists():
        for event in events_in(events_file):
            reader.read(event)
        events_file.unlink()
    keep_numbers(outputs, store)
    return reader.finish()


def recording_of(events: Iterable[dict[str, Any]]) -> Recording:
    """Return the recording of events that refer to no file of a job."""
    reader = _EventReader(Path(), ())
    for event in events:
        reader.read(dict(event))
    return reader.finish()


def events_in(file: Path) -> Iterator[dict[str, Any]]:
    """Yield the events of a file."""
    with file.open(encoding="utf-8") as lines:
        for line in lines:
            # A program that is killed may leave half a line.
            if line.endswith("\n"):
                yield json.loads(line)


def keep_numbers(outputs: Path, store: Path) -> None:
    """Move the files with the numbers of large values from a job's outputs to the store."""
    for numbers_file in outputs.glob(f"{NUMBERS_FILE_PREFIX}*"):
        shutil.move(numbers_file, store / numbers_file.name)


class _EventReader:
    """Builds a recording. The event `name` goes to the method `_on_name`, with its fields as arguments."""

    def __init__(self, outputs: Path, rewritten_files: Collection[str]) -> None:
        self._outputs = outputs
        self._rewritten_files = rewritten_files
        self._recording = Recording()
        # The pieces of text by site, and then by thread, so that two lines written at once stay apart.
        self._pieces: dict[str, dict[str, list[str]]] = defaultdict(lambda: defaultdict(list))
        self._child_outputs_by_site: dict[str, Path] = {}

    def read(self, event: dict[str, Any]) -> None:
        """Add one event to the recording."""
        handle = getattr(self, f"_on_{event.pop('event')}")
        handle(**event)

    def finish(self) -> Recording:
        """Join the text of each site, and return the recording."""
        texts = {}
        for key, pieces_by_thread in self._pieces.items():
            texts[key] = "\n".join("".join(pieces) for pieces in pieces_by_thread.values())
        for key, file in self._child_outputs_by_site.items():
            if file.exists():
                texts[key] = self._read_child_output(file)

        recording = self._recording
        for key, text in texts.items():
            recording.texts[key] = Lines.from_text(text, is_unordered=key in recording.parallel_sites)
        return recording

    def _read_child_output(self, file: Path) -> str:
        """Return what other programs printed, without the lines in which `ls -l` lists a rewritten file."""
        listed_names = tuple(f" {name}" for name in self._rewritten_files)
        lines = file.read_text("utf-8", "backslashreplace").split("\n")
        return "\n".join(line for line in lines if not line.endswith(listed_names))

    def _count_executions(self, site: str, count: int, *, parallel: bool) -> None:
        recording = self._recording
        recording.counts[site] = recording.counts.get(site, 0) + count
        if parallel:
            recording.parallel_sites.add(site)

    # The program and its code.

    def _on_start(self, job: str) -> None:
        self._recording.job_folder = job

    def _on_code(
        self,
        *,
        sites: dict[str, dict[str, Any]],
        unwatched: Iterable[tuple[str, RecordedPlace]] = (),
        draws: bool = False,
        names: Iterable[str] = (),
    ) -> None:
        recording = self._recording
        for key, fields in sites.items():
            recording.sites[key] = Site(**fields)
        for function, place in unwatched:
            where = place_text(location_of_place(place))
            recording.left_out.append(f"the compiled function {function} ({where})")
        recording.file_names.update(names)
        if draws:
            recording.may_depend_on_chance = True

    def _on_cleanup(self, places: list[RecordedPlace]) -> None:
        self._recording.cleanup_lines.update(map(location_of_place, places))

    def _on_reached(self, site: str) -> None:
        self._recording.reached_sites.append(site)

    def _on_gauge(self) -> None:
        self._recording.reads_a_gauge = True

    # Its values.

    def _on_values(
        self,
        *,
        site: str,
        values: dict[str, Leaves],
        text: str | None = None,
        parallel: bool = False,
        called_back: bool = False,
    ) -> None:
        self._recording.executions.setdefault(site, []).append(Execution(values, text))
        self._count_executions(site, 1, parallel=parallel)
        if text is not None:
            self._recording.prints.append((site, text))
        if called_back:
            self._recording.called_back_sites.add(site)

    def _on_losses(self, site: str, losses: list[float]) -> None:
        self._recording.losses.setdefault(site, []).extend(losses)

    def _on_lines(self, *, site: str, text: str, count: int, parallel: bool) -> None:
        # Later executions have their values alone, and not what was printed.
        self._pieces[site][""].append(text)
        self._count_executions(site, count, parallel=parallel)

    def _on_pieces(self, *, pieces: list[tuple[str, str]], writer: str, parallel: bool) -> None:
        for site, text in pieces:
            self._recording.prints.append((site, text))
            self._pieces[site][writer].append(text)
        for site in {site for site, _ in pieces}:
            self._count_executions(site, 0, parallel=parallel)

    def _on_child(self, site: dict[str, Any], file: str) -> None:
        starting_site = Site(**site)
        self._recording.sites[starting_site.key] = starting_site
        self._recording.child_outputs[location_of_site(starting_site)] = self._outputs / file
        self._child_outputs_by_site[starting_site.key] = self._outputs / file

    def _on_uses(self, packages: dict[str, list[str]]) -> None:
        self._recording.libraries_with_data.update(packages)

    # What was not watched.

    def _on_stopped(self, site: str, library: str | None) -> None:
        recording = self._recording
        recording.abandoned_calls[site] = library
        if library:
            where = place_text(location_of_site(recording.sites[site]))
            recording.left_out.append(f"the later calls at {where}, for lack of time")

    def _on_process(self) -> None:
        self._recording.left_out.append("the assignments in other processes")

    def _on_skipped(self, what: str) -> None:
        self._recording.left_out.append(what)

    def _on_cut(self) -> None:
        self._recording.lacks_assigned_values = True

    # Its warnings and failures.

    def _on_warning(self, place: RecordedPlace, category: str, text: str) -> None:
        self._recording.warnings.append(RecordedWarning(location_of_place(place), category, text))

    def _on_failure(self, cell: int | None, message: str, places: list[RecordedPlace]) -> None:
        recording = self._recording
        locations = list(map(location_of_place, places))
        recording.stops.append(Stop(cell, message, locations, len(recording.reached_sites)))

    def _on_crash(self, *, places: list[RecordedPlace], message: str, is_fatal: bool) -> None:
        locations = list(map(location_of_place, places))
        self._recording.crashes.setdefault(CrashKey(locations[-1]), Crash(message, locations, is_fatal))

    def _on_exit(self, place: RecordedPlace, number: int, code: int) -> None:
        location = location_of_place(place)
        ending = f"exited with {code}" if code > 0 else f"was killed by signal {-code}"
        crash = Crash(f"a process that it starts {ending}", [location], is_fatal=False)
        self._recording.crashes[CrashKey(location, number)] = crash

    # Its files.

    def _on_handed(self, name: str) -> None:
        self._recording.file_names.add(name)
        self._recording.handed_file_names.add(name)

    def _on_writes(self, path: str, place: RecordedPlace | None, library: str | None) -> None:
        writers = self._recording.writers
        location = location_of_place(place) if place else None
        # A file that is written again keeps its position.
        order = writers[path].order if path in writers else len(writers)
        writers[path] = Writer(location, library, order)

    def _on_renames(self, old: str, new: str) -> None:
        writers = self._recording.writers
        for path, writer in list(writers.items()):
            if path == old or path.startswith(f"{old}/"):
                writers[new + path.removeprefix(old)] = writer

    def _on_removes(self, path: str, place: RecordedPlace) -> None:
        self._recording.removals[path] = location_of_place(place)

    def _on_passing(self, path: str, file: str) -> None:
        self._recording.temporary_files[path] = self._outputs / file
