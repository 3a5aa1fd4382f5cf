"""Pairs the written files whose names an edit has changed, and leaves out those that it has added."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import PurePath

from harness.analysis.edits.edit import SourceEdit
from harness.analysis.edits.file_endings import has_a_new_ending
from harness.comparison.values.recording import Recording
from harness.guest.watch.events import WRITTEN, Site


def pair_files(
    old: Sequence[Recording], new: Sequence[Recording], edit: SourceEdit
) -> list[tuple[Site, bool]]:
    """Change the runs' files in place. Return a site for each that is left out, and whether it is an old one.

    A file that is no longer written stays, and so differs, unless it is now saved in another format.
    """
    gone = [name for name in old[0].files if name not in new[0].files]
    come = [name for name in new[0].files if name not in old[0].files]
    left_out = []
    for name in gone:
        successor = next((other for other in come if has_a_new_ending(name, other, edit.new_endings)), None)
        if successor and PurePath(successor).suffix == PurePath(name).suffix:
            _rename(old, name, successor)
        elif successor and old[0].files[name].content and new[0].files[successor].content:
            _rename(old, name, successor)
            for run in [run for run in new if successor in run.files]:
                run.files[successor] = replace(run.files[successor], doubt="the edit has changed its format")
        elif successor:
            _rename(old, name, None)
            left_out.append((name, True))
    for name in come:
        writer = new[0].files[name].location
        is_the_edits = name.endswith(tuple(edit.new_endings)) or bool(writer and edit.change_at(writer))
        if is_the_edits and name not in old[0].files:
            _rename(new, name, None)
            left_out.append((name, False))

    # A file whose name varies goes by the line that wrote it.
    for run in old:
        for name, file in run.files.items():
            run.files[name] = replace(file, location=file.location and edit.new_location(file.location))
    return [(Site(WRITTEN, name, None, 0, 0, 0), is_old) for name, is_old in left_out]


def _rename(runs: Sequence[Recording], name: str, new_name: str | None) -> None:
    """Give a file of these runs another name, or without one leave it out."""
    for run in runs:
        file = run.files.pop(name, None)
        if file and new_name:
            run.files[new_name] = file
