"""Each conclusion of the judge, beside something else that would give the same observation. Real runs."""

import pytest

import doggedly
from doggedly.agents.verify import present
from tests.support.judging import FIX, FIXED, QUICK, SHOP, TEST_NAME, TEST_TOTAL, WRONG, changed
from tests.support.repos import git, write_files
from tests.support.sandbox import sandbox_name

pytestmark = pytest.mark.slow

STORE = FIXED.replace("'shop'", "'store'")
OLD, NEW = "tests/test_name.py::test_name", "tests/test_total.py::test_total"


def verify(repo, **options):
    return doggedly.verify(repo, sandbox=sandbox_name(), **options)


def kinds(verdict, effect="unproven"):
    return [each.kind for each in verdict.findings if each.effect == effect]


def with_tax(body, test):
    return {"shop.py": f"{WRONG}\n\ndef tax(price):\n{body}", "tests/test_tax.py": f"import shop\n{test}"}


def test_a_test_that_needs_an_earlier_ones_state_catches_nothing_by_failing_alone(tmp_path):
    old = "import shop\nseen = []\n\n\ndef test_first():\n    seen.append(1)\n"
    new = f"{old}\n\ndef test_tax():\n    shop.tax(3)\n    assert seen == [1]\n"
    change = with_tax("    return price * 2 + 1\n", "") | {"tests/test_tax.py": new}
    verdict = verify(changed(tmp_path, change, SHOP | {"tests/test_tax.py": old}))
    assert (verdict.proof, verdict.mutants["caught"], verdict.mutants["tried"] > 2) == ("checked", 0, True)


def test_a_test_that_needs_another_files_state_is_not_red_for_failing_alone(tmp_path):
    first = {"tests/test_a.py": "import shop\n\n\ndef test_a():\n    shop.ready = True\n"}
    test = {
        "tests/test_z.py": "import shop\n\n\ndef test_z():\n    assert shop.ready and shop.total(1, 0) == 1\n"
    }
    assert verify(changed(tmp_path, {"shop.py": FIXED} | test, SHOP | first), **QUICK).red_to_green == []


def test_a_test_that_fails_on_any_edit_catches_nothing(tmp_path):
    change = with_tax("    return price * 2\n", "")
    size = len(change["shop.py"])
    change["tests/test_tax.py"] += (
        f"def test_tax():\n    shop.tax(3)\n    assert len(open('shop.py').read()) == {size}\n"
    )
    verdict = verify(changed(tmp_path, change))
    assert (verdict.proof, verdict.mutants["caught"]) == ("checked", 0)


@pytest.mark.parametrize("checked_out", ["change", "main", "uncommitted"])
def test_the_bases_settings_decide(tmp_path, checked_out):
    narrow = {"doggedly.toml": 'test = "python -m pytest tests/test_total.py"\nmutants = 0\n'}
    repo = changed(tmp_path, FIX | {"shop.py": STORE} | narrow)
    git(repo, *(("reset", "-q", "main") if checked_out == "uncommitted" else ("checkout", "-q", checked_out)))
    which = {"uncommitted": True} if checked_out == "uncommitted" else {"rev": "change"}
    assert list(verify(repo, require_proof=True, **which).regressions) == [OLD]


def test_the_bases_settings_are_read_when_another_branch_is_checked_out(tmp_path):
    repo = changed(tmp_path, FIX | {"doggedly.toml": None}, SHOP | {"doggedly.toml": "mutants = 0\n"})
    assert "because `mutants` is 0" in verify(repo, require_proof=True).notes[0]


def test_a_proof_that_no_runner_can_give_is_said_first(tmp_path):
    lines = []
    verdict = verify(changed(tmp_path, FIX), test="true", require_proof=True, progress=lines.append)
    assert "cannot be met" in lines[0] and verdict.failure


def test_each_side_is_rerun_in_its_own_environment(tmp_path):
    test = "def test_it():\n    assert open('.installed').read() == '1'\n"
    repo = changed(tmp_path, {"requirements.txt": "2"}, {"requirements.txt": "1", "tests/test_it.py": test})
    verdict = verify(repo, setup="cp requirements.txt .installed", **QUICK)
    assert (list(verdict.regressions), kinds(verdict, "note")) == (["tests/test_it.py::test_it"], [])


