"""Which libraries a slice imports, and which of their functions it calls.

These lists decide only what is left out, and so is not checked. What keeps the team's files safe is the
job's isolation.
"""

from __future__ import annotations

import fnmatch
import functools
import inspect
import re
from typing import Any

FRAMEWORKS = ("tensorflow", "keras", "tf_keras")
# Beside Python's own modules.
IMPORTED = (*FRAMEWORKS, "numpy", "packaging", "six", "typing_extensions")
# Methods of a model that go through data.
RUNNING_METHODS = (
    "fit",
    "fit_generator",
    "evaluate",
    "evaluate_generator",
    "predict",
    "predict_generator",
    "train_on_batch",
    "test_on_batch",
    "predict_on_batch",
)
TRAINING_FUNCTIONS = (*RUNNING_METHODS, "gradient", "apply_gradients", "minimize")

_CALLED = """
    tensorflow.* keras.* tf_keras.* numpy.* packaging.* six.* typing_extensions.* ml_dtypes.*
    builtins.* abc.* argparse.* collections.* _collections.* contextlib.* copy.* dataclasses.* enum.*
    functools.* _functools.* itertools.* math.* operator.* _operator.* random.* _random.* re.* string.*
    types.* typing.* inspect.* json.dumps json.loads importlib.metadata.version importlib.util.find_spec
    _frozen_importlib.find_spec os.getenv os.fspath posix.fspath sys.exit _sitebuiltins.*
    posixpath.join posixpath.basename posixpath.dirname posixpath.splitext posixpath.abspath
    pathlib*.Path pathlib*.PurePath pathlib*.joinpath pathlib*.with_suffix pathlib*.with_name
    pathlib*.resolve pathlib*.as_posix os.get os.setdefault os.update os.pop tempfile.mkdtemp
    tempfile.TemporaryDirectory
"""
_LEFT_OUT = """
    builtins.open builtins.input builtins.print builtins.exec builtins.eval builtins.compile
    builtins.breakpoint builtins.help builtins.__import__ argparse.FileType argparse.error
    numpy*.load* numpy*.save* numpy*.genfromtxt numpy*.fromfile numpy*.tofile numpy*.memmap numpy*.dump
    numpy.testing.* *.datasets.* *.get_file *_from_directory *.flow_from_* *.load_img *.save_img *.plot_model
    *.model_to_dot *.decode_predictions *.adapt *.TFSMLayer *.load_op_library *.load_library
    tensorflow.python.data.* tensorflow.python.distribute.* tensorflow.python.tpu.* tensorflow.lite.*
    tensorflow.python.lib.io.* tensorflow.python.platform.gfile.* tensorflow.python.platform.app.*
    tensorflow.python.client.* tensorflow.python.saved_model.* tensorflow.python.checkpoint.*
    tensorflow.python.training.saver.* tensorflow.python.profiler.* tensorflow.python.summary.*
    tensorflow.python.eager.remote.* tensorflow.python.framework.config.* tensorflow.*io_ops.*
    tensorflow.*summary_ops*
"""


def _pattern_of(globs: str) -> re.Pattern[str]:
    return re.compile("|".join(map(fnmatch.translate, globs.split())))


_IS_CALLED = _pattern_of(_CALLED)
_IS_LEFT_OUT = _pattern_of(_LEFT_OUT)


def full_name(function: Any) -> str:
    """Return the module that defines something callable, and its last name."""
    if isinstance(function, functools.partial):
        return full_name(function.func)
    if not inspect.isclass(function) and not inspect.isroutine(function):
        return f"{type(function).__module__}.{type(function).__name__}"
    module = getattr(function, "__module__", None)
    if module is None:
        # A method that is written in C.
        owner = getattr(function, "__objclass__", None) or getattr(function, "__self__", None)
        module = owner.__module__ if inspect.isclass(owner) else type(owner).__module__
    return f"{module}.{getattr(function, '__name__', '')}"


@functools.lru_cache(maxsize=None)
def may_be_called(name: str) -> bool:
    """Return whether a slice calls the library's function that has this full name."""
    if is_of_a_framework(name) and name.rpartition(".")[2] in TRAINING_FUNCTIONS:
        return False
    return bool(_IS_CALLED.match(name)) and not _IS_LEFT_OUT.match(name)


def is_of_a_framework(name: str) -> bool:
    return name.partition(".")[0] in FRAMEWORKS


def is_of_keras(name: str) -> bool:
    return name.startswith(("keras.", "tf_keras.", "tensorflow.python.keras."))


def keras_package_of(name: str) -> str:
    """Return the name under which the Keras that has this module is imported."""
    return name.partition(".")[0].replace("tensorflow", "tensorflow.keras")


def keras_base(class_: Any, name: str) -> Any:
    """Return Keras's class of this name if `class_` derives from it, whichever Keras that is, or None."""
    for base in class_.__mro__ if inspect.isclass(class_) else ():
        if base.__name__ == name and is_of_keras(f"{base.__module__}."):
            return base
    return None


def is_a_model(value: object) -> bool:
    return keras_base(type(value), "Model") is not None


def is_a_layer(value: object) -> bool:
    return keras_base(type(value), "Layer") is not None


def is_symbolic(value: object) -> bool:
    return keras_base(type(value), "KerasTensor") is not None
