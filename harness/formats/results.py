"""The stored format: results.json."""

import os
import uuid
from collections.abc import Iterable, Mapping, Sequence
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import BaseModel, Field, StringConstraints

from harness.core.conditions import RUNNER
from harness.core.dates import now
from harness.core.errors import ExitCode
from harness.core.model import BUG, REPORTED, Case, Cell, CellKey
from harness.core.selection import Selection, names_stack
from harness.core.stack_names import stack_versions
from harness.core.text import digest
from harness.core.verdict import Expected, Judgement, Outcome, Status, exit_code, status_of
from harness.formats.stored import StoredFile, read_stored
from harness.system.gpus import Gpu

RESULTS_NAME = "results.json"
LOGS = "logs"
NOT_RUN = "not run"
MAX_SHARDS = 10_000

# These end up in paths and command lines, whoever wrote the file.
Name = Annotated[str, StringConstraints(pattern=r"^[A-Za-z0-9_][A-Za-z0-9_.+-]*$")]
ShardNumber = Annotated[int, Field(ge=1, le=MAX_SHARDS)]


class CellName(BaseModel, frozen=True, defer_build=True):
    """The four names that identify a cell."""

    case: Name
    variant: Name
    stack: Name
    runner: Name

    @property
    def key(self) -> CellKey:
        return (self.case, self.variant, self.stack, self.runner)

    @property
    def bug_key(self) -> CellKey:
        """The key of the cell that runs the same case without a workaround."""
        return (self.case, BUG, self.stack, self.runner)


class LastVerdict(BaseModel, frozen=True, defer_build=True):
    """A cell's result in the last run that gave it a verdict."""

    started: str
    outcome: Outcome
    python: str | None
    packages: dict[str, str]
    script: str | None


class Move(BaseModel, frozen=True, defer_build=True):
    """A change in the version of a package or of `python`. None means that it is absent."""

    name: str
    before: str | None
    after: str | None


class CellResult(CellName, frozen=True):
    """The result of one cell.

    `inputs` digests all that the outcome depends on. `log` is relative to the folder of the results.
    """

    backend: str
    outcome: Outcome
    expected: Expected | None
    status: Status
    reason: str
    python: str | None = None
    packages: dict[str, str] = {}
    gpus: list[Gpu] = []
    seconds: float = 0
    reused: bool = False
    log: str | None = None
    group: str = ""
    # The versions in the stack's name, for people to read.
    stack_versions: tuple[str, ...] = ()
    simulated: bool = False
    early_warning: bool = False
    repeats: int = 0
    inputs: str | None = None
    matched: list[str] = []
    # What gave the verdict. It is None if the script did not run, and in files from before there were forks.
    interpreter: Literal["new", "forked"] | None = None
    # The modules that were imported before the fork, in their order.
    loaded_ahead: list[str] = []
    # Why a cell that was to be forked got a new interpreter.
    fell_back: str | None = None
    # The pins of an environment that could not be built.
    resolved: dict[str, str] = {}
    requested: bool = True
    shard: int | None = None
    # A letter of history.py for each of the file's `nights`.
    history: str = ""
    last_verdict: LastVerdict | None = None
    # The pins that moved since the baseline, if the verdict did not.
    moved: list[Move] = []

    @property
    def finished(self) -> bool:
        """Whether the run got to this cell, be it only to skip it or to fail in setting it up."""
        return (self.outcome, self.reason) != ("error", NOT_RUN)

    @property
    def ran(self) -> bool:
        """Whether the script ran and gave a verdict."""
        return self.outcome not in ("error", "skipped")


class CaseSummary(BaseModel, frozen=True, defer_build=True):
    """The facts about a case that reports show.

    `packages` are those that the header names. `script` is a digest.
    """

    title: str
    source: str | None = None
    simulated: str | None = None
    workarounds: dict[str, str] = {}
    packages: list[str] = []
    script: str | None = None


class CellState(BaseModel, frozen=True, defer_build=True):
    outcome: Outcome
    status: Status
    reason: str


