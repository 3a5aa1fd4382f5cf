"""YAML with every scalar left as it was typed: 3.10 is not 3.1, and `no` is not false."""

import re
from pathlib import Path
from typing import Any

import yaml

from harness.core.errors import UsageError
from harness.project.document import Document, KeyPath
from harness.system.files import read_text

MAX_VALUES = 200_000
MAX_DEPTH = 20
_PAST_LIMITS = f"passes the limit of {MAX_DEPTH} levels or {MAX_VALUES} values"
_NULL_TAG = "tag:yaml.org,2002:null"
_MERGE_TAG = "tag:yaml.org,2002:merge"


def read_yaml(path: Path) -> Document:
    return parse_yaml(read_text(path), path)


def parse_yaml(text: str, path: Path) -> Document:
    """Parse the text of the YAML file at `path`."""
    text = _with_plain_spaces(text)
    _check_limits(text, path)
    try:
        root = yaml.compose(text, Loader=yaml.SafeLoader)
    except yaml.MarkedYAMLError as failure:
        cause = ", ".join(part for part in (failure.context, failure.problem) if part)
        remedy = "Indent with spaces." if "\\t" in cause else "Quote a value that starts with > ! * or @."
        raise UsageError(f"not valid YAML: {cause}. {remedy}", path, _line_of(failure.problem_mark)) from None
    except yaml.reader.ReaderError as failure:
        line = text.count("\n", 0, failure.position) + 1
        raise UsageError("holds a control character. Remove it.", path, line) from None
    except RecursionError:
        raise UsageError(_PAST_LIMITS, path) from None
    if root is None:
        return Document(path, data=None, lines={})
    reader = _YamlNodeReader(path)
    data = reader.value(root, keys=(), depth=0)
    return Document(path, data, reader.lines)


def _with_plain_spaces(text: str) -> str:
    """Replace the no-break spaces, and those tabs whose meaning is clear, with spaces."""
    # Text pasted from a web page has these, and no value of a matrix does.
    text = text.replace("\N{NO-BREAK SPACE}", " ")
    # Tabs say what they mean unless some lines are indented with spaces.
    if "\t" in text and not re.search(r"^ +[^\s#]", text, re.MULTILINE):
        text = re.sub(r"(?m)^\t+", lambda tabs: " " * 8 * len(tabs[0]), text)
    # Tabs within a line, or on a line without content, are no indentation.
    if "\t" in text:
        text = re.sub(r"(?<=[^\s])[ ]*\t[ \t]*|^[ \t]+(?=#|$)", " ", text, flags=re.MULTILINE)
    return text


def _line_of(mark: Any) -> int | None:
    """Return the line, counted from 1, of a mark of either of PyYAML's parsers."""
    if mark is None:
        return None
    return int(mark.line) + 1


def _check_limits(text: str, path: Path) -> None:
    """Refuse a file that is nested too deeply or has too many values.

    This uses libyaml's events, since Python's own parser takes a minute over the largest file.
    """
    depth = 0
    values = 0
    try:
        for event in yaml.parse(text, Loader=getattr(yaml, "CSafeLoader", yaml.SafeLoader)):
            if isinstance(event, yaml.CollectionStartEvent):
                depth += 1
            elif isinstance(event, yaml.CollectionEndEvent):
                depth -= 1
            if isinstance(event, yaml.NodeEvent):
                values += 1
            if depth > MAX_DEPTH + 1 or values > MAX_VALUES:
                raise UsageError(_PAST_LIMITS, path, _line_of(event.start_mark))
    except (yaml.YAMLError, ValueError) as failure:
        # libyaml reads ahead of its events, and so can meet its own limit first. Other faults are told later.
        if isinstance(failure, yaml.MarkedYAMLError) and "nesting depth" in (failure.problem or ""):
            raise UsageError(_PAST_LIMITS, path, _line_of(failure.problem_mark)) from None


class _YamlNodeReader:
    """A converter of YAML's nodes into dictionaries, lists and text, which notes the line of each."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.lines: dict[KeyPath, int] = {}
        self._value_count = 0

    def value(self, node: yaml.Node, keys: KeyPath, depth: int) -> object:
        """Return the data of a node, which is at these keys of the document."""
        self._value_count += 1
        if depth > MAX_DEPTH or self._value_count > MAX_VALUES:
            raise self._error(node, _PAST_LIMITS)
        if node.tag.startswith("!"):
            raise self._error(node, f"YAML reads {node.tag} as a tag. Put the value in quotes.")
        self.lines.setdefault(keys, node.start_mark.line + 1)
        if isinstance(node, yaml.MappingNode):
            return self._mapping(node, keys, depth)
        if isinstance(node, yaml.SequenceNode):
            return [self.value(entry, (*keys, index), depth + 1) for index, entry in enumerate(node.value)]
        if node.tag == _NULL_TAG:
            return None
        return node.value

    def _mapping(self, node: yaml.MappingNode, keys: KeyPath, depth: int) -> dict[str, object]:
        own: dict[str, object] = {}
        merged: dict[str, object] = {}
        for key, value in node.value:
            if not isinstance(key, yaml.ScalarNode):
                raise self._error(key, "a key must be plain text")
            if key.tag == _MERGE_TAG:
                self._merge_into(merged, key, value, keys, depth)
                continue
            entry_keys = (*keys, key.value)
            if key.value in own:
                raise self._error(
                    key, f"{key.value!r} is also on line {self.lines[entry_keys]}. Keep one of them."
                )
            self.lines[entry_keys] = key.start_mark.line + 1
            own[key.value] = self.value(value, entry_keys, depth + 1)
        return merged | own

    def _merge_into(
        self, merged: dict[str, object], key: yaml.Node, value: yaml.Node, keys: KeyPath, depth: int
    ) -> None:
        """Add the entries of the tables that a `<<` key names. An earlier table wins over a later one."""
        sources = value.value if isinstance(value, yaml.SequenceNode) else [value]
        for source in sources:
            table = self.value(source, keys, depth + 1)
            if not isinstance(table, dict):
                raise self._error(key, "<< can only merge a table")
            for name, entry in table.items():
                merged.setdefault(name, entry)

    def _error(self, node: yaml.Node, message: str) -> UsageError:
        return UsageError(message, self.path, node.start_mark.line + 1)
