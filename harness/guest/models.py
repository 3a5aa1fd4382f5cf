"""Loads a saved model, feeds it, and compares its answers with those of the other side.

models.py ORDER

ORDER is JSON. With a reference among its inputs, it feeds what the reference was fed.
"""

from __future__ import annotations

import importlib
import importlib.util
import json
import os
import runpy
import sys
import traceback
from pathlib import Path
from typing import Any, Callable, Dict, List, NamedTuple, Tuple

ANSWERS, REFERENCE, VERDICT = "answers.npz", "reference.npz", "verdict.json"
ROOT = Path(__file__).parent.parent
BATCH, FREE_SIZE = 4, 32
PICKLES = (".joblib", ".pkl", ".pickle", ".sav")

# Each input's name, shape and type.
Signature = List[Tuple[str, List[Any], str]]
Order = Dict[str, Any]


class Loaded(NamedTuple):
    """`predict` takes the inputs in the order of their `names`. `train` takes the answers to them too.

    `loader` is the end of the name of the function that loaded it, however the team's code spells the start.
    """

    names: Callable[[], list[str]]
    made_up_inputs: Callable[[Any], list[Any]]
    predict: Callable[[list[Any]], Any]
    how: str
    loader: str
    train: Callable[[list[Any], Any], None] | None = None


def with_signature(signature: Signature, *rest: Any) -> Loaded:
    return Loaded(lambda: [name for name, _, _ in signature], lambda np: made_up(signature, np), *rest)


def load(path: Path, order: Order) -> Loaded:
    # As for a script of the team's, beside which its modules come before the packages.
    sys.path[:0] = [os.getcwd()] * bool(order["modules"])
    modules = [importlib.import_module(name) for name in order["modules"]]
    own = {
        key: one
        for module in modules
        for key, one in vars(module).items()
        if getattr(one, "__module__", None) == module.__name__
    }
    if path.suffix in PICKLES:
        estimator = runpy.run_path(str(ROOT / "in/estimators.py"))["Estimator"](path, own)
        return Loaded(
            estimator.names, estimator.made_up_inputs, estimator.answers, estimator.how, estimator.how
        )
    if path.suffix == ".tflite":
        return load_lite(path)
    # Only a folder that Keras wrote can be loaded as a Keras model. Before 2.5 it had no file of its own.
    if path.is_dir() and not path.suffix and (order["graph"] or not written_by_keras(path)):
        return load_graph(path)
    return load_keras(path, order, own)


def written_by_keras(folder: Path) -> bool:
    return (folder / "keras_metadata.pb").exists() or b"_tf_keras_" in (
        folder / "saved_model.pb"
    ).read_bytes()


def load_keras(path: Path, order: Order, own: dict[str, Any]) -> Loaded:
    name = order["keras"]
    if name != "keras" and importlib.util.find_spec(name) is None:
        name = "tensorflow" if importlib.util.find_spec("tensorflow") else "keras"
    keras = importlib.import_module(name)
    keras, how = (keras.keras, "tf.keras") if name == "tensorflow" else (keras, name)
    options: dict[str, Any] = {} if order["compile"] else {"compile": False}
    if order["unsafe"] and hasattr(getattr(keras, "config", None), "enable_unsafe_deserialization"):
        options["safe_mode"] = False
    model = keras.models.load_model(str(path), custom_objects=own or None, **options)
    inputs = getattr(model, "inputs", None) or []
    signature = [
        (one.name.split(":")[0], list(one.shape), getattr(one.dtype, "name", one.dtype)) for one in inputs
    ]
    structure = getattr(model, "_inputs_struct", None) or getattr(model, "_nested_inputs", None)

    def arranged(arrays: list[Any]) -> Any:
        if isinstance(structure, dict):
            return {key: arrays[list(map(id, inputs)).index(id(one))] for key, one in structure.items()}
        return arrays if len(arrays) > 1 else arrays[0]

    def train(arrays: list[Any], answers: Any) -> None:
        """Its own answers are the targets."""
        if order["trains"] == "compiled anew":
            model.compile("sgd", "mse")
        takes_labels = "sparse" in str(getattr(model, "loss", "")).lower()
        model.fit(
            arranged(arrays), answers.argmax(-1) if takes_labels else answers, len(arrays[0]), verbose=0
        )

    return with_signature(
        signature,
        lambda arrays: model.predict(arranged(arrays), verbose=0),
        f"{how}.models.load_model",
        "load_model",
        train if order["trains"] else None,
    )


