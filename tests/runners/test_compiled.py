from tests.support.needs import need


def marks(report):
    assert report["problem"] is None, report["output"]
    return {t: (r["status"], r["file"], "broken" in r, "unloaded" in r) for t, r in report["results"].items()}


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
