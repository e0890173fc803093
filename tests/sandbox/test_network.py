"""The network of a set-up command under bubblewrap."""

import asyncio
import os
import socket
import subprocess
import sys
import uuid

import pytest

from doggedly.base.errors import Broken
from doggedly.base.settings import Settings
from doggedly.sandbox import open_sandbox
from doggedly.sandbox.network import closed_networks, closing_script
from tests.support.needs import need
from tests.support.processes import eventually, running

FETCH = "curl -sS --noproxy '*'"


@pytest.fixture
def run(tmp_path):
    need("bwrap"), need("pasta")
    (tmp_path / "tree").mkdir()
    sandbox = open_sandbox(Settings(sandbox="bubblewrap"))
    return lambda command, **environment: sandbox.run(command, tmp_path / "tree", environment, network=True)


@pytest.fixture
async def port():
    async def answer(reader, writer):
        if await reader.read(4096):
            writer.write(b"HTTP/1.0 200 OK\r\n\r\nindex")
        writer.close()

    async with await asyncio.start_server(answer, "127.0.0.1", 0) as server:
        yield server.sockets[0].getsockname()[1]


@pytest.mark.slow_cases
@pytest.mark.parametrize("host", ["127.0.0.1", "me@localhost"])
async def test_a_named_index_is_reached(run, port, host, monkeypatch):
    need("curl")
    url = f"http://{host}:{port}/simple"
    monkeypatch.setenv("PIP_INDEX_URL", url)
    assert (await run(f"{FETCH} {url}")).output == "index"
    assert (await run(f"{FETCH} $INDEX", variables={"INDEX": url})).output == "index"
    assert (await run(f"{FETCH} $PIP_INDEX_URL", inherit=["PIP_INDEX_URL"])).output == "index"


async def test_what_only_looks_like_a_name_opens_nothing(run, port):
    variables = {"no_proxy": f"localhost:{port}", "INDEX": f"http://not-localhost:{port}"}
    assert "refused" in (await run(f"echo > /dev/tcp/127.0.0.1/{port}", variables=variables)).output


async def test_an_abstract_socket_is_out_of_reach(run):
    name = uuid.uuid4().hex
    with socket.socket(socket.AF_UNIX) as server:
        server.bind(f"\0{name}")
        server.listen()
        result = await run("cat /proc/net/unix")
    assert result.exit_code == 0 and name not in result.output


async def test_a_command_behaves_as_without_the_network(run):
    result = await run("id -u; id -g; yes | head -1; exit 7")
    assert (result.exit_code, result.output) == (7, f"{os.getuid()}\n{os.getgid()}\ny\n")


async def test_nothing_outlives_cancellation(run, tmp_path):
    mark = uuid.uuid4().hex  # pasta's arguments end with the command
    task = asyncio.create_task(run(f"touch started; sleep 300; echo {mark}"))
    await eventually((tmp_path / "tree/started").exists)
    assert running(mark)
    task.cancel()
    with pytest.raises(asyncio.CancelledError):
        await task
    assert not running(mark)


@pytest.mark.parametrize("cause", ["pasta is not installed", "Failed to open tun socket"])
async def test_only_the_network_needs_pasta(tmp_path, monkeypatch, cause):
    for name in ("bwrap", "unshare", "ip"):
        (tmp_path / name).symlink_to(need(name))
    if "tun" in cause:
        (tmp_path / "pasta").write_text(f"#!/bin/sh\necho '{cause}' >&2\nexit 1\n")
        (tmp_path / "pasta").chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path))
    sandbox = open_sandbox(Settings(sandbox="bubblewrap"))
    with pytest.raises(Broken, match=f"{cause}.*apt install passt"):
        await sandbox.run("echo > ran", tmp_path, {}, network=True)
    assert not (tmp_path / "ran").exists()
    await sandbox.probe()


RESOLVER = r"""
import asyncio, pathlib, socket, sys, threading
from doggedly.base.settings import Settings
from doggedly.sandbox import open_sandbox

server = socket.socket(socket.AF_INET6 if ":" in sys.argv[1] else socket.AF_INET, socket.SOCK_DGRAM)
server.bind((sys.argv[1], 53))

def answer():
    while True:
        query, client = server.recvfrom(512)
        record = b"\xc0\x0c\0\1\0\1\0\0\0\0\0\4" + socket.inet_aton("192.0.2.7")
        server.sendto(query[:2] + b"\x81\x80\0\1\0\1\0\0\0\0" + query[12:] + record, client)

threading.Thread(target=answer, daemon=True).start()
sandbox = open_sandbox(Settings(sandbox="bubblewrap"))
print(asyncio.run(sandbox.run("getent ahostsv4 index.test", pathlib.Path("tree"), {}, network=True)).output)
"""


