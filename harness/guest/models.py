"""Loads a saved model, feeds it, and compares its answers with those of the other side.

models.py ORDER

ORDER is JSON. With a reference among its inputs, it feeds what the reference was fed.
NumPy is passed around as `np`, since it is imported only once the model has loaded.
"""

from __future__ import annotations

import importlib
import importlib.util
import json
import os
import runpy
import sys
import traceback
from functools import partial
from pathlib import Path
from typing import Any, Callable, Dict, NamedTuple

# The job's outputs. The old side's ANSWERS are an input of the new side's job, as its REFERENCE.
ANSWERS = "answers.npz"
VERDICT = "verdict.json"
REFERENCE = "reference.npz"
PICKLE_SUFFIXES = (".joblib", ".pkl", ".pickle", ".sav")
# The sizes of a made-up input where the model leaves them open: on the first axis, and on the others.
BATCH_SIZE = 4
FREE_SIZE = 32

INPUT_FOLDER = Path(__file__).parent.parent / "in"
OUTPUT_FOLDER = Path(__file__).parent.parent / "out"

Order = Dict[str, Any]


class InputSpec(NamedTuple):
    """One input of a model."""

    name: str
    shape: list[Any]
    dtype: str


class LoadedModel(NamedTuple):
    """A model of any format, as the functions that use it."""

    input_names: Callable[[], list[str]]
    make_up_inputs: Callable[[Any], list[Any]]
    # It takes the inputs in the order of their names.
    predict: Callable[[list[Any]], Any]
    # What loaded it, in words for a message.
    loaded_through: str
    # The end of the name of the function that loaded it, however the team's code spells the start.
    loader: str
    # It takes the inputs, and the model's answers to them.
    train: Callable[[list[Any], Any], None] | None = None


class ModelVerdict(NamedTuple):
    """The content of the file VERDICT."""

    # The stage that failed, if one did.
    failed: str | None
    # The message for the user.
    message: str
    # The loader of a model that passed.
    loader: str | None = None


def load(path: Path, order: Order) -> LoadedModel:
    """Load a model in the way that suits its format."""
    own_definitions = import_own_definitions(order["modules"])
    if path.suffix in PICKLE_SUFFIXES:
        estimator = runpy.run_path(str(INPUT_FOLDER / "estimators.py"))["Estimator"](path, own_definitions)
        return LoadedModel(
            estimator.input_names,
            estimator.make_up_inputs,
            estimator.predict,
            loaded_through=estimator.loader,
            loader=estimator.loader,
        )
    if path.suffix == ".tflite":
        return load_lite(path)
    # Only a folder that Keras wrote can be loaded as a Keras model.
    if path.is_dir() and not path.suffix and (order["graph"] or not is_written_by_keras(path)):
        return load_graph(path)
    return load_keras(path, order, own_definitions)


def import_own_definitions(module_names: list[str]) -> dict[str, Any]:
    """Import the team's modules, and return the classes and functions that they define."""
    if module_names:
        # As for a script of the team's, beside which its modules come before the packages.
        sys.path.insert(0, os.getcwd())
    modules = [importlib.import_module(name) for name in module_names]
    definitions = {}
    for module in modules:
        for name, value in vars(module).items():
            if getattr(value, "__module__", None) == module.__name__:
                definitions[name] = value
    return definitions


def is_written_by_keras(folder: Path) -> bool:
    if (folder / "keras_metadata.pb").exists():
        return True
    # Before 2.5, Keras had no file of its own.
    return b"_tf_keras_" in (folder / "saved_model.pb").read_bytes()


def import_keras(package: str) -> tuple[Any, str]:
    """Import the package's Keras, or else one that is installed. Return it with its usual name."""
    if package != "keras" and importlib.util.find_spec(package) is None:
        package = "tensorflow" if importlib.util.find_spec("tensorflow") else "keras"
    module = importlib.import_module(package)
    if package == "tensorflow":
        return module.keras, "tf.keras"
    return module, package


