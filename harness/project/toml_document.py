"""TOML with the line of each key, which tomllib does not keep."""

import re
import tomllib
from pathlib import Path

from harness.core.errors import UsageError
from harness.project.document import Document, KeyPath

_KEY_PART = r"""(?:[\w-]+|"[^"\n]*"|'[^'\n]*')"""
_KEY = rf"{_KEY_PART}(?:[ \t]*\.[ \t]*{_KEY_PART})*"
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
    """Parse TOML that starts on `first_line` of the file at `path`."""
    try:
        data = tomllib.loads(text)
    except tomllib.TOMLDecodeError as failure:
        raise _syntax_error(failure, text, path, first_line) from None
    except RecursionError:
        raise UsageError("is nested too deeply", path, first_line) from None
    return Document(path, data, _KeyScanner(first_line).scan(text))


def _syntax_error(failure: tomllib.TOMLDecodeError, text: str, path: Path, first_line: int) -> UsageError:
    cause, _, place = str(failure).rpartition(" (at ")
    line = len(text.splitlines())
    if match := re.match(r"line (\d+)", place):
        line = int(match[1])
    hint = ""
    if "\N{NO-BREAK SPACE}" in text.split("\n")[line - 1]:
        hint = " The line has a no-break space, as pasted text often does. Retype it."
    elif "\\" in cause:
        hint = " Put a regular expression in 'single quotes'."
    cause = cause.replace("Cannot overwrite a value", "a key is given twice")
    return UsageError(f"not valid TOML: {cause}.{hint}", path, first_line + line - 1)


def _split_key(key: str) -> KeyPath:
    return tuple(part.strip("\"'") for part in re.findall(_KEY_PART, key))


class _KeyScanner:
    """A scanner of valid TOML, which finds the line on which each key and each entry of a list starts."""

    def __init__(self, first_line: int) -> None:
        self._line = first_line
        self._lines: dict[KeyPath, int] = {(): first_line}
        # The index of the latest entry of each [[list of tables]].
        self._last_entries: dict[KeyPath, int] = {}
        # The table that the latest [header] opened.
        self._table: KeyPath = ()
        # The value that is being read, or None between statements.
        self._value: KeyPath | None = None
        # The lists and inline tables that are open, outermost first.
        self._open_values: list[KeyPath] = []

    def scan(self, text: str) -> dict[KeyPath, int]:
        position = 0
        while token := _TOKEN.search(text, position):
            position = token.end()
            header = None
            if token["mark"] == "[" and self._value is None:
                header = _HEADER.match(text, token.start())
            if header:
                position = header.end()
                self._enter_table(_split_key(header[2]), is_in_a_list=header[1] == "[[")
            elif token["key"]:
                parent = self._open_values[-1] if self._open_values else self._table
                self._value = (*parent, *_split_key(token["key"]))
            elif token["mark"]:
                self._follow_mark(token["mark"])

            # A list's entry is on the line where it starts, not where the comma or bracket before it is.
            opens_a_list = token["mark"] == "[" and self._value is not None
            if not opens_a_list and not token[0].startswith(("#", "\n", ",")):
                self._record(self._value or self._table)
            self._line += token[0].count("\n")
        return self._lines

    def _enter_table(self, keys: KeyPath, *, is_in_a_list: bool) -> None:
        *parents, name = keys
        table: KeyPath = ()
        for parent in parents:
            table = (*table, parent)
            if table in self._last_entries:
                table = (*table, self._last_entries[table])
        table = (*table, name)
        if is_in_a_list:
            self._last_entries[table] = self._last_entries.get(table, -1) + 1
            table = (*table, self._last_entries[table])
        self._table = table

    def _follow_mark(self, mark: str) -> None:
        """Move on to the value that follows a bracket, a comma or the end of a line."""
        value = self._value
        if mark in ("[", "{") and value is not None:
            self._open_values.append(value)
            if mark == "[":
                self._value = (*value, 0)
        elif mark in ("]", "}") and self._open_values:
            self._value = self._open_values.pop()
        elif mark == "," and value and isinstance(value[-1], int):
            self._value = (*value[:-1], value[-1] + 1)
        elif mark == "\n" and not self._open_values:
            self._value = None

    def _record(self, keys: KeyPath) -> None:
        """Give the current line to these keys, and to each table around them, unless it has one."""
        for length in range(1, len(keys) + 1):
            self._lines.setdefault(keys[:length], self._line)
