import pytest

from doggedly.judge import public_api
from tests.support.workbench import committed

CARGO = {"Cargo.toml": '[package]\nname = "my-shop"\n'}
GO = {"go.mod": "module example.com/shop\n"}
SEALED = {"package.json": '{"exports": {".": {"import": "./dist/index.mjs"}, "./*": "./*"}}'}


async def findings(tmp_path, old, new):
    repository, base = await committed(tmp_path, old)
    head = await repository.write(base, {path: text and text.encode() for path, text in new.items()})
    return list(
        map(
            str,
            (await public_api.compare(repository, base, head, await repository.changes(base, head))).findings,
        )
    )


GONE = {
    "python names": (
        {"shop.py": "LIMIT = 1\ndef f(): ...\nclass A:\n  def m(s): ...\nclass B:\n  def m(s): ..."},
        {"shop.py": "class A: ..."},
        [
            "shop.py:1: the public constant `LIMIT` is gone",
            "shop.py:2: the public function `f` is gone",
            "shop.py:4: the public method `A.m` is gone",
            "shop.py:5: the public class `B` is gone",
        ],
    ),
    "python imports": (
        {
            "src/p/__init__.py": "#",
            "src/p/a.py": "def _f(): ...",
            "src/p/b.py": "from .a import _f",
            "tests/test_a.py": "import p.a as a\na._f()\ntry:\n  from p.a import _f\nexcept ImportError: ...",
        },
        {"src/p/a.py": "#"},
        [
            "src/p/b.py:1: imports `_f` from `.a`, which no longer has it",
            "tests/test_a.py:2: imports `_f` from `p.a`, which no longer has it",
        ],
    ),
    "what python had only imported": (
        {"a.py": "from os import sep", "b.py": "from a import (\n  sep,\n)", "c.py": "import a\na.sep"},
        {"a.py": "#"},
        [
            "b.py:2: imports `sep` from `a`, which no longer has it",
            "c.py:2: imports `sep` from `a`, which no longer has it",
        ],
    ),
    "python module": (
        {"cart.py": "def f(): ...", "b.py": "import cart"},
        {"cart.py": None},
        ["cart.py:1: the public module `cart` is gone", "b.py:1: imports `cart`, which is gone"],
    ),
    "python through a private module": (
        {"p/__init__.py": "from ._a import *", "p/_a.py": "def f(): ...\nclass A:\n  def m(s): ..."},
        {"p/_a.py": "class A: ..."},
        ["p/_a.py:1: the public function `f` is gone", "p/_a.py:3: the public method `A.m` is gone"],
    ),
    "a renamed file": (
        {"a.py": "def f(): ...", "c.py": "from a import f"},
        {"a.py": None, "b.py": "def f(): ..."},
        ["a.py:1: the public module `a` is gone", "c.py:1: imports `f` from `a`, which no longer has it"],
    ),
    "a method that the base class lacks": (
        {"a.py": "class B: ...\nclass A(B):\n  def m(s): ..."},
        {"a.py": "class B: ...\nclass A(B): ..."},
        ["a.py:3: the public method `A.m` is gone"],
    ),
    "a removed wildcard": (
        {"p/__init__.py": "from ._a import *", "p/_a.py": "def f(): ...", "c.py": "from p import f"},
        {"p/__init__.py": "#"},
        [
            "p/__init__.py:1: the public function `f` is gone",
            "c.py:1: imports `f` from `p`, which no longer has it",
        ],
    ),
    "an import through a wildcard": (
        {"p/__init__.py": "from ._a import *", "p/_a.py": "def f(): ...", "c.py": "from p import f"},
        {"p/_a.py": "#"},
        [
            "p/_a.py:1: the public function `f` is gone",
            "c.py:1: imports `f` from `p`, which no longer has it",
        ],
    ),
    "moved to another go package": (
        GO
        | {
            "a/a.go": "package a\nfunc F() {}",
            "main.go": 'package main\nimport "example.com/shop/a"\nfunc main() { a.F() }',
        },
        {"a/a.go": "package a", "b/b.go": "package b\nfunc F() {}"},
        [
            "a/a.go:2: the public function `F` is gone",
            "main.go:3: imports `F` from `example.com/shop/a`, which no longer has it",
        ],
    ),
    "private to a crate": (
        CARGO | {"src/lib.rs": "mod a;\nfn f() {}", "src/a.rs": "use crate::f;"},
        {"src/lib.rs": "mod a;"},
        ["src/a.rs:1: imports `f` from `crate`, which no longer has it"],
    ),
    "commonjs": (
        {"a.js": "function f() {}\nmodule.exports = { f, g: 1 }", "b.js": "const { f } = require('./a')"},
        {"a.js": "function f() {}\nmodule.exports = { g: 1 }"},
        ["a.js:1: the public function `f` is gone", "b.js:1: imports `f` from `./a`, which no longer has it"],
    ),
    "typescript": (
        SEALED
        | {
            "src/index.ts": "export * from './a.js'",
            "src/a.ts": "export type T = 1\nexport class A { m() {} private n() {} }",
            "src/b.tsx": "import { T } from '.'",
        },
        {"src/a.ts": "export class A {}"},
        [
            "src/a.ts:1: the public type `T` is gone",
            "src/a.ts:2: the public method `A.m` is gone",
            "src/b.tsx:1: imports `T` from `.`, which no longer has it",
        ],
    ),
    "default export": (
        {"cart.mjs": "export default () => 1", "b.mjs": "import a from './cart.mjs'"},
        {"cart.mjs": "export const a = 1"},
        [
            "cart.mjs:1: the default export is gone",
            "b.mjs:1: imports `default` from `./cart.mjs`, which no longer has it",
        ],
    ),
    "go": (
        GO
        | {
            "cart/a.go": "package cart\nfunc F() {}\nfunc (c *C) M() {}\nfunc g() {}",
            "cart/b.go": "package cart\ntype C struct{}",
            "main.go": 'package main\nimport "example.com/shop/cart"\nfunc main() { cart.F() }',
        },
        {"cart/a.go": None},
        [
            "cart/a.go:2: the public function `F` is gone",
            "cart/a.go:3: the public method `C.M` is gone",
            "main.go:3: imports `F` from `example.com/shop/cart`, which no longer has it",
        ],
    ),
    "rust": (
        CARGO
        | {
            "src/lib.rs": "mod a;\npub mod b;\npub use a::A;",
            "src/a.rs": "pub struct A;\nimpl A { pub fn m() {} }\npub fn unseen() {}",
            "src/b/mod.rs": "pub fn f() {}\npub fn g() {}",
            "tests/t.rs": "use my_shop::{A, b::f};",
        },
        {"src/a.rs": "pub struct A;", "src/b/mod.rs": "pub(crate) fn g() {}"},
        [
            "src/a.rs:2: the public method `A::m` is gone",
            "src/b/mod.rs:1: the public function `f` is gone",
            "src/b/mod.rs:2: the public function `g` is gone",
            "tests/t.rs:1: imports `f` from `my_shop::b`, which no longer has it",
        ],
    ),
}

