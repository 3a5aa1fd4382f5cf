"""Summarises objects: those of the libraries that it knows, by their classes, and the team's own."""

from __future__ import annotations

import re
import zlib
from numbers import Real
from typing import TYPE_CHECKING, Any, Callable, Mapping

from . import table_summaries
from .array_summaries import add_sparse_matrix
from .class_names import KERAS_PACKAGES, MODEL_CLASSES, class_names_of, is_model
from .events import FORM, LAYOUT, NUMBER, OPAQUE
from .scalars import scalar_of

if TYPE_CHECKING:
    from .summaries import SummaryBuilder

# A function that adds the leaves of an object. It takes the builder, the path, the object and its depth.
Adder = Callable[["SummaryBuilder", str, Any, int], None]
# In SciPy's and scikit-learn's own objects: how an algorithm got to its result, and a data set's description.
_BOOKKEEPING = re.compile(r"n_iter_?|n_steps_|t_|n[fjh]ev|nit|message|hess_inv|jac|DESCR|\w*filename")
_HISTORY_CLASSES = {f"{package}.History" for package in KERAS_PACKAGES}
_FITTED_ATTRIBUTE = re.compile(r"[^_].*_|steps")


def adder_for(class_names: frozenset[str]) -> Adder:
    """Return the function that summarises an object with these classes."""
    for known_classes, adder in _ADDERS:
        if class_names & known_classes:
            return adder
    return _add_unknown_object


def add_library_attributes(
    builder: SummaryBuilder, path: str, attributes: Mapping[str, Any], depth: int
) -> None:
    """Add the attributes of a library's object, but not which ones it has.

    It may gain and lose them between releases. Code that uses a lost one fails by itself.
    """
    for name, value in attributes.items():
        if not _BOOKKEEPING.fullmatch(str(name)):
            builder.add(f"{path}.{name}", value, depth)


def training_losses(value: Any) -> list[float]:
    """Return the loss of each epoch if this is Keras's history, or a model that has just been trained."""
    if is_model(value):
        value = vars(value).get("history")
    if class_names_of(value).isdisjoint(_HISTORY_CLASSES):
        return []
    return [float(loss) for loss in value.history.get("loss", ()) if isinstance(loss, Real)]


def _add_picture(builder: SummaryBuilder, path: str, picture: Any, depth: int) -> None:
    builder.leaves[path] = [LAYOUT, f"the size {picture.size}"]
    # Reading the pixels of a file that is only opened would change what the program can do with it.
    if vars(picture).get("im") is not None or vars(picture).get("_im") is not None:
        builder.leaves[f"{path}'s checksum"] = [NUMBER, zlib.crc32(picture.tobytes())]


def _add_tensor_shape(builder: SummaryBuilder, path: str, shape: Any, depth: int) -> None:
    builder.add_sequence(path, shape.as_list(), depth)


def _add_model(builder: SummaryBuilder, path: str, model: Any, depth: int) -> None:
    if "torch.Module" in class_names_of(model):
        weights = [parameter for parameter in model.parameters() if parameter.requires_grad]
    else:
        weights = model.trainable_weights
    shapes = sorted(tuple(map(int, weight.shape)) for weight in weights)
    builder.leaves[path] = [LAYOUT, f"trainable weights of the shapes {shapes}"]


def _add_training_history(builder: SummaryBuilder, path: str, history: Any, depth: int) -> None:
    metrics = history.history
    # Keras 3 has other names for some, such as `learning_rate` for `lr`.
    builder.leaves[f"{path}.history's keys"] = [FORM, str(sorted(metrics))]
    builder.leaves[f"{path}.history"] = [LAYOUT, f"{len(metrics)} metric(s)"]
    for name, numbers in metrics.items():
        builder.add(f"{path}.history[{name!r}]", numbers, depth)


def _add_estimator(builder: SummaryBuilder, path: str, estimator: Any, depth: int) -> None:
    if not builder.is_printed:
        fitted = {name: value for name, value in vars(estimator).items() if _FITTED_ATTRIBUTE.fullmatch(name)}
        add_library_attributes(builder, path, fitted, depth + 1)


def _add_unknown_object(builder: SummaryBuilder, path: str, value: Any, depth: int) -> None:
    """Add the attributes of an object of the team's. Of a library's, add only what is printed."""
    is_own = type(value).__module__ in builder.summariser.own_modules
    if is_own or "types.SimpleNamespace" in class_names_of(value):
        for name, attribute in _stored_attributes(value).items():
            builder.add(f"{path}.{name}", attribute, depth)
    elif builder.is_printed:
        builder.leaves[path] = [OPAQUE, scalar_of(str(value), builder.masks)]


def _stored_attributes(value: Any) -> dict[str, Any]:
    """Return an object's public slots and its `__dict__`, without running any of its code."""
    attributes = {}
    for base in type(value).__mro__:
        for name in vars(base).get("__slots__", ()):
            if not name.startswith("_"):
                attributes[name] = object.__getattribute__(value, name)
    if type(value).__dictoffset__:
        attributes.update(object.__getattribute__(value, "__dict__"))
    return attributes


# The first entry that names one of an object's classes decides.
_ADDERS: list[tuple[set[str], Adder]] = [
    ({"pandas.DataFrame"}, table_summaries.add_pandas_frame),
    ({"pandas.Series"}, table_summaries.add_pandas_series),
    ({"pandas.Index", "pandas.ExtensionArray"}, table_summaries.add_pandas_values),
    ({"polars.Series", "pyarrow.Array", "pyarrow.ChunkedArray"}, table_summaries.add_column),
    ({"polars.DataFrame", "pyarrow.Table", "pyarrow.RecordBatch"}, table_summaries.add_columnar_table),
    ({"PIL.Image"}, _add_picture),
    ({"scipy.spmatrix", "scipy._spbase"}, add_sparse_matrix),
    ({"tensorflow.TensorShape"}, _add_tensor_shape),
    (MODEL_CLASSES, _add_model),
    (_HISTORY_CLASSES, _add_training_history),
    ({"sklearn.BaseEstimator"}, _add_estimator),
]
