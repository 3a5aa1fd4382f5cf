"""Comparing installed files with the RECORD in which their wheel lists their hashes."""

import base64
import csv
import posixpath
from collections.abc import Iterator, Mapping
from pathlib import Path

from packaging.utils import canonicalize_name

from harness.backends.local.inventory import BYTECODE, Inventory

MISSING = "missing"


def unconfirmed_files(inventory: Inventory) -> dict[str, dict[str, str]]:
    """Return each package's files that do not have the hash in its RECORD, with the digests that they have.

    Such a file was edited or deleted, unless the RECORD is wrong or has no hash for it.
    """
    unconfirmed: dict[str, dict[str, str]] = {}
    confirmed = set()
    for record in inventory.folder.glob("lib/python*/site-packages/*.dist-info/RECORD"):
        package = canonicalize_name(record.parent.name.removesuffix(".dist-info").rpartition("-")[0])
        for name, recorded in _recorded_hashes(record, inventory.folder):
            digest = inventory.digests.get(name, MISSING)
            if digest == _sha256_in_hexadecimal(recorded):
                confirmed.add(name)
            else:
                unconfirmed.setdefault(package, {})[name] = digest
    # Two packages may have a file of the same name, of which only one can be installed.
    remaining = {package: _without(files, confirmed) for package, files in unconfirmed.items()}
    return {package: files for package, files in remaining.items() if files}


def _without(files: Mapping[str, str], names: set[str]) -> dict[str, str]:
    return {name: digest for name, digest in files.items() if name not in names}


def _recorded_hashes(record: Path, environment: Path) -> Iterator[tuple[str, str]]:
    """Yield each file's path in the environment, with its hash as the RECORD spells it."""
    packages = str(record.parent.parent.relative_to(environment))
    record_itself = tuple(f"{record.parent.name}/{name}" for name in ("RECORD", "RECORD.jws", "RECORD.p7s"))
    with record.open(encoding="utf-8", errors="surrogateescape", newline="") as lines:
        for row in csv.reader(lines):
            if len(row) < 2 or row[0] in record_itself or row[0].endswith("/") or f"{BYTECODE}/" in row[0]:
                continue
            yield posixpath.normpath(f"{packages}/{row[0]}"), row[1]


def _sha256_in_hexadecimal(recorded: str) -> str | None:
    algorithm, _, digest = recorded.partition("=")
    try:
        return base64.urlsafe_b64decode(digest + "==").hex() if algorithm == "sha256" else None
    except ValueError:
        return None
