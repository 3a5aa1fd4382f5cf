"""Collects the errors of a log, each with the frames that lead to it."""

import re
from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

# People ask about the last errors of a log, or the first lines of a paste. So many of each are kept.
MOST_ERRORS = 200
PASTED_LINES = 5
_FRAME = re.compile(
    r'\s*File "(?P<path>[^"]+)", line (?P<line>\d+)(?:, in (?P<function>\S+))?'
    # IPython's two spellings.
    r"|(?:File )?(?P<ipython_path>\S+\.py)(?::(?P<ipython_line>\d+),)? in "
)
# pytest names the innermost frame below the error.
_FRAME_BELOW_AN_ERROR = re.compile(r"(?P<path>\S+\.py):(?P<line>\d+): \w+$")
_ERROR = re.compile(r"\b[A-Za-z_][\w.]*(?:Error|Exception|Warning)\b(?:\(\w+\))?: ")
_IN_SITE_PACKAGES = re.compile(r".*\b(?:site|dist)-packages/(.+)")
_IN_PYTHON_ITSELF = re.compile(r"^<(?!ipython|stdin|string)|(?i:/lib/python\d[\d.]*/|/python\d*/lib/)")
_FAILED_TEST = re.compile(r"FAILED (\S+\.py::[^\s\[]+)")


@dataclass(frozen=True)
class Frame:
    """One frame of a traceback in a log."""

    path: str
    line: str | None = None
    function: str | None = None

    @property
    def installed_path(self) -> str | None:
        """The path within site-packages, or None for a file that is elsewhere."""
        match = _IN_SITE_PACKAGES.match(self.path)
        return match[1] if match else None


@dataclass
class LoggedFailure:
    """An error in a log."""

    # The whole line that has the error.
    error: str
    # False if the line only mentions an error, as a test runner's summary does.
    was_raised: bool
    # The frames of Python's own library are left out.
    frames: list[Frame] = field(default_factory=list)


class FailureCollector:
    """The errors of a log, collected while its lines pass through to the search for signatures."""

    def __init__(self) -> None:
        self.errors: deque[LoggedFailure] = deque(maxlen=MOST_ERRORS)
        self.first_lines: list[str] = []
        self.last_line = ""
        self.failed_test: str | None = None
        # The frames of the traceback whose error has not come yet.
        self._pending_frames: deque[Frame] = deque(maxlen=1000)

    def watch(self, lines: Iterable[str]) -> Iterator[str]:
        """Yield the lines unchanged, and collect what they show."""
        for line in lines:
            yield line
            text = line[:1000].strip()
            if text:
                self._read(text)

    def last_raised(self) -> LoggedFailure | None:
        """Return the last raised error. One with frames goes first, since a summary repeats it without."""
        raised = [failure for failure in self.errors if failure.was_raised]
        with_frames = [failure for failure in raised if failure.frames]
        if with_frames:
            return with_frames[-1]
        return raised[-1] if raised else None

    def _read(self, text: str) -> None:
        self.last_line = text
        if len(self.first_lines) < PASTED_LINES:
            self.first_lines.append(text)
        if test := _FAILED_TEST.match(text):
            self.failed_test = test[1]

        if frame := _FRAME.match(text):
            path = frame["path"] or frame["ipython_path"]
            line = frame["line"] or frame["ipython_line"]
            _add_frame(self._pending_frames, path, line, frame["function"])
        elif self.errors and (frame := _FRAME_BELOW_AN_ERROR.match(text)):
            _add_frame(self.errors[-1].frames, frame["path"], frame["line"], None)
        elif text.startswith("Traceback "):
            self._pending_frames.clear()
        elif ": " in text and (error := _ERROR.search(text)):
            self._add_error(text, was_raised=error.start() == 0)

    def _add_error(self, text: str, *, was_raised: bool) -> None:
        failure = LoggedFailure(text, was_raised)
        if was_raised:
            failure.frames.extend(self._pending_frames)
            self._pending_frames.clear()
        self.errors.append(failure)


def _add_frame(frames: list[Frame] | deque[Frame], path: str, line: str | None, function: str | None) -> None:
    """Append the frame, unless it is in Python's own library."""
    frame = Frame(path.replace("\\", "/"), line, function)
    if frame.installed_path or not _IN_PYTHON_ITSELF.search(frame.path):
        frames.append(frame)
