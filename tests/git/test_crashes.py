import asyncio
import os
import random
import signal
import subprocess
import sys

import pytest

from doggedly.base.errors import Broken
from tests.support.needs import need
from tests.support.processes import eventually, running
from tests.support.repos import git, write_files

WORKER = """
import asyncio, pathlib, sys
from doggedly.base.settings import Settings
from doggedly.git.repository import open_repository

async def main(home, path, run, rounds):
    print("ready", flush=True)
    for number in range(int(rounds)):
        repo = await open_repository(pathlib.Path(home), run, path, Settings())
        base = await repo.base()
        tree = await repo.tree("t", base)
        (tree.path / "src/a.py").write_text(str(number))
        merged = await repo.merge(base, await tree.commit(), await repo.write(base, {"x": b"x"}))
        await repo.export("e", merged.commit)
        await repo.publish(f"doggedly/{run}", merged.commit)

asyncio.run(main(*sys.argv[1:]))
"""


def worker(home, checkout, run, rounds):
    argv = [sys.executable, "-c", WORKER, home, checkout, run, str(rounds)]
    return subprocess.Popen(argv, stdout=subprocess.PIPE, start_new_session=True)


@pytest.mark.slow
async def test_killed_at_any_moment_and_beside_other_processes(home, checkout):
    moments = random.Random(1)
    for _ in range(5):
        with worker(home, checkout, "a", 10_000) as process:
            process.stdout.readline()
            await asyncio.sleep(moments.uniform(0, 0.4))
            assert process.poll() is None
            os.killpg(process.pid, signal.SIGKILL)
    with worker(home, checkout, "a", 2) as first, worker(home, checkout, "b", 2) as second:
        assert (first.wait(), second.wait()) == (0, 0)
    assert git(checkout, "rev-parse", "doggedly/a") == git(checkout, "rev-parse", "doggedly/b")
    assert git(checkout, "show", "doggedly/a:src/a.py") == "1"
    assert not list(checkout.rglob("*.lock")) and git(checkout, "fsck", "--no-dangling") == ""


async def test_git_does_not_outlive_us(home, checkout, tmp_path, monkeypatch):
    need("setpriv")
    stuck = f'#!/bin/sh\n[ "$1" = read-tree ] && touch {tmp_path}/stuck && exec tail -f "$0"\n'
    write_files(tmp_path, {"bin/git": f'{stuck}exec {need("git")} "$@"\n'})
    (tmp_path / "bin/git").chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path}/bin:{os.environ['PATH']}")
    with worker(home, checkout, "a", 1) as process:
        try:
            await eventually((tmp_path / "stuck").exists)
            assert running(f"{tmp_path}/bin/git")
        finally:
            process.kill()
    await eventually(lambda: not running(f"{tmp_path}/bin/git"))


async def test_what_a_power_cut_leaves_needs_no_person(repo, base, home, checkout):
    tree = await repo.tree("t", base)
    write_files(home / "trees/run/.records/t", {"index.lock": "", "index": "damaged"})
    write_files(checkout / ".git/refs/heads", {"doggedly/run.lock": ""})
    write_files((await repo.tree("t", base)).path, {"x": ""})
    commit = await tree.commit()
    write_files(home / "trees/run/.records/t", {"index": "damaged"})
    assert await repo.adopt("t", commit) == commit
    await repo.publish("doggedly/run", commit)
    assert git(checkout, "rev-parse", "doggedly/run") == commit


async def test_a_full_disk_is_named_and_loses_nothing(repo, base, monkeypatch):
    def full(_):
        raise OSError(28, "No space left on device")

    with monkeypatch.context() as patch, pytest.raises(Broken, match="The disk is full"):
        patch.setattr(os, "fsync", full)
        await repo.write(base, {"x": b"x"})
    assert await repo.read(await repo.write(base, {"x": b"x"}), ["x"]) == {"x": b"x"}
