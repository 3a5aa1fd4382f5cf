"""How long a server may say nothing, and which ones have. A run waits for a silent server only once."""

import os
import re
import time
from collections.abc import Callable, Iterable

from harness.core.errors import SetupError
from harness.resolve.settings import origin_of
from harness.system.secrecy import redacted
from harness.system.threads import in_background

# The seconds without a byte that the first try and the second get. The first is uv's own limit.
PATIENCE = (30, 15)
_SECONDS_BETWEEN_CHECKS = 60
_UVS_TIMEOUT = re.compile(r"operation timed out|network timeout")
BUILD_FAILED = "The build backend returned an error"
_NOT_FETCHED = re.compile(
    r"Failed to (fetch|download(?! and build)|read metadata)|error sending request|Request failed"
)

# By origin, why it is no longer asked.
_silent: dict[str, "Silent"] = {}


class Silent(SetupError):
    """Raised when a server takes requests and does not answer them."""


def chosen_timeout() -> int | None:
    """Return the user's own limit, if there is one."""
    for name in ("UV_HTTP_TIMEOUT", "UV_REQUEST_TIMEOUT", "HTTP_TIMEOUT"):
        if os.environ.get(name, "").isdecimal():
            return int(os.environ[name])
    return None


def one_try(seconds: int) -> dict[str, str]:
    """Return the variables with which uv waits this long, and does not try again."""
    return {"UV_HTTP_TIMEOUT": str(seconds), "UV_HTTP_RETRIES": "0"}


def waited_in_vain(failure: SetupError) -> bool:
    """Return whether uv itself timed out, and not a package's build or an earlier command."""
    is_uvs_own = not isinstance(failure, Silent) and BUILD_FAILED not in failure.transcript
    return is_uvs_own and bool(_UVS_TIMEOUT.search(failure.transcript))


def could_not_fetch(failure: SetupError) -> bool:
    """Return whether a request of uv's own failed, which another try may mend."""
    return bool(_NOT_FETCHED.search(failure.transcript)) and BUILD_FAILED not in failure.transcript


def check_not_silent(places: Iterable[str]) -> None:
    """Raise at once if one of these addresses has been waited for in vain."""
    for place in places:
        if earlier := _silent.get(origin_of(place)):
            raise Silent(str(earlier), earlier.transcript)


def give_up_on(place: str, awaited: str, answers: Callable[[], bool], transcript: str = "") -> Silent:
    """Stop asking an index until it `answers` again, and return the error that says so.

    `awaited` is the address that gave no answer. It may be that of a file which the index keeps elsewhere.
    """
    what = (
        place if origin_of(place) == origin_of(awaited) else f"{origin_of(awaited)}, which {place} links to,"
    )
    remedy = "If it is only slow, set UV_HTTP_TIMEOUT to the seconds that it needs."
    failure = Silent(redacted(f"no answer came from {what} in time. {remedy}"), transcript)
    if _silent.setdefault(origin_of(place), failure) is failure:
        in_background(lambda: _forget_once_it_answers(origin_of(place), answers))
    return failure


def _forget_once_it_answers(origin: str, answers: Callable[[], bool]) -> None:
    """Watch it from aside, so that a short outage does not cost a long run all of its later cells."""
    time.sleep(_SECONDS_BETWEEN_CHECKS)
    while not answers():
        time.sleep(_SECONDS_BETWEEN_CHECKS)
    del _silent[origin]
