"""Talking to a build: a follow-up, another try, and a hint while it works."""

from doggedly.coding.build.receipt import present
from doggedly.testing import ScriptedModel
from tests.coding.build.test_squad import begin
from tests.support.judging import quick_proof
from tests.support.repos import git, write_files
from tests.support.squad import (
    APPROVE,
    calc_repo,
    call,
    code,
    honest,
    prompts,
    spec,
    squad_client,
    task,
    writes,
)


def commit(repo, files, message):
    write_files(repo, files)
    git(repo, "add", "--all")
    git(repo, "commit", "--message", message)


async def reply(client, run, text, **more):
    await client.reply(run.id, text, **more)
    return await client.work(run.id)


async def test_a_follow_up_adds_to_the_branch_and_takes_in_the_users_commits(tmp_path):
    repo = calc_repo(tmp_path)
    model = ScriptedModel(
        honest(task("one"))
        | {
            "planner": [{"tasks": [task("one")]}, {"tasks": [task("four") | {"id": "one"}]}],
            "tester:one-2": [writes(spec("four"))],
            "coder:one-2": [writes(code("four"))],
            "reviewer:one-2": [APPROVE],
        }
    )
    async with squad_client(model) as client:
        first = await begin(client, repo)
        git(repo, "checkout", "--quiet", first.output["branch"])
        commit(repo, {"NOTES.md": "Mine.\n"}, "Mine")
        git(repo, "checkout", "--quiet", "main")
        run = await reply(client, first, "Add four too.")
    assert (run.output["base"], quick_proof(run.output)) == (first.output["base"], "proven")
    assert ([each["id"] for each in run.output["tasks"]], len(run.output["red_to_green"])) == (
        ["one", "one-2"],
        2,
    )
    subjects = git(repo, "log", "--reverse", "--format=%s", f"main..{run.output['branch']}").splitlines()
    assert [subject.split("(")[0] for subject in subjects] == ["Add one", "Mine", "Add four"]
    assert all(words in prompts(model, "planner")[1] for words in ("Go.", "Add four too.", "+def one(x)"))
    assert f"doggedly apply {run.id}" in present(run.output)


async def test_a_failed_run_is_tried_again_with_the_hint_and_its_tests(tmp_path):
    script = honest(task("one"), task("later", "one")) | {
        "coder:one": [writes(code("one", 1)), writes(code("one"))]
    }
    async with squad_client(model := ScriptedModel(script)) as client:
        run = await begin(client, calc_repo(tmp_path), attempts=1)
        assert run.status == "failed"
        run = await reply(client, run, "Multiply by three.")
    assert (run.status, [each["attempts"] for each in run.output["tasks"]], model.unused) == (
        "succeeded",
        [2, 1],
        [],
    )
    assert "Multiply by three." in prompts(model, "coder")[1]


async def test_a_reply_to_a_running_build_reaches_the_next_step(tmp_path):
    script = honest(task("one")) | {"coder:one": [call("read_file", path="calc.py"), writes(code("one"))]}

    async def model(request):
        if request.role in ("coder", "reviewer") and len(request.messages) == 2:
            await client.reply(run.id, f"Said to the {request.role}.")
        return script[f"{request.role}:one" if request.task else request.role].pop(0)

    async with squad_client(scripted := ScriptedModel(model)) as client:
        run = await client.submit("build", {"goal": "Go.", "repo": str(calc_repo(tmp_path))})
        run = await client.work(run.id)
    assert "Said to the coder." in prompts(scripted, "coder")[1]
    assert run.output["notes"] == [
        "This came too late for the coder, so send it again: Said to the reviewer."
    ]


async def test_work_that_conflicts_with_the_target_is_moved_onto_it(tmp_path):
    repo = calc_repo(tmp_path)
    both = {"one.py": "LIMIT = 9\n\n\n" + code("one")["one.py"]}
    script = honest(task("one")) | {"coder:update-1": [writes(both)], "reviewer:update-1": [APPROVE]}
    async with squad_client(model := ScriptedModel(script)) as client:
        run = await begin(client, repo)
        commit(repo, {"one.py": "LIMIT = 9\n"}, "Meanwhile")
        run = await reply(client, run, "Keep both.", onto="main")
    assert (run.reason, quick_proof(run.output)) == (None, "proven")
    assert git(repo, "rev-parse", f"{run.output['branch']}~1") == git(repo, "rev-parse", "main")
    assert "conflict markers in one.py" in prompts(model, "coder")[1]
