import warnings
from pathlib import Path


def launch(marker):
    warnings.warn("`launch` is deprecated. Use `start` instead.", DeprecationWarning, stacklevel=2)
    Path(__file__).with_name("was-called").touch()
