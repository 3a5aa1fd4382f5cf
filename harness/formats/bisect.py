"""The stored format: bisect.json."""

from typing import Literal

from pydantic import BaseModel

from harness.formats.stored import StoredFile

BISECT_NAME = "bisect.json"
Answer = Literal["good", "bad", "untestable"]


class VersionDifference(BaseModel, frozen=True, defer_build=True):
    """The version of a package, or of `python`, at the good and the bad end. None means absent."""

    package: str
    good: str | None
    bad: str | None


class Culprit(VersionDifference, frozen=True):
    """A package whose change brings the failure in.

    `between` are the releases that could not be tested. With none, the two versions are adjacent. `newest` is
    the package's newest release, where a case's `affected` had to know it.
    """

    good_date: str | None = None
    bad_date: str | None = None
    between: list[str] = []
    newest: str | None = None


class SkippedCandidate(BaseModel, frozen=True, defer_build=True):
    """A candidate that could not be tested. `package` and `version` are None for a mix or a day."""

    what: str
    package: str | None = None
    version: str | None = None
    reason: str


class SubjectResult(BaseModel, frozen=True, defer_build=True):
    """The result of running the subject once.

    `outcome` is a cell's, or the state of a test, import, model or check.
    """

    outcome: str
    reason: str = ""
    log: str | None = None


class Trial(SubjectResult, frozen=True):
    """One candidate that the search tried, and its answer.

    `inputs` digests what was run, and in what. A `resumed` trial is from an interrupted search.
    """

    what: str
    answer: Answer
    python: str
    packages: dict[str, str]
    seconds: float
    inputs: str
    resumed: bool = False


class BisectReport(StoredFile):
    """The contents of bisect.json.

    `source` and `commit` name the team's code that every run had, as in gate.json. A case has none.
    """

    verdict: Literal["found", "range", "inconclusive"] = "inconclusive"
    sentence: str = "Inconclusive: the search did not finish."
    finished: bool = False
    subject: str = ""
    source: str | None = None
    commit: str | None = None
    started: str = ""
    good_day: str | None = None
    bad_day: str | None = None
    culprits: list[Culprit] = []
    also_changed: list[VersionDifference] = []
    affected: str | None = None
    pin: str | None = None
    skipped: list[SkippedCandidate] = []
    probes: list[Trial] = []
