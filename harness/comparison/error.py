"""What went wrong in a finding, as values.

They come from what a program printed, never from our own words.
"""

import re
from dataclasses import dataclass

from harness.core.cache_paths import without_cache_paths
from harness.core.missing_names import missing_name

_EXCEPTION = re.compile(r"(?:\w+\.)*([A-Z]\w*(?:Error|Exception|Warning|Exit|NotFound)): (.*)")
# How Python and pytest report a check that failed.
_FAILED_CHECK = re.compile(r"assert\b|AssertionError|Failed:")
_REFUSED_ARGUMENT = re.compile(r"TypeError: .*(keyword|positional) argument")
_INSTALLED_MODULE = re.compile(r"-packages/(\w+)")


@dataclass(frozen=True)
class Error:
    """The error of a finding. Findings are grouped into causes, and packages are blamed, by these fields."""

    # One line that says it, such as `KeyError: 'loss'`.
    text: str
    # The name of its exception, or else a word for its sort. Errors of one sort at one line have one cause.
    sort: str = ""
    # Whether the text tells its cause. Two tests that both `assert 1 == 2` need not have the same.
    says_why: bool = False
    # The dotted name that is no longer there.
    missing: str | None = None
    # What the program itself printed about it, and the traceback before that.
    printed: str = ""
    traceback: str = ""

    @property
    def is_about_a_name(self) -> bool:
        """Whether an attribute or an argument was refused, which the package that has it does by itself."""
        return self.sort == "AttributeError" or bool(_REFUSED_ARGUMENT.match(self.text))

    @property
    def printed_without_paths(self) -> str:
        return without_cache_paths(self.printed)

    def modules_in_traceback(self) -> list[str]:
        """Return the top modules of the installed files in its traceback, the innermost first."""
        return _INSTALLED_MODULE.findall(self.traceback)[::-1]


def printed_error(printed: str, traceback: str = "", otherwise: str = "") -> Error:
    """Return the error that a program reported with these words.

    If they name no exception, `otherwise` says it in their place.
    """
    line = printed.partition("\n")[0]
    exception = None if line.startswith("assert") else _EXCEPTION.search(line)
    if exception:
        text = f"{exception[1]}: {exception[2]}"
        sort = exception[1]
    else:
        text = otherwise or line
        sort = "AssertionError" if line.startswith("assert") else re.split(r"\W", line)[0]
    return Error(
        text=without_cache_paths(text),
        sort=sort,
        says_why=bool(line) and not _FAILED_CHECK.match(text),
        missing=missing_name(line),
        printed=printed,
        traceback=traceback,
    )
