"""The parent of one command: isolates it, reports how it ended, and ends all that it started.

Run as a script, so it imports nothing of the harness. The script is a fork server: it forks a supervisor
for each set of descriptors that it is sent, since starting Python takes ten times as long.

A supervisor reads one marshalled order from standard input, which then stays open. It closes
when the harness wants the command stopped, and also when the harness is killed.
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

# From <linux/sched.h>, <linux/mount.h>, <linux/prctl.h>, <linux/capability.h> and <linux/sockios.h>.
NEW_MOUNTS, NEW_HOSTNAME, NEW_IPC = 0x20000, 0x4000000, 0x8000000
NEW_USERS, NEW_PIDS, NEW_NETWORK = 0x10000000, 0x20000000, 0x40000000
MS_RDONLY, MS_NOSUID, MS_NODEV, MS_NOEXEC, MS_REMOUNT = 1, 2, 4, 8, 32
MS_BIND, MS_REC, MS_PRIVATE = 0x1000, 0x4000, 0x40000
PR_SET_PDEATHSIG, PR_CAPBSET_DROP, PR_SET_CHILD_SUBREAPER, PR_SET_NO_NEW_PRIVS = 1, 24, 36, 38
CAP_NET_ADMIN, CAP_SYS_ADMIN = 12, 21
SIOCSIFFLAGS, IFF_UP = 0x8914, 1
# From <linux/fcntl.h> and <linux/landlock.h>. These system calls have one number on all processors.
MOUNT_SETATTR, AT_FDCWD, AT_RECURSIVE = 442, -100, 0x8000
LANDLOCK_CREATE_RULESET, LANDLOCK_ADD_RULE, LANDLOCK_RESTRICT_SELF = 444, 445, 446
LANDLOCK_ASK_VERSION, LANDLOCK_PATH_BENEATH = 1, 1
# The rights to write and truncate a file; and those, with all rights to make, remove and move one.
LANDLOCK_WRITE = 1 << 1 | 1 << 14
LANDLOCK_CHANGES = LANDLOCK_WRITE | sum(1 << right for right in range(4, 14))
# It shares the harness's process group and ends with the harness. The kernel reaps its children.
IGNORED_BY_SERVER = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGCHLD)

libc = ctypes.CDLL(None, use_errno=True)


def call(function: str, *arguments: int | bytes | None) -> int:
    widened = [ctypes.c_ulong(value) if isinstance(value, int) else value for value in arguments]
    result: int = getattr(libc, function)(*widened)
    if result < 0:
        code = ctypes.get_errno()
        raise OSError(code, f"{function}: {os.strerror(code)}")
    return result


def prctl(option: int, value: int) -> None:
    call("prctl", option, value, 0, 0, 0)


def mount(source: str, target: str, kind: str = "", flags: int = 0, options: str = "") -> None:
    call(
        "mount",
        os.fsencode(source),
        os.fsencode(target),
        kind.encode() or None,
        flags,
        options.encode() or None,
    )


def opened(folder: str) -> str:
    """A name for it that no later mount hides, and that has no comma or colon to divide an option."""
    return f"/proc/self/fd/{os.open(folder, os.O_PATH)}"


def set_read_only(path: str, read_only: bool, flags: int = 0) -> None:
    changes = (MS_RDONLY, 0) if read_only else (0, MS_RDONLY)
    attributes = struct.pack("4Q", *changes, 0, 0)
    call("syscall", MOUNT_SETATTR, AT_FDCWD, os.fsencode(path), flags, attributes, len(attributes))


def show_again(original: str, target: str) -> None:
    """Put what was opened earlier back at its path, on top of whatever has been mounted since."""
    if os.path.isdir(original):
        os.makedirs(target, exist_ok=True)
    elif not os.path.lexists(target):
        os.close(os.open(target, os.O_CREAT))
    mount(original, target, flags=MS_BIND | MS_REC)


def lay_mount(original: str, target: str, layer: str | None, shows_original: bool, work: str) -> None:
    if layer is None:
        show_again(original, target)
    elif not shows_original:
        mount(layer, target, flags=MS_BIND)
    else:
        # `volatile` spares each job a sync of the whole disk, and takes a new work folder every time.
        options = f"lowerdir={original},upperdir={layer},workdir={work},userxattr,index=off,volatile"
        mount("overlay", target, "overlay", options=options)


def confine_by_mounts(order: dict[str, Any]) -> None:
    """Make every file read-only, but for the order's writable folders and the layers of its mounts."""
    for folder in order["writable"]:
        mount(folder, folder, flags=MS_BIND | MS_REC)
    set_read_only("/", True, AT_RECURSIVE)
    for folder in order["writable"]:
        set_read_only(folder, False)

    # All is opened before the first mount hides it.
    limits = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (limits[1], limits[1]))
    steps = []
    for number, (target, layer, shows_original, is_required) in enumerate(order["mounts"]):
        if os.path.exists(target):
            work = ""
            if layer and shows_original:
                os.mkdir(f"{order['mount_work']}/{number}")
                work = opened(f"{order['mount_work']}/{number}")
            arguments = (opened(target), target, layer and opened(layer), shows_original, work)
            steps.append((arguments, is_required))
    uncovered = sorted([*order["read_only"], *order["writable"]]) if steps else []
    originals = [(opened(folder), folder) for folder in uncovered]
    sockets = [(opened(path), path) for path in order["sockets"] if os.path.exists(path)]

    for arguments, is_required in steps:
        if is_required:
            lay_mount(*arguments)
        else:
            attempt(lay_mount, *arguments)
    for original, path in sockets:
        attempt(show_again, original, path)
    for original, folder in originals:
        show_again(original, folder)
    resource.setrlimit(resource.RLIMIT_NOFILE, limits)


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
    version = call("syscall", LANDLOCK_CREATE_RULESET, None, 0, LANDLOCK_ASK_VERSION)
    if version < 3:
        raise OSError("this kernel's Landlock cannot keep a file from being truncated")
    ruleset = call("syscall", LANDLOCK_CREATE_RULESET, struct.pack("Q", LANDLOCK_CHANGES), 8, 0)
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
        call("syscall", LANDLOCK_ADD_RULE, ruleset, LANDLOCK_PATH_BENEATH, rule, 0)
    prctl(PR_SET_NO_NEW_PRIVS, 1)
    call("syscall", LANDLOCK_RESTRICT_SELF, ruleset, 0)


