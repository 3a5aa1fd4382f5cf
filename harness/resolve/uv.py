"""Calling uv, with the user's indexes and without the user's opinions on versions."""

import contextlib
import json
import re
import tempfile
import threading
from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property, partial
from pathlib import Path
from urllib.parse import unquote

from uv import find_uv_bin

from harness.core.early_builds import PRE, SPECIFIER_BY_WORD
from harness.core.errors import SetupError
from harness.core.text import counted
from harness.resolve import silent_servers
from harness.resolve.cutoffs import cutoff_moment, settings_as_of
from harness.resolve.pins import Pins, hashed_line, parse_pins
from harness.resolve.settings import IndexSettings, is_local, origin_of, without_versions
from harness.resolve.uv_files import (
    requirement_name,
    split_by_source,
    write_inputs,
    write_option_files,
    write_pyproject,
    write_settings,
)
from harness.resolve.uv_variables import (
    login_variables,
    variables_for_building,
    variables_for_uv,
    with_keyring_login,
)
from harness.system.secrecy import URL, redacted, register_index_tokens
from harness.system.tools import run_tool

_COMPILE_OPTIONS = (
    "--resolution=highest",
    "--no-annotate",
    "--no-header",
    "--strip-extras",
    "--no-generate-hashes",
    "--no-emit-index-url",
    "--no-emit-find-links",
    "--no-universal",
    "--strip-markers",
    "--no-emit-build-options",
)
_MOST_REQUIREMENTS_TO_NAME = 12
_OFFLINE = re.compile("offline|network", re.IGNORECASE)
_WHEEL_BY_URL = re.compile(r"(?m)^(?P<name>\S+) @ \S+/[^/\s-]+-(?P<version>[^/\s-]+)-[^/\s]+\.whl\S*$")
MISSING_UPLOAD_DATE = "is missing an upload date"
_UNDATED_HINT = "Some files were passed over: an index without upload times cannot serve a date."
# Two installs at once would each fetch a package that both lack, and each keep a copy of its own.
_downloading = threading.Lock()


class NoUploadTimes(SetupError):
    """Raised when a request would resolve without its date, since some files have no upload time."""