HARMLESS = {
    "moved and imported back": (
        {"a.py": "class A:\n  def m(s): ...", "c.py": "from a import A"},
        {"a.py": "from b import A", "b.py": "class Base:\n  def m(s): ...\nclass A(Base): ..."},
    ),
    "made a package": (
        {"a.py": "def f(): ...", "c.py": "from a import f"},
        {"a.py": None, "a/__init__.py": "from .b import *", "a/b.py": "def f(): ..."},
    ),
    "two python modules with one name": (
        {"p/utils.py": "def _f(): ...", "q/utils.py": "def _f(): ...", "q/b.py": "from .utils import _f"},
        {"p/utils.py": "#"},
    ),
    "two javascript modules with one name": (
        {
            "a/utils.js": "export const _f = 1",
            "b/utils.js": "export const _f = 1",
            "b/x.js": "import { _f } from './utils.js'",
        },
        {"a/utils.js": "export const g = 1"},
    ),
    "named like a standard module": (
        {"p/__init__.py": "#", "p/json.py": "def _f(): ...", "p/b.py": "import json"},
        {"p/json.py": None},
    ),
    "a copy replaced by a wildcard": (
        {"a.py": "def f(): ...", "b.py": "def f(): ...", "c.py": "from a import f"},
        {"a.py": "from b import *"},
    ),
    "a submodule that is no longer imported": (
        {"p/__init__.py": "from . import a", "p/a.py": "def f(): ...", "c.py": "from p import a"},
        {"p/__init__.py": "#"},
    ),
    "an override": ({"a.py": "class A(dict):\n  def get(s): ..."}, {"a.py": "class A(dict): ..."}),
    "made at run time": ({"a.py": "def f(): ..."}, {"a.py": "def __getattr__(name): ..."}),
    "never public": (
        {
            "a.py": "from os import path\nlog = 1\nT = TypeVar('T')\ndef _f(): ...",
            "b.py": "__all__ = ['x']\nX = 1",
        },
        {"a.py": "#", "b.py": "#"},
    ),
    "not for users": (
        dict.fromkeys(["tests/a.py", "examples/a.py", "p/_a.py", "p/internal/a.py"], "def f(): ..."),
        dict.fromkeys(["tests/a.py", "examples/a.py", "p/_a.py", "p/internal/a.py"]),
    ),
    "a script": ({"ci/a.py": "def f(): ...\nif __name__ == '__main__': f()"}, {"ci/a.py": "#"}),
    "the entry point moved": (
        SEALED | {"index.js": "exports.f = 1"},
        {"index.js": None, "src/index.ts": "export const f = 1"},
    ),
    "unreadable now": ({"a.py": "def f(): ..."}, {"a.py": "def f(:"}),
    "wildcards in a circle": (
        {"a.py": "from b import *\ndef _f(): ...", "b.py": "from a import *"},
        {"a.py": "from b import *"},
    ),
    "behind the entry point": (
        SEALED | {"src/index.ts": "export { f } from './a'", "src/a.ts": "export const f = 1, g = 2"},
        {"src/index.ts": "export { f } from './b'", "src/a.ts": None, "src/b.ts": "export const f = 1"},
    ),
    "to typescript": (
        {"a.js": "exports.f = () => 1", "b.js": "import { f } from './a.js'"},
        {"a.js": None, "a.ts": "const g = () => 1\nexport { g as f }"},
    ),
    "within a go package": (
        GO | {"a.go": "package a\nfunc F() {}\ntype T struct{}\nfunc (T) M() {}"},
        {"a.go": None, "b.go": "package a\nvar F = g\ntype T struct{ *u }\ntype u int\nfunc (u) M() {}"},
    ),
    "a go program": (GO | {"a.go": "package main\nfunc F() {}"}, {"a.go": "package main"}),
    "within a crate": (
        CARGO | {"src/lib.rs": "pub fn f() {}\npub struct A;\nimpl A { pub fn m() {} }\npub fn g() {}"},
        {
            "src/lib.rs": "mod b;\npub use self::b::*;\npub struct A;\nmake!(g);",
            "src/b.rs": "pub fn f() {}\nimpl crate::A { pub fn m() {} }",
        },
    ),
}


