import asyncio
import os
import signal
import subprocess
import sys

import pytest

from doggedly.base.settings import Settings
from doggedly.documents import open_sources
from doggedly.documents.ranking import terms
from tests.support.sites import pdf


@pytest.fixture
def sources(home):
    return open_sources(home, Settings())


async def found(sources, folder, *words, **options):
    hits = await sources.search_docs([str(folder)], words, 10, **options)
    return [os.path.basename(hit.location) for hit in hits]


async def test_only_what_changed_is_read_again(sources, tmp_path):
    for name in "abc":
        (tmp_path / f"{name}.txt").write_text(f"The river {name}{name} floods.")
    assert (await sources.index([str(tmp_path)])).changed == 3
    assert (await sources.index([str(tmp_path)])).changed == 0
    (tmp_path / "a.txt").write_text("The mountain stands.")
    (tmp_path / "b.txt").unlink()
    indexed = await sources.index([str(tmp_path)])
    assert (indexed.documents, indexed.changed) == (2, 1)
    assert await found(sources, tmp_path, "flooding") == ["c.txt"]
    assert await found(sources, tmp_path, "mountains") == ["a.txt"]


async def test_what_is_left_out_is_named_and_secrets_are_not_read(sources, tmp_path):
    folder = tmp_path / "docs"
    (folder / ".git").mkdir(parents=True)
    for path in (folder / ".env", folder / ".git" / "config", tmp_path / "outside.txt", folder / "old.doc"):
        path.write_text("password hunter2")
    (folder / "credentials.json").write_text("hunter2")
    (folder / "logo.png").write_text("hunter2")
    (folder / "link.txt").symlink_to(tmp_path / "outside.txt")
    (folder / "loop").symlink_to(folder)
    (folder / "scan.pdf").write_bytes(pdf(""))
    os.mkfifo(folder / "pipe.txt")
    (folder / "-é [1].md").write_text("A good file.")
    indexed = await sources.index([str(folder), str(folder / "-é [1].md")])
    assert indexed.documents == 1
    named = [os.path.basename(problem.partition(": ")[0]) for problem in indexed.problems]
    assert named == [".env", "credentials.json", "link.txt", "logo.png", "old.doc", "pipe.txt", "scan.pdf"]
    assert await found(sources, folder, "hunter2") == []


@pytest.mark.parametrize(
    "word", ["what's new?", "long-horizon", "C++", '"new" OR', "title:new*", "首都", "cafe"]
)
async def test_a_query_is_only_words(sources, tmp_path, word):
    text = "What's new or old: long-horizon C++ in a café. Title: new. 東京は日本の首都です。"
    (tmp_path / "a.txt").write_text(text, "utf-8")
    assert await found(sources, tmp_path, word, "\x00(") == ["a.txt"]


@pytest.mark.parametrize(
    ("query", "text"),
    [("기한은", "납부 기한을 지켜야 합니다."), ("CO2", "It emits CO₂."), ("liable", "It is liable¹.")],
)
async def test_an_ending_or_a_mark_does_not_hide_a_word(sources, tmp_path, query, text):
    (tmp_path / "a.txt").write_text(text, "utf-8")
    assert await found(sources, tmp_path, *terms(query)) == ["a.txt"]


async def test_a_sphinx_manual_is_read_once(sources, tmp_path):
    (tmp_path / "_sources").mkdir()
    for name in ("a.html", "searchindex.js", "_sources/a.rst.txt"):
        (tmp_path / name).write_text("The river floods.")
    assert await found(sources, tmp_path, "river") == ["a.html"]


async def test_naming_narrows_a_search(sources, tmp_path):
    (tmp_path / "a.txt").write_text("Ada King was born in London.")
    (tmp_path / "b.txt").write_text("The king was born before Ada.")
    assert await found(sources, tmp_path, "born", naming=["Ada King"]) == ["a.txt"]


async def test_a_damaged_index_is_built_again(sources, home, tmp_path):
    (tmp_path / "a.txt").write_text("The river floods.")
    await sources.index([str(tmp_path)])
    next((home / "index").glob("*.db")).write_bytes(b"rubbish" * 999)
    assert await found(open_sources(home, Settings()), tmp_path, "river") == ["a.txt"]


KILLED = """
import os, pathlib, sys, threading
from doggedly.documents import index, library
index._COMMIT_CHARS, insert, calls = 100, index._insert, iter(range(25))
index._insert = lambda *a: insert(*a) if next(calls, None) is not None else os.kill(os.getpid(), 9)
file = library.Library(pathlib.Path(sys.argv[1]), timeout=1)._file(sys.argv[2:])
index.refresh(file, sys.argv[2:], threading.Event())
"""


async def test_a_kill_loses_one_batch_and_two_indexers_agree(home, tmp_path):
    for number in range(60):
        (tmp_path / f"{number}.txt").write_text(f"The river number {number} floods.")
    killed = subprocess.run([sys.executable, "-c", KILLED, home / "index", tmp_path], check=False)
    assert killed.returncode == -signal.SIGKILL
    both = [open_sources(home, Settings()) for _ in range(2)]
    for indexed in await asyncio.gather(*(each.index([str(tmp_path)]) for each in both)):
        assert indexed.documents == 60
        assert indexed.changed < 40
    assert len(await both[0].search_docs([str(tmp_path)], ["river"], 999)) == 60
