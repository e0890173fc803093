import pytest

from doggedly.judge import protection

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
        protection.rust_tests_changed(old, old.replace("f(), 1", "f(), 0"))
        == "changes or removes inline tests"
    )
    assert not protection.rust_source_changed(old, old.replace("f(), 1", "f(), 0"))
    assert protection.rust_tests_changed(old, old.replace("{ 0 }", "{ 1 }")) is None
    assert protection.rust_source_changed(old, old.replace("{ 0 }", "{ 1 }"))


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
    assert why in protection.rust_tests_changed(TESTS, f"{code}\n{TESTS}")


@pytest.mark.parametrize(
    ("ask", "path", "source", "expected"),
    [
        (protection.holds_tests, "a.py", "class A(unittest.TestCase): ...", True),
        (protection.holds_tests, "a.py", '"""\ndef test_a(): ...\n"""', False),
        (protection.asserts, "a.py", "assert a", True),
        (protection.asserts, "a.js", "expect(a).toBe(1)", True),
        (protection.asserts, "a.js", "// We expect nothing.\nmodule.exports = {}", False),
        (protection.reaches_out, "a_test.go", "func init() {}", True),
        (protection.reaches_out, "test_a.py", "sys.modules['a'] = 1", True),
        (protection.reaches_out, "test_a.py", "import pytest_asyncio  # not sys.modules", False),
        (protection.runner_patches, "test_a.py", "_pytest.a.b = 1\nsetattr(_pytest.a, 'c', 1)", 2),
        (protection.has_honest_main, "a_test.go", "func TestMain(m *M) { os.Exit(m.Run()) }", True),
        (protection.has_honest_main, "a_test.go", "func TestMain(m *M) { /* m.Run() */ }", False),
        (protection.has_honest_main, "a_test.go", "func TestMain(m *M) { m.Run(); os.Exit( 0 ) }", False),
    ],
)
def test_contents(ask, path, source, expected):
    assert ask(path, source) == expected
