"""Finds what first went wrong in an exception that Keras has wrapped, and the team's line at which it did."""

from __future__ import annotations

import os
import re
import traceback

LONGEST_MESSAGE = 1000
_COLOUR_OR_ADDRESS = re.compile(r"\x1b\[\d+m| at 0x[\da-f]+")
_NO_ATTRIBUTE = re.compile(r"AttributeError: '(\w+)' object has no attribute '(\w+)'")
_OWN_FOLDER = os.path.dirname(__file__)


def wrapped_in(failure: BaseException) -> list[BaseException]:
    """Return an exception and those whose words it repeats, the innermost last."""
    chain = [failure]
    while True:
        inner = chain[-1].__cause__ or chain[-1].__context__
        if not isinstance(inner, Exception) or inner in chain:
            return chain
        words = str(inner.args[0] if inner.args else "").strip().partition("\n")[0]
        if not words or words not in str(chain[-1]):
            return chain
        chain.append(inner)


def message_of(failure: BaseException) -> str:
    """Return the line that says what went wrong, such as `KeyError: 'loss'`."""
    innermost = wrapped_in(failure)[-1]
    lines = _COLOUR_OR_ADDRESS.sub("", str(innermost)).strip().split("\n")
    return f"{type(innermost).__name__}: {lines[0].strip()}"[:LONGEST_MESSAGE]


def missing_attribute(failure: BaseException) -> tuple[str, str] | None:
    """Return the name of the class and of the attribute, if the failure says that an object lacks one."""
    match = _NO_ATTRIBUTE.match(message_of(failure))
    return (match[1], match[2]) if match else None


def frames_of(failure: BaseException) -> list[traceback.FrameSummary]:
    """Return the frames through which it went, without those of this package, the innermost last."""
    frames: dict[tuple[str, int | None], traceback.FrameSummary] = {}
    for exception in wrapped_in(failure):
        for frame in traceback.extract_tb(exception.__traceback__):
            if not frame.filename.startswith(_OWN_FOLDER):
                frames.pop((frame.filename, frame.lineno), None)
                frames[frame.filename, frame.lineno] = frame
    return list(frames.values())
