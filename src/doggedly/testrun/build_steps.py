"""The steps that build or generate files before a project's tests, such as `npm run build`."""

import posixpath
import re
from collections.abc import Iterable, Iterator, Sequence

from doggedly.base.encoding import decode
from doggedly.base.text import Json
from doggedly.ecosystems.javascript import package_scripts
from doggedly.git.repository import Repository
from doggedly.testrun import detection
from doggedly.testrun.lint import shell_script, workflows
from doggedly.testrun.lint.check import Project, items, mapping, strings, text_of

_OTHER_CI = (".travis.yml", ".gitlab-ci.yml")
_SCRIPT_KEYS = ("install", "before_script", "script")
_NAME = r"(?:[\w.-]+:)?(?:build|compile|bundle|gen|generate|codegen)(?:[:_-][\w:.-]+)?"
_BUILDS = re.compile(
    r"(?:\w+=\S* )*"
    rf"(?:(?:npm|pnpm|yarn|bun)(?: run)? {_NAME}|(?:npx )?tsc|cargo build|go (?:build|generate)"
    rf"|make(?: -j ?\d*)?(?: all| {_NAME}|$)|python3? setup\.py build_ext)(?: [^$`]*)?"
)
_TESTS = re.compile(r"\b(?:npm|pnpm|yarn|bun|make)\b.* (?:t|check|cov\w*|\S*test\S*)(?: |$)|\b[tn]ox\b")
_MAX_STEPS = 5


async def find(repository: Repository, commit: str, folder: str) -> list[str]:
    """List what CI builds before it tests, or the usual step where no CI is seen to test."""
    files = await repository.files(commit)
    settings = [path for path in sorted(files) if workflows.WORKFLOW.fullmatch(path) or path in _OTHER_CI]
    package = posixpath.join(folder, "package.json")
    texts = {
        path: decode(data) for path, data in (await repository.read(commit, [package, *settings])).items()
    }
    if (found := in_ci(Project(settings, texts), folder)) is not None:
        return found
    if "build" in package_scripts(texts.get(package, "")):
        return ["npm run build"]
    return ["cargo build"] if posixpath.join(folder, "Cargo.toml") in files else []


def before(command: str, steps: Sequence[str]) -> str:
    """Put the steps before a test command. If npm stands in for a missing pnpm, it does so in them too."""
    if command.startswith("npm "):
        steps = [re.sub(r"^(?:pnpm|yarn|bun)(?: run)? ", "npm run ", step) for step in steps]
    return " && ".join([*steps, command])


def in_ci(project: Project, folder: str) -> list[str] | None:
    """Take the steps in `folder` of the first job that builds and then tests. None if no job tests."""
    found: list[str] | None = None
    for job in _jobs(project):
        steps = []
        for place, command in job:
            if _BUILDS.fullmatch(command):
                steps += [command] if place == folder else []
            elif _TESTS.search(command) or detection.called_runners(command):
                found = found or list(dict.fromkeys(steps))[:_MAX_STEPS]
    return found


def _jobs(project: Project) -> Iterator[Iterator[tuple[str, str]]]:
    """Yield each job's commands in order, with their folders."""
    for path in project.files:
        settings = project.yaml(path)
        if path in _OTHER_CI:
            for job in [settings, *map(mapping, settings.values())]:
                lines = [line for key in _SCRIPT_KEYS for line in strings((settings | job).get(key))]
                yield _commands(project, [("", "\n".join(lines))])
            continue
        for job in map(mapping, mapping(settings.get("jobs")).values()):
            defaults = [mapping(mapping(each.get("defaults")).get("run")) for each in (settings, job)]
            steps = (defaults[0] | defaults[1] | mapping(step) for step in items(job.get("steps")))
            yield _commands(project, ((text_of(s.get("working-directory")), _script(s)) for s in steps))


def _script(step: Json) -> str:
    if text_of(step.get("uses")).startswith("actions-rs/cargo@"):
        return " ".join(
            ["cargo", *(text_of(mapping(step.get("with")).get(key)) for key in ("command", "args"))]
        )
    return text_of(step.get("run"))


def _commands(project: Project, scripts: Iterable[tuple[str, str]]) -> Iterator[tuple[str, str]]:
    for folder, script in scripts:
        if not project.may_go_on():
            return
        for words, _, _ in shell_script.commands(script):
            if words[0] == "cd":
                folder = posixpath.join(folder, *words[1:])
            yield posixpath.normpath(posixpath.join("/", folder)).lstrip("/"), " ".join(words)