def enter_namespaces(network: bool) -> None:
    if sys.platform != "linux":
        raise OSError(f"{sys.platform} has no namespaces")
    namespaces = NEW_MOUNTS | NEW_HOSTNAME | NEW_IPC | NEW_PIDS | (0 if network else NEW_NETWORK)
    user, group = os.geteuid(), os.getegid()
    try:
        call("unshare", namespaces)
    except PermissionError:
        call("unshare", namespaces | NEW_USERS)
        identity = {"setgroups": "deny", "uid_map": f"{user} {user} 1", "gid_map": f"{group} {group} 1"}
        for name, line in identity.items():
            with open(f"/proc/self/{name}", "w", encoding="utf-8") as file:
                file.write(line)


def become_init() -> None:
    """Returns in a child that is process 1: when that exits, the kernel ends the whole namespace."""
    child = os.fork()
    if child:
        os.waitpid(child, 0)
        os._exit(0)
    prctl(PR_SET_PDEATHSIG, signal.SIGKILL)


def set_up_namespaces(order: dict[str, Any]) -> None:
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


def attempt(action: Callable[..., object], *arguments: object) -> None:
    """For what concerns a process that may be gone by now."""
    try:  # noqa: SIM105
        action(*arguments)
    except OSError:
        pass


def children() -> list[int]:
    found = []

    def note_if_ours(process: int) -> None:
        with open(f"/proc/{process}/stat", "rb") as stat:
            if int(stat.read().rpartition(b")")[2].split()[1]) == os.getpid():
                found.append(process)

    for entry in filter(str.isdigit, os.listdir("/proc") if sys.platform == "linux" else []):
        attempt(note_if_ours, int(entry))
    return found


