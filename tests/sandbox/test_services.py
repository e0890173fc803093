import glob
import os
import sys

import pytest

from doggedly.base.settings import Settings
from doggedly.sandbox import base, open_sandbox
from doggedly.sandbox.environment import SERVICE_FAILED
from tests.support.needs import need
from tests.support.processes import running

LISTEN = (
    "import socket, time; time.sleep(0.3); s = socket.socket(socket.AF_UNIX); s.bind('door'); s.listen(); "
    "time.sleep(300.25)"
)


@pytest.fixture
def run(tmp_path):
    async def start(command, *commands, sandbox="bubblewrap", path=()):
        need("bwrap")
        (tmp_path / "tree").mkdir(exist_ok=True)
        environment = {"services": list(commands), "readable": [sys.base_prefix], "path": list(path)}
        return await open_sandbox(Settings(sandbox=sandbox)).run(command, tmp_path / "tree", environment)

    return start


@pytest.mark.slow
@pytest.mark.parametrize("sandbox", ["bubblewrap", "none"])
async def test_a_server_that_stays_is_waited_for_and_ends_with_the_command(run, sandbox):
    server = f'{sys.base_prefix}/bin/python3 -c "{LISTEN}"'
    done = await run(
        "cat order; exit 3", server, "test -S door && echo 'it'\\''s up' >order", sandbox=sandbox
    )
    assert (done.exit_code, done.output) == (3, "it's up\n")
    assert not running("300.25")


@pytest.mark.slow
async def test_postgresql_is_ready_only_when_its_whole_command_has_ended(run):
    found = glob.glob("/usr/lib/postgresql/*/bin/initdb") or [os.path.realpath(need("initdb"))]
    service = (
        'initdb -U postgres -A trust --no-sync "$TMPDIR/db" && pg_ctl -D "$TMPDIR/db" start && sleep 1 && '
        "createdb -U postgres shop"
    )
    done = await run("psql -U postgres -Atc 'select 6 * 7' shop", service, path=[os.path.dirname(found[0])])
    assert (done.exit_code, done.output) == (0, "42\n")


async def test_a_service_that_fails_or_never_listens_is_named_with_its_output(run, monkeypatch):
    done = await run("echo ran", "echo no such database; exit 7")
    assert done.exit_code == SERVICE_FAILED
    assert done.output.startswith("no such database\nError: the service `echo no")
    assert done.output.endswith("ended with exit code 7.\n")
    monkeypatch.setattr(base, "START_SECONDS", 1)
    assert "neither ended nor listened" in (await run("echo ran", "sleep 300")).output
