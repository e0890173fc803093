import re
import subprocess
from functools import partial
from pathlib import Path

import pytest

import doggedly
from tests.support.coverage import EVERY_LINE, marked
from tests.support.judging import changed
from tests.support.needs import need


def marks(report):
    assert report["problem"] is None, report["output"]
    return {t: (r["status"], r["file"], "broken" in r, "unloaded" in r) for t, r in report["results"].items()}


@pytest.mark.slow
async def test_go(project):
    need("go")
    head = 'import "testing"\n'
    files = {
        "go.mod": "module example.com/m\ngo 1.19\n",
        "m.go": "package m\nfunc One() int { return 1 }\n",
        "m_test.go": f"""package m
{head}
func TestFails(t *testing.T) {{ t.Errorf("got %d, want 2", One()) }}
func TestSub(t *testing.T) {{ t.Run("a b", func(t *testing.T) {{}}) }}
func TestSkip(t *testing.T) {{ t.Skip() }}
""",
        "absent/a_test.go": f"package absent\n{head}func TestA(t *testing.T) {{ Two() }}\n",
        "newpkg/n_test.go": f'package newpkg\n{head}import "example.com/m/later"\n',
        "syntax/s_test.go": f"package syntax\n{head}func TestS(t *testing.T) {{ if }}\n",
    }
    it = await project(files, command="go test -failfast -vet=off ./...")
    report = await it.run()
    assert marks(report) == {
        "example.com/m.TestFails": ("failed", "m_test.go", False, False),
        "example.com/m.TestSub": ("passed", "m_test.go", False, False),
        "example.com/m.TestSub/a_b": ("passed", "m_test.go", False, False),
        "example.com/m.TestSkip": ("skipped", "m_test.go", False, False),
        "example.com/m/absent": ("failed", "absent/a_test.go", False, True),
        "example.com/m/newpkg": ("failed", "newpkg/n_test.go", False, True),
        "example.com/m/syntax": ("failed", "syntax/s_test.go", True, True),
    }, report["output"]
    assert report["results"]["example.com/m.TestFails"]["message"] == "m_test.go:4: got 1, want 2"
    assert "undefined: Two" in report["results"]["example.com/m/absent"]["message"]
    assert "--- FAIL: TestFails" in report["output"]
    assert report["exit_code"] != 0
    green = await it.statuses({"absent/a.go": "package absent\nfunc Two() {}\n"}, only=["absent/a_test.go"])
    assert green == {"example.com/m/absent.TestA": "passed"}


async def test_cargo(project):
    need("cargo")
    library = """
/// ```
/// assert_eq!(m::one(), 1);
/// ```
pub fn one() -> i32 { 1 }
#[test] fn fails() { assert_eq!(one(), 2); }
#[test] #[ignore] fn ignored() {}
#[test] #[should_panic] fn panics() { panic!() }
"""
    files = {
        "Cargo.toml": '[package]\nname = "m"\nversion = "0.1.0"\nedition = "2021"\n',
        "src/lib.rs": library,
        "tests/absent.rs": "#[test] fn two() { m::two(); }\n",
        "tests/syntax.rs": "#[test] fn bad( {}\n",
        "tests/dies.rs": "#[test] fn ends() {}\n",
    }
    it = await project(files, command="cargo test -q")
    report = await it.run()
    assert marks(report) == {
        "src/lib.rs::fails": ("failed", "src/lib.rs", False, False),
        "src/lib.rs::ignored": ("skipped", "src/lib.rs", False, False),
        "src/lib.rs::panics": ("passed", "src/lib.rs", False, False),
        "src/lib.rs - one": ("passed", "src/lib.rs", False, False),
        "tests/dies.rs::ends": ("passed", "tests/dies.rs", False, False),
        "tests/absent.rs": ("failed", "tests/absent.rs", False, True),
        "tests/syntax.rs": ("failed", "tests/syntax.rs", True, True),
    }, report["output"]
    assert "left: 1 right: 2" in report["results"]["src/lib.rs::fails"]["message"].splitlines()[0]
    assert report["exit_code"] == 101
    changes = {"src/lib.rs": "pub fn two() { std::process::exit(0) }", "tests/syntax.rs": ""}
    assert "tests/absent.rs died" in (await it.run(changes))["problem"]


GO = """package lib
import "fmt"
var Limit = 3
func Size(n int) string { // R
	if n > Limit { // R
		return fmt.Sprint( // M
			"large", // M
		)
	} else if n < 0 { // R
		panic("negative") // M
	}
	switch n { // R
	case 1: // R
		return fmt.Sprint("one", // R
			"") // R
	default: // M
		return "some" // M
	}
}
func Idle() int { return 1 } // M
"""
GO_TESTS = """package m
import ("testing"; "example.com/m/lib")
func TestSize(t *testing.T) { lib.Size(1) }
func TestWrong(t *testing.T) { t.Error("wrong") }
"""


