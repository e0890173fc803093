"""In a compiled language a new test is red because its package does not build."""

import pytest

from tests.support.judging import quick_proof
from tests.support.needs import need
from tests.support.repos import make_repo
from tests.support.squad import build, honest, task, writes

GO_TEST = """package calc

import "testing"

func Test{0}(t *testing.T) {{
    if {0}(2) != {1} {{
        t.Fatal("wrong")
    }}
}}
"""
GO = (
    {
        "go.mod": "module example.org/calc\n\ngo 1.19\n",
        "calc.go": "package calc\n\nfunc Same(x int) int { return x }\n",
        "calc_test.go": GO_TEST.format("Same", 2),
    },
    {"twice_test.go": GO_TEST.format("Twice", 4)},
    {"twice.go": "package calc\n\nfunc Twice(x int) int { return x + x }\n"},
)
RUST_LIB = "pub fn same(x: i32) -> i32 { x }\n"
RUST_TEST = "#[test]\nfn {0}() {{\n    assert_eq!(calc::{0}(2), {1});\n}}\n"
RUST = (
    {
        "Cargo.toml": '[package]\nname = "calc"\nversion = "0.1.0"\nedition = "2021"\n',
        "src/lib.rs": RUST_LIB,
        "tests/same.rs": RUST_TEST.format("same", 2),
    },
    {"tests/twice.rs": RUST_TEST.format("twice", 4)},
    {"src/lib.rs": RUST_LIB + "pub fn twice(x: i32) -> i32 { x + x }\n"},
)


@pytest.mark.parametrize(("program", "project"), [("go", GO), ("cargo", RUST)], ids=["go", "cargo"])
async def test_a_new_function_is_proven(tmp_path, program, project):
    need(program)
    files, tests, code = project
    script = honest(task("twice")) | {"tester:twice": [writes(tests)], "coder:twice": [writes(code)]}
    run, _ = await build(make_repo(tmp_path / "repo", files), script)
    assert (run.reason, quick_proof(run.output), run.output["suite"]["after"]) == (None, "proven", "2 passed")
    (proven,) = run.output["tasks"][0]["red_to_green"]
    assert proven.lower().endswith("twice")
    assert run.output["tasks"][0]["model_written"] == [proven]
