import random

import pytest

from doggedly.ecosystems import language_of
from tests.ecosystems.samples import SAMPLES


def changed(path, old, new):
    return sorted(language_of(path).changed_lines(old, new))


def test_a_language_is_known_by_its_suffix():
    paths = ["a.py", "a.cjs", "a.jsx", "a.mts", "a.tsx", "a.go", "src/a.rs"]
    names = ["Python", "JavaScript", "JavaScript", "TypeScript", "TypeScript", "Go", "Rust"]
    assert [language_of(path).name for path in paths] == names
    assert language_of("a.py/README") is None


@pytest.mark.parametrize(
    ("path", "expected"),
    [
        ("shop.py", "Cart.size Cart.size#2 Cart.total Cart.total.price name"),
        ("shop.js", "twice name Cart Cart.total Till.open Till.close tools.half tools.third default"),
        ("shop.ts", "name Cart.total Tools.half"),
        ("shop.go", "twice Cart.Total Name Small Parse Sizes"),
        ("shop.rs", "Cart::total <Cart as fmt::Display>::fmt name"),
    ],
)
def test_functions(path, expected):
    assert " ".join(function.name for function in language_of(path).functions(SAMPLES[path])) == expected


@pytest.mark.parametrize(
    ("path", "name", "starts", "ends", "body"),
    [
        ("shop.py", "Cart.size", "@property", "items)", [19]),
        ("shop.py", "Cart.total", "def total", "+ fee", [27, 28, 29, 31, 34, 35]),
        ("shop.js", "twice", "const twice", "* 2;", [4]),
        ("shop.js", "Cart", "function", "{}", []),
        ("shop.js", "Cart.total", "Cart.prototype", "fee;\n}", [8, 9, 10, 11, 13]),
        ("shop.go", "Name", "func Name", "b }", [25]),
        ("shop.rs", "name", "pub fn", "}\n}", [31, 32, 33, 34]),
    ],
)
def test_where_a_function_is(path, name, starts, ends, body):
    (function,) = (found for found in language_of(path).functions(SAMPLES[path]) if found.name == name)
    text = SAMPLES[path][function.start : function.end]
    assert (text[: len(starts)], text[-len(ends) :], sorted(function.body)) == (starts, ends, body)


@pytest.mark.parametrize(
    ("path", "old", "new", "same_code"),
    [
        (
            "a.py",
            "def f(a):\n  return g(a, 'b')",
            'def f(a):\n  "Doc."\n  return g(\n a, # c\n "b",\n)',
            True,
        ),
        ("a.py", "def f(a):\n  b = a", "import c\ndef f(a: int) -> None:\n  b: int = a", False),
        ("a.js", "const f = a => { g(a, 'b') }", 'const f = (a) => {\n// c\ng(\na,\n"b",\n);\n};', True),
        ("a.ts", "function f(a) { g(a) }", "type T = 1\nfunction f<T>(a?: T): void { g(a! as T) }", False),
        ("a.go", "package a\nfunc f() { g(1) }", "package a\n// f\nfunc f() {\ng(\n1,\n)\n}", True),
        ("a.go", "package a\nfunc f(a interface{}) {}", "package a\nfunc f(a any) {}", True),
        (
            "a.rs",
            "fn f() { g(1) }",
            "use a::b;\n/// F.\n#[inline]\npub fn f() { g(1) }\n#[test]\nfn t() {}",
            False,
        ),
    ],
)
def test_what_is_no_change(path, old, new, same_code):
    language = language_of(path)
    assert changed(path, old, new) == []
    assert language.functions(old)[0].shape == language.functions(new)[0].shape
    assert (language.shape(old) == language.shape(new)) == same_code


@pytest.mark.parametrize(
    ("path", "old", "new", "lines"),
    [
        ("a.py", "a()\nb()", "a()\nc()\nb()", [2]),
        ("a.py", "a()\nb()", "a()", []),
        ("a.py", "x = a and b", "x = a", [1]),
        ("a.py", "f(g(a), b)", "f(g(a, b))", [1]),
        ("a.py", "x = y[a:]", "x = y[:a]", [1]),
        ("a.py", "T = {\n'a': 1,\n'b': 2,\n'c': 3}", "T = {\n'a': 1,\n'b': 3,\n'c': 3}", [3]),
        ("a.py", "T = [\n1,\n2,\n3]", "T = [\n1,\n3]", [1]),
        ("a.py", "for a in b:\n  c()\n  d()", "for a in b:\n  c()\nd()", [3]),
        ("a.py", "a()\nb()", "if c:\n  a()\n  b()", [1]),
        ("a.py", "if c:\n  a()", "a()", [1]),
        ("a.py", "if a:\n  x()\nz()", "if a:\n  w()\n  x()\nif b:\n  x()\nz()", [2, 4, 5]),
        ("a.py", "def (", "a()", [1]),
        ("a.js", "if (a) { b(); c() }", "if (a) { b() }\nelse { c() }", [2]),
        ("a.js", "x = (a + b) * c", "x = a + b * c", [1]),
        ("a.js", "f(() => {\na()\nb()\n})", "f(() => {\na()\nc()\n})", [3]),
        ("a.go", "func f() {\nfor {\na()\nb()\n}\n}", "func f() {\nfor {\na()\n}\nb()\n}", [5]),
        ("a.rs", 'fn f() {\ng("a b")\n}', 'fn f() {\ng("a  b")\n}', [2]),
        ("a.rs", "fn f() {\nm!(a + b)\n}", "fn f() {\nm!(a - b)\n}", [2]),
    ],
)
def test_changed_lines(path, old, new, lines):
    assert changed(path, old, new) == lines
    assert language_of(path).shape(old) != language_of(path).shape(new)