def load_keras(path: Path, order: Order, own_definitions: dict[str, Any]) -> LoadedModel:
    keras, keras_name = import_keras(order["keras"])
    options = {}
    if not order["compile"]:
        options["compile"] = False
    if order["unsafe"] and hasattr(getattr(keras, "config", None), "enable_unsafe_deserialization"):
        options["safe_mode"] = False
    model = keras.models.load_model(str(path), custom_objects=own_definitions or None, **options)

    tensors = getattr(model, "inputs", None) or []
    specs = []
    for tensor in tensors:
        dtype = getattr(tensor.dtype, "name", tensor.dtype)
        specs.append(InputSpec(tensor.name.split(":")[0], list(tensor.shape), dtype))
    structure = getattr(model, "_inputs_struct", None) or getattr(model, "_nested_inputs", None)

    def arrange(arrays: list[Any]) -> Any:
        """Put the arrays into the structure that the model takes."""
        if isinstance(structure, dict):
            tensor_ids = [id(tensor) for tensor in tensors]
            return {key: arrays[tensor_ids.index(id(tensor))] for key, tensor in structure.items()}
        if len(arrays) > 1:
            return arrays
        return arrays[0]

    def train(arrays: list[Any], answers: Any) -> None:
        """Take one training step, with the model's own answers as the targets."""
        if order["trains"] == "compiled anew":
            model.compile("sgd", "mse")
        takes_labels = "sparse" in str(getattr(model, "loss", "")).lower()
        targets = answers.argmax(-1) if takes_labels else answers
        model.fit(arrange(arrays), targets, len(arrays[0]), verbose=0)

    return model_with_specs(
        specs,
        lambda arrays: model.predict(arrange(arrays), verbose=0),
        loaded_through=f"{keras_name}.models.load_model",
        loader="load_model",
        train=train if order["trains"] else None,
    )


def load_graph(path: Path) -> LoadedModel:
    tf = importlib.import_module("tensorflow")
    saved_model = tf.compat.v2.saved_model.load(str(path))
    signatures = saved_model.signatures
    function = signatures.get("serving_default") or signatures[min(signatures)]
    tensor_specs = sorted(function.structured_input_signature[1].items())
    specs = []
    for name, tensor_spec in tensor_specs:
        shape = [None] if tensor_spec.shape.rank is None else tensor_spec.shape.as_list()
        specs.append(InputSpec(name, shape, tensor_spec.dtype.name))

    # The default keeps the function's variables alive.
    def predict(arrays: list[Any], owner_of_variables: object = saved_model) -> Any:
        tensors = {name: tf.constant(array, spec.dtype) for (name, spec), array in zip(tensor_specs, arrays)}
        return function(**tensors)

    return model_with_specs(specs, predict, loaded_through="tf.saved_model.load", loader="saved_model.load")


def lite_interpreter_class() -> Any:
    if importlib.util.find_spec("tensorflow"):
        return importlib.import_module("tensorflow").lite.Interpreter
    if importlib.util.find_spec("ai_edge_litert"):
        return importlib.import_module("ai_edge_litert.interpreter").Interpreter
    return importlib.import_module("tflite_runtime.interpreter").Interpreter


def load_lite(path: Path) -> LoadedModel:
    interpreter = lite_interpreter_class()(model_path=str(path))
    tensors = interpreter.get_input_details()

    def predict(arrays: list[Any]) -> Any:
        for tensor, array in zip(tensors, arrays):
            if list(array.shape) != list(tensor["shape"]):
                interpreter.resize_tensor_input(tensor["index"], array.shape)
        interpreter.allocate_tensors()
        for tensor, array in zip(tensors, arrays):
            interpreter.set_tensor(tensor["index"], array.astype(tensor["dtype"]))
        interpreter.invoke()
        return [interpreter.get_tensor(output["index"]) for output in interpreter.get_output_details()]

    specs = [InputSpec(tensor["name"], list(tensor["shape"]), tensor["dtype"].__name__) for tensor in tensors]
    return model_with_specs(specs, predict, loaded_through="the TFLite interpreter", loader="Interpreter")


