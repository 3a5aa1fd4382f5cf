"""Finds the command with which a line of a report ends, so that a page can offer it for copying."""

import re
import shlex
from itertools import pairwise
from typing import NamedTuple

from harness.reporters.report_folder import ReportFolder

_ENDS_WITH_A_COMMAND = re.compile(
    r"(?P<words>[^\n]*?:) (?P<command>(?:repro [a-z-]+|(?:\(?cd .+ && )?pip install) [^\n]+)"
)
_ENDS_WITH_OPTIONS = re.compile(r"(?P<words>[^\n]*?:) (?P<options>--(?:accept|hold|upgrade)[ =][^\n]+)")


class WordsAndCommand(NamedTuple):
    words: str
    command: str | None = None


def split_off_the_command(line: str, again: str | None, folder: ReportFolder) -> WordsAndCommand:
    """Return the line's words and its command. Options alone become the command `again`, with them added."""
    try:
        if match := _ENDS_WITH_A_COMMAND.fullmatch(line):
            return WordsAndCommand(match["words"], folder.sparing_the_report(match["command"]))
        match = _ENDS_WITH_OPTIONS.fullmatch(line)
        if match and again and (command := _with_options(again, shlex.split(match["options"]))):
            return WordsAndCommand(match["words"], folder.sparing_the_report(command))
    except ValueError:
        # Its quotes do not pair, so it is a sentence.
        pass
    return WordsAndCommand(line)


def _with_options(command: str, options: list[str]) -> str | None:
    """Return the command with more options, or None if it would then be of another upgrade."""
    words = shlex.split(command)
    end = words.index("--") if "--" in words else len(words)
    # A typed --upgrade replaces the one in the saved settings.
    names_its_upgrade = any(word.startswith("--upgrade") for word in words[:end])
    if any(option.startswith("--upgrade") for option in options) and not names_its_upgrade:
        return None
    is_a_value = [not option.startswith("--") for option in options]
    if any(first and second for first, second in pairwise(is_a_value)):
        # A sentence goes on after the options.
        return None
    return shlex.join([*words[:end], *options, *words[end:]])