class Uv:
    """The harness's own uv. It runs in `root`, but takes a project's settings only from `settings`."""

    def __init__(self, root: Path, settings: IndexSettings) -> None:
        self._root = root
        self.settings = settings
        self._scratch: tempfile.TemporaryDirectory[str] | None = None
        if settings.project is not None:
            self._scratch = tempfile.TemporaryDirectory(prefix="repro-")
            uv_table = json.loads(settings.project)
            write_settings(Path(self._scratch.name, "resolving"), uv_table)
            # uv applies an override even to an exact pin that it installs.
            write_settings(Path(self._scratch.name, "installing"), without_versions(uv_table))
        for index in filter(None, (settings.default, *settings.indexes, *settings.files_links)):
            register_index_tokens(index)

    def run(
        self,
        purpose: str,
        *arguments: str | Path,
        variables: Mapping[str, str] = {},
        timeout: float = 3600,
        project: Path | None = None,
    ) -> str:
        """Run uv and return its output. `purpose` completes "cannot ..." in the message of a failure."""
        command = [*self._program(project or self._settings_folder("resolving")), *arguments]
        return run_tool(
            purpose, command, self._root, {**variables_for_uv(self.settings), **variables}, timeout
        )

    def fetch(
        self,
        purpose: str,
        *arguments: str | Path,
        variables: Mapping[str, str] = {},
        project: Path | None = None,
        wanted: Sequence[str] = (),
    ) -> str:
        """Run a command that asks the indexes or the URLs in `wanted`, and give up on a silent server."""
        # Its libraries take longer to import than a locked project takes to list.
        from harness.resolve.index import PYPI

        places = [*self.settings.remote_places(), *URL.findall(" ".join(wanted))]
        if not self.settings.no_index:
            places.insert(0, self.settings.default or PYPI)
        logins = login_variables(self.settings)

        def attempt(limits: Mapping[str, str]) -> str:
            silent_servers.check_not_silent(places)
            return self.run(purpose, *arguments, variables={**logins, **limits, **variables}, project=project)

        try:
            return silent_servers.try_patiently(attempt)
        except SetupError as failure:
            if places and silent_servers.timed_out(failure):
                raise self._give_up(failure, places) from None
            raise

    @cached_property
    def cache(self) -> Path:
        return self._root / self.run("find uv's cache", "cache", "dir").splitlines()[-1]

    def compile(
        self, python: Path, requirements: Iterable[str], constraints: Iterable[str], as_of: str | None
    ) -> Pins:
        """Resolve the requirements, within the constraints, to exact pins."""
        wanted = list(requirements)
        if not wanted:
            return {}
        constraints = list(constraints)
        answer = self.compile_output(python, wanted, as_of, {"--constraints": constraints})
        names_with_a_url = {requirement_name(line) for line in (*wanted, *constraints) if " @ " in line}
        try:
            return parse_pins(_with_wheels_as_pins(answer, names_with_a_url))
        except ValueError as failure:
            raise SetupError(f"the resolution cannot be locked: {failure}") from None

    def compile_output(
        self,
        python: Path,
        wanted: Sequence[str],
        as_of: str | None,
        files: Mapping[str, Sequence[str]],
        options: Sequence[str] = (),
        output: tuple[str, str] = ("answer.txt", ""),
    ) -> str:
        """Return what `uv pip compile` writes. `files` are options that each take a file of these lines.

        `output` is the answer's name, which sets its format, and its text so far, whose versions uv prefers.
        """
        answer_name, earlier_answer = output
        settings = settings_as_of(self.settings, as_of)
        with tempfile.TemporaryDirectory(prefix="repro-") as scratch_name:
            scratch = Path(scratch_name)
            project = None
            if settings.project != self.settings.project:
                project = scratch / "dated"
                write_settings(project, json.loads(settings.project or "{}"))
            answer_file = scratch / answer_name
            if earlier_answer:
                answer_file.write_text(earlier_answer, encoding="utf-8")

            arguments = ["pip", "compile", *write_inputs(scratch, wanted, settings)]
            arguments += [f"--python={python}", f"--output-file={answer_file}", *_COMPILE_OPTIONS, *options]
            constraints = files.get("--constraints", ())
            arguments += _prerelease_options([*wanted, *constraints])
            arguments += write_option_files(
                scratch, {**files, "--constraints": [*constraints, *settings.constraints]}
            )
            # Loose files have no upload time, and uv would take them whatever the date.
            arguments += self._link_options(with_pips_links=not as_of or settings.no_index)
            dates = [*_date_option(as_of), *_package_date_options(settings, options)]
            resolve = partial(
                self.fetch, _purpose_of(wanted), *arguments, *dates, project=project, wanted=wanted
            )

            # A folder's copy of a preferred release has no upload time, and uv then passes over the whole
            # release. So pip's folders are asked only if the other indexes will not do.
            remote_indexes = [
                with_keyring_login(index, self.settings) for index in settings.indexes if not is_local(index)
            ]
            has_folders_of_pip = settings.from_pip and len(remote_indexes) < len(settings.indexes)
            if as_of and earlier_answer and has_folders_of_pip:
                with contextlib.suppress(SetupError):
                    resolve(variables={"UV_INDEX": " ".join(remote_indexes)})
                    return answer_file.read_text(encoding="utf-8")
            try:
                resolve()
            except SetupError as failure:
                if MISSING_UPLOAD_DATE in failure.transcript and self._succeeds(*arguments):
                    raise NoUploadTimes(f"{failure} {_UNDATED_HINT}", failure.transcript) from None
                raise
            return answer_file.read_text(encoding="utf-8")

    def create_environment(self, folder: Path, python: Path) -> Path:
        """Create a virtual environment in the folder, and return its Python."""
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
        plain, project_of_sourced = split_by_source(exact, self.settings)
        with tempfile.TemporaryDirectory(prefix="repro-") as scratch:
            options = ["--python", str(python), "--no-deps", *self._link_options(), *more_options]
            if hashed := [hashed_line(line, hashes[line]) for line in exact if hashes.get(line)]:
                # As constraints, they also hold for the packages that are given as a project.
                constraints = Path(scratch, "hashes.txt")
                constraints.write_text("\n".join(hashed), encoding="utf-8")
                options += ["--constraints", constraints.as_uri()]
            if project_of_sourced:
                options += ["-r", str(write_pyproject(Path(scratch), project_of_sourced))]
            # Even with all in its cache, uv asks the index. Without the network it might take a second
            # index's package for the first one's, or keep a URL's old file.
            has_a_url = any(" @ " in requirement for requirement in plain)
            cache_first = all(map(is_local, self.settings.indexes)) and not has_a_url
            try:
                self._install([*options, *_date_option(as_of), "--", *plain], cache_first=cache_first)
            except SetupError as failure:
                if not as_of or MISSING_UPLOAD_DATE not in failure.transcript:
                    raise
                self._install([*options, "--", *plain], cache_first=cache_first)

    def install_command(self) -> tuple[list[str], dict[str, str]]:
        """Return the command and variables with which another process installs the team's project."""
        program = self._program(self._settings_folder("installing"))
        return [*program, "pip", "install", *self._link_options()], variables_for_building(self.settings)

    def build_command(self) -> tuple[list[str], dict[str, str]]:
        """Return the command and variables with which another process builds the team's project."""
        return [*self._program(self._settings_folder("resolving")), "build"], variables_for_building(
            self.settings
        )

    def _install(self, arguments: Sequence[str], *, cache_first: bool) -> None:
        command = ["install the packages", "pip", "install", *arguments]
        project = self._settings_folder("installing")
        if cache_first:
            try:
                self.run(*command, variables={"UV_OFFLINE": "1"}, project=project)
                return
            except SetupError as failure:
                if silent_servers.BUILD_FAILED in failure.transcript and not _OFFLINE.search(
                    failure.transcript
                ):
                    raise
        with _downloading:
            self.fetch(*command, project=project, wanted=arguments)

    def _give_up(self, failure: SetupError, places: Sequence[str]) -> silent_servers.SilentServer:
        """Return the error that names the server which uv waited for."""
        from harness.resolve.client import is_answering

        output = failure.transcript.partition("\n")[2]
        # uv names no address where a download stops halfway.
        awaited = next(iter(re.findall(r"https?://[^\s`)]+", output)), places[0])
        place = next((place for place in places if origin_of(place) == origin_of(awaited)), places[0])
        return silent_servers.give_up_on(
            place, awaited, partial(is_answering, awaited, self.settings), failure.transcript
        )

    def _succeeds(self, *arguments: str) -> bool:
        with contextlib.suppress(SetupError):
            self.fetch("", *arguments)
            return True
        return False

    def _settings_folder(self, use: str) -> Path | None:
        """Return the folder with the project's settings for "resolving" or "installing", if any."""
        if self._scratch is None:
            return None
        return Path(self._scratch.name, use)

    def _program(self, project: Path | None) -> list[str]:
        command = [find_uv_bin(), "--color=never", "--no-progress"]
        if project:
            command.append(f"--project={project}")
        return command

    def _link_options(self, *, with_pips_links: bool = True) -> list[str]:
        """Return the options for the lists of links that uv would not find in its own settings."""
        settings = self.settings
        links = settings.files_links
        if settings.from_pip and with_pips_links:
            links = settings.find_links + links
        options = [f"--find-links={link}" for link in links]
        if settings.no_index:
            options.append("--no-index")
        return options


