import pytest

from doggedly.coding.fix.small_model import fault_ranking, spectrum

SOURCE = """\
RATE = 2


def tax(net):
    return net * RATE


def total(net):
    return check(net + tax(net))


def check(value):
    raise ValueError(value)


class Cart:
    def __repr__(self):
        return "Cart"
"""
FILES = {"cart.py": SOURCE}


def ranked(lines, failure="", clues=""):
    return [each.name for each in fault_ranking.from_spectrum(FILES, failure, clues, {"cart.py": lines})]


def test_from_text_where_it_raised_comes_first_then_what_is_named_then_what_that_calls():
    assert [each.name for each in fault_ranking.from_text(FILES, "", "total")] == ["total", "tax", "check"]
    trace = "TypeError\ncart.py:9 in total: x\ncart.py:5 in tax: return net"
    assert [each.name for each in fault_ranking.from_text(FILES, trace, "total")][:2] == ["tax", "total"]


def test_what_only_failing_tests_run_beats_a_name_and_brings_in_the_constants_that_it_reads():
    assert ranked({5: 1, 9: 0.3}, clues="total") == ["tax", "RATE", "total", "check"]


def test_the_place_of_a_crash_counts_unless_it_raises_on_purpose():
    lines = {5: 0.8, 13: 0.5}
    assert ranked(lines, "TypeError\ncart.py:13 in check: value + 1")[0] == "check"
    assert ranked(lines, "ValueError\ncart.py:13 in check: raise ValueError(value)")[0] == "tax"


@pytest.mark.parametrize(("clues", "first"), [("assert cart", "total"), ("assert repr(cart)", "__repr__")])
def test_describing_a_failure_does_not_make_repr_a_suspect(clues, first):
    assert ranked({9: 0.5, 18: 1}, clues=clues)[0] == first
    assert ranked({9: 0.5, 18: 1}, "TypeError: __repr__ returned non-string", clues)[0] == "__repr__"


def test_lines_are_scored_by_ochiai_and_only_if_the_tasks_own_tests_run_them():
    statuses = {"red": "failed", "other": "failed", "green": "passed", "skipped": "skipped"}
    ran = {"red": [1, 2, 3], "other": [1, 4], "green": [3, 5], "skipped": [1]}
    report = {
        "results": {test: {"status": status} for test, status in statuses.items()},
        "coverage": {"files": {"a.py": {"tests": ran}}},
    }
    assert spectrum.scores(report, ["red"]) == {"a.py": pytest.approx({1: 1, 2: 0.5**0.5, 3: 0.5})}
