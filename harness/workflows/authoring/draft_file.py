"""Keeps a draft in its case's file, and tries it in a new environment of its pins."""

import io
import tempfile
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from harness.core.activity import Activity
from harness.core.case_indexes import CaseIndexes
from harness.core.model import Case, Cell
from harness.formats.results import CellResult
from harness.project.case import parse_case, read_case
from harness.project.loading import Project
from harness.reporters.logs import log_end
from harness.resolve.resolver import Resolver
from harness.system.files import write_atomically
from harness.system.output import printed_lines
from harness.workflows.authoring.adopting import Draft
from harness.workflows.authoring.case_text import case_text
from harness.workflows.authoring.environments import origins_in_the_repository
from harness.workflows.authoring.origins import Origins
from harness.workflows.authoring.pinning import CasePins, drifting_from, pins_for
from harness.workflows.authoring.same_failure import differing_errors
from harness.workflows.authoring.script_runs import OUTPUT_BYTES
from harness.workflows.single_cells import SingleCellRunner


class DraftFile:
    """The file of a new case. Without `origins`, the repository's dependency file says where packages are."""

    def __init__(self, path: Path, project: Project, resolver: Resolver, origins: Origins | None) -> None:
        self.path = path
        self._project = project
        self._resolver = resolver
        self._origins = origins
        # The indexes of the last text, with the credentials that the header leaves out.
        self.indexes: CaseIndexes | None = None

    def pins(self, draft: Draft) -> CasePins:
        releases = draft.active.releases_for(draft.roots)
        origins = self._origins or origins_in_the_repository(
            releases, self._project.facts, self._project.here
        )
        indexes = origins.for_case(releases, self.path.parent) if origins else None
        return pins_for(draft.roots, draft.active, self._resolver, indexes)

    def drifting_packages(self, draft: Draft) -> set[str]:
        """Return the dependencies that the draft's pins would give another version than the script had."""
        return drifting_from(self.pins(draft), draft.active, self._resolver)

    def text_for(self, draft: Draft) -> str:
        """Return the text for the file, and remember the indexes that go with it."""
        pins = self.pins(draft)
        self.indexes = pins.indexes
        return case_text(draft, pins)

    def save(self, draft: Draft) -> None:
        write_atomically(self.path, self.text_for(draft))

    def read(self) -> Case:
        """Return the case that was written, with the credentials that its header leaves out."""
        case, _ = read_case(self.path, self._project.facts)
        return replace(case, indexes=self.indexes)


class DraftRunner:
    """The runner of drafts as cases. `rerun` gives a script's output on the side where it first failed."""

    def __init__(
        self,
        file: DraftFile,
        project: Project,
        resolver: Resolver,
        activity: Activity,
        rerun: Callable[[str], list[str]],
    ) -> None:
        self._file = file
        self._project = project
        self._resolver = resolver
        self._activity = activity
        self._rerun = rerun
        self._results_by_text: dict[str, CellResult] = {}
        self._second_outputs: dict[str, list[str]] = {}

    def result(self, draft: Draft) -> CellResult:
        """Run the draft's case in a new environment of its pins, unless that has been done."""
        pins = self._file.pins(draft)
        text = case_text(draft, pins)
        if text not in self._results_by_text:
            case = parse_case(text, self._file.path, self._project.facts)
            result, log = self._run(replace(case, name=self._file.path.stem, indexes=pins.indexes))
            self._results_by_text[text] = self._broken_if_errors_differ(result, log, draft)
        return self._results_by_text[text]

    def _run(self, case: Case) -> tuple[CellResult, str]:
        """Run the case's bug on its own stack, and return the result with the end of its log."""
        cell = Cell(case, case.variants[0], case.reported, self._project.runner(None))
        with tempfile.TemporaryDirectory(prefix="repro-") as logs:
            runner = SingleCellRunner(self._project, self._resolver, "local", self._activity, Path(logs))
            result = runner.run_cell(cell)
            return result, log_end(Path(logs), result, OUTPUT_BYTES)

    def _broken_if_errors_differ(self, result: CellResult, log: str, draft: Draft) -> CellResult:
        """Return the result as broken if its errors are not the script's, though the signature may match."""
        if result.outcome not in ("reproduced", "broken"):
            return result
        lines = list(printed_lines(io.BytesIO(log.encode()), draft.body.encode()))
        differences = differing_errors(draft.lines, lines, lambda: self._second_output(draft.body))
        if not differences:
            return result
        reason = "it fails with other errors than your script"
        if result.outcome == "broken":
            reason = result.reason
        return result.model_copy(update={"outcome": "broken", "reason": "; ".join([reason, *differences])})

    def _second_output(self, body: str) -> list[str]:
        if body not in self._second_outputs:
            self._second_outputs[body] = self._rerun(body)
        return self._second_outputs[body]
