"""A script that stands between doggedly and a command, and cleans up even if doggedly is killed.

It reads one job from standard input. The end of that input, however it comes, means "stop".
It starts for every command, so it imports little, and nothing from doggedly.
"""

import marshal
import os
import select
import signal
import sys

_PR_SET_CHILD_SUBREAPER = 36


def main() -> int:
    job = marshal.load(sys.stdin.buffer)
    adopts = sys.platform == "linux" and not job["stop"]
    if adopts:
        import ctypes

        # A daemon that leaves its parent becomes our child instead of init's.
        ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
    signals, wake = os.pipe()
    os.set_blocking(wake, False)
    signal.set_wakeup_fd(wake)
    for number in (signal.SIGCHLD, signal.SIGTERM, signal.SIGHUP, signal.SIGINT):
        signal.signal(number, lambda *_: None)
    try:
        child = _spawn(job["argv"], job["env"])
        code = _wait(child, signals)
        _kill(-child)
        if adopts:
            _kill_descendants()
        if code is None and job["stop"]:
            os.waitpid(_spawn(job["stop"], job["env"], quiet=True), 0)
        return 128 + signal.SIGKILL if code is None else code
    except OSError as error:
        print(error)
        return 126
    finally:
        remove_litter(job["litter"], job["parents"])


def _spawn(argv: list[str], env: dict[str, str], *, quiet: bool = False) -> int:
    closed = (0, 1, 2) if quiet else (0,)
    return os.posix_spawn(
        argv[0],
        argv,
        env,
        file_actions=[(os.POSIX_SPAWN_OPEN, fd, os.devnull, os.O_RDWR, 0) for fd in closed],
        setpgroup=0,
        setsigdef=(signal.SIGPIPE, signal.SIGXFSZ),  # Python ignores these, and children would too
    )


def _wait(child: int, signals: int) -> int | None:
    """Wait for the child and return its exit code as a shell gives it, or None when told to stop."""
    while True:
        ended, status = os.waitpid(-1, os.WNOHANG)
        if ended == child:
            code = os.waitstatus_to_exitcode(status)
            return code if code >= 0 else 128 - code
        if not ended:
            ready, _, _ = select.select([0, signals], [], [])
            if 0 in ready or set(os.read(signals, 4096)) != {signal.SIGCHLD}:
                return None


def _kill(pid: int) -> None:
    try:
        os.kill(pid, signal.SIGKILL)
    except (ProcessLookupError, PermissionError):
        return


def _kill_descendants() -> None:
    """Kill every descendant. As each generation dies, its children become ours."""
    while True:
        try:
            if not os.waitpid(-1, os.WNOHANG)[0]:
                for pid in _children():
                    _kill(pid)
                os.waitpid(-1, 0)
        except ChildProcessError:
            return


def _children() -> list[int]:
    found = []
    for name in filter(str.isdigit, os.listdir("/proc")):
        try:
            with open(f"/proc/{name}/stat", "rb") as file:
                parent = int(file.read().rpartition(b")")[2].split()[1])
        except (OSError, IndexError):
            continue
        if parent == os.getpid():
            found.append(int(name))
    return found


def remove_litter(litter: list[str], parents: list[str]) -> None:
    """Remove `litter` whole, and `parents` if empty. The command may have put links on the way."""
    for path in [*litter, *reversed(parents)]:
        if os.path.realpath(os.path.dirname(path)) != os.path.dirname(path):
            continue
        try:
            if path in parents:
                os.rmdir(path)
            else:
                _remove(path)
        except OSError:
            continue


def _remove(path: str) -> None:
    if os.path.islink(path) or not os.path.isdir(path):
        os.unlink(path)
        return
    os.chmod(path, 0o700)
    for name in os.listdir(path):
        _remove(os.path.join(path, name))
    os.rmdir(path)


if __name__ == "__main__":
    sys.exit(main())
