"""Has the frameworks draw other random numbers than their seeds say.

Releases draw other numbers from one seed, so a run with shifted seeds shows which values are chance. The
streams of NumPy and of Python are stable, so they are left alone, and with them scikit-learn's estimators.
"""

from __future__ import annotations

import functools
import re
from types import ModuleType
from typing import Any, Callable

Wrapper = Callable[..., Any]
_LARGEST = 2**31 - 1


def patch_for(module: str, shift: int) -> Callable[[ModuleType], None] | None:
    """What to do to this module as soon as it is loaded, before others take names from it."""

    def shifted(seed: Any) -> Any:
        return (seed + 7919 * shift) % _LARGEST if type(seed) is int else seed

    def in_its_result(function: Wrapper, *given: Any, **named: Any) -> Any:
        result = function(*given, **named)
        return (shifted(result[0]), *result[1:]) if isinstance(result, tuple) else shifted(result)

    def in_its_seed(position: int) -> Wrapper:
        def call(function: Wrapper, *given: Any, **named: Any) -> Any:
            arguments = [shifted(one) if at == position else one for at, one in enumerate(given)]
            return function(
                *arguments, **{key: shifted(one) if key == "seed" else one for key, one in named.items()}
            )

        return call

    wrappers: dict[str, dict[str, Wrapper]] = {
        r"tensorflow(_core)?\.python\.framework\.random_seed": {"get_seed": in_its_result},
        r"(tf_)?keras(\.src)?\.backend": {"RandomGenerator._create_seed": in_its_result},
        r"keras\.src\.random\.seed_generator": {
            "draw_seed": in_its_seed(0),
            "SeedGenerator.__init__": in_its_seed(1),
            "make_default_seed": in_its_result,
        },
        r"torch\.random": {"manual_seed": in_its_seed(0)},
        r"jax\._src\.random": {"PRNGKey": in_its_seed(0), "key": in_its_seed(0)},
    }
    found = next((some for pattern, some in wrappers.items() if re.fullmatch(pattern, module)), None)
    return functools.partial(_wrap_all, found) if found and shift else None


def _wrap_all(wrappers: dict[str, Wrapper], module: ModuleType) -> None:
    for path, wrapper in wrappers.items():
        owner_name, _, name = path.rpartition(".")
        owner = getattr(module, owner_name, None) if owner_name else module
        if hasattr(owner, name):
            setattr(owner, name, _wrapped(getattr(owner, name), wrapper))


def _wrapped(function: Wrapper, wrapper: Wrapper) -> Wrapper:
    @functools.wraps(function)
    def call(*given: Any, **named: Any) -> Any:
        return wrapper(function, *given, **named)

    # AutoGraph would convert it, since its module is not one of the framework's.
    call.autograph_info__ = None  # type: ignore[attr-defined]
    return call
