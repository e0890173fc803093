"""Checks that a route's reply claims only what its tools have done.

This catches a model that ignores its instructions. Only `check_replies = "model"` calls a model for it.
"""

import json
import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import Any

from pydantic import BaseModel

from doggedly.base.errors import UnusableReply
from doggedly.base.text import one_line
from doggedly.desk.desk import Desk
from doggedly.desk.routing import prompts
from doggedly.desk.state import Case
from doggedly.documents.ranking import sentences
from doggedly.runtime.context import Context
from doggedly.tools.answer import Answered
from doggedly.tools.assistant import has_effect
from doggedly.tools.kit import open_kit

# What support does. The verbs in the names of a desk's own tools are added to these.
_ACTIONS = (
    *("refund", "reimburse", "credit", "pay", "cancel", "replace", "ship", "dispatch", "send", "resend"),
    *("update", "change", "reset", "delete", "remove", "close", "block", "unlock", "book", "reschedule"),
    *("issue", "process", "arrange", "initiate", "approve", "apply", "waive", "upgrade", "submit", "place"),
    *("escalate", "forward", "transfer", "pass", "notify", "contact", "email", "report", "raise", "create"),
)
_LOOKUPS = ("find", "locate", "check", "look", "verify", "review")
# These take their meaning from their object, as in "issue a refund".
_VAGUE = {"issue", "process", "arrange", "initiate", "approve", "apply", "submit", "place", "create", "send"}
_PROGRESS = ("ship", "dispatch", "send", "place", "process")
_NOT_VERBS = {"get", "set", "do", "make", "run", "to", "a", "by"}
_IRREGULAR = {"paid": "pay", "sent": "send", "resent": "resend", "found": "find"}

_FILLER = r"(?:(?:\w+ly|now|just|already|also|go ahead and|gone ahead and|went ahead and) )*"
_WILL = r"'ll| will| shall|(?:'m| am|'re| are) going to"
_OWN = re.compile(
    rf"(?:\b(?:i|we)(?P<to>{_WILL})?(?P<be>'ve| have|'m| am|'re| are| be)?|\b(?P<also>and)) "
    rf"{_FILLER}(?=(?P<verb>\w+))"
)
_PASSIVE = re.compile(
    rf"(?:(?:\bha(?:s|ve)|'s) {_FILLER}been|\bw(?:as|ere)|(?:\bwill|'ll) {_FILLER}be"
    rf"|\b(?:is|are) (?:being|now)) {_FILLER}(?P<verb>\w+ed|paid|sent|resent|reset)\b"
)
_TERSE = re.compile(r"^(?:\w+ ){0,2}(?P<verb>\w+ed)(?: successfully)?[.!]?$")
_PROMISED = re.compile(
    r"\b(?P<verb>refund|replacement)\b.{0,40}\bon (?:its|the) way"
    r"|you(?:'ll| will) (?:get|receive)\b.{0,20}\b(?P<what>refund|replacement)"
)
_HEDGED = re.compile(r"\b(?:if|once|when|unless|until|whether|as soon as|after (?:you|we)|could|would)\b|\?$")
_DENIED = re.compile(r"\b(?:no|not|nothing|never)\b|n't\b")
_PERSON = re.compile(
    r"\b(?:(?:talk|speak|chat)\w* (?:to|with)|(?:connect|transfer|put) me (?:through )?(?:to|with)"
    r"|get me|want|need) (?:an? |the |your )?(?:real |actual |live )?"
    r"(?:human|person|agent|manager|supervisor|representative|someone|somebody|member of staff)\b"
)


def unsupported(
    reply: str, *, effects: Mapping[str, str], succeeded: Collection[str], results: Sequence[str]
) -> list[str]:
    """The sentences that claim, or promise, what no tool has done.

    `effects` describes each of the desk's tools that changes something, by name. `succeeded` names the
    tools of any kind that have worked, and `results` has what the look-ups among them returned.
    """
    named = {_stem(word) for name in effects for word in _words(name)[:1] if word not in _NOT_VERBS}
    actions = {*map(_stem, _ACTIONS), *named}
    done = {
        _stem(word) for name in effects if name in succeeded for word in _words(f"{name} {effects[name]}")
    }
    left = {_stem(word) for name in effects if name not in succeeded for word in _words(name)} - done
    known = {_stem(word) for result in results for fact in _facts(result) for word in _words(fact)}

    def backed(verb: str, rest: str, own: bool) -> bool:
        if verb in map(_stem, _LOOKUPS):
            return not own or bool(succeeded)
        if verb not in actions:
            return True
        objects = set(map(_stem, _words(rest))) & actions - set(map(_stem, _VAGUE))
        meant = objects if objects and verb in map(_stem, _VAGUE) else {verb}
        if not own and (meant & known or (results and meant <= set(map(_stem, _PROGRESS)) - named)):
            return True  # it tells what a look-up found, such as when an order will be sent
        return bool(done) and not meant & left

    return [
        sentence
        for sentence in sentences(reply)
        if not all(backed(*claim) for claim in _claims(_plain(sentence)))
    ]


