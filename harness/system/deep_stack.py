"""Recursing as deeply as generated code nests, which is further than Python lets a program by default."""

import sys
import threading
from collections.abc import Callable
from typing import TypeVar

from harness.system.threads import in_background

Value = TypeVar("Value")

# Python compiles code that nests some thousands deep, and a reader takes several calls for each level.
CALLS = 200_000
# Only what is used of it takes memory.
STACK_SIZE = 512 * 2**20

_raising_the_limit = threading.Lock()


def on_a_deep_stack(compute: Callable[[], Value]) -> Value:
    """Compute a value in a thread that may recurse deeply.

    The limit holds for all threads, and the others have small stacks. Use this only after a RecursionError.
    """
    with _raising_the_limit:
        limit = sys.getrecursionlimit()
        size = threading.stack_size(STACK_SIZE)
        sys.setrecursionlimit(CALLS)
        try:
            result = in_background(compute)
            threading.stack_size(size)
            return result.result()
        finally:
            threading.stack_size(size)
            sys.setrecursionlimit(limit)
