"""The public `Client`, the `run` shortcut, and the clean-up after a run stops."""

from __future__ import annotations

import asyncio
import logging
import os
import time
from collections.abc import Iterable, Mapping
from contextlib import nullcontext, suppress
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from doggedly.base import config
from doggedly.base.errors import Broken, Conflict, DoggedlyError
from doggedly.base.home import empty_trash
from doggedly.base.host import run_blocking
from doggedly.base.text import Json
from doggedly.runtime import intake, notify, steering
from doggedly.runtime.agent import Agent, Helpdesk
from doggedly.runtime.built_in import BUILT_IN
from doggedly.runtime.client.reader import Reader
from doggedly.runtime.registry import Registry
from doggedly.runtime.role_models import OBJECT, RoleModels
from doggedly.runtime.run import ENDED, Answer, Budget, Run, limits_of
from doggedly.runtime.storage import approvals, events, notifications, runs
from doggedly.runtime.storage.backend import Backend, Sql
from doggedly.runtime.storage.runs import StoredRun

if TYPE_CHECKING:
    from langchain_core.language_models import BaseChatModel

    from doggedly.models.model import Model

log = logging.getLogger("doggedly")

SECONDS = 2.0
_TIDY_SECONDS = 60
_LONGEST_WAIT = 3600
_AT_ONCE = 16


def split_models(arguments: Json) -> tuple[Json, Json]:
    """Split keyword arguments into settings, which can be stored, and model objects, which cannot."""
    given = {key: value for key, value in arguments.items() if value is not None}
    config.check_keys(given)
    objects: Json = {}

    def name(model: Any, place: str) -> str:
        if isinstance(model, str):
            return model
        if not hasattr(model, "ainvoke") and not hasattr(model, "send"):
            raise DoggedlyError(
                f"A model is `provider:name` or a LangChain chat model, not {type(model).__name__}."
            )
        objects[OBJECT + place] = model
        return OBJECT + place

    if "model" in given:
        given["model"] = name(given["model"], "model")
    if isinstance(given.get("role_models"), Mapping):
        given["role_models"] = {role: name(model, role) for role, model in given["role_models"].items()}
    return given, objects


async def tidy(backend: Backend, home: Path, run_id: str) -> None:
    """Remove the work trees of a run that has ended. What cannot be removed now is left for `gc`."""
    if not (home / "trees" / run_id).exists():
        return
    from doggedly.git import folder

    def ended(sql: Sql) -> bool:
        return runs.status(sql, run_id) in ENDED

    with suppress(DoggedlyError, OSError):
        # A driver that is still stopping tidies up after itself.
        if not folder.has_trees(home, run_id) or await backend.driven([run_id]):
            return
        if not await backend.database.read(ended):
            return
        offered = await backend.database.read(lambda sql: _offered_a_tree(sql, run_id))
        edited = await asyncio.to_thread(folder.edited_trees, home, run_id) if offered else []
        # The lease keeps a reply's driver out, and is held only for the instant that renaming takes.
        async with backend.lease(run_id) as lease:
            if await lease.database.read(ended):
                await asyncio.to_thread(folder.set_trees_aside, home, run_id, spare=edited)
        await asyncio.to_thread(empty_trash, home / "trees")
        if edited:
            kept = (
                f"Your edits in {', '.join(map(str, edited))} were not used. They stay until a reply or `gc`."
            )
            await backend.database.write(lambda sql: events.notice(sql, run_id, kept))


def _offered_a_tree(sql: Sql, run_id: str) -> bool:
    """Tell whether a person was invited to edit a work tree, and did not have the run take their edits."""
    refused = [
        each.approval
        for each in approvals.answered(sql, run_id)
        if not (each.answer and each.answer.approved)
    ]
    return any(approval.kind == "attempt" for approval in [*refused, *approvals.open_ones(sql, run_id)])


