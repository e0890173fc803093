"""The order of the candidates, and where they differ. Pure functions."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence

from doggedly.loops.fix.candidates.behaviour import Outcome
from doggedly.loops.fix.state import Candidate, Difference

_LEVELS = ("proven", "checked", "none")


def ranked(candidates: Iterable[Candidate]) -> list[Candidate]:
    """The judge, then agreement, then size. The reviewer reads them in this order, until it approves one."""
    return sorted(
        candidates,
        key=lambda each: (
            _LEVELS.index(each["proof"]),
            len(each["work"]["flags"]),
            [-count for count in each["agreeing"]],
            each["lines"],
            each["number"],
        ),
    )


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
    """For each way in which the candidates split, the shortest call that shows it."""
    found: dict[tuple[tuple[int, ...], ...], Difference] = {}
    for place, call in sorted(enumerate(calls), key=lambda each: len(each[1])):
        groups: dict[str, list[int]] = defaultdict(list)
        for number, outcomes in sorted(seen.items()):
            groups[outcomes[place].digest].append(number)
        if len(groups) > 1:
            results = [{"result": seen[each[0]][place].shown, "candidates": each} for each in groups.values()]
            split = tuple(map(tuple, groups.values()))
            found.setdefault(split, Difference(input=call, inputs=0, results=results))["inputs"] += 1
    return list(found.values())
