"""How the team makes the upgrade that was gated: a patch for its file, or its own tool's commands."""

import json
import os
import re
import shlex
import tomllib
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from packaging.specifiers import SpecifierSet
from packaging.utils import canonicalize_name

from harness.core.errors import shown
from harness.core.model import Need
from harness.core.pythons import minors_within
from harness.depfiles.listing import Choice, Entry, table_at
from harness.depfiles.requirements import lenient_requirement, logical_lines
from harness.formats.gate import PINS_NAMES
from harness.resolve.uv import name_in
from harness.sides.pair import Pair
from harness.sides.patching import Edit, line_with, patched, with_hashes
from harness.system.secrecy import redacted


@dataclass(frozen=True)
class Application:
    """`files` go into --out. It makes the packages `pinned` exact, and the team's files `patched`."""

    commands: list[str] = field(default_factory=list)
    files: dict[str, bytes] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    pinned: Collection[str] = ()
    patched: Mapping[Path, bytes] = field(default_factory=dict)


@dataclass(frozen=True)
class _Change:
    """`edits` has what each outdated entry becomes. `added` are named packages that the team did not list."""

    pair: Pair
    edits: Mapping[Entry, Need]
    added: Sequence[Need]
    out: Path

    @property
    def file(self) -> Path:
        return self.pair.old.declared.path

    def pyproject(self, folder: Path) -> dict[str, Any]:
        origin, path = self.pair.old.declared.origin, folder / "pyproject.toml"
        return tomllib.loads(origin.text(path)) if origin.has(path) else {}

    def python(self) -> list[str]:
        return ["--python", self.pair.new.python] if self.pair.new.python != self.pair.old.python else []


def application(pair: Pair, specs: Sequence[Need], choice: Choice, out: Path) -> Application:
    change, listing = _change(pair, specs, out), pair.old.declared.listing
    folder, pins = change.file.parent, shown(out / PINS_NAMES["to"])
    with_lock = [one for one in (folder, Path.cwd()) if (one / "uv.lock").is_file()]
    pinned = {
        pair.old.required.facts.family(need.name).name for need in (*change.edits.values(), *change.added)
    }
    if listing.kind == "uv.lock" or (listing.exported_by_uv and with_lock):
        commands = _by_uv(change, choice, (with_lock or [folder])[0])
    elif listing.kind in ("poetry", "poetry.lock"):
        commands = _by_poetry(change)
    elif listing.kind in ("pdm", "pdm.lock"):
        commands = _by_pdm(change)
    elif listing.kind == "pixi":
        commands = _by_pixi(change)
    elif listing.kind == "pipenv":
        commands = _by_pipenv(change)
    elif listing.kind == "env":
        commands = [shlex.join(["uv", "pip", "install", "--python", shown(change.file), "-r", pins])]
    elif listing.kind == "pylock":
        options = ["--no-deps", "--python-version", pair.new.python, "-o", shown(change.file)]
        commands = [shlex.join(["uv", "pip", "compile", pins, *options])]
    else:
        return _by_patch(change, pinned)
    return Application(commands, pinned=pinned)


def _change(pair: Pair, specs: Sequence[Need], out: Path) -> _Change:
    required, versions = pair.old.required, pair.new.versions
    extras = {spec.name: spec.extras for spec in specs if spec.name in versions}
    edits = {}
    for entry in required.entries:
        name = required.facts.family(entry.name).name
        if name in versions and not entry.url:
            named = name in extras and entry.role != "constraint"
            more = {*entry.extras, *extras[name]} if named else set(entry.extras)
            fits = SpecifierSet(entry.specifier).contains(versions[name], True) and more == set(entry.extras)
            if not fits or (named and not entry.pin):
                edits[entry] = Need(entry.name, f"=={versions[name]}", tuple(sorted(more)))
    declared = {
        required.facts.family(entry.name).name for entry in required.entries if entry.role == "direct"
    }
    spelled = {required.facts.family(name).name: name for name in pair.new.solution.pins}
    added = [
        Need(spelled[name], f"=={versions[name]}", extras[name]) for name in sorted(extras.keys() - declared)
    ]
    return _Change(pair, edits, added, out)


