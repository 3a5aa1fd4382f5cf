"""Parallel work that stops promptly on Ctrl-C."""

import threading
from collections.abc import Callable, Hashable, Iterable
from concurrent.futures import FIRST_EXCEPTION, Future, ThreadPoolExecutor, wait
from typing import Generic, TypeVar

from harness.errors import Interrupted

Item = TypeVar("Item")
Value = TypeVar("Value")

_stopping = threading.Event()


def check_interrupted() -> None:
    """Every loop that waits in a worker thread calls this."""
    if _stopping.is_set():
        raise Interrupted


def in_parallel(
    work: Callable[[Item], Value],
    items: Iterable[Item],
    threads: int,
    meanwhile: Callable[[], None] = lambda: None,
) -> list[Value]:
    """Maps `work` over `items`, starting them in order. The calling thread polls `meanwhile`."""
    pool = ThreadPoolExecutor(threads)
    try:
        futures = [pool.submit(work, item) for item in items]
        pending = set(futures)
        while pending:
            done, pending = wait(pending, timeout=0.2, return_when=FIRST_EXCEPTION)
            for future in done:
                future.result()
            meanwhile()
        return [future.result() for future in futures]
    except BaseException:
        _stopping.set()
        raise
    finally:
        pool.shutdown(cancel_futures=True)
        _stopping.clear()


class Once(Generic[Value]):
    """Computes each key once. Later callers wait for the first, and share its value or its failure."""

    def __init__(self) -> None:
        self._futures: dict[Hashable, Future[Value]] = {}

    def get(self, key: Hashable, compute: Callable[[], Value]) -> Value:
        mine: Future[Value] = Future()
        first = self._futures.setdefault(key, mine)
        if first is mine:
            try:
                mine.set_result(compute())
            except BaseException as failure:
                mine.set_exception(failure)
        return first.result()
