"""Staying inside the model's window. A conversation is never edited, only started afresh."""

import json
from collections.abc import Sequence

from langchain_core.messages import AIMessage, BaseMessage, HumanMessage

from doggedly.core.context import Context
from doggedly.core.errors import WindowOverflow
from doggedly.core.ports.models import ModelInfo
from doggedly.core.ports.records import Conversation
from doggedly.core.text import CHARS_PER_TOKEN, clip
from doggedly.loops.act.dialects import prompts

# Every call resends the conversation, so without these a long loop's cost would grow quadratically.
_MAX_CHARS = 150_000 * CHARS_PER_TOKEN
_MAX_MESSAGES = 250

_MAX_RESULT = 30_000
_MAX_SUMMARY = 12_000
_DIVIDER = "\n\n# Your work so far\n\n"


def room(info: ModelInfo) -> int:
    return min(_MAX_CHARS, info.prompt_chars * 9 // 10)


def result_limit(info: ModelInfo, calls: int) -> int:
    """The results of one reply share a third of the room."""
    return max(200, min(_MAX_RESULT, room(info) // 3 // calls))


def has_work(conversation: Conversation) -> bool:
    """Whether a summary could make it shorter."""
    return any(isinstance(message, AIMessage) for message in conversation.messages)


def too_long(conversation: Conversation, chars: int) -> bool:
    return has_work(conversation) and (
        conversation.chars > chars or len(conversation.messages) > _MAX_MESSAGES
    )


async def afresh(context: Context, conversation: Conversation, latest: str, chars: int) -> HumanMessage:
    """One message in place of all but the system's: the first prompt, a summary and the latest prompt."""
    opening, *work = conversation.messages[1:]
    if not work:
        return HumanMessage(opening.text)
    first, _, earlier = opening.text.partition(_DIVIDER)
    latest = "" if latest.startswith(first) else latest
    limit = max(300, min(_MAX_SUMMARY, (chars - len(first) - len(latest)) // 3))
    summary = await _summarize(context, first, earlier, work, limit)
    last = clip(work[-1].text, limit // 2) if work[-1].text != latest else ""
    return HumanMessage(first + _DIVIDER + prompts("afresh", summary=summary, last=last, latest=latest))


async def _summarize(
    context: Context, task: str, earlier: str, work: Sequence[BaseMessage], limit: int
) -> str:
    entries = [*filter(None, [earlier]), *map(_entry, work)]
    chars = room(await context.services.gateway.info("summarizer"))
    # The estimate of characters to a token can be out, as for Chinese.
    for share in (chars * 3 // 4, chars // 4):
        transcript = _fit(entries, share * 3 // 4)
        prompt = prompts("condense", task=clip(task, share // 4), transcript=transcript, words=limit // 8)
        try:
            reply = await context.complete("summarizer", prompt)
        except WindowOverflow:
            continue
        if reply.finish in ("stop", "length") and reply.text.strip():
            return clip(reply.text.strip(), limit)
        break
    return _fit(entries, limit)


def _entry(message: BaseMessage) -> str:
    calls = message.tool_calls if isinstance(message, AIMessage) else []
    lines = [f"{call['name']}({json.dumps(call['args'], ensure_ascii=False)})" for call in calls]
    speaker = {"ai": "assistant", "human": "user"}.get(message.type, message.type)
    return f"[{speaker}] " + "\n".join(filter(None, [message.text, *lines]))


def _fit(entries: Sequence[str], chars: int) -> str:
    """Shorten the longest entries first, so that every step keeps a trace."""
    each = chars
    while each > 200 and sum(min(len(entry), each + 40) for entry in entries) > chars:
        each = each * 3 // 4
    return clip("\n".join(clip(entry, each) for entry in entries), chars)
