"""Gives a view a virtual environment of its own: the team's projects, beside links to the side's packages.

view_setup.py

The paths in its input ORDER are relative to the current folder. Its output RESULT says, for each project
that was not installed, why.
"""

from __future__ import annotations

import csv
import glob
import json
import os
import re
import shutil
import subprocess
import sys
import sysconfig
from pathlib import Path
from typing import Any, Collection

ORDER = "order.json"
RESULT = "failures.json"
# A variable with uv's command, as JSON.
INSTALLER_VARIABLE = "REPRO_INSTALLER"
# A file in the view's folder, which each of its Pythons creates as it starts.
PYTHON_STARTED_FILE = "python-started"

INPUT_FOLDER = Path(__file__).parent.parent / "in"
OUTPUT_FOLDER = Path(__file__).parent.parent / "out"
# This script runs in the side's environment.
SIDE_ENVIRONMENT = Path(sys.prefix)
# Where an environment has its packages, as a relative path.
SITE_PACKAGES = Path(sysconfig.get_path("purelib")).relative_to(SIDE_ENVIRONMENT)


def remove_path(path: str) -> None:
    """Remove a folder, a file or a link, if it is there."""
    if os.path.isdir(path) and not os.path.islink(path):
        shutil.rmtree(path)
    elif os.path.lexists(path):
        os.unlink(path)


def rewrite_file(path: str, content: bytes) -> None:
    """Replace a file, but keep its time, or make would take it for a reason to install anew."""
    status = os.stat(path)
    remove_path(path)
    Path(path).write_bytes(content)
    os.utime(path, ns=(status.st_atime_ns, status.st_mtime_ns))


def remove_source(path: str) -> None:
    """Remove a file or folder with its bytecode, which Python or pytest might take for that of another."""
    remove_path(path)
    folder, name = os.path.split(path)
    if name.endswith(".py"):
        for bytecode in Path(folder, "__pycache__").glob(glob.escape(name[:-2]) + "*.pyc"):
            bytecode.unlink()


def lay_source(order: dict[str, Any]) -> None:
    """Make the view's files those of the side. They get a new time, so that what they build is built anew."""
    for path in order["lacking"]:
        remove_source(path)
    for path in order["lacking"]:
        # git has no empty folders, and Python would import one as a package.
        for folder in Path(path).parents:
            if folder.name in ("", "..") or (folder.is_dir() and set(os.listdir(folder)) - {"__pycache__"}):
                break
            remove_path(str(folder))
    for path in (*order["files"], *order["links"]):
        for folder in reversed(Path(path).parents):
            if not folder.is_dir():
                remove_path(str(folder))
                folder.mkdir()
        remove_source(path)
    for path, file in order["files"].items():
        shutil.copyfile(INPUT_FOLDER / file["name"], path)
        os.chmod(path, file["mode"])
    for path, target in order["links"].items():
        os.symlink(target, path)


def create_empty_environment(venv: Path) -> None:
    (venv / SITE_PACKAGES).mkdir(parents=True)
    (venv / "bin").mkdir()
    shutil.copyfile(SIDE_ENVIRONMENT / "pyvenv.cfg", venv / "pyvenv.cfg")
    for entry in (*SIDE_ENVIRONMENT.iterdir(), *(SIDE_ENVIRONMENT / "bin").iterdir()):
        if entry.is_symlink():
            (venv / entry.relative_to(SIDE_ENVIRONMENT)).symlink_to(os.readlink(entry))


def install(project: str, venv: Path, date: str | None) -> str | None:
    """Install one of the team's projects. If no way works, return the output of the first."""
    installer = json.loads(os.environ[INSTALLER_VARIABLE])
    command = [*installer, "--python", str(venv / "bin/python"), "--no-deps", "--link-mode=copy"]
    ways = [["--editable"]]
    if date:
        # Today's build tools refuse some old projects.
        ways.append([f"--exclude-newer={date}", "--editable"])
    # Some old ones cannot install in place.
    ways.append([])

    outputs = []
    for options in ways:
        completed = subprocess.run(
            [*command, *options, os.path.abspath(project)], stdout=subprocess.PIPE, stderr=subprocess.STDOUT
        )
        output = completed.stdout.decode(errors="replace")
        print(output)
        if completed.returncode == 0:
            return None
        outputs.append(output)
    return outputs[0]