@pytest.mark.slow
@pytest.mark.parametrize("address", ["127.0.0.53", "::1"])
def test_a_resolver_on_loopback_answers(run, tmp_path, address):
    """On a host of the test's own, whose network leads nowhere."""
    need("ip")
    (tmp_path / "resolv.conf").write_text(f"nameserver {address}\n")
    host = (
        "mount --bind resolv.conf /etc/resolv.conf; ip link add out type veth peer name end; "
        "for link in lo out end; do ip link set $link up; done; "
        "ip address add 192.0.2.2/24 dev out; ip route add default via 192.0.2.1; "
        'ip address add fd00::2/64 dev out nodad; ip route add default via fd00::1; exec "$@"'
    )
    argv = [need("unshare"), "-rnm", "sh", "-ec", host, "sh", sys.executable, "-c", RESOLVER, address]
    done = subprocess.run(argv, cwd=tmp_path, capture_output=True, text=True)
    assert done.stdout.startswith("192.0.2.7"), done


SERVERS = r"""
import asyncio, pathlib, socket
from doggedly.base.settings import Settings
from doggedly.sandbox import open_sandbox

both = {"family": socket.AF_INET6, "dualstack_ipv6": True}
servers = [socket.create_server(("::", port), **both) for port in (81, 82)]
sandbox = open_sandbox(Settings(sandbox="bubblewrap"))
for variables in ({}, {"INDEX": "http://198.51.100.1:81 http://[fd01::1]:82"}):
    command = (
        "ip rule flush 2>/dev/null; for host in 192.0.2.2 192.0.2.3 198.51.100.1 fd01::1; do "
        "for port in 81 82; do (echo > /dev/tcp/$host/$port) 2>/dev/null && echo $host/$port; done; done; "
        "curl -sm2 --noproxy '*' --interface out -w '%{local_port}' 192.0.2.3:$port | grep '^[1-9]'"
    )
    run = sandbox.run(command, pathlib.Path("tree"), {"variables": variables}, network=True)
    print(asyncio.run(run).output.split())
"""


@pytest.mark.slow
def test_the_hosts_other_addresses_are_closed_unless_named(run, tmp_path):
    """On a host of the test's own, whose network leads nowhere."""
    need("ip"), need("curl")
    host = (
        "ip link add out type veth peer name end; ip link add inner type bridge; "
        "for link in lo out end inner; do ip link set $link up; done; "
        "ip address add 192.0.2.2/24 dev out; ip address add 192.0.2.3/24 dev out; "
        "ip address add 198.51.100.1/24 dev inner; ip address add fd01::1/64 dev inner nodad; "
        "ip route add default via 192.0.2.1; "
        'ip address add fd00::2/64 dev out nodad; ip route add default via fd00::1; exec "$@"'
    )
    argv = [need("unshare"), "-rnm", "sh", "-ec", host, "sh", sys.executable, "-c", SERVERS]
    done = subprocess.run(argv, cwd=tmp_path, capture_output=True, text=True)
    assert done.stdout.splitlines() == ["[]", "['198.51.100.1/81', 'fd01::1/82']"], done


def test_containers_are_closed_but_not_the_network_of_a_bridge_that_leads_out():
    def bridge(name, address):
        addresses = [{"local": address, "prefixlen": 24}]
        return {"ifname": name, "linkinfo": {"info_kind": "bridge"}, "addr_info": addresses}

    links = [bridge("br0", "192.0.2.2"), bridge("docker0", "198.51.100.1")]
    networks = closed_networks(links, [{"dst": "default", "dev": "br0"}])
    rules = closing_script("ip", networks, set(), ["198.51.100.1", "192.0.2.1"]).splitlines()
    closed = {rule.split()[-2] for rule in rules if rule.endswith("prohibit")}
    assert closed == {"192.0.2.2/32", "198.51.100.0/24", "169.254.0.0/16"}
    assert {rule.split()[7] for rule in rules if "dport 53" in rule} == {"198.51.100.1"}