def _purpose_of(wanted: Sequence[str]) -> str:
    if len(wanted) > _MOST_REQUIREMENTS_TO_NAME:
        return f"resolve {counted(len(wanted), 'requirement')}"
    return redacted(f"resolve {' '.join(wanted)}")


def _with_wheels_as_pins(answer: str, names: set[str]) -> str:
    """Rewrite `name @ URL` as `name==version` for these names, with the version in the wheel's file name."""

    def as_pin(match: re.Match[str]) -> str:
        if match["name"] in names:
            return f"{match['name']}=={unquote(match['version'])}"
        return match[0]

    return _WHEEL_BY_URL.sub(as_pin, answer)


def _prerelease_options(requirements: Iterable[str]) -> list[str]:
    names = {
        requirement_name(requirement) for requirement in requirements if SPECIFIER_BY_WORD[PRE] in requirement
    }
    return [f"--prerelease-package={name}=allow" for name in sorted(names)]


def _package_date_options(settings: IndexSettings, options: Sequence[str]) -> list[str]:
    """Return the options for the packages that have a limit of their own, unless `options` lift it."""
    return [
        f"--exclude-newer-package={name}={cutoff_moment(limit) or 'false'}"
        for name, limit in settings.package_cutoffs
        if f"--exclude-newer-package={name}=false" not in options
    ]


def _date_option(as_of: str | None) -> list[str]:
    return [f"--exclude-newer={as_of}"] if as_of else []
