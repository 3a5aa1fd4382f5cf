"""Gives both sides the same random numbers wherever the team has not chosen a seed.

Unseeded inputs are then equal on both sides, so their results can be compared at once, with no rerun. Each
test starts from a seed that is made from its name, whichever tests came before it.
"""

from __future__ import annotations

import functools
import os
import random
import sys
import tempfile
import uuid
import zlib
from types import ModuleType
from typing import Any, Callable


class SharedChance:
    """Seeds Python's and NumPy's generators. `salt` is the same for both sides, and new in each gate."""

    def __init__(self, salt: str) -> None:
        self._salt = salt
        self._process_id = os.getpid()
        # It stands in for the system's entropy, in `default_rng()` and in `uuid4()`.
        self._entropy = random.Random()
        # By its module, the function that seeds each global generator that the team has left alone so far.
        self._seeders: dict[str, Callable[[int], None]] = {}
        self._current_seed = 0

    def install(self) -> None:
        """Take over the sources of chance in the standard library, and NumPy's if that is loaded."""
        self._take_over_generator(random)
        real_uuid4 = uuid.uuid4

        @functools.wraps(real_uuid4)
        def uuid4() -> uuid.UUID:
            if self._is_forked():
                return real_uuid4()
            return uuid.UUID(int=self._entropy.getrandbits(128), version=4)

        uuid.uuid4 = uuid4
        if "numpy.random" in sys.modules:
            self.patch_numpy(sys.modules["numpy.random"])

    def patch_numpy(self, module: ModuleType) -> None:
        """Take over `numpy.random`, which has just been loaded."""
        self._take_over_generator(module)
        self._seeders[module.__name__](self._current_seed)
        bit_generator: Any = getattr(module, "bit_generator", None)
        real_randbits = getattr(bit_generator, "randbits", None)
        if real_randbits is None:
            return

        def randbits(count: int) -> Any:
            if self._is_forked():
                return real_randbits(count)
            return self._entropy.getrandbits(count)

        bit_generator.randbits = randbits

    def start_anew(self, name: str) -> None:
        """Seed every source of chance for the test, the fixture or the stretch of code with this name."""
        seed_text = f"{self._salt} {name}"
        self._current_seed = zlib.crc32(seed_text.encode(errors="replace"))
        self._entropy.seed(seed_text.encode(errors="replace"))
        for seed in list(self._seeders.values()):
            seed(self._current_seed)
        # A name that is taken only makes `tempfile` try the next.
        tempfile._get_candidate_names().rng.seed(self._current_seed)  # type: ignore[attr-defined]

    def _take_over_generator(self, module: Any) -> None:
        real_seed = module.seed
        self._seeders[module.__name__] = real_seed

        @functools.wraps(real_seed)
        def seed(*args: Any, **kwargs: Any) -> Any:
            # From now on the numbers are the team's choice, on which later tests may rely.
            self._seeders.pop(module.__name__, None)
            return real_seed(*args, **kwargs)

        # AutoGraph would convert it, since its module is not one of the framework's.
        seed.autograph_info__ = None  # type: ignore[attr-defined]
        module.seed = seed

    def _is_forked(self) -> bool:
        """Return whether this is a forked child, which must not repeat the numbers of its siblings."""
        return os.getpid() != self._process_id
