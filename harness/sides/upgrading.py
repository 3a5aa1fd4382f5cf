"""An upgrade as pip or uv make it: pins that can stay, stay, and the rest go to the newest that fits."""

import contextlib
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import replace
from itertools import compress

from harness.core.errors import SetupError, UsageError, suggestion
from harness.core.markers import in_force
from harness.core.model import Need, Python
from harness.core.pythons import minors_released
from harness.resolve.index import INDEX_THREADS, own_indexes
from harness.resolve.pinning import Pinner, blamed_by, cause_of, is_conflict
from harness.resolve.request import Request, first_unmet
from harness.resolve.resolution import Resolution
from harness.sides.releases import serves
from harness.sides.side import Side, with_added
from harness.system.threads import in_parallel


def upgraded(
    old: Side,
    specs: Sequence[Need],
    hold: Collection[str],
    python: Python,
    date: str | None,
    pinner: Pinner,
) -> Side:
    versions, specs = old.versions, in_force(specs, python.minor)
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
    roots = [need for need in old.required.needs if need.name in old.required.roots]
    held = {name: versions[name] for name in hold}
    try:
        resolution = moved(pinner, old.resolution, specs, roots, old.required.bounds, python, date, held)
    except SetupError as failure:
        if not is_conflict(failure):
            raise
        raise SetupError(_why_not(failure, old, specs, hold, python, pinner), failure.transcript) from None
    notes = [f"The upgrade is resolved as of {date[:10] if date else 'today'}."]
    notes += [
        f"{spec.name} is not on the old side, and is added." for spec in specs if spec.name not in versions
    ]
    return Side("to", old.declared, old.required, resolution, tuple(notes))


def with_workaround(
    pinner: Pinner, base: Resolution, dependencies: Sequence[Need], date: str | None
) -> Resolution:
    """As the team would add it on the new side's date. A specifier moves what it has to."""
    needs, versions = in_force(dependencies, base.request.python.minor), base.versions
    if first_unmet([need for need in needs if need.name in versions], versions) is None:
        return with_added(pinner, base, needs, dates=list(dict.fromkeys([date, None])))
    return moved(
        pinner,
        base,
        needs,
        [replace(need, specifier="") for need in base.request.needs],
        {},
        base.request.python,
        date,
    )


def moved(
    pinner: Pinner,
    base: Resolution,
    specs: Sequence[Need],
    roots: Iterable[Need],
    bounds: Mapping[str, str],
    python: Python,
    date: str | None,
    held: Mapping[str, str] = {},
) -> Resolution:
    """A spec's own specifier replaces the bound on its package."""
    facts = base.request.facts.for_hardware_of(specs)
    named = {spec.name for spec in specs}
    needs = {need.name: need for need in specs}
    # Asked for, it is never looked for in another index.
    sourced = (
        filter(own_indexes(base.request.indexes).source_of, base.versions) if base.request.indexes else ()
    )
    for need in (*roots, *(Need(name) for name in (*held, *sourced))):
        first = needs.get(need.name, need)
        needs[need.name] = replace(first, extras=tuple(sorted({*first.extras, *need.extras})))
    replaced = {name for name, need in needs.items() if need.specifier or need.url}
    flavours = {name: (name, *facts.family(name).members) for name in base.versions}
    request = Request(
        python=python,
        # What upstream forgot, pip and uv forget too.
        facts=replace(facts, constraints=()),
        needs=tuple(needs.values()),
        as_of=date,
        runner=base.request.runner,
        held=held,
        bounds={name: bound for name, bound in bounds.items() if name not in replaced},
        urls=tuple(f"{name} @ {url}" for name, url in base.urls.items() if name not in named),
        prefer={
            one: version
            for name, version in base.versions.items()
            if name not in named
            for one in flavours[name]
        },
        # Or a pin without a wheel for the new Python would stay, and fail to compile.
        wheels_only=base.wheels if python != base.request.python else frozenset(),
        indexes=base.request.indexes,
        hashes=base.request.hashes,
    )
    if base.request.forced:
        # A contradiction that the upgrade does not touch stays as it is.
        touched = pinner.solve(
            replace(request, needs=tuple(needs[name] for name in needs if name in named), urls=())
        )
        after = {**base.versions, **touched.versions}
        fresh = python != base.request.python
        request = replace(
            request,
            forced={name: f"=={after[name]}" for name in base.request.forced if name in after and not fresh},
        )
    resolution = pinner.with_local_builds(pinner.solve(request))
    if pinner.has_several_indexes(request):
        resolution = _moved_no_further(pinner, resolution, base, named)
    return replace(resolution, request=replace(request, facts=facts))


def _moved_no_further(
    pinner: Pinner, resolution: Resolution, base: Resolution, named: Collection[str]
) -> Resolution:
    """uv gives up a preferred release that any one index has only for other systems."""
    request, before = resolution.request, base.versions
    # Or one pin would be put back at the cost of another.
    settled = {
        name: one for name, one in resolution.versions.items() if name in named or before.get(name) == one
    }
    held = {**request.held, **{name: one for name, one in settled.items() if name not in resolution.urls}}
    changed = [name for name in before if name not in (*held, *base.urls) and name in resolution.versions]
    suspect = in_parallel(
        lambda name: _is_listed_for_others(pinner, request, name, before[name]), changed, INDEX_THREADS
    )
    for name in compress(changed, suspect):
        version = before[name]
        if resolution.versions.get(name, version) != version:
            trial = {**held, name: version}
            prefer = {
                one: pin for one, pin in request.prefer.items() if request.facts.family(one).name not in trial
            }
            with contextlib.suppress(SetupError):
                resolution, held = pinner.solve(replace(request, held=trial, prefer=prefer)), trial
    return resolution


def _is_listed_for_others(pinner: Pinner, request: Request, name: str, version: str) -> bool:
    """Whether an index has this release only for other systems, or may have."""
    index, minor = pinner.resolver.index_for(request.indexes), request.python.minor
    try:
        listings = [
            some
            for one in {name, *request.facts.family(name).members}
            for some in index.listings(one, version)
        ]
    except SetupError:
        return True
    return any(not any(serves(file, minor) for file in files) for files in listings)


def _why_not(
    failure: SetupError,
    old: Side,
    specs: Sequence[Need],
    hold: Collection[str],
    python: Python,
    pinner: Pinner,
) -> str:
    lines = [f"The upgrade does not resolve on Python {python}. {cause_of(failure)}"]
    blamed = blamed_by(failure, old.required.facts)
    lines += [f"--hold {name} is part of the conflict." for name in hold if name in blamed]
    for name, bound in old.required.bounds.items():
        if name in blamed and all(spec.name != name or not spec.specifier for spec in specs):
            lines.append(f'Your file asks for {name}{bound}; --upgrade "{name}>0" ignores that.')
    base = pinner.resolver.interpreters.provide(python).executable

    def installs_on(minor: str) -> bool:
        try:
            for spec in specs:
                wheels = [f"--only-binary={spec.name}"] * any(
                    name.startswith(spec.name) for name in old.resolution.wheels
                )
                pinner.alone(
                    base,
                    str(replace(spec, extras=())),
                    old.resolution.request,
                    f"--python-version={minor}",
                    *wheels,
                )
        except SetupError:
            return False
        return True

    if not installs_on(python.minor) and (fitting := list(filter(installs_on, minors_released()))):
        nearest = min(fitting, key=lambda minor: abs(int(minor[2:]) - int(python.minor[2:])))
        lines.append(f"It is there for Python {', '.join(fitting)}. Add --to-python {nearest}.")
    return "\n".join(lines)
