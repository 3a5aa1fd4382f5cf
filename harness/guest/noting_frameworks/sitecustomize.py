"""Starts noting frameworks in each Python that has this folder on its PYTHONPATH."""

import os
import sys

__import__("_repro_frameworks")

# The job still gets the sitecustomize that this one hides, if there is any.
sys.path[:] = [folder for folder in sys.path if folder != os.path.dirname(__file__)]
_this_module = sys.modules.pop(__name__)
try:
    __import__(__name__)
except ModuleNotFoundError as failure:
    if failure.name != __name__:
        raise
finally:
    sys.modules.setdefault(__name__, _this_module)
