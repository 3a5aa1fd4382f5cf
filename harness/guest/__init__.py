"""Scripts that run inside an environment under test: Python 3.7+, with nothing of the harness."""

from pathlib import Path

INSPECTION = Path(__file__).with_name("inspection.py")
CONTAINER_SUPERVISOR = Path(__file__).with_name("container_supervisor.py")
BYTECODE = Path(__file__).with_name("bytecode.py")
SYNTAX = Path(__file__).with_name("syntax.py")
IMPORTS = Path(__file__).with_name("imports.py")
API, API_START = Path(__file__).with_name("api"), Path(__file__).with_name("api_start.py")
PACKAGE, WATCH_START = Path(__file__).parent, Path(__file__).with_name("watch_start.py")
LINES_RUN = Path(__file__).with_name("lines_run.py")
NOTING = Path(__file__).with_name("noting")
NOTING_FRAMEWORKS = Path(__file__).with_name("noting_frameworks")
GPU_CHECK = Path(__file__).with_name("gpu_check.py")
MODELS = Path(__file__).with_name("models.py")
ESTIMATORS = Path(__file__).with_name("estimators.py")
IN_VIEW = Path(__file__).with_name("in_view.py")
VIEW_SETUP = Path(__file__).with_name("view_setup.py")
PYTEST_RECORDER = Path(__file__).with_name("pytest_recorder.py")
NOTED_VALUE = Path(__file__).with_name("noted_value.py")
LAST_VALUES = Path(__file__).with_name("last_values.py")
