import textwrap

import pytest

from doggedly.judge import weak_tests as module


def weak_tests(*arguments):
    return list(map(str, module.weak_tests(*arguments)))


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
        "warnings.simplefilter('error')\nf()",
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


@pytest.mark.parametrize(
    ("path", "imports", "weak"),
    [
        ("test/a.test.js", "import { slug } from '../src/utils.js';", True),
        ("test/a.test.js", "const { slug } = require('../helpers');", True),
        ("src/utils.test.ts", "import { slug } from './utils';", True),
        ("test/a.test.js", "import { other } from './utils.js';", True),
        ("test/a.test.js", "import { slug } from './utils.js';", False),
        ("src/a.test.ts", "import { slug } from './test-utils';", False),
        ("tests/test_a.py", "from shop.helpers import slug", True),
        ("tests/test_a.py", "from contest import slug", True),
        ("shop/tests/test_a.py", "from ..text import slug", True),
        ("tests/test_a.py", "from helpers import slug", False),
        ("tests/test_a.py", "from tests.utils import slug", False),
    ],
)
def test_only_the_tests_own_helpers_get_the_benefit_of_the_doubt(path, imports, weak):
    test = "def test_a():\n    slug('a')" if path.endswith(".py") else "test('a', () => { slug('a'); });"
    assert bool(weak_tests(path, f"{imports}\n{test}\n")) == weak
