"""The connection to a Docker engine, and its failures as causes with remedies."""

import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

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

CONNECT_TIMEOUT, CALL_TIMEOUT = 15, 300
_FAILURES = (docker.errors.DockerException, OSError, urllib3.exceptions.HTTPError, paramiko.SSHException)


class NoEngine(SetupError):
    pass


class Refused(SetupError):
    """The engine answered, with an error."""

    def __init__(self, purpose: str, failure: docker.errors.APIError) -> None:
        super().__init__(f"the Docker engine cannot {purpose}: {shortened(str(failure.explanation), 500)}")
        self.status = failure.status_code


class Engine:
    def __init__(self) -> None:
        self._connection: Once[tuple[docker.APIClient, dict[str, Any]]] = Once()

    @property
    def info(self) -> dict[str, Any]:
        return self._connection.get(None, _connect)[1]

    @property
    def is_on_this_machine(self) -> bool:
        return (_chosen_address() or "unix:").startswith("unix:")

    @contextmanager
    def asked_to(self, purpose: str) -> Iterator[docker.APIClient]:
        api = self._connection.get(None, _connect)[0]
        try:
            yield api
        except docker.errors.APIError as failure:
            raise Refused(purpose, failure) from None
        except _FAILURES as failure:
            raise lost(f"while asking it to {purpose}: {_cause(failure)}") from None


def lost(how: str) -> SetupError:
    return SetupError(f"lost the Docker engine at {_address()} {how}. Once it is back, go on with --failed.")


def _connect() -> tuple[docker.APIClient, dict[str, Any]]:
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
        raise NoEngine(f"no Docker engine answers at {_address()}: {_cause(failure)}. {remedy}") from None
    api.timeout = CALL_TIMEOUT
    return api, info


def _address() -> str:
    return redacted(_chosen_address() or "its default socket")


def _chosen_address() -> str | None:
    """Return the address that the user chose, or None for the default socket."""
    context = chosen_context()
    return context.address if context else os.environ.get("DOCKER_HOST") or None


def _cause(failure: BaseException) -> str:
    """The SDK wraps the system's one useful phrase in three layers of reprs."""
    while inner := failure.__cause__ or failure.__context__:
        failure = inner
    return shortened(redacted(getattr(failure, "strerror", None) or str(failure)))
