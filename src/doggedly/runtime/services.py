"""Everything that the engine provides to one run. Each heavy part is imported when it is first used."""

from __future__ import annotations

import asyncio
from collections.abc import Callable, Mapping
from contextlib import AbstractAsyncContextManager
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

from doggedly.base.home import private_folder
from doggedly.base.secrets import Secrets
from doggedly.base.settings import Settings
from doggedly.base.text import Json, map_text
from doggedly.runtime.budget import BudgetTracker
from doggedly.runtime.built_in import BUILT_IN
from doggedly.runtime.context import Context
from doggedly.runtime.gateway import Accounts, Gateway
from doggedly.runtime.idempotency import IdempotencyKeys
from doggedly.runtime.journal import Journal
from doggedly.runtime.masking import HintedRecords, MaskedRecords
from doggedly.runtime.outcome import Outcome
from doggedly.runtime.registry import Registry
from doggedly.runtime.role_models import RoleModels
from doggedly.runtime.run import Run
from doggedly.runtime.storage import events
from doggedly.runtime.storage.backend import Database
from doggedly.sandbox.environment import Sandbox

if TYPE_CHECKING:
    from doggedly.documents.library import Library
    from doggedly.git.repository import Repository
    from doggedly.testrun.suites import Suites

T = TypeVar("T")


class Services:
    journal_kind = Journal

    def __init__(
        self,
        run: Run,
        settings: Settings,
        *,
        home: Path,
        database: Database,
        model_objects: Mapping[str, Any],
        hint: str | None = None,
        recording: Json | None = None,
    ) -> None:
        self._run_id = run.id
        self._settings = settings
        self._home = home
        self.database = database
        self.role_models = RoleModels(settings, model_objects, self._log_download)
        self.downloads: list[str] = []
        """The log's lines about downloads, for a run that is not stored yet."""
        self._repositories: dict[str | None, Repository] = {}
        self._opening = asyncio.Lock()
        self._kept: dict[str, asyncio.Future[Any]] = {}
        self._holders: list[asyncio.Task[None]] = []
        self._closing = asyncio.Event()
        self.hint = hint
        self.keys = keys = IdempotencyKeys()
        self.budget_tracker = BudgetTracker(settings, run)
        self.accounts = Accounts(database, run.id, self.budget_tracker)
        # The prompts of a user's own graph go as written.
        agent = Registry().get(run.agent) if run.agent in BUILT_IN else None
        self._input = run.input if agent else {}
        self.secrets = Secrets(self._input)
        self._by_shape = bool(agent and agent.reads_files)
        self.records = (
            MaskedRecords(database, hint, run, self.secrets, by_shape=self._by_shape)
            if agent
            else HintedRecords(database, hint)
        )
        self.journal = self.journal_kind(
            database, run.id, keys, yes=settings.yes, recording=recording, mask=self._mask_for_log
        )
        self.gateway = Gateway(
            database=database,
            run_id=run.id,
            role_models=self.role_models,
            budget_tracker=self.budget_tracker,
            accounts=self.accounts,
            keys=keys,
            records=self.records,
            settings=settings,
        )
        self.context = Context(run_id=run.id, settings=settings, services=self)

    @property
    def closed(self) -> bool:
        return self._closing.is_set()

    def masked(self, ending: Outcome) -> Outcome:
        """Mask the secrets of the run's commands in an outcome's output, and every secret in its reason."""
        in_commands = Secrets(self._input, variables={})
        return replace(
            ending,
            reason=ending.reason and self._mask_for_log(ending.reason),
            trace=self._mask_for_log(ending.trace),
            output=map_text(in_commands.mask, ending.output),
        )

    def _mask_for_log(self, text: str) -> str:
        return self.secrets.mask_all(text) if self._by_shape else self.secrets.mask_keys(text)

    @cached_property
    def sandbox(self) -> Sandbox:
        from doggedly.sandbox import open_sandbox

        return open_sandbox(self._settings, self._home, self.secrets)

    @cached_property
    def tests(self) -> Suites:
        from doggedly.testrun.suites import Suites

        return Suites(self.sandbox, self._home, self._settings)

    @cached_property
    def sources(self) -> Library:
        from doggedly.documents import open_sources

        return open_sources(self._home, self._settings, self._log_download)

    def _log_download(self, line: str) -> None:
        self.downloads.append(line)
        if not self.closed:
            asyncio.run(self.database.write(lambda sql: events.add(sql, self._run_id, "download", line)))

    async def repository(self, path: str | None) -> Repository:
        from doggedly.git.repository import open_repository

        async with self._opening:
            if path not in self._repositories:
                self._repositories[path] = await open_repository(
                    self._home, self._run_id, path, self._settings, self._check_lease, secrets=self.secrets
                )
        return self._repositories[path]

    async def _check_lease(self) -> None:
        """Raise if the lease is lost, which makes any transaction fail."""
        await self.database.read(lambda _: None)

    async def write_out(
        self, files: Mapping[str, bytes], folder: str | None, *, overwrite: bool = False
    ) -> tuple[str, list[str]]:
        """Hand files to the user. Returns the folder, and the new names of files that were in the way.

        With `overwrite`, those are not kept.
        """
        from doggedly.runtime.out_files import write_out

        place = Path(folder) if folder else self._home / "out" / self._run_id
        if not folder:
            private_folder(place)
        return str(place), await asyncio.to_thread(write_out, place, files, overwrite=overwrite)

    async def keep(self, key: str, opener: Callable[[], AbstractAsyncContextManager[T]]) -> T:
        """Open a resource on first use, in a task of its own, and close it when the drive ends."""
        if key not in self._kept:
            self._kept[key] = asyncio.get_running_loop().create_future()
            self._holders.append(asyncio.create_task(self._hold(opener, self._kept[key])))
        kept: T = await asyncio.shield(self._kept[key])
        return kept

    async def _hold(
        self, opener: Callable[[], AbstractAsyncContextManager[T]], opened: asyncio.Future[T]
    ) -> None:
        # One task opens and closes it, as libraries built on anyio require.
        try:
            async with opener() as resource:
                opened.set_result(resource)
                await self._closing.wait()
        except Exception as error:
            if not opened.done():
                opened.set_exception(error)

    async def close(self) -> None:
        await self.gateway.finish_calls(abandon=True)
        self._closing.set()
        for holder, opened in zip(self._holders, self._kept.values(), strict=True):
            if not opened.done():
                holder.cancel()
        await asyncio.gather(*self._holders, return_exceptions=True)
        if "sources" in self.__dict__:
            await self.sources.close()
        await self.role_models.close()
