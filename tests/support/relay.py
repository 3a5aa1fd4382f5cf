"""A TCP door to the engine's socket, which a test can slam: a remote DOCKER_HOST."""

import contextlib
import socket
import threading


class Relay:
    def __init__(self, path):
        self._path, self._server = path, socket.create_server(("127.0.0.1", 0))
        self._sockets = [self._server]
        self.url = f"tcp://127.0.0.1:{self._server.getsockname()[1]}"
        threading.Thread(target=self._serve, daemon=True).start()

    def close(self):
        for one in self._sockets:
            with contextlib.suppress(OSError):
                one.shutdown(socket.SHUT_RDWR)
            one.close()

    def _serve(self):
        with contextlib.suppress(OSError):
            while True:
                client, engine = self._server.accept()[0], socket.socket(socket.AF_UNIX)
                engine.connect(self._path)
                self._sockets += [client, engine]
                for ends in ((client, engine), (engine, client)):
                    threading.Thread(target=_copy, args=ends, daemon=True).start()


def _copy(source, target):
    with contextlib.suppress(OSError):
        while data := source.recv(1 << 16):
            target.sendall(data)
        target.shutdown(socket.SHUT_WR)
