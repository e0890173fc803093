"""`doggedly demo`: the real squad, on a sample project."""

import asyncio
import os
import shutil
import subprocess
import tempfile
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import click

from doggedly.base import config
from doggedly.base.errors import Broken, DoggedlyError
from doggedly.base.home import private_folder
from doggedly.base.settings import Settings
from doggedly.base.text import Json
from doggedly.cli.driving import drive
from doggedly.cli.options import Options, run_options
from doggedly.cli.output import tell
from doggedly.git.command import require_git
from doggedly.models.opening import find_model
from doggedly.runtime.client.internal import InternalClient
from doggedly.runtime.run import Run
from doggedly.sandbox import open_sandbox

GOAL = 'In durations.py, make parse() accept hours: parse("2h") is 7200.'

_HERE = Path(__file__).parent
_REPLAYING = """\
This demo replays stored replies for the planner, the tester, the coder and the reviewer: no model is called.
Git, the tests and every check are real. The stored coder first gets it wrong, then tries to edit the test.
For a real model, set ANTHROPIC_API_KEY, OPENAI_API_KEY or DEEPSEEK_API_KEY, or start Ollama, or pass --model.
"""


@click.command()
@click.option("--replay", is_flag=True, help="Use the stored replies even if there is a model.")
@run_options
def demo(replay: bool, options: Options) -> None:
    """Run the squad on a small sample project, with the model that it finds or else with stored replies."""
    require_git()
    settings = config.settings(options.settings)
    chosen = asyncio.run(_replay_settings(settings, forced=replay))

    async def begin(client: InternalClient) -> Run:
        repo = _sample_repository(client.home / "demo")
        tell(f"The sample project is in {repo}.\nThe goal: {GOAL}")
        return await client.submit("build", {"goal": GOAL, "repo": str(repo)}, id=options.id)

    drive(replace(options, settings=options.settings | chosen | {"yes": True}), begin)


async def _replay_settings(settings: Settings, *, forced: bool) -> Json:
    """Return the settings for a replay, or none if a real model is at hand and it is not `forced`."""
    if not forced:
        with suppress(DoggedlyError):
            if settings.model or settings.base_url or await find_model(settings):
                tell("A very small model may well fail at this. `doggedly demo --replay` needs no model.")
                return {}
    tell(_REPLAYING)
    stored = f"replay:{_HERE / 'replies.json'}"
    chosen = {
        "model": stored,
        "role_models": dict.fromkeys(settings.role_models, stored),
        "edit_format": "tools",
    }
    if settings.sandbox == "auto":
        try:
            await open_sandbox(settings).probe()
        except Broken as error:
            tell(f"{error}\nThe stored replies are known code, so this demo alone runs without a sandbox.\n")
            return chosen | {"sandbox": "none"}
    return chosen


def _sample_repository(parent: Path) -> Path:
    private_folder(parent)
    repo = Path(tempfile.mkdtemp(prefix="durations-", dir=parent))
    shutil.copytree(_HERE / "sample", repo, dirs_exist_ok=True, ignore=shutil.ignore_patterns("__pycache__"))
    # Without the user's configuration, whose hooks or signing have no business here.
    environment = {"PATH": os.environ.get("PATH", os.defpath), "GIT_CONFIG_NOSYSTEM": "1"}
    identity = ["-c", "user.name=doggedly", "-c", "user.email=doggedly@localhost"]
    for command in (["init", "-b", "main"], ["add", "."], [*identity, "commit", "-m", "Parse durations"]):
        subprocess.run(["git", *command], cwd=repo, env=environment, check=True, capture_output=True)
    return repo
