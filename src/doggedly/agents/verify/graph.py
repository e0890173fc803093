"""The graph of `verify`. It is one step, so a resumed run checks its environment again from the start."""

from dataclasses import replace
from typing import TypedDict

from langgraph.graph import END, START, StateGraph
from langgraph.runtime import Runtime

from doggedly.base.text import Json
from doggedly.coding.judging import open_session
from doggedly.judge.verdict import Level, VerdictKeys
from doggedly.judge.verify import judge_commits
from doggedly.runtime.context import Context


class VerifyStart(TypedDict):
    request: Json
    repo: str
    base: str
    commit: str
    notes: list[str]


class VerifyOutput(VerdictKeys):
    failure: str | None
    proof: Level
    repo: str
    base: str
    commit: str
    files: list[str]
    suite: Json | None
    sandbox: str
    access: list[str]
    notes: list[str]


class VerifyState(VerifyOutput):
    request: Json


def build() -> StateGraph[VerifyState, Context, VerifyStart, VerifyOutput]:
    return (
        StateGraph(VerifyState, Context, input_schema=VerifyStart, output_schema=VerifyOutput)
        .add_node("judge", judge_change)
        .add_edge(START, "judge")
        .add_edge("judge", END)
    )


async def judge_change(state: VerifyState, runtime: Runtime[Context]) -> Json:
    for note in state["notes"]:
        await runtime.context.emit("notice", note)
    session = await open_session(runtime.context, state["repo"])
    verdict = await judge_commits(session, state["base"], state["commit"], state["request"])
    return replace(verdict, repo=state["repo"], notes=state["notes"]).to_json() | {"failure": verdict.failure}
