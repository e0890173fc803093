import pytest

from doggedly.coding.fix.small_model.completion import standing_alone

HELPER = "def twice(x: List) -> List:\n    return x + x"


@pytest.mark.parametrize(
    ("code", "task", "expected"),
    [
        ("x = math.pi\n", "", "import math\n\n\nx = math.pi\n"),
        ("x = Counter()\nassert x == 1\n", "", "from collections import Counter\n\n\nx = Counter()\n"),
        ("x = string + y\n", "", "x = string + y\n"),
        ("x = twice([])\n", HELPER, f"from typing import List\n\n\n{HELPER}\n\n\nx = twice([])\n"),
        ("x = todo()\n", "Fill in:\n```python\ndef todo():\n    ...\n```", "x = todo()\n"),
        ("def (", "", "def ("),
    ],
)
def test_standing_alone(code, task, expected):
    assert standing_alone(code, task) == expected


@pytest.mark.parametrize(
    ("code", "helpers"),
    [
        ("def halve(x): ...\n", f"from typing import List\n\n\n{HELPER}\n\n\n"),
        ("def halve(x): ...\ndef twice(x): ...\n", ""),
        ("def other(x): ...\n", ""),
    ],
)
def test_a_helper_that_only_the_tests_call_is_taken_if_the_reply_answers_the_task(code, helpers):
    assert standing_alone(code, HELPER, ["halve", "twice"]) == helpers + code
