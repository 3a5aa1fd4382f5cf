"""The parent of one command: isolates it, reports how it ended, and ends all that it started.

Run as a script, so it imports nothing of the harness. The script is a fork server: it forks a supervisor
for each set of descriptors that it is sent, since starting Python takes ten times as long.

A supervisor reads one marshalled order, which launch.py makes, from standard input. That then closes
when the harness wants the command stopped, and also when the harness is killed.

guest/warm_start.py isolates its forks with these functions, so they have to work on Python 3.7.
"""

from __future__ import annotations

import _signal as signal  # type: ignore[import-not-found]
import _socket
import _thread
import ctypes
import fcntl
import marshal
import os
import resource
import struct
import sys
from _queue import SimpleQueue

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any, NoReturn

# From <linux/sched.h>.
NEW_MOUNTS = 0x20000
NEW_HOSTNAME = 0x4000000
NEW_IPC = 0x8000000
NEW_USERS = 0x10000000
NEW_PIDS = 0x20000000
NEW_NETWORK = 0x40000000

# From <linux/mount.h> and <linux/fcntl.h>.
MS_RDONLY = 1
MS_NOSUID = 2
MS_NODEV = 4
MS_NOEXEC = 8
MS_REMOUNT = 32
MS_BIND = 0x1000
MS_REC = 0x4000
MS_PRIVATE = 0x40000
AT_FDCWD = -100
AT_RECURSIVE = 0x8000

# From <linux/prctl.h>, <linux/capability.h> and <linux/sockios.h>.
PR_SET_PDEATHSIG = 1
PR_CAPBSET_DROP = 24
PR_SET_CHILD_SUBREAPER = 36
PR_SET_NO_NEW_PRIVS = 38
CAP_NET_ADMIN = 12
CAP_SYS_ADMIN = 21
SIOCSIFFLAGS = 0x8914
IFF_UP = 1

# These system calls have one number on all processors.
MOUNT_SETATTR = 442
LANDLOCK_CREATE_RULESET = 444
LANDLOCK_ADD_RULE = 445
LANDLOCK_RESTRICT_SELF = 446

# From <linux/landlock.h>.
LANDLOCK_ASK_VERSION = 1
LANDLOCK_PATH_BENEATH = 1
# The rights to write and to truncate a file.
LANDLOCK_WRITE = 1 << 1 | 1 << 14
# The same, with all rights to make, remove and move one.
LANDLOCK_CHANGES = LANDLOCK_WRITE | sum(1 << right for right in range(4, 14))

# The server shares the harness's process group and ends with the harness. The kernel reaps its children.
IGNORED_BY_SERVER = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGCHLD)

libc = ctypes.CDLL(None, use_errno=True)


def call_libc(function: str, *arguments: int | bytes | ctypes.Array[ctypes.c_char] | None) -> int:
    """Call a function of the C library, and raise OSError if it fails."""
    widened = [ctypes.c_ulong(value) if isinstance(value, int) else value for value in arguments]
    result: int = getattr(libc, function)(*widened)
    if result < 0:
        code = ctypes.get_errno()
        raise OSError(code, f"{function}: {os.strerror(code)}")
    return result


def prctl(option: int, value: int) -> None:
    call_libc("prctl", option, value, 0, 0, 0)


def mount(source: str, target: str, kind: str = "", flags: int = 0, options: str = "") -> None:
    call_libc(
        "mount",
        os.fsencode(source),
        os.fsencode(target),
        kind.encode() or None,
        flags,
        options.encode() or None,
    )


def lasting_path(path: str) -> str:
    """Open a path, and return a name for it that no later mount hides.

    The name also has no comma or colon, which would divide a mount's options.
    """
    return f"/proc/self/fd/{os.open(path, os.O_PATH)}"


def lasting_path_if_there(path: str) -> str | None:
    """Return the lasting name of a path that another program may remove at any moment, as those in /tmp."""
    try:
        return lasting_path(path)
    except OSError:
        if os.path.exists(path):
            raise
        return None


def set_read_only(path: str, *, read_only: bool, flags: int = 0) -> None:
    # A `struct mount_attr` starts with the attributes to set, and then those to clear.
    to_set_and_clear = (MS_RDONLY, 0) if read_only else (0, MS_RDONLY)
    attributes = struct.pack("4Q", *to_set_and_clear, 0, 0)
    call_libc("syscall", MOUNT_SETATTR, AT_FDCWD, os.fsencode(path), flags, attributes, len(attributes))