async def keep_up(backend: Backend, home: Path) -> None:
    """Send every run's pending notifications and remove ended runs' work trees, until cancelled.

    Servers and workers do this to make up for processes that died.
    """
    await asyncio.gather(_keep_notifying(backend), _keep_tidying(backend, home))


async def _keep_notifying(backend: Backend) -> None:
    """Retry pending notifications. A run is skipped when first seen, so its own process can send first."""
    waits: dict[str, tuple[float, float]] = {}
    while True:
        try:
            owing, now = await backend.database.read(notifications.owing), time.monotonic()
            waits = {run_id: waits.get(run_id, (now, SECONDS)) for run_id in owing}
            due = sorted(
                (since + wait, run_id) for run_id, (since, wait) in waits.items() if since + wait <= now
            )
            chosen = [run_id for _, run_id in due[:_AT_ONCE]]
            waits |= {run_id: (now, min(waits[run_id][1] * 4, _LONGEST_WAIT)) for run_id in chosen}
            await asyncio.gather(*(notify.deliver(backend, run_id) for run_id in chosen))
        except Exception as error:
            log.warning("Could not send the notifications that are owed: %s", error)
        await asyncio.sleep(SECONDS)


async def _keep_tidying(backend: Backend, home: Path) -> None:
    """Remove the work trees of ended runs, which another machine may have finished or cancelled."""
    from doggedly.git.folder import tree_owners

    while True:
        with suppress(DoggedlyError):
            for run_id in await asyncio.to_thread(tree_owners, home):
                await tidy(backend, home, run_id)
        await asyncio.sleep(_TIDY_SECONDS)


