"""The one door for the command line, HTTP and Python."""

from __future__ import annotations

import asyncio
import os
from collections.abc import Iterable, Mapping
from contextlib import nullcontext
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from doggedly.agents import BUILT_IN
from doggedly.client import upkeep
from doggedly.client.choices import split_models
from doggedly.client.reader import Reader
from doggedly.core.agent import Agent, Helpdesk
from doggedly.core.errors import Broken, DoggedlyError
from doggedly.core.run import ENDED, Answer, Budget, Json, Run
from doggedly.engine import config, edits, intake, notify, steering
from doggedly.engine import staff as staffing
from doggedly.engine.registry import Registry
from doggedly.engine.role_models import RoleModels
from doggedly.storage import runs
from doggedly.storage.runs import StoredRun

if TYPE_CHECKING:
    from langchain_core.language_models import BaseChatModel

    from doggedly.core.ports.models import Model


class Client(Reader):
    """Use it as `async with Client(...) as client`.

    A model is `provider:name` or a LangChain chat model. `settings` are those of the settings file,
    and act like flags: they also replace the stored ones of any run that this client drives.
    """

    def __init__(
        self,
        *,
        model: str | BaseChatModel | Model | None = None,
        role_models: Mapping[str, str | BaseChatModel | Model] | None = None,
        agents: Iterable[Agent] = (),
        home: str | os.PathLike[str] | None = None,
        db: str | None = None,
        **settings: Any,
    ) -> None:
        self._given, self._objects = split_models({"model": model, "role_models": role_models, **settings})
        self._registry = Registry(agents)
        super().__init__(home=home, db=db)

    async def submit(
        self,
        agent: str,
        input: Json,
        *,
        id: str | None = None,
        budget: Budget | None = None,
        context: Json | None = None,
        **settings: Any,
    ) -> Run:
        """Store a new run without starting it. The same input with the same id gives the same run.

        `context` fills in the `context_schema` of a graph of your own.
        """
        return await intake.admit(
            self._registry.get(agent),
            agent,
            input,
            wanted_id=id,
            given=self._choices(budget, settings),
            context=intake.as_json(context, "The context"),
            home=self._home,
            database=self._backend.database,
            model_objects=self._objects,
        )

    async def work(self, run_id: str, *, budget: Budget | None = None, **settings: Any) -> Run:
        """Drive a run until it ends or waits. Also the way on after a crash, or with a larger budget."""
        return await self._drive(run_id, self._choices(budget, settings), take_over=False)

    async def answer(
        self, run_id: str, approval_id: str, *, approve: bool, note: str = "", value: Any = None
    ) -> Run:
        """Answer one question; `work` then carries on. `value` replaces the question's editable value."""
        answer = Answer(
            **intake.as_json({"approved": bool(approve), "note": note, "value": value}, "The answer")
        )
        approval_id = intake.as_json(approval_id, "The approval's id")
        if answer.value is not None:
            await self._check_edit(run_id, approval_id, answer.value)
        await self._backend.database.write(
            lambda sql: steering.answer(sql, run_id, approval_id, answer), flush=True
        )
        return await self._settled(run_id)

    async def reply(
        self, run_id: str, text: str, *, onto: str | None = None, staff: bool = False, row: int | None = None
    ) -> Run:
        """Add a person's message: the next turn of an ended run, which `work` answers, or else a hint.

        `onto` names a revision on which the run's branch is put first.
        With `staff` it is the answer to a ticket, or to a batch's `row`, and `work` only files it.
        """
        if staff:
            return await self._reply_as_staff(run_id, text, row)
        if row is not None:
            raise DoggedlyError("Only staff answer a row of a batch. Add --staff, or leave --row out.")
        agent = self._agent_of(stored := await self._stored(run_id))
        if not (text := intake.as_json(text, "The reply")).strip():
            raise DoggedlyError("The reply is empty. Give the text of the next message.")
        # The driver of a cancelled turn must have stopped, or it would take the new turn for its own.
        async with self._backend.lease(run_id) if stored.run.status == "cancelled" else nullcontext():
            await self._backend.database.write(lambda sql: steering.reply(sql, run_id, agent, text, onto))
        return await self.get(run_id)

    async def close_ticket(self, run_id: str, *, note: str = "", row: int | None = None) -> Run:
        """Take a handed-over ticket, or a batch's `row`, off the queue without an answer."""
        note = intake.as_json(note, "The note")
        await self._backend.database.write(lambda sql: staffing.close(sql, run_id, note, row))
        return await self.get(run_id)

    async def correct_route(self, run_id: str, route: str) -> str:
        """Make a run's ticket an example of the route that it should have taken. Says where it is kept."""
        stored = await self._stored(run_id)
        return await asyncio.to_thread(self._helpdesk(stored).learn, stored.run.input, route)

    async def cancel(self, run_id: str, *, note: str = "") -> Run:
        await self._backend.database.write(lambda sql: steering.cancel(sql, run_id, note))
        return await self._settled(run_id)

    async def fork(
        self,
        run_id: str,
        *,
        at: int,
        id: str | None = None,
        hint: str | None = None,
        budget: Budget | None = None,
        **settings: Any,
    ) -> Run:
        """Store a new run that starts just before step `at` of this one, with a budget of its own."""
        from doggedly.engine import timeline
        from doggedly.engine.native import setup

        parent = await self._stored(run_id)
        chosen = config.replace(parent.settings, self._choices(budget, settings))
        RoleModels(chosen, self._objects).check()
        new_id = intake.run_id(id, parent.run.agent)
        hint = intake.as_json(hint, "The hint")
        classes = set() if parent.run.agent in BUILT_IN else setup.own_classes(self._agent_of(parent))
        await timeline.fork(
            self._backend, parent, at, run_id=new_id, settings=chosen, hint=hint, classes=classes
        )
        return await self.get(new_id)

    async def _check_edit(self, run_id: str, approval_id: str, value: Any) -> None:
        stored = await self._stored(run_id)
        for approval in stored.run.approvals:
            if approval.id == approval_id and value != approval.value:
                latest = await (await self._backend.saver()).aget({"configurable": {"thread_id": run_id}})
                edits.check(
                    self._agent_of(stored), latest["channel_values"] if latest else {}, approval, value
                )

    async def _reply_as_staff(self, run_id: str, text: str, row: int | None) -> Run:
        helpdesk = self._helpdesk(await self._stored(run_id))
        if not (text := intake.as_json(text, "The answer").strip()):
            raise DoggedlyError("The answer is empty. To close a ticket without one, use `doggedly close`.")
        turn_input = helpdesk.answer(text, row)
        await self._backend.database.write(lambda sql: staffing.answer(sql, run_id, turn_input, text, row))
        return await self.get(run_id)

    def _helpdesk(self, stored: StoredRun) -> Helpdesk:
        if helpdesk := self._agent_of(stored).helpdesk:
            return helpdesk
        raise DoggedlyError(f"`{stored.run.id}` is a run of {stored.run.agent}, and has no ticket for staff.")

    async def _settled(self, run_id: str, target: str | None = None) -> Run:
        """Send the notifications that the run owes and, if it has ended, remove its work trees."""
        await notify.deliver(self._backend, run_id, target)
        await upkeep.tidy(self._backend, self._home, run_id)
        return await self.get(run_id)

    def _choices(self, budget: Budget | None, settings: Json) -> Json:
        given, objects = split_models(settings)
        if objects:
            raise DoggedlyError(
                "Pass a model object to Client(model=…); here a model is named as provider:name."
            )
        return config.merge(self._given, given, config.limits(budget))

    def _agent_of(self, stored: StoredRun) -> Agent:
        folder = stored.origin.get("folder")
        return self._registry.get(stored.run.agent, Path(folder) if folder else None)

    async def _drive(
        self, run_id: str, given: Json, *, take_over: bool, drain: asyncio.Event | None = None
    ) -> Run:
        stored = await self._stored(run_id)
        if stored.run.status in ENDED:
            if stored.settings.get("notify"):  # news that was never stored as a notification is owed too
                await self._backend.database.write(lambda sql: runs.note_news(sql, run_id))
            return await self._settled(run_id, given.get("notify"))
        from doggedly.engine.driver import Driver

        agent = self._agent_of(stored)
        try:
            async with self._backend.lease(run_id, take_over=take_over) as lease:
                await Driver(
                    lease=lease,
                    home=self._home,
                    agent=agent,
                    run_id=run_id,
                    model_objects=self._objects,
                    drain=drain or asyncio.Event(),
                ).drive(given)
                driven = await self._stored(run_id)
            # With the lease free, so that whoever is told can carry the run on at once.
            await self._settled(run_id)
            return driven.run
        except Broken as broken:
            # The database itself failed, so this could not be stored.
            return replace(stored.run, status="interrupted", reason=str(broken))
