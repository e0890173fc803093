"""The nodes that write the report, check it, have it mended once, and put it together."""

from langgraph.runtime import Runtime

from doggedly.agents.research import checking, prose, render, report, small_model, turns, writing
from doggedly.agents.research.prompt_budget import is_small
from doggedly.agents.research.state import Claim, Draft, Evidence, ResearchState, ResearchUpdate
from doggedly.core.context import Context
from doggedly.core.text import plural


async def write(state: ResearchState, runtime: Runtime[Context]) -> ResearchUpdate:
    """With no checked claim there is no report."""
    context, question = runtime.context, turns.asked(state["request"])
    found, claims = await _gathered(state, context)
    if state.get("failure") or not claims:
        return report.failed(state, found, claims)
    await context.emit("report", f"Writing from {plural(len(claims), 'checked claim')}")
    earlier = state.get("accepted") or (render.plain(state) if state.get("body") else "")
    if await is_small(context, "writer"):
        draft = await small_model.short_answer(context, state["request"], claims, list(found.values()))
    else:
        draft = await writing.draft(context, question, claims, earlier=earlier)
    return {"draft": await context.services.records.put(draft), "rewritten": False}


async def check_draft(state: ResearchState, runtime: Runtime[Context]) -> ResearchUpdate:
    context, question, current = (
        runtime.context,
        turns.asked(state["request"]),
        turns.is_current(state["request"]),
    )
    draft: Draft = await context.services.records.get(state["draft"])
    claims = (await _gathered(state, context))[1]
    in_prose = current and not await is_small(context, "writer")
    # A run that names a model for each role may have none for the critic.
    role = "critic" if context.settings.model_for("critic") else "researcher"
    critic = role if in_prose and not await is_small(context, role) else ""
    draft["parts"] = [
        await checking.check(context, question, claims, part, critic=critic) for part in draft["parts"]
    ]
    faults = sum(len(writing.complaints(part)) for part in draft["parts"])
    await context.emit("report", f"Checked the draft: {plural(faults, 'fault')}")
    return {"draft": await context.services.records.put(draft), "faults": faults if in_prose else 0}


async def rewrite(state: ResearchState, runtime: Runtime[Context]) -> ResearchUpdate:
    context, question = runtime.context, turns.asked(state["request"])
    draft: Draft = await context.services.records.get(state["draft"])
    claims = (await _gathered(state, context))[1]
    draft["parts"] = [await writing.rewrite(context, question, claims, part) for part in draft["parts"]]
    draft["notes"].append(f"The checks sent the first draft back with {plural(state['faults'], 'fault')}.")
    return {"draft": await context.services.records.put(draft), "rewritten": True}


async def finish(state: ResearchState, runtime: Runtime[Context]) -> ResearchUpdate:
    """Whatever still fails is taken out, and listed."""
    context = runtime.context
    draft: Draft = await context.services.records.get(state["draft"])
    found, claims = await _gathered(state, context)
    body = prose.assemble(draft["parts"], claims, turns.asked(state["request"]))
    body.notes = [*draft["notes"], *body.notes]
    unread = await context.services.records.get(state["left_out"]) if state.get("left_out") else []
    output = report.assemble(state, found, claims, body, unread)
    if state.get("accepted") and not output["answer"]:
        output["failure"] = "No answer to the follow-up passed the checks."
    return output


async def _gathered(state: ResearchState, context: Context) -> tuple[dict[str, Evidence], list[Claim]]:
    """What each step found, in the plan's order, and the claims among it."""
    keys = {result["id"]: result["evidence"] for result in state["results"]}
    ids = [step["id"] for step in state["plan"] if step["id"] in keys]
    found: dict[str, Evidence] = {name: await context.services.records.get(keys[name]) for name in ids}
    return found, report.distinct(list(found.values()))
