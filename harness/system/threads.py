"""Parallel work that stops promptly on Ctrl-C."""

import threading
from collections.abc import Callable, Hashable, Iterable
from concurrent.futures import FIRST_EXCEPTION, Future, ThreadPoolExecutor, wait
from typing import Generic, TypeVar

from harness.core.errors import Interrupted

Item = TypeVar("Item")
Value = TypeVar("Value")

_stopping = threading.Event()
_this_thread = threading.local()


def check_interrupted() -> None:
    """Raise Interrupted if the workers are to stop. Every loop that waits in a worker calls this."""
    if _stopping.is_set():
        raise Interrupted


def in_parallel(
    work: Callable[[Item], Value],
    items: Iterable[Item],
    threads: int,
    meanwhile: Callable[[], None] = lambda: None,
) -> list[Value]:
    """Map `work` over `items`, starting them in order. The calling thread polls `meanwhile`.

    Only the outermost of several such calls tells all workers to stop.
    """
    pool = ThreadPoolExecutor(threads, initializer=_mark_as_worker)
    is_outermost = not hasattr(_this_thread, "is_worker")
    try:
        futures = [pool.submit(work, item) for item in items]
        pending = set(futures)
        while pending:
            completed, pending = wait(pending, timeout=0.2, return_when=FIRST_EXCEPTION)
            for future in completed:
                future.result()
            meanwhile()
        return [future.result() for future in futures]
    except BaseException:
        if is_outermost:
            _stopping.set()
        raise
    finally:
        pool.shutdown(cancel_futures=True)
        if is_outermost:
            _stopping.clear()


def _mark_as_worker() -> None:
    _this_thread.is_worker = True


def call_interruptibly(blocking_call: Callable[[], Value]) -> Value:
    """Return the result of a call, but leave it behind on an interruption.

    This is for a call that blocks where it cannot be told to stop, such as a read from a silent server.
    """
    future = in_background(blocking_call)
    while not wait([future], timeout=0.2).done:
        check_interrupted()
    return future.result()


def in_background(compute: Callable[[], Value]) -> Future[Value]:
    """Compute a value in a thread that the program does not wait for when it ends."""
    future: Future[Value] = Future()
    threading.Thread(target=_settle, args=(future, compute), daemon=True).start()
    return future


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
        """Return the value of a key, and compute it if this is the first call for that key."""
        new_future: Future[Value] = Future()
        future = self._futures.setdefault(key, new_future)
        if future is new_future:
            _settle(new_future, compute)
        return future.result()

    def keep(self, key: Hashable, value: Value) -> None:
        """Give a key this value, unless it has one."""
        self.get(key, lambda: value)

    def get_if_computed(self, key: Hashable) -> Value | None:
        """Return the value of a key if it has been computed without a failure, and otherwise None."""
        future = self._futures.get(key)
        if future and future.done() and not future.exception():
            return future.result()
        return None

    def forget(self, key: Hashable) -> None:
        self._futures.pop(key, None)
