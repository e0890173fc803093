import ast
import subprocess
import sys

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from doggedly.coding.fix.candidates import behaviour, probes, ranking, seeds

VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats(-1e9, 1e9) | st.text(max_size=8),
    lambda inner: (
        st.lists(inner, max_size=4) | st.tuples(inner) | st.dictionaries(st.text(max_size=2), inner)
    ),
    max_leaves=8,
)


@settings(derandomize=True, max_examples=40, deadline=None)
@given(st.lists(VALUES, min_size=1, max_size=3))
def test_variations_are_literal_calls_with_arguments_of_the_same_types(arguments):
    found = seeds.of_new_code(f"assert f({', '.join(map(repr, arguments))}) == 1")
    assert probes.variations(found) == probes.variations(found)
    for call in [*probes.variations(found), *probes.edges(found)]:
        varied = [ast.literal_eval(each) for each in ast.parse(call, mode="eval").body.args]
        assert varied != arguments or call in probes.edges(found)
        assert list(map(type, varied)) == list(map(type, arguments))


def test_only_the_codes_own_functions_are_called():
    tests = "from os import remove\nfrom solution import f\nassert f(len('ab')) == remove('x')\nassert f(3)"
    assert {seed.function for seed in seeds.of_new_code(tests)} == {"f"}


TESTS = """
import os, pytest
import shop.prices as prices
from shop import Cart, total

def test_old():
    assert total(1, 1)

@pytest.mark.parametrize("price, wanted", [(7, 9), pytest.param(8, 10, id="eight")])
def test_table(price, wanted):
    assert total(price, fee=2) == wanted

class TestCart:
    def test_method(self, tmp_path):
        os.remove("x")
        assert Cart().add("pan") == prices.of("pan") != total(tmp_path, 1)
"""


@pytest.mark.parametrize(
    ("wanted", "expected"),
    [
        ("test_table", [("total", [7, 2], ("fee",)), ("total", [8, 2], ("fee",))]),
        ("test_method", [("Cart().add", ["pan"], ()), ("prices.of", ["pan"], ())]),
    ],
)
def test_a_projects_tests_give_the_calls_of_the_tasks_own_tests(wanted, expected):
    assert seeds.of_tests(TESTS, {"shop"}, {wanted}) == expected


@pytest.mark.slow
def test_results_ignore_what_right_versions_may_differ_in(tmp_path):
    def results(body):
        (tmp_path / "m.py").write_text(f"def f(x):\n    {body}\n")
        command = [sys.executable, "-B", "-c", behaviour.script(["from m import *"], ["f(3)"])]
        output = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True).stdout
        return [outcome.digest for outcome in behaviour.outcomes(output)]

    assert results("return [x * 0.1, 1]") == results("print('result 0 0'); return (0.3, 1.0)")
    assert results("return x") != results("return x + 1")
    assert results("while True: pass") == results("return 1 / 0") == ["raises"]
    assert results("import random; return random.random()") == ["varies"]


@pytest.mark.slow
@settings(derandomize=True, max_examples=50, deadline=None)
@given(st.lists(st.lists(st.sampled_from("abc"), min_size=4, max_size=4), min_size=2, max_size=5))
def test_every_input_that_splits_the_candidates_is_counted_once(rows):
    seen = {number: [behaviour.Outcome(each, each) for each in row] for number, row in enumerate(rows, 1)}
    found = ranking.differences(["w", "x", "y", "z"], seen)
    assert sum(each["inputs"] for each in found) == sum(
        len(set(column)) > 1 for column in zip(*rows, strict=True)
    )
    for difference in found:
        assert sorted(n for each in difference["results"] for n in each["candidates"]) == sorted(seen)
