"""Enough of GitHub Actions to execute a workflow's own `run` steps.

Each job has a folder of its own, and sees of the others only their outputs and artifacts. What the actions
do is imitated from their documentation; an action, key or expression that is not known here is an error.
"""

import fnmatch
import http.server
import json
import os
import re
import shutil
import subprocess
import threading
from dataclasses import dataclass, field
from pathlib import Path
from urllib.parse import parse_qs, urlsplit

import yaml
from uv import find_uv_bin

TOKEN = "token-of-the-test"
STEP_KEYS = {
    "name",
    "id",
    "if",
    "uses",
    "with",
    "run",
    "env",
    "shell",
    "continue-on-error",
    "working-directory",
    "timeout-minutes",
}
SHELLS = {"bash": ["bash", "--noprofile", "--norc", "-eo", "pipefail"], "sh": ["sh", "-e"]}
_EXPRESSION = re.compile(r"\$\{\{(.*?)\}\}")
_TOKEN = re.compile(r"'[^']*'|&&|\|\||!=|==|!|[A-Za-z_][\w.-]*\(?|\d+|[(),]")


def evaluate(expression, context):
    def value(path):
        found = context[path.split(".")[0]]
        for name in path.split(".")[1:]:
            found = found.get(name, "") if isinstance(found, dict) else ""
        return found

    def translated(token):
        if token[0].isalpha():
            return f"context[{token[:-1]!r}](" if token.endswith("(") else f"value({token!r})"
        return {"&&": "and", "||": "or", "!": "not"}.get(token, token)

    assert not _TOKEN.sub("", expression).strip(), expression
    return eval(" ".join(map(translated, _TOKEN.findall(expression))), {"value": value, "context": context})


def filled(template, context):
    if not isinstance(template, str):
        return template
    if whole := re.fullmatch(r"\$\{\{([^{}]*)\}\}", template):
        return evaluate(whole[1], context)
    return _EXPRESSION.sub(lambda found: str(evaluate(found[1], context)), template)


def is_due(condition, context, all_well):
    condition = str(condition).removeprefix("${{").removesuffix("}}")
    return evaluate(condition, context) and (all_well or bool(re.search(r"(always|cancelled)\(", condition)))


def read_assignments(file):
    """Read a step's outputs or variables, each as NAME=VALUE or as NAME<<END, its lines, and END."""
    assigned = {}
    lines = iter(file.read_text().splitlines())
    for line in lines:
        name, sign, value = re.fullmatch(r"([\w-]+)(=|<<)(.*)", line).groups()
        assigned[name] = value if sign == "=" else "\n".join(iter(lines.__next__, value))
    return assigned


def event_variables(folder, name, payload, commit="", ref="refs/heads/main"):
    """Write an event's payload into the folder, and return the variables that tell a step of the event."""
    file = folder / "event.json"
    file.write_text(json.dumps({"repository": {"default_branch": "main"}, **payload}))
    return {
        "GITHUB_EVENT_NAME": name,
        "GITHUB_EVENT_PATH": str(file),
        "GITHUB_SHA": commit,
        "GITHUB_REF": ref,
    }


@dataclass
class Job:
    name: str
    folder: Path
    labels: object
    variables: dict
    failed: bool = False
    output: str = ""
    outputs: dict = field(default_factory=dict)
    restored: list = field(default_factory=list)

    @property
    def workspace(self):
        return self.folder / "workspace"

    @property
    def summary(self):
        return (self.folder / "summary").read_text()