@pytest.mark.parametrize("case", GONE)
async def test_what_went_is_named(tmp_path, case):
    old, new, expected = GONE[case]
    assert await findings(tmp_path, old, new) == expected


@pytest.mark.parametrize("case", HARMLESS)
async def test_what_users_cannot_miss_is_not(tmp_path, case):
    assert await findings(tmp_path, *HARMLESS[case]) == []


async def test_a_long_list_says_how_much_is_left_out(tmp_path):
    found = await findings(
        tmp_path, {"a.py": "".join(f"def f{n}(): ...\n" for n in range(50))}, {"a.py": "#"}
    )
    assert found[30:] == ["and 20 more"]


@pytest.mark.slow
async def test_files_that_have_no_part_in_the_change_are_not_read(tmp_path, monkeypatch):
    others = {f"m{n}.py": "import os\n" for n in range(400)}
    repository, base = await committed(tmp_path, others | {"a.py": "import os\ndef f(): ..."})
    head = await repository.write(base, {"a.py": b"#"})
    changes, read, asked = await repository.changes(base, head), repository.read, set()
    monkeypatch.setattr(repository, "read", lambda commit, paths: asked.update(paths) or read(commit, paths))
    assert list(map(str, (await public_api.compare(repository, base, head, changes)).findings)) == [
        "a.py:2: the public function `f` is gone"
    ]
    assert asked.isdisjoint(others)
