"""The connection to a Docker engine, and its failures as causes with remedies."""

import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any, NamedTuple

import docker
import docker.errors
import docker.utils
import paramiko
import urllib3.exceptions

from harness.backends.docker.contexts import chosen_context
from harness.core.errors import SetupError
from harness.core.text import shortened
from harness.system.secrecy import redacted
from harness.system.threads import Once

CONNECT_TIMEOUT = 15
CALL_TIMEOUT = 300
_FAILURES = (docker.errors.DockerException, OSError, urllib3.exceptions.HTTPError, paramiko.SSHException)


class NoEngineError(SetupError):
    """Raised when no Docker engine answers."""


class EngineRefusal(SetupError):
    """Raised when the engine answers with an error."""

    def __init__(self, purpose: str, failure: docker.errors.APIError) -> None:
        super().__init__(f"the Docker engine cannot {purpose}: {shortened(str(failure.explanation), 500)}")
        self.status = failure.status_code


class _EngineConnection(NamedTuple):
    api: docker.APIClient
    info: dict[str, Any]


class Engine:
    """The user's Docker engine, which is connected to at its first use."""

    def __init__(self) -> None:
        self._connection: Once[_EngineConnection] = Once()

    @property
    def info(self) -> dict[str, Any]:
        return self._connection.get(None, _connect).info

    @property
    def is_on_this_machine(self) -> bool:
        return (_chosen_address() or "unix:").startswith("unix:")

    @contextmanager
    def client_for(self, purpose: str) -> Iterator[docker.APIClient]:
        """Give the engine's client, and turn its failures into errors that name the `purpose`."""
        api = self._connection.get(None, _connect).api
        try:
            yield api
        except docker.errors.APIError as failure:
            raise EngineRefusal(purpose, failure) from None
        except _FAILURES as failure:
            raise lost_engine_error(f"while asking it to {purpose}: {_cause(failure)}") from None


def lost_engine_error(how: str) -> SetupError:
    return SetupError(
        f"lost the Docker engine at {_shown_address()} {how}. Once it is back, go on with --failed."
    )


def _connect() -> _EngineConnection:
    try:
        context = chosen_context()
        connection: Mapping[str, Any] = docker.utils.kwargs_from_env()
        if context:
            connection = {"base_url": context.address, "tls": context.tls}
        api = docker.APIClient(**connection, timeout=CONNECT_TIMEOUT, max_pool_size=64)
        info = api.info()
    except _FAILURES as failure:
        remedy = "Start one, choose another with `docker context use` or DOCKER_HOST, or use --backend local."
        if "Permission denied" in str(failure):
            remedy = "Join the group `docker`, or use --backend local."
        raise NoEngineError(
            f"no Docker engine answers at {_shown_address()}: {_cause(failure)}. {remedy}"
        ) from None
    api.timeout = CALL_TIMEOUT
    return _EngineConnection(api, info)


def _shown_address() -> str:
    return redacted(_chosen_address() or "its default socket")


def _chosen_address() -> str | None:
    """Return the address that the user chose, or None for the default socket."""
    context = chosen_context()
    if context:
        return context.address
    return os.environ.get("DOCKER_HOST") or None


def _cause(failure: BaseException) -> str:
    """Return the system's own words for a failure, which the SDK wraps in three layers of reprs."""
    while inner := failure.__cause__ or failure.__context__:
        failure = inner
    return shortened(redacted(getattr(failure, "strerror", None) or str(failure)))
