"""Finds the exceptions that a script's output shows, and how they are chained."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

ERROR_LINE = re.compile(
    r" ?(?:[A-Za-z_][\w.<>]*\.)?(?P<name>[A-Z]\w*)(?:\(\w+\))?(?::(?: (?P<message>.*))?)?"
)
DIRECT_CAUSE = "The above exception was the direct cause"
_WHILE_HANDLING = "During handling of "
_EXIT_STATUS = re.compile(r"CalledProcessError: .* returned non-zero exit status")


@dataclass(frozen=True)
class PrintedException:
    """An exception with its traceback, as the output shows it."""

    # The exception's name, without its module, and the first line of its message.
    error: str
    # The numbers of the output's lines with its first frame and with its error.
    start: int
    end: int
    first_frame: str
    # The exception that it is chained to, and whether that one is its direct cause.
    earlier: "PrintedException | None"
    wraps: bool

    @property
    def cause(self) -> "PrintedException":
        """The exception that this one only wraps, or else itself."""
        return self.earlier.cause if self.earlier and self.wraps else self

    @property
    def first_of_its_chain(self) -> "PrintedException":
        return self.earlier.first_of_its_chain if self.earlier else self

    @property
    def is_only_an_exit_status(self) -> bool:
        """Whether it says no more than that a subprocess failed, as it would for any failure."""
        return bool(_EXIT_STATUS.match(self.error))


def is_frame(line: str) -> bool:
    """Return whether the line is a frame of a traceback."""
    return line.lstrip().startswith('File "')


def exceptions_in(lines: Sequence[str]) -> list[PrintedException]:
    """Return each exception that has a traceback, in the order in which they were printed."""
    exceptions: list[PrintedException] = []
    start = None
    # The sentence with which Python chains the next traceback to the last.
    link = ""
    for number, line in enumerate(lines):
        text = line.strip()
        if text.startswith((DIRECT_CAUSE, _WHILE_HANDLING)):
            link = text
        elif is_frame(text):
            if start is None:
                start = number
        elif start is not None and (match := ERROR_LINE.fullmatch(line.rstrip())):
            exception = PrintedException(
                error=line[match.start("name") :].rstrip(),
                start=start,
                end=number,
                first_frame=lines[start],
                earlier=exceptions[-1] if link and exceptions else None,
                wraps=link.startswith(DIRECT_CAUSE),
            )
            exceptions.append(exception)
            start = None
            link = ""
    return exceptions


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
