"""A fork's hint reaches every model, without rewriting any conversation."""

from collections.abc import Sequence

from langchain_core.messages import AIMessage, BaseMessage, HumanMessage

from doggedly.core.ports.records import Conversation
from doggedly.storage.backend import Database
from doggedly.storage.records import StoredRecords


class HintedRecords(StoredRecords):
    """The hint stands just before the first reply that the fork adds to a conversation."""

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
