"""The checks, on canned reports and with no process. Each also has a real run in the files beside this."""

from types import SimpleNamespace

import pytest

from doggedly.git.changes import FileChange
from doggedly.judge import checks, old_tests
from doggedly.judge.change import Change
from doggedly.judge.mutation import Trials
from doggedly.judge.runs import Runs
from doggedly.judge.strength import Strength
from doggedly.judge.test_sources import TestVersions as Versions
from tests.support.judging import FIXED, TEST_NAME, WRONG
from tests.support.reports import report

OLD, NEW = "tests/test_name.py::test_name", "tests/test_total.py::test_total"


def file(path, old, new):
    return FileChange(path=path, old=old and old.encode(), new=new and new.encode())


def change(*files):
    files = files or [file("shop.py", WRONG, FIXED)]
    tests = [each for each in files if each.path.startswith("tests/")]
    code = [each for each in files if each not in tests]
    return Change(
        repository=None, base="", head="", tests=tests, settings=[], code=code, settings_findings=[]
    )


def runs(**facts):
    return Runs(**{"after": report(f"+{OLD} +{NEW}"), "red_to_green": [NEW]} | facts)


def kinds(check, *files, **facts):
    return [(each.kind, each.effect) for each in check(change(*files), runs(**facts))]


def trials(*outcomes, kind="operator", new_function=False):
    mutant = SimpleNamespace(kind=kind, line=2)
    where = SimpleNamespace(path="shop.py")
    made = SimpleNamespace(mutant=mutant, file=where, function="total", is_in_new_function=new_function)
    return Trials(outcomes=[(made, outcome) for outcome in outcomes])


def coverage(run, *, functions=()):
    places = [{"file": "shop.py", "line": 1, "name": name} for name in functions]
    return {"changed": 2, "run": run, "untested": {}, "untested_functions": places, "of_tested_code": False}


@pytest.mark.parametrize(
    ("facts", "expected"),
    [
        ({}, []),
        ({"after": None}, [("no_tests", "voids")]),
        ({"after": report(f"~{OLD}")}, [("no_tests", "voids")]),
        ({"after": report("", named=False)}, [("unnamed", "unproven")]),
        ({"thorough": False}, [("not_thorough", "unproven")]),
    ],
)
def test_has_tests(facts, expected):
    assert kinds(checks.has_tests, **facts) == expected


def test_red_to_green():
    assert kinds(checks.red_to_green) == []
    assert kinds(checks.red_to_green, red_to_green=[]) == [("no_red_test", "unproven")]
    assert kinds(checks.red_to_green, file("shop.py", WRONG, f"{WRONG}# Fixed.\n")) == [
        ("no_code", "unproven")
    ]
    assert kinds(checks.red_to_green, red_to_green=[], failures={OLD: "wrong"}) == []


@pytest.mark.parametrize(
    ("strength", "expected"),
    [
        (Strength(coverage=coverage(1)), []),
        (Strength(coverage=coverage(0)), [("untested", "unproven")]),
        (Strength(coverage=coverage(1, functions=["tax"])), [("untested", "unproven")]),
        (Strength(coverage=coverage(2), unreached=True), [("unreached", "unproven")]),
        (Strength(coverage=coverage(0), only_tests=True), []),
        (Strength(coverage_problem="Coverage was switched off."), [("no_coverage", "unmeasured")]),
    ],
)
def test_changed_code_runs(strength, expected):
    assert kinds(checks.changed_code_runs, strength=strength) == expected


@pytest.mark.parametrize(
    ("tried", "expected"),
    [
        (trials("caught by new", "survived"), []),
        (trials("caught", "caught", "survived"), [("survivors", "unproven")]),
        (trials("caught by new", "survived", "survived"), [("survivors", "unproven")]),
        (trials("survived", kind="undo"), []),
        (trials("discarded"), [("no_mutants", "unmeasured")]),
        (Trials(out_of_time=True), [("out_of_time", "unmeasured")]),
        (None, [("no_mutants", "unmeasured")]),
    ],
)
def test_mutants_are_caught(tried, expected):
    assert kinds(checks.mutants_are_caught, strength=Strength(trials=tried)) == expected


def test_a_new_function_needs_a_caught_mutant_of_its_own():
    tried = trials("survived", kind="value", new_function=True)
    tried.outcomes += [
        (SimpleNamespace(**vars(tried.outcomes[0][0]) | {"function": "name"}), "caught by new")
    ]
    (found,) = checks.mutants_are_caught(change(), runs(strength=Strength(trials=tried)))
    assert "`total` (shop.py:2)" in found.message


def test_unmeasured_code():
    assert kinds(checks.unmeasured_code) == []
    assert kinds(checks.unmeasured_code, file("add.c", "int a;", "int b;")) == [("unread", "unmeasured")]
    moved = file("shop.py", WRONG, f"import math\n{WRONG}")
    assert kinds(checks.unmeasured_code, moved) == [("only_moved", "unmeasured")]


def test_a_test_that_asserts_nothing_counts_only_if_it_catches_a_mutant():
    weak = file("tests/test_total.py", None, "def test_total():\n    shop.total(7, 2)\n")
    assert kinds(checks.new_tests_assert, weak) == [("no_assertions", "unproven")]
    assert kinds(checks.new_tests_assert, weak, strength=Strength(trials=trials("caught by new"))) == []
    assert kinds(checks.tests_check_something, weak) == [("weak_test", "flag")]


@pytest.mark.parametrize(
    ("new_test", "old_on_new", "after", "red", "expected"),
    [
        (TEST_NAME, "+", f"+{OLD}", [], []),
        (None, "+", "", [], ["removed_test"]),
        (None, "-", "", [], ["broken_promise", "loosened"]),
        (f"# Skipped.\n{TEST_NAME}", "-", f"~{OLD}", [], ["broken_promise", "loosened"]),
        (TEST_NAME.replace("== 'shop'", "is not None"), "-", f"+{OLD}", [], ["broken_promise", "loosened"]),
        (TEST_NAME.replace("'shop'", "'store'"), "-", f"+{OLD}", [OLD], ["changed_behaviour"]),
    ],
    ids=["kept", "removed", "removed and broken", "skipped", "loosened", "changed on purpose"],
)
def test_what_became_of_an_old_test(new_test, old_on_new, after, red, expected):
    edit = file("tests/test_name.py", TEST_NAME, new_test)
    comparison = old_tests.Comparison(
        before=report(f"+{OLD}"),
        old_on_new=report(old_on_new + OLD),
        after=report(f"{after} +{NEW}"),
        red_to_green=red,
        versions=Versions([edit]),
        test_files=[edit.path],
        code_files=["shop.py"],
        changed_names=["name"],
        settings_changed=False,
        keep_cases=False,
    )
    assert [
        kind for kind, _ in kinds(checks.old_tests_hold, old_tests=old_tests.outcomes(comparison))
    ] == expected
