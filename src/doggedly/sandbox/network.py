"""The outside network for bubblewrap, without the host's loopback, through pasta."""

import os
import re
import socket
from pathlib import Path

from doggedly.base.host import find_program
from doggedly.sandbox.base import DEFAULT_PLACE, Request
from doggedly.sandbox.mounts import new_layer
from doggedly.sandbox.process import Job

FIX = (
    "A set-up command gets its network from pasta: `sudo apt install passt` or `sudo dnf install passt`. "
    "It needs /dev/net/tun, a default route and util-linux's unshare."
)
_ADDRESS = re.compile(r"(?:(\w+)://(?:[^\s/]*@)?|(?<![\w.-]))([\w.-]+|\[::1\])(?::(\d{1,5})\b)?")
_DEFAULT_PORTS = {"http": "80", "https": "443"}
# pasta hands queries for these to the host's resolver. They are reserved for documentation, so hide no host.
_RESOLVERS = {r"127\.\S+": "198.51.100.53", r"::1\b": "2001:db8::53"}


def with_network(bwrap: list[str], request: Request, job: Job) -> list[str]:
    """Wrap the start of a bwrap command line in a network namespace of its own, which bwrap then shares."""
    pasta, unshare = _program("pasta"), _program("unshare")
    # pasta cannot map root into its namespace, so root first takes another number for itself.
    argv = [unshare, "--map-user=1", "--map-group=1"] if os.getuid() == 0 else []
    argv += [pasta, "--quiet", "--foreground", "--config-net", "--no-map-gw", *_forwarding(request)]
    settings = _read("/etc/resolv.conf")
    for loopback, stand_in in _RESOLVERS.items():
        settings, count = re.subn(rf"(?m)^nameserver\s+{loopback}", f"nameserver {stand_in}", settings)
        argv += ["--dns-forward", stand_in] if count else []
    file = new_layer(request.tree, job) / "resolv.conf"
    file.write_text(settings)
    # An older pasta leaves SIGPIPE ignored, and /proc as the host's, where bwrap would not find its child.
    argv += ["--", "/usr/bin/env", "--default-signal=PIPE", unshare, "--mount-proc"]
    argv += [*bwrap, "--share-net", "--ro-bind", str(file), "/etc/resolv.conf"]
    return [*argv, "--uid", str(os.getuid()), "--gid", str(os.getgid())]


def _forwarding(request: Request) -> list[str]:
    """Return pasta's options for forwarding ports. By default it forwards all that listen, both ways."""
    named = _named_ports(request)
    on_ipv4, on_ipv6 = ({port for port in named if _listens(host, port)} for host in ("127.0.0.1", "::1"))
    ports = ",".join(map(str, on_ipv4 | on_ipv6)) or "none"
    # pasta would accept at ::1 and then hang up, so a client of `localhost` would never try 127.0.0.1.
    ipv4_only = ["--ipv4-only"] if on_ipv4 and not on_ipv6 else []
    return ["-t", "none", "-u", "none", "-T", ports, "-U", "none", *ipv4_only]


def _named_ports(request: Request) -> set[int]:
    """Find the ports of the loopback addresses in the command and its variables."""
    aliases = re.findall(r"(?m)^\s*(?:127\.0\.0\.1|::1)\s([^#\n]*)", _read("/etc/hosts"))
    hosts = {"localhost", "127.0.0.1", "[::1]", *" ".join(aliases).lower().split()}
    variables = request.variables(DEFAULT_PLACE) | request.inherited()
    texts = [request.command, *(value for name, value in variables.items() if name.lower() != "no_proxy")]
    found = _ADDRESS.findall("\n".join(texts).lower())
    ports = {int(port or _DEFAULT_PORTS.get(scheme, "0")) for scheme, host, port in found if host in hosts}
    return {port for port in ports if 0 < port < 1 << 16}


def _listens(host: str, port: int) -> bool:
    try:
        socket.create_connection((host, port), timeout=5).close()
    except OSError:
        return False
    return True


def _program(name: str) -> str:
    if program := find_program(name):
        return program
    raise FileNotFoundError(f"{name} is not installed")


def _read(path: str) -> str:
    return Path(path).read_text(errors="replace") if os.path.exists(path) else ""
