"""An upgrade as pip or uv make it: pins that can stay, stay, and the rest go to the newest that fits."""

import contextlib
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from itertools import compress
from pathlib import Path

from packaging.version import Version

from harness.core.errors import SetupError, UsageError, suggestion
from harness.core.markers import needs_in_force
from harness.core.model import Need, Python
from harness.core.pythons import minors_released
from harness.resolve.attempt import blamed_by
from harness.resolve.index import INDEX_THREADS, own_indexes
from harness.resolve.pinning import Pinner, cause_of, is_conflict
from harness.resolve.request import Request, first_unmet
from harness.resolve.resolution import Resolution
from harness.sides.imposed_constraints import imposed_constraint_notes
from harness.sides.releases import is_wheel_for
from harness.sides.side import Side, with_added
from harness.system.threads import in_parallel


def upgraded_side(
    old: Side,
    specs: Sequence[Need],
    hold: Collection[str],
    python: Python,
    date: str | None,
    pinner: Pinner,
) -> Side:
    """Return the new side: the old one with `specs` upgraded, and the packages in `hold` left as they are."""
    versions = old.versions
    specs = needs_in_force(specs, python.minor)
    _check_upgrade(old, specs, hold)
    roots = old.lasting_needs()
    held = {name: versions[name] for name in hold}
    try:
        resolution = resolve_upgrade(
            pinner, old.resolution, specs, roots, old.required.bounds, python, date, held
        )
    except SetupError as failure:
        if not is_conflict(failure):
            raise
        message = _explain_conflict(failure, old, specs, hold, python, pinner)
        raise SetupError(message, failure.transcript) from None
    notes = [f"The upgrade is resolved as of {date[:10] if date else 'today'}."]
    for spec in specs:
        if spec.name not in versions:
            notes.append(f"{spec.name} is not on the old side, and is added.")
    return Side("to", old.declared, old.required, resolution, old.source, tuple(notes))


def _check_upgrade(old: Side, specs: Sequence[Need], hold: Collection[str]) -> None:
    """Refuse a hold that makes no sense, and the upgrade of a package that no known index has."""
    versions = old.versions
    for name in hold:
        if name not in versions:
            raise UsageError(f"--hold {name}: the old side has no such package. {suggestion(name, versions)}")
        if any(spec.name == name for spec in specs):
            raise UsageError(f"{name} is both upgraded and held. Leave one of them out.")
    for entry in old.required.entries:
        if entry.files and entry.url and any(spec.name == entry.name for spec in specs):
            raise UsageError(
                f"has {entry.name} from a place that none of your indexes lists, so another release of that "
                "name may be a stranger's. Name its index in UV_INDEX, or give the new lock with --to.",
                entry.path,
            )


def with_workaround(
    pinner: Pinner, base: Resolution, dependencies: Sequence[Need], date: str | None
) -> Resolution:
    """Add a workaround's dependencies as the team would, on the new side's date.

    No pin moves, unless a dependency's specifier rules out a version that is installed.
    """
    needs = needs_in_force(dependencies, base.request.python.minor)
    versions = base.versions
    if first_unmet([need for need in needs if need.name in versions], versions) is None:
        return with_added(pinner, base, needs, dates=list(dict.fromkeys([date, None])))
    roots = [replace(need, specifier="") for need in base.request.needs]
    return resolve_upgrade(pinner, base, needs, roots, bounds={}, python=base.request.python, date=date)


def resolve_upgrade(
    pinner: Pinner,
    base: Resolution,
    specs: Sequence[Need],
    roots: Iterable[Need],
    bounds: Mapping[str, str],
    python: Python,
    date: str | None,
    held: Mapping[str, str] = {},
) -> Resolution:
    """Resolve `base` anew, with the packages of `specs` at the newest that fits and the others preferred.

    `roots` are installed too, and the `held` packages keep their versions. A spec's own specifier replaces
    the bound on its package.
    """
    facts = base.request.facts.for_hardware_of(specs)
    named = {spec.name for spec in specs}
    needs = _needs_of_upgrade(base, specs, roots, held)
    with_own_version = {need.name for need in needs if need.specifier or need.url}
    prefer = {}
    for name, version in base.versions.items():
        if name not in named:
            prefer.update(dict.fromkeys((name, *facts.family(name).members), version))
    request = Request(
        python=python,
        # What upstream forgot, pip and uv forget too.
        facts=replace(facts, constraints=()),
        needs=needs,
        as_of=date,
        runner=base.request.runner,
        held=held,
        bounds={name: bound for name, bound in bounds.items() if name not in with_own_version},
        urls=tuple(f"{name} @ {url}" for name, url in base.urls.items() if name not in named),
        prefer=prefer,
        # Or a pin without a wheel for the new Python would stay, and fail to compile.
        wheels_only=base.wheels if python != base.request.python else frozenset(),
        indexes=base.request.indexes,
        hashes=base.request.hashes,
    )
    if base.request.forced:
        request = replace(request, forced=_still_forced(pinner, base, request, named))
    resolution = pinner.with_local_builds(pinner.solve(request))
    if pinner.has_several_indexes(request):
        resolution = _without_needless_moves(pinner, resolution, base, named)
    return replace(resolution, request=replace(request, facts=facts))


