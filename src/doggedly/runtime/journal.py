"""Stores a run's events, its questions to people, and its side effects."""

import time
from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import asdict, replace
from functools import partial
from itertools import takewhile
from typing import Any, NoReturn

from langgraph.errors import GraphBubbleUp, GraphInterrupt
from langgraph.types import Interrupt
from pydantic_core import to_jsonable_python

from doggedly.base.errors import EffectNotStarted, OutcomeUnknown, ToolError
from doggedly.base.text import Json, map_text, one_line, storable, storable_json
from doggedly.runtime.exports import recorded
from doggedly.runtime.idempotency import IdempotencyKeys, checkpoint
from doggedly.runtime.native.scope import APPROVAL, SCOPE
from doggedly.runtime.run import ENDED, Answer, Approval, Handover
from doggedly.runtime.storage import approvals, effects, events, handovers, runs, turns
from doggedly.runtime.storage.approvals import Question
from doggedly.runtime.storage.backend import Database, Sql

# Marks our interrupts. Their answers come from our own table, so a resume never carries one.
PAUSE = "doggedly_pause"


def plain(value: Any) -> Any:
    return storable_json(to_jsonable_python(value, fallback=str, inf_nan_mode="null", bytes_mode="base64"))


def pause(reason: str, question: Question | None = None) -> NoReturn:
    """Pause the run with an interrupt, not an error, so that parallel branches finish their paid calls."""
    value = {PAUSE: storable(reason), "question": question and asdict(question)}
    scope = SCOPE.get()
    interrupt = Interrupt(value, scope.task) if scope else Interrupt(value)
    for each in scope.chain() if scope else ():
        each.pauses.append(interrupt)
    raise GraphInterrupt((interrupt,))


def is_same_call(id: str, question: str) -> bool:
    """Asks a person whether a node that has started again repeats a call, or makes a new one."""
    scope, id = SCOPE.get(), id[:10]
    assert scope
    if not (answer := next((each.answer for each in scope.run.questions if each.approval.id == id), None)):
        detail = "Approve to go on with the earlier result. Reject to run this as another call."
        approval = Approval(id=id, kind="effect", question=question, detail=detail)
        pause(question, Question(approval=approval, checkpoint=checkpoint()))
    return answer.approved


