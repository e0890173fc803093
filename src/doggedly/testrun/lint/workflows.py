"""The checks that GitHub Actions and GitLab CI run, and whether a failure of each fails the build."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import replace
from itertools import islice, product
from typing import Any

from doggedly.base.text import Json
from doggedly.ecosystems import ECOSYSTEMS
from doggedly.ecosystems.common.linter import Action
from doggedly.testrun.lint.check import Check, Place, Project, Trigger, items, mapping, strings, text_of
from doggedly.testrun.lint.commands import in_script
from doggedly.testrun.lint.shell_script import CONDITIONAL

Values = Mapping[str, str]
"""What is known of the names in GitHub's expressions, such as `matrix.os`."""

WORKFLOW = re.compile(r"\.github/workflows/[^/]+\.ya?ml")
_GITLAB = ".gitlab-ci.yml"
_ACTIONS = {
    "pre-commit/action": Action("pre-commit run {extra_args|--all-files}"),
    "j178/prek-action": Action("prek run {extra-args|--all-files}"),
    **{name: action for each in ECOSYSTEMS for name, action in each.linters.actions.items()},
}
_MAY_FAIL = "CI lets it fail"
_FALSE = ("", "false", "0")
_MAX_COMBINATIONS = 40
_MAX_DEPTH = 3


def checks(project: Project) -> Iterator[Check]:
    for path in sorted(filter(WORKFLOW.fullmatch, project.files)):
        workflow = project.yaml(path)
        for event, trigger in _events(workflow.get("on")):
            place = Place(source=path, triggers=(trigger,))
            yield from _in_workflow(project, workflow, {"github.event_name": event}, place)
    yield from _in_gitlab(project)


def _events(on: Any) -> Iterator[tuple[str, Trigger]]:
    """Yield the events by which a push or a pull request starts the workflow."""
    events = on if isinstance(on, dict) else dict.fromkeys(strings(on))
    for event in filter(events.__contains__, ("pull_request", "push", "merge_group")):
        filters = mapping(events[event])
        only_tags = "tags" in filters and not filters.keys() & {"branches", "branches-ignore"}
        types = set(strings(filters.get("types"))) or {"opened"}
        if not only_tags and types & {"opened", "synchronize", "checks_requested"}:
            yield event, Trigger(*(tuple(strings(filters.get(key))) for key in ("paths", "paths-ignore")))


def _in_workflow(project: Project, workflow: Json, given: Values, outer: Place) -> Iterator[Check]:
    jobs = mapping(workflow.get("jobs"))
    for job in map(mapping, jobs.values()):
        for combination in _combinations(mapping(job.get("strategy")).get("matrix")):
            values = {**given, **combination, "runner.os": "Linux"}
            place = _entered(job, values, _entered(workflow, values, replace(outer, pins={}, preparation=[])))
            if not all(
                _holds(mapping(jobs.get(name)).get("if"), values) for name in strings(job.get("needs"))
            ):
                place = place.unless(CONDITIONAL)
            if re.search("(?i)windows|macos", _filled(" ".join(strings(job.get("runs-on"))), values)):
                place = place.unless("CI runs it on another operating system")
            if (uses := text_of(job.get("uses"))).startswith("./") and place.depth < _MAX_DEPTH:
                called = project.yaml(uses[2:])
                declared = mapping(mapping(called.get("on")).get("workflow_call"))
                inner = replace(place, depth=place.depth + 1)
                yield from _in_workflow(project, called, {**given, **_inputs(declared, job, values)}, inner)
            defaults = [mapping(mapping(each.get("defaults")).get("run")) for each in (workflow, job)]
            steps = [defaults[0] | defaults[1] | mapping(step) for step in items(job.get("steps"))]
            yield from _as_one_job(list(_in_steps(project, steps, values, place)))


def _as_one_job(found: list[Check]) -> Iterator[Check]:
    """What a tool has rewritten in CI may pass there, and fail here."""
    rewritten = {suffix for check in found if check.rewrites for suffix in check.tool.suffixes}
    for check in found:
        advisory = "its job also rewrites the files" if rewritten & {*check.tool.suffixes} else ""
        yield replace(check, place=check.place.unless(advisory))


