"""uv's `exclude-newer` settings, and how they meet a date that the harness resolves as of.

As of a date, a team gets what its settings would have given it on that day. So a package that is exempt from
the team's limit still gets no release from after the date, and one with an earlier limit keeps that.
"""

import datetime
import json
import re
from dataclasses import replace
from functools import cache

from harness.core.dates import parse_timestamp
from harness.core.errors import UsageError
from harness.resolve.settings import IndexSettings

_SECONDS_PER_UNIT = {"s": 1, "m": 60, "h": 3600, "d": 24 * 3600, "w": 7 * 24 * 3600}


def cutoff_moment(typed: object) -> str | None:
    """Return the moment that a time or an age stands for, the same for the whole run. `false` is none."""
    return _moment_of(str(typed))


@cache
def _moment_of(typed: str) -> str | None:
    text = typed.strip().lower()
    if text in ("", "false", "none"):
        return None
    spans = re.findall(r"(\d+)\s*([smhdw])", text)
    if spans and not re.match(r"\d{4}-", text):
        seconds = sum(int(number) * _SECONDS_PER_UNIT[unit] for number, unit in spans)
        now = datetime.datetime.now(datetime.UTC).replace(microsecond=0)
        return parse_timestamp(now - datetime.timedelta(seconds=seconds))
    try:
        return parse_timestamp(typed)
    except ValueError as failure:
        raise UsageError(f"the setting exclude-newer: {failure}") from None


def with_limits_capped(settings: IndexSettings, day: str) -> IndexSettings:
    """Return the settings with no package's or index's own limit later than this day."""

    def capped(limit: object) -> str:
        return min(cutoff_moment(limit) or day, day)

    project = json.loads(settings.project or "{}")
    limited_indexes = [index for index in project.get("index", []) if "exclude-newer" in index]
    for index in limited_indexes:
        index["exclude-newer"] = capped(index["exclude-newer"])
    if limited_indexes:
        settings = replace(settings, project=json.dumps(project))
    package_cutoffs = tuple((name, capped(limit)) for name, limit in settings.package_cutoffs)
    return replace(settings, package_cutoffs=package_cutoffs)


def settings_as_of(settings: IndexSettings, as_of: str | None) -> IndexSettings:
    """Return the settings for resolving as of a date. The team's own limit has its exceptions in full."""
    if not as_of or as_of == settings.cutoff:
        return settings
    return with_limits_capped(settings, as_of)


def limit_of(name: str, settings: IndexSettings, as_of: str | None) -> str | None:
    """Return the moment after which this package's uploads are passed over, if there is one."""
    package_cutoffs = dict(settings_as_of(settings, as_of).package_cutoffs)
    if name in package_cutoffs:
        return cutoff_moment(package_cutoffs[name])
    return as_of
