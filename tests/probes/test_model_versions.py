"""Which two files are compared for a --model, where an edit has converted, added or deleted models."""

from types import SimpleNamespace

import pytest

from harness.analysis.source.reading import read_source
from harness.probes.models.versions import files_of_model, versions_of
from harness.sides.source_tree import SourceTree
from harness.sides.sources import last_commit_or_folder
from tests.support.projects import commit
from tests.support.repositories import git


def write(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        if text is None:
            (folder / name).unlink()
        else:
            (folder / name).write_text(text)


def trees(folder, committed, edited, untracked=()):
    """Commit some files and edit them, and return the old and the new source. None deletes a file."""
    write(folder, {"app.py": "", **committed})
    commit(folder, "2021-01-01")
    write(folder, edited)
    git(folder, "add", "--all", "--", ".", *(f":!{name}" for name in untracked))
    return last_commit_or_folder(folder), SourceTree(folder)


def compared(folder, typed, *edit):
    old, new = trees(folder, *edit)
    comparison = SimpleNamespace(
        edit=True,
        old=SimpleNamespace(source=old),
        new=SimpleNamespace(source=new),
        old_code=SimpleNamespace(source=read_source(folder, (), old)),
        code=SimpleNamespace(source=read_source(folder, (), new)),
    )
    versions = versions_of(typed, comparison)
    return tuple(path and path.name for path in (versions.old, versions.new))


@pytest.mark.parametrize("typed", ["m.h5", "m.keras"])
@pytest.mark.parametrize(
    "edit",
    [
        ({"m.h5": "", "n.h5": ""}, {"m.h5": None, "m.keras": "", "n.h5": None, "n.keras": ""}),
        ({"m.h5": "", "app.py": "load('m.h5')"}, {"m.keras": "", "app.py": "load('m.keras')"}),
        (
            {"m.h5": "", "app.py": "load('m.h5')"},
            {"m.h5": None, "m.keras": "", "app.py": "load('m.keras')"},
            ["m.keras"],
        ),
        ({"m.h5": ""}, {"m.h5": None, "m.keras": ""}, ["m.keras"]),
    ],
    ids=["replaced", "kept beside it", "untracked", "untracked, and not named in the code"],
)
def test_a_converted_model_pairs_under_either_name(tmp_path, typed, edit):
    assert compared(tmp_path, typed, *edit) == ("m.h5", "m.keras")


@pytest.mark.parametrize(
    ("typed", "committed", "edited", "pair"),
    [
        ("m.h5", {"m.h5": "old"}, {"m.h5": "new"}, ("m.h5", "m.h5")),
        ("b.keras", {"a.h5": ""}, {"a.h5": None, "b.keras": ""}, ("a.h5", "b.keras")),
        ("b.keras", {"a.h5": ""}, {"b.keras": ""}, (None, "b.keras")),
        ("a.h5", {"a.h5": "", "b.h5": ""}, {"a.h5": None}, ("a.h5", None)),
        ("m.h5", {"m.h5": "", "m.tflite": ""}, {"m.tflite": None}, ("m.h5", "m.h5")),
        ("c.keras", {"a.h5": "", "b.h5": ""}, {"a.h5": None, "b.h5": None, "c.keras": ""}, (None, "c.keras")),
    ],
)
def test_other_models_pair_only_where_there_is_no_doubt(tmp_path, typed, committed, edited, pair):
    assert compared(tmp_path, typed, committed, edited) == pair


def test_a_models_folder_has_the_files_of_its_own_side(tmp_path):
    committed = {"m/saved_model.pb": "old", "m/variables/kept": "kept", "m/gone": "gone"}
    old, _ = trees(tmp_path, committed, {"m/saved_model.pb": "new", "m/gone": None, "m/added": ""})

    files = files_of_model(tmp_path / "m", old, "model")

    assert {name: path.read_text() for name, path in files.items()} == {
        name.replace("m/", "model/"): text for name, text in committed.items()
    }
