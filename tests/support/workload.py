"""Scripted runs of several agents, for a ModelServer that many of them share. An id is `KIND.ANYTHING`."""

import json
import re
import shutil
import time
from dataclasses import dataclass, replace

from tests.support import squad
from tests.support.repos import git
from tests.support.sandbox import sandbox_name
from tests.support.servers import Say, calls

_TASKS = [squad.task("twice"), squad.task("thrice", "twice")]
_TOOL = 'def look_up(word: str) -> str:\n    """Define a word."""\n    return f"{word} means steadily"\n'
_CALLS = {"ask": 2, "ask-approved": 2, "refine": 4, "build": 7, "solve": 3}


@dataclass(frozen=True)
class Call:
    run: str
    identity: str
    """Which of the run's calls it is. Not the prompt, which a replay could word differently."""
    worker: str
    """The API key that came with it."""
    start: float
    end: float


class Workload:
    def __init__(self, folder, latency):
        self.calls = []
        self._folder, self._latency = folder, latency
        self._remote = folder / "remote.git"
        git(folder, "init", "--quiet", "--bare", self._remote)
        (folder / "dictionary.py").write_text(_TOOL)
        self._repo = squad.calc_repo(folder)

    async def submit(self, client, run_id, url):
        """The run's id is also its model's name, so that the server knows who asks."""
        kind = run_id.partition(".")[0]
        ask = {"question": "What is doggedly?", "tools": ["dictionary:look_up"], "folder": str(self._folder)}
        request = {
            "ask": ask | {"read_only": ["look_up"]},
            "ask-approved": ask | {"approve": ["look_up"]},
            "refine": {"brief": "A slogan."},
            "build": {"goal": "Extend the calculator.", "repo": str(self._repo)},
            "solve": {"task": _TASKS[0]["description"]},
        }[kind]
        model = {"model": f"openai:{run_id}", "base_url": url, "send_key": True, "edit_format": "tools"}
        place = {"remote": str(self._remote), "sandbox": sandbox_name()}
        await client.submit(kind.partition("-")[0], request, id=run_id, **model, **place)

    def remove_repository(self):
        """Workers must get it from the remote."""
        shutil.rmtree(self._repo, ignore_errors=True)

    def reply(self, seen):
        script = {"build": squad.served(*_TASKS), "solve": _solve, "refine": _refine}
        said = script.get(seen.model.partition(".")[0], _ask)(seen)
        said = said if isinstance(said, Say) else Say(json.dumps(said))
        task = re.findall(r"# The task\s+Add (\w+)", seen.text)[:1]
        worker = seen.headers["authorization"].removeprefix("Bearer ")
        now = time.time()
        self.calls.append(Call(seen.model, repr([task, said]), worker, now, now + self._latency))
        return replace(said, delay=self._latency)

    def is_right(self, run):
        if run.status != "succeeded" or run.usage.calls != _CALLS[run.id.partition(".")[0]]:
            return False
        output = run.output
        if run.agent == "build" and git(self._remote, "rev-parse", output["branch"]) != output["commit"]:
            return False
        return output.get("proof", output.get("text", output.get("answer"))) in (
            "proven",
            "Slogan 2",
            "Steadily.",
        )


def _ask(seen):
    return Say("Steadily.") if seen.messages[-1].role == "tool" else calls(("look_up", {"word": "doggedly"}))


def _refine(seen):
    if not seen.schema:
        return Say("Slogan 2" if "Slogan 1" in seen.text else "Slogan 1")
    return {"notes": "Shorter.", "score": 5, "verdict": "approve" if "Slogan 2" in seen.text else "reject"}


def _solve(seen):
    if not seen.tools:
        return Say("One function, in solution.py.")
    if "You are the tester" in seen.system:
        path, (content,) = "test_solution.py", squad.spec("twice", "solution").values()
    else:
        path, (content,) = "solution.py", squad.code("twice").values()
    return calls(("write_file", {"path": path, "content": content}), ("finish", {"summary": "Done."}))
