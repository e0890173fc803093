"""What code can tell about whether words rest on their quotes, and whether two quotes clash."""

import re
from collections.abc import Sequence
from itertools import combinations

from doggedly.agents.research.state import Claim
from doggedly.proof.quotes import numbers
from doggedly.retrieval.words import names, stems

_REFERENCE = re.compile(r"(?:https?://|www\.|doi:)[^\s)\]>\"']*[\w/]|\bet al\b", re.IGNORECASE)
_NEGATION = re.compile(r"\b(?:not|no|never|cannot)\b|n['’]t\b", re.IGNORECASE)
_ALIKE = 0.8


def adds_nothing(text: str, evidence: str) -> bool:
    """The text has no figure, address or paper that the evidence lacks."""
    return numbers(text) <= numbers(evidence) and all(name in evidence for name in _REFERENCE.findall(text))


def strays(text: str, evidence: str) -> bool:
    """Most of the text's words are not in the evidence, or many are not and a name is among them."""
    said = stems(text)
    foreign = said - stems(f"{evidence} yes no")
    named = any(stems(name) <= foreign for name in names(text) if not text.startswith(name))
    return len(foreign) > len(said) * (1 / 3 if named else 2 / 3)


def clashes(claims: Sequence[Claim]) -> list[tuple[int, int]]:
    """Pairs of quotes from two sources that say the same but for a figure or a "not"."""
    quotes = [claim["quote"] for claim in claims]
    words = [{word for word in stems(_NEGATION.sub("", quote)) if not word[0].isdigit()} for quote in quotes]
    return [
        (a, b)
        for a, b in combinations(range(len(claims)), 2)
        if claims[a]["source"]["location"] != claims[b]["source"]["location"]
        and len(words[a] & words[b]) >= max(2, _ALIKE * len(words[a] | words[b]))
        and _differ(quotes[a], quotes[b])
    ]


def _differ(one: str, other: str) -> bool:
    figures = numbers(one) - numbers(other) and numbers(other) - numbers(one)
    return bool(figures) or bool(_NEGATION.search(one)) != bool(_NEGATION.search(other))