async def test_go_coverage_selection_and_crashes_in_a_folder(project):
    need("go")
    alone = "package alone\nfunc F() {} // M\n"
    files = {"go.mod": "module example.com/m\ngo 1.19\n", "lib/lib.go": GO, "m_test.go": GO_TESTS}
    files |= {
        "alone/a.go": alone,
        "lib/l_test.go": 'package lib\nimport "testing"\nfunc TestL(t *testing.T) {}',
    }
    command = "cd 'my api' && go test -vet=off -coverprofile c.out ./... ; test -s c.out"
    it = await project({f"my api/{name}": text for name, text in files.items()}, command=command)
    report = await it.run(cover={"my api/lib/lib.go": EVERY_LINE, "my api/alone/a.go": EVERY_LINE})
    assert report["coverage"]["files"] == {
        "my api/lib/lib.go": marked(GO),
        "my api/alone/a.go": marked(alone),
    }
    assert report["exit_code"] == 0
    panics = 'func TestPanic(t *testing.T) { t.Run("a", func(t *testing.T) { lib.Size(-1) }) }\n'
    select = ["example.com/m.TestWrong", "example.com/m.TestPanic/a"]
    results = (await it.run({"my api/m_test.go": GO_TESTS + panics}, select=select))["results"]
    assert {test: (r["file"], "crashed" in r) for test, r in results.items()} == {
        "example.com/m.TestWrong": ("my api/m_test.go", False),
        "example.com/m.TestPanic": ("my api/m_test.go", True),
        "example.com/m.TestPanic/a": ("my api/m_test.go", True),
    }


RUST = """pub const LIMIT: i32 = 3;
pub fn size(n: i32) -> String { // R
    let limit = LIMIT; // R
    if n > limit { // R
        return format!( // M
            "large" // M
        );
    }
    match n { // R
        1 => "one" // R
            .to_string(), // R
        _ => "some".to_string(), // M
    }
}
pub fn idle() -> i32 { 1 } // M
/// ```
/// m::sizes::documented(1);
/// ```
pub fn documented<T>(value: T) -> T { value } // R
"""
RUST_TESTS = """
#[test] fn passes() { m::sizes::size(1); }
#[test] fn asserts() { assert!(false, "in its own words"); }
#[test] #[should_panic] fn does_not_panic() {}
#[track_caller] fn expect_one(n: i32) { if n != 1 { panic!("{n} is not one") } }
#[test] fn through_a_helper() { expect_one(2); }
#[test] fn crashes() { None::<i32>.unwrap(); }
"""
CRATE = {
    "crate/Cargo.toml": '[package]\nname = "m"\nversion = "0.1.0"\nedition = "2021"\n',
    "crate/src/lib.rs": "pub mod sizes;\n",
    "crate/src/sizes.rs": RUST + "#[test] fn inner() {}\n",
    "crate/tests/lib.rs": RUST_TESTS,
}


async def test_cargo_selection_and_crashes_in_a_folder(project):
    need("cargo")
    it = await project(CRATE, command="cd crate && cargo test")
    results = (await it.run(only=["crate/tests/lib.rs"]))["results"]
    assert {test.removeprefix("crate/tests/lib.rs::"): "crashed" in r for test, r in results.items()} == {
        "passes": False,
        "asserts": False,
        "does_not_panic": False,
        "through_a_helper": False,
        "crashes": True,
    }
    select = ["crate/src/lib.rs::sizes::inner", "crate/tests/lib.rs::passes"]
    results = (await it.run(select=select))["results"]
    assert {test: result["file"] for test, result in results.items()} == {
        "crate/src/lib.rs::sizes::inner": "crate/src/sizes.rs",
        "crate/tests/lib.rs::passes": "crate/tests/lib.rs",
    }


def documented(name):
    return f"/// ```\n/// m::{name}();\n/// ```\npub fn {name}() {{}}\n"


TARGETS = {
    "Cargo.toml": '[package]\nname = "m"\nversion = "0.1.0"\nedition = "2021"\n',
    "fuzz/Cargo.toml": '[[bin]]\nname = "f"\ntest = false\n[workspace]\n',
    "src/lib.rs": "//! ```\n//! m::top();\n//! ```\nmod part;\npub use part::*;\n" + documented("top"),
    "src/part.rs": documented("one") + documented("two") + "#[test] fn inner() {}\n",
    "tests/outer.rs": "#[test] fn outer() {}\n",
}


