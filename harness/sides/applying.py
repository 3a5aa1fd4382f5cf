"""How the team makes the upgrade that was gated: a patch for its file, or its own tool's commands."""

import re
import shlex
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from packaging.specifiers import SpecifierSet
from packaging.utils import canonicalize_name

from harness.core.model import Need
from harness.core.paths import path_from
from harness.depfiles.interface import Upgrade
from harness.depfiles.listing import Entry, InstallChoice
from harness.depfiles.reading import format_of
from harness.depfiles.requirements_reader import logical_lines
from harness.formats.gate import PINS_NAMES
from harness.sides.pair import Pair
from harness.sides.patching import Edit, build_patch, find_requirement_line, with_hashes

_LIST_OF_DEPENDENCIES = re.compile(r"(?m)(^dependencies|\binstall_requires)\s*=\s*\[")


@dataclass(frozen=True)
class ApplyInstructions:
    """The instructions with which a team applies an upgrade."""

    commands: list[str] = field(default_factory=list)
    # The files that the commands need in --out, by name.
    files: dict[str, bytes] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    # The packages that it makes exact.
    pinned: Collection[str] = ()
    # The new content of each of the team's files that a patch changes.
    patched: Mapping[Path, bytes] = field(default_factory=dict)


def plan_application(
    pair: Pair, specs: Sequence[Need], choice: InstallChoice, out: Path
) -> ApplyInstructions:
    """Return how to get from the old side to the new one, with the packages of `specs` made exact."""
    upgrade = upgrade_of(pair, specs, choice, out)
    facts = pair.old.required.facts
    pinned = {facts.family(need.name).name for need in (*upgrade.edits.values(), *upgrade.added)}
    commands = format_of(upgrade.listing).commands(upgrade)
    if commands is None:
        return _application_by_patch(pair, upgrade, pinned, out)
    return ApplyInstructions(commands, notes=_notes_on_unused_bounds(pair), pinned=pinned)


def _notes_on_unused_bounds(pair: Pair) -> list[str]:
    """Return a note for each bound of an unused extra or group that the upgrade goes beyond."""
    notes = []
    for limit in pair.old.declared.listing.unused_part_limits:
        entry = limit.entry
        before = pair.old.resolution.pins.get(entry.name)
        after = pair.new.resolution.pins.get(entry.name)
        if after and after != before and not SpecifierSet(entry.specifier).contains(after, prereleases=True):
            notes.append(
                f"{entry.name}{entry.specifier} in {limit.source} is left alone, so it can be neither "
                f"locked nor installed with {after}. "
                "Change it yourself, or gate it too with --extra or --group."
            )
    return notes


def upgrade_of(pair: Pair, specs: Sequence[Need], choice: InstallChoice, out: Path) -> Upgrade:
    """Return what has to change in the old side's file, with the packages of `specs` made exact."""
    required = pair.old.required
    facts = required.facts
    versions = pair.new.versions
    named_extras = {spec.name: spec.extras for spec in specs if spec.name in versions}
    # The name under which the new side installs each family.
    distributions = {facts.family(name, pin).name: name for name, pin in pair.new.resolution.pins.items()}

    edits = {}
    for entry in required.entries:
        family = facts.family(entry.name, entry.pin).name
        if family not in versions or entry.url:
            continue
        is_named = family in named_extras and entry.role != "constraint"
        extras = set(entry.extras)
        if is_named:
            extras.update(named_extras[family])
        fits = SpecifierSet(entry.specifier).contains(versions[family], prereleases=True)
        lacks_a_pin = is_named and not entry.pin
        if not fits or lacks_a_pin or extras != set(entry.extras):
            name = distributions[family] if _changes_its_name(entry, family, pair) else entry.name
            edits[entry] = Need(name, f"=={versions[family]}", tuple(sorted(extras)))

    direct = {facts.family(entry.name).name for entry in required.entries if entry.role == "direct"}
    added = [
        Need(distributions[family], f"=={versions[family]}", named_extras[family])
        for family in sorted(named_extras.keys() - direct)
    ]
    declared = pair.old.declared
    return Upgrade(
        here=declared.here,
        file=declared.path,
        origin=declared.origin,
        listing=declared.listing,
        choice=choice,
        edits=edits,
        added=added,
        old=pair.old.resolution,
        new=pair.new.resolution,
        pins_file=path_from(declared.here, out / PINS_NAMES["to"]),
    )


