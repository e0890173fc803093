import pytest
from langgraph.graph import END

from doggedly.tools import loop


@pytest.mark.parametrize(
    ("history", "repeating", "stuck"),
    [
        ("", False, False),
        ("ABC", False, False),
        ("ABA", False, False),
        ("AA", True, False),
        ("BAAAA", True, True),
        ("AAAB", False, False),
        ("ABAB", True, False),
        ("ABABAB", True, True),
        ("ABCABCABC", True, True),
        ("ATBTCTDT", False, False),  # the same test run after each new edit
    ],
)
def test_repetition(history, repeating, stuck):
    assert (loop.is_repeating(list(history)), loop.is_stuck(list(history))) == (repeating, stuck)


@pytest.mark.parametrize(
    ("change", "expected"),
    [
        ({}, "think"),
        ({"outcome": "answered"}, END),
        ({"steps": 5}, "sum_up"),
        ({"steps": 5, "pending": 1}, "use_tools"),
        ({"steps": 5, "crowded": True}, "condense"),
        ({"recent": list("AAAA")}, "sum_up"),
    ],
)
def test_next_step(change, expected):
    state = {"outcome": None, "pending": 0, "crowded": False, "recent": [], "steps": 1, "max_steps": 5}
    assert loop.next_step(state | change) == expected
