"""Reading for small models: code picks a few sentences, and the model answers and cites their numbers."""

import math
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from langchain_core.messages import AIMessage, BaseMessage, HumanMessage
from pydantic import BaseModel, Field
from pydantic.json_schema import SkipJsonSchema

from doggedly.base.errors import UnusableReply
from doggedly.base.text import Json, one_line
from doggedly.documents.quotes import MIN_QUOTE, numbers
from doggedly.documents.ranking import mentions, same, sentences, stems
from doggedly.research import input, reading
from doggedly.research.claims import label
from doggedly.research.prompt_budget import prompts
from doggedly.research.state import Claim, Draft, Evidence, Excerpt, Part
from doggedly.runtime.context import Context

_SHOWN_CHARS = 1300
_SURE = 2
_ALTERNATIVES = re.compile(r"\b(?:or|and|vs|versus)\b", re.IGNORECASE)
_FULL_STOP = re.compile(r"[.!?。]\W?$")


class Choice(BaseModel):
    # The bounds steer a grammar. They are not checked: a reply outside them is still of use.
    answer: str = Field(default="", json_schema_extra={"minLength": 1})
    sentences: list[int] = Field(default=[], json_schema_extra={"maxItems": 3})
    findings: SkipJsonSchema[list[reading.Finding]] = []


@dataclass(frozen=True, eq=False)
class Sentence:
    text: str
    excerpt: Excerpt
    place: tuple[int, int]
    """Its passage's rank, and its own place in that passage."""

    @property
    def subject(self) -> str:
        return one_line(self.excerpt["heading"] or self.excerpt["source"]["title"], 60)

    @property
    def label(self) -> str:
        """The document's title and the heading, since a heading such as "Notes" means nothing alone."""
        title = one_line(self.excerpt["source"]["title"].partition(" — ")[0], 40)
        return f"{title}, {self.subject}" if self.excerpt["heading"] else self.subject


async def choose(
    context: Context, role: str, question: str, excerpts: Sequence[Excerpt]
) -> tuple[Evidence, str]:
    """Have a small model pick sentences. It never says that it found nothing, so code decides that first."""
    best = shortlist(question, excerpts)
    asked = stems(question)
    if 2 * len(asked & stems(_words(best))) <= len(asked):
        return {}, "nothing that was read bears on the question"
    shown = sorted(best, key=lambda sentence: sentence.place)
    text, note = [*examples(), HumanMessage(prompts("choose", question=question, sentences=shown))], ""
    try:
        choice = await context.structured(
            role, text, Choice, system=prompts("chooser"), tries=1, max_output=150
        )
    except UnusableReply as error:
        choice, note = Choice(), f"code chose the quotes: {error}"
    if "findings" in choice.model_fields_set:
        return await reading.check(context, question, choice.findings, excerpts), note
    pointed = [shown[number - 1] for number in choice.sentences if 0 < number <= len(shown)]
    chosen = _needed(question, choice.answer, best, pointed)
    evidence: Evidence = {"claims": []}
    for sentence in chosen:
        finding = reading.Finding(claim=sentence.text, quote=sentence.text)
        checked = await reading.check(context, question, [finding], [sentence.excerpt])
        evidence["claims"] += checked["claims"]
    usable = _rests_on(choice.answer, f"{question} {_words(chosen)}") and not _echoes(choice.answer, question)
    evidence["answer"] = " ".join(choice.answer.split()) if usable else chosen[0].text
    evidence["unanswered"] = not usable
    return evidence, note


