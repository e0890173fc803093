"""What a step may send out. Whatever was planned after reading a source may have been dictated by it."""

from collections.abc import Mapping, Sequence
from urllib.parse import urlsplit

from doggedly.agents.research.plans import REFERENCE, SEARCHES
from doggedly.agents.research.state import Evidence, Step
from doggedly.agents.research.turns import asked
from doggedly.core.run import Json
from doggedly.core.text import one_line
from doggedly.retrieval.words import stem, stems, terms


def query(step: Step, request: Json, plan: Sequence[Step], found: Mapping[str, Evidence]) -> str:
    """The step's input, with earlier answers filled in. An address is never built from one."""
    if step["tool"] == "fetch_url":
        search = REFERENCE.fullmatch(step["input"])
        results = found[search[1]].get("urls") if search and search[1] in step["depends_on"] else None
        return results[0] if results else step["input"]
    answers = {
        other["id"]: _answer(other, found[other["id"]], short=step["tool"] in SEARCHES)
        for other in plan
        if other["id"] in step["depends_on"]
    }
    text = REFERENCE.sub(lambda reference: answers.get(reference[1], reference[0]), step["input"])
    if step["tool"] != "web_search" or not request["docs"]:
        return text
    public = _public_words(request, plan, found)
    return " ".join(word for word in text.split() if public.issuperset(terms(word)))


def refusal(step: Step, text: str, request: Json, found: Mapping[str, Evidence]) -> str:
    """Why the step may not run, or nothing."""
    if step["tool"] in ("search_docs", "read_document") and not request["docs"]:
        return "refused: no documents were given (--docs)"
    if step["tool"] == "web_search" and not request["search"]:
        return "refused: no search service was chosen (--search)"
    if step["tool"] != "fetch_url":
        return ""
    if text in request["urls"] or any(text in evidence.get("urls", ()) for evidence in found.values()):
        return ""
    sites = {*map(_site, request["urls"]), *request["allow_hosts"]}
    if step["round"] == 0 and (request["search"] or _site(text) in sites):
        return ""
    return f"refused: {one_line(text, 200)} was neither given with --url nor found by a search"


def needs_all(step: Step, request: Json) -> bool:
    """Whether these rules must see what every step has found, and not only the step's dependencies."""
    if step["tool"] == "fetch_url":
        return bool(refusal(step, step["input"], request, {}))
    return step["tool"] == "web_search" and bool(request["docs"])


def _answer(step: Step, evidence: Evidence, *, short: bool) -> str:
    """For a search, only what the step added to its own input: the rest would find the same passages."""
    answer = evidence.get("answer", "")
    sought = stems(step["input"])
    added = [word for word in answer.split() if any(stem(term) not in sought for term in terms(word))]
    return " ".join(added).rstrip(".") if short and added else answer


def _public_words(request: Json, plan: Sequence[Step], found: Mapping[str, Evidence]) -> set[str]:
    """Those that cannot have come from a local document."""
    texts = [asked(request), *(step["input"] for step in plan if step["round"] == 0)]
    for evidence in found.values():
        texts += [claim["quote"] for claim in evidence.get("claims", ()) if not claim["source"]["local"]]
    return set(terms(" ".join(texts)))


def _site(url: str) -> str:
    try:
        return urlsplit(url).netloc.lower()
    except ValueError:
        return ""
