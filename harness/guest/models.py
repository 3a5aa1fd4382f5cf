"""Loads a saved model, feeds it, and compares its answers with those of the other side.

models.py ORDER

ORDER is JSON. With a reference among its inputs, it feeds what the reference was fed.
"""

from __future__ import annotations

import importlib
import importlib.util
import json
import os
import sys
import traceback
from pathlib import Path
from typing import Any, Callable, Dict, List, Tuple

ANSWERS, REFERENCE, VERDICT = "answers.npz", "reference.npz", "verdict.json"
ROOT = Path(__file__).parent.parent
BATCH, FREE_SIZE = 4, 32

# Each input's name, shape and type; and what takes the inputs in that order.
Signature = List[Tuple[str, List[Any], str]]
Loaded = Tuple[Signature, Callable[[List[Any]], Any], str]
Order = Dict[str, Any]


def load(path: Path, order: Order) -> Loaded:
    # As for a script of the team's, beside which its modules come before the packages.
    sys.path[:0] = [os.getcwd()] * bool(order["modules"])
    modules = [importlib.import_module(name) for name in order["modules"]]
    if path.suffix == ".tflite":
        return load_lite(path)
    # Only a folder that Keras wrote can be loaded as a Keras model. Before 2.5 it had no file of its own.
    if path.is_dir() and not path.suffix and (order["graph"] or not written_by_keras(path)):
        return load_graph(path)
    return load_keras(path, order, modules)


def written_by_keras(folder: Path) -> bool:
    return (folder / "keras_metadata.pb").exists() or b"_tf_keras_" in (
        folder / "saved_model.pb"
    ).read_bytes()


def load_keras(path: Path, order: Order, modules: list[Any]) -> Loaded:
    name = order["keras"]
    if name != "keras" and importlib.util.find_spec(name) is None:
        name = "tensorflow" if importlib.util.find_spec("tensorflow") else "keras"
    keras = importlib.import_module(name)
    keras, how = (keras.keras, "tf.keras") if name == "tensorflow" else (keras, name)
    options: dict[str, Any] = {} if order["compile"] else {"compile": False}
    if order["unsafe"] and hasattr(getattr(keras, "config", None), "enable_unsafe_deserialization"):
        options["safe_mode"] = False
    own = {
        key: one
        for module in modules
        for key, one in vars(module).items()
        if getattr(one, "__module__", None) == module.__name__
    }
    model = keras.models.load_model(str(path), custom_objects=own or None, **options)
    inputs = getattr(model, "inputs", None) or []
    signature = [
        (one.name.split(":")[0], list(one.shape), getattr(one.dtype, "name", one.dtype)) for one in inputs
    ]
    structure = getattr(model, "_inputs_struct", None) or getattr(model, "_nested_inputs", None)

    def predict(arrays: list[Any]) -> Any:
        if isinstance(structure, dict):
            return model.predict(
                {
                    key: arrays[[id(one) for one in inputs].index(id(tensor))]
                    for key, tensor in structure.items()
                },
                verbose=0,
            )
        return model.predict(arrays if len(arrays) > 1 else arrays[0], verbose=0)

    return signature, predict, f"{how}.models.load_model"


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

    return signature, predict, "tf.saved_model.load"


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

    return (
        [(one["name"], list(one["shape"]), one["dtype"].__name__) for one in details],
        predict,
        "the TFLite interpreter",
    )


def inputs_for(signature: Signature, np: Any) -> list[Any]:
    if (ROOT / "in" / REFERENCE).exists():
        stored = np.load(ROOT / "in" / REFERENCE)
        return [stored[f"in{index}"] for index in range(sum(key.startswith("in") for key in stored))]
    if (ROOT / "in/inputs.npz").exists():
        given = dict(np.load(ROOT / "in/inputs.npz"))
        by_name = signature and all(name in given for name, _, _ in signature)
        return [given[name] for name, _, _ in signature] if by_name else list(given.values())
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
    return [
        array.astype("S")
        if array.dtype.kind in "OU"
        else array.astype("float32")
        if array.dtype.kind == "V"
        else array
    ]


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


def examine(order: Order) -> tuple[str | None, str]:
    """The stage that failed, if one did, and what there is to say."""
    stage = "load"
    try:
        signature, predict, how = load(ROOT / "in" / order["model"], order)
        stage, np = "feed", importlib.import_module("numpy")
        arrays = inputs_for(signature, np)
        answers = flattened(
            predict([array.astype(object) if array.dtype.kind in "SU" else array for array in arrays]), np
        )
    except Exception as failure:
        traceback.print_exc()
        text = " ".join(str(failure).replace(str(ROOT / "in") + "/", "").split())
        return (
            stage,
            f"it does not {'load' if stage == 'load' else 'answer'}: {type(failure).__name__}: {text[:300]}",
        )
    named = {
        f"{kind}{index}": one
        for kind, group in (("in", arrays), ("out", answers))
        for index, one in enumerate(group)
    }
    np.savez(ROOT / "out" / ANSWERS, **named)
    if (ROOT / "in" / REFERENCE).exists():
        agree, said = difference(answers, order, np)
        return (None if agree else "compare"), f"through {how}, {said}"
    if not any(one.size and (one.dtype.kind != "f" or np.isfinite(one).any()) for one in answers):
        return "feed", "it answers with no number at all, which any version would match."
    return None, f"it loads through {how}"


if __name__ == "__main__":
    # This file's folder would lend its name to a module of the team's.
    del sys.path[0]
    failed, said = examine(json.loads(sys.argv.pop()))
    print(said)
    (ROOT / "out" / VERDICT).write_text(json.dumps({"failed": failed, "said": said}))
