"""Dates, as UTC timestamps."""

import contextlib
import datetime
import re

_DAY = re.compile(r"(\d{4})[-/.](\d\d?)[-/.](\d\d?)")


def moment(value: object) -> str:
    """A UTC timestamp. A bare day means its end."""
    text = str(value).strip()
    for spelling in ("%d %b %Y", "%d %B %Y", "%b %d %Y", "%B %d %Y"):
        with contextlib.suppress(ValueError):
            text = datetime.datetime.strptime(text.replace(",", ""), spelling).date().isoformat()
    day = _DAY.fullmatch(text) or re.fullmatch(r"(\d{4})(\d\d)(\d\d)", text)
    try:
        if day:
            parsed = datetime.datetime(int(day[1]), int(day[2]), int(day[3]), 23, 59, 59)
        else:
            parsed = datetime.datetime.fromisoformat(text)
        if parsed.tzinfo:
            parsed = parsed.astimezone(datetime.UTC)
    except (ValueError, OverflowError):
        raise ValueError(f"{text!r} is not a date. Write it as year-month-day: 2024-07-01.") from None
    return parsed.replace(tzinfo=None).isoformat(timespec="seconds") + "Z"


def now() -> str:
    return datetime.datetime.now(datetime.UTC).isoformat(timespec="seconds")
