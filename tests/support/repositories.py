"""A repository as a server has it, and checkouts of it as actions/checkout makes them."""

import base64
import http.server
import os
import subprocess
import threading
from contextlib import contextmanager

_IDENTITY = ["-c", "user.name=Test", "-c", "user.email=test@example.org", "-c", "commit.gpgsign=false"]


def git(folder, *arguments):
    """Run git in the folder, and return what it printed."""
    completed = subprocess.run(["git", *_IDENTITY, *arguments], cwd=folder, capture_output=True, text=True)
    assert completed.returncode == 0, completed.stderr
    return completed.stdout.strip()


class RemoteRepository:
    """A repository in the role of the remote."""

    def __init__(self, folder):
        self.folder = folder
        folder.mkdir()
        self.git("init", "--initial-branch=main")
        self.git("config", "uploadpack.allowAnySHA1InWant", "true")
        self.git("config", "uploadpack.allowFilter", "true")

    def git(self, *arguments):
        return git(self.folder, *arguments)

    def head(self):
        return self.git("rev-parse", "HEAD")

    def commit(self, files, new_branch=None):
        """Commit these texts and all else in the folder, and return the commit."""
        if new_branch:
            self.git("switch", "--create", new_branch)
        for name, text in files.items():
            (self.folder / name).parent.mkdir(parents=True, exist_ok=True)
            (self.folder / name).write_text(text)
        self.git("add", "--all")
        self.git("commit", "--message", " ".join(files))
        return self.head()

    def merge_for_a_pull_request(self, branch):
        """Make the merge commit that GitHub keeps for a pull request of the branch, and return it."""
        self.git("switch", "--detach", "main")
        self.git("merge", "--no-ff", "--message", "Merge", branch)
        self.git("update-ref", "refs/pull/1/merge", "HEAD")
        return self.head()

    def checkout(self, folder, commit, depth=1):
        """Fetch one commit and its history to that depth. A depth of 0 fetches all, with every branch."""
        folder.mkdir()
        git(folder, "init")
        git(folder, "remote", "add", "origin", self.folder.as_uri())
        extent = [f"--depth={depth}"] if depth else ["+refs/heads/*:refs/remotes/origin/*"]
        git(folder, "fetch", "--no-tags", "origin", commit, *extent)
        git(folder, "checkout", "--detach", commit)
        return folder

    @contextmanager
    def served_privately(self, token):
        """Yield an address on loopback, whose /server gives the repository to those who have the token."""
        expected = "Basic " + base64.b64encode(f"x-access-token:{token}".encode()).decode()
        root = self.folder.parent

        class Handler(http.server.BaseHTTPRequestHandler):
            def do_GET(self):
                body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
                if self.headers["Authorization"] != expected:
                    self.send_response(401)
                    self.send_header("WWW-Authenticate", 'Basic realm="test"')
                    self.end_headers()
                    return
                path, _, query = self.path.partition("?")
                cgi_variables = {
                    "PATH": os.environ["PATH"],
                    "GIT_PROJECT_ROOT": str(root),
                    "GIT_HTTP_EXPORT_ALL": "1",
                    "REQUEST_METHOD": self.command,
                    "PATH_INFO": path,
                    "QUERY_STRING": query,
                    "CONTENT_TYPE": self.headers.get("Content-Type", ""),
                }
                response = subprocess.run(
                    ["git", "http-backend"], env=cgi_variables, input=body, capture_output=True
                )
                self.wfile.write(b"HTTP/1.0 200 OK\r\n" + response.stdout)

            do_POST = do_GET

            def log_message(self, *arguments):
                pass

        with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler) as listener:
            threading.Thread(target=listener.serve_forever, args=(0.02,), daemon=True).start()
            try:
                yield f"http://127.0.0.1:{listener.server_port}"
            finally:
                listener.shutdown()
