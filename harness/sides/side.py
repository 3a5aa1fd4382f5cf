"""One side of an upgrade, resolved, and what can be put on top of it without moving a pin."""

import datetime
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

from harness.core.dates import parse_timestamp
from harness.core.markers import needs_in_force
from harness.core.model import Constraint, Need
from harness.core.text import digest
from harness.depfiles.listing import Listing
from harness.depfiles.origin import Origin
from harness.depfiles.reading import DeclaredSide, format_of
from harness.resolve.pinning import Pinner, first_that_resolves
from harness.resolve.pip_options import project_environment
from harness.resolve.resolution import Resolution
from harness.sides.requirements import Requirements
from harness.sides.source_tree import SourceTree

# Where nothing fits on a side's own date, this many days later is tried, and then today.
_DAYS_LATER = (30, 180, 540)


@dataclass(frozen=True)
class Side:
    """One side of an upgrade, as a value: its packages with exact pins, its variables and its source.

    An upgraded side has the old one's `declared` and `required`. `notes` say what was assumed.

    Its `name` is `from`, `to`, or one such as `to-2`, `trial-3` or `way-through-1` for a further new side.
    """

    name: str
    declared: DeclaredSide
    required: Requirements
    resolution: Resolution
    source: SourceTree
    notes: tuple[str, ...] = ()
    env: tuple[tuple[str, str], ...] = ()
    # What messages call it, if not the old or the new side.
    description: str = ""

    @cached_property
    def key(self) -> str:
        """The digest under which its results are kept. It covers the name, since logs go by that."""
        files = {str(path): content.hex() for path, content in self.source.dependency_files.items()}
        packages = [str(self.resolution.request.python), dict(self.resolution.pins)]
        return digest(self.name, packages, self.env, self.source.code_key, files)

    @property
    def words(self) -> str:
        """What messages call it, such as `the old side`."""
        return self.description or f"the {side_words(self.name)} side"

    @property
    def python(self) -> str:
        """The minor version of its Python."""
        return self.resolution.request.python.minor

    @property
    def versions(self) -> dict[str, str]:
        """The version of each package, under the name of its family."""
        return self.resolution.versions

    def lasting_needs(self) -> list[Need]:
        """Return what an upgrade keeps, even if no package of the index needs it.

        That is what the team asked for, and what conda brought along, which conda's own packages may need.
        """
        lasting = {*self.required.roots, *self.declared.listing.conda_names}
        return [need for need in self.required.needs if need.name in lasting]


def side_without_a_file(name: str, resolution: Resolution, folder: Path) -> Side:
    """Return a side that no dependency file declares, such as that of a case's own stack."""
    listing = Listing("env", environment=project_environment(folder))
    declared = DeclaredSide("", folder, folder, Origin(), listing)
    required = Requirements((), (), frozenset(), {}, {}, (), resolution.request.facts, ())
    return Side(name, declared, required, resolution, SourceTree(folder))


def is_a_lock(side: Side) -> bool:
    """Return whether the side's tool installs just what the file lists, and works that list out anew."""
    listing = side.declared.listing
    return format_of(listing).is_complete or listing.exported_by_uv


def side_words(name: str) -> str:
    """Return the words with which messages refer to the side of this name, such as `old`."""
    return {"from": "old", "to": "new"}.get(name.partition("-")[0], "changed new")


def with_added(
    pinner: Pinner,
    base: Resolution,
    needs: Iterable[Need],
    like: Mapping[str, str] = {},
    constraints: tuple[Constraint, ...] = (),
    dates: Sequence[str | None] = (),
) -> Resolution:
    """Add packages to a resolution without moving any of its pins.

    `like` are the versions of the other side, which the added packages take where they can. `dates` are tried
    in turn. Without them, the packages are as of the newest release among the pins, and later only if that
    fails.
    """
    held = base.versions
    added = needs_in_force(needs, base.request.python.minor)
    extras = {need.name: set(need.extras) for need in base.request.needs}
    if all(need.name in held and extras.get(need.name, set()).issuperset(need.extras) for need in added):
        return base
    for need in added:
        extras.setdefault(need.name, set()).update(need.extras)
    bounds = {need.name: need.specifier for need in added if need.specifier and need.name not in held}
    request = replace(
        base.request,
        needs=tuple(Need(name, "", tuple(sorted(extras.get(name, ())))) for name in {**held, **extras}),
        held={name: version for name, version in held.items() if name not in base.urls},
        bounds=bounds,
        forced={name: f"=={held[name]}" for name in base.request.forced if name in held},
        urls=tuple(f"{name} @ {url}" for name, url in base.urls.items()),
        prefer={},
        wheels_only=frozenset(),
        constraints=constraints,
    )
    shared = {name: version for name, version in like.items() if name not in held}
    dates = dates or _dates_to_try(base.released)
    requests = [replace(request, as_of=date, prefer=shared) for date in dates]
    if shared and not shared.keys() & bounds.keys():
        requests.insert(0, replace(request, as_of=dates[0], held={**shared, **request.held}))
    return first_that_resolves(pinner, requests)


def _dates_to_try(first: str | None) -> list[str | None]:
    """Return the first date, some later ones that have passed, and None for today."""
    if first is None:
        return [None]
    start = datetime.datetime.fromisoformat(first)
    now = datetime.datetime.now(datetime.UTC)
    days = [start + datetime.timedelta(days=later) for later in (0, *_DAYS_LATER)]
    past_dates = [parse_timestamp(day) for day in days if day < now]
    return [*past_dates, None]
