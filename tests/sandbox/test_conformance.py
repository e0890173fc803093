"""What every sandbox promises. SANDBOX_TEST_IMAGE, an image (see docs/sandbox.md), adds the container."""

import asyncio
import os
import signal
import socket
import subprocess
import sys
import uuid

import pytest

from doggedly.base.errors import Broken
from doggedly.base.settings import Settings
from doggedly.sandbox import base, open_sandbox, process
from tests.support.processes import eventually, running
from tests.support.repos import write_files
from tests.support.sandbox import sandbox_name

IMAGE = os.environ.get("SANDBOX_TEST_IMAGE")
CONFINED = ["bubblewrap", *(["container"] if IMAGE else [])]
confined = pytest.mark.parametrize("settings", CONFINED, indirect=True)


@pytest.fixture(params=[*CONFINED, "none"])
def settings(request):
    if request.param == "bubblewrap" and sandbox_name() != "bubblewrap":
        pytest.skip("needs a working bwrap")
    return Settings(sandbox=request.param, image=IMAGE, memory_mb=128)


@pytest.fixture
def tree(tmp_path):
    write_files(tmp_path / "tree", {"code.txt": "changed\n"})
    return tmp_path / "tree"


@pytest.fixture
def origin(tmp_path):
    write_files(
        tmp_path / "my, [repo]", {"code.txt": "original\n", ".env": "dummy\n", "deps/lib.txt": "lib\n"}
    )
    return tmp_path / "my, [repo]"


@pytest.fixture
def run(settings, tree):
    sandbox = open_sandbox(settings)
    return lambda command, environment=None, **options: sandbox.run(
        command, tree, environment or {}, **options
    )


@pytest.fixture
def nap():
    """A sleep that can be told from every other process."""
    return f"sleep 300.{uuid.uuid4().int % 10**12}"


def with_children(nap):
    return f"{nap} & (setsid {nap} &); touch started"


async def test_a_failure_is_a_result(run, tree):
    result = await run("cat code.txt; echo oops >&2; echo new > made; exit 1")
    assert (result.exit_code, result.output, result.timed_out) == (1, "changed\noops\n", False)
    assert (tree / "made").read_text() == "new\n"
    assert (await run("no-such-program")).exit_code == 127
    assert (await run("echo 'bwrap: Creating new namespace failed' >&2; exit 1")).exit_code == 1


async def test_input_is_closed_and_pipes_behave(run):
    assert (await run("cat; read line || echo closed; yes | head -1")).output == "closed\ny\n"


async def test_only_chosen_variables_get_in(run, monkeypatch):
    monkeypatch.setenv("SOME_API_KEY", "dummy-key-value")
    monkeypatch.setenv("CHOSEN", "chosen-value")
    environment = {"variables": {"CODE": "{tree}/code.txt"}, "inherit": ["CHOSEN", "UNSET"]}
    result = await run('env; cat "$CODE"; echo ${#CHOSEN}; touch ~/x && echo home', environment)
    assert "dummy-key-value" not in result.output
    assert "CHOSEN=HIDDEN_SECRET" in result.output
    assert result.output.endswith("changed\n12\nhome\n")


async def test_output_is_bounded_storable_and_relative(run, origin):
    command = 'printf "a\\0\\377 $PWD/x.py\\n"; head -c 5000000 /dev/zero | tr "\\0" x; echo end'
    output = (await run(command, {"origin": str(origin)})).output
    assert output.startswith("a\ufffd\ufffd x.py\n") and output.endswith("xend\n")
    assert "bytes left out" in output and len(output) < 1.1 * 2**20


async def test_endless_output_is_stopped(run, monkeypatch):
    monkeypatch.setattr(process, "MAX_OUTPUT_BYTES", 2 << 20)
    result = await run("yes")
    assert result.exit_code == 137 and "Stopped after printing" in result.output


async def test_memory_and_file_size_are_limited(run, tree, monkeypatch):
    monkeypatch.setattr(base, "MAX_FILE_BYTES", 1 << 20)
    assert (await run("head -c 3000000 /dev/zero > big")).exit_code
    assert (tree / "big").stat().st_size == 1 << 20
    assert (await run("dd if=/dev/zero of=/dev/null bs=200M count=1")).exit_code
    assert not (await run("dd if=/dev/zero of=/dev/null bs=2M count=1")).exit_code


@pytest.mark.parametrize("command", ["echo \0", "#" * 200_000], ids=["nul", "long"])
async def test_an_impossible_command_is_a_result(run, command):
    assert (await run(command)).exit_code == 126


async def test_a_deleted_tree_is_named(run, tree):
    tree.rename(tree.with_name("moved"))
    with pytest.raises(Broken, match="has gone"):
        await run("true")


async def test_nothing_outlives_the_command(run, nap):
    assert (await run(with_children(nap))).exit_code == 0
    assert not running(nap)


@pytest.mark.slow_cases
async def test_nothing_outlives_a_timeout(run, nap):
    result = await run(f"{with_children(nap)}; {nap}", timeout=0.5)
    assert result.timed_out and result.exit_code == 137
    assert not running(nap)


async def test_nothing_outlives_cancellation(run, tree, nap):
    task = asyncio.create_task(run(f"{with_children(nap)}; {nap}"))
    await eventually((tree / "started").exists)
    task.cancel()
    with pytest.raises(asyncio.CancelledError):
        await task
    assert not running(nap)


