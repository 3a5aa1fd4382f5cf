"""conda's environment.yml, and what `conda list --export` writes, as packages of the Python index."""

import re
from fnmatch import fnmatchcase
from pathlib import Path

from packaging.requirements import Requirement
from packaging.specifiers import SpecifierSet

from harness.core.errors import UsageError
from harness.core.facts import Facts
from harness.depfiles.interface import DependencyFile, Format
from harness.depfiles.listing import Listing, entry_of, without_patch_release
from harness.depfiles.requirements_reader import RequirementsReader, logical_lines
from harness.project.document import Document
from harness.project.yaml_document import parse_yaml

_EXPORTED_LINE = re.compile(r"^[\w.-]+=[^\s=]+=[\w.]+\s*$", re.MULTILINE)
# A Python package's build names its Python, or is a bare number or hash where it only bundles others.
_PYTHON_BUILD = re.compile(r"py|cp\d|^\*$|(?:cuda|gpu|cpu).*\*|\*.*(?:cuda|gpu|cpu)")
# What is left of a build without these names a variant, such as `mkl`.
_BUILD_NUMBERS = re.compile(r"h[0-9a-f]{7}|\d+|[_*]")

TAKEN_FROM_THE_INDEX = "conda's packages are taken from the Python index, whose builds may differ."


def is_native(name: str, facts: Facts) -> bool:
    """Return whether this package of conda's is known to be no Python package, such as a C library."""
    return any(fnmatchcase(name, pattern) for pattern in facts.conda_native)


def left_out_note(name: str) -> str:
    return f"Left out, as no package of the Python index: {name}"


def _recognises(file: DependencyFile) -> bool:
    return file.is_yaml or bool(_EXPORTED_LINE.search(file.text))


def _read(file: DependencyFile) -> Listing:
    listing, reader = file.as_pip_reads("conda")
    if file.is_yaml:
        _read_environment(parse_yaml(file.text, file.path), listing, reader, file.facts)
    else:
        for number, line in logical_lines(file.text):
            add_conda_package(line, file.path, number, listing, file.facts)
    return listing


def _read_environment(document: Document, listing: Listing, reader: RequirementsReader, facts: Facts) -> None:
    if not isinstance(document.data, dict) or not isinstance(document.data.get("dependencies"), list):
        raise UsageError("has no list of `dependencies`, as a conda environment does", document.path)
    for position, dependency in enumerate(document.data["dependencies"]):
        if isinstance(dependency, str):
            line = document.line(("dependencies", position))
            add_conda_package(dependency, document.path, line, listing, facts)
    conda_entries = listing.entries
    listing.entries = []
    _read_pip_sections(document, reader)
    # pip runs last, and replaces what conda installed.
    replaced = {facts.family(entry.name).name for entry in listing.entries if entry.specifier or entry.url}
    listing.entries += [entry for entry in conda_entries if facts.family(entry.name).name not in replaced]


def _read_pip_sections(document: Document, reader: RequirementsReader) -> None:
    for section, dependency in enumerate(document.data["dependencies"]):
        if not isinstance(dependency, dict):
            continue
        for position, text in enumerate(dependency.get("pip") or []):
            number = document.line(("dependencies", section, "pip", position))
            for _, line in logical_lines(text):
                reader.read_line(line, document.path, number)


def add_conda_package(text: str, path: Path, line: int, listing: Listing, facts: Facts) -> None:
    """Add a package such as `numpy=1.26` to the listing: as an entry, as its Python, or as left out."""
    # rattler is slow to import.
    from rattler import MatchSpec
    from rattler.exceptions import InvalidMatchSpecError

    refusal = UsageError(f"{text!r} is not a conda package such as numpy=1.26", path, line)
    try:
        spec = MatchSpec(text.strip())
    except InvalidMatchSpecError:
        raise refusal from None
    name = str(spec.name.normalized)
    version = spec.version or "*"
    build = spec.build or ""
    if name in ("python", "python_abi") and re.search(r"cp3\d+t", build):
        listing.free_threaded = True
    if name == "python-freethreading":
        listing.free_threaded = True
        # It has no files of its own, and its version is Python's.
        if version == "*":
            return
        name = "python"
    if name != "python" and not _is_on_the_index(name, build, facts):
        listing.notes.append(left_out_note(name))
        listing.left_out[name] = f"{version} {_BUILD_NUMBERS.sub('', build)}".strip()
        return
    try:
        requirement = Requirement(facts.conda_names.get(name, name) + _specifier(version))
    except ValueError:
        raise refusal from None
    if name == "python":
        listing.python = without_patch_release(str(requirement.specifier))
    else:
        listing.entries.append(entry_of(requirement, path, line))
        listing.notes.append(TAKEN_FROM_THE_INDEX)


def _is_on_the_index(name: str, build: str, facts: Facts) -> bool:
    """Guess from its name and its build whether the Python index has this package of conda's."""
    if is_native(name, facts):
        return False
    if not build or name in facts.conda_names or name in facts.frameworks:
        return True
    if "py" in name and "*" in build:
        return True
    return bool(_PYTHON_BUILD.search(build))


def _specifier(version: str) -> str:
    """Translate conda's version into a specifier.

    `1.26.*` is any 1.26, and `1.26.4.*` is that release. Of several alternatives, the last is taken.
    """
    last_alternative = version.rpartition("|")[2].strip("()")
    bounds = re.sub(r"(^|,)(?=\d)", r"\1==", last_alternative)
    if bounds == "*":
        return ""
    bounds = re.sub(r"^(==\w+(?:\.\w+){2,})\.\*$", r"\1", bounds)
    return str(SpecifierSet(bounds))


FORMAT = Format(
    "conda",
    recognises=_recognises,
    read=_read,
    usual_files=("environment.yml", "environment.yaml"),
    knows_groups=False,
    is_seeded=True,
)
