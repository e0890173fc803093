import json

import pytest

from doggedly.models.opening import local_installed
from tests.cli.test_commands import doggedly
from tests.support.needs import need
from tests.support.repos import make_repo
from tests.support.sandbox import sandbox_name

NEEDS_A_VARIABLE = "import os\ndef test_it(): assert os.environ['SHOP_MODE'] and open('fees.json')\n"


def examine(*arguments):
    options = ("--json", "--model", "openai:x", "--sandbox", sandbox_name())
    return json.loads(doggedly("doctor", *options, *arguments, expect=1).stdout)["checks"][-1]


def test_the_advice_about_a_repository_makes_it_work(tmp_path, home):
    files = {"api/pyproject.toml": "", "api/fees.json": "", "api/test_a.py": NEEDS_A_VARIABLE}
    api = str(make_repo(tmp_path / "mono", files) / "api")
    before = examine("--repo", api)
    assert not before["ok"]
    assert "--env SHOP_MODE" in before["detail"]
    after = examine("--repo", api, "--env", "SHOP_MODE=test")
    assert after["ok"]
    assert after["detail"] == "`cd api && python -m pytest`: 1 passed, 0 failed, 0 skipped."
    assert not list(home.glob("trees/*"))


def test_a_folder_without_git_or_without_tests(tmp_path):
    assert "not in a git repository" in examine("--repo", str(tmp_path))["detail"]
    assert "No tests were found" in examine("--repo", str(make_repo(tmp_path / "a", {"a": ""})))["detail"]


def test_a_missing_pasta_is_named_but_is_no_failure(tmp_path, monkeypatch):
    for name in ("bwrap", "git"):
        (tmp_path / name).symlink_to(need(name))
    monkeypatch.setenv("PATH", str(tmp_path))
    said = doggedly("doctor", "--json", "--model", "openai:x", "--sandbox", "bubblewrap", expect=1).stdout
    (check,) = (each for each in json.loads(said)["checks"] if each["name"] == "sandbox")
    assert check["ok"] and "apt install passt" in check["detail"]


@pytest.mark.parametrize(("more", "code"), [((), 0), (("--call",), 1), (("--model", "openai:x"), 1)])
def test_having_no_model_is_no_failure_unless_one_is_wanted(more, code):
    if local_installed():
        pytest.skip("the `local` extra is a model")
    said = doggedly("doctor", "--sandbox", sandbox_name(), *more, expect=code).stdout
    assert "OPENAI_API_KEY" in said and "doctor --repo ." in said
