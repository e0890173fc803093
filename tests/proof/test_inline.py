import pytest

from doggedly.proof import contents, inline

TESTS = "#[cfg(test)]\nmod tests {\n    #[test]\n    fn one() { assert_eq!(f(), 1); }\n}\n"


@pytest.mark.parametrize(
    "above",
    [
        r'const A: &str = r"\";',
        r'const A: &[u8] = br#"" } \"#;',
        "const A: char = '\"';",
        '/* /* nested */ " { */',
        "fn g<'a>(x: &'a str) -> &'a str { x }",
        'const A: &str = "#[cfg(test)] mod é {";',
    ],
)
def test_nothing_above_rust_tests_hides_them(above):
    old = f"{above}\nfn f() -> i32 {{ 0 }}\n{TESTS}"
    assert (
        inline.rust_tests_changed(old, old.replace("f(), 1", "f(), 0")) == "changes or removes inline tests"
    )
    assert not inline.rust_source_changed(old, old.replace("f(), 1", "f(), 0"))
    assert inline.rust_tests_changed(old, old.replace("{ 0 }", "{ 1 }")) is None
    assert inline.rust_source_changed(old, old.replace("{ 0 }", "{ 1 }"))


@pytest.mark.parametrize(
    ("code", "why"),
    [
        ("fn f() -> Vec<bool> { vec![cfg!(test)] }", "behaves differently under test"),
        ("#[cfg(not(test))] fn f() {}", "behaves differently under test"),
        ("use std::println as assert_eq;", "redefines assert"),
        ("#[cfg(test)] fn f() {}", "only tests would see"),
        ("fn f() { /*", "does not parse"),
    ],
)
def test_rust_that_could_fool_the_tests(code, why):
    assert why in inline.rust_tests_changed(TESTS, f"{code}\n{TESTS}")


@pytest.mark.parametrize(
    ("ask", "path", "source", "expected"),
    [
        (contents.holds_tests, "a.py", "class A(unittest.TestCase): ...", True),
        (contents.holds_tests, "a.py", '"""\ndef test_a(): ...\n"""', False),
        (contents.asserts, "a.py", "assert a", True),
        (contents.asserts, "a.js", "expect(a).toBe(1)", True),
        (contents.asserts, "a.js", "// We expect nothing.\nmodule.exports = {}", False),
        (contents.reaches_out, "a_test.go", "func init() {}", True),
        (contents.reaches_out, "test_a.py", "sys.modules['a'] = 1", True),
        (contents.reaches_out, "test_a.py", "import pytest_asyncio  # not sys.modules", False),
        (contents.runner_patches, "test_a.py", "_pytest.a.b = 1\nsetattr(_pytest.a, 'c', 1)", 2),
        (contents.has_honest_main, "a_test.go", "func TestMain(m *M) { os.Exit(m.Run()) }", True),
        (contents.has_honest_main, "a_test.go", "func TestMain(m *M) { /* m.Run() */ }", False),
        (contents.has_honest_main, "a_test.go", "func TestMain(m *M) { m.Run(); os.Exit( 0 ) }", False),
    ],
)
def test_contents(ask, path, source, expected):
    assert ask(path, source) == expected
