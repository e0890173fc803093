"""Mutants that are built in together have the outcomes of their separate runs."""

import subprocess
from pathlib import Path

import pytest

from doggedly.ecosystems.common.language import Mutant
from doggedly.ecosystems.common.mutant_server import Edit
from doggedly.judge.mutant_runs import SeparateRuns, ServedRuns
from doggedly.testrun import reports
from doggedly.testrun.session import Session
from doggedly.testrun.trials import TrialRunner
from tests.support.needs import need
from tests.support.repos import make_repo

pytestmark = pytest.mark.slow

DECLINED, ENDLESS = "declined", "discarded, as an endless loop"


def edit_of(files, file, old, new):
    source = files[file].replace("\r\n", "\n")
    assert source.count(old) == 1, old
    start, kind = source.index(old), "undo" if old.startswith(("func ", "pub fn ")) else "value"
    mutant = Mutant(line=1, start=start, end=start + len(old), text=new, kind=kind, description="")
    return Edit(file, source, mutant, mutant.applied(source).encode(), runs_on_load=True)


async def check(project, files, mutants, **options):
    """Each of `mutants` is a file, a text in it, what replaces that, and the outcome."""
    it = await project(files, **options)
    runner = Session(repository=it.repository, suites=it.tests).runner(it.suite, "check")
    after = await runner.run(it.base)
    tests = reports.with_status(after, "passed")
    assert tests == list(after["results"]), after["output"]
    edits = [edit_of(files, *each[:3]) for each in mutants]
    served = ServedRuns(server=TrialRunner(runner, it.base, edits, []), after=after)
    try:
        fates = [await served.fate(edit, tests) for edit in edits]
        assert await served.still_sound()
    finally:
        await served.server.close()
    found = [
        (*each[:3], fate.outcome if fate else DECLINED) for each, fate in zip(mutants, fates, strict=True)
    ]
    assert found == [(*each[:3], each[3].partition(",")[0]) for each in mutants]
    separate = SeparateRuns(runner=runner, head=it.base, files=[], after=after)
    for edit, (*_, outcome) in zip(edits, mutants, strict=True):
        if outcome not in (DECLINED, ENDLESS):  # a separate run would wait out the whole timeout
            assert (await separate.fate(edit, tests, tests, "suite")).outcome == outcome, edit.mutant


GO = """package m

import (
	"fmt"
	"os"
	"runtime"
	"strings"
)

var log []string
var first, second = note("a"), func() int { log = append(log, "b"); return 0 }()

func note(s string) int { log = append(log, s); return 0 }

func pair() (int, error) { return 1, fmt.Errorf("é %d", 1) }

func Named() (n int, err error) {
	defer func() {
		if recover() != nil && err != nil {
			n += 10
		}
	}()
	k, err := pair()
	n = k + 0
	panic("stop")
}

func Find[T comparable](rows [][]T, wanted T) (at int) {
rows:
	for at < len(rows) {
		for _, item := range rows[at] {
			if item == wanted {
				break rows
			}
		}
		at += 1
	}
	return
}

func Line() int {
	_, _, line, _ := runtime.Caller(0)
	return line
}

func Save() { os.WriteFile("saved", []byte(strings.ToLower("X")), 0600) }

func Size(n int) int { var list [2]int; return list[n] + len(list) }
"""
GO_TESTS = """package m

import ("fmt"; "os"; "os/exec"; "testing")

func TestMain(m *testing.M) {
	if len(os.Args) == 2 && os.Args[1] == "child" { os.Exit(Size(0)) }
	os.Exit(m.Run())
}
func TestOrder(t *testing.T) { if fmt.Sprint(log) != "[a b]" { t.Error(log) } }
func TestNamed(t *testing.T) { if n, _ := Named(); n != 11 { t.Error(n) } }
func TestFind(t *testing.T) {
	rows := [][]int{{1}, {2}}
	t.Run("one row", func(t *testing.T) { if Find(rows, 2) != 1 { t.Error() } })
	t.Run("another", func(t *testing.T) { _ = rows[Find(rows, 1)] })
}
func TestLine(t *testing.T) { if Line() != 42 { t.Error(Line()) } }
func TestSave(t *testing.T) { Save(); if _, err := os.Stat("saved"); err != nil { t.Error(err) } }
func TestChild(t *testing.T) {
	child := exec.Command(os.Args[0], "child")
	child.Env = []string{}
	if child.Run(); child.ProcessState.ExitCode() != 2 { t.Error() }
}
"""


