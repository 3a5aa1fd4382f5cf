"""Shortening a traceback without losing the frames of the team's own code, which come first in it."""

import re
from collections.abc import Iterator
from typing import NamedTuple

# The line that stands for what was left out.
GAP = "…"
MOST_FRAMES = 20
_LONGEST_LINE = 300
# Python, and pytest's short style, print the place and then its code.
_PLACE_BEFORE_CODE = re.compile(r'(?:E\s)?[\s|]*File "(.+)", line \d+.*|(\S.*?):\d+: in \S+')
# pytest's long style marks the code with `>`, and prints the place some lines later.
_PLACE_AFTER_CODE = re.compile(r"(\S.*?\.\w+):\d+: ?[\w.]*")
_NOT_THE_TEAMS = re.compile(r"^<|-packages/|/lib/python\d|/_repro_guest/|/__autograph_")


class _Frame(NamedTuple):
    """One frame of a traceback, with the index of the first of its `lines`."""

    start: int
    file: str
    lines: list[str]


def with_own_frames(text: str, size: int) -> str:
    """Return the text's last `size` characters, after the team's frames that come before those."""
    if len(text) <= size:
        return text
    cut = len(text) - size
    line_end = text.find("\n", cut, cut + size // 2)
    if line_end >= 0:
        cut = line_end + 1
    first_kept_line = text.count("\n", 0, cut)
    own_frames = [
        "\n".join(line[:_LONGEST_LINE] for line in frame.lines)
        for frame in _frames(text.split("\n"))
        if frame.start < first_kept_line and not _NOT_THE_TEAMS.search(frame.file)
    ]
    # A recursion, or an error that was raised again, repeats its frames.
    distinct_frames = list(dict.fromkeys(own_frames))
    return "\n".join([*distinct_frames[-MOST_FRAMES:], GAP, text[cut:]])


def _frames(lines: list[str]) -> Iterator[_Frame]:
    marked = None
    for index, line in enumerate(lines):
        if len(line) > 2 * _LONGEST_LINE:
            continue
        if line.startswith("> "):
            marked = index
        elif place := _PLACE_BEFORE_CODE.fullmatch(line):
            code = [after for after in lines[index + 1 : index + 2] if _is_code(after)]
            yield _Frame(index, place[1] or place[2], [line, *code])
        elif marked is not None and (place := _PLACE_AFTER_CODE.fullmatch(line)):
            yield _Frame(marked, place[1], [line.rstrip(), f"    {lines[marked][1:].strip()}"])
            marked = None


def _is_code(line: str) -> bool:
    return line.startswith(("  ", "E   ")) and not _PLACE_BEFORE_CODE.fullmatch(line)
