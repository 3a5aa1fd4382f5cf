"""The stand-in of keras_2/, as a later release."""

from pathlib import Path

_code = Path(__file__).parents[1] / "keras_2/keras.py"
exec(compile(_code.read_text(), _code, "exec"))
__version__ = "3.0"
