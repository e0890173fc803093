"""The nodes that plan a research run and carry out its steps."""

import asyncio
import time
from collections.abc import Sequence
from contextlib import nullcontext
from dataclasses import asdict, dataclass
from typing import Any

from langgraph.graph.state import CompiledStateGraph
from langgraph.runtime import Runtime

from doggedly.agents.research import catalog, egress, plans, render, turns
from doggedly.agents.research.prompt_budget import is_small, prompts, room
from doggedly.agents.research.state import (
    Evidence,
    ResearchState,
    ResearchUpdate,
    Result,
    Step,
    StepInput,
    Turn,
)
from doggedly.core.context import Context
from doggedly.core.errors import DoggedlyError, UnusableReply
from doggedly.core.run import Json
from doggedly.core.text import clip, plural
from doggedly.core.validation import parse
from doggedly.retrieval.documents import coverage


async def index(state: ResearchState, runtime: Runtime[Context]) -> ResearchUpdate:
    """Begins each turn. A follow-up keeps the plan and its results."""
    context, request = runtime.context, state["request"]
    update = ResearchUpdate(plan=state.get("plan", []), round=state.get("round", 0), notes=[], feedback="")
    if state.get("follow_up"):
        update["request"] = request = turns.followed_up(state)
        if state.get("failure"):
            update["failure"] = ""
        elif state.get("answer"):
            update["accepted"] = render.plain(state)
    if not (paths := request["docs"]):
        return update
    sources, records = context.services.sources, context.services.records
    await context.emit("index", "Indexing the documents")
    indexed = await sources.index(paths)
    await context.emit(
        "index", f"{plural(indexed.documents, 'document')}, {indexed.changed:,} new or changed"
    )
    update["notes"] = catalog.unread_notes(indexed.left_out, paths)
    update["left_out"] = await records.put([asdict(each) for each in indexed.left_out])
    if not (indexed.documents or request["urls"] or request["search"]):
        why = "; ".join(indexed.problems[:3]) or f"no file is in {paths[0]}"
        return update | {"failure": f"There is no document to read: {why}"}
    if turns.is_current(request):
        if note := await coverage(sources, paths, wait=request.get("embed_all", False)):
            await context.emit("index", note)
            update["notes"].append(note)
        overview = await catalog.overview(sources, paths, turns.asked(request), leave_out=request["out"])
        update["catalog"] = await records.put(overview)
    return update


async def make_plan(state: ResearchState, runtime: Runtime[Context]) -> ResearchUpdate:
    """If the planner gives nothing sound, searching for the question itself is still worth doing."""
    context, request, notes = runtime.context, state["request"], state["notes"]
    steps = plans.plain(request)
    if state["feedback"] or await _model_plans(request, context):
        try:
            text = prompts("plan", **await _brief(state, context), feedback=state["feedback"])
            steps = await _propose(state, context, text)
        except UnusableReply as error:
            notes = [*notes, f"The question was searched for as it stands. {error}"]
    return {"proposal": plans.with_given_urls(steps, request), "notes": notes}


async def approve(state: ResearchState, runtime: Runtime[Context]) -> ResearchUpdate:
    """A rejected first plan is made again if there is a note. Rejected later steps are left out."""
    context, steps, problem, note = runtime.context, state["proposal"], "", ""
    detail, value = plans.describe(steps), plans.Plan.model_validate({"steps": steps}).model_dump()
    while state["request"]["approve_plan"]:
        question = f"{problem}Run {'these further steps' if state['plan'] else 'this plan'}?"
        answer = await context.ask(
            question, kind="plan", detail=detail, value=value, schema=plans.Plan.model_json_schema()
        )
        if not answer.approved:
            if state["plan"]:
                return {"round": state["request"]["rounds"]}
            if answer.note:
                return {"feedback": f"{state['feedback']}\n\n{detail}\nRejected: {answer.note}".strip()}
            return {"failure": "The plan was rejected."}
        try:
            steps = steps if answer.value in (None, value) else edited(answer.value, state)
            note = answer.note
            break
        except (DoggedlyError, ValueError) as error:
            problem = f"{problem}The edit cannot be used: {error} "
    await context.emit("plan", plans.describe(steps), steps=steps)
    return {"plan": [*state["plan"], *steps], "request": turns.with_note(state["request"], note)}


async def schedule(state: ResearchState, runtime: Runtime[Context]) -> ResearchUpdate:
    """Where the steps of a wave meet."""
    this_turn = state["results"][state["request"].get("earlier_results", 0) :]
    failed = [result for result in this_turn if result["status"] == "failed"]
    if failed and state["request"]["on_error"] == "abort":
        return {"failure": f"Step {failed[0]['id']} failed: {failed[0]['note']}"}
    known = {"request": state["request"], "plan": state["plan"], "results": state["results"]}
    return {"known": await runtime.context.services.records.put(known)}


