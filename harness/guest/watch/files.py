"""The files that a program wrote, as the values that they hold."""

from __future__ import annotations

import csv
import importlib
import json
from pathlib import Path

from .texts import number_in

SUFFIXES = (".txt", ".md", ".csv", ".tsv", ".json", ".jsonl", ".npy", ".npz", ".out", ".dat")


def content_of(path: Path) -> object:
    """Raises whatever the reader of its format does."""
    suffix = path.suffix.lower()
    if suffix in (".npy", ".npz"):
        loaded = importlib.import_module("numpy").load(path)
        return loaded if suffix == ".npy" else dict(loaded)
    text = path.read_text("utf-8-sig", "replace")
    if suffix == ".json":
        return json.loads(text)
    lines = text.splitlines()
    if suffix == ".jsonl":
        return [json.loads(line) for line in lines if line.strip()]
    if suffix in (".csv", ".tsv"):
        csv.field_size_limit(2**31 - 1)
        semicolons = bool(lines) and lines[0].count(";") > lines[0].count(",")
        delimiter = "\t" if suffix == ".tsv" else ";" if semicolons else ","
        return _table(
            [list(map(_cell, row)) for row in csv.reader(text.splitlines(True), delimiter=delimiter)]
        )
    return lines


def _cell(text: str) -> object:
    try:
        return number_in(text) if text else None
    except ValueError:
        return text


def _table(rows: list[list[object]]) -> object:
    """By columns, if its first row names them."""
    header = rows[0] if rows else []
    named = any(isinstance(one, str) for one in header) and len(set(header)) == len(header)
    if not named or any(len(row) != len(header) for row in rows):
        return list(map(tuple, rows))
    columns = {name: [row[at] for row in rows[1:]] for at, name in enumerate(header)}
    return Columns(columns)


class Columns(dict):  # type: ignore[type-arg]
    """Unlike the keys of a dictionary, they have an order that counts."""