def asks_for_a_person(message: str) -> bool:
    clauses = re.split(r"[.,;!?\n]", _plain(message))
    return any(
        (found := _PERSON.search(each)) and not _DENIED.search(each[: found.start()]) for each in clauses
    )


def _claims(sentence: str) -> Iterator[tuple[str, str, bool]]:
    """Each verb, with the words that may name its object, and whether the writer says to have done it."""
    hedged, subject = _HEDGED.search(sentence), ""
    for found in _OWN.finditer(sentence):
        verb = found["verb"]
        subject = subject if found["also"] else "future" if found["to"] else "past"
        future = subject == "future" or verb.endswith("ing") or verb == "will"
        inflected = verb.endswith(("ed", "ing")) or verb in _IRREGULAR or (found["be"] and verb == "reset")
        if found["also"] and verb == "will" and subject:
            subject, verb = "future", "".join(_words(sentence[found.end() :])[1:2])
        looking_ahead = future and _stem(verb) in map(_stem, _LOOKUPS)
        if subject and (inflected or subject == "future") and not (future and hedged) and not looking_ahead:
            yield _stem(verb), " ".join(sentence[found.end() :].split()[:6]), True
    if hedged:
        return
    for found in (*_PASSIVE.finditer(sentence), *_TERSE.finditer(sentence)):
        if not _DENIED.search(sentence[: found.end()]):
            yield _stem(found["verb"]), sentence[: found.start("verb")], False
    for found in _PROMISED.finditer(sentence):
        yield _stem(found["verb"] or found["what"]), "", False


def _facts(result: str) -> Iterator[str]:
    """A result's text, without what it denies: {"refunded": 0} does not say that anything was refunded."""

    def inside(value: Any) -> Iterator[str]:
        if isinstance(value, dict):
            yield from (fact for key, item in value.items() if item for fact in (key, *inside(item)))
        elif isinstance(value, list):
            yield from (fact for item in value for fact in inside(item))
        else:
            yield from (each for each in sentences(str(value)) if not _DENIED.search(_plain(each)))

    try:
        return inside(json.loads(result))
    except (ValueError, RecursionError):
        return inside(result)


def _plain(text: str) -> str:
    return re.sub("[*`]", "", text).replace("’", "'").casefold()


def _words(text: str) -> list[str]:
    return re.findall(r"[^\W_]+", re.sub("(?<=[a-z])(?=[A-Z])", " ", text).casefold())


def _stem(word: str) -> str:
    """Reduce a word to its stem, which is the same for "cancel", "cancelled" and "cancellation"."""
    word = re.sub(r"(?<=\w{3})(?:ations?|ments?|ing|ied|ed|(?<!s)s|[ey])$", "", _IRREGULAR.get(word, word))
    return re.sub(r"(\w)\1$", r"\1", word.removesuffix("e"))


class _Findings(BaseModel):
    unsupported: list[str]


async def false_claims(context: Context, desk: Desk, case: Case, answered: Answered) -> list[str]:
    if desk.check_replies == "off":
        return []
    reply, succeeded = answered.done["answer"], {*case.get("succeeded", ()), *answered.succeeded}
    lookups = [result["text"] for result in answered.results if not result["effect"]]
    effects = await effects_of(context, desk, case)
    found = unsupported(reply, effects=effects, succeeded=succeeded, results=lookups)
    if desk.check_replies == "model" and not found:
        prompt = prompts("check", reply=reply, results=answered.results, succeeded=sorted(succeeded))
        try:
            found = (await context.structured("critic", prompt, _Findings)).unsupported
        except UnusableReply as error:
            return [f"It could not be checked. {error}"]
    return [f"No tool has done this: {one_line(sentence, 300)}" for sentence in found]


async def effects_of(context: Context, desk: Desk, case: Case) -> dict[str, str]:
    """The tools that change something, of every route, each with the first line of its description.

    Other routes' MCP servers are not started for this.
    """
    found: dict[str, str] = {}
    for name, route in desk.routes.items():
        kit = route.kit(case["folder"])
        if name == case.get("handler") or not route.mcp:
            tools = filter(
                has_effect, (await open_kit(context, kit)).tools if route.tools or route.mcp else ()
            )
            found |= {tool.name: tool.description.partition("\n")[0] for tool in tools}
    return found
