"""`repro new --from`: a script becomes a case, on request as small as it can be and with its culprit."""

import tempfile
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from dataclasses import dataclass, replace
from pathlib import Path

from harness.core.case_indexes import CaseIndexes
from harness.core.errors import UsageError, shown
from harness.core.evidence import Ending
from harness.core.model import BUG, Python
from harness.core.text import counted
from harness.formats.bisect import BisectReport
from harness.formats.results import CellResult
from harness.project.loading import MATRIX, Project
from harness.reporters.progress import Progress
from harness.resolve.resolution import Resolution
from harness.resolve.resolver import Resolver
from harness.system.files import write_atomically
from harness.workflows.authoring import silent_values
from harness.workflows.authoring.adopting import Adopter, Draft
from harness.workflows.authoring.assertions import MESSAGE
from harness.workflows.authoring.case_text import body_of, with_another_body
from harness.workflows.authoring.draft_file import DraftFile, DraftRunner
from harness.workflows.authoring.environments import InstalledSide, earlier_sides, failing_side, good_side
from harness.workflows.authoring.fewest_pins import with_fewest_pins
from harness.workflows.authoring.origins import Origins, notes_on
from harness.workflows.authoring.reducing import (
    ReductionSides,
    check_syntax,
    check_works_on_good,
    smaller_failures,
)
from harness.workflows.authoring.scaffold import BARE_MATRIX, create_file
from harness.workflows.bisect.conclusion import affected_line
from harness.workflows.bisect.naming import NamedSubject
from harness.workflows.bisect.workflow import SearchEnds, run_search
from harness.workflows.budget import BudgetSpent, time_limit
from harness.workflows.gate.settings import settings_of


@dataclass(frozen=True)
class NewCaseOptions:
    """The options of `repro new --from`, each under its own name. `budget` is in minutes."""

    script: Path
    signature: str | None
    timeout: float
    reduce: bool = False
    good: str | None = None
    bad: str | None = None
    python: Python | None = None
    budget: float | None = None


def already_exists_error(path: Path) -> UsageError:
    """Return the error for a case whose file exists."""
    return UsageError("exists already. Choose another name.", path)


def write_case(project: Project, path: Path, text: str) -> list[Path]:
    """Write a new case, and a matrix.yaml if the folder has no project yet. Return the new files."""
    written = []
    matrix = project.root / MATRIX
    if project.borrowed and create_file(matrix, BARE_MATRIX):
        written.append(matrix)
    if not create_file(path, text):
        raise already_exists_error(path)
    return [*written, path]