@dataclass(frozen=True)
class StepRunner:
    graph: CompiledStateGraph[Any, Context, StepInput, Any]

    async def __call__(self, state: Turn, runtime: Runtime[Context]) -> ResearchUpdate:
        """The step's own checkpoints let it resume where it was."""
        step, context = state["step"], runtime.context.for_task(state["step"]["id"])
        known: ResearchState = await context.services.records.get(state["known"])
        request = known["request"]
        earlier = [result for result in known["results"] if result["id"] in step["depends_on"]]
        if why := _pointless(step, earlier):
            return {"results": [await _skip(step, why, context)]}
        slots = asyncio.Semaphore(request["jobs"])
        async with await context.services.keep("research", lambda: nullcontext(slots)):
            found = await _evidence(known["results"] if egress.needs_all(step, request) else earlier, context)
            query = egress.query(step, request, known["plan"], found)
            refusal = egress.refusal(step, query, request, found)
            start = StepInput(request=request, step=step, earlier=earlier, query=query, refusal=refusal)
            return {"results": [(await self.graph.ainvoke(start, context=context))["result"]]}


async def find_gaps(state: ResearchState, runtime: Runtime[Context]) -> ResearchUpdate:
    """The planner now sees what was found, so it can search for what only the evidence names."""
    context, request = runtime.context, state["request"]
    update = ResearchUpdate(proposal=[], round=state["round"] + 1)
    follows_up = len(state["results"]) == request.get("earlier_results")
    searches = plans.plain(request, state["plan"], update["round"]) if follows_up else []
    if not await _model_plans(request, context):
        return update | {"proposal": searches}
    found, brief = await _evidence(state["results"], context), await _brief(state, context)
    results = {result["id"]: result for result in state["results"]}
    share = await room(context, "planner", f"{brief['question']}{brief['catalog']}") // len(results)
    so_far = [
        clip(prompts("step", step=step, result=results[step["id"]], found=found[step["id"]]), share)
        for step in state["plan"]
        if step["id"] in results
    ]
    text = prompts("gaps", **brief, so_far=so_far, room=request["max_steps"] - len(state["plan"]))
    try:
        update["proposal"] = await _propose({**state, "round": update["round"]}, context, text)
    except UnusableReply as error:
        update |= {"proposal": searches, "notes": [*state["notes"], f"The search for gaps failed. {error}"]}
    return update


async def _brief(state: ResearchState, context: Context) -> Json:
    """What every prompt for the planner begins with."""
    documents = await context.services.records.get(state["catalog"]) if state.get("catalog") else ""
    question = turns.asked(state["request"])
    documents = clip(documents, await room(context, "planner", question) // 3)
    return {"request": state["request"], "question": question, "catalog": documents}


async def _model_plans(request: Json, context: Context) -> bool:
    if request["planner"] == "auto":
        return not await is_small(context, "planner")
    return bool(request["planner"] == "model")


async def _propose(state: ResearchState, context: Context, text: str) -> list[Step]:
    def accept(plan: plans.Plan) -> list[Step]:
        left = state["request"]["max_steps"] - len(state["plan"])
        return plans.accept(plan, state["plan"], room=left, round_=state["round"], retry=_lost(state))

    system = prompts("planner", request=state["request"])
    return accept(await context.structured("planner", text, plans.Plan, system=system, check=accept))


def edited(value: Any, state: ResearchState) -> list[Step]:
    plan = parse(plans.Plan, {"steps": value} if isinstance(value, list) else value, "the plan")
    left = max(state["request"]["max_steps"] - len(state["plan"]), len(state["proposal"]))
    return plans.accept(plan, state["plan"], room=left, round_=state["round"], retry=_lost(state))


def _lost(state: ResearchState) -> list[str]:
    """The steps that did not succeed in earlier turns, which a follow-up may try again."""
    earlier = state.get("results", [])[: state["request"].get("earlier_results", 0)]
    return [result["id"] for result in earlier if result["status"] != "succeeded"]


async def _evidence(results: Sequence[Result], context: Context) -> dict[str, Evidence]:
    return {result["id"]: await context.services.records.get(result["evidence"]) for result in results}


def _pointless(step: Step, earlier: Sequence[Result]) -> str:
    """A search or a fetch that only waited for a failed step can still run."""
    lost = [result["id"] for result in earlier if result["status"] != "succeeded"]
    if step["tool"] in plans.SEARCHES:
        lost = [name for name in plans.REFERENCE.findall(step["input"]) if name in lost]
    elif step["tool"] in ("fetch_url", "read_document") or len(lost) < len(earlier):
        return ""
    return f"it needs {lost[0]}, which did not succeed" if lost else ""


async def _skip(step: Step, why: str, context: Context) -> Result:
    await context.emit("step", f"skipped: {why}", id=step["id"], status="skipped")
    nothing, now = await context.services.records.put({}), time.time()
    return Result(
        id=step["id"], status="skipped", note=why, attempts=0, started=now, ended=now, evidence=nothing
    )
