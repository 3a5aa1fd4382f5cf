"""Whether a failure comes from what the gate's set-up lacks, and what would fix that. Pure."""

import re
from collections.abc import Iterable

from harness.guest.write_guard import WRITE_REFUSAL

REFUSED_WRITE = "it changes a file or folder that the gate does not let it change"
_MODULE = re.compile(
    r"No module named|(?:Package|Distribution)NotFound|No package metadata|fixture '.*' not found"
    r"|async def functions are not|ImportError: .*\b(?:install|require|optional dependency)"
    r"|cannot open shared object"
)
_FILE = re.compile(
    r"FileNotFoundError|no such file|ExecutableNotFound|: (?:command )?not found"
    r"|(?:exit (?:status )?|assert |returncode=)127\b"
    r"|\b(?:file|path|folder|directory|executable|resource)\b.*(?:not found|does not exist|doesn't exist)"
    r"|no file or directory|unable to open|could not find|\bwhich\b.{0,60}\(['\"]|PermissionError",
    re.IGNORECASE,
)
_NETWORK = re.compile(
    r"name resolution|Network is unreachable|Name or service not known|URL fetch failure"
    r"|NameResolutionError|Could not resolve host|dns error"
)
_VIEW = re.compile(
    rf"Read-only file system|Invalid cross-device link|Value too large for defined data type|{WRITE_REFUSAL}"
    r"|attempt to write a readonly database"
)


def withheld_by_the_gate(evidence: str, *, has_network: bool) -> str:
    """Return what the failure lacks that the team would have on either side, or ""."""
    if not has_network and _NETWORK.search(evidence):
        return "it needs the network, which --network gives it"
    if _VIEW.search(evidence):
        return REFUSED_WRITE
    return ""


def missing(evidence: str, variables: Iterable[str], *, has_network: bool) -> str:
    """Return what the failure seems to lack and how to give it, or "".

    `variables` are the user's own that it reads and did not get.
    """
    if not has_network and "Connection refused" in evidence:
        return "it may need a server of this machine, which --network lets it reach"
    if options := " ".join(f"--env {name}" for name in variables):
        return f"it may need variables of yours, which {options} gives it"
    if _MODULE.search(evidence):
        return "it needs a package that the side lacks; add it with --with, --extra, --group or --project"
    if _FILE.search(evidence):
        return "it needs a file or command that is not there; provide it, with --with if it is a package's"
    return ""
