"""The stored format: gate.json."""

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Literal, get_args

from pydantic import BaseModel, Field

from harness.core.errors import ExitCode
from harness.core.text import counted
from harness.formats.results import Move
from harness.formats.stored import StoredFile

GATE_NAME = "gate.json"

Verdict = Literal["allowed", "blocked", "inconclusive"]
# The lists of gate.json. `unchanged` passes on the new side, as it did on the old or where it is new.
Category = Literal[
    "introduced",
    "unrelated",
    "fixed",
    "remaining",
    "unknown",
    "no_longer_tested",
    "unchanged",
    "skipped",
    "deprecated",
    "changed",
]

EXIT_CODES = {"allowed": ExitCode.OK, "blocked": ExitCode.FAILED, "inconclusive": ExitCode.INCONCLUSIVE}
PINS_NAMES = {"from": "old-pins.txt", "to": "new-pins.txt"}
PATCH_NAME, CONSTRAINTS_NAME, COPIES = "upgrade.patch", "tested-constraints.txt", "upgraded"
# The cells of the last gate, for --reuse. Their statuses are by `affected`, which the gate ignores.
CELLS_NAME = "gate-cells.json"
# The folder with copies of what the new side wrote, and the file that marks it as the gate's.
WRITTEN_FOLDER, WRITTEN_MARKER = "written", ".gitignore"
# The first line of every other file.
MARK = "# Written by `repro gate`."
# The name of pytest's run as a whole.
WHOLE = "pytest"
UNRUN = "unrun"
# What --accept takes to go on, though no call into the changed packages ran.
UNRUN_CALLS = "unrun-calls"
# The kind of the finding for a setting of the team's installer that is not applied.
SETTING = "setting"
WITHOUT_PYTHON = "exited 0 without starting the side's Python"
# The kinds of findings for which nothing of the team's is run.
ONLY_READ = ("case", "file", "import", "api", "call", SETTING)


class Workaround(BaseModel, frozen=True, defer_build=True):
    """`moves` are what it changed in the new side's pins."""

    name: str
    summary: str
    proved: bool
    reason: str
    moves: list[Move] = []
    env: dict[str, str] = {}


class Finding(BaseModel, frozen=True, defer_build=True):
    """`kind` is its probe's. `accepted` is why it does not count. `used_at` is the code that can meet it.

    One that is only `possible` has there what the team should check. `detail` is a test's own report.
    """

    kind: str
    name: str
    before: str
    after: str
    reason: str = ""
    log: str | None = None
    accepted: str | None = None
    title: str | None = None
    source: str | None = None
    used_at: list[str] = []
    workarounds: list[Workaround] = []
    added: dict[str, str] = {}
    bisect: str | None = None
    replacement: str | None = None
    possible: str | None = None
    detail: str | None = None


class Blamed(BaseModel, frozen=True, defer_build=True):
    """A package or `python`. None where it is absent."""

    package: str
    before: str | None
    after: str | None


class Cause(BaseModel, frozen=True, defer_build=True):
    """Of the `findings` with these names and `kinds`. Unless it is `proved`, `blame` has the likeliest.

    `code` has the source line at each place. `case` is the known bug whose error it is.
    """

    reason: str
    blame: list[Blamed]
    proved: bool
    used_at: list[str]
    findings: list[str]
    next: list[str]
    kinds: list[str] = []
    code: dict[str, str] = {}
    case: str | None = None
    title: str | None = None
    source: str | None = None
    accepted: str | None = None


class UseCounts(BaseModel, frozen=True, defer_build=True):
    """Of the team's uses of libraries. `not_checked` includes those that are `guarded`.

    `untyped` are calls of methods on values of an unknown class, which may be a library's or not.
    """

    checked: int
    not_checked: int
    guarded: int
    untyped: int


class UnrunCall(BaseModel, frozen=True, defer_build=True):
    """A call into `packages` that change, and the places at which no script, test or check ran it."""

    name: str
    packages: list[str]
    used_at: list[str]


class SideSummary(BaseModel, frozen=True, defer_build=True):
    """`declared` are the packages that the team itself asked for."""

    side: str
    python: str | None = None
    packages: dict[str, str] = {}
    as_of: str | None = None
    declared: list[str] = []
    assumed: list[str] = []


class WayThrough(BaseModel, frozen=True, defer_build=True):
    """The upgrade once more, with the proved workarounds that need no change of code.

    `add` are the requirements that it takes, beside the variables in `env`, and `command` gates it.
    `unproved` is as in the report itself.
    """

    workarounds: list[str]
    moves: list[Move]
    env: dict[str, str]
    passes: bool
    failing: list[Finding]
    verdict: Verdict | None = None
    unproved: list[str] = []
    add: list[str] = []
    command: str | None = None


