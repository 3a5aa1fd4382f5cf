"""Scripts that run inside an environment under test: Python 3.7+, with nothing of the harness.

Each module here is copied into a job as one file, and so imports none of the others. The folders api/,
slices/ and watch/ are copied whole. The constants are the paths from which the harness copies them.
"""

from pathlib import Path

PACKAGE = Path(__file__).parent

# For the backends.
INSPECTION = PACKAGE / "inspection.py"
CONTAINER_SUPERVISOR = PACKAGE / "container_supervisor.py"
BYTECODE = PACKAGE / "bytecode.py"
WARM_START = PACKAGE / "warm_start.py"
GPU_CHECK = PACKAGE / "gpu_check.py"
NOTING = PACKAGE / "noting"
NOTING_FRAMEWORKS = PACKAGE / "noting_frameworks"

# For a side's view of the team's folder.
VIEW_SETUP = PACKAGE / "view_setup.py"
IN_VIEW = PACKAGE / "in_view.py"
LINES_RUN = PACKAGE / "lines_run.py"

# For the probes.
SYNTAX = PACKAGE / "syntax.py"
IMPORTS = PACKAGE / "imports.py"
API = PACKAGE / "api"
API_START = PACKAGE / "api_start.py"
SLICES = PACKAGE / "slices"
SLICES_START = PACKAGE / "slices_start.py"
WATCH_START = PACKAGE / "watch_start.py"
MODELS = PACKAGE / "models.py"
ESTIMATORS = PACKAGE / "estimators.py"
PYTEST_RECORDER = PACKAGE / "pytest_recorder.py"

# For the search of an upgrade.
SPOT_CHECK = PACKAGE / "spot_check.py"

# For reducing a script.
MARKED_VALUE = PACKAGE / "marked_value.py"
LAST_VALUES = PACKAGE / "last_values.py"

# For trying a replacement.
ADVICE_START = PACKAGE / "advice_start.py"
