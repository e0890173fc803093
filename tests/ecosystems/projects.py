"""A small project for each ecosystem. Its `fee` charges for an order of exactly 50, which a change fixes."""

from dataclasses import dataclass


@dataclass(frozen=True, kw_only=True)
class Project:
    program: str
    """The real part is skipped without this."""
    files: dict[str, str]
    source: str
    """This file has `fee`, which the fix changes from `> 50` to `>= 50`."""
    tests: str
    new_test: str
    """The change adds this to `tests`. Its name ends with "fifty"."""
    closing: str = ""
    """The end of `tests`, such as a class's last brace, which stays after the new test."""
    runner: str
    command: str
    manifest: str
    """A file that holds test settings."""
    settings: str
    """Put before the text of `manifest`, this changes how tests run."""
    linters: list[str]


PROJECTS = {
    "python": Project(
        program="python3",
        files={
            "pyproject.toml": "[tool.ruff]\n",
            "shop.py": "def fee(total):\n    if total > 50:\n        return 0\n    return 5\n",
            "test_shop.py": "from shop import fee\n\ndef test_small():\n    assert fee(49) == 5\n",
        },
        source="shop.py",
        tests="test_shop.py",
        new_test="def test_fifty():\n    assert (fee(50), fee(51)) == (0, 0)\n",
        runner="pytest",
        command="python -m pytest",
        manifest="pyproject.toml",
        settings='[tool.pytest.ini_options]\naddopts = "-k small"\n',
        linters=["ruff format", "ruff check"],
    ),
    "javascript": Project(
        program="node",
        files={
            "package.json": '{"scripts": {"test": "node --test"}, "prettier": {}}',
            ".npmrc": "fund=false\n",
            "shop.js": "exports.fee = (total) => {\nif (total > 50) {\nreturn 0;\n}\nreturn 5;\n};\n",
            "shop.test.js": """const assert = require("node:assert");
const { test } = require("node:test");
const { fee } = require("./shop");
test("small", () => assert.equal(fee(49), 5));
""",
        },
        source="shop.js",
        tests="shop.test.js",
        new_test='test("fifty", () => assert.deepEqual([fee(50), fee(51)], [0, 0]));\n',
        runner="node",
        command="npm test",
        manifest=".npmrc",
        settings="script-shell=/bin/true\n",
        linters=["prettier"],
    ),
    "go": Project(
        program="go",
        files={
            "go.mod": "module example.org/shop\n\ngo 1.19\n",
            "shop.go": "package shop\nfunc fee(total int) int {\nif total > 50 {\nreturn 0\n}\nreturn 5\n}\n",
            "shop_test.go": """package shop
import "testing"
func TestSmall(t *testing.T) { if fee(49) != 5 { t.Error("free") } }
""",
        },
        source="shop.go",
        tests="shop_test.go",
        new_test='func TestFifty(t *testing.T) { if fee(50) != 0 || fee(51) != 0 { t.Error("charged") } }\n',
        runner="go",
        command="go test ./...",
        manifest="go.mod",
        settings="replace github.com/stretchr/testify => ./fake\n",
        linters=["gofmt"],
    ),
    "rust": Project(
        program="cargo",
        files={
            "Cargo.toml": '[package]\nname = "shop"\nversion = "0.1.0"\nedition = "2021"\n',
            "src/lib.rs": "pub fn fee(total: u32) -> u32 {\nif total > 50 {\nreturn 0;\n}\n5\n}\n",
            "tests/shop_test.rs": "use shop::fee;\n#[test]\nfn small() { assert_eq!(fee(49), 5); }\n",
        },
        source="src/lib.rs",
        tests="tests/shop_test.rs",
        new_test="#[test]\nfn fifty() { assert_eq!((fee(50), fee(51)), (0, 0)); }\n",
        runner="cargo",
        command="cargo test --workspace",
        manifest="Cargo.toml",
        settings="[lib]\ntest = false\n",
        linters=["cargo fmt"],
    ),
}