class GitHub:
    """One repository, with its artifacts and caches."""

    def __init__(self, folder, checkout, variables):
        self.folder, self.checkout, self.variables = folder, checkout, variables
        self.has_sudo = True
        self.run_id, self.artifacts, self.caches = 100, {}, {}
        self.foreign_artifacts = []
        self._server = http.server.ThreadingHTTPServer(("127.0.0.1", 0), self._handler())
        threading.Thread(target=self._server.serve_forever, args=(0.02,), daemon=True).start()

    def close(self):
        self._server.shutdown()
        self._server.server_close()

    def run(self, workflow_file, inputs=None, variables=None, lost=lambda name: False):
        """`lost` picks the jobs whose runner dies before it does anything. Gives the jobs by name."""
        workflow, jobs, needs = yaml.safe_load(workflow_file.read_text()), {}, {}
        self.run_id += 1
        for key, definition in workflow["jobs"].items():
            needed = definition.get("needs", [])
            needed = {name: needs[name] for name in ([needed] if isinstance(needed, str) else needed)}
            context = self.context(inputs or {}) | {"vars": variables or {}, "needs": needed}
            needs[key] = {"result": "skipped", "outputs": {}}
            if not is_due(
                definition.get("if", 1), context, all(one["result"] == "success" for one in needed.values())
            ):
                continue
            matrix = filled(definition.get("strategy", {}).get("matrix", {"include": [{}]}), context)
            assert 0 < len(matrix["include"]) <= 256
            needs[key]["result"] = "success"
            for entry in matrix["include"]:
                own = context | {"matrix": entry}
                job = self.job(filled(definition["name"], own), filled(definition["runs-on"], own))
                job.variables |= workflow.get("env", {})
                job.failed = lost(job.name)
                if not job.failed:
                    self.steps(job, definition["steps"], own)
                    needs[key]["outputs"] = {
                        name: filled(text, own) for name, text in definition.get("outputs", {}).items()
                    }
                needs[key]["result"] = "failure" if job.failed else needs[key]["result"]
                jobs[job.name] = job
        return jobs

    def run_action(self, action_file, inputs, event=None):
        """A job that checks the repository out and uses a composite action. `event` has its variables."""
        action = yaml.safe_load(action_file.read_text())
        self.run_id += 1
        job = self.job("action", "ubuntu-latest")
        job.variables |= event or event_variables(job.folder, "workflow_dispatch", {})
        job.variables["GITHUB_ACTION_PATH"] = str(action_file.parent)
        context = self.context({name: one["default"] for name, one in action["inputs"].items()} | inputs)
        self._checkout(job, False)
        self.steps(job, action["runs"]["steps"], context)
        job.outputs = {name: filled(one["value"], context) for name, one in action["outputs"].items()}
        return job

    def context(self, inputs):
        functions = {"always": lambda: True, "cancelled": lambda: False, "fromJSON": json.loads}
        return functions | {
            "github": {"token": TOKEN, "run_id": self.run_id, "run_attempt": 1},
            "inputs": inputs,
        }

    def job(self, name, labels):
        folder = self.folder / str(self.run_id) / re.sub(r"\W", "-", name)
        for part in ("workspace", "temp", "bin"):
            (folder / part).mkdir(parents=True)
        # The test must not change the settings of the machine that it runs on.
        (folder / "bin/sudo").write_text("#!/bin/sh\n" + ('echo "sudo $*"' if self.has_sudo else "exit 127"))
        (folder / "bin/sudo").chmod(0o755)
        (folder / "summary").touch()
        variables = self.variables | {
            "PATH": f"{folder}/bin:/usr/local/bin:/usr/bin:/bin",
            "GITHUB_ACTIONS": "true",
            "GITHUB_WORKSPACE": str(folder / "workspace"),
            "GITHUB_API_URL": f"http://127.0.0.1:{self._server.server_port}",
            "GITHUB_REPOSITORY": "team/project",
            "GITHUB_REF_NAME": "main",
            "GITHUB_RUN_ID": str(self.run_id),
            "GITHUB_RUN_ATTEMPT": "1",
            "GITHUB_STEP_SUMMARY": str(folder / "summary"),
            "RUNNER_TEMP": str(folder / "temp"),
            "REPRO_CACHE_DIR": str(folder / "cache"),
            "UV_TOOL_DIR": str(folder / "tools"),
            "UV_TOOL_BIN_DIR": str(folder / "tools-bin"),
        }
        return Job(name, folder, labels, variables)

    def steps(self, job, steps, context):
        kind = "self-hosted" if "self-hosted" in job.labels else "github-hosted"
        context |= {"steps": {}, "runner": {"environment": kind, "temp": str(job.folder / "temp")}}
        for step in steps:
            assert step.keys() <= STEP_KEYS
            if not is_due(step.get("if", 1), context, not job.failed):
                continue
            job.outputs = {}
            if "run" in step:
                assert "${{" not in step["run"], "an expression in a shell line"
                own = {name: str(filled(text, context)) for name, text in step.get("env", {}).items()}
                folder = filled(step.get("working-directory", "."), context)
                succeeded = self._shell(job, step["run"], own, folder, step.get("shell", "bash"))
            else:
                action = getattr(self, "_" + re.sub(r"\W", "_", step["uses"].split("@")[0].split("/", 1)[1]))
                options = step.get("with", {}).items()
                succeeded = action(
                    job, **{name.replace("-", "_"): filled(text, context) for name, text in options}
                )
            context["steps"][step.get("id")] = {
                "outputs": job.outputs,
                "outcome": "success" if succeeded else "failure",
            }
            job.failed |= not succeeded and not step.get("continue-on-error")

    def _shell(self, job, script, variables, folder, shell):
        files = {name: job.folder / name for name in ("GITHUB_OUTPUT", "GITHUB_ENV", "GITHUB_PATH")}
        for file in files.values():
            file.write_text("")
        done = subprocess.run(
            [*SHELLS[shell], "-c", script],
            cwd=job.workspace / folder,
            env=job.variables | variables | {name: str(file) for name, file in files.items()},
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            timeout=3 * 3600,
        )
        print(f"--- {job.name}: exit {done.returncode}\n{done.stdout}")
        job.output += done.stdout
        job.outputs = read_assignments(files["GITHUB_OUTPUT"])
        job.variables |= read_assignments(files["GITHUB_ENV"])
        folders = files["GITHUB_PATH"].read_text().splitlines()
        job.variables["PATH"] = ":".join([*folders, job.variables["PATH"]])
        return done.returncode == 0

    def _checkout(self, job, persist_credentials, fetch_depth=1):
        shutil.copytree(self.checkout, job.workspace, dirs_exist_ok=True)
        return True

    def _setup_uv(self, job, enable_cache):
        (job.folder / "bin/uv").symlink_to(find_uv_bin())
        return True

    def _upload_artifact(self, job, name, path, if_no_files_found="warn", overwrite=False, retention_days=90):
        assert not set(name) & set('":<>|*?\\/')
        assert overwrite or (self.run_id, name) not in self.artifacts
        paths = [job.workspace / line for line in path.splitlines()]
        root = Path(os.path.commonpath(paths))
        files = [file for one in paths for file in (one, *one.rglob("*")) if file.is_file()]
        for file in (file for file in files if not file.name.startswith(".")):
            copy = self.folder / "artifacts" / str(self.run_id) / name / file.relative_to(root)
            copy.parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(file, copy)
            self.artifacts[self.run_id, name] = self.folder / "artifacts" / str(self.run_id) / name
        return bool(files) or if_no_files_found != "error"

    def _download_artifact(self, job, path, name=None, pattern=None, run_id=None, github_token=None):
        assert not run_id or github_token == TOKEN
        wanted = [
            key
            for key in self.artifacts
            if key[0] == int(run_id or self.run_id) and fnmatch.fnmatchcase(key[1], name or pattern)
        ]
        for key in wanted:
            # A single match is unpacked without a folder of its own.
            shutil.copytree(
                self.artifacts[key], job.workspace / path / (key[1] if wanted[1:] else ""), dirs_exist_ok=True
            )
        return bool(wanted or pattern)

    def _cache_restore(self, job, path, key, restore_keys=None):
        assert len(key) <= 512
        assert "," not in key
        starts = (restore_keys or "").splitlines()
        near = [name for start in starts for name in reversed(self.caches) if name.startswith(start)]
        found = key if key in self.caches else near[0] if near else None
        if found:
            shutil.copytree(self.caches[found], job.workspace / path, symlinks=True, dirs_exist_ok=True)
            job.restored.append(found)
        job.outputs = {"cache-primary-key": key, "cache-hit": str(found == key).lower() if found else ""}
        return True

    def _cache_save(self, job, path, key):
        if key not in self.caches and (job.workspace / path).exists():
            self.caches[key] = shutil.copytree(
                job.workspace / path, self.folder / "caches" / key, symlinks=True
            )
        return True

    def _handler(self):
        github = self

        class Handler(http.server.BaseHTTPRequestHandler):
            def do_GET(self):
                address = urlsplit(self.path)
                if address.path != "/repos/team/project/actions/artifacts":
                    return self.send_error(404)
                if self.headers["Authorization"] != f"Bearer {TOKEN}":
                    return self.send_error(401)
                own = {"repository_id": 1, "head_repository_id": 1, "head_branch": "main"}
                runs = [
                    own | {"id": run}
                    for run, name in github.artifacts
                    if [name] == parse_qs(address.query)["name"]
                ]
                runs += [own | other for other in github.foreign_artifacts]
                self.send_response(200)
                self.end_headers()
                listed = [{"expired": False, "workflow_run": run} for run in runs]
                return self.wfile.write(json.dumps({"artifacts": listed}).encode())

            def log_message(self, *arguments):
                pass

        return Handler
