"""The outside network without the services of the host: the rules, and bubblewrap's use of them."""

import json
import os
import re
import shlex
import shutil
import socket
import subprocess
import sys
from collections import defaultdict
from collections.abc import Iterable
from contextlib import suppress
from ipaddress import IPv4Network, IPv6Network, ip_address, ip_network
from pathlib import Path

from doggedly.base.host import find_program
from doggedly.base.text import Json
from doggedly.sandbox.base import DEFAULT_PLACE, Request
from doggedly.sandbox.mounts import new_layer
from doggedly.sandbox.process import Job

Service = tuple[str, int]
Network = IPv4Network | IPv6Network

FIX = (
    "A set-up command gets its network from pasta: `sudo apt install passt iproute2` or "
    "`sudo dnf install passt iproute`. It needs /dev/net/tun, a default route and util-linux's unshare."
)
_ADDRESS = re.compile(r"(?:(\w+)://(?:[^\s/]*@)?|(?<![\w.-]))([\w.-]+|\[[\da-f:]+\])(?::(\d{1,5})\b)?")
_TCP, _UDP = 6, 17  # by number, since a small image has no /etc/protocols
_DEFAULT_PORTS = {"http": "80", "https": "443"}
# pasta hands queries for these to the host's resolver. They are reserved for documentation, so hide no host.
_RESOLVERS = {r"127\.\S+": "198.51.100.53", r"::1\b": "2001:db8::53"}
# Linux sends from an IPv4 socket that is bound to a link even where a rule prohibits it. Keep those at home.
_BOUND_SOCKETS = """for link in $({ip} -oneline link show up | cut -d: -f2 | cut -d@ -f1); do
  {ip} route append local default dev "$link" table 2
  {ip} rule add priority 1 oif "$link" lookup 2
done
"""


def with_network(bwrap: list[str], request: Request, job: Job) -> list[str]:
    """Wrap the start of a bwrap command line in a network namespace of its own, which bwrap then shares."""
    pasta, unshare, ip = _program("pasta"), _program("unshare"), _program("ip")
    named, folder = named_services(request), new_layer(request.tree, job)
    # pasta cannot map root into its namespace, so root first takes another number for itself.
    argv = [unshare, "--map-user=1", "--map-group=1"] if os.getuid() == 0 else []
    argv += [pasta, "--quiet", "--foreground", "--config-net", "--no-map-gw", *_forwarding(named)]
    settings = _read("/etc/resolv.conf")
    resolvers = resolvers_in(settings)
    for loopback, stand_in in _RESOLVERS.items():
        settings, count = re.subn(rf"(?m)^nameserver\s+{loopback}", f"nameserver {stand_in}", settings)
        argv += ["--dns-forward", stand_in] if count else []
    (folder / "resolv.conf").write_text(settings)
    closed = closed_networks(_ask(ip, "-details", "address"), _ask(ip, "route"))
    (folder / "rules").write_text(closing_script(shlex.quote(ip), closed, named, resolvers) + 'exec "$@"\n')
    # The command cannot undo the rules, because bwrap takes away its rights over this namespace.
    argv += ["--", "/bin/sh", "-e", str(folder / "rules")]
    # An older pasta leaves SIGPIPE ignored, and /proc as the host's, where bwrap would not find its child.
    argv += ["/usr/bin/env", "--default-signal=PIPE", unshare, "--mount-proc"]
    argv += [*bwrap, "--share-net", "--ro-bind", str(folder / "resolv.conf"), "/etc/resolv.conf"]
    return [*argv, "--uid", str(os.getuid()), "--gid", str(os.getgid())]


def networks(addresses: Iterable[str]) -> set[Network]:
    return {ip_network(address, strict=False) for address in addresses}


def whole_networks(links: list[Json]) -> set[Network]:
    return networks(f"{each['local']}/{each['prefixlen']}" for link in links for each in link["addr_info"])


def leads_out(link: Json, routes: list[Json]) -> bool:
    return any(route.get("dst") == "default" and route.get("dev") == link["ifname"] for route in routes)


