"""The report's prose. The writer sees only checked claims, and code drops what does not rest on them."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field

from pydantic import BaseModel

from doggedly.agents.research import small_model
from doggedly.agents.research.comparing import Pair, size
from doggedly.agents.research.grounding import adds_nothing
from doggedly.agents.research.prompt_budget import in_parts, is_small, prompts, room
from doggedly.agents.research.reading import label
from doggedly.agents.research.state import Claim, Evidence, Excerpt
from doggedly.core.context import Context
from doggedly.core.errors import UnusableReply
from doggedly.core.text import one_line, plural
from doggedly.retrieval.words import stems

_OWN_CITATION = re.compile(r"\s+\[\^?\d+(?:[,\s-]+\d+)*\](?:\[\d+\])*")


class Sentence(BaseModel):
    text: str
    claims: list[int]


class Section(BaseModel):
    heading: str
    sentences: list[Sentence]


class Report(BaseModel):
    answer: Sentence
    sections: list[Section] = []
    disagreements: list[Pair] = []
    open_questions: list[str] = []


@dataclass
class Draft:
    """Claims are numbered from 1, in the order of the run's list."""

    answer: Sentence | None = None
    sections: list[Section] = field(default_factory=list)
    disagreements: list[tuple[int, int]] = field(default_factory=list)
    open_questions: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    removed: int = 0


async def draft(context: Context, question: str, claims: Sequence[Claim], steps: Sequence[Evidence]) -> Draft:
    if await is_small(context, "writer"):
        return Draft(answer=await _short_answer(context, question, claims, steps))
    limit, whole = await room(context, "writer", question), Draft()

    async def ask(part: Sequence[int]) -> Report:
        text = prompts("write", question=question, claims=[claims[number - 1] for number in part])
        return await context.structured("writer", text, Report, system=prompts("writer"), tries=2)

    parts = await in_parts(range(1, len(claims) + 1), lambda n: size(claims[n - 1]), limit, ask)
    answers = []
    for part, reply in parts:
        if isinstance(reply, UnusableReply):
            whole.notes.append(f"Code listed {plural(len(part), 'claim')} without prose. {reply}")
        else:
            answers += _supported([reply.answer], part, claims, question, whole)
            _add(reply, part, claims, question, whole)
    whole.answer = answers[0] if answers else None
    if len(parts) > 1:
        whole.notes.append(
            f"The evidence did not fit one request, so it was written up in {len(parts)} parts."
        )
    if len(answers) > 1:
        # Each part answered from its own share. Ask once more, with only the claims that those answers used.
        used = sorted({number for answer in answers for number in answer.claims})
        try:
            overall = _supported([(await ask(used)).answer], used, claims, question, whole)
            whole.answer = overall[0] if overall else whole.answer
        except UnusableReply:
            whole.notes.append("The answer rests on the first part only.")
    return whole


def _add(reply: Report, part: Sequence[int], claims: Sequence[Claim], question: str, whole: Draft) -> None:
    everything = basis(part, claims, question)
    for section in reply.sections:
        if sentences := _supported(section.sentences, part, claims, question, whole):
            heading = section.heading if adds_nothing(section.heading, everything) else ""
            whole.sections.append(Section(heading=one_line(heading) or "Findings", sentences=sentences))
    pairs = (pair for pair in reply.disagreements if pair.among(len(part)))
    whole.disagreements += [(part[pair.first - 1], part[pair.second - 1]) for pair in pairs]
    whole.open_questions += [
        one_line(q, 300) for q in reply.open_questions[:10] if adds_nothing(q, everything)
    ]


def _supported(
    sentences: Sequence[Sentence], part: Sequence[int], claims: Sequence[Claim], question: str, whole: Draft
) -> list[Sentence]:
    """Those that cite claims of this part, share words with them and add no figure or reference."""
    kept = []
    for sentence in sentences:
        cited = [part[number - 1] for number in dict.fromkeys(sentence.claims) if 0 < number <= len(part)]
        text = " ".join(_OWN_CITATION.sub("", sentence.text).split())
        evidence = basis(cited, claims, question)
        if cited and adds_nothing(text, evidence) and stems(text) & stems(f"{evidence} yes no"):
            kept.append(Sentence(text=text, claims=cited))
    whole.removed += sum(bool(sentence.text.strip()) for sentence in sentences) - len(kept)
    return kept


def basis(cited: Sequence[int], claims: Sequence[Claim], question: str) -> str:
    """The words that a sentence citing these claims may draw on."""
    used = [claims[number - 1] for number in cited]
    return " ".join([question, *(f"{label(claim)} {claim['text']} {claim['quote']}" for claim in used)])


async def _short_answer(
    context: Context, question: str, claims: Sequence[Claim], steps: Sequence[Evidence]
) -> Sentence:
    """A small model writes no prose. It is asked again only if several steps each gave an answer."""
    answered = [step for step in steps if step.get("claims") and step.get("answer")]
    found = answered[0]
    if len(answered) > 1:
        excerpts = [
            Excerpt(source=c["source"], heading=c["heading"], start=0, text=c["quote"]) for c in claims
        ]
        found = (await small_model.choose(context, "writer", question, excerpts))[0] or found
    quotes = [claim["quote"] for claim in found["claims"]]
    cited = [number for number, claim in enumerate(claims, 1) if any(q in claim["quote"] for q in quotes)]
    return Sentence(text=found.get("answer", ""), claims=cited)