class Journal:
    def __init__(
        self,
        database: Database,
        run_id: str,
        keys: IdempotencyKeys,
        *,
        yes: bool,
        recording: Json | None,
        mask: Callable[[str], str],
    ) -> None:
        self._database = database
        self._run_id = run_id
        self._keys = keys
        self._yes = yes
        self._recording = recording
        self._mask = mask

    async def emit(self, kind: str, message: str, task: str | None, data: Json) -> None:
        data = plain(storable_json(data))
        key = self._keys.next("event", kind, message, data)
        message, data = self._mask(message), map_text(self._mask, data)
        await self._database.write(
            lambda sql: events.add(sql, self._run_id, kind, message, task=task, data=data, key=key)
        )

    async def hand_over(self, handover: Handover) -> None:
        """Put a ticket in the queue for staff. The run goes on.

        Once, so that a node that runs again reopens nothing. A replay troubles no staff.
        """
        data = plain(storable_json(asdict(handover)))
        key = self._keys.next("handover", data)
        message = f"{f'Row {handover.row:,}: ' if handover.row else ''}{handover.reason}"

        def queue(sql: Sql) -> None:
            if events.add(sql, self._run_id, "handover", message, data=data, key=key) and not self._recording:
                handovers.add(sql, self._run_id, replace(Handover(**data), since=time.time()))

        await self._database.write(queue)

    async def ask(
        self, question: str, *, kind: str, detail: str, value: Any, schema: Json | None, task: str | None
    ) -> Answer:
        shown = plain(storable_json({"question": question, "kind": kind, "detail": detail, "value": value}))
        key = self._keys.next("ask", shown, is_same=lambda _: False)  # in doubt, ask again
        approval = Approval(id=key[:10], **shown, schema=plain(schema))
        approval = replace(approval, detail=self._mask(approval.detail))
        asked = Question(approval=approval, task=task, checkpoint=checkpoint())
        if self._yes and kind == "plan":
            await self._database.write(lambda sql: self._say_yes(sql, asked))
        stored = await self._database.read(lambda sql: approvals.find(sql, self._run_id, approval.id))
        answer = stored.answer if stored and stored.answer else self._wait_for(asked)
        if answer.approved and kind != "effect" and (scope := SCOPE.get()):
            APPROVAL.set((scope.task, approval.id))
        return answer

    async def earlier_answer(self, question: str) -> Answer | None:
        """Find this step's answered question by its text alone, since its detail may vary by machine."""
        wanted = (checkpoint(), question)
        answered = await self._database.read(lambda sql: approvals.answered(sql, self._run_id))
        return next(
            (each.answer for each in answered if (each.checkpoint, each.approval.question) == wanted), None
        )

    async def notice(self, message: str) -> None:
        """Tell the user something, once in the whole run."""
        await self._database.write(lambda sql: events.notice(sql, self._run_id, self._mask(message)))

    async def hints(self) -> list[str]:
        """What a person has said with `reply` while the run worked on this turn, oldest first."""
        return await self._database.read(lambda sql: events.hints(sql, self._run_id))

    async def dropped_effects(self) -> list[Json]:
        """The `name` and `outcome` of each effect of the unfinished turns just before this one."""

        def read(sql: Sql) -> list[Json]:
            run_id = self._run_id
            dropped = len([*takewhile(lambda turn: turn.unfinished, turns.earlier(sql, run_id)[::-1])])
            if not (dropped and (replies := events.times(sql, run_id, "reply"))):
                return []
            ends = [*events.times(sql, run_id, "status", tuple(ENDED)), runs.get(sql, run_id).run.created]
            return list(effects.listed(sql, run_id, ends[: dropped + 1][-1], replies[0]).values())

        return await self._database.read(read)

    def _wait_for(self, asked: Question) -> Answer:
        pause(asked.approval.question, asked)

    def _say_yes(self, sql: Sql, question: Question) -> None:
        approval = question.approval
        if approvals.add(sql, self._run_id, question):
            events.add(
                sql, self._run_id, "answer", f"Approved by --yes:\n{approval.detail}", task=question.task
            )
        approvals.set_answer(sql, self._run_id, approval.id, Answer(approved=True, value=approval.value))

    async def once(self, name: str, effect: Callable[[], Awaitable[Any]], task: str | None) -> Any:
        key = self._keys.next("effect", name, is_same=partial(self._is_same_effect, name))
        run_id, name = self._run_id, storable(name) or "an effect"
        if not self._recording and await self._database.read(
            lambda sql: self._reuses_approval(sql, key, name)
        ):
            detail = (
                "The original run has done this already, after an approval that came before this fork's step."
            )
            question = f"Do {one_line(name, 200)} again?"
            answer = await self.ask(
                question, kind="effect", detail=detail, value=None, schema=None, task=task
            )
            if not answer.approved:
                raise ToolError(f"A person refused to have it done again. {answer.note}".strip())
        if recording := self._recording:
            await self._database.write(lambda sql: recorded.effect(sql, run_id, recording, key, name, task))
        elif await self._database.write(lambda sql: effects.begin(sql, run_id, key, name, task), flush=True):
            with suppress(OutcomeUnknown):
                return await self._perform(key, effect)
        outcome = await self._database.read(lambda sql: effects.outcome(sql, run_id, key))
        if outcome is None:
            outcome = await self.settle_half_done(name, task)
        if "error" in outcome:
            raise ToolError(outcome["error"])
        return outcome["result"]

    def _reuses_approval(self, sql: Sql, key: str, name: str) -> bool:
        """Whether a fork is about to repeat an effect, with no approval but those that it has inherited."""
        stored = runs.get(sql, self._run_id)
        if not (start := stored.origin.get("checkpoint")):
            return False
        approved = [
            each.checkpoint
            for each in approvals.answered(sql, self._run_id)
            if each.answer and each.answer.approved and each.approval.kind not in ("budget", "effect", "plan")
        ]
        inherited = effects.listed(sql, self._run_id, until=stored.run.created)
        is_repeat = key not in inherited and any(each["name"] == name for each in inherited.values())
        return is_repeat and bool(approved) and max(approved) < start

    def _is_same_effect(self, name: str, id: str) -> bool:
        words = one_line(storable(name), 200)
        text = f"The run has begun {words} before, in another branch of this node. Is this the same effect?"
        return not self._recording and is_same_call(id, text)

    async def _perform(self, key: str, effect: Callable[[], Awaitable[Any]]) -> Any:
        async def note(outcome: Json) -> None:
            await self._database.write(
                lambda sql: effects.finish(sql, self._run_id, key, outcome), flush=True
            )

        try:
            result = plain(storable_json(await effect()))
        except (GraphBubbleUp, OutcomeUnknown):
            raise
        except EffectNotStarted:
            await self._database.write(lambda sql: effects.forget(sql, self._run_id, key), flush=True)
            raise
        except Exception as error:
            await note({"error": self._mask(str(error)) or type(error).__name__})
            raise
        await note({"result": result})
        return result

    async def settle_half_done(self, name: str, task: str | None) -> Json:
        answer = await self.ask(
            f"The run stopped in the middle of {one_line(name, 200)}. Did it take effect?",
            kind="effect",
            detail="It will not be repeated. Check, then approve if it happened and reject if it did not.",
            value=None,
            schema=None,
            task=task,
        )
        if not answer.approved:
            return {
                "error": f"It was cut off, and a person found that it had no effect. {answer.note}".strip()
            }
        confirmed = f"It was cut off, but a person confirmed that it took effect. {answer.note}".strip()
        return {"result": confirmed if answer.value is None else answer.value}
