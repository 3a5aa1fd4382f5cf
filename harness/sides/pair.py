"""Both sides of an upgrade: their indexes, their Pythons and their dates, and then their pins."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from pypi_simple import PYPI_SIMPLE_ENDPOINT

from harness.activity import Activity
from harness.errors import UsageError
from harness.inputs.dependencies.listing import Choice
from harness.inputs.dependencies.side import Declared, read_side
from harness.inputs.project import Project
from harness.model import Need, Python, Runner
from harness.pythons import MINORS, minors_released, minors_within
from harness.resolve.resolver import Resolver
from harness.resolve.settings import IndexSettings, read_settings
from harness.resolve.uv import Uv
from harness.secrecy import note_index, redacted
from harness.sides.filling import filled_in
from harness.sides.pinning import Pinner
from harness.sides.releases import Releases
from harness.sides.side import Side
from harness.sides.upgrading import upgraded
from harness.sides.wanted import wanted_of


@dataclass(frozen=True)
class Question:
    """Without `new`, the new side is the old one after `upgrade`, or on `to_python`."""

    old: str
    new: str | None = None
    upgrade: tuple[Need, ...] = ()
    python: Python | None = None
    to_python: Python | None = None
    from_date: str | None = None
    to_date: str | None = None
    hold: tuple[str, ...] = ()
    without: tuple[str, ...] = ()
    choice: Choice = field(default_factory=Choice)


@dataclass(frozen=True)
class Pair:
    """`index_options` are the lines of a requirements file that name the two files' own indexes."""

    old: Side
    new: Side
    resolver: Resolver
    pinner: Pinner
    index_options: Sequence[str]


def resolve_pair(question: Question, project: Project, runner: Runner, activity: Activity) -> Pair:
    facts, machine = project.facts, read_settings(Path.cwd())
    declared = [
        read_side(typed, question.choice, facts, Uv(Path.cwd(), machine))
        for typed in (question.old, question.new)
        if typed
    ]
    settings, notes, options = _with_their_indexes(machine, declared)
    resolver = Resolver(project, activity, uv=Uv(Path.cwd(), settings))
    pinner, releases = Pinner(resolver, runner), Releases(resolver.index, facts)

    with activity.doing("resolving", f"the old side, {question.old}"):
        date = _old_date(question, declared[0], releases, notes)
        python = question.python or _python(declared, [date, question.to_date], releases, notes)
        wanted = wanted_of(declared[0].listing, python.minor, question.without, facts, runner)
        old = filled_in("from", declared[0], wanted, python, date, pinner, resolver)
        old = replace(old, notes=(*notes, *old.notes))

    with activity.doing(
        "resolving",
        f"the new side, {question.new or ' '.join(map(str, question.upgrade)) or 'on its Python'}",
    ):
        if not question.new:
            to_python = question.to_python or python
            return Pair(
                old,
                upgraded(old, question.upgrade, question.hold, to_python, question.to_date, pinner, resolver),
                resolver,
                pinner,
                options,
            )
        notes = []
        to_python = (
            question.to_python
            or question.python
            or _new_python(declared, python, question.to_date, releases, notes)
        )
        wanted = wanted_of(declared[1].listing, to_python.minor, question.without, facts, runner)
        new = filled_in("to", declared[1], wanted, to_python, question.to_date, pinner, resolver)
        return Pair(old, replace(new, notes=(*notes, *new.notes)), resolver, pinner, options)


def _old_date(question: Question, old: Declared, releases: Releases, notes: list[str]) -> str | None:
    if question.from_date:
        return question.from_date
    date = old.committed or releases.newest_upload(old.listing.entries)
    why = "that of the file's last commit" if old.committed else "that of the newest upload among its pins"
    notes.append(
        f"Its date is {date[:10]}, {why}."
        if date
        else "Its date is today: it has no commit and no dated pin."
    )
    return date


