"""Which tests `--quick` chooses, from the text of a project and from what its tests ran."""

import re
from types import SimpleNamespace

import pytest

from doggedly.ecosystems.common.reach import CallMap, CannotTell
from doggedly.git.changes import FileChange
from doggedly.judge.call_map import _starts
from doggedly.judge.quick import part_of


class Files:
    def __init__(self, texts):
        self.texts = texts

    async def files(self, commit):
        return list(self.texts)

    async def read(self, commit, paths):
        return {path: self.texts[path].encode() for path in paths if path in self.texts}

    async def search(self, commit, pattern, **options):
        rows = ((path, row) for path, text in self.texts.items() for row in text.split("\n"))
        return [(path, 1, row) for path, row in rows if re.search(pattern, row)]


async def chosen(runner, base, path, old, new, calls=None):
    """The part for an edit of one file, or the reason why there is none."""
    edited = base[path].replace(old, new)
    assert edited != base[path]
    files = [FileChange(path=path, old=base[path].encode(), new=edited.encode())]
    change = SimpleNamespace(repository=Files(base | {path: edited}), head="", files=files, settings=[])
    try:
        return await part_of({"runner": runner, "command": runner}, change, change.head, calls)
    except CannotTell as why:
        return str(why)


PYTHON = {
    "shop/__init__.py": "from shop.money import fee as charge, Cart\n__all__ = ['charge', 'Cart', 'vat']\n",
    "shop/money.py": (
        "from math import floor\nRATE = 2\n"
        "def fee(n):\n    return n * RATE\n"
        "def vat(n):\n    return floor(n)\n"
        "class Cart:\n    def __len__(self):\n        return 0\n"
        "@route('/')\ndef page():\n    return 'home'\n"
        "def visit_name():\n    return 'name'\n"
        "def start():\n    return 'start'\nstart()\n"
        "def main():\n    return 'main'\n"
        "if __name__ == '__main__':\n    main()\n"
    ),
    "tests/conftest.py": "@pytest.fixture\ndef cart():\n    return shop.Cart()\n",
    "tests/test_shop.py": (
        "def test_charge():\n    assert shop.charge(1)\n\ndef test_empty(cart):\n    assert not cart\n\n"
        "def test_program():\n    subprocess.run('python -m shop.money')\n\n"
        "class TestVat:\n    def setup_method(self):\n        self.tax = getattr(money, 'vat')\n\n"
        "    def test_tax(self):\n        assert self.tax(1)\n"
    ),
}
TESTS = {"test_charge", "test_program", "test_empty", "TestVat::test_tax"}


@pytest.mark.parametrize(
    ("path", "old", "new", "expected"),
    [
        ("shop/money.py", "n * RATE", "n + RATE", {"test_charge"}),
        ("shop/money.py", "RATE = 2", "RATE = 3", {"test_charge"}),
        ("shop/money.py", "return 0", "return 1", {"test_empty"}),
        ("shop/money.py", "from math import floor", "from numpy import floor", {"TestVat::test_tax"}),
        ("shop/money.py", "def vat(", "def _vat(", "`_vat` of shop/money.py, and no code names"),
        ("tests/conftest.py", "shop.Cart()", "[]", {"test_empty"}),
        ("tests/test_shop.py", "not cart", "len(cart) == 0", {"test_empty"}),
        ("tests/conftest.py", "fixture", "fixture(autouse=True)", "a decorator may register"),
        ("shop/money.py", "'home'", "'away'", "a decorator may register `page`"),
        ("shop/money.py", "'name'", "'other'", "`visit_name` of shop/money.py, and no code names"),
        ("shop/money.py", "'main'", "'other'", {"test_program"}),
        ("shop/money.py", "'start'", "'other'", "as the module loads"),
        ("shop/money.py", "def fee(n):", "def fee(n:", "cannot be parsed"),
    ],
)
async def test_python_names_are_followed(path, old, new, expected):
    part = await chosen("pytest", PYTHON, path, old, new)
    if isinstance(expected, str):
        assert expected in part
    else:
        assert not isinstance(part, str) and part["files"] == ["tests/test_shop.py"], part
        assert TESTS - {test.partition("::")[2] for test in part["skip"]} == expected