DRIVER = """
import asyncio, pathlib, sys
from doggedly.base.settings import Settings
from doggedly.sandbox import open_sandbox
settings, command, tree, origin = sys.argv[1:]
environment = {"origin": origin, "readable": [origin + "/deps"]}
sandbox = open_sandbox(Settings.model_validate_json(settings))
asyncio.run(sandbox.run(command, pathlib.Path(tree), environment))
"""


@pytest.mark.slow
async def test_nothing_outlives_our_death(settings, tree, origin, nap):
    argv = [
        sys.executable,
        "-c",
        DRIVER,
        settings.model_dump_json(),
        f"{with_children(nap)}; {nap}",
        tree,
        origin,
    ]
    with subprocess.Popen(argv, start_new_session=True) as driver:
        try:
            await eventually((tree / "started").exists)
            assert (tree / "deps").exists()
        finally:
            os.killpg(driver.pid, signal.SIGKILL)
    await eventually(lambda: not running(nap) and not os.path.lexists(tree / "deps"))


async def test_readable_paths_are_usable_and_leave_nothing(run, tree, origin, tmp_path):
    write_files(origin, {"pkg/gen/version.txt": "1\n"})
    write_files(tmp_path, {"tools/hello": "#!/bin/sh\necho hello\n", "reports/.keep": ""})
    (tmp_path / "tools/hello").chmod(0o755)
    readable = [origin / "deps", origin / "pkg/gen/version.txt", origin / "absent", tmp_path / "tools"]
    environment = {
        "origin": str(origin),
        "readable": list(map(str, readable)),
        "path": [str(tmp_path / "tools")],
    }
    command = f"cat code.txt deps/lib.txt pkg/gen/version.txt; hello; echo ok > {tmp_path}/reports/r"
    results = await asyncio.gather(
        *(run(command, environment, exchange=tmp_path / "reports") for _ in range(3))
    )
    assert {result.output for result in results} == {"changed\nlib\n1\nhello\n"}
    assert (tmp_path / "reports/r").read_text() == "ok\n"
    assert os.listdir(tree) == ["code.txt"]
    assert (origin / "deps/lib.txt").exists()


async def test_mount_points_do_not_follow_links(run, tree, origin, tmp_path):
    write_files(origin, {"pkg/built.so": ""})
    (tmp_path / "outside").mkdir()
    for name in ("pkg", "deps"):
        (tree / name).symlink_to(tmp_path / "outside")
    environment = {"origin": str(origin), "readable": [str(origin / "pkg/built.so"), str(origin / "deps")]}
    assert (await run(f"ls {tmp_path}/outside 2>/dev/null; true", environment)).output == ""
    assert (tree / "deps").is_symlink() and not os.listdir(tmp_path / "outside")


async def test_a_node_workspace_reaches_the_changed_code(run, tree, origin):
    write_files(
        origin, {"packages/a/index.js": "original\n", "node_modules/dep/cli": "#!/bin/sh\necho dep\n"}
    )
    write_files(tree, {"packages/a/index.js": "changed\n"})
    (origin / "node_modules/dep/cli").chmod(0o755)
    for link, target in {"@me/a": "../../packages/a", ".bin/dep": "../dep/cli"}.items():
        (origin / "node_modules" / link).parent.mkdir()
        (origin / "node_modules" / link).symlink_to(target)
    modules = str(origin / "node_modules")
    environment = {"origin": str(origin), "readable": [modules], "path": [f"{modules}/.bin"]}
    assert (await run("cat node_modules/@me/a/index.js; dep", environment)).output == "changed\ndep\n"
    assert not os.path.lexists(tree / "node_modules")


@confined
async def test_secrets_are_looked_for_afresh_in_a_stored_environment(run, origin):
    key = "q8w7e6r5t4y3u2i1"
    files = {
        ".venv/pyvenv.cfg": "",
        ".venv/pip.conf": key,
        ".venv/bin/activate": f"export SHOP_KEY={key}",
        "gen/client.js": f"exports.apiKey = '{key}'",
    }
    write_files(origin, files)
    shared = [str(origin / ".venv"), str(origin / "gen")]
    environment = {"origin": str(origin), "readable": shared, "disposable": shared[1:]}
    output = (await run(f"cat {' '.join(files)}", environment)).output
    assert output.count("HIDDEN_SECRET") == 2 and key not in output


@confined
async def test_the_tree_takes_the_place_of_the_checkout(run, origin, tmp_path, monkeypatch):
    monkeypatch.setenv("SOME_API_KEY", "dummy-key-value")
    write_files(tmp_path, {"private": "dummy"})
    command = f"cat '{origin}/code.txt' '{origin}/.env' {tmp_path}/private /proc/1/environ"
    output = (await run(command, {"origin": str(origin)})).output
    assert output.startswith("changed\n") and "dummy" not in output


@confined
async def test_only_the_tree_is_writable(run, origin, tmp_path):
    command = f"touch {tmp_path}/escaped; for d in deps / /usr; do test -w $d && echo $d; done; touch deps/x"
    result = await run(
        f"({command}) 2>/dev/null", {"origin": str(origin), "readable": [str(origin / "deps")]}
    )
    assert result.exit_code and result.output == ""
    assert not (tmp_path / "escaped").exists() and os.listdir(origin / "deps") == ["lib.txt"]


@confined
@pytest.mark.parametrize("network", [False, True])
async def test_the_hosts_loopback_is_out_of_reach(run, network):
    with socket.create_server(("127.0.0.1", 0)) as server:
        result = await run(f"echo > /dev/tcp/127.0.0.1/{server.getsockname()[1]}", network=network)
    assert "Connection refused" in result.output
