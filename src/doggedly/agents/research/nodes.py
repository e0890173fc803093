"""The nodes of a research run."""

import asyncio
import time
from collections.abc import Sequence
from contextlib import nullcontext
from dataclasses import dataclass
from typing import Any

from langgraph.graph.state import CompiledStateGraph
from langgraph.runtime import Runtime

from doggedly.agents.research import egress, plans, report, writing
from doggedly.agents.research.prompt_budget import is_small, prompts, room
from doggedly.agents.research.state import (
    Evidence,
    ResearchOutput,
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


async def index(state: ResearchState, runtime: Runtime[Context]) -> ResearchUpdate:
    context, request = runtime.context, state["request"]
    update = ResearchUpdate(plan=[], round=0, notes=[], feedback="")
    if not request["docs"]:
        return update
    await context.emit("index", "Indexing the documents")
    indexed = await context.services.sources.index(request["docs"])
    await context.emit(
        "index", f"{plural(indexed.documents, 'document')}, {indexed.changed:,} new or changed"
    )
    update["notes"] = [f"Not read: {problem}" for problem in indexed.problems]
    if more := indexed.unread - len(indexed.problems):
        update["notes"].append(f"Not read: {plural(more, 'more file')}.")
    if not (indexed.documents or request["urls"] or request["search"]):
        why = "; ".join(indexed.problems[:3]) or f"no text, HTML, PDF or DOCX file is in {request['docs'][0]}"
        update["failure"] = f"There is no document to read: {why}"
    return update


async def make_plan(state: ResearchState, runtime: Runtime[Context]) -> ResearchUpdate:
    """If the planner gives nothing sound, searching for the question itself is still worth doing."""
    context, request, notes = runtime.context, state["request"], state["notes"]
    steps = plans.plain(request)
    if state["feedback"] or await _model_plans(request, context):
        try:
            steps = await _propose(
                state, context, prompts("plan", request=request, feedback=state["feedback"])
            )
        except UnusableReply as error:
            notes = [*notes, f"The question was searched for as it stands. {error}"]
    return {"proposal": plans.with_given_urls(steps, request), "notes": notes}


async def approve(state: ResearchState, runtime: Runtime[Context]) -> ResearchUpdate:
    """A rejected first plan is made again if there is a note. Rejected later steps are left out."""
    context, steps, problem = runtime.context, state["proposal"], ""
    detail, value = plans.describe(steps), plans.Plan.model_validate({"steps": steps}).model_dump()
    while state["request"]["approve_plan"]:
        question = f"{problem}Run {'these further steps' if state['plan'] else 'this plan'}?"
        answer = await context.ask(question, kind="plan", detail=detail, value=value)
        if not answer.approved:
            if state["plan"]:
                return {"round": state["request"]["rounds"]}
            if answer.note:
                return {"feedback": f"{state['feedback']}\n\n{detail}\nRejected: {answer.note}".strip()}
            return {"failure": "The plan was rejected."}
        try:
            steps = steps if answer.value in (None, value) else _edited(answer.value, state)
            break
        except (DoggedlyError, ValueError) as error:
            problem = f"{problem}The edit cannot be used: {error} "
    await context.emit("plan", plans.describe(steps), steps=steps)
    return {"plan": [*state["plan"], *steps]}


async def schedule(state: ResearchState, runtime: Runtime[Context]) -> ResearchUpdate:
    """Where the steps of a wave meet."""
    failed = [result for result in state["results"] if result["status"] == "failed"]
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
    if not await _model_plans(request, context):
        return update
    found = await _evidence(state["results"], context)
    results = {result["id"]: result for result in state["results"]}
    share = await room(context, "planner", request["question"]) // len(results)
    so_far = [
        clip(prompts("step", step=step, result=results[step["id"]], found=found[step["id"]]), share)
        for step in state["plan"]
    ]
    text = prompts("gaps", request=request, so_far=so_far, room=request["max_steps"] - len(state["plan"]))
    try:
        update["proposal"] = await _propose({**state, "round": update["round"]}, context, text)
    except UnusableReply as error:
        update["notes"] = [*state["notes"], f"The search for gaps failed. {error}"]
    return update


async def write(state: ResearchState, runtime: Runtime[Context]) -> ResearchOutput:
    """With no checked claim there is no report."""
    found = await _evidence(state["results"], runtime.context)
    evidence = [found[step["id"]] for step in state["plan"] if step["id"] in found]
    claims = report.distinct(evidence)
    if state.get("failure") or not claims:
        return report.failed(state, found, claims)
    await runtime.context.emit("report", f"Writing from {plural(len(claims), 'checked claim')}")
    draft = await writing.draft(runtime.context, state["request"]["question"], claims, evidence)
    return report.assemble(state, found, claims, draft)


async def _model_plans(request: Json, context: Context) -> bool:
    if request["planner"] == "auto":
        return not await is_small(context, "planner")
    return bool(request["planner"] == "model")


async def _propose(state: ResearchState, context: Context, text: str) -> list[Step]:
    def accept(plan: plans.Plan) -> list[Step]:
        left = state["request"]["max_steps"] - len(state["plan"])
        return plans.accept(plan, state["plan"], room=left, round_=state["round"])

    system = prompts("planner", request=state["request"])
    return accept(await context.structured("planner", text, plans.Plan, system=system, check=accept))


def _edited(value: Any, state: ResearchState) -> list[Step]:
    plan = parse(plans.Plan, {"steps": value} if isinstance(value, list) else value, "the plan")
    left = max(state["request"]["max_steps"] - len(state["plan"]), len(state["proposal"]))
    return plans.accept(plan, state["plan"], room=left, round_=state["round"])


async def _evidence(results: Sequence[Result], context: Context) -> dict[str, Evidence]:
    return {result["id"]: await context.services.records.get(result["evidence"]) for result in results}


def _pointless(step: Step, earlier: Sequence[Result]) -> str:
    """A search or a fetch that only waited for a failed step can still run."""
    lost = [result["id"] for result in earlier if result["status"] != "succeeded"]
    if step["tool"] in plans.SEARCHES:
        lost = [name for name in plans.REFERENCE.findall(step["input"]) if name in lost]
    elif step["tool"] == "fetch_url" or len(lost) < len(earlier):
        return ""
    return f"it needs {lost[0]}, which did not succeed" if lost else ""


async def _skip(step: Step, why: str, context: Context) -> Result:
    await context.emit("step", f"skipped: {why}", id=step["id"], status="skipped")
    nothing, now = await context.services.records.put({}), time.time()
    return Result(
        id=step["id"], status="skipped", note=why, attempts=0, started=now, ended=now, evidence=nothing
    )
