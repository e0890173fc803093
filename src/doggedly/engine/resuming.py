"""Where a stored run goes on from, and with which answers."""

from dataclasses import dataclass
from typing import Any

from langchain_core.runnables import RunnableConfig
from langgraph.constants import START
from langgraph.types import Command

from doggedly.core.errors import Conflict
from doggedly.engine import outcome
from doggedly.engine.native import gates, interrupts
from doggedly.storage import approvals, checkpoints, events
from doggedly.storage.approvals import Question
from doggedly.storage.backend import Database, Sql
from doggedly.storage.runs import StoredRun


@dataclass(frozen=True, kw_only=True)
class Position:
    graph: Any
    config: RunnableConfig
    stored: StoredRun
    database: Database
    may_have_gates: bool

    async def entry(self, *, after_crash: bool) -> Any:
        """What to invoke the graph with, or the Outcome of a run that may not go on yet."""
        latest = await self.graph.checkpointer.aget_tuple(self.config)
        # Sending the input a second time would start it over.
        if latest is None or dict(latest.metadata).get("turn") != self.stored.turn:
            return self.stored.turn_input
        # LangGraph would skip a node that has gone, and everything after it, without a word.
        if gone := set(checkpoints.next_nodes(latest)) - {START, *self.graph.nodes}:
            raise Conflict(
                f"`{self.stored.run.id}` stopped at the node `{min(gone)}`, which the graph no longer has. "
                "Restore the node, or start a new run."
            )
        still_open = [Question(approval=approval) for approval in self.stored.run.approvals]
        closed = await self.closed_gates(just_stopped=False)
        if closed or any(question.approval.kind == gates.KIND for question in still_open):
            return outcome.paused((), [*still_open, *closed])
        # LangGraph hands a repeated answer to the node's next `interrupt`. After a crash we cannot know
        # whether it has one already, so the graph first runs without, and asks again if it must.
        return None if after_crash else await self._with_answers()

    async def closed_gates(self, *, just_stopped: bool) -> list[Question]:
        if not self.may_have_gates:
            return []
        approved = {
            question.approval.id
            for question in await self._answered(gates.KIND)
            if question.answer and question.answer.approved
        }
        found = gates.Gates(graph=self.graph, config=self.config, approved=approved)
        return await found.closed(just_stopped=just_stopped)

    async def _with_answers(self) -> Command[Any] | None:
        answers = {
            question.approval.id: question.answer for question in await self._answered(interrupts.KIND)
        }
        resume = {}
        for interrupt in (await self.graph.aget_state(self.config)).interrupts if answers else ():
            if answer := answers.get(interrupt.id):
                try:
                    resume[interrupt.id] = interrupts.resume_value(interrupt, answer)
                except interrupts.UnusableAnswer as problem:
                    await self._ask_again(interrupt.id, str(problem))
        return Command(resume=resume) if resume else None

    async def _answered(self, kind: str) -> list[Question]:
        found = await self.database.read(lambda sql: approvals.answered(sql, self.stored.run.id))
        return [question for question in found if question.approval.kind == kind]

    async def _ask_again(self, approval_id: str, problem: str) -> None:
        def forget(sql: Sql) -> None:
            approvals.forget(sql, self.stored.run.id, approval_id)
            events.add(sql, self.stored.run.id, "notice", f"That answer cannot be used. {problem}")

        await self.database.write(forget)
