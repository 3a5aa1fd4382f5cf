"""Building an image from rendered files, only when their content is new."""

import contextlib
import os
import re
import shutil
import sys
import tempfile
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from http import HTTPStatus
from pathlib import Path
from urllib.parse import urlsplit

from harness.backends.docker.build_client import FAILURE_MARK, SECRETS_VARIABLE
from harness.backends.docker.cleanup import image_repository
from harness.backends.docker.dockerfile import DOCKERFILE, check_base
from harness.backends.docker.engine import Engine, EngineRefusal
from harness.backends.docker.private import PrivatePackages, protect_secrets
from harness.core.activity import Activity
from harness.core.errors import SetupError
from harness.core.text import digest, shortened, uncoloured
from harness.resolve.client import with_login
from harness.resolve.settings import FIRST_INDEX, IndexSettings
from harness.resolve.uv import MISSING_UPLOAD_DATE
from harness.system.cache import cache_folder, locking_entry
from harness.system.capacity import Capacity, Claim
from harness.system.launch import Command, launch
from harness.system.secrecy import redacted
from harness.system.threads import Once, check_interrupted
from harness.system.tools import failure_summary

BUILD_TIMEOUT = 2 * 3600
_BASE_REMEDY = "Check the engine's network, or name an image that it has in REPRO_BASE_IMAGE."
_NO_NETWORK = re.compile(
    r"Temporary failure (resolving|in name resolution)|dns error|[Nn]etwork is unreachable"
)


@dataclass(frozen=True)
class ImageBuild:
    """The inputs of one image's build. `files` maps each name in the build's folder to its text."""

    files: Mapping[str, str]
    settings: IndexSettings
    apart: PrivatePackages


class ImageBuilder:
    """Builds images on one base, and tags each by the content of its files."""

    def __init__(self, engine: Engine, base: str, capacity: Capacity, activity: Activity) -> None:
        self._engine = engine
        self._capacity = capacity
        self._activity = activity
        self._base = check_base(os.environ.get("REPRO_BASE_IMAGE") or base)
        self._base_id: Once[str] = Once()
        self._built_tags: list[str] = []

    def base_id(self) -> str:
        return self._base_id.get(None, self._pull_base)

    def tag(self, files: Mapping[str, str]) -> str:
        return f"{image_repository()}:{digest(dict(files), self.base_id())[:20]}"

    def provide(self, build: ImageBuild, subject: str, claim: Claim) -> None:
        """Build the image, unless the engine has it already."""
        tag = self.tag(build.files)
        if self._image_id(tag):
            return
        # Two builds at once would each make their own copy of the layers that they could share.
        with locking_entry(cache_folder("images") / "building"):
            if self._image_id(tag):
                return
            with self._capacity.hold(claim), self._activity.doing("building", f"the image of {subject}"):
                dockerfile = build.files[DOCKERFILE]
                try:
                    self._build(build, dockerfile, tag)
                except SetupError as failure:
                    if MISSING_UPLOAD_DATE not in failure.transcript:
                        raise
                    # The pins are exact, and the date is only for the tools that build them.
                    self._build(build, re.sub(r" --exclude-newer \S+", "", dockerfile), tag)
                self._built_tags.append(tag)

    def discard_built(self, besides: Collection[str]) -> None:
        tags = [tag for tag in self._built_tags if tag not in besides]
        self._built_tags = []
        for tag in tags:
            with contextlib.suppress(SetupError), self._engine.client_for("remove an image") as api:
                api.remove_image(tag)

    def _image_id(self, name: str) -> str | None:
        try:
            with self._engine.client_for(f"look up {name}") as api:
                return str(api.inspect_image(name)["Id"])
        except EngineRefusal as refusal:
            if refusal.status != HTTPStatus.NOT_FOUND:
                raise
        return None

    def _pull_base(self) -> str:
        if image_id := self._image_id(self._base):
            return image_id
        error = ""
        try:
            with (
                self._activity.doing("fetching", self._base),
                self._engine.client_for(f"pull {self._base}") as api,
            ):
                for event in api.pull(self._base, stream=True, decode=True):
                    check_interrupted()
                    error = event.get("error", error)
        except EngineRefusal as refusal:
            raise SetupError(f"{refusal}. {_BASE_REMEDY}") from None
        if image_id := self._image_id(self._base):
            return image_id
        raise SetupError(f"cannot pull {self._base}: {shortened(error)}. {_BASE_REMEDY}")

    def _build(self, build: ImageBuild, dockerfile: str, tag: str) -> None:
        protected = protect_secrets(dockerfile, index_variables(build.settings), build.apart.variables)
        arguments = {"BASE": self._base, **protected.public_arguments}
        with tempfile.TemporaryDirectory(prefix="repro-") as folder, contextlib.ExitStack() as shown_step:
            _fill_build_folder(Path(folder), build, protected.dockerfile)
            client = [sys.executable, "-P", "-m", "harness.backends.docker.build_client", folder, tag]
            client.append(os.environ.get("REPRO_BUILD_NETWORK", ""))
            client += [f"{name}={value}" for name, value in arguments.items()]
            variables = {**os.environ, SECRETS_VARIABLE: protected.secret_exports}
            command = Command(client, build.settings.here, variables, timeout=BUILD_TIMEOUT)
            output = _BuildOutput(self._activity, shown_step)
            succeeded = False
            try:
                ending = launch(command, output.read)
                succeeded = ending.code == 0 and not ending.limit
            finally:
                if not succeeded and output.newest_layer:
                    self._tag_partial_build(output.newest_layer)
        if not succeeded:
            raise output.failure(timed_out=bool(ending.limit))

    def _tag_partial_build(self, layer: str) -> None:
        """Tag an unfinished build's layers, which serve the next build, so that `repro clean` finds them."""
        with contextlib.suppress(SetupError), self._engine.client_for("tag an image") as api:
            api.tag(layer, image_repository(), f"partial-{digest(layer)[:20]}")


