"""YAML with every scalar left as it was typed: 3.10 is not 3.1, and `no` is not false."""

import re
from pathlib import Path

import yaml

from harness.core.errors import UsageError
from harness.project.document import Document, KeyPath
from harness.system.files import read_text

MAX_VALUES = 200_000
MAX_DEPTH = 20
_PAST_LIMITS = f"passes the limit of {MAX_DEPTH} levels or {MAX_VALUES} values"
_NULL, _MERGE = "tag:yaml.org,2002:null", "tag:yaml.org,2002:merge"


def read_yaml(path: Path) -> Document:
    return parse_yaml(read_text(path), path)


def parse_yaml(text: str, path: Path) -> Document:
    # Text pasted from a web page has these, and no value of a matrix does.
    text = text.replace("\N{NO-BREAK SPACE}", " ")
    # Tabs say what they mean unless some lines are indented with spaces.
    if "\t" in text and not re.search(r"^ +[^\s#]", text, re.MULTILINE):
        text = re.sub(r"(?m)^\t+", lambda tabs: " " * 8 * len(tabs[0]), text)
    text = (
        re.sub(r"(?<=[^\s])[ ]*\t[ \t]*|^[ \t]+(?=#|$)", " ", text, flags=re.MULTILINE)
        if "\t" in text
        else text
    )
    _check_limits(text, path)
    reader = _Reader(path)
    try:
        root = yaml.compose(text, Loader=yaml.SafeLoader)
    except yaml.MarkedYAMLError as failure:
        line = failure.problem_mark.line + 1 if failure.problem_mark else None
        cause = ", ".join(part for part in (failure.context, failure.problem) if part)
        remedy = "Indent with spaces." if "\\t" in cause else "Quote a value that starts with > ! * or @."
        raise UsageError(f"not valid YAML: {cause}. {remedy}", path, line) from None
    except yaml.reader.ReaderError as failure:
        line = text.count("\n", 0, failure.position) + 1
        raise UsageError("holds a control character. Remove it.", path, line) from None
    except RecursionError:
        raise UsageError(_PAST_LIMITS, path) from None
    return Document(path, reader.value(root, (), 0) if root else None, reader.lines)


def _check_limits(text: str, path: Path) -> None:
    """With libyaml's events, since Python's own parser takes a minute over the largest file."""
    depth = values = 0
    try:
        for event in yaml.parse(text, Loader=getattr(yaml, "CSafeLoader", yaml.SafeLoader)):
            depth += isinstance(event, yaml.CollectionStartEvent) - isinstance(event, yaml.CollectionEndEvent)
            values += isinstance(event, yaml.NodeEvent)
            if depth > MAX_DEPTH + 1 or values > MAX_VALUES:
                raise UsageError(_PAST_LIMITS, path, event.start_mark.line + 1 if event.start_mark else None)
    except (yaml.YAMLError, ValueError) as failure:
        # libyaml reads ahead of its events, and so can meet its own limit first. Other faults are told later.
        if isinstance(failure, yaml.MarkedYAMLError) and "nesting depth" in (failure.problem or ""):
            line = failure.problem_mark.line + 1 if failure.problem_mark else None
            raise UsageError(_PAST_LIMITS, path, line) from None


class _Reader:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.lines: dict[KeyPath, int] = {}
        self._values = 0

    def value(self, node: yaml.Node, keys: KeyPath, depth: int) -> object:
        self._values += 1
        if depth > MAX_DEPTH or self._values > MAX_VALUES:
            raise self._error(node, _PAST_LIMITS)
        if node.tag.startswith("!"):
            raise self._error(node, f"YAML reads {node.tag} as a tag. Put the value in quotes.")
        self.lines.setdefault(keys, node.start_mark.line + 1)
        if isinstance(node, yaml.MappingNode):
            return self._mapping(node, keys, depth)
        if isinstance(node, yaml.SequenceNode):
            return [self.value(item, (*keys, index), depth + 1) for index, item in enumerate(node.value)]
        return None if node.tag == _NULL else node.value

    def _mapping(self, node: yaml.MappingNode, keys: KeyPath, depth: int) -> dict[str, object]:
        own: dict[str, object] = {}
        merged: dict[str, object] = {}
        for key, value in node.value:
            if not isinstance(key, yaml.ScalarNode):
                raise self._error(key, "a key must be plain text")
            if key.tag == _MERGE:
                for source in value.value if isinstance(value, yaml.SequenceNode) else [value]:
                    table = self.value(source, keys, depth + 1)
                    if not isinstance(table, dict):
                        raise self._error(key, "<< can only merge a table")
                    merged |= {name: item for name, item in table.items() if name not in merged}
                continue
            here = (*keys, key.value)
            if key.value in own:
                raise self._error(key, f"{key.value!r} is also on line {self.lines[here]}. Keep one of them.")
            self.lines[here] = key.start_mark.line + 1
            own[key.value] = self.value(value, here, depth + 1)
        return merged | own

    def _error(self, node: yaml.Node, message: str) -> UsageError:
        return UsageError(message, self.path, node.start_mark.line + 1)
