"""Both sides of an upgrade: their indexes, their Pythons and their dates, and then their pins."""

from dataclasses import dataclass, field, replace
from pathlib import Path

from harness.core.activity import Activity
from harness.core.errors import SetupError, shown
from harness.core.model import Need, Python, Runner
from harness.depfiles.listing import Choice
from harness.depfiles.origin import Origin
from harness.depfiles.project_builds import Builds
from harness.depfiles.reading import Declared, read_side
from harness.project.loading import Project
from harness.resolve.cutoffs import as_on
from harness.resolve.index import Index
from harness.resolve.local_archives import archive_paths
from harness.resolve.pinning import Pinner
from harness.resolve.resolver import Resolver
from harness.resolve.settings import IndexSettings
from harness.resolve.uv import Uv
from harness.sides.conda_packages import without_condas_own
from harness.sides.imposed import firm_constraints, imposed_on, with_imposed
from harness.sides.indexes import cutoff_of, index_notes, indexes_of
from harness.sides.locked_files import with_its_files
from harness.sides.python import UnresolvedSide, new_python, python_of
from harness.sides.releases import Releases
from harness.sides.requirements import requirements_of
from harness.sides.resolving import filled_in, side_request
from harness.sides.side import Side
from harness.sides.upgrading import upgraded
from harness.system.secrecy import redacted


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
    builds: Builds = field(default_factory=Builds)
    fresh: bool = True


@dataclass(frozen=True)
class Pair:
    old: Side
    new: Side
    pinner: Pinner

    @property
    def resolver(self) -> Resolver:
        return self.pinner.resolver


def resolve_pair(question: Question, project: Project, runner: Runner, activity: Activity) -> Pair:
    facts = project.facts
    declared = [
        read_side(typed, question.choice, facts, question.builds)
        for typed in (question.old, question.new)
        if typed
    ]
    resolver = Resolver(project, activity, uv=Uv(Path.cwd(), indexes_of(declared[0])))
    pinner = Pinner(resolver, question.fresh)
    releases = [Releases(Index(indexes_of(one)), facts) for one in declared]

    declared = [
        replace(side, listing=without_condas_own(side.listing, known))
        for side, known in zip(declared, releases, strict=True)
    ]

    def candidate(at: int, date: str | None) -> UnresolvedSide:
        def resolves(minor: str) -> bool:
            required = requirements_of(
                with_imposed(declared[at].listing), minor, question.without, facts, runner
            )
            return pinner.would_resolve(
                side_request(required, Python(minor), date, runner, indexes_of(declared[at], minor))
            )

        return UnresolvedSide(declared[at], date, releases[at], resolves)

    def side(name: str, one: UnresolvedSide, python: Python, notes: list[str], day: str | None) -> Side:
        """Resolve a side as the team's tool would have on that `day`, or today."""
        listing = with_its_files(one.declared.listing, indexes_of(one.declared, python.minor), python.minor)
        indexes = indexes_of(replace(one.declared, listing=listing), python.minor)
        if not question.new:
            # Two files are each resolved by themselves, and blame mixes their versions.
            indexes = replace(indexes, constraints=firm_constraints(listing))
        required = requirements_of(with_imposed(listing), python.minor, question.without, facts, runner)
        request = side_request(required, python, one.date, runner, as_on(indexes, day) if day else indexes)
        filled = filled_in(name, one.declared, required, request, pinner)
        filled = _free_of_its_day(filled, indexes, question.to_date)
        _check_archives(filled, one.declared.origin, resolver)
        return replace(
            filled, notes=(*index_notes(indexes), *notes, *filled.notes, *imposed_on(filled.versions, filled))
        )

    cutoff = None if question.to_date else cutoff_of(declared[-1])
    cut_off = (
        f"Your exclude-newer keeps out what came after {cutoff and cutoff[:10]}; --to-date overrides it."
    )
    with activity.doing("resolving", f"the old side, {question.old}"):
        notes: list[str] = []
        old_day = (
            question.from_date
            or declared[0].committed
            or releases[0].newest_upload(declared[0].listing.entries)
        )
        sides = [candidate(0, question.from_date or _old_date(declared[0], old_day, notes))]
        sides += [candidate(1, question.to_date or cutoff)] if question.new else []
        python = question.python or python_of(sides[0], sides[1] if question.new else None, notes)
        old = side("from", sides[0], python, notes, old_day)

    asked = question.new or redacted(" ".join(need.words for need in question.upgrade)) or "on its Python"
    with activity.doing("resolving", f"the new side, {asked}"):
        notes = [cut_off] * bool(cutoff)
        if question.new:
            to_python = question.to_python or question.python or new_python(sides, python, notes)
            return Pair(old, side("to", sides[1], to_python, notes, question.to_date), pinner)
        try:
            to_python, date = question.to_python or python, question.to_date or cutoff
            new = upgraded(old, question.upgrade, question.hold, to_python, date, pinner)
        except SetupError as failure:
            raise SetupError("\n".join([str(failure), *notes]), failure.transcript) from None
        return Pair(old, replace(new, notes=(*new.notes, *notes)), pinner)


def _check_archives(side: Side, origin: Origin, resolver: Resolver) -> None:
    """Refuse a side of a commit that would get a later build of a wheel than the commit has."""
    resolved = side.resolution
    settings, minor = resolver.uv_for(resolved.request.indexes).settings, resolved.request.python.minor
    for name in resolver.local_archives(resolved) if origin.commit else ():
        for path in archive_paths(settings, minor, name, resolved.pins[name], resolved.urls.get(name)):
            if origin.differs_from_disk(path):
                raise SetupError(
                    f"{shown(path)} was rebuilt since the commit that this side is read from, and only "
                    "today's build can be installed. Restore it, and give the new build its own version."
                )


def _free_of_its_day(side: Side, indexes: IndexSettings, to_date: str | None) -> Side:
    """Return the side with each package's limit as the team wrote it, for what is resolved on top."""
    request = side.resolution.request
    assert request.indexes
    restored = replace(
        request.indexes,
        package_cutoffs=indexes.package_cutoffs,
        project=indexes.project,
        # A date that is given takes the place of the team's own, and so has none of its exceptions.
        cutoff=None if to_date else indexes.cutoff,
    )
    return replace(side, resolution=replace(side.resolution, request=replace(request, indexes=restored)))


def _old_date(old: Declared, date: str | None, notes: list[str]) -> str | None:
    """Return the date of the old side's unpinned packages: its file's, unless its own limit is earlier."""
    why = (
        "the day of the file's last commit"
        if old.committed
        else "the day of the newest upload among its pins"
    )
    if (cutoff := cutoff_of(old)) and (not date or cutoff < date):
        date, why = cutoff, "your exclude-newer"
    notes.append(
        f"Unpinned packages are as of {date[:10]}, {why}."
        if date
        else "Unpinned packages are as of today, since the file has no commit and no dated pin."
    )
    return date
