"""Runs the harness's own helpers (uv, compilers, git), which may use the network."""

import re
import shlex
import subprocess
from collections.abc import Mapping, Sequence
from pathlib import Path

from harness.core.errors import SetupError
from harness.core.text import shortened
from harness.system.launch import Command, launch
from harness.system.secrecy import redacted

TOOL_TIMEOUT = 3600
_COMPILER_ERROR = re.compile(r"^.*(?:: (?:fatal )?error: |CMake Error).*(?:\n(?:  .*)?){0,3}", re.MULTILINE)
_TOOL_ERROR = re.compile(r"^(?:error:|\s*\N{MULTIPLICATION SIGN})", re.MULTILINE)


def run_tool(
    purpose: str,
    arguments: Sequence[str | Path],
    folder: Path,
    variables: Mapping[str, str],
    timeout: float = TOOL_TIMEOUT,
) -> str:
    """Returns the tool's output, or fails with "cannot <purpose>" and the tool's own words."""
    words = [str(argument) for argument in arguments]
    captured = bytearray()
    ending = launch(Command(words, folder, variables, timeout=timeout), captured.extend)
    output = captured.decode(errors="replace")
    if ending.limit or ending.code:
        output = redacted(output)
        cause = f"it passed its {ending.limit} limit" if ending.limit else gist(output)
        transcript = f"$ {redacted(shlex.join(words))}\n{output}"
        raise SetupError(f"cannot {purpose}: {cause or f'exit code {ending.code}'}", transcript)
    return output


def git(folder: Path, *arguments: str) -> bytes | None:
    """Its output as it is. None where it fails, or there is no git."""
    try:
        done = subprocess.run(["git", *arguments], cwd=folder, stdin=subprocess.DEVNULL, capture_output=True)
    except (OSError, ValueError):
        return None
    return None if done.returncode else done.stdout


def gist(output: str) -> str:
    """The part of a failed tool's output that names the cause."""
    if compiler := _COMPILER_ERROR.search(output):
        return shortened(compiler[0], 600)
    start = _TOOL_ERROR.search(output)
    # A build backend's cause is at the end of its output, just before uv's hints.
    report = re.split(r"^\s*hint: ", output[start.start() if start else 0 :], flags=re.MULTILINE)[0]
    words = " ".join(re.sub(r"\n +cause:", ":", report).split()).removeprefix("error: ")
    return shortened(words if len(words) <= 700 else f"{words[:300]} ... {words[-400:]}", 710)
