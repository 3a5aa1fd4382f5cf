"""Summarises NumPy's arrays, the tensors of the frameworks, and SciPy's sparse matrices."""

from __future__ import annotations

import sys
from itertools import islice
from typing import TYPE_CHECKING, Any

from .events import LAYOUT
from .limits import FIRST_ITEMS, LARGEST_DENSE, OBJECT_COST
from .scalars import in_microseconds

if TYPE_CHECKING:
    from .summaries import SummaryBuilder

_ARRAY_CLASSES = {"numpy.ndarray", "numpy.generic", "jaxlib.ArrayImpl"}
_TENSOR_CLASSES = {"tensorflow.EagerTensor", "tensorflow.Variable", "keras.KerasVariable", "keras.Variable"}


def as_array(value: Any, class_names: frozenset[str]) -> Any:
    """Return an array or a tensor as a plain NumPy array, or None for any other value."""
    if "numpy.MaskedArray" in class_names:
        dtype_with_nan = "float64" if value.dtype.kind in "biuf" else object
        return value.astype(dtype_with_nan).filled(float("nan"))
    if class_names & _ARRAY_CLASSES:
        return sys.modules["numpy"].asarray(value)
    if "torch.Tensor" in class_names:
        return value.detach().cpu().numpy()
    # While a function is traced, reading a variable would add to its graph.
    if class_names & _TENSOR_CLASSES and not _tensorflow_is_tracing():
        return sys.modules["numpy"].asarray(value.numpy())
    return None


def add_array(builder: SummaryBuilder, path: str, array: Any, depth: int, noun: str) -> None:
    """Add a NumPy array. `noun` says what it was made from, such as "tensor"."""
    if array.dtype.names:
        builder.add_named_parts(path, {repr(name): array[name] for name in array.dtype.names}, depth)
    elif array.dtype.kind == "c":
        builder.add_complex(path, array, depth)
    elif builder.is_short(array.size):
        _add_items(builder, path, in_microseconds(array).tolist(), depth)
    else:
        _add_large_array(builder, path, array, depth)
    if array.ndim:
        builder.leaves[path] = [LAYOUT, f"the shape {tuple(array.shape)}"]
    item_type = "text" if array.dtype.kind in "SU" else array.dtype.name
    builder.add_type(path, f"{item_type} {noun}")


def add_sparse_matrix(builder: SummaryBuilder, path: str, matrix: Any, depth: int) -> None:
    """Add a small matrix as a dense array, and a large one in one canonical sparse format."""
    if matrix.shape[0] * matrix.shape[-1] <= min(LARGEST_DENSE, builder.most_items):
        add_array(builder, path, matrix.toarray(), depth, "sparse matrix")
        return
    builder.leaves[path] = [LAYOUT, f"the shape {tuple(map(int, matrix.shape))}"]
    if builder.admit(matrix.nnz):
        canonical = matrix.tocsr(copy=True)
        canonical.sum_duplicates()
        canonical.eliminate_zeros()
        for name in ("data", "indices", "indptr"):
            add_array(builder, f"{path}.{name}", getattr(canonical, name), depth, "array")


def _add_large_array(builder: SummaryBuilder, path: str, array: Any, depth: int) -> None:
    """Add the first items of an array, and the blocks of all."""
    plain = in_microseconds(array)
    corner = [min(FIRST_ITEMS, size) for size in array.shape]
    for indices in islice(sys.modules["numpy"].ndindex(*corner), FIRST_ITEMS):
        subscripts = "".join(f"[{index}]" for index in indices)
        _add_items(builder, path + subscripts, plain.item(*indices), depth)

    if array.dtype.kind in "biuf":
        if builder.admit(array.size):
            builder.add_blocks_of_array(path, array)
    elif array.dtype.kind in "mM":
        if builder.admit(array.size):
            builder.add_blocks_of_array(path, plain.view("int64"))
    elif builder.admit(array.size * OBJECT_COST):
        builder.add_blocks_of_items(path, array.ravel().tolist(), depth)


def _add_items(builder: SummaryBuilder, path: str, value: Any, depth: int) -> None:
    """Add one item of an array, or nested lists of them. They have no types of their own."""
    if type(value) is list:
        for index, item in enumerate(value):
            _add_items(builder, f"{path}[{index}]", item, depth)
    else:
        builder.add(path, value, depth)
        builder.leaves.pop(f"{path}'s type", None)


def _tensorflow_is_tracing() -> bool:
    return "tensorflow" in sys.modules and not sys.modules["tensorflow"].executing_eagerly()