def _needs_of_upgrade(
    base: Resolution, specs: Sequence[Need], roots: Iterable[Need], held: Iterable[str]
) -> tuple[Need, ...]:
    """Return one need for each package to ask for, with all the extras that it is wanted with."""
    names = list(held)
    if base.request.indexes:
        # A package with a source of its own is asked for, so that it is never looked for in another index.
        own = own_indexes(base.request.indexes)
        names += [name for name in base.versions if own.source_of(name)]
    needs = {spec.name: spec for spec in specs}
    for need in (*roots, *map(Need, names)):
        first = needs.get(need.name, need)
        needs[need.name] = replace(first, extras=tuple(sorted({*first.extras, *need.extras})))
    return tuple(needs.values())


def _still_forced(
    pinner: Pinner, base: Resolution, request: Request, named: Collection[str]
) -> dict[str, str]:
    """Return the pins that stay forced. A contradiction that the upgrade does not touch stays as it is."""
    named_needs = tuple(need for need in request.needs if need.name in named)
    touched = pinner.solve(replace(request, needs=named_needs, urls=()))
    if request.python != base.request.python:
        return {}
    versions = {**base.versions, **touched.versions}
    return {name: f"=={versions[name]}" for name in base.request.forced if name in versions}


def _without_needless_moves(
    pinner: Pinner, resolution: Resolution, base: Resolution, named: Collection[str]
) -> Resolution:
    """Put back the pins that uv moved for no good reason.

    uv gives up a preferred release that any one index has only for other systems.
    """
    request = resolution.request
    before = base.versions
    # What is settled is held, or one pin would be put back at the cost of another.
    held = dict(request.held)
    for name, version in resolution.versions.items():
        is_settled = name in named or before.get(name) == version
        if is_settled and name not in resolution.urls:
            held[name] = version
    changed = [name for name in before if name not in (*held, *base.urls) and name in resolution.versions]
    are_suspect = in_parallel(
        lambda name: _is_listed_for_others(pinner, request, name, before[name]), changed, INDEX_THREADS
    )

    for name in compress(changed, are_suspect):
        if resolution.versions.get(name) in (None, before[name]):
            continue
        trial_held = {**held, name: before[name]}
        prefer = {
            distribution: version
            for distribution, version in request.prefer.items()
            if request.facts.family(distribution).name not in trial_held
        }
        with contextlib.suppress(SetupError):
            resolution = pinner.solve(replace(request, held=trial_held, prefer=prefer))
            held = trial_held
    return resolution


def _is_listed_for_others(pinner: Pinner, request: Request, name: str, version: str) -> bool:
    """Return whether an index has this release only for other systems, or may have."""
    index = pinner.resolver.index_for(request.indexes)
    try:
        for distribution in {name, *request.facts.family(name).members}:
            for files in index.release_files_by_place(distribution, version):
                if not any(is_wheel_for(file, request.python.minor) for file in files):
                    return True
    except SetupError:
        return True
    return False


def _explain_conflict(
    failure: SetupError,
    old: Side,
    specs: Sequence[Need],
    hold: Collection[str],
    python: Python,
    pinner: Pinner,
) -> str:
    """Return the message for an upgrade that does not resolve, with each way out that is known."""
    lines = [f"The upgrade does not resolve on Python {python}. {cause_of(failure)}"]
    blamed = blamed_by(failure, old.required.facts)
    lines += [f"--hold {name} is part of the conflict." for name in hold if name in blamed]
    lines += imposed_constraint_notes(blamed, old)
    for name, bound in old.required.bounds.items():
        is_replaced = any(spec.name == name and spec.specifier for spec in specs)
        if name in blamed and not is_replaced and not imposed_constraint_notes([name], old):
            lines.append(f'Your file asks for {name}{bound}; --upgrade "{name}>0" ignores that.')

    interpreter = pinner.resolver.interpreters.provide(python).executable
    exist_for = partial(_specs_exist_for, pinner, interpreter, old.resolution, specs)
    if not exist_for(python.minor):
        fitting = [minor for minor in minors_released() if exist_for(minor)]
        if fitting:
            nearest = min(fitting, key=lambda minor: abs(Version(minor).minor - Version(python.minor).minor))
            lines.append(f"It is there for Python {', '.join(fitting)}. Add --to-python {nearest}.")
    return "\n".join(lines)


def _specs_exist_for(
    pinner: Pinner, interpreter: Path, old: Resolution, specs: Sequence[Need], minor: str
) -> bool:
    """Return whether each spec has a release for this Python, and a wheel if the old side had one."""
    for spec in specs:
        options = [f"--python-version={minor}"]
        if any(name.startswith(spec.name) for name in old.wheels):
            options.append(f"--only-binary={spec.name}")
        try:
            pinner.solve_without_dependencies(
                interpreter, str(replace(spec, extras=())), old.request, *options
            )
        except SetupError:
            return False
    return True
