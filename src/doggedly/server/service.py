"""What callers may do to runs: check it against the policy, store it, then have it driven."""

import asyncio
import logging
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Annotated, Any

from fastapi import Depends, Request

from doggedly.base.errors import Broken, Conflict, DoggedlyError, RunBusy
from doggedly.base.text import Json
from doggedly.runtime.client.internal import InternalClient
from doggedly.runtime.run import Approval, Run
from doggedly.server import bodies, dispatch
from doggedly.server.dispatch import Dispatcher, LocalDispatcher, Sweeper
from doggedly.server.errors import Overloaded
from doggedly.server.policy import LIMITS, Policy
from doggedly.server.streams import Streams

log = logging.getLogger("doggedly.server")

MAX_QUEUED = 10_000


class Service:
    """Carries out callers' requests. Its client must have no settings, which would replace theirs."""

    def __init__(self, client: InternalClient, policy: Policy, dispatcher: Dispatcher) -> None:
        self.client = client
        self.policy = policy
        self.streams = Streams(client)
        self.sweeper = Sweeper(client, dispatcher)
        self._dispatcher = dispatcher

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        tasks = [
            asyncio.create_task(job())
            for job in (self.sweeper.keep_sweeping, self.streams.keep_watching, self.client.keep_up)
        ]
        try:
            yield
        finally:
            for task in tasks:
                task.cancel()
            await asyncio.gather(*tasks, return_exceptions=True)
            if isinstance(self._dispatcher, LocalDispatcher):
                await self._dispatcher.close()

    async def submit(self, wanted: bodies.Submission) -> Run:
        self._check_room()
        name, offer = self.policy.find(wanted.agent)
        checked = await asyncio.to_thread(self.policy.input, name, wanted.input)
        settings = self.policy.settings | self.policy.choices(wanted.model, wanted.limits())
        if wanted.yes is not None:
            settings["yes"] = wanted.yes
        return await self._dispatch_if_queued(
            await self.client.submit(offer.reference, checked, id=wanted.id, **settings)
        )

    async def answer(self, run_id: str, verdict: bodies.Verdict) -> Run:
        run = await self.client.get(run_id)
        approval_id = verdict.approval or _only_question(run).id
        approval = next((each for each in run.approvals if each.id == approval_id), None)
        value = verdict.value
        if approval is None:
            return await self._repeat(run, approval_id, verdict)
        if (
            approval.kind == "tool"
            and verdict.approve
            and value is None
            and "value" in verdict.model_fields_set
        ):
            raise DoggedlyError(
                "`value` is null. Give the edited arguments, or leave it out to run the call as it is."
            )
        if approval.kind == "budget":
            value = await self._larger_budget(run, approval, value) if verdict.approve else None
        elif verdict.note or value not in (None, approval.value):
            await self._check_reach(run)
        answered = await self.client.answer(
            run_id, approval_id, approve=verdict.approve, note=verdict.note, value=value
        )
        return await self._dispatch_if_queued(answered)

    async def _repeat(self, run: Run, approval_id: str, verdict: bodies.Verdict) -> Run:
        """Accept a closed question's own answer again, and no other, so that none can slip in unchecked."""
        given = await self.client.answer_to(run.id, approval_id)
        if given is None:
            still_open = ", ".join(approval.id for approval in run.approvals) or "none"
            raise Conflict(f"`{run.id}` has no such open question. Open ones: {still_open}.")
        value = given.value if verdict.value is None else verdict.value
        return await self._dispatch_if_queued(
            await self.client.answer(
                run.id, approval_id, approve=verdict.approve, note=verdict.note, value=value
            )
        )

    async def _larger_budget(self, run: Run, approval: Approval, edited: Any) -> Json:
        """Check a new limit. An unedited offer is cut to the operator's, if that still raises it."""
        ((limit, offered),) = approval.value.items()
        now = (await self.client.settings_of(run.id))[limit]
        if edited is None:
            capped = self.policy.capped(limit, offered)
            edited = {limit: capped if capped is not None and capped > now else offered}
        if not (
            isinstance(edited, dict) and edited.keys() == {limit} and type(edited[limit]) in (int, float)
        ):
            raise DoggedlyError(f'Give the new limit as {{"{limit}": NUMBER}}.')
        if not edited[limit] > now:
            raise DoggedlyError(f"The new `{limit}` must be more than {now:,.10g}, which is spent.")
        self.policy.check_limit(limit, edited[limit])
        return edited

    async def reply(self, run_id: str, message: bodies.Message) -> Run:
        run = await self.client.get(run_id)
        if message.staff:
            self.policy.check_desk(run)
        else:
            await self._check_reach(run)
        replied = await self.client.reply(run_id, message.text, staff=message.staff, row=message.row)
        return await self._dispatch_if_queued(replied)

    async def resume(self, run_id: str, choices: bodies.Choices) -> Run:
        settings = self.policy.choices(choices.model, choices.limits())
        if (run := await self.client.get(run_id)).status == "running":
            if settings:
                raise RunBusy(run_id)
            return run
        await self.client.backend.database.write(lambda sql: dispatch.resume(sql, run_id, settings))
        run = await self.client.get(run_id)
        await self.sweeper.dispatch(run_id)
        return run

    async def cancel(self, run_id: str, note: str) -> Run:
        run = await self.client.cancel(run_id, note=note)
        try:
            await self._dispatcher.cancel(run_id)
        except Broken as error:
            log.warning("%s stops at its driver's next heartbeat: %s", run_id, error)
        return run

    async def fork(self, run_id: str, wanted: bodies.Fork) -> Run:
        self._check_room()
        await self._check_reach(await self.client.get(run_id))
        stored = await self.client.settings_of(run_id)
        settings: Json = {limit: self.policy.capped(limit, stored[limit]) for limit in LIMITS}
        settings |= self.policy.choices(wanted.model, wanted.limits())
        return await self._dispatch_if_queued(
            await self.client.fork(run_id, at=wanted.at, id=wanted.id, hint=wanted.hint, **settings)
        )

    def _check_room(self) -> None:
        if self.sweeper.queued >= MAX_QUEUED:
            raise Overloaded(f"{MAX_QUEUED:,} runs are queued. Try again when some have finished.")

    async def _check_reach(self, run: Run) -> None:
        await asyncio.to_thread(self.policy.check_reach, run, await self.client.settings_of(run.id))

    async def _dispatch_if_queued(self, run: Run) -> Run:
        if run.status == "queued":
            await self.client.backend.database.write(lambda sql: dispatch.make_claim(sql, run.id))
            await self.sweeper.dispatch(run.id)
        return run


def _only_question(run: Run) -> Approval:
    if len(run.approvals) == 1:
        return run.approvals[0]
    if not run.approvals:
        raise Conflict(f"`{run.id}` has no open question: it is {run.status}.")
    ids = ", ".join(approval.id for approval in run.approvals)
    raise DoggedlyError(f"`{run.id}` has several open questions. Give one as `approval`: {ids}.")


async def _of_request(request: Request) -> Service:
    service: Service = request.app.state.service
    return service


Served = Annotated[Service, Depends(_of_request)]
"""A route's way to the service."""
