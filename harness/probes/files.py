"""The `file` probe: whether each file was read whole, and whether a new Python or an edit breaks it."""

import contextlib
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from harness.analysis.source.parsing import Refusal
from harness.analysis.source.reading import Unit, UnrunnableCode
from harness.analysis.undefined_names import undefined_names
from harness.comparison.comparison import Comparison
from harness.comparison.error import printed_error
from harness.comparison.evaluation import Evaluation
from harness.comparison.finding import Finding
from harness.comparison.prepared_side import PreparedSide
from harness.comparison.side_parsers import compile_on
from harness.core.conditions import PYTHON
from harness.core.errors import SetupError
from harness.core.location import Location
from harness.core.text import shortened
from harness.formats.gate import UNRUN
from harness.formats.places import place_text
from harness.probes.interface import Probe
from harness.probes.shared_kinds import FILE

MOST_NAMED = 20
TOO_DEEP = "it nests too deeply"
Refused = tuple[Unit, Refusal]


class Files(Probe):
    """Reports the files that could not be read, and those that only the old side can run."""

    kind = FILE

    def head_start(self, comparison: Comparison) -> None:
        # `compare` meets the same failure, and reports it.
        with contextlib.suppress(SetupError):
            _newly_refused(comparison)

    def compare(self, comparison: Comparison) -> Evaluation:
        findings = _unread_files(comparison)
        problems = []
        if comparison.new.python != comparison.old.python:
            # A side that cannot be built ends the gate, with its own cause.
            comparison.prepared(comparison.old)
            comparison.prepared(comparison.new)
        try:
            findings += _refused_files(comparison, _newly_refused(comparison))
        except SetupError as failure:
            problems.append(f"Your code could not be compiled with both Pythons. {failure}")
        unparsed = _newly_unparsed(comparison)
        findings += _slips_of_the_edit(comparison, unparsed)
        wanted = [finding for finding in findings if comparison.wants(finding.name)]
        return Evaluation(wanted, problems=problems, notes=_notes_on_dead_code(comparison, unparsed))


def _unread_files(comparison: Comparison) -> list[Finding]:
    code = comparison.code
    layout = comparison.workbench.layout(comparison.new)
    causes = dict(code.source.unread) | dict.fromkeys(code.library_uses.too_deep, TOO_DEEP)
    findings = []
    for path, cause in sorted(causes.items()):
        reason = (
            f"it was not read: {shortened(comparison.session.secrets.masked(cause))}. "
            "--accept it if the upgrade cannot hurt it, or your tests cover it"
        )
        finding = Finding(
            kind=FILE,
            name=str(layout.from_here(path)),
            category="unknown",
            before=UNRUN,
            after=UNRUN,
            reason=reason,
        )
        findings.append(finding)
    return findings


def _newly_refused(comparison: Comparison) -> list[Refused]:
    """Return the code that the old side's Python compiles, and the new side's does not."""
    if comparison.new.python == comparison.old.python:
        return []

    def ask_both_pythons() -> list[Refused]:
        units = [unit for unit in comparison.code.source.units if unit.text]
        refused_now = _refusals(comparison.prepared(comparison.new), units)
        suspects = [unit for unit, _ in refused_now]
        # An edited unit is not the old side's, so what the old Python makes of it says nothing.
        if comparison.edit:
            suspects = [unit for unit in suspects if unit in comparison.old_code.source.units]
        refused_before = dict(_refusals(comparison.prepared(comparison.old), suspects))
        return [(unit, refusal) for unit, refusal in refused_now if unit not in refused_before]

    key = ("newly refused", comparison.code, comparison.old.python, comparison.new.python)
    return comparison.workbench.once(key, ask_both_pythons)


def _refusals(side: PreparedSide, units: Sequence[Unit]) -> list[Refused]:
    answers = zip(units, compile_on(side, units), strict=True)
    return [(unit, answer.refusal) for unit, answer in answers if answer and answer.refusal]