def mount_again(original: str, target: str) -> None:
    """Put what was opened earlier back at its path, on top of whatever has been mounted since."""
    if os.path.isdir(original):
        os.makedirs(target, exist_ok=True)
    elif not os.path.lexists(target):
        os.close(os.open(target, os.O_CREAT))
    mount(original, target, flags=MS_BIND | MS_REC)


class PreparedMount:
    """One of an order's mounts, with all its folders opened before any mount can hide them."""

    def __init__(
        self, description: tuple[str, str | None, bool, bool], original: str, work_folder: str
    ) -> None:
        self.target, layer, self.shows_original, self.is_required = description
        self.original = original
        self.work = ""
        if layer and self.shows_original:
            os.mkdir(work_folder)
            self.work = lasting_path(work_folder)
        self.layer = lasting_path(layer) if layer else None

    def apply(self) -> None:
        if self.layer is None:
            mount_again(self.original, self.target)
        elif not self.shows_original:
            mount(self.layer, self.target, flags=MS_BIND)
        else:
            folders = f"lowerdir={self.original},upperdir={self.layer},workdir={self.work}"
            # `volatile` spares each job a sync of the whole disk, and takes a new work folder every time.
            mount("overlay", self.target, "overlay", options=f"{folders},userxattr,index=off,volatile")


def confine_by_mounts(order: dict[str, Any]) -> None:
    """Make every file read-only, but for the order's writable folders and the layers of its mounts."""
    for folder in order["writable"]:
        mount(folder, folder, flags=MS_BIND | MS_REC)
    set_read_only("/", read_only=True, flags=AT_RECURSIVE)
    for folder in order["writable"]:
        set_read_only(folder, read_only=False)

    # Each mount holds several folders open.
    soft_limit, hard_limit = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (hard_limit, hard_limit))
    apply_mounts(order)
    resource.setrlimit(resource.RLIMIT_NOFILE, (soft_limit, hard_limit))


def apply_mounts(order: dict[str, Any]) -> None:
    """Make the order's mounts, and bring back the folders and sockets that they cover."""
    # All is opened before the first mount hides it.
    prepared_mounts = []
    for number, description in enumerate(order["mounts"]):
        original = lasting_path_if_there(description[0])
        if original:
            prepared_mounts.append(PreparedMount(description, original, f"{order['mount_work']}/{number}"))
    folders = []
    if prepared_mounts:
        folders = [(lasting_path(path), path) for path in sorted([*order["read_only"], *order["writable"]])]
    sockets = [(lasting_path_if_there(path), path) for path in order["sockets"]]

    for prepared in prepared_mounts:
        if prepared.is_required:
            prepared.apply()
        else:
            try_quietly(prepared.apply)
    for original, path in sockets:
        if original:
            try_quietly(mount_again, original, path)
    for original, path in folders:
        mount_again(original, path)


def protect_read_only_folders(order: dict[str, Any]) -> None:
    # A remount does not reach the mounts below it, so these stay writable.
    for folder in order["caches"]:
        mount(folder, folder, flags=MS_BIND)
    for folder in order["read_only"]:
        # A user namespace refuses a remount that drops one of these flags.
        locked = os.statvfs(folder).f_flag & (MS_NOSUID | MS_NODEV | MS_NOEXEC)
        mount(folder, folder, flags=MS_BIND | MS_REC)
        mount(folder, folder, flags=MS_BIND | MS_REMOUNT | MS_RDONLY | locked)


def confine_by_landlock(order: dict[str, Any]) -> None:
    """Let this process write only to devices and to the order's writable folders. It needs no privilege."""
    if sys.platform != "linux":
        raise OSError(f"{sys.platform} has no Landlock")
    version = call_libc("syscall", LANDLOCK_CREATE_RULESET, None, 0, LANDLOCK_ASK_VERSION)
    if version < 3:
        raise OSError("this kernel's Landlock cannot keep a file from being truncated")
    ruleset = call_libc("syscall", LANDLOCK_CREATE_RULESET, struct.pack("Q", LANDLOCK_CHANGES), 8, 0)
    rights = dict.fromkeys(order["writable"], LANDLOCK_CHANGES)
    rights["/proc"] = LANDLOCK_WRITE
    for entry in os.scandir("/dev"):
        if entry.name != "shm" and not entry.is_symlink():
            rights[entry.path] = LANDLOCK_WRITE
    # Semaphores are files there.
    if not order["shared_memory_holds_files"] and os.path.isdir("/dev/shm"):
        rights["/dev/shm"] = LANDLOCK_CHANGES
    for path, allowed in rights.items():
        rule = struct.pack("=Qi", allowed, os.open(path, os.O_PATH))
        call_libc("syscall", LANDLOCK_ADD_RULE, ruleset, LANDLOCK_PATH_BENEATH, rule, 0)
    prctl(PR_SET_NO_NEW_PRIVS, 1)
    call_libc("syscall", LANDLOCK_RESTRICT_SELF, ruleset, 0)


