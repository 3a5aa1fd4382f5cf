"""What one run of a program recorded."""

import json
import shutil
from collections.abc import Collection, Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from harness.guest.watch.events import EVENTS_FILE, NUMBERS_FILE_PREFIX, Leaves, Site, format_place
from harness.probes.scripts.lines import Lines


@dataclass(frozen=True)
class Execution:
    """A site's values at one time, by their labels. For a print, also its `text`."""

    values: dict[str, Leaves]
    text: str | None = None


@dataclass(frozen=True)
class Raised:
    """`places` are the team's lines that led to it, the innermost first. So many sites had been `reached`."""

    cell: int | None
    said: str
    places: list[str]
    reached: int


class Crash(NamedTuple):
    """Of a thread, a process or a task. One that `is_fatal` was ended by an exception."""

    said: str
    places: list[str]
    is_fatal: bool


class Writer(NamedTuple):
    """The team's line that led to a write, the library that made it, and how many came before."""

    place: str | None
    library: str | None
    order: int


@dataclass(frozen=True)
class WrittenFile:
    """One without `content` counts as compared. With a `doubt`, a difference in it leaves no answer."""

    content: Path | None
    place: str | None
    order: int
    doubt: str = ""


@dataclass
class Recording:
    """Sites go by their keys. `executions` are in the order in which each site first ran."""

    sites: dict[str, Site] = field(default_factory=dict)
    executions: dict[str, list[Execution]] = field(default_factory=dict)
    # What each site gave as plain text: all that it printed, or the values of its later executions.
    texts: dict[str, Lines] = field(default_factory=dict)
    # How often each site ran, with the executions that became text.
    counts: dict[str, int] = field(default_factory=dict)
    # The sites that ran in another thread or process, and those in functions that a library called.
    parallel: set[str] = field(default_factory=set)
    called_back: set[str] = field(default_factory=set)
    # The calls that were no longer recorded at some point, each with its library if values were left out.
    stopped: dict[str, str | None] = field(default_factory=dict)
    reached: list[str] = field(default_factory=list)
    warnings: list[tuple[str, str]] = field(default_factory=list)
    raised: list[Raised] = field(default_factory=list)
    # By the team's outermost line that is known of each.
    crashes: dict[str, Crash] = field(default_factory=dict)
    # What was not watched or not run, in words.
    left_out: list[str] = field(default_factory=list)
    draws: bool = False
    # Whether the team's code read the clock or its memory, in a run in which those are steady.
    reads_a_gauge: bool = False
    # Whether some assigned values were left out, for their size or for lack of time.
    is_cut: bool = False

    # By the paths that the job saw: who wrote each file, and the copies of those that ended with the job.
    writers: dict[str, Writer] = field(default_factory=dict)
    passing: dict[str, Path] = field(default_factory=dict)
    job_folder: str = "/"
    # The files and folders that the team's code removed, each with its line.
    removed: dict[str, str] = field(default_factory=dict)
    # The texts that may be names of files: all that the program has, and those that it gave to a library.
    names: set[str] = field(default_factory=set)
    handed_names: set[str] = field(default_factory=set)
    # The libraries that were handed data, each with the packages that it uses.
    takers: dict[str, list[str]] = field(default_factory=dict)
    # By the place that started other programs, the file with what they printed.
    programs: dict[str, Path] = field(default_factory=dict)
    # The files that are results, by their names and by their sites, and whether a library saved an object.
    files: dict[str, WrittenFile] = field(default_factory=dict)
    file_sites: dict[str, WrittenFile] = field(default_factory=dict)
    saves_objects: bool = False
    # The digests of the files that libraries made from values which were compared.
    compared_files: frozenset[str] = frozenset()

    def last_place(self) -> str | None:
        return self.sites[self.reached[-1]].place if self.reached else None


def read_recording(outputs: Path, store: Path, rewritten: Collection[str] = ()) -> Recording:
    """Read what a job left in its folder of outputs. Its files of numbers move to the store.

    `rewritten` are the names of the files that the gate itself gives another content on each side.
    """
    reader = _Reader(outputs, rewritten)
    if (outputs / EVENTS_FILE).exists():
        with (outputs / EVENTS_FILE).open(encoding="utf-8") as lines:
            # A program that is killed may leave half a line.
            for event in (json.loads(line) for line in lines if line.endswith("\n")):
                getattr(reader, event.pop("event"))(**event)
        (outputs / EVENTS_FILE).unlink()
    for numbers in outputs.glob(f"{NUMBERS_FILE_PREFIX}*"):
        shutil.move(numbers, store / numbers.name)
    return reader.finished()


