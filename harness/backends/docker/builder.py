"""Building an image from rendered files, only when their content is new."""

import contextlib
import os
import re
import shutil
import sys
import tempfile
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import urlsplit

from harness.backends.docker.build_client import FAILED, SECRETS
from harness.backends.docker.cleanup import repository
from harness.backends.docker.dockerfile import DOCKERFILE, check_base
from harness.backends.docker.engine import Engine, Refused
from harness.backends.docker.private import Apart, with_secrets
from harness.core.activity import Activity
from harness.core.errors import SetupError
from harness.core.text import digest, shortened, uncoloured
from harness.resolve.client import with_login
from harness.resolve.settings import FIRST_INDEX, IndexSettings
from harness.resolve.uv import UNDATED
from harness.system.cache import cache_folder, exclusively
from harness.system.capacity import Capacity, Claim
from harness.system.launch import Command, launch
from harness.system.secrecy import redacted
from harness.system.threads import Once, check_interrupted
from harness.system.tools import gist

BUILD_TIMEOUT = 2 * 3600
_BASE_REMEDY = "Check the engine's network, or name an image that it has in REPRO_BASE_IMAGE."
_NO_NETWORK = re.compile(
    r"Temporary failure (resolving|in name resolution)|dns error|[Nn]etwork is unreachable"
)


@dataclass(frozen=True)
class Build:
    files: Mapping[str, str]
    settings: IndexSettings
    apart: Apart


class Builder:
    def __init__(self, engine: Engine, base: str, capacity: Capacity, activity: Activity) -> None:
        self._engine, self._capacity, self._activity = engine, capacity, activity
        self._base = check_base(os.environ.get("REPRO_BASE_IMAGE") or base)
        self._base_id: Once[str] = Once()
        self._built: list[str] = []

    def base_id(self) -> str:
        return self._base_id.get(None, self._pull_base)

    def tag(self, files: Mapping[str, str]) -> str:
        return f"{repository()}:{digest(dict(files), self.base_id())[:20]}"

    def provide(self, build: Build, subject: str, claim: Claim) -> None:
        tag = self.tag(build.files)
        if self._image_id(tag):
            return
        # Two builds at once would each make their own copy of the layers that they could share.
        with exclusively(cache_folder("images") / "building"):
            if not self._image_id(tag):
                with self._capacity.hold(claim), self._activity.doing("building", f"the image of {subject}"):
                    try:
                        self._build(build, build.files[DOCKERFILE], tag)
                    except SetupError as failure:
                        if UNDATED not in failure.transcript:
                            raise
                        # The pins are exact, and the date is only for the tools that build them.
                        self._build(build, re.sub(r" --exclude-newer \S+", "", build.files[DOCKERFILE]), tag)
                    self._built.append(tag)

    def discard_built(self, besides: Collection[str]) -> None:
        tags, self._built = [tag for tag in self._built if tag not in besides], []
        for tag in tags:
            with contextlib.suppress(SetupError), self._engine.asked_to("remove an image") as api:
                api.remove_image(tag)

    def _image_id(self, name: str) -> str | None:
        try:
            with self._engine.asked_to(f"look up {name}") as api:
                return str(api.inspect_image(name)["Id"])
        except Refused as refusal:
            if refusal.status != 404:
                raise
        return None

    def _pull_base(self) -> str:
        if found := self._image_id(self._base):
            return found
        error = ""
        try:
            with (
                self._activity.doing("fetching", self._base),
                self._engine.asked_to(f"pull {self._base}") as api,
            ):
                for event in api.pull(self._base, stream=True, decode=True):
                    check_interrupted()
                    error = event.get("error", error)
        except Refused as refusal:
            raise SetupError(f"{refusal}. {_BASE_REMEDY}") from None
        if found := self._image_id(self._base):
            return found
        raise SetupError(f"cannot pull {self._base}: {shortened(error)}. {_BASE_REMEDY}")

    def _build(self, build: Build, dockerfile: str, tag: str) -> None:
        dockerfile, kept, secrets = with_secrets(
            dockerfile, index_variables(build.settings), build.apart.variables
        )
        arguments, files = {"BASE": self._base, **kept}, {**build.files, DOCKERFILE: dockerfile}
        with tempfile.TemporaryDirectory(prefix="repro-") as folder, contextlib.ExitStack() as step:
            for name, text in files.items():
                path = Path(folder, name)
                path.parent.mkdir(parents=True, exist_ok=True)
                path.write_text(text, encoding="utf-8")
                path.chmod(0o644)
            for name, source in build.apart.files.items():
                Path(folder, name).parent.mkdir(parents=True, exist_ok=True)
                shutil.copyfile(source, Path(folder, name))
            variables = {**os.environ, SECRETS: secrets}
            client = [sys.executable, "-P", "-m", "harness.backends.docker.build_client", folder, tag]
            client += [os.environ.get("REPRO_BUILD_NETWORK", ""), *map("=".join, arguments.items())]
            output = _BuildOutput(self._activity, step)
            succeeded = False
            try:
                ending = launch(Command(client, Path.cwd(), variables, timeout=BUILD_TIMEOUT), output.read)
                succeeded = ending.code == 0 and not ending.limit
            finally:
                if not succeeded and output.newest_layer:
                    self._keep_track_of(output.newest_layer)
        if not succeeded:
            raise output.failure(timed_out=bool(ending.limit))

    def _keep_track_of(self, layer: str) -> None:
        """An unfinished build's layers serve the next one. With a tag, `repro clean` finds them."""
        with contextlib.suppress(SetupError), self._engine.asked_to("tag an image") as api:
            api.tag(layer, repository(), f"partial-{digest(layer)[:20]}")


