"""Whether there is an upgrade between the two sides at all, or the gate would compare one with itself."""

from collections.abc import Sequence
from dataclasses import replace
from fnmatch import fnmatchcase

from packaging.specifiers import SpecifierSet
from packaging.utils import canonicalize_name
from packaging.version import Version

from harness.core.errors import SetupError
from harness.core.markers import needs_in_force
from harness.core.model import Need
from harness.core.pythons import minors_within
from harness.core.text import shortened
from harness.resolve.pinning import cause_of
from harness.sides.conda_packages import lacks_condas_release
from harness.sides.imposed_constraints import imposed_constraint_notes
from harness.sides.pair import Pair
from harness.sides.releases import Releases
from harness.sides.side import Side
from harness.sides.upgrading import resolve_upgrade

_EQUAL_BY_ASSUMPTION = "The two sides are equal only by assumption"
_SAY_WHAT_YOU_HAVE = "Say what you have with a pin, with --from-date and --python, or with --from env:PATH."


def are_equal(pair: Pair) -> bool:
    """Return whether both sides have the same Python, the same pins and the same URLs."""
    old = pair.old.resolution
    new = pair.new.resolution
    return pair.old.python == pair.new.python and old.pins == new.pins and dict(old.urls) == dict(new.urls)


def unmoved_problems(
    pair: Pair, specs: Sequence[Need], hold: Sequence[str], *, differs_otherwise: bool
) -> list[str]:
    """Return why --upgrade did not move what it names.

    Beside another change, such as variables or an edit, a package may be at its newest already.
    """
    old = pair.old
    stayed = [
        spec
        for spec in needs_in_force(specs, pair.new.python)
        if _has_one_version(spec.name, pair) and spec.name not in old.resolution.urls
    ]
    problems = []
    for spec in stayed:
        version = old.versions[spec.name]
        start = f"--upgrade could not move {spec.name} from {version}"
        if newer := _newer_release(pair, spec):
            problems.append(f"{start}, though {newer} is out. {_explain_what_holds(pair, spec, hold)}")
        elif (
            spec.name not in old.required.pins
            and old.resolution.request.as_of is None
            and "<" not in spec.specifier
        ):
            problems.append(f"{start}, which was only assumed for the old side. {_how_assumed(old)}")
    if not problems and are_equal(pair) and not differs_otherwise:
        present = f"Python {old.python}"
        if stayed:
            present = ", ".join(f"{spec.name} {old.versions[spec.name]}" for spec in stayed)
        problems.append(
            f"Nothing moved, as the old side has {present} already. No newer release fits what was asked for."
        )
    return problems


def have_the_same_requirements(pair: Pair) -> bool:
    """Return whether the files of both sides ask for the same packages and the same Python."""
    is_same = _requirements_by_family(pair.old) == _requirements_by_family(pair.new)
    return is_same and not _hides_a_change_of_python(pair)


def equal_by_assumption_problems(pair: Pair) -> list[str]:
    """Return a problem if two files differ and their sides do not, only because of what was assumed."""
    old_requirements = _requirements_by_family(pair.old)
    new_requirements = _requirements_by_family(pair.new)
    names = {*old_requirements, *new_requirements}
    differing = {name for name in names if old_requirements.get(name) != new_requirements.get(name)}
    if are_equal(pair):
        return _problems_of_equal_sides(pair, differing)

    old = pair.old
    if old.resolution.request.as_of is not None:
        return []
    assumed = _not_pinned({name for name in differing if _has_one_version(name, pair)}, old)
    if not assumed:
        return []
    return [
        f"{_EQUAL_BY_ASSUMPTION} in {', '.join(assumed)}, which the old one does not pin. {_how_assumed(old)}"
    ]


def _problems_of_equal_sides(pair: Pair, differing: set[str]) -> list[str]:
    """Return the assumption that made the sides equal, if one did. The files differ in these packages."""
    old = pair.old
    if absent := sorted(differing - old.versions.keys()):
        names = ", ".join(absent)
        return [
            f"{_EQUAL_BY_ASSUMPTION}: they differ in {names}, which is left out. Gate it where it installs."
        ]
    if _hides_a_change_of_python(pair):
        return [
            f"{_EQUAL_BY_ASSUMPTION}: they name different Pythons, and both got {old.python}. "
            "Name each with --python and --to-python."
        ]
    guessed = set(differing)
    if old.resolution.request.as_of is None:
        guessed |= old.required.roots
    if assumed := _not_pinned(guessed, old):
        names = shortened(", ".join(assumed), 200)
        return [f"{_EQUAL_BY_ASSUMPTION}: the old one does not pin {names}. {_how_assumed(old)}"]
    return []


