"""Small projects on disk, and the real `repro` command run on them."""

import json
import os
import re
import shutil
import subprocess
import sys
import textwrap
import time
from dataclasses import dataclass
from pathlib import Path

import psutil
import pytest

from harness.project.default_out import default_out
from tests.support.forked import run_forked

ROOT = Path(__file__).parents[2]
REPRO = str(Path(sys.executable).with_name("repro"))
PYTHON = f"{sys.version_info.major}.{sys.version_info.minor}"
TIMEOUT = 1800
# Tests that share the engine take turns, or each worker would build the common layers for itself.
ONE_ENGINE = pytest.mark.xdist_group("engine")
# A user namespace of the test's own in which no further one can be made, as on stock Ubuntu 24.04.
WITHOUT_NAMESPACES = [
    *["unshare", "--user", "--map-root-user", "sh", "-c"],
    'echo 0 > /proc/sys/user/max_user_namespaces && exec setpriv --bounding-set=-all "$@"',
    "-",
]
ORDINARY_USER = ["unshare", "--user", "--map-user=1234", "--map-group=1234"]
# A statement that fails with the signature of DEFAULT_KEYS.
FAILS = "raise KeyError('the bug')"
# The options and variables that a fork of a running Python cannot take.
_NEEDS_NEW_PROCESS = re.compile("prefix|stdin|PYTHON.*|LC_.*|LANG|TZ")
DEFAULT_KEYS = {
    "title": '"A bug"',
    "signature": "\"KeyError: 'the bug'\"",
    "applies": "{}",
    "affected": "{}",
    "memory": '"256M"',
}


def without_landlock():
    """Return the prefix of a command whose kernel says that it has no Landlock, as under Docker's filter."""
    program = """
        import ctypes, errno, os, struct, sys
        load = 0x20
        jump_if_equal = 0x15
        answer = 0x06
        fail_with = 0x50000
        allow = 0x7FFF0000
        landlock_create_ruleset = 444
        steps = [(load, 0, 0, 0), (jump_if_equal, 0, 1, landlock_create_ruleset)]
        steps += [(answer, 0, 0, fail_with | errno.ENOSYS), (answer, 0, 0, allow)]
        code = ctypes.create_string_buffer(b"".join(struct.pack("HBBI", *step) for step in steps))
        libc = ctypes.CDLL(None)
        no_new_privileges = 38
        set_seccomp = 22
        assert libc.prctl(no_new_privileges, *map(ctypes.c_ulong, (1, 0, 0, 0))) == 0
        assert libc.prctl(set_seccomp, 2, struct.pack("HP", len(steps), ctypes.addressof(code))) == 0
        os.execvp(sys.argv[1], sys.argv[1:])
    """
    return [sys.executable, "-c", textwrap.dedent(program)]


def case_text(body=FAILS, dependencies=(), date=None, python=f"=={PYTHON}.*", tables="", **keys):
    """Return a case's script with its header. `keys` are TOML values of [tool.repro]; None leaves one out."""
    keys = DEFAULT_KEYS | keys
    lines = [f'requires-python = "{python}"', f"dependencies = {json.dumps(list(dependencies))}"]
    if date:
        lines += ["[tool.uv]", f'exclude-newer = "{date}"']
    lines += ["[tool.repro]", *(f"{key} = {value}" for key, value in keys.items() if value is not None)]
    lines += textwrap.dedent(tables).splitlines()
    header = "".join(f"# {line}".rstrip() + "\n" for line in lines)
    return f"# /// script\n{header}# ///\n{textwrap.dedent(body)}\n"


@dataclass
class FinishedCommand:
    """A command that has ended, with the reports that it left in the folder `out`."""

    code: int
    output: str
    out: Path

    @property
    def results(self):
        return json.loads((self.out / "results.json").read_text())

    @property
    def cells(self):
        return self.results["cells"]

    @property
    def gate(self):
        return json.loads((self.out / "gate.json").read_text())

    @property
    def upgrade(self):
        return json.loads((self.out / "upgrade.json").read_text())

    def finding_names(self, list_name):
        """Return the names of the findings in one list of gate.json, such as `introduced`."""
        return [finding["name"] for finding in self.gate[list_name]]

    def cell(self, **wanted):
        """Return the only cell that has these values."""
        (cell,) = [cell for cell in self.cells if wanted.items() <= cell.items()]
        return cell

    def outcomes(self, by="case"):
        return {cell[by]: cell["outcome"] for cell in self.cells}

    def log(self, **wanted):
        return (self.out / self.cell(**wanted)["log"]).read_text(errors="replace")


