"""Asking the build backend of one of the team's projects what it requires. This runs its setup.py."""

import email
import re
import tempfile
import zipfile
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from harness.core.errors import SetupError, shown
from harness.core.text import shortened
from harness.depfiles.origin import Origin
from harness.resolve.uv import Uv
from harness.system.confinement import Confinement, isolation_refusal
from harness.system.credential_files import is_named_for_secrets, secrets_in
from harness.system.launch import Command
from harness.system.secrecy import Secret, Secrets, secrets_among
from harness.system.source_files import files_below
from harness.system.tools import TOOL_TIMEOUT, run_command

_BACKENDS_LAST_LINE = re.compile(r"(.+)\n+error: Failed to build .*\n.*The build backend returned an error")
_ABOUT_VARIABLES = "If the build needs a variable of yours, pass it with --env NAME."


@dataclass(frozen=True)
class BuildPolicy:
    """Whether the team's projects may be built, and with which variables beyond those of any build."""

    are_allowed: bool = True
    variables: Mapping[str, str] = field(default_factory=dict, repr=False)
    secrets: Sequence[Secret] = field(default=(), repr=False)


@dataclass(frozen=True)
class ProjectMetadata:
    """The requirements, extras and Python of a project, as its wheel would state them."""

    requirements: Sequence[str]
    extras: Sequence[str]
    python: str


def built_metadata(origin: Origin, folder: Path, here: Path, uv: Uv, builds: BuildPolicy) -> ProjectMetadata:
    """Build a copy of the project, in a process that can change no file of the team's."""
    with tempfile.TemporaryDirectory(prefix="repro-") as name:
        scratch = Path(name)
        origin.copy(folder, scratch / "project")
        (scratch / "tmp").mkdir()
        arguments, variables = uv.build_command()
        arguments += ["--wheel", "--out-dir", str(scratch / "out"), str(scratch / "project")]
        # The copy has no history for setuptools-scm to read.
        variables |= {"SETUPTOOLS_SCM_PRETEND_VERSION": "0", **builds.variables, "TMPDIR": f"{scratch}/tmp"}
        isolates = not isolation_refusal()
        command = Command(arguments, here, variables, isolates, timeout=TOOL_TIMEOUT, network=True)
        uv.cache.mkdir(parents=True, exist_ok=True)
        command = Confinement(isolates=isolates).confine(command, [scratch, uv.cache], None)
        secrets = Secrets([*builds.secrets, *secrets_among(variables), *_secrets_of_files(folder)])
        project = "your project" if folder == here else f"the project in {shown(folder)}"
        purpose = f"ask {project} for its requirements"
        try:
            run_command(purpose, command, secrets)
        except SetupError as failure:
            backend_error = _BACKENDS_LAST_LINE.search(failure.transcript)
            if not backend_error:
                raise
            cause = shortened(backend_error[1].rstrip("."), 600)
            raise SetupError(f"cannot {purpose}: {cause}. {_ABOUT_VARIABLES}", failure.transcript) from None
        return _metadata_of(next((scratch / "out").glob("*.whl")))


def _secrets_of_files(folder: Path) -> list[Secret]:
    paths = [path for path, _ in files_below(folder, (), lambda *_: None)]
    return [secret for path in filter(is_named_for_secrets, paths) for secret in secrets_in(path)]


def _metadata_of(wheel: Path) -> ProjectMetadata:
    with zipfile.ZipFile(wheel) as archive:
        name = next(name for name in archive.namelist() if re.fullmatch(r"[^/]+\.dist-info/METADATA", name))
        fields = email.message_from_string(archive.read(name).decode(errors="replace"))
    return ProjectMetadata(
        fields.get_all("Requires-Dist", []),
        fields.get_all("Provides-Extra", []),
        fields.get("Requires-Python", ""),
    )
