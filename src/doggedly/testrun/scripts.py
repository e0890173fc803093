"""Following a command into the Makefiles, package scripts and script files that it runs."""

import posixpath
import shlex
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from doggedly.base.encoding import decode, is_binary
from doggedly.ecosystems.common import shell
from doggedly.ecosystems.javascript import package_scripts, reached_scripts
from doggedly.git.repository import Repository
from doggedly.testrun import makefiles
from doggedly.testrun.detection import called_runners

_MAX_DEPTH = 4
_MAX_STEPS = 100
_MAX_CHARS = 100_000


@dataclass(frozen=True)
class Step:
    folder: str
    text: str
    decides: bool = True
    """It is shell code on which the tests' result depends, unlike a recipe that only builds them."""

    @property
    def in_folder(self) -> str:
        return f"cd {shlex.quote('/' + self.folder)}\n{self.text}"


@dataclass(frozen=True)
class Script:
    """A command, followed by all that it reaches."""

    steps: list[Step]

    @property
    def text(self) -> str:
        """The runner and the programs that it calls are looked for in this."""
        return "\n".join(dict.fromkeys(step.text for step in self.steps))

    @property
    def deciding(self) -> str:
        """The files that decide how tests run are looked for in this."""
        return "\n".join(step.in_folder for step in self.steps if step.decides)


async def follow(repository: Repository, commit: str, *commands: str) -> Script:
    """Each command starts at the top of the repository."""
    steps = latest = [Step("", command) for command in commands]
    for _ in range(_MAX_DEPTH):
        wanted = {path for step in latest for path in _files_for(step)}
        files = await repository.read(commit, sorted(wanted)) if wanted else {}
        texts = {path: decode(data[:_MAX_CHARS]) for path, data in files.items() if not is_binary(data)}
        reached = dict.fromkeys(each for step in latest for each in _steps_called_by(step, texts))
        latest = [step for step in reached if step.text and step not in steps][:_MAX_STEPS]
        steps = [*steps, *latest]
    return Script(steps)


def _files_for(step: Step) -> Iterator[str]:
    yield from shell.scripts(step.in_folder)
    for call in shell.make_calls(step.in_folder):
        yield from _makefiles_for(call)
    for call in shell.package_calls(step.in_folder):
        yield posixpath.join(call.folder, "package.json")


def _makefiles_for(call: shell.Call) -> list[str]:
    names = (
        [call.file] if call.file else makefiles.JUSTFILES if call.program == "just" else makefiles.MAKEFILES
    )
    return [posixpath.normpath(posixpath.join(call.folder, name)) for name in names]


def _steps_called_by(step: Step, texts: Mapping[str, str]) -> Iterator[Step]:
    for call in shell.make_calls(step.in_folder):
        text = next((texts[path] for path in _makefiles_for(call) if path in texts), "")
        testing, building = makefiles.recipes(text, call.names)
        # Each line of a recipe has its own shell, so a `cd` does not last.
        for lines in testing.split("\n") if shell.names_program(testing, "cd") else [testing]:
            yield Step(call.folder, lines, step.decides)
        yield Step(call.folder, building, decides=False)
    for call in shell.package_calls(step.in_folder):
        scripts = package_scripts(texts.get(posixpath.join(call.folder, "package.json"), ""))
        for text in reached_scripts(scripts, call.names).values():
            yield Step(call.folder, text, step.decides)
    # Beside a known runner, a script in another language is more likely what is tested.
    others_count = not called_runners(step.text)
    for folder, path in shell.script_calls(step.in_folder):
        first = (text := texts.get(path, "")).partition("\n")[0]
        if path.endswith(".sh") or (first.startswith("#!") and "sh" in first):
            yield Step(folder, text, step.decides)
        elif others_count:
            yield Step(folder, text, decides=False)
