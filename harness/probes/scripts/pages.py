"""Reports that hold a library's drawings, whose form changes with each release."""

import re
from html.parser import HTMLParser
from pathlib import Path

LARGEST = 2**27
_PICTURE = re.compile(rb"data:image/[\w.+-]+;base64,[A-Za-z0-9+/=\s]*")
_NOT_SHOWN = ("script", "style", "svg")


def without_pictures(file: Path) -> bytes | None:
    """Return the content without the pictures that are embedded in it, or None if it has none."""
    if file.stat().st_size > LARGEST:
        return None
    content, pictures = _PICTURE.subn(b"a picture", file.read_bytes())
    return content if pictures else None


def visible_text(page: Path) -> bytes | None:
    """Return the text that a reader of this HTML page sees, with a line for each piece of it."""
    if page.stat().st_size > LARGEST:
        return None
    reader = _VisibleText()
    reader.feed(page.read_text("utf-8", "backslashreplace"))
    reader.close()
    return "\n".join(reader.pieces).encode()


class _VisibleText(HTMLParser):
    def __init__(self) -> None:
        super().__init__()
        self.pieces: list[str] = []
        self._hidden = 0

    def handle_starttag(self, tag: str, attrs: object) -> None:
        self._hidden += tag in _NOT_SHOWN

    def handle_endtag(self, tag: str) -> None:
        self._hidden -= tag in _NOT_SHOWN and self._hidden > 0

    def handle_data(self, data: str) -> None:
        if not self._hidden:
            self.pieces.append(" ".join(data.split()))
