"""Which engine the `docker` command would use: that of DOCKER_HOST, or else that of the chosen context.

The SDK finds contexts only beside a config.json, and uses the default socket for one that it does not find.
"""

import hashlib
import json
import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from docker.tls import TLSConfig

from harness.core.errors import SetupError


@dataclass(frozen=True)
class DockerContext:
    address: str
    tls: TLSConfig | None


def chosen_context() -> DockerContext | None:
    """Return the context in use, or None if DOCKER_HOST or the default socket is."""
    if os.environ.get("DOCKER_HOST"):
        return None
    folder = Path(os.environ.get("DOCKER_CONFIG") or Path.home() / ".docker")
    name = os.environ.get("DOCKER_CONTEXT") or _read_json(folder / "config.json").get("currentContext")
    if not name or name == "default":
        return None
    stored_as = hashlib.sha256(name.encode()).hexdigest()
    metadata = _read_json(folder / "contexts/meta" / stored_as / "meta.json")
    endpoint = metadata.get("Endpoints", {}).get("docker", {})
    if not endpoint.get("Host"):
        raise SetupError(f"there is no Docker context {name!r}. `docker context ls` lists them.")
    certificates = folder / "contexts/tls" / stored_as / "docker"
    tls = _tls_config(certificates, skips_verifying=bool(endpoint.get("SkipTLSVerify")))
    return DockerContext(endpoint["Host"], tls)


def _tls_config(folder: Path, *, skips_verifying: bool) -> TLSConfig | None:
    if not folder.is_dir() and not skips_verifying:
        return None
    authority = folder / "ca.pem"
    certificate = folder / "cert.pem"
    key = folder / "key.pem"
    return TLSConfig(
        client_cert=(str(certificate), str(key)) if certificate.exists() else None,
        ca_cert=str(authority) if authority.exists() else None,
        verify=not skips_verifying,
    )


def _read_json(path: Path) -> Any:
    try:
        return json.loads(path.read_bytes().strip() or b"{}")
    except (FileNotFoundError, PermissionError):
        return {}
    except ValueError as failure:
        raise SetupError(f"cannot tell which Docker engine to use: {path} is not JSON ({failure})") from None
