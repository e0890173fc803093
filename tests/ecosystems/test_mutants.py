import json
import subprocess

import pytest

from doggedly.ecosystems import language_of
from doggedly.ecosystems.common.mutants import UNALTERABLE
from tests.ecosystems.samples import SAMPLES


def mutants(path, source, lines=range(1, 100)):
    return language_of(path).mutants(source, lines)


def told(path, source, lines=range(1, 100)):
    return [mutant.description for mutant in mutants(path, source, lines)]


@pytest.mark.parametrize("path", SAMPLES)
def test_every_mutant_parses_differs_and_keeps_its_lines(path):
    language, source = language_of(path), SAMPLES[path]
    found = mutants(path, source)
    assert {mutant.kind for mutant in found} >= {"value", "condition", "operator", "constant", "statement"}
    for mutant in found:
        wrong = mutant.applied(source)
        assert language.parses(wrong), mutant
        assert wrong.count("\n") == source.count("\n")
        assert mutant.line in language.changed_lines(source, wrong), mutant


@pytest.mark.parametrize(
    ("path", "line", "expected"),
    [
        ("shop.py", 28, ["`fee < 0` negated", "`fee < 0` always false", "`<` as `<=`", "`0` as `1`"]),
        ("shop.py", 29, ['without `raise ValueError("é is negative")`']),
        ("shop.py", 32, ['a wrong value for `RATES["é"] * item`', "`*` as `+`"]),
        ("shop.js", 11, ["without `fee += item`", "`+=` as `-=`"]),
        ("shop.go", 17, ["no error returned"]),
        ("shop.go", 25, ['`a + b` as `(a + b) + "X"`']),
        ("shop.rs", 22, ["`Ok(fee)` as `Ok(fee).map(|v| v.wrapping_add(1))`"]),
    ],
)
def test_the_mutants_of_a_line(path, line, expected):
    assert told(path, SAMPLES[path], [line]) == expected


@pytest.mark.parametrize(
    ("path", "source"),
    [
        ("a.py", "__all__ = ['a']\n__version__ = '1'\nx: Literal[1]\nif __name__ == '__main__':\n  f(1)"),
        ("a.py", "def f(a: Literal[1]):\n  'Doc.'\n  assert a > 1\n  if a > 2:\n    self.log.info('a')"),
        ("a.py", "def f(a):\n  msg = 'a'\n  warnings.warn(msg, stacklevel=2)\n  a.close()\n  return None"),
        ("a.js", "function f(a) { console.warn('a' + 1); const timeout = 5; const b = require('b') }"),
        ("a.ts", "type A = 1; interface B { c: 'd' }; let e: 2; declare const f = 3"),
        ("a.go", 'func f(n int) { log.Printf("a", n+1); m := make(map[int]int, n*2); _ = m }'),
        ("a.rs", 'fn f(n: [u8; 2]) { debug_assert!(n > 1); warn!("a"); let v = Vec::with_capacity(8); }'),
    ],
)
def test_what_no_test_should_check_is_left_alone(path, source):
    assert told(path, source) == []


@pytest.mark.parametrize(
    ("path", "source", "absent"),
    [
        ("a.py", "def f(x, top):\n  if x > top:\n    return top", "`>` as `>=`"),
        ("a.js", "function f(x, top) { if (x > top) { x = top } }", "`>` as `>=`"),
        ("a.py", "def f(i):\n  while i < 9:\n    i += 1", "without `i += 1`"),
        ("a.go", "func f(i int) { for i < 9 { i++ } }", "without `i++`"),
        ("a.js", "const f = (a) => { a.sort((x, y) => x - y) }", "a wrong value for `x - y`"),
        ("a.js", "a.sort((x, y) => { return x - y })", "a wrong value for `x - y`"),
        ("a.js", "app.get('/', (req, res) => { return res.end() })", "a wrong value for `res.end()`"),
        ("a.js", "on('a', (e) => { if (e) return stop(); go() })", "a wrong value for `stop()`"),
    ],
)
def test_equivalent_and_endless_mutants_are_left_out(path, source, absent):
    assert told(path, source)
    assert absent not in told(path, source)


def wrong_python(value):
    source = "list = type = None\ndef f(x):\n    return x\n"
    (mutant,) = mutants("a.py", source, [3])
    names = {}
    exec(mutant.applied(source), names)
    return names["f"](value)


@pytest.mark.parametrize(
    "value", [True, 0, 2.5, "", "a", b"a", [], [1], [1, 2], (), (1, "a"), {}, {"a": 1}, {1}]
)
def test_a_wrong_python_value_has_the_same_type(value):
    wrong = wrong_python(value)
    assert wrong != value
    assert type(wrong) is type(value)
    assert wrong or value is True


@pytest.mark.parametrize("value", [object(), float("inf"), {"a": object()}])
def test_a_python_value_that_cannot_be_altered_crashes(value):
    with pytest.raises(BaseException, match=UNALTERABLE):
        wrong_python(value)


