"""How the new side's source differs from the old side's. Its code is read only when that is asked about."""

import contextlib
import filecmp
import os
from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cache, cached_property
from pathlib import Path, PurePath

from harness.analysis.edits.aligning import Alignment
from harness.analysis.edits.changes import Change
from harness.analysis.edits.file_endings import new_endings_in
from harness.analysis.edits.scope_pairs import pair_scopes
from harness.analysis.edits.statements import CodeScope, Statement, scopes_of
from harness.analysis.source.reading import read_units
from harness.core.location import Location
from harness.sides.side import Side
from harness.sides.source_tree import SourceTree
from harness.sides.sources import CODE_SUFFIXES
from harness.system.source_files import files_below, tracked_below


class EditedCode:
    """The statements that one side has in the files of an edit."""

    def __init__(self, folder: Path, files: Collection[Path], scopes: Sequence[CodeScope]) -> None:
        self.scopes = scopes
        self._folder = folder
        self._files = files
        self._by_line: dict[tuple[Path, int | None, int | None], list[Statement]] = {}
        for statement in self.statements():
            for number in statement.line_numbers:
                self._by_line.setdefault((statement.unit.path, statement.unit.cell, number), []).append(
                    statement
                )

    def statements(self) -> list[Statement]:
        return [statement for scope in self.scopes for statement in scope.statements]

    def has(self, path: PurePath | str) -> bool:
        """Return whether a file, named from the team's folder, is one of the edit's."""
        return _absolute(path, self._folder) in self._files

    def statement_at(self, location: Location) -> Statement | None:
        """Return the statement that takes this line. Of several, the column picks one."""
        on_the_line = self._by_line.get(
            (_absolute(location.path, self._folder), location.cell, location.line), []
        )
        begun = [
            statement
            for statement in on_the_line
            if location.column is not None
            and (statement.node.lineno, statement.node.col_offset) <= (location.line or 0, location.column)
        ]
        if begun:
            return max(begun, key=lambda statement: (statement.node.lineno, statement.node.col_offset))
        return on_the_line[-1] if on_the_line else None


