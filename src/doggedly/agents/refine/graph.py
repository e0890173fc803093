"""Write, check, critique, and write again until the draft is accepted or the rounds run out."""

import asyncio
import shlex
import sys
import tempfile
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Literal, NotRequired, TypedDict

from langgraph.graph import END, START, StateGraph
from langgraph.runtime import Runtime
from pydantic import BaseModel, Field, field_validator

from doggedly.base.errors import Broken, DoggedlyError, Failed, UnusableReply
from doggedly.base.secrets import masked
from doggedly.base.text import clip, one_line, plural, storable
from doggedly.runtime.context import Context
from doggedly.runtime.prompts import Prompts
from doggedly.sandbox import private_files
from doggedly.sandbox.environment import Environment, PrivateFiles

Verdict = Literal["approve", "reject", "failed_check", "unusable"]

_WORST_FIRST = ("unusable", "failed_check", "reject", "approve")

prompts = Prompts("doggedly.agents.refine")

_MAX_NOTE_CHARS = 1500
_PROBLEMS = {"stop": "It was empty.", "refusal": "The model refused.", "invalid": "It broke off."}
_MAX_LESSONS = 8
_CANNOT_RUN = (126, 127)


class Round(TypedDict):
    verdict: Verdict
    score: int
    notes: str


class RefineStart(TypedDict):
    brief: str
    criteria: str
    allowance: int
    """Rounds for the brief, and again for each reply."""
    check: str | None
    folder: str
    feedback: NotRequired[str]
    """A person's latest reply."""


class RefineOutput(TypedDict, total=False):
    text: str
    accepted: bool
    best_round: int
    rounds: list[Round]
    failure: str


class RefineUpdate(RefineOutput, total=False):
    drafts: list[str]
    """The record of each round's draft. The last may have no verdict yet."""
    remarks: str
    """A person's replies so far, which count as criteria."""
    approved: str
    """The last text that an earlier turn accepted."""


class RefineState(RefineStart, RefineUpdate):
    pass


def build() -> StateGraph[RefineState, Context, RefineStart, RefineOutput]:
    return (
        StateGraph(RefineState, Context, input_schema=RefineStart, output_schema=RefineOutput)
        .add_node("begin", begin)
        .add_node("write", write)
        .add_node("check", check)
        .add_node("critique", critique)
        .add_node("finish", finish)
        .add_edge(START, "begin")
        .add_edge("begin", "write")
        .add_conditional_edges("write", after_write, ["check", "critique", "write", "finish"])
        .add_conditional_edges("check", after_check, ["critique", "write", "finish"])
        .add_conditional_edges("critique", after_verdict, ["write", "finish"])
        .add_edge("finish", END)
    )


def after_write(state: RefineState) -> str:
    return "check" if _unjudged(state) and state["check"] else after_check(state)


def after_check(state: RefineState) -> str:
    return "critique" if _unjudged(state) else after_verdict(state)


def after_verdict(state: RefineState) -> str:
    over = state["rounds"][-1]["verdict"] == "approve" or len(state["rounds"]) >= state["allowance"]
    return "finish" if over else "write"


def _unjudged(state: RefineState) -> bool:
    return len(state["drafts"]) > len(state["rounds"])


def best_round(rounds: Sequence[Round]) -> int:
    """The index of the best round: by verdict, then by score, then the later."""
    return max(
        range(len(rounds)), key=lambda n: (_WORST_FIRST.index(rounds[n]["verdict"]), rounds[n]["score"], n)
    )


class Critique(BaseModel):
    # The length is for servers with a grammar, where a small model would ramble to the output limit.
    notes: str = Field(json_schema_extra={"maxLength": 800})
    score: int = Field(0, json_schema_extra={"enum": [*range(1, 11)]})
    verdict: Literal["approve", "reject"]

    @field_validator("verdict", mode="before")
    @classmethod
    def _any_case(cls, verdict: object) -> str:
        return str(verdict).strip(" .").lower()


async def begin(state: RefineState) -> RefineUpdate:
    """Add a person's reply to the criteria, and start the rounds again from the last accepted text."""
    remarks = "\n".join(filter(None, [state.get("remarks"), state.get("feedback")]))
    update = RefineUpdate(remarks=remarks, rounds=[], drafts=[])
    return update | {"approved": state["text"]} if state.get("accepted") else update