def _hides_a_change_of_python(pair: Pair) -> bool:
    """Return whether the files name different Pythons, and the one that both got does not suit both."""
    old = pair.old.declared
    new = pair.new.declared
    old_minors = minors_within(old.listing.python)
    new_minors = minors_within(new.listing.python)
    if old_minors == new_minors and old.local_python == new.local_python:
        return False
    python = pair.old.python
    suits_old = python in old_minors and old.local_python in (None, python)
    suits_new = python in new_minors and new.local_python in (None, python)
    return not (suits_old and suits_new)


def _has_one_version(name: str, pair: Pair) -> bool:
    """Return whether both sides have the package, at the same version."""
    version = pair.new.versions.get(name)
    return version is not None and pair.old.versions.get(name) == version


def _not_pinned(names: set[str], side: Side) -> list[str]:
    return sorted(names - side.required.pins.keys() - side.resolution.urls.keys())


def left_out_problems(pair: Pair, without: Sequence[str]) -> list[str]:
    """Return a problem if the two files differ in packages of conda's own, which the gate leaves out."""
    old_versions = pair.old.declared.listing.left_out
    new_versions = pair.new.declared.listing.left_out
    names = []
    for name in {**old_versions, **new_versions}:
        if old_versions.get(name) == new_versions.get(name):
            continue
        is_lacking = lacks_condas_release(pair.old, name) or lacks_condas_release(pair.new, name)
        is_waived = any(fnmatchcase(canonicalize_name(name), pattern) for pattern in without)
        if is_lacking and not is_waived:
            names.append(name)
    if not names:
        return []
    options = " ".join(f"--without {name}" for name in names)
    return [
        f"The files differ in {shortened(', '.join(names), 200)}, which is left out as conda's own. "
        f"To judge the rest, add: {options}"
    ]


def _requirements_by_family(side: Side) -> dict[str, set[tuple[str, str | None]]]:
    """Return the specifier and the URL of each entry of the side's file that holds on its Python."""
    requirements: dict[str, set[tuple[str, str | None]]] = {}
    for entry in side.declared.listing.entries:
        if side.python in entry.pythons and (entry.role != "constraint" or entry.specifier):
            family = side.required.facts.family(entry.name).name
            requirements.setdefault(family, set()).add((entry.specifier, entry.url))
    return requirements


def _how_assumed(old: Side) -> str:
    """Say how the old side's open versions were filled in, and how to state them instead."""
    date = old.resolution.request.as_of
    failed = [note for note in old.notes if note.startswith("It does not resolve as of")]
    how = f"It was filled in as of {date[:10] if date else 'today'}, on Python {old.python}."
    return " ".join([how, *failed, _SAY_WHAT_YOU_HAVE])


def _newer_release(pair: Pair, spec: Need) -> Version | None:
    """Return the newest release that fits the spec, if it is newer than the old side's."""
    if spec.pin:
        return None
    request = pair.new.resolution.request
    releases = Releases(pair.resolver.index_for(request.indexes), pair.old.required.facts)
    history = releases.history(spec.name)
    date = releases.limit_of(spec.name, request.as_of)
    available = [
        version for version, release in history.items() if release.was_out_by(date) and not release.yanked
    ]
    fitting = SpecifierSet(spec.specifier).filter(available, prereleases=False)
    old_version = Version(pair.old.versions[spec.name])
    return max((version for version in fitting if Version(version.public) > old_version), default=None)


def _explain_what_holds(pair: Pair, spec: Need, hold: Sequence[str]) -> str:
    """Force the package above its old version, and return what that shows to be holding it back."""
    old = pair.old
    request = pair.new.resolution.request
    files_bound = "" if spec.specifier else old.required.bounds.get(spec.name, "")
    higher = ",".join(filter(None, [spec.specifier, files_bound, f">{old.versions[spec.name]}"]))
    try:
        possible = resolve_upgrade(
            pair.pinner,
            base=old.resolution,
            specs=[replace(spec, specifier=higher)],
            roots=old.lasting_needs(),
            bounds=old.required.bounds,
            python=request.python,
            date=request.as_of,
            held={name: old.versions[name] for name in hold},
        )
    except SetupError as failure:
        sentences = [shortened(cause_of(failure), 500)]
        if imposed := imposed_constraint_notes([spec.name], old):
            sentences += imposed
        elif files_bound:
            sentences.append(
                f'Your file asks for {spec.name}{files_bound}; --upgrade "{spec.name}>0" ignores that.'
            )
        return " ".join(sentences)
    exact = f"{spec.name}=={possible.versions[spec.name]}"
    return f'It moves only if other pins do, which --upgrade "{exact}" allows.'
