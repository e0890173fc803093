import ast
import subprocess
import sys

from hypothesis import given, settings
from hypothesis import strategies as st

from doggedly.loops.fix.small_model import probes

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
    tests = f"assert f({', '.join(map(repr, arguments))}) == 1"
    assert probes.calls(tests) == probes.calls(tests)
    for call in probes.calls(tests):
        varied = [ast.literal_eval(each) for each in ast.parse(call, mode="eval").body.args]
        assert varied != arguments
        assert list(map(type, varied)) == list(map(type, arguments))


def test_only_the_codes_own_functions_are_called():
    tests = "from os import remove\nfrom solution import f\nassert f(len('ab')) == remove('x')\nassert f(3)"
    assert {call.partition("(")[0] for call in probes.calls(tests)} == {"f"}


def test_results_ignore_what_right_versions_may_differ_in(tmp_path):
    def results(body):
        (tmp_path / "m.py").write_text(f"def f(x):\n    {body}\n")
        command = [sys.executable, "-B", "-c", probes.script("m", ["f(3)"])]
        return probes.results(subprocess.run(command, cwd=tmp_path, capture_output=True, text=True).stdout)

    assert results("return [x * 0.1, 1]") == results("print('result 0'); return (0.3, 1.0)")
    assert results("return x") != results("return x + 1")
    assert results("while True: pass") == results("return 1 / 0") == ["raises"]