class GateReport(StoredFile, validate_by_name=True, serialize_by_alias=True):
    """`problems` rule out `allowed`. `apply` are the commands that make the upgrade.

    `written` are the new side's files that have a copy in `written/`. `untried` are the packages that
    change and that the team calls, where none of those calls ran. `suggested` options would run its code.
    `unproved` are those that move by more than a patch release, if no call into any of them ran; `settle`
    is then the command that would run one. `unexercised` are all changed packages that no call reached.
    A gate with --no-run has `only_read` the code. `again` is the command that repeats the gate.
    `not_met` are the cases that apply, and were not run since the team's code cannot meet them.
    """

    verdict: Verdict = "inconclusive"
    sentence: str = ""
    started: str = ""
    old: SideSummary = Field(alias="from")
    new: SideSummary = Field(alias="to")
    moves: list[Move] = []
    causes: list[Cause] = []
    introduced: list[Finding] = []
    unrelated: list[Finding] = []
    fixed: list[Finding] = []
    remaining: list[Finding] = []
    unknown: list[Finding] = []
    no_longer_tested: list[Finding] = []
    unchanged: list[Finding] = []
    skipped: list[Finding] = []
    deprecated: list[Finding] = []
    changed: list[Finding] = []
    not_applicable: list[str] = []
    not_met: list[str] = []
    uses: UseCounts | None = None
    not_run: list[UnrunCall] = []
    untried: list[str] = []
    unproved: list[str] = []
    unexercised: list[str] = []
    only_read: bool = False
    settle: str | None = None
    suggested: list[str] = []
    way_through: WayThrough | None = None
    problems: list[str] = []
    notes: list[str] = []
    apply: list[str] = []
    again: str | None = None
    written: list[str] = []


def ran_own_code(outcome: GateReport) -> bool:
    findings = (one for category in get_args(Category) for one in getattr(outcome, category))
    return any(one.kind not in ONLY_READ for one in findings)


def marked(text: str) -> bytes:
    return f"{MARK}\n{text}".encode("utf-8", "surrogateescape")


def is_written_folder(folder: Path) -> bool:
    """Return whether a gate made this folder, for the files that the new side wrote."""
    try:
        return not folder.is_symlink() and (folder / WRITTEN_MARKER).read_bytes().startswith(MARK.encode())
    except OSError:
        return False


def noun(kind: str) -> str:
    return {"case": "known bug", "api": "API"}.get(kind, kind)


def counts_of(findings: Iterable[Finding]) -> list[str]:
    """Such as `2 tests`. A file or a run of pytest is no test, and `from a import b` is one import."""
    counts = []
    for kind, some in by_kind(findings).items():
        if kind == "import":
            some = _one_a_statement(some)
        elif kind == "test" and any("::" in one.name for one in some):
            some = [one for one in some if "::" in one.name]
        elif kind == "test":
            kind = "run of pytest" if [one.name for one in some] == [WHOLE] else "test file"
        counts.append(counted(len(some), noun(kind)))
    return counts


def tally(findings: Iterable[Finding]) -> str:
    *others, last = counts_of(findings)
    return f"{', '.join(others)} and {last}" if others else last


def bugs_and_other_errors(cases: Sequence[Finding]) -> tuple[list[Finding], list[Finding]]:
    """A script that fails with another error does not show its own bug."""
    return [one for one in cases if one.after != "broken"], [one for one in cases if one.after == "broken"]


def gives_another_error(cases: Sequence[Finding]) -> str:
    return f"gives another error in the script{'s' * (len(cases) > 1)} of {tally(cases)}"


def _one_a_statement(imports: Sequence[Finding]) -> list[Finding]:
    """A statement's module is a finding, and so is each name that it takes from there."""
    places = {one.name: one.used_at for one in imports}
    statements: dict[object, Finding] = {}
    for one in imports:
        module = one.name.rpartition(".")[0]
        if not (module in places and set(one.used_at) <= set(places[module])):
            statements.setdefault((module or one.name, *one.used_at[:1]), one)
    return list(statements.values())


def by_kind(findings: Iterable[Finding]) -> dict[str, list[Finding]]:
    """In the order in which reports tell them, and without the kinds that have none."""
    kinds: dict[str, list[Finding]] = {
        kind: [] for kind in ("case", "test", "import", "api", "script", "model", "check")
    }
    for finding in findings:
        kinds.setdefault(finding.kind, []).append(finding)
    return {kind: some for kind, some in kinds.items() if some}
