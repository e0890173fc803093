"""Validates plans, limits what their steps may send out, and holds the nodes that plan and run them."""

import asyncio
import re
import time
from collections.abc import Collection, Mapping, Sequence
from contextlib import nullcontext
from dataclasses import asdict, dataclass
from graphlib import CycleError, TopologicalSorter
from typing import Any
from urllib.parse import urlsplit

from langgraph.graph.state import CompiledStateGraph
from langgraph.runtime import Runtime
from pydantic import BaseModel, ConfigDict, Field, field_validator

from doggedly.base.errors import DoggedlyError, UnusableReply
from doggedly.base.text import Json, clip, one_line, plural
from doggedly.base.validation import parse, unknown
from doggedly.documents.ranking import stem, stems, terms
from doggedly.documents.search import coverage
from doggedly.research import gathering, input, render
from doggedly.research.input import asked, latest
from doggedly.research.prompt_budget import is_small, prompts, room
from doggedly.research.state import (
    Evidence,
    ResearchState,
    ResearchUpdate,
    Result,
    Step,
    StepInput,
    StepRequest,
)
from doggedly.runtime.context import Context

SEARCHES = ("search_docs", "web_search")
TOOLS = (*SEARCHES, "fetch_url", "read_document", "summarize_text", "cross_reference")
REFERENCE = re.compile(r"\{+\s*([\w-]+)(?:\.\w+)?\s*\}+")


# Plans: their shape, what makes one sound, and the plain one that code can write.


class PlannedStep(BaseModel):
    model_config = ConfigDict(coerce_numbers_to_str=True, str_strip_whitespace=True)

    id: str
    description: str = ""
    tool: str = Field(json_schema_extra={"enum": list(TOOLS)})
    input: str = ""
    depends_on: list[str] = []

    @field_validator("input", mode="before")
    @classmethod
    def _as_text(cls, value: Any) -> Any:
        """Models without a grammar write {"query": "..."} or null."""
        if isinstance(value, dict):
            value = list(value.values())
        return (
            " ".join(item for item in value if isinstance(item, str))
            if isinstance(value, list)
            else value or ""
        )


class Plan(BaseModel):
    steps: list[PlannedStep]


def accept_plan(
    plan: Plan, done: Sequence[Step], *, room: int, round_: int, retry: Collection[str] = ()
) -> list[Step]:
    """The plan's new steps, which may repeat those in `retry`. Raises ValueError if it is unsound."""
    ids = [step.id for step in plan.steps]
    if len(set(ids)) < len(ids) or not all(0 < len(name) <= 80 for name in ids):
        raise ValueError("give each step a short id of its own.")
    known = {*ids, *(step["id"] for step in done)}
    steps = _unrepeated([_checked(step, known, round_) for step in plan.steps], done, retry)
    if len(steps) > room:
        raise ValueError(f"it has {len(steps)} steps, and there is room for {room}.")
    if not steps and not done:
        raise ValueError("it has no steps.")
    try:
        TopologicalSorter({step["id"]: step["depends_on"] for step in steps}).prepare()
    except CycleError as error:
        raise ValueError(f"steps depend on each other in a cycle: {' -> '.join(error.args[1])}.") from None
    return steps


def plain_plan(request: Json, done: Sequence[Step] = (), round_: int = 0) -> list[Step]:
    """Search each source for the question itself, or for the last follow-up."""
    tools = [tool for tool, source in zip(SEARCHES, ("docs", "search"), strict=True) if request[source]]
    question, steps = latest(request), list(done)
    for tool in tools[: request["max_steps"] - len(done)]:
        steps.append(_new_step(steps, tool, question, "Search for the question") | {"round": round_})
    return steps[len(done) :]


def with_given_urls(steps: list[Step], request: Json) -> list[Step]:
    """The user's pages are read whether or not the planner thought of them."""
    fetched = {step["input"] for step in steps if step["tool"] == "fetch_url"}
    for url in request["urls"]:
        if url not in fetched:
            steps = [*steps, _new_step(steps, "fetch_url", url, "Read a given page")]
    return steps


def describe_plan(steps: Sequence[Step]) -> str:
    return "\n".join(
        f"{step['id']}. {one_line(step['description'])}\n   {step['tool']}: {one_line(step['input'], 2000)}"
        + (f" (after {', '.join(step['depends_on'])})" if step["depends_on"] else "")
        for step in steps
    )