def _in_steps(project: Project, steps: list[Json], values: Values, job: Place) -> Iterator[Check]:
    for step in steps:
        if not project.may_go_on():
            return
        place = _entered(step, values, job)
        known = {**values, **{f"env.{name}": value for name, value in place.variables.items()}}
        name, _, ref = text_of(step.get("uses")).partition("@")
        inputs = {key: _filled(text_of(value), known) for key, value in mapping(step.get("with")).items()}
        if "run" in step and (shell := text_of(step.get("shell"))).split(" ")[0] in ("", "bash", "sh"):
            options = {"": "-e", "sh": "-e", "bash": "-e pipefail"}.get(shell, shell)
            place = place.inside(_filled(text_of(step.get("working-directory")), known))
            yield from in_script(project, _filled(text_of(step["run"]), known), place, options)
        elif name.startswith("./") and place.depth < _MAX_DEPTH:
            folder = name[2:].rstrip("/")
            action = project.yaml(f"{folder}/action.yml") or project.yaml(f"{folder}/action.yaml")
            inner = list(map(mapping, items(mapping(action.get("runs")).get("steps"))))
            given = {**values, **_inputs(action, step, known)}
            yield from _in_steps(project, inner, given, replace(place, depth=place.depth + 1))
        elif known_action := _ACTIONS.get(name.lower()):
            script, package, version = (_with_inputs(each, inputs, ref) for each in known_action)
            if version and _holds(step.get("if"), values) is not False:
                place.pins[package] = version
            narrowed = inputs.get("only-new-issues") == "true" or inputs.get("changed-files") == "true"
            yield from in_script(project, script, place.unless("CI checks only what changed" * narrowed))


def _with_inputs(template: str, inputs: Values, ref: str) -> str:
    def value(found: re.Match[str]) -> str:
        return " ".join(inputs.get(found[1], "").split()) or found[2].replace("@", ref)

    return re.sub(r"\{([\w-]+)\|(.*?)\}", value, template)


def _inputs(declared: Json, caller: Json, values: Values) -> Values:
    defaults = {name: mapping(each).get("default") for name, each in mapping(declared.get("inputs")).items()}
    given = defaults | mapping(caller.get("with"))
    return {f"inputs.{name}": _filled(text_of(value), values) for name, value in given.items()}


def _entered(part: Json, values: Values, place: Place) -> Place:
    """Apply the variables and conditions of a workflow, job or step."""
    variables = {name: _filled(text_of(value), values) for name, value in mapping(part.get("env")).items()}
    place = replace(place, variables={**place.variables, **variables})
    if _holds(part.get("continue-on-error", "false"), values) is not False:
        place = place.unless(_MAY_FAIL)
    return place if _holds(part.get("if"), values) else place.unless(CONDITIONAL)


def _combinations(matrix: Any) -> list[Values]:
    """A row of `include` adds to the jobs whose axes it agrees with, or else is a job of its own."""
    axes = {name: items(each) for name, each in mapping(matrix).items() if name not in ("include", "exclude")}
    rows = [dict(zip(axes, row, strict=True)) for row in islice(product(*axes.values()), _MAX_COMBINATIONS)]
    excluded = [_named(mapping(row)).items() for row in items(mapping(matrix).get("exclude"))]
    kept = [row for row in map(_named, rows) if row and not any(each <= row.items() for each in excluded)]
    jobs = [dict(row) for row in kept]
    for extra in map(_named, map(mapping, items(mapping(matrix).get("include"))[:_MAX_COMBINATIONS])):
        agreeing = [
            job for job, row in zip(jobs, kept, strict=False) if {**extra, **row}.items() >= extra.items()
        ]
        for job in agreeing:
            job.update(extra)
        jobs += [] if agreeing else [dict(extra)]
    # A name that only other jobs have is empty, unless part of the matrix is computed.
    is_computed = any(isinstance(each, str) for each in mapping(matrix).values())
    unset = {} if is_computed else {name: "" for job in jobs for name in job}
    return [unset | job for job in jobs] or [{}]


def _named(row: Json) -> Values:
    nested = {f"{name}.{key}": value for name, each in row.items() for key, value in mapping(each).items()}
    return {f"matrix.{name}": value for name, value in (row | nested).items() if isinstance(value, str)}


