"""A run in words: how it ended, what it made and what it cost. It reads as plain text and as Markdown."""

import json
from collections.abc import Sequence
from dataclasses import replace

from doggedly.base.text import Json, as_lines, hanging, plural
from doggedly.runtime.built_in import BUILT_IN
from doggedly.runtime.client.internal import InternalClient
from doggedly.runtime.run import Run, Spend, Usage

_STATES = {
    "finished": "",
    "abandoned": "abandoned, and counted at the most that it could cost: ",
    "pending": "never answered, and counted against the budget on top of the total: at most ",
}


async def result(client: InternalClient, run: Run, *, whole: bool = False) -> str:
    """Describe the latest turn's output, after the accepted one if the latest has not succeeded."""
    if await client.is_imported(run.id):
        # Commands that name the exported run's id would act on another run here, if there is one.
        output, accepted = (
            each and each | ({"run": ""} if run.agent in BUILT_IN else {})
            for each in (run.output, run.accepted)
        )
        shown = _results(client, replace(run, output=output or {}, accepted=accepted), whole)
        return (
            f"This run was imported, and can only be read. Nothing in it was checked here.\n\n{shown}".strip()
        )
    return _results(client, run, whole)


def _results(client: InternalClient, run: Run, whole: bool) -> str:
    latest = latest_result(client, run, whole=whole)
    if run.accepted is None:
        return latest
    accepted = latest_result(client, run.as_accepted(), whole=whole)
    parts = [f"The follow-up has not succeeded ({run.status}), so this earlier result stands.", accepted]
    return "\n\n".join([*parts, *(["The follow-up came to this:", latest] if latest else [])])


def latest_result(client: InternalClient, run: Run, *, whole: bool = False) -> str:
    if not run.output:
        return ""
    if (agent := client.registry.installed(run.agent)) and agent.present:
        return ((whole and agent.present_all) or agent.present)(run.output)
    rest = {key: value for key, value in run.output.items() if key != "messages"}
    if answer := last_answer(run.output):
        return f"{answer}\n\n{json.dumps(rest, indent=2, ensure_ascii=False)}" if rest else answer
    return json.dumps(run.output, indent=2, ensure_ascii=False)


def last_answer(output: Json) -> str:
    """Return the text of the model's message at the end of the output's `messages`, if there is one."""
    match output:
        case {
            "messages": [*_, {"type": "ai", "content": content} | {"role": "assistant", "content": content}]
        }:
            blocks = content if isinstance(content, list) else [content]
            return "".join(str(each.get("text", "") if isinstance(each, dict) else each) for each in blocks)
    return ""


async def receipt(client: InternalClient, run: Run, *, whole: bool = False) -> str:
    parts = [headline(run), await result(client, run, whole=whole), spend(run, await client.spend(run.id))]
    return "\n\n".join(filter(None, parts))


def headline(run: Run) -> str:
    return hanging(f"{run.id}: {run.status}" + (f". {run.reason}" if run.reason else ""))


def usage(spent: Usage) -> str:
    if not spent.calls:
        return "no model calls"
    cached = f" ({spent.cached_tokens:,} cached)" if spent.cached_tokens else ""
    cost = "price unknown" if spent.cost_usd is None else f"${spent.cost_usd:,.4f}"
    tokens = f"{spent.input_tokens:,} tokens in{cached}, {spent.output_tokens:,} out"
    return f"{plural(spent.calls, 'call')}, {tokens}, {cost}"


def spend(run: Run, parts: Sequence[Spend]) -> str:
    models = list(dict.fromkeys(part.model for part in parts))
    by = f", by {models[0]}" if len(models) == 1 else ""
    total = "no finished model calls" if parts and not run.usage.calls else usage(run.usage)
    if not parts and run.agent not in BUILT_IN:
        total = "nothing metered (no call to a model was seen)"
    lines = [f"Spent: {total}, {run.seconds:,.0f} s{by}"]
    for part in parts:
        task = f", {part.task}" if part.task else ""
        model = "" if by else f" ({part.model})"
        lines.append(f"- {part.role}{task}{model}: {_STATES[part.state]}{usage(part.usage)}")
    return as_lines(lines)
