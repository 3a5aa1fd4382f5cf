"""A finished search, in words and as lines to paste. Pure."""

from packaging.version import Version

from harness.core.conditions import PYTHON
from harness.core.early_builds import night_of
from harness.formats.bisect import BisectReport, Culprit


def with_conclusion(search: BisectReport, doubt: str | None) -> BisectReport:
    """With a `doubt`, no culprit stands."""
    if doubt:
        none: dict[str, object] = {"culprits": [], "also_changed": [], "good_day": None, "bad_day": None}
        return search.model_copy(
            update={"finished": True, "sentence": f"Inconclusive: {doubt.rstrip('.')}.", **none}
        )
    exact = not any(one.between for one in search.culprits)
    told = "; together with it, ".join(map(_told, search.culprits))
    bounds = _all_bounds(search)
    pins = [f"{name}{good}" for name, (good, _) in bounds.items() if name != PYTHON]
    return search.model_copy(
        update={
            "finished": True,
            "verdict": "found" if exact else "range",
            "sentence": f"{'Found' if exact else 'Narrowed to a range'}: {told}.",
            "affected": affected_line(search) if exact else None,
            "pin": next(iter(pins), None),
        }
    )


def affected_line(search: BisectReport) -> str | None:
    """From the first release that was seen to be bad."""
    affected = ", ".join(f'{name} = "{bad}"' for name, (_, bad) in _all_bounds(search).items())
    return f"affected = {{ {affected} }}" if affected else None


def _all_bounds(search: BisectReport) -> dict[str, tuple[str, str]]:
    versioned = [one for one in search.culprits if one.good and one.bad and one.good != one.bad]
    # No bound on the released package follows from a nightly build's version.
    return {
        one.package: _bounds(one)
        for one in versioned
        if not (night_of(one.good or "") or night_of(one.bad or ""))
    }


def _told(culprit: Culprit) -> str:
    def release(version: str | None, day: str | None) -> str:
        return (version or "absent") + (f" ({day})" if day else "")

    good, bad = release(culprit.good, culprit.good_date), release(culprit.bad, culprit.bad_date)
    told = f"{culprit.package} {good} is good, {bad} is bad"
    return told + (f", and {', '.join(culprit.between)} could not be tested" if culprit.between else "")


def _bounds(culprit: Culprit) -> tuple[str, str]:
    """What is safe, and what is affected."""
    if Version(culprit.good or "") > Version(culprit.bad or ""):
        return f">={culprit.good}", f"<{culprit.good}"
    return f"<={culprit.good}" if culprit.between else f"<{culprit.bad}", f">={culprit.bad}"