def test_what_a_set_up_built_from_the_old_code_does_not_stand_in_for_the_new(tmp_path):
    base = {"source/shop.py": WRONG, "tests/test_name.py": TEST_NAME}
    repo = changed(tmp_path, {"source/shop.py": STORE}, base)
    assert list(verify(repo, setup="cp source/shop.py shop.py", **QUICK).regressions) == [OLD]


def test_a_stored_failure_excuses_nothing_until_it_is_seen_again(tmp_path):
    (folder := tmp_path / "weather").mkdir()
    test = f"import os\n{TEST_NAME}    assert not os.listdir({str(folder)!r})\n"
    test += "\n\ndef test_other():\n    assert 1\n"
    repo = changed(tmp_path, FIX | {"shop.py": STORE}, SHOP | {"tests/test_name.py": test})
    (folder / "rain").touch()
    verdict = verify(repo, readable=folder, **QUICK)
    assert (verdict.failure, kinds(verdict, "note")) == (None, ["old_failure"])
    (folder / "rain").unlink()
    assert list(verify(repo, readable=folder, **QUICK).regressions) == [OLD]


@pytest.mark.parametrize(
    ("built", "text", "source"),
    [("add.so", "\0", "add.c"), ("api_gen.py", "# Generated from api.yaml", "api.yaml")],
)
def test_an_untracked_product_of_a_changed_file_is_named(tmp_path, built, text, source):
    repo = changed(tmp_path, FIX | {source: "2"}, SHOP | {source: "1", ".gitignore": built})
    write_files(repo, {built: text})
    verdict = verify(repo, mutants=1)
    assert (verdict.proof, built in verdict.gaps[0]) == ("checked", True)


def test_the_sample_is_full_and_a_survivor_stays_listed_when_other_lines_get_tests(tmp_path):
    rates = "".join(
        f"    if price == {number}:\n        return {number} * price\n" for number in range(1, 21)
    )
    test = "def test_{0}():\n    assert shop.tax({0}) == {0} * {0}\n"
    loose = "def test_loose():\n    assert shop.tax(1) and shop.tax(2) and shop.tax(3) and shop.tax(4)\n"
    repo = changed(tmp_path, with_tax(rates, loose))
    first = verify(repo)
    assert first.mutants["tried"] >= 6 and verify(repo).mutants == first.mutants
    write_files(repo, with_tax(rates, loose + "".join(map(test.format, range(5, 21)))))
    second = verify(repo, uncommitted=True)
    values = [each for each in first.mutants["survived"] if each["kind"] == "value"]
    assert values and all(each in second.mutants["survived"] for each in values)
    assert "`, not `" in values[0]["description"]


def test_a_new_test_that_hangs_on_the_old_code_is_red(tmp_path):
    old = "def count(n):\n    while n:\n        n -= 2\n    return 0\n"
    test = "import loop\n\n\ndef test_odd():\n    assert loop.count(3) == 0\n"
    repo = changed(
        tmp_path,
        {"loop.py": "def count(n):\n    return 0\n", "tests/test_loop.py": test},
        SHOP | {"loop.py": old},
    )
    verdict = verify(repo, command_timeout=10)
    assert (verdict.proof, verdict.red_to_green) == ("proven", ["tests/test_loop.py::test_odd"])


@pytest.mark.parametrize("was_marked", [True, False])
def test_a_regenerated_file_need_not_be_measured_but_a_change_cannot_exempt_its_own(tmp_path, was_marked):
    mark, stub = "# Code generated by stubs. DO NOT EDIT.\n", "def call():\n    raise NotImplementedError\n"
    verdict = verify(changed(tmp_path, FIX | {"api.py": mark + stub}, SHOP | {"api.py": mark * was_marked}))
    assert (verdict.proof, bool(verdict.flags)) == (("proven", False) if was_marked else ("checked", True))
    assert ("the change adds that mark" in "".join(verdict.gaps)) != was_marked


