"""Gives the failures and the warnings of a run of the old source the places that they have in the new one."""

from dataclasses import replace

from harness.analysis.edits.edit import SourceEdit
from harness.comparison.values.recording import Recording, Stop


def with_new_places(old: Recording, edit: SourceEdit, program: str) -> Recording:
    """Return a copy in which cells, crashes and warnings go by the new side's numbers, to be found there."""

    def in_its_new_cell(stop: Stop) -> Stop:
        if stop.cell is None:
            return stop
        # No cell has a negative number, so the failure of a cell that is gone excuses no other.
        return replace(stop, cell=edit.new_cell(program, stop.cell) or -stop.cell)

    crashes = {
        key._replace(location=edit.new_location(key.location) or key.location): crash
        for key, crash in old.crashes.items()
    }
    warnings = []
    for warning in old.warnings:
        if location := edit.new_location(warning.location):
            warnings.append(warning._replace(location=location))
    return replace(old, stops=list(map(in_its_new_cell, old.stops)), crashes=crashes, warnings=warnings)
