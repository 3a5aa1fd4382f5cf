"""Resolving a side's file to exact pins. Its own pins hold, and the rest is filled in as of a date."""

import tempfile
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

from harness.core.conditions import all_hold
from harness.core.errors import SetupError, shown
from harness.core.facts import Facts
from harness.core.model import Python, Runner
from harness.core.text import counted, shortened
from harness.depfiles.listing import Entry
from harness.depfiles.reading import DeclaredSide
from harness.resolve.pinning import Pinner, cause_of
from harness.resolve.request import Request
from harness.resolve.resolution import Resolution
from harness.resolve.resolver import RESOLVING_THREADS
from harness.resolve.settings import IndexSettings
from harness.resolve.silent_servers import SilentServer
from harness.sides.hashes import hashed_entries, held_to_hashes, indexes_with_locked_files
from harness.sides.requirements import Requirements
from harness.sides.side import Side, side_words
from harness.sides.source_tree import SourceTree
from harness.system.secrecy import redacted
from harness.system.threads import in_parallel


class Uninstallable(SetupError):
    """Raised when entries of a side's file cannot be installed here. The message names them all."""


def side_request(
    required: Requirements, python: Python, date: str | None, runner: Runner, indexes: IndexSettings
) -> Request:
    """Return the request that installs these requirements as of a date."""
    request = Request(python, required.facts, required.needs, date, runner)
    return replace(request, held=required.pins, bounds=required.bounds, urls=required.urls, indexes=indexes)


def resolve_side(
    name: str, declared: DeclaredSide, required: Requirements, request: Request, pinner: Pinner
) -> Side:
    """Resolve the side of this name, hold it to its file's hashes, and note all that was assumed."""
    resolution, notes = _solve(name, required, request, pinner)
    while more_urls := _urls_of_constraints(required, request, resolution):
        request = replace(request, urls=(*request.urls, *more_urls))
        resolution, notes = _solve(name, required, request, pinner)
    hashed = hashed_entries(declared.listing, required.entries, request.python.minor)
    if indexes := indexes_with_locked_files(hashed, resolution):
        resolution, notes = _solve(name, required, replace(request, indexes=indexes), pinner)
    resolution = held_to_hashes(hashed, resolution, pinner.resolver)
    for package in sorted(resolution.request.undated):
        notes.append(f"Its index has no upload times, so the date does not limit: {package}")
    notes += _notes_on_open_packages(required, resolution)
    notes += _notes_on_assumed_packages(required, resolution)
    return Side(name, declared, required, resolution, SourceTree(declared.here), tuple(notes))


def _notes_on_open_packages(required: Requirements, resolution: Resolution) -> list[str]:
    versions = resolution.versions
    open_names = [name for name in versions if name not in required.pins and name not in resolution.urls]
    if not open_names:
        return []
    date = resolution.request.as_of
    day = date[:10] if date else "today"
    note = f"Not pinned, and filled in as of {day}: {counted(len(open_names), 'package')}"
    if direct := [f"{name} {versions[name]}" for name in open_names if name in required.roots]:
        note += f", among them {shortened(', '.join(direct), 200)}"
    return [f"{note}."]


def _notes_on_assumed_packages(required: Requirements, resolution: Resolution) -> list[str]:
    present = resolution.condition_values
    notes = []
    for constraint in required.facts.constraints:
        if all_hold(constraint.when, present):
            added = [need for need in constraint.require if need.name not in required.pins]
            notes += [f"Assumed, as a package needs it without saying so: {need}" for need in added]
    return notes


def _urls_of_constraints(required: Requirements, request: Request, resolution: Resolution) -> list[str]:
    """Return the constraints that give a URL for a package which the side has turned out to need."""
    urls = [
        f"{entry.name} @ {entry.url}"
        for entry in required.entries
        if entry.role == "constraint"
        and entry.url
        and entry.name in resolution.pins.keys() - resolution.urls.keys()
    ]
    return [url for url in urls if url not in request.urls]


