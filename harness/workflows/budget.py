"""A time limit that ends the work as Ctrl-C does."""

import signal
from collections.abc import Iterator
from contextlib import contextmanager


class BudgetSpent(KeyboardInterrupt):
    pass


@contextmanager
def within(minutes: float | None) -> Iterator[None]:
    def end(*_: object) -> None:
        raise BudgetSpent

    signal.signal(signal.SIGALRM, end)
    signal.setitimer(signal.ITIMER_REAL, (minutes or 0) * 60)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
