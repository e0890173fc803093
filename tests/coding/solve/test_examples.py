import ast

import pytest
from hypothesis import given
from hypothesis import strategies as st

from doggedly.coding import new_code
from doggedly.coding.solve import examples


@pytest.mark.parametrize(
    ("task", "expected"),
    [
        (">>> f(1)\n[1,\n 2]\nMore words.", [["assert f(1) == [1, 2]"]]),
        (">>> f(1) == 2", [["assert f(1) == 2"]]),
        (
            "f('a') -> true, and `f('b')` returns `None`.",
            [["assert f('a') == True"], ["assert f('b') == None"]],
        ),
        ("half(1) => 0.5  # exactly", [["assert half(1) == pytest.approx(0.5)"]]),
        (
            ">>> s = Stack()\n>>> s.push(1)\n>>> s.pop()\n1",
            [["s = Stack()", "s.push(1)", "assert s.pop() == 1"]],
        ),
        (
            ">>> f(0)\nTraceback (most recent call last):\nValueError: no",
            [["with pytest.raises(ValueError):", "    f(0)"]],
        ),
        ("def f(a) -> None:\nf(n) = 2\nf(2) = 2 * n\nf(2) gives 3 items\nlen('a') == 1", []),
    ],
)
def test_examples(task, expected):
    assert examples.examples(task) == expected


PIECES = [
    ">>> ",
    "f(",
    ")",
    "1",
    "'a'",
    "[",
    "]",
    " == ",
    " -> ",
    "\n",
    ",",
    "x = ",
    "if x:",
    "#",
    "\0",
    "{",
    "}",
]


@given(st.lists(st.sampled_from(PIECES), max_size=25).map("".join) | st.text())
def test_any_text_gives_valid_python(task):
    found = examples.examples(task)
    assert len(ast.parse(new_code.as_tests(found)).body) == len(found)


def test_a_script_of_assertions_becomes_a_test_that_imports_the_code():
    source = new_code.runnable("x = 2\nassert f(x) == 4\n", ["solution.py"])
    assert source == "from solution import *\n\ndef test_script():\n    x = 2\n    assert f(x) == 4\n"
    assert new_code.runnable(source, ["solution.py"]) == source


@pytest.mark.parametrize(
    "task",
    [
        "slug('A B') returns 'a b', which is wrong; it should give 'a-b'",
        "At the moment slug('A B') gives 'a b'.",
        "slug('A B') returns 'a b'.\nslug('A B') should return 'a-b'.",
    ],
)
def test_doubtful_prose_is_not_a_test(task):
    assert examples.examples(task) == []


def test_a_doubtful_word_inside_the_example_is_no_matter():
    assert examples.examples("fails('not now') returns 'but'") == [["assert fails('not now') == 'but'"]]
