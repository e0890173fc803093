"""What we ask of Docker, seen by a stand-in. Isolation itself is for the conformance suite."""

import asyncio
import json
import os
import shutil
import socket
from types import SimpleNamespace

import pytest

from doggedly.base.errors import Broken
from doggedly.base.settings import Settings
from doggedly.sandbox import network, open_sandbox
from tests.support.processes import eventually
from tests.support.repos import write_files

SETTINGS = Settings(sandbox="container", image="tools")
DOCKER = """#!/bin/sh
PATH=/usr/bin:/bin
printf '%s\\n' "$@" > "$(dirname "$0")/$1.args"
[ "$1" = info ] && exec cat "$(dirname "$0")/info"
[ "$1" = rm ] && exit
case "$*" in *localhost/doggedly-network*)
  case "$*" in *--network=host*) side=host ;; *) side=holder ;; esac
  export side; cd "$(dirname "$0")/image" || exit 125
  printf '%s\\n' "$@" > ../$side.args
  PATH=$PWD /bin/sh -e; code=$?; touch ../$side.ended; exit $code
esac
while [ "$1" != tools ]; do shift; done
shift
exec /bin/sh "$@"
"""


@pytest.fixture
def docker(tmp_path, monkeypatch):
    (tmp_path / "docker").write_text(DOCKER)
    (tmp_path / "docker").chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path))
    return lambda verb: (tmp_path / f"{verb}.args").read_text().splitlines()


async def test_the_request(docker, tmp_path, monkeypatch):
    monkeypatch.setenv("CHOSEN", "chosen-value")
    environment = {"origin": "/code/a,b", "variables": {"SRC": "{tree}/src"}, "inherit": ["CHOSEN"]}
    result = await open_sandbox(SETTINGS).run("echo ${#CHOSEN}; exit 125", tmp_path, environment)
    assert (result.exit_code, result.output) == (125, "12\n")
    args = docker("run")
    assert {"--network=none", "--read-only", "--cap-drop=ALL", "--memory=4096m", "--pull=never"} <= set(args)
    assert f'type=bind,source={tmp_path},"target=/code/a,b"' in args
    assert {"SRC=/code/a,b/src", "CHOSEN", f"--user={os.getuid()}:{os.getgid()}"} <= set(args)
    assert "chosen-value" not in "".join(args)


async def test_rootless_docker_writes_as_its_own_root(docker, tmp_path, monkeypatch):
    monkeypatch.setattr(os, "getuid", lambda: 1000)
    (tmp_path / "info").write_text("[name=seccomp,profile=builtin name=rootless name=cgroupns]")
    await open_sandbox(SETTINGS).run("true", tmp_path, {})
    assert "--user=0:0" in docker("run")


async def test_the_probe_writes_where_work_trees_are_and_looks_for_it(docker, tmp_path, home):
    await open_sandbox(SETTINGS, home).probe()
    assert any(f"source={home}/" in argument for argument in docker("run"))
    (tmp_path / "unshared").mkdir()
    (tmp_path / "docker").write_text(DOCKER.replace("exec /bin/sh", f"cd {tmp_path}/unshared; exec /bin/sh"))
    with pytest.raises(Broken, match=r"does not reach.*must share DOGGEDLY_HOME"):
        await open_sandbox(SETTINGS, home).probe()


async def test_a_stopped_command_has_its_container_removed(docker, tmp_path):
    task = asyncio.create_task(open_sandbox(SETTINGS).run("touch started; sleep 300", tmp_path, {}))
    await eventually((tmp_path / "started").exists)
    task.cancel()
    await asyncio.wait([task])
    assert docker("rm") == ["rm", "--force", docker("run")[docker("run").index("--name") + 1]]


async def test_what_is_missing_is_named(docker, tmp_path):
    with pytest.raises(Broken, match="no image is named"):
        await open_sandbox(Settings(sandbox="container")).probe()
    (tmp_path / "docker").write_text("#!/bin/sh\necho Cannot connect to the Docker daemon >&2; exit 125\n")
    with pytest.raises(Broken, match="Cannot connect to the Docker daemon"):
        await open_sandbox(SETTINGS).probe()
    (tmp_path / "docker").unlink()
    with pytest.raises(Broken, match="neither Podman nor Docker"):
        await open_sandbox(SETTINGS).probe()


