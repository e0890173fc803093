import pytest

from doggedly.runtime.storage import open_backend, runs
from tests.support.postgres import Postgres


@pytest.fixture(scope="session")
def postgres():
    with Postgres() as server:
        yield server


@pytest.fixture(params=["sqlite", "postgres"])
def url(request):
    """An empty database of each kind."""
    return request.getfixturevalue("postgres").new_database() if request.param == "postgres" else None


@pytest.fixture
async def connect(home, url):
    """Opens the database once more, as another process would."""
    opened = []

    async def another():
        opened.append(await open_backend(home, url))
        return opened[-1]

    yield another
    for backend in opened:
        await backend.close()


@pytest.fixture
async def backend(connect):
    """With the runs `a` and `b` in it."""
    backend = await connect()
    columns = {"origin": {}, "request": "", "input": {}, "settings": {}, "turn_input": {}}
    await backend.database.write(
        lambda sql: [runs.create(sql, id=name, agent="mine", version=1, **columns) for name in "ab"]
    )
    return backend