async def test_cargo_runs_only_the_targets_that_may_hold_the_tests(project):
    need("cargo")
    it = await project(TARGETS, command="cargo test --workspace")
    inner, one, two = "src/lib.rs::part::inner", "src/part.rs - part::one", "src/part.rs - part::two"
    assert (await it.statuses(only=["src/part.rs"])).keys() == {inner, one, two}
    assert (await it.statuses(select=[one])).keys() == {one}
    mixed = {"tests/outer.rs::outer", two}
    assert (await it.statuses(select=sorted(mixed))).keys() == mixed
    assert (await it.statuses(select=["src/lib.rs -"])).keys() == {"src/lib.rs -", "src/lib.rs - top"}
    wrong = {"src/part.rs": TARGETS["src/part.rs"].replace("m::two()", "panic!()")}
    assert (await it.run(wrong, only=["src/part.rs"]))["exit_code"] == 101


@pytest.mark.parametrize(
    ("command", "manifest"), [("cargo test --tests", ""), ("cargo test", "[lib]\ndoctest = false\n")]
)
async def test_a_narrow_cargo_run_adds_no_test_that_the_project_leaves_out(project, command, manifest):
    need("cargo")
    it = await project(TARGETS | {"Cargo.toml": TARGETS["Cargo.toml"] + manifest}, command=command)
    assert await it.statuses(only=["src/part.rs"]) == await it.statuses()


async def test_a_narrow_cargo_run_does_not_find_the_programs_of_the_base(project):
    need("cargo")
    starts = '#[test] fn {}() {{ std::process::Command::new("target/debug/{}").status().unwrap(); }}\n'
    files = {
        "Cargo.toml": TARGETS["Cargo.toml"],
        "src/main.rs": "fn main() {}\n",
        "examples/e.rs": "fn main() {}\n",
        "tests/t.rs": starts.format("program", "m") + starts.format("example", "examples/e"),
    }
    it = await project(files)
    found = await it.statuses({"examples/e.rs": "fn main() { panic!() }\n"}, only=["tests/t.rs"])
    assert found == {"tests/t.rs::program": "passed", "tests/t.rs::example": "failed"}


async def test_rust_has_debug_information_only_where_a_test_may_see_it(project):
    need("cargo")
    absent = '#[test] fn t() { assert_eq!(env!("CARGO_PROFILE_DEV_DEBUG"), "false"); }\n'
    it = await project({"Cargo.toml": TARGETS["Cargo.toml"], "src/lib.rs": absent})
    assert await it.statuses() == {"src/lib.rs::t": "passed"}
    lines = 'std::backtrace::Backtrace::force_capture().to_string().contains("src/lib.rs:1")'
    present = f"#[test] fn t() {{ assert!({lines}); }}\n"
    assert await it.statuses({"src/lib.rs": present}) == {"src/lib.rs::t": "passed"}


async def measured_crate(project, files, command):
    major = re.search(r"LLVM version: (\d+)", subprocess.check_output([need("rustc"), "-vV"], text=True))[1]
    tools = Path(need(f"llvm-cov-{major}")).parent
    command = f'cd crate && export PATH="$PATH:{tools}" && {command}'
    return await project(files, command=command, readable=[str(tools.parent)])


@pytest.mark.slow
@pytest.mark.parametrize("command", ["cargo test", "cargo nextest run --max-fail 1; cargo test --doc"])
async def test_cargo_coverage(project, command):
    need("cargo-nextest" if "nextest" in command else "cargo")
    it = await measured_crate(project, CRATE, command)
    report = await it.run(cover={"crate/src/sizes.rs": range(1, RUST.count("\n") + 1)})
    assert report["coverage"] == {"files": {"crate/src/sizes.rs": marked(RUST)}, "unmeasured": None}
    assert len(report["results"]) == 7


@pytest.mark.slow
async def test_nextest(project):
    need("cargo-nextest")
    files = CRATE | {"crate/.config/nextest.toml": '[profile.ci.junit]\npath = "own.xml"\n'}
    it = await project(files, command="cd crate && cargo nextest run --profile ci")
    report = await it.run({"crate/tests/absent.rs": "#[test] fn two() { m::two(); }"})
    assert {
        t.removeprefix("crate/"): (r["status"], "crashed" in r) for t, r in report["results"].items()
    } == {
        "src/lib.rs::sizes::inner": ("passed", False),
        "tests/absent.rs": ("failed", True),
        "tests/lib.rs::passes": ("passed", False),
        "tests/lib.rs::asserts": ("failed", False),
        "tests/lib.rs::does_not_panic": ("failed", False),
        "tests/lib.rs::through_a_helper": ("failed", False),
        "tests/lib.rs::crashes": ("failed", True),
    }, report["output"]
    test = "crate/tests/lib.rs::passes"
    assert await it.statuses(select=[test]) == {test: "passed"}
    report = await it.run({"crate/.config/nextest.toml": ""})
    assert "nextest could not run" in report["problem"] and "profile `ci` not found" in report["problem"]


