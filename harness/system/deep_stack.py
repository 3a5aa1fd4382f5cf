"""Recursing as deeply as generated code nests, which is further than Python lets a program by default."""

import sys
import threading
from collections.abc import Callable
from typing import TypeVar

from harness.system.threads import in_background

Value = TypeVar("Value")

# Python compiles code that nests some thousands deep, and a reader takes several calls for each level.
RECURSION_LIMIT = 200_000
# Only the part of the stack that is used takes memory.
STACK_SIZE = 512 * 2**20

_limit_lock = threading.Lock()


def on_a_deep_stack(compute: Callable[[], Value]) -> Value:
    """Compute a value in a thread that may recurse deeply.

    The limit holds for all threads, and the others have small stacks. Use this only after a RecursionError.
    """
    with _limit_lock:
        usual_limit = sys.getrecursionlimit()
        usual_stack_size = threading.stack_size(STACK_SIZE)
        sys.setrecursionlimit(RECURSION_LIMIT)
        try:
            future = in_background(compute)
            threading.stack_size(usual_stack_size)
            return future.result()
        finally:
            threading.stack_size(usual_stack_size)
            sys.setrecursionlimit(usual_limit)
