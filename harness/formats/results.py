"""The stored format: results.json."""

import uuid
from collections.abc import Iterable, Mapping, Sequence
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Annotated, Any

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

RESULTS_NAME, LOGS = "results.json", "logs"
NOT_RUN = "not run"
MAX_SHARDS = 10_000

# These end up in paths and command lines, whoever wrote the file.
Name = Annotated[str, StringConstraints(pattern=r"^[A-Za-z0-9_][A-Za-z0-9_.+-]*$")]
ShardNumber = Annotated[int, Field(ge=1, le=MAX_SHARDS)]


class CellName(BaseModel, frozen=True, defer_build=True):
    case: Name
    variant: Name
    stack: Name
    runner: Name

    @property
    def key(self) -> CellKey:
        return (self.case, self.variant, self.stack, self.runner)

    @property
    def bug_key(self) -> CellKey:
        return (self.case, BUG, self.stack, self.runner)


class LastVerdict(BaseModel, frozen=True, defer_build=True):
    """What a cell said in the last run that gave it a verdict."""

    started: str
    outcome: Outcome
    python: str | None
    packages: dict[str, str]
    script: str | None


class Move(BaseModel, frozen=True, defer_build=True):
    """A package or `python`. None where it is absent."""

    name: str
    before: str | None
    after: str | None


class CellResult(CellName, frozen=True):
    """`inputs` digests all that the outcome depends on. `log` is relative to the file."""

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
        return (self.outcome, self.reason) != ("error", NOT_RUN)

    @property
    def ran(self) -> bool:
        return self.outcome not in ("error", "skipped")


class CaseSummary(BaseModel, frozen=True, defer_build=True):
    """`packages` are those that the header names. `script` is a digest."""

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
    """`pins` moved since `last_verdict`, the time of the cell's last one. None where a side had no pins."""

    before: CellState | None
    after: CellState | None
    pins: list[Move] | None = None
    script_changed: bool = False
    last_verdict: str | None = None
    last_outcome: Outcome | None = None

    @property
    def is_searchable(self) -> bool:
        """Whether `repro bisect` could find the change among its pins."""
        outcomes = {self.last_outcome, self.after.outcome if self.after else None}
        return (
            len(outcomes & {"clean", "reproduced", "broken"}) == 2
            and bool(self.pins)
            and not self.script_changed
        )


class Night(BaseModel, frozen=True, defer_build=True):
    run_id: str
    started: str


class Results(StoredFile):
    """`problems` rule out exit 0 whatever the cells say. The last of `nights` is the baseline."""

    run_id: str = ""
    plan_digest: str = ""
    started: str = ""
    planned: bool = False
    shard: tuple[ShardNumber, ShardNumber] | None = None
    selection: Selection | None = None
    problems: list[str] = []
    nights: list[Night] = []
    changes: list[CellChange] = []
    cases: dict[str, CaseSummary] = {}
    cells: list[CellResult]

    @property
    def exit_code(self) -> ExitCode:
        statuses = [cell.status for cell in self.judged.cells]
        # A shard may have nothing but early warnings. `repro report` judges the whole.
        return exit_code([*statuses, "pass"] if self.shard and self.early.cells else statuses, self.problems)

    @property
    def early(self) -> "Results":
        """The early warnings, which decide nothing, unless nothing else was asked for."""
        return self._with_cells(self._apart())

    @property
    def judged(self) -> "Results":
        """All but the early warnings."""
        apart = self._apart()
        return (
            self._with_cells(({one.key for one in self.cells} | {one.key for one in self.changes}) - apart)
            if apart
            else self
        )

    def _apart(self) -> set[CellKey]:
        is_part = self.shard or any(cell.status != "skip" and not cell.early_warning for cell in self.cells)
        return {cell.key for cell in self.cells if cell.early_warning and is_part}

    def _with_cells(self, keys: set[CellKey]) -> "Results":
        cells, changes = (
            [one for one in self.cells if one.key in keys],
            [one for one in self.changes if one.key in keys],
        )
        return self.model_copy(update={"cells": cells, "changes": changes})


def read_results(path: Path, remedy: str = "Run again without --reuse and --failed.") -> Results:
    return read_stored(path, Results, remedy)


def names_of(key: CellKey) -> dict[str, Any]:
    return dict(zip(CellName.model_fields, key, strict=True))


def log_name(key: CellKey) -> str:
    case, variant, stack, runner = key
    return f"{LOGS}/{case}/{stack}/{variant}@{runner}.log"


def log_path(folder: Path, cell: CellResult) -> Path | None:
    """Only a file within the folder: results from elsewhere may name any path, or hold a link."""
    try:
        path = (folder / (cell.log or "")).resolve()
        return path if path.is_relative_to(folder.resolve()) and path.is_file() else None
    except (OSError, ValueError, RuntimeError):
        return None


def summaries(cells: Iterable[Cell]) -> dict[str, CaseSummary]:
    cases = {cell.case.name: cell.case for cell in cells}
    return {name: _summary(case) for name, case in cases.items()}


def selection_digest(cells: Sequence[Cell]) -> str:
    scripts = {cell.case.name: cell.case.script for cell in cells}
    return digest([cell.key for cell in cells], [script.decode() for script in scripts.values()])


def unstarted(cells: Sequence[Cell], backend: str) -> Results:
    return Results(
        format=1,
        run_id=uuid.uuid4().hex,
        plan_digest=selection_digest(cells),
        started=now(),
        cases=summaries(cells),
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


def result_of(cell: Cell, backend: str, judgement: Judgement, expected: Expected | None = None) -> CellResult:
    """Without an environment, the expectation is known only where it does not depend on one."""
    if expected is None and (cell.is_workaround or cell.stack.name == REPORTED):
        expected = "clean" if cell.is_workaround else "reproduced"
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


def beside_its_bug(result: CellResult, others: Mapping[CellKey, CellResult]) -> CellResult:
    """A clean workaround passes only where its bug did reproduce."""
    if result.variant == BUG or result.outcome != "clean":
        return result
    bug = others[result.bug_key]
    if bug.outcome == "reproduced":
        return result.model_copy(update={"status": "pass", "reason": "exited 0 where the bug reproduced"})
    reason = (
        f"exited 0, which proves nothing: beside it the bug was {bug.outcome if bug.finished else NOT_RUN}"
    )
    return result.model_copy(update={"status": "error", "reason": reason})


def idle_requests(selection: Selection, results: Iterable[CellResult]) -> list[str]:
    """The stacks and runners that were asked for by name in vain."""
    cells = list(results)
    others_ran = any(cell.ran and not cell.early_warning for cell in cells)
    ran = [
        cell for cell in cells if cell.ran or (others_ran and cell.early_warning and cell.status == "error")
    ]
    stacks = [name for name in selection.stacks if not any(names_stack(name, c.stack, c.group) for c in ran)]
    runners = [name for name in selection.runners if not any(fnmatchcase(c.runner, name) for c in ran)]
    options = [*(f"--stack {name}" for name in stacks), *(f"--runner {name}" for name in runners)]
    return [f"Nothing ran for {option}." for option in options]


def by_key(results: Iterable[CellResult]) -> dict[CellKey, CellResult]:
    return {result.key: result for result in results}


def moves(before: Mapping[str, str], after: Mapping[str, str], first: Sequence[str] = ()) -> list[Move]:
    """Those named in `first` lead, and then what moved comes before what came or went."""
    moved = [name for name in {*before, *after} if before.get(name) != after.get(name)]
    moved.sort(key=lambda name: (name not in first, name not in before or name not in after, name))
    return [Move(name=name, before=before.get(name), after=after.get(name)) for name in moved]
