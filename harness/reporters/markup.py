"""Markdown in which other people's text stays text."""

import re
from collections.abc import Iterable
from urllib.parse import quote

from harness.core.text import counted, shortened

_HARMLESS = re.compile(r"[\w .,:;=+'\"/()→-]+")
_WORDS = re.compile(r"(?!\d+[.)])\w(?:[\w .,;='/()→-]|: )*")
_SYNTAX = re.compile(r"""[\\`*_{}\[\]<>&#|~$@!]|:(?=[:/])|(?<=www)\.""", re.IGNORECASE)


def code(text: str, limit: int = 300) -> str:
    """One line of code, in which GitHub also leaves @names, #numbers and :emoji: alone."""
    line = shortened(text, limit)
    if _HARMLESS.fullmatch(line) and "::" not in line:
        return f"`{line}`"
    return f"<code>{_SYNTAX.sub(lambda found: f'&#{ord(found[0])};', line)}</code>" if line else ""


def prose(text: str, limit: int = 600) -> str:
    """Anybody's text, set as code only where GitHub could make something of it."""
    line = shortened(text, limit)
    return plain(line) if _WORDS.fullmatch(line) and "www." not in line.lower() else code(line, limit)


def plain(text: str) -> str:
    """For the harness's own words, with names of cases and stacks among them."""
    return re.sub(r"[\\`*\[\]<>&#|~$]|(?<![^\W_])_|_(?![^\W_])", r"\\\g<0>", shortened(text, 1000))


def link(text: str, address: str | None) -> str:
    if not web_address(address):
        return code(address or "")
    return f"[{plain(text)}]({quote(address or '', safe=':/?#=&%+,@')})"


def web_address(text: str | None) -> str | None:
    return text if text and re.fullmatch(r"https?://[^\s<>\"]{1,2000}", text) and text.isprintable() else None


def within(blocks: Iterable[str], size: int, noun: str, rest: str) -> list[str]:
    """As many of the blocks as fit in `size` bytes, and a line that counts the others."""
    every, kept = list(blocks), list[str]()
    for block in every:
        size -= len(block.encode()) + 1
        if size < 0:
            return [*kept, f"- … and {counted(len(every) - len(kept), f'more {noun}')}: see {rest}."]
        kept.append(block)
    return kept
