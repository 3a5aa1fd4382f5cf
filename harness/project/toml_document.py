"""TOML with the line of each key, which tomllib does not keep."""

import re
import tomllib
from pathlib import Path

from harness.core.errors import UsageError
from harness.project.document import Document, KeyPath

_PART = r"""(?:[\w-]+|"[^"\n]*"|'[^'\n]*')"""
_KEY = rf"{_PART}(?:[ \t]*\.[ \t]*{_PART})*"
# The text is known to be valid, so it is enough to tell keys and brackets from strings and comments.
_TOKEN = re.compile(
    "|".join(
        [
            r"#[^\n]*",
            r'"""(?:\\.|[^\\])*?"{3,5}',
            r"'''.*?'{3,5}",
            rf"(?P<key>{_KEY})[ \t]*=",
            r'"(?:\\.|[^"\\])*"',
            r"'[^']*'",
            r"[\w-]+",
            r"(?P<mark>[\[\]{},\n])",
        ]
    ),
    re.DOTALL,
)
_HEADER = re.compile(rf"(\[\[?)[ \t]*({_KEY})[ \t]*\]\]?")


def parse_toml(text: str, path: Path, first_line: int = 1) -> Document:
    try:
        data = tomllib.loads(text)
    except tomllib.TOMLDecodeError as failure:
        cause, _, place = str(failure).rpartition(" (at ")
        found = re.match(r"line (\d+)", place)
        line = int(found[1]) if found else len(text.splitlines())
        hint = " Put a regular expression in 'single quotes'." if "\\" in cause else ""
        if "\N{NO-BREAK SPACE}" in text.split("\n")[line - 1]:
            hint = " The line has a no-break space, as pasted text often does. Retype it."
        cause = cause.replace("Cannot overwrite a value", "a key is given twice")
        raise UsageError(f"not valid TOML: {cause}.{hint}", path, first_line + line - 1) from None
    except RecursionError:
        raise UsageError("is nested too deeply", path, first_line) from None
    return Document(path, data, _lines(text, first_line))


def _split(key: str) -> KeyPath:
    return tuple(part.strip("\"'") for part in re.findall(_PART, key))


def _lines(text: str, line: int) -> dict[KeyPath, int]:
    lines: dict[KeyPath, int] = {(): line}
    last_entry: dict[KeyPath, int] = {}
    table: KeyPath = ()
    value: KeyPath | None = None
    opened: list[KeyPath] = []
    position = 0
    while token := _TOKEN.search(text, position):
        position, mark = token.end(), token["mark"]
        if mark == "[" and value is None and (header := _HEADER.match(text, token.start())):
            position, table = header.end(), ()
            *parents, name = _split(header[2])
            for parent in parents:
                table = (*table, parent)
                table = (*table, last_entry[table]) if table in last_entry else table
            table = (*table, name)
            if header[1] == "[[":
                last_entry[table] = last_entry.get(table, -1) + 1
                table = (*table, last_entry[table])
        elif token["key"]:
            value = (*(opened[-1] if opened else table), *_split(token["key"]))
        elif mark in ("[", "{") and value is not None:
            opened.append(value)
            value = (*value, 0) if mark == "[" else value
        elif mark in ("]", "}") and opened:
            value = opened.pop()
        elif mark == "," and value and isinstance(value[-1], int):
            value = (*value[:-1], value[-1] + 1)
        elif mark == "\n" and not opened:
            value = None
        # A list's entry is on the line where it starts, not where the comma before it is.
        if not token[0].startswith(("#", "\n", ",")) and (mark != "[" or value is None):
            keys = value or table
            for length in range(len(keys)):
                lines.setdefault(keys[: length + 1], line)
        line += token[0].count("\n")
    return lines
