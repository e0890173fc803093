"""A reader who follows one page from top to bottom, on a machine with nothing but stand-ins to talk to."""

import json
import os
import subprocess
import sys
from contextlib import chdir, contextmanager
from dataclasses import replace
from pathlib import Path
from unittest.mock import patch

from click.testing import CliRunner

from doggedly.cli.main import cli
from tests.manual import pages, parsing, shop
from tests.manual.services import Services
from tests.manual.shell import run_script
from tests.support.needs import need
from tests.support.sandbox import sandbox_name

_SHELLS = ("sh", "bash")
_NOT_EXAMPLES = ("text", "mermaid")
# A `doggedly` command with one of these is only parsed: it needs an image, a C project or a real model.
_CANNOT_RUN = ("--sandbox container", "ctest", "local:")


def follow(markdown, folder):
    """Raises AssertionError if an example does not work. Returns the commands that ran for real."""
    with Services(folder) as services:
        reader = _Reader(markdown, folder, services)
        reader.follow()
    return reader.ran


class _Reader:
    def __init__(self, markdown, folder, services):
        self.ran = []
        self._blocks = list(pages.blocks(markdown))
        self._folder, self._services = folder, services
        self._names = {"__name__": "example"}
        self._start = shop.furnish(folder / "home")
        own = {name: value for name, value in os.environ.items() if not name.startswith("XDG_")}
        self._variables = own | {
            "HOME": str(folder / "home"),
            "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}",
            "NO_PROXY": "127.0.0.1",
            "no_proxy": "127.0.0.1",
            "DOGGEDLY_SANDBOX": sandbox_name(),
            "TRACKER_TOKEN": "scripted",
            "ANTHROPIC_API_KEY": "scripted",
            "ANTHROPIC_BASE_URL": services.models.root,
            "OPENAI_BASE_URL": services.models.url,
            "DEEPSEEK_API_BASE": services.models.url,
            "OLLAMA_HOST": services.models.root,
        }

    def follow(self):
        programs = {
            "block": self._block,
            "finish": self._finish,
            "doggedly": self._doggedly,
            "python": self._python,
            "python3": self._python,
            "git": self._program,
            "curl": lambda command: self._program(
                command, "--silent", "--fail-with-body", "--max-time", "300"
            ),
            "createdb": lambda command: self._services.postgres.execute(
                f"CREATE DATABASE {command.words[1]}"
            ),
            "temporal": self._temporal,
            # These install things, or run this very suite.
            "pip": lambda command: parsing.pip(command.words[1:]),
            "make": lambda command: parsing.make(command.words[1:]),
            "pytest": lambda command: parsing.pytest(command.words[1:]),
            **dict.fromkeys(("sudo", "docker", "ollama", "langgraph", ".ci/run"), lambda command: None),
        }
        parts = [
            self._services.localised(block.text) if block.language in _SHELLS else f"block {number}"
            for number, block in enumerate(self._blocks)
        ]
        script = "\n".join([*parts, "finish"])
        with _forgetting(self._folder):
            run_script(script, programs, start=self._start, variables=self._variables, scratch=self._folder)

    def _block(self, command):
        number = int(command.words[1])
        block = self._blocks[number]
        if block.language in _NOT_EXAMPLES:
            commands = [line for line in block.text.splitlines() if line.startswith(("doggedly ", "$ "))]
            assert not commands, f"Put commands in an `sh` block, so that they are run: {commands}"
        elif block.file:
            later = "".join(each.text for each in self._blocks[number + 1 :])
            assert Path(block.file).stem in later, f"No later example uses {block.file}."
            (command.folder / block.file).write_text(block.text)
        elif block.language == "toml":
            Path(command.variables["DOGGEDLY_CONFIG"]).write_text(block.text)
            self._doggedly(replace(command, words=["doggedly", "doctor"]))
        else:
            assert block.language == "python", f"Nothing checks a `{block.language}` block:\n{block.text}"
            self._execute(block.text, command)

    def _execute(self, code, command):
        self._services.check_addresses(code)
        with self._as_the_process(command):
            exec(code, self._names)
            for name in [name for name in self._names if name.startswith("test_")]:
                self._names.pop(name)(self._folder)
        self.ran.append(code)

    def _doggedly(self, command):
        words = command.words[1:]
        if any(part in " ".join(words) for part in _CANNOT_RUN):
            return parsing.doggedly(words, whole=True)
        self.ran.append(str(command))
        if words[0] == "serve":
            return self._serve(command, "Serving on", "--port", str(self._services.serve_port))
        if words[0] == "worker":
            return self._serve(command, "Ready")
        if "--search" in words:  # The stand-in's results are on loopback too.
            words += ["--allow-host", command.variables["SEARXNG_URL"].removeprefix("http://")]
        done = self._invoke(command, *words)
        # In a terminal a question is a prompt, so a page need not show the answer.
        answered = any("doggedly approve" in block.text for block in self._blocks)
        if done.exit_code == 3 and answered and "--id" in words:
            return done.stdout
        while done.exit_code == 3:
            (run, *_) = json.loads(self._invoke(command, "runs", "--status", "waiting", "--json").stdout)
            done = self._invoke(command, "approve", run["id"], "--approval", run["approvals"][0]["id"])
        assert done.exit_code == 0, f"{command}\n{done.output}"
        if "--out" in words:
            assert (command.folder / words[words.index("--out") + 1]).exists(), f"{command} wrote nothing."
        return done.stdout

    def _finish(self, command):
        runs = json.loads(self._invoke(command, "runs", "--json").stdout)
        assert [(run["id"], run["reason"]) for run in runs if run["status"] != "succeeded"] == []

    def _invoke(self, command, *words):
        with self._as_the_process(command):
            return CliRunner().invoke(cli, words, catch_exceptions=False)

    def _serve(self, command, ready, *more):
        words = [sys.executable, "-m", *command.words, *more]
        self._services.start(command.words[1], words, ready=ready, **self._options(command))

    def _temporal(self, command):
        words = [need("temporal"), *command.words[1:], "--headless"]
        port = str(self._services.temporal_port)
        self._services.start("temporal", words, ready=port, **self._options(command))

    def _python(self, command):
        words = command.words[1:]
        if words[0] == "-c":
            return self._program(command)
        if words[:2] in (["-m", "pytest"], ["-m", "pip"]):
            return getattr(parsing, words[1])(words[2:])
        if words[:2] != ["-m", "venv"]:
            with chdir(pages.ROOT):
                parsing.script(words)
        return None

    def _program(self, command, *more):
        program = sys.executable if command.words[0].startswith("python") else need(command.words[0])
        words = [program, *command.words[1:], *more]
        done = subprocess.run(words, capture_output=True, text=True, **self._options(command))
        assert done.returncode == 0, f"{command}\n{done.stdout}{done.stderr}"
        self.ran.append(str(command))
        return done.stdout

    def _options(self, command):
        """Nothing runs that names an address or a path which is not the test's own."""
        changed = [value for name, value in command.variables.items() if value != self._variables.get(name)]
        self._services.check_addresses(" ".join([*command.words, *changed]))
        for path in (word for word in command.words if word.startswith("/")):
            assert Path(path).is_relative_to(self._folder), (
                f"Give {path} a place in tests/manual/services.py."
            )
        return {"cwd": command.folder, "env": command.variables}

    @contextmanager
    def _as_the_process(self, command):
        """In this process, which saves each command its imports."""
        options = self._options(command)
        with chdir(options["cwd"]), patch.dict(os.environ, options["env"], clear=True):
            yield


@contextmanager
def _forgetting(folder):
    """Each page imports its own copy of the examples, whatever other tests have imported."""

    def ours(module):
        file = getattr(module, "__dict__", {}).get("__file__") or ""
        return file.startswith((str(folder), str(pages.ROOT / "examples")))

    hidden = {name: sys.modules.pop(name) for name, module in list(sys.modules.items()) if ours(module)}
    path = [place for place in sys.path if not place.startswith(str(pages.ROOT / "examples"))]
    try:
        with patch.object(sys, "path", path):
            yield
    finally:
        for name in [name for name, module in list(sys.modules.items()) if ours(module)]:
            del sys.modules[name]
        sys.modules.update(hidden)
