"""Carries out a notebook's magics and `!` lines, which the harness has made calls of `get_ipython()`."""

from __future__ import annotations

import os
import re
import runpy
import shlex
import subprocess
import sys
from typing import Any, Callable

# A command that installs or lists packages is left out, since the side already has its own.
_PACKAGE_COMMAND = re.compile(
    r"\b(pip[\d.]*|conda|mamba|micromamba|apt(-get)?|uv|poetry|pipenv)\b"
    r".*\b((un)?install|add|sync|update|list|freeze|show)\b"
)
_SHELL_ALIASES = ("ls", "cat", "cp", "mv", "rm", "mkdir", "rmdir", "pwd")
# These change how a notebook looks or is edited, and none of its values.
_WITHOUT_EFFECT = re.compile(
    r"matplotlib|(re)?load_ext|autoreload|aimport|config|precision|xmode|pdb|autosave|tensorboard|watermark"
    r"|who\w*|pinfo2?|lsmagic|history|pip|conda|mamba|uv|html|markdown|latex|javascript|js|svg"
)
_TIMING_OPTIONS = re.compile(r"^(\s*-([nrp] ?\d+|[a-z]\b))*\s*")
_PLACEHOLDER = re.compile(r"\{([^{}]+)\}|\$(\w+)")


class NotebookShell:
    """The stand-in for IPython's shell, whose public names it has.

    It calls `report_skipped` with each magic that it does not know.
    """

    def __init__(self, namespace: dict[str, Any], report_skipped: Callable[[str], None]) -> None:
        self.user_ns = namespace
        self._report_skipped = report_skipped

    def system(self, command: str) -> None:
        """Run `!command`."""
        if not _PACKAGE_COMMAND.search(command):
            subprocess.run(["bash", "-c", self._expand(command)])

    def getoutput(self, command: str) -> list[str]:
        """Run `lines = !command`."""
        if _PACKAGE_COMMAND.search(command):
            return []
        return subprocess.getoutput(self._expand(command)).splitlines()

    def run_line_magic(self, name: str, line: str) -> Any:
        """Run `%name line`."""
        if name == "cd":
            folder = self._expand(line).strip("'\" ")
            os.chdir(os.path.expanduser(folder or "~"))
        elif name in ("env", "set_env"):
            self._set_variable(line)
        elif name == "time":
            return eval(line, self.user_ns)
        elif name in ("timeit", "prun"):
            exec(_TIMING_OPTIONS.sub("", line), dict(self.user_ns))
        elif name == "run" and ".ipynb" not in line:
            self._run_script(line)
        elif name in ("sx", "system"):
            self.system(line)
        elif name in _SHELL_ALIASES:
            self.system(f"{name} {line}")
        elif not _WITHOUT_EFFECT.fullmatch(name):
            self._report_skipped(f"%{name}")
        return None

    def run_cell_magic(self, name: str, line: str, body: str) -> None:
        """Run a cell that starts with `%%name line`."""
        if name in ("writefile", "file"):
            *options, path = shlex.split(line)
            # Its only option is --append.
            mode = "a" if options else "w"
            with open(path, mode, encoding="utf-8") as file:
                file.write(body)
        elif name in ("bash", "sh"):
            subprocess.run([name, "-c", _without_package_commands(body)], check=True)
        elif not _WITHOUT_EFFECT.fullmatch(name):
            self._report_skipped(f"%%{name}")

    def _set_variable(self, line: str) -> None:
        words = re.split("[= ]", self._expand(line).strip(), maxsplit=1)
        # Without a value, the magic only shows the variable.
        if len(words) == 2:
            variable, value = words
            os.environ[variable] = value

    def _run_script(self, line: str) -> None:
        arguments = [word for word in shlex.split(self._expand(line)) if word != "-i"]
        notebook_arguments = sys.argv
        sys.argv = arguments
        try:
            script_namespace = runpy.run_path(arguments[0], dict(self.user_ns), "__main__")
        finally:
            sys.argv = notebook_arguments
        for name, value in script_namespace.items():
            if not name.startswith("__"):
                self.user_ns[name] = value

    def _expand(self, command: str) -> str:
        """Fill in `{expression}` and `$name`, where they are Python's."""

        def evaluate(placeholder: re.Match[str]) -> str:
            try:
                return str(eval(placeholder[1] or placeholder[2], self.user_ns))
            except Exception:
                return placeholder[0]

        return _PLACEHOLDER.sub(evaluate, command)


def _without_package_commands(script: str) -> str:
    """Replace each command that installs or lists packages by one that does nothing."""
    lines = script.replace("\\\n", " ").split("\n")
    return "\n".join(":" if _PACKAGE_COMMAND.search(line) else line for line in lines)