def index_variables(settings: IndexSettings) -> dict[str, str]:
    """With their credentials. A container cannot reach this machine's folders."""

    def remote(index: str | None) -> str:
        return with_login(index, settings) if index and urlsplit(index).scheme in ("http", "https") else ""

    arguments = {
        "UV_DEFAULT_INDEX": remote(settings.default),
        "UV_INDEX": " ".join(filter(None, map(remote, settings.indexes))),
        "PIP_INDEX_URL": remote(settings.pip_index),
        "CONDA_CHANNEL": remote(os.environ.get("REPRO_CONDA_CHANNEL")),
    }
    if arguments["UV_INDEX"] and settings.strategy != FIRST_INDEX:
        arguments["UV_INDEX_STRATEGY"] = settings.strategy
    return {name: value for name, value in arguments.items() if value}


class _BuildOutput:
    """Shows each step that is not cached while it runs."""

    def __init__(self, activity: Activity, showing: contextlib.ExitStack) -> None:
        self._activity, self._showing = activity, showing
        self._lines: list[str] = []
        self._rest, self._step, self._step_start, self._cached = b"", "", 0, True
        self.newest_layer: str | None = None

    def read(self, chunk: bytes) -> None:
        *lines, self._rest = (self._rest + chunk).split(b"\n")
        for line in (redacted(uncoloured(raw.decode(errors="replace"))) for raw in lines):
            if step := re.match(r"Step (\d+/\d+) : (.*)", line):
                self._step, self._step_start = f"step {step[1]}, {shortened(step[2], 70)}", len(self._lines)
                self._cached = step[2].startswith(("FROM", "ARG BASE"))
            elif line.startswith(" ---> Using cache"):
                self._cached = True
            elif line.startswith(" ---> Running in") and ", RUN " in self._step:
                self._showing.close()
                self._showing.enter_context(self._activity.doing("building", f"  {self._step}"))
            elif not self._cached and (layer := re.fullmatch(r" ---> ([0-9a-f]{12})", line)):
                self.newest_layer = layer[1]
            self._lines.append(line)

    def failure(self, timed_out: bool) -> SetupError:
        said, _, verdict = "\n".join(self._lines[self._step_start + 1 :]).partition(FAILED)
        remedy = "The log has the whole build."
        if timed_out:
            cause = f"it took more than {BUILD_TIMEOUT} s"
        elif "returned a non-zero code" in verdict or not verdict:
            cause = gist(re.sub(r"(?m)^( ---> |Removing intermediate).*", "", said))
        else:
            cause = shortened(verdict, 500)
        if _NO_NETWORK.search(said) or "network " in verdict:
            remedy = "If builds have no network, set REPRO_BUILD_NETWORK=host."
        where = f" at {self._step}" if self._step else ""
        return SetupError(
            f"cannot build the image{where}: {cause.rstrip('.')}. {remedy}", "\n".join(self._lines)
        )
