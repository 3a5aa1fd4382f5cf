"""uv's answers about PyPI's packages, kept in the cache for the next gate."""

import contextlib
import datetime
import json
import os
import re
import time
from collections.abc import Callable, Sequence
from dataclasses import asdict
from importlib.metadata import version
from pathlib import Path

from harness.core.text import digest
from harness.resolve.index import PYPI
from harness.resolve.local_archives import last_changes
from harness.resolve.settings import IndexSettings, is_local, local_path
from harness.system.cache import cache_folder
from harness.system.files import write_atomically

# PyPI lets a client keep a page for ten minutes. Before a date, only a yanked release changes the answer.
_SECONDS_TO_KEEP = 600
_SECONDS_TO_KEEP_FOR_A_PAST_DATE = 24 * 3600


def cached_answer_for(
    settings: IndexSettings,
    wanted: Sequence[str],
    as_of: str | None,
    other_inputs: object,
    ask: Callable[[], str],
) -> str:
    """Return uv's answer from the cache if a recent one is there, or else `ask` for it and store it.

    `other_inputs` is whatever else uv is told.
    """
    if not _can_be_cached(settings, wanted):
        return ask()
    variables = {name: value for name, value in os.environ.items() if name.startswith("UV_")}
    # The answer is the same in any folder. `last_changes` tells apart the folders of packages.
    settings_fields = asdict(settings)
    del settings_fields["here"]
    key = digest(
        version("uv"), settings_fields, variables, last_changes(settings), wanted, as_of, other_inputs
    )
    path = cache_folder("results") / f"{key}.toml"
    lifetime = _lifetime(as_of)
    with contextlib.suppress(OSError):
        status = path.stat()
        if 0 <= time.time() - status.st_mtime < lifetime:
            cached_answer = path.read_text(encoding="utf-8")
            if not _names_a_newer_file(cached_answer, status.st_mtime_ns, settings.here):
                return cached_answer
    answer = ask()
    with contextlib.suppress(OSError):
        write_atomically(path, answer)
    return answer


def _can_be_cached(settings: IndexSettings, wanted: Sequence[str]) -> bool:
    """Return whether only PyPI and local folders are asked. A team's index or URL may change at any time."""
    has_project_settings = any(json.loads(settings.project or "{}").values())
    if has_project_settings or settings.from_files or settings.files_links or settings.sources:
        return False
    if settings.default not in (None, PYPI) or " @ " in "".join(wanted):
        return False
    return all(is_local(place) for place in (*settings.indexes, *settings.find_links))


def _lifetime(as_of: str | None) -> int:
    """Return the seconds for which an answer as of this date is kept."""
    if as_of:
        age = time.time() - datetime.datetime.fromisoformat(as_of).timestamp()
        if age > _SECONDS_TO_KEEP_FOR_A_PAST_DATE:
            return _SECONDS_TO_KEEP_FOR_A_PAST_DATE
    return _SECONDS_TO_KEEP


def _names_a_newer_file(answer: str, written_at_ns: int, here: Path) -> bool:
    """Return whether a file that it names was rebuilt since. An index's page may link to one anywhere."""
    locations = re.findall(r'(?:url|path) = "((?:file:)?/[^"]+)"', answer)
    files = [local_path(location, here) for location in locations]
    return any(file.stat().st_ctime_ns > written_at_ns for file in files if file)
