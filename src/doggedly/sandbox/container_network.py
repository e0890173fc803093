"""The outside network for a container, without the services of the host.

A second container, which has `ip` and may use it, owns the network. The command's container joins that with
no capabilities, so it cannot undo the rules. A third, on the host's network, tells what to close.
"""

import json
import subprocess
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from ipaddress import ip_address
from pathlib import Path

from doggedly.sandbox import network
from doggedly.sandbox.base import START_SECONDS, Request
from doggedly.sandbox.mounts import Mount, mount_option, new_layer
from doggedly.sandbox.network import Service
from doggedly.sandbox.process import Job

Shell = Callable[[str], str]

IMAGE = "localhost/doggedly-network"
NOT_CLOSED = "the helper that keeps commands away from your machine does not run"

_RECIPE = r"FROM debian:12-slim\nRUN apt-get update && apt-get install -y iproute2 socat\n"
_SURVEY = "ip -json -details address; ip -json route"
# An engine in a virtual machine leads these to the user's machine.
_HOST_NAMES = ("host.docker.internal", "gateway.docker.internal", "host.containers.internal")
# With the filter on, the kernel would ignore ARP requests from the gateway, to which it now has no route.
_NO_PATH_FILTER = [f"--sysctl=net.ipv4.conf.{links}.rp_filter=0" for links in ("all", "default")]
_LOOPBACK = {"127.0.0.1": "127.0.0.1", "::1": "[::1]"}
_SOCAT = """socat -V >/dev/null
socat -t 600 '{listen},fork,backlog=128' '{connect}' >/dev/null 2>&1 &
until {ready}; do kill -0 $!; sleep 0.05; done"""
_DONE = "doggedly: done\n"


def fix(engine: str) -> str:
    return (
        f"A set-up command needs the engine's bridge network and the helper image {IMAGE}. "
        f"Build that once: `printf '{_RECIPE}' | {engine} build -t {IMAGE} -`."
    )


def hold(run: list[str], name: str, client: dict[str, str], request: Request, job: Job) -> None:
    """Start the container `name` with a closed network, for as long as the job lasts."""
    relay = new_layer(request.tree, job) / "upper"
    relay.chmod(0o777)  # for a root without capabilities
    run = [*run, "--mount", mount_option(Mount(relay, Path("/relay"), writable=True))]
    # The bridge is named, since an engine may be set to use the host's network, whose rules must not change.
    options = ["--name", name, "--network=bridge", "--cap-add=NET_ADMIN", "--cap-add=NET_BIND_SERVICE"]
    inside = job.held.enter_context(_shell([*run, *options, *_NO_PATH_FILTER], client))
    own_links, own_routes = map(json.loads, inside(_SURVEY).splitlines())
    outside = job.held.enter_context(_shell([*run, "--name", f"{name}-host", "--network=host"], client))
    links, routes = map(json.loads, outside(_SURVEY).splitlines())
    mine = network.own_addresses()
    outward = [link for link in links if network.leads_out(link, routes)]
    in_vm = any(mine.isdisjoint(each["local"] for each in link["addr_info"]) for link in outward)
    lookups = [f"getent ahosts {host} | sed 's/ .*/ {host}/'" for host in _HOST_NAMES if in_vm]
    hosts = inside("; ".join([*lookups, "cat /etc/hosts"]))
    aliases = [each for host in _HOST_NAMES for each in network.addresses_by_name(hosts)[host]]
    # A virtual machine has the user's machine in its network, often as the gateway.
    gateways = [each["gateway"] for each in [*own_routes, *routes * in_vm] if "gateway" in each]
    closed = network.closed_networks(links, routes) | network.whole_networks([*own_links, *links * in_vm])
    closed |= network.networks([*mine, *gateways, *aliases])
    if not any(":" in each["local"] for link in own_links for each in link["addr_info"]):
        closed = {each for each in closed if each.version == 4}  # the kernel may have no IPv6
    named = network.named_services(request, hosts)
    through = next((each for each in aliases if in_vm and ":" not in each), None)
    named |= _relay(named, through, inside, outside)
    inside(network.closing_script("ip", closed, named, network.resolvers_in(inside("cat /etc/resolv.conf"))))


def _relay(named: set[Service], through: str | None, inside: Shell, outside: Shell) -> set[Service]:
    """Bring the named servers on the host's loopback to the container's. Return what that needs opened."""
    opened = set()
    for number, (address, port) in enumerate(each for each in named if each[0] in _LOOPBACK):
        if not (server := next((host for host in _LOOPBACK if network.listens(host, port)), None)):
            continue
        if through:
            opened.add((through, port))
            target = f"TCP:{through}:{port}"
        else:
            target = f"UNIX-CONNECT:/relay/{number}"
            listen, connect = f"UNIX-LISTEN:/relay/{number}", f"TCP:{_LOOPBACK[server]}:{port}"
            outside(_SOCAT.format(listen=listen, connect=connect, ready=f"[ -S /relay/{number} ]"))
        listen = f"TCP{ip_address(address).version}-LISTEN:{port},bind={_LOOPBACK[address]}"
        ready = f"ss -Hltn 'src {_LOOPBACK[address]}:{port}' | grep -q ."
        inside(_SOCAT.format(listen=listen, connect=target, ready=ready))
    return opened


@contextmanager
def _shell(run: list[str], client: dict[str, str]) -> Iterator[Shell]:
    """Run a shell in a container. It ends with its input, and so also when doggedly is killed."""
    argv = [*run, "--interactive", "--user=0:0", "--entrypoint", "/bin/sh", IMAGE, "-e"]
    pipe = subprocess.PIPE
    process = subprocess.Popen(
        argv, stdin=pipe, stdout=pipe, stderr=pipe, env=client, text=True, start_new_session=True
    )

    def ask(script: str) -> str:
        assert process.stdin and process.stdout and process.stderr
        with suppress(BrokenPipeError):
            print(f"{script}\nprintf '{_DONE}'", file=process.stdin, flush=True)
        timer, answer = threading.Timer(START_SECONDS, process.kill), ""
        timer.start()
        try:
            while not answer.endswith(_DONE):
                if not (line := process.stdout.readline()):
                    cause = process.stderr.read().strip() or "the engine does not answer"
                    raise OSError(f"{NOT_CLOSED}: {cause[-300:]}")
                answer += line
        finally:
            timer.cancel()
        return answer.removesuffix(_DONE)

    try:
        yield ask
    finally:
        try:
            process.communicate(timeout=START_SECONDS)
        except (subprocess.TimeoutExpired, BrokenPipeError):
            process.kill()
            process.wait()
