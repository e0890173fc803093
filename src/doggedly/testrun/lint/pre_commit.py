"""The commands that `pre-commit run` would run. We run them ourselves, as it would download the hooks."""

import re
import shlex
from collections.abc import Iterator
from dataclasses import replace

from doggedly.base.text import Json
from doggedly.ecosystems.common.linter import FILES
from doggedly.testrun.lint import versions
from doggedly.testrun.lint.check import TOOLS, Place, Project, Selection, items, mapping, strings, text_of

SETTINGS = ".pre-commit-config.yaml"

_KNOWN = {hook: (tool, command) for tool in TOOLS for hook, command in tool.hooks.items()}
_TYPES = {"python": ".py", "jupyter": ".ipynb", "javascript": ".js", "markdown": ".md", "rust": ".rs"}
_TAKE_VALUES = re.compile(r"(?:^| )(?:--(?:color|hook-stage|config|from-ref|to-ref|skip)|-c) \S+")


def hooks(project: Project, arguments: list[str], place: Place) -> Iterator[tuple[str, Place]]:
    """Yield each hook's command, and where it runs. `arguments` follow `pre-commit run`."""
    line = " ".join(arguments)
    named = {word for word in _TAKE_VALUES.sub("", line).split() if not word.startswith("-")}
    skipped = {*re.split(r"[, ]+", place.variables.get("SKIP", "")), *re.findall(r"--skip[= ](\S+)", line)}
    stage = [*re.findall(r"--hook-stage[= ](?:pre-)?(\S+)", line), "commit"][0]
    settings = project.yaml([*re.findall(r"(?:--config|-c)[= ](\S+)", line), SETTINGS][0])
    if not {"-a", "--all-files"} & set(arguments) or "$" in place.variables.get("SKIP", ""):
        place = place.unless("CI runs the hook only on some files")
    for repo in map(mapping, items(settings.get("repos"))):
        for hook in map(mapping, items(repo.get("hooks"))):
            names = {text_of(hook.get("id")), text_of(hook.get("alias"))} - {""}
            stages = strings(hook.get("stages") or settings.get("default_stages")) or [stage]
            if not project.may_go_on():
                return
            if (named and not named & names) or skipped & names or not {stage, f"pre-{stage}"} & set(stages):
                continue
            yield from _hook(project, settings, repo, hook, place)


def _hook(project: Project, top: Json, repo: Json, hook: Json, place: Place) -> Iterator[tuple[str, Place]]:
    name, is_local = text_of(hook.get("id")), repo.get("repo") == "local"
    tool, command = (None, "") if is_local else _KNOWN.get(name, (None, ""))
    if not tool and not is_local:
        project.other_hooks.append(name)
        return
    isolated = not is_local or hook.get("language") not in ("system", "script", "unsupported")
    pins = {} if isolated else place.pins
    if tool and tool.in_toolchain:
        pins, isolated = place.pins, False
    elif tool:
        pins[tool.package or tool.program] = text_of(repo.get("rev"))
    pins = pins | versions.requested(strings(hook.get("additional_dependencies")))
    types = [
        each for each in strings(hook.get("types_or") or hook.get("types")) if each not in ("file", "text")
    ]
    selection = Selection(
        suffixes=tuple(_TYPES.get(each, f".{each}") for each in types),
        include=(*strings(top.get("files")), *strings(hook.get("files"))),
        exclude=(*strings(top.get("exclude")), *strings(hook.get("exclude"))),
    )
    if hook.get("exclude_types") or any(isinstance(each.get("exclude"), dict) for each in (top, hook)):
        place = place.unless("the hook leaves out files in a way that doggedly does not read")
    files = "" if text_of(hook.get("pass_filenames")).lower() == "false" else FILES
    script = (
        f"{text_of(hook.get('entry')).strip() or command} {shlex.join(strings(hook.get('args')))} {files}"
    )
    yield script, replace(place, folder="", pins=pins, isolated=isolated, in_hook=True, selection=selection)
