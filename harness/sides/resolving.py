"""A declared side to exact pins: its own hold, and what it leaves open is filled in as of a date."""

import tempfile
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from harness.core.errors import SetupError, shown
from harness.core.model import Python, Runner
from harness.core.text import counted, shortened
from harness.depfiles.listing import Entry
from harness.depfiles.reading import Declared
from harness.resolve.pinning import Pinner, cause_of
from harness.resolve.request import Request
from harness.resolve.resolution import Resolution
from harness.resolve.resolver import RESOLVING_THREADS
from harness.resolve.settings import IndexSettings
from harness.resolve.silence import Silent
from harness.sides.hashes import hashed_entries, held_to_hashes, indexes_with_locked_files
from harness.sides.requirements import Requirements
from harness.sides.side import Side, side_words
from harness.system.secrecy import redacted
from harness.system.threads import in_parallel


class Uninstallable(SetupError):
    """Names every entry that cannot be installed here."""


def side_request(
    required: Requirements, python: Python, date: str | None, runner: Runner, indexes: IndexSettings
) -> Request:
    request = Request(python, required.facts, required.needs, date, runner)
    return replace(request, held=required.pins, bounds=required.bounds, urls=required.urls, indexes=indexes)


def filled_in(
    name: str, declared: Declared, required: Requirements, request: Request, pinner: Pinner
) -> Side:
    resolution, notes = _solved(name, required, request, pinner)
    while more_urls := _urls_of_constraints(required, request, resolution):
        request = replace(request, urls=(*request.urls, *more_urls))
        resolution, notes = _solved(name, required, request, pinner)
    hashed = hashed_entries(declared.listing, required.entries, request.python.minor)
    if indexes := indexes_with_locked_files(hashed, resolution):
        resolution, notes = _solved(name, required, replace(request, indexes=indexes), pinner)
    resolution = held_to_hashes(hashed, resolution, pinner.resolver)
    notes += [
        f"Its index has no upload times, so the date does not limit: {one}"
        for one in sorted(resolution.request.undated)
    ]

    versions = resolution.versions
    if opened := [one for one in versions if one not in required.pins and one not in resolution.urls]:
        day = resolution.request.as_of[:10] if resolution.request.as_of else "today"
        own = [f"{one} {versions[one]}" for one in opened if one in required.roots]
        among = f", among them {shortened(', '.join(own), 200)}" if own else ""
        notes.append(f"Not pinned, and filled in as of {day}: {counted(len(opened), 'package')}{among}.")
    present = resolution.present
    for constraint in required.facts.constraints:
        if all(clause.holds(present) for clause in constraint.when):
            added = [str(need) for need in constraint.require if need.name not in required.pins]
            notes += [f"Assumed, as a package needs it without saying so: {need}" for need in added]
    return Side(name, declared, required, resolution, tuple(notes))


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


def _solved(
    name: str, required: Requirements, request: Request, pinner: Pinner
) -> tuple[Resolution, list[str]]:
    """Return the side's pins, and notes on what was assumed for them."""
    notes = list(required.notes)
    try:
        resolution = pinner.solve(request)
    except Silent:
        raise
    except SetupError as failure:
        check_entries(name, required, request, pinner)
        resolution = _despite(failure, request, pinner, notes)
    return pinner.with_local_builds(resolution), notes


def _despite(failure: SetupError, request: Request, pinner: Pinner, notes: list[str]) -> Resolution:
    """The pins contradict each other, or the date is too early for what they need."""
    last = failure
    for date in dict.fromkeys([request.as_of, None]):
        clashes: list[str] = []

        def notice(forced: Sequence[str], clash: SetupError, clashes: list[str] = clashes) -> None:
            clashes.append(
                f"The file's requirements conflict. These were installed anyway: {', '.join(forced)}. "
                + shortened(cause_of(clash), 240)
            )

        try:
            resolution = pinner.insist(replace(request, as_of=date), notice)
        except SetupError as another:
            last = another
            continue
        notes += clashes
        if date != request.as_of:
            notes.append(
                f"It does not resolve as of {(request.as_of or '')[:10]}. {shortened(cause_of(failure), 240)}"
            )
        return resolution
    raise SetupError(f"The file does not resolve. {cause_of(last)}", last.transcript)


def check_entries(name: str, required: Requirements, request: Request, pinner: Pinner) -> None:
    """Tries each entry alone, so that all that cannot be installed are told at once."""
    python, uv = request.python, pinner.resolver.uv_for(request.indexes)
    base, facts = pinner.resolver.interpreters.provide(python).executable, required.facts

    def objection(entry: Entry) -> str | None:
        family = facts.family(entry.name).name
        requirement = (family if facts.is_foreign(entry.name) else entry.name) + entry.specifier
        if entry.url:
            requirement = entry.url if entry.unnamed else f"{entry.name} @ {entry.url}"
        try:
            package = pinner.alone(base, requirement, request)
            if not package.wheels and not any(recipe.name == family for recipe in facts.recipes):
                with tempfile.TemporaryDirectory(prefix="repro-") as scratch:
                    uv.install(uv.create(Path(scratch, "trial"), base), [requirement], None)
        except SetupError as failure:
            where = f" ({shown(entry.path)}:{entry.line})" if entry.path and entry.line else ""
            cause = cause_of(failure).removeprefix("Because ").split(" and you require")[0]
            return f"  {shortened(redacted(requirement), 120)}{where}: {shortened(cause, 240)}"
        return None

    entries = list(
        {(one.name, one.specifier): one for one in required.entries if one.role != "constraint"}.values()
    )
    found = dict(zip(entries, in_parallel(objection, entries, RESOLVING_THREADS), strict=True))
    failed = {entry: line for entry, line in found.items() if line}
    # An index that is down fails them all, which --without would not fix.
    if failed and not all(
        "Failed to fetch" in line or "error sending request" in line for entry, line in failed.items()
    ):
        way_on = " ".join(f"--without {name}" for name in dict.fromkeys(entry.name for entry in failed))
        heading = (
            f"The {side_words(name)} side has entries that cannot be installed here, on Python {python}:"
        )
        remedy = f"To go on without them, add: {way_on}\nIf they need another Python, name it with --python."
        raise Uninstallable("\n".join([heading, *failed.values(), remedy]))
