"""The stored format: gate.json."""

from collections.abc import Iterable
from pathlib import Path
from typing import Literal, get_args

from pydantic import BaseModel, Field

from harness.core.errors import ExitCode
from harness.formats.replacements import Replacement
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
PATCH_NAME = "upgrade.patch"
CONSTRAINTS_NAME = "tested-constraints.txt"
# The folder with copies of the files that a patch cannot change.
COPIES = "upgraded"
# The cells of the last gate, for --reuse. Their statuses are by `affected`, which the gate ignores.
CELLS_NAME = "gate-cells.json"
# The folder with copies of what the new side wrote, and the file that marks it as the gate's.
WRITTEN_FOLDER = "written"
WRITTEN_MARKER = ".gitignore"
# The first line of every other file.
MARK = "# Written by `repro gate`."
# The name of the source that is the folder as it is.
THE_FOLDER = "."
# The name of pytest's run as a whole.
WHOLE = "pytest"
# The state of what was not run on a side.
UNRUN = "unrun"
# What --accept takes to go on, though no call into the changed packages ran.
UNRUN_CALLS = "unrun-calls"
# Before a finding's name in --accept, this takes all findings with the same cause.
CAUSE_OF = "cause-of:"
# The kind of the finding for a setting of the team's installer that is not applied.
SETTING = "setting"
WITHOUT_PYTHON = "exited 0 without starting the side's Python"


class Workaround(BaseModel, frozen=True, defer_build=True):
    """A known bug's workaround, as it fared on the new side. `moves` are what it changed in the pins."""

    name: str
    summary: str
    proved: bool
    reason: str
    moves: list[Move] = []
    env: dict[str, str] = {}


class Rerun(BaseModel, frozen=True, defer_build=True):
    """What --failed needs to look at a finding again.

    `address` names the test or the commands to run, and `error` is the one line that it failed with.
    Unless it `needs_old_side`, the new side alone shows whether it still fails. `values` are digests of the
    old side's values that were confirmed to differ.
    """

    address: str | None = None
    error: str = ""
    needs_old_side: bool = False
    values: list[str] = []


class ValuePair(BaseModel, frozen=True, defer_build=True):
    """A value that differs at a `place`, as the text that it has on each side."""

    place: str
    label: str
    old: str
    new: str


class Curve(BaseModel, frozen=True, defer_build=True):
    """A series of numbers that differs, such as a training's losses. None is a number that is not finite."""

    place: str
    label: str
    old: list[float | None]
    new: list[float | None]


class FindingRecord(BaseModel, frozen=True, defer_build=True):
    """A finding as gate.json stores it, with its locations as text.

    `kind` is its probe's. `accepted` is why it does not count. `used_at` is the code that can meet it.
    One that is only `possible` has there what the team should check. `detail` is a test's own report.
    `log` is of the side that explains it, which is mostly the new one, and `old_log` is the old side's.
    """

    kind: str
    name: str
    before: str
    after: str
    reason: str = ""
    log: str | None = None
    old_log: str | None = None
    accepted: str | None = None
    title: str | None = None
    source: str | None = None
    used_at: list[str] = []
    workarounds: list[Workaround] = []
    added: dict[str, str] = {}
    bisect: str | None = None
    replacement: str | None = None
    replacements: list[Replacement] = []
    possible: str | None = None
    detail: str | None = None
    values: list[ValuePair] = []
    curves: list[Curve] = []
    rerun: Rerun | None = None


class Blamed(BaseModel, frozen=True, defer_build=True):
    """A package or `python` that a cause is laid to. A version is None on a side that lacks it."""

    package: str
    before: str | None
    after: str | None


class Cause(BaseModel, frozen=True, defer_build=True):
    """The one reason why the `findings` with these names and `kinds` fail.

    Unless it is `proved`, `blame` has the likeliest packages. It is empty if the `edit` is to blame.
    It `may_be_edit` if neither side's code runs on the other's packages, or if both change its values.
    `code` has the source line at each place, `old_code` what stood there before the edit, and `removed_code`
    a statement that the edit took out there. `case` is the known bug whose error it is.
    """

    reason: str
    blame: list[Blamed]
    proved: bool
    used_at: list[str]
    findings: list[str]
    next: list[str]
    kinds: list[str] = []
    edit: bool = False
    may_be_edit: bool = False
    code: dict[str, str] = {}
    old_code: dict[str, str] = {}
    removed_code: dict[str, str] = {}
    case: str | None = None
    title: str | None = None
    source: str | None = None
    accepted: str | None = None


