"""Which findings have one root cause. Pure."""

import re
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass

from harness.core.missing_names import missing_name
from harness.core.model import Case
from harness.core.patterns import spans
from harness.formats.gate import Finding

# Reasons are cut at different lengths, so only this much of an error is compared.
COMPARED = 100
# The first of a cause's findings says most about it.
_TELLING_FIRST = ("case", "file", "api", "import", "script", "model", "test", "check")
_ERROR = re.compile(r"(?:\w+\.)*([A-Z]\w*(?:Error|Exception|Warning|Exit|NotFound)): (.*)")
_FELLED = re.compile(r"^(?:pytest did not finish|.+? was not collected): (?:cannot be collected: )?")
_INSTALLED_FILE = re.compile(r"/[^\s'\"()]*/(?:site|dist)-packages/")
_VARIES = re.compile(r"0x[\da-f]+|(?<![\w.])/[^\s'\"]+")
# These say nothing of why: two tests that both `assert 1 == 2` need not have one cause.
_SAYS_NOTHING = re.compile(r"assert\b|AssertionError|Failed:|exit \d+$|failed$|it is |its outputs")
_PLACE = re.compile(r"(.+?(?::\d+|, cell \d+, line \d+))(?::? .*)?", re.DOTALL)


@dataclass(frozen=True)
class FindingGroup:
    """`case` is the known bug whose error it is."""

    findings: Sequence[Finding]
    case: Case | None = None

    @property
    def reason(self) -> str:
        first = self.findings[0]
        if first.kind == "import" and first.after == "gone":
            return f"{first.name.partition('.')[0]} is no longer installed"
        said = first.reason if first.kind in ("script", "model") else error_of(first)
        if first.kind == "test" and (marked := re.search(r"(?m)^E +(\S.*)", first.detail or "")):
            said = marked[1] if _SAYS_NOTHING.match(said) else said
        return _INSTALLED_FILE.sub("", said)

    @property
    def places(self) -> list[str]:
        """A known bug that is met in many places stands back for the lines that were seen to fail."""
        found = sorted(self.findings, key=lambda one: one.kind == "case")
        return list(dict.fromkeys(place for one in found for place in places_of(one)))

    @property
    def missing(self) -> str | None:
        """The dotted name that is no longer there."""
        return next(filter(None, map(_missing, self.findings)), None)


def groups_of(findings: Sequence[Finding], cases: Sequence[Case]) -> list[FindingGroup]:
    """Findings go together if they have one error, one exception at one line, or one of the cases' errors.

    Those that are accepted stay apart from those that block.
    """
    leaders, owners = list(range(len(findings))), dict[Hashable, int]()
    known = {said: _case_of(said, cases) for said in set(map(_evidence, findings))}
    by_name = {case.name: case for case in cases}
    bugs = [by_name.get(one.name) if one.after == "reproduced" else known[_evidence(one)] for one in findings]

    def leader(at: int) -> int:
        while leaders[at] != at:
            at = leaders[at]
        return at

    for at, (one, bug) in enumerate(zip(findings, bugs, strict=True)):
        for trait in (*_traits(one), *([bug.name] if bug else [])):
            first, second = sorted([leader(at), leader(owners.setdefault((trait, not one.accepted), at))])
            leaders[second] = first
    members: dict[int, list[int]] = {}
    for at in sorted(range(len(findings)), key=lambda at: _rank(findings[at])):
        members.setdefault(leader(at), []).append(at)
    groups = [
        FindingGroup([findings[at] for at in some], next(filter(None, (bugs[at] for at in some)), None))
        for _, some in sorted(members.items())
    ]
    return sorted(groups, key=lambda one: (bool(one.findings[0].accepted), -len(one.findings)))


def error_of(finding: Finding) -> str:
    said = _FELLED.sub("", finding.reason.partition("\n")[0])
    said = re.sub(r'^failed on \w+ with "(.*)"$', r"\1", said)
    found = None if said.startswith("assert") else _ERROR.search(said)
    return f"{found[1]}: {found[2]}" if found else said


def places_of(finding: Finding) -> list[str]:
    """A case's have their lines of code after them."""
    return [found[1] if (found := _PLACE.fullmatch(one)) else one for one in finding.used_at]


def _traits(finding: Finding) -> Iterator[Hashable]:
    error = error_of(finding)
    if missing := _missing(finding):
        yield "missing", missing
    elif not _SAYS_NOTHING.match(error):
        yield "error", _VARIES.sub("", error).removesuffix("...")[:COMPARED]
    kind = re.split(r"\W", error)[0].replace("assert", "AssertionError")
    # One line may import several names, each of which is missing for a reason of its own.
    if finding.kind != "case" and not missing:
        places = places_of(finding)
        yield from (("place", kind, one) for one in (places if finding.kind == "api" else places[:1]))


def _missing(finding: Finding) -> str | None:
    if finding.kind == "import" and finding.after == "gone":
        return finding.name.partition(".")[0]
    return missing_name(error_of(finding))


def _evidence(finding: Finding) -> str:
    """A signature may ask for a frame of the traceback."""
    return f"{finding.detail or ''}\n{finding.reason}"


def _case_of(said: str, cases: Sequence[Case]) -> Case | None:
    return next((case for case in cases if any(spans(one, said) for one in case.signature.patterns)), None)


def _rank(finding: Finding) -> tuple[bool, int, bool]:
    """A case that only dies of another's bug tells least."""
    kind = _TELLING_FIRST.index(finding.kind) if finding.kind in _TELLING_FIRST else len(_TELLING_FIRST)
    return finding.after == "broken", kind, finding.after == "gone"
