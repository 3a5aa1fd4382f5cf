"""Writes the files that a new project starts with."""

import json
import re
from importlib.metadata import distribution
from pathlib import Path
from urllib.parse import urlsplit

from harness.core.errors import UsageError
from harness.project.loading import CATALOG, MATRIX
from harness.project.setuptools_discovery import is_hurt_by_folder

TEMPLATES = Path(__file__).parents[2] / "templates"
SCHEMA = "matrix.schema.json"
WORKFLOW = ".github/workflows/repro-nightly.yml"
BARE_MATRIX = "catalog: gate\nstacks: {}\n"


def project_files(harness: str | None) -> dict[str, str]:
    """Return the text of each file of a new project, by its path.

    `harness` is what the workflow installs. Without it, a repository variable has to say.
    """
    if harness and ("${{" in harness or not harness.isprintable() or harness.startswith("-")):
        raise UsageError(
            f"--harness: {harness!r} is not something to install, such as git+https://...@COMMIT"
        )
    setting = json.dumps(harness) if harness else "${{ vars.REPRO_HARNESS }}"
    nightly = (CATALOG / ".github/workflows/nightly.yml").read_text("utf-8")
    return {
        MATRIX: read_template("matrix.yaml"),
        SCHEMA: read_template(SCHEMA),
        "repros/example.py": read_template("example.py.txt"),
        WORKFLOW: re.sub(r"(?m)^(  HARNESS: ).*", lambda line: line[1] + setting, nightly),
    }


def packaging_warning(root: Path) -> str | None:
    """Return what to tell a team whose own build is harmed by the folder of the cases."""
    if not is_hurt_by_folder(root, "repros", {"repros", "images"}):
        return None
    return (
        "setuptools takes repros/ and images/ for packages of your project, which may stop its build. "
        "List your packages under [tool.setuptools], or move these and matrix.yaml into a folder such as ci/."
    )


def read_template(name: str) -> str:
    return (TEMPLATES / "project" / name).read_text("utf-8")


def harness_address() -> str | None:
    """Return where this harness was installed from, if a runner could fetch that too. No index has it."""
    record = json.loads(distribution("repro-matrix").read_text("direct_url.json") or "{}")
    parts = urlsplit(record.get("url", ""))
    if parts.scheme not in ("https", "http", "ssh") or parts.query:
        return None
    # Only ssh keeps its user's name. Over HTTP, that alone may be a token.
    if parts.scheme != "ssh" or parts.password:
        parts = parts._replace(netloc=parts.netloc.rpartition("@")[2])
    address: str = parts.geturl()
    if vcs := record.get("vcs_info"):
        return f"{vcs['vcs']}+{address}@{vcs['commit_id']}"
    return address


def create_file(path: Path, text: str) -> bool:
    """Write a new file. Return False if something has that name already, be it a link that leads nowhere."""
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
    except OSError as failure:
        raise UsageError(f"cannot be made a folder: {failure.strerror}", path.parent) from None
    try:
        file = path.open("x", encoding="utf-8")
    except FileExistsError:
        return False
    except OSError as failure:
        raise UsageError(f"cannot be written: {failure.strerror}", path) from None
    try:
        with file:
            file.write(text)
    except BaseException:
        # Or the next try would keep half a file.
        path.unlink()
        raise
    return True
