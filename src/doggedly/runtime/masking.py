"""Prepares messages before they are stored: adds a fork's hint, and masks built-in agents' secrets."""

import json
from collections.abc import Collection, Sequence
from typing import Any

from langchain_core.messages import AIMessage, BaseMessage, HumanMessage

from doggedly.base import secrets
from doggedly.base.secrets import Secrets
from doggedly.base.text import map_text, texts_in
from doggedly.runtime.run import Run
from doggedly.runtime.storage.backend import Database, Sql
from doggedly.runtime.storage.records import Conversation, Records

# Whether a text is in a model's reply or a person's message. Both databases have `replace`.
_SAID = """
SELECT 1 FROM calls WHERE run_id = ? AND replace(reply, ?, '') <> reply
UNION ALL SELECT 1 FROM events
WHERE run_id = ? AND kind IN ('reply', 'answer') AND replace(message, ?, '') <> message LIMIT 1
"""


class HintedRecords(Records):
    """Records that put a fork's hint just before the first reply that the fork adds to a conversation."""

    def __init__(self, database: Database, hint: str | None) -> None:
        super().__init__(database)
        self._hint = hint and f"A hint from the person who started this work: {hint}"

    async def with_hint(self, conversation: Conversation) -> Conversation:
        if not self._hint or any(message.content == self._hint for message in conversation.messages):
            return conversation
        return await super().extend(conversation.head, [HumanMessage(self._hint)])

    async def extend(self, head: str | None, messages: Sequence[BaseMessage]) -> Conversation:
        if self._hint and head and messages and isinstance(messages[0], AIMessage):
            head = (await self.with_hint(await self.conversation(head))).head
        return await super().extend(head, messages)


class MaskedRecords(HintedRecords):
    def __init__(
        self, database: Database, hint: str | None, run: Run, known: Secrets, *, by_shape: bool
    ) -> None:
        super().__init__(database, hint)
        self._run = run
        self._known = known
        self._by_shape = by_shape

    async def extend(self, head: str | None, messages: Sequence[BaseMessage]) -> Conversation:
        """Mask and add messages. A model's own replies are not masked: providers refuse changed ones."""
        shown = [
            message
            if isinstance(message, AIMessage)
            else message.model_copy(update={"content": await self._masked(message.content)})
            for message in messages
        ]
        return await super().extend(head, shown)

    async def _masked(self, content: Any) -> Any:
        content = map_text(self._known.mask, content)
        texts = texts_in(content) if self._by_shape else ()
        if not (found := {value for text in texts for value in secrets.find(text)}):
            return content
        said = await self._database.read(lambda sql: self._said(sql, found))

        def mask(value: str) -> str:
            return value if value in said else secrets.mask_of(value)

        return map_text(lambda text: secrets.masked(text, mask=mask), content)

    def _said(self, sql: Sql, values: Collection[str]) -> set[str]:
        """Return the values that the user or a model wrote and the work needs, such as a test's key."""
        request, run_id = json.dumps(secrets.masked_input(self._run.input)), self._run.id
        return {
            value
            for value in values
            if value in request or sql.execute(_SAID, (run_id, value, run_id, value)).fetchone()
        }
