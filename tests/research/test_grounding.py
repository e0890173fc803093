"""What code alone makes of a sentence and its quotes."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from doggedly.documents.figures import evaluate
from doggedly.documents.quotes import locate
from doggedly.research.claims import examine

SIZES = ["| borgbackup | 1859 |", "| backup2l | 115 |"]
RETURNS = ["Customers may return opened goods within 30 days."]


@pytest.mark.parametrize(
    ("text", "quotes"),
    [
        ("1859 KiB, about 16 times the 115 KiB of backup2l", SIZES),
        ("Together they take 1,974 KiB.", SIZES),
        ("It takes nearly 1,900 KiB.", SIZES),
        ("There is only 1 writer.", ["There can be only one writer."]),
        ("It has 25 rooms.", ["It has twenty-five rooms."]),
        ("Ana closed 12 of 28, or 43%.", ["Ana,28,12"]),
        ("Ana sold 250.", ["Ana,100,250"]),
        ("Sales rose 25% to $1.5 million.", ["Sales were $1,200,000.", "They are now $1,500,000."]),
        ("Es kostet 1.859,50 Euro.", ["It costs 1,859.50 euros."]),
        ("It holds 1,000,000 rows for $250.", ["It holds 10⁶ rows for $250¹."]),
        ("Sales were CHF 3,190 million, or 3.2 billion.", ["In millions of CHF", "| Nespresso | 3190 |"]),
        ("It began on 2024-05-03.", ["It began on 3 May 2024."]),
        ("They total 60.", ["A: 10 in 2020", "B: 20 in 2021", "C: 30 in 2022"]),
        ("Customers “may return … goods,” it says, and it's the buyers' right.", RETURNS),
        ("No, customers may return opened goods.", RETURNS),
        ("Smoking is not allowed indoors.", ["Smoking indoors is prohibited."]),
        ("The lock blocks writers.", ["The lock blocks writers, but it does not block readers."]),
    ],
)
def test_a_faithful_sentence_is_kept(text, quotes):
    assert examine(text, quotes).fault == ""


@pytest.mark.parametrize(
    ("text", "quotes", "named"),
    [
        ("1859 KiB, about 61 times the 115 KiB of backup2l", SIZES, "61"),
        ("Together they take 1,984 KiB.", SIZES, "1,984"),
        ("It opened in 1930.", ["It opened in 1932."], "1930"),
        ("It takes 859 KiB.", ["It takes 1,859 KiB."], "859"),
        ("It costs 2 billion.", ["It costs 2 million."], "2 billion"),
        ("It holds 106 rows.", ["It holds 10⁶ rows."], "106"),
        ("It holds 10⁷ rows.", ["It holds 10⁶ rows."], "10⁷"),
        ("Sales were CHF 3,190 billion.", ["In millions of CHF", "| Nespresso | 3190 |"], "3,190 billion"),
        ("It takes 6 days.", ["IPv6 takes 32 days."], "6"),
        ("It needs 3.11.8.", ["It needs 3.11.7."], "3.11.8"),
        ("Returns are “a sacred right”.", RETURNS, "a sacred right"),
        ("Returns are 'always free'.", RETURNS, "always free"),
        ("Customers may not return opened goods.", RETURNS, "opposite"),
        ("Customers can't return opened goods.", RETURNS, "opposite"),
        ("The carrier is liable for delays.", ["The carrier is not liable for delays."], "opposite"),
    ],
)
def test_an_altered_sentence_is_caught(text, quotes, named):
    assert named in examine(text, quotes).fault


@pytest.mark.parametrize(
    ("declared", "kept"),
    [
        (["3 * 64", "192 * 1024"], True),
        (["3 * 64 * 1024"], True),
        (["196608"], False),
        (["96 * 2048"], False),
        (["3 * 64 * 1000"], False),
        (["__import__('os')", "9 ** 9 ** 9", "3 / 0"], False),
    ],
)
def test_declared_arithmetic_is_recomputed_from_cited_figures(declared, kept):
    grounds = examine(
        "They take 196,608 kB.", ["There are three workers.", "Each has 64MB."], declared=declared
    )
    assert (not grounds.fault, bool(grounds.calculations)) == (kept, kept)


def test_struck_out_words_are_quoted_with_their_marks():
    text = "Pay ~~within thirty days of delivery~~ at once."
    assert text[slice(*locate("thirty days", text))] == "~~within thirty days of delivery~~"


@given(st.text("0123456789.,^⁶ -%mk'e(/)*", max_size=30), st.text("0123456789.,^⁶ m", max_size=20))
def test_any_text_rests_on_itself_and_none_breaks_the_check(text, other):
    assert examine(text, [text]).fault == ""
    examine(text, [other], declared=[text])


@given(st.integers(1, 10**9), st.integers(1, 10**9))
def test_arithmetic_is_exact(a, b):
    assert evaluate(f"({a}.1 + {b}.2) * 10")[0] == (a + b) * 10 + 3
