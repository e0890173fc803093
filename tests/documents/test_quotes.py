import pytest
from hypothesis import given
from hypothesis import strategies as st

from doggedly.documents.quotes import locate, normalise, numbers

TEXT = (
    "The “ﬁrst” trial —\n  led by Zoe\u0308 — cut costs by 12% at -5.25 degrees. It can't reduce "
    "im\xadpossible loads of non-toxic paint over 10² hours. 東京は日本の首都であり、人口が多い。"
)


@pytest.mark.parametrize(
    ("quote", "source"),
    [
        ('The "first" trial - led by Zoë', "The “ﬁrst” trial —\n  led by Zoe\u0308"),
        ("  cut costs\nby 12%", "cut costs by 12%"),
        ("It can’t reduce impossible loads", "It can't reduce im\xadpossible loads"),
        ("-5.25 degrees.", "-5.25 degrees."),
        ("日本の首都であり、人口", "日本の首都であり、人口"),
    ],
)
def test_whitespace_and_typography_do_not_matter(quote, source):
    assert TEXT[slice(*locate(quote, TEXT))] == source


@pytest.mark.parametrize(
    "quote",
    [
        "cut costs by 42%",
        "did not cut costs by 12%",
        "It can reduce impossible loads",
        "degrees. It can",
        "2% at -5.25 degrees",
        "cut costs by 1",
        "by 12% at -5",
        "5.25 degrees",
        "25 degrees",
        "possible loads",
        "toxic paint",
        "over 102 hours",
        "CUT COSTS BY 12%",
        "The first trial ... cut costs",
        f"{TEXT} And it is free.",
        "trial",
        "",
    ],
)
def test_anything_else_does(quote):
    assert locate(quote, TEXT) is None


def test_a_match_inside_a_number_does_not_hide_a_later_true_one():
    assert locate("2% of sales", "12% of sales, then 2% of sales") == (19, 30)


@given(st.text(), st.text(), st.text())
def test_a_span_is_the_quote(before, middle, after):
    quote = f"start {middle} finish"
    text = f"{before} {quote} {after}"
    assert normalise(text[slice(*locate(quote, text))]) == normalise(quote)


def test_numbers_ignore_thousands_separators():
    assert numbers("1,200 people, 3.5 km, in 1932.") == {"1200", "3.5", "1932"}
