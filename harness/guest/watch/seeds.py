"""Has the frameworks draw other random numbers than their seeds say.

Releases draw other numbers from one seed, so a run with shifted seeds shows which values are chance. The
streams of NumPy and of Python are stable, so they are left alone, and with them scikit-learn's estimators.
"""

from __future__ import annotations

import functools
import re
from types import ModuleType
from typing import Any, Callable, Dict, Optional

_LARGEST_SEED = 2**31 - 1
_SEED_STEP = 7919

# Where each function has its seed: at this position among its arguments, or in its result.
SeedPositions = Dict[str, Optional[int]]
_IN_THE_RESULT = None
# By a pattern for the name of their module, the functions through which a framework's seeds pass.
_SEEDING_FUNCTIONS: dict[str, SeedPositions] = {
    r"tensorflow(_core)?\.python\.framework\.random_seed": {"get_seed": _IN_THE_RESULT},
    r"(tf_)?keras(\.src)?\.backend": {"RandomGenerator._create_seed": _IN_THE_RESULT},
    r"keras\.src\.random\.seed_generator": {
        "draw_seed": 0,
        "SeedGenerator.__init__": 1,
        "make_default_seed": _IN_THE_RESULT,
    },
    r"torch\.random": {"manual_seed": 0},
    r"jax\._src\.random": {"PRNGKey": 0, "key": 0},
}


def seed_patch_for(
    module: str, shift: int, on_draw: Callable[[], None] | None = None
) -> Callable[[ModuleType], None] | None:
    """Return the function that shifts this module's seeds, or None if there is nothing to shift.

    It must be called as soon as the module is loaded, before others take names from it. `on_draw` is told
    of each seed that passes.
    """
    if not shift and not on_draw:
        return None
    for pattern, seed_positions in _SEEDING_FUNCTIONS.items():
        if re.fullmatch(pattern, module):
            return functools.partial(_patch_module, seed_positions, shift, on_draw)
    return None


def _patch_module(
    seed_positions: SeedPositions, shift: int, on_draw: Callable[[], None] | None, module: ModuleType
) -> None:
    for qualified_name, seed_position in seed_positions.items():
        class_name, _, name = qualified_name.rpartition(".")
        owner = getattr(module, class_name, None) if class_name else module
        if hasattr(owner, name):
            setattr(owner, name, _with_shifted_seed(getattr(owner, name), seed_position, shift, on_draw))


def _with_shifted_seed(
    function: Callable[..., Any], seed_position: int | None, shift: int, on_draw: Callable[[], None] | None
) -> Callable[..., Any]:
    @functools.wraps(function)
    def wrapper(*args: Any, **kwargs: Any) -> Any:
        if on_draw:
            on_draw()
        if seed_position is None:
            return _shift_result(function(*args, **kwargs), shift)
        arguments = list(args)
        if seed_position < len(arguments):
            arguments[seed_position] = _shift_seed(arguments[seed_position], shift)
        if "seed" in kwargs:
            kwargs["seed"] = _shift_seed(kwargs["seed"], shift)
        return function(*arguments, **kwargs)

    # AutoGraph would convert it, since its module is not one of the framework's.
    wrapper.autograph_info__ = None  # type: ignore[attr-defined]
    return wrapper


def _shift_result(result: Any, shift: int) -> Any:
    if isinstance(result, tuple):
        return (_shift_seed(result[0], shift), *result[1:])
    return _shift_seed(result, shift)


def _shift_seed(seed: Any, shift: int) -> Any:
    if type(seed) is not int or not shift:
        return seed
    return (seed + _SEED_STEP * shift) % _LARGEST_SEED
