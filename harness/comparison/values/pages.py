"""Takes a library's drawings out of a report, since their form changes with each release."""

import re
from html.parser import HTMLParser
from pathlib import Path

# A larger file is left as it is.
LARGEST_PAGE = 2**27
_EMBEDDED_PICTURE = re.compile(rb"data:image/[\w.+-]+;base64,[A-Za-z0-9+/=\s]*")
_TAGS_WITHOUT_TEXT = ("script", "style", "svg")


def without_pictures(file: Path) -> bytes | None:
    """Return the content without the pictures that are embedded in it, or None if it has none."""
    if file.stat().st_size > LARGEST_PAGE:
        return None
    content, picture_count = _EMBEDDED_PICTURE.subn(b"a picture", file.read_bytes())
    if not picture_count:
        return None
    return content


def visible_text(page: Path) -> bytes | None:
    """Return the text that a reader of this HTML page sees, with a line for each piece of it."""
    if page.stat().st_size > LARGEST_PAGE:
        return None
    parser = _VisibleTextParser()
    parser.feed(page.read_text("utf-8", "backslashreplace"))
    parser.close()
    return "\n".join(parser.pieces).encode()


class _VisibleTextParser(HTMLParser):
    def __init__(self) -> None:
        super().__init__()
        self.pieces: list[str] = []
        # How many of the open tags hide their content.
        self._hidden_depth = 0

    def handle_starttag(self, tag: str, attrs: object) -> None:
        if tag in _TAGS_WITHOUT_TEXT:
            self._hidden_depth += 1

    def handle_endtag(self, tag: str) -> None:
        if tag in _TAGS_WITHOUT_TEXT and self._hidden_depth > 0:
            self._hidden_depth -= 1

    def handle_data(self, data: str) -> None:
        if self._hidden_depth == 0:
            self.pieces.append(" ".join(data.split()))
