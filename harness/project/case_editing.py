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
    tables = [_inline_table(clauses).as_string() for clauses in conditions]
    if len(tables) == 1:
        return f"affected = {tables[0]}"
    return f"affected = [{', '.join(tables)}]"


def with_affected(content: bytes, path: Path, conditions: Sequence[Clauses | None], facts: Facts) -> bytes:
    """Return the file with these conditions. Each replaces the one in its place, and None removes that."""
    encoding = _exact_encoding(content)
    lines = _LINE.findall(content.decode(encoding))
    start, end = header_span([line.lstrip("\ufeff") for line in lines], path)
    old_toml = [HEADER_MARGIN.sub("", line).rstrip("\r\n") for line in lines[start:end]]
    document = tomlkit.parse("".join(f"{line}\n" for line in old_toml))
    tool = document[_key_in(document, "tool")]
    _edit_affected(tool[_key_in(tool, "repro")], conditions, facts)
    new_toml = tomlkit.dumps(document).removesuffix("\n").split("\n")
    lines[start:end] = _as_comments(lines[start:end], old_toml, new_toml)
    return "".join(lines).encode(encoding)


def _exact_encoding(content: bytes) -> str:
    """Return a codec that keeps a byte order mark as a character, so that it is written back."""
    encoding = encoding_of(content).removesuffix("-sig")
    if encoding not in ("utf-16", "utf-32"):
        return encoding
    if content.startswith(codecs.BOM_LE):
        return f"{encoding}-le"
    return f"{encoding}-be"


def _key_in(table: Any, keyword: str) -> str:
    """Return the keyword as the file spells it, which may be with capitals."""
    return next(str(key) for key in table if key.lower() == keyword)


def _edit_affected(header: Any, conditions: Sequence[Clauses | None], facts: Facts) -> None:
    """Change the `affected` of a header's [tool.repro] in place. It is one table or a list of them."""
    key = _key_in(header, "affected")
    affected = header[key]
    if isinstance(affected, list):
        _edit_list(affected, conditions, facts)
        return
    first, *added = (clauses for clauses in conditions if clauses is not None)
    table = _edit_table(affected, first, facts)
    if added:
        header[key] = _list_starting_with(table, added)
    elif table is not affected:
        header[key] = table


def _edit_list(tables: list[Any], conditions: Sequence[Clauses | None], facts: Facts) -> None:
    old_count = len(tables)
    for index, clauses in enumerate(conditions):
        if clauses is None:
            continue
        if index < old_count:
            table = _edit_table(tables[index], clauses, facts)
            if table is not tables[index]:
                tables[index] = table
        elif isinstance(tables, AoT):
            tables.append(_section_table(clauses))
        else:
            tables.append(_inline_table(clauses))
    for index in reversed(range(old_count)):
        if conditions[index] is None:
            del tables[index]


def _edit_table(table: Any, clauses: Clauses, facts: Facts) -> Any:
    """Change only the entries that differ, under the names that the file gives them. Return the table."""
    missing = dict(clauses)
    for key, typed in list(table.items()):
        (clause,) = fields.condition({fields.package_name(key): ""}, facts)
        wanted = missing.pop(clause.name, None)
        if wanted is None:
            del table[key]
            continue
        current = typed if clause.name == RUNNER else fields.specifier(typed.unwrap())
        if wanted != current:
            is_literal = isinstance(typed, String) and typed.as_string().startswith("'")
            table[key] = tomlkit.string(wanted or "*", literal=is_literal)
    if missing and isinstance(table, InlineTable):
        return _extended_table(table, missing)
    for name, wanted in missing.items():
        table[name] = wanted or "*"
    return table


def _extended_table(table: InlineTable, clauses: Clauses) -> Item:
    """Return the table with more entries. tomlkit would drop the space before its closing brace."""
    if not table:
        return _inline_table(clauses)
    text = table.as_string()
    start = text.rstrip("} \t")
    return tomlkit.value(f"{start}, {_entries_text(clauses)}{text.removeprefix(start)}")


def _list_starting_with(first: Any, added: Sequence[Clauses]) -> AoT | Array:
    """Return a list of tables, in the style of its first: as sections or inline."""
    if isinstance(first, Table) and not first.is_super_table():
        return AoT([first, *map(_section_table, added)])
    if not isinstance(first, InlineTable):
        first = _inline_table(first)
    tables = [first, *map(_inline_table, added)]
    return tomlkit.array(f"[{', '.join(table.as_string() for table in tables)}]")


def _section_table(clauses: Clauses) -> Table:
    table = tomlkit.table()
    table.update({name: wanted or "*" for name, wanted in clauses.items()})
    return table


def _inline_table(clauses: Clauses) -> Item:
    if not clauses:
        return tomlkit.value("{}")
    return tomlkit.value(f"{{ {_entries_text(clauses)} }}")


def _entries_text(clauses: Clauses) -> str:
    return ", ".join(f'{name} = "{wanted or "*"}"' for name, wanted in clauses.items())


def _as_comments(lines: Sequence[str], old: Sequence[str], new: Sequence[str]) -> list[str]:
    """Return the file's `lines`, which hold the `old` TOML, changed to hold the `new`."""
    comments: list[str] = []
    differences = difflib.SequenceMatcher(None, old, new, autojunk=False).get_opcodes()
    for kind, old_start, old_end, new_start, new_end in differences:
        if kind == "equal":
            comments += lines[old_start:old_end]
            continue
        old_line = lines[min(old_start, len(lines) - 1)]
        comments += [_comment_like(old_line, toml_line) for toml_line in new[new_start:new_end]]
    return comments


def _comment_like(old_line: str, toml_line: str) -> str:
    """Return a line of TOML as a comment, with the margin and the line ending of an old one."""
    old_text = old_line.rstrip("\r\n")
    ending = old_line.removeprefix(old_text)
    if not toml_line:
        return "#" + ending
    if old_text == "#":
        return "# " + toml_line + ending
    margin = old_text.removesuffix(HEADER_MARGIN.sub("", old_text))
    return margin + toml_line + ending
