"""Through `build`, with real test runs. The replies are scripted."""

import pytest

from doggedly.testing import ScriptedModel
from tests.support.repos import git, make_repo
from tests.support.squad import build, prompts

FILES = {
    "shop.py": "import rules\n\n\ndef price(kind, net):\n    return getattr(rules, kind * 2)(net)\n",
    "rules.py": "def aa(net):\n    return net\n\n\ndef bb(net):\n    return net - 1\n",
    "rates.py": "def levy():\n    return 1\n",
    "tests/test_shop.py": (
        "from shop import price\n\n\ndef test_plain():\n    assert price('a', 1) == 1\n\n\n"
        "def test_free():\n    assert price('a', 0) == 0\n\n\n"
        "def test_large():\n    assert price('a', 9) == 9\n\n\n"
        "def test_taxed():\n    assert price('b', 1) == 2\n"
    ),
}


async def mended(tmp_path, rules, *replies):
    repo = make_repo(tmp_path / "repo", FILES | {"rules.py": rules})
    model = ScriptedModel(
        {"coder": [f"```python\n{each}\n```" for each in replies]}, tools=False, window=8192
    )
    run, _ = await build(repo, model, goal="A test fails.", must_pass=["test_taxed"])
    assert (run.status, model.unused) == ("succeeded", [])
    return prompts(model, "coder"), git(repo, "show", f"{run.output['branch']}:rules.py")


async def test_a_function_that_nothing_names_is_found_by_what_the_failing_test_runs(tmp_path):
    (prompt,), code = await mended(tmp_path, FILES["rules.py"], "def bb(net):\n    return net + 1")
    assert "def bb" in prompt and "def price" not in prompt
    assert code.strip() == FILES["rules.py"].replace("-", "+").strip()


@pytest.mark.slow
async def test_a_constant_has_its_turn_after_the_function_that_reads_it(tmp_path):
    rules = "STEP = 3\n" + FILES["rules.py"].replace("- 1", "+ STEP")
    same = "def bb(net):\n    return net + STEP"
    asked, code = await mended(tmp_path, rules, same, same, "STEP = 1")
    assert "Write the assignment" in asked[-1] and code.startswith("STEP = 1\n")


async def test_for_a_name_that_the_project_has_only_the_import_is_asked_for(tmp_path):
    rules = FILES["rules.py"].replace("- 1", "+ levy()")
    (prompt,), code = await mended(tmp_path, rules, "from rates import levy")
    assert "from rates import levy" in prompt and "Write only the import." in prompt
    assert code.startswith("from rates import levy\n") and "def aa" in code
