"""uv's `exclude-newer` settings, and how they meet a date that the harness resolves as of.

As of a date, a team gets what its settings would have given it on that day. So a package that is exempt from
the team's limit still gets no release from after the date, and one with an earlier limit keeps that.
"""

import datetime
import json
import re
from dataclasses import replace
from functools import cache

from harness.core.dates import moment
from harness.core.errors import UsageError
from harness.resolve.settings import IndexSettings

_SECONDS = {"s": 1, "m": 60, "h": 3600, "d": 24 * 3600, "w": 7 * 24 * 3600}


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
        age = datetime.timedelta(seconds=sum(int(number) * _SECONDS[unit] for number, unit in spans))
        return moment((datetime.datetime.now(datetime.UTC) - age).replace(microsecond=0))
    try:
        return moment(typed)
    except ValueError as failure:
        raise UsageError(f"the setting exclude-newer: {failure}") from None


def as_on(settings: IndexSettings, day: str) -> IndexSettings:
    """Return the settings with no package's or index's own limit later than this day."""

    def capped(limit: object) -> str:
        return min(cutoff_moment(limit) or day, day)

    project = json.loads(settings.project or "{}")
    limited = [index for index in project.get("index", []) if "exclude-newer" in index]
    for index in limited:
        index["exclude-newer"] = capped(index["exclude-newer"])
    return replace(
        settings,
        package_cutoffs=tuple((name, capped(limit)) for name, limit in settings.package_cutoffs),
        project=json.dumps(project) if limited else settings.project,
    )


def in_force(settings: IndexSettings, as_of: str | None) -> IndexSettings:
    """Return the settings for resolving as of a date. The team's own limit has its exceptions in full."""
    return as_on(settings, as_of) if as_of and as_of != settings.cutoff else settings


def limit_of(name: str, settings: IndexSettings, as_of: str | None) -> str | None:
    """Return the moment after which this package's uploads are passed over, if there is one."""
    own = dict(in_force(settings, as_of).package_cutoffs)
    return cutoff_moment(own[name]) if name in own else as_of
