"""The network of a set-up command under a real Podman, on hosts of the test's own, which lead nowhere."""

import json
import os
import subprocess
import sys

import pytest

from tests.sandbox.test_conformance import IMAGE
from tests.support.needs import need

pytestmark = [
    pytest.mark.slow,
    pytest.mark.skipif(os.getuid() != 0, reason="needs root"),
]

HOSTS = """
mount -t tmpfs none /run/netns; mount --make-shared /run/netns; ip netns add far
ip link add out type veth peer name end netns far; ip link set lo up; ip link set out up
ip address add 192.0.2.2/24 dev out; ip route add default via 192.0.2.1
ip -n far address add 192.0.2.1/24 dev end; ip -n far address add 192.0.2.7/24 dev end
ip -n far link set end up; exec "$@"
"""

PRELUDE = r"""
import asyncio, contextlib, json, pathlib, socket, subprocess, sys, threading, time
from doggedly.base.settings import Settings
from doggedly.sandbox import network, open_sandbox

image = sys.argv[1]
sandbox = open_sandbox(Settings(sandbox="container", image=image))
def run(command, **variables):
    work = sandbox.run(command, pathlib.Path("."), {"variables": variables}, network=True, timeout=60)
    return asyncio.run(work).output
def podman(*args):
    return subprocess.check_output(["podman", *args], text=True).split()
"""

REACH = r"""
SERVER = '''
import socket, sys
servers = [socket.create_server(("", port)) for port in (81, 82)]
print(flush=True); sys.stdin.read()
'''
CLIENT = '''
for host in $HOSTS; do for port in 81 82; do for device in "" eth0; do
  perl -MSocket -e 'alarm 5; ($host, $port, $device) = @ARGV; socket(S, AF_INET, SOCK_STREAM, 0);
    setsockopt(S, SOL_SOCKET, 25, $device) if $device;
    connect(S, sockaddr_in($port, inet_aton($host))) and print "$host/$port\n"' $host $port $device
done; done; done | uniq
'''
def serve(server):
    while True:
        with server.accept()[0] as client, contextlib.suppress(OSError):
            client.send(b"index")
with contextlib.ExitStack() as stack:
    [other] = podman("run", "--detach", "--rm", "--network=bridge", image, "sleep", "300")
    stack.callback(podman, "rm", "--force", "--time=0", other)
    form = "{{.State.Pid}} {{.NetworkSettings.IPAddress}} {{.NetworkSettings.Gateway}}"
    pid, address, gateway = podman("inspect", "--format", form, other)
    for where in ([], ["ip", "netns", "exec", "far"], ["nsenter", "-n", "-t", pid]):
        server = subprocess.Popen([*where, sys.executable, "-c", SERVER], stdin=-1, stdout=-1)
        stack.enter_context(server).stdout.readline()
    hosts = f"192.0.2.7 192.0.2.2 {gateway} host.containers.internal {address}"
    found = {"open": podman("run", "--rm", "--network=bridge", f"-eHOSTS={hosts}", image, "sh", "-c", CLIENT)}
    found["closed"] = run(CLIENT, HOSTS=hosts).split()
    index = "http://192.0.2.2:81 host.containers.internal:82"
    found["named"] = run(CLIENT, HOSTS="192.0.2.2 host.containers.internal", INDEX=index).split()
    local = stack.enter_context(socket.create_server(("127.0.0.1", 83)))
    threading.Thread(target=serve, args=[local], daemon=True).start()
    fetch = "cat </dev/tcp/127.0.0.1/83; echo >/dev/tcp/127.0.0.1/81"
    found["local"] = run(f"{{ {fetch} && echo 81; }} 2>/dev/null", INDEX="http://localhost:83")
    found["rights"] = run("grep CapBnd /proc/self/status").split()
    network.own_addresses = lambda: {"203.0.113.9"}  # which makes this host the virtual machine of another
    found["virtual"] = run(CLIENT, HOSTS=hosts, INDEX="192.0.2.7:82").split()
print(json.dumps(found | {"left": podman("ps", "--all", "--quiet", "--filter=name=doggedly-")}))
"""

KILLED = r"""
if sys.argv[2:]:
    if sys.argv[2] == "preparing":
        network.own_addresses = lambda: (pathlib.Path("started").touch(), time.sleep(300))
    run("touch started; sleep 300")
def containers():
    return podman("ps", "--all", "--quiet", "--filter=name=doggedly-")
found = []
for when in ("preparing", "running"):
    child = subprocess.Popen([*sys.orig_argv, when])
    while child.poll() is None and not pathlib.Path("started").exists():
        time.sleep(0.1)
    pathlib.Path("started").unlink()
    found.append(len(containers()))
    child.kill()
    deadline = time.monotonic() + 30
    while containers() and time.monotonic() < deadline:
        time.sleep(0.2)
    found.append(len(containers()))
print(json.dumps(found))
"""


@pytest.fixture
def on_own_host(tmp_path):
    need("podman"), need("ip")
    os.makedirs("/run/netns", exist_ok=True)

    def run(program):
        argv = [need("unshare"), "-nm", "sh", "-ec", HOSTS, "sh", sys.executable, "-c", PRELUDE + program]
        done = subprocess.run([*argv, IMAGE], cwd=tmp_path, capture_output=True, text=True, timeout=240)
        assert not done.returncode, done.stderr
        return json.loads(done.stdout)

    return run


def test_the_host_and_other_containers_are_closed_unless_named(on_own_host):
    found = on_own_host(REACH)
    assert len(found.pop("open")) == 10
    assert found == {
        "closed": ["192.0.2.7/81", "192.0.2.7/82"],
        "named": ["192.0.2.2/81", "host.containers.internal/82"],
        "local": "index",
        "rights": ["CapBnd:", "0" * 16],
        "virtual": ["192.0.2.7/82"],
        "left": [],
    }


def test_no_container_outlives_a_kill(on_own_host):
    assert on_own_host(KILLED) == [2, 0, 3, 0]
