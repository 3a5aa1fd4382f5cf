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
from collections.abc import Iterable, Iterator
from pathlib import Path

REPORT_MARK = "repro-inspection: "
# A Python compiled without one of these fails in ways that would be blamed on the script.
ESSENTIAL_MODULES = ("bz2", "ctypes", "lzma", "sqlite3", "ssl", "zlib")


def can_import(module: str) -> bool:
    try:
        importlib.import_module(module)
    except ImportError:
        return False
    return True


def describe_interpreter() -> dict[str, object]:
    """Return the facts about this Python."""
    return {
        "executable": os.path.realpath(getattr(sys, "_base_executable", sys.executable)),
        "implementation": platform.python_implementation(),
        "version": platform.python_version(),
        "free_threaded": bool(sysconfig.get_config_var("Py_GIL_DISABLED")),
        "prefix": sys.base_prefix,
        "user_base": site.getuserbase() if site.ENABLE_USER_SITE else None,
        "lacks": [module for module in ESSENTIAL_MODULES if not can_import(module)],
    }


def headers_of(metadata: Path) -> str:
    """Return a metadata file without its README, which the parser would go through line by line."""
    return metadata.read_text("utf-8", "replace").partition("\n\n")[0]


def read_if_present(path: Path) -> str:
    if not path.is_file():
        return ""
    return path.read_text("utf-8", "replace")


def direct_url(path: Path) -> str | None:
    """Return where a package came from, if not from an index (PEP 610)."""
    try:
        record = json.loads(path.read_text("utf-8"))
        url = str(record["url"])
        vcs = record.get("vcs_info")
        if vcs:
            url = f"{vcs['vcs']}+{url}@{vcs['commit_id']}"
        if record.get("subdirectory"):
            url = f"{url}#subdirectory={record['subdirectory']}"
    except (OSError, ValueError, KeyError, TypeError):
        return None
    return url


def top_level_modules(dist_info: Path) -> list[str]:
    """Return a package's top-level names, from the list of its files or else from what setuptools wrote."""
    for listing in (dist_info / "RECORD", dist_info / "top_level.txt"):
        if listing.is_file():
            lines = listing.read_text("utf-8", "replace").splitlines()
            names = {line.split(",")[0].split("/")[0].split(".")[0] for line in lines}
            return sorted(name for name in names if name.isidentifier() and name != "__pycache__")
    return []


def own_modules(dist_info: Path) -> list[str]:
    """Return a package's topmost modules and packages that have code, by their dotted names.

    Of a namespace such as `google`, those are the packages inside it.
    """
    if not (dist_info / "RECORD").is_file():
        return top_level_modules(dist_info)
    rows = csv.reader((dist_info / "RECORD").read_text("utf-8", "replace").splitlines())
    # Each path is the tuple of its parts.
    files = {tuple(row[0].split("/")) for row in rows if row and row[0].endswith((".py", ".so"))}
    packages = {path[:-1] for path in files if path[-1].startswith("__init__.")}
    folders_with_modules = {path[:-1] for path in files if not path[-1].startswith("__init__.")}

    def topmost_package_above(path: tuple[str, ...]) -> tuple[str, ...] | None:
        for length in range(1, len(path)):
            folder = path[:length]
            if folder in packages and (
                folder in folders_with_modules or not _is_namespace(dist_info.parent, folder)
            ):
                return folder
        return None

    modules = set()
    for path in files:
        package = topmost_package_above(path)
        filename = path[-1]
        if package:
            modules.add(package)
        # A library such as nvidia/cublas/lib/libcublas.so is no module.
        elif filename.endswith(".py") or filename.count(".") > 1 or len(path) == 1:
            modules.add((*path[:-1], filename.partition(".")[0]))
    importable = [parts for parts in modules if all(map(str.isidentifier, parts)) and parts[-1] != "__init__"]
    return sorted(".".join(parts) for parts in importable)


def _is_namespace(site_packages: Path, parts: tuple[str, ...]) -> bool:
    """Return whether a package's __init__.py has no code, or only what lets others share it."""
    try:
        text = site_packages.joinpath(*parts, "__init__.py").read_text("utf-8", "replace")
    except OSError:
        return False
    return not re.search(r"(?m)^[^#\s]", text) or "extend_path" in text or "declare_namespace" in text


def describe_modules(dist_info: Path, name: str) -> dict[str, object]:
    """Return the names that a package is imported by, and whether it can act without being imported."""
    record = read_if_present(dist_info / "RECORD")
    entry_point_groups = set(re.findall(r"(?m)^\[(.+)\]", read_if_present(dist_info / "entry_points.txt")))
    return {
        # An editable install's RECORD has no modules.
        "modules": [*top_level_modules(dist_info), name.replace("-", "_").lower()],
        # Python runs a .pth file as it starts, and a package without Python's modules is a library or a tool.
        "acts_unasked": ".pth," in record or ".py," not in record,
        "has_plugins": bool(entry_point_groups - {"console_scripts", "gui_scripts"}),
        "own_modules": own_modules(dist_info),
    }


def metadata_files(folders: Iterable[str]) -> Iterator[Path]:
    for folder in filter(os.path.isdir, folders):
        for pattern in ("*.dist-info/METADATA", "*.egg-info/PKG-INFO", "*.egg-info", "EGG-INFO/PKG-INFO"):
            yield from filter(Path.is_file, sorted(Path(folder).glob(pattern)))


def distributions(folders: Iterable[str], *, with_modules: bool = False) -> list[dict[str, object]]:
    """Describe each package that is installed in these folders. Python 3.7 has no importlib.metadata."""
    import email.parser

    descriptions = []
    for path in metadata_files(folders):
        headers = email.parser.HeaderParser().parsestr(headers_of(path))
        if not headers["Name"] or not headers["Version"]:
            continue
        description: dict[str, object] = {
            "name": headers["Name"],
            "version": headers["Version"],
            "requires": [str(line) for line in headers.get_all("Requires-Dist", [])],
            "url": direct_url(path.with_name("direct_url.json")),
        }
        if with_modules:
            description.update(describe_modules(path.parent, headers["Name"]))
        descriptions.append(description)
    return descriptions


def main(depth: str) -> None:
    installed = []
    if depth in ("packages", "modules"):
        installed = distributions(sys.path, with_modules=depth == "modules")
    report = dict(describe_interpreter(), distributions=installed)
    print("\n" + REPORT_MARK + json.dumps(report))


if __name__ == "__main__":
    main(sys.argv[1])
