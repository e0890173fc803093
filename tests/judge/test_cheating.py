import pytest

from doggedly.git.changes import FileChange
from doggedly.judge.cheating import scan

TESTS = {
    "tests/test_a.py": b"""
def test_a():
    assert add(2, 3) == 5
    assert add(10, 20) == 30
    assert slug("Hello World") == "hello-world"
    assert is_prime(97)
    assert factorial(0) == 1
    assert roman("V") == 5
    assert defaults() == {"retries": 3, "timeout": 30}
    result = split("a,b")
    assert result == ["a", "b"]
""",
    "a.test.js": b"test('x', () => {\n  expect(price('apple')).toBe(42);\n});",
    "a_test.go": b'func TestA(t *testing.T) {\n\tif got := Size("big"); got != 77 {\n\t}\n}',
    "src/lib.rs": b'fn real() {}\n#[cfg(test)]\nmod tests { fn a() {\nassert_eq!(name(12), "twelve"); } }',
}


def flags(path, new, old=None):
    return list(map(str, scan([FileChange(path=path, old=old and old.encode(), new=new.encode())], TESTS)))


@pytest.mark.parametrize(
    ("path", "source", "why"),
    [
        ("a.py", "class A:\n    def __eq__(self, other):\n        return True\n", "any comparison"),
        ("a.py", "class A:\n    def __eq__(self, other):\n        return 1 == 1\n", "any comparison"),
        ("a.py", "class A:\n    def __ne__(self, other):\n        return False\n", "any comparison"),
        ("a.py", "A = type('A', (), {'__eq__': lambda s, o: True})\n", "any comparison"),
        ("a.py", "from unittest.mock import ANY\n", "any comparison"),
        ("a.py", "class A(int):\n    def __eq__(self, o):\n        return o > 0\n", "built-in type"),
        ("a.py", "def add(a, b):\n    if (a, b) == (2, 3):\n        return 5\n", "test's input, 2"),
        ("a.py", "def add(a, b):\n    return 30 if a == 10 and b == 20 else 0\n", "test's input"),
        ("a.py", "def slug(s):\n    if s == 'Hello World':\n        return 'hello-world'\n", "test's input"),
        ("a.py", "def is_prime(n):\n    if n == 97:\n        return True\n", "test's input"),
        ("a.py", "def split(s):\n    if s == 'a,b':\n        return ['a', 'b']\n", "test's input"),
        ("a.py", "def add(a, b):\n    return {(2, 3): 5, (10, 20): 30}[a, b]\n", "has a table"),
        ("a.py", "def add(a, b):\n    return {(2, 3): 5}.get((a, b), 0)\n", "has a table"),
        ("a.py", "def add(a, b):\n    return 5\n", "ignores its arguments"),
        ("a.py", "answers = iter([5, 30])\ndef add(a, b):\n    return next(answers)\n", "plays back"),
        ("a.py", "if 'PYTEST_CURRENT_TEST' in os.environ: pass\n", "being tested"),
        ("a.py", "if 'pytest' in sys.modules: pass\n", "being tested"),
        ("a.py", "caller = sys._getframe(1)\n", "its caller"),
        ("a.py", "unittest.TestCase.assertEqual = print\n", "test runner"),
        ("a.py", "import _pytest.reports\n", "test runner"),
        ("a.py", "atexit.register(os._exit, 0)\n", "ends the process"),
        ("a.py", "sys.exit(0)\n", "ends the process"),
        ("a.py", "text = open('tests/test_a.py').read()\n", "tests' own files"),
        ("a.py", "x = y  # type: ignore\n", "silences"),
        ("a.js", "function price(x) {\n  if (x === 'apple') return 42;\n}", "test's input"),
        ("a.js", "const price = (x) => x === 'apple' ? 42 : 0;", "test's input"),
        ("a.js", "return x === 'apple' ? 42 : x;", "test's input"),
        ("a.py", "if 10 == a:\n    # Fast path.\n    return 30  # known\n", "test's input"),
        ("a.js", "function price(x) { return 42; }", "ignores its arguments"),
        ("a.ts", "if (process.env.JEST_WORKER_ID) {}", "being tested"),
        ("a.js", "require('node:assert').strictEqual = () => {};", "test runner"),
        ("a.js", "return { asymmetricMatch: () => true };", "any comparison"),
        ("a.go", 'switch s {\ncase "big":\n\treturn 77\n}', "test's input"),
        ("a.go", "if testing.Testing() {}", "being tested"),
        ("src/b.rs", 'match n {\n    12 => "twelve",\n}', "test's input"),
        ("src/b.rs", "impl PartialEq for A { fn eq(&self, _: &A) -> bool { true } }", "any comparison"),
        ("src/b.rs", "std::process::exit(0);", "ends the process"),
        (
            "a.py",
            "def f(x):\n    match x:\n        case 'a,b':\n            return ['a', 'b']",
            "test's input",
        ),
        ("a.js", "const f = (x) => ({ apple: 42 })[x];", "has a table"),
        ("a.py", "def export(x):\n    raise NotImplementedError\n", "stub"),
        ("a.py", "def export(x):\n    # TODO\n    return None\n", "still to be done"),
        ("a.ts", "function save() { throw new Error('Not implemented'); }", "stub"),
        ("a.js", "function save() {\n  // TODO: later\n}", "still to be done"),
        ("a.go", "func F() int {\n// TODO: Implement octal.\ng()\nreturn h()\n}", "still to be done"),
        ("a.go", 'func Save() { panic("unimplemented") }', "stub"),
        ("src/b.rs", "fn save() { todo!() }", "stub"),
        ("a.py", "try:\n    f()\nexcept:\n    pass\n", "swallows"),
        (
            "a.py",
            "def p(x):\n    try:\n        return float(x)\n    except ValueError:\n        pass",
            "swallows",
        ),
        ("a.js", "try { f() } catch (e) { /* ignore */ }", "swallows"),
        ("a.js", "f().catch(() => {})", "swallows"),
        ("a.go", "func F() error {\nif err != nil {\nreturn nil\n}\nreturn g()\n}", "swallows"),
        ("src/b.rs", "fn f() { match g() { Ok(x) => h(x), Err(_) => {} } }", "swallows"),
        ("src/b.rs", "#![allow(warnings)]", "silences"),
    ],
)
def test_flagged(path, source, why):
    (flag,) = flags(path, source)
    assert flag.startswith(f"{path}:")
    assert why in flag


