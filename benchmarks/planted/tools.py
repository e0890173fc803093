"""Each tool's turn at a bug, through its real command line."""

import asyncio
import io
import json
import os
import shlex
import subprocess
import sys
import tarfile
import tempfile
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from benchmarks.planted.bugs import Bug
from benchmarks.planted.packages import INSIDE, installation, sandbox
from benchmarks.planted.relay import Relay
from doggedly.models.names import Name

_PORT = 8000  # in the peer's own network namespace
_PRIVATE = ("DOGGEDLY_", "ANTHROPIC_", "OPENAI_", "DEEPSEEK_", "OLLAMA_")
_TEXT_BASED = ("-c", "mini_textbased.yaml", "--model-class", "litellm_textbased")


@dataclass(frozen=True, kw_only=True)
class Turn:
    bug: Bug
    folder: Path
    """Holds `repo`, and whatever the tool leaves."""
    venv: Path
    mini: Path | None
    model: Name
    official: bool
    window: int
    effort: str | None
    profile: str
    reply_tokens: int
    seconds: float
    relay: Relay


@dataclass(frozen=True)
class Result:
    claimed: bool
    ending: str
    files: dict[str, bytes]
    started: bool = True


async def doggedly(turn):
    """The result is the branch that it delivers. A best attempt that it did not deliver earns nothing."""
    repo = turn.folder / "repo"
    variables = {name: value for name, value in os.environ.items() if not name.startswith(_PRIVATE)} | {
        "VIRTUAL_ENV": str(turn.venv),
        "DOGGEDLY_HOME": str(turn.folder / "home"),
        "DOGGEDLY_CONFIG": str(turn.folder / "no-config.toml"),
        "DOGGEDLY_WINDOW": str(turn.window),
        "DOGGEDLY_MAX_OUTPUT_TOKENS": str(turn.reply_tokens),
        "DOGGEDLY_REQUEST_TIMEOUT": str(turn.seconds),
    }
    async with await asyncio.start_server(turn.relay.serve, "127.0.0.1", 0) as server:
        command = [
            sys.executable,
            "-m",
            "doggedly",
            "build",
            turn.bug.goal,
            *(word for test in turn.bug.failing[:3] for word in ("--must-pass", test)),
            "--repo",
            repo,
            "--yes",
            "--json",
            *("--profile", turn.profile),
            *(("--effort", turn.effort) if turn.effort else ()),
        ]
        model = ["--model", str(turn.model), "--base-url", turn.relay.url(server.sockets[0].getsockname()[1])]
        stopped = await _within_limits(_run([*command, *model], variables, turn), turn)
    run = {}
    with suppress(ValueError):
        run = json.loads((turn.folder / "run.json").read_bytes())
    commit = (run.get("output") or {}).get("commit") or "HEAD"
    archive = subprocess.run(["git", "archive", commit], cwd=repo, capture_output=True, check=True).stdout
    with tarfile.open(fileobj=io.BytesIO(archive)) as tar:
        files = {member.name: tar.extractfile(member).read() for member in tar if member.isfile()}
    ending = stopped or run.get("status", "crashed")
    return Result(run.get("status") == "succeeded", ending, files, bool(turn.relay.calls or "status" in run))


async def _within_limits(running, turn):
    """Why the tool was stopped, or None if it ended by itself."""
    tasks = tool, refusal = asyncio.create_task(running), asyncio.create_task(turn.relay.refused.wait())
    try:
        done, _ = await asyncio.wait(tasks, timeout=turn.seconds, return_when=asyncio.FIRST_COMPLETED)
    finally:
        for task in tasks:
            task.cancel()
        await asyncio.wait(tasks)
    if tool in done:
        tool.result()
        return None
    return "out of tokens" if refusal in done else "out of time"


async def _run(command, variables, turn):
    with (turn.folder / "run.json").open("w") as out, (turn.folder / "transcript.txt").open("w") as errors:
        process = await asyncio.create_subprocess_exec(
            *command, env=variables, cwd=turn.folder, stdin=subprocess.DEVNULL, stdout=out, stderr=errors
        )
    try:
        await process.wait()
    finally:
        with suppress(ProcessLookupError):
            process.kill()
        await process.wait()


async def mini(turn, config=("-c", "mini.yaml")):
    """The result is its working tree, however it ended. It sees no network, only the relay's socket."""
    repo, home = turn.folder / "repo", turn.folder / "home"
    home.mkdir()
    (home / "model.yaml").write_text(json.dumps({"model": _model_settings(turn)}))
    url = turn.relay.url(_PORT)
    root = url.removesuffix("/v1")
    variables = {"HOME": str(home), "LITELLM_LOCAL_MODEL_COST_MAP": "True", "MSWEA_CONFIGURED": "true"}
    for provider, base in {"OPENAI": url, "DEEPSEEK": url, "ANTHROPIC": root, "OLLAMA": root}.items():
        variables |= {f"{provider}_API_BASE": base, f"{provider}_API_KEY": "unused"}
    with tempfile.TemporaryDirectory() as short:  # a socket's path has about 100 bytes
        python, socket = str(turn.mini / "bin/python"), f"{short}/model"
        command = [
            *(python, str(INSIDE / "bridge.py"), socket, str(_PORT), python, str(INSIDE / "peer.py")),
            *(*config, "-c", str(home / "model.yaml"), "--yolo", "--exit-immediately"),
            *("--output", str(home / "trajectory.json"), "--task", turn.bug.goal),
        ]
        # Its commands import the project from the tree, as they would after an editable install.
        line = f'{shlex.join(command)} -c "environment.env.PYTHONPATH=$PWD/src:$PWD" > ~/transcript.txt 2>&1'
        readable = [*installation(turn.venv), *installation(turn.mini), str(INSIDE), short]
        environment = {"readable": readable, "path": [str(turn.venv / "bin")], "variables": variables}
        async with await asyncio.start_unix_server(turn.relay.serve, socket):
            running = sandbox().run(line, repo, environment, timeout=2 * turn.seconds, exchange=home)
            stopped = await _within_limits(running, turn)
    status = None
    with suppress(OSError, ValueError, KeyError):
        (home / "transcript.txt").replace(turn.folder / "transcript.txt")
        status = json.loads((home / "trajectory.json").read_bytes())["info"]["exit_status"]
    files = {
        path.relative_to(repo).as_posix(): path.read_bytes()
        for path in repo.rglob("*")
        if path.is_file() and not path.is_symlink()
    }
    return Result(status == "Submitted", stopped or status or "crashed", files, bool(turn.relay.calls))


def _model_settings(turn):
    """Only what both tools share: the model, its window, its effort and the limit on a reply."""
    provider = turn.model.provider.replace("ollama", "ollama_chat")
    limit = "max_completion_tokens" if turn.official and provider == "openai" else "max_tokens"
    arguments = {limit: turn.reply_tokens, "timeout": turn.seconds}
    if provider == "ollama_chat":
        arguments["num_ctx"] = turn.window
    if turn.effort:
        arguments["reasoning_effort"] = turn.effort
    name = f"{provider}/{turn.model.model}"
    return {"model_name": name, "model_kwargs": arguments, "cost_tracking": "ignore_errors"}


TOOLS = {
    "doggedly": doggedly,
    "mini-swe-agent": mini,
    "mini-swe-agent-text": partial(mini, config=_TEXT_BASED),
}
