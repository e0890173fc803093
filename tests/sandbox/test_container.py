"""What we ask of Docker, seen by a stand-in. Isolation itself is for the conformance suite."""

import asyncio
import os

import pytest

from doggedly.base.errors import Broken
from doggedly.base.settings import Settings
from doggedly.sandbox import open_sandbox
from tests.support.processes import eventually

SETTINGS = Settings(sandbox="container", image="tools")
DOCKER = """#!/bin/sh
PATH=/usr/bin:/bin
printf '%s\\n' "$@" > "$(dirname "$0")/$1.args"
[ "$1" = info ] && exec cat "$(dirname "$0")/info"
[ "$1" = rm ] && exit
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