class Project:
    """A project folder with an empty matrix, and the variables with which `repro` runs in it."""

    def __init__(self, root, cache):
        self.root = root
        (root / "repros").mkdir(parents=True)
        self.matrix("stacks: {}")
        self.variables = {name: value for name, value in os.environ.items() if not name.startswith("REPRO_")}
        self.variables |= {"REPRO_CACHE_DIR": str(cache), "PYTHONUTF8": "1"}
        for name in ("VIRTUAL_ENV", "CONDA_PREFIX", "FORCE_COLOR", "PYTHONDONTWRITEBYTECODE"):
            self.variables.pop(name, None)

    def write(self, name, text):
        (self.root / name).parent.mkdir(parents=True, exist_ok=True)
        (self.root / name).write_text(textwrap.dedent(text).lstrip("\n"))
        return self.root / name

    def matrix(self, text):
        return self.write("matrix.yaml", text)

    def case(self, name, body=FAILS, **header):
        return self.write(f"repros/{name}.py", case_text(body, **header))

    def use_index(self, index):
        self.variables |= {"UV_DEFAULT_INDEX": index.url, "UV_CACHE_DIR": str(self.root.parent / "uv-cache")}
        self.variables["REPRO_CACHE_DIR"] = str(self.root.parent / "cache")

    def start(self, *arguments, prefix=(), cwd=None, stdin=subprocess.DEVNULL, **variables):
        """Start `repro` in a new process, for `finish` to wait for."""
        return subprocess.Popen(
            [*prefix, REPRO, *map(str, arguments)],
            cwd=cwd or self.root,
            env=self.variables | variables,
            stdin=stdin,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
        )

    def finish(self, process):
        try:
            output = process.communicate(timeout=TIMEOUT)[0]
        finally:
            process.kill()
        return self._finished(process.returncode, output)

    def repro(self, *arguments, cwd=None, **options):
        """Run `repro` to its end. `options` are environment variables, a `prefix` or a `stdin`."""
        if any(value and _NEEDS_NEW_PROCESS.fullmatch(name) for name, value in options.items()):
            return self.finish(self.start(*arguments, cwd=cwd, **options))
        variables = self.variables | {name: str(value) for name, value in options.items() if name != "prefix"}
        code, output = run_forked([REPRO, *map(str, arguments)], cwd or self.root, variables, TIMEOUT)
        return self._finished(code, output)

    def _finished(self, code, output):
        print(output)
        assert "the harness itself failed" not in output
        return FinishedCommand(code, output, default_out(self.root))


def commit(folder, day):
    """Commit all that is in the folder, on that day."""
    variables = dict(os.environ)
    for role in ("AUTHOR", "COMMITTER"):
        variables[f"GIT_{role}_NAME"] = "Test"
        variables[f"GIT_{role}_EMAIL"] = "test@example.org"
        variables[f"GIT_{role}_DATE"] = f"{day}T12:00:00Z"
    for command in ("init --quiet", "add --all", "-c commit.gpgsign=false commit --quiet --message=files"):
        subprocess.run(["git", *command.split()], cwd=folder, env=variables, check=True)


def wait_until(condition, seconds=60):
    def holds():
        # A run that is starting has taken the last results away, and has not yet written its own.
        try:
            return condition()
        except FileNotFoundError:
            return False

    deadline = time.monotonic() + seconds
    while not holds():
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.05)


def script_leaving_daemon(mark, then):
    """Return a script that starts a daemon with `mark` among its arguments, and then runs the code `then`."""
    daemon = "import signal, time; signal.signal(15, signal.SIG_IGN); print(flush=True); time.sleep(600)"
    starter = (
        "import subprocess, sys; "
        f"subprocess.Popen([sys.executable, '-c', {daemon!r}, {mark!r}], start_new_session=True, env={{}}, "
        "stdout=subprocess.PIPE).stdout.readline()"
    )
    start = f"subprocess.run([sys.executable, '-c', {starter!r}], check=True)"
    return f"import subprocess, sys, time\n{start}\n{then}"


def processes_with(mark):
    """Return the processes that have `mark` among their arguments."""
    return [
        process for process in psutil.process_iter(["cmdline"]) if mark in (process.info["cmdline"] or ())
    ]


def file_texts(folder):
    """Return the text of each file below a folder, by its relative path."""
    return {str(path.relative_to(folder)): path.read_text() for path in folder.rglob("*") if path.is_file()}


def snapshot(folder):
    """Return all that is below a folder: each file's bytes and mode, each link's target, and the folders."""
    entries = {}
    for path in folder.rglob("*"):
        name = str(path.relative_to(folder))
        if path.is_symlink():
            entries[name] = os.readlink(path)
        elif path.is_dir():
            entries[name] = "a folder"
        else:
            entries[name] = (path.read_bytes(), path.stat().st_mode)
    return entries


def docker_build(folder, tag):
    """Build an image as a person would, without the harness."""
    options = []
    if base := os.environ.get("REPRO_BASE_IMAGE"):
        options.append(f"--build-arg=BASE={base}")
    if network := os.environ.get("REPRO_BUILD_NETWORK"):
        options.append(f"--network={network}")
    subprocess.run(["docker", "build", *options, "-t", tag, folder], check=True)


def skip_unless_required(variable, reason):
    """Skip the test, or fail it if the environment variable says that it has to run."""
    if os.environ.get(variable):
        pytest.fail(reason)
    pytest.skip(reason)


def needs_tool(*names):
    """Return the path of the first of these programs that is installed. Without any, skip the test."""
    paths = list(filter(None, map(shutil.which, names)))
    if not paths:
        skip_unless_required("REPRO_REQUIRE_TOOLS", f"no {' or '.join(names)} on PATH")
    return paths[0]


def run_pasted(project, command, cwd=None, path=(), **variables):
    """Run a command that a report printed, as a user would."""
    folders = [*map(str, path), str(Path(REPRO).parent), project.variables["PATH"]]
    variables = project.variables | {"PATH": os.pathsep.join(folders)} | variables
    completed = subprocess.run(
        ["bash", "-c", command], cwd=cwd or project.root, env=variables, text=True, capture_output=True
    )
    print(command, completed.stdout, completed.stderr, sep="\n")
    return completed
