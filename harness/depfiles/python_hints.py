"""Which Python a repository's other files name."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import yaml

from harness.core.errors import UsageError, shown
from harness.core.pythons import FREE_THREADED
from harness.depfiles.origin import Origin
from harness.system.source_files import repository_of

# Stands for a Python that is used without a minor version, as with `3.x` or the runner's own.
ANY_PYTHON = "3"

_DOCKERFILE_NAME = r"(?i)(docker|container)file(?!\.dockerignore)"
_ANY_IMAGE = r"(?im)^\s*FROM\s+(?:--\S+\s+)*\S*python"
_ANY_VERSION = r"(?<![\w.-])(?:3(?:\.[x*])?(?![\w.])|pypy|graalpy)"
_RUNS_PYTHON = r"(?i)python|\b(?:pip[3x]?|pipenv|uvx?|pytest|[tn]ox|poetry|pdm|hatch|conda|pixi)\b"
_IMAGE_VERSION = r"(?im)^\s*FROM\s+(?:--\S+\s+)*\S*?(?:python:|python-?|py)(3\.\d+)"
_ARGUMENT_VERSION = r"(?im)^\s*(?:ARG|ENV)\s+PYTHON_?VERSION[= ]\W?(3\.\d+)"
_WORKFLOW_SETTING = r"(?im)^\W*python(?:[-_]version)?s?\W?:((?:.*)(?:\n\s*- *\W?(?:3|pypy|graalpy).*)*)"
# As pyenv, uv and setup-python spell it: 3.13t, 3.13.1t, 3.14.0rc1t, 3.13t-dev and 3.13.1+freethreaded.
_FREE_THREADED = re.compile(r"[\d.]*(?:(?:a|b|rc)\d+)?td?\b|.*\+freethreaded")


class PythonHint(NamedTuple):
    """The minor versions that one file, or the folder of workflows, names."""

    shown_path: str
    minors: list[str]


def pinned_python(origin: Origin, path: Path, here: Path) -> str | None:
    """Return the minor version that the nearest .python-version above this file names."""
    for folder in _folders_upwards(path, here):
        if origin.has_file(folder / ".python-version"):
            text = re.sub(r"#.*", "", origin.text(folder / ".python-version"))
            match = re.search(r"(?<![\w.])(?:c?python)?(3\.\d+)(\S*)", text)
            if match is None:
                return None
            return _with_its_build(*match.groups())
    return None


def hinted_pythons(origin: Origin, path: Path, here: Path) -> list[PythonHint]:
    """Return the Pythons that Dockerfiles, runtime.txt and workflows name, the strongest hint first."""
    hints = []
    for folder in _folders_upwards(path, here):
        names = origin.file_names(folder)
        deployment_files = sorted((name for name in names if re.search(_DOCKERFILE_NAME, name)), key=len)
        if "runtime.txt" in names:
            deployment_files.append("runtime.txt")
        for name in deployment_files:
            text = _text_if_readable(origin, folder / name)
            hints.append(PythonHint(shown(folder / name), _named_in_deployment_file(name, text)))
        workflows = folder / ".github/workflows"
        hints.append(PythonHint(shown(workflows), _named_in_workflows(origin, workflows)))
    return [hint for hint in hints if hint.minors]


def _named_in_deployment_file(name: str, text: str) -> list[str]:
    if name == "runtime.txt":
        minors = re.findall(r"python-(3\.\d+)", text)
    else:
        # The last stage is the image that runs.
        minors = re.findall(_IMAGE_VERSION, text)[-1:]
    if minors:
        return minors
    if argument := re.search(_ARGUMENT_VERSION, text):
        return [argument[1]]
    if re.search(_ANY_IMAGE, text):
        return [ANY_PYTHON]
    return []


def _named_in_workflows(origin: Origin, folder: Path) -> list[str]:
    texts = [_text_if_readable(origin, folder / name) for name in origin.file_names(folder)]
    minors = []
    for text in texts:
        minors += _named_in_workflow(text)
    has_free_threaded = any(minor.endswith(FREE_THREADED) for minor in minors)
    if has_free_threaded and any(map(_has_a_job_on_any_python, texts)):
        minors.append(ANY_PYTHON)
    return minors


def _named_in_workflow(text: str) -> list[str]:
    settings = " ".join(re.findall(_WORKFLOW_SETTING, re.sub(r"#.*", "", text)))
    versions = re.findall(r"(?<![\w.-])(3\.\d+)([\w.+-]*)", settings)
    minors = [_with_its_build(minor, rest) for minor, rest in versions]
    if re.search(_ANY_VERSION, settings):
        minors.append(ANY_PYTHON)
    return minors


def _has_a_job_on_any_python(text: str) -> bool:
    """Return whether a job of this workflow runs Python, though neither it nor the workflow says which."""
    try:
        # This loader keeps 3.10 as it is written.
        workflow = yaml.load(text, yaml.BaseLoader)
    except yaml.YAMLError:
        return False
    if not isinstance(workflow, dict):
        return False
    jobs = workflow.pop("jobs", None)
    if not isinstance(jobs, dict) or _named_in_workflow(yaml.dump(workflow)):
        return False
    job_texts = [yaml.dump(job) for job in jobs.values()]
    return any(re.search(_RUNS_PYTHON, job) and not _named_in_workflow(job) for job in job_texts)


def _with_its_build(minor: str, rest: str) -> str:
    """Return the minor version, as in 3.13t if the `rest` of its name asks for the free-threaded build."""
    return minor + FREE_THREADED if _FREE_THREADED.match(rest) else minor


def _folders_upwards(path: Path, here: Path) -> Iterator[Path]:
    """Yield the folders from the file's own up to the top of its repository, or else up to `here`."""
    for folder in path.parents:
        yield folder
        if (folder / ".git").exists() or not folder.parent.is_relative_to(repository_of(here)):
            break


def _text_if_readable(origin: Origin, path: Path) -> str:
    try:
        return origin.text(path)
    except UsageError:
        return ""