def enter_namespaces(*, network: bool) -> None:
    """Enter new namespaces, inside a user namespace if this user may not make them otherwise."""
    if sys.platform != "linux":
        raise OSError(f"{sys.platform} has no namespaces")
    namespaces = NEW_MOUNTS | NEW_HOSTNAME | NEW_IPC | NEW_PIDS
    if not network:
        namespaces |= NEW_NETWORK
    user = os.geteuid()
    group = os.getegid()
    try:
        call_libc("unshare", namespaces)
    except PermissionError:
        call_libc("unshare", namespaces | NEW_USERS)
        identity = {"setgroups": "deny", "uid_map": f"{user} {user} 1", "gid_map": f"{group} {group} 1"}
        for name, line in identity.items():
            with open(f"/proc/self/{name}", "w", encoding="utf-8") as file:
                file.write(line)


def become_init() -> None:
    """Return only in a child that is process 1. When that exits, the kernel ends the whole namespace."""
    child = os.fork()
    if child:
        os.waitpid(child, 0)
        os._exit(0)
    prctl(PR_SET_PDEATHSIG, signal.SIGKILL)


def set_up_namespaces(order: dict[str, Any]) -> None:
    """Make the mounts and the loopback device, and then give up the right to change them."""
    mount("none", "/", flags=MS_REC | MS_PRIVATE)
    if order["writable"] is not None:
        confine_by_mounts(order)
    mount("proc", "/proc", "proc", MS_NOSUID | MS_NODEV | MS_NOEXEC)
    if order["private_shared_memory"]:
        mount("tmpfs", "/dev/shm", "tmpfs", MS_NOSUID | MS_NODEV)
    if order["writable"] is None:
        protect_read_only_folders(order)
    if not order["network"]:
        handle = _socket.socket()
        fcntl.ioctl(handle, SIOCSIFFLAGS, struct.pack("16sH22x", b"lo", IFF_UP))
        handle.close()
    # Ray listens on whatever the host's name resolves to, and only loopback exists here.
    _socket.sethostname("localhost")
    for capability in (CAP_SYS_ADMIN, CAP_NET_ADMIN):
        prctl(PR_CAPBSET_DROP, capability)
    prctl(PR_SET_NO_NEW_PRIVS, 1)


def try_quietly(action: Callable[..., object], *arguments: object) -> None:
    """Call an action that is allowed to fail, such as one on a process that may be gone by now."""
    try:  # noqa: SIM105
        action(*arguments)
    except OSError:
        pass


def parent_pid_of(pid: int) -> int | None:
    """Return the id of a process's parent, or None if the process is gone."""
    try:
        with open(f"/proc/{pid}/stat", "rb") as stat:
            # The state and the parent follow the program's name, which is in brackets.
            return int(stat.read().rpartition(b")")[2].split()[1])
    except OSError:
        return None


def child_pids() -> list[int]:
    if sys.platform != "linux":
        return []
    pids = [int(name) for name in os.listdir("/proc") if name.isdigit()]
    return [pid for pid in pids if parent_pid_of(pid) == os.getpid()]


def end_everything(leader: int, *, isolated: bool) -> NoReturn:
    """End all that the command started, and this process. In a namespace, exiting is enough."""
    if not isolated:
        try_quietly(os.killpg, leader, signal.SIGKILL)
        # Each round orphans the next generation, which comes to us as its subreaper.
        for generation in iter(child_pids, []):
            for child in generation:
                try_quietly(os.kill, child, signal.SIGKILL)
                try_quietly(os.waitpid, child, 0)
    os._exit(0)


def leave_supervisor(order: dict[str, Any]) -> None:
    """Give a child of the supervisor the command's own session and streams."""
    if not order["streams"]:
        os.setsid()
    # A command that is not interactive reads from /dev/null, and keeps the supervisor's output.
    streams = order["streams"] or [os.open(os.devnull, os.O_RDWR)]
    for number, stream in enumerate(streams):
        os.dup2(stream, number)
        os.close(stream)
    os.close(order["status"])


