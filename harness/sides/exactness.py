"""Changing a team's dependency file so that installing from it gives just the pins that were proved."""

import contextlib
from collections.abc import Collection, Sequence
from dataclasses import replace
from pathlib import Path

from packaging.specifiers import SpecifierSet

from harness.core.errors import SetupError, UsageError, shown
from harness.core.model import Need
from harness.depfiles.origin import Origin
from harness.depfiles.reading import DeclaredSide, format_of, read_side
from harness.sides.applying import ApplyInstructions, plan_application, upgrade_of
from harness.sides.conda_packages import without_condas_own
from harness.sides.indexes import cutoff_of
from harness.sides.pair import Pair, Question
from harness.sides.releases import Releases
from harness.sides.requirements import Requirements, requirements_of
from harness.sides.resolving import side_request
from harness.sides.side import is_a_lock
from harness.sides.tool_copy import PROJECT_FILES, ToolCopy, dependency_files, tool_copy
from harness.system.files import real_path
from harness.system.replacing import FileChange, replace_files

MOST_ROUNDS = 3


def exact_application(
    pair: Pair, question: Question, out: Path, held: Collection[str] = ()
) -> ApplyInstructions:
    """Return how to change the team's file so that installing from it gives just the new side.

    A requirement that fits stays as it is. A package is pinned only where an install would miss it.
    """
    if not is_a_lock(pair.old):
        pinned = _packages_to_pin(pair, held)
    elif format_of(pair.old.declared.listing).for_uv:
        # uv locks any version that it is told. The other tools take it as a requirement.
        pinned = []
    else:
        old_versions = pair.old.versions
        changed = [name for name, version in pair.new.versions.items() if old_versions.get(name) != version]
        pinned = [name for name in changed if name in pair.old.required.roots or name in held]
    return plan_application(pair, list(map(Need, pinned)), question.choice, out)


def remember_files(declared: DeclaredSide) -> None:
    """Read the files that an upgrade may change, so that an edit during the search is noticed."""
    for path in dependency_files(declared):
        with contextlib.suppress(UsageError):
            declared.origin.content(path)


def write_exactly(pair: Pair, question: Question, out: Path, held: Collection[str]) -> list[Path]:
    """Change the team's files and return them, or raise SetupError and change none.

    Their new contents are worked out and checked elsewhere, and only then put in their place.
    """
    try:
        changes = _work_out_changes(pair, question, out, held)
        required = _required_after(changes, pair, question)
        if missed := _missed_versions(pair, required):
            wrong = ", ".join(
                f"{name} {version} and not {pair.new.versions[name]}" for name, version in missed.items()
            )
            raise SetupError(f"installing from {shown(pair.old.declared.path)} would give {wrong}")
        replace_files(changes)
    except (SetupError, UsageError, OSError) as failure:
        transcript = failure.transcript if isinstance(failure, SetupError) else ""
        raise SetupError(f"Nothing was changed, because {str(failure).rstrip('.')}.", transcript) from None
    return [change.path for change in changes]


def _work_out_changes(pair: Pair, question: Question, out: Path, held: Collection[str]) -> list[FileChange]:
    """Work out the new contents of the team's files, by a patch or by its own tool in a copy."""
    declared = pair.old.declared
    # What `uv export` wrote is patched like any other file if there is no lock to export again.
    is_patched = format_of(declared.listing).commands(upgrade_of(pair, (), question.choice, out)) is None
    pinned = []
    if is_patched or not is_a_lock(pair.old):
        pinned = list(map(Need, _packages_to_pin(pair, held)))
    if is_patched:
        patched = plan_application(pair, pinned, question.choice, out).patched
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


def _packages_to_pin(pair: Pair, held: Collection[str]) -> list[str]:
    """Return the packages that need a pin of their own, for an install to give just the new side."""
    required = pair.old.required
    versions = pair.new.versions
    pinned = []
    # A file that pins all that it installs goes on doing so.
    pins_all = required.pins.keys() >= pair.old.versions.keys() - pair.old.resolution.urls.keys()
    has_indirect = any(entry.role == "locked" for entry in required.entries)
    if pins_all and has_indirect:
        pinned = sorted(versions.keys() - pair.old.versions.keys())
    out_of_bounds = [
        name
        for name, bound in required.bounds.items()
        if name in versions and not SpecifierSet(bound).contains(versions[name], prereleases=True)
    ]
    while True:
        exact = {
            name: versions[name] for name in (*required.pins, *out_of_bounds, *pinned) if name in versions
        }
        bounds = {name: bound for name, bound in required.bounds.items() if name not in exact}
        with_pins = replace(required, pins=exact, bounds=bounds)
        missed = [name for name in _missed_versions(pair, with_pins) if name not in exact]
        if not missed:
            return pinned
        pinned += _first_to_pin(missed, held, required.roots)


def _first_to_pin(missed: list[str], held: Collection[str], direct: Collection[str]) -> list[str]:
    """Choose the missed packages that are held, or else the direct ones. The rest may then follow."""
    if missed_and_held := [name for name in missed if name in held]:
        return missed_and_held
    if missed_and_direct := [name for name in missed if name in direct]:
        return missed_and_direct
    return missed


def _missed_versions(pair: Pair, required: Requirements) -> dict[str, str]:
    """Return the versions that an install would give today, where they are not those that were proved."""
    request = pair.new.resolution.request
    # What upstream forgot, pip and uv forget too.
    required = replace(required, facts=replace(required.facts, constraints=()))
    assert request.indexes
    todays_request = side_request(
        required, request.python, cutoff_of(pair.old.declared), request.runner, request.indexes
    )
    resolution = pair.pinner.solve_forcing_conflicts(todays_request, lambda *_: None)
    installed = pair.pinner.with_local_builds(resolution).versions
    return {
        name: installed.get(name, "none")
        for name, proved in pair.new.versions.items()
        if installed.get(name) != proved
    }


def _lock_what_was_missed(copy: ToolCopy, pair: Pair, question: Question, out: Path) -> None:
    """Give exact requirements, for a moment, to a tool that locks only what is required."""
    folder = pair.old.declared.path.parent
    project_files = [copy.copy_of(folder / name) for name in PROJECT_FILES]
    without_pins = {path: path.read_bytes() for path in project_files if path.is_file()}
    pinned: list[str] = []
    for _ in range(MOST_ROUNDS):
        missed = _missed_versions(pair, _required_after(copy.changes(), pair, question))
        unpinned = [name for name in missed if name not in pinned]
        if not unpinned:
            break
        pinned += unpinned
        copy.make(upgrade_of(pair, list(map(Need, pinned)), question.choice, out))
    relock = format_of(pair.old.declared.listing).relock
    if pinned and relock:
        for path, content in without_pins.items():
            path.write_bytes(content)
        copy.run(relock, folder)


def _required_after(changes: Sequence[FileChange], pair: Pair, question: Question) -> Requirements:
    """Return what the old side's file would require once the changes are made."""
    facts = pair.resolver.facts
    changed = Origin(contents={real_path(change.path): change.after for change in changes})
    old = pair.old.declared
    listing = read_side(old.typed, old.here, question.choice, facts, question.builds, changed).listing
    index = pair.resolver.index_for(pair.new.resolution.request.indexes)
    listing = without_condas_own(listing, Releases(index, facts))
    return requirements_of(
        listing, pair.new.python, question.without, facts, pair.new.resolution.request.runner
    )
