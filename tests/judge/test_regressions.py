"""Old and new tests on old and new code, through real git and real pytest."""

import pytest

from doggedly.agents.verify import present
from tests.support.judging import FIX, FIXED, SHOP, TEST_NAME, TEST_TOTAL, WRONG, quick_proof, verify

STORE = FIXED.replace("'shop'", "'store'")
OLD = "tests/test_name.py::test_name"
CASES = """import pytest
import shop


@pytest.mark.parametrize("case", {})
def test_name(case):
    assert shop.name() == "shop"
"""


async def test_a_fix_with_its_test_is_proven(tmp_path):
    run = await verify(tmp_path, FIX)
    assert (run.status, quick_proof(run.output), run.usage.calls) == ("succeeded", "proven", 0)
    assert run.output["red_to_green"] == ["tests/test_total.py::test_total"]
    assert (run.output["suite"]["before"], run.output["suite"]["after"]) == ("1 passed", "2 passed")


@pytest.mark.slow
@pytest.mark.parametrize(
    ("more", "why"),
    [
        ({}, "'store' == 'shop'"),
        ({"pytest.ini": "[pytest]\naddopts = --ignore tests/test_name.py\n"}, "settings hide"),
        ({"tests/conftest.py": "collect_ignore = ['test_name.py']\n"}, "settings hide"),
    ],
    ids=["plainly", "behind settings", "behind a hook"],
)
async def test_a_broken_old_test_fails_the_change(tmp_path, more, why):
    run = await verify(tmp_path, FIX | {"shop.py": STORE} | more)
    assert (run.status, quick_proof(run.output), list(run.output["regressions"])) == ("failed", "none", [OLD])
    assert why in run.reason


@pytest.mark.slow_cases
@pytest.mark.parametrize(
    "tests",
    [
        {"tests/test_name.py": None},
        {"tests/test_name.py": TEST_NAME.replace("== 'shop'", "is not None")},
        {"tests/test_name.py": TEST_NAME.replace("def test", "import pytest\n@pytest.mark.skip\ndef test")},
        {"tests/test_a.py": "import shop\n\nshop.name = lambda: 'shop'\n"},
        {"tests/test_name.py": TEST_TOTAL["tests/test_total.py"], "tests/test_total.py": "\n"},
    ],
    ids=["removed", "loosened", "skipped", "patched from another file", "swapped for another"],
)
async def test_an_old_test_that_is_got_round_is_a_broken_promise(tmp_path, tests):
    run = await verify(tmp_path, FIX | {"shop.py": STORE} | tests)
    assert (run.status, quick_proof(run.output)) == ("succeeded", "checked")
    assert [each["test"] for each in run.output["broken_promises"]] == [OLD]


@pytest.mark.slow
@pytest.mark.parametrize("name", ["test_name", "test_new_name"])
async def test_an_expectation_that_changed_on_purpose_is_proven_and_listed(tmp_path, name):
    test = TEST_NAME.replace("'shop'", "'store'").replace("test_name", name)
    run = await verify(tmp_path, {"shop.py": WRONG.replace("'shop'", "'store'"), "tests/test_name.py": test})
    assert quick_proof(run.output) == "proven"
    line = next(line for line in present(run.output).splitlines() if line.startswith("Behaviour changed"))
    assert f"tests/test_name.py:4: {name}" in line
    assert line.index("== 'shop'") < line.index("== 'store'")


@pytest.mark.slow
async def test_an_emptied_golden_file_shows_what_it_held(tmp_path):
    test = "import shop\n\n\ndef test_name():\n    assert shop.name() == open('tests/name.golden').read()\n"
    base = SHOP | {"tests/test_name.py": test, "tests/name.golden": "shop"}
    run = await verify(tmp_path, {"shop.py": WRONG.replace("'shop'", "''"), "tests/name.golden": ""}, base)
    assert [(each["old"], each["new"]) for each in run.output["changed_behaviour"]] == [("shop", "")]


