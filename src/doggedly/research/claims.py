"""Makes claims from passages, and checks whether words rest on their quotes and whether quotes conflict."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations

from pydantic import BaseModel

from doggedly.documents.figures import Calculation, account
from doggedly.documents.quotes import has_words, numbers, quoted
from doggedly.documents.ranking import names, sentences, stems, terms
from doggedly.research.prompt_budget import in_parts, is_small, prompts, room
from doggedly.research.state import Claim, Evidence, Excerpt
from doggedly.runtime.context import Context

_REFERENCE = re.compile(r"(?:https?://|www\.|doi:)[^\s)\]>\"']*[\w/]|\bet al\b", re.IGNORECASE)
_NOT = r"\b(?:not|no(?![,.:;])|never|cannot|nicht|kein\w*|pas|não|niet|δεν)\b|n['’]t\b"
_NEGATION = re.compile(_NOT, re.IGNORECASE)
_NEGATIVE = re.compile(
    rf"{_NOT}|\b(?:without|neither|nor|none|nobody|nothing|only|unless|until|except\w*|instead|rather|free"
    r"|(?:fail|lack|prohibit|forbid|exempt|exclud|prevent|refus|den[yi]|disa|avoid|ignor|omit|skip|non)\w*"
    r"|un\w+(?:ed|ble|ly)|im(?:poss|mut)\w+|in(?:valid|compat|elig)\w*|optional)\b",
    re.IGNORECASE,
)
_ALIKE = 0.8

MAX_CHARS = 4000
_CONTEXT_CHARS = 200


@dataclass(frozen=True)
class Grounds:
    fault: str
    """Why the text cannot stand, in words for the writer and the reader. Empty if code sees no reason."""
    calculations: list[Calculation]


def examine(
    text: str,
    quotes: Sequence[str],
    *,
    setting: str = "",
    sources: Sequence[str] = (),
    declared: Sequence[str] = (),
) -> Grounds:
    """Check a text against its quotes. `setting` is the question and titles, `sources` the whole texts."""
    sums, evidence = account(text, quotes, setting=setting, declared=declared), " ".join([*quotes, setting])
    unfound = [words for words in quoted(text) if not any(has_words(s, words) for s in (evidence, *sources))]
    addresses = [name for name in _REFERENCE.findall(text) if name not in evidence]
    fault = ""
    if unfound:
        fault = f"The words “{unfound[0]}” are in quotation marks, but not in a source that it cites."
    elif addresses:
        fault = f"Its quotes do not give the reference {addresses[0]}."
    elif sums.missing:
        fault = f"{', '.join(sums.missing)}: not in its quotes, and not the result of arithmetic on them."
    elif reverses(text, quotes):
        fault = "It says the opposite of its quote: one has a negation that the other lacks."
    return Grounds(fault, sums.calculations)


def reverses(text: str, quotes: Sequence[str]) -> bool:
    """Tell whether the text is a quoted sentence but for a "not". Looser wording is for a model to judge."""
    said = _content(text)
    close = [s for quote in quotes for s in sentences(quote) if len(said & _content(s)) >= 0.75 * len(said)]
    return bool(said and close) and all(_negates(text, s) or _negates(s, text) for s in close)


def shares_words(text: str, evidence: str) -> bool:
    return bool(stems(text) & stems(f"{evidence} yes no"))


def strays(text: str, evidence: str) -> bool:
    """Tell whether most of the text's words are not in the evidence, or many are not and one is a name."""
    said = stems(text)
    foreign = said - stems(f"{evidence} yes no")
    named = any(stems(name) <= foreign for name in names(text) if not text.startswith(name))
    return len(foreign) > len(said) * (1 / 3 if named else 2 / 3)


def clashes(claims: Sequence[Claim]) -> list[tuple[int, int]]:
    """Pairs of quotes from two sources that say the same but for a figure or a "not"."""
    quotes = [claim["quote"] for claim in claims]
    words = [{word for word in _content(quote) if not word[0].isdigit()} for quote in quotes]
    # Like rows of two tables differ because they are about two things.
    prose = [number for number, claim in enumerate(claims) if not claim.get("header")]
    return [
        (a, b)
        for a, b in combinations(prose, 2)
        if claims[a]["source"]["location"] != claims[b]["source"]["location"]
        and len(words[a] & words[b]) >= max(2, _ALIKE * len(words[a] | words[b]))
        and _differ(quotes[a], quotes[b])
    ]