def _by_patch(change: _Change, pinned: set[str]) -> Application:
    pair, declared = change.pair, change.pair.old.declared
    listing, added = declared.listing, list(change.added)
    if listing.hashed:
        # pip takes nothing that such a file does not list.
        listed = {*pair.old.solution.pins, *(need.name for need in added)}
        added += [
            Need(name, f"=={one}") for name, one in pair.new.solution.pins.items() if name not in listed
        ]
        pinned = set(pair.new.versions)
    hashes = _hashes(pair, [*change.edits.values(), *added]) if listing.hashed else {}
    edits, by_hand = [], list[Need]()
    for entry, need in change.edits.items():
        place = (entry.path, entry.line) if entry.path and entry.line else _place_in_a_build(change, entry)
        edits += [Edit(*place, need, hashes.get(need.name, ()))] if place else []
        by_hand += [] if place else [need]

    has_a_list = listing.kind == "requirements" or (
        listing.kind == "pyproject"
        and re.search(r"(?m)(^dependencies|\binstall_requires)\s*=\s*\[", declared.origin.text(change.file))
    )
    lines = [with_hashes(str(need), hashes.get(need.name, ())) for need in added] if has_a_list else []
    commands, files, results = patched(declared.origin, edits, {change.file: lines}, change.out)
    if added and listing.kind == "conda":
        commands.append(["pip", "install", *map(str, added)])
    elif not has_a_list:
        by_hand += added
    notes = [f"No patch could put this among your requirements, so do it by hand: {need}" for need in by_hand]
    return Application(list(map(shlex.join, commands)), files, notes, pinned, results)


def _place_in_a_build(change: _Change, entry: Entry) -> tuple[Path, int] | None:
    """Of a requirement that only the project's build backend told of."""
    origin, folder = change.pair.old.declared.origin, (entry.path or change.file).parent
    lists = sorted(
        [*folder.glob("requirements*.*"), *folder.glob("requirements/*.*")], key=lambda one: len(str(one))
    )
    for path in filter(origin.has, [folder / "setup.py", folder / "setup.cfg", *lists]):
        if line := line_with(origin.text(path), entry.name, entry.specifier):
            return path, line
    return None


def _hashes(pair: Pair, needs: Sequence[Need]) -> dict[str, list[str]]:
    python = pair.resolver.interpreters.provide(pair.new.solution.ask.python).executable
    pins = list(dict.fromkeys(need.name + need.specifier for need in needs))
    answer = (
        pair.resolver.uv_for(pair.new.solution.ask.indexes).answer(
            python, pins, None, {}, ["--no-deps", "--generate-hashes"]
        )
        if pins
        else ""
    )
    return {line.partition("==")[0]: re.findall(r"--hash=(\S+)", line) for _, line in logical_lines(answer)}


def _by_uv(change: _Change, choice: Choice, folder: Path) -> list[str]:
    """A requirement changes only where its bound is in the way, and stays in its own table."""
    old, new = change.pair.old, change.pair.new
    commands, listed = [], set()
    extras = {need.name: need.extras for need in change.edits.values()}
    for project in dict.fromkeys([folder, *old.declared.listing.projects]):
        for text, table in _standard_requirements(change.pyproject(project)):
            one = lenient_requirement(text)
            name = canonicalize_name(one.name)
            version, more = new.solution.pins.get(name), one.extras.union(extras.get(name, ()))
            listed.add(name)
            applies = not one.marker or one.marker.evaluate({"python_version": new.python})
            if (
                name in extras
                and version
                and applies
                and (version not in one.specifier or more != one.extras)
            ):
                need = Need(one.name, f"=={version}", tuple(sorted(more)), str(one.marker or ""))
                commands.append(["uv", "add", *_project(project), "--frozen", *table, str(need)])
    member = ["--package", choice.package] if choice.package else []
    if added := [
        str(need)
        for need in change.added
        if need.name not in listed and (need.name not in old.solution.pins or need.extras)
    ]:
        commands.append(["uv", "add", *_project(folder), "--frozen", *member, *added])
    # A lock for several Pythons may need other releases on the older ones.
    only = (
        f"; python_version == '{new.python}'" if len(minors_within(old.declared.listing.python)) != 1 else ""
    )
    moved = [
        f"{name}=={version}{only}"
        for name, version in new.solution.pins.items()
        if old.solution.pins.get(name) != version
    ]
    commands.append(
        ["uv", "lock", *_project(folder), *change.python(), *(f"--upgrade-package={pin}" for pin in moved)]
    )
    if not old.declared.listing.exported_by_uv:
        return list(map(shlex.join, commands))
    # The file's own first lines say how it was written.
    typed = re.findall(r"uv export.*", redacted(old.declared.origin.text(change.file)))[0]
    export = re.sub(r" (-o|--output-file)[ =]\S+", "", typed).split()
    return [*map(shlex.join, commands), _in(folder, [*export, "-o", os.path.relpath(change.file, folder)])]


