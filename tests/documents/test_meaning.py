"""Search by meaning, with the real embedding model."""

import os

import pytest

from doggedly.base.errors import ToolError
from doggedly.base.settings import Settings
from doggedly.documents import embedder, library, open_sources
from doggedly.documents.search import coverage, find
from doggedly.tools.assistant import check_quotes, search_tool

LEAVE = "Staff are entitled to 25 days of paid annual leave."
HOLIDAY = "How much vacation do employees get?"


@pytest.fixture
async def sources(home):
    sources = open_sources(home, Settings())
    yield sources
    await sources.close()


@pytest.fixture
def docs(tmp_path):
    (tmp_path / "a.md").write_text(LEAVE)
    (tmp_path / "b.md").write_text("Cheddar is made from milk.")
    return [str(tmp_path)]


async def names(sources, docs, query):
    return [os.path.basename(hit.location) for hit in await find(sources, docs, query, 5)]


async def test_a_question_in_other_words_finds_its_passage_and_no_other(embeddings, sources, docs):
    assert await names(sources, docs, HOLIDAY) == ["a.md"]
    assert await coverage(sources, docs) == ""
    assert (await sources.embed([])).shape == (0, 384)


async def test_without_the_model_it_says_so_and_searches_by_words(sources, docs, monkeypatch):
    monkeypatch.setenv(embedder.VARIABLE, docs[0])
    assert (await names(sources, docs, HOLIDAY), await names(sources, docs, "leave")) == ([], ["a.md"])
    assert "by words alone" in (said := await coverage(sources, docs))
    assert embedder.VARIABLE in said


async def test_a_search_does_not_wait_for_a_large_corpus(embeddings, home, sources, docs, monkeypatch):
    monkeypatch.setattr(library, "_WORTH_WAITING", 0)
    with monkeypatch.context() as stalled:
        stalled.setattr(library.index, "fill_vectors", lambda file, model, stop, turn: None)
        assert await names(sources, docs, "annual leave") == ["a.md"]
        assert "All 2 passages were searched by words, and 1 were" in await coverage(sources, docs)
        await sources.close()
    assert await coverage(open_sources(home, Settings()), docs, wait=True) == ""


async def test_only_changed_passages_are_embedded_again(embeddings, sources, docs, tmp_path, monkeypatch):
    (tmp_path / "c.md").write_text("# Rivers\n\nThey flood.\n\n# Hills\n\nThey stand.")
    await sources.embed_docs(docs)
    (tmp_path / "c.md").write_text("# Rivers\n\nThey flood.\n\n# Hills\n\nThey erode.")
    (tmp_path / "a.md").unlink()
    await sources.index(docs)
    embedded, embed = [], embedder.Embedder.embed
    monkeypatch.setattr(embedder.Embedder, "embed", lambda self, t: embedded.extend(t) or embed(self, t))
    await sources.embed_docs(docs)
    assert embedded == ["Rivers\n\nHills\n\nThey erode."]
    assert "a.md" not in await names(sources, docs, HOLIDAY)


async def test_another_agent_can_search_and_have_its_quotes_checked(sources, docs):
    tool = search_tool(sources, docs, public=False)
    assert f"(a.md):\n```\n{LEAVE}" in await tool.call({"query": "leave"})
    with pytest.raises(ToolError):
        await tool.call({"query": 5})
    reply = 'You asked about "my days off". It says “25 days of … leave.” and not "30 days".'
    checked = await check_quotes(sources, docs, reply, said="What are my days off?")
    assert {words: found and found.text for words, found in checked.items()} == {
        "25 days of … leave.": LEAVE,
        "30 days": None,
    }
