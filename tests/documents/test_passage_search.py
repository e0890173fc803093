import os

import pytest
from hypothesis import given
from hypothesis import strategies as st

from doggedly.base.settings import Settings
from doggedly.documents import open_sources
from doggedly.documents.ranking import names, sentences, terms
from doggedly.documents.search import find
from tests.support.research import BRIDGE, QUESTION, write_docs


async def test_a_name_in_the_best_hit_leads_on_and_copies_are_read_once(home, tmp_path):
    docs = write_docs(tmp_path)
    for number in range(20):
        text = f"The designer of bridge {number} was born." if number < 4 else f"Note {number}."
        (tmp_path / f"{number}.txt").write_text(text)
    (tmp_path / "copy.md").write_text(f"# Arden Bridge\n\n*{BRIDGE}*\n")
    sources = open_sources(home, Settings())
    plain = await sources.search_docs(docs, terms(QUESTION), 3)
    assert "Mara Voss" not in [hit.title for hit in plain]
    found = await find(sources, docs, QUESTION, 2)
    assert [os.path.basename(hit.location) for hit in found] == ["bridge.md", "voss.md"]


@pytest.mark.parametrize(
    "expected",
    [
        ["Dr. J. R. Voss paid 3.5 euros, e.g. for tolls.", "“Why?”", "Nobody knew."],
        ["Η Αθήνα είναι πόλη.", "Έχει λιμάνι."],
        ["東京は首都です。", "人口が多い。"],
    ],
)
def test_sentences(expected):
    assert sentences("\n".join(expected)) == expected


@given(st.text(st.sampled_from('aB.?"#- \n。')))
def test_a_sentence_is_always_in_its_text(text):
    assert all(sentence in " ".join(text.split()) for sentence in sentences(text))


def test_names():
    text = "The Bank of England's chief set max_wal_size in Apollo 11 of old."
    assert names(text) == ["Bank of England", "max_wal_size", "Apollo 11"]
