"""How the team makes the upgrade that was gated: a patch for its file, or its own tool's commands."""

import re
import shlex
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from packaging.specifiers import SpecifierSet
from packaging.utils import canonicalize_name

from harness.core.errors import shown
from harness.core.model import Need
from harness.depfiles.interface import Upgrade
from harness.depfiles.listing import Choice, Entry
from harness.depfiles.pip_lines import logical_lines
from harness.depfiles.reading import format_of
from harness.formats.gate import PINS_NAMES
from harness.sides.pair import Pair
from harness.sides.patching import Edit, line_with, patched, with_hashes


@dataclass(frozen=True)
class Application:
    """`files` go into --out. It makes the packages `pinned` exact, and the team's files `patched`."""

    commands: list[str] = field(default_factory=list)
    files: dict[str, bytes] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    pinned: Collection[str] = ()
    patched: Mapping[Path, bytes] = field(default_factory=dict)


def application(pair: Pair, specs: Sequence[Need], choice: Choice, out: Path) -> Application:
    upgrade = upgrade_of(pair, specs, choice, out)
    pinned = {
        pair.old.required.facts.family(need.name).name for need in (*upgrade.edits.values(), *upgrade.added)
    }
    commands = format_of(upgrade.listing).commands(upgrade)
    if commands is None:
        return _by_patch(pair, upgrade, pinned, out)
    return Application(commands, notes=_in_the_way(pair), pinned=pinned)


def _in_the_way(pair: Pair) -> list[str]:
    """Return a note for each bound of an unused extra or group that the upgrade goes beyond."""
    notes = []
    for limit in pair.old.declared.listing.locked_with:
        entry = limit.entry
        before, after = (side.resolution.pins.get(entry.name) for side in (pair.old, pair.new))
        if after and after != before and not SpecifierSet(entry.specifier).contains(after, True):
            notes.append(
                f"{entry.name}{entry.specifier} in {limit.source} is left alone, so it can be neither "
                f"locked nor installed with {after}. "
                "Change it yourself, or gate it too with --extra or --group."
            )
    return notes


def upgrade_of(pair: Pair, specs: Sequence[Need], choice: Choice, out: Path) -> Upgrade:
    """Return what has to change in the old side's file, with the packages of `specs` made exact."""
    required, versions, file = pair.old.required, pair.new.versions, pair.old.declared
    extras = {spec.name: spec.extras for spec in specs if spec.name in versions}
    spelled = {required.facts.family(name, pin).name: name for name, pin in pair.new.resolution.pins.items()}
    edits = {}
    for entry in required.entries:
        name = required.facts.family(entry.name, entry.pin).name
        if name in versions and not entry.url:
            named = name in extras and entry.role != "constraint"
            more = {*entry.extras, *extras[name]} if named else set(entry.extras)
            fits = SpecifierSet(entry.specifier).contains(versions[name], True) and more == set(entry.extras)
            if not fits or (named and not entry.pin):
                is_nightly = name != entry.name == required.facts.family(name).nightly
                # As `tensorflow-macos` is from 2.16.
                is_replaced = (
                    entry.name in pair.old.resolution.pins and entry.name not in pair.new.resolution.pins
                )
                edits[entry] = Need(
                    spelled[name] if is_nightly or is_replaced else entry.name,
                    f"=={versions[name]}",
                    tuple(sorted(more)),
                )
    declared = {
        required.facts.family(entry.name).name for entry in required.entries if entry.role == "direct"
    }
    added = [
        Need(spelled[name], f"=={versions[name]}", extras[name]) for name in sorted(extras.keys() - declared)
    ]
    sides, pins_file = (pair.old.resolution, pair.new.resolution), shown(out / PINS_NAMES["to"])
    return Upgrade(file.path, file.origin, file.listing, choice, edits, added, *sides, pins_file)


def _by_patch(pair: Pair, upgrade: Upgrade, pinned: set[str], out: Path) -> Application:
    declared = pair.old.declared
    listing, added = declared.listing, list(upgrade.added)
    if listing.hashed:
        # pip takes nothing that such a file does not list.
        listed = {*pair.old.resolution.pins, *(need.name for need in added)}
        added += [
            Need(name, f"=={one}") for name, one in pair.new.resolution.pins.items() if name not in listed
        ]
        pinned = set(pair.new.versions)
    hashes = _hashes(pair, [*upgrade.edits.values(), *added]) if listing.hashed else {}
    edits, by_hand = [], list[Need]()
    for entry, need in upgrade.edits.items():
        place = (entry.path, entry.line) if entry.path and entry.line else _place_in_a_build(upgrade, entry)
        was = entry.name if entry.name != need.name else None
        edits += [Edit(*place, need, hashes.get(need.name, ()), was, listing.unused_names())] if place else []
        by_hand += [] if place else [need]

    has_a_list = listing.kind == "requirements" or (
        listing.kind == "pyproject"
        and re.search(r"(?m)(^dependencies|\binstall_requires)\s*=\s*\[", declared.origin.text(upgrade.file))
    )
    lines = [with_hashes(str(need), hashes.get(need.name, ())) for need in added] if has_a_list else []
    commands, files, results = patched(declared.origin, edits, {upgrade.file: lines}, out)
    if added and listing.kind == "conda":
        commands.append(["pip", "install", *map(str, added)])
    elif not has_a_list:
        by_hand += added
    notes = [f"No patch could put this among your requirements, so do it by hand: {need}" for need in by_hand]
    return Application(list(map(shlex.join, commands)), files, [*notes, *_in_the_way(pair)], pinned, results)


def _place_in_a_build(upgrade: Upgrade, entry: Entry) -> tuple[Path, int] | None:
    """Of a requirement that only the project's build backend told of."""
    origin, folder = upgrade.origin, (entry.path or upgrade.file).parent
    lists = sorted(
        [*folder.glob("requirements*.*"), *folder.glob("requirements/*.*")], key=lambda one: len(str(one))
    )
    unused = upgrade.listing.unused_names()
    # An extra's own list is named after it.
    lists = [
        path for path in lists if re.sub(r"^requirements-?", "", canonicalize_name(path.stem)) not in unused
    ]
    for path in filter(origin.has, [folder / "setup.py", folder / "setup.cfg", *lists]):
        if line := line_with(origin.text(path), entry.name, entry.specifier, unused, path.suffix == ".py"):
            return path, line
    return None


def _hashes(pair: Pair, needs: Sequence[Need]) -> dict[str, list[str]]:
    python = pair.resolver.interpreters.provide(pair.new.resolution.request.python).executable
    pins = list(dict.fromkeys(need.name + need.specifier for need in needs))
    answer = (
        pair.resolver.uv_for(pair.new.resolution.request.indexes).answer(
            python, pins, None, {}, ["--no-deps", "--generate-hashes"]
        )
        if pins
        else ""
    )
    return {line.partition("==")[0]: re.findall(r"--hash=(\S+)", line) for _, line in logical_lines(answer)}
