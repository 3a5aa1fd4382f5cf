"""Marks the words in which an old and a new text differ, for a page that shows the two side by side."""

import re
from difflib import SequenceMatcher
from typing import NamedTuple

_TOKEN = re.compile(r"\d+\.\d+(?:e[-+]?\d+)?|\w+|\s+|.", re.DOTALL)
# Comparing takes a time that grows with the square of the length.
_MOST_TOKENS = 1000


class TextPiece(NamedTuple):
    text: str
    differs: bool


def marked_differences(old: str, new: str) -> tuple[list[TextPiece], list[TextPiece]]:
    """Return each text in pieces, which add up to it."""
    old_tokens = _TOKEN.findall(old)
    new_tokens = _TOKEN.findall(new)
    if max(len(old_tokens), len(new_tokens)) > _MOST_TOKENS:
        return [TextPiece(old, differs=False)], [TextPiece(new, differs=False)]
    old_pieces = []
    new_pieces = []
    matcher = SequenceMatcher(a=old_tokens, b=new_tokens, autojunk=False)
    for change, old_start, old_end, new_start, new_end in matcher.get_opcodes():
        differs = change != "equal"
        if old_start < old_end:
            old_pieces.append(TextPiece("".join(old_tokens[old_start:old_end]), differs))
        if new_start < new_end:
            new_pieces.append(TextPiece("".join(new_tokens[new_start:new_end]), differs))
    return old_pieces, new_pieces