def closed_networks(links: list[Json], routes: list[Json]) -> set[Network]:
    """List a host's addresses, and the networks of its containers."""
    bridges = [link for link in links if link.get("linkinfo", {}).get("info_kind") == "bridge"]
    inner = [link for link in bridges if not leads_out(link, routes)]
    own = networks(each["local"] for link in links if link not in inner for each in link["addr_info"])
    return own | whole_networks(inner)


def own_addresses() -> set[str]:
    if sys.platform == "linux":
        return {each["local"] for link in _ask(_program("ip"), "address") for each in link["addr_info"]}
    listing = subprocess.run([_program("ifconfig"), "-a"], capture_output=True, text=True, check=True).stdout
    return set(re.findall(r"(?m)^\s+inet6? ([\da-f.:]+)", listing))


def resolvers_in(settings: str) -> list[str]:
    return re.findall(r"(?m)^nameserver\s+([\da-fA-F.:]+)", settings)


def closing_script(ip: str, closed: set[Network], named: set[Service], resolvers: list[str]) -> str:
    """Write shell code that closes these networks and clouds' metadata, except for what is named, and DNS."""
    metadata = ["169.254.0.0/16"]
    if any(each.version == 6 for each in closed):
        metadata += ["fd00:ec2::/32", "fd20:ce::254"]  # AWS's and Google's
    closed = {each for each in closed | networks(metadata) if not each.is_loopback}
    opened = {(address, _TCP, port) for address, port in named}
    opened |= {(address, protocol, 53) for address in resolvers for protocol in (_TCP, _UDP)}
    rules = [f"-{each.version} rule add priority 2 to {each} prohibit" for each in closed]
    rules += [
        f"-{target.version} rule add priority 1 to {address} ipproto {protocol} dport {port} lookup main"
        for address, protocol, port in opened
        if any((target := ip_address(address)) in each for each in closed)
    ]
    return "".join(f"{ip} {rule}\n" for rule in rules) + _BOUND_SOCKETS.format(ip=ip)


def _ask(ip: str, *question: str) -> list[Json]:
    return list(json.loads(subprocess.run([ip, "-json", *question], capture_output=True, check=True).stdout))


def _forwarding(named: set[Service]) -> list[str]:
    """Return pasta's options for forwarding ports. By default it forwards all that listen, both ways."""
    wanted = {port for address, port in named if address in ("127.0.0.1", "::1")}
    on_ipv4, on_ipv6 = ({port for port in wanted if listens(host, port)} for host in ("127.0.0.1", "::1"))
    ports = ",".join(map(str, on_ipv4 | on_ipv6)) or "none"
    # pasta would accept at ::1 and then hang up, so a client of `localhost` would never try 127.0.0.1.
    ipv4_only = ["--ipv4-only"] if on_ipv4 and not on_ipv6 else []
    return ["-t", "none", "-u", "none", "-T", ports, "-U", "none", *ipv4_only]


def addresses_by_name(hosts: str) -> defaultdict[str, list[str]]:
    found = defaultdict(list)
    for address, names in re.findall(r"(?m)^\s*([^\s#%]+)(?:%\S*)?\s([^#\n]*)", hosts.lower()):
        for name in names.split():
            found[name].append(address)
    return found


def named_services(request: Request, hosts: str = "") -> set[Service]:
    """Find the addresses and ports in the command and its variables. Names are in `hosts` or /etc/hosts."""
    known = addresses_by_name(hosts or _read("/etc/hosts")) | {"localhost": ["127.0.0.1"]}
    variables = request.variables(DEFAULT_PLACE) | request.inherited()
    texts = [request.command, *(value for name, value in variables.items() if name.lower() != "no_proxy")]
    found = set()
    for scheme, host, port in _ADDRESS.findall("\n".join(texts).lower()):
        for address in known.get(host, [host.strip("[]")]):
            with suppress(ValueError):
                found.add((str(ip_address(address)), int(port or _DEFAULT_PORTS.get(scheme, "0"))))
    return {(address, port) for address, port in found if 0 < port < 65535}


def listens(host: str, port: int) -> bool:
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
