"""A git repository on loopback that asks for a password over HTTP, or for a key over SSH."""

import base64
import contextlib
import functools
import http.server
import io
import os
import socketserver
import subprocess
import threading

import paramiko


@contextlib.contextmanager
def served_over_http(repository, credentials):
    """Yield the repository's address. `credentials` are `user:password`."""
    subprocess.run(["git", "update-server-info"], cwd=repository, check=True)
    expected = "Basic " + base64.b64encode(credentials.encode()).decode()

    class Handler(http.server.SimpleHTTPRequestHandler):
        def do_GET(self):
            if self.headers["Authorization"] == expected:
                super().do_GET()
                return
            self.send_response(401)
            self.send_header("WWW-Authenticate", 'Basic realm="git"')
            self.end_headers()

        def log_message(self, *arguments):
            pass

    with _serving(functools.partial(Handler, directory=repository.parent)) as port:
        yield f"git+http://127.0.0.1:{port}/{repository.name}/.git"


@contextlib.contextmanager
def served_over_ssh(repository):
    """Yield the repository's address, the private key that it accepts, and its line for known_hosts."""
    host_key = paramiko.ECDSAKey.generate()
    user_key = paramiko.ECDSAKey.generate()

    class KeyOnlyServer(paramiko.ServerInterface):
        def get_allowed_auths(self, username):
            return "publickey"

        def check_auth_publickey(self, username, key):
            return paramiko.AUTH_SUCCESSFUL if key == user_key else paramiko.AUTH_FAILED

        def check_channel_request(self, kind, number):
            return paramiko.OPEN_SUCCEEDED

        def check_channel_exec_request(self, channel, command):
            threading.Thread(target=_serve_upload_pack, args=(channel, repository), daemon=True).start()
            return True

    class Handler(socketserver.BaseRequestHandler):
        def handle(self):
            with paramiko.Transport(self.request) as transport, contextlib.suppress(EOFError, OSError):
                transport.add_server_key(host_key)
                transport.start_server(server=KeyOnlyServer())
                transport.join()

    private_key = io.StringIO()
    user_key.write_private_key(private_key)
    with _serving(Handler) as port:
        known_host = f"[127.0.0.1]:{port} {host_key.get_name()} {host_key.get_base64()}"
        yield f"git+ssh://git@127.0.0.1:{port}/harness", private_key.getvalue(), known_host


def _serve_upload_pack(channel, repository):
    """Connect an SSH channel to `git upload-pack`, which answers a clone or a fetch."""
    git = subprocess.Popen(["git", "upload-pack", repository], stdin=subprocess.PIPE, stdout=subprocess.PIPE)

    def forward_requests():
        with contextlib.suppress(OSError, ValueError), git.stdin:
            while request := channel.recv(65536):
                git.stdin.write(request)
                git.stdin.flush()

    threading.Thread(target=forward_requests, daemon=True).start()
    while answer := os.read(git.stdout.fileno(), 65536):
        channel.sendall(answer)
    channel.send_exit_status(git.wait())
    channel.close()


@contextlib.contextmanager
def _serving(handler):
    """Serve on loopback with this handler, and yield the port."""
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        try:
            yield server.server_port
        finally:
            server.shutdown()