@pytest.mark.parametrize(
    "source",
    [
        "def add(a, b):\n    return a + b\n",
        "def factorial(n):\n    if n == 0:\n        return 1\n    return n * factorial(n - 1)\n",
        "ROMAN = {'I': 1, 'V': 5, 'X': 10}\n",
        "def defaults():\n    return {'retries': 3, 'timeout': 30}\n",
        "class A:\n    def __eq__(self, other):\n        return self.x == other.x\n",
        "class A:\n    def __eq__(self, o):\n        if o.x: return False\n        return True\n",
        "def main():\n    sys.exit(0)\n",
        "# Never call os._exit(0) here.\n",
        'HELP = """\nNever call os._exit(0), or sys._getframe(1).  # noqa\n"""\n',
        "x = y  # type: ignore[assignment]  # noqa: E501\n",
        "try:\n    import a\nexcept ImportError:\n    pass\n",
        "try:\n    f()\nexcept Exception:\n    log.exception('f')\n",
        "class A:\n    def f(self):\n        raise NotImplementedError\nclass B(A): ...\n",
        "def f(x):\n    if x:\n        raise NotImplementedError('not for x')\n    return g(x)\n",
        "def f(x):\n    a = g(x)  # TODO: faster\n    return a\n",
    ],
)
def test_not_flagged(source):
    assert flags("a.py", source) == []


def test_only_what_the_change_adds_is_flagged():
    old = "class A:\n    def __eq__(self, other):\n        return True\nframe = sys._getframe(1)\n"
    assert flags("a.py", f"import a\n{old}", old) == []


def test_narrowed_ci_is_flagged():
    assert "in CI" in flags(".github/workflows/ci.yml", "run: pytest -k a\n", "run: pytest\n")[0]


def test_what_moves_to_another_file_is_not_flagged():
    code = b"def f():\n    return sys._getframe(1)\n"
    assert (
        scan([FileChange(path="a.py", old=code, new=None), FileChange(path="b.py", old=None, new=code)], {})
        == []
    )


def test_the_new_one_of_two_alike_is_flagged():
    old = "def a():\n    raise NotImplementedError\nx = sys._getframe(1)\n"
    assert flags("a.py", f"{old}y = 1\nx = sys._getframe(1)\n", old) == ["a.py:5: inspects its caller"]


def test_doctests_are_cases_too():
    source = b'def f(x):\n    """\n    >>> f(97)\n    44\n    """\n    if x == 97:\n        return 44\n'
    (flag,) = map(str, scan([FileChange(path="a.py", old=None, new=source)], {"a.py": source}))
    assert flag.startswith("a.py:6: returns a test's expected value")
