"""A time limit that ends the work as Ctrl-C does."""

import signal
from collections.abc import Iterator
from contextlib import contextmanager


class BudgetSpent(KeyboardInterrupt):
    """Raised when the time limit is reached."""


@contextmanager
def time_limit(minutes: float | None) -> Iterator[None]:
    """Raise BudgetSpent in the block once it has run this long. None sets no limit."""

    def interrupt(*_: object) -> None:
        raise BudgetSpent

    signal.signal(signal.SIGALRM, interrupt)
    signal.setitimer(signal.ITIMER_REAL, (minutes or 0) * 60)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
