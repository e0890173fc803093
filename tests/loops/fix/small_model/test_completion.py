import pytest

from doggedly.loops.fix.small_model.completion import respelt, standing_alone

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


def test_a_name_is_respelt_only_if_one_other_is_close():
    source = "total = price1 = price2 = 1\nprint('é totl', totl, price3, totl)\n"
    assert respelt(source, {"totl", "price3"}) == source.replace(", totl", ", total")
    assert respelt(source, set()) == source
