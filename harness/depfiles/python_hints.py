"""Which Python a repository's other files name."""

import re
from collections.abc import Iterator
from pathlib import Path

import yaml

from harness.core.errors import UsageError, shown
from harness.core.pythons import FREE_THREADED
from harness.depfiles.origin import Origin
from harness.system.source_files import repository_of

# Stands for a Python that is used without a minor version, as with `3.x` or the runner's own.
ANY_PYTHON = "3"

_ANY_IMAGE = r"(?im)^\s*FROM\s+(?:--\S+\s+)*\S*python"
_ANY_VERSION = r"(?<![\w.-])(?:3(?:\.[x*])?(?![\w.])|pypy|graalpy)"
_RUNS_PYTHON = r"(?i)python|\b(?:pip[3x]?|pipenv|uvx?|pytest|[tn]ox|poetry|pdm|hatch|conda|pixi)\b"
_IMAGE = r"(?im)^\s*FROM\s+(?:--\S+\s+)*\S*?(?:python:|python-?|py)(3\.\d+)"
_ARGUMENT = r"(?im)^\s*(?:ARG|ENV)\s+PYTHON_?VERSION[= ]\W?(3\.\d+)"
_WORKFLOW = r"(?im)^\W*python(?:[-_]version)?s?\W?:((?:.*)(?:\n\s*- *\W?(?:3|pypy|graalpy).*)*)"
# As pyenv, uv and setup-python spell it: 3.13t, 3.13.1t, 3.14.0rc1t, 3.13t-dev and 3.13.1+freethreaded.
_FREE_THREADED = re.compile(r"[\d.]*(?:(?:a|b|rc)\d+)?td?\b|.*\+freethreaded")


def pinned_python(origin: Origin, path: Path) -> str | None:
    for folder in _upwards(path):
        if origin.has(folder / ".python-version"):
            lines = re.sub(r"#.*", "", origin.text(folder / ".python-version"))
            found = re.search(r"(?<![\w.])(?:c?python)?(3\.\d+)(\S*)", lines)
            return found and _with_its_build(*found.groups())
    return None


def hinted_pythons(origin: Origin, path: Path) -> list[tuple[str, list[str]]]:
    """Each file that names any, the most telling first, with the minor versions that it names."""
    hints = []
    for folder in _upwards(path):
        names = origin.names(folder)
        images = sorted(
            (name for name in names if re.search(r"(?i)(docker|container)file(?!\.dockerignore)", name)),
            key=len,
        )
        for name in (*images, *{"runtime.txt"}.intersection(names)):
            text = _text(origin, folder / name)
            found = (
                re.findall(r"python-(3\.\d+)", text)
                if name == "runtime.txt"
                else re.findall(_IMAGE, text)[-1:]
            )
            found = found or re.findall(_ARGUMENT, text)[:1]
            if not found and re.search(_ANY_IMAGE, text):
                found = [ANY_PYTHON]
            hints.append((shown(folder / name), found))
        workflows = folder / ".github/workflows"
        texts = [_text(origin, workflows / name) for name in origin.names(workflows)]
        minors = [minor for text in texts for minor in _named_in_workflow(text)]
        has_free_threaded = any(minor.endswith(FREE_THREADED) for minor in minors)
        if has_free_threaded and any(map(_has_a_job_on_any_python, texts)):
            minors.append(ANY_PYTHON)
        hints.append((shown(workflows), minors))
    return [(where, minors) for where, minors in hints if minors]


def _named_in_workflow(text: str) -> list[str]:
    settings = " ".join(re.findall(_WORKFLOW, re.sub(r"#.*", "", text)))
    versions = re.findall(r"(?<![\w.-])(3\.\d+)([\w.+-]*)", settings)
    minors = [_with_its_build(minor, rest) for minor, rest in versions]
    return [*minors, ANY_PYTHON] if re.search(_ANY_VERSION, settings) else minors


def _has_a_job_on_any_python(text: str) -> bool:
    """Return whether a job of this workflow runs Python, though neither it nor the workflow says which."""
    try:
        # This loader keeps 3.10 as it is written.
        workflow = yaml.load(text, yaml.BaseLoader)
    except yaml.YAMLError:
        return False
    if not isinstance(workflow, dict) or not isinstance(jobs := workflow.pop("jobs", None), dict):
        return False
    if _named_in_workflow(yaml.dump(workflow)):
        return False
    job_texts = [yaml.dump(job) for job in jobs.values()]
    return any(re.search(_RUNS_PYTHON, job) and not _named_in_workflow(job) for job in job_texts)


def _with_its_build(minor: str, rest: str) -> str:
    """Return the minor version, as in 3.13t if the `rest` of its name asks for the free-threaded build."""
    return minor + FREE_THREADED if _FREE_THREADED.match(rest) else minor


def _upwards(path: Path) -> Iterator[Path]:
    """From the file's folder up to the top of its repository, or else up to this folder."""
    for folder in path.parents:
        yield folder
        if (folder / ".git").exists() or not folder.parent.is_relative_to(repository_of(Path.cwd())):
            break


def _text(origin: Origin, path: Path) -> str:
    try:
        return origin.text(path)
    except UsageError:
        return ""