def _checked(step: PlannedStep, known: set[str], round_: int) -> Step:
    if step.tool not in TOOLS:
        raise ValueError(f"step {step.id}: {unknown('tool', step.tool, list(TOOLS))}")
    if missing := [name for name in step.depends_on if name not in known]:
        raise ValueError(f"step {step.id} depends on `{missing[0]}`, which is not a step.")
    text = step.input or step.description
    if len(text) > 20_000 or (not text and step.tool in (*SEARCHES, "fetch_url")):
        raise ValueError(f"step {step.id} needs an input of a few words.")
    used = [name for name in REFERENCE.findall(text) if name in known]
    return Step(
        id=step.id,
        description=one_line(step.description or text, 300),
        tool=step.tool,
        input=text,
        depends_on=list(dict.fromkeys([*step.depends_on, *used])),
        round=round_,
    )


def _unrepeated(steps: list[Step], done: Sequence[Step], retry: Collection[str]) -> list[Step]:
    """Drops steps that have already run, and renames those that reuse an id."""
    ran = {_step_key(step): step["id"] for step in done if step["id"] not in retry}
    taken = {step["id"] for step in done}
    ids: dict[str, str] = {}
    new = []
    for step in steps:
        if earlier := ran.get(_step_key(step)):
            ids[step["id"]] = earlier
        else:
            new.append(step)
            if step["id"] in taken:
                ids[step["id"]] = _free_id({*taken, *ids.values(), *(other["id"] for other in steps)})
    for step in new:
        step["id"] = ids.get(step["id"], step["id"])
        step["depends_on"] = [ids.get(name, name) for name in step["depends_on"]]
        step["input"] = REFERENCE.sub(lambda m: f"{{{ids[m[1]]}}}" if m[1] in ids else m[0], step["input"])
    return new


def _step_key(step: Step) -> tuple[str, ...]:
    """Return what makes two steps the same. A document may be read again for another purpose."""
    return step["tool"], step["input"], step["description"] if step["tool"] == "read_document" else ""


def _new_step(steps: Sequence[Step], tool: str, text: str, description: str) -> Step:
    name = _free_id({step["id"] for step in steps})
    return Step(id=name, description=description, tool=tool, input=text, depends_on=[], round=0)


def _free_id(taken: set[str]) -> str:
    return next(name for number in range(1, len(taken) + 2) if (name := f"s{number}") not in taken)


# What a step may send out. Whatever was planned after reading a source may have been dictated by it.


def allowed_query(step: Step, request: Json, plan: Sequence[Step], found: Mapping[str, Evidence]) -> str:
    """The step's input, with earlier answers filled in. An address is never built from one."""
    if step["tool"] == "fetch_url":
        search = REFERENCE.fullmatch(step["input"])
        results = found[search[1]].get("urls") if search and search[1] in step["depends_on"] else None
        return results[0] if results else step["input"]
    answers = {
        other["id"]: _answer(other, found[other["id"]], short=step["tool"] in SEARCHES)
        for other in plan
        if other["id"] in step["depends_on"]
    }
    text = REFERENCE.sub(lambda reference: answers.get(reference[1], reference[0]), step["input"])
    if step["tool"] != "web_search" or not request["docs"]:
        return text
    public = _public_words(request, plan, found)
    return " ".join(word for word in text.split() if public.issuperset(terms(word)))


def refusal_to_fetch(step: Step, text: str, request: Json, found: Mapping[str, Evidence]) -> str:
    """Why the step may not run, or nothing."""
    if step["tool"] in ("search_docs", "read_document") and not request["docs"]:
        return "refused: no documents were given (--docs)"
    if step["tool"] == "web_search" and not request["search"]:
        return "refused: no search service was chosen (--search)"
    if step["tool"] != "fetch_url":
        return ""
    if text in request["urls"] or any(text in evidence.get("urls", ()) for evidence in found.values()):
        return ""
    sites = {*map(_site, request["urls"]), *request["allow_hosts"]}
    if step["round"] == 0 and (request["search"] or _site(text) in sites):
        return ""
    return f"refused: {one_line(text, 200)} was neither given with --url nor found by a search"


