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
REFUSING = [
    *["unshare", "--user", "--map-root-user", "sh", "-c"],
    'echo 0 > /proc/sys/user/max_user_namespaces && exec setpriv --bounding-set=-all "$@"',
    "-",
]
ORDINARY_USER = ["unshare", "--user", "--map-user=1234", "--map-group=1234"]
FAILS = "raise KeyError('the bug')"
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
        load, jump_if_equal, answer, fail_with, allow = 0x20, 0x15, 0x06, 0x50000, 0x7FFF0000
        steps = [(load, 0, 0, 0), (jump_if_equal, 0, 1, 444)]
        steps += [(answer, 0, 0, fail_with | errno.ENOSYS), (answer, 0, 0, allow)]
        code = ctypes.create_string_buffer(b"".join(struct.pack("HBBI", *step) for step in steps))
        libc, no_new_privileges, set_seccomp = ctypes.CDLL(None), 38, 22
        assert libc.prctl(no_new_privileges, *map(ctypes.c_ulong, (1, 0, 0, 0))) == 0
        assert libc.prctl(set_seccomp, 2, struct.pack("HP", len(steps), ctypes.addressof(code))) == 0
        os.execvp(sys.argv[1], sys.argv[1:])
    """
    return [sys.executable, "-c", textwrap.dedent(program)]


def case_text(body=FAILS, dependencies=(), date=None, python=f"=={PYTHON}.*", tables="", **keys):
    """`keys` are TOML values of [tool.repro]; None leaves a key out."""
    keys = DEFAULT_KEYS | keys
    lines = [f'requires-python = "{python}"', f"dependencies = {json.dumps(list(dependencies))}"]
    if date:
        lines += ["[tool.uv]", f'exclude-newer = "{date}"']
    lines += ["[tool.repro]", *(f"{key} = {value}" for key, value in keys.items() if value is not None)]
    lines += textwrap.dedent(tables).splitlines()
    header = "".join(f"# {line}".rstrip() + "\n" for line in lines)
    return f"# /// script\n{header}# ///\n{textwrap.dedent(body)}\n"


@dataclass
class Finished:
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

    def names(self, pile):
        return [finding["name"] for finding in self.gate[pile]]

    def cell(self, **wanted):
        (found,) = [cell for cell in self.cells if wanted.items() <= cell.items()]
        return found

    def outcomes(self, by="case"):
        return {cell[by]: cell["outcome"] for cell in self.cells}

    def log(self, **wanted):
        return (self.out / self.cell(**wanted)["log"]).read_text(errors="replace")


class Project:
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
        """Only a new process takes a `prefix`, a `stdin`, or the variables that Python starts with."""
        if any(
            value and re.fullmatch("prefix|stdin|PYTHON.*|LC_.*|LANG|TZ", name)
            for name, value in options.items()
        ):
            return self.finish(self.start(*arguments, cwd=cwd, **options))
        variables = self.variables | {name: str(value) for name, value in options.items() if name != "prefix"}
        return self._finished(
            *run_forked([REPRO, *map(str, arguments)], cwd or self.root, variables, TIMEOUT)
        )

    def _finished(self, code, output):
        print(output)
        assert "the harness itself failed" not in output
        return Finished(code, output, default_out(self.root))


def commit(folder, day):
    """Commits all that is in the folder, on that day."""
    variables = os.environ | {
        f"GIT_{who}_{what}": value
        for who in ("AUTHOR", "COMMITTER")
        for what, value in [("NAME", "Test"), ("EMAIL", "test@example.org"), ("DATE", f"{day}T12:00:00Z")]
    }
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


def leaves_daemon(mark, then):
    daemon = "import signal, time; signal.signal(15, signal.SIG_IGN); print(flush=True); time.sleep(600)"
    starter = (
        "import subprocess, sys; "
        f"subprocess.Popen([sys.executable, '-c', {daemon!r}, {mark!r}], start_new_session=True, env={{}}, "
        "stdout=subprocess.PIPE).stdout.readline()"
    )
    start = f"subprocess.run([sys.executable, '-c', {starter!r}], check=True)"
    return f"import subprocess, sys, time\n{start}\n{then}"


def processes_with(mark):
    return [one for one in psutil.process_iter(["cmdline"]) if mark in (one.info["cmdline"] or ())]


def contents(folder):
    return {str(path.relative_to(folder)): path.read_text() for path in folder.rglob("*") if path.is_file()}


def snapshot(folder):
    """Return all that is below a folder: each file's bytes and mode, each link's target, and the folders."""
    found = {}
    for path in folder.rglob("*"):
        name = str(path.relative_to(folder))
        if path.is_symlink():
            found[name] = os.readlink(path)
        elif path.is_dir():
            found[name] = "a folder"
        else:
            found[name] = (path.read_bytes(), path.stat().st_mode)
    return found


def docker_build(folder, tag):
    """As a person would, with no harness."""
    options = [f"--build-arg=BASE={base}" for base in filter(None, [os.environ.get("REPRO_BASE_IMAGE")])]
    options += [f"--network={network}" for network in filter(None, [os.environ.get("REPRO_BUILD_NETWORK")])]
    subprocess.run(["docker", "build", *options, "-t", tag, folder], check=True)


def needs_tool(*names):
    found = next(filter(None, map(shutil.which, names)), None)
    if not found:
        (pytest.fail if os.environ.get("REPRO_REQUIRE_TOOLS") else pytest.skip)(
            f"no {' or '.join(names)} on PATH"
        )
    return found


def pasted(project, command, cwd=None, path=(), **variables):
    """Runs a command that a report printed, as a user would."""
    folders = [*map(str, path), str(Path(REPRO).parent), project.variables["PATH"]]
    variables = project.variables | {"PATH": os.pathsep.join(folders)} | variables
    done = subprocess.run(
        ["bash", "-c", command], cwd=cwd or project.root, env=variables, text=True, capture_output=True
    )
    print(command, done.stdout, done.stderr, sep="\n")
    return done
