"""Runs the harness's own helpers (uv, compilers), which may use the network."""

import re
import shlex
from collections.abc import Mapping, Sequence
from pathlib import Path

from harness.core.errors import SetupError
from harness.core.text import shortened
from harness.system.launch import Command, launch
from harness.system.secrecy import Secret, Secrets, redacted, secrets_among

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
    """Return the tool's output, or fail with "cannot <purpose>" and the tool's own words."""
    command = Command([str(argument) for argument in arguments], folder, variables, timeout=timeout)
    return run_command(purpose, command, Secrets())


def run_command(purpose: str, command: Command, secrets: Secrets) -> str:
    """Return a command's output, or fail as `run_tool` does.

    A failure shows none of these secrets, and none of those among the command's variables.
    """
    captured = bytearray()
    ending = launch(command, captured.extend)
    output = captured.decode(errors="replace")
    if ending.limit or ending.code:
        # Only whole values, since a piece of one may be the path or the name that the failure is about.
        secrets.add(Secret(secret.value, is_certain=False) for secret in secrets_among(command.variables))
        output = secrets.masked(output)
        cause = f"it passed its {ending.limit} limit" if ending.limit else failure_summary(output)
        transcript = f"$ {redacted(shlex.join(command.arguments))}\n{output}"
        raise SetupError(f"cannot {purpose}: {cause or f'exit code {ending.code}'}", transcript)
    return output


def failure_summary(output: str) -> str:
    """Return the part of a failed tool's output that names the cause."""
    compiler_error = _COMPILER_ERROR.search(output)
    if compiler_error:
        return shortened(compiler_error[0], 600)
    report = output
    tool_error = _TOOL_ERROR.search(output)
    if tool_error:
        report = output[tool_error.start() :]
    # A build backend's cause is at the end of its output, just before uv's hints.
    report = re.split(r"^\s*hint: ", report, flags=re.MULTILINE)[0]
    report = re.sub(r"\n +cause:", ":", report)
    summary = " ".join(report.split()).removeprefix("error: ")
    if len(summary) > 700:
        summary = f"{summary[:300]} ... {summary[-400:]}"
    return shortened(summary, 710)