@pytest.mark.parametrize("is_known", [True, False])
def test_a_new_file_is_generated_if_the_base_has_its_mark_and_else_is_told_so(tmp_path, is_known):
    mark, code = "# Made by stubs. Do not edit.\n", "def a():\n    return 1\n\n\ndef b():\n    return 2\n"
    verdict = verify(changed(tmp_path, FIX | {"api.py": mark + code}, SHOP | {"old.py": mark * is_known}))
    assert "".join(verdict.gaps).count("no file of the base has that mark") == (not is_known)
    assert verdict.proof == ("proven" if is_known else "checked")


def test_a_base_method_need_not_run_if_its_override_does(tmp_path):
    code = "class Tax:\n    def of(self, price):\n        raise NotImplementedError\n\n\n"
    code += "class Double(Tax):\n    def of(self, price):\n        return price * 2\n"
    test = "import tax\n\n\ndef test_of():\n    assert tax.Double().of(3) == 6\n"
    verdict = verify(changed(tmp_path, {"tax.py": code, "tests/test_tax.py": test}))
    assert (verdict.proof, verdict.flags, verdict.coverage["untested"]) == ("proven", [], {})


def test_a_change_that_keeps_behaviour_is_not_marked_down_for_that(tmp_path):
    faster = FIXED.replace("price + fee", "sum([price, fee])").replace("'shop'", "'sh' + 'op'")
    verdict = verify(changed(tmp_path, {"shop.py": faster}, SHOP | FIX))
    assert (verdict.mutants["survived"], verdict.flags, kinds(verdict)) == ([], [], ["no_red_test"])


def test_one_harmless_survivor_does_not_decide(tmp_path):
    code = "def fee(price):\n    rate = max(price, {})\n    total = rate * 2\n    return total + 1\n"
    test = "import fees\n\n\ndef test_fee():\n    assert fees.fee(-5) == 1\n"
    change = {"fees.py": code.format("price - price"), "tests/test_fee.py": test}
    verdict = verify(changed(tmp_path, change, SHOP | {"fees.py": code.format("price")}))
    assert (verdict.proof, verdict.mutants["tried"] >= 3) == ("proven", True)


def test_if_no_test_file_loads_on_either_side_there_is_no_verdict(tmp_path):
    tests = {"tests/test_name.py": "import shop\nopen('missing.json')\n"}
    repo = changed(tmp_path, {"shop.py": FIXED}, {"shop.py": WRONG} | tests)
    with pytest.raises(doggedly.DoggedlyError, match=r"(?s)No test file can be loaded.*missing\.json"):
        verify(repo)


def test_a_new_test_that_is_let_fail_is_named(tmp_path):
    marked = "import pytest\n\n\n@pytest.mark.xfail\ndef test_more():\n    assert shop.total(1, 1) == 3\n"
    verdict = verify(
        changed(tmp_path, FIX | {name: text + marked for name, text in TEST_TOTAL.items()}), mutants=1
    )
    assert (verdict.proof, kinds(verdict)) == ("checked", ["expected_failure"])
    assert "test_more" in verdict.gaps[0]


def test_a_command_that_fails_on_both_sides_is_not_held_against_the_change(tmp_path):
    with pytest.raises(doggedly.DoggedlyError, match=r"(?s)fails with and without the change.*no disk"):
        verify(changed(tmp_path, FIX), test="echo no disk; false")


def test_a_new_test_that_kills_its_process_on_the_old_code_is_red(tmp_path):
    old = "import os\n\n\ndef count(n):\n    os.abort()\n"
    test = "import loop\n\n\ndef test_odd():\n    assert loop.count(3) == 0\n"
    change = {"loop.py": "def count(n):\n    return 0\n", "tests/test_loop.py": test}
    verdict = verify(changed(tmp_path, change, SHOP | {"loop.py": old}), **QUICK)
    assert verdict.red_to_green == ["tests/test_loop.py::test_odd"]


