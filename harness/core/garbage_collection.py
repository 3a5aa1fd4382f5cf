"""Making many objects that last, such as modules or the syntax trees of a large repository."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def never_collected() -> Iterator[None]:
    """Hide the objects that are made in this context from the garbage collector.

    Python would search them for garbage again and again, which takes longer than making them.
    """
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        if was_enabled:
            gc.enable()