def end_everything(leader: int, isolated: bool) -> NoReturn:
    if not isolated:
        attempt(os.killpg, leader, signal.SIGKILL)
        # Each round orphans the next generation, which comes to us as its subreaper.
        while generation := children():
            for child in generation:
                attempt(os.kill, child, signal.SIGKILL)
                attempt(os.waitpid, child, 0)
    os._exit(0)


def become_command(order: dict[str, Any]) -> NoReturn:
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    # `&` and Python itself ignore these, and a script would inherit that.
    for ignored in (signal.SIGQUIT, signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(ignored, signal.SIG_DFL)
    if not order["streams"]:
        os.setsid()
    for number, stream in enumerate(order["streams"] or [os.open(os.devnull, os.O_RDWR)]):
        os.dup2(stream, number)
        os.close(stream)
    os.close(order["status"])
    os.chdir(order["folder"])
    if order["writable"] is not None and not order["isolate"]:
        confine_by_landlock(order)
    os.execvpe(order["command"][0], order["command"], order["variables"])


def start(order: dict[str, Any]) -> int:
    """Not posix_spawn, which cannot start a session in the Pythons that are built for an old C library."""
    # A successful exec closes this with nothing written.
    complaints, complain = os.pipe()
    command = os.fork()
    if not command:
        try:
            become_command(order)
        except Exception as failure:
            os.write(complain, os.fsencode(str(failure)))
        finally:
            os._exit(1)
    os.close(complain)
    if complaint := os.read(complaints, 4096):
        raise OSError(os.fsdecode(complaint))
    return command


def supervise(order: dict[str, Any]) -> NoReturn:
    def report(**status: object) -> None:
        attempt(os.write, order["status"], marshal.dumps(status))

    isolated = order["isolate"]
    try:
        if isolated:
            enter_namespaces(order["network"])
            become_init()
            set_up_namespaces(order)
        elif sys.platform == "linux":
            prctl(PR_SET_CHILD_SUBREAPER, 1)
        command = start(order)
    except OSError as failure:
        report(failure=str(failure))
        os._exit(1)

    def reap() -> None:
        while (ended := os.wait())[0] != command:
            pass
        report(code=os.waitstatus_to_exitcode(ended[1]))

    finished: SimpleQueue[None] = SimpleQueue()

    def finish_after(*waiting: Any) -> None:
        attempt(*waiting)
        finished.put(None)

    _thread.start_new_thread(finish_after, (os.read, 0, 1))
    _thread.start_new_thread(finish_after, (reap,))
    finished.get()
    end_everything(command, isolated)


def become_supervisor(control: int, output: int, status: int, *streams: int) -> NoReturn:
    if not streams:
        os.setsid()
    for ignored in IGNORED_BY_SERVER:
        signal.signal(ignored, signal.SIG_DFL)
    for number, descriptor in enumerate((control, output, output)):
        os.dup2(descriptor, number)
    os.close(control)
    os.close(output)
    supervise({**marshal.load(sys.stdin.buffer), "status": status, "streams": streams})


def serve(harness: _socket.socket) -> None:
    """It never reads an order, so that no script finds another command's variables in its parent's memory."""
    for ignored in IGNORED_BY_SERVER:
        signal.signal(ignored, signal.SIG_IGN)
    while attached := harness.recvmsg(1, 256)[1]:
        descriptors = memoryview(attached[0][2]).cast("i").tolist()
        if not (supervisor := os.fork()):
            harness.detach()
            become_supervisor(*descriptors)
        for descriptor in descriptors:
            os.close(descriptor)
        harness.sendall(supervisor.to_bytes(4))


if __name__ == "__main__":
    serve(_socket.socket(fileno=0))