async def write(state: RefineState, runtime: Runtime[Context]) -> RefineUpdate:
    """Revises the last draft, knowing the notes on those before it."""
    context, records = runtime.context, runtime.context.services.records
    rounds = state["rounds"]
    previous = (
        await records.get(state["drafts"][-1]) if rounds else state.get("approved") or state.get("text")
    )
    lessons = list(dict.fromkeys(past["notes"] for past in rounds))[-_MAX_LESSONS:]
    prompt = prompts(
        "write", brief=state["brief"], criteria=_criteria(state), draft=previous, lessons=lessons
    )
    reply = await context.complete("writer", prompt, system=prompts("writer"))
    if reply.finish == "refusal" and not rounds:
        raise Failed("The writer's model refused. Reword the brief or use another model.")
    text = "" if reply.finish == "refusal" else storable(reply.text.strip())
    update = RefineUpdate(drafts=[*state["drafts"], await records.put(text)])
    await context.emit("draft", f"Round {len(rounds) + 1}: {one_line(text)}", text=text)
    if reply.finish == "stop" and text:
        return update
    problem = _PROBLEMS.get(reply.finish, "It was cut off at the output limit. Write less.")
    return update | await _record_verdict(context, state, "unusable", 0, problem)


async def check(state: RefineState, runtime: Runtime[Context]) -> RefineUpdate:
    """Run the check command in the user's folder, which it can only read, with the draft as its input."""
    context, draft, folder = runtime.context, state["drafts"][-1], state["folder"]
    environment = Environment(
        readable=[folder, sys.prefix, sys.base_prefix],
        path=[str(Path(sys.executable).parent)],
        private=await _private_files(context, Path(folder)),
        variables={"DRAFT": "{tree}/draft.txt"},
    )
    command = f'cd {shlex.quote(folder)} && exec < "$DRAFT" && {state["check"]}'
    with tempfile.TemporaryDirectory() as tree:
        Path(tree, "draft.txt").write_text(await context.services.records.get(draft) + "\n", "utf-8")
        done = await context.services.sandbox.run(command, Path(tree), environment)
    if done.exit_code in _CANNOT_RUN:
        raise Broken(f"The check cannot run: {one_line(done.output, 300)}. Mend or install it, then resume.")
    if done.exit_code == 0 and not done.timed_out:
        return {}
    ending = "timed out" if done.timed_out else "failed"
    notes = f"The check `{one_line(state['check'] or '', 300)}` {ending}.\n{masked(done.output)}".strip()
    return await _record_verdict(context, state, "failed_check", 0, notes)


async def _private_files(context: Context, folder: Path) -> PrivateFiles:
    checkouts = {}
    with suppress(DoggedlyError):  # it need not be in a repository
        checkouts = await (await context.services.repository(str(folder))).checkouts()
    ignored = [top / name for top, names in checkouts.items() for name in names]
    return await asyncio.to_thread(private_files.in_folder, folder, ignored)


async def critique(state: RefineState, runtime: Runtime[Context]) -> RefineUpdate:
    """Ask the critic to judge the draft, with no memory of earlier ones. An unusable reply rejects it."""
    context, draft = runtime.context, state["drafts"][-1]
    text = await context.services.records.get(draft)
    prompt = prompts("critique", brief=state["brief"], criteria=_criteria(state), draft=text)
    try:
        found = await context.structured("critic", prompt, Critique, system=prompts("critic"))
    except UnusableReply as error:
        return await _record_verdict(context, state, "reject", 0, str(error))
    return await _record_verdict(context, state, found.verdict, min(10, max(0, found.score)), found.notes)


async def finish(state: RefineState, runtime: Runtime[Context]) -> RefineUpdate:
    number = best_round(state["rounds"])
    best = state["rounds"][number]
    accepted = best["verdict"] == "approve"
    failure = (
        f"Not accepted in {plural(len(state['rounds']), 'round')}. "
        f"The best draft is that of round {number + 1}: {one_line(best['notes'], 200)}"
    )
    return {
        "text": await runtime.context.services.records.get(state["drafts"][number]),
        "accepted": accepted,
        "best_round": number + 1,
        "failure": "" if accepted else failure,
    }


def _criteria(state: RefineState) -> str:
    return f"{state['criteria']}\n{state['remarks']}".strip()


async def _record_verdict(
    context: Context, state: RefineState, verdict: Verdict, score: int, notes: str
) -> RefineUpdate:
    judged = Round(verdict=verdict, score=score, notes=storable(clip(notes, _MAX_NOTE_CHARS)))
    label = verdict.replace("_", " ") + (f", {score}/10" if score else "")
    message = f"Round {len(state['rounds']) + 1}: {label}. {one_line(notes, 200)}"
    await context.emit("verdict", message, **judged)
    return {"rounds": [*state["rounds"], judged]}
