"""Runs that stop inside the fix loop, and their exports: python -m tests.stored.fix_loop.make

It stores them with whichever doggedly is installed, under that version's name. Never run it twice for one.
"""

import asyncio
import gzip
import json
import os
import sys
import tempfile
from importlib.metadata import version
from pathlib import Path

from doggedly import Client
from doggedly.runtime.client.internal import InternalClient
from doggedly.runtime.exports import replay
from doggedly.testing import ScriptedModel
from tests.stored import archive
from tests.support.repos import make_repo
from tests.support.squad import APPROVE, CALC, call, code, honest, spec, task, writes

FILES = CALC | {
    "half.py": "def half(x):\n    return x * 2\n",
    "tests/test_half.py": "from half import half\n\n\ndef test_half():\n    assert half(8) == 4\n",
}
HALF = "def half(x):\n    return x // 2\n"
WRONG_TEST = {path: text.replace("21", "22") for path, text in spec("one").items()}
WEAK_TEST = {path: text.replace("== 21", "is not None") for path, text in spec("one").items()}
DISPUTE = call("give_up", reason="test_one: 7 times 3 is 21.")
PLAN = {"planner": [{"tasks": [task("one")]}]}

# By name: the input, the replies up to the wait, those after it, and the settings.
SCENES = {
    "plan": ({}, PLAN, honest(task("one")) | {"planner": []}, {"yes": False}),
    "result": ({"approve_result": True}, honest(task("one")) | {"tester:one": [writes(WEAK_TEST)]}, {}, {}),
    "attempt": (
        {"ask_after": 1},
        PLAN | {"tester": [writes(spec("one"))], "coder": [writes(code("one", 1))]},
        {"coder": [writes(code("one"))], "reviewer": [APPROVE]},
        {},
    ),
    "dispute": (
        {},
        PLAN
        | {
            "tester": [writes(WRONG_TEST), call("finish", summary="It is right.")],
            "coder": [[writes(code("one"))[0], DISPUTE], DISPUTE],
        },
        {"tester": [writes(spec("one"))], "reviewer": [APPROVE]},
        {},
    ),
    "named": (
        {},
        PLAN
        | {"tester": [call("finish", summary="test_half covers it.")], "coder": [writes({"half.py": HALF})]},
        {"reviewer": [APPROVE]},
        {"max_calls": 3},
    ),
    "parallel": (
        {},
        {"planner": [{"tasks": [task("one"), task("four"), task("later", "one")]}]},
        honest(task("one"), task("four"), task("later", "one")) | {"planner": []},
        {"max_calls": 1},
    ),
    "weak": (
        {"goal": "Fix it: test_half fails."},
        {},
        {"coder": [f"```python\n{HALF}```"]},
        {"max_calls": 0},
    ),
}


def model(name, script):
    return ScriptedModel(script, **{"tools": False, "window": 8192} if name == "weak" else {})


async def carry_on(name, run_id, home):
    async with Client(model=model(name, SCENES[name][2]), home=home) as client:
        run = await client.get(run_id)
        for approval in run.approvals:
            larger = {"max_calls": 50} if approval.kind == "budget" else None
            await client.answer(run_id, approval.id, approve=True, value=larger)
        return await client.work(run_id)


async def store(folder):
    exported = {}
    for name, (request, before, _, settings) in SCENES.items():
        request = {"goal": "Extend it.", "repo": folder / "repo", "test": "python -m pytest"} | request
        for run_id in (f"{name}-waiting", f"{name}-finished"):
            settings = {"sandbox": "none", "yes": True} | settings
            async with Client(model=model(name, before), home=folder / "home", **settings) as client:
                run = await client.work((await client.submit("build", request, id=run_id)).id)
            assert run.status == "waiting", run
        assert (run := await carry_on(name, run_id, folder / "home")).status == "succeeded", run
        async with InternalClient(home=folder / "home") as client:
            exported[name] = await replay.export(client, run_id)
    return exported


def main():
    for name in [name for name in os.environ if name.startswith(("DOGGEDLY_", "GIT_", "CONDA_"))]:
        del os.environ[name]
    os.environ |= {"DOGGEDLY_CONFIG": os.devnull, "GIT_CONFIG_GLOBAL": os.devnull, "VIRTUAL_ENV": sys.prefix}
    os.environ["DOGGEDLY_VARIABLES"] = "PYTEST_DISABLE_PLUGIN_AUTOLOAD=1"
    with tempfile.TemporaryDirectory() as temporary:
        folder = Path(temporary).resolve()
        make_repo(folder / "repo", FILES)
        text = (
            json.dumps(asyncio.run(store(folder)))
            .replace(str(folder), "/@folder")
            .replace(sys.prefix, "/@python")
            .replace(sys.base_prefix, "/@base")
        )
        archive.pack(folder, Path(__file__).with_name(f"{version('doggedly')}.runs.gz"))
    Path(__file__).with_name(f"{version('doggedly')}.exports.gz").write_bytes(
        gzip.compress(text.encode(), mtime=0)
    )


if __name__ == "__main__":
    main()
