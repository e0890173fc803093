"""`Context`, through which a node calls models, asks people, runs side effects and writes to the log."""

from __future__ import annotations

from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, TypeVar

from langchain_core.messages import AIMessage, BaseMessage, HumanMessage, SystemMessage
from pydantic import BaseModel

from doggedly.base.settings import Settings
from doggedly.base.text import Json, clip
from doggedly.models import structured
from doggedly.models.model import Reply
from doggedly.runtime.run import Answer
from doggedly.runtime.storage.records import Conversation

if TYPE_CHECKING:
    from doggedly.runtime.services import Services

M = TypeVar("M", bound=BaseModel)
Prompt = str | Sequence[BaseMessage] | Conversation


@dataclass(frozen=True, kw_only=True)
class Context:
    """A node's access to models, people and side effects. A node gets it as `runtime.context`.

    Nodes run at least once. A replay that asks the same things gets the same replies, answers and effect
    results from storage, so build prompts and questions from state alone. Any method may pause the run by
    raising LangGraph's GraphBubbleUp: let it pass.
    """

    run_id: str
    settings: Settings
    services: Services
    task: str | None = None

    def for_task(self, task: str) -> Context:
        """The same context, with calls and events booked to a task."""
        return replace(self, task=task)

    async def complete(
        self,
        role: str,
        prompt: Prompt,
        *,
        system: str | None = None,
        tools: Sequence[Any] = (),
        max_output: int | None = None,
        temperature: float | None = None,
    ) -> Reply:
        """Call a model. Check `finish` before using the reply. `tools` are as `bind_tools` takes them."""
        return await self.services.gateway.call(
            role,
            await self._conversation(prompt, system),
            task=self.task,
            tools=[_tool_spec(tool) for tool in tools],
            schema=None,
            max_output=max_output,
            temperature=temperature,
        )

    async def structured(
        self,
        role: str,
        prompt: Prompt,
        schema: type[M],
        *,
        system: str | None = None,
        check: Callable[[M], object] | None = None,
        tries: int = 3,
        max_output: int | None = None,
    ) -> M:
        """Ask a model for a valid `schema`. A bad reply, or a ValueError from `check`, is shown to it.

        Describe the fields in the prompt too: some servers use the schema only to constrain sampling.
        """
        conversation = await self._conversation(prompt, system)
        said = ""

        async def send(correction: str | None) -> Reply:
            nonlocal conversation, said
            if correction:
                more = [AIMessage(clip(said, 2000).strip() or "(nothing)"), HumanMessage(correction)]
                conversation = await self.services.records.extend(conversation.head, more)
            reply = await self.services.gateway.call(
                role,
                conversation,
                task=self.task,
                tools=(),
                schema=structured.portable_schema(schema),
                max_output=max_output,
                temperature=None if correction else 0,
            )
            said = reply.text
            return reply

        return await structured.until_valid(role, schema, send, check=check, tries=tries)

    async def ask(
        self,
        question: str,
        *,
        kind: str = "question",
        detail: str = "",
        value: Any = None,
        schema: Json | None = None,
    ) -> Answer:
        """Wait for a person, who sees `detail` and may edit `value`. `--yes` answers only kind "plan".

        An edit that does not fit `schema`, a JSON Schema, is refused and leaves the question open.
        """
        return await self.services.journal.ask(
            question, kind=kind, detail=detail, value=value, schema=schema, task=self.task
        )

    async def once(self, name: str, effect: Callable[[], Awaitable[Any]]) -> Any:
        """Run an outside effect at most once, keeping its JSON result. A half-done one goes to a person.

        `name` says what it does, and tells it from the node's other effects.
        """
        return await self.services.journal.once(name, effect, self.task)

    async def emit(self, kind: str, message: str, **data: Any) -> None:
        """Add a line to the run's log. `data` must be JSON."""
        await self.services.journal.emit(kind, message, self.task, data)

    async def _conversation(self, prompt: Prompt, system: str | None) -> Conversation:
        if isinstance(prompt, Conversation):
            return prompt
        messages = [HumanMessage(prompt)] if isinstance(prompt, str) else list(prompt)
        opening = [SystemMessage(system)] if system else []
        return await self.services.records.extend(None, [*opening, *messages])


def _tool_spec(tool: Any) -> Json:
    if isinstance(tool, dict) and "function" in tool:
        return tool
    from langchain_core.utils.function_calling import convert_to_openai_tool

    return convert_to_openai_tool(tool)