def _solve(
    name: str, required: Requirements, request: Request, pinner: Pinner
) -> tuple[Resolution, list[str]]:
    """Return the side's pins, and notes on what was assumed for them."""
    notes = list(required.notes)
    try:
        resolution = pinner.solve(request)
    except SilentServer:
        raise
    except SetupError as failure:
        check_entries(name, required, request, pinner)
        resolution = _solve_despite(failure, request, pinner, notes)
    return pinner.with_local_builds(resolution), notes


def _solve_despite(failure: SetupError, request: Request, pinner: Pinner, notes: list[str]) -> Resolution:
    """Resolve a side whose pins contradict each other, or whose date is too early for what they need."""
    last_failure = failure
    for date in dict.fromkeys([request.as_of, None]):
        conflict_notes: list[str] = []
        try:
            resolution = pinner.solve_forcing_conflicts(
                replace(request, as_of=date), partial(_note_conflict, conflict_notes)
            )
        except SetupError as next_failure:
            last_failure = next_failure
            continue
        notes += conflict_notes
        if request.as_of and date is None:
            notes.append(
                f"It does not resolve as of {request.as_of[:10]}. {shortened(cause_of(failure), 240)}"
            )
        return resolution
    raise SetupError(f"The file does not resolve. {cause_of(last_failure)}", last_failure.transcript)


def _note_conflict(notes: list[str], forced: Sequence[str], conflict: SetupError) -> None:
    notes.append(
        f"The file's requirements conflict. These were installed anyway: {', '.join(forced)}. "
        + shortened(cause_of(conflict), 240)
    )


def check_entries(name: str, required: Requirements, request: Request, pinner: Pinner) -> None:
    """Try each entry alone, and raise Uninstallable with all that cannot be installed on the named side."""
    python = pinner.resolver.interpreters.provide(request.python).executable
    distinct = {
        (entry.name, entry.specifier): entry for entry in required.entries if entry.role != "constraint"
    }
    entries = list(distinct.values())
    objections = in_parallel(
        lambda entry: _why_uninstallable(entry, required.facts, request, pinner, python),
        entries,
        RESOLVING_THREADS,
    )
    failures = {entry: line for entry, line in zip(entries, objections, strict=True) if line}
    if not failures:
        return
    # An index that is down fails them all, which --without would not fix.
    if all(_is_a_network_failure(line) for line in failures.values()):
        return

    packages = dict.fromkeys(entry.name for entry in failures)
    options = " ".join(f"--without {package}" for package in packages)
    heading = (
        f"The {side_words(name)} side has entries that cannot be installed here, on Python {request.python}:"
    )
    remedy = f"To go on without them, add: {options}\nIf they need another Python, name it with --python."
    raise Uninstallable("\n".join([heading, *failures.values(), remedy]))


def _why_uninstallable(
    entry: Entry, facts: Facts, request: Request, pinner: Pinner, python: Path
) -> str | None:
    """Return a line on why the entry cannot be installed by itself, or None if it can."""
    requirement = _requirement_here(entry, facts)
    family = facts.family(entry.name).name
    has_a_recipe = any(recipe.name == family for recipe in facts.recipes)
    uv = pinner.resolver.uv_for(request.indexes)
    try:
        package = pinner.solve_without_dependencies(python, requirement, request)
        if not package.wheels and not has_a_recipe:
            with tempfile.TemporaryDirectory(prefix="repro-") as scratch:
                uv.install(uv.create_environment(Path(scratch, "trial"), python), [requirement], None)
    except SetupError as failure:
        subject = shortened(redacted(requirement), 120)
        if entry.path and entry.line:
            subject += f" ({shown(entry.path)}:{entry.line})"
        cause = cause_of(failure).removeprefix("Because ").split(" and you require")[0]
        return f"  {subject}: {shortened(cause, 240)}"
    return None


def _requirement_here(entry: Entry, facts: Facts) -> str:
    """Return the requirement that installs the entry on this system."""
    if entry.url and entry.unnamed:
        return entry.url
    if entry.url:
        return f"{entry.name} @ {entry.url}"
    if facts.is_foreign(entry.name):
        return facts.family(entry.name).name + entry.specifier
    return entry.name + entry.specifier


def _is_a_network_failure(message: str) -> bool:
    return "Failed to fetch" in message or "error sending request" in message
