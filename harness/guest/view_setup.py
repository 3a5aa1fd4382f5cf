"""Gives a view a virtual environment of its own: the team's projects, beside links to the side's packages.

view_setup.py

Its input ORDER has paths from this folder. The result has why each project was not installed.
"""

from __future__ import annotations

import csv
import json
import os
import re
import shutil
import subprocess
import sys
import sysconfig
from pathlib import Path
from typing import Any, Collection

# INSTALLER is a variable with uv's command, as JSON.
ORDER, RESULT, INSTALLER, STARTED = "order.json", "failures.json", "REPRO_INSTALLER", "python-started"
ROOT, BASE = Path(__file__).parent.parent, Path(sys.prefix)
PACKAGES = Path(sysconfig.get_path("purelib")).relative_to(BASE)


def remove(path: str) -> None:
    if os.path.isdir(path) and not os.path.islink(path):
        shutil.rmtree(path)
    elif os.path.lexists(path):
        os.unlink(path)


def create(venv: Path) -> None:
    (venv / PACKAGES).mkdir(parents=True)
    (venv / "bin").mkdir()
    shutil.copyfile(BASE / "pyvenv.cfg", venv / "pyvenv.cfg")
    for link in (*BASE.iterdir(), *(BASE / "bin").iterdir()):
        if link.is_symlink():
            (venv / link.relative_to(BASE)).symlink_to(os.readlink(link))


def install(project: str, venv: Path, date: str | None) -> str | None:
    """Today's build tools refuse some old projects, and some old ones cannot install in place."""
    command = [
        *json.loads(os.environ[INSTALLER]),
        "--python",
        str(venv / "bin/python"),
        "--no-deps",
        "--link-mode=copy",
    ]
    dated = [f"--exclude-newer={date}"] if date else []
    said = []
    for options in dict.fromkeys([("--editable",), (*dated, "--editable"), ()]):
        done = subprocess.run(
            [*command, *options, os.path.abspath(project)], stdout=subprocess.PIPE, stderr=subprocess.STDOUT
        )
        said.append(done.stdout.decode(errors="replace"))
        print(said[-1])
        if not done.returncode:
            return None
    return said[0]


def name_of(metadata: Path) -> str:
    return re.sub(r"[-_.]+", "-", metadata.name.split("-")[0]).lower()


def replaced_by_projects(venv: Path) -> set[Path]:
    """The files of a release of the project itself, which another package may have brought."""
    projects, files = set(map(name_of, (venv / PACKAGES).glob("*.dist-info"))), set()
    for metadata in (BASE / PACKAGES).glob("*.dist-info"):
        if name_of(metadata) in projects:
            with open(metadata / "RECORD", encoding="utf-8") as record:
                files |= {BASE / PACKAGES / row[0].split("/")[0] for row in csv.reader(record) if row}
    return files


def is_script(path: Path) -> bool:
    if not path.is_file():
        return False
    with open(path, "rb") as file:
        return file.read(2) == b"#!" or path.name.startswith("activate")


def link_missing(source: Path, target: Path, venv: Path, left_out: Collection[Path]) -> None:
    for entry in source.iterdir():
        link = target / entry.name
        if entry in left_out or link.is_symlink():
            continue
        if link.is_dir() and entry.is_dir():
            link_missing(entry, link, venv, left_out)
        elif link.exists():
            continue
        elif source == BASE / "bin" and is_script(entry):
            # A console script names its Python, and `activate` its environment.
            link.write_bytes(entry.read_bytes().replace(os.fsencode(BASE), os.fsencode(venv)))
            shutil.copymode(entry, link)
        else:
            link.symlink_to(entry)


def main(order: dict[str, Any]) -> None:
    view = Path(os.environ["REPRO_VIEW"])
    venv = view / "venv"
    for path, content in order["rewrite"].items():
        # With its old time, or make would take it for a reason to install anew.
        status = os.stat(path)
        remove(path)
        Path(path).write_bytes(bytes.fromhex(content))
        os.utime(path, ns=(status.st_atime_ns, status.st_mtime_ns))
    for path in order["remove"]:
        remove(path)
    create(venv)
    failures = {project: install(project, venv, order["date"]) for project in order["projects"]}
    for path in order["recreate"]:
        os.makedirs(path, exist_ok=True)
    link_missing(BASE, venv, venv, replaced_by_projects(venv))
    for file in (ROOT / "in").glob("*.py"):
        shutil.copyfile(file, venv / PACKAGES / file.name)
    # Python reads these files in the order of their names, and appends to its path.
    folders = [os.path.abspath(folder) for folder in order["importable"]]
    (venv / PACKAGES / "~repro.pth").write_text(
        f"import sys; sys.path += [one for one in {folders!a} if one not in sys.path]\n"
        f"import os; os.close(os.open({str(view / STARTED)!a}, os.O_CREAT))\n"
    )
    hooks = [
        "import _repro_audit_events; _repro_audit_events.start()",
        f"import _repro_files_read; _repro_files_read.start({str(view)!a})",
        "import _repro_tests_passed; _repro_tests_passed.start()",
    ]
    if order["is_a_copy"]:
        hooks.append(
            f"import _repro_write_guard; _repro_write_guard.start({str(view)!a}, {order['in_a_container']})"
        )
    if order["traces"]:
        hooks.append(f"import _repro_lines_run; _repro_lines_run.start({os.path.realpath('.')!a})")
    (venv / PACKAGES / "~repro-hooks.pth").write_bytes("\n".join([*hooks, ""]).encode())
    for file in set((ROOT / "in").glob("*.json")) - {ROOT / "in" / ORDER}:
        shutil.copyfile(file, venv / file.name)
    (ROOT / "out" / RESULT).write_text(
        json.dumps({name: said for name, said in failures.items() if said}), "utf-8"
    )


if __name__ == "__main__":
    main(json.loads((ROOT / "in" / ORDER).read_bytes()))