def package_name(dist_info: Path) -> str:
    return re.sub(r"[-_.]+", "-", dist_info.name.split("-")[0]).lower()


def replaced_by_projects(venv: Path) -> set[Path]:
    """Return the side's files of a release of the project itself, which another package may have brought."""
    projects = set(map(package_name, (venv / SITE_PACKAGES).glob("*.dist-info")))
    side_packages = SIDE_ENVIRONMENT / SITE_PACKAGES
    files = set()
    for dist_info in side_packages.glob("*.dist-info"):
        if package_name(dist_info) in projects:
            with open(dist_info / "RECORD", encoding="utf-8") as record:
                files |= {side_packages / row[0].split("/")[0] for row in csv.reader(record) if row}
    return files


def is_script(path: Path) -> bool:
    if not path.is_file():
        return False
    with open(path, "rb") as file:
        return file.read(2) == b"#!" or path.name.startswith("activate")


def link_missing(source: Path, target: Path, venv: Path, left_out: Collection[Path]) -> None:
    """Give `target`, a folder of `venv`, a link to each entry of `source` that it lacks."""
    for entry in source.iterdir():
        link = target / entry.name
        if entry in left_out or link.is_symlink():
            continue
        if link.is_dir() and entry.is_dir():
            link_missing(entry, link, venv, left_out)
        elif link.exists():
            continue
        elif source == SIDE_ENVIRONMENT / "bin" and is_script(entry):
            # A console script names its Python, and `activate` its environment.
            link.write_bytes(entry.read_bytes().replace(os.fsencode(SIDE_ENVIRONMENT), os.fsencode(venv)))
            shutil.copymode(entry, link)
        else:
            link.symlink_to(entry)


def install_hooks(view: Path, order: dict[str, Any]) -> None:
    """Install the gate's modules and their data, with the start-up files that start them in each Python."""
    packages = view / "venv" / SITE_PACKAGES
    for module in INPUT_FOLDER.glob("*.py"):
        shutil.copyfile(module, packages / module.name)
    for data_file in INPUT_FOLDER.glob("*.json"):
        if data_file.name != ORDER:
            shutil.copyfile(data_file, view / "venv" / data_file.name)

    # Python reads these files in the order of their names, and appends to its path.
    folders = [os.path.abspath(folder) for folder in order["importable"]]
    (packages / "~repro.pth").write_text(
        f"import sys; sys.path += [folder for folder in {folders!a} if folder not in sys.path]\n"
        f"import os; os.close(os.open({str(view / PYTHON_STARTED_FILE)!a}, os.O_CREAT))\n"
    )
    hooks = [
        "import _repro_audit_events; _repro_audit_events.start()",
        f"import _repro_files_read; _repro_files_read.start({str(view)!a})",
        "import _repro_tests_passed; _repro_tests_passed.start()",
    ]
    if order["is_a_copy"]:
        arguments = f"{str(view)!a}, in_a_container={order['in_a_container']}"
        hooks.append(f"import _repro_write_guard; _repro_write_guard.start({arguments})")
    if order["traces"]:
        hooks.append(f"import _repro_lines_run; _repro_lines_run.start({os.path.realpath('.')!a})")
    (packages / "~repro-hooks.pth").write_bytes("".join(f"{hook}\n" for hook in hooks).encode())


def main(order: dict[str, Any]) -> None:
    view = Path(os.environ["REPRO_VIEW"])
    venv = view / "venv"
    lay_source(order)
    for path, content in order["rewrite"].items():
        rewrite_file(path, bytes.fromhex(content))
    for path in order["remove"]:
        remove_path(path)

    create_empty_environment(venv)
    failures = {}
    for project in order["projects"]:
        output = install(project, venv, order["date"])
        if output:
            failures[project] = output
    for path in order["recreate"]:
        os.makedirs(path, exist_ok=True)

    link_missing(SIDE_ENVIRONMENT, venv, venv, replaced_by_projects(venv))
    install_hooks(view, order)
    (OUTPUT_FOLDER / RESULT).write_text(json.dumps(failures), "utf-8")


if __name__ == "__main__":
    main(json.loads((INPUT_FOLDER / ORDER).read_bytes()))