def model_with_specs(
    specs: list[InputSpec], predict: Callable[[list[Any]], Any], **fields: Any
) -> LoadedModel:
    """Return a model whose inputs are named and made up by their specs."""
    return LoadedModel(
        lambda: [spec.name for spec in specs], partial(make_up_inputs, specs), predict, **fields
    )


def make_up_inputs(specs: list[InputSpec], np: Any) -> list[Any]:
    if not specs:
        raise ValueError("the model does not say what it takes")
    random = np.random.RandomState(0)
    arrays = []
    for spec in specs:
        shape = definite_shape(spec.shape)
        if "str" in spec.dtype or "bytes" in spec.dtype:
            arrays.append(random.choice(["a b", "the cat", "1"], shape))
        elif spec.dtype == "bfloat16":
            arrays.append(random.uniform(0, 1, shape).astype("float32"))
        elif "float" in spec.dtype or "complex" in spec.dtype:
            arrays.append(random.uniform(0, 1, shape).astype(spec.dtype))
        else:
            # Bytes are pixels or quantized. Other integers are indices, of which only the lowest are safe.
            limit = 128 if spec.dtype.endswith("int8") else 2
            arrays.append(random.randint(0, limit, shape).astype(spec.dtype))
    return arrays


def definite_shape(dimensions: list[Any]) -> list[int]:
    """Fill in the sizes that a shape leaves open."""
    shape = []
    for axis, dimension in enumerate(dimensions):
        # TensorFlow 1 wraps each size.
        size = getattr(dimension, "value", dimension)
        default = BATCH_SIZE if axis == 0 else FREE_SIZE
        shape.append(size or default)
    return shape


def inputs_for(model: LoadedModel, np: Any) -> list[Any]:
    """Return the reference's inputs, or else the team's own, or else made-up ones."""
    if has_reference():
        return reference_arrays("in", np)
    if not (INPUT_FOLDER / "inputs.npz").exists():
        return model.make_up_inputs(np)
    arrays = dict(np.load(INPUT_FOLDER / "inputs.npz"))
    names = model.input_names()
    if names and all(name in arrays for name in names):
        return [arrays[name] for name in names]
    return list(arrays.values())


def has_reference() -> bool:
    return (INPUT_FOLDER / REFERENCE).exists()


def reference_arrays(prefix: str, np: Any) -> list[Any]:
    """Return the old side's inputs or answers, which are stored as in0, in1, ... and out0, out1, ..."""
    stored = np.load(INPUT_FOLDER / REFERENCE)
    count = len([key for key in stored if key.startswith(prefix)])
    return [stored[f"{prefix}{index}"] for index in range(count)]


def flatten_answer(answer: Any, np: Any) -> list[Any]:
    """Return the arrays in a model's answer, in types that can be saved without pickle."""
    if isinstance(answer, dict):
        answer = [answer[key] for key in sorted(answer)]
    if isinstance(answer, (list, tuple)):
        return [array for part in answer for array in flatten_answer(part, np)]
    array = np.asarray(answer)
    if array.dtype.kind in "OU":
        # Labels need not be ASCII.
        encoded = [label if isinstance(label, bytes) else str(label).encode() for label in array.flat]
        return [np.array(encoded, "S").reshape(array.shape)]
    if array.dtype.kind == "V":
        return [array.astype("float32")]
    return [array]


def compare_with_reference(answers: list[Any], order: Order, np: Any) -> tuple[bool, str]:
    """Return whether the answers agree with the reference, and a message that says how closely."""
    expected = reference_arrays("out", np)
    old_shapes = [array.shape for array in expected]
    new_shapes = [array.shape for array in answers]
    if old_shapes != new_shapes:
        return False, f"its outputs had the shapes {old_shapes}, and now have {new_shapes}"
    agree = True
    largest = 0.0
    for old, new in zip(expected, answers):
        if "S" in (old.dtype.kind, new.dtype.kind):
            agree = agree and np.array_equal(old, new)
            continue
        old_numbers = in_double_precision(old)
        new_numbers = in_double_precision(new)
        agree = agree and np.allclose(new_numbers, old_numbers, order["rtol"], order["atol"], equal_nan=True)
        largest = max(largest, largest_difference(old_numbers, new_numbers, np))
    tolerance = f"{order['atol']:g} + {order['rtol']:g} * |old|"
    closeness = f"the largest difference is {largest:.3g}, and the tolerance {tolerance}"
    verb = "agree" if agree else "differ"
    return bool(agree), f"its outputs {verb}: {closeness}"


