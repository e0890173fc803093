import numpy
import pytest
from hypothesis import given
from hypothesis import strategies as st

from doggedly.documents.ranking import best_first, centroid, fuse, relative
from doggedly.documents.search import short_path


def test_what_both_rankings_like_comes_first():
    words, meaning = relative({"a": 10, "b": 8}), relative({"c": 0.7, "b": 0.6, "d": 0.1}, floor=0.2)
    assert best_first(fuse((0.5, words), (0.5, meaning))) == ["b", "a", "c"]


@given(st.dictionaries(st.text(), st.floats(-5, 5)), st.floats(-1, 1))
def test_relative_scores_are_at_most_one(scores, floor):
    scaled = relative(scores, floor=floor)
    assert all(0 <= score <= 1 for score in scaled.values())
    assert not scaled or max(scaled.values()) == 1


def test_a_centroid_is_a_unit_vector_between_its_rows():
    rows = numpy.eye(2, dtype="float32")
    assert list(centroid(rows)) == pytest.approx([0.5**0.5] * 2)


@pytest.mark.parametrize(
    ("location", "paths", "short"),
    [
        ("/d/2023/policy.md", ["/d"], "2023/policy.md"),
        ("/d/2023/policy.md", ["/d/2023", "/d/2024"], "2023/policy.md"),
        ("/d/policy.md", ["/d/policy.md"], "policy.md"),
        ("https://a.example/b", ["/d"], "https://a.example/b"),
    ],
)
def test_short_paths(location, paths, short):
    assert short_path(location, paths) == short
