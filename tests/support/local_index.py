"""A package index on loopback, whose releases and upload times a test decides."""

import base64
import hashlib
import http.server
import io
import json
import tarfile
import threading
import time
import zipfile
from urllib.parse import unquote


class LocalIndex:
    def __init__(self):
        self.projects = {}
        self.files = {}
        # The path of each request so far.
        self.requests = []
        # If set to `user:password`, a request without them is refused.
        self.credentials = None
        # None, "down", "down once", "forbidding" (403 for 404) or "dropping" (downloads stop halfway).
        self.fault = None
        # While this is set, requests wait.
        self.paused = threading.Event()
        self._server = http.server.ThreadingHTTPServer(("127.0.0.1", 0), _IndexHandler)
        self._server.index = self
        self.url = f"http://127.0.0.1:{self._server.server_port}/simple"
        threading.Thread(target=self._server.serve_forever, args=(0.02,), daemon=True).start()

    def close(self):
        self._server.shutdown()
        self._server.server_close()

    def wheel(
        self,
        name,
        version,
        day="2020-01-01",
        requires=(),
        module=None,
        yanked=False,
        padding=0,
        code="",
        tag="py3-none-any",
        files=(),
        digest=None,
    ):
        """Publish a wheel of one module, which has `VERSION`, `NAME` and then `code`.

        `digest` is what its RECORD claims of every file, in place of the file's true hash.
        """
        stem = f"{name.replace('-', '_')}-{version}"
        content = io.BytesIO()
        with zipfile.ZipFile(content, "w") as archive:
            source = f"VERSION = {version!r}\nNAME = {name!r}\n{code}\n"
            archive.writestr(f"{module or name.replace('-', '_')}.py", source)
            archive.writestr(f"{stem}.dist-info/METADATA", _metadata(name, version, requires))
            tags = f"Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: {tag}\n"
            archive.writestr(f"{stem}.dist-info/WHEEL", tags)
            archive.writestr(f"{stem}.dist-info/padding", bytes(padding))
            for file, text in dict(files).items():
                archive.writestr(file, text)
            record = ""
            for file in archive.namelist():
                file_hash = _recorded_hash(archive.read(file)) if digest is None else digest
                record += f"{file},{file_hash},\n"
            archive.writestr(f"{stem}.dist-info/RECORD", record)
        self._add(name, f"{stem}-{tag}.whl", content.getvalue(), day, yanked)

    def source(self, name, version, backend, day="2020-01-01"):
        """Publish a source archive, whose `backend` is the text of a PEP 517 backend without dependencies."""
        build_system = '[build-system]\nrequires = []\nbuild-backend = "backend"\nbackend-path = ["."]\n'
        files = {
            "PKG-INFO": _metadata(name, version, ()),
            "pyproject.toml": build_system,
            "backend.py": backend,
        }
        content = io.BytesIO()
        with tarfile.open(fileobj=content, mode="w:gz") as archive:
            for path, text in files.items():
                entry = tarfile.TarInfo(f"{name}-{version}/{path}")
                entry.size = len(text.encode())
                archive.addfile(entry, io.BytesIO(text.encode()))
        self._add(name, f"{name}-{version}.tar.gz", content.getvalue(), day, yanked=False)

    def _add(self, name, filename, content, day, yanked):
        self.files[filename] = content
        hashes = {"sha256": hashlib.sha256(content).hexdigest()}
        entry = {"filename": filename, "url": f"/files/{filename}", "hashes": hashes, "yanked": yanked}
        if day:
            entry["upload-time"] = day if "T" in day else f"{day}T12:00:00Z"
        self.projects.setdefault(name, []).append(entry)


class _IndexHandler(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        index = self.server.index
        index.requests.append(self.path)
        while index.paused.is_set():
            time.sleep(0.02)
        name = unquote(self.path.partition("?")[0].strip("/").split("/")[-1])
        if index.fault == "down" or (index.fault == "down once" and len(index.requests) == 1):
            self.send_error(503)
        elif index.credentials and self.headers["Authorization"] != _basic_auth(index.credentials):
            self.send_error(401)
        elif name in index.files:
            self._send(index.files[name], "application/octet-stream")
        elif name in index.projects:
            page = {"meta": {"api-version": "1.0"}, "name": name, "files": index.projects[name]}
            self._send(json.dumps(page).encode(), "application/vnd.pypi.simple.v1+json")
        else:
            self.send_error(403 if index.fault == "forbidding" else 404)

    do_HEAD = do_GET

    def _send(self, content, content_type):
        self.send_response(200)
        self.send_header("Content-Type", content_type)
        self.send_header("Content-Length", str(len(content)))
        self.end_headers()
        if self.command == "GET":
            if self.server.index.fault == "dropping" and content_type.endswith("stream"):
                content = content[: len(content) // 2]
            self.wfile.write(content)

    def log_message(self, *arguments):
        pass


def _basic_auth(credentials):
    return "Basic " + base64.b64encode(credentials.encode()).decode()


def _recorded_hash(content):
    return "sha256=" + base64.urlsafe_b64encode(hashlib.sha256(content).digest()).decode().rstrip("=")


def _metadata(name, version, requires):
    extras = {line.split("extra == ")[1].strip("'") for line in requires if "extra == " in line}
    lines = ["Metadata-Version: 2.2", f"Name: {name}", f"Version: {version}"]
    lines += [f"Provides-Extra: {extra}" for extra in extras]
    lines += [f"Requires-Dist: {requirement}" for requirement in requires]
    return "\n".join(lines) + "\n"
