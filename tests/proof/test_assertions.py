import textwrap

import pytest

from doggedly.proof.assertions import weak_tests


def python(body):
    helpers = "from .support import roundtrip\ndef same(a):\n    assert a == 1\ndef idle():\n    idle()\n"
    return f"{helpers}def test_a(self):\n{textwrap.indent(body, '    ')}\n"


@pytest.mark.parametrize(
    "body",
    [
        "f()",
        "idle()",
        "assert True",
        "assert 1 + 1 == 2",
        "x = f()\nassert x == x",
        "assert f() or True",
        "assert (f() == 1, 'message')",
        "self.assertTrue(True)",
        "self.assertEqual(f(), f())",
        "try:\n    assert f() == 1\nexcept Exception:\n    pass",
        "with suppress(AssertionError):\n    assert f() == 1",
        "return\nassert f() == 1",
        "if False:\n    assert f() == 1",
    ],
)
def test_weak(body):
    (found,) = weak_tests("test_a.py", python(body))
    assert found.startswith("test_a.py:6: test_a ")


@pytest.mark.parametrize(
    "body",
    [
        "assert f() == 1",
        "assert f() is f()",
        "assert [] == f()",
        "with pytest.raises(ValueError):\n    f()",
        "self.assertEqual(f(), 1)",
        "mock.assert_called_once()",
        "same(f())",
        "roundtrip(f())",
        "self.parses('a')",
        "try:\n    f()\nexcept Exception:\n    pytest.fail('raised')",
        "try:\n    f()\n    assert False\nexcept ValueError:\n    pass",
    ],
)
def test_meaningful(body):
    assert weak_tests("test_a.py", python(body)) == []


def test_old_tests_are_not_the_testers_fault():
    before = "def test_old():\n    f()\n"
    assert weak_tests("test_a.py", f"# New.\n{before}def test_new():\n    g()\n", before) == [
        "test_a.py:4: test_new asserts nothing"
    ]


@pytest.mark.parametrize(
    ("path", "source", "weak"),
    [
        ("a.test.js", "test('adds', () => { add(1, 2); });", True),
        ("a.test.js", "it('adds', () => { expect(true).toBe(true); });", True),
        ("a.test.js", "it('adds', () => { expect(add(1, 2)).toBe(3); });", False),
        ("a.test.js", "test('adds', t => { t.is(add(1, 2), 3); });", False),
        ("a.test.js", "function sums() {}\ntest('adds', () => { sums(1, 2); });", False),
        ("a_test.go", "func TestA(t *testing.T) { t.Log(Add(1, 2)) }", True),
        ("a_test.go", 'func TestA(t *testing.T) { if Add(1, 2) != 3 { t.Error("no") } }', False),
        ("a.rs", "#[test]\nfn adds() { add(1, 2); assert!(true); }", True),
        ("a.rs", "#[test]\n#[should_panic]\nfn adds() { add(1, 2); }", False),
        ("a_spec.rb", "it 'adds' do end", False),
    ],
)
def test_other_languages(path, source, weak):
    assert bool(weak_tests(path, source)) == weak