class CellChange(CellName, frozen=True):
    """A cell whose outcome or status differs from the baseline's, or that only one run has.

    `last_verdict` is the time of the cell's last verdict, and `pins` are those that moved since then. They
    are None where either run had no pins.
    """

    before: CellState | None
    after: CellState | None
    pins: list[Move] | None = None
    script_changed: bool = False
    last_verdict: str | None = None
    last_outcome: Outcome | None = None

    @property
    def is_searchable(self) -> bool:
        """Whether `repro bisect` could find the change among its pins."""
        if self.after is None or not self.pins or self.script_changed:
            return False
        verdicts = {self.last_outcome, self.after.outcome} & {"clean", "reproduced", "broken"}
        return len(verdicts) == 2


class Night(BaseModel, frozen=True, defer_build=True):
    """An earlier run in the history."""

    run_id: str
    started: str


class Results(StoredFile):
    """The contents of results.json.

    `problems` rule out exit 0 whatever the cells say. The last of `nights` is the baseline.
    `matrix` is the file that --matrix named, from the folder in which that was typed.
    """

    run_id: str = ""
    plan_digest: str = ""
    started: str = ""
    planned: bool = False
    matrix: str | None = None
    shard: tuple[ShardNumber, ShardNumber] | None = None
    selection: Selection | None = None
    problems: list[str] = []
    nights: list[Night] = []
    changes: list[CellChange] = []
    cases: dict[str, CaseSummary] = {}
    cells: list[CellResult]

    @property
    def exit_code(self) -> ExitCode:
        statuses = [cell.status for cell in self.without_early_warnings.cells]
        # A shard may have nothing but early warnings. `repro report` judges the whole.
        if self.shard and self.early_warnings.cells:
            statuses.append("pass")
        return exit_code(statuses, self.problems)

    @property
    def early_warnings(self) -> "Results":
        """The early warnings, which decide nothing, unless nothing else was asked for."""
        return self._with_cells(self._early_warning_keys())

    @property
    def without_early_warnings(self) -> "Results":
        """The results without the early warnings."""
        early_keys = self._early_warning_keys()
        if not early_keys:
            return self
        all_keys = {cell.key for cell in self.cells} | {change.key for change in self.changes}
        return self._with_cells(all_keys - early_keys)

    def _early_warning_keys(self) -> set[CellKey]:
        """Return the cells that decide nothing. In a run of early warnings alone, they all decide."""
        has_other_cells = any(cell.status != "skip" and not cell.early_warning for cell in self.cells)
        if not self.shard and not has_other_cells:
            return set()
        return {cell.key for cell in self.cells if cell.early_warning}

    def _with_cells(self, keys: set[CellKey]) -> "Results":
        cells = [cell for cell in self.cells if cell.key in keys]
        changes = [change for change in self.changes if change.key in keys]
        return self.model_copy(update={"cells": cells, "changes": changes})


def read_results(path: Path, remedy: str = "Run again without --reuse and --failed.") -> Results:
    return read_stored(path, Results, remedy)


def cell_name_fields(key: CellKey) -> dict[str, Any]:
    """Return a key as the keyword arguments of a `CellName`."""
    return dict(zip(CellName.model_fields, key, strict=True))


def log_name(key: CellKey) -> str:
    """Return the path of a cell's log, relative to the folder of the results."""
    case, variant, stack, runner = key
    return f"{LOGS}/{case}/{stack}/{variant}@{runner}.log"


def log_path(folder: Path, cell: CellResult) -> Path | None:
    """Return the cell's log, if that is a file within the folder.

    Results from elsewhere may name any path, or hold a link.
    """
    if cell.log and _is_a_file_without_detours(folder, cell.log):
        return folder / cell.log
    try:
        path = (folder / (cell.log or "")).resolve()
        if path.is_relative_to(folder.resolve()) and path.is_file():
            return path
    except (OSError, ValueError, RuntimeError):
        pass
    return None


def _is_a_file_without_detours(folder: Path, name: str) -> bool:
    """Return whether a name leads to a file by no link and no `..`, which is quicker than resolving it."""
    path = str(folder)
    for part in name.split("/"):
        path = f"{path}/{part}"
        if part in ("", "..") or os.path.islink(path):
            return False
    return os.path.isfile(path)


def case_summaries(cells: Iterable[Cell]) -> dict[str, CaseSummary]:
    """Return a summary of each case that the cells run, by its name."""
    cases = {cell.case.name: cell.case for cell in cells}
    return {name: _summary(case) for name, case in cases.items()}


