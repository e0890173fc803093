"""From passages to claims whose quotes have been found in the stored text."""

from collections.abc import Sequence

from pydantic import BaseModel

from doggedly.agents.research.grounding import adds_nothing
from doggedly.agents.research.prompt_budget import in_parts, prompts, room
from doggedly.agents.research.state import Claim, Evidence, Excerpt
from doggedly.core.context import Context
from doggedly.core.errors import UnusableReply
from doggedly.proof.quotes import locate

_MAX_CHARS = 2000


class Finding(BaseModel):
    claim: str
    quote: str


class Findings(BaseModel):
    findings: list[Finding]


async def read(
    context: Context, role: str, question: str, focus: str, excerpts: Sequence[Excerpt]
) -> tuple[Evidence, str]:
    """The evidence, and a note if a part went unread. Raises UnusableReply if all of it did."""

    async def ask(part: Sequence[Excerpt]) -> Findings:
        text = prompts("read", question=question, focus=focus, excerpts=part)
        return await context.structured(role, text, Findings, system=prompts("reader"))

    parts = await in_parts(excerpts, lambda e: len(e["text"]) + 200, await room(context, role, question), ask)
    errors = [reply for _, reply in parts if isinstance(reply, UnusableReply)]
    if errors and len(errors) == len(parts):
        raise errors[0]
    findings = [finding for _, reply in parts if isinstance(reply, Findings) for finding in reply.findings]
    note = f"some passages went unread: {errors[0]}" if errors else ""
    return await check(context, question, findings, excerpts), note


async def check(
    context: Context, question: str, findings: Sequence[Finding], excerpts: Sequence[Excerpt]
) -> Evidence:
    """Code, not the model, says which source a quote is from."""
    claims: list[Claim] = []
    for finding in findings:
        for excerpt in excerpts:
            if len(finding.quote) <= _MAX_CHARS and (span := locate(finding.quote, excerpt["text"])):
                claims.append(await _claim(context, question, finding.claim, excerpt, span))
                break
    answer = claims[0]["text"] if claims else ""
    return {"claims": claims, "answer": answer, "dropped": len(findings) - len(claims)}


async def _claim(
    context: Context, question: str, text: str, excerpt: Excerpt, span: tuple[int, int]
) -> Claim:
    source, page = excerpt["source"], None
    if source["paged"]:
        whole: str = await context.services.records.get(source["record"])
        page = whole.count("\f", 0, excerpt["start"] + span[0]) + 1
    quote, text = " ".join(excerpt["text"][slice(*span)].split()), " ".join(text.split())
    if not 0 < len(text) <= _MAX_CHARS or not adds_nothing(text, f"{quote} {label(excerpt)} {question}"):
        text = quote
    return Claim(text=text, quote=quote, source=source, heading=excerpt["heading"], page=page)


def label(item: Excerpt | Claim) -> str:
    return f"{item['source']['title']} {item['heading']}"