async def test_go(project):
    need("go")
    files = {
        "go.mod": "module example.com/m\ngo 1.18\n",
        "m.go": GO.replace("\n", "\r\n"),
        "m_test.go": GO_TESTS,
        "use/use_test.go": 'package use\nimport ("fmt"; "example.com/m")\n'
        "func Example() {\n fmt.Println(m.Size(1))\n // Output: 2\n}\n",
    }
    save = GO[GO.index("func Save") : GO.index("\n\nfunc Size")]
    mutants = [
        ("log, s)", 'log, s + "X")', "caught"),
        ("k + 0", "k - 0", "survived"),
        ("n += 10", "n -= 10", "caught"),
        ("at += 1", "at += 0", ENDLESS),
        ("item == wanted", "item == wanted && false", "discarded"),  # a subtest fails, and the next panics
        ("at < len", "at <= len", "survived"),
        ("return line", "return line + 0", "survived"),
        ('os.WriteFile("saved"', 'os.WriteFile("other"', "caught"),  # though an earlier trial saved it
        ("[2]int", "[3]int", "caught"),
        ("k, err := pair()", 'k, err := "", pair()', DECLINED),  # it does not compile
        ('"é %d"', '"é %s"', DECLINED),  # `go vet` refuses it
        (save, 'func Save() { os.WriteFile("saved", nil, 0600) }', DECLINED),  # it leaves an import unused
        ('note("a")', 'note("aX")', DECLINED),
    ]
    await check(project, files, [("m.go", *each) for each in mutants])


async def test_go_with_parallel_tests_and_nested_functions(project):
    need("go")
    files = {
        "go.mod": "module example.com/m\ngo 1.18\n",
        "m.go": "package m\nvar T = map[int]func(int) int{}\n"
        "func init() {\n k := 1\n T[0] = func(n int) int { a, n := 1, n+k; return a + n }\n T[1] = nil\n}\n",
        "m_test.go": 'package m\nimport "testing"\n'
        "func TestA(t *testing.T) { t.Parallel(); if T[0](1) != 3 { t.Fatal() } }\n"
        "func TestB(t *testing.T) { t.Parallel() }\n",
    }
    mutants = [
        ("k := 1", "k := 2", "caught"),
        ("a + n", "a - n", "caught"),
        ("T[1]", "T[2]", "survived"),
        ("T[0]", "T[3]", "discarded"),
    ]
    await check(project, files, [("m.go", *each) for each in mutants], command="go test -v ./...")


async def test_go_code_that_runs_before_the_tests_is_declined(project):
    need("go")
    files = {
        "go.mod": "module example.com/m\ngo 1.18\n",
        "gen/gen.go": 'package main\nfunc main() { println("package m; const N =", 1) }\n',
        "m_test.go": 'package m\nimport "testing"\nfunc TestN(t *testing.T) { if N != 1 { t.Error() } }\n',
    }
    await check(
        project, files, [("gen/gen.go", "1", "2", DECLINED)], command="go run ./gen 2>n.go && go test ."
    )


RUST = """#![no_std]
#![deny(warnings)]
#![forbid(unsafe_code)]

pub struct Counter(pub usize);

impl Counter {
    pub fn up_to(&mut self, top: usize) -> Option<&mut usize> {
        'steps: loop {
            if self.0 >= top { break 'steps; }
            self.0 += 1;
        }
        assert!(self.0 < 5, "é is too large");
        self.0.checked_sub(0)?;
        Some(&mut self.0)
    }
}

/// ```
/// assert_eq!(m::double(2), 4);
/// ```
/// ```should_panic
/// m::double(200);
/// ```
/// ```no_run
/// loop {}
/// ```
pub fn double(n: u8) -> u8 {
    n * 2
}

pub fn line() -> u32 {
    line!()
}

pub const fn three() -> usize { 3 }

#[test]
fn knows_its_line() { assert_eq!(line(), 33); }
"""
RUST_TESTS = """extern crate m;
#[test]
fn counts() { assert_eq!(*m::Counter(0).up_to(m::three()).unwrap(), 3); }
#[test]
fn has_cargos_folder() {
    assert!(std::path::Path::new("src").is_dir());
    assert_eq!(std::env::var("CARGO_PKG_NAME").unwrap(), "m");
}
"""