def _filled(text: str, values: Values) -> str:
    """An unknown expression becomes a variable that nothing sets, so a command with it is not run."""

    def value(found: re.Match[str]) -> str:
        expression = found[1][:2000]
        if (known := _evaluated(expression, {**values, "github.workspace": "."})) is not None:
            return known
        names = re.findall(r"[a-z]+\.[\w.-]+|\w+\(", re.sub(r"'[^']*'", "", expression), re.IGNORECASE)
        unknown = [name for name in names if name not in values]
        # It must stay one word of the shell, so it names only what is unknown.
        return "${{" + min(unknown, key=lambda name: "(" in name, default="unknown").rstrip("(") + "}}"

    return re.sub(r"\$\{\{(.*?)\}\}", value, text, flags=re.DOTALL)


def _evaluated(expression: str, values: Values) -> str | None:
    """Work out a name, a literal, or a choice such as `a == 'b' && 'c' || 'd'`."""
    value = None
    for option in re.findall(r"(?:'[^']*'|\([^()]*\)|[^|])+", expression):
        *conditions, last = re.findall(r"(?:'[^']*'|\([^()]*\)|[^&])+", option) or [""]
        holds = _holds("&&".join(conditions), values)
        value = _term(last, values) if holds else None if holds is None else "false"
        if value not in _FALSE:
            break
    return value


def _holds(condition: Any, values: Values) -> bool | None:
    """Evaluate an `if`. None means that it depends on what only GitHub knows."""
    text = re.sub(r"\$\{\{|\}\}", "", text_of(condition) or "true")[:2000].strip()
    text = re.sub(r"\b(?:always|success)\(\)", "true", re.sub(r"\b(?:cancelled|failure)\(\)", "false", text))
    while inner := re.search(r"(\w*)\(([^()]*)\)", text):
        result = _call(inner[1], inner[2], values) if inner[1] else _holds(inner[2], values)
        text = f"{text[: inner.start()]}{str(result).lower()}{text[inner.end() :]}"
    options = [
        [_comparison(each.strip(), values) for each in option.split("&&")] for option in text.split("||")
    ]
    return True if any(map(all, options)) else False if all(False in each for each in options) else None


def _call(function: str, arguments: str, values: Values) -> bool | None:
    whole, part = (_value(each, values) for each in arguments.partition(",")[::2])
    if whole is None or part is None:
        return None
    return {"startsWith": whole.startswith(part), "contains": part in whole}.get(function)


def _comparison(text: str, values: Values) -> bool | None:
    sides = [_value(each.lstrip("! "), values) for each in re.split("[=!]=", text, maxsplit=1)]
    if None in sides:
        return None
    if len(sides) == 2:
        return (sides[0] == sides[1]) == ("==" in text)
    return (sides[0] in _FALSE) == text.startswith("!")


def _term(text: str, values: Values) -> str | None:
    literal = re.fullmatch(r"'((?:[^']|'')*)'|(true|false|[\d.]+)", text.strip())
    return "".join(literal.groups("")).replace("''", "'") if literal else values.get(text.strip())


def _value(text: str, values: Values) -> str | None:
    value = _term(text, values)
    return None if value is None or "${" in value else value.lower()


def _in_gitlab(project: Project) -> Iterator[Check]:
    """Only a plain job gates. What rules and templates add to one is not worked out."""
    settings = project.yaml(_GITLAB)
    for name, job in settings.items():
        if name.startswith(".") or "script" not in mapping(job):
            continue
        variables = mapping(settings.get("variables")) | mapping(job.get("variables"))
        place = Place(source=_GITLAB, variables={key: text_of(value) for key, value in variables.items()})
        if job.get("allow_failure", "false") != "false":
            place = place.unless(_MAY_FAIL)
        if job.keys() & {"rules", "only", "except", "when", "extends", "<<"}:
            place = place.unless(CONDITIONAL)
        before = (settings | mapping(settings.get("default")) | job).get("before_script")
        script = "\n".join([*strings(before), *strings(job["script"])])
        yield from _as_one_job(list(in_script(project, script, place, "-e pipefail")))
