"""Sets a switch as it is imported, as some libraries that need Keras 2 do."""

import os

os.environ["TF_USE_LEGACY_KERAS"] = "1"
