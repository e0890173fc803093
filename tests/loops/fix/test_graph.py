from types import SimpleNamespace

import pytest

from doggedly.core.errors import Broken
from doggedly.loops.fix import graph


async def test_a_loop_that_ends_with_no_accepted_attempt_is_never_done(monkeypatch):
    async def ends_early(*_, **__):
        return {"failure": None, "attempts": []}

    monkeypatch.setattr(graph, "_compiled", lambda: SimpleNamespace(ainvoke=ends_early))
    with pytest.raises(Broken, match="incomplete"):
        await graph.run_fix(None, {})
