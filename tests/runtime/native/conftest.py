import sys

import pytest

from doggedly.base.text import digest
from tests.support.servers import ModelServer, calls


def answer(seen):
    if seen.schema:
        return {"sections": [{"name": "one"}, {"name": "two"}]}
    steps = [("look_up", {"order": 1}), ("look_up", {"order": 2}), ("refund", {"order": 2})]
    done = sum(turn.role == "tool" for turn in seen.messages)
    return calls(steps[done]) if seen.tools and done < len(steps) else f"Reply {digest(seen.text)[:4]}."


@pytest.fixture
def effects(tmp_path, monkeypatch):
    """What the graph has done to the world, a line each."""
    (file := tmp_path / "effects").touch()
    monkeypatch.setenv("EFFECTS", str(file))
    return lambda: file.read_text().splitlines()


@pytest.fixture
def server(monkeypatch, effects):
    """Where the graphs' own clients go. A test may replace its `answer`."""
    with ModelServer(lambda seen: server.answer(seen)) as server:
        server.answer = answer
        monkeypatch.setenv("OPENAI_BASE_URL", server.url)
        monkeypatch.setenv("OPENAI_API_KEY", "unused")
        for name in [name for name in sys.modules if ".native.graphs." in name]:
            del sys.modules[name]
        yield server
