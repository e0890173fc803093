from types import SimpleNamespace

import pytest

from doggedly.base.errors import Broken
from doggedly.coding.fix import graph


async def test_a_loop_that_ends_with_no_accepted_attempt_is_never_done(monkeypatch):
    async def ends_early(*_, **__):
        return {"failure": None, "attempts": []}

    monkeypatch.setattr(graph, "_compiled", lambda: SimpleNamespace(ainvoke=ends_early))
    with pytest.raises(Broken, match="incomplete"):
        await graph.run_fix(None, {})


def test_the_diagram_is_small_and_says_why_each_branch_is_taken():
    edges = graph.build().compile().get_graph().edges
    assert len(edges) <= 30
    assert all(edge.data for edge in edges if edge.conditional)
