"""Carries results from one run of the action to the next, through GitHub's cache.

A key only picks the run to start from. Whether a result still holds is decided by the command, from content.
"""

import hashlib
import os
import platform
import shutil
from dataclasses import dataclass
from pathlib import Path

import harness
from harness.core.text import digest
from harness.formats.gate import CELLS_NAME
from harness.formats.results import LOGS
from harness.formats.upgrade import STEPS_NAME
from harness.workflows.action.inputs import ActionInputs

# No report is among them, so an earlier verdict cannot pass for this run's. The logs are those of known bugs.
_CARRIED = (CELLS_NAME, STEPS_NAME, f"{LOGS}/*/*/*@*.log")


@dataclass(frozen=True)
class CacheKeys:
    """The keys of one run in GitHub's cache."""

    save_key: str
    # The starts of the earlier runs' keys, the best first.
    restore_keys: list[str]


def cache_keys(inputs: ActionInputs, here: Path) -> CacheKeys:
    """Return keys made of digests, since a key may hold no comma and at most 512 characters."""
    # A search has keys of its own, or each warm-up would bury the last one.
    kind = "upgrade" if inputs.task == "upgrade" else "gate"
    file = os.path.relpath(here / inputs.file, here / os.environ["GITHUB_WORKSPACE"])
    subject = digest(file, platform.system(), platform.machine(), _digest_of_the_harness())
    file_prefix = f"repro-{kind}-{subject[:16]}-"
    arguments_prefix = f"{file_prefix}{digest(inputs.arguments)[:16]}-"
    run = f"{os.environ.get('GITHUB_RUN_ID')}-{os.environ.get('GITHUB_RUN_ATTEMPT')}"
    return CacheKeys(arguments_prefix + run, [arguments_prefix, file_prefix])


def carry(source: Path, target: Path) -> None:
    """Copy what a later run can use from one folder to another."""
    for pattern in _CARRIED:
        for path in source.glob(pattern):
            copy = target / path.relative_to(source)
            copy.parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(path, copy)


def _digest_of_the_harness() -> str:
    """Return a digest of its code, since the action is used by commit, and many commits share a version."""
    code_hash = hashlib.sha256()
    for path in sorted(Path(harness.__file__).parent.rglob("*")):
        if path.suffix in (".py", ".toml"):
            code_hash.update(path.read_bytes())
    return code_hash.hexdigest()