def test_wrong_javascript_values():
    source = "function f(x) { return x }"
    (mutant,) = mutants("a.js", source)
    values = "[true, 1, 'a', null, undefined, [], [1, 2], {}, {a: 1}, Promise.resolve(1), new Map(), NaN]"
    script = f"""{mutant.applied(source)}
        Promise.all({values}.map(async (x) => f(x)).map((p) => p.catch((e) => e.message)))
          .then((all) => console.log(JSON.stringify(all)))"""
    printed = subprocess.run(["node", "-e", script], capture_output=True, check=True).stdout
    assert json.loads(printed) == [
        False,
        2,
        "aX",
        "X",
        "X",
        [0],
        [2],
        {"X": 0},
        {"a": 2},
        2,
        *[UNALTERABLE] * 2,
    ]


def test_go_mutants_compile_and_pass_vet(tmp_path):
    (tmp_path / "go.mod").write_text("module shop\ngo 1.18\n")
    for n, mutant in enumerate(mutants("shop.go", SAMPLES["shop.go"])):
        (tmp_path / f"m{n}").mkdir()
        (tmp_path / f"m{n}/shop.go").write_text(mutant.applied(SAMPLES["shop.go"]))
    vet = subprocess.run(
        ["go", "vet", "-bools", "-printf", "./..."], cwd=tmp_path, capture_output=True, text=True
    )
    assert (vet.returncode, vet.stderr) == (0, "")


def test_rust_mutants_compile(tmp_path):
    versions = [mutant.applied(SAMPLES["shop.rs"]) for mutant in mutants("shop.rs", SAMPLES["shop.rs"])]
    (tmp_path / "all.rs").write_text("".join(f"pub mod m{n} {{ {text} }}" for n, text in enumerate(versions)))
    command = ["rustc", "--edition=2021", "--crate-type=lib", "--emit=metadata", "all.rs"]
    built = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert (built.returncode, built.stderr) == (0, "")


@pytest.mark.parametrize(
    ("path", "source", "unread"),
    [
        ("a.ts", 'export type * from "./x";\nfunction f(a: number) {\n  return a + 1;\n}\n', {1}),
        ("a.tsx", "const A = () => <p>Terms & conditions</p>;\nfunction f(a) {\n  return a + 1;\n}\n", {1}),
        ("a.ts", 'const a = load<typeof import("x")>();\nfunction f(a) {\n  return a + 1;\n}\n', {1}),
        ("a.go", "package a; var p = new(42)\nfunc f(a int) int {\n\treturn a + 1\n}\n", {1}),
        ("a.rs", 'unsafe extern "C" { pub safe fn g(); }\nfn f(a: i32) -> i32 {\n    a + 1\n}\n', {1}),
        ("a.py", "lazy import json\ndef f(a):\n    return a + 1\n", {1}),
        ("a.py", "type Cents[T = int] = int\ndef f[T](a: T):\n    return a + 1\n", set()),
        ("a.py", "a = t'{b}'\ndef f(a):\n    return a + 1\ntry: pass\nexcept A, B: pass\n", set()),
    ],
)
def test_syntax_that_is_newer_than_the_grammar_costs_only_its_own_lines(path, source, unread):
    assert language_of(path).unread_lines(source) <= unread
    assert "f" in [each.name for each in language_of(path).functions(source)]
    assert "`+` as `-`" in told(path, source, [3])


def test_a_statement_that_this_build_may_leave_out_has_no_mutant():
    source = "fn f(a: &mut i32) {\n    #[cfg(windows)]\n    {\n        *a += 1;\n    }\n    *a += 2;\n}\n"
    assert (told("a.rs", source, [4]), bool(told("a.rs", source, [6]))) == ([], True)


def test_what_a_callback_returns_at_its_end_is_altered():
    assert "a wrong value for `String(pid)`" in told(
        "a.js", "token('p', function (a) { return String(pid) })"
    )


@pytest.mark.parametrize(
    ("function", "expected"),
    [
        ("Unwrap() error { return p.err }", ["`p.err` as `nil`"]),
        ("Next() *Node { return p.next }", ["`p.next` as `nil`"]),
        ("Close() error { return p.file.Close() }", []),
    ],
)
def test_a_go_accessor_has_a_mutant(function, expected):
    assert told("a.go", f"package a\nfunc (p P) {function}\n", [2]) == expected


@pytest.mark.parametrize(
    ("path", "source", "count"),
    [
        ("a.py", 'def f(a): return "x %s" % a', 1),
        ("a.py", 'def f(a): return "x {}".format(a)', 1),
        ("a.py", 'def f(a): return "s" + a', 2),
        ("a.js", 'function f(a) { return a + "s" }', 1),
        ("a.js", 'function f(a) { return g(a + "s") }', 2),
        ("a.rs", 'fn f(a: u8) -> String { format!("{}!", a) }', 1),
        ("a.go", 'package a; func f(a int) string { return fmt.Sprintf("%d!", a) }', 1),
    ],
)
def test_an_x_at_the_end_of_a_text_is_one_mutant(path, source, count):
    assert len(told(path, source, [1])) == count
