"""The checks, on canned reports and with no process. Each also has a real run in the files beside this."""

from inspect import iscoroutinefunction
from typing import get_args

import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from doggedly.git.changes import FileChange
from doggedly.judge import checks, old_tests
from doggedly.judge.change import Change, ChangedCode
from doggedly.judge.coverage import Measured
from doggedly.judge.mutation import Outcome, Trials, choose_mutants
from doggedly.judge.runs import Runs
from doggedly.judge.strength import Strength
from doggedly.judge.test_sources import TestVersions as Versions
from doggedly.judge.verdict import Verdict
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


TAX = FIXED + "\n\ndef tax(price):\n    return price * 2\n"
FILES = change(file("shop.py", WRONG, TAX)).source.files
TOTAL, OF_TAX = (
    [each for each in choose_mutants(FILES) if each.function == name] for name in ("total", "tax")
)


def trials(*outcomes):
    return Trials(outcomes=[(TOTAL[-1], outcome) for outcome in outcomes])


def strength(run=(2, 10), missed=(), **more):
    return Strength(files=FILES, measured=Measured(files={"shop.py": {"run": run, "missed": missed}}), **more)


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
    ("measured", "expected"),
    [
        (strength(), [("run", "proves")]),
        (strength([2], [10]), [("untested", "unproven")]),
        (strength([2], []), [("untested", "unproven")]),
        (strength(unreached=True), [("unreached", "unproven")]),
        (strength([], [2], only_tests=True), []),
        (Strength(files=FILES), [("no_coverage", "unproven")]),
    ],
)
def test_changed_code_runs(measured, expected):
    assert kinds(checks.changed_code_runs, strength=measured) == expected


@pytest.mark.parametrize(
    ("tried", "expected"),
    [
        (trials("caught by new", "survived"), "caught survivor"),
        (trials("caught", "caught", "caught"), "caught"),
        (trials("caught", "caught", "survived"), "survivors survivor"),
        (trials("caught by new", "survived", "survived"), "survivors survivor survivor"),
        (Trials(outcomes=[(TOTAL[0], "caught by new"), (OF_TAX[0], "survived")]), "survivors survivor"),
        (Trials(outcomes=[(TOTAL[0], "caught by new")], unneeded=TOTAL[:1]), "caught unneeded"),
        (trials("discarded"), "no_mutants"),
        (Trials(outcomes=[(TOTAL[0], "caught by new")], out_of_time=True), "out_of_time"),
        (None, "no_mutants"),
    ],
)
def test_mutants_are_caught(tried, expected):
    assert [
        kind for kind, _ in kinds(checks.mutants_are_caught, strength=strength(trials=tried))
    ] == expected.split()


@pytest.mark.parametrize(("survivor", "expected"), [("operator", "caught"), ("value", "survivors")])
def test_an_assertion_that_caught_the_old_code_need_catch_no_mutant_unless_a_value_is_loose(
    survivor, expected
):
    survived = next(each for each in TOTAL if each.mutant.kind == survivor)
    tried = Trials(outcomes=[*trials("caught", "caught").outcomes, (survived, "survived")])
    found = kinds(checks.mutants_are_caught, strength=strength(trials=tried), red_by_assertion=True)
    assert found[0][0] == expected


@pytest.mark.parametrize(
    ("path", "text", "expected"),
    [
        ("add.c", "int b;", [("unread", "unproven")]),
        ("lib/add.zig", "b", [("unread", "unproven")]),
        ("bin/add", "#!/bin/sh\n", [("unread", "unproven")]),
        ("big.py", "a = 1\n" * 400_000, [("unread", "unproven")]),
        ("new.py", "def f():\n    return 1 ?? 2\n\n\nif a ?? b:\n    pass\n", [("unread", "unproven")]),
        ("a.tsx", "function A() {\n  return <p>Terms & conditions</p>;\n}\n", []),
        ("rates.json", "{}", [("data", "unmeasured")]),
        *(
            (path, "b", [])
            for path in (".gitignore", "README.md", ".github/ci.yml", "uv.lock", "vite.config.ts")
        ),
    ],
    ids=lambda value: str(value)[:20],
)
def test_all_source_is_measured(path, text, expected):
    assert (
        kinds(checks.all_source_is_measured, file("shop.py", WRONG, FIXED), file(path, "", text)) == expected
    )


def test_a_change_with_nothing_to_measure_is_not_proven():
    moved = file("shop.py", WRONG, f"import math\n{WRONG}")
    assert kinds(checks.all_source_is_measured, moved) == [("nothing_to_measure", "unproven")]


MEASUREMENTS = ["coverage", "mutants", "later mutants", "red to green", "names", "the source", "strength"]


@given(
    st.lists(st.tuples(st.sampled_from([*TOTAL, *OF_TAX]), st.sampled_from(get_args(Outcome))), max_size=6),
    st.sets(st.sampled_from([2, 10])),
    st.booleans(),
    st.sets(st.sampled_from(MEASUREMENTS)),
    st.sampled_from(MEASUREMENTS),
)
@example([(TOTAL[0], "caught by new")], {2, 10}, False, set(), "coverage")
def test_taking_away_a_measurement_never_raises_the_level(outcomes, run, unreached, lacking, taken):
    def level(without):
        measured = strength(sorted(run), sorted({2, 10} - run), unreached=unreached, trials=Trials(outcomes))
        if "coverage" in without:
            measured.measured, measured.unreached = Measured(), False
        if "later mutants" in without:
            measured.trials = Trials(outcomes[:1], out_of_time=True)
        if "mutants" in without:
            measured.trials = None
        facts = runs(strength=None if without & {"strength", "the source"} else measured)
        facts.red_to_green = [] if "red to green" in without else [NEW]
        facts.after = report("", named=False) if "names" in without else facts.after
        changed = change(file("shop.c" if "the source" in without else "shop.py", WRONG, TAX))
        plain = [each for each in checks.CHECKS if not iscoroutinefunction(each)]
        return Verdict(findings=[found for each in plain for found in each(changed, facts)]).proof

    rank = ["none", "checked", "proven"].index
    assert rank(level(lacking | {taken})) <= rank(level(lacking))
    assert level(lacking | {taken}) != "proven"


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
        changed=ChangedCode(names={"name"}),
        settings_changed=False,
        keep_cases=False,
    )
    assert [
        kind for kind, _ in kinds(checks.old_tests_hold, old_tests=old_tests.outcomes(comparison))
    ] == expected


@pytest.mark.parametrize(("come", "expected"), [({"depth"}, "t.py::test_depth"), (set(), None)])
def test_a_test_follows_its_function_to_a_new_name(come, expected):
    old = (
        "def test_nesting():\n    parser = Parser()\n    parser.nesting(2)\n    assert fails(parser, TABLE)\n"
    )
    new = old.replace("nesting(2)", "depth(3)").replace("nesting", "depth").replace("TABLE", "LIST, DEEP, 1")
    versions, changed = Versions([file("t.py", old, new)]), ChangedCode(gone={"nesting"}, come=come)
    was = versions.old("t.py::test_nesting", "t.py")
    assert versions.successor(was, {"t.py::test_depth": "t.py"}, changed) == expected
