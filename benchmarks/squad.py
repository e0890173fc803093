"""The real `build` with all four roles scripted. It shows the harness, and says nothing of any model."""

from doggedly import Client
from doggedly.testing import ScriptedModel
from tests.support.sandbox import sandbox_name


async def scripted_build(repo, goal, *, tester, coder, kind="behaviour", files=(), **request):
    """The run and its model. `tester` and `coder` are (tool, arguments) pairs, made once.

    The reviewer approves anything, and there is one attempt, so only our own checks stand in the way.
    """
    work = {"tester": list(tester), "coder": list(coder)}

    def reply(asked):
        if asked.role == "planner":
            return {"tasks": [{"id": "change", "description": goal, "kind": kind, "files": list(files)}]}
        if asked.role == "reviewer":
            return {"verdict": "approve", "notes": ""}
        calls = work.pop(asked.role, None) or [("finish", {"summary": "Done. All tests pass."})]
        return [ScriptedModel.call(name, **arguments) for name, arguments in calls]

    model = ScriptedModel(reply, window=1_000_000)
    home = repo.parent / "home"
    async with Client(model=model, home=home, db="", sandbox=sandbox_name(), yes=True) as client:
        run = await client.submit("build", {"goal": goal, "repo": str(repo), "attempts": 1, **request})
        return await client.work(run.id), model


def tool_errors(model):
    """A script whose calls failed did not do what it claims to."""
    texts = {message.text for asked in model.requests for message in asked.messages if message.type == "tool"}
    return sorted(text for text in texts if text.startswith("Error:"))
