"""The one-line fix, and each harness making it. Every reply is scripted."""

import json
import os
import re
import subprocess
import time
from dataclasses import dataclass
from pathlib import Path

from benchmarks.harness.meter import Cost, measure
from tests.support.repos import git, make_repo
from tests.support.servers import ModelServer, calls

TASK = "mean() in calc.py rounds down: mean([1, 2]) should be 1.5. Fix it."
OLD, NEW = "sum(values) // len(values)", "sum(values) / len(values)"
FILES = {
    "README.md": "# calc\n\nA little arithmetic.\n",
    "pyproject.toml": '[project]\nname = "calc"\nversion = "1.0"\n',
    "calc.py": f"def add(a, b):\n    return a + b\n\n\ndef mean(values):\n    return {OLD}\n",
    "test_calc.py": "from calc import add\n\n\ndef test_add():\n    assert add(1, 2) == 3\n",
}
MODELS = {"openai": "mock", "anthropic": "claude-sonnet-5-5"}
FIXED = FILES["calc.py"].replace(OLD, NEW)

_TEST = "from calc import mean\n\n\ndef test_mean():\n    assert mean([1, 2]) == 1.5\n"
_PLANNED = {"id": "mean", "description": TASK, "kind": "behaviour", "files": ["calc.py"], "depends_on": []}
_SQUAD = {
    "planner": [{"tasks": [_PLANNED]}],
    "tester": [
        calls(("read_file", {"path": "test_calc.py"})),
        calls(("write_file", {"path": "test_mean.py", "content": _TEST})),
        calls(("finish", {"summary": "Added test_mean."})),
    ],
    "coder": [
        calls(("read_file", {"path": "calc.py"})),
        calls(("edit_file", {"path": "calc.py", "old": OLD, "new": NEW})),
        calls(("finish", {"summary": "mean() divides exactly."})),
    ],
    "reviewer": [{"verdict": "approve", "notes": ""}],
}
_SHELL = [
    "cat calc.py",
    "sed -i 's|) // len|) / len|' calc.py",
    "python -m pytest",
    "echo COMPLETE_TASK_AND_SUBMIT_FINAL_OUTPUT",
]
_MODEL_FACTS = {
    "max_input_tokens": 128_000,
    "max_output_tokens": 8192,
    "input_cost_per_token": 3e-06,
    "output_cost_per_token": 1.5e-05,
    "mode": "chat",
}


@dataclass(frozen=True, kw_only=True)
class Fix:
    cost: Cost
    first_request: float
    bodies: list[dict]


@dataclass(frozen=True)
class Place:
    """A throwaway repository and home. `project` is the environment that has the repository's pytest."""

    folder: Path
    project: Path

    @property
    def repo(self):
        return self.folder / "repo"

    def create(self):
        make_repo(self.repo, FILES)
        (self.folder / "home").mkdir()
        return self

    def run(self, argv, sample=False, **variables):
        env = {
            "HOME": str(self.folder / "home"),
            "PATH": f"{self.project / 'bin'}:{os.defpath}:/usr/local/bin",
            "VIRTUAL_ENV": str(self.project),
            "LANG": "C.UTF-8",
            "TERM": "dumb",
        }
        return measure(argv, cwd=self.repo, env=env | variables, sample=sample)


@dataclass(frozen=True)
class Doggedly:
    venv: Path
    client: str
    flags: tuple[str, ...] = ()

    def run(self, place, *words, sample=False):
        return place.run([self.venv / "bin" / "doggedly", *words], sample)

    def fix(self, place, sample=False, *, finish_with_edit=False):
        """Each reply takes one action, unless `finish` comes with the last edit, as the prompts ask."""
        script = {role: list(replies) for role, replies in _SQUAD.items()}
        for role in ("tester", "coder") if finish_with_edit else ():
            read, edit, finish = script[role]
            script[role] = [read, calls(*edit.tool_calls, *finish.tool_calls)]

        def reply(seen):
            return script[re.search(r"You are the (\w+)", seen.system)[1]].pop(0)

        def command(url):
            model = f"{self.client}:{MODELS[self.client]}"
            words = ["build", TASK, "--yes", "--json", "--model", model, "--base-url", url]
            return self.run(place, *words, *self.flags, sample=sample)

        fix = _served(reply, command)
        output = json.loads(fix.cost.output)["output"]
        _require(not any(script.values()), f"doggedly left replies unused: {script}")
        missing = [gap for gap in output["gaps"] if not gap.endswith("switched off.")]
        _require(output["red_to_green"] and not missing, f"doggedly's proof lacks {missing}")
        git(place.repo, "checkout", "--quiet", output["branch"])
        _check_fixed(place)
        return fix


@dataclass(frozen=True)
class Mini:
    venv: Path
    client: str

    def run(self, place, *words, sample=False, **variables):
        quiet = {
            "MSWEA_CONFIGURED": "true",
            "MSWEA_SILENT_STARTUP": "1",
            "MSWEA_MODEL_RETRY_STOP_AFTER_ATTEMPT": "1",
            "LITELLM_LOCAL_MODEL_COST_MAP": "True",
        }
        return place.run([self.venv / "bin" / "mini", *words], sample, **quiet, **variables)

    def fix(self, place, sample=False):
        script = [calls(("bash", {"command": command})) for command in _SHELL]
        facts = place.folder / "models.json"
        model = f"{self.client}/{MODELS[self.client]}"
        facts.write_text(json.dumps({model: _MODEL_FACTS | {"litellm_provider": self.client}}))

        def command(url):
            words = ["-m", model, "-y", "--exit-immediately", "-o", place.folder / "log.json", "-t", TASK]
            if self.client == "anthropic":
                # It moves its cache mark on every request, which our server takes for an edited past.
                words += ["-c", "mini.yaml", "-c", "model.set_cache_control=null"]
            prefix, base = self.client.upper(), url if self.client == "openai" else url.removesuffix("/v1")
            server = {f"{prefix}_API_KEY": "unused", f"{prefix}_API_BASE": base}
            return self.run(place, *words, sample=sample, LITELLM_MODEL_REGISTRY_PATH=facts, **server)

        fix = _served(lambda _: script.pop(0), command)
        _require(not script, f"mini-swe-agent left replies unused: {script}")
        _require("1 passed" in json.dumps(fix.bodies[-1]), "mini-swe-agent's test run did not pass")
        _check_fixed(place)
        return fix


def _served(reply, command):
    arrivals = []

    def timed(seen):
        arrivals.append(time.monotonic())
        return reply(seen)

    with ModelServer(timed) as server:
        cost = command(server.url)
    bodies = [seen.body for seen in server.requests]
    return Fix(cost=cost, first_request=arrivals[0] - cost.started, bodies=bodies)


def _check_fixed(place):
    _require((place.repo / "calc.py").read_text() == FIXED, "calc.py does not hold the fix")
    check = "import calc; assert calc.mean([1, 2]) == 1.5"
    subprocess.run([place.project / "bin" / "python", "-B", "-c", check], cwd=place.repo, check=True)


def _require(condition, complaint):
    if not condition:
        raise SystemExit(f"Nothing was measured: {complaint}.")
