"""Escapes text for Markdown, so that other people's text is never read as markup."""

import re
from collections.abc import Iterable
from urllib.parse import quote

from harness.core.text import counted, shortened

_SAFE_IN_BACKTICKS = re.compile(r"[\w .,:;=+'\"/()→-]+")
_ORDINARY_WORDS = re.compile(r"(?!\d+[.)])\w(?:[\w .,;='/()→-]|: )*")
_SPECIAL_CHARACTER = re.compile(r"""[\\`*_{}\[\]<>&#|~$@!]|:(?=[:/])|(?<=www)\.""", re.IGNORECASE)


def as_code(text: str, limit: int = 300) -> str:
    """Return the text as one line of code, in which GitHub also leaves @names, #numbers and :emoji: alone."""
    line = shortened(text, limit)
    if _SAFE_IN_BACKTICKS.fullmatch(line) and "::" not in line:
        return f"`{line}`"
    if not line:
        return ""
    escaped = _SPECIAL_CHARACTER.sub(lambda match: f"&#{ord(match[0])};", line)
    return f"<code>{escaped}</code>"


def as_prose(text: str, limit: int = 600) -> str:
    """Return anybody's text as plain words, or as code where GitHub could read markup in it."""
    line = shortened(text, limit)
    if _ORDINARY_WORDS.fullmatch(line) and "www." not in line.lower():
        return escape_own_words(line)
    return as_code(line, limit)


def escape_own_words(text: str) -> str:
    """Escape the harness's own words, which may have names of cases and stacks among them."""
    return re.sub(r"[\\`*\[\]<>&#|~$]|(?<![^\W_])_|_(?![^\W_])", r"\\\g<0>", shortened(text, 1000))


def as_link(text: str, address: str | None) -> str:
    """Return a link, or the address as code if it is not a web address."""
    if not web_address(address):
        return as_code(address or "")
    return f"[{escape_own_words(text)}]({quote(address or '', safe=':/?#=&%+,@')})"


def web_address(text: str | None) -> str | None:
    """Return the text if it is an http or https address that is safe to link to, and else None."""
    if text and re.fullmatch(r"https?://[^\s<>\"]{1,2000}", text) and text.isprintable():
        return text
    return None


def blocks_that_fit(blocks: Iterable[str], size: int, noun: str, rest: str) -> list[str]:
    """Return as many blocks as fit in `size` bytes, and a line that counts the others.

    That line calls a block `noun`, and sends the reader to the file `rest`.
    """
    all_blocks = list(blocks)
    bytes_left = size
    for index, block in enumerate(all_blocks):
        bytes_left -= len(block.encode()) + 1
        if bytes_left < 0:
            omitted = counted(len(all_blocks) - index, f"more {noun}")
            return [*all_blocks[:index], f"- … and {omitted}: see {rest}."]
    return all_blocks
