"""Imports what several scripts import first, and then runs each of them in an isolated fork.

warm_start.py STATEMENT...

A statement is an import, or an assertion of what the scripts' own `find_spec` will answer. This runs as an
ordinary job, with system/supervisor.py among its inputs. A fork mounts its own folder over this job's, so the
variables, and any path that an import has remembered, are right for it too.
"""

from __future__ import annotations

import gc
import os
import stat
import sys
import time

TYPE_CHECKING = False
if TYPE_CHECKING:
    from types import ModuleType
    from typing import Any

# This ends the output of the imports. Whatever comes after it is no part of theirs.
READY_MARK = b"\0ready to fork\0"
SOCKET_NAME = "forks"
SUPERVISOR_NAME = "supervisor.py"
THREAD_END_SECONDS = 0.5
# This one only gives free memory back, and jemalloc, which PyArrow has, does without it in a fork.
DISPENSABLE_THREAD = b"jemalloc_bg_thd\n"
# From <linux/capability.h>. A process's three sets of capabilities take 24 bytes.
CAPABILITY_VERSION = 0x20080522
CAPABILITY_BYTES = 24


def new_module(name: str) -> ModuleType:
    module: ModuleType = type(sys)(name)
    vars(module)["__builtins__"] = sys.modules["builtins"]
    return module


def run_file(path: str, module: ModuleType) -> None:
    with open(path, "rb") as file:
        source = file.read()
    exec(compile(source, path, "exec", dont_inherit=True), vars(module))


def make_imports(statements: list[str]) -> None:
    """Run the statements, and keep the garbage collector away from what they make.

    Searching those objects takes a fifth of the time of TensorFlow's import, and most of a fork's.
    """
    thresholds = gc.get_threshold()
    gc.set_threshold(0)
    for statement in statements:
        exec(statement, {"__name__": "__main__"})
    gc.freeze()
    # An import may have set thresholds of its own.
    if gc.get_threshold()[0] == 0:
        gc.set_threshold(*thresholds)


def has_other_threads() -> bool:
    """Return whether a thread runs that a fork would miss."""
    for thread in set(os.listdir("/proc/self/task")) - {str(os.getpid())}:
        try:
            with open(f"/proc/self/task/{thread}/comm", "rb") as name:
                if name.read() != DISPENSABLE_THREAD:
                    return True
        except (FileNotFoundError, ProcessLookupError):
            continue
    return False


def why_unfit_to_fork() -> str | None:
    """Return what this process has that a fork would lack, or would share with the other forks."""
    try:
        os.waitpid(-1, os.WNOHANG)
    except ChildProcessError:
        pass
    else:
        return "the imports started a process"

    # A library that is made for forking, such as OpenBLAS, ends its threads at the first fork.
    trial = os.fork()
    if trial == 0:
        os._exit(0)
    os.waitpid(trial, 0)
    # The kernel still lists a thread for a moment after it was joined.
    deadline = time.monotonic() + THREAD_END_SECONDS
    while has_other_threads():
        if time.monotonic() > deadline:
            return "the imports started a thread"
        time.sleep(0.01)

    for descriptor in map(int, os.listdir("/proc/self/fd")):
        # One of them was the listing's own. A device such as /dev/urandom has no position to share.
        is_open = os.path.lexists(f"/proc/self/fd/{descriptor}")
        if descriptor > 2 and is_open and not stat.S_ISCHR(os.fstat(descriptor).st_mode):
            return f"the imports left {os.readlink(f'/proc/self/fd/{descriptor}')} open"
    with open("/proc/self/maps", "rb") as mappings:
        if any(line.split()[1] in (b"rw-s", b"rwxs") for line in mappings):
            return "the imports made shared memory"
    return None


def serve(supervisor: Any, folder: str) -> list[int]:
    """Fork for each request of the harness. Return only in a fork, with the descriptors that it was sent."""
    sockets = supervisor._socket
    listener = sockets.socket(sockets.AF_UNIX)
    listener.bind(f"{folder}/{SOCKET_NAME}")
    listener.listen(128)
    os.write(1, READY_MARK)
    while True:
        harness = sockets.socket(fileno=listener._accept()[0])
        descriptors: list[int] = supervisor.receive_descriptors(harness)
        if descriptors and os.fork() == 0:
            # The kernel tells the harness which process sent this, by the id that it has out there.
            harness.sendall(b"+")
            harness.close()
            listener.close()
            return descriptors
        harness.close()
        for descriptor in descriptors:
            os.close(descriptor)
        # Each round reaps one fork that has ended, so that they do not pile up.
        supervisor.try_quietly(os.waitpid, -1, os.WNOHANG)


def isolate(supervisor: Any, order: dict[str, Any], folder: str) -> None:
    """Give this fork namespaces and a folder of its own, and no more rights than it had before."""
    header = supervisor.struct.pack("Ii", CAPABILITY_VERSION, 0)
    capabilities = supervisor.ctypes.create_string_buffer(CAPABILITY_BYTES)
    supervisor.call_libc("capget", header, capabilities)
    supervisor.enter_namespaces(network=False)
    supervisor.become_init()
    supervisor.mount(order["folder"], folder, flags=supervisor.MS_BIND)
    supervisor.set_up_namespaces(order)
    # A command loses the rights of its new user namespace when it is executed, which a fork never is.
    supervisor.call_libc("capset", header, capabilities)


def become_script(supervisor: Any, descriptors: list[int], folder: str) -> list[str]:
    """Supervise a script. Return only in the process that is to run it, with its arguments."""
    working_folder = os.getcwd()
    order = supervisor.read_order(*descriptors)
    arguments: list[str] = order["command"]
    name, _ = os.path.splitext(os.path.basename(arguments[0]))
    try:
        if name in sys.modules:
            raise OSError(f"in a new interpreter, it would hide the module {name}")
        isolate(supervisor, order, folder)
        script_pid = os.fork()
    except OSError as failure:
        supervisor.report(order, failure=str(failure))
        os._exit(1)
    if script_pid:
        supervisor.wait_and_end(order, script_pid)
    supervisor.leave_supervisor(order)
    os.chdir(working_folder)
    return arguments


def run_script(script: ModuleType, arguments: list[str]) -> None:
    """Run a script as Python would. The interpreter then shuts down as usual, since that can fail too."""
    sys.argv[:] = arguments
    vars(script).update(__file__=arguments[0], __cached__=None, __annotations__={})
    try:
        run_file(arguments[0], script)
    except Exception as failure:
        frames = failure.__traceback__
        while frames and frames.tb_frame.f_globals is globals():
            frames = frames.tb_next
        sys.excepthook(type(failure), failure.with_traceback(frames), frames)
        sys.exit(1)


def main() -> None:
    folder = os.path.dirname(os.path.dirname(__file__))
    statements = sys.argv[1:]
    del sys.argv[1:]
    # This module has to outlive its place in sys.modules.
    _this_module = sys.modules["__main__"]
    script = new_module("__main__")
    # Without a file, an import could take this for an interactive session.
    script.__file__ = __file__
    sys.modules["__main__"] = script
    make_imports(statements)

    # Each fork seeds `random` anew, which would undo a seed that an import has set.
    random = sys.modules.get("random")
    random_state = random.getstate() if random else None
    reason = why_unfit_to_fork()
    if reason:
        sys.exit(reason)
    supervisor = new_module("supervisor")
    run_file(f"{folder}/in/{SUPERVISOR_NAME}", supervisor)
    arguments = become_script(supervisor, serve(supervisor, folder), folder)
    if random:
        random.setstate(random_state)
    run_script(script, arguments)


if __name__ == "__main__":
    main()
