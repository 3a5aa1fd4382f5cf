"""Calling uv, with the user's indexes and without the user's opinions on versions."""

import contextlib
import json
import os
import re
import tempfile
import threading
from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property, partial
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import tomli_w
from packaging.utils import canonicalize_name
from uv import find_uv_bin

from harness.core.early_builds import PRE, SPECIFIERS
from harness.core.errors import SetupError
from harness.core.text import counted
from harness.resolve import silence
from harness.resolve.build_variables import for_a_build
from harness.resolve.cutoffs import cutoff_moment, in_force
from harness.resolve.pins import Pins, hashed_line, parse_pins
from harness.resolve.settings import IndexSettings, local_path, origin_of, without_versions
from harness.system.secrecy import URL, note_index, redacted, without_user
from harness.system.tools import run_tool

# These would change what is resolved, or where it is installed.
_IGNORED = (
    "CONDA_PREFIX PYTHONHOME PYTHONPATH UV_BUILD_CONSTRAINT UV_COMPILE_BYTECODE UV_CONSTRAINT UV_EXCLUDE "
    "UV_EXCLUDE_NEWER UV_MANAGED_PYTHON UV_NO_MANAGED_PYTHON UV_OVERRIDE UV_PRERELEASE UV_PYTHON "
    "UV_PYTHON_PREFERENCE UV_REQUIRE_HASHES UV_RESOLUTION UV_SYSTEM_PYTHON UV_VENV_SEED VIRTUAL_ENV "
    "UV_DEV UV_NO_DEV UV_NO_GROUP UV_NO_DEFAULT_GROUPS UV_NO_SOURCES UV_NO_SOURCES_PACKAGE"
)
_OFFLINE = re.compile("offline|network", re.IGNORECASE)
_WHEEL_BY_URL = re.compile(r"(?m)^(\S+) @ \S+/[^/\s-]+-([^/\s-]+)-[^/\s]+\.whl\S*$")
UNDATED = "is missing an upload date"
_UNDATED_HINT = "Some files were passed over: an index without upload times cannot serve a date."
# Two installs at once would each fetch a package that both lack, and each keep a copy of its own.
_downloading = threading.Lock()


class Undated(SetupError):
    """It would resolve without the date."""


