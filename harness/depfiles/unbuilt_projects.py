"""Reading what a setuptools project requires without running it, where its files spell that out."""

import ast
import configparser
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from harness.core.errors import UsageError
from harness.depfiles.listing import table_at
from harness.depfiles.origin import Origin
from harness.depfiles.project_builds import ProjectMetadata

_KEYWORDS = ("install_requires", "extras_require", "python_requires")
_NEEDS_A_BUILD = (
    "only a build can tell what this project requires, and --no-run runs nothing of yours. "
    "Leave out --no-run, or name a file that lists the requirements with --from."
)


def stated_metadata(origin: Origin, folder: Path, pyproject: Mapping[str, Any]) -> ProjectMetadata:
    """Read setup.cfg, setup.py and the files that they or pyproject.toml name. Refuse what is computed."""
    backend = table_at(pyproject, "build-system").get("build-backend", "setuptools.build_meta")
    if not backend.startswith("setuptools.build_meta"):
        raise UsageError(_NEEDS_A_BUILD, folder / "pyproject.toml")
    keywords = {
        **_keywords_in_setup_cfg(origin, folder),
        **_keywords_in_setup_py(origin, folder / "setup.py"),
        **_keywords_in_pyproject(origin, folder, pyproject),
    }
    requirements = _lines(keywords.get("install_requires", []))
    extras = []
    for key, required in keywords.get("extras_require", {}).items():
        # A key reads `extra`, `extra:marker` or `:marker`.
        extra, _, marker = key.partition(":")
        markers = [marker]
        if extra:
            extras.append(extra)
            markers.append(f"extra == '{extra}'")
        requirements += [_with_markers(line, markers) for line in _lines(required)]
    return ProjectMetadata(requirements, extras, keywords.get("python_requires", ""))


def _with_markers(line: str, markers: Iterable[str]) -> str:
    requirement, _, own_marker = line.partition(";")
    condition = " and ".join(f"({marker})" for marker in (own_marker, *markers) if marker)
    return f"{requirement} ; {condition}"


def _keywords_in_setup_py(origin: Origin, path: Path) -> dict[str, Any]:
    if not origin.has_file(path):
        return {}
    try:
        nodes = list(ast.walk(ast.parse(origin.text(path))))
        (call,) = [node for node in nodes if isinstance(node, ast.Call) and _is_setup(node.func)]
        if any(keyword.arg in (None, "pbr") for keyword in call.keywords):
            raise ValueError("the keywords come from elsewhere")
        return {
            keyword.arg: _literal(keyword.value, nodes)
            for keyword in call.keywords
            if keyword.arg in _KEYWORDS
        }
    except (SyntaxError, ValueError):
        raise UsageError(_NEEDS_A_BUILD, path) from None


def _is_setup(function: ast.expr) -> bool:
    return ast.unparse(function).rpartition(".")[2] == "setup"


def _literal(value: ast.expr, nodes: list[ast.AST]) -> Any:
    """Return a literal's value, or that of a name which is assigned one and is used only here."""
    if isinstance(value, ast.Name):
        (mention,) = [
            node for node in nodes if isinstance(node, ast.Name) and node.id == value.id and node is not value
        ]
        (value,) = [node.value for node in nodes if isinstance(node, ast.Assign) and mention in node.targets]
    return ast.literal_eval(value)


def _keywords_in_setup_cfg(origin: Origin, folder: Path) -> dict[str, Any]:
    path = folder / "setup.cfg"
    if not origin.has_file(path):
        return {}
    parser = configparser.ConfigParser(interpolation=None)
    try:
        parser.read_string(origin.text(path))
    except configparser.Error as failure:
        raise UsageError(f"cannot be read: {str(failure).splitlines()[0]}", path) from None

    def content(value: str) -> str:
        if value.startswith("file:"):
            return _text_of_files(origin, folder, value.removeprefix("file:").split(","))
        # On one line, a semicolon divides requirements.
        if "\n" not in value:
            return value.replace(";", "\n")
        return value

    keywords: dict[str, Any] = {
        key: content(parser["options"][key]) for key in _KEYWORDS if parser.has_option("options", key)
    }
    if parser.has_section("options.extras_require"):
        extras = parser["options.extras_require"]
        keywords["extras_require"] = {extra: content(value) for extra, value in extras.items()}
    return keywords


def _keywords_in_pyproject(origin: Origin, folder: Path, pyproject: Mapping[str, Any]) -> dict[str, Any]:
    project = table_at(pyproject, "project")
    dynamic = table_at(pyproject, "tool", "setuptools", "dynamic")
    extras = {
        extra: _text_of_files(origin, folder, source["file"])
        for extra, source in dynamic.get("optional-dependencies", {}).items()
    }
    keywords = {
        "install_requires": _text_of_files(origin, folder, table_at(dynamic, "dependencies").get("file", [])),
        "extras_require": extras or project.get("optional-dependencies"),
        "python_requires": project.get("requires-python"),
    }
    return {key: value for key, value in keywords.items() if value}


def _text_of_files(origin: Origin, folder: Path, names: str | Iterable[str]) -> str:
    return "\n".join(origin.text(folder / name) for name in _lines(names))


def _lines(value: str | Iterable[str]) -> list[str]:
    """Return the entries of a text or a list, without comments and empty lines."""
    text = value if isinstance(value, str) else "\n".join(value)
    entries = (line.partition(" #")[0].strip() for line in text.splitlines())
    return [entry for entry in entries if entry and not entry.startswith("#")]