def become_command(order: dict[str, Any]) -> NoReturn:
    """Replace this process with the order's command."""
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    # `&` and Python itself ignore these, and a script would inherit that.
    for ignored in (signal.SIGQUIT, signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(ignored, signal.SIG_DFL)
    leave_supervisor(order)
    os.chdir(order["folder"])
    if order["writable"] is not None and not order["isolate"]:
        confine_by_landlock(order)
    os.execvpe(order["command"][0], order["command"], order["variables"])


def start_command(order: dict[str, Any]) -> int:
    """Fork and execute the order's command, and return its process id.

    posix_spawn would not do: it cannot start a session in the Pythons that are built for an old C library.
    """
    # A successful exec closes this pipe with nothing written.
    error_reader, error_writer = os.pipe()
    pid = os.fork()
    if pid == 0:
        try:
            become_command(order)
        except Exception as failure:
            os.write(error_writer, os.fsencode(str(failure)))
        finally:
            os._exit(1)
    os.close(error_writer)
    error = os.read(error_reader, 4096)
    if error:
        raise OSError(os.fsdecode(error))
    return pid


def report(order: dict[str, Any], **status: object) -> None:
    try_quietly(os.write, order["status"], marshal.dumps(status))


def wait_and_report(order: dict[str, Any], command_pid: int) -> None:
    """Reap children until the command itself ends, and report its exit code."""
    while True:
        pid, status = os.wait()
        if pid == command_pid:
            code = -os.WTERMSIG(status) if os.WIFSIGNALED(status) else os.WEXITSTATUS(status)
            report(order, code=code)
            return


def supervise(order: dict[str, Any]) -> NoReturn:
    """Run the order's command until it ends or standard input closes, and then end everything."""
    try:
        if order["isolate"]:
            enter_namespaces(network=order["network"])
            become_init()
            set_up_namespaces(order)
        elif sys.platform == "linux":
            prctl(PR_SET_CHILD_SUBREAPER, 1)
        command_pid = start_command(order)
    except OSError as failure:
        report(order, failure=str(failure))
        os._exit(1)
    wait_and_end(order, command_pid)


def wait_and_end(order: dict[str, Any], command_pid: int) -> NoReturn:
    """Wait until the command ends or standard input closes, and then end everything."""
    finished: SimpleQueue[None] = SimpleQueue()

    def finish_after(wait: Callable[[], object]) -> None:
        try_quietly(wait)
        finished.put(None)

    _thread.start_new_thread(finish_after, (lambda: os.read(0, 1),))
    _thread.start_new_thread(finish_after, (lambda: wait_and_report(order, command_pid),))
    finished.get()
    end_everything(command_pid, isolated=order["isolate"])


def read_order(control: int, output: int, status: int, *streams: int) -> dict[str, Any]:
    """Take these descriptors as this process's own, and read an order. An interactive one has `streams`."""
    if not streams:
        os.setsid()
    for number, descriptor in enumerate((control, output, output)):
        os.dup2(descriptor, number)
    os.close(control)
    os.close(output)
    with open(0, "rb", closefd=False) as orders:
        return {**marshal.load(orders), "status": status, "streams": streams}


def become_supervisor(descriptors: list[int]) -> NoReturn:
    """Read an order and carry it out."""
    order = read_order(*descriptors)
    for ignored in IGNORED_BY_SERVER:
        signal.signal(ignored, signal.SIG_DFL)
    supervise(order)


def receive_descriptors(harness: _socket.socket) -> list[int]:
    """Return the descriptors that the harness sends next, or none if it has closed the connection."""
    _, attachments, _, _ = harness.recvmsg(1, 256)
    if not attachments:
        return []
    _, _, packed_descriptors = attachments[0]
    return memoryview(packed_descriptors).cast("i").tolist()


def serve(harness: _socket.socket) -> None:
    """Fork a supervisor for each set of descriptors that the harness sends, and answer with its id.

    The server never reads an order, so no script finds another command's variables in its parent's memory.
    """
    for ignored in IGNORED_BY_SERVER:
        signal.signal(ignored, signal.SIG_IGN)
    while True:
        descriptors = receive_descriptors(harness)
        if not descriptors:
            return
        supervisor_pid = os.fork()
        if supervisor_pid == 0:
            harness.detach()
            become_supervisor(descriptors)
        for descriptor in descriptors:
            os.close(descriptor)
        harness.sendall(supervisor_pid.to_bytes(4))


if __name__ == "__main__":
    serve(_socket.socket(fileno=0))
