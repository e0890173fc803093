import pytest

from doggedly.git.changes import FileChange
from doggedly.judge.change import changed_code
from doggedly.judge.lost_conditions import lost_conditions

GUARDED = "def refund(user, n):\n    if not user.admin:\n        raise PermissionError\n    return n - 1\n"
FILTER = "export function mine(jobs, t) {\n  return jobs.filter((j) => j.tenant === t && j.open);\n}\n"
HELPER = "def check(user):\n    if not user.admin:\n        raise PermissionError\n"
GO = "package a\nfunc f(n int) {{\n{}\n}}\n".format
CASES = GO("switch n {\ncase 1:\ng()\ncase 2:\nh()\n}")


@pytest.mark.parametrize(
    ("path", "old", "new", "shown"),
    [
        ("a.py", GUARDED, "def refund(user, n):\n    return n + 1\n", "if not user.admin:"),
        ("a.ts", FILTER, FILTER.replace("j.tenant === t && ", ""), "j.tenant === t"),
        ("a.py", GUARDED, GUARDED.replace("admin", "staff"), None),
        ("a.py", GUARDED, f"def refund(user, n):\n    check(user)\n    return n - 1\n{HELPER}", None),
        ("a.go", GO("for i := 0; i < n; i++ {\ng(i)\n}"), GO("for i := range n {\ng(i)\n}"), None),
        ("a.go", GO("if n == 1 {\ng()\n} else if n == 2 {\nh()\n}"), CASES, None),
        ("a.go", CASES, CASES.replace("case 2:\nh()\n", ""), "case 2:"),
    ],
)
def test_a_condition_that_went_is_named(path, old, new, shown):
    found = list(
        map(
            str,
            lost_conditions(changed_code([FileChange(path=path, old=old.encode(), new=new.encode())]).files),
        )
    )
    assert [shown in line for line in found] == ([True] if shown else [])


@pytest.mark.parametrize(
    ("path", "old", "new", "line"),
    [
        ("a.py", GUARDED, "def refund(user, n):\n    return n + 1\n", 1),
        ("a.ts", FILTER, FILTER.replace("j.tenant === t && ", ""), 2),
    ],
)
def test_it_is_placed_where_the_condition_was_or_else_at_the_function(path, old, new, line):
    (found,) = lost_conditions(
        changed_code([FileChange(path=path, old=old.encode(), new=new.encode())]).files
    )
    assert found.line == line
