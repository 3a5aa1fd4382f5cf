"""Sums up a finished search in a sentence, and in lines to paste. Pure."""

from typing import NamedTuple

from packaging.version import Version

from harness.core.conditions import PYTHON
from harness.core.early_builds import nightly_build_date
from harness.formats.bisect import BisectReport, Culprit


class _CulpritSpecifiers(NamedTuple):
    """Two specifiers for a culprit: its releases that are safe, and those that are affected."""

    safe: str
    affected: str


def with_conclusion(search: BisectReport, doubt: str | None) -> BisectReport:
    """Return the report as finished, with its verdict and sentence. Given a `doubt`, no culprit stands."""
    if doubt:
        return search.model_copy(
            update={
                "finished": True,
                "sentence": f"Inconclusive: {doubt.rstrip('.')}.",
                "culprits": [],
                "also_changed": [],
                "good_day": None,
                "bad_day": None,
            }
        )
    culprits = "; together with it, ".join(map(_describe_culprit, search.culprits))
    conclusion: dict[str, object]
    if any(culprit.between for culprit in search.culprits):
        conclusion = {"verdict": "range", "sentence": f"Narrowed to a range: {culprits}.", "affected": None}
    else:
        conclusion = {
            "verdict": "found",
            "sentence": f"Found: {culprits}.",
            "affected": affected_line(search),
        }
    return search.model_copy(update={"finished": True, "pin": _safe_pin(search), **conclusion})


def affected_line(search: BisectReport) -> str | None:
    """Return `affected` for a case's header. It starts at the first release that was seen to be bad."""
    clauses = [
        f'{name} = "{specifiers.affected}"' for name, specifiers in _specifiers_by_package(search).items()
    ]
    if not clauses:
        return None
    return f"affected = {{ {', '.join(clauses)} }}"


def _safe_pin(search: BisectReport) -> str | None:
    """Return a requirement that avoids the bug, on the first culprit that is a package."""
    for name, specifiers in _specifiers_by_package(search).items():
        if name != PYTHON:
            return f"{name}{specifiers.safe}"
    return None


def _specifiers_by_package(search: BisectReport) -> dict[str, _CulpritSpecifiers]:
    specifiers = {}
    for culprit in search.culprits:
        good = culprit.good
        bad = culprit.bad
        if not good or not bad or good == bad:
            continue
        # No bound on the released package follows from a nightly build's version.
        if nightly_build_date(good) or nightly_build_date(bad):
            continue
        if Version(good) > Version(bad):
            specifiers[culprit.package] = _CulpritSpecifiers(safe=f">={good}", affected=f"<{good}")
        elif culprit.between:
            specifiers[culprit.package] = _CulpritSpecifiers(safe=f"<={good}", affected=f">={bad}")
        else:
            specifiers[culprit.package] = _CulpritSpecifiers(safe=f"<{bad}", affected=f">={bad}")
    return specifiers


def _describe_culprit(culprit: Culprit) -> str:
    good = _describe_release(culprit.good, culprit.good_date)
    bad = _describe_release(culprit.bad, culprit.bad_date)
    description = f"{culprit.package} {good} is good, {bad} is bad"
    if culprit.between:
        description += f", and {', '.join(culprit.between)} could not be tested"
    return description


def _describe_release(version: str | None, day: str | None) -> str:
    release = version or "absent"
    return f"{release} ({day})" if day else release