class _Reader:
    """It has a method for each kind of event."""

    def __init__(self, outputs: Path, rewritten: Collection[str]) -> None:
        self._outputs = outputs
        self._listed_files = tuple(f" {name}" for name in rewritten)
        self._recording = Recording()
        # By site, and then by thread, so that two lines that are written at once stay apart.
        self._pieces: dict[str, dict[str, list[str]]] = {}
        self._printed_by_programs: dict[str, Path] = {}

    def finished(self) -> Recording:
        recording = self._recording
        texts = {key: "\n".join(map("".join, pieces.values())) for key, pieces in self._pieces.items()}
        for key, file in self._printed_by_programs.items():
            if file.exists():
                lines = file.read_text("utf-8", "backslashreplace").split("\n")
                # `ls -l` shows their sizes.
                texts[key] = "\n".join(line for line in lines if not line.endswith(self._listed_files))
        recording.texts = {key: Lines.of(text, key in recording.parallel) for key, text in texts.items()}
        return recording

    def start(self, job: str) -> None:
        self._recording.job_folder = job

    def code(
        self,
        sites: dict[str, dict[str, Any]],
        unwatched: Iterable[str] = (),
        draws: bool = False,
        names: Iterable[str] = (),
    ) -> None:
        recording = self._recording
        recording.sites |= {key: Site(**site) for key, site in sites.items()}
        recording.left_out += [f"the compiled function {function}" for function in unwatched]
        recording.names.update(names)
        recording.draws |= draws

    def handed(self, name: str) -> None:
        self._recording.names.add(name)
        self._recording.handed_names.add(name)

    def reached(self, site: str) -> None:
        self._recording.reached.append(site)

    def values(
        self,
        site: str,
        values: dict[str, Leaves],
        text: str | None = None,
        parallel: bool = False,
        called_back: bool = False,
    ) -> None:
        self._recording.executions.setdefault(site, []).append(Execution(values, text))
        self._count(site, 1, parallel)
        if called_back:
            self._recording.called_back.add(site)

    def text(self, site: str, text: str, parallel: bool, count: int = 0, writer: str = "") -> None:
        self._pieces.setdefault(site, {}).setdefault(writer, []).append(text)
        self._count(site, count, parallel)

    def child(self, site: dict[str, Any], file: str) -> None:
        started = Site(**site)
        self._recording.sites[started.key] = started
        self._recording.programs[started.place] = self._outputs / file
        self._printed_by_programs[started.key] = self._outputs / file

    def stopped(self, site: str, library: str | None) -> None:
        recording = self._recording
        recording.stopped[site] = library
        if library:
            recording.left_out.append(f"the later calls at {recording.sites[site].place}, for lack of time")

    def uses(self, packages: dict[str, list[str]]) -> None:
        self._recording.takers |= packages

    def warning(self, file: str, cell: int | None, line: int, said: str) -> None:
        self._recording.warnings.append((format_place(file, cell, line), said))

    def failure(self, cell: int | None, said: str, places: list[str]) -> None:
        self._recording.raised.append(Raised(cell, said, places, len(self._recording.reached)))

    def crash(self, places: list[str], said: str, is_fatal: bool) -> None:
        self._recording.crashes.setdefault(places[-1], Crash(said, places, is_fatal))

    def exit(self, place: str, number: int, code: int) -> None:
        how = f"exited with {code}" if code > 0 else f"was killed by signal {-code}"
        crash = Crash(f"a process that it starts {how}", [place], is_fatal=False)
        self._recording.crashes[f"{place}, process {number}"] = crash

    def process(self) -> None:
        self._recording.left_out.append("the assignments in other processes")

    def gauge(self) -> None:
        self._recording.reads_a_gauge = True

    def cut(self) -> None:
        self._recording.is_cut = True

    def writes(self, path: str, place: str | None, library: str | None) -> None:
        writers = self._recording.writers
        order = writers[path].order if path in writers else len(writers)
        writers[path] = Writer(place, library, order)

    def renames(self, old: str, new: str) -> None:
        writers = self._recording.writers
        moved = [path for path in writers if path == old or path.startswith(f"{old}/")]
        writers |= {new + path.removeprefix(old): writers[path] for path in moved}

    def removes(self, path: str, place: str) -> None:
        self._recording.removed[path] = place

    def passing(self, path: str, file: str) -> None:
        self._recording.passing[path] = self._outputs / file

    def skipped(self, what: str) -> None:
        self._recording.left_out.append(what)

    def _count(self, site: str, count: int, parallel: bool) -> None:
        recording = self._recording
        recording.counts[site] = recording.counts.get(site, 0) + count
        if parallel:
            recording.parallel.add(site)
