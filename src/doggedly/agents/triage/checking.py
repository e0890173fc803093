"""Whether a route's reply claims only what its tools have done."""

from pydantic import BaseModel

from doggedly.agents.triage import claims
from doggedly.agents.triage.desk import Desk
from doggedly.agents.triage.routing import prompts
from doggedly.agents.triage.state import Case
from doggedly.core.context import Context
from doggedly.core.errors import UnusableReply
from doggedly.core.text import one_line
from doggedly.loops.answer import Answered
from doggedly.tools.assistant import has_effect
from doggedly.tools.kit import open_kit


class _Findings(BaseModel):
    unsupported: list[str]


async def false_claims(context: Context, desk: Desk, case: Case, answered: Answered) -> list[str]:
    if desk.check_replies == "off":
        return []
    reply, succeeded = answered.done["answer"], {*case.get("succeeded", ()), *answered.succeeded}
    lookups = [result["text"] for result in answered.results if not result["effect"]]
    effects = await effects_of(context, desk, case)
    found = claims.unsupported(reply, effects=effects, succeeded=succeeded, results=lookups)
    if desk.check_replies == "model" and not found:
        prompt = prompts("check", reply=reply, results=answered.results, succeeded=sorted(succeeded))
        try:
            found = (await context.structured("critic", prompt, _Findings)).unsupported
        except UnusableReply as error:
            return [f"It could not be checked. {error}"]
    return [f"No tool has done this: {one_line(sentence, 300)}" for sentence in found]


async def effects_of(context: Context, desk: Desk, case: Case) -> dict[str, str]:
    """The tools that change something, of every route, each with the first line of its description.

    Other routes' MCP servers are not started for this.
    """
    found: dict[str, str] = {}
    for name, route in desk.routes.items():
        kit = route.kit(case["folder"])
        if name == case.get("handler") or not route.mcp:
            tools = filter(
                has_effect, (await open_kit(context, kit)).tools if route.tools or route.mcp else ()
            )
            found |= {tool.name: tool.description.partition("\n")[0] for tool in tools}
    return found
