"""A small repository and a scripted squad for it."""

import re

from doggedly import Client
from doggedly.testing import ScriptedModel
from tests.support.repos import make_repo
from tests.support.sandbox import sandbox_name

call = ScriptedModel.call
APPROVE = {"verdict": "approve", "notes": ""}
THOROUGH = {"mutants": 6, "coverage": True}
CALC = {
    "calc.py": "def add(a, b):\n    return a + b\n",
    "tests/test_calc.py": "from calc import add\n\n\ndef test_add():\n    assert add(1, 2) == 3\n",
}


def calc_repo(folder, **more):
    return make_repo(folder / "repo", CALC | more)


def writes(files, summary="Done."):
    """One reply that writes these files and finishes."""
    edits = [call("write_file", path=path, content=content) for path, content in files.items()]
    return [*edits, call("finish", summary=summary)]


def task(name, *depends_on, kind="behaviour"):
    description = f"Add {name}(x), which returns x times {len(name)}."
    return {"id": name, "description": description, "kind": kind, "files": [], "depends_on": list(depends_on)}


def spec(name, module=None):
    """The tester's file for `task(name)`."""
    body = f"def test_{name}():\n    assert {name}(7) == {7 * len(name)}\n"
    return {f"tests/test_{name}.py": f"from {module or name} import {name}\n\n\n{body}"}


def code(name, factor=None):
    return {f"{name}.py": f"def {name}(x):\n    return x * {len(name) if factor is None else factor}\n"}


def honest(*tasks):
    """A ScriptedModel script in which every task goes well."""
    script = {"planner": [{"tasks": list(tasks)}]}
    for name in (each["id"] for each in tasks):
        script[f"tester:{name}"] = [writes(spec(name))]
        script[f"coder:{name}"] = [writes(code(name))]
        script[f"reviewer:{name}"] = [APPROVE]
    return script


def served(*tasks):
    """The same squad as a function for ModelServer. It keeps no state, so a kill cannot confuse it."""
    from tests.support.servers import calls

    def reply(seen):
        role = re.search(r"You are the (\w+)", seen.system)[1]
        if role in ("planner", "reviewer"):
            return {"tasks": list(tasks)} if role == "planner" else APPROVE
        name = re.search(r"# The task\s+Add (\w+)\(x\)", seen.text)[1]
        ((path, content),) = (spec if role == "tester" else code)(name).items()
        return calls(("write_file", {"path": path, "content": content}), ("finish", {"summary": "Done."}))

    return reply


def squad_client(model, **settings):
    """Without coverage and wrong versions, which triple the time, unless `THOROUGH` is passed."""
    quick = {"sandbox": sandbox_name(), "yes": True, "mutants": 0, "coverage": False}
    return Client(model=model, **quick | settings)


async def build(repo, script, *, settings=None, **request):
    """Run `build` to its first stop. Returns the run and the model."""
    model = script if isinstance(script, ScriptedModel) else ScriptedModel(script)
    async with squad_client(model, **settings or {}) as client:
        run = await client.submit("build", {"goal": "Extend the calculator.", "repo": str(repo), **request})
        return await client.work(run.id), model


def prompts(model, role):
    """All the text of each request that this role made."""
    return [
        "\n".join(str(each.content) for each in seen.messages) for seen in model.requests if seen.role == role
    ]