@dataclass(frozen=True, eq=False)
class SourceEdit:
    """The difference between two sources. It is false if there is none, but for the `dependency_files`."""

    old_tree: SourceTree
    new_tree: SourceTree
    dependency_files: Collection[Path] = ()

    def __bool__(self) -> bool:
        return bool(self._paths)

    @property
    def files(self) -> list[PurePath]:
        """The files that differ, or that only one side has, named from the team's folder."""
        return [PurePath(os.path.relpath(path, self._folder)) for path in self._paths]

    @cached_property
    def old(self) -> EditedCode:
        return EditedCode(self._folder, set(self._paths), _scopes_in(self._paths, self.old_tree))

    @cached_property
    def new(self) -> EditedCode:
        """The new side's edited files, and the untracked ones to which code has moved."""
        paths = {*self._paths, *(scope.path for scope in self._scope_pairs.values())}
        return EditedCode(self._folder, paths, [scope for scope in self._new_scopes if scope.path in paths])

    def partner(self, old: Statement) -> Statement | None:
        """Return the new statement that has taken the place of an old one."""
        return self._alignment.partners.get(old)

    def predecessor(self, new: Statement) -> Statement | None:
        """Return the old statement whose place a new one has taken."""
        return self._predecessors.get(new)

    def says_the_same(self, old: Statement, new: Statement) -> bool:
        """Return whether two statements differ at most in their layout and in renamed variables."""
        return self._alignment.says_the_same(old, new)

    def new_names(self, old: CodeScope) -> dict[str, str]:
        """Return the new name of each renamed variable and function that an old scope sees."""
        return self._alignment.renames[old]

    def new_scope(self, path: PurePath | str, name: str = "") -> CodeScope | None:
        """Return what has become of an edited file's scope, such as `Model.call`, or else of its module."""
        return self._scopes_by_old_place.get((_absolute(path, self._folder), name))

    def is_new(self, scope: CodeScope) -> bool:
        """Return whether a scope of the new side has no old version."""
        return scope not in self._scope_pairs.values()

    def old_file(self, path: PurePath | str) -> Path | None:
        """Return the old side's file that was renamed to this one."""
        wanted = _absolute(path, self._folder)
        modules = [(old, new) for old, new in self._scope_pairs.items() if not old.name]
        return next((old.path for old, new in modules if new.path == wanted and old.path != wanted), None)

    def new_location(self, old: Location) -> Location | None:
        """Return the new side's line for a line of the old side, or None if its statement is gone."""
        if old.line is None or not self.old.has(old.path):
            return old
        statement = self.old.statement_at(old)
        partner = self.partner(statement) if statement else None
        if statement is None or partner is None:
            return None
        line = partner.line_numbers[0]
        if len(statement.line_numbers) == len(partner.line_numbers):
            line = partner.line_numbers[statement.line_numbers.index(old.line)]
        path = partner.unit.typed_path if old.path.is_absolute() else partner.location.path
        return replace(partner.location, path=path, line=line)

    def new_cell(self, path: PurePath | str, cell: int) -> int | None:
        """Return the number of the cell that has most of the code of a notebook's old cell."""
        if not self.old.has(path):
            return cell
        place = (_absolute(path, self._folder), cell)
        cells = Counter(
            new.unit.cell
            for old, new in self._alignment.partners.items()
            if (old.unit.path, old.unit.cell) == place
        )
        return cells.most_common(1)[0][0] if cells else None

    @cached_property
    def changes(self) -> list[Change]:
        """The statements that were edited, moved, added or removed, in the order of the new side's lines."""
        alignment = self._alignment
        hunk_of = {statement: hunk for hunk in alignment.hunks for statement in (*hunk.old, *hunk.new)}
        changes = []
        for new in self.new.statements():
            if new not in alignment.in_place:
                changes.append(Change(self.predecessor(new), new, new))
        for old in self.old.statements():
            hunk = hunk_of.get(old)
            if hunk and hunk.neighbour and old not in alignment.partners:
                changes.append(Change(old, None, hunk.new[0] if hunk.new else hunk.neighbour))
        return sorted(changes, key=_order_of)

    @cached_property
    def new_endings(self) -> frozenset[str]:
        """The endings, such as `.keras`, of the names of files that the edit brings in."""
        return new_endings_in(self.changes)

    @cached_property
    def own_versions(self) -> list[tuple[str, str]]:
        """The old and the new text of each `__version__` that the edit raises."""
        return [
            (change.old.texts[0], change.new.texts[0])
            for change in self.changes
            if change.old and change.new and change.new.assigned == ["__version__"]
            if len(change.old.texts) == len(change.new.texts) == 1
        ]

    @cached_property
    def edited_words(self) -> frozenset[str]:
        """The words that the edit takes out of string literals and keywords, or puts into them."""
        words: set[str] = set()
        for change in self.changes:
            before = change.old.spelled_words if change.old else frozenset()
            words |= before ^ (change.new.spelled_words if change.new else frozenset())
        return frozenset(words)

    def change_at(self, location: Location) -> Change | None:
        """Return the change of the statement on a line of the new side, or else of one removed before it."""
        if not self.new.has(location.path):
            return None
        changes = self._changes_by_anchor.get(self.new.statement_at(location), [])
        return min(changes, key=lambda change: change.new is None, default=None)

    @cached_property
    def _changes_by_anchor(self) -> dict[Statement | None, list[Change]]:
        by_anchor: dict[Statement | None, list[Change]] = {}
        for change in self.changes:
            by_anchor.setdefault(change.anchor, []).append(change)
        return by_anchor

    @property
    def _folder(self) -> Path:
        return self.new_tree.folder

    @cached_property
    def _paths(self) -> list[Path]:
        old = self.old_tree
        new = self.new_tree
        paths = {*old.replaced, *new.replaced}
        for path in old.removed ^ new.removed:
            paths.update(_unignored_files(path) if os.path.isdir(path) and not path.is_symlink() else [path])
        return sorted(path for path in paths.difference(self.dependency_files) if self._differs(path))

    def _differs(self, path: Path) -> bool:
        old = self.old_tree.located(path)
        new = self.new_tree.located(path)
        if old is None or new is None:
            return old != new or path.is_symlink()
        return not filecmp.cmp(old, new, shallow=False) or os.access(old, os.X_OK) != os.access(new, os.X_OK)

    @cached_property
    def _new_scopes(self) -> list[CodeScope]:
        return _scopes_in([*self._paths, *self._untracked_destinations], self.new_tree)

    @cached_property
    def _untracked_destinations(self) -> list[Path]:
        """The files of both sides to which code may have moved, since git does not know of them yet."""
        code = [path for path in self._paths if path.suffix in CODE_SUFFIXES]
        if not code or self.old_tree.commit is None:
            return []
        old_text = b"\n".join(map(self.old_tree.read, code))
        new_text = b"\n".join(map(self.new_tree.read, code))
        has_lost_a_file = not all(map(self.new_tree.is_file, code))
        known = tracked_below(self._folder).union(self._paths)
        destinations = []
        for path in _unignored_files(self._folder):
            if path.suffix in CODE_SUFFIXES and path not in known:
                module = os.fsencode(path.parent.name if path.stem == "__init__" else path.stem)
                if has_lost_a_file or new_text.count(module) > old_text.count(module):
                    destinations.append(path)
        return destinations

    @cached_property
    def _scope_pairs(self) -> dict[CodeScope, CodeScope]:
        return pair_scopes(self.old.scopes, self._new_scopes, self._untracked_destinations)

    @cached_property
    def _scopes_by_old_place(self) -> dict[tuple[Path, str], CodeScope]:
        return {(old.path, old.name): new for old, new in self._scope_pairs.items()}

    @cached_property
    def _alignment(self) -> Alignment:
        return Alignment(self.old.scopes, self.new.scopes, self._scope_pairs)

    @cached_property
    def _predecessors(self) -> dict[Statement, Statement]:
        return {new: old for old, new in self._alignment.partners.items()}


NO_EDIT = SourceEdit(SourceTree(Path("/")), SourceTree(Path("/")))


def edit_between(old: Side, new: Side) -> SourceEdit:
    """Return the edit that leads from the source of one side to that of another."""
    return SourceEdit(old.source, new.source, {*old.declared.listing.files, *new.declared.listing.files})


def _scopes_in(paths: Iterable[Path], tree: SourceTree) -> list[CodeScope]:
    scopes = []
    for path in paths:
        # The probe of files says which code cannot be read. None of its statements has a partner.
        with contextlib.suppress(OSError, ValueError):
            scopes += scopes_of(read_units(path, tree))
    return scopes


def _unignored_files(folder: Path) -> list[Path]:
    return [path for path, is_ignored in files_below(folder, (), lambda *_: None) if not is_ignored]


@cache
def _absolute(path: PurePath | str, folder: Path) -> Path:
    return Path(os.path.normpath(folder / path))


def _order_of(change: Change) -> tuple[PurePath, int, int]:
    location = change.location
    return location.path, location.cell or 0, location.line or 0
