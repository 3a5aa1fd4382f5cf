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
_OPERATORS = {"&&": "and", "||": "or", "!": "not"}
_EXPRESSION_PART = re.compile(r"'[^']*'|&&|\|\||!=|==|!|[A-Za-z_][\w.-]*\(?|\d+|[(),]")


def evaluate(expression, context):
    """Return the value of one of GitHub's expressions, by translating it into Python."""

    def look_up(path):
        first, *names = path.split(".")
        value = context[first]
        for name in names:
            value = value.get(name, "") if isinstance(value, dict) else ""
        return value

    def translate(token):
        if not token[0].isalpha():
            return _OPERATORS.get(token, token)
        if token.endswith("("):
            return f"context[{token[:-1]!r}]("
        return f"look_up({token!r})"

    assert not _EXPRESSION_PART.sub("", expression).strip(), expression
    python = " ".join(map(translate, _EXPRESSION_PART.findall(expression)))
    return eval(python, {"look_up": look_up, "context": context})


def fill_in(template, context):
    """Replace the expressions in a text. A text that is one expression becomes that expression's value."""
    if not isinstance(template, str):
        return template
    if whole := re.fullmatch(r"\$\{\{([^{}]*)\}\}", template):
        return evaluate(whole[1], context)
    return _EXPRESSION.sub(lambda match: str(evaluate(match[1], context)), template)


