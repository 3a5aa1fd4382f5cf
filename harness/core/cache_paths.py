"""Shortening the paths of installed files, whose start says only where this machine keeps its cache."""

import re

_UP_TO_THE_PACKAGE = re.compile(r"/[^\s'\"()]*/(?:site|dist)-packages/")


def without_cache_paths(text: str) -> str:
    """Return the text with each installed file under its package's own path, such as `flask/app.py`."""
    return _UP_TO_THE_PACKAGE.sub("", text)