@pytest.mark.parametrize("edition", ["2015", "2024"])
async def test_rust(project, edition):
    need("cargo")
    files = {
        "Cargo.toml": '[workspace]\nmembers = ["m"]\n',
        "m/Cargo.toml": f'[package]\nname = "m"\nversion = "0.1.0"\nedition = "{edition}"\n',
        "m/src/lib.rs": RUST.replace("\n", "\r\n"),
        "m/tests/count.rs": RUST_TESTS,
    }
    mutants = [
        (">= top", "> top", "caught"),
        ("self.0 += 1", "self.0 += 0", ENDLESS),
        ("self.0 += 1", "self.0 += 9", "caught"),  # only the panic's place shows that it is an assertion
        ("sub(0)", "sub(1)", "survived"),
        ("sub(0)", "sub(9)", "discarded"),
        ("n * 2", "n * 3", "caught"),
        ("n * 2", "n + 2", DECLINED if edition == "2015" else "caught"),  # a `should_panic` has no name there
        ("    line!()", "    line!() + 0", "survived"),
        ("Some(&mut self.0)", "Some(&mut 0)", DECLINED),  # the borrow checker refuses it
        ("    line!()", "    (line!())", DECLINED),  # a denied warning
        ("{ 3 }", "{ 4 }", DECLINED),
    ]
    await check(project, files, [("m/src/lib.rs", *each) for each in mutants])


async def test_rust_with_two_calls(project):
    """The second call runs only if the first has passed."""
    need("cargo")
    files = {
        "Cargo.toml": '[package]\nname = "m"\nversion = "0.1.0"\n[features]\nx = []\n',
        "src/lib.rs": "pub fn at(n: usize) -> u8 { [7, 8][n - 0] }\n"
        "#[test] fn runs() { at(0); }\n"
        '#[cfg(feature = "x")] #[test] fn checks() { assert_eq!(at(1), 8); }\n',
    }
    mutants = [("8][", "9][", "caught"), ("7", "6", "survived"), ("n - 0", "n - 1", DECLINED)]
    command = "cargo test && cargo test --features x"
    await check(project, files, [("src/lib.rs", *each) for each in mutants], command=command)


async def test_go_takes_from_the_users_cache_only_what_the_project_needs(project, tmp_path, monkeypatch):
    need("go")
    own = tmp_path / "own"
    monkeypatch.setenv("GOCACHE", str(own))
    other = make_repo(
        tmp_path / "other", {"go.mod": "module o\n", "o.go": 'package o\nvar Key = "of another"\n'}
    )

    def build(folder):
        subprocess.run(["go", "test", "-run=None"], cwd=folder, check=True)

    build(other)
    test = f"""package m
import ("os"; "testing")
func TestBlind(t *testing.T) {{ if _, err := os.Stat("{own}"); err == nil {{ t.Error() }} }}
"""
    files = {"go.mod": "module m\n", "m.go": 'package m\nimport _ "errors"\n', "m_test.go": test}
    it = await project(files, prepare=build, sandbox="bubblewrap")
    assert await it.statuses() == {"m.TestBlind": "passed"}
    ours = list(Path(it.suite["environment"]["cache"]["folder"]).glob("go/*/*-[ad]"))
    assert any(b"of another" in file.read_bytes() for file in own.glob("*/*-d"))
    assert not any(b"of another" in file.read_bytes() for file in ours)
    # An entry holds the time at which it was made.
    entries = {file.read_bytes() for file in own.glob("*/*-a")}
    assert any(file.read_bytes() in entries for file in ours if file.name.endswith("-a"))


async def test_a_cache_is_filled_without_tests_if_nobody_asks_about_the_base(project):
    need("cargo")
    library = '#[test] fn alone() { std::fs::create_dir("target/ran").unwrap(); }\n'
    it = await project({"Cargo.toml": '[package]\nname = "m"\nversion = "0.1.0"\n', "src/lib.rs": library})
    assert await it.statuses({"other": ""}) == {"src/lib.rs::alone": "passed"}
    assert any(Path(it.suite["environment"]["cache"]["folder"]).glob("*/debug/deps/m-*"))
