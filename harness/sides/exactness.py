"""Changing a team's dependency file so that installing from it gives just the pins that were proved."""

import contextlib
from collections.abc import Collection, Sequence
from dataclasses import replace
from pathlib import Path

from packaging.specifiers import SpecifierSet

from harness.core.errors import SetupError, UsageError, shown
from harness.core.model import Need
from harness.depfiles.origin import Origin
from harness.depfiles.reading import Declared, format_of, read_side
from harness.sides.applying import Application, application, upgrade_of
from harness.sides.candidates import is_a_lock
from harness.sides.conda_packages import without_condas_own
from harness.sides.indexes import cutoff_of
from harness.sides.pair import Pair, Question
from harness.sides.releases import Releases
from harness.sides.requirements import Requirements, requirements_of
from harness.sides.resolving import side_request
from harness.sides.tool_copy import PROJECT_FILES, ToolCopy, dependency_files, tool_copy
from harness.system.files import real_path
from harness.system.replacing import FileChange, replace_files

MOST_ROUNDS = 3


def exact_application(pair: Pair, question: Question, out: Path, held: Collection[str] = ()) -> Application:
    """A requirement that fits stays as it is. A package is pinned only where an install would miss it."""
    old, new, required = pair.old, pair.new, pair.old.required
    changed = [name for name, version in new.versions.items() if old.versions.get(name) != version]
    if is_a_lock(old):
        # uv locks any version that it is told. The other tools take it as a requirement.
        by_uv = format_of(old.declared.listing).for_uv
        pinned = [] if by_uv else [name for name in changed if name in (*required.roots, *held)]
    else:
        pinned = _to_pin(pair, held)
    return application(pair, list(map(Need, pinned)), question.choice, out)


def remember_files(declared: Declared) -> None:
    """Read the files that an upgrade may change, so that an edit during the search is noticed."""
    for path in dependency_files(declared):
        with contextlib.suppress(UsageError):
            declared.origin.content(path)


def write_exactly(pair: Pair, question: Question, out: Path, held: Collection[str]) -> list[Path]:
    """Change the team's files and return them, or raise SetupError and change none.

    Their new contents are worked out and checked elsewhere, and only then put in their place.
    """
    try:
        changes = _changes(pair, question, out, held)
        if missed := _missed(pair, _required_after(changes, pair, question)):
            wrong = ", ".join(
                f"{name} {version} and not {pair.new.versions[name]}" for name, version in missed.items()
            )
            raise SetupError(f"installing from {shown(pair.old.declared.path)} would give {wrong}")
        replace_files(changes)
    except (SetupError, UsageError, OSError) as failure:
        transcript = failure.transcript if isinstance(failure, SetupError) else ""
        raise SetupError(f"Nothing was changed, because {str(failure).rstrip('.')}.", transcript) from None
    return [change.path for change in changes]


def _changes(pair: Pair, question: Question, out: Path, held: Collection[str]) -> list[FileChange]:
    declared = pair.old.declared
    # What `uv export` wrote is patched like any other file if there is no lock to export again.
    is_patched = format_of(declared.listing).commands(upgrade_of(pair, (), question.choice, out)) is None
    pinned = []
    if is_patched or not is_a_lock(pair.old):
        pinned = list(map(Need, _to_pin(pair, held)))
    if is_patched:
        patched = application(pair, pinned, question.choice, out).patched
        changes = [
            FileChange(path, declared.origin.content(path), content) for path, content in patched.items()
        ]
        return [change for change in changes if change.after != change.before]
    python = pair.resolver.interpreters.provide(pair.new.resolution.request.python).executable
    with tool_copy(declared, python) as copy:
        copy.make(upgrade_of(pair, pinned, question.choice, out))
        if is_a_lock(pair.old):
            _lock_what_was_missed(copy, pair, question, out)
        return copy.changes()


def _to_pin(pair: Pair, held: Collection[str]) -> list[str]:
    required, versions = pair.old.required, pair.new.versions
    # A file that pins all that it installs goes on doing so.
    pins_all = required.pins.keys() >= pair.old.versions.keys() - pair.old.resolution.urls.keys()
    has_indirect = any(entry.role == "locked" for entry in required.entries)
    pinned = sorted(versions.keys() - pair.old.versions.keys()) if pins_all and has_indirect else []
    unfit = [
        name
        for name, bound in required.bounds.items()
        if name in versions and not SpecifierSet(bound).contains(versions[name], True)
    ]
    while True:
        exact = {name: versions[name] for name in (*required.pins, *unfit, *pinned) if name in versions}
        bounds = {name: bound for name, bound in required.bounds.items() if name not in exact}
        missed = [
            name for name in _missed(pair, replace(required, pins=exact, bounds=bounds)) if name not in exact
        ]
        if not missed:
            return pinned
        # These may bring the others into line.
        pinned += (
            [name for name in missed if name in held]
            or [name for name in missed if name in required.roots]
            or missed
        )


def _missed(pair: Pair, required: Requirements) -> dict[str, str]:
    """What an install would give today, where that is not what was proved."""
    request = pair.new.resolution.request
    # What upstream forgot, pip and uv forget too.
    required = replace(required, facts=replace(required.facts, constraints=()))
    assert request.indexes
    today = side_request(
        required, request.python, cutoff_of(pair.old.declared), request.runner, request.indexes
    )
    installed = pair.pinner.with_local_builds(pair.pinner.insist(today, lambda *_: None)).versions
    return {
        name: installed.get(name, "none")
        for name, one in pair.new.versions.items()
        if installed.get(name) != one
    }


def _lock_what_was_missed(copy: ToolCopy, pair: Pair, question: Question, out: Path) -> None:
    """Give exact requirements, for a moment, to a tool that locks only what is required."""
    folder = pair.old.declared.path.parent
    project_files = [copy.copy_of(folder / name) for name in PROJECT_FILES]
    without_pins = {path: path.read_bytes() for path in project_files if path.is_file()}
    pinned: list[str] = []
    for _ in range(MOST_ROUNDS):
        missed = _missed(pair, _required_after(copy.changes(), pair, question))
        unpinned = [name for name in missed if name not in pinned]
        if not unpinned:
            break
        pinned += unpinned
        copy.make(upgrade_of(pair, list(map(Need, pinned)), question.choice, out))
    if pinned and (relock := format_of(pair.old.declared.listing).relock):
        for path, content in without_pins.items():
            path.write_bytes(content)
        copy.run(relock, folder)


def _required_after(changes: Sequence[FileChange], pair: Pair, question: Question) -> Requirements:
    """Return what the old side's file would require once the changes are made."""
    facts = pair.resolver.facts
    changed = Origin(contents={real_path(change.path): change.after for change in changes})
    listing = read_side(pair.old.declared.typed, question.choice, facts, question.builds, changed).listing
    index = pair.resolver.index_for(pair.new.resolution.request.indexes)
    listing = without_condas_own(listing, Releases(index, facts))
    return requirements_of(
        listing, pair.new.python, question.without, facts, pair.new.resolution.request.runner
    )
