"""Which file each side has of a model, and which modules define its layers, where an edit has moved them."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from harness.analysis.source.reading import Source
from harness.comparison.comparison import Comparison
from harness.comparison.layout import Layout
from harness.comparison.prepared_side import PreparedSide
from harness.sides.source_tree import SourceTree
from harness.system.source_files import tracked_below


@dataclass(frozen=True)
class ModelVersions:
    """The absolute path of a model in the old source and in the new one. It is None where there is none."""

    old: Path | None
    new: Path | None
    # The `code_key` of the old source.
    old_source: str = ""

    def on(self, side: PreparedSide) -> Path | None:
        return self.old if side.layout.tree.code_key == self.old_source else self.new


def has_model(tree: SourceTree, path: Path) -> bool:
    return tree.is_file(path) or any(tree.is_file(path / name) for name in ("saved_model.pb", "config.json"))


def versions_of(typed: str, comparison: Comparison) -> ModelVersions:
    """Return both versions of a model, which may be typed by its old name or by its new one."""
    old_tree = comparison.old.source
    new_tree = comparison.new.source
    path = Path(os.path.normpath(new_tree.folder / typed))
    old = path if has_model(old_tree, path) else None
    new = path if has_model(new_tree, path) else None
    if comparison.edit:
        old_code = comparison.old_code.source
        new_code = comparison.code.source
        given_up = _only_in(old_code, new_code)
        taken_up = _only_in(new_code, old_code)
        if new is None or path in given_up:
            # Both sides have a converted file that git does not track.
            untracked = _untracked(new_code.models, new_tree) if new is None else []
            new = _converted(path, taken_up, rivals=given_up) or _converted(path, untracked, rivals=()) or new
        elif old is None or path in taken_up:
            old = _converted(path, given_up or old_code.models, rivals=taken_up if given_up else ()) or old
        elif _untracked([path], new_tree):
            deleted = [model for model in given_up if not has_model(new_tree, model)]
            old = _converted(path, deleted, rivals=()) or old
    return ModelVersions(old, new, old_tree.code_key)


def _untracked(models: Sequence[Path], tree: SourceTree) -> list[Path]:
    tracked = {path for file in tracked_below(tree.folder) for path in (file, file.parent)}
    return [model for model in models if model not in tracked]


def _only_in(source: Source, other: Source) -> list[Path]:
    """Return the models that only this source has, or that only its code names."""

    def is_named_in(code: Source, model: Path) -> bool:
        quoted = [f"{start}{model.name}{end}" for start in "\"'/" for end in "\"'"]
        return any(text in unit.text for unit in code.units for text in quoted)

    return [
        model
        for model in source.models
        if model not in other.models or (is_named_in(source, model) and not is_named_in(other, model))
    ]


def _converted(model: Path, candidates: Sequence[Path], rivals: Sequence[Path]) -> Path | None:
    """Return the model's other version: the one of the same name, or else the only one if it has no rival."""
    others = [other for other in candidates if other != model]
    namesakes = [other for other in others if other.stem == model.stem]
    beside_it = [other for other in namesakes if other.parent == model.parent]
    for likeliest in (beside_it, namesakes):
        if len(likeliest) == 1:
            return likeliest[0]
    if len(others) == 1 and list(rivals) == [model]:
        return others[0]
    return None


def files_of_model(path: Path, tree: SourceTree, copy_name: str) -> dict[str, Path]:
    """Return where the content of a model's files is, by the names that their copies get."""
    if not tree.is_folder(path):
        return {copy_name: tree.located(path) or path}
    replaced = [file for file in tree.replaced if path in file.parents]
    if not replaced and not any(path in file.parents for file in tree.removed):
        return {copy_name: path}
    files = {}
    for file in {*path.rglob("*"), *replaced}:
        if located := tree.located(file):
            files[f"{copy_name}/{file.relative_to(path)}"] = located
    return files


def modules_on(side: PreparedSide, modules: Sequence[str], comparison: Comparison) -> list[str]:
    """Return the modules of --model-import, each under the name that it has on this side, if any."""
    edit = comparison.edit
    if not edit:
        return list(modules)
    is_old = comparison.code_on(side) is comparison.old_code
    other_layout = comparison.workbench.layout(comparison.new if is_old else comparison.old)
    names = []
    for module in modules:
        elsewhere = _file_of_module(module, other_layout)
        if elsewhere is None or _file_of_module(module, side.layout):
            names.append(module)
            continue
        folder, file = elsewhere
        if is_old:
            renamed = edit.old_file(file)
        else:
            scope = edit.new_scope(file)
            renamed = scope.path if scope else None
        if renamed and renamed.is_relative_to(folder):
            names.append(
                ".".join(renamed.relative_to(folder).with_suffix("").parts).removesuffix(".__init__")
            )
    return names


def _file_of_module(module: str, layout: Layout) -> tuple[Path, Path] | None:
    """Return the folder on Python's path that has a module of the team's, and the module's file."""
    for folder in layout.importable(layout.own):
        stem = folder.joinpath(*module.split("."))
        for file in (stem / "__init__.py", stem.with_suffix(".py")):
            if layout.tree.is_file(file):
                return folder, file
    return None
