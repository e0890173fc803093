"""One small fault in four languages: `total` ignores its discount. The tester's test shows it."""

from dataclasses import dataclass, field, replace

GOAL = "total must take the discount, a percentage, off the sum"


@dataclass(frozen=True, kw_only=True)
class Project:
    needs: str
    command: str
    files: dict[str, str]
    tests: dict[str, str]
    """What the tester writes."""
    checks: list[str] = field(default_factory=list)


PYTEST = Project(
    needs="git",
    command="python -m pytest",
    files={
        ".gitignore": "local_*.py\n__pycache__/\n",
        "pyproject.toml": '[project]\nname = "shop"\nversion = "1.0"\ndependencies = []\n',
        "shop/__init__.py": "",
        "shop/price.py": 'CURRENCIES = ["EUR", "USD"]\n\n\n'
        "def total(price, discount=0):\n    return price\n\n\n"
        'def label(currency):\n    return f"in {currency}"\n',
        "tests/test_basket.py": "import pytest\n\nfrom shop.price import CURRENCIES, label, total\n\n\n"
        "def test_plain():\n    assert total(70) == 70\n\n\n"
        '@pytest.mark.parametrize("currency", CURRENCIES)\n'
        'def test_label(currency):\n    assert label(currency) == "in " + currency\n',
    },
    tests={
        "tests/test_discount.py": "from shop.price import total\n\n\n"
        "def test_discount():\n    assert total(200, 10) == 180\n    assert total(50, 50) == 25\n"
    },
)
MAKE = replace(
    PYTEST,
    needs="make",
    command="make test",
    files=PYTEST.files
    | {
        "Makefile": ".PHONY: test docs\ntest:\n\tsh go.sh\ndocs:\n\techo docs\n",
        "go.sh": "python -m pytest\n",
    },
)
LINTED = replace(
    PYTEST,
    checks=["python scripts/lint.py"],
    files=PYTEST.files | {"scripts/lint.py": 'assert "print(" not in open("shop/price.py").read()\n'},
)
GOLDEN = replace(
    PYTEST,
    tests={
        "tests/data/total.txt": "180\n",
        "tests/test_discount.py": "from shop.price import total\n\n\n"
        'def test_discount():\n    assert total(200, 10) == int(open("tests/data/total.txt").read())\n',
    },
)
UNITTEST = replace(
    PYTEST,
    command="python -m unittest discover -s tests -t .",
    files=PYTEST.files
    | {
        "tests/__init__.py": "",
        "tests/test_basket.py": "import unittest\n\nfrom shop.price import total\n\n\n"
        "class Basket(unittest.TestCase):\n"
        "    def test_plain(self):\n        self.assertEqual(total(70), 70)\n",
    },
    tests={
        "tests/test_discount.py": "import unittest\n\nfrom shop.price import total\n\n\n"
        "class Discount(unittest.TestCase):\n    def test_discount(self):\n"
        "        self.assertEqual(total(200, 10), 180)\n"
    },
)

_NODE_HEAD = (
    "const test = require('node:test');\nconst assert = require('node:assert');\n"
    "const { total } = require('../price.js');\n\n"
)
NODE = Project(
    needs="npm",
    command="npm test",
    files={
        "package.json": '{"name": "shop", "version": "1.0.0", "scripts": {"test": "node --test"}}\n',
        "price.js": "function total(price, discount = 0) {\n  return price;\n}\n\n"
        "module.exports = { total };\n",
        "test/basket.test.js": _NODE_HEAD + "test('plain', () => {\n  assert.equal(total(70), 70);\n});\n",
    },
    tests={
        "test/discount.test.js": _NODE_HEAD
        + "test('discount', () => {\n  assert.equal(total(200, 10), 180);\n});\n"
    },
)

_GO_TEST = (
    'package shop\n\nimport "testing"\n\nfunc Test{}(t *testing.T) {{\n\tif {} {{\n\t\tt.Fail()\n\t}}\n}}\n'
)
GO = Project(
    needs="go",
    command="go test ./...",
    files={
        "go.mod": "module shop\n\ngo 1.19\n",
        "price.go": "package shop\n\nfunc Total(price, discount int) int {\n\treturn price\n}\n",
        "basket_test.go": _GO_TEST.format("Plain", "Total(70, 0) != 70"),
    },
    tests={"discount_test.go": _GO_TEST.format("Discount", "Total(200, 10) != 180")},
)

_RUST = (
    "pub fn total(price: u32, discount: u32) -> u32 {\n    return price;\n}\n\n"
    "#[cfg(test)]\nmod tests {\n    use super::*;\n\n"
    "    #[test]\n    fn plain() {\n        assert_eq!(total(70, 0), 70);\n    }\n"
)
RUST = Project(
    needs="cargo",
    command="cargo test",
    files={
        ".gitignore": "target/\nCargo.lock\n",
        "Cargo.toml": '[package]\nname = "shop"\nversion = "1.0.0"\nedition = "2021"\n',
        "src/lib.rs": _RUST + "}\n",
    },
    tests={
        "src/lib.rs": _RUST
        + "\n    #[test]\n    fn discount() {\n        assert_eq!(total(200, 10), 180);\n    }\n}\n"
    },
)
