"""The `verify` agent, which runs the judge on anybody's change. It needs no model."""

from __future__ import annotations

import re
from functools import partial
from typing import TYPE_CHECKING

from doggedly.base.text import Json, as_lines, clip, fenced, plural, printable, quoted
from doggedly.judge import receipt
from doggedly.judge.options import CONFIGURABLE, VerifyInput
from doggedly.runtime.agent import Agent, RecordedRun, ReplayStart, lazy_build

if TYPE_CHECKING:
    from doggedly.base.config import RepositoryFile
    from doggedly.runtime.context import Context

_MAX_FAILURES_SHOWN = 3


def present(output: Json, *, whole: bool = False) -> str:
    about = [f"{label}: {text}" for label, text in _about(output)]
    lines = [receipt.headline(output), *receipt.lines(output, whole=whole), *about]
    return "\n\n".join([as_lines(lines), *_failures(output)])


def markdown(output: Json) -> str:
    """Write the receipt as Markdown. Repository text is set as code, so it cannot link or mention anyone."""
    items, counts = receipt.shown(output, whole=False)
    listed = [
        f"{number}. **{item.label}:** {_code_span(str(item))}"
        + (f"<br>{_code_span(item.finding['source'])}" if item.finding["source"] else "")
        for number, item in enumerate(items, 1)
    ]
    rows = [f"- **{label}:** {_code_span(text)}" for label, text in (*counts, *_about(output))]
    details = [fenced(text, "text") for text in _failures(output)]
    title, _, summary = receipt.headline(output).partition(". ")
    parts = [f"### {title}", summary, "\n".join(listed), "\n".join(rows), *details]
    return printable("\n\n".join(filter(None, parts)))


def _about(output: Json) -> list[tuple[str, str]]:
    span = f"{output['base'][:10]}..{output['commit'][:10]}, {plural(len(output['files']), 'file')}"
    return [("Change", span), *receipt.conditions(output)]


def _failures(output: Json) -> list[str]:
    traced = [(test, why) for test, why in output["regressions"].items() if "\n" in why]
    return [
        f"Output of {as_lines([test])}:\n{quoted(clip(why, 1500))}"
        for test, why in traced[:_MAX_FAILURES_SHOWN]
    ]


def _code_span(text: str) -> str:
    ticks = "`" * (max(map(len, re.findall("`+", text)), default=0) + 1)
    return f"{ticks} {' '.join(text.split())} {ticks}"


async def _settings_of_the_base(request: Json) -> RepositoryFile | None:
    from doggedly.judge.verify import settings_of_the_base

    return await settings_of_the_base(request)


async def prepare(request: Json, context: Context) -> Json:
    from doggedly.judge.verify import find_commits

    repository = await context.services.repository(request["repo"])
    base, head = await find_commits(repository, request)
    notes = await repository.warnings(head)
    return {"request": request, "repo": str(repository.path), "base": base, "commit": head, "notes": notes}


async def start_replay(recorded: RecordedRun) -> ReplayStart:
    base, head = recorded.graph_input["base"], recorded.graph_input["commit"]
    repository = await recorded.repository_with(head, uncommitted=recorded.request["uncommitted"])
    await repository.resolve(base)
    request = recorded.request | {"repo": str(repository.path)}
    graph_input = {"request": request, "repo": request["repo"], "base": base, "commit": head, "notes": []}
    return ReplayStart(
        request=request, graph_input=graph_input, risks=recorded.sandbox_risks(), sandboxed=True
    )


AGENT = Agent(
    name="verify",
    description="Judge anybody's change by its tests, with no model.",
    build=lazy_build("doggedly.agents.verify.graph"),
    input=VerifyInput,
    prepare=prepare,
    reads_files=True,
    present=present,
    present_all=partial(present, whole=True),
    repository_settings=_settings_of_the_base,
    configurable=CONFIGURABLE,
    version=2,
    calls_models=False,
    uses_repository=True,
    delivers="diff",
    open_inputs=("rev", "repo", "base", "test", "check", "must_pass", "uncommitted", "require_proof"),
    replay=start_replay,
)
