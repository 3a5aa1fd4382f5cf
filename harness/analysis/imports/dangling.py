"""Finds imports of the team's own modules that ask for a module or a name which is not there."""

import ast
import glob
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from harness.analysis.imports.order import ImportGraph
from harness.analysis.imports.statements import ImportUse
from harness.analysis.undefined_names import MAKES_UP_NAMES
from harness.sides.source_tree import SourceTree

_EXTENDS_ITS_PACKAGE = re.compile(r"__path__|sys\.modules|meta_path|declare_namespace")


class DanglingImport(NamedTuple):
    """An import that Python would refuse. It asks for the module at `stem`, or for its `name`."""

    use: ImportUse
    importer: Path
    # The module's path without a suffix, and its dotted name.
    stem: Path
    module: str
    name: str | None


@dataclass
class DanglingImports:
    """The dangling imports of one side's code. Where it cannot be sure, an import is not among them."""

    graph: ImportGraph
    tree: SourceTree
    _names_by_file: dict[Path, set[str] | None] = field(default_factory=dict)

    def __iter__(self) -> Iterator[DanglingImport]:
        for importer, uses in self.graph.uses_by_file.items():
            for use in uses:
                if dangling := self._checked(importer, use):
                    yield dangling

    def _checked(self, importer: Path, use: ImportUse) -> DanglingImport | None:
        own_modules = self.graph.own_modules
        parts = [part for part in use.imported.module.split(".") if part]
        name = use.imported.name
        home = own_modules.home_of(importer, use.level, [*parts, *filter(None, [name])])
        if home is None:
            return None
        stem = home.folder
        for length, part in enumerate(parts, 1):
            if not self._is_there(stem / part):
                # `from a import b` imports `a` too, and that import is the one to report.
                if name or self._may_have_more_modules(stem):
                    return None
                return DanglingImport(use, importer, stem / part, ".".join(parts[:length]), None)
            stem /= part
        if name is None or self._is_there(stem / name):
            return None
        names = self._names_of(stem)
        if names is None or name in names or name.startswith("__"):
            return None
        return DanglingImport(use, importer, stem, ".".join(parts) or stem.name, name)

    def _is_there(self, stem: Path) -> bool:
        """Return whether there is such a module, also one that git ignores or that is compiled."""
        if self.graph.own_modules.has_module(stem) or self.tree.is_file(stem / "__init__.py"):
            return True
        beside = glob.glob(f"{glob.escape(stem.name)}.*", root_dir=stem.parent)
        return any(self.tree.is_file(stem.parent / file) for file in beside)

    def _may_have_more_modules(self, stem: Path) -> bool:
        units = self.graph.files.get(self.graph.own_modules.file_at(stem) or stem, [])
        return any(_EXTENDS_ITS_PACKAGE.search(unit.text) for unit in units)

    def _names_of(self, stem: Path) -> set[str] | None:
        """Return the names that a module may have, or None if those are not known."""
        file = self.graph.own_modules.file_at(stem)
        if file is None:
            is_a_bare_folder = self.tree.is_folder(stem) and not self.tree.is_file(stem / "__init__.py")
            return set() if is_a_bare_folder else None
        if file not in self._names_by_file:
            self._names_by_file[file] = self._read_names(file)
        return self._names_by_file[file]

    def _read_names(self, file: Path) -> set[str] | None:
        (unit,) = self.graph.files[file]
        was_not_read = not unit.text and bool(self.tree.read(file))
        if was_not_read or unit.is_abridged or MAKES_UP_NAMES.search(unit.text):
            return None
        names = set()
        for node in ast.walk(unit.parsed.tree):
            if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store):
                names.add(node.id)
            elif isinstance(node, ast.alias):
                names.add(node.asname or node.name.partition(".")[0])
            elif isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef | ast.MatchAs):
                names.add(node.name or "")
        if "__getattr__" in names:
            return None
        return names
