"""The one door for the command line, HTTP and Python."""

from __future__ import annotations

import asyncio
import os
from collections.abc import Iterable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from doggedly.client.choices import split_models
from doggedly.client.reader import Reader
from doggedly.core.agent import Agent
from doggedly.core.errors import Broken, DoggedlyError
from doggedly.core.run import ENDED, Answer, Budget, Json, Run
from doggedly.engine import config, intake, steering
from doggedly.engine.registry import Registry
from doggedly.engine.role_models import RoleModels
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
        self, agent: str, input: Json, *, id: str | None = None, budget: Budget | None = None, **settings: Any
    ) -> Run:
        """Store a new run without starting it. The same input with the same id gives the same run."""
        return await intake.admit(
            self._registry.get(agent),
            agent,
            input,
            wanted_id=id,
            given=self._choices(budget, settings),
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
        await self._backend.database.write(
            lambda sql: steering.answer(sql, run_id, approval_id, answer), flush=True
        )
        return await self.get(run_id)

    async def reply(self, run_id: str, text: str) -> Run:
        """Add a person's message: the next turn of an ended run, which `work` answers, or else a hint."""
        agent = self._agent_of(await self._stored(run_id))
        if not (text := intake.as_json(text, "The reply")).strip():
            raise DoggedlyError("The reply is empty. Give the text of the next message.")
        await self._backend.database.write(lambda sql: steering.reply(sql, run_id, agent, text))
        return await self.get(run_id)

    async def cancel(self, run_id: str, *, note: str = "") -> Run:
        await self._backend.database.write(lambda sql: steering.cancel(sql, run_id, note))
        return await self.get(run_id)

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

        parent = await self._stored(run_id)
        chosen = config.replace(parent.settings, self._choices(budget, settings))
        RoleModels(chosen, self._objects).check()
        new_id = intake.run_id(id, parent.run.agent)
        hint = intake.as_json(hint, "The hint")
        await timeline.fork(self._backend, parent, at, run_id=new_id, settings=chosen, hint=hint)
        return await self.get(new_id)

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
            return stored.run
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
                return (await self._stored(run_id)).run
        except Broken as broken:
            # The database itself failed, so this could not be stored.
            return replace(stored.run, status="interrupted", reason=str(broken))
