"""Which files of code an edit has touched, for the probes that only read code."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from harness.analysis.edits.edit import SourceEdit
from harness.comparison.code import SideCode
from harness.system.source_files import tracked_below


@dataclass(frozen=True)
class EditedFiles:
    """The code of both sides of an edit. All paths are absolute."""

    edit: SourceEdit
    # The old side's code, with the files that git does not track.
    all_old_code: SideCode
    new_code: SideCode

    @cached_property
    def old_code(self) -> SideCode:
        """The old side's code, without the untracked modules that only the new code imports.

        Both sides have such a module, but it is a part of the edit that the team has not added to git yet.
        """
        if self.edit.old_tree.commit is None:
            return self.all_old_code
        tracked = {*tracked_below(self.edit.new_tree.folder), *self.edit.old_tree.replaced}
        run_before = self.all_old_code.import_graph.files_run_by(tracked)
        run_now = self.new_code.import_graph.files_run_by(tracked)
        return self.all_old_code.without(run_now - run_before - tracked)

    @cached_property
    def paths(self) -> set[Path]:
        """The files of code that differ between the sides, or that only one of them has."""
        old_texts = _texts_by_file(self.old_code)
        new_texts = _texts_by_file(self.new_code)
        return {path for path in {*old_texts, *new_texts} if old_texts.get(path) != new_texts.get(path)}

    def before(self, path: Path) -> Path | None:
        """Return the old side's version of a file, which may have another name, or None if it is new."""
        if path in self.old_code.import_graph.files:
            return path
        return self.edit.old_file(path)

    def possible_origins(self, path: Path) -> set[Path]:
        """Return the old side's files in which the code of this file may have stood."""
        if path in self.paths:
            return self.paths
        return {path}


def _texts_by_file(code: SideCode) -> dict[Path, list[str]]:
    texts: dict[Path, list[str]] = {}
    for unit in code.source.units:
        texts.setdefault(unit.path, []).append(unit.text)
    return texts
