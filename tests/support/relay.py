"""A TCP relay to the engine's socket, which stands for a remote DOCKER_HOST that a test can cut off."""

import contextlib
import socket
import threading


class Relay:
    """A server on loopback that passes each connection on to the Unix socket at `path`."""

    def __init__(self, path):
        self._path = path
        self._server = socket.create_server(("127.0.0.1", 0))
        self._sockets = [self._server]
        _, port = self._server.getsockname()
        self.url = f"tcp://127.0.0.1:{port}"
        threading.Thread(target=self._serve, daemon=True).start()

    def close(self):
        """Stop listening, and break every open connection."""
        for open_socket in self._sockets:
            with contextlib.suppress(OSError):
                open_socket.shutdown(socket.SHUT_RDWR)
            open_socket.close()

    def _serve(self):
        with contextlib.suppress(OSError):
            while True:
                client, _ = self._server.accept()
                engine = socket.socket(socket.AF_UNIX)
                engine.connect(self._path)
                self._sockets += [client, engine]
                threading.Thread(target=_copy, args=(client, engine), daemon=True).start()
                threading.Thread(target=_copy, args=(engine, client), daemon=True).start()


def _copy(source, target):
    with contextlib.suppress(OSError):
        while data := source.recv(65536):
            target.sendall(data)
        target.shutdown(socket.SHUT_WR)
