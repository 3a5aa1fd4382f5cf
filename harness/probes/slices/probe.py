"""Builds the Keras models that nothing ran, on both sides, and finds the lines that break."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Self

from harness.comparison.code import SideCode
from harness.comparison.comparison import Comparison
from harness.comparison.evaluation import Evaluation
from harness.comparison.finding import is_reported
from harness.comparison.moved_calls import MovedCall, moves_beyond_a_patch
from harness.core.text import counted
from harness.probes.interface import Probe
from harness.probes.slices.entries import EntryFinder, SliceEntry, files_with_models
from harness.probes.slices.findings import SLICE, findings_of
from harness.probes.slices.running import EntryResult, SliceRunner

PACKAGES = ("tensorflow", "keras", "tf-keras")
SHOWN_ENTRIES = 5
# How long each side goes on starting entries.
FULL_SECONDS = 150
# It is this instead if there are more than FEW_ENTRIES, and the upgrade cannot pass whatever they show.
BRIEF_SECONDS = 8
FEW_ENTRIES = 40


class Slices(Probe):
    """Reports only what breaks. That a model builds does not show that its results agree."""

    kind = SLICE
    follows_up = True

    @classmethod
    def for_gate(cls, comparison: Comparison) -> Self | None:
        return cls() if files_with_models(comparison.code) else None

    def compare(self, comparison: Comparison) -> Evaluation:
        if not _may_differ(comparison):
            return Evaluation()
        # Nobody asked for the team's code to run, so it must not be able to reach a server.
        runs_own_code = not comparison.session.settings.no_run and comparison.session.backend.isolates()
        all_entries = EntryFinder(comparison.code, comparison.new_branches(), runs_own_code).entries()
        entries = _worth_running(all_entries, comparison)
        if not entries:
            return Evaluation()
        old_entries = _with_their_programs(entries, all_entries, comparison.code)
        if comparison.edit:
            keys = {entry.key for entry in old_entries}
            old_finder = EntryFinder(comparison.old_code, comparison.old_branches(), runs_own_code)
            old_entries = [entry for entry in old_finder.entries() if entry.key in keys]

        is_brief = len(entries) > FEW_ENTRIES and not comparison.takes_its_time and _cannot_pass(comparison)
        seconds = BRIEF_SECONDS if is_brief else FULL_SECONDS
        old_side = comparison.prepared(comparison.old)
        old_runner = SliceRunner(old_side, comparison.old_code, runs_own_code, seconds)
        new_runner = SliceRunner(comparison.prepared(comparison.new), comparison.code, runs_own_code, seconds)
        with comparison.session.activity.step("building your Keras models"):
            old = old_runner.old_results(old_entries)
            built = {key: result for key, result in old.items() if result and result.keras_sites}
            if comparison.edit:
                built = {
                    key: _on_the_new_lines(built[key], old_runner, new_runner, comparison) for key in built
                }
            new = new_runner.results([entry for entry in entries if entry.key in built], built)
        evaluation = _evaluation(old, new, new_runner, comparison)
        unstarted = {key for results in (old, new) for key, result in results.items() if result is None}
        if is_brief and unstarted:
            question = (
                f"whether the Keras models of {len(unstarted)} programs, functions and layers still build"
            )
            return replace(evaluation, left_out=[question])
        return evaluation


def _cannot_pass(comparison: Comparison) -> bool:
    """Return whether something blocks already, or no code has run of an upgrade that needs a run to pass."""
    settings = comparison.session.settings
    evidence = comparison.evidence
    if comparison.is_blocked_already():
        return True
    if comparison.only is not None or settings.accept:
        return False
    if settings.no_run or settings.asked_to_run() or evidence.exercised.lines:
        return False
    old = comparison.old.versions
    new = comparison.new.versions
    return any(moves_beyond_a_patch(old[name], new.get(name)) for name in PACKAGES if name in old)


def _may_differ(comparison: Comparison) -> bool:
    """Return whether the sides differ in what builds a model. A search may also try an edit by itself."""
    old = comparison.old
    new = comparison.new
    if not any(name in old.versions for name in PACKAGES):
        return False
    if any(old.versions.get(name) != new.versions.get(name) for name in PACKAGES):
        return True
    switches = comparison.session.facts.api.switches
    if any(dict(old.env).get(name) != dict(new.env).get(name) for name in switches):
        return True
    return comparison.only is not None and bool(comparison.edit)


def _worth_running(entries: Sequence[SliceEntry], comparison: Comparison) -> list[SliceEntry]:
    """Return the entries that may lead to what a search asks for, or else to a call that nothing ran."""
    code = comparison.code
    if comparison.only is not None:
        named = {name.partition("::")[0] for name in comparison.only}
        files = {unit.path for unit in code.source.units if str(unit.typed_path) in named}
        return [entry for entry in entries if not files.isdisjoint(_files_of(entry, code))]
    lines_run = set(comparison.evidence.exercised.lines)
    if not lines_run:
        return list(entries)
    unrun = [
        call
        for call in comparison.moved_calls().not_run(lines_run)
        if not set(call.packages).isdisjoint(PACKAGES)
    ]
    # A program that ran to its end has shown more than its slice could.
    passed = {
        finding.name.partition(" ")[0]
        for finding in comparison.evidence.findings
        if finding.kind.runs_code and finding.after == "passed"
    }
    return [entry for entry in entries if entry.key not in passed and _has_one_of(unrun, entry, code)]


def _with_their_programs(
    entries: Sequence[SliceEntry], all_entries: Sequence[SliceEntry], code: SideCode
) -> list[SliceEntry]:
    """Return the entries, and the programs that may reach their functions and layers.

    What such a program reaches on the old side is left to it, as it may go another way on the new one.
    """
    keys = {entry.key for entry in entries}
    files = {entry.path for entry in entries if entry.point}
    return [
        entry
        for entry in all_entries
        if entry.key in keys or (not entry.point and not files.isdisjoint(_files_of(entry, code)))
    ]


def _files_of(entry: SliceEntry, code: SideCode) -> set[Path]:
    return code.import_graph.files_run_by([entry.path])


def _has_one_of(calls: Sequence[MovedCall], entry: SliceEntry, code: SideCode) -> bool:
    if point := entry.point:
        return any(call.unit == point.unit and call.line in point.lines for call in calls)
    return not _files_of(entry, code).isdisjoint(call.unit.path for call in calls)


def _on_the_new_lines(
    result: EntryResult, old_runner: SliceRunner, new_runner: SliceRunner, comparison: Comparison
) -> EntryResult:
    """Return what the old side showed, with each step moved to its partner in the edited code."""

    def moved(step: str) -> str | None:
        old_location = old_runner.location_of(step)
        new_location = comparison.edit.new_location(old_location) if old_location else None
        return new_runner.moved(step, new_location) if new_location else None

    proven = list(filter(None, map(moved, result.proven)))
    values = {new_site: value for site, value in result.values.items() if (new_site := moved(site))}
    return result.model_copy(update={"proven": proven, "values": values})


def _evaluation(
    old: Mapping[str, EntryResult | None],
    new: Mapping[str, EntryResult | None],
    new_runner: SliceRunner,
    comparison: Comparison,
) -> Evaluation:
    results = [result for result in new.values() if result]
    reported = comparison.evidence.findings_in("introduced")
    # One process has built all of the old side's entries.
    old_log = next((result.log for result in old.values() if result), None)
    findings = [
        replace(finding, old_log=old_log)
        for finding in findings_of(results, new_runner)
        if comparison.wants(finding.name) and not is_reported(finding, reported)
    ]
    unfinished = _unfinished(old) + _unfinished(new)
    if comparison.only is not None:
        # A search would take the silence of an entry that did not finish for a pass.
        is_in_doubt = not findings and bool(_unfinished(new))
        return Evaluation(findings, problems=[_not_checked(unfinished)] if is_in_doubt else [])
    notes = []
    if lines := {site for result in results for site in result.keras_sites}:
        notes.append(
            f"Your Keras models were built without their data, and {counted(len(lines), 'line')} of them "
            "worked. That compares none of their results."
        )
    if unfinished:
        notes.append(_not_checked(unfinished))
    return Evaluation(findings, notes=notes)


def _unfinished(results: Mapping[str, EntryResult | None]) -> list[str]:
    return [key for key, result in results.items() if result is None or result.ran_out_of_time]


def _not_checked(keys: Sequence[str]) -> str:
    unfinished = list(dict.fromkeys(keys))
    names = ", ".join(unfinished[:SHOWN_ENTRIES])
    if len(unfinished) > SHOWN_ENTRIES:
        names += f" and {counted(len(unfinished) - SHOWN_ENTRIES, 'other')}"
    return f"Not checked, as building their Keras models did not finish: {names}"
