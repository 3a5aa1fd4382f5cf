"""Whether there is an upgrade between the two sides at all, or the gate would compare one with itself."""

from collections.abc import Sequence
from dataclasses import replace
from fnmatch import fnmatchcase

from packaging.specifiers import SpecifierSet
from packaging.utils import canonicalize_name
from packaging.version import Version

from harness.core.errors import SetupError
from harness.core.markers import in_force
from harness.core.model import Need
from harness.core.pythons import minors_within
from harness.core.text import shortened
from harness.resolve.pinning import cause_of
from harness.sides.conda_packages import lacks_condas_release
from harness.sides.imposed import imposed_on
from harness.sides.pair import Pair
from harness.sides.releases import Releases
from harness.sides.side import Side
from harness.sides.upgrading import moved

_SAY_WHAT_YOU_HAVE = "Say what you have with a pin, with --from-date and --python, or with --from env:PATH."


def are_equal(pair: Pair) -> bool:
    old, new = (
        (side.python, side.resolution.pins, dict(side.resolution.urls)) for side in (pair.old, pair.new)
    )
    return old == new


def unmoved(pair: Pair, specs: Sequence[Need], hold: Sequence[str], sets_variables: bool) -> list[str]:
    """Why --upgrade did not move what it names. Beside another change, one may be at its newest."""
    old, new, problems = pair.old, pair.new, []
    stayed = [
        spec
        for spec in in_force(specs, new.python)
        if old.versions.get(spec.name, "") == new.versions.get(spec.name)
        and spec.name not in old.resolution.urls
    ]
    for spec in stayed:
        version = old.versions[spec.name]
        start = f"--upgrade could not move {spec.name} from {version}"
        if newer := _newer(pair, spec):
            problems.append(f"{start}, though {newer} is out. {_what_holds(pair, spec, hold)}")
        elif (
            spec.name not in old.required.pins
            and old.resolution.request.as_of is None
            and "<" not in spec.specifier
        ):
            problems.append(f"{start}, which was only assumed for the old side. {_how_assumed(old)}")
    if not problems and are_equal(pair) and not sets_variables:
        has = ", ".join(f"{spec.name} {old.versions[spec.name]}" for spec in stayed) or f"Python {old.python}"
        problems.append(
            f"Nothing moved, as the old side has {has} already. No newer release fits what was asked for."
        )
    return problems


def equal_by_assumption(pair: Pair) -> list[str]:
    """Where two files differ, and the sides do not."""
    old, new = pair.old, pair.new
    asked = [_asked(side) for side in (old, new)]
    differing = {name for name in {**asked[0], **asked[1]} if asked[0].get(name) != asked[1].get(name)}
    start = "The two sides are equal only by assumption"
    if not are_equal(pair):
        same = {name for name in differing if old.versions.get(name, "") == new.versions.get(name)}
        undated = sorted(same - old.required.pins.keys() - old.resolution.urls.keys()) * (
            old.resolution.request.as_of is None
        )
        return [
            f"{start} in {', '.join(undated)}, which the old one does not pin. {_how_assumed(old)}"
        ] * bool(undated)
    if left_out := sorted(name for name in differing if name not in old.versions):
        return [
            f"{start}: they differ in {', '.join(left_out)}, which is left out. Gate it where it installs."
        ]
    pythons = [
        (minors_within(side.declared.listing.python), side.declared.local_python) for side in (old, new)
    ]
    if pythons[0] != pythons[1] and any(
        old.python not in minors or local not in (None, old.python) for minors, local in pythons
    ):
        return [
            f"{start}: they name different Pythons, and both got {old.python}. "
            "Name each with --python and --to-python."
        ]
    guessed = differing | (old.required.roots if old.resolution.request.as_of is None else set())
    if names := sorted(guessed - old.required.pins.keys() - old.resolution.urls.keys()):
        return [f"{start}: the old one does not pin {shortened(', '.join(names), 200)}. {_how_assumed(old)}"]
    return []


def left_out(pair: Pair, without: Sequence[str]) -> list[str]:
    """conda's own packages that differ between the two files."""
    old, new = (side.declared.listing.left_out for side in (pair.old, pair.new))
    names = [name for name in {**old, **new} if old.get(name) != new.get(name)]
    names = [name for name in names if any(lacks_condas_release(side, name) for side in (pair.old, pair.new))]
    names = [name for name in names if not any(fnmatchcase(canonicalize_name(name), one) for one in without)]
    options = " ".join(f"--without {name}" for name in names)
    return [
        f"The files differ in {shortened(', '.join(names), 200)}, which is left out as conda's own. "
        f"To judge the rest, add: {options}"
    ] * bool(names)


def _asked(side: Side) -> dict[str, set[tuple[str, str | None]]]:
    asked: dict[str, set[tuple[str, str | None]]] = {}
    for entry in side.declared.listing.entries:
        if side.python in entry.pythons and (entry.role != "constraint" or entry.specifier):
            asked.setdefault(side.required.facts.family(entry.name).name, set()).add(
                (entry.specifier, entry.url)
            )
    return asked


def _how_assumed(old: Side) -> str:
    date = old.resolution.request.as_of
    failed = [note for note in old.notes if note.startswith("It does not resolve as of")]
    how = f"It was filled in as of {date[:10] if date else 'today'}, on Python {old.python}."
    return " ".join([how, *failed, _SAY_WHAT_YOU_HAVE])


def _newer(pair: Pair, spec: Need) -> Version | None:
    date, facts = pair.new.resolution.request.as_of, pair.old.required.facts
    releases = Releases(pair.resolver.index_for(pair.new.resolution.request.indexes), facts)
    history = {} if spec.pin else releases.history(spec.name)
    date = releases.limit_of(spec.name, date)
    out = [
        version
        for version, one in history.items()
        if not one.yanked and (not date or (one.day or "") <= date[:10])
    ]
    has, fits = Version(pair.old.versions[spec.name]), SpecifierSet(spec.specifier)
    return max(
        (one for one in fits.filter(out, prereleases=False) if Version(one.public) > has), default=None
    )


def _what_holds(pair: Pair, spec: Need, hold: Sequence[str]) -> str:
    old, new = pair.old, pair.new
    bound = "" if spec.specifier else old.required.bounds.get(spec.name, "")
    higher = replace(
        spec, specifier=",".join(filter(None, [spec.specifier, bound, f">{old.versions[spec.name]}"]))
    )
    roots = old.lasting_needs()
    held = {name: old.versions[name] for name in hold}
    try:
        possible = moved(
            pair.pinner,
            old.resolution,
            [higher],
            roots,
            old.required.bounds,
            new.resolution.request.python,
            new.resolution.request.as_of,
            held,
        )
    except SetupError as failure:
        lift = f' Your file asks for {spec.name}{bound}; --upgrade "{spec.name}>0" ignores that.' * bool(
            bound
        )
        if imposed := imposed_on([spec.name], old):
            lift = f" {' '.join(imposed)}"
        return f"{shortened(cause_of(failure), 500)}{lift}"
    exact = f"{spec.name}=={possible.versions[spec.name]}"
    return f'It moves only if other pins do, which --upgrade "{exact}" allows.'
