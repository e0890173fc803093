import pytest

from doggedly.testrun import reports
from tests.support.reports import report


@pytest.mark.parametrize(
    ("red", "after", "missed"),
    [
        ("-n::b", "+n::b", []),
        ("-n::b", "-n::b", ["n::b"]),
        ("-n::b", "~n::b", ["n::b"]),
        ("-n::b", "", ["n::b"]),
        ("?n", "+n::b +n::c", []),
        ("?n", "+n::b ~n::c", ["n::c"]),
        ("?n", "?n", ["n"]),
        ("?n", "+o::a", ["n"]),
        ("!n::b", "-n::b", []),
    ],
)
def test_what_is_missing_of_the_target(red, after, missed):
    before = report("+o::a")
    goal = reports.target(before, report(red), named=[], written=["n"], whole=False)
    assert list(reports.missed_target(before, goal, report(after))) == missed


def test_a_fingerprint_ignores_addresses_times_and_line_numbers():
    def of(message):
        return reports.fingerprint({"test": message})

    assert of("<A at 0x7f01> in 0.12s, a.py:3\ntrace") == of("<A at 0x7fff> in 1.5s, a.py:44\nother")
    assert of("assert 1 == 3") != of("assert 2 == 3")


@pytest.mark.parametrize(
    ("test", "message", "expected"),
    [
        ("test_idle", "IndexError: list index out of range", True),
        ("test_idle", "AttributeError: module 'calc' has no attribute 'new'", False),
        ("test_strict", "AttributeError: module 'calc' has no attribute 'new'", True),
    ],
)
def test_a_test_without_an_assertion_counts_only_if_existing_code_crashes(test, message, expected):
    red = {f"a.py::{test}": {"status": "failed", "file": "a.py", "message": message}}
    assert reports.shows_something(red, "a.py:1: test_idle has no assertion") == expected


def test_a_file_names_its_tests_whatever_their_ids():
    found = report("+test_m.A.test_one +test_n.A.test_one")
    found["results"]["test_m.A.test_one"]["file"] = "test_m.py"
    assert reports.matching(found, "test_m.py") == ["test_m.A.test_one"]