def selection_digest(cells: Sequence[Cell]) -> str:
    """Digest which cells were selected, and their scripts."""
    scripts = {cell.case.name: cell.case.script for cell in cells}
    return digest([cell.key for cell in cells], [script.decode() for script in scripts.values()])


def unstarted_results(cells: Sequence[Cell], backend: str) -> Results:
    """Return the results of a new run, in which every cell is an error until it has run."""
    return Results(
        format=1,
        run_id=uuid.uuid4().hex,
        plan_digest=selection_digest(cells),
        started=now(),
        cases=case_summaries(cells),
        cells=[result_of(cell, backend, Judgement("error", NOT_RUN)) for cell in cells],
    )


def _summary(case: Case) -> CaseSummary:
    named = [clause.name for condition in (*case.affected, case.applies) for clause in condition]
    named += [need.name for need in case.reported.packages]
    return CaseSummary(
        title=case.title,
        source=case.source,
        simulated=case.simulated,
        workarounds={variant.name: variant.summary for variant in case.variants[1:]},
        packages=[name for name in dict.fromkeys(named) if name != RUNNER],
        script=digest(case.script.decode()),
    )


def expectation_by_name(variant: str, stack: str) -> Expected | None:
    """Return what is expected of a cell, or None if that depends on its environment."""
    if variant != BUG:
        return "clean"
    if stack == REPORTED:
        return "reproduced"
    return None


def result_of(cell: Cell, backend: str, judgement: Judgement, expected: Expected | None = None) -> CellResult:
    """Return a cell's result for a judgement.

    Without an environment, `expected` is None, and is filled in where it does not depend on one.
    """
    if expected is None:
        expected = expectation_by_name(cell.variant.name, cell.stack.name)
    return CellResult(
        case=cell.case.name,
        variant=cell.variant.name,
        stack=cell.stack.name,
        runner=cell.runner.name,
        backend=backend,
        outcome=judgement.outcome,
        expected=expected,
        status=status_of(judgement.outcome, expected),
        reason=judgement.reason,
        group=cell.stack.group,
        stack_versions=stack_versions(cell.stack),
        simulated=cell.case.simulated is not None,
        early_warning=cell.stack.early_warning,
    )


def judge_workaround_beside_bug(result: CellResult, others: Mapping[CellKey, CellResult]) -> CellResult:
    """Return the result with its final status: a clean workaround passes only if its bug reproduced."""
    if result.variant == BUG or result.outcome != "clean":
        return result
    bug = others[result.bug_key]
    if bug.outcome == "reproduced":
        return result.model_copy(update={"status": "pass", "reason": "exited 0 where the bug reproduced"})
    bug_outcome = bug.outcome if bug.finished else NOT_RUN
    reason = f"exited 0, which proves nothing: beside it the bug was {bug_outcome}"
    return result.model_copy(update={"status": "error", "reason": reason})


def idle_request_problems(selection: Selection, results: Iterable[CellResult]) -> list[str]:
    """Return a problem for each stack and runner that was asked for by name, and on which nothing ran."""
    cells = list(results)
    counting = [cell for cell in cells if cell.ran]
    # Beside cells that decide the run, an early warning must not spoil it even by an error.
    if any(not cell.early_warning for cell in counting):
        counting += [cell for cell in cells if cell.early_warning and cell.status == "error"]

    problems = []
    for pattern in selection.stacks:
        if not any(names_stack(pattern, cell.stack, cell.group) for cell in counting):
            problems.append(f"Nothing ran for --stack {pattern}.")
    for pattern in selection.runners:
        if not any(fnmatchcase(cell.runner, pattern) for cell in counting):
            problems.append(f"Nothing ran for --runner {pattern}.")
    return problems


def by_key(results: Iterable[CellResult]) -> dict[CellKey, CellResult]:
    return {result.key: result for result in results}


def moves(before: Mapping[str, str], after: Mapping[str, str], first: Sequence[str] = ()) -> list[Move]:
    """Return the differences between two sets of pins.

    The packages that are named in `first` lead. Then what moved comes before what came or went.
    """
    if before == after:
        return []
    moved = [name for name in {*before, *after} if before.get(name) != after.get(name)]
    moved.sort(key=lambda name: (name not in first, name not in before or name not in after, name))
    return [Move(name=name, before=before.get(name), after=after.get(name)) for name in moved]
