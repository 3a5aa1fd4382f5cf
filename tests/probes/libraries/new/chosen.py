"""Has its old name only where the switch is set."""

import os


def __getattr__(name):
    if name == "legacy" and os.environ.get("TF_USE_LEGACY_KERAS"):
        return 1
    raise AttributeError(f"module 'chosen' has no attribute {name!r}")
