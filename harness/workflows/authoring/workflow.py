"""`repro new --from`: a script becomes a case, on request as small as it can be and with its culprit."""

import io
import tempfile
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from dataclasses import dataclass, replace
from pathlib import Path

from harness.core.case_indexes import CaseIndexes
from harness.core.errors import UsageError, shown
from harness.core.evidence import Ending
from harness.core.model import BUG, Case, Cell, Python
from harness.core.text import counted
from harness.formats.bisect import BisectReport
from harness.formats.results import CellResult
from harness.project.case import parse_case, read_case
from harness.project.loading import MATRIX, Project
from harness.reporters.logs import log_end
from harness.reporters.progress import Progress
from harness.resolve.resolution import Resolution
from harness.resolve.resolver import Resolver
from harness.system.files import write_atomically
from harness.system.output import printed_lines
from harness.workflows.authoring import silent_values
from harness.workflows.authoring.adopting import (
    OUTPUT_BYTES,
    Adopted,
    adopt,
    body_of,
    case_text,
    packages_loaded,
    under_header_of,
)
from harness.workflows.authoring.environments import (
    earlier_sides,
    failing_side,
    good_side,
    origins_in_the_repository,
)
from harness.workflows.authoring.fewest_pins import with_fewest_pins
from harness.workflows.authoring.origins import Origins, notes_on
from harness.workflows.authoring.pinning import Pinned, drifting_from, pins_for
from harness.workflows.authoring.reducing import (
    ReductionSides,
    SilentDifference,
    check_syntax,
    ended_well,
    smaller_failures,
    works_on_good,
)
from harness.workflows.authoring.same_failure import differences
from harness.workflows.authoring.scaffold import BARE_MATRIX, create
from harness.workflows.bisect.conclusion import affected_line
from harness.workflows.bisect.starting import Named
from harness.workflows.bisect.workflow import Ends, search
from harness.workflows.budget import BudgetSpent, within
from harness.workflows.gate.settings import settings_of
from harness.workflows.one_by_one import OneByOne


@dataclass(frozen=True)
class NewCaseOptions:
    """Each is the option of the same name. `budget` is in minutes."""

    script: Path
    signature: str | None
    timeout: float
    reduce: bool = False
    good: str | None = None
    bad: str | None = None
    python: Python | None = None
    budget: float | None = None


def already_there(path: Path) -> UsageError:
    return UsageError("exists already. Choose another name.", path)


def write_case(project: Project, path: Path, text: str) -> list[Path]:
    """The files that it wrote."""
    matrix = project.root / MATRIX
    started = project.borrowed and create(matrix, BARE_MATRIX)
    if not create(path, text):
        raise already_there(path)
    return [matrix, path] if started else [path]


