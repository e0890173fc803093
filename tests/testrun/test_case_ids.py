import pytest
from hypothesis import given
from hypothesis import strategies as st

from doggedly.testrun import case_ids
from tests.support.reports import report


@pytest.mark.parametrize(
    ("one", "other", "expected"),
    [
        (
            "+f::t[07:02] +f::t[a]",
            "+f::t[a] +f::t[07:03]",
            {"f::t[a]": "f::t[a]", "f::t[07:02]": "f::t[07:03]"},
        ),
        ("+f::t[x] -f::t[y]", "-f::t[p] +f::t[q]", {"f::t[x]": "f::t[q]", "f::t[y]": "f::t[p]"}),
        ("+f::at-1700", "+f::at-1701", {"f::at-1700": "f::at-1701"}),
        ("+f::test_v1", "+f::test_v2", {}),
        ("+f::t[x] +f::t[y]", "+f::t[z]", {}),
        ("+f::t[x]", "+g::t[y]", {}),
    ],
)
def test_pairs(one, other, expected):
    assert case_ids.pairs(report(one), report(other)) == expected


IDS = st.lists(st.from_regex(r"[+~-]f::[ab]\[[0-3xy]\]", fullmatch=True), unique_by=lambda word: word[1:])


@pytest.mark.slow
@given(IDS, IDS)
def test_aligning_loses_no_result(one, other):
    one, other = report(" ".join(one)), report(" ".join(other))
    assert list(case_ids.aligned(one, other)["results"].values()) == list(one["results"].values())
