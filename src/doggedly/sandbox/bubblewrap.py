"""Linux namespaces, through bubblewrap: the host's programs, and none of its data."""

import os
import subprocess
from functools import cache
from glob import glob
from pathlib import Path

from doggedly.base.host import find_program
from doggedly.sandbox import network
from doggedly.sandbox.base import BaseSandbox, Request
from doggedly.sandbox.mounts import SYSTEM, Mount, new_layer, plan_mounts
from doggedly.sandbox.process import Job

MAX_PROCESSES = 8192
_NOBODY = "65534"

# What programs need from /etc. The rest of it may hold secrets.
_ETC = (
    *("passwd", "group", "hosts", "nsswitch.conf", "services", "protocols", "os-release", "mime.types"),
    *("ld.so.cache", "ld.so.conf", "ld.so.conf.d", "alternatives", "localtime", "timezone", "fonts"),
    *("ssl/certs", "ssl/cert.pem", "ssl/openssl.cnf", "ca-certificates", "crypto-policies"),
    *("pki/tls/certs", "pki/ca-trust", "java-*-openjdk", "maven/m2.conf", "maven/logging"),
    *("php/*/cli", "php/*/mods-available", "php.ini", "php.d", "debian_version", "groovy", "perl"),
)
# These hold the tokens for private registries.
_INSTALLERS_SETTINGS = ("/usr/etc/npmrc", "/usr/local/etc/npmrc", "/usr/pip.conf", "/usr/local/pip.conf")
_OTHER_SANDBOXES = (
    "Or use `--sandbox container --image IMAGE`, or `--sandbox none` to run commands with no isolation."
)


class Bubblewrap(BaseSandbox):
    name = "bubblewrap"
    _overlays: bool | None = None

    def _prepare(self, request: Request, job: Job) -> None:
        program = find_program("bwrap")
        if not program:
            raise self._broken("bwrap is not installed")
        place = self._place(request)
        argv = [program, *_isolation(program), *_system()]
        if request.network:
            argv = network.with_network(argv, request, job)
        if request.environment.get("services") and os.getuid() == 0:
            argv += ["--uid", _NOBODY, "--gid", _NOBODY]  # PostgreSQL and others refuse to run as root
        for folder in ("/dev/shm", "/tmp", "/var/tmp", "/run"):
            size = ["--size", str(self._settings.memory_mb << 20)] if _has_option(program, "--size") else []
            argv += [*size, "--tmpfs", folder]
        argv += ["--dir", "/tmp/home", "--symlink", "../run", "/var/run", "--dir", "/run/postgresql"]
        layered = "cache" in request.environment or bool(request.environment.get("disposable"))
        overlays = layered and self._can_overlay(program, request.tree, job)
        for mount in plan_mounts(request, place, job, overlays=overlays):
            argv += _mount_options(mount)
        argv += ["--remount-ro", "/dev", "--remount-ro", "/", "--chdir", str(place)]
        # As arguments, so that a variable such as LD_PRELOAD does not act on bwrap itself.
        for name, value in request.variables(place).items():
            argv += ["--setenv", name, value]
        limit = f"ulimit -u {MAX_PROCESSES} || ulimit -p {MAX_PROCESSES}"  # bash's spelling, then dash's
        shell = self._shell(request, request.environment.get("path", []), setup=limit)
        job.argv = [*argv, "--", "/bin/sh", *shell]
        # The command can read bwrap's own environment in /proc, so --clearenv would not be enough.
        job.env = {"PATH": "/usr/local/bin:/usr/bin:/bin", "HOME": "/tmp/home"} | request.inherited()

    def _can_overlay(self, program: str, tree: Path, job: Job) -> bool:
        """Tell whether overlays work here.

        They take bubblewrap 0.11, Linux 5.11 and a disk that allows them. Without them, caches are copied.
        """
        if self._overlays is None:
            lower, layer = new_layer(tree, job), new_layer(tree, job)
            overlay = _mount_options(Mount(lower, Path("/probe"), layer=layer))
            # Removing a lower folder and making it again needs the disk's extended attributes.
            command = ["/bin/sh", "-c", "rmdir /probe/work && mkdir /probe/work"]
            argv = [program, *_isolation(program), *_system(), *overlay, *command]
            self._overlays = not subprocess.run(argv, capture_output=True, env={}).returncode
        return self._overlays

    def _advice(self, complaint: str, networked: bool) -> str:
        if networked and "bwrap" not in complaint:
            fix = network.FIX
        elif "not installed" in complaint:
            fix = "Install it (Linux only): `sudo apt install bubblewrap` or `sudo dnf install bubblewrap`."
        elif "RTM_NEWADDR" in complaint or "uid map" in complaint:
            fix = (
                "AppArmor may forbid user namespaces, as on Ubuntu 24.04. Install apparmor-profiles, copy "
                "/usr/share/apparmor/extra-profiles/bwrap-userns-restrict to /etc/apparmor.d/ and load it "
                "with `sudo apparmor_parser -r /etc/apparmor.d/bwrap-userns-restrict`."
            )
        elif "namespace" in complaint or "mount proc" in complaint:
            fix = "Allow unprivileged user namespaces; most containers forbid them."
        else:
            fix = "Check that bwrap works here, and that the paths that it names exist."
        return f"{fix} {_OTHER_SANDBOXES}"


def _mount_options(mount: Mount) -> list[str]:
    source, target = str(mount.source), str(mount.target)
    if mount.link:
        return ["--symlink", source, target]
    if mount.layer:
        return ["--overlay-src", source, "--overlay", f"{mount.layer}/upper", f"{mount.layer}/work", target]
    return ["--bind" if mount.writable else "--ro-bind", source, target]


def _isolation(program: str) -> list[str]:
    argv = ["--unshare-all", "--unshare-user", "--cap-drop", "ALL", "--die-with-parent", "--new-session"]
    if _has_option(program, "--disable-userns"):
        argv.append("--disable-userns")
    return argv


def _system() -> list[str]:
    argv = []
    for folder in SYSTEM:
        if folder.is_symlink():
            argv += ["--symlink", os.readlink(folder), str(folder)]
        elif folder.is_dir():
            argv += ["--ro-bind", str(folder), str(folder)]
    for pattern in _ETC:
        for path in glob(f"/etc/{pattern}"):
            argv += ["--ro-bind-try", path, path]
    for path in filter(os.path.isfile, _INSTALLERS_SETTINGS):
        argv += ["--dev-bind", os.devnull, path] if os.path.realpath(path) == path else []
    # Root could otherwise write to /proc/sys.
    return [*argv, "--proc", "/proc", "--remount-ro", "/proc", "--dev", "/dev"]


def _has_option(program: str, option: str) -> bool:
    return option in _usage(program)


@cache
def _usage(program: str) -> list[str]:
    result = subprocess.run([program, "--help"], stdin=subprocess.DEVNULL, capture_output=True, env={})
    return result.stdout.decode(errors="replace").split()
