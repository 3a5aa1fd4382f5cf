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

LOCK_NAME = "requirements.txt"
STACKS_NAME = "stacks.json"
_FIRST_LINE = "# Written by `repro lock`."
_INPUTS = re.compile(r"^#\s*inputs:\s*sha256:([0-9a-f]{64})", re.MULTILINE)


class StacksFile(StoredFile):
    """The file from which a locked project knows its stacks, and what applies to them, without an index.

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
    """A project's locks, each under the digest of its inputs. Their folders' names are only for people."""

    environments: dict[str, Lock] = field(default_factory=dict)
    ranges: dict[str, tuple[str, ...]] = field(default_factory=dict)
    stacks: dict[str, Lock] = field(default_factory=dict)


def read_locks(folders: Iterable[Path]) -> Locks:
    """Read the locks in these folders. Where two have the same inputs, the earlier folder's counts."""
    locks = Locks()
    for folder in reversed(list(folders)):
        for lock in written_locks(folder):
            locks.environments.update(dict.fromkeys(_INPUTS.findall(lock.text), lock))
        if (folder / STACKS_NAME).exists():
            stacks = read_stored(folder / STACKS_NAME, StacksFile, "Delete it and run `repro lock`.")
            locks.ranges.update(stacks.ranges)
            for key, pins in stacks.pins.items():
                inputs_digest = key.split()[-1]
                locks.stacks[inputs_digest] = Lock(folder / STACKS_NAME, pins.replace(" ", "\n"))
    return locks


def written_locks(folder: Path) -> list[Lock]:
    """Return the locks that `repro lock` wrote below this folder, and no other requirements.txt."""
    candidates = [Lock(path, read_text(path)) for path in sorted(folder.glob(f"*/{LOCK_NAME}"))]
    locks = [lock for lock in candidates if _FIRST_LINE in lock.text or _INPUTS.search(lock.text)]
    for lock in locks:
        match = re.search(r"^# format: (\d+)", lock.text, re.MULTILINE)
        if match and int(match[1]) > FORMAT:
            raise NewerFormat(int(match[1]), lock.path)
    return locks


def lock_text(requests: Mapping[str, Request], pins: Pins) -> str:
    """Return the text of a lock. The `requests`, under their digests, all resolve to these same pins."""
    first = next(iter(requests.values()))
    lines = [_FIRST_LINE, f"# format: {FORMAT}", f"# python: {first.python}", f"# platform: {PLATFORM}"]
    lines += [f"# runner: {first.runner.name}", f"# as of: {first.as_of}"]
    for inputs, request in sorted(requests.items()):
        lines.append(" ".join(["# asked for:", *(need.as_typed for need in request.needs)]))
        lines.append(f"# inputs: sha256:{inputs}")
    return "\n".join([*lines, *as_requirements(pins)]) + "\n"


def stacks_text(ranges: Mapping[Range, tuple[str, ...]], stacks: Mapping[str, Pins]) -> str:
    """Return the text of stacks.json, from each range's releases and each stack's pins."""
    content = {
        "format": FORMAT,
        "ranges": {str(release_range): releases for release_range, releases in ranges.items()},
        "pins": {key: " ".join(as_requirements(pins)) for key, pins in stacks.items()},
    }
    return json.dumps(content, indent=1, sort_keys=True) + "\n"