def _fill_build_folder(folder: Path, build: ImageBuild, dockerfile: str) -> None:
    for name, text in {**build.files, DOCKERFILE: dockerfile}.items():
        path = folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text, encoding="utf-8")
        path.chmod(0o644)
    for name, source in build.apart.files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(source, folder / name)


def index_variables(settings: IndexSettings) -> dict[str, str]:
    """Return the variables that name the user's indexes in a container, with their credentials."""

    def remote_url(index: str | None) -> str:
        # A container cannot reach this machine's folders.
        if index and urlsplit(index).scheme in ("http", "https"):
            return with_login(index, settings)
        return ""

    variables = {
        "UV_DEFAULT_INDEX": remote_url(settings.default),
        "UV_INDEX": " ".join(filter(None, map(remote_url, settings.indexes))),
        "PIP_INDEX_URL": remote_url(settings.pip_index),
        "CONDA_CHANNEL": remote_url(os.environ.get("REPRO_CONDA_CHANNEL")),
    }
    if variables["UV_INDEX"] and settings.strategy != FIRST_INDEX:
        variables["UV_INDEX_STRATEGY"] = settings.strategy
    return {name: value for name, value in variables.items() if value}


class _BuildOutput:
    """Follows a build's output, and shows each step that is not cached while it runs."""

    def __init__(self, activity: Activity, shown_step: contextlib.ExitStack) -> None:
        self._activity = activity
        self._shown_step = shown_step
        self._lines: list[str] = []
        self._unfinished_line = b""
        self._step = ""
        self._step_start = 0
        self._step_is_cached = True
        self.newest_layer: str | None = None

    def read(self, chunk: bytes) -> None:
        *raw_lines, self._unfinished_line = (self._unfinished_line + chunk).split(b"\n")
        for raw_line in raw_lines:
            line = redacted(uncoloured(raw_line.decode(errors="replace")))
            self._follow(line)
            self._lines.append(line)

    def _follow(self, line: str) -> None:
        if step := re.match(r"Step (\d+/\d+) : (.*)", line):
            number, instruction = step.groups()
            self._step = f"step {number}, {shortened(instruction, 70)}"
            self._step_start = len(self._lines)
            self._step_is_cached = instruction.startswith(("FROM", "ARG BASE"))
        elif line.startswith(" ---> Using cache"):
            self._step_is_cached = True
        elif line.startswith(" ---> Running in") and ", RUN " in self._step:
            self._shown_step.close()
            self._shown_step.enter_context(self._activity.doing("building", f"  {self._step}"))
        elif not self._step_is_cached:
            layer = re.fullmatch(r" ---> ([0-9a-f]{12})", line)
            if layer:
                self.newest_layer = layer[1]

    def failure(self, *, timed_out: bool) -> SetupError:
        """Return the error of a failed build, with the step at which it stopped and the cause."""
        last_step = "\n".join(self._lines[self._step_start + 1 :])
        step_output, _, engine_error = last_step.partition(FAILURE_MARK)
        if timed_out:
            cause = f"it took more than {BUILD_TIMEOUT} s"
        elif "returned a non-zero code" in engine_error or not engine_error:
            cause = failure_summary(re.sub(r"(?m)^( ---> |Removing intermediate).*", "", step_output))
        else:
            cause = shortened(engine_error, 500)
        remedy = "The log has the whole build."
        if _NO_NETWORK.search(step_output) or "network " in engine_error:
            remedy = "If builds have no network, set REPRO_BUILD_NETWORK=host."
        where = f" at {self._step}" if self._step else ""
        message = f"cannot build the image{where}: {cause.rstrip('.')}. {remedy}"
        return SetupError(message, "\n".join(self._lines))