def needs_all(step: Step, request: Json) -> bool:
    """Whether these rules must see what every step has found, and not only the step's dependencies."""
    if step["tool"] == "fetch_url":
        return bool(refusal_to_fetch(step, step["input"], request, {}))
    return step["tool"] == "web_search" and bool(request["docs"])


def _answer(step: Step, evidence: Evidence, *, short: bool) -> str:
    """Return a step's answer. A search gets only its new words: the rest would find the same passages."""
    answer = evidence.get("answer", "")
    sought = stems(step["input"])
    added = [word for word in answer.split() if any(stem(term) not in sought for term in terms(word))]
    return " ".join(added).rstrip(".") if short and added else answer


def _public_words(request: Json, plan: Sequence[Step], found: Mapping[str, Evidence]) -> set[str]:
    """Collect the words that cannot have come from a local document."""
    texts = [asked(request), *(step["input"] for step in plan if step["round"] == 0)]
    for evidence in found.values():
        texts += [claim["quote"] for claim in evidence.get("claims", ()) if not claim["source"]["local"]]
    return set(terms(" ".join(texts)))


def _site(url: str) -> str:
    try:
        return urlsplit(url).netloc.lower()
    except ValueError:
        return ""


# The nodes.


async def index(state: ResearchState, runtime: Runtime[Context]) -> ResearchUpdate:
    """Begin a turn by indexing the documents. A follow-up keeps the plan and its results."""
    context, request = runtime.context, state["request"]
    update = ResearchUpdate(plan=state.get("plan", []), round=state.get("round", 0), notes=[], feedback="")
    if state.get("follow_up"):
        update["request"] = request = input.followed_up(state)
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
    update["notes"] = gathering.unread_notes(indexed.left_out, paths)
    update["left_out"] = await records.put([asdict(each) for each in indexed.left_out])
    if not (indexed.documents or request["urls"] or request["search"]):
        why = "; ".join(indexed.problems[:3]) or f"no file is in {paths[0]}"
        return update | {"failure": f"There is no document to read: {why}"}
    if note := await coverage(sources, paths, wait=request["embed_all"]):
        await context.emit("index", note)
        update["notes"].append(note)
    overview = await gathering.documents_overview(
        sources, paths, input.asked(request), leave_out=request["out"]
    )
    update["catalog"] = await records.put(overview)
    return update


async def make_plan(state: ResearchState, runtime: Runtime[Context]) -> ResearchUpdate:
    """Propose the first steps. If the planner gives nothing sound, search for the question itself."""
    context, request, notes = runtime.context, state["request"], state["notes"]
    steps = plain_plan(request)
    if state["feedback"] or await _model_plans(request, context):
        try:
            text = prompts("plan", **await _planner_context(state, context), feedback=state["feedback"])
            steps = await _propose(state, context, text)
        except UnusableReply as error:
            notes = [*notes, f"The question was searched for as it stands. {error}"]
    return {"proposal": with_given_urls(steps, request), "notes": notes}


