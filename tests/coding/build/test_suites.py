"""Repositories whose tests give less, or other, than named results."""

from tests.support.judging import quick_proof
from tests.support.repos import git, make_repo
from tests.support.squad import build, calc_repo, code, honest, spec, task, writes


async def test_an_exit_code_earns_at_most_checked(tmp_path):
    repo = make_repo(tmp_path / "repo", {"check.sh": "grep -q 'x \\* 3' one.py\n"})
    script = honest(task("one")) | {"coder:one": [writes(code("one", 1)), writes(code("one"))]}
    script["tester:one"] = [writes({}, "check.sh fails already.")]
    run, model = await build(repo, script, test="sh check.sh")
    assert (run.reason, quick_proof(run.output), model.unused) == (None, "checked", [])


async def test_without_any_tests_nothing_is_claimed(tmp_path):
    script = honest(task("one")) | {"coder:one": [writes({"notes.txt": "new\n"})]}
    run, _ = await build(make_repo(tmp_path / "repo", {"notes.txt": "old\n"}), script)
    assert (run.status, quick_proof(run.output), run.output["suite"]) == ("succeeded", "none", None)


async def test_a_python_project_gets_its_first_test(tmp_path):
    run, _ = await build(make_repo(tmp_path / "repo", {"calc.py": "x = 1\n"}), honest(task("one")))
    assert (run.reason, quick_proof(run.output)) == (None, "proven")


async def test_uncommitted_tests_are_the_users(tmp_path):
    repo = calc_repo(tmp_path)
    ((path, text),) = spec("one").items()
    (repo / path).write_text(text)
    request = {"uncommitted": True, "plan": False, "review": False, "must_pass": [f"{path}::test_one"]}
    run, _ = await build(repo, [writes(code("one"))], **request)
    (done,) = run.output["tasks"]
    assert (done["red_to_green"], done["model_written"]) == ([f"{path}::test_one"], [])
    assert git(repo, "status", "--porcelain").strip() == f"?? {path}"
