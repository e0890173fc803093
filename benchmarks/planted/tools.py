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
from pathlib import Path

from benchmarks.planted.bugs import Bug
from benchmarks.planted.packages import INSIDE, installation, sandbox
from benchmarks.planted.relay import Relay
from doggedly.models.names import Name

_PORT = 8000  # in aider's own network namespace
_PRIVATE = ("DOGGEDLY_", "ANTHROPIC_", "OPENAI_", "DEEPSEEK_", "OLLAMA_")
_AIDER_FLAGS = (
    "--edit-format whole --map-tokens 0 --auto-test --yes-always --no-auto-commits --no-gitignore "
    "--no-analytics --no-check-update --no-show-release-notes --no-show-model-warnings --no-detect-urls "
    "--no-pretty --no-fancy-input --no-stream"
)
_AIDER_TESTS = "PYTHONPATH=src python -m pytest -x -q --tb=short --disable-warnings -p no:cacheprovider"


@dataclass(frozen=True, kw_only=True)
class Turn:
    bug: Bug
    folder: Path
    """Holds `repo`, and whatever the tool leaves."""
    venv: Path
    aider: Path | None
    model: Name
    official: bool
    window: int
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
        ]
        model = ["--model", str(turn.model), "--base-url", turn.relay.url(server.sockets[0].getsockname()[1])]
        in_time = await _run([*command, *model], variables, turn)
    run = {}
    with suppress(ValueError):
        run = json.loads((turn.folder / "run.json").read_bytes())
    commit = (run.get("output") or {}).get("commit") or "HEAD"
    archive = subprocess.run(["git", "archive", commit], cwd=repo, capture_output=True, check=True).stdout
    with tarfile.open(fileobj=io.BytesIO(archive)) as tar:
        files = {member.name: tar.extractfile(member).read() for member in tar if member.isfile()}
    ending = run.get("status", "crashed") if in_time else "out of time"
    return Result(run.get("status") == "succeeded", ending, files, bool(turn.relay.calls or "status" in run))


async def _run(command, variables, turn):
    with (turn.folder / "run.json").open("w") as out, (turn.folder / "transcript.txt").open("w") as errors:
        process = await asyncio.create_subprocess_exec(
            *command, env=variables, cwd=turn.folder, stdin=subprocess.DEVNULL, stdout=out, stderr=errors
        )
    try:
        await asyncio.wait_for(process.wait(), turn.seconds)
    except TimeoutError:
        return False
    finally:
        with suppress(ProcessLookupError):
            process.kill()
        await process.wait()
    return True


async def aider(turn):
    """The result is its working tree, however it ended. It sees no network, only the relay's socket."""
    repo, home = turn.folder / "repo", turn.folder / "home"
    name = _describe_model(turn, home)
    url = turn.relay.url(_PORT)
    root = url.removesuffix("/v1")
    variables = {"HOME": str(home), "LITELLM_LOCAL_MODEL_COST_MAP": "True"}
    for provider, base in {"OPENAI": url, "DEEPSEEK": url, "ANTHROPIC": root, "OLLAMA": root}.items():
        variables |= {f"{provider}_API_BASE": base, f"{provider}_API_KEY": "unused"}
    with tempfile.TemporaryDirectory() as short:  # a socket's path has about 100 bytes
        python, socket = str(turn.aider / "bin/python"), f"{short}/model"
        command = [
            *(python, str(INSIDE / "bridge.py"), socket, str(_PORT), str(turn.aider / "bin/aider")),
            *(*_AIDER_FLAGS.split(), "--model", name, "--timeout", str(turn.seconds)),
            *("--max-chat-history-tokens", str(turn.window)),  # or it spends its time on summaries
            *("--test-cmd", _AIDER_TESTS, "--message", turn.bug.goal, turn.bug.path),
        ]
        readable = [*installation(turn.venv), *installation(turn.aider), str(INSIDE), short]
        async with await asyncio.start_unix_server(turn.relay.serve, socket):
            ended = await sandbox().run(
                shlex.join(command),
                repo,
                {"readable": readable, "path": [str(turn.venv / "bin")], "variables": variables},
                timeout=turn.seconds,
                exchange=home,
            )
    (turn.folder / "transcript.txt").write_text(ended.output, encoding="utf-8")
    files = {
        path.relative_to(repo).as_posix(): path.read_bytes()
        for path in repo.rglob("*")
        if path.is_file() and not path.is_symlink()
    }
    ending = "out of time" if ended.timed_out else f"exit {ended.exit_code}"
    return Result(ended.exit_code == 0, ending, files, bool(turn.relay.calls))


def _describe_model(turn, home):
    """Writes aider's settings, and returns its name for the model."""
    provider = turn.model.provider.replace("ollama", "ollama_chat")
    name = f"{provider}/{turn.model.model}"
    extra = {"max_tokens": turn.reply_tokens}
    if provider == "ollama_chat":
        # As doggedly sends them. A changing window reloads the model, and the penalty spoils a copied file.
        extra |= {"num_ctx": turn.window, "repeat_penalty": 1.0}
    elif turn.official and provider != "deepseek":
        limit = "max_completion_tokens" if provider == "openai" else "max_tokens"
        extra = {limit: turn.reply_tokens, "temperature": None}  # recent models refuse a temperature
    facts = {"max_input_tokens": turn.window, "max_output_tokens": turn.reply_tokens}
    metadata = {name: facts | {"litellm_provider": provider, "mode": "chat"}}
    (home / ".aider/caches").mkdir(parents=True)
    for path, content in {
        ".aider.model.settings.yml": [{"name": "aider/extra_params", "extra_params": extra}],
        ".aider.model.metadata.json": metadata,
        ".aider/caches/model_prices_and_context_window.json": metadata,  # or it tries a download
    }.items():
        (home / path).write_text(json.dumps(content))
    return name


TOOLS = {"doggedly": doggedly, "aider": aider}
