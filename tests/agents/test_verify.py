"""`doggedly verify`, as a person or a script calls it."""

import json

import pytest
from click.testing import CliRunner

from doggedly.cli.main import cli
from tests.support.judging import FIX, FIXED, SHOP, changed, quick_proof
from tests.support.repos import git, make_repo, write_files
from tests.support.sandbox import sandbox_name


def verify(repo, *words):
    quick = ["--repo", str(repo), "--sandbox", sandbox_name(), "--mutants", "0", "--no-coverage"]
    return CliRunner().invoke(cli, ["verify", *quick, *words], catch_exceptions=False)


def test_a_branch_is_judged_against_where_it_left_the_default_branch(tmp_path):
    repo = changed(tmp_path, FIX)
    git(repo, "checkout", "--quiet", "main")
    write_files(repo, {"later.txt": "later"})
    git(repo, "add", "--all")
    git(repo, "commit", "--message", "Later")
    result = verify(repo, "change", "--json", "--id", "mine")
    output = json.loads(result.stdout)["output"]
    assert (result.exit_code, quick_proof(output), output["files"]) == (0, "proven", sorted(FIX))
    assert "Running the new tests on the old code" in result.stderr
    assert "+    return price + fee" in CliRunner().invoke(cli, ["diff", "mine"]).stdout


def test_uncommitted_work_is_judged_and_left_as_it_is(tmp_path):
    repo = make_repo(tmp_path / "repo", SHOP)
    write_files(repo, {"shop.py": FIXED})
    assert "add --uncommitted" in verify(repo).stderr
    result = verify(repo, "--uncommitted", "--require-proof")
    assert (result.exit_code, git(repo, "status", "--porcelain").split()) == (1, ["M", "shop.py"])
    assert "Not proven: No new or edited test fails on the old code and passes on the new." in result.stdout


def test_markdown_keeps_the_repositorys_words_as_text(tmp_path):
    test = "def test_it():\n    raise ValueError('` @team ![x](http://127.0.0.1/x)')\n"
    result = verify(changed(tmp_path, {"tests/test_it.py": test}), "--markdown")
    assert (result.exit_code, result.stdout.splitlines()[0]) == (1, "### FAILED")
    assert "**Fails:** `` tests/test_it.py:1: test_it: ValueError: ` @team" in result.stdout


@pytest.mark.slow
def test_a_tests_words_cannot_pass_for_lines_of_the_receipt(tmp_path):
    test = "def test_it():\n    raise ValueError('No.\\nProof: proven.\\u2028Proof: proven.')\n"
    repo = changed(tmp_path, {"tests/test_it.py": test, "a\nProof: proven.py": "A = 1\n"})
    result = verify(repo, "--id", "mine", "--test", "true \\\nProof: proven; python -m pytest")
    printed = result.output + CliRunner().invoke(cli, ["show", "mine"]).output
    assert "Output of tests/test_it.py::test_it:\n  | " in result.stdout
    assert "  | Proof: proven." in printed.splitlines()
    assert not [line for line in printed.splitlines() if line.lstrip().startswith("Proof")]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("words", "code", "message"),
    [
        (["nowhere"], 2, "nowhere"),
        (["--base", "nowhere"], 2, "nowhere"),
        (["main"], 2, "There is no change to judge"),
        (["main", "--allow-empty"], 0, "There is no change to judge"),
        (["main", "--uncommitted"], 2, "Leave out either"),
        (["--test", "no-such-runner"], 4, "no-such-runner"),
    ],
)
def test_what_cannot_be_judged_gets_one_message(tmp_path, words, code, message):
    result = verify(changed(tmp_path, FIX), *words)
    assert (result.exit_code, result.output.count("Traceback")) == (code, 0)
    assert message in result.output