class Author:
    """The steps from a script to its case. From the first run on, `path` has a case, so a stop loses nothing.

    `say` prints a line for the user. `environments` keeps the sides' environments ready until it is closed.
    """

    def __init__(
        self,
        options: NewCaseOptions,
        path: Path,
        project: Project,
        progress: Progress,
        say: Callable[[str], None],
        environments: ExitStack,
    ) -> None:
        self._options = options
        self._path = path
        self._project = project
        self._progress = progress
        self._say = say
        self._environments = environments
        self._resolver = Resolver(project, progress)
        self._body = body_of(options.script)
        if options.reduce:
            check_syntax(options.script, self._body)

        failing = failing_side(options.bad, project, progress, environments)
        self._adopter = Adopter(
            path.stem, options.script, failing, options.timeout, project.facts, project.here, progress
        )
        self._sides = ReductionSides(
            path.stem, options.timeout, project.facts, failing.environment, good=None
        )
        self._good_resolution: Resolution | None = None
        if options.good:
            self._use_as_good(
                good_side(options.good, options.python, failing, project, progress, environments)
            )

        # The active environment does not say where its packages came from, so a file has to.
        origins = None
        if resolution := failing.resolution or self._good_resolution:
            origins = Origins.of(resolution)
            origins.check_can_be_written()
        self._file = DraftFile(path, project, self._resolver, origins)
        self._runner = DraftRunner(self._file, project, self._resolver, progress, self._output_on_bad)

    def write_draft(self) -> Draft:
        """Write the case, reduce it if that was asked for, and return its draft."""
        good_ending = None
        if self._sides.good:
            good_ending = check_works_on_good(self._options.script, self._body, self._sides)
            bad_run = self._sides.run_on_bad(self._body)
            if bad_run.succeeded:
                return self._draft_a_changed_value(good_ending, bad_run.ending)

        draft = self._adopter.adopt(self._body, self._options.signature)
        self._write_first(draft)
        if not self._options.reduce:
            return draft
        draft, _ = self.settle_pins(draft)
        if not good_ending:
            # Without a good side, a script may shrink to one that never worked.
            good_ending = self._look_for_a_good_side()
        sides = self._sides.with_timeout_after(draft.ending, good_ending or draft.ending)
        return self._shrink(draft, smaller_failures(draft, sides))

    def settle_pins(self, draft: Draft) -> tuple[Draft, CellResult]:
        """Save the draft with the fewest pins on which it reproduces, and return it with its result there."""
        draft = with_fewest_pins(
            draft, self._runner.result, self._file.drifting_packages, self._adopter.packages_loaded
        )
        self._file.save(draft)
        return draft, self._runner.result(draft)

    def find_culprit(self, draft: Draft) -> BisectReport | None:
        """Search for the release to blame, and put it into the header. Return None without a good side."""
        good = self._good_resolution
        if not good:
            return None
        case = self._file.read()
        if good.request.indexes:
            # Between two ends, the indexes of either count only if both have some.
            indexes = case.indexes or CaseIndexes(self._path.parent)
            case = replace(case, indexes=indexes)
            good = Origins.of(good).with_sources_for(good, indexes)
        named = NamedSubject(
            case=case.name,
            test=None,
            module=None,
            variant=BUG,
            signature=None,
            broken=False,
            pytest_arguments=(),
        )
        project = replace(self._project, cases=(case,))
        with tempfile.TemporaryDirectory(prefix="repro-") as logs:
            report = run_search(
                named,
                SearchEnds(good=good),
                settings_of({}, project.here),
                project,
                Path(logs),
                self._progress,
                self._progress.tell,
            )
        if affected := affected_line(report):
            self._file.save(replace(draft, affected=affected))
        return report

    def _draft_a_changed_value(self, good_ending: Ending, bad_ending: Ending) -> Draft:
        """Write and reduce the case of a script that ends well on both sides, but with another value."""
        change = silent_values.first_changed_value(self._options.script, self._body, self._sides)
        draft = self._adopter.adopt(change.with_assertion(), MESSAGE)
        draft = replace(draft, title=silent_values.TITLE)
        self._write_first(draft)
        draft, _ = self.settle_pins(draft)
        sides = self._sides.with_timeout_after(good_ending, bad_ending)
        return self._shrink(draft, silent_values.smaller_assertions(change, sides))

    def _look_for_a_good_side(self) -> Ending | None:
        """Make the latest earlier install that works the good side, and return how the script ended there."""
        for side in earlier_sides(self._file.read(), self._project, self._resolver, self._progress):
            run = replace(self._sides, good=side.environment).run_on_good(self._body)
            outcome = "works" if run.succeeded else "fails"
            day = (side.resolution.request.as_of or "")[:10]
            self._progress.tell(f"{outcome} as of {day}: {side.resolution}")
            if run.succeeded:
                self._environments.enter_context(side.environment.ready())
                self._use_as_good(side)
                return run.ending
        return None

    def _use_as_good(self, side: InstalledSide) -> None:
        self._good_resolution = side.resolution
        self._sides = replace(self._sides, good=side.environment)

    def _shrink(self, draft: Draft, smaller_scripts: Iterator[str]) -> Draft:
        """Save each smaller script until the budget is spent, and return the draft of the last."""
        best = draft.body
        case = self._path.read_text(encoding="utf-8")
        self._progress.tell(f"reducing {_length(best)}")
        try:
            with time_limit(self._options.budget), self._progress.doing("running", "smaller scripts"):
                for script in smaller_scripts:
                    write_atomically(self._path, with_another_body(case, script))
                    if _length(script) != _length(best):
                        self._progress.tell(f"down to {_length(script)}")
                    best = script
        except BudgetSpent:
            self._progress.tell(f"The budget is spent, at {_length(best)}. --budget gives it more minutes.")
        except KeyboardInterrupt:
            self._progress.tell(f"{shown(self._path)} has the smallest script so far, of {_length(best)}.")
            raise
        if best == draft.body:
            return draft
        # It may import less now. The signature stays, since every step was held to it.
        smallest = replace(self._adopter.adopt(best, draft.pattern), title=draft.title, needed=draft.needed)
        self._file.save(smallest)
        return smallest

    def _write_first(self, draft: Draft) -> None:
        """Create the case's file, and tell the user what it will need on another machine."""
        for path in write_case(self._project, self._path, self._file.text_for(draft)):
            self._say(f"wrote {shown(path)}")
        if self._file.indexes:
            for note in notes_on(self._file.indexes):
                self._say(note)

    def _output_on_bad(self, body: str) -> list[str]:
        return self._sides.run_on_bad(body).lines()


def _length(script: str) -> str:
    """Return the script's length in words, such as "3 lines". Blank lines do not count."""
    return counted(len([line for line in script.splitlines() if line.strip()]), "line")