def _refused_files(comparison: Comparison, refused: Sequence[Refused]) -> list[Finding]:
    """Return one finding for each file, which may be a notebook with several such cells."""
    by_file: dict[Path, list[Refused]] = {}
    for unit, refusal in refused:
        by_file.setdefault(unit.path, []).append((unit, refusal))
    findings = []
    for refusals in by_file.values():
        locations = [unit.location(refusal.line) for unit, refusal in refusals]
        _, first_refusal = refusals[0]
        message = shortened(comparison.session.secrets.masked(first_refusal.error))
        culprit = None
        if first_refusal.is_about_syntax:
            culprit = PYTHON
        finding = Finding(
            kind=FILE,
            name=str(locations[0].path),
            category="introduced",
            before="passed",
            after="failed",
            reason=message,
            error=printed_error(message),
            locations=locations,
            culprit=culprit,
        )
        findings.append(finding)
    return findings


def _newly_unparsed(comparison: Comparison) -> list[UnrunnableCode]:
    """Return the code that no side's Python can parse, unless that was so before the edit."""
    unrunnable = comparison.code.source.unrunnable
    if not unrunnable or not comparison.edit:
        return []
    before = comparison.old_code.source.unrunnable
    scripts = {location.path for location, _ in before if location.cell is None}
    of_cells = {(location.path, error) for location, error in before}
    # A file that cannot be parsed is known by its error alone, once it has another name.
    tree = comparison.new.source
    of_moved_files = {error for location, error in before if not tree.is_file(tree.folder / location.path)}
    return [
        UnrunnableCode(location, error)
        for location, error in unrunnable
        if location.path not in scripts
        and (location.path, error) not in of_cells
        and error not in of_moved_files
    ]


def _newly_undefined(comparison: Comparison) -> list[tuple[Location, str]]:
    """Return each name that an edited file reads and does not have, unless the old code did so too."""
    edited_files = comparison.edited_files
    new_files = comparison.code.import_graph.files
    old_files = comparison.old_code.import_graph.files
    undefined = []
    for path in sorted(edited_files.paths.intersection(new_files)):
        for name, location in undefined_names(new_files[path]).items():
            # A tool may give names to the code that it runs, as Snakemake does. Other files read them too.
            origins = edited_files.paths if edited_files.before(path) else old_files
            mentioning = [
                units
                for old_path, units in old_files.items()
                if old_path in origins and any(name in unit.text for unit in units)
            ]
            if not any(name in undefined_names(units) for units in mentioning):
                undefined.append((location, f"NameError: name {name!r} is not defined"))
    return undefined


def _slips_of_the_edit(comparison: Comparison, unparsed: Sequence[UnrunnableCode]) -> list[Finding]:
    """Return one finding for each file that the edit has broken, whatever the packages are."""
    if not comparison.edit:
        return []
    findings: dict[str, Finding] = {}
    for location, error in [*unparsed, *_newly_undefined(comparison)]:
        name = str(location.path)
        message = shortened(comparison.session.secrets.masked(error))
        finding = Finding(
            kind=FILE,
            name=name,
            category="introduced",
            before="passed",
            after="failed",
            reason=message,
            error=printed_error(message),
            locations=[location],
        )
        if earlier := findings.get(name):
            reason = f"{earlier.reason}; {message}"
            finding = replace(earlier, reason=reason, locations=[*earlier.locations, location])
        findings[name] = finding
    return list(findings.values())


def _notes_on_dead_code(comparison: Comparison, reported: Sequence[UnrunnableCode]) -> list[str]:
    masked = comparison.session.secrets.masked
    places = [
        f"{place_text(location)} ({shortened(masked(error), 80)})"
        for location, error in comparison.code.source.unrunnable
        if (location, error) not in reported
    ]
    if len(places) > MOST_NAMED:
        places[MOST_NAMED:] = [f"and {len(places) - MOST_NAMED:,} more"]
    if places:
        return [f"Left out, as it cannot run on either side: {'; '.join(places)}"]
    return []