async def short_answer(
    context: Context, request: Json, claims: Sequence[Claim], steps: Sequence[Evidence]
) -> Draft:
    """Draft only an answer, as a small model writes no prose. Ask again only if several steps answered."""
    question, this_turn = input.latest(request), steps[request.get("earlier_results", 0) :]
    answered = [step for step in this_turn if step.get("claims") and step.get("answer")]
    found = answered[0] if answered else Evidence(claims=[], unanswered=True)
    if len(answered) > 1:
        excerpts = [
            Excerpt(
                source=c["source"], heading=c["heading"], start=0, text=c["quote"], tables=[], whole=False
            )
            for c in claims
        ]
        found = (await choose(context, "writer", question, excerpts))[0] or found
    if found.get("unanswered"):
        return Draft(parts=[], notes=[])
    quotes = [claim["quote"] for claim in found["claims"]]
    cited = [number for number, claim in enumerate(claims, 1) if any(q in claim["quote"] for q in quotes)]
    report = {"answer": {"text": found["answer"], "claims": cited}}
    return Draft(parts=[Part(claims=list(range(1, len(claims) + 1)), report=report, verdicts={})], notes=[])


def examples() -> list[BaseMessage]:
    """Return the few-shot turns. They come first and never change, so a server reads them once."""
    turns = prompts("examples").split("\n---\n")
    return [(AIMessage if number % 2 else HumanMessage)(turn) for number, turn in enumerate(turns)]


def shortlist(question: str, excerpts: Sequence[Excerpt]) -> list[Sentence]:
    """The sentences most likely to matter, best first."""
    pool = {
        text: Sentence(text, excerpt, (rank, place))
        for rank, excerpt in reversed(list(enumerate(excerpts)))
        for place, text in enumerate(s for s in sentences(excerpt["text"]) if _is_statement(s, excerpt))
    }
    counts = Counter(word for text in pool for word in stems(text))
    weights = {word: math.log(1 + len(pool) / counts[word]) for word in stems(question) if counts[word]}
    total = sum(weights.values()) or 1
    subjects = {sentence.subject for sentence in pool.values()}

    def score(sentence: Sentence) -> float:
        rank, place = sentence.place
        overlap = sum(weights.get(word, 0) for word in stems(f"{sentence.label} {sentence.text}")) / total
        links = any(mentions(sentence.text, other) for other in subjects - {sentence.subject})
        fragment = not _FULL_STOP.search(sentence.text)
        return overlap + 0.5 * 0.7**rank + 0.2 * (place == 0) + 0.15 * links - 0.4 * fragment

    best: list[Sentence] = []
    left = _SHOWN_CHARS
    for sentence in sorted(pool.values(), key=lambda s: (-round(score(s), 6), s.place)):
        if best and len(sentence.text) > left:
            break
        if not any(same(stems(sentence.text), stems(other.text)) for other in best):
            best.append(sentence)
            left -= len(sentence.text)
    return best


def _needed(question: str, answer: str, best: list[Sentence], pointed: list[Sentence]) -> list[Sentence]:
    """Keep the sentences that hold the answer or a missing word, since the model cites loosely."""
    said = stems(answer) - stems(question)
    telling = [max(best, key=lambda s: len(said & stems(s.text)))] if said & stems(_words(best)) else []
    chosen, missing = [], stems(f"{question} {answer}")
    for sentence in dict.fromkeys([*telling, *best[:_SURE], *pointed]):
        words = stems(_words([sentence]))
        if words & missing or (said and said <= words) or sentence == best[0]:
            chosen.append(sentence)
            missing -= words
    return chosen


def _echoes(answer: str, question: str) -> bool:
    """Tell whether an answer only repeats the question, which is fine only if that offers a choice."""
    return stems(answer) <= stems(question) and not _ALTERNATIVES.search(question)


def _is_statement(text: str, excerpt: Excerpt) -> bool:
    is_heading = f"# {text}\n" in excerpt["text"] or text == excerpt["source"]["title"]
    return len(text) >= MIN_QUOTE and (not is_heading or text == excerpt["text"])


def _words(chosen: Sequence[Sentence]) -> str:
    return " ".join(f"{label(sentence.excerpt)} {sentence.text}" for sentence in chosen)


def _rests_on(answer: str, evidence: str) -> bool:
    """Tell whether an answer's words come from the evidence, and not from the model's memory."""
    said = stems(answer)
    foreign = said - stems(f"{evidence} yes no")
    return bool(said) and numbers(answer) <= numbers(evidence) and len(foreign) <= len(said) // 4
