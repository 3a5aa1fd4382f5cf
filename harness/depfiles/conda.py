"""conda's environment.yml, and what `conda list --export` writes, as packages of the Python index."""

import re
from fnmatch import fnmatchcase
from pathlib import Path

from packaging.requirements import Requirement
from packaging.specifiers import SpecifierSet

from harness.core.errors import UsageError
from harness.core.facts import Facts
from harness.depfiles.interface import DependencyFile, Format
from harness.depfiles.listing import Listing, entry_of
from harness.depfiles.pip_lines import RequirementsReader, logical_lines
from harness.project.document import Document
from harness.project.yaml_document import parse_yaml

_EXPORTED = re.compile(r"^[\w.-]+=[^\s=]+=[\w.]+\s*$", re.MULTILINE)
# A Python package's build names its Python, or is a bare number or hash where it only bundles others.
_PYTHON_BUILD = re.compile(r"py|cp\d|^\*$|(?:cuda|gpu|cpu).*\*|\*.*(?:cuda|gpu|cpu)")
# What is left of a build without these names a variant, such as `mkl`.
_BUILD_NUMBERS = re.compile(r"h[0-9a-f]{7}|\d+|[_*]")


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
    items = list(enumerate(document.data["dependencies"]))
    for index, item in items:
        if isinstance(item, str):
            add_conda_package(item, document.path, document.line(("dependencies", index)), listing, facts)
    from_conda, listing.entries = listing.entries, []
    for index, item in items:
        for position, text in enumerate((item.get("pip") or []) if isinstance(item, dict) else []):
            for _, line in logical_lines(text):
                reader.read_line(line, document.path, document.line(("dependencies", index, "pip", position)))
    # pip runs last, and replaces what conda installed.
    replaced = {facts.family(entry.name).name for entry in listing.entries if entry.specifier or entry.url}
    listing.entries += [entry for entry in from_conda if facts.family(entry.name).name not in replaced]


def add_conda_package(text: str, path: Path, line: int, listing: Listing, facts: Facts) -> None:
    # Slow to import.
    from rattler import MatchSpec
    from rattler.exceptions import InvalidMatchSpecError

    refusal = UsageError(f"{text!r} is not a conda package such as numpy=1.26", path, line)
    try:
        spec = MatchSpec(text.strip())
    except InvalidMatchSpecError:
        raise refusal from None
    own, version = str(spec.name.normalized), spec.version or "*"
    build = spec.build or ""
    if own == "python-freethreading" or (own in ("python", "python_abi") and re.search(r"cp3\d+t", build)):
        listing.free_threaded = True
    if own == "python-freethreading":
        # It has no files of its own, and its version is Python's.
        if version == "*":
            return
        own = "python"
    known = own in facts.conda_names or own in facts.frameworks or ("py" in own and "*" in build)
    if own != "python" and (
        any(fnmatchcase(own, pattern) for pattern in facts.conda_native)
        or (build and not known and not _PYTHON_BUILD.search(build))
    ):
        listing.notes.append(f"Left out, as no package of the Python index: {own}")
        listing.left_out[own] = f"{version} {_BUILD_NUMBERS.sub('', build)}".strip()
        return
    try:
        requirement = Requirement(facts.conda_names.get(own, own) + _specifier(version))
    except ValueError:
        raise refusal from None
    if own == "python":
        listing.python = re.sub(r"^(==3\.\d+)\..*", r"\1", str(requirement.specifier))
    else:
        listing.entries.append(entry_of(requirement, path, line))
        listing.notes.append("conda's packages are taken from the Python index, whose builds may differ.")


def _specifier(version: str) -> str:
    """`1.26.*` is any 1.26, and `1.26.4.*` is that release. Of alternatives, the last."""
    bounds = re.sub(r"(^|,)(?=\d)", r"\1==", version.rpartition("|")[2].strip("()"))
    return "" if bounds == "*" else str(SpecifierSet(re.sub(r"^(==\w+(?:\.\w+){2,})\.\*$", r"\1", bounds)))


FORMAT = Format(
    "conda",
    lambda file: file.is_yaml or bool(_EXPORTED.search(file.text)),
    _read,
    usual_files=("environment.yml", "environment.yaml"),
    knows_groups=False,
    seeded=True,
)
