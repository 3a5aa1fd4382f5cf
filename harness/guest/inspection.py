"""Reports on the interpreter that runs it, as one marked line of JSON.

inspection.py interpreter    its version, and the parts of the standard library that it lacks
inspection.py packages       that, and every installed distribution
inspection.py modules        that, with the names that each one can be imported by
"""

from __future__ import annotations

import csv
import importlib
import json
import os
import platform
import re
import site
import sys
import sysconfig
from collections.abc import Iterable
from pathlib import Path

MARK = "repro-inspection: "
# A Python compiled without one of these fails in ways that would be blamed on the script.
ESSENTIAL = ("bz2", "ctypes", "lzma", "sqlite3", "ssl", "zlib")


def can_import(module: str) -> bool:
    try:
        importlib.import_module(module)
    except ImportError:
        return False
    return True


def interpreter() -> dict[str, object]:
    return {
        "executable": os.path.realpath(getattr(sys, "_base_executable", sys.executable)),
        "implementation": platform.python_implementation(),
        "version": platform.python_version(),
        "free_threaded": bool(sysconfig.get_config_var("Py_GIL_DISABLED")),
        "prefix": sys.base_prefix,
        "user_base": site.getuserbase() if site.ENABLE_USER_SITE else None,
        "lacks": [module for module in ESSENTIAL if not can_import(module)],
    }


def head_of(metadata: Path) -> str:
    """The rest is a README, which the parser would go through line by line."""
    return metadata.read_text("utf-8", "replace").partition("\n\n")[0]


def direct_url(path: Path) -> str | None:
    """Where a package came from, if not from an index (PEP 610)."""
    try:
        record = json.loads(path.read_text("utf-8"))
        url, vcs = str(record["url"]), record.get("vcs_info")
        url = f"{vcs['vcs']}+{url}@{vcs['commit_id']}" if vcs else url
        return f"{url}#subdirectory={record['subdirectory']}" if record.get("subdirectory") else url
    except (OSError, ValueError, KeyError, TypeError):
        return None


def modules_of(folder: Path) -> list[str]:
    """From the list of its files, or else from what setuptools wrote."""
    for name in ("RECORD", "top_level.txt"):
        if (folder / name).is_file():
            lines = (folder / name).read_text("utf-8", "replace").splitlines()
            tops = {line.split(",")[0].split("/")[0].split(".")[0] for line in lines}
            return sorted(top for top in tops if top.isidentifier() and top != "__pycache__")
    return []


def own_modules(folder: Path) -> list[str]:
    """Return its topmost modules and packages that have code, by their dotted names.

    Of a namespace such as `google`, those are the packages inside it.
    """
    if not (folder / "RECORD").is_file():
        return modules_of(folder)
    rows = csv.reader((folder / "RECORD").read_text("utf-8", "replace").splitlines())
    files = {tuple(row[0].split("/")) for row in rows if row and row[0].endswith((".py", ".so"))}
    packages = {path[:-1] for path in files if path[-1].startswith("__init__.")}
    with_files = {path[:-1] for path in files if not path[-1].startswith("__init__.")}
    found = set()
    for path in files:
        above = (path[:length] for length in range(1, len(path)))
        tops = (top for top in above if top in packages)
        top = next((top for top in tops if top in with_files or not _is_namespace(folder.parent, top)), None)
        if top:
            found.add(top)
        # A library such as nvidia/cublas/lib/libcublas.so is no module.
        elif path[-1].endswith(".py") or path[-1].count(".") > 1 or len(path) == 1:
            found.add((*path[:-1], path[-1].partition(".")[0]))
    usable = (parts for parts in found if all(map(str.isidentifier, parts)) and parts[-1] != "__init__")
    return sorted(".".join(parts) for parts in usable)


def _is_namespace(packages: Path, parts: tuple[str, ...]) -> bool:
    """Return whether a package's __init__.py has no code, or only what lets others share it."""
    try:
        text = packages.joinpath(*parts, "__init__.py").read_text("utf-8", "replace")
    except OSError:
        return False
    return not re.search(r"(?m)^[^#\s]", text) or "extend_path" in text or "declare_namespace" in text


def ways_in(folder: Path) -> dict[str, bool]:
    """Python runs a .pth file as it starts, and a package without Python's modules is a library or a tool."""
    record, entry_points = (
        (folder / name).read_text("utf-8", "replace") if (folder / name).is_file() else ""
        for name in ("RECORD", "entry_points.txt")
    )
    groups = set(re.findall(r"(?m)^\[(.+)\]", entry_points)) - {"console_scripts", "gui_scripts"}
    return {"acts_unasked": ".pth," in record or ".py," not in record, "has_plugins": bool(groups)}


def distributions(folders: Iterable[str], with_modules: bool = False) -> list[dict[str, object]]:
    """Python 3.7 has no importlib.metadata."""
    import email.parser

    found: list[dict[str, object]] = []
    for folder in filter(os.path.isdir, folders):
        for pattern in ("*.dist-info/METADATA", "*.egg-info/PKG-INFO", "*.egg-info", "EGG-INFO/PKG-INFO"):
            for path in filter(Path.is_file, sorted(Path(folder).glob(pattern))):
                headers = email.parser.HeaderParser().parsestr(head_of(path))
                name, version = headers["Name"], headers["Version"]
                if name and version:
                    requires = [str(line) for line in headers.get_all("Requires-Dist", [])]
                    url = direct_url(path.with_name("direct_url.json"))
                    found.append({"name": name, "version": version, "requires": requires, "url": url})
                    if with_modules:
                        # An editable install's RECORD has no modules.
                        found[-1]["modules"] = [*modules_of(path.parent), name.replace("-", "_").lower()]
                        found[-1].update(ways_in(path.parent), own_modules=own_modules(path.parent))
    return found


if __name__ == "__main__":
    listed = (
        distributions(sys.path, sys.argv[1] == "modules") if sys.argv[1] in ("packages", "modules") else []
    )
    report = dict(interpreter(), distributions=listed)
    print("\n" + MARK + json.dumps(report))