class Uv:
    def __init__(self, root: Path, settings: IndexSettings) -> None:
        """uv runs in `root`. It reads no project's settings there, but only those in `settings`."""
        self._root = root
        self.settings = settings
        self._project = None if settings.project is None else tempfile.TemporaryDirectory(prefix="repro-")
        if self._project:
            table = json.loads(settings.project or "")
            # uv applies an override even to an exact pin that it installs.
            for use, one in (("resolving", table), ("installing", without_versions(table))):
                Path(self._project.name, use).mkdir()
                _write_pyproject(Path(self._project.name, use), {"tool": {"uv": one}})
        for index in filter(None, (settings.default, *settings.indexes, *settings.files_links)):
            note_index(index)

    def run(
        self,
        purpose: str,
        *arguments: str | Path,
        variables: Mapping[str, str] = {},
        timeout: float = 3600,
        project: Path | None = None,
    ) -> str:
        command = [*self._program(project or self._folder("resolving")), *arguments]
        return run_tool(purpose, command, self._root, {**self._variables(), **variables}, timeout)

    def fetch(
        self,
        purpose: str,
        *arguments: str | Path,
        variables: Mapping[str, str] = {},
        project: Path | None = None,
        wanted: Sequence[str] = (),
    ) -> str:
        """Run a command that asks the indexes, or the URLs of what is `wanted`, and give up on a silent one.

        uv would wait for a silent server as often as it retries a busy one. So it retries only once the
        first try has shown that the server answers.
        """
        # Its libraries take longer to import than a locked project takes to list.
        from harness.resolve.index import PYPI

        urls = URL.findall(" ".join(wanted))
        usual = [] if self.settings.no_index else [self.settings.default or PYPI]
        places = [*usual, *self.settings.remote_places(), *urls]
        logins = self._with_pips_logins()

        def attempt(limits: Mapping[str, str]) -> str:
            silence.check_not_silent(places)
            return self.run(purpose, *arguments, variables={**logins, **limits, **variables}, project=project)

        try:
            if silence.chosen_timeout() or "UV_HTTP_RETRIES" in os.environ:
                return attempt({})
            try:
                return attempt(silence.one_try(silence.PATIENCE[0]))
            except SetupError as failure:
                if silence.waited_in_vain(failure):
                    return attempt(silence.one_try(silence.PATIENCE[1]))
                if silence.could_not_fetch(failure):
                    return attempt({})
                raise
        except silence.Silent:
            raise
        except SetupError as failure:
            if places and silence.waited_in_vain(failure):
                raise self._given_up(failure, places) from None
            raise

    @cached_property
    def cache(self) -> Path:
        return self._root / self.run("find uv's cache", "cache", "dir").splitlines()[-1]

    def compile(
        self, python: Path, requirements: Iterable[str], constraints: Iterable[str], as_of: str | None
    ) -> Pins:
        wanted = list(requirements)
        if not wanted:
            return {}
        answer = self.answer(python, wanted, as_of, {"--constraints": (constraints := list(constraints))})
        by_url = {name_in(line) for line in (*wanted, *constraints) if " @ " in line}
        answer = _WHEEL_BY_URL.sub(
            lambda line: f"{line[1]}=={unquote(line[2])}" if line[1] in by_url else line[0], answer
        )
        try:
            return parse_pins(answer)
        except ValueError as failure:
            raise SetupError(f"the resolution cannot be locked: {failure}") from None

    def answer(
        self,
        python: Path,
        wanted: Sequence[str],
        as_of: str | None,
        files: Mapping[str, Sequence[str]],
        options: Sequence[str] = (),
        output: tuple[str, str] = ("answer.txt", ""),
    ) -> str:
        """What `uv pip compile` writes. `files` are options that each take a file of these lines.

        `output` is the answer's name, which sets its format, and its text so far, whose versions uv prefers.
        """
        dated = in_force(self.settings, as_of)
        with tempfile.TemporaryDirectory(prefix="repro-") as scratch:
            asked, answer = Path(scratch, "asked.in"), Path(scratch, output[0])
            project = None
            if dated.project != self.settings.project:
                project = Path(scratch, "dated")
                project.mkdir()
                _write_pyproject(project, {"tool": {"uv": json.loads(dated.project or "{}")}})
            plain, sourced = split_by_source(wanted, dated)
            asked.write_text("\n".join(plain), encoding="utf-8")
            inputs = [
                *[str(asked)] * bool(plain),
                *([str(_write_pyproject(Path(scratch), sourced))] if sourced else []),
            ]
            if output[1]:
                answer.write_text(output[1], encoding="utf-8")
            arguments = ["pip", "compile", *inputs, f"--python={python}", f"--output-file={answer}"]
            arguments += ["--resolution=highest", "--no-annotate", "--no-header", "--strip-extras"]
            arguments += ["--no-generate-hashes", "--no-emit-index-url", "--no-emit-find-links"]
            arguments += ["--no-universal", "--strip-markers", "--no-emit-build-options", *options]
            early = {
                name_in(one) for one in (*wanted, *files.get("--constraints", ())) if SPECIFIERS[PRE] in one
            }
            arguments += [f"--prerelease-package={name}=allow" for name in sorted(early)]
            constraints = [*files.get("--constraints", ()), *self.settings.constraints]
            for option, lines in {**files, "--constraints": constraints}.items():
                if text := "\n".join(lines):
                    (file := Path(scratch, f"{option.strip('-')}.in")).write_text(text, encoding="utf-8")
                    # uv reads such an option's value as a list that spaces divide.
                    arguments += [option, file.as_uri()]
            # Loose files have no upload time, and uv would take them whatever the date.
            links = self._find_links(machines=not as_of or self.settings.no_index)
            purpose = (
                f"resolve {' '.join(wanted) if len(wanted) <= 12 else counted(len(wanted), 'requirement')}"
            )
            command = [*arguments, *links, *_dated(as_of), *_package_dates(dated, options)]
            resolve = partial(self.fetch, redacted(purpose), *command, project=project, wanted=wanted)
            # A folder's copy of a preferred release has no upload time, and uv then passes over the whole
            # release. So pip's folders are asked only if the other indexes will not do.
            remote = [self._for_uv(index) for index in self.settings.indexes if not local_path(index)]
            if as_of and output[1] and self.settings.from_pip and len(remote) < len(self.settings.indexes):
                with contextlib.suppress(SetupError):
                    resolve(variables={"UV_INDEX": " ".join(remote)})
                    return answer.read_text(encoding="utf-8")
            try:
                resolve()
            except SetupError as failure:
                if UNDATED in failure.transcript and self._succeeds(*arguments, *links):
                    raise Undated(f"{failure} {_UNDATED_HINT}", failure.transcript) from None
                raise
            return answer.read_text(encoding="utf-8")

    def create(self, folder: Path, python: Path) -> Path:
        self.run("create an environment", "venv", "--no-project", "--python", python, folder)
        return folder / "bin" / "python"

    def install(
        self,
        python: Path,
        exact: Sequence[str],
        as_of: str | None,
        hashes: Mapping[str, Sequence[str]] = {},
        more_options: Sequence[str] = (),
    ) -> None:
        """Install these requirements alone. One that is a key of `hashes` must come from such a file.

        The date is for the tools that build a package from source, where the index can serve one.
        """
        if not exact:
            return
        plain, sourced = split_by_source(exact, self.settings)
        with tempfile.TemporaryDirectory(prefix="repro-") as scratch:
            options = [
                "--python",
                str(python),
                "--no-deps",
                *self._find_links(),
                *more_options,
            ]
            if hashed := [hashed_line(line, hashes[line]) for line in exact if hashes.get(line)]:
                # As constraints, they also hold for the packages that are given as a project.
                constraints = Path(scratch, "hashes.txt")
                constraints.write_text("\n".join(hashed), encoding="utf-8")
                options += ["--constraints", constraints.as_uri()]
            options += ["-r", str(_write_pyproject(Path(scratch), sourced))] if sourced else []
            # Even with all in its cache, uv asks the index. Without the network it might take a second
            # index's package for the first one's, or keep a URL's old file.
            cached = all(map(local_path, self.settings.indexes)) and not any(" @ " in one for one in plain)
            try:
                self._install([*options, *_dated(as_of), "--", *plain], cached)
            except SetupError as failure:
                if not as_of or UNDATED not in failure.transcript:
                    raise
                self._install([*options, "--", *plain], cached)

    def installer(self) -> tuple[list[str], dict[str, str]]:
        """Return the command and variables with which another process installs the team's project."""
        program = self._program(self._folder("installing"))
        return [*program, "pip", "install", *self._find_links()], self._build_variables()

    def builder(self) -> tuple[list[str], dict[str, str]]:
        """Return the command and variables with which another process builds the team's project."""
        return [*self._program(self._folder("resolving")), "build"], self._build_variables()

    def _install(self, arguments: Sequence[str], cache_first: bool) -> None:
        command = ["install the packages", "pip", "install", *arguments]
        project = self._folder("installing")
        if cache_first:
            try:
                self.run(*command, variables={"UV_OFFLINE": "1"}, project=project)
                return
            except SetupError as failure:
                if silence.BUILD_FAILED in failure.transcript and not _OFFLINE.search(failure.transcript):
                    raise
        with _downloading:
            self.fetch(*command, project=project, wanted=arguments)

    def _given_up(self, failure: SetupError, places: Sequence[str]) -> silence.Silent:
        """Return the error that names the server which uv waited for."""
        from harness.resolve.client import answers

        output = failure.transcript.partition("\n")[2]
        # uv names no address where a download stops halfway.
        awaited = next(iter(re.findall(r"https?://[^\s`)]+", output)), places[0])
        place = next((place for place in places if origin_of(place) == origin_of(awaited)), places[0])
        return silence.give_up_on(
            place, awaited, partial(answers, awaited, self.settings), failure.transcript
        )

    def _with_pips_logins(self) -> dict[str, str]:
        """Return the variables that give uv its indexes with the logins from pip's keyring."""
        settings = self.settings
        if not settings.access.pip_keyring or not (settings.from_pip or settings.from_files):
            return {}
        told = {
            "UV_DEFAULT_INDEX": settings.default and self._for_uv(settings.default),
            "UV_INDEX": " ".join(map(self._for_uv, settings.indexes)),
        }
        return {name: value for name, value in told.items() if value}

    def _for_uv(self, index: str) -> str:
        if not self.settings.access.pip_keyring:
            return index
        # Its libraries take longer to import than a locked project takes to list.
        from harness.resolve.client import with_login

        return with_login(index, self.settings)

    def _build_variables(self) -> dict[str, str]:
        """Return a build's variables. It is run only once, so uv itself makes both tries."""
        limits = {"UV_HTTP_TIMEOUT": str(sum(silence.PATIENCE) // 2), "UV_HTTP_RETRIES": "1"}
        if silence.chosen_timeout():
            limits = {}
        return for_a_build(limits | self._variables() | self._with_pips_logins())

    def _succeeds(self, *arguments: str) -> bool:
        with contextlib.suppress(SetupError):
            self.fetch("", *arguments)
            return True
        return False

    def _folder(self, use: str) -> Path | None:
        return Path(self._project.name, use) if self._project else None

    def _program(self, folder: Path | None) -> list[str]:
        return [find_uv_bin(), "--color=never", "--no-progress", *([f"--project={folder}"] if folder else [])]

    def _find_links(self, machines: bool = True) -> list[str]:
        settings = self.settings
        told = settings.find_links if settings.from_pip and machines else ()
        links = [f"--find-links={link}" for link in (*told, *settings.files_links)]
        return [*links, "--no-index"] if settings.no_index else links

    def _variables(self) -> dict[str, str]:
        """Indexes go by variable, so that their passwords are in no command line."""
        settings, ignored = self.settings, _IGNORED.split()
        told: dict[str, str | None] = {"UV_INSECURE_HOST": " ".join(settings.insecure_hosts)}
        told |= settings.access.uv_variables()
        if settings.from_pip or settings.from_files:
            told |= {"UV_DEFAULT_INDEX": settings.default, "UV_INDEX": " ".join(settings.indexes)}
            told["UV_INDEX_STRATEGY"] = settings.strategy
        inherited = {name: value for name, value in os.environ.items() if name not in ignored}
        return inherited | {name: value for name, value in told.items() if value}


def name_in(requirement: str) -> str:
    return canonicalize_name(re.split(r"[^\w.-]", requirement)[0])


def split_by_source(requirements: Iterable[str], settings: IndexSettings) -> tuple[list[str], dict[str, Any]]:
    """Those without a source, and the others as a project: only there does uv tie a package to an index."""
    sources: dict[str, str] = {}
    plain, tied = list[str](), list[str]()
    for line in requirements:
        source = None if " @ " in line else settings.source_of(name_in(line))
        sources |= {name_in(line): source} if source else {}
        (tied if source else plain).append(line)
    if not tied:
        return plain, {}
    named = {without_user(one["url"]): one for one in json.loads(settings.project or "{}").get("index", [])}
    urls = list(dict.fromkeys(sources.values()))
    indexes = [
        {
            **named.get(without_user(url), {"format": "flat"} if is_flat(url) else {}),
            "name": f"source-{number}",
            "url": url,
            "explicit": True,
            "default": False,
        }
        for number, url in enumerate(urls)
    ]
    table = {
        "index": indexes,
        "sources": {name: {"index": f"source-{urls.index(url)}"} for name, url in sources.items()},
    }
    return plain, {
        "project": {"name": "repro-side", "version": "0", "dependencies": tied},
        "tool": {"uv": table},
    }


def is_flat(index: str) -> bool:
    """One list of files, and no page for each package."""
    folder = local_path(index)
    return index.endswith(".html") or bool(folder and not any(folder.glob("*/index.html")))


def _write_pyproject(folder: Path, data: Mapping[str, Any]) -> Path:
    (folder / "pyproject.toml").write_text(tomli_w.dumps(data), encoding="utf-8")
    return folder / "pyproject.toml"


def _package_dates(settings: IndexSettings, options: Sequence[str]) -> list[str]:
    """Return the options for the packages that have a limit of their own, unless `options` lift it."""
    return [
        f"--exclude-newer-package={name}={cutoff_moment(limit) or 'false'}"
        for name, limit in settings.package_cutoffs
        if f"--exclude-newer-package={name}=false" not in options
    ]


def _dated(as_of: str | None) -> list[str]:
    return [f"--exclude-newer={as_of}"] if as_of else []
