"""Leaves the literal data out of a large file, whose syntax tree would take 300 times its size.

What is left is Python, with each line of code on its own number. Nothing that is left out has a name in it
that could be a library's, so no use of one is lost.
"""

import re
from functools import cache
from itertools import islice

# A file that is smaller is parsed as it is.
LARGE = 100_000
# Up to this size, a file that is mostly code keeps its data too.
VERY_LARGE = 1_000_000
# Parsing takes up to 600 bytes for each token. Ordinary code has as many in about 7 MB.
MOST_TOKENS = 1_000_000
# So many literals in a row are data, and no function's arguments.
LONG_RUN = 32
# A string of so many characters is data.
LONG_TEXT = 10_000
# Data is recognised inside up to so many brackets.
DEEPEST_DATA = 16


def _repeated(pattern: str, count: str = "*") -> str:
    """Return a repeat that remembers no way back, and so takes no memory.

    The atomic group is for Python 3.11.4 and earlier, which lose their place in a possessive repeat.
    """
    return f"(?:(?>{pattern})){count}+"


def _string_between(quote: str) -> str:
    """Return the pattern of a string between these single or triple quotes."""
    mark = quote[0]
    if quote == mark:
        return quote + _repeated(rf"[^{mark}\\\n]++|\\.") + quote
    return quote + _repeated(rf"[^{mark}\\]++|\\.|{mark}(?!{mark}{mark})") + quote


_QUOTED = "(?:" + "|".join(map(_string_between, ('"""', "'''", '"', "'"))) + ")"
_COMMENT = r"#[^\n]*+"
_GAP = _repeated(rf"[ \t\n]++|\\\n|{_COMMENT}")
# This leaves out f-strings, which are code.
_TEXT = rf"[rRbBuU]{{0,2}}{_QUOTED}"
_SCALAR = rf"-?\.?\d{_repeated(r'[eE][-+]|[0-9a-fA-FxXoOjJ_.]')}|(?:None|True|False)\b"


def _literal(depth: int) -> str:
    """Return the pattern of a literal whose brackets nest up to this depth."""
    simple = rf"{_SCALAR}|{_TEXT}"
    if not depth:
        return f"(?>{simple})"
    content = _repeated(rf"[,: \t\n]++|{_literal(depth - 1)}|{_COMMENT}")
    return rf"(?>{simple}|[\[({{]{content}[\])}}])"


@cache
def _scanner() -> re.Pattern[str]:
    """Return the pattern of the data. It also matches other texts and comments, so as to pass over them."""
    literal = _literal(DEEPEST_DATA)
    long_run = f"{{{LONG_RUN},}}"
    element = rf"{_GAP}{literal}{_GAP},"
    entry = rf"{_GAP}{literal}{_GAP}:{_GAP}{literal}{_GAP},"
    assignment = rf"\w++(?:\[{literal}\])? *= *{literal}[ \t]*(?:{_COMMENT})?(?=\n)"
    further_assignments = _repeated(rf"\n++(?P=indentation){assignment}", long_run)
    alternatives = [
        rf"[\[({{,](?:(?P<items>{_repeated(element, long_run)})|(?P<entries>{_repeated(entry, long_run)}))",
        rf"\n(?P<indentation>[ \t]*+){assignment}(?P<further_assignments>{further_assignments})",
        rf"(?P<texts>(?<!\w){_TEXT}{_repeated(_GAP + _TEXT)})",
        _QUOTED,
        _COMMENT,
    ]
    return re.compile("|".join(alternatives), re.DOTALL)


def abridged(text: str) -> str:
    """Return the text without its long runs of literals, or the text itself where that gains little."""
    if len(text) < LARGE:
        return text
    pieces: list[str] = []
    copied_up_to = 0
    for match in _scanner().finditer(text):
        kind = match.lastgroup
        if kind is None:
            continue
        start, end = match.span(kind)
        if kind == "texts" and end - start < LONG_TEXT:
            continue
        pieces += [text[copied_up_to:start], _stand_in(kind, text.count("\n", start, end))]
        copied_up_to = end
    shorter = "".join([*pieces, text[copied_up_to:]])
    is_mostly_data = len(shorter) < len(text) / 2
    if is_mostly_data or len(text) > VERY_LARGE:
        return shorter
    return text


def _stand_in(kind: str, line_ends: int) -> str:
    """Return what takes the place of the data. A star tells a reader that there are more items."""
    # Not blank, since a pattern that starts with ^\s* takes quadratic time over blank lines.
    lines = "#\n" * line_ends
    if kind == "texts":
        return f'"""...{lines}"""'
    if kind == "further_assignments":
        return lines
    star = "*...," if kind == "items" else "**...,"
    # The line before the data may be quoted in a report, so it stays as it is.
    if lines:
        return lines.replace("#\n", f"\n{star}", 1)
    return star


def has_too_much_code(text: str) -> bool:
    """Return whether parsing the text would take too much memory."""
    if len(text) <= MOST_TOKENS:
        return False
    tokens = re.finditer(rf"{_GAP}(?:{_QUOTED}|\w++|.|\Z)", text, re.DOTALL)
    return next(islice(tokens, MOST_TOKENS, None), None) is not None


def can_reach_a_library(text: str) -> bool:
    """Return whether the code imports anything, or could call a method of a function's argument."""
    if "import" in text:
        return True
    has_functions = "def " in text or "lambda" in text
    return has_functions and bool(re.search(r"\.[^\W\d]", text))
