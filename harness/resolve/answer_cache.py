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

from harness.core.text import digest
from harness.resolve.index import PYPI
from harness.resolve.local_archives import last_changes
from harness.resolve.settings import IndexSettings, local_path
from harness.system.cache import cache_folder
from harness.system.files import write_atomically

# PyPI lets a client keep a page for ten minutes. Before a date, only a yanked release changes the answer.
OF_TODAY, OF_THE_PAST = 600, 24 * 3600


def kept_answer(
    settings: IndexSettings, wanted: Sequence[str], as_of: str | None, rest: object, ask: Callable[[], str]
) -> str:
    """`rest` is what else uv is told. A team's own index or URL may change at any time, so it is asked."""
    folders = [local_path(one) for one in (*settings.indexes, *settings.find_links)]
    own = (
        *json.loads(settings.project or "{}").values(),
        settings.from_files,
        settings.files_links,
        settings.sources,
    )
    if any(own) or settings.default not in (None, PYPI) or None in folders or " @ " in "".join(wanted):
        return ask()
    variables = {name: value for name, value in os.environ.items() if name.startswith("UV_")}
    key = digest(version("uv"), asdict(settings), variables, last_changes(settings), wanted, as_of, rest)
    is_past = as_of and datetime.datetime.fromisoformat(as_of).timestamp() < time.time() - OF_THE_PAST
    path = cache_folder("results") / f"{key}.toml"
    with contextlib.suppress(OSError):
        if 0 <= time.time() - path.stat().st_mtime < (OF_THE_PAST if is_past else OF_TODAY):
            kept = path.read_text(encoding="utf-8")
            if not _names_a_newer_file(kept, path.stat().st_mtime_ns):
                return kept
    answer = ask()
    with contextlib.suppress(OSError):
        write_atomically(path, answer)
    return answer


def _names_a_newer_file(answer: str, written: int) -> bool:
    """Return whether a file that it names was rebuilt since. An index's page may link to one anywhere."""
    files = filter(None, map(local_path, re.findall(r'(?:url|path) = "((?:file:)?/[^"]+)"', answer)))
    return any(file.stat().st_ctime_ns > written for file in files)
