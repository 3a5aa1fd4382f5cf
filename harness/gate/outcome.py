"""The stored format: gate.json."""

from typing import Literal

from pydantic import BaseModel, Field

from harness.errors import ExitCode
from harness.results import Move
from harness.stored import StoredFile

GATE_NAME = "gate.json"

Kind = Literal["case", "test", "import", "model", "check"]
Verdict = Literal["allowed", "blocked", "inconclusive"]
# The lists of gate.json. `unchanged` passes on the new side, as it did on the old or where it is new.
Pile = Literal[
    "introduced", "unrelated", "fixed", "remaining", "unknown", "no_longer_tested", "unchanged", "skipped"
]

EXIT_CODES = {"allowed": ExitCode.OK, "blocked": ExitCode.FAILED, "inconclusive": ExitCode.INCONCLUSIVE}


class Workaround(BaseModel, frozen=True, defer_build=True):
    """`moves` are what it changed in the new side's pins."""

    name: str
    summary: str
    proved: bool
    reason: str
    moves: list[Move] = []
    env: dict[str, str] = {}


class Finding(BaseModel, frozen=True, defer_build=True):
    """`accepted` is why it does not count. `used_at` is the team's code that can meet it."""

    kind: Kind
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
    """

    workarounds: list[str]
    moves: list[Move]
    env: dict[str, str]
    passes: bool
    failing: list[Finding]
    verdict: Verdict | None = None
    add: list[str] = []
    command: str | None = None


class Outcome(StoredFile, validate_by_name=True, serialize_by_alias=True):
    """`problems` rule out `allowed`. `apply` are the commands that make the upgrade.

    `written` are the files that the new side left in the team's folder.
    """

    verdict: Verdict = "inconclusive"
    sentence: str = ""
    started: str = ""
    old: SideSummary = Field(alias="from")
    new: SideSummary = Field(alias="to")
    moves: list[Move] = []
    introduced: list[Finding] = []
    unrelated: list[Finding] = []
    fixed: list[Finding] = []
    remaining: list[Finding] = []
    unknown: list[Finding] = []
    no_longer_tested: list[Finding] = []
    unchanged: list[Finding] = []
    skipped: list[Finding] = []
    not_applicable: list[str] = []
    way_through: WayThrough | None = None
    problems: list[str] = []
    notes: list[str] = []
    apply: list[str] = []
    written: list[str] = []