def load_graph(path: Path) -> Loaded:
    tf = importlib.import_module("tensorflow")
    loaded = tf.compat.v2.saved_model.load(str(path))
    function = loaded.signatures.get("serving_default") or loaded.signatures[min(loaded.signatures)]
    specs = sorted(function.structured_input_signature[1].items())
    signature = [
        (key, [None] if spec.shape.rank is None else spec.shape.as_list(), spec.dtype.name)
        for key, spec in specs
    ]

    def predict(arrays: list[Any], kept: object = loaded) -> Any:
        """`kept` holds the function's variables alive."""
        return function(**{key: tf.constant(array, spec.dtype) for (key, spec), array in zip(specs, arrays)})

    return with_signature(signature, predict, "tf.saved_model.load", "saved_model.load")


def load_lite(path: Path) -> Loaded:
    for name in ("tensorflow", "ai_edge_litert.interpreter", "tflite_runtime.interpreter"):
        if importlib.util.find_spec(name.split(".")[0]):
            break
    module = importlib.import_module(name)
    interpreter = (module.lite if name == "tensorflow" else module).Interpreter(model_path=str(path))
    details = interpreter.get_input_details()

    def predict(arrays: list[Any]) -> Any:
        for one, array in zip(details, arrays):
            if list(array.shape) != list(one["shape"]):
                interpreter.resize_tensor_input(one["index"], array.shape)
        interpreter.allocate_tensors()
        for one, array in zip(details, arrays):
            interpreter.set_tensor(one["index"], array.astype(one["dtype"]))
        interpreter.invoke()
        return [interpreter.get_tensor(one["index"]) for one in interpreter.get_output_details()]

    return with_signature(
        [(one["name"], list(one["shape"]), one["dtype"].__name__) for one in details],
        predict,
        "the TFLite interpreter",
        "Interpreter",
    )


def inputs_for(model: Loaded, np: Any) -> list[Any]:
    if (ROOT / "in" / REFERENCE).exists():
        stored = np.load(ROOT / "in" / REFERENCE)
        return [stored[f"in{index}"] for index in range(sum(key.startswith("in") for key in stored))]
    if (ROOT / "in/inputs.npz").exists():
        given = dict(np.load(ROOT / "in/inputs.npz"))
        by_name = model.names() and all(name in given for name in model.names())
        return [given[name] for name in model.names()] if by_name else list(given.values())
    return model.made_up_inputs(np)


def made_up(signature: Signature, np: Any) -> list[Any]:
    if not signature:
        raise ValueError("the model does not say what it takes")
    random, arrays = np.random.RandomState(0), []
    for _, sizes, kind in signature:
        sizes = [getattr(size, "value", size) for size in sizes]
        shape = [size or (FREE_SIZE if axis else BATCH) for axis, size in enumerate(sizes)]
        if "str" in kind or "bytes" in kind:
            arrays.append(random.choice(["a b", "the cat", "1"], shape))
        elif "float" in kind or "complex" in kind:
            arrays.append(random.uniform(0, 1, shape).astype("float32" if kind == "bfloat16" else kind))
        else:
            # Bytes are pixels or quantized. Other integers are indices, of which only the lowest are safe.
            arrays.append(random.randint(0, 128 if kind.endswith("int8") else 2, shape).astype(kind))
    return arrays


def flattened(answer: Any, np: Any) -> list[Any]:
    if isinstance(answer, dict):
        answer = [answer[key] for key in sorted(answer)]
    if isinstance(answer, (list, tuple)):
        return [array for part in answer for array in flattened(part, np)]
    array = np.asarray(answer)
    if array.dtype.kind in "OU":
        # Labels need not be ASCII.
        encoded = [one if isinstance(one, bytes) else str(one).encode() for one in array.flat]
        return [np.array(encoded, "S").reshape(array.shape)]
    return [array.astype("float32") if array.dtype.kind == "V" else array]


