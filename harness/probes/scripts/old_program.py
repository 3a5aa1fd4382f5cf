"""Finds the program that --script names in a source that has it under another name, or not at all."""

import os
import shlex
from dataclasses import replace
from pathlib import Path

from harness.analysis.edits.edit import SourceEdit
from harness.comparison.prepared_side import PreparedSide
from harness.core.errors import UsageError
from harness.depfiles.origin import absolute
from harness.probes.scripts.program import Program, read_program
from harness.sides.source_tree import SourceTree


def as_the_old_side_names_it(typed: str, edit: SourceEdit) -> str:
    """Return the command with the name that its file or module had before the edit."""
    folder = edit.new_tree.folder
    program = read_program(typed, SourceTree(folder))
    if not program.is_module:
        old_file = edit.old_file(program.path)
        return shlex.join([os.path.relpath(old_file, folder), *program.arguments]) if old_file else typed
    roots = [folder / "src", folder]
    for path in _files_of_module(program, roots):
        old_file = edit.old_file(path)
        if old_file and old_file.is_relative_to(folder):
            root = next(root for root in roots if old_file.is_relative_to(root))
            module = ".".join(old_file.relative_to(root).with_suffix("").parts)
            return shlex.join(["-m", module, *program.arguments])
    return typed


def with_the_program(side: PreparedSide, typed: str) -> PreparedSide:
    """Return the side with the folder's program if its source lacks it, as one that comes with a port."""
    tree = side.layout.tree
    try:
        read_program(typed, tree)
    except UsageError:
        path = absolute(read_program(typed, SourceTree(tree.folder)).path, tree.folder)
        return replace(side, layout=replace(side.layout, tree=tree.with_file_of_the_disk(path)))
    return side


def _files_of_module(program: Program, roots: list[Path]) -> list[Path]:
    name = program.path.replace(".", "/")
    return [root / file for root in roots for file in (f"{name}.py", f"{name}/__main__.py")]