class Author:
    """From the first run on, `path` holds a case, so that nothing is lost when it is stopped."""

    def __init__(
        self,
        asked: NewCaseOptions,
        path: Path,
        project: Project,
        progress: Progress,
        say: Callable[[str], None],
        held: ExitStack,
    ) -> None:
        """`held` keeps the sides' environments."""
        self._asked, self._path, self._project, self._progress = asked, path, project, progress
        self._say, self._resolver, self._body = say, Resolver(project, progress), body_of(asked.script)
        if asked.reduce:
            check_syntax(asked.script, self._body)
        self._held = held
        self._failing = failing_side(asked.bad, project, progress, held)
        self._good: Resolution | None
        self._good, good = (
            good_side(asked.good, asked.python, self._failing, project, progress, held)
            if asked.good
            else (None, None)
        )
        self._sides = ReductionSides(path.stem, asked.timeout, project.facts, self._failing.environment, good)
        # The active environment does not say where its packages came from, so a file has to.
        described = self._failing.resolution or self._good
        self._origins = Origins.of(described) if described else None
        if self._origins:
            self._origins.check_can_be_written()
        self._indexes: CaseIndexes | None = None
        self._results: dict[str, CellResult] = {}
        self._second_outputs: dict[str, list[str]] = {}

    def drafted(self) -> Adopted:
        script, body, sides = self._asked.script, self._body, self._sides
        on_good = works_on_good(script, body, sides) if sides.good else None
        if on_good and ended_well(on_bad := sides.on_bad(body)[0]):
            silent = SilentDifference.of(script, body, sides)
            draft = self._adopted(silent.asserting(silent.marked), silent_values.MESSAGE)
            draft, _ = self.on_its_pins(self._written(replace(draft, title=silent_values.TITLE)))
            return self._shrunk(draft, silent.smaller(sides.after(on_good, on_bad)))
        draft = self._written(self._adopted(body, self._asked.signature))
        if not self._asked.reduce:
            return draft
        draft, _ = self.on_its_pins(draft)
        if not on_good:
            # Without a good side, a script may shrink to one that never worked.
            on_good = self._look_for_a_good_side()
        return self._shrunk(
            draft, smaller_failures(draft, self._sides.after(draft.ending, on_good or draft.ending))
        )

    def on_its_pins(self, draft: Adopted) -> tuple[Adopted, CellResult]:
        """Save the draft with the fewest pins on which it reproduces, and return how it fares on them."""
        draft = with_fewest_pins(draft, self._result, self._drifting, self._loaded)
        return self._saved(draft), self._result(draft)

    def blamed(self, draft: Adopted) -> BisectReport | None:
        """Puts what it finds into the case's header. None without a good side."""
        if not self._good:
            return None
        case = self._case()
        good = self._good
        if good.request.indexes:
            # Between two ends, the indexes of either count only if both have some.
            indexes = case.indexes or CaseIndexes(self._path.parent)
            case = replace(case, indexes=indexes)
            good = Origins.of(good).beside(good, indexes)
        named = Named(case.name, None, None, BUG, None, False, ())
        project = replace(self._project, cases=(case,))
        with tempfile.TemporaryDirectory(prefix="repro-") as logs:
            found = search(
                named,
                Ends(good=good),
                settings_of({}),
                project,
                Path(logs),
                self._progress,
                self._progress.tell,
            )
        if affected := affected_line(found):
            self._saved(replace(draft, affected=affected))
        return found

    def _look_for_a_good_side(self) -> Ending | None:
        for resolution, environment in earlier_sides(
            self._case(), self._project, self._resolver, self._progress
        ):
            sides = replace(self._sides, good=environment)
            works = ended_well(ending := sides.on_good(self._body)[0])
            self._progress.tell(
                f"{'works' if works else 'fails'} as of {(resolution.request.as_of or '')[:10]}: {resolution}"
            )
            if works:
                self._held.enter_context(environment.ready())
                self._good, self._sides = resolution, sides
                return ending
        return None

    def _shrunk(self, draft: Adopted, smaller: Iterator[str]) -> Adopted:
        best, text = draft.body, self._path.read_text(encoding="utf-8")
        self._progress.tell(f"reducing {_lines(best)}")
        try:
            with within(self._asked.budget), self._progress.doing("running", "smaller scripts"):
                for script in smaller:
                    write_atomically(self._path, under_header_of(text, script))
                    if _lines(script) != _lines(best):
                        self._progress.tell(f"down to {_lines(script)}")
                    best = script
        except BudgetSpent:
            self._progress.tell(f"The budget is spent, at {_lines(best)}. --budget gives it more minutes.")
        except KeyboardInterrupt:
            self._progress.tell(f"{shown(self._path)} has the smallest script so far, of {_lines(best)}.")
            raise
        if best == draft.body:
            return draft
        # It may import less now. The signature stays, since every step was held to it.
        return self._saved(
            replace(self._adopted(best, draft.pattern), title=draft.title, needed=draft.needed)
        )

    def _adopted(self, body: str, signature: str | None) -> Adopted:
        asked = self._asked
        return adopt(
            self._path.stem,
            asked.script,
            self._failing,
            body,
            signature,
            asked.timeout,
            self._resolver,
            self._progress,
        )

    def _written(self, draft: Adopted) -> Adopted:
        for path in write_case(self._project, self._path, self._text(draft)):
            self._say(f"wrote {shown(path)}")
        for note in notes_on(self._indexes) if self._indexes else ():
            self._say(note)
        return draft

    def _saved(self, draft: Adopted) -> Adopted:
        write_atomically(self._path, self._text(draft))
        return draft

    def _text(self, draft: Adopted) -> str:
        """Return the text for the case's file, and note the indexes that go with it."""
        pinned = self._pinned(draft)
        self._indexes = pinned.indexes
        return case_text(draft, pinned)

    def _pinned(self, draft: Adopted) -> Pinned:
        releases = draft.active.releases_for(draft.roots)
        origins = self._origins or origins_in_the_repository(releases, self._project.facts)
        indexes = origins.for_case(releases, self._path.parent) if origins else None
        return pins_for(draft.roots, draft.active, self._resolver, indexes)

    def _drifting(self, draft: Adopted) -> set[str]:
        return drifting_from(self._pinned(draft), draft.active, self._resolver)

    def _loaded(self, draft: Adopted) -> list[str]:
        return packages_loaded(self._path.stem, draft, self._failing, self._progress)

    def _case(self) -> Case:
        """Return the case that was written, with the credentials that its header leaves out."""
        case, _ = read_case(self._path, self._project.facts)
        return replace(case, indexes=self._indexes)

    def _result(self, draft: Adopted) -> CellResult:
        """Run the draft's case in a new environment of its pins, unless that has been done."""
        pinned = self._pinned(draft)
        text = case_text(draft, pinned)
        if text not in self._results:
            case = parse_case(text, self._path, self._project.facts)
            case = replace(case, name=self._path.stem, indexes=pinned.indexes)
            cell = Cell(case, case.variants[0], case.reported, self._project.runner(None))
            with tempfile.TemporaryDirectory(prefix="repro-") as logs:
                runner = OneByOne(self._project, self._resolver, "local", self._progress, Path(logs))
                result = runner.result(cell)
                log = log_end(Path(logs), result, OUTPUT_BYTES)
            self._results[text] = self._held_to_its_errors(result, log, draft)
        return self._results[text]

    def _held_to_its_errors(self, result: CellResult, log: str, draft: Adopted) -> CellResult:
        """Return the result as broken if its errors are not the script's, though the signature may match."""
        if result.outcome not in ("reproduced", "broken"):
            return result
        lines = list(printed_lines(io.BytesIO(log.encode()), draft.body.encode()))
        differing = differences(draft.lines, lines, lambda: self._second_output(draft.body))
        if not differing:
            return result
        how = result.reason if result.outcome == "broken" else "it fails with other errors than your script"
        return result.model_copy(update={"outcome": "broken", "reason": "; ".join([how, *differing])})

    def _second_output(self, body: str) -> list[str]:
        """Return what the script prints when it runs once more where it first failed."""
        if body not in self._second_outputs:
            _, output = self._sides.on_bad(body)
            self._second_outputs[body] = list(printed_lines(io.BytesIO(output), body.encode()))
        return self._second_outputs[body]


def _lines(script: str) -> str:
    return counted(len([line for line in script.splitlines() if line.strip()]), "line")
