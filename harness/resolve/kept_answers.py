"""uv's answers about PyPI's packages, kept in the cache for the next gate."""

import contextlib
import datetime
import json
import os
import time
from collections.abc import Callable, Sequence
from dataclasses import asdict
from importlib.metadata import version

from harness.core.text import digest
from harness.resolve.index import PYPI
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
    changed = [
        max(path.lstat().st_mtime_ns for path in (folder, *folder.glob("*"), *folder.glob("*/index.html")))
        for folder in folders
        if folder and folder.exists()
    ]
    variables = {name: value for name, value in os.environ.items() if name.startswith("UV_")}
    key = digest(version("uv"), asdict(settings), variables, changed, wanted, as_of, rest)
    is_past = as_of and datetime.datetime.fromisoformat(as_of).timestamp() < time.time() - OF_THE_PAST
    path = cache_folder("results") / f"{key}.toml"
    with contextlib.suppress(OSError):
        if 0 <= time.time() - path.stat().st_mtime < (OF_THE_PAST if is_past else OF_TODAY):
            return path.read_text(encoding="utf-8")
    answer = ask()
    with contextlib.suppress(OSError):
        write_atomically(path, answer)
    return answer