def in_double_precision(array: Any) -> Any:
    return array.astype("complex128" if array.dtype.kind == "c" else "float64")


def largest_difference(old: Any, new: Any, np: Any) -> float:
    """Return the largest distance between two arrays. A NaN in only one of them is infinitely far."""
    differs = (old != new) & ~(np.isnan(old) & np.isnan(new))
    distances = np.abs(old[differs] - new[differs])
    return float(np.where(np.isnan(distances), np.inf, distances).max(initial=0))


def has_content(array: Any, np: Any) -> bool:
    return bool(array.size and (array.dtype.kind != "f" or np.isfinite(array).any()))


def log_failure(failure: Exception) -> str:
    """Print the traceback, and return the error as one short line."""
    traceback.print_exc()
    text = " ".join(str(failure).replace(f"{INPUT_FOLDER}/", "").split())
    return f"{type(failure).__name__}: {text[:300]}"


def examine(order: Order) -> ModelVerdict:
    """Load, feed, compare and train the model. Save its inputs and answers if it passes."""
    try:
        model = load(INPUT_FOLDER / order["model"], order)
    except Exception as failure:
        return ModelVerdict("load", f"it does not load: {log_failure(failure)}")
    try:
        np = importlib.import_module("numpy")
        inputs = inputs_for(model, np)
        fed_inputs = [array.astype(object) if array.dtype.kind in "SU" else array for array in inputs]
        prediction = model.predict(fed_inputs)
        answers = flatten_answer(prediction, np)
    except Exception as failure:
        return ModelVerdict("feed", f"it does not answer: {log_failure(failure)}")

    verdict = judge_answers(model, answers, order, np)
    if verdict.failed:
        return verdict
    message = verdict.message
    to_save = {f"in{index}": array for index, array in enumerate(inputs)}
    to_save.update({f"out{index}": array for index, array in enumerate(answers)})

    if model.train and has_reference() and "trained" not in np.load(INPUT_FOLDER / REFERENCE):
        message += "; no training step was compared, as the old side could not take one"
    elif model.train:
        try:
            model.train(fed_inputs, prediction)
        except Exception as failure:
            cause = log_failure(failure)
            if has_reference():
                return ModelVerdict("train", f"it answers alike, but fails in a training step: {cause}")
        else:
            to_save["trained"] = True
            message += "; it takes a training step"
    np.savez(OUTPUT_FOLDER / ANSWERS, **to_save)
    return ModelVerdict(None, message, model.loader)


def judge_answers(model: LoadedModel, answers: list[Any], order: Order, np: Any) -> ModelVerdict:
    """Compare the answers with the reference. On the old side, check that they can serve as one."""
    if has_reference():
        agree, closeness = compare_with_reference(answers, order, np)
        failed_stage = None if agree else "compare"
        return ModelVerdict(failed_stage, f"through {model.loaded_through}, {closeness}")
    if any(has_content(answer, np) for answer in answers):
        return ModelVerdict(None, f"it loads through {model.loaded_through}")
    return ModelVerdict("feed", "it answers with no number at all, which any version would match.")


def main() -> None:
    # This file's folder would lend its name to a module of the team's.
    del sys.path[0]
    verdict = examine(json.loads(sys.argv.pop()))
    print(verdict.message)
    (OUTPUT_FOLDER / VERDICT).write_text(json.dumps(verdict._asdict()), "utf-8")


if __name__ == "__main__":
    main()