class UncheckedUse(BaseModel, frozen=True, defer_build=True):
    """A name that could not be checked, and where the code uses it.

    It is `guarded` by a condition or a handler, its library gave no answer, so that it is `unresolved`, or
    it is a method of an `untyped` value.
    """

    name: str
    why: Literal["guarded", "unresolved", "untyped"]
    used_at: list[str]


class UseCounts(BaseModel, frozen=True, defer_build=True):
    """How many of the team's uses of libraries were checked.

    `not_checked` includes those that are `guarded`.
    `untyped` are calls of methods on values of an unknown class, which may be a library's or not.
    `unchecked` names both sorts.
    """

    checked: int
    not_checked: int
    guarded: int
    untyped: int
    unchecked: list[UncheckedUse] = []


class UnrunCall(BaseModel, frozen=True, defer_build=True):
    """A call into `packages` that change, and the places at which no script, test or check ran it."""

    name: str
    packages: list[str]
    used_at: list[str]


class SideSummary(BaseModel, frozen=True, defer_build=True):
    """What a side holds. `declared` are the packages that the team itself asked for.

    `source` names its code as --from-source would, and `commit` is that revision's ID.
    """

    side: str
    source: str = THE_FOLDER
    commit: str | None = None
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
    failing: list[FindingRecord]
    verdict: Verdict | None = None
    unproved: list[str] = []
    add: list[str] = []
    command: str | None = None


class GateReport(StoredFile, validate_by_name=True, serialize_by_alias=True):
    """All that one gate found, as gate.json stores it.

    `problems` rule out `allowed`. `apply` are the commands that make the upgrade.
    `written` are the new side's files that have a copy in `written/`. `untried` are the packages that
    change and that the team calls, where none of those calls ran. `suggested` options would run its code.
    `unproved` are those that move by more than a patch release, if no call into any of them ran; `settle`
    is then the command that would run one. `unexercised` are all changed packages that no call reached.
    A gate with --no-run has `only_read` the code. `again` is the command that repeats the gate.
    `not_met` are the cases that apply, and were not run since the team's code cannot meet them.
    `bug_reports` has the address of the upstream report for those, and for the `not_applicable` ones.
    `edited` are the files in which the two sides' sources differ, other than the dependency files.
    A `partial` report is of --failed, which ran only what blocked before, and which `recheck` repeats. It has
    not got to the findings that are `waiting`. `options` is a digest of those that bear on the old side.
    `left_out` is what the search after the verdict did not find out, and `explain` the command that does.
    """

    verdict: Verdict = "inconclusive"
    sentence: str = ""
    started: str = ""
    old: SideSummary = Field(alias="from")
    new: SideSummary = Field(alias="to")
    moves: list[Move] = []
    edited: list[str] = []
    causes: list[Cause] = []
    introduced: list[FindingRecord] = []
    unrelated: list[FindingRecord] = []
    fixed: list[FindingRecord] = []
    remaining: list[FindingRecord] = []
    unknown: list[FindingRecord] = []
    no_longer_tested: list[FindingRecord] = []
    unchanged: list[FindingRecord] = []
    skipped: list[FindingRecord] = []
    deprecated: list[FindingRecord] = []
    changed: list[FindingRecord] = []
    not_applicable: list[str] = []
    not_met: list[str] = []
    bug_reports: dict[str, str] = {}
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
    recheck: str | None = None
    left_out: list[str] = []
    explain: str | None = None
    partial: bool = False
    waiting: list[FindingRecord] = []
    options: str | None = None
    written: list[str] = []

    def all_findings(self) -> list[FindingRecord]:
        """Return the findings of all of its lists."""
        return [finding for category in get_args(Category) for finding in getattr(self, category)]


def unaccepted(findings: Iterable[FindingRecord]) -> list[FindingRecord]:
    return [finding for finding in findings if finding.accepted is None]


def marked(text: str) -> bytes:
    """Return the content of a file with this text, under the line that marks it as the gate's."""
    return f"{MARK}\n{text}".encode("utf-8", "surrogateescape")


def is_written_folder(folder: Path) -> bool:
    """Return whether a gate made this folder, for the files that the new side wrote."""
    try:
        return not folder.is_symlink() and (folder / WRITTEN_MARKER).read_bytes().startswith(MARK.encode())
    except OSError:
        return False
