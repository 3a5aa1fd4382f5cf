"""Both sides of an upgrade: their indexes, their Pythons and their dates, and then their pins."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import NamedTuple

from harness.core.activity import Activity
from harness.core.errors import SetupError, shown
from harness.core.facts import Facts
from harness.core.model import Need, Python, Runner
from harness.depfiles.listing import InstallChoice, Listing
from harness.depfiles.origin import Origin
from harness.depfiles.project_builds import BuildPolicy
from harness.depfiles.reading import DeclaredSide, read_side
from harness.project.loading import Project
from harness.resolve.cutoffs import with_limits_capped
from harness.resolve.index import Index
from harness.resolve.local_archives import archive_paths
from harness.resolve.pinning import Pinner
from harness.resolve.resolver import Resolver
from harness.resolve.settings import IndexSettings
from harness.resolve.uv import Uv
from harness.sides.conda_packages import without_condas_own
from harness.sides.imposed_constraints import (
    firm_constraints,
    imposed_constraint_notes,
    with_imposed_constraints,
)
from harness.sides.indexes import cutoff_of, index_notes, indexes_of
from harness.sides.locked_files import with_files_located
from harness.sides.python import UnresolvedSide, choose_new_python, choose_side_python
from harness.sides.releases import Releases
from harness.sides.requirements import Requirements, requirements_of
from harness.sides.resolving import resolve_side, side_request
from harness.sides.side import Side
from harness.sides.upgrading import upgraded_side
from harness.system.secrecy import redacted


@dataclass(frozen=True)
class Question:
    """The user's description of the two sides, before anything is read or resolved.

    `old` and `new` are the sides as they were typed. Without `new`, the new side is the old one after
    `upgrade`, or on `to_python`.
    """

    old: str
    new: str | None = None
    upgrade: tuple[Need, ...] = ()
    python: Python | None = None
    to_python: Python | None = None
    from_date: str | None = None
    to_date: str | None = None
    hold: tuple[str, ...] = ()
    without: tuple[str, ...] = ()
    choice: InstallChoice = field(default_factory=InstallChoice)
    builds: BuildPolicy = field(default_factory=BuildPolicy)
    fresh: bool = True


@dataclass(frozen=True)
class Pair:
    """The old and the new side of an upgrade, and the pinner that resolves further environments for them."""

    old: Side
    new: Side
    pinner: Pinner

    @property
    def resolver(self) -> Resolver:
        return self.pinner.resolver


def resolve_pair(question: Question, project: Project, runner: Runner, activity: Activity) -> Pair:
    """Read the files of both sides, choose their Pythons and dates, and resolve them to exact pins."""
    facts = project.facts
    typed_sides = [typed for typed in (question.old, question.new) if typed]
    files = [read_side(typed, project.here, question.choice, facts, question.builds) for typed in typed_sides]
    resolver = Resolver(project, activity, uv=Uv(project.here, indexes_of(files[0])))
    maker = _SideMaker(question, facts, runner, Pinner(resolver, fresh=question.fresh))
    old_file, *new_files = [_with_releases(declared, facts) for declared in files]

    new_notes = []
    new_date = question.to_date
    if not new_date and (cutoff := cutoff_of(files[-1])):
        new_date = cutoff
        new_notes.append(
            f"Your exclude-newer keeps out what came after {cutoff[:10]}; --to-date overrides it."
        )
    unresolved_new = None
    if new_files:
        unresolved_new = maker.unresolved(new_files[0], new_date)

    with activity.doing("resolving", f"the old side, {question.old}"):
        old_notes: list[str] = []
        old_day = question.from_date or _day_of(old_file)
        old_date = question.from_date or _old_date(old_file.declared, old_day, old_notes)
        unresolved_old = maker.unresolved(old_file, old_date)
        old_python = question.python or choose_side_python(unresolved_old, unresolved_new, old_notes)
        old = maker.resolve("from", unresolved_old, old_python, old_notes, old_day)

    with activity.doing("resolving", f"the new side, {_new_side_words(question)}"):
        if unresolved_new:
            python = question.to_python or question.python
            if python is None:
                python = choose_new_python(unresolved_old, unresolved_new, old_python, new_notes)
            new = maker.resolve("to", unresolved_new, python, new_notes, question.to_date)
        else:
            new = maker.upgrade(old, question.to_python or old_python, new_date, new_notes)
    return Pair(old, new, maker.pinner)


class _FileWithReleases(NamedTuple):
    """A side's dependency file, and the releases that its indexes offer."""

    declared: DeclaredSide
    releases: Releases


