"""Compare the output that a page shows with the real one, and bring it up to date.

In shown output, a line that is only `…` stands for any number of lines. The runs of lines between those
are called passages. Inside a line, `…` stands for any text.
"""

import re
from difflib import SequenceMatcher

GAP = "…"
# What differs between two correct runs, and the text that takes its place in a comparison.
MASKS = [
    (r"\(\d+ s\b", "(SECONDS s"),
    # A package's newest release, which a later day may replace.
    (r"→ \S+ +newest", "→ VERSION newest"),
    (r"(mends it: --upgrade [\w-]+)==\S+", r"\1==VERSION"),
]


def matches(shown, real):
    """Return whether the real output is what the page shows, apart from gaps and masked text."""
    return re.fullmatch(_pattern(shown.splitlines()), _masked_text(real.splitlines())) is not None


def refreshed(shown, real):
    """Return the shown output with each stale passage replaced by the real lines that resemble it most."""
    shown_lines = shown.splitlines()
    real_lines = [line.rstrip() for line in real.splitlines()]
    passages = _passages(shown_lines)
    new_lines = []
    position = 0
    for number, passage in enumerate(passages):
        if position == len(real_lines):
            break
        start, end = _locate(passage, passages[number + 1 :], real_lines, position)
        if number == 0 and shown_lines[0] != GAP:
            start = 0
        if number == len(passages) - 1 and shown_lines[-1] != GAP:
            end = len(real_lines)
        if start > position:
            new_lines.append(GAP)
        if matches("\n".join(passage), "\n".join(real_lines[start:end])):
            new_lines += passage
        else:
            new_lines += real_lines[start:end]
        position = end
    if position < len(real_lines):
        new_lines.append(GAP)
    return "".join(f"{line}\n" for line in new_lines)


def _mask(line):
    for pattern, replacement in MASKS:
        line = re.sub(pattern, replacement, line)
    return line.rstrip()


def _masked_text(lines):
    return "".join(f"{_mask(line)}\n" for line in lines)


def _pattern(shown_lines):
    pattern = ""
    for line in shown_lines:
        if line == GAP:
            pattern += r"(?:.*\n)*"
        else:
            pattern += ".*".join(map(re.escape, _mask(line).split(GAP))) + r"\n"
    return pattern


def _passages(shown_lines):
    passages = [[]]
    for line in shown_lines:
        if line == GAP:
            passages.append([])
        else:
            passages[-1].append(line)
    return [passage for passage in passages if passage]


def _locate(passage, later_passages, real_lines, position):
    """Return the start and end of the real lines that correspond to a passage, from `position` on."""
    start = _find(passage, real_lines, position)
    if start is not None:
        return start, start + len(passage)
    # A stale passage lies before the next one that still holds.
    limit = len(real_lines)
    for later_passage in later_passages:
        later_start = _find(later_passage, real_lines, position + 1)
        if later_start is not None:
            limit = later_start
            break
    start = _most_similar(passage[0], real_lines[:limit], position)
    last = _most_similar(passage[-1], real_lines[:limit], start)
    return start, last + 1


def _find(passage, real_lines, position):
    """Return the index at which the real lines match a passage, from `position` on, or None."""
    for start in range(position, len(real_lines)):
        if matches("\n".join(passage), "\n".join(real_lines[start : start + len(passage)])):
            return start
    return None


def _most_similar(shown_line, real_lines, position):
    """Return the index of the real line that is most like a shown one, from `position` on."""

    def similarity(index):
        real_line = real_lines[index]
        has_same_first_word = shown_line.split()[:1] == real_line.split()[:1]
        return has_same_first_word, SequenceMatcher(None, shown_line, real_line).ratio()

    return max(range(position, len(real_lines)), key=similarity)