def _python(
    sides: Sequence[Declared], dates: Sequence[str | None], releases: Releases, notes: list[str]
) -> Python:
    """The first side's. Where that is left open, one that also suits the second."""
    side = sides[0]
    allowed = minors_within(side.listing.python)
    if not allowed or (side.local_python and side.local_python not in MINORS and len(allowed) > 1):
        asked = side.listing.python if not allowed else side.local_python
        notes.append(f"Python {MINORS[0]} stands in for {asked}, on which the harness runs nothing.")
        return Python(MINORS[0])
    if len(allowed) == 1 or side.local_python in allowed:
        minor, source = (
            (allowed[0], "the side itself") if len(allowed) == 1 else (side.local_python, ".python-version")
        )
        notes.append(f"Python {minor} is taken from {source}.")
        return Python(minor or "")
    candidates = [minor for minor in allowed if minor in minors_released()] or allowed[:1]
    dated = [(one.listing.entries, date) for one, date in zip(sides, dates, strict=False)]
    minor = releases.best_python(dated[:1], candidates)
    if sides[1:] and not _names_python(sides[1]):
        common = [one for one in candidates if one in minors_within(sides[1].listing.python)]
        together = releases.best_python(dated, common) if common else minor
        # Not at the price of a pin of the old side.
        minor = together if releases.has_wheels(dated[0], together, minor) else minor
    notes.append(
        f"Python {minor} is assumed, as the newest that the pins have wheels for. --python names another."
    )
    return Python(minor)


def _new_python(
    sides: Sequence[Declared], old: Python, date: str | None, releases: Releases, notes: list[str]
) -> Python:
    """The old side's, unless the new one says or needs otherwise."""
    new = sides[1]
    if not _names_python(new) and old.minor in minors_within(new.listing.python):
        if _names_python(sides[0]):
            return old
        own = _python([new], [date], releases, [])
        if releases.has_wheels((new.listing.entries, date), old.minor, own.minor):
            return old
    return _python([new], [date], releases, notes)


def _names_python(side: Declared) -> bool:
    allowed = minors_within(side.listing.python)
    return len(allowed) == 1 or side.local_python in allowed


def _with_their_indexes(
    machine: IndexSettings, sides: Sequence[Declared]
) -> tuple[IndexSettings, list[str], list[str]]:
    """A file that names the public index means the usual one, which here may be a mirror."""
    usual = {url.rstrip("/") for url in (PYPI_SIMPLE_ENDPOINT, machine.default, *machine.indexes) if url}
    listings = [side.listing for side in sides]

    def own(urls: Sequence[str | None]) -> list[str]:
        legacy = "://pypi.python."
        return list(
            dict.fromkeys(url for url in urls if url and url.rstrip("/") not in usual and legacy not in url)
        )

    defaults = own([listing.default_index for listing in reversed(listings)])
    extra = own([*defaults[1:], *(url for listing in listings for url in listing.indexes)])
    links = own([link for listing in listings for link in listing.find_links])
    for url in (*defaults, *extra, *links):
        note_index(url)
        if any(character.isspace() for character in url):
            raise UsageError(f"{redacted(url)!r} is not the address of an index", sides[0].path)
    settings = replace(
        machine,
        default=defaults[0] if defaults else machine.default,
        indexes=(*extra, *machine.indexes),
        files_links=tuple(links),
        no_index=machine.no_index or all(listing.no_index for listing in listings),
        insecure_hosts=(
            *machine.insecure_hosts,
            *(host for listing in listings for host in listing.insecure_hosts),
        ),
        from_files=bool(defaults or extra),
        first_index_wins=machine.first_index_wins and not extra,
    )
    notes = [
        f"Packages also come from: {redacted(url)}" for url in dict.fromkeys((*defaults, *extra, *links))
    ]
    hosts = dict.fromkeys(host for listing in listings for host in listing.insecure_hosts)
    named = {"index-url": defaults[:1], "extra-index-url": extra, "find-links": links, "trusted-host": hosts}
    options = [f"--{option} {value}" for option, values in named.items() for value in values]
    return settings, notes, options + ["--no-index"] * all(listing.no_index for listing in listings)