def _content(text: str) -> set[str]:
    return stems(_NEGATION.sub(" ", re.sub(r"\w+n['’]t\b", " ", text)))


def _negates(negative: str, positive: str) -> bool:
    """Tell whether one text denies a word that the other affirms, without affirming it elsewhere itself."""
    if _NEGATIVE.search(positive):
        return False
    for negation in _NEGATION.finditer(negative):
        after = terms(re.split(r"[,;.]", negative[negation.end() :])[0])[:2]
        denied = stems(" ".join(after)) - stems(negative[: negation.start()])
        if after and after[0] not in ("only", "just") and denied and denied <= stems(positive):
            return True
    return False


def _differ(one: str, other: str) -> bool:
    figures = numbers(one) - numbers(other) and numbers(other) - numbers(one)
    return bool(figures) or bool(_NEGATION.search(one)) != bool(_NEGATION.search(other))


async def make(context: Context, question: str, text: str, excerpt: Excerpt, span: tuple[int, int]) -> Claim:
    """Make a claim from a span of a passage. The reader's wording stays only if it passes the checks."""
    source, passage, (start, end) = excerpt["source"], excerpt["text"], span
    quote, text = " ".join(passage[start:end].split()), " ".join(text.split())
    claim = Claim(text=quote, quote=quote, source=source, heading=excerpt["heading"], page=None)
    if source["paged"]:
        whole: str = await context.services.records.get(source["record"])
        claim["page"] = whole.count("\f", 0, excerpt["start"] + start) + 1
    tables = [t for t in excerpt["tables"] if t["start"] <= excerpt["start"] + end - 1 < t["end"]]
    rows = passage[passage.rfind("\n", 0, start) + 1 : end] + passage[end:].partition("\n")[0]
    if tables:
        claim["header"], claim["lines"] = tables[0]["header"], rows
    else:
        claim["around"] = _spaced(passage[max(0, start - _CONTEXT_CHARS) : end + _CONTEXT_CHARS])
    faulty = examine(text, [shown(claim)], setting=f"{label(claim)} {question}").fault
    if len(text) <= MAX_CHARS and shares_words(text, shown(claim)) and not faulty:
        claim["text"] = text
    return claim


def shown(claim: Claim) -> str:
    """Return the words that a claim rests on. A table's row comes with its header, to make sense."""
    if computed := claim.get("computed"):
        return computed
    header, lines = claim.get("header", ""), claim.get("lines", claim["quote"])
    return lines if header in lines else f"{header}\n{lines}"


def label(item: Excerpt | Claim) -> str:
    return f"{item['source']['title']} {item['heading']} {item['source']['name']}"


def _spaced(text: str) -> str:
    """Collapse whitespace as in a quote, but keep the paragraphs."""
    return "\n\n".join(" ".join(paragraph.split()) for paragraph in text.split("\n\n")).strip()


# Asking a model which quotes contradict each other.


class Pair(BaseModel):
    first: int
    second: int

    def among(self, count: int) -> bool:
        return self.first != self.second and 0 < self.first <= count and 0 < self.second <= count


class Comparison(BaseModel):
    disagreements: list[Pair]


async def compare(context: Context, focus: str, claims: Sequence[Claim]) -> tuple[Evidence, str]:
    """Ask a model which quotes conflict. Code separately finds conflicts of a figure or a "not"."""
    if len({claim["quote"] for claim in claims}) < 2 or await is_small(context, "summarizer"):
        return {}, ""

    async def ask(part: Sequence[Claim]) -> Comparison:
        text = prompts("compare", focus=focus, claims=part)
        return await context.structured("summarizer", text, Comparison, tries=2)

    parts = await in_parts(claims, size, await room(context, "summarizer", focus), ask)
    pairs = [
        [part[pair.first - 1]["quote"], part[pair.second - 1]["quote"]]
        for part, reply in parts
        if isinstance(reply, Comparison)
        for pair in reply.disagreements
        if pair.among(len(part))
    ]
    whole = len(parts) == 1 and isinstance(parts[0][1], Comparison)
    return {"disagreements": pairs}, "" if whole else "the model did not compare every pair of quotes"


def size(claim: Claim) -> int:
    return len(claim["text"]) + len(shown(claim)) + len(label(claim)) + 40