def _with_releases(declared: DeclaredSide, facts: Facts) -> _FileWithReleases:
    """Return the file with the releases of its indexes, and without conda's packages that those lack."""
    releases = Releases(Index(indexes_of(declared)), facts)
    listing = without_condas_own(declared.listing, releases)
    return _FileWithReleases(replace(declared, listing=listing), releases)


def _day_of(file: _FileWithReleases) -> str | None:
    """Return when the file was last committed, or else when the last of its pins came out."""
    return file.declared.last_commit_time or file.releases.newest_upload(file.declared.listing.entries)


def _new_side_words(question: Question) -> str:
    if question.new:
        return question.new
    if question.upgrade:
        return redacted(" ".join(need.as_typed for need in question.upgrade))
    return "on its Python"


@dataclass(frozen=True)
class _SideMaker:
    """The steps that make a side, with all that is the same for both sides of a question."""

    question: Question
    facts: Facts
    runner: Runner
    pinner: Pinner

    def unresolved(self, file: _FileWithReleases, date: str | None) -> UnresolvedSide:
        """Return the side as far as it is known before its Python is chosen."""
        resolves = partial(self._would_resolve, file.declared, date)
        return UnresolvedSide(file.declared, date, file.releases, resolves)

    def resolve(
        self, name: str, unresolved: UnresolvedSide, python: Python, notes: Sequence[str], day: str | None
    ) -> Side:
        """Resolve a side as the team's tool would have on that `day`, or today."""
        declared = unresolved.declared
        listing = with_files_located(declared.listing, indexes_of(declared, python.minor), python.minor)
        indexes = indexes_of(replace(declared, listing=listing), python.minor)
        if not self.question.new:
            # Two files are each resolved by themselves, and blame mixes their versions.
            indexes = replace(indexes, constraints=firm_constraints(listing))
        required = self._requirements(listing, python.minor)
        indexes_that_day = with_limits_capped(indexes, day) if day else indexes
        request = side_request(required, python, unresolved.date, self.runner, indexes_that_day)

        side = resolve_side(name, declared, required, request, self.pinner)
        side = _with_teams_own_cutoffs(side, indexes, self.question.to_date)
        _check_archives(side, declared.origin, self.pinner.resolver)
        all_notes = (
            *index_notes(indexes),
            *notes,
            *side.notes,
            *imposed_constraint_notes(side.versions, side),
        )
        return replace(side, notes=all_notes)

    def upgrade(self, old: Side, python: Python, date: str | None, notes: Sequence[str]) -> Side:
        """Return the old side after the question's upgrade. The notes go into a failure's message too."""
        try:
            new = upgraded_side(old, self.question.upgrade, self.question.hold, python, date, self.pinner)
        except SetupError as failure:
            raise SetupError("\n".join([str(failure), *notes]), failure.transcript) from None
        return replace(new, notes=(*new.notes, *notes))

    def _would_resolve(self, declared: DeclaredSide, date: str | None, minor: str) -> bool:
        required = self._requirements(declared.listing, minor)
        request = side_request(required, Python(minor), date, self.runner, indexes_of(declared, minor))
        return self.pinner.would_resolve(request)

    def _requirements(self, listing: Listing, minor: str) -> Requirements:
        return requirements_of(
            with_imposed_constraints(listing), minor, self.question.without, self.facts, self.runner
        )


def _check_archives(side: Side, origin: Origin, resolver: Resolver) -> None:
    """Refuse a side of a commit that would get a later build of a wheel than the commit has."""
    if not origin.commit:
        return
    resolved = side.resolution
    settings = resolver.uv_for(resolved.request.indexes).settings
    for name in resolver.local_archives(resolved):
        for path in archive_paths(settings, side.python, name, resolved.pins[name], resolved.urls.get(name)):
            if origin.differs_from_disk(path):
                raise SetupError(
                    f"{shown(path)} was rebuilt since the commit that this side is read from, and only "
                    "today's build can be installed. Restore it, and give the new build its own version."
                )


def _with_teams_own_cutoffs(side: Side, indexes: IndexSettings, to_date: str | None) -> Side:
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


def _old_date(old: DeclaredSide, date: str | None, notes: list[str]) -> str | None:
    """Return the date of the old side's unpinned packages: its file's, unless its own limit is earlier."""
    cutoff = cutoff_of(old)
    if cutoff and (not date or cutoff < date):
        notes.append(f"Unpinned packages are as of {cutoff[:10]}, your exclude-newer.")
        return cutoff
    if not date:
        notes.append("Unpinned packages are as of today, since the file has no commit and no dated pin.")
    elif old.last_commit_time:
        notes.append(f"Unpinned packages are as of {date[:10]}, the day of the file's last commit.")
    else:
        notes.append(f"Unpinned packages are as of {date[:10]}, the day of the newest upload among its pins.")
    return date
