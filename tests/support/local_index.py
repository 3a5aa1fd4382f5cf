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
        self.projects, self.files, self.requests = {}, {}, []
        self.credentials, self.fault, self.paused = None, None, threading.Event()
        self._server = http.server.ThreadingHTTPServer(("127.0.0.1", 0), self._handler())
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
        """`digest` is what its RECORD claims of every file, in place of the file's true hash."""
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
                record += f"{file},{_recorded_hash(archive.read(file)) if digest is None else digest},\n"
            archive.writestr(f"{stem}.dist-info/RECORD", record)
        self._add(name, f"{stem}-{tag}.whl", content.getvalue(), day, yanked)

    def source(self, name, version, backend, day="2020-01-01"):
        """`backend` is the text of a PEP 517 backend that needs nothing installed."""
        system = '[build-system]\nrequires = []\nbuild-backend = "backend"\nbackend-path = ["."]\n'
        files = {"PKG-INFO": _metadata(name, version, ()), "pyproject.toml": system, "backend.py": backend}
        content = io.BytesIO()
        with tarfile.open(fileobj=content, mode="w:gz") as archive:
            for path, text in files.items():
                entry = tarfile.TarInfo(f"{name}-{version}/{path}")
                entry.size = len(text.encode())
                archive.addfile(entry, io.BytesIO(text.encode()))
        self._add(name, f"{name}-{version}.tar.gz", content.getvalue(), day, False)

    def _add(self, name, filename, content, day, yanked):
        self.files[filename] = content
        hashes = {"sha256": hashlib.sha256(content).hexdigest()}
        entry = {"filename": filename, "url": f"/files/{filename}", "hashes": hashes, "yanked": yanked}
        if day:
            entry["upload-time"] = day if "T" in day else f"{day}T12:00:00Z"
        self.projects.setdefault(name, []).append(entry)

    def _handler(self):
        index = self

        class Handler(http.server.BaseHTTPRequestHandler):
            def do_GET(self):
                index.requests.append(self.path)
                while index.paused.is_set():
                    time.sleep(0.02)
                name = unquote(self.path.partition("?")[0].strip("/").split("/")[-1])
                expected = (
                    index.credentials and "Basic " + base64.b64encode(index.credentials.encode()).decode()
                )
                if index.fault == "down" or (index.fault == "down once" and len(index.requests) == 1):
                    self.send_error(503)
                elif expected and self.headers["Authorization"] != expected:
                    self.send_error(401)
                elif name in index.files:
                    self._send(index.files[name], "application/octet-stream")
                elif name in index.projects:
                    page = {"meta": {"api-version": "1.0"}, "name": name, "files": index.projects[name]}
                    self._send(json.dumps(page).encode(), "application/vnd.pypi.simple.v1+json")
                else:
                    self.send_error(403 if index.fault == "forbidding" else 404)

            do_HEAD = do_GET

            def _send(self, content, kind):
                self.send_response(200)
                self.send_header("Content-Type", kind)
                self.send_header("Content-Length", str(len(content)))
                self.end_headers()
                if self.command == "GET":
                    dropped = index.fault == "dropping" and kind.endswith("stream")
                    self.wfile.write(content[: len(content) // 2] if dropped else content)

            def log_message(self, *arguments):
                pass

        return Handler


def _recorded_hash(content):
    return "sha256=" + base64.urlsafe_b64encode(hashlib.sha256(content).digest()).decode().rstrip("=")


def _metadata(name, version, requires):
    extras = {line.split("extra == ")[1].strip("'") for line in requires if "extra == " in line}
    lines = ["Metadata-Version: 2.2", f"Name: {name}", f"Version: {version}"]
    lines += [f"Provides-Extra: {extra}" for extra in extras]
    return "\n".join([*lines, *(f"Requires-Dist: {line}" for line in requires)]) + "\n"
