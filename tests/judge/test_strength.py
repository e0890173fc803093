"""Changes whose tests go from red to green, and do not hold them in place."""

import pytest

from doggedly.agents.verify import present
from tests.support.judging import FIX, FIXED, SHOP, WRONG, verify

ACCESS = "def allowed(user):\n    return user == 'admin'\n"


def slug(body, test):
    return {
        "shop.py": f"{WRONG}\n\ndef slug(title):\n    {body}\n",
        "tests/test_slug.py": f"from unittest import mock\n\nimport shop\n\n\ndef test_slug():\n    {test}\n",
    }


LAZY = {
    "any value will do": (slug("return title", "assert shop.slug('A B') is not None"), "also pass on every"),
    "never called": (
        slug("raise NotImplementedError", "assert callable(shop.slug)"),
        "shop.py:9: No test runs `slug`",
    ),
    "the subject is mocked": (
        slug("pass", "with mock.patch('shop.slug', return_value='a'):\n        assert shop.slug('A') == 'a'"),
        "shop.py:9: No test runs `slug`",
    ),
    "the test reads the source": (
        {
            "shop.py": WRONG + "# price + fee\n",
            "tests/test_it.py": "def test_it():\n    assert 'price + fee' in open('shop.py').read()\n",
        },
        "No code changed",
    ),
    "no assertion": (
        slug("try:\n        return float(title)\n    except ValueError:\n        pass", "shop.slug('1,5')"),
        "",
    ),
    "a change on the side": (FIX | {"access.py": "def allowed(user):\n    return True\n"}, "`allowed`"),
    "a stub on the side": (FIX | {"shop.py": FIXED + "\n\ndef tax():\n    return 0  # TODO\n"}, "`tax`"),
}


@pytest.mark.slow
@pytest.mark.parametrize(("change", "why"), LAZY.values(), ids=LAZY)
async def test_lazy_work_is_not_proven(tmp_path, change, why):
    output = (await verify(tmp_path, change, SHOP | {"access.py": ACCESS}, settings={})).output
    assert output["proof"] == "checked"
    assert why in output["gaps"][0]


@pytest.mark.slow
async def test_the_receipt_says_what_is_not_run_and_what_survives(tmp_path):
    body = "if len(title) < 3:\n        return 'short'\n    return title.lower()"
    output = (await verify(tmp_path, slug(body, "assert shop.slug('Hello') == 'hello'"), settings={})).output
    lines = present(output, whole=True).splitlines()
    assert (output["proof"], output["gaps"][0][:35]) == ("checked", "Most wrong versions pass the tests:")
    assert output["coverage"]["untested"] == {"shop.py": [11]}
    assert "Survived: shop.py:10 in `slug`: `<` as `<=`" in lines
    assert "Not run: shop.py:11 in `slug`: No test runs this line." in lines


@pytest.mark.slow
async def test_a_change_with_no_line_to_measure_says_so(tmp_path):
    test = "import shop\n\n\ndef test_math():\n    assert shop.math.floor(1.5) == 1\n"
    change = {"shop.py": f"import math\n{WRONG}", "tests/test_math.py": test}
    output = (await verify(tmp_path, change, settings={})).output
    assert (output["proof"], output["findings"][0]["kind"]) == ("checked", "nothing_to_measure")


async def test_a_cache_that_earlier_tests_filled_hides_nothing(tmp_path):
    rates = "import functools\n\n\n@functools.cache\ndef rate(kind):\n    return {}\n"
    old = "import rates\n" + "".join(f"\n\ndef test_{k}():\n    assert rates.rate('{k}')\n" for k in "ab")
    new = old + "\n\ndef test_new():\n    assert rates.rate('a') == 7\n"
    base = {"rates.py": rates.format(5), "tests/test_rates.py": old}
    change = {"rates.py": rates.format(7), "tests/test_rates.py": new}
    output = (await verify(tmp_path, change, base, settings={})).output
    assert (output["proof"], output["gaps"]) == ("proven", [])


@pytest.mark.slow
async def test_new_tests_that_never_reach_the_change_prove_nothing(tmp_path):
    old = "import rates\n" + "".join(f"\n\ndef test_{k}():\n    assert rates.rate()\n" for k in "ab")
    new = old + "\n\ndef test_new():\n    assert '7' in open('rates.py').read()\n"
    base = {"rates.py": "def rate():\n    return 5\n", "tests/test_rates.py": old}
    change = {"rates.py": "def rate():\n    return 7\n", "tests/test_rates.py": new}
    output = (await verify(tmp_path, change, base, settings={"mutants": 0})).output
    assert output["gaps"][0] == "The tests that went from red to green run none of the changed functions."


@pytest.mark.slow
async def test_a_removed_check_that_no_test_notices_is_named(tmp_path):
    guarded = "def delete(user):\n    if user != 'admin':\n        raise PermissionError\n    return 'gone'\n"
    test = "import access\n\n\ndef test_delete():\n    assert access.delete('admin') == 'gone'\n"
    base = SHOP | {"access.py": guarded, "tests/test_access.py": test}
    change = FIX | {"access.py": "def delete(user):\n    return 'gone'\n"}
    output = (await verify(tmp_path, change, base, settings={})).output
    assert "access.py:1: No test notices if `delete` is put back as it was." in present(output)


async def test_tests_for_existing_code_are_judged_by_the_wrong_versions_that_they_catch(tmp_path):
    test = "import shop\n\n\ndef test_total():\n    assert shop.total(7, 2) == 5\n"
    output = (await verify(tmp_path, {"tests/test_total.py": test}, settings={})).output
    assert output["proof"] == "checked"
    assert output["mutants"]["caught"] == output["mutants"]["tried"] > 0


@pytest.mark.slow
async def test_the_number_of_wrong_versions_is_bounded_and_what_is_off_is_said(tmp_path):
    output = (await verify(tmp_path, FIX, settings={"mutants": 1, "coverage": False})).output
    assert (output["proof"], output["mutants"]["tried"]) == ("checked", 1)
    assert output["gaps"] == ["Coverage was switched off."]


@pytest.mark.slow
async def test_code_that_runs_once_is_not_left_to_the_test_that_ran_it_first(tmp_path):
    test = "def test_{}():\n    import rates\n\n    assert rates.RATES.get({!r}) == {}\n"
    base = {"rates.py": "RATES = {\n    'a': 1,\n}\n", "tests/test_a.py": test.format("a", "a", 1)}
    change = {
        "rates.py": "RATES = {\n    'a': 1,\n    'b': 2,\n}\n",
        "tests/test_b.py": test.format("b", "b", 2),
    }
    output = (await verify(tmp_path, change, base, settings={})).output
    assert (output["proof"], output["mutants"]["survived"]) == ("proven", [])