def test_a_test_that_the_old_code_kills_need_not_catch_a_mutant_too(tmp_path):
    old = "import os\n\n\ndef count(n):\n    n or os.abort()\n    return n\n"
    new = "def count(n):\n    if n > 100:\n        return 100\n    return n\n"
    known = (
        "import loop\n\n\ndef test_some():\n    assert (loop.count(3), loop.count(200) > 0) == (3, True)\n"
    )
    known += "    assert loop.count(200) in (100, 200)\n"
    change = {
        "loop.py": new,
        "tests/test_none.py": "import loop\n\n\ndef test_none():\n    assert loop.count(0) < 200\n",
    }
    verdict = verify(
        changed(tmp_path, change, SHOP | {"loop.py": old, "tests/test_some.py": known}), mutants=20
    )
    assert verdict.mutants["survived"] and not any("Only older" in gap for gap in verdict.gaps)


def test_a_new_test_whose_failure_leaves_a_thread_running_is_red(tmp_path):
    test = (
        "import shop, threading\n\n\ndef test_total():\n    stop = threading.Event()\n"
        "    threading.Thread(target=stop.wait).start()\n    assert shop.tax(10) == 2\n    stop.set()\n"
    )
    base = SHOP | {"shop.py": f"{WRONG}\n\ndef tax(price):\n    return 0\n"}
    change = {"shop.py": f"{WRONG}\n\ndef tax(price):\n    return 2\n", "tests/test_tax.py": test}
    verdict = verify(changed(tmp_path, change, base), command_timeout=6, mutants=0)
    assert verdict.red_to_green == ["tests/test_tax.py::test_total"]


def test_a_test_that_is_red_only_by_not_loading_is_said_to_be_and_a_new_one_comes_first(tmp_path):
    old = "import shop\n\n\ndef test_a():\n    assert shop.total\n"
    new = f"from shop import tax\n{old}    assert shop\n\n\ndef test_tax():\n    assert tax(3) == 6\n"
    change = with_tax("    return price * 2\n", "") | {"tests/test_tax.py": new}
    said = []
    verdict = verify(
        changed(tmp_path, change, SHOP | {"tests/test_tax.py": old}), progress=said.append, **QUICK
    )
    assert verdict.red_to_green == ["tests/test_tax.py::test_tax", "tests/test_tax.py::test_a"]
    assert "red_by_loading" in kinds(verdict, "note")
    assert "New tests on the old code (2 tests): 1 did not load" in said
    assert all(map(str, verdict.findings))


def test_an_untouched_test_with_a_new_fixture_is_not_called_rewritten(tmp_path):
    fixture = "import pytest\n@pytest.fixture\ndef names():\n    return {}\n".format
    test = "import shop\ndef test_name(names):\n    assert shop.name() in names\n"
    base = SHOP | {"tests/conftest.py": fixture(["shop"]), "tests/test_name.py": test}
    change = {"shop.py": STORE, "tests/conftest.py": fixture(["shop", "store"])}
    (broken,) = verify(changed(tmp_path, change, base), **QUICK).to_json()["broken_promises"]
    assert broken["why"].startswith("has new fixtures or data: with the old ones, it fails on the new code")


@pytest.mark.parametrize(("new", "flags"), [("{\n  bail: 1,\n}", []), ("{ bail: 2 }", ["test_settings"])])
def test_settings_that_are_only_laid_out_anew_are_not_flagged(tmp_path, new, flags):
    base = SHOP | {"web/jest.config.js": "module.exports = { bail: 1 };\n"}
    change = FIX | {"web/jest.config.js": f"module.exports = {new};\n"}
    assert kinds(verify(changed(tmp_path, change, base), **QUICK), "flag") == flags


def test_a_test_that_follows_a_new_name_is_not_said_to_show_new_behaviour(tmp_path):
    test = "from shop import {0}\ndef test_name():\n    # {0}\n    assert {0}() == 'shop'\n".format
    base = SHOP | {"tests/test_name.py": test("name")}
    change = {"shop.py": WRONG.replace("name", "title"), "tests/test_name.py": test("title")}
    receipt = present(verify(changed(tmp_path, change, base), **QUICK).to_json())
    assert "Test adapted: tests/test_name.py:2: test_name: the old test code does not load" in receipt
    assert "was `assert name() == 'shop'`" in receipt and "Behaviour changed" not in receipt