def _standard_requirements(data: Mapping[str, Any]) -> Iterator[tuple[str, list[str]]]:
    """Each with the options that name its table."""
    lists = [(table_at(data, "project").get("dependencies", []), list[str]())]
    lists += [
        (one, ["--optional", name])
        for name, one in table_at(data, "project", "optional-dependencies").items()
    ]
    lists += [(one, ["--group", name]) for name, one in table_at(data, "dependency-groups").items()]
    lists += [(table_at(data, "tool", "uv").get("dev-dependencies", []), ["--dev"])]
    return ((text, table) for texts, table in lists for text in texts if isinstance(text, str))


def _by_poetry(change: _Change) -> list[str]:
    data = change.pyproject(change.file.parent)
    poetry = table_at(data, "tool", "poetry")
    tables: dict[str, list[str]] = {
        canonicalize_name(lenient_requirement(text).name): table
        for text, table in _standard_requirements(data)
    }
    groups = {"dev": poetry.get("dev-dependencies", {})} | {
        name: one.get("dependencies", {}) for name, one in poetry.get("group", {}).items()
    }
    tables |= {
        canonicalize_name(name): ["--group", group] for group, names in groups.items() for name in names
    }
    # Without it, Poetry forgets the package's source and looks for it in the public index.
    for declared in (poetry.get("dependencies", {}), *groups.values()):
        for name, value in declared.items():
            each = [one for one in (value if isinstance(value, list) else [value]) if isinstance(one, dict)]
            for source in [one["source"] for one in each if "source" in one][:1]:
                tables[canonicalize_name(name)] = [
                    *tables.get(canonicalize_name(name), ()),
                    "--source",
                    source,
                ]
    return _added_with(change, ["poetry", "add"], tables)


def _by_pdm(change: _Change) -> list[str]:
    data = change.pyproject(change.file.parent)
    lists = [
        (["--dev", "--group", name], one)
        for name, one in table_at(data, "tool", "pdm", "dev-dependencies").items()
    ]
    texts = [(text, table) for table, one in lists for text in one if not text.startswith("-e")]
    for text, table in _standard_requirements(data):
        texts.append((text, [*["--dev"] * (table[:1] == ["--group"]), "--group", table[-1]] if table else []))
    return _added_with(change, ["pdm", "add"], {name_in(text): table for text, table in texts})


def _by_pixi(change: _Change) -> list[str]:
    """A line of one of its `dependencies` tables is conda's package."""
    lines, tables = change.pair.old.declared.origin.text(change.file).split("\n"), {}
    edits = {}
    for entry, need in change.edits.items():
        heading = next((line for line in reversed(lines[: entry.line]) if line.startswith("[")), "")
        feature = [word for name in re.findall(r"feature\.([\w-]+)", heading) for word in ("--feature", name)]
        from_conda = re.search(r"[\[.]dependencies\]", heading)
        # conda has names of its own, such as pytorch.
        own = from_conda and re.match(r'\s*"?([\w.-]+)', lines[(entry.line or 1) - 1])
        edits[entry] = replace(need, name=own[1]) if own else need
        tables[edits[entry].name] = [*["--pypi"] * (not from_conda), *feature]
    tables |= {need.name: ["--pypi"] for need in change.added}
    return _added_with(replace(change, edits=edits), ["pixi", "add"], tables)


def _by_pipenv(change: _Change) -> list[str]:
    lock = json.loads(change.pair.old.declared.origin.text(change.file))
    tables = {
        canonicalize_name(name): [
            *["--dev"] * (section == "develop"),
            *(["--index", one["index"]] if "index" in one else []),
        ]
        for section in ("develop", "default")
        for name, one in lock.get(section, {}).items()
    }
    command = ["pipenv", "install", *change.python()]
    return _added_with(change, command, tables) or [_in(change.file.parent, command)]


def _added_with(change: _Change, command: Sequence[str], options: Mapping[Any, Sequence[str]]) -> list[str]:
    """One command for the packages that take the same `options`."""
    together: dict[tuple[str, ...], list[str]] = {}
    for need in (*(need for entry, need in change.edits.items() if entry.role == "direct"), *change.added):
        together.setdefault(tuple(options.get(need.name, ())), []).append(str(need))
    return [_in(change.file.parent, [*command, *shared, *needs]) for shared, needs in together.items()]


def _project(folder: Path) -> list[str]:
    return [] if folder == Path.cwd() else ["--project", shown(folder)]


def _in(folder: Path, words: Sequence[str]) -> str:
    return (
        shlex.join(words)
        if folder == Path.cwd()
        else f"(cd {shlex.quote(shown(folder))} && {shlex.join(words)})"
    )