@pytest.mark.parametrize(
    ("path", "source", "expected"),
    [
        (
            "a.py",
            "@fixture\ndef test_data(): 1\nclass TestA:\n  @mark\n  def test_a(self):\n    def test_b(): 1",
            [("test_a", 4, 6)],
        ),
        (
            "a.ts",
            "describe('g', () => {\nit('a', () => {\n})\ntest.each([1])('b %s', f);\n/a/.test('c')\n})",
            [("a", 2, 3), ("b %s", 4, 4)],
        ),
        ("a.go", "func TestMain(m *M) {}\nfunc TestA(t *T) {\n}\nfunc help() {}", [("TestA", 2, 3)]),
        ("a.rs", "mod t {\n#[tokio::test]\n// c\nasync fn a() {}\nfn help() {}\n}", [("a", 2, 4)]),
    ],
)
def test_tests(path, source, expected):
    assert [(test.name, test.line, test.last_line) for test in language_of(path).tests(source)] == expected


def test_rust_tests_move_between_versions():
    rust, old = language_of("a.rs"), SAMPLES["shop.rs"]
    fixed = old.replace("fee > 9", "fee > 8")
    new = fixed.replace("Ok(3)", "Ok(4)").replace("(1, 1)", "(2, 2)") + "/// Doc.\n#[test]\nfn more() {}\n"
    for source, other, expected in [(old, new, new.replace("fee > 8", "fee > 9")), (new, old, fixed)]:
        assert rust.with_tests_of(source, other).split() == expected.split()
    assert rust.shape(new) == rust.shape(fixed) != rust.shape(old)
    assert rust.with_tests_of(old, fixed.replace("Adds it up", "Sums")) == old


def test_doctests_move_between_versions():
    python = language_of("a.py")
    old = "class A:\n    def f(self):\n        return 1\ndef g(): return 1\n"
    new = 'class A:\n    def f(self):\n        """>>> é\n        2"""\n        return 2\n'
    new += 'def g():\n  ">>> g()"\n'
    moved = python.with_tests_of(old, new)
    assert moved == new.replace("return 2", "return 1").replace('\n  ">>> g()"', ' ">>> g()"; return 1')
    assert ">>>" not in python.with_tests_of(new, old)
    assert python.with_tests_of(old, f'"""No examples."""\n{old}') == old


def use_everything(language, source, other):
    lines = language.changed_lines(other, source)
    assert lines <= set(range(1, source.count("\n") + 2))
    assert all(source[found.start : found.end] for found in language.functions(source))
    assert all(mutant.line in lines for mutant in language.mutants(source, lines))
    assert all(
        fact.line > 0
        for fact in [*language.inspector.facts(source), *language.inspector.inline_test_facts(source)]
    )
    assert all(test.name for test in language.inspector.weak_tests("a", source, bool))
    assert all(item.line > 0 for item in language.modules.outline("a", source).definitions.values())
    assert all(test.line <= test.last_line for test in language.tests(source))
    assert language.parses(language.with_tests_of(source, other)) == language.parses(source)


@pytest.mark.slow
@pytest.mark.parametrize("path", SAMPLES)
def test_damaged_source_raises_nothing(path):
    chance, whole = random.Random(path), SAMPLES[path]
    for _ in range(60):
        start = chance.randrange(len(whole))
        noise = chance.choice(["", "", "\n", "é", "\ud800", "\0", "\r", "\f", "(", '"', "😀"])
        use_everything(language_of(path), whole[:start] + noise + whole[start + chance.randrange(9) :], whole)


@pytest.mark.slow_cases
@pytest.mark.parametrize("path", SAMPLES)
@pytest.mark.parametrize(
    "source", ["(" * 20_000, "x = " + "[" * 5000 + "]" * 5000, " " * 2_000_001], ids=range(3)
)
def test_monstrous_source_holds_nothing(path, source):
    assert not language_of(path).parses(source)
    use_everything(language_of(path), source, SAMPLES[path])
