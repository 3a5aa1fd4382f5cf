"""Runs a notebook's cells from top to bottom, without IPython, which a side may not have.

The harness has made Python of each cell, in which magics and `!` lines are calls of `get_ipython()`.
"""

from __future__ import annotations

import ast
import builtins
import inspect
import os
import re
import runpy
import shlex
import subprocess
import sys
from pathlib import Path
from typing import Any, Callable

from .loading import Watcher
from .syntax import is_print

_INSTALLS = re.compile(
    r"\b(pip[\d.]*|conda|mamba|micromamba|apt(-get)?|uv|poetry|pipenv)\b.*\b((un)?install|add|sync|update|list|freeze|show)\b"
)
_SHELL_ALIASES = ("ls", "cat", "cp", "mv", "rm", "mkdir", "rmdir", "pwd", "sx", "system")
# These change how a notebook looks or is edited, and none of its values.
_WITHOUT_EFFECT = re.compile(
    r"matplotlib|(re)?load_ext|autoreload|aimport|config|precision|xmode|pdb|autosave|tensorboard|watermark|who\w*"
    r"|pinfo2?|lsmagic|history|pip|conda|mamba|uv|html|markdown|latex|javascript|js|svg"
)
# Python 3.7 has none.
_TOP_LEVEL_AWAIT = getattr(ast, "PyCF_ALLOW_TOP_LEVEL_AWAIT", 0)


class Shell:
    """What `get_ipython()` gives. It calls `skipped` with each magic that it does not know."""

    def __init__(self, names: dict[str, Any], skipped: Callable[[str], None]) -> None:
        self.user_ns, self._skipped = names, skipped

    def system(self, command: str) -> None:
        if not _INSTALLS.search(command):
            subprocess.run(["bash", "-c", self._expanded(command)])

    def getoutput(self, command: str) -> list[str]:
        return [] if _INSTALLS.search(command) else subprocess.getoutput(self._expanded(command)).splitlines()

    def run_line_magic(self, name: str, line: str) -> Any:
        if name == "cd":
            os.chdir(os.path.expanduser(self._expanded(line).strip("'\" ") or "~"))
        elif name in ("env", "set_env"):
            variable, *value = re.split("[= ]", self._expanded(line).strip(), maxsplit=1)
            os.environ.update(zip([variable], value))
        elif name == "time":
            return eval(line, self.user_ns)
        elif name in ("timeit", "prun"):
            exec(re.sub(r"^(\s*-([nrp] ?\d+|[a-z]\b))*\s*", "", line), dict(self.user_ns))
        elif name == "run" and ".ipynb" not in line:
            self._run([word for word in shlex.split(self._expanded(line)) if word != "-i"])
        elif name in _SHELL_ALIASES:
            self.system(line if name in ("sx", "system") else f"{name} {line}")
        elif not _WITHOUT_EFFECT.fullmatch(name):
            self._skipped(f"%{name}")
        return None

    def run_cell_magic(self, name: str, line: str, body: str) -> None:
        if name in ("writefile", "file"):
            *options, path = shlex.split(line)
            with open(path, "a" if options else "w", encoding="utf-8") as file:
                file.write(body)
        elif name in ("bash", "sh"):
            kept = [":" if _INSTALLS.search(one) else one for one in body.replace("\\\n", " ").split("\n")]
            subprocess.run([name, "-c", "\n".join(kept)], check=True)
        elif not _WITHOUT_EFFECT.fullmatch(name):
            self._skipped(f"%%{name}")

    def _run(self, words: list[str]) -> None:
        before, sys.argv = sys.argv, words
        try:
            found = runpy.run_path(words[0], dict(self.user_ns), "__main__")
        finally:
            sys.argv = before
        self.user_ns.update({name: one for name, one in found.items() if not name.startswith("__")})

    def _expanded(self, command: str) -> str:
        """With `{expression}` and `$name` filled in, where they are Python's."""

        def value(found: re.Match[str]) -> str:
            try:
                return str(eval(found[1] or found[2], self.user_ns))
            except Exception:
                return found[0]

        return re.sub(r"\{([^{}]+)\}|\$(\w+)", value, command)


def run_notebook(
    watcher: Watcher, order: dict[str, Any], names: dict[str, Any], scratch: Path, failed: Callable[..., None]
) -> list[int]:
    """It goes on past a cell that fails. Gives the sites of what it ends with."""
    path = order["path"]
    file = watcher.own.name_of(path)
    # As in Jupyter, it runs in its own folder.
    os.chdir(os.path.dirname(path) or ".")
    sys.path.insert(0, os.getcwd())
    shell = Shell(names, lambda magic: watcher.events.write("skipped", what=f"{magic}, which was not run"))
    vars(builtins).update(get_ipython=lambda: shell, display=lambda *values, **_: print(*values, sep="\n"))

    cells = []
    for cell in order["cells"]:
        # A file, so that tf.function finds the source.
        filename = str(scratch / f"cell_{cell['number']}.py")
        Path(filename).write_text(cell["python"], "utf-8")
        rewriter = watcher.rewriter(filename, file, True, cell["number"], cell["lines"])
        try:
            tree: Any = compile(cell["python"], filename, "exec", ast.PyCF_ONLY_AST | _TOP_LEVEL_AWAIT, True)
        except SyntaxError as failure:
            failed(failure, cell["number"])
            continue
        cells.append((cell, filename, rewriter, _with_its_output(tree, cell["python"])))

    statements = [statement for *_, tree in cells for statement in tree.body]
    rewriters = {
        node: one for _, _, one, tree in cells for node in ast.walk(tree) if isinstance(node, ast.stmt)
    }
    ends = watcher.end_sites(rewriters, statements)
    for cell, filename, rewriter, tree in cells:
        try:
            code = watcher.compiled(rewriter, tree, file, filename, cell["python"], _TOP_LEVEL_AWAIT)
            result = eval(code, names)
            if code.co_flags & inspect.CO_COROUTINE:
                __import__("asyncio").run(result)
        except (Exception, SystemExit) as failure:
            if not cell["may_fail"]:
                failed(failure, cell["number"])
    return ends


def _with_its_output(tree: ast.Module, python: str) -> ast.Module:
    """Jupyter shows the value of a cell's last expression."""
    last = tree.body[-1] if tree.body else None
    if isinstance(last, ast.Expr) and not is_print(last.value) and not python.rstrip().endswith(";"):
        shown = ast.copy_location(ast.Call(ast.Name("display", ast.Load()), [last.value], []), last)
        last.value = ast.fix_missing_locations(shown)
    return tree