class Client(Reader):
    """The client submits, drives and steers runs. Use it as `async with Client(...) as client`.

    A model is `provider:name` or a LangChain chat model. `settings` are those of the settings file, and act
    like flags: they also replace the stored ones of any run that this client drives.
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
            given=self._settings_given(budget, settings),
            context=intake.as_json(context, "The context"),
            home=self._home,
            database=self._backend.database,
            model_objects=self._objects,
        )

    async def work(self, run_id: str, *, budget: Budget | None = None, **settings: Any) -> Run:
        """Drive a run until it ends or waits. Also the way on after a crash, or with a larger budget."""
        return await self._drive(run_id, self._settings_given(budget, settings), take_over=False)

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
        agent = self._agent_of(stored := await self._own(run_id))
        if not (text := intake.as_json(text, "The reply")).strip():
            raise DoggedlyError("The reply is empty. Give the text of the next message.")
        # The driver of a cancelled turn must have stopped, or it would take the new turn for its own.
        async with self._backend.lease(run_id) if stored.run.status == "cancelled" else nullcontext():
            await self._backend.database.write(lambda sql: steering.reply(sql, run_id, agent, text, onto))
        return await self.get(run_id)

    async def close_ticket(self, run_id: str, *, note: str = "", row: int | None = None) -> Run:
        """Take a handed-over ticket, or a batch's `row`, off the queue without an answer."""
        note = intake.as_json(note, "The note")
        await self._backend.database.write(lambda sql: steering.close_ticket(sql, run_id, note, row))
        return await self.get(run_id)

    async def correct_route(self, run_id: str, route: str) -> str:
        """Make a run's ticket an example of the route that it should have taken. Says where it is kept."""
        stored = await self._own(run_id)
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
        from doggedly.runtime import timeline
        from doggedly.runtime.native import setup

        parent = await self._own(run_id)
        chosen = config.replace(parent.settings, self._settings_given(budget, settings))
        RoleModels(chosen, self._objects).check()
        new_id = intake.run_id(id, parent.run.agent)
        hint = intake.as_json(hint, "The hint")
        classes = set() if parent.run.agent in BUILT_IN else setup.own_classes(self._agent_of(parent))
        await timeline.fork(
            self._backend, parent, at, run_id=new_id, settings=chosen, hint=hint, classes=classes
        )
        return await self.get(new_id)

    async def import_run(self, file: str | os.PathLike[str], *, id: str | None = None) -> Run:
        """Store an exported file as a run that can be read. Nothing in it is executed, now or later."""
        from doggedly.runtime.exports.importing import import_run

        return await self.get(await import_run(self._backend.database, Path(file).expanduser(), id))

    async def _own(self, run_id: str) -> StoredRun:
        """Load a run, refusing an imported one: nobody here chose its code, commands and paths."""
        if (stored := await self._stored(run_id)).imported:
            raise Conflict(
                f"`{run_id}` was imported, so it can only be read. `doggedly replay` executes its file."
            )
        return stored

    async def _check_edit(self, run_id: str, approval_id: str, value: Any) -> None:
        stored = await self._stored(run_id)
        for approval in stored.run.approvals:
            if approval.id == approval_id and value != approval.value:
                latest = await (await self._backend.saver()).aget({"configurable": {"thread_id": run_id}})
                steering.check(
                    self._agent_of(stored), latest["channel_values"] if latest else {}, approval, value
                )

    async def _reply_as_staff(self, run_id: str, text: str, row: int | None) -> Run:
        helpdesk = self._helpdesk(await self._own(run_id))
        if not (text := intake.as_json(text, "The answer").strip()):
            raise DoggedlyError("The answer is empty. To close a ticket without one, use `doggedly close`.")
        turn_input = helpdesk.answer(text, row)
        await self._backend.database.write(
            lambda sql: steering.answer_ticket(sql, run_id, turn_input, text, row)
        )
        return await self.get(run_id)

    def _helpdesk(self, stored: StoredRun) -> Helpdesk:
        if helpdesk := self._agent_of(stored).helpdesk:
            return helpdesk
        raise DoggedlyError(f"`{stored.run.id}` is a run of {stored.run.agent}, and has no ticket for staff.")

    async def _settled(self, run_id: str, target: str | None = None) -> Run:
        """Send the notifications that the run owes and, if it has ended, remove its work trees."""
        await notify.deliver(self._backend, run_id, target)
        await tidy(self._backend, self._home, run_id)
        return await self.get(run_id)

    def _settings_given(self, budget: Budget | None, settings: Json) -> Json:
        given, objects = split_models(settings)
        if objects:
            raise DoggedlyError(
                "Pass a model object to Client(model=…); here a model is named as provider:name."
            )
        return config.merge(self._given, given, limits_of(budget))

    def _agent_of(self, stored: StoredRun) -> Agent:
        folder = stored.origin.get("folder")
        return self._registry.get(stored.run.agent, Path(folder) if folder else None)

    async def _drive(
        self, run_id: str, given: Json, *, take_over: bool, drain: asyncio.Event | None = None
    ) -> Run:
        stored = await self._own(run_id)
        if stored.run.status in ENDED:
            if stored.settings.get("notify"):  # news that was never stored as a notification is owed too
                await self._backend.database.write(lambda sql: runs.notify_if_changed(sql, run_id))
            return await self._settled(run_id, given.get("notify"))
        from doggedly.runtime.driver import Driver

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


def run(
    agent: str | Agent,
    input: Json,
    *,
    id: str | None = None,
    budget: Budget | None = None,
    context: Json | None = None,
    agents: Iterable[Agent] = (),
    **options: Any,
) -> Run:
    """Submit a run and drive it until it ends or waits. `options` are those of Client."""

    if not isinstance(agent, str | Agent):
        raise DoggedlyError(
            f"`run` takes an agent or its name, and not a {type(agent).__name__}. For a graph, give "
            'doggedly.Agent(name="mine", build=lambda: graph), or its address, such as "helper.py:graph".'
        )

    async def drive() -> Run:
        known = [*agents, agent] if isinstance(agent, Agent) else agents
        async with Client(agents=dict.fromkeys(known), **options) as client:
            name = agent.name if isinstance(agent, Agent) else agent
            submitted = await client.submit(name, input, id=id, budget=budget, context=context)
            return await client.work(submitted.id, budget=budget)

    return run_blocking(drive())
