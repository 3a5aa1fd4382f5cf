"""The `repro list` command."""

import json
from pathlib import Path

import click

from harness.cli.shared_options import selection_options
from harness.core.activity import Activity
from harness.core.errors import ExitCode, SetupError
from harness.core.model import Cell
from harness.core.selection import Selection
from harness.project.loading import load_project
from harness.resolve.resolver import Resolver
from harness.workflows.selecting import select_cells

FIELDS = ("case", "variant", "stack", "runner")


@click.command("list", epilog="Example: repro list --stack 'keras3*'")
@selection_options
@click.option("--json", "as_json", is_flag=True, help="Print JSON instead of a table.")
def command(
    *,
    selection: Selection,
    backend: str | None,
    matrix: Path | None,
    as_json: bool,
) -> ExitCode:
    """List the cells, without resolving or running them."""
    project = load_project(matrix, selection.cases, here=Path.cwd())
    cells = select_cells(project, Resolver(project, Activity()), selection, backend)
    for cell in cells:
        if cell.stack.problem:
            raise SetupError(f"stack {cell.stack.name}: {cell.stack.problem}")

    if as_json:
        _print_json(cells)
    else:
        _print_table(cells)
    return ExitCode.OK


def _print_json(cells: list[Cell]) -> None:
    entries = [
        dict(zip(FIELDS, cell.key, strict=True), simulated=bool(cell.case.simulated)) for cell in cells
    ]
    click.echo(json.dumps({"format": 1, "cells": entries}, indent=1))


def _print_table(cells: list[Cell]) -> None:
    rows = [(*map(str.upper, FIELDS), "")]
    for cell in cells:
        remark = "simulated" if cell.case.simulated else ""
        rows.append((*cell.key, remark))
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    lines = ["  ".join(map(str.ljust, row, widths)).rstrip() for row in rows]
    click.echo("\n".join(lines))
