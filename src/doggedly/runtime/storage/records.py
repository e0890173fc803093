"""Stores values and conversations under a hash of their content. Each message points to its parent."""

from __future__ import annotations

import json
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial, reduce
from typing import TYPE_CHECKING, Any

from doggedly.base.errors import Broken
from doggedly.base.text import Json, digest, storable_json
from doggedly.runtime.storage.backend import Database, Sql

if TYPE_CHECKING:
    from langchain_core.messages import BaseMessage

_CACHED_CONVERSATIONS = 64


@dataclass(frozen=True, kw_only=True)
class Conversation:
    """Stored messages. They can only be added to, which Claude requires and provider caches reward."""

    head: str
    """Names the whole conversation; keep this in state."""
    messages: tuple[BaseMessage, ...]
    chars: int


_EMPTY = Conversation(head="", messages=(), chars=0)


def put(sql: Sql, value: Any) -> str:
    key = digest(value)
    sql.execute(
        "INSERT INTO records (key, value) VALUES (?, ?) ON CONFLICT DO NOTHING", (key, json.dumps(value))
    )
    return key


def get(sql: Sql, key: str) -> Any:
    return json.loads(
        _required(sql.execute("SELECT value FROM records WHERE key = ?", (key,)).fetchone())["value"]
    )


def has(sql: Sql, key: str) -> bool:
    return sql.execute("SELECT 1 FROM records WHERE key = ?", (key,)).fetchone() is not None


def put_message(sql: Sql, parent: str, body: Json) -> str:
    key = digest([parent, body])
    query = "INSERT INTO messages (key, parent, body) VALUES (?, ?, ?) ON CONFLICT DO NOTHING"
    sql.execute(query, (key, parent, json.dumps(body)))
    return key


def message_tree(sql: Sql, heads: Sequence[str]) -> Json:
    """Map the key of every message in these conversations to the message and its parent's key."""
    found: Json = {}
    for head in heads:
        while head and head not in found:
            row = _message(sql, head)
            found[head] = {"parent": row["parent"] or None, "message": json.loads(row["body"])}
            head = row["parent"]
    return found


def messages(sql: Sql, head: str) -> list[Json]:
    chain = []
    while head:
        row = _message(sql, head)
        chain.append(json.loads(row["body"]))
        head = row["parent"]
    return chain[::-1]


def _message(sql: Sql, key: str) -> Any:
    return _required(sql.execute("SELECT parent, body FROM messages WHERE key = ?", (key,)).fetchone())


def _required(row: Any) -> Any:
    if row is None:
        raise Broken("A record that this run needs is missing from the database. Restore a backup of it.")
    return row


def _body(message: BaseMessage) -> Json:
    from langchain_core.messages import message_to_dict

    body: Json = storable_json(message_to_dict(message))
    # LangChain gives each message a random id, which would give the same prompt a new name on a replay.
    if (body["data"].get("id") or "").startswith("lc_"):
        body["data"]["id"] = None
    return body


def _chars(body: Json) -> int:
    data = body["data"]
    content = data["content"]
    if isinstance(content, str):
        return len(content) + len(str(data.get("tool_calls") or ""))
    return len(str(content))


class Records:
    """Stores values by content, so writing again on a replay is harmless and a fork shares everything."""

    def __init__(self, database: Database) -> None:
        self._database = database
        self._recent: dict[str, Conversation] = {}

    async def put(self, value: Any) -> str:
        """Store a JSON value and return its key."""
        return await self._database.write(lambda sql: put(sql, value))

    async def get(self, key: str) -> Any:
        return await self._database.read(lambda sql: get(sql, key))

    async def remember(self, name: str, value: Any) -> None:
        """Keep a JSON value under a name that all runs share."""
        query = (
            "INSERT INTO records (key, value) VALUES (?, ?) "
            "ON CONFLICT (key) DO UPDATE SET value = excluded.value"
        )
        await self._database.write(
            lambda sql: sql.execute(query, (f"name:{digest(name)}", json.dumps(value))).rowcount
        )

    async def recall(self, name: str) -> Any | None:
        query = "SELECT value FROM records WHERE key = ?"
        row = await self._database.read(lambda sql: sql.execute(query, (f"name:{digest(name)}",)).fetchone())
        return None if row is None else json.loads(row["value"])

    async def conversation(self, head: str) -> Conversation:
        if head in self._recent:
            return self._recent[head]
        return self._keep(_EMPTY, head, await self._database.read(lambda sql: messages(sql, head)))

    async def extend(self, head: str | None, messages: Sequence[BaseMessage]) -> Conversation:
        """The conversation at `head`, or a new one, with these messages added."""
        earlier = await self.conversation(head) if head else _EMPTY
        bodies = [_body(message) for message in messages]
        key = await self._database.write(lambda sql: reduce(partial(put_message, sql), bodies, earlier.head))
        return self._keep(earlier, key, bodies)

    def _keep(self, earlier: Conversation, head: str, bodies: list[Json]) -> Conversation:
        from langchain_core.messages import messages_from_dict

        conversation = self._recent[head] = Conversation(
            head=head,
            messages=(*earlier.messages, *messages_from_dict(bodies)),
            chars=earlier.chars + sum(map(_chars, bodies)),
        )
        if len(self._recent) > _CACHED_CONVERSATIONS:
            del self._recent[next(iter(self._recent))]
        return conversation