def should_run(definition, context, *, after_a_failure):
    """Return whether a job or a step runs. After a failure, its `if` has to ask for that."""
    condition = str(definition.get("if", 1)).removeprefix("${{").removesuffix("}}")
    if not evaluate(condition, context):
        return False
    return not after_a_failure or bool(re.search(r"(always|cancelled)\(", condition))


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
    """One job of a workflow, with its machine's folder and what it has done so far."""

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
        self.folder = folder
        self.checkout = checkout
        self.variables = variables
        self.has_sudo = True
        self.run_id = 100
        # The folder of each artifact, by its run and its name.
        self.artifacts = {}
        self.caches = {}
        # Runs of forks and of other branches, which the API lists too.
        self.foreign_artifacts = []
        self._server = http.server.ThreadingHTTPServer(("127.0.0.1", 0), self._handler())
        threading.Thread(target=self._server.serve_forever, args=(0.02,), daemon=True).start()

    def close(self):
        self._server.shutdown()
        self._server.server_close()

    def run(self, workflow_file, inputs=None, variables=None, lost=lambda name: False):
        """Run a workflow, and return its jobs by name. `lost` picks those whose runner dies at the start."""
        workflow = yaml.safe_load(workflow_file.read_text())
        self.run_id += 1
        jobs = {}
        # The result and the outputs of each job, as the context `needs` has them.
        finished = {}
        for key, definition in workflow["jobs"].items():
            needed_keys = definition.get("needs", [])
            if isinstance(needed_keys, str):
                needed_keys = [needed_keys]
            needs = {name: finished[name] for name in needed_keys}
            context = self.context(inputs or {}) | {"vars": variables or {}, "needs": needs}
            after_a_failure = any(needed["result"] != "success" for needed in needs.values())
            if not should_run(definition, context, after_a_failure=after_a_failure):
                finished[key] = {"result": "skipped", "outputs": {}}
                continue
            matrix_jobs, outputs = self._run_matrix(definition, context, workflow.get("env", {}), lost)
            failed = any(job.failed for job in matrix_jobs)
            finished[key] = {"result": "failure" if failed else "success", "outputs": outputs}
            jobs |= {job.name: job for job in matrix_jobs}
        return jobs

    def _run_matrix(self, definition, context, variables, lost):
        """Run a job for each entry of its matrix. Return the jobs, and the outputs of the last that ran."""
        matrix = fill_in(definition.get("strategy", {}).get("matrix", {"include": [{}]}), context)
        assert 0 < len(matrix["include"]) <= 256
        jobs = []
        outputs = {}
        for entry in matrix["include"]:
            job_context = context | {"matrix": entry}
            job = self.job(
                fill_in(definition["name"], job_context), fill_in(definition["runs-on"], job_context)
            )
            jobs.append(job)
            job.variables |= variables
            if lost(job.name):
                job.failed = True
                continue
            self.steps(job, definition["steps"], job_context)
            outputs = {
                name: fill_in(text, job_context) for name, text in definition.get("outputs", {}).items()
            }
        return jobs, outputs

    def run_action(self, action_file, inputs, event=None):
        """Run a job that checks the repository out and uses a composite action. `event` has its variables."""
        action = yaml.safe_load(action_file.read_text())
        self.run_id += 1
        job = self.job("action", "ubuntu-latest")
        job.variables |= event or event_variables(job.folder, "workflow_dispatch", {})
        job.variables["GITHUB_ACTION_PATH"] = str(action_file.parent)
        defaults = {name: declared["default"] for name, declared in action["inputs"].items()}
        context = self.context(defaults | inputs)
        self._checkout(job, persist_credentials=False)
        self.steps(job, action["runs"]["steps"], context)
        job.outputs = {name: fill_in(output["value"], context) for name, output in action["outputs"].items()}
        return job

    def context(self, inputs):
        """Return the functions and values that every expression can use."""
        functions = {"always": lambda: True, "cancelled": lambda: False, "fromJSON": json.loads}
        return functions | {
            "github": {"token": TOKEN, "run_id": self.run_id, "run_attempt": 1},
            "inputs": inputs,
        }

    def job(self, name, labels):
        """Set up a new machine, and return the job that is to run on it."""
        folder = self.folder / str(self.run_id) / re.sub(r"\W", "-", name)
        for part in ("workspace", "temp", "bin"):
            (folder / part).mkdir(parents=True)
        # The test must not change the settings of the machine that it runs on.
        sudo = 'echo "sudo $*"' if self.has_sudo else "exit 127"
        (folder / "bin/sudo").write_text(f"#!/bin/sh\n{sudo}")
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
        """Run the steps in the job, and add their outcomes to the context."""
        kind = "self-hosted" if "self-hosted" in job.labels else "github-hosted"
        context |= {"steps": {}, "runner": {"environment": kind, "temp": str(job.folder / "temp")}}
        for step in steps:
            assert step.keys() <= STEP_KEYS
            if not should_run(step, context, after_a_failure=job.failed):
                continue
            job.outputs = {}
            if "run" in step:
                succeeded = self._run_shell(job, step, context)
            else:
                succeeded = self._use_action(job, step, context)
            context["steps"][step.get("id")] = {
                "outputs": job.outputs,
                "outcome": "success" if succeeded else "failure",
            }
            if not succeeded and not step.get("continue-on-error"):
                job.failed = True

    def _use_action(self, job, step, context):
        """Call the method that imitates the step's action, such as `_cache_save` for actions/cache/save."""
        name = step["uses"].split("@")[0].split("/", 1)[1]
        imitation = getattr(self, "_" + re.sub(r"\W", "_", name))
        options = {
            key.replace("-", "_"): fill_in(text, context) for key, text in step.get("with", {}).items()
        }
        return imitation(job, **options)

    def _run_shell(self, job, step, context):
        assert "${{" not in step["run"], "an expression in a shell line"
        variables = {name: str(fill_in(text, context)) for name, text in step.get("env", {}).items()}
        folder = fill_in(step.get("working-directory", "."), context)
        files = {name: job.folder / name for name in ("GITHUB_OUTPUT", "GITHUB_ENV", "GITHUB_PATH")}
        for file in files.values():
            file.write_text("")
        completed = subprocess.run(
            [*SHELLS[step.get("shell", "bash")], "-c", step["run"]],
            cwd=job.workspace / folder,
            env=job.variables | variables | {name: str(file) for name, file in files.items()},
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            timeout=3 * 3600,
        )
        print(f"--- {job.name}: exit {completed.returncode}\n{completed.stdout}")
        job.output += completed.stdout
        job.outputs = read_assignments(files["GITHUB_OUTPUT"])
        job.variables |= read_assignments(files["GITHUB_ENV"])
        folders = files["GITHUB_PATH"].read_text().splitlines()
        job.variables["PATH"] = ":".join([*folders, job.variables["PATH"]])
        return completed.returncode == 0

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
        files = [file for top in paths for file in (top, *top.rglob("*")) if file.is_file()]
        artifact = self.folder / "artifacts" / str(self.run_id) / name
        for file in files:
            if not file.name.startswith("."):
                copy = artifact / file.relative_to(root)
                copy.parent.mkdir(parents=True, exist_ok=True)
                shutil.copyfile(file, copy)
                self.artifacts[self.run_id, name] = artifact
        return bool(files) or if_no_files_found != "error"

    def _download_artifact(self, job, path, name=None, pattern=None, run_id=None, github_token=None):
        assert not run_id or github_token == TOKEN
        matches = {
            artifact_name: folder
            for (run, artifact_name), folder in self.artifacts.items()
            if run == int(run_id or self.run_id) and fnmatch.fnmatchcase(artifact_name, name or pattern)
        }
        for artifact_name, folder in matches.items():
            target = job.workspace / path
            # A single match is unpacked without a folder of its own.
            if len(matches) > 1:
                target /= artifact_name
            shutil.copytree(folder, target, dirs_exist_ok=True)
        return bool(matches or pattern)

    def _cache_restore(self, job, path, key, restore_keys=None):
        assert len(key) <= 512
        assert "," not in key
        job.outputs = {"cache-primary-key": key, "cache-hit": ""}
        restored_key = self._best_cache_key(key, (restore_keys or "").splitlines())
        if restored_key:
            shutil.copytree(
                self.caches[restored_key], job.workspace / path, symlinks=True, dirs_exist_ok=True
            )
            job.restored.append(restored_key)
            job.outputs["cache-hit"] = str(restored_key == key).lower()
        return True

    def _best_cache_key(self, key, prefixes):
        """Return the key itself if it has a cache, or else the newest key with the earliest prefix."""
        if key in self.caches:
            return key
        for prefix in prefixes:
            for saved_key in reversed(self.caches):
                if saved_key.startswith(prefix):
                    return saved_key
        return None

    def _cache_save(self, job, path, key):
        if key not in self.caches and (job.workspace / path).exists():
            self.caches[key] = shutil.copytree(
                job.workspace / path, self.folder / "caches" / key, symlinks=True
            )
        return True

    def _handler(self):
        """Return a handler for the one call of GitHub's API that is used: the list of artifacts."""
        github = self

        class Handler(http.server.BaseHTTPRequestHandler):
            def do_GET(self):
                address = urlsplit(self.path)
                if address.path != "/repos/team/project/actions/artifacts":
                    return self.send_error(404)
                if self.headers["Authorization"] != f"Bearer {TOKEN}":
                    return self.send_error(401)
                on_main = {"repository_id": 1, "head_repository_id": 1, "head_branch": "main"}
                runs = [
                    on_main | {"id": run}
                    for run, name in github.artifacts
                    if [name] == parse_qs(address.query)["name"]
                ]
                runs += [on_main | foreign_run for foreign_run in github.foreign_artifacts]
                self.send_response(200)
                self.end_headers()
                listed = [{"expired": False, "workflow_run": run} for run in runs]
                return self.wfile.write(json.dumps({"artifacts": listed}).encode())

            def log_message(self, *arguments):
                pass

        return Handler