def call_map(path, ran):
    """`ran` has the ids of each function's tests. An empty id stands for an import."""
    tests = ["", *sorted({test for each in ran.values() for test in each} - {""})]
    functions = {name: f"{sum(1 << tests.index(test) for test in each):x}" for name, each in ran.items()}
    return CallMap(tests=[(test.partition("::")[0], test) for test in tests[1:]], functions={path: functions})


WEB = {
    "web.py": (
        "LIMIT = 5\n"
        "@route('/')\ndef page():\n    return cut('home')\n"
        "def cut(text):\n    return text[:LIMIT]\n"
        "def table():\n    return 'table'\nTABLE = table()\n"
        "def look():\n    return TABLE\n"
        "def load():\n    return 'load'\n"
        "@cache\ndef settings():\n    return load()\n"
        "def show():\n    return settings()\n"
        "class Cart:\n    def add(self):\n        return 'add'\n"
        "    @property\n    def size(self):\n        return 'size'\n"
        "def new_cart():\n    return Cart()\n"
        "Basket = Cart\nclass Unnamed:\n    pages = [page]\n"
    ),
    "test_web.py": "",
}
A, B, C, D, E, F = (f"test_web.py::test_{name}" for name in "abcdef")
RAN = call_map(
    "web.py",
    {"page": [A], "cut": [A, B], "table": [""], "look": [B, C], "load": [D], "settings": [D]}
    | {"show": [D, E], "Cart.add": [E, F], "Cart.size": [C, F], "new_cart": [C, E, F]},
)


@pytest.mark.parametrize(
    ("old", "new", "expected"),
    [
        ("'home'", "'away'", {A}),
        ("'home'", "more())\ndef more():\n    return (1", {A}),
        ("LIMIT = 5", "LIMIT = 6", {A, B}),
        ("'table'", "'other'", {B, C}),
        ("'load'", "'other'", {D, E}),
        ("'add'", "self._more()\n    def _more(self):\n        return 1", {E, F}),
        ("'size'", "'other'", {C, F}),
        ("'size'", "'size'\n    def __len__(self):\n        return 0", {C, E, F}),
        ("class Cart:", "class Cart(Base):", {C, E, F}),
        ("route('/')", "route('/home')", "a decorator may register `page`"),
    ],
)
async def test_a_search_ends_with_the_tests_that_ran_a_function(old, new, expected):
    part = await chosen("pytest", WEB, "web.py", old, new, RAN)
    assert expected in part if isinstance(expected, str) else {A, B, C, D, E, F} - {*part["skip"]} == expected


@pytest.mark.parametrize(
    ("old", "new", "files"),
    [
        ("n * RATE", "n + RATE", "a"),
        ("n * RATE }", "more(n) }\nimport { b } from 'b'\nconst more = (n) => b(n)", "a"),
        ("RATE = 2", "RATE = 3", "ab"),
        ("from 'math'", "from 'other'", "ab"),
        ("Cart {", "Cart { toJSON() { return 1 }", "ab"),
    ],
)
async def test_javascript_files_are_chosen_by_what_they_ran_if_only_functions_changed(old, new, files):
    source = "import { floor } from 'math'\nconst RATE = 2\nexport function fee(n) { return n * RATE }\n"
    base = {"shop.js": source + "export function vat(n) { return floor(n) }\nexport class Cart {}\n"}
    base |= {f"{name}.test.js": "import * as shop from './shop'" for name in "ab"}
    calls = call_map("shop.js", {"fee": ["a.test.js::x"], "vat": ["b.test.js::x"]})
    part = await chosen("vitest", base, "shop.js", old, new, calls)
    assert "".join(file[0] for file in part["files"] if ".test." in file) == files


