"""Learning the secrets that the team's code reads, so that they are masked before it can print them."""

import logging
import os
import threading
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path

from harness.guest.files_read import NOTES_FILE
from harness.system.credential_files import is_named_for_secrets, secrets_in
from harness.system.secrecy import Secrets, is_secret_name, secret_of_variable
from harness.system.source_files import files_below, tracked_below
from harness.system.view import View

# It warns of each line that it cannot read.
logging.getLogger("dotenv").setLevel(logging.ERROR)


class SecretsRead:
    """Adds each secret that the team's code reads to `secrets`. `any_was_read` says whether there was one."""

    def __init__(self, secrets: Secrets, roots: Sequence[Path]) -> None:
        self.any_was_read = secrets.has_any()
        self._secrets = secrets
        self._roots = roots
        self._positions: dict[Path, int] = {}
        self._seen: set[str] = set()
        self._has_searched = False
        self._lock = threading.Lock()

    def search_the_repository(self) -> None:
        """Learn its credential files ahead, since a shell or a container does not say what it reads."""
        with self._lock:
            if self._has_searched:
                return
            self._has_searched = True
            for root in self._roots:
                files = dict(files_below(root, (), lambda *_: None))
                self._secrets.add_public_words(_names_of(list(files), root))
                for path, is_ignored in files.items():
                    # Such as Django's local_settings.py.
                    if is_named_for_secrets(path) or (is_ignored and path.suffix == ".py"):
                        self._secrets.add(secrets_in(path))

    def catch_up(self, view: View) -> None:
        """Learn what the view's Pythons have noted since the last call."""
        notes = view.folder / NOTES_FILE
        with self._lock:
            position = self._positions.get(notes, 0)
            if not notes.exists() or notes.stat().st_size == position:
                return
            with notes.open("rb") as file:
                file.seek(position)
                *entries, unfinished = file.read().split(b"\0")
                self._positions[notes] = file.tell() - len(unfinished)
            for entry in {os.fsdecode(entry) for entry in entries} - self._seen:
                self._seen.add(entry)
                if entry.startswith("/"):
                    self.learn_file(view.original_path(Path(entry)))
                else:
                    self._learn_variable(entry)

    def learn_file(self, path: Path) -> None:
        """Learn a file that was read. What the team has committed is no secret, unless its name says so."""
        if is_named_for_secrets(path) or path not in self._committed:
            secrets = secrets_in(path)
            self._secrets.add(secrets)
            self.any_was_read |= any(secret.is_masked for secret in secrets)

    def _learn_variable(self, entry: str) -> None:
        name, _, value = entry.partition("=")
        secret = secret_of_variable(name, value)
        if is_secret_name(name) and secret.is_masked:
            self._secrets.add([secret])
            self.any_was_read = True

    @cached_property
    def _committed(self) -> set[Path]:
        return {path for root in self._roots for path in tracked_below(root)}


def _names_of(paths: Sequence[Path], root: Path) -> set[str]:
    """Return the ways in which a setting may name one of these files, or one of their folders."""
    relative = {path.relative_to(root) for path in paths}
    relative |= {folder for path in relative for folder in path.parents}
    return {name for path in relative for name in (str(path), str(root / path), path.name, path.stem)}
