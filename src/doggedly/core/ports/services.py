"""Everything that the engine provides to one run. Not public: users' graphs use Context's methods."""

from __future__ import annotations

from collections.abc import Awaitable, Callable, Mapping, Sequence
from contextlib import AbstractAsyncContextManager
from typing import TYPE_CHECKING, Any, Protocol, TypeVar

from doggedly.core.ports.models import Reply, RoleProfile
from doggedly.core.ports.records import Conversation, Records
from doggedly.core.ports.sandbox import Sandbox
from doggedly.core.ports.tests import Tests
from doggedly.core.ports.workspace import Repository
from doggedly.core.run import Answer, Handover, Json
from doggedly.core.secrets import Secrets

if TYPE_CHECKING:
    from doggedly.core.ports.sources import Sources

T = TypeVar("T")


class Gateway(Protocol):
    async def info(self, role: str) -> RoleProfile: ...

    async def call(
        self,
        role: str,
        conversation: Conversation,
        *,
        task: str | None,
        tools: Sequence[Json],
        schema: Json | None,
        max_output: int | None,
        temperature: float | None,
        stop: Sequence[str] = (),
    ) -> Reply: ...


class Journal(Protocol):
    async def emit(self, kind: str, message: str, task: str | None, data: Json) -> None: ...

    async def ask(
        self, question: str, *, kind: str, detail: str, value: Any, schema: Json | None, task: str | None
    ) -> Answer: ...

    async def hand_over(self, handover: Handover) -> None:
        """Put a ticket in the queue for staff. The run goes on."""

    async def earlier_answer(self, question: str) -> Answer | None:
        """The answer to a question with this text that the present step asked, whatever its detail was."""

    async def notice(self, message: str) -> None:
        """Tell the user something, once in the whole run."""

    async def hints(self) -> list[str]:
        """What a person has said with `reply` while the run worked on this turn, oldest first."""

    async def dropped_effects(self) -> list[Json]:
        """The `name` and `outcome` of each effect of the unfinished turns just before this one."""

    async def once(self, name: str, effect: Callable[[], Awaitable[Any]], task: str | None) -> Any: ...


class Services(Protocol):
    @property
    def gateway(self) -> Gateway: ...

    @property
    def journal(self) -> Journal: ...

    @property
    def records(self) -> Records: ...

    @property
    def secrets(self) -> Secrets: ...

    @property
    def sandbox(self) -> Sandbox: ...

    @property
    def tests(self) -> Tests: ...

    @property
    def sources(self) -> Sources: ...

    async def repository(self, path: str | None) -> Repository: ...

    async def write_out(
        self, files: Mapping[str, bytes], folder: str | None, *, overwrite: bool = False
    ) -> tuple[str, list[str]]:
        """Hand files to the user. Returns the folder, and the new names of files that were in the way.

        With `overwrite`, those are not kept.
        """

    async def keep(self, key: str, opener: Callable[[], AbstractAsyncContextManager[T]]) -> T:
        """Open a resource on first use, in a task of its own, and close it when the drive ends."""
