"""The files under images/: a lock for each dated environment, and one file on the stacks themselves."""

import json
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path

from harness.core.errors import NewerFormat
from harness.core.facts import PLATFORM
from harness.core.model import Range
from harness.formats.stored import FORMAT, StoredFile, read_stored
from harness.resolve.pins import Pins, as_requirements, parse_pins
from harness.resolve.request import Request
from harness.system.files import read_text

LOCK_NAME, STACKS_NAME = "requirements.txt", "stacks.json"
_FIRST_LINE = "# Written by `repro lock`."
_INPUTS = re.compile(r"^#\s*inputs:\s*sha256:([0-9a-f]{64})", re.MULTILINE)


class StacksFile(StoredFile):
    """With this, a locked project knows its stacks and what applies to them without an index.

    `pins` holds each stack's own resolution on one line, under its name and the digest of its inputs.
    """

    ranges: dict[str, tuple[str, ...]] = {}
    pins: dict[str, str] = {}


@dataclass(frozen=True)
class Lock:
    path: Path
    text: str

    def pins(self) -> Pins:
        return parse_pins(self.text)


@dataclass(frozen=True)
class Locks:
    """Locks are found by the digest of their inputs. Their folders' names are for people."""

    environments: dict[str, Lock] = field(default_factory=dict)
    ranges: dict[str, tuple[str, ...]] = field(default_factory=dict)
    stacks: dict[str, Lock] = field(default_factory=dict)


def read_locks(folders: Iterable[Path]) -> Locks:
    locks = Locks()
    for folder in reversed(list(folders)):
        for lock in written_locks(folder):
            locks.environments.update(dict.fromkeys(_INPUTS.findall(lock.text), lock))
        if (folder / STACKS_NAME).exists():
            stacks = read_stored(folder / STACKS_NAME, StacksFile, "Delete it and run `repro lock`.")
            locks.ranges.update(stacks.ranges)
            for key, pins in stacks.pins.items():
                locks.stacks[key.split()[-1]] = Lock(folder / STACKS_NAME, pins.replace(" ", "\n"))
    return locks


def written_locks(folder: Path) -> list[Lock]:
    """Leaves out a requirements.txt that is somebody else's."""
    found = [Lock(path, read_text(path)) for path in sorted(folder.glob(f"*/{LOCK_NAME}"))]
    ours = [lock for lock in found if _FIRST_LINE in lock.text or _INPUTS.search(lock.text)]
    for lock in ours:
        written = re.search(r"^# format: (\d+)", lock.text, re.MULTILINE)
        if written and int(written[1]) > FORMAT:
            raise NewerFormat(int(written[1]), lock.path)
    return ours


def lock_text(requests: Mapping[str, Request], pins: Pins) -> str:
    """`requests`, by their digests, differ only in how they asked for these same pins."""
    first = next(iter(requests.values()))
    lines = [_FIRST_LINE, f"# format: {FORMAT}", f"# python: {first.python}", f"# platform: {PLATFORM}"]
    lines += [f"# runner: {first.runner.name}", f"# as of: {first.as_of}"]
    for inputs, request in sorted(requests.items()):
        lines += [
            " ".join(["# asked for:", *(need.words for need in request.needs)]),
            f"# inputs: sha256:{inputs}",
        ]
    return "\n".join([*lines, *as_requirements(pins)]) + "\n"


def stacks_text(ranges: Mapping[Range, tuple[str, ...]], stacks: Mapping[str, Pins]) -> str:
    listed = {str(wanted): releases for wanted, releases in ranges.items()}
    pins = {key: " ".join(as_requirements(pins)) for key, pins in stacks.items()}
    return json.dumps({"format": FORMAT, "ranges": listed, "pins": pins}, indent=1, sort_keys=True) + "\n"
