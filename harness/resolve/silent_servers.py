"""How long a server may say nothing, and which ones have. A run waits for a silent server only once."""

import os
import re
import time
from collections.abc import Callable, Iterable, Mapping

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
_silent_origins: dict[str, "SilentServer"] = {}


class SilentServer(SetupError):
    """Raised when a server takes requests and does not answer them."""


def chosen_timeout() -> int | None:
    """Return the user's own limit, if there is one."""
    for name in ("UV_HTTP_TIMEOUT", "UV_REQUEST_TIMEOUT", "HTTP_TIMEOUT"):
        if os.environ.get(name, "").isdecimal():
            return int(os.environ[name])
    return None


def try_patiently(run_uv: Callable[[Mapping[str, str]], str]) -> str:
    """Call `run_uv` with the variables that limit its waiting, and once more if its request failed.

    uv would wait for a silent server as often as it retries a busy one. So it retries only once the
    first try has shown that the server answers.
    """
    if chosen_timeout() or "UV_HTTP_RETRIES" in os.environ:
        return run_uv({})
    first_timeout, second_timeout = PATIENCE
    try:
        return run_uv(_single_try_variables(first_timeout))
    except SetupError as failure:
        if timed_out(failure):
            return run_uv(_single_try_variables(second_timeout))
        if _could_not_fetch(failure):
            return run_uv({})
        raise


def _single_try_variables(seconds: int) -> dict[str, str]:
    """Return the variables with which uv waits this long, and does not try again."""
    return {"UV_HTTP_TIMEOUT": str(seconds), "UV_HTTP_RETRIES": "0"}


def timed_out(failure: SetupError) -> bool:
    """Return whether uv itself timed out, and not a package's build or an earlier command."""
    is_uvs_own = not isinstance(failure, SilentServer) and BUILD_FAILED not in failure.transcript
    return is_uvs_own and bool(_UVS_TIMEOUT.search(failure.transcript))


def _could_not_fetch(failure: SetupError) -> bool:
    """Return whether a request of uv's own failed, which another try may mend."""
    return bool(_NOT_FETCHED.search(failure.transcript)) and BUILD_FAILED not in failure.transcript


def check_not_silent(places: Iterable[str]) -> None:
    """Raise at once if one of these addresses has been waited for in vain."""
    for place in places:
        if earlier := _silent_origins.get(origin_of(place)):
            raise SilentServer(str(earlier), earlier.transcript)


def give_up_on(
    place: str, awaited: str, is_answering: Callable[[], bool], transcript: str = ""
) -> SilentServer:
    """Stop asking an index until `is_answering` holds again, and return the error that says so.

    `awaited` is the address that gave no answer. It may be that of a file which the index keeps elsewhere.
    """
    origin = origin_of(place)
    server = place
    if origin_of(awaited) != origin:
        server = f"{origin_of(awaited)}, which {place} links to,"
    remedy = "If it is only slow, set UV_HTTP_TIMEOUT to the seconds that it needs."
    failure = SilentServer(redacted(f"no answer came from {server} in time. {remedy}"), transcript)
    is_the_first_failure = _silent_origins.setdefault(origin, failure) is failure
    if is_the_first_failure:
        in_background(lambda: _forget_once_it_answers(origin, is_answering))
    return failure


def _forget_once_it_answers(origin: str, is_answering: Callable[[], bool]) -> None:
    """Poll a silent server, so that a short outage does not cost a long run all of its later cells."""
    time.sleep(_SECONDS_BETWEEN_CHECKS)
    while not is_answering():
        time.sleep(_SECONDS_BETWEEN_CHECKS)
    del _silent_origins[origin]
