"""The values that hold what one run of a program recorded. `event_reading.py` fills them."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from harness.comparison.values.lines import Lines
from harness.comparison.values.locations import location_of_site
from harness.core.location import Location
from harness.guest.watch.events import Leaves, Site


@dataclass(frozen=True)
class Execution:
    """The values of a site at one time that it ran."""

    # The key is the value's label.
    values: dict[str, Leaves]
    # For a print: the text that it made.
    text: str | None = None


@dataclass(frozen=True)
class Stop:
    """An exception, an exit or a hang that ended a program, or one cell of a notebook."""

    # It is None if the whole program ended.
    cell: int | None
    message: str
    # The team's lines that led to it, the innermost first.
    locations: list[Location]
    # How many sites the program had reached by then.
    reached_count: int


class Crash(NamedTuple):
    """The failure of a thread, a process or a task that a program started."""

    message: str
    # The team's lines that led to it, the innermost first.
    locations: list[Location]
    # Whether an exception ended it.
    is_fatal: bool

    def as_stop(self) -> Stop:
        return Stop(None, self.message, self.locations, reached_count=0)


class CrashKey(NamedTuple):
    """The identity of a crash, by which it is found again in another run."""

    # The team's outermost line that is known of it.
    location: Location
    # For an exit code: which of the processes that the line started it is, from 1.
    process_number: int | None = None


class RecordedWarning(NamedTuple):
    """A warning that was shown while one of the team's lines ran."""

    location: Location
    # The name of its class, such as `FutureWarning`.
    category: str
    text: str


class Writer(NamedTuple):
    """The code that wrote a file."""

    # The team's line that led to the write, if one is known.
    location: Location | None
    # The library that made the write, if it was not the team's own code.
    library: str | None
    # How many files were written before this one.
    order: int


@dataclass(frozen=True)
class WrittenFile:
    """A file that is one of a program's results."""

    # Its copy in the store. Without one, it counts as compared.
    content: Path | None
    # The team's line that wrote it, and how many files were written before.
    location: Location | None
    order: int
    # Why a difference in it would leave no answer.
    doubt: str = ""


@dataclass
class Recording:
    """Everything that is known of one run. A site is referred to by its key."""

    sites: dict[str, Site] = field(default_factory=dict)
    # They are in the order in which each site first ran.
    executions: dict[str, list[Execution]] = field(default_factory=dict)
    # What each site gave as plain text: all that it printed, or the values of its later executions.
    texts: dict[str, Lines] = field(default_factory=dict)
    # All that was printed or logged, in its order, each text with its site.
    prints: list[tuple[str, str]] = field(default_factory=list)
    # By the site of each of Keras's trainings, the loss of each epoch. They are only shown, and not compared.
    losses: dict[str, list[float]] = field(default_factory=dict)
    # How often each site ran, with the executions that became text.
    counts: dict[str, int] = field(default_factory=dict)
    # The sites that ran in another thread or process.
    parallel_sites: set[str] = field(default_factory=set)
    # The sites in functions that a library called.
    called_back_sites: set[str] = field(default_factory=set)
    # The calls that were no longer recorded at some point, each with its library if values were left out.
    abandoned_calls: dict[str, str | None] = field(default_factory=dict)
    # The statements that say when they first run, in that order.
    reached_sites: list[str] = field(default_factory=list)
    # The lines of `except` and `finally` blocks.
    cleanup_lines: set[Location] = field(default_factory=set)

    warnings: list[RecordedWarning] = field(default_factory=list)
    stops: list[Stop] = field(default_factory=list)
    crashes: dict[CrashKey, Crash] = field(default_factory=dict)
    # What was not watched or not run, in words.
    left_out: list[str] = field(default_factory=list)
    # Whether the team's source has a word that hints at random numbers, threads or sets.
    may_depend_on_chance: bool = False
    # Whether the team's code read the clock or its memory, in a run in which those are steady.
    reads_a_gauge: bool = False
    # Whether some assigned values were left out, for their size or for lack of time.
    lacks_assigned_values: bool = False

    # The keys of these three are paths as the job saw them.
    writers: dict[str, Writer] = field(default_factory=dict)
    # The copies of the files that ended with the job.
    temporary_files: dict[str, Path] = field(default_factory=dict)
    # The files and folders that the team's code removed, each with its line.
    removals: dict[str, Location] = field(default_factory=dict)
    job_folder: str = "/"
    # The texts that may be names of files: all that the program has, and those that it gave to a library.
    file_names: set[str] = field(default_factory=set)
    handed_file_names: set[str] = field(default_factory=set)
    # The libraries that were handed data, each with the packages that it uses.
    libraries_with_data: dict[str, list[str]] = field(default_factory=dict)
    # For each line that started other programs, the file with what they printed.
    child_outputs: dict[Location, Path] = field(default_factory=dict)

    # `written_files.py` fills the rest. These are the files that are results, by their names and their sites.
    files: dict[str, WrittenFile] = field(default_factory=dict)
    files_by_site: dict[str, WrittenFile] = field(default_factory=dict)
    # Whether a library saved an object, such as a plot.
    saves_objects: bool = False
    # The digests of the files that libraries made from values which were compared.
    library_file_digests: frozenset[str] = frozenset()

    def last_location(self) -> Location | None:
        """Return the last statement that the program is known to have begun."""
        if not self.reached_sites:
            return None
        return location_of_site(self.sites[self.reached_sites[-1]])
