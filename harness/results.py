"""The stored format: results.json."""

import datetime
import uuid
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

from pydantic import BaseModel

from harness.gpus import Gpu
from harness.model import BUG, REPORTED, Cell, CellKey
from harness.storage import digest
from harness.stored import StoredFile, read_stored
from harness.verdict import Expected, Finding, Outcome, Status, status_of

FILE_NAME = "results.json"
NOT_RUN = "not run"


class CellResult(BaseModel, frozen=True, defer_build=True):
    """`inputs` digests all that the outcome depends on. `log` is relative to the file."""

    case: str
    variant: str
    stack: str
    runner: str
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
    simulated: bool = False
    repeats: int = 0
    inputs: str | None = None

    @property
    def key(self) -> CellKey:
        return (self.case, self.variant, self.stack, self.runner)

    @property
    def bug_key(self) -> CellKey:
        return (self.case, BUG, self.stack, self.runner)

    @property
    def finished(self) -> bool:
        return (self.outcome, self.reason) != ("error", NOT_RUN)

    @property
    def ran(self) -> bool:
        return self.outcome not in ("error", "skipped")


class CaseSummary(BaseModel, frozen=True, defer_build=True):
    title: str
    source: str | None = None
    simulated: str | None = None
    workarounds: dict[str, str] = {}


class Results(StoredFile):
    run_id: str = ""
    plan_digest: str = ""
    started: str = ""
    cases: dict[str, CaseSummary] = {}
    cells: list[CellResult]


def read_results(path: Path) -> Results:
    return read_stored(path, Results, "Run again without --reuse and --failed.")


def unstarted(cells: Sequence[Cell], backend: str) -> Results:
    cases = {cell.case.name: cell.case for cell in cells}
    return Results(
        format=1,
        run_id=uuid.uuid4().hex,
        plan_digest=digest([cell.key for cell in cells], [case.script.decode() for case in cases.values()]),
        started=datetime.datetime.now(datetime.UTC).isoformat(timespec="seconds"),
        cases={
            name: CaseSummary(
                title=case.title,
                source=case.source,
                simulated=case.simulated,
                workarounds={variant.name: variant.summary for variant in case.variants[1:]},
            )
            for name, case in cases.items()
        },
        cells=[result_of(cell, backend, Finding("error", NOT_RUN)) for cell in cells],
    )


def result_of(cell: Cell, backend: str, finding: Finding, expected: Expected | None = None) -> CellResult:
    """Without an environment, the expectation is known only where it does not depend on one."""
    if expected is None and (cell.is_workaround or cell.stack.name == REPORTED):
        expected = "clean" if cell.is_workaround else "reproduced"
    return CellResult(
        case=cell.case.name,
        variant=cell.variant.name,
        stack=cell.stack.name,
        runner=cell.runner.name,
        backend=backend,
        outcome=finding.outcome,
        expected=expected,
        status=status_of(finding.outcome, expected),
        reason=finding.reason,
        group=cell.stack.group,
        simulated=cell.case.simulated is not None,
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


def by_key(results: Iterable[CellResult]) -> dict[CellKey, CellResult]:
    return {result.key: result for result in results}
