"""Changing the `affected` of a case's header, with every other byte of the file left as it is."""

import codecs
import difflib
import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import tomlkit
from tomlkit.items import AoT, Array, InlineTable, Item, String, Table

from harness.core.conditions import RUNNER
from harness.core.facts import Facts
from harness.project import fields
from harness.project.case import HEADER_MARGIN, header_span
from harness.system.files import encoding_of

Clauses = Mapping[str, str]
_LINE = re.compile(r"[^\r\n]*(?:\r\n?|\n)|[^\r\n]+")


def affected_line(conditions: Sequence[Clauses]) -> str:
    """Return the line of a header that says these conditions."""
    tables = [_inline(clauses).as_string() for clauses in conditions]
    return f"affected = {tables[0]}" if len(tables) == 1 else f"affected = [{', '.join(tables)}]"


def with_affected(content: bytes, path: Path, conditions: Sequence[Clauses | None], facts: Facts) -> bytes:
    """Return the file with these conditions. Each replaces the one in its place, and None removes that."""
    encoding = _exact_encoding(content)
    lines = _LINE.findall(content.decode(encoding))
    start, end = header_span([line.lstrip("\ufeff") for line in lines], path)
    old = [HEADER_MARGIN.sub("", line).rstrip("\r\n") for line in lines[start:end]]
    document = tomlkit.parse("".join(f"{line}\n" for line in old))
    tool = document[_key_in(document, "tool")]
    _edit_affected(tool[_key_in(tool, "repro")], conditions, facts)
    new = tomlkit.dumps(document).removesuffix("\n").split("\n")
    lines[start:end] = _as_comments(lines[start:end], old, new)
    return "".join(lines).encode(encoding)


def _exact_encoding(content: bytes) -> str:
    """Return a codec that keeps a byte order mark as a character, so that it is written back."""
    encoding = encoding_of(content).removesuffix("-sig")
    if encoding not in ("utf-16", "utf-32"):
        return encoding
    return f"{encoding}-le" if content.startswith(codecs.BOM_LE) else f"{encoding}-be"


def _key_in(table: Any, keyword: str) -> str:
    """Return the keyword as the file spells it, which may be with capitals."""
    return next(str(key) for key in table if key.lower() == keyword)


def _edit_affected(header: Any, conditions: Sequence[Clauses | None], facts: Facts) -> None:
    key = _key_in(header, "affected")
    value = header[key]
    if not isinstance(value, list):
        first, *added = (clauses for clauses in conditions if clauses is not None)
        table = _edited(value, first, facts)
        if added:
            header[key] = _list_starting_with(table, added)
        elif table is not value:
            header[key] = table
        return
    count = len(value)
    for place, clauses in enumerate(conditions):
        if clauses is None:
            continue
        if place >= count:
            value.append(_section(clauses) if isinstance(value, AoT) else _inline(clauses))
        elif (table := _edited(value[place], clauses, facts)) is not value[place]:
            value[place] = table
    for place in reversed(range(count)):
        if conditions[place] is None:
            del value[place]


def _edited(table: Any, clauses: Clauses, facts: Facts) -> Any:
    """Change only the entries that differ, under the names that the file gives them. Return the table."""
    missing = dict(clauses)
    for key, typed in list(table.items()):
        (clause,) = fields.condition({fields.package_name(key): ""}, facts)
        wanted = missing.pop(clause.name, None)
        if wanted is None:
            del table[key]
        elif wanted != (typed if clause.name == RUNNER else fields.specifier(typed.unwrap())):
            is_literal = isinstance(typed, String) and typed.as_string().startswith("'")
            table[key] = tomlkit.string(wanted or "*", literal=is_literal)
    if missing and isinstance(table, InlineTable):
        return _extended(table, missing)
    for name, wanted in missing.items():
        table[name] = wanted or "*"
    return table


def _extended(table: InlineTable, clauses: Clauses) -> Item:
    """Return it with more entries. tomlkit would drop the space before its closing brace."""
    if not table:
        return _inline(clauses)
    text = table.as_string()
    start = text.rstrip("} \t")
    return tomlkit.value(f"{start}, {_entries(clauses)}{text.removeprefix(start)}")


def _list_starting_with(first: Any, added: Sequence[Clauses]) -> AoT | Array:
    if isinstance(first, Table) and not first.is_super_table():
        return AoT([first, *map(_section, added)])
    tables = [first if isinstance(first, InlineTable) else _inline(first), *map(_inline, added)]
    return tomlkit.array(f"[{', '.join(table.as_string() for table in tables)}]")


def _section(clauses: Clauses) -> Table:
    table = tomlkit.table()
    table.update({name: wanted or "*" for name, wanted in clauses.items()})
    return table


def _inline(clauses: Clauses) -> Item:
    return tomlkit.value(f"{{ {_entries(clauses)} }}" if clauses else "{}")


def _entries(clauses: Clauses) -> str:
    return ", ".join(f'{name} = "{wanted or "*"}"' for name, wanted in clauses.items())


def _as_comments(lines: Sequence[str], old: Sequence[str], new: Sequence[str]) -> list[str]:
    """Return the file's `lines` for the `new` TOML. A changed line takes the margin and ending of the old."""
    comments: list[str] = []
    differences = difflib.SequenceMatcher(None, old, new, autojunk=False).get_opcodes()
    for kind, old_start, old_end, new_start, new_end in differences:
        if kind == "equal":
            comments += lines[old_start:old_end]
            continue
        model = lines[min(old_start, len(lines) - 1)]
        text = model.rstrip("\r\n")
        ending = model.removeprefix(text)
        margin = text.removesuffix(HEADER_MARGIN.sub("", text)) if text != "#" else "# "
        comments += [(margin + line if line else "#") + ending for line in new[new_start:new_end]]
    return comments
