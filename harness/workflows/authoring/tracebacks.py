"""The exceptions that a script's output shows, and how they hang together. Pure."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

RAISED = re.compile(r" ?(?:[A-Za-z_][\w.<>]*\.)?([A-Z]\w*)(\(\w+\))?(?::(?: (.*))?)?")
CAUSED = "The above exception was the direct cause"
_WHILE_HANDLING = "During handling of "
_EXIT_STATUS = re.compile(r"CalledProcessError: .* returned non-zero exit status")


@dataclass(frozen=True)
class PrintedException:
    """One exception. `start` is the number of the line with its first frame, and `end` that of its `words`.

    `earlier` is the exception that it is chained to, and `wraps` says whether that one is its direct cause.
    """

    words: str
    start: int
    end: int
    first_frame: str
    earlier: "PrintedException | None"
    wraps: bool

    @property
    def cause(self) -> "PrintedException":
        """Return the exception that this one only wraps, or else itself."""
        return self.earlier.cause if self.earlier and self.wraps else self

    @property
    def first_of_its_chain(self) -> "PrintedException":
        return self.earlier.first_of_its_chain if self.earlier else self

    @property
    def is_only_an_exit_status(self) -> bool:
        """Return whether it says no more than that a subprocess failed, as it would for any failure."""
        return bool(_EXIT_STATUS.match(self.words))


def exceptions_in(lines: Sequence[str]) -> list[PrintedException]:
    """Return each exception that has a traceback, in the order in which they were printed."""
    found: list[PrintedException] = []
    start, link = None, ""
    for number, line in enumerate(lines):
        text = line.strip()
        if text.startswith((CAUSED, _WHILE_HANDLING)):
            link = text
        elif text.startswith('File "'):
            start = number if start is None else start
        elif start is not None and (raised := RAISED.fullmatch(line.rstrip())):
            words = line[raised.start(1) :].rstrip()
            earlier = found[-1] if link and found else None
            found.append(
                PrintedException(words, start, number, lines[start], earlier, link.startswith(CAUSED))
            )
            start, link = None, ""
    return found


def failure_before(last: PrintedException, lines: Sequence[str]) -> PrintedException | None:
    """Return the exception that ended another process or a thread before `last` was raised, if one did."""
    for earlier in reversed(exceptions_in(lines[: last.first_of_its_chain.start])):
        # A traceback starts where its exception was caught. In a package, it was logged and lived with.
        if "-packages/" not in earlier.first_frame and not earlier.cause.is_only_an_exit_status:
            return earlier
    return None


def up_to_the_failure(lines: Sequence[str]) -> Sequence[str]:
    """Return the output without what follows a subprocess's own error, if that only reports its exit."""
    exceptions = exceptions_in(lines)
    if exceptions and exceptions[-1].cause.is_only_an_exit_status:
        own_error = failure_before(exceptions[-1], lines)
        if own_error:
            # Its message may go on in the next lines.
            following = next(raised for raised in exceptions if raised.start > own_error.end)
            return lines[: max(following.start - 1, own_error.end + 1)]
    return lines


def hides_its_error(lines: Sequence[str]) -> bool:
    """Return whether the script ends on a subprocess's exit status, and shows no exception of that one."""
    exceptions = exceptions_in(up_to_the_failure(lines))
    return bool(exceptions) and exceptions[-1].cause.is_only_an_exit_status
