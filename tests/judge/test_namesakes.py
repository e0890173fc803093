"""Tests that share a name, in different classes, groups or modules, are told apart."""

import pytest

from doggedly.judge import weak_tests
from doggedly.judge.test_sources import TestVersions as Versions
from tests.judge.test_checks import change, file

GROUPS = {
    "tests/Cart.test.js": (
        "describe('{}', () => {{\n  it('adds', () => {{ {} }});\n}});\n",
        "expect(add()).toBe(2);",
        " > {} > adds",
    ),
    "tests/test_cart.py": (
        "class {}:\n    def test_adds(self): {}\n\n",
        "assert add() == 2",
        "::{}::test_adds",
    ),
    "tests/cart.rs": (
        "mod {} {{\n    #[test] fn adds() {{ {} }}\n}}\n",
        "assert_eq!(add(), 2);",
        "::{}::adds",
    ),
}


@pytest.mark.parametrize("path", GROUPS)
@pytest.mark.parametrize("renamed", [False, True])
def test_only_the_edited_one_counts_as_edited(path, renamed):
    group, check, ending = GROUPS[path]
    names = ["Cart", "Kit" if renamed else "Bag", "BigBag"]
    old = "".join(group.format(name, check) for name in ["Cart", "Bag", "BigBag"])
    new = "".join(group.format(*each) for each in zip(names, [check, "add();", check], strict=True))
    edit = file(path, old, new)
    versions = Versions([edit])
    assert [versions.edited(path + ending.format(name), path) for name in names] == [False, True, False]
    assert versions.new(path + ending.format(names[1]), path).line == 5
    assert [flag.line for flag in weak_tests.edited(change(edit))] == [5]


def test_an_inherited_test_is_found_by_its_name_alone():
    path = "tests/test_cart.py"
    old = "class Base:\n    def test_adds(self): assert add() == 2\n"
    assert Versions([file(path, old, old.replace("2", "3"))]).edited(f"{path}::TestCart::test_adds", path)