def difference(answers: list[Any], order: Order, np: Any) -> tuple[bool, str]:
    """Whether they agree with the reference, and how closely."""
    stored = np.load(ROOT / "in" / REFERENCE)
    expected = [stored[f"out{index}"] for index in range(sum(key.startswith("out") for key in stored))]
    shapes = [[array.shape for array in arrays] for arrays in (expected, answers)]
    if shapes[0] != shapes[1]:
        return False, f"its outputs had the shapes {shapes[0]}, and now have {shapes[1]}"
    agree, largest = True, 0.0
    for old, new in zip(expected, answers):
        if "S" in (old.dtype.kind, new.dtype.kind):
            agree = agree and np.array_equal(old, new)
            continue
        old, new = (
            array.astype("complex128" if array.dtype.kind == "c" else "float64") for array in (old, new)
        )
        agree = agree and np.allclose(new, old, order["rtol"], order["atol"], equal_nan=True)
        differs = (old != new) & ~(np.isnan(old) & np.isnan(new))
        gaps = np.abs(old[differs] - new[differs])
        largest = max(largest, float(np.where(np.isnan(gaps), np.inf, gaps).max(initial=0)))
    tolerance = f"{order['atol']:g} + {order['rtol']:g} * |old|"
    closeness = f"the largest difference is {largest:.3g}, and the tolerance {tolerance}"
    return bool(agree), f"its outputs {'agree' if agree else 'differ'}: {closeness}"


def told(failure: Exception) -> str:
    traceback.print_exc()
    text = " ".join(str(failure).replace(str(ROOT / "in") + "/", "").split())
    return f"{type(failure).__name__}: {text[:300]}"


class Verdict(NamedTuple):
    """The stage that failed, if one did, what there is to say, and the loader of a model that passed."""

    failed: str | None
    said: str
    loader: str | None = None


def examine(order: Order) -> Verdict:
    stage, reference = "load", ROOT / "in" / REFERENCE
    try:
        model = load(ROOT / "in" / order["model"], order)
        stage, np = "feed", importlib.import_module("numpy")
        arrays = inputs_for(model, np)
        fed = [array.astype(object) if array.dtype.kind in "SU" else array for array in arrays]
        predicted = model.predict(fed)
        answers = flattened(predicted, np)
    except Exception as failure:
        return Verdict(stage, f"it does not {'load' if stage == 'load' else 'answer'}: {told(failure)}")
    if reference.exists():
        agree, said = difference(answers, order, np)
        said = f"through {model.how}, {said}"
        if not agree:
            return Verdict("compare", said)
    elif any(one.size and (one.dtype.kind != "f" or np.isfinite(one).any()) for one in answers):
        said = f"it loads through {model.how}"
    else:
        return Verdict("feed", "it answers with no number at all, which any version would match.")
    named = {
        f"{kind}{index}": one
        for kind, group in (("in", arrays), ("out", answers))
        for index, one in enumerate(group)
    }
    if model.train and reference.exists() and "trained" not in np.load(reference):
        said += "; no training step was compared, as the old side could not take one"
    elif model.train:
        try:
            model.train(fed, predicted)
            named["trained"], said = True, f"{said}; it takes a training step"
        except Exception as failure:
            cause = told(failure)
            if reference.exists():
                return Verdict("train", f"it answers alike, but fails in a training step: {cause}")
    np.savez(ROOT / "out" / ANSWERS, **named)
    return Verdict(None, said, model.loader)


if __name__ == "__main__":
    # This file's folder would lend its name to a module of the team's.
    del sys.path[0]
    verdict = examine(json.loads(sys.argv.pop()))
    print(verdict.said)
    (ROOT / "out" / VERDICT).write_text(json.dumps(verdict._asdict()), "utf-8")
