import subprocess
import sys

import pytest

from doggedly.base.errors import Broken, DoggedlyError
from doggedly.runtime.storage import open_backend

WRITER = """
import asyncio, pathlib, sys
from doggedly.runtime.storage import open_backend
from doggedly.runtime.storage.records import Records

async def main():
    sys.stdin.read()
    backend = await open_backend(pathlib.Path(sys.argv[1]), None)
    records = Records(backend.database)
    for number in range(30):
        assert await records.get(await records.put([sys.argv[2], number])) == [sys.argv[2], number]
    await backend.close()

asyncio.run(main())
"""


@pytest.mark.slow
async def test_many_processes_share_a_new_home(home):
    writers = [
        subprocess.Popen([sys.executable, "-c", WRITER, home, str(number)], stdin=subprocess.PIPE)
        for number in range(12)
    ]
    for writer in writers:
        writer.stdin.close()
    assert [writer.wait() for writer in writers] == [0] * 12
    backend = await open_backend(home, None)
    rows = await backend.database.read(lambda sql: sql.execute("SELECT key FROM records").fetchall())
    await backend.close()
    assert len(rows) == 12 * 30


@pytest.mark.parametrize("start", [0, 100])
async def test_a_damaged_file_is_named_and_left_alone(home, start):
    await (await open_backend(home, None)).close()
    file = home / "doggedly.db"
    damaged = file.read_bytes()[:start].ljust(file.stat().st_size, b"\xab")
    file.write_bytes(damaged)
    with pytest.raises(Broken, match=r"doggedly\.db is damaged"):
        await open_backend(home, None)
    assert file.read_bytes() == damaged


async def test_a_home_that_cannot_be_made(home):
    (home / "file").touch()
    with pytest.raises(DoggedlyError, match="Set DOGGEDLY_HOME"):
        await open_backend(home / "file" / "home", None)