async def approve(state: ResearchState, runtime: Runtime[Context]) -> ResearchUpdate:
    """Ask a person to approve the steps.

    A rejected first plan is made again if there is a note. Rejected later steps are left out.
    """
    context, steps, problem, note = runtime.context, state["proposal"], "", ""
    detail, value = describe_plan(steps), Plan.model_validate({"steps": steps}).model_dump()
    while state["request"]["approve_plan"]:
        question = f"{problem}Run {'these further steps' if state['plan'] else 'this plan'}?"
        answer = await context.ask(
            question, kind="plan", detail=detail, value=value, schema=Plan.model_json_schema()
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
    await context.emit("plan", describe_plan(steps), steps=steps)
    return {"plan": [*state["plan"], *steps], "request": input.with_note(state["request"], note)}


async def schedule(state: ResearchState, runtime: Runtime[Context]) -> ResearchUpdate:
    """Collect the results of the steps that ran in parallel, and store what the next ones need."""
    this_turn = state["results"][state["request"].get("earlier_results", 0) :]
    failed = [result for result in this_turn if result["status"] == "failed"]
    if failed and state["request"]["on_error"] == "abort":
        return {"failure": f"Step {failed[0]['id']} failed: {failed[0]['note']}"}
    known = {"request": state["request"], "plan": state["plan"], "results": state["results"]}
    return {"known": await runtime.context.services.records.put(known)}


@dataclass(frozen=True)
class StepRunner:
    graph: CompiledStateGraph[Any, Context, StepInput, Any]

    async def __call__(self, state: StepRequest, runtime: Runtime[Context]) -> ResearchUpdate:
        """Run one step as a subgraph, whose own checkpoints let it resume where it was."""
        step, context = state["step"], runtime.context.for_task(state["step"]["id"])
        known: ResearchState = await context.services.records.get(state["known"])
        request = known["request"]
        earlier = [result for result in known["results"] if result["id"] in step["depends_on"]]
        if why := _reason_to_skip(step, earlier):
            return {"results": [await _skip(step, why, context)]}
        slots = asyncio.Semaphore(request["jobs"])
        async with await context.services.keep("research", lambda: nullcontext(slots)):
            found = await _evidence(known["results"] if needs_all(step, request) else earlier, context)
            query = allowed_query(step, request, known["plan"], found)
            refusal = refusal_to_fetch(step, query, request, found)
            start = StepInput(request=request, step=step, earlier=earlier, query=query, refusal=refusal)
            return {"results": [(await self.graph.ainvoke(start, context=context))["result"]]}


async def find_gaps(state: ResearchState, runtime: Runtime[Context]) -> ResearchUpdate:
    """Show the planner what was found, so that it can search for what only the evidence names."""
    context, request = runtime.context, state["request"]
    update = ResearchUpdate(proposal=[], round=state["round"] + 1)
    follows_up = len(state["results"]) == request.get("earlier_results")
    searches = plain_plan(request, state["plan"], update["round"]) if follows_up else []
    if not await _model_plans(request, context):
        return update | {"proposal": searches}
    found, brief = await _evidence(state["results"], context), await _planner_context(state, context)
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


async def _planner_context(state: ResearchState, context: Context) -> Json:
    """What every prompt for the planner begins with."""
    documents = await context.services.records.get(state["catalog"]) if state.get("catalog") else ""
    question = input.asked(state["request"])
    documents = clip(documents, await room(context, "planner", question) // 3)
    return {"request": state["request"], "question": question, "catalog": documents}


async def _model_plans(request: Json, context: Context) -> bool:
    if request["planner"] == "auto":
        return not await is_small(context, "planner")
    return bool(request["planner"] == "model")


async def _propose(state: ResearchState, context: Context, text: str) -> list[Step]:
    def accept(plan: Plan) -> list[Step]:
        left = state["request"]["max_steps"] - len(state["plan"])
        return accept_plan(
            plan, state["plan"], room=left, round_=state["round"], retry=_retryable_steps(state)
        )

    system = prompts("planner", request=state["request"])
    return accept(await context.structured("planner", text, Plan, system=system, check=accept))


def edited(value: Any, state: ResearchState) -> list[Step]:
    plan = parse(Plan, {"steps": value} if isinstance(value, list) else value, "the plan")
    left = max(state["request"]["max_steps"] - len(state["plan"]), len(state["proposal"]))
    return accept_plan(plan, state["plan"], room=left, round_=state["round"], retry=_retryable_steps(state))


def _retryable_steps(state: ResearchState) -> list[str]:
    """The steps that did not succeed in earlier turns, which a follow-up may try again."""
    earlier = state.get("results", [])[: state["request"].get("earlier_results", 0)]
    return [result["id"] for result in earlier if result["status"] != "succeeded"]


async def _evidence(results: Sequence[Result], context: Context) -> dict[str, Evidence]:
    return {result["id"]: await context.services.records.get(result["evidence"]) for result in results}


def _reason_to_skip(step: Step, earlier: Sequence[Result]) -> str:
    """Say why a step is skipped, if it is. A search or fetch that only waited for a failed step can run."""
    lost = [result["id"] for result in earlier if result["status"] != "succeeded"]
    if step["tool"] in SEARCHES:
        lost = [name for name in REFERENCE.findall(step["input"]) if name in lost]
    elif step["tool"] in ("fetch_url", "read_document") or len(lost) < len(earlier):
        return ""
    return f"it needs {lost[0]}, which did not succeed" if lost else ""


async def _skip(step: Step, why: str, context: Context) -> Result:
    await context.emit("step", f"skipped: {why}", id=step["id"], status="skipped")
    nothing, now = await context.services.records.put({}), time.time()
    return Result(
        id=step["id"], status="skipped", note=why, attempts=0, started=now, ended=now, evidence=nothing
    )
