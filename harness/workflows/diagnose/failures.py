"""The errors of a log, each with the frames that lead to it. Pure."""

import re
from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

# The last errors of a log, and the first lines of a paste, are what people ask about.
MOST_ERRORS, PASTED_LINES = 200, 5
_FRAME = re.compile(
    r'\s*File "(?P<path>[^"]+)", line (?P<line>\d+)(?:, in (?P<function>\S+))?'
    # IPython's two spellings.
    r"|(?:File )?(?P<ipython>\S+\.py)(?::(?P<at>\d+),)? in "
)
# pytest names the innermost frame below the error.
_RAISED_AT = re.compile(r"(\S+\.py):(\d+): \w+$")
_ERROR = re.compile(r"\b[A-Za-z_][\w.]*(?:Error|Exception|Warning)\b(?:\(\w+\))?: ")
_INSTALLED = re.compile(r".*\b(?:site|dist)-packages/(.+)")
_OF_PYTHON = re.compile(r"^<(?!ipython|stdin|string)|(?i:/lib/python\d[\d.]*/|/python\d*/lib/)")
_FAILED_TEST = re.compile(r"FAILED (\S+\.py::[^\s\[]+)")


@dataclass(frozen=True)
class Frame:
    path: str
    line: str | None = None
    function: str | None = None

    @property
    def installed(self) -> str | None:
        """Its path within site-packages."""
        return found[1] if (found := _INSTALLED.match(self.path)) else None


@dataclass
class LoggedFailure:
    """`frames` are without those of Python's own library. `raised` is false for a mention of an error."""

    error: str
    raised: bool
    frames: list[Frame] = field(default_factory=list)


class Failures:
    def __init__(self) -> None:
        self.errors: deque[LoggedFailure] = deque(maxlen=MOST_ERRORS)
        self.first_lines: list[str] = []
        self.last_line = ""
        self.failed_test: str | None = None

    def watch(self, lines: Iterable[str]) -> Iterator[str]:
        frames: deque[Frame] = deque(maxlen=1000)
        for line in lines:
            yield line
            text = line[:1000].strip()
            self.last_line = text or self.last_line
            if text and len(self.first_lines) < PASTED_LINES:
                self.first_lines.append(text)
            if frame := _FRAME.match(text):
                frames += _own(
                    frame["path"] or frame["ipython"], frame["line"] or frame["at"], frame["function"]
                )
            elif (below := _RAISED_AT.match(text)) and self.errors:
                self.errors[-1].frames += _own(below[1], below[2], None)
            elif text.startswith("Traceback "):
                frames.clear()
            elif ": " in text and (error := _ERROR.search(text)):
                raised = error.start() == 0
                self.errors.append(LoggedFailure(text, raised, list(frames) if raised else []))
                if raised:
                    frames.clear()
            if test := _FAILED_TEST.match(text):
                self.failed_test = test[1]

    def last(self) -> LoggedFailure | None:
        """A summary repeats an error without its frames, so one that has them goes first."""
        raised = [one for one in reversed(self.errors) if one.raised]
        return next((one for one in raised if one.frames), next(iter(raised), None))


def _own(path: str, line: str | None, function: str | None) -> list[Frame]:
    frame = Frame(path.replace("\\", "/"), line, function)
    return [frame] if frame.installed or not _OF_PYTHON.search(frame.path) else []
