"""A container's standard streams, over the engine's socket."""

import contextlib
import socket
import struct
from typing import Any

import docker

POLL_SECONDS = 0.2
# Without a terminal, each piece of output follows a header with its stream's number and its size.
_HEADER = struct.Struct(">BxxxL")
STDOUT = 1


class Attachment:
    """A connection to a container's streams.

    The SDK's own readers block for ever. This one returns after POLL_SECONDS, so that its caller can stop.
    """

    def __init__(self, api: docker.APIClient, container: str, *, terminal: bool) -> None:
        streams = {"stdin": 1, "stdout": 1, "stderr": 1, "stream": 1}
        self._sdk_socket: Any = api.attach_socket(container, streams)
        self._socket = getattr(self._sdk_socket, "_sock", self._sdk_socket)
        self._socket.settimeout(POLL_SECONDS)
        self._has_headers = not terminal
        self._buffer = b""
        self.ended = False

    def read(self) -> list[tuple[int, bytes]]:
        """Return the output that has arrived, each piece with the number of its stream."""
        try:
            chunk = self._socket.recv(1 << 16)
        except TimeoutError:
            return []
        except OSError:
            chunk = b""
        self.ended = not chunk
        if not self._has_headers:
            return [(STDOUT, chunk)]
        self._buffer += chunk
        pieces = []
        while len(self._buffer) >= _HEADER.size:
            stream, size = _HEADER.unpack_from(self._buffer)
            end = _HEADER.size + size
            if len(self._buffer) < end:
                break
            pieces.append((stream, self._buffer[_HEADER.size : end]))
            self._buffer = self._buffer[end:]
        return pieces

    def write(self, data: bytes) -> None:
        while data:
            with contextlib.suppress(TimeoutError):
                data = data[self._socket.send(data) :]

    def end_input(self) -> None:
        if isinstance(self._socket, socket.socket):
            # A TLS socket's own shutdown would stop it from decrypting what still comes.
            socket.socket.shutdown(self._socket, socket.SHUT_WR)
        else:
            self._socket.shutdown(socket.SHUT_WR)

    def close(self) -> None:
        for closable in (
            self._sdk_socket,
            self._socket,
            getattr(self._sdk_socket, "_response", self._sdk_socket),
        ):
            with contextlib.suppress(OSError, ValueError):
                closable.close()
