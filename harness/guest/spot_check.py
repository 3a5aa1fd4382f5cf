"""Puts the same questions to several releases of a package, each in a fork of this process.

Each release is in a folder of its own, which its fork searches before the environment. The forks start where
the first module of any such folder is about to be imported. So what comes before, such as TensorFlow before
Keras, is imported only once. The package api/ is among this job's inputs, and answers the questions.
"""

from __future__ import annotations

import hashlib
import importlib
import json
import marshal
import os
import signal
import sys
import tempfile
from importlib.machinery import SourceFileLoader
from pathlib import Path
from types import CodeType
from typing import Any

# The job's input, and the name of the copy of api/ beside it. Each fork's output is named by its position.
ORDER_FILE = "order.json"
API_COPY = "_repro_api"
SECONDS_FOR_A_RELEASE = 120
# uv puts this into every environment.
_INSTALLERS_OWN = "_virtualenv"


class ForkOnImport:
    """A finder of modules that finds none, but forks for each folder when one of their modules is wanted.

    Only the forks return from that call. In each, `position` then says which folder it has.
    """

    def __init__(self, folders: list[str], at_once: int) -> None:
        self.position: int | None = None
        self._folders = folders
        self._at_once = at_once
        self._modules = {module for folder in folders for module in top_modules_in(folder)}

    def find_spec(self, name: str, *_: object) -> None:
        if self.position is None and name in self._modules:
            self.position = self._fork_for_each_folder()
            signal.alarm(SECONDS_FOR_A_RELEASE)
            sys.path.insert(0, self._folders[self.position])
            share_compiled_code()

    def _fork_for_each_folder(self) -> int:
        running: set[int] = set()
        for position in range(len(self._folders)):
            while len(running) >= self._at_once:
                running.discard(os.wait()[0])
            child = os.fork()
            if not child:
                return position
            running.add(child)
        while running:
            running.discard(os.wait()[0])
        os._exit(0)


def top_modules_in(folder: str) -> set[str]:
    names = {name.partition(".")[0] for name in os.listdir(folder)}
    return {name for name in names if name.isidentifier()} - {_INSTALLERS_OWN, "__pycache__"}


def share_compiled_code() -> None:
    """Compile each source only once for all forks. Most files of a release are those of the one before."""
    compile_source = SourceFileLoader.source_to_code

    def source_to_code(loader: Any, source: Any, path: Any, *more: Any, **options: Any) -> Any:
        if not isinstance(source, bytes) or more or options:
            return compile_source(loader, source, path, *more, **options)
        stored = Path(tempfile.gettempdir(), hashlib.sha256(source).hexdigest())
        if stored.exists():
            return _with_file_name(marshal.loads(stored.read_bytes()), path)
        code = compile_source(loader, source, path)
        draft = stored.with_suffix(f".{os.getpid()}")
        draft.write_bytes(marshal.dumps(code))
        draft.replace(stored)
        return code

    SourceFileLoader.source_to_code = source_to_code  # type: ignore[method-assign,assignment]


def _with_file_name(code: CodeType, path: str) -> CodeType:
    # Python's own loader does this to the code of a file that has moved since it was compiled.
    importlib.import_module("_imp")._fix_co_filename(code, path)
    return code


def stood_in_for_the_installed_release(folder: str) -> bool:
    """Return whether the folder's packages were loaded, and from nowhere but the folder.

    A `.pth` file takes effect only when Python starts, so a release that has one has not had a fair run.
    """
    if any(path.stem != _INSTALLERS_OWN for path in Path(folder).glob("*.pth")):
        return False
    own_modules = top_modules_in(folder)
    files = []
    for module in list(sys.modules.values()):
        # Asking a lazy module for an attribute would load it.
        attributes = getattr(module, "__dict__", {})
        if str(attributes.get("__name__")).partition(".")[0] in own_modules and attributes.get("__file__"):
            files.append(str(attributes["__file__"]))
    return bool(files) and all(file.startswith(folder + os.sep) for file in files)


def outcome_of_import(finding: str, statement: str) -> dict[str, str]:
    """Run an import statement, and return what came of it in the form of an answer of api/."""
    try:
        exec(statement, {})
    except Exception as failure:
        return {"state": "failed", "name": finding, "message": f"{type(failure).__name__}: {failure}"}
    return {"state": "passed", "name": finding}


def main(job_folder: Path) -> None:
    order = json.loads((job_folder / "in" / ORDER_FILE).read_text("utf-8"))
    os.environ.update(order["variables"])
    sys.path[0] = str(job_folder / "in")
    facts = importlib.import_module(f"{API_COPY}.objects").ApiTable(**order["facts"])
    answerer = importlib.import_module(f"{API_COPY}.main").QuestionAnswerer(facts)
    forker = ForkOnImport(order["folders"], order["at_once"])
    sys.meta_path.insert(0, forker)

    answers = [answerer.answer(question, old) for question, old in zip(order["questions"], order["before"])]
    answers += [outcome_of_import(finding, statement) for finding, statement in order["imports"]]
    answers += [answerer.answer(["check", expression], {}) for expression in order["checks"]]

    if forker.position is not None:
        folder = order["folders"][forker.position]
        if stood_in_for_the_installed_release(folder):
            for answer in answers:
                answer["message"] = answer.get("message", "").replace(folder, "")
            (job_folder / "out" / str(forker.position)).write_text(json.dumps(answers), "utf-8")
    # A module may have left a thread running.
    os._exit(0)


if __name__ == "__main__":
    main(Path(__file__).parent.parent)