def link(name, address, size, kind=""):
    return {
        "ifname": name,
        "linkinfo": {"info_kind": kind},
        "addr_info": [{"local": address, "prefixlen": size}],
    }


@pytest.fixture
def desktop(docker, tmp_path, monkeypatch):
    """Docker in a virtual machine on a Mac. The helper image has only programs that record or recite."""
    answers = {
        "host.address": [link("eth0", "192.0.2.3", 24), link("docker0", "172.17.0.1", 16, "bridge")],
        "host.route": [{"dst": "default", "dev": "eth0", "gateway": "192.0.2.1"}],
        "holder.address": [link("eth0", "172.17.0.2", 16)],
        "holder.route": [{"dst": "default", "dev": "eth0", "gateway": "172.17.0.1"}],
    }
    programs = {
        "image/ip": "for last; do :; done; case $1 in -json) /bin/cat $side.$last; echo ;; "
        '*) echo "$*" >> ../rules ;; esac',
        "image/getent": '[ $2 = host.docker.internal ] && echo "198.51.100.254 STREAM $2"',
        "image/cat": "[ $1 = /etc/hosts ] || echo nameserver 192.0.2.7",
        "image/socat": 'echo "$*" >> ../relays; [ $1 = -V ] || exec /bin/sleep 1',
        "image/ss": "/bin/grep LISTEN ../relays",
        "ifconfig": "printf 'en0: flags\\n\\tinet6 fe80::1%%en0\\n\\tinet 203.0.113.9 netmask\\n'",
    }
    write_files(tmp_path / "image", {name: json.dumps(value) for name, value in answers.items()})
    write_files(tmp_path, {name: f"#!/bin/sh\n{code}\n" for name, code in programs.items()})
    for name in programs:
        (tmp_path / name).chmod(0o755)
    for name in ("sed", "cut", "grep", "sleep"):
        (tmp_path / "image" / name).symlink_to(shutil.which(name, path=os.defpath))
    monkeypatch.setattr(network, "sys", SimpleNamespace(platform="darwin"))
    (tmp_path / "tree").mkdir()
    return lambda command: open_sandbox(SETTINGS).run(command, tmp_path / "tree", {}, network=True)


async def test_a_set_up_command_joins_a_closed_network(desktop, docker, tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as server:
        port = server.getsockname()[1]
        assert not (await desktop(f": http://localhost:{port} host.docker.internal:81")).exit_code
    holder, command = docker("holder"), docker("run")
    assert {"--network=bridge", "--cap-add=NET_ADMIN"} <= set(holder)
    assert f"--network=container:{holder[holder.index('--name') + 1]}" in command
    assert "--cap-add" not in "".join([*command, *docker("host")])
    rules = [line.split() for line in (tmp_path / "rules").read_text().splitlines()]
    assert {rule[6] for rule in rules if "prohibit" in rule} == {
        *("169.254.0.0/16", "172.17.0.0/16", "172.17.0.1/32", "192.0.2.0/24", "192.0.2.1/32", "192.0.2.3/32"),
        *("198.51.100.254/32", "203.0.113.9/32"),
    }
    opened = {(rule[6], int(rule[10])) for rule in rules if "dport" in rule}
    assert opened == {("192.0.2.7", 53), ("198.51.100.254", 81), ("198.51.100.254", port)}
    assert f"TCP:198.51.100.254:{port}" in (tmp_path / "relays").read_text()
    assert (tmp_path / "holder.ended").exists() and (tmp_path / "host.ended").exists()


@pytest.mark.parametrize("fault", ["no image", "a refused rule"])
async def test_a_network_that_cannot_be_closed_stops_the_run(desktop, tmp_path, fault):
    ip = tmp_path / "image/ip"
    ip.write_text(ip.read_text().replace(">> ../rules", ">&2; exit 2"))
    if fault == "no image":
        shutil.rmtree(tmp_path / "image")
    with pytest.raises(Broken, match=r"helper.*does not run.*docker build -t localhost/doggedly-network"):
        await desktop(f"touch {tmp_path}/ran")
    assert not (tmp_path / "ran").exists()