MACROS = """fn half(n: i32) -> Result<i32, ()> { Ok(n / 2) } // R
pub fn quarter(n: i32) -> Result<i32, ()> { // R
    try!(half(n)); // R
    if n > 9 { // R
        try!(half(n)); // M
    }
    Ok(n / 4) // R
}
#[test] fn works() { quarter(4).unwrap(); }
"""


@pytest.mark.slow
async def test_a_macro_runs_though_its_first_branch_does_not(project):
    files = {"crate/Cargo.toml": '[package]\nname = "m"\nversion = "0.1.0"\n', "crate/src/lib.rs": MACROS}
    it = await measured_crate(project, files, "cargo test --lib")
    report = await it.run(cover={"crate/src/lib.rs": range(1, 9)})
    assert report["coverage"]["files"] == {"crate/src/lib.rs": marked(MACROS)}


CONDITIONAL = """#[cfg(windows)] mod other;
pub fn one() -> i32 { // R
    let mut n = 0; // R
    #[cfg(any(windows, feature = "off"))]
    { n += 2; }
    #[cfg(all(unix, feature = "on"))]
    { n += 1; } // R
    n // R
}
#[cfg(not(unix))]
pub fn two() -> i32 { 2 }
#[test] fn works() { one(); }
"""


@pytest.mark.slow
async def test_rust_that_is_not_built_is_neither_run_nor_missed(project, home):
    project = partial(project, home=home / "100%p")  # which LLVM must not read as a pattern
    manifest = CRATE["crate/Cargo.toml"] + '[features]\ndefault = ["on"]\non = []\noff = []\n'
    files = {"crate/Cargo.toml": manifest, "crate/src/lib.rs": CONDITIONAL}
    files |= {"crate/src/other/mod.rs": "mod inner;", "crate/src/other/inner.rs": "fn a() -> i32 { 1 }"}
    files["crate/src/forgotten.rs"] = "fn a() -> i32 { 1 }"
    it = await measured_crate(project, files, "cargo test --lib")
    cover = {name: [1, 2, 3, 5, 7, 8, 11] for name in files if name.endswith(".rs")}
    assert (await it.run(cover=cover))["coverage"]["files"] == {
        "crate/src/lib.rs": marked(CONDITIONAL) | {"unbuilt": [5, 11]},
        "crate/src/other/mod.rs": marked(""),
        "crate/src/other/inner.rs": marked("") | {"unbuilt": [1]},
    }


@pytest.mark.slow
async def test_go_that_is_not_built_is_neither_run_nor_missed(project):
    need("go")
    files = {
        "m_windows.go": "package m\nfunc A() { println() }\n",
        "off.go": "//go:build !on\n\npackage m\nfunc B() { println() }\n",
        "on.go": "//go:build on\n\npackage m\nfunc B() { println() } // M\n",
        "all/off.go": "//go:build off\n\npackage all\nfunc B() { println() }\n",
        "untested/on.go": "//go:build on\n\npackage untested\nfunc B() { println() } // M\n",
    }
    tests = {
        "go.mod": "module m\ngo 1.19\n",
        "m_test.go": 'package m\nimport "testing"\nfunc TestA(*testing.T) {}',
    }
    it = await project(files | tests, command="go test -tags on ./...")
    report = await it.run(cover=dict.fromkeys(files, EVERY_LINE))
    expected = {name: marked(text) for name, text in files.items()}
    assert report["coverage"] == {"files": expected, "unmeasured": None}, report["output"]


@pytest.mark.slow
async def test_a_selected_rust_test_that_hangs_is_named(project):
    need("cargo")
    hangs = '#[test] fn hangs() { std::fs::write("../hanging", "").unwrap(); loop {} } #[test] fn ends() {}'
    it = await project(CRATE | {"crate/tests/lib.rs": hangs}, command="cd crate && cargo test")
    select = ["crate/tests/lib.rs::ends", "crate/tests/lib.rs::hangs"]
    assert await it.hung(select=select) == select[1:]


@pytest.mark.slow
def test_rust_for_another_platform_gets_no_mutants_and_is_named(tmp_path):
    need("cargo")
    code = "pub fn at(mut n: i32) -> i32 {{\n#[cfg(windows)]\n{{ n += {0} * n - 1; }}\nn += {0};\nn\n}}\n"
    base = {"Cargo.toml": '[package]\nname = "m"\nversion = "0.1.0"\n', "src/lib.rs": code.format(1)}
    test = {"tests/at.rs": "#[test] fn adds() { assert_eq!(m::at(5), 7); }\n"}
    verdict = doggedly.verify(changed(tmp_path, {"src/lib.rs": code.format(2)} | test, base), lint=False)
    assert (verdict.proof, verdict.mutants["survived"]) == ("proven", [])
    assert [each.message for each in verdict.findings if each.kind == "unbuilt"] == [
        "This build leaves out src/lib.rs:3."
    ]
