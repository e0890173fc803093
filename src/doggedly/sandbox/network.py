"""The outside network for bubblewrap, through pasta, without the services of the host."""

import json
import os
import re
import shlex
import shutil
import socket
import subprocess
from contextlib import suppress
from ipaddress import ip_address, ip_network
from pathlib import Path

from doggedly.base.host import find_program
from doggedly.base.text import Json
from doggedly.sandbox.base import DEFAULT_PLACE, Request
from doggedly.sandbox.mounts import new_layer
from doggedly.sandbox.process import Job

Service = tuple[str, int]

FIX = (
    "A set-up command gets its network from pasta: `sudo apt install passt iproute2` or "
    "`sudo dnf install passt iproute`. It needs /dev/net/tun, a default route and util-linux's unshare."
)
_ADDRESS = re.compile(r"(?:(\w+)://(?:[^\s/]*@)?|(?<![\w.-]))([\w.-]+|\[[\da-f:]+\])(?::(\d{1,5})\b)?")
_DEFAULT_PORTS = {"http": "80", "https": "443"}
# pasta hands queries for these to the host's resolver. They are reserved for documentation, so hide no host.
_RESOLVERS = {r"127\.\S+": "198.51.100.53", r"::1\b": "2001:db8::53"}


def with_network(bwrap: list[str], request: Request, job: Job) -> list[str]:
    """Wrap the start of a bwrap command line in a network namespace of its own, which bwrap then shares."""
    pasta, unshare, ip = _program("pasta"), _program("unshare"), _program("ip")
    named, folder = _named_services(request), new_layer(request.tree, job)
    # pasta cannot map root into its namespace, so root first takes another number for itself.
    argv = [unshare, "--map-user=1", "--map-group=1"] if os.getuid() == 0 else []
    argv += [pasta, "--quiet", "--foreground", "--config-net", "--no-map-gw", *_forwarding(named)]
    settings = _read("/etc/resolv.conf")
    resolvers = re.findall(r"(?m)^nameserver\s+([\da-fA-F.:]+)", settings)
    for loopback, stand_in in _RESOLVERS.items():
        settings, count = re.subn(rf"(?m)^nameserver\s+{loopback}", f"nameserver {stand_in}", settings)
        argv += ["--dns-forward", stand_in] if count else []
    (folder / "resolv.conf").write_text(settings)
    rules = routing_rules(_ask(ip, "-details", "address"), _ask(ip, "route"), named, resolvers)
    (folder / "rules").write_text("".join(f"{shlex.quote(ip)} {rule}\n" for rule in rules) + 'exec "$@"\n')
    # The command cannot undo the rules, because bwrap takes away its rights over this namespace.
    argv += ["--", "/bin/sh", "-e", str(folder / "rules")]
    # An older pasta leaves SIGPIPE ignored, and /proc as the host's, where bwrap would not find its child.
    argv += ["/usr/bin/env", "--default-signal=PIPE", unshare, "--mount-proc"]
    argv += [*bwrap, "--share-net", "--ro-bind", str(folder / "resolv.conf"), "/etc/resolv.conf"]
    return [*argv, "--uid", str(os.getuid()), "--gid", str(os.getgid())]


def routing_rules(
    links: list[Json], routes: list[Json], named: set[Service], resolvers: list[str]
) -> list[str]:
    """Write the `ip` commands that close the host's addresses, its containers and clouds' metadata."""
    outward = {route.get("dev") for route in routes if route.get("dst") == "default"}
    closed = {ip_network("169.254.0.0/16")}
    for link in links:
        is_inner = link.get("linkinfo", {}).get("info_kind") == "bridge" and link["ifname"] not in outward
        for address in link["addr_info"]:
            size = f"/{address['prefixlen']}" if is_inner else ""
            closed.add(ip_network(address["local"] + size, strict=False))
    if any(each.version == 6 for each in closed):
        closed |= {ip_network("fd00:ec2::/32"), ip_network("fd20:ce::254")}  # AWS's and Google's
    opened = {(address, "tcp", port) for address, port in named}
    opened |= {(address, protocol, 53) for address in resolvers for protocol in ("tcp", "udp")}
    return [
        *(
            f"-{each.version} rule add priority 2 to {each} prohibit"
            for each in closed
            if not each.is_loopback
        ),
        *(
            f"-{each.version} rule add priority 1 to {address} ipproto {protocol} dport {port} lookup main"
            for address, protocol, port in opened
            for each in closed
            if ip_address(address) in each and not each.is_loopback
        ),
    ]


def _ask(ip: str, *question: str) -> list[Json]:
    return list(json.loads(subprocess.run([ip, "-json", *question], capture_output=True, check=True).stdout))


def _forwarding(named: set[Service]) -> list[str]:
    """Return pasta's options for forwarding ports. By default it forwards all that listen, both ways."""
    wanted = {port for address, port in named if address in ("127.0.0.1", "::1")}
    on_ipv4, on_ipv6 = ({port for port in wanted if _listens(host, port)} for host in ("127.0.0.1", "::1"))
    ports = ",".join(map(str, on_ipv4 | on_ipv6)) or "none"
    # pasta would accept at ::1 and then hang up, so a client of `localhost` would never try 127.0.0.1.
    ipv4_only = ["--ipv4-only"] if on_ipv4 and not on_ipv6 else []
    return ["-t", "none", "-u", "none", "-T", ports, "-U", "none", *ipv4_only]


def _named_services(request: Request) -> set[Service]:
    """Find the addresses and ports in the command and its variables. Names are looked up in /etc/hosts."""
    entries = re.findall(r"(?m)^\s*([^\s#]+)\s([^#\n]*)", _read("/etc/hosts").lower())
    hosts = {name: address for address, names in entries[::-1] for name in names.split()}
    hosts["localhost"] = "127.0.0.1"
    variables = request.variables(DEFAULT_PLACE) | request.inherited()
    texts = [request.command, *(value for name, value in variables.items() if name.lower() != "no_proxy")]
    found = set()
    for scheme, host, port in _ADDRESS.findall("\n".join(texts).lower()):
        with suppress(ValueError):
            address = ip_address(hosts.get(host, host.strip("[]")).partition("%")[0])
            found.add((str(address), int(port or _DEFAULT_PORTS.get(scheme, "0"))))
    return {(address, port) for address, port in found if 0 < port < 65535}


def _listens(host: str, port: int) -> bool:
    try:
        socket.create_connection((host, port), timeout=5).close()
    except OSError:
        return False
    return True


def _program(name: str) -> str:
    if program := find_program(name) or shutil.which(name, path="/usr/sbin:/sbin"):
        return program
    raise FileNotFoundError(f"{name} is not installed")


def _read(path: str) -> str:
    return Path(path).read_text(errors="replace") if os.path.exists(path) else ""
