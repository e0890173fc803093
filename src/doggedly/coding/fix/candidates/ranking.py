"""The order of the candidates, and where they differ. Pure functions."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence

from doggedly.coding.fix.candidates.behaviour import Outcome
from doggedly.coding.fix.state import Candidate, Difference

_LEVELS = ("proven", "checked", "none")
_OTHERS = 10


def ranked(candidates: Iterable[Candidate]) -> list[Candidate]:
    """The judge, then agreement, then size. The reviewer reads them in this order, until it approves one."""
    return sorted(candidates, key=lambda each: (*_merits(each).values(), each["number"]))


def advantage(first: Candidate, second: Candidate) -> str | None:
    """What puts the first ahead, or None if nothing does."""
    ours, theirs = _merits(first), _merits(second)
    return next((merit for merit in ours if ours[merit] != theirs[merit]), None)


def _merits(candidate: Candidate) -> dict[str, list[int]]:
    """Less is better."""
    return {
        "a better verdict": [_LEVELS.index(candidate["proof"])],
        "fewer flags": [len(candidate["work"]["flags"])],
        "more others that behave like it": [-count for count in candidate["agreeing"]],
        "a smaller diff": [candidate["lines"]],
    }


def most_promising(candidates: Iterable[Candidate]) -> Candidate:
    """Where none passed: one that can go on, and of those the closest."""

    def promise(candidate: Candidate) -> tuple[bool, bool, float, int]:
        work = candidate["work"]
        waits = bool(work.get("request") or work["objection"] or work["dispute"])
        score = max((attempt["score"] for attempt in work["attempts"]), default=-1)
        return not (work["failure"] or work.get("unneeded")), waits, score, -candidate["number"]

    return max(candidates, key=promise)


def agreeing(behaviours: Mapping[int, object]) -> dict[int, int]:
    """For each candidate, how many others behave just as it does."""
    return {number: list(behaviours.values()).count(own) - 1 for number, own in behaviours.items()}


def differences(calls: Sequence[str], seen: Mapping[int, Sequence[Outcome]]) -> list[Difference]:
    """For each way in which the candidates split, the shortest call that shows it, and a few more."""
    found: dict[tuple[tuple[int, ...], ...], Difference] = {}
    for place, call in sorted(enumerate(calls), key=lambda each: len(each[1])):
        groups: dict[str, list[int]] = defaultdict(list)
        for number, outcomes in sorted(seen.items()):
            groups[outcomes[place].digest].append(number)
        if len(groups) > 1:
            results = [{"result": seen[each[0]][place].shown, "candidates": each} for each in groups.values()]
            split = tuple(map(tuple, groups.values()))
            known = found.setdefault(split, Difference(input=call, inputs=0, others=[], results=results))
            known["others"] += [call] if 0 < known["inputs"] <= _OTHERS else []
            known["inputs"] += 1
    return list(found.values())
