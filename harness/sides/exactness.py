"""Changing a team's dependency file so that installing from it gives just the pins that were proved."""

import os
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from packaging.specifiers import SpecifierSet
from uv import find_uv_bin

from harness.core.errors import SetupError, listed, shown
from harness.core.model import Need
from harness.depfiles.interface import command_in
from harness.depfiles.reading import format_of, read_side
from harness.sides.applying import Application, application
from harness.sides.candidates import is_a_lock
from harness.sides.indexes import cutoff_of
from harness.sides.pair import Pair, Question
from harness.sides.requirements import Requirements, requirements_of
from harness.sides.resolving import side_request
from harness.system.tools import run_tool

# What a lock's tool writes beside it.
_PROJECT_FILES = ("pyproject.toml", "Pipfile")
_LOCKS = ("uv.lock", "poetry.lock", "pdm.lock", "Pipfile.lock")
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


def write_exactly(pair: Pair, question: Question, out: Path, held: Collection[str]) -> list[Path]:
    """Gives the files that changed. Where it fails, it puts them back and raises SetupError."""
    declared = pair.old.declared
    folders = dict.fromkeys([declared.path.parent, Path.cwd(), *declared.listing.projects])
    beside = [folder / name for folder in folders for name in (*_PROJECT_FILES, *_LOCKS)]
    before = _contents([declared.path, *declared.listing.files, *beside])
    try:
        if is_a_lock(pair.old):
            _by_the_tool(pair, question, out)
        else:
            _apply(
                application(pair, list(map(Need, _to_pin(pair, held))), question.choice, out, locks_only=True)
            )
        if missed := _missed(pair, _read_again(pair, question)):
            wrong = ", ".join(
                f"{name} {one} and not {pair.new.versions[name]}" for name, one in missed.items()
            )
            raise SetupError(f"installing from {shown(declared.path)} would give {wrong}")
    except BaseException as failure:
        _restore(before)
        if not isinstance(failure, SetupError):
            raise
        problem = f"Nothing was changed in {listed([declared.path])}, because {str(failure).rstrip('.')}."
        raise SetupError(problem, failure.transcript) from None
    return [path for path, content in _contents(list(before)).items() if content != before[path]]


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


def _by_the_tool(pair: Pair, question: Question, out: Path) -> None:
    """A tool that locks only what is required gets exact requirements for a moment."""
    path = pair.old.declared.path
    _apply(application(pair, (), question.choice, out, locks_only=True))
    project, pinned = _contents([path.with_name(name) for name in _PROJECT_FILES]), list[str]()
    for _ in range(MOST_ROUNDS):
        if not (
            missed := [name for name in _missed(pair, _read_again(pair, question)) if name not in pinned]
        ):
            break
        pinned += missed
        _apply(application(pair, list(map(Need, pinned)), question.choice, out, locks_only=True))
    if pinned and (relock := format_of(pair.old.declared.listing).relock):
        _restore(project)
        _run(command_in(path.parent, relock.split()))


def _read_again(pair: Pair, question: Question) -> Requirements:
    facts, new = pair.resolver.facts, pair.new
    listing = read_side(pair.old.declared.typed, question.choice, facts).listing
    return requirements_of(listing, new.python, question.without, facts, new.resolution.request.runner)


def _apply(change: Application) -> None:
    for path, content in change.patched.items():
        path.write_bytes(content)
    for command in () if change.patched else change.commands:
        _run(command)


def _run(command: str) -> None:
    """With the team's own uv, if it has one."""
    folders = os.pathsep.join([os.environ.get("PATH", os.defpath), str(Path(find_uv_bin()).parent)])
    run_tool(f"run `{command}`", ["bash", "-c", command], Path.cwd(), {**os.environ, "PATH": folders})


def _contents(paths: Sequence[Path]) -> dict[Path, bytes | None]:
    return {path: path.read_bytes() if path.is_file() else None for path in paths}


def _restore(contents: Mapping[Path, bytes | None]) -> None:
    for path, content in _contents(list(contents)).items():
        if (earlier := contents[path]) is None:
            path.unlink(missing_ok=True)
        elif content != earlier:
            path.write_bytes(earlier)
