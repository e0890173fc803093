import pytest
from hypothesis import given
from hypothesis import strategies as st

from doggedly.proof import reports
from doggedly.proof.reports import WHOLE_RUN
from tests.support.reports import report


def judge(before, red, after, **more):
    before, after = report(before), report(after, **more)
    goal = reports.target(before, report(red), named=[], written=["n"], whole=False)
    return list(reports.blockers(before, goal, after, whole=True)), reports.red_to_green(before, goal, after)


@pytest.mark.parametrize(
    ("before", "red", "after", "blocking", "proven"),
    [
        ("+o::a", "-n::b", "+o::a +n::b", [], ["n::b"]),
        ("+o::a", "-n::b", "+o::a -n::b", ["n::b"], []),
        ("+o::a", "-n::b", "+o::a ~n::b", ["n::b"], []),
        ("+o::a", "-n::b", "+n::b", ["o::a"], ["n::b"]),
        ("+o::a", "-n::b", "~o::a +n::b", ["o::a"], ["n::b"]),
        ("-o::a", "-n::b", "-o::a +n::b", [], ["n::b"]),  # red at the baseline
        ("-o::a", "-n::b", "+o::a +n::b", [], ["n::b"]),  # nobody saw it stay red, so it proves nothing
        ("+o::a", "-n::b +n::c", "+o::a +n::b", ["n::c"], ["n::b"]),
        ("+o::a", "?n", "+o::a +n::b +n::c", [], ["n::b", "n::c"]),
        ("+o::a", "?n", "+o::a +n::b ~n::c", ["n::c"], ["n::b"]),
        ("+o::a", "?n", "+o::a ?n", ["n"], []),
        ("+o::a", "?n", "+o::a", ["n"], []),
        ("+n::a", "?n", "+n::a +n::b", [], ["n::b"]),
        ("+o::a", "!n::b", "+o::a +n::b", [], []),
    ],
)
def test_what_blocks_and_what_proves(before, red, after, blocking, proven):
    assert judge(before, red, after) == (blocking, proven)


@pytest.mark.parametrize("more", [{"problem": "It timed out."}, {"exit_code": 1}])
def test_green_names_do_not_outweigh_a_run_that_went_wrong(more):
    assert judge("+o::a", "-n::b", "+o::a +n::b", **more)[0] == [WHOLE_RUN]


def test_an_exit_code_of_zero_does_not_outweigh_missing_names():
    assert judge("+o::a", "-n::b", "", named=False)[0] == ["n::b", "o::a"]


@given(st.dictionaries(st.sampled_from("abcdef"), st.sampled_from(["+", "-", "~", ""])))
def test_green_means_that_every_test_that_passed_still_does(marks):
    after = " ".join(f"{mark}o::{name}" for name, mark in marks.items() if mark)
    blocking, _ = judge("+o::a +o::b -o::c", "", after)
    assert blocking or marks.get("a") == marks.get("b") == "+"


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


@pytest.mark.parametrize(
    ("goal", "expected"),
    [
        ("test_one fails", ["a.py::test_one", "a.py::test_two"]),
        ("Make b.py pass", ["b.py::test_far"]),
        ("Fix the failing tests", ["a.py::test_one", "a.py::test_two", "b.py::test_far"]),
        ("Add a password, with tests in a.py", []),
        ("Fix test_fine", []),
    ],
)
def test_the_failing_tests_that_a_goal_means(goal, expected):
    tests = report("-a.py::test_one -a.py::test_two +a.py::test_fine -b.py::test_far")
    assert reports.meant(tests, goal) == expected