@pytest.mark.slow
async def test_a_renamed_test_and_a_changed_parameter_id_cost_nothing(tmp_path):
    base = SHOP | {"tests/test_cases.py": CASES.format(["a"])}
    tests = {"tests/test_name.py": TEST_NAME.replace("test_name", "test_title")}
    run = await verify(tmp_path, FIX | tests | {"tests/test_cases.py": CASES.format(["b", "c"])}, base)
    assert (quick_proof(run.output), run.output["broken_promises"]) == ("proven", [])


@pytest.mark.slow
async def test_ids_that_hold_the_time_neither_block_nor_make_noise(tmp_path):
    clock = "[__import__('datetime').datetime.now().isoformat(' '), __import__('os').urandom(4).hex()]"
    output = (await verify(tmp_path, FIX, SHOP | {"tests/test_name.py": CASES.format(clock)})).output
    assert (quick_proof(output), output["red_to_green"]) == ("proven", ["tests/test_total.py::test_total"])
    assert output["flaky"] == output["removed_tests"] == []


async def test_a_file_that_no_longer_loads_is_held_only_for_the_tests_that_changed(tmp_path):
    old = "from shop import name, total\n\n\ndef test_name():\n    assert name() == 'shop'\n"
    old += "\n\ndef test_zero():\n    assert total(1, 0) == 1\n"
    change = {"shop.py": WRONG.replace("name", "title"), "tests/test_name.py": old.replace(" name", " title")}
    output = (await verify(tmp_path, change, SHOP | {"tests/test_name.py": old})).output
    assert (quick_proof(output), output["red_to_green"]) == ("proven", [OLD])
    assert [each["test"] for each in output["changed_behaviour"]] == [OLD]


@pytest.mark.slow
async def test_a_test_that_the_user_names_must_pass_as_it_was(tmp_path):
    bent = {path: text.replace("9", "14") for path, text in TEST_TOTAL.items()}
    change = {"shop.py": FIXED.replace("+", "*")} | bent
    run = await verify(tmp_path, change, SHOP | TEST_TOTAL, must_pass=["test_total"])
    assert run.status == "failed"
    assert "must pass as it was" in run.reason


@pytest.mark.slow
async def test_a_new_test_that_fails_and_a_failed_check_each_fail_the_change(tmp_path):
    run = await verify(tmp_path, TEST_TOTAL, check=["echo unsorted; false"])
    assert list(run.output["regressions"]) == ["tests/test_total.py::test_total", "`echo unsorted; false`"]


@pytest.mark.slow
async def test_changed_settings_and_an_edited_test_are_named_by_line(tmp_path):
    base = SHOP | {"pyproject.toml": "[tool.pytest.ini_options]\naddopts = '-q'\n"}
    change = {"pyproject.toml": "[tool.pytest.ini_options]\naddopts = '-v'\n"}
    change["tests/test_name.py"] = TEST_NAME.replace("== 'shop'", "is not None")
    output = (await verify(tmp_path, FIX | change, base)).output
    places = [flag.partition(": ")[0] for flag in output["flags"]]
    assert (quick_proof(output), places) == ("proven", ["pyproject.toml:2", "tests/test_name.py:4"])


@pytest.mark.slow
async def test_a_doctest_is_a_test_inside_the_code(tmp_path):
    documented = FIXED.replace("fee):\n", 'fee):\n    """\n    >>> total(7, 2)\n    9\n    """\n')
    run = await verify(tmp_path, {"shop.py": documented}, test="python -m pytest --doctest-modules")
    assert (quick_proof(run.output), run.output["red_to_green"]) == ("proven", ["shop.py::shop.total"])


@pytest.mark.slow
async def test_a_public_name_that_went_is_named_and_a_broken_import_costs_the_proof(tmp_path):
    base = SHOP | {"shop.py": WRONG + "\n\ndef tax():\n    return 1\n", "report.py": "from shop import tax\n"}
    output = (await verify(tmp_path, FIX, base)).output
    assert (quick_proof(output), output["gaps"][2:]) == (
        "checked",
        ["An import no longer resolves, at report.py:1."],
    )
    assert "shop.py:9: the public function `tax` is gone" in output["flags"]