def _changes_its_name(entry: Entry, family: str, pair: Pair) -> bool:
    """Return whether the new side may have the entry's package under another name of its family."""
    is_nightly = entry.name != family and entry.name == pair.old.required.facts.family(family).nightly
    # As `tensorflow-macos` is from 2.16.
    is_replaced = entry.name in pair.old.resolution.pins and entry.name not in pair.new.resolution.pins
    return is_nightly or is_replaced


def _application_by_patch(pair: Pair, upgrade: Upgrade, pinned: set[str], out: Path) -> ApplyInstructions:
    """Return the application for a file that no tool upgrades, with notes on what no patch can do."""
    listing = upgrade.listing
    added = list(upgrade.added)
    hashes: dict[str, list[str]] = {}
    if listing.hashed:
        # pip takes nothing that such a file does not list.
        listed = {*pair.old.resolution.pins, *(need.name for need in added)}
        added += [
            Need(name, f"=={pin}") for name, pin in pair.new.resolution.pins.items() if name not in listed
        ]
        pinned = set(pair.new.versions)
        hashes = _fetch_hashes(pair, [*upgrade.edits.values(), *added])

    edits, by_hand = _locate_edits(upgrade, hashes)
    added_lines = []
    installs = []
    if _has_a_list_to_add_to(upgrade):
        added_lines = [with_hashes(str(need), hashes.get(need.name, ())) for need in added]
    elif added and listing.kind == "conda":
        installs.append(["pip", "install", *map(str, added)])
    else:
        by_hand += added

    patch = build_patch(upgrade.origin, edits, {upgrade.file: added_lines}, out, upgrade.here)
    notes = [f"No patch could put this among your requirements, so do it by hand: {need}" for need in by_hand]
    return ApplyInstructions(
        commands=[shlex.join(command) for command in (*patch.commands, *installs)],
        files=patch.files,
        notes=notes + _notes_on_unused_bounds(pair),
        pinned=pinned,
        patched=patch.new_contents,
    )


def _locate_edits(upgrade: Upgrade, hashes: Mapping[str, Sequence[str]]) -> tuple[list[Edit], list[Need]]:
    """Return an edit for each outdated entry whose line is found, and the new needs of the others."""
    edits = []
    not_located = []
    for entry, need in upgrade.edits.items():
        place = _place_of(entry, upgrade)
        if place is None:
            not_located.append(need)
            continue
        path, line = place
        old_name = entry.name if entry.name != need.name else None
        edits.append(
            Edit(path, line, need, hashes.get(need.name, ()), old_name, upgrade.listing.unused_names())
        )
    return edits, not_located


def _has_a_list_to_add_to(upgrade: Upgrade) -> bool:
    if upgrade.listing.kind == "pyproject":
        return bool(_LIST_OF_DEPENDENCIES.search(upgrade.origin.text(upgrade.file)))
    return upgrade.listing.kind == "requirements"


def _place_of(entry: Entry, upgrade: Upgrade) -> tuple[Path, int] | None:
    """Return the file and the line of an entry, if they can be found."""
    if entry.path and entry.line:
        return entry.path, entry.line

    # Only the project's build backend told of this requirement, so look where a build may have read it.
    folder = (entry.path or upgrade.file).parent
    unused = upgrade.listing.unused_names()
    for path in (folder / "setup.py", folder / "setup.cfg", *_requirements_files(folder, unused)):
        if not upgrade.origin.has_file(path):
            continue
        text = upgrade.origin.text(path)
        if line := find_requirement_line(
            text, entry.name, entry.specifier, unused, is_a_script=path.suffix == ".py"
        ):
            return path, line
    return None


def _requirements_files(folder: Path, unused: Collection[str]) -> list[Path]:
    """Return a project's lists of requirements, shortest name first, without those of unused extras."""
    paths = [*folder.glob("requirements*.*"), *folder.glob("requirements/*.*")]
    paths.sort(key=lambda path: len(str(path)))
    # An extra's own list is named after it.
    return [
        path for path in paths if re.sub(r"^requirements-?", "", canonicalize_name(path.stem)) not in unused
    ]


def _fetch_hashes(pair: Pair, needs: Sequence[Need]) -> dict[str, list[str]]:
    """Ask uv for the hashes of these pins, and return them by package."""
    request = pair.new.resolution.request
    python = pair.resolver.interpreters.provide(request.python).executable
    pins = list(dict.fromkeys(need.name + need.specifier for need in needs))
    if not pins:
        return {}
    uv = pair.resolver.uv_for(request.indexes)
    answer = uv.compile_output(python, pins, None, {}, ["--no-deps", "--generate-hashes"])
    return {line.partition("==")[0]: re.findall(r"--hash=(\S+)", line) for _, line in logical_lines(answer)}
