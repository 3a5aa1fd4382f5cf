"""Parallel work that stops promptly on Ctrl-C."""

import threading
from collections.abc import Callable, Hashable, Iterable
from concurrent.futures import FIRST_EXCEPTION, Future, ThreadPoolExecutor, wait
from typing import Generic, TypeVar

from harness.core.errors import Interrupted

Item = TypeVar("Item")
Value = TypeVar("Value")

_stopping, _worker = threading.Event(), threading.local()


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
    """Maps `work` over `items`, starting them in order. The calling thread polls `meanwhile`.

    Only the outermost of several such calls tells all workers to stop.
    """
    pool = ThreadPoolExecutor(threads, initializer=lambda: setattr(_worker, "is_one", True))
    stopping = threading.Event() if hasattr(_worker, "is_one") else _stopping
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
        stopping.set()
        raise
    finally:
        pool.shutdown(cancel_futures=True)
        stopping.clear()


def abandoned_on_interrupt(wait_for: Callable[[], Value]) -> Value:
    """For a call that blocks where it cannot be told to stop, such as a read from a silent server."""
    result = in_background(wait_for)
    while not wait([result], timeout=0.2).done:
        check_interrupted()
    return result.result()


def in_background(compute: Callable[[], Value]) -> Future[Value]:
    """The program does not wait for it when it ends."""
    result: Future[Value] = Future()
    threading.Thread(target=_settle, args=(result, compute), daemon=True).start()
    return result


def _settle(future: Future[Value], compute: Callable[[], Value]) -> None:
    try:
        future.set_result(compute())
    except BaseException as failure:
        future.set_exception(failure)


class Once(Generic[Value]):
    """Computes each key once. Later callers wait for the first, and share its value or its failure."""

    def __init__(self) -> None:
        self._futures: dict[Hashable, Future[Value]] = {}

    def get(self, key: Hashable, compute: Callable[[], Value]) -> Value:
        mine: Future[Value] = Future()
        first = self._futures.setdefault(key, mine)
        if first is mine:
            _settle(mine, compute)
        return first.result()

    def known(self, key: Hashable) -> Value | None:
        """Its value, if it has been computed."""
        future = self._futures.get(key)
        return future.result() if future and future.done() and not future.exception() else None

    def forget(self, key: Hashable) -> None:
        self._futures.pop(key, None)