@pytest.mark.parametrize(
    ("path", "source"),
    [
        ("a.js", "function outer(n) {\n  const inner = () => n\n  return n && inner()\n}\n"),
        ("a.py", "def outer(n):\n    inner = lambda: n\n    return n and inner()\n"),
    ],
)
def test_a_call_is_seen_even_if_an_inner_function_is_not_called(path, source):
    assert _starts(path, source.encode())["outer"] == 3


JAVASCRIPT = {
    "package.json": '{"name": "shop"}',
    "src/index.ts": "export * from './money.js'",
    "src/money.ts": "import { round } from '@/util/round'; // 1",
    "src/util/round.ts": "// 1",
    "src/dates.ts": "// 1",
    "src/mocked.ts": "// 1",
    "vitest.setup.ts": "import './src/mocked'",
    "test/money.test.ts": "import { fee } from '../src/money'",
    "test/all.test.ts": "import shop from 'shop'",
    "test/dates.test.ts": "const dates = require('../src/dates')",
}
GO = {
    "go.mod": "module example.com/shop\n",
    "shop.go": 'package shop\nimport "example.com/shop/money" // 1',
    "shop_test.go": "package shop // 1",
    "money/money.go": "package money // 1",
    "money/money_test.go": "package money",
    "web/web_test.go": 'package web\nimport (\n\t"example.com/shop"\n)',
    "dates/dates_test.go": "package dates",
}


@pytest.mark.parametrize(
    ("runner", "base", "path", "expected"),
    [
        ("vitest", JAVASCRIPT, "src/util/round.ts", ["test/all.test.ts", "test/money.test.ts"]),
        ("jest", JAVASCRIPT, "src/dates.ts", ["test/dates.test.ts"]),
        ("vitest", JAVASCRIPT, "src/mocked.ts", "vitest.setup.ts may load it"),
        ("vitest", JAVASCRIPT | {"load.js": "require(name)"}, "src/dates.ts", "whose names it computes"),
        ("go", GO, "money/money.go", ["money/money_test.go", "shop_test.go", "web/web_test.go"]),
        ("go", GO, "shop.go", ["shop_test.go", "web/web_test.go"]),
        ("go", GO, "shop_test.go", ["shop_test.go"]),
        ("cargo", {"src/lib.rs": "// 1"}, "src/lib.rs", "cannot choose"),
    ],
)
async def test_imports_are_followed(runner, base, path, expected):
    part = await chosen(runner, base, path, "// 1", "// 2")
    if isinstance(expected, str):
        assert expected in part
    else:
        assert [file for file in part["files"] if "test." in file] == expected


@pytest.mark.parametrize(
    "test",
    [
        "@fixture\ndef rate(): fee(1)\npytestmark = mark.usefixtures('rate')\ndef test_it(): pass\n",
        "def setup_module():\n    fee(1)\ndef test_it():\n    pass\n",
        "def test_it():\n    assert not doctest.testmod(money).failed\n",
        "class TestFees(Mixin):\n    subject = fee\n",
    ],
)
async def test_python_tests_that_name_nothing_are_chosen_too(test):
    base = PYTHON | {"tests/test_more.py": test, "shop/about.py": '"""\n>>> fee(1)\n2\n"""\n'}
    part = await chosen("pytest", base, "shop/money.py", "n * RATE", "n + RATE")
    assert "tests/test_more.py" in part["files"] and "tests/test_more.py::test_it" not in part["skip"]


async def test_a_file_that_adds_doctests_runs_only_those():
    test = "def load_tests(*_):\n    return DocTestSuite('shop')\ndef test_it():\n    pass\n"
    base = PYTHON | {"tests/test_more.py": test, "shop/about.py": "'''\n>>> fee(1)\n'''\n"}
    part = await chosen("unittest", base, "shop/money.py", "n * RATE", "n + RATE")
    assert "tests/test_more.py" in part["files"] and "tests/test_more.py::test_it" in part["skip"]
