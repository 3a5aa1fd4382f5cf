"""Dates, as UTC timestamps."""

import contextlib
import datetime
import re

_DAY = re.compile(r"(\d{4})[-/.](\d\d?)[-/.](\d\d?)")
_DAY_WITHOUT_SEPARATORS = re.compile(r"(\d{4})(\d\d)(\d\d)")
_FORMATS_WITH_MONTH_NAMES = ("%d %b %Y", "%d %B %Y", "%b %d %Y", "%B %d %Y")


def parse_timestamp(value: object) -> str:
    """Parse a day or a time into a UTC timestamp. A day without a time means the end of that day."""
    text = str(value).strip()
    for spelling in _FORMATS_WITH_MONTH_NAMES:
        with contextlib.suppress(ValueError):
            text = datetime.datetime.strptime(text.replace(",", ""), spelling).date().isoformat()
    day = _DAY.fullmatch(text) or _DAY_WITHOUT_SEPARATORS.fullmatch(text)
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
    """Return the current time in UTC, in ISO format."""
    return datetime.datetime.now(datetime.UTC).isoformat(timespec="seconds")
